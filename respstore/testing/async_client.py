"""redis.asyncio over a channel.

All that this needs of redis-py's insides is that `Connection._connect` leaves asyncio's streams in
`_reader` and `_writer`.
"""

import asyncio
from typing import TYPE_CHECKING, Any

from redis.asyncio.connection import Connection
from redis.exceptions import ConnectionError, ResponseError

from respstore.resp.client_replies import NOT_READ
from respstore.testing.async_stream import AsyncConnection, let_others_run
from respstore.testing.binding import BoundClient
from respstore.testing.client_options import (
    ClientLibrary,
    checkout_arguments,
    real_client_class,
    real_pool_class,
)
from respstore.testing.direct import NOT_SENT, Direct, shape
from respstore.testing.shortcuts import Aside, is_idle

if TYPE_CHECKING:
    from redis.asyncio import ConnectionPool, Redis
else:
    Redis, ConnectionPool = real_client_class("redis.asyncio"), real_pool_class("redis.asyncio")


class AsyncInProcessConnection(AsyncConnection, Connection):
    """Reaches the `Server` of this process that has its address, with no socket, and no other."""

    connection_error = ConnectionError


_DIRECT = Direct(AsyncInProcessConnection, Connection, Redis)
_CHECKOUT = checkout_arguments(ConnectionPool)
_EXECUTE_COMMAND = Redis.execute_command


class _Pool(ConnectionPool):
    def __init__(self, **options: Any) -> None:
        self._aside = Aside()
        super().__init__(**options)

    def reset(self) -> None:
        self._aside = Aside()
        super().reset()  # type: ignore[no-untyped-call]

    async def get_connection(self, *args: Any, **options: Any) -> Any:
        connection = self._aside.take()
        if is_idle(connection) and connection.loop is asyncio.get_running_loop():
            return connection
        if connection is not None:
            await connection.disconnect(nowait=True)
            await super().release(connection)
        return await super().get_connection(*args, **options)  # type: ignore[no-untyped-call]

    async def release(self, connection: Any) -> None:
        is_blocked = is_idle(connection) and connection.channel.is_blocked()
        if is_blocked or getattr(connection, "ready_replies", 0):
            await connection.disconnect(nowait=True)  # The reply must not reach the next command.
        if not self._aside.keep(connection):
            await super().release(connection)

    async def disconnect(self, inuse_connections: bool = True) -> None:
        while connection := self._aside.take():
            await super().release(connection)
        await super().disconnect(inuse_connections)


class FastAsyncRedis(Redis):
    """Its commands skip redis-py's own metrics."""

    async def execute_command(self, *args: Any, **options: Any) -> Any:
        pool = self.connection_pool
        is_plain = type(pool) is _Pool and not self.single_connection_client
        # A mock or a tracer may have replaced the library's method.
        if not is_plain or Redis.execute_command is not _EXECUTE_COMMAND:
            return await super().execute_command(*args, **options)  # type: ignore[no-untyped-call]
        await let_others_run()
        connection = await pool.get_connection(*_CHECKOUT)  # type: ignore[no-untyped-call]
        try:
            reply = _DIRECT.run(self, connection, args, options)
            if reply is NOT_SENT or reply is NOT_READ:
                return await self._finish(connection, reply is NOT_READ, args, options)
            if connection.channel.replies:
                connection.deliver()
        except ResponseError:
            raise
        except BaseException:
            # An interruption between sending and reading would leave the reply to the next command.
            await connection.disconnect(nowait=True)
            raise
        finally:
            await pool.release(connection)
        result = shape(self, args[0], reply, options)
        return await result if hasattr(result, "__await__") else result

    async def _finish(
        self, connection: Any, is_sent: bool, args: Any, options: dict[str, Any]
    ) -> Any:
        async def attempt() -> Any:
            nonlocal is_sent
            if is_sent:
                taken_bytes = connection.channel.taken_bytes
                connection.deliver()
                connection.note_reply(connection.channel, taken_bytes)
            else:
                await connection.send_command(*args, **options)
            is_sent = False
            return await self.parse_response(connection, args[0], **options)

        return await connection.retry.call_with_retry(attempt, lambda _: connection.disconnect())


LIBRARY = ClientLibrary(Redis, ConnectionPool, AsyncInProcessConnection, _Pool)


class AsyncInProcessRedis(BoundClient, FastAsyncRedis):  # type: ignore[misc]
    """What `Server.async_client` returns."""

    library = LIBRARY
