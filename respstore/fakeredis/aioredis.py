"""The fakes of redis.asyncio's classes, under the name that fakeredis gives this module."""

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
