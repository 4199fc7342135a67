"""Reading a range of one series: filters, buckets, and what stands in for an empty bucket."""

import math
from bisect import bisect_left, bisect_right
from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i64

from respstore.base.errors import ReplyError
from respstore.base.numbers import INT64_MAX
from respstore.modules.timeseries.aggregators import (
    LAST,
    SUM,
    WEIGHTED,
    Aggregator,
    bucket_of,
    interpolate,
    is_count,
)
from respstore.modules.timeseries.samples import Cursor
from respstore.modules.timeseries.value import Series

# Two samples far apart could otherwise ask for any number of rows.
MOST_EMPTY_BUCKETS: Final = 1_000_000


@final
class Query:
    """What a request asks of each series that it reads."""

    def __init__(self, start: int, end: int, backward: bool) -> None:
        self.start = start
        self.end = end
        self.backward = backward
        # The most rows to give, or 0 for all.
        self.count = 0
        self.wants_latest = False
        self.has_bounds = False
        self.low = 0.0
        self.high = 0.0
        # The only times to take, in order.
        self.stamps: list[int] | None = None
        # The aggregators. With none, each sample is a row.
        self.kinds: list[int] = []
        self.duration = 1
        self.alignment = 0
        # How far into its bucket a row's time lies.
        self.offset = 0
        self.fills_gaps = False
        # Running totals over all the series that the request reads.
        self.empty_buckets_left = MOST_EMPTY_BUCKETS
        self.value_count = 0


@final
class Rows:
    """A time and `width` values for each row."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.stamps: list[int] = []
        self.values = vec[float]()

    def add_value(self, value: float) -> None:
        self.values = append(self.values, value)


@final
class _Selection:
    """As a `Cursor`, over the samples that retention and the query's filters leave.

    `extra` is a sample that is not stored, and is later than all that are.
    """

    def __init__(
        self,
        series: Series,
        query: Query,
        start: int,
        end: int,
        backward: bool,
        extra: tuple[int, float] | None,
    ) -> None:
        self.stamp = 0
        self.value = 0.0
        start = max(start, int(series.oldest_retained()))
        if start > end:
            start, end = 1, 0
        self._series = series
        self._query = query
        self._backward = backward
        self._cursor = Cursor(series.samples, start, end, backward)
        self._extra = extra if extra is not None and start <= extra[0] <= end else None
        # The times that are still to be looked up, with the next one last.
        self._wanted: list[int] | None = None
        stamps = query.stamps
        if stamps is not None:
            wanted = stamps[bisect_left(stamps, start) : bisect_right(stamps, end)]
            self._wanted = wanted if backward else wanted[::-1]
            if extra is not None and extra[0] not in wanted:
                self._extra = None

    def step(self) -> bool:
        query = self._query
        while (self._backward and self._step_extra()) or self._step_stored() or self._step_extra():
            if not query.has_bounds or query.low <= self.value <= query.high:
                return True
        return False

    def _step_stored(self) -> bool:
        wanted = self._wanted
        if wanted is None:
            cursor = self._cursor
            if not cursor.step():
                return False
            self.stamp = cursor.stamp
            self.value = cursor.value
            return True
        while wanted:
            self.stamp = wanted.pop()
            value = self._series.samples.value_at(self.stamp)
            if value is not None:
                self.value = value
                return True
        return False

    def _step_extra(self) -> bool:
        extra = self._extra
        if extra is None:
            return False
        self.stamp, self.value = extra
        self._extra = None
        return True


def run_query(series: Series, query: Query, latest: tuple[int, float] | None) -> Rows:
    if latest is not None and series.samples.count and latest[0] <= int(series.samples.last_stamp):
        latest = None
    selection = _Selection(series, query, query.start, query.end, query.backward, latest)
    if query.kinds:
        return _Buckets(series, query).rows_from(selection)
    rows = Rows(1)
    while (query.count == 0 or len(rows.stamps) < query.count) and selection.step():
        rows.stamps.append(selection.stamp)
        rows.add_value(selection.value)
    return rows


@final
class _Buckets:
    def __init__(self, series: Series, query: Query) -> None:
        self._series = series
        self._query = query
        self._stride = -query.duration if query.backward else query.duration
        self._aggregators = [Aggregator(kind, query.backward) for kind in query.kinds]
        self._is_weighted = WEIGHTED in query.kinds
        self._rows = Rows(len(query.kinds))
        # The two nearest numbers on each side of a gap. They hold until a number is passed.
        self._knows_neighbours = False
        self._before: list[tuple[int, float]] = []
        self._after: list[tuple[int, float]] = []

    def rows_from(self, selection: _Selection) -> Rows:
        query = self._query
        if query.start > query.end:
            return self._rows
        first = self._bucket_of(query.end if query.backward else query.start)
        beyond = self._bucket_of(query.start if query.backward else query.end) + self._stride
        if not selection.step():
            self._fill_edge(first, beyond)
            return self._rows
        bucket = self._bucket_of(selection.stamp)
        self._fill_edge(first, bucket)
        self._open(bucket)
        if self._is_weighted:
            for stamp, value in self._numbers_past(selection.stamp, not query.backward, 1):
                for aggregator in self._aggregators:
                    aggregator.follow(stamp, value)
        while not self._is_full():
            has_more = self._take_bucket(selection, bucket)
            self._add_row(bucket)
            if not has_more:
                self._fill_edge(bucket + self._stride, beyond)
                break
            following = self._bucket_of(selection.stamp)
            if query.fills_gaps:
                self._fill(bucket + self._stride, following)
            bucket = following
            self._open(bucket)
        return self._rows

    def _bucket_of(self, stamp: int) -> int:
        return bucket_of(stamp, self._query.duration, self._query.alignment)

    def _is_full(self) -> bool:
        return 0 < self._query.count <= len(self._rows.stamps)

    def _edges(self, bucket: int) -> tuple[int, int]:
        query = self._query
        return max(bucket, query.start), min(bucket + query.duration, query.end)

    def _open(self, bucket: int) -> None:
        start, end = self._edges(bucket)
        for aggregator in self._aggregators:
            aggregator.open(start, end)

    def _take_bucket(self, selection: _Selection, bucket: int) -> bool:
        """True if the selection has stopped on a sample of a further bucket."""
        end = bucket + self._query.duration
        has_more = True
        stamp = selection.stamp
        while has_more and bucket <= selection.stamp < end:
            stamp = selection.stamp
            for aggregator in self._aggregators:
                aggregator.add(stamp, selection.value)
            if not math.isnan(selection.value):
                self._knows_neighbours = False
            has_more = selection.step()
        if self._is_weighted:
            following = [(selection.stamp, selection.value)]
            if not has_more:
                following = self._numbers_past(stamp, self._query.backward, 1)
            for next_stamp, value in following:
                for aggregator in self._aggregators:
                    aggregator.close(next_stamp, value)
        return has_more

    def _add_row(self, bucket: int) -> None:
        is_wanted = self._query.fills_gaps
        for aggregator in self._aggregators:
            is_wanted = is_wanted or aggregator.count > 0
        if is_wanted:
            self._rows.stamps.append(max(bucket, 0) + self._query.offset)
            for aggregator in self._aggregators:
                if aggregator.count:
                    self._rows.add_value(aggregator.result())
                else:
                    self._rows.add_value(self._stand_in(aggregator.kind, bucket))

    def _fill_edge(self, first: int, beyond: int) -> None:
        """Empty buckets at an end of the range count only if the series goes on past both sides."""
        if self._query.fills_gaps and first != beyond:
            self._find_neighbours(first)
            if self._before and self._after:
                self._fill(first, beyond)

    def _fill(self, first: int, beyond: int) -> None:
        query = self._query
        count = (beyond - first) // self._stride
        if query.count:
            count = min(count, query.count - len(self._rows.stamps))
        query.empty_buckets_left -= count
        if query.empty_buckets_left < 0:
            raise ReplyError(f"ERR TSDB: EMPTY would fill more than {MOST_EMPTY_BUCKETS} buckets")
        carried = self._last_before(min(first, beyond - self._stride)) if count else math.nan
        for index in range(count):
            bucket = first + index * self._stride
            self._rows.stamps.append(max(bucket, 0) + query.offset)
            for kind in query.kinds:
                self._rows.add_value(carried if kind == LAST else self._stand_in(kind, bucket))

    def _last_before(self, bucket: int) -> float:
        """What `last` carries into empty buckets, from the earliest of which this is."""
        if LAST not in self._query.kinds:
            return math.nan
        if bucket < self._query.start:
            before = self._numbers_past(bucket, True, 1)
        else:
            self._find_neighbours(bucket)
            before = self._before
        return before[0][1] if before else math.nan

    def _stand_in(self, kind: int, bucket: int) -> float:
        """What an aggregator gives for a bucket that has no number."""
        if kind == SUM or is_count(kind):
            return 0.0
        if kind != WEIGHTED:
            return self._last_before(bucket) if kind == LAST else math.nan
        self._find_neighbours(bucket)
        before, after = self._before, self._after
        start, end = self._edges(bucket)
        if before and after:
            early, early_value = before[0]
            late, late_value = after[0]
            at_start = interpolate(start, early, early_value, late, late_value)
            return (at_start + interpolate(end, early, early_value, late, late_value)) / 2.0
        # With samples on one side only, the nearest holds for half the step to the one beyond it.
        side = before or after
        if len(side) == 2:
            distance = start - side[0][0] if before else side[0][0] - end
            if distance < abs(side[1][0] - side[0][0]) // 2:
                return side[0][1]
        return math.nan

    def _find_neighbours(self, bucket: int) -> None:
        if not self._knows_neighbours:
            start = max(bucket, self._query.start)
            self._before = self._numbers_past(start, True, 2)
            self._after = self._numbers_past(start - 1, False, 2)
            self._knows_neighbours = True

    def _numbers_past(self, stamp: int, backward: bool, most: i64) -> list[tuple[int, float]]:
        """The nearest samples that are not NaN, inside the query's range or not."""
        start, end = (0, stamp - 1) if backward else (stamp + 1, INT64_MAX)
        selection = _Selection(self._series, self._query, start, end, backward, None)
        found: list[tuple[int, float]] = []
        while len(found) < most and selection.step():
            if not math.isnan(selection.value):
                found.append((selection.stamp, selection.value))
        return found


def _all_stamps(tables: list[Rows], backward: bool, count: int) -> list[int]:
    stamps: set[int] = set()
    for table in tables:
        stamps.update(table.stamps)
    return sorted(stamps, reverse=backward)[: count or len(stamps)]


def reduce_rows(tables: list[Rows], kind: int, backward: bool, count: int) -> Rows:
    """One value for each time that any of the tables has, from all that have it."""
    rows = Rows(1)
    rows.stamps = _all_stamps(tables, backward, count)
    aggregators = {stamp: Aggregator(kind) for stamp in rows.stamps}
    for table in tables:
        for index, stamp in enumerate(table.stamps):
            aggregator = aggregators.get(stamp)
            if aggregator is not None:
                aggregator.add(stamp, table.values[index])
    for aggregator in aggregators.values():
        rows.add_value(aggregator.result() if aggregator.count or is_count(kind) else math.nan)
    return rows


def joined_stamps(tables: list[Rows], query: Query) -> Rows:
    """The rows that `join_values` fills. Their size can be checked in between."""
    rows = Rows(sum([table.width for table in tables]))
    rows.stamps = _all_stamps(tables, query.backward, query.count)
    return rows


def join_values(rows: Rows, tables: list[Rows]) -> None:
    """Put the tables side by side, with NaN where one has no row for a time."""
    positions = [0] * len(tables)
    for stamp in rows.stamps:
        for index, table in enumerate(tables):
            position = positions[index]
            has_row = position < len(table.stamps) and table.stamps[position] == stamp
            for column in range(position * table.width, (position + 1) * table.width):
                rows.add_value(table.values[column] if has_row else math.nan)
            if has_row:
                positions[index] += 1
