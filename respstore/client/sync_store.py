"""ObjectStore: the blocking face. Each method runs its async twin on blocking sockets."""

import functools
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Any, Generic, Protocol, Self, TypeVar, Unpack, overload

from respstore.client.async_store import AsyncObjectStore
from respstore.client.cache import CachedFunction, CacheOptions, Params, cache_blocking
from respstore.client.codec import Codec
from respstore.client.driver import BlockingDriver, SyncServer, run
from respstore.client.lease import DEFAULT_LEASE_S
from respstore.client.locks import AsyncHeldLock
from respstore.client.marks import LookBack, Mark
from respstore.client.settings import Duration, Key, OnConflict, PolicyFields, Reconnect, Replicas
from respstore.client.sync_operations import Operations
from respstore.client.watermark import AsyncWatermark

_Result = TypeVar("_Result")


class _Decorator(Protocol):
    def __call__(
        self, function: Callable[Params, _Result], /
    ) -> CachedFunction[Params, _Result]: ...


class _Block(Generic[_Result]):
    """An `async with` block as a `with` block."""

    def __init__(
        self, block: AbstractAsyncContextManager[Any, None], face: Callable[[Any], _Result]
    ) -> None:
        self._block = block
        self._face = face

    def __bool__(self) -> bool:
        return bool(self._block)

    def __enter__(self) -> _Result:
        return self._face(run(self._block.__aenter__()))

    def __exit__(self, *exception: Any) -> None:
        run(self._block.__aexit__(*exception))


class HeldLock(Operations):
    """The calls on entries, under a lock. Each raises LockLost once the lock has ended."""

    _operations: AsyncHeldLock

    @property
    def token(self) -> str:
        """The fencing token: a decimal number, higher for each later holder."""
        return self._operations.token


class Watermark(Generic[Mark]):
    """A job's place in its source."""

    def __init__(self, mark: AsyncWatermark[Mark]) -> None:
        self._mark = mark

    @property
    def value(self) -> Mark:
        """Where to read on from: the run's start, or the latest value given to `advance`."""
        return self._mark.value

    def advance(self, value: Mark) -> None:
        """Move the mark forward, in memory. An earlier value is ignored."""
        self._mark.advance(value)

    def commit(self) -> None:
        """Save the mark now. Raises LockLost if this run lost its turn, or the mark was reset."""
        run(self._mark.commit())


class ObjectStore(Operations):
    """One store on a respstore server. Threads may share it, and it survives a fork.

    `server` is a URL or a redis-py client. Given any policy field, it defines the store, and
    `on_conflict` says what to do if the server has another policy. With `replicas`, each write
    and lock waits until that many replicas, or "all", confirm it. Times are timedeltas or seconds.
    """

    def __init__(
        self,
        server: SyncServer,
        name: str | None = None,
        *,
        on_conflict: OnConflict = "keep",
        codec: Codec | None = None,
        reconnect: Reconnect | None = None,
        replicas: Replicas = 0,
        **policy: Unpack[PolicyFields],
    ) -> None:
        self._store = AsyncObjectStore(
            BlockingDriver(server),
            name,
            on_conflict=on_conflict,
            codec=codec,
            reconnect=reconnect,
            replicas=replicas,
            **policy,
        )
        super().__init__(self._store)
        run(self._store.__aenter__())

    @property
    def name(self) -> str:
        """The store's name. For a private store, the generated one once it is defined."""
        return self._store.name

    def __repr__(self) -> str:
        return f"<ObjectStore {self.name!r}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the store's idle connections. A client that it was given is left open."""
        run(self._store.aclose())

    def info(self) -> dict[str, Any]:
        """The store's policy and counters, as OS.INFO gives them."""
        return run(self._store.info())

    def lock(
        self, key: Key, *, lease: Duration = DEFAULT_LEASE_S, wait: Duration | None = None
    ) -> AbstractContextManager[HeldLock, None]:
        """Hold a key's lock for a block, renewing its lease. Use the key through what it yields.

        It waits for ever, or for `wait` and then raises Locked, which it raises at once if the
        caller itself holds the lock. A lock that ended early raises LockLost.
        """
        return _Block(self._store.lock(key, lease=lease, wait=wait), HeldLock)

    def lock_store(
        self, *, lease: Duration = DEFAULT_LEASE_S, wait: Duration | None = None
    ) -> AbstractContextManager[HeldLock, None]:
        """As `lock`, for every key of the store."""
        return _Block(self._store.lock_store(lease=lease, wait=wait), HeldLock)

    def once(
        self,
        key: Key,
        *,
        ttl: Duration | None = None,
        lease: Duration = DEFAULT_LEASE_S,
        wait: Duration | None = None,
    ) -> AbstractContextManager[bool, None]:
        """Claim an id, yielding whether it is new. An exception or a crash gives it back.

        If the claim ended early, so that another may have had it too, leaving raises LockLost.
        """
        return _Block(self._store.once(key, ttl=ttl, lease=lease, wait=wait), bool)

    def watermark(
        self,
        key: Key,
        default: Mark,
        *,
        look_back: LookBack | None = None,
        lease: Duration = DEFAULT_LEASE_S,
        wait: Duration | None = None,
    ) -> AbstractContextManager[Watermark[Mark], None]:
        """Take a job's turn and yield its mark, which is saved if the block ends well.

        The type of `default` decides how marks are read and compared. With `look_back`, the run
        starts that far before the saved mark, to meet rows that were committed late.
        """
        block = self._store.watermark(key, default, look_back=look_back, lease=lease, wait=wait)
        return _Block(block, Watermark)

    def read_watermark(self, key: Key, default: Mark) -> Mark:
        """The last saved mark, without waiting for a run that is under way."""
        return run(self._store.read_watermark(key, default))

    def reset_watermark(self, key: Key, value: Mark) -> None:
        """Put the mark anywhere, at once. A run that is under way cannot undo that."""
        run(self._store.reset_watermark(key, value))

    @overload
    def cached(
        self, function: Callable[Params, _Result], /, **options: Unpack[CacheOptions]
    ) -> CachedFunction[Params, _Result]: ...

    @overload
    def cached(self, /, **options: Unpack[CacheOptions]) -> _Decorator: ...

    def cached(
        self, function: Callable[..., Any] | None = None, /, **options: Unpack[CacheOptions]
    ) -> Any:
        """Cache a function's answers, running it once however many callers miss together.

        `key(*args)` replaces the digest of the arguments. `when(*args)` false bypasses the cache.
        `unless(result)` true leaves a result out. `ttl` is a time or a function of the result.
        `respond(answer, *args)` makes a hit's reply. `name` replaces the function's name in keys.
        A caller waits at most `wait` for another's fill, or not at all unless `synchronized`.
        For `stale_for` after its TTL, an answer is served if the function raises. A hit within
        `refresh_ahead` of the TTL's end renews it in the background. `local` keeps answers in this
        process too. `version` replaces the digest of the code that an answer is valid for.
        """
        if function is None:
            return functools.partial(self.cached, **options)
        return cache_blocking(self._store._cache, function, options)
