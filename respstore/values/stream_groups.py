"""Consumer groups.

Each pending id is in three places: its group's `pending` dict, its group's `pending_ids`, and the
`pending_ids` of the one consumer that owns it. Only ConsumerGroup's methods change them.
"""

from typing import Final, final

from mypy_extensions import mypyc_attr

from respstore.numbers import fits_int64
from respstore.values.stream_ids import IdSet

UNKNOWN_ENTRIES_READ: Final = -1
NEVER_ACTIVE: Final = -1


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
class ConsumerGroup:
    def __init__(self, name: bytes, last_id: int, entries_read: int) -> None:
        self.name = name
        self.last_id = last_id
        self.entries_read = entries_read
        self.consumers: dict[bytes, Consumer] = {}
        self.pending: dict[int, Delivery] = {}
        self.pending_ids = IdSet()

    def copy(self) -> "ConsumerGroup":
        twin = ConsumerGroup(self.name, self.last_id, self.entries_read)
        for consumer in self.consumers.values():
            owner = twin.add_consumer(consumer.name, consumer.seen_ms, consumer.active_ms)
            for entry_id in consumer.pending_ids.all():
                delivery = self.pending[entry_id]
                twin.assign(entry_id, owner, delivery.time_ms, delivery.count)
        return twin

    def consumers_by_name(self) -> list[Consumer]:
        return [self.consumers[name] for name in sorted(self.consumers)]

    def add_consumer(self, name: bytes, seen_ms: int, active_ms: int = NEVER_ACTIVE) -> Consumer:
        consumer = Consumer(name, seen_ms, active_ms)
        self.consumers[name] = consumer
        return consumer

    def remove_consumer(self, consumer: Consumer) -> None:
        for entry_id in consumer.pending_ids.all():
            self.acknowledge(entry_id)
        del self.consumers[consumer.name]

    def assign(self, entry_id: int, consumer: Consumer, time_ms: int, count: int) -> None:
        """Make an id pending for this consumer, whoever had it before."""
        previous = self.pending.get(entry_id)
        if previous is None:
            self.pending[entry_id] = Delivery(consumer, time_ms, count)
            self.pending_ids.add(entry_id)
            consumer.pending_ids.add(entry_id)
            return
        if previous.consumer is not consumer:
            previous.consumer.pending_ids.remove(entry_id)
            consumer.pending_ids.add(entry_id)
        previous.consumer = consumer
        previous.time_ms = time_ms
        previous.count = count

    def acknowledge(self, entry_id: int) -> bool:
        delivery = self.pending.get(entry_id)
        if delivery is None:
            return False
        del self.pending[entry_id]
        self.pending_ids.remove(entry_id)
        delivery.consumer.pending_ids.remove(entry_id)
        return True
