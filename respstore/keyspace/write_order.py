"""A store's rows, oldest write first: a list linked both ways through their cells."""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from respstore.keyspace.column import Column
from respstore.keyspace.row_index import NO_ROW

_LINK_BITS: Final = 32
_LINK_MASK: Final = (1 << 32) - 1


@final
class WriteOrder(Column):
    """A cell is the older neighbour above the newer one, each plus one."""

    def __init__(self, rows: i64) -> None:
        super().__init__(rows)
        self.oldest: i64 = NO_ROW
        self.newest: i64 = NO_ROW
        # The last of the oldest rows that the search for one to evict has passed over.
        self.passed: i64 = NO_ROW

    def copy(self) -> "WriteOrder":
        twin = WriteOrder(0)
        self.copy_numbers_to(twin)
        twin.oldest = self.oldest
        twin.newest = self.newest
        return twin

    def newer(self, row: i64) -> i64:
        return (self.get(row) & _LINK_MASK) - 1

    def has(self, row: i64) -> bool:
        return self.get(row) != 0 or row == self.oldest

    def fill_with_oldest(self, rows: vec[i64]) -> None:
        """Put the oldest rows in place of those that are missing."""
        oldest = self.oldest
        for place in range(len(rows)):
            if rows[place] == NO_ROW and oldest != NO_ROW:
                rows[place] = oldest
                oldest = self.newer(oldest)

    def add(self, row: i64) -> None:
        self._join(self.newest, row)
        self.newest = row

    def make_newest(self, row: i64) -> None:
        if row != self.newest or row == self.passed:
            self.remove(row)
            self.add(row)

    def move(self, source: i64, target: i64) -> None:
        newer = self.newer(source)
        self._join(self._older(source), target)
        self._join(target, newer)
        self.set(source, 0)
        if source == self.passed:
            self.passed = target

    def remove(self, row: i64) -> None:
        if row == self.passed:
            self.passed = self._older(row)
        self._join(self._older(row), self.newer(row))
        self.set(row, 0)

    def _older(self, row: i64) -> i64:
        return (self.get(row) >> _LINK_BITS) - 1

    def _join(self, older: i64, newer: i64) -> None:
        if older == NO_ROW:
            self.oldest = newer
        else:
            self.set(older, self.get(older) >> _LINK_BITS << _LINK_BITS | newer + 1)
        if newer == NO_ROW:
            self.newest = older
        else:
            self.set(newer, older + 1 << _LINK_BITS | self.get(newer) & _LINK_MASK)
