"""redis-py over a channel.

All that this needs of redis-py's insides is that `Connection._connect` returns a socket. The
handshake, parsers, retries and errors are redis-py's own. `direct.py` is a shorter way.
"""

from typing import TYPE_CHECKING, Any

from redis.connection import Connection
from redis.exceptions import ConnectionError, ResponseError

from respstore.resp.client_replies import NOT_READ
from respstore.testing.binding import BoundClient
from respstore.testing.client_options import (
    ClientLibrary,
    checkout_arguments,
    real_client_class,
    real_pool_class,
)
from respstore.testing.direct import Direct, SyncDirect
from respstore.testing.shortcuts import Aside, is_idle
from respstore.testing.sync_socket import SyncConnection

if TYPE_CHECKING:
    from redis import ConnectionPool, Redis
else:
    Redis, ConnectionPool = real_client_class("redis"), real_pool_class("redis")


class InProcessConnection(SyncConnection, Connection):
    """Reaches the `Server` of this process that has its address, with no socket, and no other."""

    connection_error = ConnectionError

    def send_command(self, *args: Any, **options: Any) -> None:
        request = _DIRECT.pack(self, args)
        if request is None:
            super().send_command(*args, **options)  # type: ignore[no-untyped-call]
        else:
            is_checked = options.get("check_health", True)
            self.send_packed_command([request], check_health=is_checked)  # type: ignore[no-untyped-call]

    def read_response(self, *args: Any, **options: Any) -> Any:
        try:
            reply = NOT_READ if args or options else _DIRECT.read(self)
        except BaseException:
            # As redis-py does, or the replies that are left would reach the next command.
            self.disconnect()  # type: ignore[no-untyped-call]
            raise
        return super().read_response(*args, **options) if reply is NOT_READ else reply


_DIRECT = Direct(InProcessConnection, Connection, Redis)


class _Pool(ConnectionPool):
    def reset(self) -> None:
        self.aside = Aside()
        super().reset()

    def get_connection(self, *args: Any, **options: Any) -> Any:
        connection = self.aside.take()
        if is_idle(connection):
            return connection
        if connection is not None:
            super().release(connection)
        return super().get_connection(*args, **options)

    def ensure_connection(self, connection: Any) -> None:
        """A connection that has only just been made has no stray reply to look for."""
        if isinstance(connection, InProcessConnection) and connection.channel is None:
            connection.connect()  # type: ignore[no-untyped-call]
            if is_idle(connection):
                return
        super().ensure_connection(connection)

    def release(self, connection: Any) -> None:
        if not self.aside.keep(connection):
            super().release(connection)

    def disconnect(self, inuse_connections: bool = True) -> None:
        while not inuse_connections and (connection := self.aside.take()):
            super().release(connection)
        super().disconnect(inuse_connections)


_CALLS = SyncDirect(_DIRECT, _Pool, checkout_arguments(ConnectionPool), ResponseError)


class FastRedis(Redis):
    """Its commands skip redis-py's own metrics."""

    def _execute_command(self, *args: Any, **options: Any) -> Any:
        pool = self.connection_pool
        if self.connection is not None or type(pool) is not _Pool:
            return super()._execute_command(*args, **options)  # type: ignore[no-untyped-call]
        return _CALLS.call(self, pool, args, options)

    def _finish(self, connection: Any, is_sent: bool, args: Any, options: dict[str, Any]) -> Any:
        def attempt() -> Any:
            nonlocal is_sent
            if not is_sent:
                connection.send_command(*args, **options)
            is_sent = False
            return self.parse_response(connection, args[0], **options)  # type: ignore[no-untyped-call]

        return connection.retry.call_with_retry(attempt, connection.disconnect)


LIBRARY = ClientLibrary(Redis, ConnectionPool, InProcessConnection, _Pool)


class InProcessRedis(BoundClient, FastRedis):
    """What `Server.client` returns."""

    library = LIBRARY
