"""A partition's keys and values, and all that is kept about each.

Each key has a row, and its deadline, usage and place in the write order are found by that number.
It is not a dict because a dict cannot be prefetched, is resized in one long step, and would need
another dict beside it for each of those facts.

A key keeps its row until three quarters of the rows are free. Then each removal, and each tick,
moves some keys from the last rows to free ones. Keys only ever move down, so a cursor that walks
down misses none.
"""

from collections.abc import Iterator
from typing import Any, Final, final

from librt.random import Random
from librt.vecs import vec
from mypy_extensions import i64

from respstore.keyspace.column import Column
from respstore.keyspace.deadlines import Deadlines
from respstore.keyspace.notes import Notes
from respstore.keyspace.row_index import NO_ROW, RowIndex, tag_of
from respstore.keyspace.sizes import Sizes
from respstore.keyspace.usage import NEW_KEY_FREQUENCY, Usage
from respstore.keyspace.write_order import WriteOrder
from respstore.values.base import Indexed, Value
from respstore.values.folded import NOT_FOLDED, fold, unfold

# Up to this size in all, a key and its string share one object. Python keeps integers up to 256.
_MOST_JOINED_BYTES: Final = 256
# The mark of a joined row is its key's length, below the shape of a folded collection.
_KEY_LENGTH_BITS: Final = 9
_KEY_LENGTH_MASK: Final = (1 << _KEY_LENGTH_BITS) - 1
# Each larger mark once, so that rows share the object.
_MARKS: Final[dict[object, object]] = {}
_FREE_ROW: Final = (None, None)
_MOST_UNCOMPACTED_ROWS: Final = 1024
_COMPACTION_STEPS: Final = 8
_ROWS_BETWEEN_TRIMS: Final = 1 << 18
_LOOKS_PER_SCANNED_KEY: Final = 10


@final
class KeyTable:
    def __init__(self, now_ms: int) -> None:
        self.count: i64 = 0
        self.rows: i64 = 0
        self.deadlines = Deadlines(now_ms)
        self.usage = Usage(0)
        self.notes = Notes()
        # What `Indexed` values keep about themselves, so that it goes where the table goes.
        self.indexes: dict[type, object] = {}
        # Tells OS.SCAN's cursors for this table from those for another. It is 0 until one is made.
        self.scan_stamp = 0
        # For a named store, and under `maxmemory`.
        self.order: WriteOrder | None = None
        self.sizes: Sizes | None = None
        self._columns: list[Column] = [self.usage]
        self._index = RowIndex()
        # Two to a row: a key and its value, or else one string that joins them, and a mark.
        self._cells: list[Any] = []
        # A stack of free rows. It may also name rows that have since been taken or cut off.
        self._free = Column(0)
        self._free_count: i64 = 0
        self._is_compacting = False
        # No key is in this row or a later one, so that scans do not pass the same free rows again.
        self._top: i64 = 0
        self._holders = 0
        self._held_free: i64 = 0
        # A command asks for the same key object many times.
        self._last_key: bytes | None = None
        self._last_tag: i64 = 0
        self._last_row: i64 = NO_ROW

    def keep_order(self) -> WriteOrder:
        """Call it while the table is empty."""
        self.order = WriteOrder(self.rows)
        self._columns.append(self.order)
        return self.order

    def keep_sizes(self) -> Sizes:
        self.sizes = Sizes(self.rows)
        self._columns.append(self.sizes)
        return self.sizes

    def forget_sizes(self) -> None:
        self._columns = [column for column in self._columns if column is not self.sizes]
        self.sizes = None

    # By key

    def row_of(self, key: bytes) -> i64:
        if key is not self._last_key:
            tag = tag_of(key)
            row = self._index.find(tag, NO_ROW)
            while row != NO_ROW and self._key_bytes_if_starting(row, key) != len(key):
                row = self._index.find(tag, row)
            self._last_key = key
            self._last_tag = tag
            self._last_row = row
        return self._last_row

    def get(self, key: bytes) -> object:
        row = self.row_of(key)
        return None if row == NO_ROW else self.value_at(row)

    def add(self, key: bytes, value: object, now_ms: i64) -> None:
        is_absent = self.row_of(key) == NO_ROW
        assert is_absent
        row = self._take_free_row()
        if row == NO_ROW:
            row = self.rows
            for column in self._columns:
                column.reserve(row)
            self._cells.extend(_FREE_ROW)
            self.rows += 1
        self.replace(row, key, value)
        try:
            self._index.add(self._last_tag, row)
        except MemoryError:
            self._cells[2 * row] = self._cells[2 * row + 1] = None
            raise
        self.count += 1
        self._top = max(self._top, row + 1)
        self.usage.record(row, now_ms, NEW_KEY_FREQUENCY)
        if self.order is not None:
            self.order.add(row)
        self._last_row = row

    def replace(self, row: i64, key: bytes, value: object) -> None:
        if isinstance(value, bytes) and len(key) + len(value) <= _MOST_JOINED_BYTES:
            self._cells[2 * row] = key + value
            self._cells[2 * row + 1] = len(key)
        else:
            self._cells[2 * row] = key
            self._cells[2 * row + 1] = value
            if isinstance(value, Indexed):
                value.enter(self.indexes, key)

    def remove(self, key: bytes) -> None:
        row = self.row_of(key)
        assert row != NO_ROW
        self._free.reserve(self._free_count)
        self._free.set(self._free_count, row)
        self._free_count += 1
        self._index.remove(self._last_tag, row)
        self._last_row = NO_ROW
        self._cells[2 * row] = self._cells[2 * row + 1] = None
        self.count -= 1
        self.deadlines.remove(row)
        if self.notes.by_key:
            self.notes.discard(key)
        for column in self._columns:
            column.remove(row)
        if self.count * 4 < self.rows and self.rows > _MOST_UNCOMPACTED_ROWS:
            self._is_compacting = True
        if self._is_compacting:
            self.compact(_COMPACTION_STEPS)

    def compact(self, steps: i64) -> bool:
        """Cut off up to this many rows, if compaction is due. True if there is more to do now."""
        if not self._is_compacting or self._holders:
            return False
        self._last_key = None
        for _ in range(steps):
            last = self.rows - 1
            if last < 0 or (self.is_live(last) and not self._move_down(last)):
                self._finish_compacting()
                return False
            del self._cells[-2:]
            self.rows = last
            if last % _ROWS_BETWEEN_TRIMS == 0:
                self._trim()
        return True

    def __len__(self) -> int:
        return self.count

    def __contains__(self, key: bytes) -> bool:
        return self.row_of(key) != NO_ROW

    def __getitem__(self, key: bytes) -> object:
        value = self.get(key)
        if value is None:
            raise KeyError(key)
        return value

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.keys())

    # By row

    def is_live(self, row: i64) -> bool:
        return row < self.rows and self._cells[2 * row + 1] is not None

    def is_joined(self, row: i64) -> bool:
        """Whether the key shares one object with its short string or its folded collection."""
        return isinstance(self._cells[2 * row + 1], int)

    def head_at(self, row: i64) -> bytes:
        """The key, with its value if the two are joined."""
        head: bytes = self._cells[2 * row]
        return head

    def key_at(self, row: i64) -> bytes:
        tail: object = self._cells[2 * row + 1]
        head = self.head_at(row)
        return head[0 : tail & _KEY_LENGTH_MASK] if isinstance(tail, int) else head

    def value_at(self, row: i64) -> object:
        """Changes to it would be lost if it is folded: see `unfold`."""
        tail: object = self._cells[2 * row + 1]
        if not isinstance(tail, int):
            return tail
        head: bytes = self._cells[2 * row]
        mark: i64 = tail
        if mark <= _KEY_LENGTH_MASK:
            return head[mark : len(head)]
        return unfold(head, mark & _KEY_LENGTH_MASK, mark >> _KEY_LENGTH_BITS)

    def fold(self, row: i64) -> bytes | None:
        """Fold the small collection in a row, if it has one, and return its key."""
        value = self.collection_at(row) if row < self.rows else None
        if value is None or not value.is_packed():
            return None
        key = self.head_at(row)
        if len(key) > _KEY_LENGTH_MASK:
            return None
        folded, shape = fold(key, value)
        if shape == NOT_FOLDED:
            return None
        mark: object = shape << _KEY_LENGTH_BITS | len(key)
        self._cells[2 * row + 1] = _MARKS.setdefault(mark, mark)
        self._cells[2 * row] = folded
        return key

    def unfold(self, row: i64, key: bytes) -> bool:
        """Make a row's value one that can be changed in place. False if it was not folded."""
        tail: object = self._cells[2 * row + 1]
        if not isinstance(tail, int) or tail <= _KEY_LENGTH_MASK:
            return False
        self._cells[2 * row + 1] = self.value_at(row)
        self._cells[2 * row] = key
        return True

    def collection_at(self, row: i64) -> Value | None:
        """None for a folded one, which has no deadlines or indexes and is quick to free."""
        tail: object = None if row == NO_ROW else self._cells[2 * row + 1]
        return tail if isinstance(tail, Value) else None

    # Many at once

    def keys(self, prefix: bytes = b"") -> list[bytes]:
        return [
            self.key_at(row)
            for row in range(self.rows)
            if self.is_live(row) and self._key_bytes_if_starting(row, prefix) >= 0
        ]

    def scan(self, cursor: int, count: int) -> tuple[int, list[bytes]]:
        """The next cursor and up to `count` keys. Cursor 0 starts and ends a scan."""
        while self._top > 0 and not self.is_live(self._top - 1):
            self._top -= 1
        end: i64 = min(cursor or int(self._top), int(self._top))
        wanted: i64 = min(count, int(self.count))
        lowest = end - wanted * _LOOKS_PER_SCANNED_KEY - _MOST_UNCOMPACTED_ROWS
        found: list[bytes] = []
        while wanted and end > 0 and end > lowest:
            if self.is_live(end - 1):
                if len(found) == wanted:
                    break
                found.append(self.key_at(end - 1))
            end -= 1
        found.reverse()
        return int(end) if wanted else 0, found

    def random_row(self, random: Random) -> i64:
        """There must be a key."""
        while True:
            row: i64 = random.randrange(self.rows)
            # A free row has no usage, and eviction is about to read that cell anyway.
            if self.usage.get(row) or self.is_live(row):
                return row

    def prefetch(self, tags: vec[i64], will_write: bool, is_full: bool) -> i64:
        """Bring what the lookups of the keys with these tags will read into the processor's cache.

        A lookup is a chain of reads that each wait for memory. Here each loop is one link of every
        key's chain, and is short enough for the processor to overlap the waits. The result only
        keeps the reads from being optimised away. `tags` is overwritten.
        """
        seen = self._index.prefetch(tags)
        rows = tags
        for place in range(len(rows)):
            rows[place] = self._index.find(tags[place], NO_ROW)
        if will_write and is_full and self.order is not None:
            # Each key that is absent will push one of the oldest out.
            self.order.fill_with_oldest(rows)
        return seen + self.prefetch_rows(rows, will_write)

    def prefetch_rows(self, rows: vec[i64], will_write: bool) -> i64:
        """As `prefetch`, for rows that are already known. Some may be free, or NO_ROW."""
        cells = self._cells
        seen = self.usage.prefetch(rows)
        for row in rows:
            seen += row != NO_ROW and cells[2 * row] is None
        if will_write and self.sizes is not None:
            seen += self.sizes.prefetch(rows)
        for row in rows:
            if row != NO_ROW:
                seen += isinstance(cells[2 * row], bytes)
        for row in rows:
            if row != NO_ROW:
                head: bytes | None = cells[2 * row]
                seen += (head[-1] if head else 0) + isinstance(cells[2 * row + 1], bytes)
        if self.deadlines.count:
            seen += self.deadlines.prefetch(rows)
        return seen

    # For a reader that walks the rows over many commands

    def hold(self) -> None:
        """Until `release`, no key moves and no row that is now free is taken."""
        self._holders += 1
        self._held_free = self._free_count

    def release(self) -> None:
        self._holders -= 1
        if not self._holders:
            self._held_free = 0

    def is_held(self) -> bool:
        return self._holders > 0

    # For freeing a table that is no longer used

    def give_up_rows(self, count: i64) -> list[object]:
        """Free the last rows, but for those of their values that may be large: these it returns."""
        first = self.rows - min(count, self.rows)
        large: list[object] = []
        for row in range(first, self.rows):
            value = self.collection_at(row)
            if value is not None and not value.is_packed():
                large.append(value)
        del self._cells[2 * first :]
        self.rows = first
        return large

    def containers(self) -> list[object]:
        """As `Value.containers`, for all but the rows."""
        found = self.deadlines.containers() + self._index.containers()
        for column in self._columns:
            found += column.containers()
        return found

    def _key_bytes_if_starting(self, row: i64, prefix: bytes) -> int:
        """The length of a row's key if it starts with the prefix, or else -1."""
        head: bytes = self._cells[2 * row]
        if not head.startswith(prefix):
            return -1
        tail: object = self._cells[2 * row + 1]
        size = tail & _KEY_LENGTH_MASK if isinstance(tail, int) else len(head)
        return size if size >= len(prefix) else -1

    def _take_free_row(self) -> i64:
        while self._free_count > self._held_free:
            self._free_count -= 1
            row = self._free.get(self._free_count)
            if row < self.rows and not self.is_live(row):
                return row
        return NO_ROW

    def _move_down(self, source: i64) -> bool:
        target = self._take_free_row()
        if target == NO_ROW:
            return False
        self._index.move(tag_of(self.key_at(source)), source, target)
        self._cells[2 * target] = self._cells[2 * source]
        self._cells[2 * target + 1] = self._cells[2 * source + 1]
        self.deadlines.move(source, target)
        for column in self._columns:
            column.move(source, target)
        return True

    def _finish_compacting(self) -> None:
        self._is_compacting = False
        self._free = Column(0)
        self._free_count = 0
        self._trim()

    def _trim(self) -> None:
        self.deadlines.trim(self.rows)
        for column in self._columns:
            column.trim(self.rows)
