"""A hashed, hierarchical timing wheel.

A timer sits in a bucket that opens at or before its deadline. The further off the deadline, the
coarser the bucket: widths are powers of 64 ms. When a bucket opens, each timer in it is either due
or filed again in a finer one, which happens at most once for each level.

Buckets are hashed by their opening time and exist only when used, so a jump of the clock visits
what is due and nothing else. There are at most 64 or so for each of eleven levels, which bounds
the heap that orders them: adding, moving and cancelling are O(1) in the number of timers. A replica
opens no bucket, so those that were emptied are dropped whenever there are too many.
"""

import heapq
from typing import Any, Final, Generic, TypeVar, final

from mypy_extensions import i32, mypyc_attr

from respstore.base.sharded_dict import ShardedDict

NEVER: Final = 1 << 61
_LEVEL_BITS: Final = 6
_TOLERATED_BUCKETS: Final = 1024
_STOPPED: Final = -(1 << 61)
# The opening time of the bucket of timers that were found due and have not been taken.
_SET_ASIDE: Final = -(1 << 60)

# Timers are hidden from the cycle collector, so a key must not refer to anything.
K = TypeVar("K", bound=bytes | int)


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Timer:
    def __init__(self, key: Any, deadline_ms: int) -> None:
        # Its owner knows it by a key, or by a row of a table.
        self.key = key
        self.deadline_ms = deadline_ms
        self.opens_ms = _STOPPED
        self.position: i32 = 0
        self.row: i32 = 0
        # Set by the owner when the deadline comes from a store's policy and not from the key.
        self.inherited = False


class Schedule:
    """Timers by their deadlines. Finding a timer again is left to its owner."""

    def __init__(self) -> None:
        # No timer is due before this. It may be early: `due` then finds nothing and moves it.
        self.next_ms = NEVER
        self._buckets: dict[int, list[Timer]] = {}
        self._openings: list[int] = []
        self._most_buckets = _TOLERATED_BUCKETS
        # Timers of one duration mostly go to the same bucket.
        self._last_opens_ms = _STOPPED
        self._last_bucket: list[Timer] = []

    def start(self, timer: Timer, deadline_ms: int, now_ms: int) -> None:
        """Or move one that runs."""
        timer.deadline_ms = deadline_ms
        # A postponed timer stays where it is and is filed again when its bucket opens.
        if deadline_ms < timer.opens_ms or timer.opens_ms <= _SET_ASIDE:
            self.stop(timer)
            self._file(timer, now_ms)
            if len(self._openings) > self._most_buckets:
                self._drop_empty_buckets()

    def stop(self, timer: Timer) -> None:
        if timer.opens_ms != _STOPPED:
            bucket = self._bucket(timer.opens_ms)
            last = bucket.pop()
            if last is not timer:
                bucket[timer.position] = last
                last.position = timer.position
            timer.opens_ms = _STOPPED

    def due(self, now_ms: int, budget: int) -> list[Timer]:
        """Stop and return the timers whose deadline is `now_ms` or earlier.

        At most `budget` timers are looked at. Work remains while `next_ms <= now_ms`.
        """
        due: list[Timer] = []
        while self._openings and self._openings[0] <= now_ms and budget > 0:
            bucket = self._buckets[self._openings[0]]
            while bucket and budget > 0:
                budget -= 1
                timer = bucket.pop()
                if timer.deadline_ms <= now_ms:
                    timer.opens_ms = _STOPPED
                    due.append(timer)
                else:
                    self._file(timer, now_ms)
            if not bucket:
                del self._buckets[heapq.heappop(self._openings)]
                self._last_opens_ms = _STOPPED
        self.next_ms = self._openings[0] if self._openings else NEVER
        return due

    def bucket_count(self) -> int:
        return len(self._openings)

    def count_due(self, now_ms: int, budget: int) -> int:
        """How many timers are known to be due, after looking at up to `budget` more. They run on.

        Those that are found are set aside in one bucket, so that none is looked at twice.
        """
        if _SET_ASIDE in self._buckets:
            heapq.heappop(self._openings)
        aside = self._buckets.pop(_SET_ASIDE, [])
        self._last_opens_ms = _STOPPED
        try:
            for timer in self.due(now_ms, budget):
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
        """As `Value.containers`."""
        return list(self._buckets.values())

    def _drop_empty_buckets(self) -> None:
        self._buckets = {opens_ms: bucket for opens_ms, bucket in self._buckets.items() if bucket}
        self._openings = sorted(self._buckets)
        self._most_buckets = 2 * len(self._openings) + _TOLERATED_BUCKETS
        self._last_opens_ms = _STOPPED

    def _file(self, timer: Timer, now_ms: int) -> None:
        distance_ms = max(timer.deadline_ms - now_ms, 1)
        shift = (distance_ms.bit_length() - 1) // _LEVEL_BITS * _LEVEL_BITS
        timer.opens_ms = timer.deadline_ms >> shift << shift
        bucket = self._bucket(timer.opens_ms)
        timer.position = len(bucket)
        bucket.append(timer)

    def _bucket(self, opens_ms: int) -> list[Timer]:
        if opens_ms != self._last_opens_ms:
            bucket = self._buckets.get(opens_ms)
            if bucket is None:
                bucket = []
                self._buckets[opens_ms] = bucket
                heapq.heappush(self._openings, opens_ms)
                self.next_ms = min(self.next_ms, opens_ms)
            self._last_opens_ms = opens_ms
            self._last_bucket = bucket
        return self._last_bucket


@final
class Wheel(Schedule, Generic[K]):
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
        self.start(timer, deadline_ms, now_ms)

    def cancel(self, key: K) -> bool:
        timer = self.timers.pop(key)
        if timer is None:
            return False
        self.key_bytes -= _length_of(key)
        self.stop(timer)
        return True

    def pop_due(self, now_ms: int, budget: int) -> list[K]:
        """The keys of the timers that `due` gives, which are forgotten."""
        keys: list[K] = [timer.key for timer in self.due(now_ms, budget)]
        for key in keys:
            self.timers.pop(key)
            self.key_bytes -= _length_of(key)
        return keys

    def containers(self) -> list[object]:
        return [*super().containers(), *self.timers.dicts()]


def _length_of(key: object) -> int:
    return len(key) if isinstance(key, bytes) else 0
