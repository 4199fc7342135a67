"""A number for each row of a `KeyTable`, which tells it when rows come, move and go."""

from librt.vecs import append, vec
from mypy_extensions import i64


class Column:
    def __init__(self, rows: i64) -> None:
        self.cells = vec[i64]([0] * rows)

    def reserve(self, row: i64) -> None:
        """Make room for the row after the last."""
        if row == len(self.cells):
            self.cells = append(self.cells, 0)

    def move(self, source: i64, target: i64) -> None:
        self.cells[target] = self.cells[source]
        self.cells[source] = 0

    def remove(self, row: i64) -> None:
        self.cells[row] = 0

    def trim(self, rows: i64) -> None:
        self.cells = self.cells[:rows]
