"""What `maxmemory`'s ledger knows of one table: each entry's size, and which may be evicted."""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from respstore.keyspace.column import Column

_HALF_BITS: Final = 32
_HALF_MASK: Final = (1 << _HALF_BITS) - 1


@final
class Sizes(Column):
    """A cell is an entry's bytes, or 0 until it is measured."""

    def __init__(self, rows: i64) -> None:
        super().__init__(rows)
        self.total_bytes: i64 = 0
        # Keys that may have changed since they were measured.
        self.written: set[bytes] = set()
        # The rows below this one may hold keys that have never been measured.
        self.unread_rows: i64 = 0
        self.candidate_count: i64 = 0
        # Two arrays share these numbers. The upper halves list the rows that may be evicted, with
        # no gaps, so that a random draw never misses. The lower half for a row is one more than its
        # place in that list, or 0.
        self._draws = Column(rows)

    def record(self, row: i64, size: i64, is_candidate: bool) -> None:
        previous = self.get(row)
        self.set(row, size)
        self.total_bytes += size - previous
        if not is_candidate:
            self.withdraw(row)
        elif not self.is_candidate(row):
            self._list(row, self.candidate_count)
            self.candidate_count += 1

    def candidate(self, place: i64) -> i64:
        return self._draws.get(place) >> _HALF_BITS

    def is_candidate(self, row: i64) -> bool:
        return self._place_of(row) >= 0

    def withdraw(self, row: i64) -> None:
        """Take a row from the candidates, if it is one."""
        place = self._place_of(row)
        if place >= 0:
            self.candidate_count -= 1
            self._list(self.candidate(self.candidate_count), place)
            self._set_place(row, -1)

    def reserve(self, row: i64) -> None:
        self._draws.reserve(row)
        super().reserve(row)

    def move(self, source: i64, target: i64) -> None:
        super().move(source, target)
        place = self._place_of(source)
        if place >= 0:
            self._list(target, place)
            self._set_place(source, -1)

    def remove(self, row: i64) -> None:
        if self.get(row):
            self.total_bytes -= self.get(row)
            self.set(row, 0)
            self.withdraw(row)

    def trim(self, rows: i64) -> None:
        super().trim(rows)
        self._draws.trim(rows)

    def prefetch(self, rows: vec[i64], numbers_per_row: i64 = 1) -> i64:
        return super().prefetch(rows, numbers_per_row) + self._draws.prefetch(rows, numbers_per_row)

    def containers(self) -> list[object]:
        return super().containers() + self._draws.containers()

    def _place_of(self, row: i64) -> i64:
        return (self._draws.get(row) & _HALF_MASK) - 1

    def _set_place(self, row: i64, place: i64) -> None:
        self._draws.set(row, self._draws.get(row) & ~_HALF_MASK | place + 1)

    def _list(self, row: i64, place: i64) -> None:
        self._draws.set(place, row << _HALF_BITS | self._draws.get(place) & _HALF_MASK)
        self._set_place(row, place)
