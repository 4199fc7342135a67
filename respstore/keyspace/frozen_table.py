"""Reads a table as it was at one instant, while commands go on changing it.

Nothing is copied at the start but a store's write order. Before a row that has yet to be read
changes for the first time, `keep` saves its entry. So each such row is either kept or unchanged.
"""

from typing import final

from mypy_extensions import i64, mypyc_attr

from respstore.base.sharded_dict import ShardedDict
from respstore.keyspace.key_table import KeyTable
from respstore.keyspace.row_index import NO_ROW


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Entry:
    def __init__(self, table: KeyTable, row: i64) -> None:
        self.key = table.key_at(row)
        self.value = table.value_at(row)
        self.note = table.notes.get(self.key)
        self.deadline_ms = table.deadlines.deadline_ms(row)
        self.inherited = table.deadlines.is_inherited(row)


@final
class FrozenTable:
    """Gives a store's entries oldest first. Call `close` when done with it."""

    def __init__(self, table: KeyTable) -> None:
        self.table = table
        self.unread: i64 = table.count
        # The rows that are left to read: those in the order, or else those from `_row` to `_end`.
        self._order = None if table.order is None else table.order.copy()
        self._row: i64 = 0
        self._end: i64 = table.rows
        self._kept: ShardedDict[int, Entry] = ShardedDict({})
        table.hold()

    def close(self) -> None:
        self.table.release()

    def needed_row(self, key: bytes) -> i64:
        """The key's row, if that has been neither read nor kept. Otherwise NO_ROW."""
        row = self.table.row_of(key)
        return NO_ROW if row == NO_ROW or not self._is_unread(row) or row in self._kept else row

    def keep(self, key: bytes) -> Entry | None:
        """Call it before a key changes. Returns the entry, if there was one to save.

        The caller must replace the entry's value with something that will not change.
        """
        row = self.needed_row(key)
        if row == NO_ROW:
            return None
        entry = Entry(self.table, row)
        self._kept.put(row, entry)
        return entry

    def read(self) -> Entry:
        """The next entry, while any are `unread`. Its value may change with the next command."""
        while True:
            row = self._next_row()
            kept = self._kept.pop(row) if self._kept else None
            if kept is not None:
                self.unread -= 1
                return kept
            if self.table.is_live(row):
                self.unread -= 1
                return Entry(self.table, row)

    def _is_unread(self, row: i64) -> bool:
        return self._row <= row < self._end if self._order is None else self._order.has(row)

    def _next_row(self) -> i64:
        order = self._order
        if order is None:
            self._row += 1
            assert self._row <= self._end
            return self._row - 1
        row = order.oldest
        order.remove(row)
        return row
