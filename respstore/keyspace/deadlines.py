"""The deadlines of a table's keys, in wall time: a timing wheel with no object for each key.

A row has two numbers side by side, its deadline and its links. The rows in one of the wheel's
buckets are a chain, linked both ways, and the bucket itself holds only the first of them.
"""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from respstore.base.numbers import INT64_MAX
from respstore.base.wheel import Schedule
from respstore.keyspace.column import Column
from respstore.keyspace.row_index import NO_ROW

# A deadline is kept with its bits inverted, so that a new row's zero reads as this.
NO_DEADLINE: Final = -1
DEADLINE_BYTES: Final = 16

# From the top, the links are: the previous row plus one, the next row plus one, and this flag,
# which says that the deadline comes from a store's policy and not from the key.
_INHERITED: Final = 1
_PREVIOUS_SHIFT: Final = 32
_NEXT_MASK: Final = (1 << _PREVIOUS_SHIFT) - 2


@final
class Deadlines(Schedule[int]):
    def __init__(self, now_ms: int) -> None:
        super().__init__()
        self.count: i64 = 0
        self._numbers = Column(0)
        self._bucket_by_first_row: dict[int, list[int]] = {}
        # Counted from a recent time, so that the sum stays a machine number.
        self._origin_ms = now_ms
        self._sum_ms = 0

    def deadline_ms(self, row: i64) -> int:
        return NO_DEADLINE if row == NO_ROW else int(~self._numbers.get(2 * row))

    def is_inherited(self, row: i64) -> bool:
        return row != NO_ROW and self._numbers.get(2 * row + 1) & _INHERITED != 0

    def mean_ms(self) -> int:
        return self._origin_ms + self._sum_ms // max(int(self.count), 1)

    def set(self, row: i64, deadline_ms: int, now_ms: int, inherited: bool) -> None:
        numbers = self._numbers
        if not 0 <= deadline_ms <= INT64_MAX:
            deadline_ms = 0 if deadline_ms < 0 else INT64_MAX
        old_ms = self.deadline_ms(row)
        if old_ms == NO_DEADLINE:
            numbers.reserve(2 * row + 1)
            self._link(row, self.bucket_for(deadline_ms, now_ms), inherited)
            self.count += 1
            old_ms = self._origin_ms
        elif deadline_ms < old_ms:
            bucket = self.bucket_for(deadline_ms, now_ms)
            self._unlink(row)
            self._link(row, bucket, inherited)
        elif inherited != self.is_inherited(row):
            # A postponed row stays where it is, and is filed again when its bucket opens.
            numbers.set(2 * row + 1, numbers.get(2 * row + 1) ^ _INHERITED)
        numbers.set(2 * row, ~deadline_ms)
        self._sum_ms += deadline_ms - old_ms

    def remove(self, row: i64) -> None:
        deadline_ms = self.deadline_ms(row)
        if deadline_ms != NO_DEADLINE:
            self._unlink(row)
            self._numbers.set(2 * row, 0)
            self.count -= 1
            self._sum_ms -= deadline_ms - self._origin_ms

    def look_at_next(self, now_ms: int) -> i64:
        """One step of the work that remains while `next_ms <= now_ms`.

        It returns a row that is due, which the caller must remove, or else NO_ROW.
        """
        bucket = self.earliest_bucket()
        if not bucket:
            self.drop_earliest_bucket()
            return NO_ROW
        # The second goes before the first, because a new first row has to be noted in the dict.
        row = self._next(bucket[0])
        if row == NO_ROW:
            row = bucket[0]
        deadline_ms = self.deadline_ms(row)
        if deadline_ms <= now_ms:
            return row
        finer = self.bucket_for(deadline_ms, now_ms)
        inherited = self.is_inherited(row)
        self._unlink(row)
        self._link(row, finer, inherited)
        return NO_ROW

    def move(self, source: i64, target: i64) -> None:
        numbers = self._numbers
        if self.deadline_ms(source) == NO_DEADLINE:
            return
        numbers.reserve(2 * target + 1)
        previous, following = self._previous(source), self._next(source)
        numbers.move(2 * source, 2 * target)
        numbers.move(2 * source + 1, 2 * target + 1)
        self._put_in_place_of(source, previous, target)
        if following != NO_ROW:
            self._set_previous(following, target)

    def trim(self, rows: i64) -> None:
        self._numbers.trim(2 * rows)

    def containers(self) -> list[object]:
        return self._numbers.containers()

    def prefetch(self, rows: vec[i64]) -> i64:
        return self._numbers.prefetch(rows, 2)

    def _link(self, row: i64, bucket: list[int], inherited: bool) -> None:
        """Put a row in a chain, behind the first."""
        first: i64 = NO_ROW
        following: i64 = NO_ROW
        if bucket:
            first = bucket[0]
            following = self._next(first)
            self._set_next(first, row)
            if following != NO_ROW:
                self._set_previous(following, row)
        else:
            self._bucket_by_first_row[row] = bucket
            bucket.append(row)
        links = first + 1 << _PREVIOUS_SHIFT | following + 1 << 1
        self._numbers.set(2 * row + 1, links | _INHERITED if inherited else links)

    def _unlink(self, row: i64) -> None:
        previous, following = self._previous(row), self._next(row)
        self._put_in_place_of(row, previous, following)
        if following != NO_ROW:
            self._set_previous(following, previous)
        self._numbers.set(2 * row + 1, 0)

    def _put_in_place_of(self, row: i64, previous: i64, other: i64) -> None:
        """Have whatever leads to a row, be it the previous one or its bucket, lead to another."""
        if previous != NO_ROW:
            self._set_next(previous, other)
            return
        bucket = self._bucket_by_first_row[row]
        if other == NO_ROW:
            bucket.pop()
        else:
            self._bucket_by_first_row[other] = bucket
            bucket[0] = other
        del self._bucket_by_first_row[row]

    def _previous(self, row: i64) -> i64:
        return (self._numbers.get(2 * row + 1) >> _PREVIOUS_SHIFT) - 1

    def _next(self, row: i64) -> i64:
        return ((self._numbers.get(2 * row + 1) & _NEXT_MASK) >> 1) - 1

    def _set_previous(self, row: i64, previous: i64) -> None:
        kept = self._numbers.get(2 * row + 1) & (_NEXT_MASK | _INHERITED)
        self._numbers.set(2 * row + 1, previous + 1 << _PREVIOUS_SHIFT | kept)

    def _set_next(self, row: i64, following: i64) -> None:
        kept = self._numbers.get(2 * row + 1) & ~_NEXT_MASK
        self._numbers.set(2 * row + 1, kept | following + 1 << 1)
