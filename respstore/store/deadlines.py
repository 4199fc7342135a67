"""The deadlines of a table's keys, in wall time."""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i32, i64

from respstore.wheel import Schedule, Timer

NO_DEADLINE: Final = -1


@final
class Deadlines(Schedule):
    def __init__(self, now_ms: int) -> None:
        super().__init__()
        self.count: i64 = 0
        # By row. It reaches only as far as rows that have had a deadline.
        self._timers: list[Timer | None] = []
        # Counted from a recent time, so that the sum stays a machine number.
        self._origin_ms = now_ms
        self._sum_ms = 0

    def timer(self, row: i64) -> Timer | None:
        return self._timers[row] if 0 <= row < len(self._timers) else None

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
            self._timers[row] = None
            self.count -= 1
            self._sum_ms -= timer.deadline_ms - self._origin_ms
            self.stop(timer)

    def move(self, source: i64, target: i64) -> None:
        timer = self.timer(source)
        if timer is not None:
            self._timers[source] = None
            self._place(timer, target)

    def trim(self, rows: i64) -> None:
        del self._timers[rows:]

    def prefetch(self, rows: vec[i64]) -> i64:
        timers = self._timers
        seen: i64 = 0
        for row in rows:
            seen += 0 <= row < len(timers) and timers[row] is None
        for row in rows:
            timer = timers[row] if 0 <= row < len(timers) else None
            seen += timer is not None and timer.inherited
        return seen

    def _place(self, timer: Timer, row: i64) -> None:
        while len(self._timers) <= row:
            self._timers.append(None)
        self._timers[row] = timer
        timer.row = i32(row)
