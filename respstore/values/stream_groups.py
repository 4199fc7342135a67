"""Consumer groups.

Each pending id is in three places: its group's `pending` dict, its group's `pending_ids`, and the
`pending_ids` of the one consumer that owns it. Only ConsumerGroup's methods change them.

An entry that XNACK has released is pending for no consumer. Its owner is NOBODY, and its third
place is the group's queue of released ids.
"""

from collections.abc import Iterator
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
from respstore.values.stream_ids import ID_OBJECT_BYTES, MAX_ID, IdQueue, IdSet

UNKNOWN_ENTRIES_READ: Final = -1
NEVER_ACTIVE: Final = -1

_ID_SET_BYTES: Final[int] = OBJECT + 3 * EMPTY_LIST
_CONSUMER_BYTES: Final[int] = OBJECT + 2 * NUMBER + STRING + _ID_SET_BYTES + DICT_ENTRY
_GROUP_BYTES: Final[int] = _CONSUMER_BYTES + 2 * OBJECT + 3 * EMPTY_DICT
# Without its place in the dict.
_PENDING_BYTES: Final[int] = OBJECT + ID_OBJECT_BYTES + 2 * SLOT
_QUEUED_BYTES: Final[int] = DICT_ENTRY + ID_OBJECT_BYTES + 2 * SLOT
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


# Its own `pending_ids` stays empty.
NOBODY: Final = Consumer(b"", 0, NEVER_ACTIVE)


@final
@mypyc_attr(acyclic=True)
class Delivery:
    """An entry that was delivered and is not yet acknowledged.

    It is replaced and never changed, because a snapshot may still have to write it.
    """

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
        # These two queues are made on first use, so other groups do not pay for them.
        self._released: IdQueue | None = None
        self._by_delivery_time: IdQueue | None = None
        # The pending ids below this are in `_by_delivery_time`, which is filled in slices.
        self._unsorted_id = 0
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
        for entry_id in self.released_ids():
            twin.release(entry_id, self.pending[entry_id].count)
        return twin

    def containers(self) -> list[object]:
        """The consumers come first, and so are freed last, when nothing else refers to them."""
        found: list[object] = [self.consumers]
        for consumer in self.consumers.values():
            if consumer.pending_ids.size > _FEW_PENDING:
                found += consumer.pending_ids.containers()
        for queue in (self._released, self._by_delivery_time):
            if queue is not None:
                found += queue.containers()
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
        previous = self.pending.put(entry_id, Delivery(consumer, time_ms, count))
        if previous is None:
            self.pending_ids.add(entry_id)
            self._totals.pending += 1
            self._count_bytes(_PENDING_BYTES)
            if len(self.pending) > self._most_pending:
                self._most_pending += 1
                self._count_bytes(DICT_ENTRY)
        else:
            self._dequeue(entry_id, previous.consumer)
            is_kept = previous.consumer is consumer
            if not is_kept and previous.consumer is not NOBODY:
                previous.consumer.pending_ids.remove(entry_id)
            if is_kept:
                self._enqueue(entry_id, consumer, time_ms)
                return
        if consumer is not NOBODY:
            consumer.pending_ids.add(entry_id)
        self._enqueue(entry_id, consumer, time_ms)

    def release(self, entry_id: int, count: int) -> None:
        """Make an id pending for no consumer, behind those that were released before it."""
        if self._released is None:
            self._released = IdQueue()
        self.assign(entry_id, NOBODY, 0, count)

    def released_count(self) -> int:
        return 0 if self._released is None else self._released.size()

    def released_ids(self) -> Iterator[int]:
        if self._released is not None:
            yield from self._released.ids()

    def shared_released_places(self) -> list[list[int]]:
        return [] if self._released is None else self._released.shared_places()

    def is_ordered_by_idleness(self) -> bool:
        return self._by_delivery_time is not None

    def sort_by_idleness(self, most_ids: int) -> bool:
        """Sort some more pending ids. True once all are, and the group keeps them so from then."""
        if self._unsorted_id > MAX_ID:
            return True
        if self._by_delivery_time is None:
            self._by_delivery_time = IdQueue()
        ids = self.pending_ids.between(self._unsorted_id, MAX_ID, most_ids)
        self._unsorted_id = (ids[-1] if len(ids) == most_ids else MAX_ID) + 1
        for entry_id in ids:
            delivery = self.pending[entry_id]
            if delivery.consumer is not NOBODY:
                self._enqueue(entry_id, delivery.consumer, delivery.time_ms)
        return self._unsorted_id > MAX_ID

    def idlest_first(self) -> Iterator[int]:
        """The pending ids. Those that are not sorted yet are sorted in one step."""
        self.sort_by_idleness(len(self.pending) + 1)
        assert self._by_delivery_time is not None
        yield from self.released_ids()
        yield from self._by_delivery_time.ids()

    def acknowledge(self, entry_id: int) -> bool:
        delivery = self.pending.pop(entry_id)
        if delivery is None:
            return False
        self.pending_ids.remove(entry_id)
        if delivery.consumer is not NOBODY:
            delivery.consumer.pending_ids.remove(entry_id)
        self._dequeue(entry_id, delivery.consumer)
        self._totals.pending -= 1
        self._count_bytes(-_PENDING_BYTES)
        if self._most_pending > 8 * len(self.pending) + _TOLERATED_PLACES:
            # The dict has compacted itself by now.
            self._count_bytes(DICT_ENTRY * (len(self.pending) - self._most_pending))
            self._most_pending = len(self.pending)
        return True

    def _queue_of(self, entry_id: int, owner: Consumer) -> IdQueue | None:
        if owner is NOBODY:
            return self._released
        queue = self._by_delivery_time
        return queue if queue is not None and entry_id < self._unsorted_id else None

    def _enqueue(self, entry_id: int, owner: Consumer, time_ms: int) -> None:
        queue = self._queue_of(entry_id, owner)
        if queue is not None:
            queue.add(entry_id, time_ms)
            self._count_bytes(_QUEUED_BYTES)

    def _dequeue(self, entry_id: int, owner: Consumer) -> None:
        queue = self._queue_of(entry_id, owner)
        if queue is not None:
            queue.remove(entry_id)
            self._count_bytes(-_QUEUED_BYTES)

    def _count_bytes(self, added_bytes: int) -> None:
        self._memory_bytes += added_bytes
        self._totals.memory_bytes += added_bytes
