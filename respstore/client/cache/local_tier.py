"""Answers kept in the process, for as long as the server vouches for them.

A connection of its own hears of every change under the functions' names, by client tracking. A
silent connection may be a dead one, so it also sends PINGs. Replies and invalidations arrive in
order: once a PING is answered, every change from before it was sent has been heard. The answers
are trusted for `TRUST_S` from that sending, and thrown away if the connection fails.
"""

import math
import os
import re
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, Final, NamedTuple
from weakref import WeakValueDictionary, ref

from redis.exceptions import AskError

from respstore.client.cache.keys import Call
from respstore.client.courier import FAILURES, Courier, logger
from respstore.client.driver import RedisConnection, Signal
from respstore.client.whereabouts import Address

TRUST_S: Final = 1.0
MOST_ENTRIES: Final = 10_000
MOST_BYTES: Final = 64 << 20
_LARGEST_ENTRY: Final = MOST_BYTES // 16
_PING_INTERVAL_S: Final = TRUST_S / 4
_RETRY_S: Final = 1.0
# The connection is closed once the tier has gone unused for this long.
_IDLE_S: Final = 300.0
# A new prefix empties the tier. So a prefix ends where names such as `user-7` and those of closures
# begin to differ, and after too many, every key is tracked.
_END_OF_STEM: Final = re.compile(rb"(?<=.)[-:~\d]")
_MOST_PREFIXES: Final = 256
_CHANNEL: Final = b"__redis__:invalidate"


class LocalEntry(NamedTuple):
    version: bytes
    copy: Callable[[], Any]
    expires_s: float
    size: int


class LocalTier:
    def __init__(self, courier: Courier, owner: object) -> None:
        # The listener keeps the tier alive, so it must notice when nobody else could use it.
        self._owner = ref(owner)
        self._courier = courier
        self._mutex = threading.Lock()  # guards all changes; a hit only reads
        self._entries: OrderedDict[bytes, LocalEntry] = OrderedDict()
        self._bytes = 0
        # For each key that is being fetched, a ticket that a change of that key takes away.
        self._tickets: dict[bytes, object] = {}
        # The prefixes of keys whose changes we want to hear of, and those whose we do.
        self._wanted: tuple[bytes, ...] = ()
        self._tracked: tuple[bytes, ...] = ()
        self._trusted_until_s = 0.0
        # On a cluster, the node that is heard. It knows nothing of a store that is elsewhere.
        self._node: Address | None = None
        self._is_cluster = False
        self._used_s = 0.0
        self._retry_at_s = 0.0
        self._has_warned = False
        self._stopped: Signal | None = None  # None while there is no listener
        _tiers[id(self)] = self

    def find(self, call: Call) -> LocalEntry | None:
        # The trust is read first: had it been renewed since, the entry might have been dropped.
        trusted_until_s = self._trusted_until_s
        entry = self._entries.get(call[0])
        self._used_s = now_s = time.monotonic()
        if entry is not None and entry[0] == call[1] and entry[2] > now_s < trusted_until_s:
            return entry
        return None

    def ticket(self, call: Call) -> object:
        """What `keep` needs, taken before the server is asked. None if no change would be heard."""
        with self._mutex:
            if call.key.startswith(self._tracked):
                if len(self._tickets) >= MOST_ENTRIES:
                    self._tickets.clear()  # Fetches that found nothing leave theirs behind.
                return self._tickets.setdefault(call.key, object())
            if not call.key.startswith(self._wanted):
                is_full = len(self._wanted) >= _MOST_PREFIXES
                prefix = b"" if is_full else _END_OF_STEM.split(call.key, maxsplit=1)[0]
                # The server refuses a prefix that another one covers.
                self._wanted = (prefix, *(p for p in self._wanted if not p.startswith(prefix)))
            if self._stopped is not None or time.monotonic() < self._retry_at_s:
                return None
            self._stopped = self._courier.driver.new_signal()
        self._courier.driver.later(0, self._listen)
        return None

    def keep(self, key: bytes, ticket: object, entry: LocalEntry) -> None:
        with self._mutex:
            is_heard = self._tickets.get(key) is ticket and self._hears_the_store()
            if not is_heard or entry.size > _LARGEST_ENTRY:
                return
            self._drop(key)
            self._entries[key] = entry
            self._bytes += entry.size
            while len(self._entries) > MOST_ENTRIES or self._bytes > MOST_BYTES:
                self._drop(next(iter(self._entries)))

    def forget(self, keys: list[bytes] | None) -> None:
        """None stands for all keys."""
        with self._mutex:
            for key in [*self._entries, *self._tickets] if keys is None else keys:
                self._drop(key)

    def doubt(self) -> None:
        """Start afresh. After a failure, requests may go to another server than the one heard."""
        with self._mutex:
            self._tracked = ()
            self._trusted_until_s = 0.0
        self.forget(None)

    async def close(self) -> None:
        self._used_s = -math.inf
        self.doubt()
        if (stopped := self._stopped) is not None:
            await stopped.wait(2 * _PING_INTERVAL_S)

    def _drop(self, key: bytes) -> None:
        self._tickets.pop(key, None)
        entry = self._entries.pop(key, None)
        if entry is not None:
            self._bytes -= entry.size

    def _hears_the_store(self) -> bool:
        whereabouts = self._courier.driver.whereabouts
        return self._node == whereabouts.current and self._is_cluster == whereabouts.is_cluster

    def _may_be_any_node(self) -> bool:
        """The address that the user gave can be a name that leads to each node in turn."""
        return self._is_cluster and self._node is None

    def _is_in_use(self) -> bool:
        return self._owner() is not None and time.monotonic() < self._used_s + _IDLE_S

    async def _listen(self) -> None:
        driver = self._courier.driver
        try:
            while self._is_in_use():
                self._node = driver.whereabouts.current
                self._is_cluster = driver.whereabouts.is_cluster
                connection = await driver.connect(self._node, is_listener=True)
                try:
                    await self._follow(connection)
                except AskError as redirection:
                    driver.whereabouts.follow(redirection)
                finally:
                    self.doubt()
                    await driver.disconnect(connection)
        except FAILURES as error:
            self._retry_at_s = time.monotonic() + _RETRY_S
            if not self._has_warned:
                logger.warning("%s: no answers are kept locally: %s", self._courier, error)
            self._has_warned = True
        finally:
            with self._mutex:
                stopped, self._stopped = self._stopped, None
            if stopped is not None:
                stopped.set()

    async def _follow(self, connection: RedisConnection) -> None:
        """Hear of changes until the tier is idle, is in doubt, or is wanted for another prefix."""
        driver = self._courier.driver
        prefixes = self._wanted
        own_id = await driver.exchange(connection, (b"CLIENT", b"ID"))
        words = [word for prefix in prefixes for word in (b"PREFIX", prefix)]
        tracking = (b"CLIENT", b"TRACKING", b"ON", b"REDIRECT", own_id, b"BCAST", *words)
        await driver.exchange(connection, tracking)
        if self._may_be_any_node():
            # A node that does not have the store answers this with a redirection.
            await driver.exchange(connection, (b"OS.CONTAINS", self._courier.name, b"any"))
        asked_s = time.monotonic()
        await driver.exchange(connection, (b"SUBSCRIBE", _CHANNEL))
        self._tracked = prefixes
        self._has_warned = False
        while self._tracked is self._wanted and self._is_in_use() and self._hears_the_store():
            self._trusted_until_s = asked_s + TRUST_S
            await self._hear(connection, _PING_INTERVAL_S)
            asked_s = time.monotonic()
            await driver.send(connection, (b"PING",))
            if not await self._hear(connection, driver.socket_timeout_s):
                raise TimeoutError("the server did not answer a PING")

    async def _hear(self, connection: RedisConnection, seconds: float) -> bool:
        """Act on invalidations for a time. True as soon as a PING is answered."""
        until_s = time.monotonic() + seconds
        while (left_s := until_s - time.monotonic()) > 0:
            message = await self._courier.driver.receive(connection, left_s)
            if message is None:
                break
            if message[0] == b"pong":
                return True
            if message[2] is None and self._may_be_any_node():
                self.doubt()  # A node says this when it gives up slots, so the store may have left.
            self.forget(message[2])
        return False


_tiers: Final[WeakValueDictionary[int, LocalTier]] = WeakValueDictionary()

if hasattr(os, "register_at_fork"):
    # A child makes tiers of its own, and its parent's may have been copied with their mutex held.
    os.register_at_fork(after_in_child=_tiers.clear)


def forget_everywhere(keys: list[bytes] | None) -> None:
    """So that a process sees its own invalidation at once, on every store object and event loop."""
    for reference in _tiers.valuerefs():  # a copy, as another thread may be adding one
        if (tier := reference()) is not None:
            tier.forget(keys)
