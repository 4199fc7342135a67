"""A hash: fields with values, and a deadline for any field that has a TTL.

Only fields that exist have deadlines, and the wheel exists only while some field has one.
"""

from typing import Final

from mypy_extensions import mypyc_attr

from respstore.base.sharded_dict import ShardedDict
from respstore.base.wheel import NEVER, Timer, Wheel
from respstore.values import pack
from respstore.values.footprint import wheel_bytes
from respstore.values.table import Table

_LARGEST_SMALL_HASH: Final = 512


@mypyc_attr(acyclic=True)
class HashValue(Table):
    """The table's names are the fields. `put` keeps a field's deadline and `assign` drops it."""

    def __init__(self) -> None:
        super().__init__()
        self._deadlines: Wheel[bytes] | None = None

    def is_small(self) -> bool:
        return self.size() <= _LARGEST_SMALL_HASH

    def copy(self) -> "HashValue":
        twin = HashValue()
        self.copy_entries_to(twin)
        if self._deadlines is not None:
            for field, timer in self._deadlines.timers.items():
                twin.expire_at(field, timer.deadline_ms, self._deadlines.next_ms)
        return twin

    def size_at_most(self) -> int:
        """As `size`, but it may count expired fields if finding them all would take long."""
        return self.size()

    def containers(self) -> list[object]:
        return super().containers() + (
            [] if self._deadlines is None else self._deadlines.containers()
        )

    def memory_bytes(self) -> int:
        deadlines = self._deadlines
        return super().memory_bytes() + (0 if deadlines is None else wheel_bytes(deadlines))

    def get(self, field: bytes) -> bytes | None:
        if self._entries is not None:
            return self._entries.get(field)
        place, offset = pack.find(self._pack, field, 2)
        return None if place < 0 else pack.string_at(self._pack, pack.skip(self._pack, offset, 1))

    def values(self) -> list[bytes]:
        if self._entries is None:
            return pack.unpack(self._pack, pack.skip(self._pack, 0, 1), 2)
        return self._entries.listed_values()

    def flat(self) -> list[bytes]:
        """Fields and values in turn."""
        if self._entries is None:
            return pack.unpack(self._pack)
        flat: list[bytes] = []
        for part in self._entries.dicts():
            for field, value in part.items():
                flat.append(field)
                flat.append(value)
        return flat

    def with_values(self, fields: list[bytes]) -> list[bytes]:
        """Each of these fields, which exist, and then its value."""
        flat: list[bytes] = []
        for field in fields:
            flat.append(field)
            flat.append(self.get(field) or b"")
        return flat

    def assign(self, field: bytes, value: bytes) -> bool:
        """Give a field a value and no deadline. True if the field is new."""
        self.persist(field)
        return self.put(field, value)

    def remove(self, name: bytes) -> bool:
        self.persist(name)
        return super().remove(name)

    def has_deadlines(self) -> bool:
        return self._deadlines is not None

    def timers(self) -> ShardedDict[bytes, Timer]:
        """Those of the fields that have a deadline, for reading only."""
        return ShardedDict({}) if self._deadlines is None else self._deadlines.timers

    def deadline_ms(self, field: bytes) -> int:
        """When the field expires, or NEVER."""
        if self._deadlines is None:
            return NEVER
        timer = self._deadlines.timers.get(field)
        return NEVER if timer is None else timer.deadline_ms

    def expire_at(self, field: bytes, deadline_ms: int, now_ms: int) -> None:
        """Set the deadline of a field that exists."""
        if self._deadlines is None:
            self._deadlines = Wheel()
        self._deadlines.set(field, deadline_ms, now_ms)

    def persist(self, field: bytes) -> bool:
        """Drop a field's deadline. True if it had one."""
        deadlines = self._deadlines
        if deadlines is None or not deadlines.cancel(field):
            return False
        if not deadlines.timers:
            self._deadlines = None
        return True

    def next_member_deadline_ms(self) -> int:
        return NEVER if self._deadlines is None else self._deadlines.next_ms

    def count_expired(self, now_ms: int, budget: int) -> int:
        """How many fields are known to have expired, after looking at up to `budget` more."""
        return 0 if self._deadlines is None else self._deadlines.count_due(now_ms, budget)

    def pop_expired_members(self, now_ms: int, budget: int) -> list[bytes]:
        deadlines = self._deadlines
        if deadlines is None:
            return []
        expired = deadlines.pop_due(now_ms, budget)
        if not deadlines.timers:
            self._deadlines = None
        for field in expired:
            self.remove(field)
        return expired
