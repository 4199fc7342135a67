"""AsyncObjectStore. It is also the logic behind ObjectStore, which runs it on blocking sockets."""

import functools
from collections.abc import Awaitable, Callable, Generator
from contextlib import AbstractAsyncContextManager
from typing import Any, Final, Protocol, Self, TypeVar, Unpack, overload

from respstore.base.errors import to_text
from respstore.client.cache import (
    SHARED_CACHE_FIELDS,
    SHARED_CACHE_NAME,
    AsyncCachedFunction,
    Cache,
    CacheOptions,
    Params,
    cache_async,
)
from respstore.client.codec import JSON, Codec
from respstore.client.courier import DEFAULT_STORE, Courier, Effect
from respstore.client.driver import AsyncDriver, AsyncServer, Driver
from respstore.client.lease import DEFAULT_LEASE_S
from respstore.client.locks import AsyncHeldLock, LockBlock, OnceBlock
from respstore.client.marks import LookBack, Mark
from respstore.client.operations import AsyncOperations, text_keyed
from respstore.client.settings import (
    Duration,
    Key,
    OnConflict,
    PolicyFields,
    Reconnect,
    Replicas,
    key_bytes,
    policy_fields,
)
from respstore.client.watermark import AsyncWatermark, StoredMark, TurnBlock, WatermarkBlock

_Result = TypeVar("_Result")

_NO_RECONNECT: Final = Reconnect(count=0)


class _Decorator(Protocol):
    def __call__(
        self, function: Callable[Params, Awaitable[_Result]], /
    ) -> AsyncCachedFunction[Params, _Result]: ...


class AsyncObjectStore(AsyncOperations):
    """ObjectStore for asyncio: the same arguments and methods, awaited.

    A constructor cannot wait, so the store is defined on first use. To define it and test the
    connection at once, write `await AsyncObjectStore(...)` or use `async with`.
    """

    def __init__(
        self,
        server: AsyncServer | Driver,
        name: str | None = None,
        *,
        on_conflict: OnConflict = "keep",
        codec: Codec | None = None,
        reconnect: Reconnect | None = None,
        replicas: Replicas = 0,
        **policy: Unpack[PolicyFields],
    ) -> None:
        driver = server if isinstance(server, Driver) else AsyncDriver(server)
        is_database = name in (None, DEFAULT_STORE)
        if name is None or is_database:
            name = f"db:{driver.database}" if driver.database else DEFAULT_STORE
        # Programs on different databases must not get each other's cached answers either.
        cache_name = SHARED_CACHE_NAME + (f":{driver.database}" if driver.database else "")
        reconnect = reconnect or _NO_RECONNECT
        courier = Courier(driver, name, policy_fields(policy), on_conflict, reconnect, replicas)
        super().__init__(courier, codec or JSON)
        # With connections of its own, since each courier defines its store on the ones it opens.
        shared = Courier(driver.twin(), cache_name, SHARED_CACHE_FIELDS, None, reconnect, replicas)
        cache_courier = shared if is_database else courier
        self._cache = Cache(cache_courier, shared, codec)

    @property
    def name(self) -> str:
        """The store's name. For a private store, the generated one once it is defined."""
        return to_text(self._courier.name)

    def __repr__(self) -> str:
        return f"<AsyncObjectStore {self.name!r}>"

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        await self._courier.start()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Close the store's idle connections. A client that it was given is left open."""
        await self._courier.close()
        await self._cache.close()

    async def info(self) -> dict[str, Any]:
        """The store's policy and counters, as OS.INFO gives them."""
        fields = text_keyed(await self._courier.call(Effect.READ, b"OS.INFO"))
        return {
            field: to_text(value) if isinstance(value, bytes) else value
            for field, value in fields.items()
        }

    def lock(
        self, key: Key, *, lease: Duration = DEFAULT_LEASE_S, wait: Duration | None = None
    ) -> AbstractAsyncContextManager[AsyncHeldLock, None]:
        """See ObjectStore.lock."""
        return LockBlock(self._courier, self._codec, key_bytes(key), lease, wait)

    def lock_store(
        self, *, lease: Duration = DEFAULT_LEASE_S, wait: Duration | None = None
    ) -> AbstractAsyncContextManager[AsyncHeldLock, None]:
        """See ObjectStore.lock_store."""
        return LockBlock(self._courier, self._codec, None, lease, wait)

    def once(
        self,
        key: Key,
        *,
        ttl: Duration | None = None,
        lease: Duration = DEFAULT_LEASE_S,
        wait: Duration | None = None,
    ) -> AbstractAsyncContextManager[bool, None]:
        """See ObjectStore.once."""
        claim = LockBlock(self._courier, self._codec, key_bytes(key), lease, wait)
        return OnceBlock(claim, self._codec, key_bytes(key), ttl)

    def watermark(
        self,
        key: Key,
        default: Mark,
        *,
        look_back: LookBack | None = None,
        lease: Duration = DEFAULT_LEASE_S,
        wait: Duration | None = None,
    ) -> AbstractAsyncContextManager[AsyncWatermark[Mark], None]:
        """See ObjectStore.watermark."""
        turn = TurnBlock(self._courier, self._codec, key_bytes(key), lease, wait)
        return WatermarkBlock(turn, self._stored_mark(key, default), look_back)

    async def read_watermark(self, key: Key, default: Mark) -> Mark:
        """See ObjectStore.read_watermark."""
        entry = self._stored_mark(key, default)
        return entry.parse(await entry.read())

    async def reset_watermark(self, key: Key, value: Mark) -> None:
        """See ObjectStore.reset_watermark."""
        await self._stored_mark(key, value).reset()

    def _stored_mark(self, key: Key, default: Mark) -> StoredMark[Mark]:
        return StoredMark(self._courier, self._codec, key_bytes(key), default)

    @overload
    def cached(
        self, function: Callable[Params, Awaitable[_Result]], /, **options: Unpack[CacheOptions]
    ) -> AsyncCachedFunction[Params, _Result]: ...

    @overload
    def cached(self, /, **options: Unpack[CacheOptions]) -> _Decorator: ...

    def cached(
        self, function: Callable[..., Any] | None = None, /, **options: Unpack[CacheOptions]
    ) -> Any:
        """See ObjectStore.cached. `invalidate` and `invalidate_all` are awaited too."""
        if function is None:
            return functools.partial(self.cached, **options)
        return cache_async(self._cache, function, options)
