"""The fakes of redis.asyncio's classes, under the name that fakeredis gives this module."""

from typing import Any, ClassVar

from redis.asyncio.connection import parse_url

from respstore.fakeredis.common import FakeClientBase, FakeConnectionBase
from respstore.fakeredis.server import FakeServer as FakeServer
from respstore.testing.async_client import LIBRARY, AsyncInProcessConnection, FastAsyncRedis


class FakeAsyncRedisConnection(FakeConnectionBase, AsyncInProcessConnection):
    """For a pool: `ConnectionPool(connection_class=FakeAsyncRedisConnection, server=server)`."""

    library = LIBRARY


FakeConnection = FakeAsyncConnection = FakeAsyncRedisConnection


class FakeRedis(FakeClientBase, FastAsyncRedis):  # type: ignore[misc]
    """A `redis.asyncio.Redis` that takes the same arguments, and also `server`."""

    library = LIBRARY._replace(connection=FakeAsyncRedisConnection)
    parse_url = staticmethod(parse_url)
    # A blocking command is left to its own timeout.
    default_options: ClassVar[dict[str, Any]] = {"socket_timeout": None}
