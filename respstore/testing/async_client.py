"""redis.asyncio over a channel.

All that this needs of redis-py's insides is that `Connection._connect` leaves asyncio's streams in
`_reader` and `_writer`.
"""

import asyncio
from typing import TYPE_CHECKING, Any

from redis.asyncio.connection import Connection
from redis.exceptions import ConnectionError

from respstore.testing.async_stream import AsyncConnection
from respstore.testing.client_options import Library, real_client_class, real_pool_class
from respstore.testing.shortcuts import Aside, is_idle

if TYPE_CHECKING:
    from redis.asyncio import ConnectionPool
    from redis.asyncio import Redis as Redis
else:
    Redis, ConnectionPool = real_client_class("redis.asyncio"), real_pool_class("redis.asyncio")


class AsyncInProcessConnection(AsyncConnection, Connection):
    """Reaches the `Server` of this process that has its address, with no socket, and no other."""

    connection_error = ConnectionError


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


class AsyncInProcessRedis(Redis):
    """What `Server.async_client` returns."""

    @classmethod
    def from_url(cls, url: str, *args: Any, **options: Any) -> Any:
        options["connection_class"] = AsyncInProcessConnection
        return super().from_url(url, *args, **options)


LIBRARY = Library(Redis, ConnectionPool, AsyncInProcessConnection, _Pool)
