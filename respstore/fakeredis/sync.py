"""The fakes of redis-py's synchronous classes."""

from redis.connection import parse_url

from respstore.fakeredis.common import FakeClientBase, FakeConnectionBase
from respstore.testing.sync_client import LIBRARY, FastRedis, InProcessConnection


class FakeRedisConnection(FakeConnectionBase, InProcessConnection):
    """For a pool: `ConnectionPool(connection_class=FakeRedisConnection, server=server)`."""

    library = LIBRARY

    def _get_from_local_cache(self, command: object) -> None:
        """valkey-py's client calls these two, and suites give its pools this class as well."""

    def _add_to_local_cache(self, *args: object) -> None:
        """There is no cache."""


FakeConnection = FakeRedisConnection


class FakeStrictRedis(FakeClientBase, FastRedis):
    """A `redis.Redis` that takes the same arguments, and also `server`."""

    library = LIBRARY._replace(connection=FakeRedisConnection)
    parse_url = staticmethod(parse_url)


class FakeRedis(FakeStrictRedis):
    """A `redis.Redis` that takes the same arguments, and also `server`."""
