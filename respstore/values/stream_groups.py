"""Consumer groups.

Each pending id is in three places: its group's `pending` dict, its group's `pending_ids`, and the
`pending_ids` of the one consumer that owns it. Only ConsumerGroup's methods change them.
"""

from typing import Final, final

from mypy_extensions import mypyc_attr

from respstore.base.numbers import fits_int64
from respstore.base.sharded_dict import ShardedDict
from respstore.values.footprint import (
    DICT_ENTRY,
    EMPTY_DICT,
    EMPTY_LIST,
    NUMBER,
    OBJECT,
    SLOT,
    STRING,
)
from respstore.values.stream_ids import ID_OBJECT_BYTES, IdSet

UNKNOWN_ENTRIES_READ: Final = -1
NEVER_ACTIVE: Final = -1

_ID_SET_BYTES: Final[int] = OBJECT + 3 * EMPTY_LIST
_CONSUMER_BYTES: Final[int] = OBJECT + 2 * NUMBER + STRING + _ID_SET_BYTES + DICT_ENTRY
_GROUP_BYTES: Final[int] = _CONSUMER_BYTES + 2 * OBJECT + 3 * EMPTY_DICT
# Without its place in the dict.
_PENDING_BYTES: Final[int] = OBJECT + ID_OBJECT_BYTES + 2 * SLOT
_TOLERATED_PLACES: Final = 16
_FEW_PENDING: Final = 100


def count_on(count: int) -> int:
    """One more. Clients can set a stream's counters, and the log and RDB files hold 64 bits."""
    return count + 1 if fits_int64(count + 1) else count


@final
@mypyc_attr(acyclic=True)
class Consumer:
    def __init__(self, name: bytes, seen_ms: int, active_ms: int) -> None:
        self.name = name
        self.seen_ms = seen_ms
        self.active_ms = active_ms
        self.pending_ids = IdSet()


@final
@mypyc_attr(acyclic=True)
class Delivery:
    """An entry that was delivered and is not yet acknowledged."""

    __slots__ = ("consumer", "count", "time_ms")

    def __init__(self, consumer: Consumer, time_ms: int, count: int) -> None:
        self.consumer = consumer
        self.time_ms = time_ms
        self.count = count


@final
@mypyc_attr(acyclic=True)
class GroupTotals:
    """Sums over all the groups of one stream, which each of them keeps current."""

    def __init__(self) -> None:
        self.pending = 0
        self.memory_bytes = 0


@final
@mypyc_attr(acyclic=True)
class ConsumerGroup:
    def __init__(self, name: bytes, last_id: int, entries_read: int, totals: GroupTotals) -> None:
        self.name = name
        self.last_id = last_id
        self.entries_read = entries_read
        self.consumers: dict[bytes, Consumer] = {}
        self.pending: ShardedDict[int, Delivery] = ShardedDict({})
        self.pending_ids = IdSet()
        self._totals = totals
        self._memory_bytes = 0
        # A dict never shrinks, so each has room for the most that it has held since it was copied.
        self._most_pending = 0
        self._most_consumers = 0
        self._count_bytes(_GROUP_BYTES + len(name))

    def leave_totals(self) -> None:
        self._totals.pending -= len(self.pending)
        self._totals.memory_bytes -= self._memory_bytes

    def copy(self, totals: GroupTotals) -> "ConsumerGroup":
        twin = ConsumerGroup(self.name, self.last_id, self.entries_read, totals)
        for consumer in self.consumers.values():
            owner = twin.add_consumer(consumer.name, consumer.seen_ms, consumer.active_ms)
            for entry_id in consumer.pending_ids.all():
                delivery = self.pending[entry_id]
                twin.assign(entry_id, owner, delivery.time_ms, delivery.count)
        return twin

    def containers(self) -> list[object]:
        """The consumers come first, and so are freed last, when nothing else refers to them."""
        found: list[object] = [self.consumers]
        for consumer in self.consumers.values():
            if consumer.pending_ids.size > _FEW_PENDING:
                found += consumer.pending_ids.containers()
        return [*found, *self.pending_ids.containers(), *self.pending.dicts()]

    def consumers_by_name(self) -> list[Consumer]:
        return [self.consumers[name] for name in sorted(self.consumers)]

    def add_consumer(self, name: bytes, seen_ms: int, active_ms: int = NEVER_ACTIVE) -> Consumer:
        consumer = Consumer(name, seen_ms, active_ms)
        self.consumers[name] = consumer
        self._count_bytes(_CONSUMER_BYTES + len(name))
        self._most_consumers = max(self._most_consumers, len(self.consumers))
        return consumer

    def remove_consumer(self, consumer: Consumer) -> None:
        for entry_id in consumer.pending_ids.all():
            self.acknowledge(entry_id)
        del self.consumers[consumer.name]
        self._count_bytes(-_CONSUMER_BYTES - len(consumer.name))
        if self._most_consumers > 4 * len(self.consumers) + _TOLERATED_PLACES:
            self.consumers = dict(self.consumers)
            self._most_consumers = len(self.consumers)

    def assign(self, entry_id: int, consumer: Consumer, time_ms: int, count: int) -> None:
        """Make an id pending for this consumer, whoever had it before."""
        previous = self.pending.get(entry_id)
        if previous is None:
            self.pending.put(entry_id, Delivery(consumer, time_ms, count))
            self.pending_ids.add(entry_id)
            consumer.pending_ids.add(entry_id)
            self._totals.pending += 1
            self._count_bytes(_PENDING_BYTES)
            if len(self.pending) > self._most_pending:
                self._most_pending += 1
                self._count_bytes(DICT_ENTRY)
            return
        if previous.consumer is not consumer:
            previous.consumer.pending_ids.remove(entry_id)
            consumer.pending_ids.add(entry_id)
        previous.consumer = consumer
        previous.time_ms = time_ms
        previous.count = count

    def acknowledge(self, entry_id: int) -> bool:
        delivery = self.pending.pop(entry_id)
        if delivery is None:
            return False
        self.pending_ids.remove(entry_id)
        delivery.consumer.pending_ids.remove(entry_id)
        self._totals.pending -= 1
        self._count_bytes(-_PENDING_BYTES)
        if self._most_pending > 8 * len(self.pending) + _TOLERATED_PLACES:
            # The dict has compacted itself by now.
            self._count_bytes(DICT_ENTRY * (len(self.pending) - self._most_pending))
            self._most_pending = len(self.pending)
        return True

    def _count_bytes(self, added_bytes: int) -> None:
        self._memory_bytes += added_bytes
        self._totals.memory_bytes += added_bytes
