"""The only code that differs between the sync and the async client: sockets, sleep and timers.

The client's logic is written once, as coroutines that await nothing but a Driver. The blocking
driver's methods never suspend, so `run` finishes such a coroutine in one step, with no event loop.

A driver opens connections with the class and settings of a redis-py pool, but keeps them itself.
redis-py's retries would send a call twice, and its pool limit would let the waiters for a lock
starve its holder of a connection.
"""

import asyncio
import contextvars
import copy
import os
import socket
import threading
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Hashable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any, Final, Protocol, Self, TypeAlias, TypeVar

import redis
import redis.asyncio
import redis.asyncio.retry
import redis.retry
from redis.backoff import NoBackoff

from respstore.client import wire
from respstore.client.sentinels import with_timed_sentinels
from respstore.client.whereabouts import Address, Whereabouts

_T = TypeVar("_T")

RedisConnection: TypeAlias = Any
"""A redis-py connection, sync or async according to the driver that made it."""

SyncServer: TypeAlias = str | redis.Redis | redis.RedisCluster
AsyncServer: TypeAlias = str | redis.asyncio.Redis | redis.asyncio.RedisCluster
RequestWords: TypeAlias = Sequence[bytes | int]
BackgroundJob: TypeAlias = Callable[[], Coroutine[Any, Any, None]]

# redis-py 8's default. Before 8 it has none, and a silent server would hang a call for ever.
_DEFAULT_TIMEOUT_S: Final = 5


def run(coroutine: Coroutine[Any, Any, _T]) -> _T:
    """The result of a coroutine that never suspends."""
    try:
        coroutine.send(None)
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
    coroutine.close()
    raise RuntimeError("a blocking call tried to wait on an event loop")


class Cancellable(Protocol):
    def cancel(self) -> None: ...


class Signal(Protocol):
    """Something that happens once, and that any number of callers wait for."""

    def set(self) -> None: ...

    async def wait(self, seconds: float | None) -> bool:
        """False if the time ran out first."""


class Local:
    """The state that is good in one process or on one event loop only."""

    def __init__(self) -> None:
        self.idle: list[RedisConnection] = []
        self.mutex = threading.Lock()  # guards what follows; never held over I/O
        self.reconnection: Cancellable | None = None
        self.renewals: dict[int, tuple[Cancellable, set[Any]]] = {}  # by the leases' length in ms
        # For `cached`: its requests under way, its local tier, and whether it probes the server.
        self.requests: dict[Hashable, Any] = {}
        self.tier: Any = None
        self.is_probing = False


class Driver(ABC):
    def __init__(self, pool: Any, no_retry: object, nodes: list[Address]) -> None:
        self.whereabouts = Whereabouts(nodes)
        self._pool, self._own_sentinels = with_timed_sentinels(pool, _DEFAULT_TIMEOUT_S)
        given = pool.connection_kwargs
        self.socket_timeout_s: float = given.get("socket_timeout") or _DEFAULT_TIMEOUT_S
        self._overrides = {
            "retry": no_retry,
            "socket_timeout": self.socket_timeout_s,
            "socket_connect_timeout": given.get("socket_connect_timeout") or _DEFAULT_TIMEOUT_S,
        }
        self.database = int(given.get("db") or 0)
        # A pool from Sentinel has no host, and is told apart by the name of its service.
        place = (given.get(part) for part in ("host", "port", "path", "server"))
        self.address = (*place, getattr(pool, "service_name", None))
        self._reset()

    def twin(self) -> Self:
        """A driver for the same server that shares no connection with this one."""
        twin = copy.copy(self)
        twin.whereabouts = Whereabouts(self.whereabouts.nodes)
        twin._reset()
        return twin

    @abstractmethod
    def _reset(self) -> None: ...

    def _unconnected(self, is_listener: bool, node: Address | None) -> RedisConnection:
        settings = self._pool.connection_kwargs | self._overrides
        if node is not None:
            settings["host"], settings["port"] = node
            settings.pop("server", None)  # An in-process connection then goes by the address.
        if is_listener:
            # In RESP3, each release of redis-py has its own way of taking pushes for itself.
            settings = {name: value for name, value in settings.items() if "maint" not in name}
            settings["protocol"] = 2
        return self._pool.connection_class(**settings)

    @abstractmethod
    def local(self) -> Local: ...

    @abstractmethod
    def caller(self) -> Hashable:
        """Identifies the running thread or task."""

    @abstractmethod
    def new_mutex(self) -> AbstractAsyncContextManager[Any]: ...

    @abstractmethod
    def new_signal(self) -> Signal: ...

    @abstractmethod
    async def connect(self, node: Address | None, is_listener: bool = False) -> RedisConnection:
        """To a cluster's node or, with None, to the server that the user gave.

        A listener's connection is for `send` and `receive`.
        """

    @abstractmethod
    async def send(self, connection: RedisConnection, command: RequestWords) -> None: ...

    @abstractmethod
    async def receive(self, connection: RedisConnection, seconds: float) -> Any:
        """The next message, or None if none begins in time."""

    @abstractmethod
    async def exchange(self, connection: RedisConnection, command: RequestWords) -> Any:
        """Send a command, once, and return its reply with strings as bytes."""

    @abstractmethod
    async def has_input(self, connection: RedisConnection) -> bool:
        """Whether something is waiting to be read. Raises if the peer has closed."""

    @abstractmethod
    async def disconnect(self, connection: RedisConnection) -> None: ...

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...

    @abstractmethod
    def later(self, seconds: float, job: BackgroundJob) -> Cancellable:
        """Run the job in the background after a delay."""

    @abstractmethod
    def spawn(self, job: BackgroundJob) -> None:
        """Run the job in the background, in a copy of the caller's context."""

    async def drop_idle(self, local: Local) -> None:
        while (connection := pop_or_none(local.idle)) is not None:
            await self.disconnect(connection)


def pop_or_none(items: list[_T]) -> _T | None:
    """Take the last item in one step, as another thread may be after it too."""
    try:
        return items.pop()
    except IndexError:
        return None


class _ThreadMutex:
    def __init__(self) -> None:
        self._lock = threading.Lock()

    async def __aenter__(self) -> None:
        self._lock.acquire()

    async def __aexit__(self, *exception: object) -> None:
        self._lock.release()


class _ThreadSignal:
    def __init__(self) -> None:
        self._event = threading.Event()

    def set(self) -> None:
        self._event.set()

    async def wait(self, seconds: float | None) -> bool:
        return self._event.wait(seconds)


class _TaskSignal:
    def __init__(self) -> None:
        self._event = asyncio.Event()

    def set(self) -> None:
        self._event.set()

    async def wait(self, seconds: float | None) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._event.wait()
        return self._event.is_set()


class BlockingDriver(Driver):
    def __init__(self, server: SyncServer) -> None:
        nodes: list[Address] = []
        if isinstance(server, str):
            pool = redis.ConnectionPool.from_url(server)
        elif isinstance(server, redis.Redis):
            pool = server.connection_pool
        elif isinstance(server, redis.RedisCluster):
            given = list(server.nodes_manager.nodes_cache.values())
            nodes = [(node.host, node.port) for node in given]
            pool = server.get_redis_connection(given[0]).connection_pool
        else:
            raise TypeError(f"ObjectStore takes a URL or a redis.Redis, not {_type_name(server)}")
        super().__init__(pool, redis.retry.Retry(NoBackoff(), 0), nodes)

    def _reset(self) -> None:
        self._local = Local()
        self._opened: weakref.WeakSet[RedisConnection] = weakref.WeakSet()
        _blocking_drivers.add(self)

    def local(self) -> Local:
        return self._local

    def caller(self) -> Hashable:
        return os.getpid(), threading.get_ident()

    def new_mutex(self) -> AbstractAsyncContextManager[Any]:
        return _ThreadMutex()

    def new_signal(self) -> Signal:
        return _ThreadSignal()

    async def send(self, connection: RedisConnection, command: RequestWords) -> None:
        connection.send_command(*command, check_health=False)

    async def receive(self, connection: RedisConnection, seconds: float) -> Any:
        if not connection.can_read(seconds):
            return None
        return connection.read_response(disable_decoding=True)

    async def connect(self, node: Address | None, is_listener: bool = False) -> RedisConnection:
        connection = self._unconnected(is_listener, node)
        self._opened.add(connection)
        connection.connect()
        connection.respstore_wire = wire.Wire(connection)
        return connection

    exchange = staticmethod(wire.exchange)
    has_input = staticmethod(wire.has_input)

    async def disconnect(self, connection: RedisConnection) -> None:
        connection.disconnect()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def later(self, seconds: float, job: BackgroundJob) -> Cancellable:
        timer = threading.Timer(seconds, lambda: run(job()))
        timer.name = "respstore-client"
        timer.daemon = True
        timer.start()
        return timer

    def spawn(self, job: BackgroundJob) -> None:
        context = contextvars.copy_context()

        async def in_context() -> None:
            context.run(run, job())

        self.later(0, in_context)

    def leave_parent(self) -> None:
        """Start afresh in a forked child.

        Its copies of the parent's sockets are closed: they would keep the parent's locks alive
        after the parent's death.
        """
        for connection in list(self._opened):
            if isinstance(getattr(connection, "_sock", None), socket.socket):
                connection.disconnect()
        self._reset()


_blocking_drivers: Final[weakref.WeakSet[BlockingDriver]] = weakref.WeakSet()


def _after_fork() -> None:
    for driver in list(_blocking_drivers):
        driver.leave_parent()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


class AsyncDriver(Driver):
    def __init__(self, server: AsyncServer) -> None:
        nodes: list[Address] = []
        if isinstance(server, str):
            pool = redis.asyncio.ConnectionPool.from_url(server)
        elif isinstance(server, redis.asyncio.Redis):
            pool = server.connection_pool
        elif isinstance(server, redis.asyncio.RedisCluster):
            given = list(server.nodes_manager.startup_nodes.values())
            nodes = [(node.host, int(node.port)) for node in given]
            kind, settings = given[0].connection_class, given[0].connection_kwargs
            pool = redis.asyncio.ConnectionPool(connection_class=kind, **settings)
        else:
            raise TypeError(
                f"AsyncObjectStore takes a URL or a redis.asyncio.Redis, not {_type_name(server)}"
            )
        super().__init__(pool, redis.asyncio.retry.Retry(NoBackoff(), 0), nodes)

    def _reset(self) -> None:
        self._loops: dict[asyncio.AbstractEventLoop, tuple[Local, AsyncGenerator[None, None]]] = {}
        self._jobs: set[asyncio.Task[None]] = set()  # a loop holds its tasks only weakly

    def local(self) -> Local:
        loop = asyncio.get_running_loop()
        if loop not in self._loops:
            for other in list(self._loops):
                if other.is_closed():
                    self._loops.pop(other, None)
            local = Local()
            closer = _close_with_the_loop(local)
            run(closer.asend(None))
            self._loops[loop] = (local, closer)
        return self._loops[loop][0]

    def caller(self) -> Hashable:
        return asyncio.current_task()

    def new_mutex(self) -> AbstractAsyncContextManager[Any]:
        return asyncio.Lock()

    def new_signal(self) -> Signal:
        return _TaskSignal()

    async def send(self, connection: RedisConnection, command: RequestWords) -> None:
        await _cancellably(connection, connection.send_command(*command, check_health=False))

    async def receive(self, connection: RedisConnection, seconds: float) -> Any:
        return await connection.read_response(disable_decoding=True, timeout=seconds)

    async def connect(self, node: Address | None, is_listener: bool = False) -> RedisConnection:
        connection = self._unconnected(is_listener, node)
        try:
            await _cancellably(connection, connection.connect())
        except BaseException:
            await self.disconnect(connection)
            raise
        finally:
            # Nobody else could close these before their loop ends.
            for sentinel in self._own_sentinels:
                await sentinel.connection_pool.disconnect(inuse_connections=False)
        return connection

    async def exchange(self, connection: RedisConnection, command: RequestWords) -> Any:
        await self.send(connection, command)
        return await connection.read_response(disable_decoding=True)

    async def has_input(self, connection: RedisConnection) -> bool:
        # A stream learns that its peer has closed from the loop: one turn to poll, one to tell.
        await asyncio.sleep(0)
        await asyncio.sleep(0)
        can_read = getattr(connection, "can_read", None) or connection.can_read_destructive
        return bool(await can_read())

    async def disconnect(self, connection: RedisConnection) -> None:
        await connection.disconnect(nowait=True)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def later(self, seconds: float, job: BackgroundJob) -> Cancellable:
        loop = asyncio.get_running_loop()
        return loop.call_later(seconds, self.spawn, job, context=contextvars.Context())

    def spawn(self, job: BackgroundJob) -> None:
        task = asyncio.get_running_loop().create_task(job())
        self._jobs.add(task)
        task.add_done_callback(self._jobs.discard)


async def _cancellably(connection: RedisConnection, step: Awaitable[object]) -> None:
    """Await a step in which redis-py sends, and raise any cancellation that it swallowed.

    It sends under `asyncio.wait_for`, which in Python 3.11 drops a cancellation that arrives as the
    send ends. The task would then run on as if nobody had cancelled it.
    """
    task = asyncio.current_task()
    assert task is not None
    cancellations = task.cancelling()
    await step
    if task.cancelling() > cancellations:
        await connection.disconnect(nowait=True)
        raise asyncio.CancelledError


async def _close_with_the_loop(local: Local) -> AsyncGenerator[None, None]:
    """A loop finishes its async generators before it stops, which is its only hook for this."""
    try:
        yield
    finally:
        while local.idle:
            await local.idle.pop().disconnect(nowait=True)


def _type_name(value: object) -> str:
    return f"{type(value).__module__}.{type(value).__qualname__}"
