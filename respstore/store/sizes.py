"""What `maxmemory`'s ledger knows of one table: each entry's size, and which may be evicted."""

from typing import final

from librt.vecs import append, pop, vec
from mypy_extensions import i32, i64

from respstore.store.column import Column


@final
class Sizes(Column):
    """A cell is an entry's bytes, or 0 until it is measured."""

    def __init__(self, rows: i64) -> None:
        super().__init__(rows)
        self.total_bytes: i64 = 0
        self.measured_rows: i64 = 0
        # Keys that may have changed since they were measured.
        self.written: set[bytes] = set()
        # The rows that may be evicted, with no gaps, so that a random draw never misses.
        self.candidates = vec[i32]()
        # For each row, one more than its place among the candidates, or 0.
        self._places = vec[i32]([0] * rows)

    def record(self, row: i64, size: i64, is_candidate: bool) -> None:
        previous = self.cells[row]
        self.cells[row] = size
        self.total_bytes += size - previous
        if not previous:
            self.measured_rows += 1
        if not is_candidate:
            self.withdraw(row)
        elif not self._places[row]:
            self.candidates = append(self.candidates, i32(row))
            self._places[row] = i32(len(self.candidates))

    def is_candidate(self, row: i64) -> bool:
        return row < len(self._places) and self._places[row] != 0

    def withdraw(self, row: i64) -> None:
        """Take a row from the candidates, if it is one."""
        place = self._places[row]
        if place:
            self.candidates, last = pop(self.candidates)
            if i64(last) != row:
                self.candidates[i64(place) - 1] = last
                self._places[i64(last)] = place
            self._places[row] = 0

    def reserve(self, row: i64) -> None:
        if row == len(self._places):
            self._places = append(self._places, 0)
        super().reserve(row)

    def move(self, source: i64, target: i64) -> None:
        super().move(source, target)
        place = self._places[source]
        if place:
            self.candidates[i64(place) - 1] = i32(target)
            self._places[target] = place
            self._places[source] = 0

    def remove(self, row: i64) -> None:
        if self.cells[row]:
            self.total_bytes -= self.cells[row]
            self.measured_rows -= 1
            self.cells[row] = 0
            self.withdraw(row)

    def trim(self, rows: i64) -> None:
        super().trim(rows)
        self._places = self._places[:rows]
        # A slice gives back the room that popping leaves.
        self.candidates = self.candidates[:]
