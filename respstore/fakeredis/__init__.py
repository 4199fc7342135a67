"""fakeredis's names, on respstore's server: `from respstore import fakeredis`.

See docs/fakeredis.md.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from respstore.fakeredis import aioredis
from respstore.fakeredis.aioredis import FakeAsyncConnection, FakeAsyncRedisConnection
from respstore.fakeredis.aioredis import FakeRedis as FakeAsyncRedis
from respstore.fakeredis.server import FakeServer, TcpFakeServer
from respstore.fakeredis.sync import FakeConnection, FakeRedis, FakeRedisConnection, FakeStrictRedis

# The release of fakeredis whose names these are. Suites choose what to import by it.
__version__ = "2.42.1"

__all__ = [
    "FakeAsyncConnection",
    "FakeAsyncRedis",
    "FakeAsyncRedisConnection",
    "FakeConnection",
    "FakeRedis",
    "FakeRedisConnection",
    "FakeServer",
    "FakeStrictRedis",
    "TcpFakeServer",
    "aioredis",
]

if TYPE_CHECKING:
    from respstore.fakeredis.valkey import FakeAsyncValkey as FakeAsyncValkey
    from respstore.fakeredis.valkey import FakeStrictValkey as FakeStrictValkey
    from respstore.fakeredis.valkey import FakeValkey as FakeValkey
else:

    def __getattr__(name: str) -> object:
        if name not in ("FakeValkey", "FakeStrictValkey", "FakeAsyncValkey"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        try:
            return getattr(import_module(f"{__name__}.valkey"), name)
        except ModuleNotFoundError as error:
            raise AttributeError(f"{name} needs the `valkey` package") from error
