"""The ways to turn the samples of a bucket, which is a span of time, into one number."""

import math
from typing import Final, final

from mypy_extensions import i64, mypyc_attr

# The numbers are those of RedisTimeSeries's RDB form.
MIN: Final = 1
MAX: Final = 2
SUM: Final = 3
AVERAGE: Final = 4
COUNT: Final = 5
FIRST: Final = 6
LAST: Final = 7
RANGE: Final = 8
DEVIATION: Final = 9
SAMPLE_DEVIATION: Final = 10
VARIANCE: Final = 11
SAMPLE_VARIANCE: Final = 12
WEIGHTED: Final = 13
COUNT_NAN: Final = 14
COUNT_ALL: Final = 15

_SPELLINGS: Final = (
    b"min max sum avg count first last range std.p std.s var.p var.s twa countnan countall"
)
NAMES: Final = dict(enumerate(_SPELLINGS.split(), MIN))
BY_NAME: Final = {name: kind for kind, name in NAMES.items()}


def is_count(kind: int) -> bool:
    return kind == COUNT or kind >= COUNT_NAN


def bucket_of(stamp: int, duration: int, alignment: int) -> int:
    """Where a sample's bucket begins. That can be before 0, and is then reported as 0."""
    return stamp - (stamp - alignment) % duration


def interpolate(stamp: int, early: int, early_value: float, late: int, late_value: float) -> float:
    """The height at `stamp` of the line through two samples."""
    if early == late:
        return early_value
    return early_value + float(stamp - early) * (late_value - early_value) / float(late - early)


@final
@mypyc_attr(acyclic=True)
class Aggregator:
    """One bucket so far. The order of the arithmetic is RedisTimeSeries's, so results round alike.

    The time-weighted average is the area under the line through the samples. Where the bucket has
    neighbours, `open` and `close` extend that line to its edges.
    """

    def __init__(self, kind: int, backward: bool = False) -> None:
        self.kind: i64 = kind
        self.backward = backward
        self.count = 0
        # A sum, a count, an area, or the one value that is kept.
        self.total = 0.0
        self.squares = 0.0
        self.low = math.inf
        self.high = -math.inf
        # The sum has passed the largest double, so `total` is the average itself.
        self.is_overflowed = False
        # The bucket's edges in the order in which they are reached, and the span that has an area.
        self.entry = 0
        self.exit = 0
        self.covered_from = 0
        self.covered_to = 0
        self.has_neighbour = False
        self.previous_stamp = 0
        self.previous_value = 0.0

    def copy(self) -> "Aggregator":
        twin = Aggregator(self.kind, self.backward)
        twin.count, twin.total, twin.squares = self.count, self.total, self.squares
        twin.low, twin.high, twin.is_overflowed = self.low, self.high, self.is_overflowed
        twin.entry, twin.exit = self.entry, self.exit
        twin.covered_from, twin.covered_to = self.covered_from, self.covered_to
        twin.has_neighbour = self.has_neighbour
        twin.previous_stamp, twin.previous_value = self.previous_stamp, self.previous_value
        return twin

    def open(self, start: int, end: int) -> None:
        """Begin the next bucket, whose neighbour is the last sample of this one."""
        self.has_neighbour = self.count > 0
        self.count = 0
        self.total = self.squares = 0.0
        self.low = math.inf
        self.high = -math.inf
        self.is_overflowed = False
        self.entry = end if self.backward else start
        self.exit = start if self.backward else end

    def follow(self, stamp: int, value: float) -> None:
        """Give a bucket that has just been opened the sample that comes before it."""
        self.has_neighbour = True
        self.previous_stamp = stamp
        self.previous_value = value

    def add(self, stamp: int, value: float) -> None:
        kind = self.kind
        if kind != COUNT_ALL and math.isnan(value) != (kind == COUNT_NAN):
            return
        self.count += 1
        if kind == SUM:
            self.total += value
        elif kind == AVERAGE:
            self._add_to_average(value)
        elif kind == COUNT or kind >= COUNT_NAN:
            self.total += 1.0
        elif kind == WEIGHTED:
            self._add_area(stamp, value)
        elif kind >= DEVIATION:
            self.total += value
            self.squares += value * value
        elif FIRST <= kind <= LAST:
            if self.count == 1 or (kind == LAST) != self.backward:
                self.total = value
        else:
            if value < self.low:
                self.low = value
            if value > self.high:
                self.high = value

    def close(self, stamp: int, value: float) -> None:
        """Give the bucket the sample that comes after it."""
        if self.kind == WEIGHTED and self.count > 0 and not math.isnan(value):
            height = self._height_at(self.exit, stamp, value) + self.previous_value
            self.total += height * float(abs(self.exit - self.previous_stamp)) / 2.0
            self.covered_to = self.exit

    def result(self) -> float:
        """Of a bucket that has taken a sample."""
        kind = self.kind
        if kind == MIN:
            return self.low
        if kind == MAX:
            return self.high
        if kind == RANGE:
            return self.high - self.low
        if kind == AVERAGE:
            return self.total if self.is_overflowed else self.total / float(self.count)
        if kind == WEIGHTED:
            span = abs(self.covered_to - self.covered_from)
            return self.total / float(span) if span else self.previous_value
        if DEVIATION <= kind <= SAMPLE_VARIANCE:
            variance = self._variance(kind in (SAMPLE_DEVIATION, SAMPLE_VARIANCE))
            return math.sqrt(variance) if kind <= SAMPLE_DEVIATION else variance
        return self.total

    def _add_to_average(self, value: float) -> None:
        if not self.is_overflowed and not math.isinf(self.total + value):
            self.total += value
            return
        count = float(self.count)
        earlier_part = self.total / count * (count - 1.0 if self.is_overflowed else 1.0)
        self.total = earlier_part + value / count
        self.is_overflowed = True

    def _add_area(self, stamp: int, value: float) -> None:
        if self.count > 1:
            width = float(abs(stamp - self.previous_stamp))
            self.total += (self.previous_value + value) * width / 2.0
        elif self.has_neighbour:
            height = self._height_at(self.entry, stamp, value) + value
            self.total += height * float(abs(stamp - self.entry)) / 2.0
            self.covered_from = self.entry
        else:
            self.covered_from = stamp
        self.covered_to = self.previous_stamp = stamp
        self.previous_value = value

    def _height_at(self, edge: int, stamp: int, value: float) -> float:
        if self.backward:
            return interpolate(edge, stamp, value, self.previous_stamp, self.previous_value)
        return interpolate(edge, self.previous_stamp, self.previous_value, stamp, value)

    def _variance(self, of_sample: bool) -> float:
        if of_sample and self.count == 1:
            return 0.0
        count = float(self.count)
        mean = self.total / count
        spread = self.squares - 2.0 * self.total * self.total / count + mean * mean * count
        # Rounding can leave equal values a spread just below zero, which has no square root.
        variance = 0.0 if spread < 0.0 else spread / count
        return variance * count / (count - 1.0) if of_sample else variance
