"""What `maxmemory`'s ledger has measured of one table."""

from typing import final

from mypy_extensions import i64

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

    def record(self, row: i64, size: i64) -> None:
        self.remove(row)
        self.cells[row] = size
        self.total_bytes += size
        self.measured_rows += 1

    def remove(self, row: i64) -> None:
        if self.cells[row]:
            self.total_bytes -= self.cells[row]
            self.measured_rows -= 1
            self.cells[row] = 0
