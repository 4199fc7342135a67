"""The calls on a store's entries, blocking. Each runs its twin in `operations`."""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from datetime import timedelta
from typing import Any, TypeVar

from respstore.client.driver import run
from respstore.client.operations import NO_DEFAULT, AsyncOperations
from respstore.client.scan import PAGE_SIZE
from respstore.client.settings import Duration, Key

_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Key)


class Operations:
    def __init__(self, operations: AsyncOperations) -> None:
        self._operations = operations

    def store(
        self,
        key: Key,
        value: Any,
        *,
        ttl: Duration | None = None,
        fail_if_present: bool = False,
        fail_on_null_value: bool = True,
        request_id: Key | None = None,
    ) -> None:
        """Store a value. None raises NullValue, or is skipped if not `fail_on_null_value`.

        With a `request_id`, `fail_if_present` does not fail on a key that the same id created.
        """
        run(
            self._operations.store(
                key,
                value,
                ttl=ttl,
                fail_if_present=fail_if_present,
                fail_on_null_value=fail_on_null_value,
                request_id=request_id,
            )
        )

    def retrieve(self, key: Key, default: Any = NO_DEFAULT) -> Any:
        """The key's value, else the default (which may be None), else KeyNotFound."""
        return run(self._operations.retrieve(key, default))

    def contains(self, key: Key) -> bool:
        return run(self._operations.contains(key))

    def remove(self, key: Key) -> None:
        """Remove the key, or raise KeyNotFound."""
        run(self._operations.remove(key))

    def clear(self) -> None:
        run(self._operations.clear())

    def retrieve_all(self) -> dict[str, Any]:
        """Every entry, read a page at a time as by `scan`."""
        return run(self._operations.retrieve_all())

    def retrieve_all_keys(self) -> list[str]:
        """Every key, read a page at a time as by `scan`."""
        return run(self._operations.retrieve_all_keys())

    def scan(
        self, match: Key | None = None, *, page_size: int = PAGE_SIZE
    ) -> Iterator[tuple[str, Any]]:
        """Yield each key with its value, or only those keys that match a glob pattern.

        An entry that is there throughout is yielded at least once.
        """
        return _blocking(self._operations.scan(match, page_size=page_size))

    def scan_keys(self, match: Key | None = None, *, page_size: int = PAGE_SIZE) -> Iterator[str]:
        """As `scan`, without the values."""
        return _blocking(self._operations.scan_keys(match, page_size=page_size))

    def ttl(self, key: Key) -> timedelta | None:
        """How long the entry has left, or None if it does not expire. Raises KeyNotFound."""
        return run(self._operations.ttl(key))

    def touch(self, key: Key, ttl: Duration | None = None) -> None:
        """Give the entry this TTL, or with none restart the store's. Raises KeyNotFound."""
        run(self._operations.touch(key, ttl))

    def retrieve_many(self, keys: Iterable[_Key]) -> dict[_Key, Any]:
        """The values of those keys that the store has, read at one instant."""
        return run(self._operations.retrieve_many(keys))

    def store_many(self, entries: Mapping[_Key, Any], *, ttl: Duration | None = None) -> None:
        """Store all of the entries, or none."""
        run(self._operations.store_many(entries, ttl=ttl))

    def remove_many(self, keys: Iterable[Key]) -> int:
        """Remove the keys, and return how many of them the store had."""
        return run(self._operations.remove_many(keys))

    def update(
        self,
        key: Key,
        function: Callable[[Any], Any],
        default: Any = NO_DEFAULT,
        *,
        ttl: Duration | None = None,
    ) -> Any:
        """Store and return `function(value)`, calling it again if another write came between.

        A missing key has the value `default`, or else raises KeyNotFound. With no `ttl`, an entry
        that has its own deadline keeps it.
        """
        return run(self._operations.update(key, function, default, ttl=ttl))


def _blocking(items: AsyncIterator[_Item]) -> Iterator[_Item]:
    async def take() -> _Item:
        return await anext(items)

    while True:
        try:
            yield run(take())
        except StopAsyncIteration:
            return
