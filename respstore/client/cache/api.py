"""What a user gives to `cached` and gets from it."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, ParamSpec, Protocol, TypedDict, TypeVar

from respstore.client.settings import Duration

Params = ParamSpec("Params")
Returned = TypeVar("Returned", covariant=True)


class CacheOptions(TypedDict, total=False):
    """The options of `cached`. `key`, `when` and `respond` are given the call's arguments."""

    key: Callable[..., object] | None
    when: Callable[..., object] | None
    unless: Callable[[Any], object] | None
    ttl: Duration | Callable[[Any], Duration | None] | None
    stale_for: Duration | None
    refresh_ahead: Duration | None
    local: bool
    respond: Callable[..., Any] | None
    synchronized: bool
    name: str | None
    version: str | int | None
    lease: Duration
    wait: Duration | None


@dataclass(slots=True)
class CacheInfo:
    """What became of one cached function's calls in this process."""

    hits: int = 0
    """Calls that got a fresh answer without running the function."""
    local_hits: int = 0
    """The hits that did not ask the server."""
    misses: int = 0
    """Calls that ran the function, other than those that `when` kept from the cache."""
    waits: int = 0
    """Calls that waited for another caller's run."""
    stale: int = 0
    """Calls that got a stale answer."""
    refreshes: int = 0
    """Runs in the background."""
    errors: int = 0
    """Times that the cache could not be read or written."""


class CachedFunction(Protocol[Params, Returned]):
    def __call__(self, *args: Params.args, **kwargs: Params.kwargs) -> Returned: ...

    def __get__(
        self, instance: object, owner: type | None = None
    ) -> "CachedFunction[..., Returned]": ...

    def invalidate(self, *args: Params.args, **kwargs: Params.kwargs) -> None:
        """Forget the answer to this call, and cancel its fill if one is running."""

    def invalidate_all(self) -> None:
        """The same for every call of this function."""

    def cache_info(self) -> CacheInfo:
        """The counts so far."""


class AsyncCachedFunction(Protocol[Params, Returned]):
    def __call__(
        self, *args: Params.args, **kwargs: Params.kwargs
    ) -> Coroutine[Any, Any, Returned]: ...

    def __get__(
        self, instance: object, owner: type | None = None
    ) -> "AsyncCachedFunction[..., Returned]": ...

    async def invalidate(self, *args: Params.args, **kwargs: Params.kwargs) -> None:
        """Forget the answer to this call, and cancel its fill if one is running."""

    async def invalidate_all(self) -> None:
        """The same for every call of this function."""

    def cache_info(self) -> CacheInfo:
        """The counts so far."""
