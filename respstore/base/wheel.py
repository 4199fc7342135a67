"""A hashed, hierarchical timing wheel.

A timer sits in a bucket that opens at or before its deadline. The further off the deadline, the
coarser the bucket: widths are powers of 64 ms. When a bucket opens, each timer in it is either due
or filed again in a finer one, which happens at most once for each level.

Buckets are hashed by their opening time and exist only when used, so a jump of the clock visits
what is due and nothing else. There are at most 64 or so for each of eleven levels, which bounds
the heap that orders them: adding, moving and cancelling are O(1) in the number of timers. A replica
opens no bucket, so those that were emptied are dropped whenever there are too many.

`Wheel` keeps a deadline for any string or number. `keyspace/deadlines.py` keeps those of keys.
"""

import heapq
from typing import Any, Final, Generic, TypeVar, final

from mypy_extensions import mypyc_attr

from respstore.base.sharded_dict import ShardedDict

NEVER: Final = 1 << 61
_LEVEL_BITS: Final = 6
_TOLERATED_BUCKETS: Final = 1024
_STOPPED: Final = -(1 << 61)
# The opening time of the bucket of timers that were found due and have not been taken.
_SET_ASIDE: Final = -(1 << 60)

# Timers are hidden from the cycle collector, so a key must not refer to anything.
K = TypeVar("K", bound=bytes | int)
T = TypeVar("T")


class Schedule(Generic[T]):
    """The buckets of a wheel. What a bucket holds for its timers is left to a subclass."""

    def __init__(self) -> None:
        # No timer is due before this. It may be early, until the earliest bucket is dropped.
        self.next_ms = NEVER
        self._buckets: dict[int, list[T]] = {}
        self._openings: list[int] = []
        self._most_buckets = _TOLERATED_BUCKETS
        # Timers of one duration mostly go to the same bucket.
        self.last_opens_ms = _STOPPED
        self._last_bucket: list[T] = []

    def bucket_count(self) -> int:
        return len(self._openings)

    def bucket_for(self, deadline_ms: int, now_ms: int) -> list[T]:
        """Where a timer belongs. That bucket's opening time is left in `last_opens_ms`."""
        distance_ms = max(deadline_ms - now_ms, 1)
        shift = (distance_ms.bit_length() - 1) // _LEVEL_BITS * _LEVEL_BITS
        return self.bucket_at(deadline_ms >> shift << shift)

    def bucket_at(self, opens_ms: int) -> list[T]:
        if opens_ms != self.last_opens_ms:
            bucket = self._buckets.get(opens_ms)
            if bucket is None:
                if len(self._openings) >= self._most_buckets:
                    self._drop_empty_buckets()
                bucket = []
                self._buckets[opens_ms] = bucket
                heapq.heappush(self._openings, opens_ms)
                self.next_ms = self._openings[0]
            self.last_opens_ms = opens_ms
            self._last_bucket = bucket
        return self._last_bucket

    def earliest_bucket(self) -> list[T]:
        """The one that opens at `next_ms`. There must be one."""
        return self.bucket_at(self.next_ms)

    def drop_earliest_bucket(self) -> None:
        del self._buckets[heapq.heappop(self._openings)]
        self.last_opens_ms = _STOPPED
        self.next_ms = self._openings[0] if self._openings else NEVER

    def containers(self) -> list[object]:
        """As `Value.containers`."""
        return list(self._buckets.values())

    def _drop_empty_buckets(self) -> None:
        buckets = {opens_ms: bucket for opens_ms, bucket in self._buckets.items() if bucket}
        self._openings = sorted(buckets)
        self._buckets = buckets
        self._most_buckets = 2 * len(buckets) + _TOLERATED_BUCKETS
        self.last_opens_ms = _STOPPED
        self.next_ms = self._openings[0] if self._openings else NEVER


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Timer:
    def __init__(self, key: Any, deadline_ms: int) -> None:
        self.key = key
        self.deadline_ms = deadline_ms
        # Its bucket, and its place there.
        self.opens_ms = _STOPPED
        self.position = 0


@final
class Wheel(Schedule[Timer], Generic[K]):
    """At most one deadline for each key."""

    def __init__(self) -> None:
        super().__init__()
        self.timers: ShardedDict[K, Timer] = ShardedDict({})
        # The total length of the keys that are strings.
        self.key_bytes = 0

    def set(self, key: K, deadline_ms: int, now_ms: int) -> None:
        if self.timers.views is not None:
            # A frozen view reads the old deadline from the old timer.
            self.cancel(key)
        timer = self.timers.get(key)
        if timer is None:
            timer = Timer(key, deadline_ms)
            self.timers.put(key, timer)
            self.key_bytes += _length_of(key)
        timer.deadline_ms = deadline_ms
        # A postponed timer stays where it is and is filed again when its bucket opens.
        if deadline_ms < timer.opens_ms or timer.opens_ms <= _SET_ASIDE:
            self._stop(timer)
            self._file(timer, now_ms)

    def cancel(self, key: K) -> bool:
        timer = self.timers.pop(key)
        if timer is None:
            return False
        self.key_bytes -= _length_of(key)
        self._stop(timer)
        return True

    def pop_due(self, now_ms: int, budget: int) -> list[K]:
        """Forget and return the keys whose deadline is `now_ms` or earlier.

        At most `budget` timers are looked at. Work remains while `next_ms <= now_ms`.
        """
        keys: list[K] = [timer.key for timer in self._take_due(now_ms, budget)]
        for key in keys:
            self.timers.pop(key)
            self.key_bytes -= _length_of(key)
        return keys

    def count_due(self, now_ms: int, budget: int) -> int:
        """How many timers are known to be due, after looking at up to `budget` more. They run on.

        Those that are found are set aside in one bucket, so that none is looked at twice.
        """
        aside: list[Timer] = []
        if self.next_ms == _SET_ASIDE:
            aside = self.earliest_bucket()
            self.drop_earliest_bucket()
        try:
            for timer in self._take_due(now_ms, budget):
                timer.position = len(aside)
                aside.append(timer)
                timer.opens_ms = _SET_ASIDE
        finally:
            if aside:
                self._buckets[_SET_ASIDE] = aside
                heapq.heappush(self._openings, _SET_ASIDE)
                self.next_ms = _SET_ASIDE
        return len(aside)

    def containers(self) -> list[object]:
        return [*super().containers(), *self.timers.dicts()]

    def _take_due(self, now_ms: int, budget: int) -> list[Timer]:
        due: list[Timer] = []
        while self.next_ms <= now_ms and budget > 0:
            opens_ms = self.next_ms
            bucket = self.earliest_bucket()
            while bucket and budget > 0:
                budget -= 1
                timer = bucket.pop()
                if timer.deadline_ms <= now_ms:
                    timer.opens_ms = _STOPPED
                    due.append(timer)
                else:
                    self._file(timer, now_ms)
            # Making a finer bucket may have dropped this one already.
            if not bucket and self.next_ms == opens_ms:
                self.drop_earliest_bucket()
        return due

    def _file(self, timer: Timer, now_ms: int) -> None:
        bucket = self.bucket_for(timer.deadline_ms, now_ms)
        timer.opens_ms = self.last_opens_ms
        timer.position = len(bucket)
        bucket.append(timer)

    def _stop(self, timer: Timer) -> None:
        if timer.opens_ms != _STOPPED:
            bucket = self.bucket_at(timer.opens_ms)
            last = bucket.pop()
            if last is not timer:
                bucket[timer.position] = last
                last.position = timer.position
            timer.opens_ms = _STOPPED


def _length_of(key: object) -> int:
    return len(key) if isinstance(key, bytes) else 0
