"""The deadlines of a table's keys, in wall time."""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i32, i64

from respstore.base.wheel import Schedule, Timer

NO_DEADLINE: Final = -1

_PAGE_BITS: Final = 14
_PAGE_MASK: Final = (1 << _PAGE_BITS) - 1


@final
class Deadlines(Schedule):
    def __init__(self, now_ms: int) -> None:
        super().__init__()
        self.count: i64 = 0
        # The timers by row. A page reaches only as far as its rows that have had a deadline, so
        # the first deadline in a large table does not have to make room for every row.
        self._pages: list[list[Timer | None]] = []
        # Counted from a recent time, so that the sum stays a machine number.
        self._origin_ms = now_ms
        self._sum_ms = 0

    def timer(self, row: i64) -> Timer | None:
        if not 0 <= row >> _PAGE_BITS < len(self._pages):
            return None
        page = self._pages[row >> _PAGE_BITS]
        return page[row & _PAGE_MASK] if row & _PAGE_MASK < len(page) else None

    def deadline_ms(self, row: i64) -> int:
        timer = self.timer(row)
        return NO_DEADLINE if timer is None else timer.deadline_ms

    def mean_ms(self) -> int:
        return self._origin_ms + self._sum_ms // max(int(self.count), 1)

    def set(self, row: i64, deadline_ms: int, now_ms: int, inherited: bool) -> None:
        timer = self.timer(row)
        if timer is None:
            timer = Timer(None, deadline_ms)
            self._place(timer, row)
            self.count += 1
            self._sum_ms += deadline_ms - self._origin_ms
        else:
            self._sum_ms += deadline_ms - timer.deadline_ms
        timer.inherited = inherited
        self.start(timer, deadline_ms, now_ms)

    def remove(self, row: i64) -> None:
        timer = self.timer(row)
        if timer is not None:
            self._pages[row >> _PAGE_BITS][row & _PAGE_MASK] = None
            self.count -= 1
            self._sum_ms -= timer.deadline_ms - self._origin_ms
            self.stop(timer)

    def move(self, source: i64, target: i64) -> None:
        timer = self.timer(source)
        if timer is not None:
            self._pages[source >> _PAGE_BITS][source & _PAGE_MASK] = None
            self._place(timer, target)

    def trim(self, rows: i64) -> None:
        del self._pages[(rows >> _PAGE_BITS) + 1 :]
        if rows >> _PAGE_BITS < len(self._pages):
            del self._pages[-1][rows & _PAGE_MASK :]

    def containers(self) -> list[object]:
        return [*super().containers(), *self._pages]

    def prefetch(self, rows: vec[i64]) -> i64:
        pages = self._pages
        seen: i64 = 0
        for row in rows:
            if 0 <= row >> _PAGE_BITS < len(pages):
                page = pages[row >> _PAGE_BITS]
                seen += row & _PAGE_MASK < len(page) and page[row & _PAGE_MASK] is None
        for row in rows:
            timer = self.timer(row)
            seen += timer is not None and timer.inherited
        return seen

    def _place(self, timer: Timer, row: i64) -> None:
        while len(self._pages) <= row >> _PAGE_BITS:
            self._pages.append([])
        page = self._pages[row >> _PAGE_BITS]
        while len(page) <= row & _PAGE_MASK:
            page.append(None)
        page[row & _PAGE_MASK] = timer
        timer.row = i32(row)
