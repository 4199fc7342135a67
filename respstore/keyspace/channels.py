"""Who is subscribed to what, and delivery of published messages."""

from collections.abc import Iterator
from typing import Final, final

from respstore.base.glob import Glob
from respstore.base.limits import TIMERS_PER_TICK
from respstore.resp.replies import Reply
from respstore.resp.writer import shared_push

# A name, an entry in each index, and a dict of subscribers.
_SUBSCRIPTION_BYTES: Final = 400


class Subscriber:
    def push(self, reply: Reply) -> None:
        raise NotImplementedError

    def reaches(self, store_name: bytes) -> bool:
        """Whether it may hear of what happens in a store."""
        raise NotImplementedError


@final
class Subscriptions:
    """One kind of subscription, indexed both ways. Both keep the order of subscribing."""

    def __init__(self) -> None:
        self.by_name: dict[bytes, dict[Subscriber, None]] = {}
        self.by_subscriber: dict[Subscriber, dict[bytes, None]] = {}
        self.memory_bytes = 0

    def add(self, subscriber: Subscriber, name: bytes) -> None:
        subscribers = self.by_name.setdefault(name, {})
        if subscriber not in subscribers:
            self.memory_bytes += _SUBSCRIPTION_BYTES + len(name)
        subscribers[subscriber] = None
        self.by_subscriber.setdefault(subscriber, {})[name] = None

    def remove(self, subscriber: Subscriber, name: bytes) -> None:
        names = self.by_subscriber.get(subscriber)
        if names is None or name not in names:
            return
        del names[name]
        self.memory_bytes -= _SUBSCRIPTION_BYTES + len(name)
        if not names:
            del self.by_subscriber[subscriber]
        del self.by_name[name][subscriber]
        if not self.by_name[name]:
            del self.by_name[name]

    def names_of(self, subscriber: Subscriber) -> list[bytes]:
        return list(self.by_subscriber.get(subscriber, ()))

    def count_of(self, subscriber: Subscriber) -> int:
        return len(self.by_subscriber.get(subscriber, ()))

    def send(self, name: bytes, message: list[bytes], store_name: bytes | None = None) -> int:
        subscribers = self.by_name.get(name)
        if subscribers is None:
            return 0
        push = shared_push(message)
        for subscriber in subscribers:
            if store_name is None or subscriber.reaches(store_name):
                subscriber.push(push)
        return len(subscribers)


@final
class Channels:
    def __init__(self) -> None:
        self.plain = Subscriptions()
        self.shards = Subscriptions()
        self.patterns = Subscriptions()
        self._globs: dict[bytes, Glob] = {}

    def memory_bytes(self) -> int:
        return self.plain.memory_bytes + self.shards.memory_bytes + self.patterns.memory_bytes

    def add_pattern(self, subscriber: Subscriber, glob: Glob) -> None:
        self._globs[glob.pattern] = glob
        self.patterns.add(subscriber, glob.pattern)

    def remove_pattern(self, subscriber: Subscriber, pattern: bytes) -> None:
        self.patterns.remove(subscriber, pattern)
        if pattern not in self.patterns.by_name:
            self._globs.pop(pattern, None)

    def remove_all(self, subscriber: Subscriber) -> None:
        for _ in self.remove_in_steps(subscriber):
            pass

    def remove_in_steps(self, subscriber: Subscriber) -> Iterator[bool]:
        """A chore that ends all of a subscriber's subscriptions."""
        for kind in (self.plain, self.shards, self.patterns):
            names = kind.names_of(subscriber)
            while names:
                if kind is self.patterns:
                    self.remove_pattern(subscriber, names.pop())
                else:
                    kind.remove(subscriber, names.pop())
                if names and len(names) % TIMERS_PER_TICK == 0:
                    yield True

    def publish(self, channel: bytes, message: bytes, store_name: bytes | None = None) -> int:
        """Returns the number of deliveries. A keyspace notification names its store."""
        receivers = self.plain.send(channel, [b"message", channel, message], store_name)
        for pattern, glob in self._globs.items():
            if glob.matches(channel):
                receivers += self.patterns.send(
                    pattern, [b"pmessage", pattern, channel, message], store_name
                )
        return receivers

    def publish_to_shard(self, channel: bytes, message: bytes) -> int:
        return self.shards.send(channel, [b"smessage", channel, message])
