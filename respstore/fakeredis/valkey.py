"""The fakes of valkey-py's classes."""

from typing import Any

from valkey import connection as sync_connection
from valkey.asyncio import connection as async_connection
from valkey.exceptions import ConnectionError

from respstore.fakeredis.common import FakeClientBase, FakeConnectionBase
from respstore.testing.async_stream import AsyncConnection
from respstore.testing.client_options import ClientLibrary, real_client_class, real_pool_class
from respstore.testing.sync_socket import SyncConnection

_Valkey: Any = real_client_class("valkey")
_AsyncValkey: Any = real_client_class("valkey.asyncio")
_Pool = real_pool_class("valkey")
_AsyncPool = real_pool_class("valkey.asyncio")


class FakeValkeyConnection(FakeConnectionBase, SyncConnection, sync_connection.Connection):
    connection_error = ConnectionError
    default_server_type = "valkey"


class FakeAsyncValkeyConnection(FakeConnectionBase, AsyncConnection, async_connection.Connection):
    connection_error = ConnectionError
    default_server_type = "valkey"


FakeValkeyConnection.library = ClientLibrary(_Valkey, _Pool, FakeValkeyConnection, _Pool)
FakeAsyncValkeyConnection.library = ClientLibrary(
    _AsyncValkey, _AsyncPool, FakeAsyncValkeyConnection, _AsyncPool
)


class _FakeValkeyBase(FakeClientBase):
    def __init__(self, *args: Any, server_type: str = "valkey", **options: Any) -> None:
        if server_type != "valkey":
            raise ValueError("server_type must be valkey")
        super().__init__(*args, **options)

    @staticmethod
    def parse_url(url: str) -> Any:
        """Only some releases of valkey-py make their own function public."""
        return _Pool.from_url(url).connection_kwargs


class FakeStrictValkey(_FakeValkeyBase, _Valkey):  # type: ignore[misc]
    """A `valkey.Valkey` that takes the same arguments, and also `server`."""

    library = FakeValkeyConnection.library


class FakeValkey(FakeStrictValkey):
    """A `valkey.Valkey` that takes the same arguments, and also `server`."""


class FakeAsyncValkey(_FakeValkeyBase, _AsyncValkey):  # type: ignore[misc]
    """A `valkey.asyncio.Valkey` that takes the same arguments, and also `server`."""

    library = FakeAsyncValkeyConnection.library
