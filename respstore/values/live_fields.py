"""A hash as readers see it while it still holds fields that have expired.

That is the case on a replica, which waits for its primary to remove them, and on a primary while
more of them are due than one slice of time can remove.
"""

from collections.abc import Iterable
from typing import Final, final

from librt.random import Random
from mypy_extensions import mypyc_attr

from respstore.base.limits import TIMERS_PER_TICK
from respstore.base.wheel import NEVER
from respstore.values.hash import HashValue

_PICKS_BEFORE_LISTING: Final = 64
_TIMERS_PER_READ: Final = 16


@final
@mypyc_attr(acyclic=True)
class LiveFields(HashValue):
    """It shares the hash's storage, so it lasts for one command and must not be written to."""

    def __init__(self, whole: HashValue, now_ms: int) -> None:
        super().__init__()
        self._pack = whole._pack
        self._packed_count = whole._packed_count
        self._entries = whole._entries
        self._tally = whole._tally
        self._deadlines = whole._deadlines
        self._whole = whole
        self._now_ms = now_ms

    def size(self) -> int:
        """The first call looks at every field that is due."""
        return self._whole.size() - self._whole.count_expired(self._now_ms, self._whole.size())

    def size_at_most(self) -> int:
        return self._whole.size() - self._whole.count_expired(self._now_ms, TIMERS_PER_TICK)

    def is_small(self) -> bool:
        return self._whole.is_small()

    def copy(self) -> HashValue:
        twin = self._whole.copy()
        twin.pop_expired_members(self._now_ms, twin.size())
        return twin

    def packed(self) -> bytes | None:
        return None

    def has(self, name: bytes) -> bool:
        return self._is_live(name) and self._whole.has(name)

    def get(self, field: bytes) -> bytes | None:
        return self._whole.get(field) if self._is_live(field) else None

    def deadline_ms(self, field: bytes) -> int:
        return self._whole.deadline_ms(field) if self._is_live(field) else NEVER

    def names(self) -> list[bytes]:
        return [name for name in self._whole.walk() if self._is_live(name)]

    def walk(self) -> Iterable[bytes]:
        return self.names()

    def values(self) -> list[bytes]:
        return self.flat()[1::2]

    def flat(self) -> list[bytes]:
        return self._whole.with_values(self.names())

    def scan(self, cursor: int, count: int) -> tuple[int, list[bytes]]:
        cursor, names = self._whole.scan(cursor, count)
        return cursor, [name for name in names if self._is_live(name)]

    def pick(self, random: Random) -> bytes:
        for _ in range(_PICKS_BEFORE_LISTING):
            name = self._whole.pick(random)
            if self._is_live(name):
                return name
        names = self.names()
        return names[random.randrange(len(names))]

    def _is_live(self, field: bytes) -> bool:
        return self._whole.deadline_ms(field) > self._now_ms


def without_expired_fields(value: HashValue, now_ms: int) -> HashValue | None:
    """None if every field is known to have expired. The work is bounded, whatever the size."""
    if value.next_member_deadline_ms() > now_ms:
        return value
    # Only in a small hash can the search be completed, so in a large one it is kept short.
    is_small = value.size() <= TIMERS_PER_TICK
    expired = value.count_expired(now_ms, TIMERS_PER_TICK if is_small else _TIMERS_PER_READ)
    if value.next_member_deadline_ms() > now_ms:
        # Looking has only filed the timers more finely.
        return value
    return LiveFields(value, now_ms) if expired < value.size() else None
