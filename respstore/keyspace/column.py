"""A number for each row of a `KeyTable`, which tells it when rows come, move and go.

An array is copied whenever it outgrows its memory, and for ten million rows that would stall the
server. So only the first rows are in an array that grows, and the rest are in pages of a fixed
size. Every number starts as zero, and a page is made when it is first written to.
"""

from typing import Final

from librt.vecs import append, extend, vec
from mypy_extensions import i64

_UNPAGED_ROWS: Final = 1 << 20
_PAGE_BITS: Final = 14
_PAGE_MASK: Final = (1 << _PAGE_BITS) - 1


class Column:
    def __init__(self, rows: i64) -> None:
        self._first = vec[i64]([0] * min(int(rows), _UNPAGED_ROWS))
        self._pages = vec[vec[i64]]()

    def get(self, row: i64) -> i64:
        if row < len(self._first):
            return self._first[row]
        place = row - _UNPAGED_ROWS >> _PAGE_BITS
        if 0 <= place < len(self._pages) and len(self._pages[place]):
            return self._pages[place][row & _PAGE_MASK]
        return 0

    def set(self, row: i64, number: i64) -> None:
        if row < _UNPAGED_ROWS:
            self._first[row] = number
        else:
            page = self._page_of(row)
            page[row & _PAGE_MASK] = number

    def reserve(self, row: i64) -> None:
        """Make room to set a row."""
        if row >= _UNPAGED_ROWS:
            self._page_of(row)
        elif row == len(self._first):
            self._first = append(self._first, 0)
        elif row > len(self._first):
            self._first = extend(self._first, [0] * (row + 1 - len(self._first)))

    def move(self, source: i64, target: i64) -> None:
        self.set(target, self.get(source))
        self.set(source, 0)

    def remove(self, row: i64) -> None:
        self.set(row, 0)

    def trim(self, rows: i64) -> None:
        """Give back the memory of the rows from this one on."""
        if rows <= _UNPAGED_ROWS:
            self._first = self._first[:rows]
            self._pages = vec[vec[i64]]()
        else:
            self._pages = self._pages[: (rows - 1 - _UNPAGED_ROWS >> _PAGE_BITS) + 1]

    def prefetch(self, rows: vec[i64], numbers_per_row: i64 = 1) -> i64:
        """See `KeyTable.prefetch`."""
        first = self._first
        seen: i64 = 0
        for row in rows:
            if row >= 0:
                place = row * numbers_per_row
                seen |= first[place] if place < len(first) else self.get(place)
        return seen

    def copy_numbers_to(self, twin: "Column") -> None:
        twin._first = self._first[:]
        twin._pages = vec[vec[i64]]([page[:] for page in self._pages])

    def containers(self) -> list[object]:
        """As `Value.containers`."""
        return [self._pages[place] for place in range(len(self._pages))]

    def _page_of(self, row: i64) -> vec[i64]:
        place = row - _UNPAGED_ROWS >> _PAGE_BITS
        while len(self._pages) <= place:
            self._pages = append(self._pages, vec[i64]())
        if not len(self._pages[place]):
            self._pages[place] = vec[i64]([0] * (_PAGE_MASK + 1))
        return self._pages[place]
