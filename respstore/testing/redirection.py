"""Replaces methods of redis-py's and valkey-py's connections, so that all lead to one server.

The classes are changed and not the names, which catches clients that were made before, and code
that has imported the names. A client that has the address of a group's server reaches that one, as
only a test that has made the group can know the address.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from importlib import import_module
from importlib.util import find_spec
from inspect import iscoroutinefunction
from typing import Any
from weakref import WeakSet

from respstore.testing.async_stream import is_stale, let_others_run, open_streams
from respstore.testing.binding import BoundConnection
from respstore.testing.channel import refused
from respstore.testing.embedded import Embedded, group_member_at
from respstore.testing.sync_socket import can_read, open_socket

_PACKAGES = ("redis", "valkey")
_CONNECTION_CLASSES = ("Connection", "SSLConnection", "UnixDomainSocketConnection")
# What Sentinel is made to answer. Like any other address, it leads to the test's server.
_PRIMARY = ("127.0.0.1", 6379)

_Method = Callable[..., Any]


class Redirection:
    """There is one for the process. The server that was added last gets the connections."""

    def __init__(self) -> None:
        self._servers: list[Embedded] = []
        self._originals: list[tuple[type, str, _Method]] = []
        # The connections that lead to the present server, or will when they next connect.
        self._redirected: WeakSet[Any] = WeakSet()

    def add(self, embedded: Embedded) -> None:
        self._let_go()
        self._servers.append(embedded)
        if len(self._servers) == 1:
            for package in filter(find_spec, _PACKAGES):
                self._replace_sync_methods(package)
                self._replace_async_methods(f"{package}.asyncio")

    def remove(self, embedded: Embedded) -> None:
        self._servers.reverse()
        self._servers.remove(embedded)
        self._servers.reverse()
        self._let_go()
        while self._originals and not self._servers:
            setattr(*self._originals.pop())

    def _let_go(self) -> None:
        connections, self._redirected = list(self._redirected), WeakSet()
        for connection in connections:
            _close(connection)

    def _replace(self, kind: type, name: str, replacement: _Method) -> None:
        """In the class that defines it. The replacement gets the original as its first argument."""
        owner = next(each for each in kind.__mro__ if name in vars(each))
        original = vars(owner)[name]

        def method(*args: Any, **options: Any) -> Any:
            return replacement(original, *args, **options)

        # `mock.patch` looks at a method to see whether its mock must be awaitable.
        async def async_method(*args: Any, **options: Any) -> Any:
            return await replacement(original, *args, **options)

        self._originals.append((owner, name, original))
        wrapper = async_method if iscoroutinefunction(replacement) else method
        setattr(owner, name, wraps(original)(wrapper))

    def _server_for(self, connection: Any) -> Embedded:
        self._redirected.add(connection)
        host, port = getattr(connection, "host", None), getattr(connection, "port", None)
        # Tests use port 0 to see a connection fail, since no server can be there.
        if port == 0:
            raise refused()
        return group_member_at(host, port) or self._servers[-1]

    def _note_new(self, original: _Method, connection: Any, *args: Any, **options: Any) -> None:
        """It cannot be connected elsewhere, unless the test wires it up by hand and means to."""
        original(connection, *args, **options)
        if not isinstance(connection, BoundConnection):
            self._redirected.add(connection)

    def _close_if_astray(self, connection: Any) -> bool:
        """If it leads to another server, or to this one as it was before a reset."""
        if isinstance(connection, BoundConnection):
            return False
        channel = getattr(connection, "channel", None)
        if connection in self._redirected and (channel is None or not channel.runtime.stopping):
            return False
        self._redirected.add(connection)
        _close(connection)
        return True

    def _replace_connecting(self, module: Any, connect: _Method) -> None:
        for name in _CONNECTION_CLASSES:
            self._replace(getattr(module, name), "_connect", connect)
            self._replace(getattr(module, name), "__init__", self._note_new)

    def _replace_sync_methods(self, package: str) -> None:
        module = import_module(f"{package}.connection")

        def connect(original: _Method, connection: Any) -> Any:
            return open_socket(connection, self._server_for(connection))

        def checked(original: _Method, connection: Any, *args: Any, **options: Any) -> Any:
            self._close_if_astray(connection)
            return original(connection, *args, **options)

        def poll(original: _Method, connection: Any, timeout: float | None = 0) -> Any:
            if isinstance(connection, BoundConnection):
                return original(connection, timeout)
            if self._close_if_astray(connection):
                connection.connect()
            usual = original.__get__(connection)
            return can_read(connection, usual, timeout, module.ConnectionError)

        def find_primary(original: _Method, finder: Any, service_name: str) -> Any:
            return original(finder, service_name) if _asks_a_group(finder) else _PRIMARY

        def find_replicas(original: _Method, finder: Any, service_name: str) -> Any:
            return original(finder, service_name) if _asks_a_group(finder) else []

        self._replace_connecting(module, connect)
        self._replace(module.Connection, "connect", checked)
        self._replace(module.Connection, "send_packed_command", checked)
        self._replace(module.Connection, "can_read", poll)
        sentinel = import_module(f"{package}.sentinel").Sentinel
        self._replace(sentinel, "discover_master", find_primary)
        self._replace(sentinel, "discover_slaves", find_replicas)

    def _replace_async_methods(self, package: str) -> None:
        module = import_module(f"{package}.connection")

        async def connect(original: _Method, connection: Any) -> None:
            await open_streams(connection, self._server_for(connection))

        async def check_out(original: _Method, connection: Any) -> None:
            if not self._close_if_astray(connection) and is_stale(connection):
                _close(connection)
            await original(connection)

        async def send(original: _Method, connection: Any, *args: Any, **options: Any) -> None:
            await let_others_run()
            self._close_if_astray(connection)
            await original(connection, *args, **options)

        async def read(original: _Method, connection: Any, *args: Any, **options: Any) -> Any:
            # A subscriber may never send again. It subscribes anew as it connects.
            if options.get("push_request") and self._close_if_astray(connection):
                await connection.connect()
            return await original(connection, *args, **options)

        async def find_primary(original: _Method, finder: Any, service_name: str) -> Any:
            return await original(finder, service_name) if _asks_a_group(finder) else _PRIMARY

        async def find_replicas(original: _Method, finder: Any, service_name: str) -> Any:
            return await original(finder, service_name) if _asks_a_group(finder) else []

        self._replace_connecting(module, connect)
        self._replace(module.Connection, "connect", check_out)
        self._replace(module.Connection, "send_packed_command", send)
        self._replace(module.Connection, "read_response", read)
        sentinel = import_module(f"{package}.sentinel").Sentinel
        self._replace(sentinel, "discover_master", find_primary)
        self._replace(sentinel, "discover_slaves", find_replicas)


def _asks_a_group(finder: Any) -> bool:
    settings = [each.connection_pool.connection_kwargs for each in finder.sentinels]
    return any(group_member_at(each.get("host"), each.get("port")) for each in settings)


def _close(connection: Any) -> None:
    """At once, from outside any event loop. It connects again when it is next used."""
    if iscoroutinefunction(connection.disconnect):
        writer, connection._reader, connection._writer = connection._writer, None, None
        if writer is not None:
            with suppress(RuntimeError):  # Its loop has been closed.
                writer.close()
    else:
        connection.disconnect()
    connection.channel = connection.channel_socket = None


REDIRECTION = Redirection()
