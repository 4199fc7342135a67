"""The calls on a store's entries, which work the same with and without a lock."""

import copy
import inspect
import random
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from datetime import timedelta
from typing import Any, Final, TypeVar

from respstore.base.errors import to_text
from respstore.client.codec import Codec
from respstore.client.courier import Courier, Effect
from respstore.client.errors import Conflict, KeyAlreadyExists, NullValue
from respstore.client.scan import PAGE_SIZE, Scan
from respstore.client.settings import Duration, Key, key_bytes, positive_ms

_Key = TypeVar("_Key", bound=Key)

NO_DEFAULT: Final[Any] = object()

# After a conflict, `update` pauses for a random time below a limit that doubles between these two.
_FIRST_PAUSE_S: Final = 0.001
_LONGEST_PAUSE_S: Final = 0.1
# Not the shared generator, which a program may have seeded alike in all its workers.
_JITTER: Final = random.SystemRandom()


class AsyncOperations:
    def __init__(self, courier: Courier, codec: Codec) -> None:
        self._courier = courier
        self._codec = codec

    async def store(
        self,
        key: Key,
        value: Any,
        *,
        ttl: Duration | None = None,
        fail_if_present: bool = False,
        fail_on_null_value: bool = True,
        request_id: Key | None = None,
    ) -> None:
        """See ObjectStore.store."""
        arguments: list[bytes | int]
        if value is not None:
            arguments = [self._codec.dumps(value)]
        else:
            arguments = [b"", b"NULL"] if fail_on_null_value else [b"", b"NULL", b"SKIPNULL"]
        if fail_if_present:
            arguments.append(b"FAILIFPRESENT")
        if request_id is not None:
            if not fail_if_present:
                raise ValueError("request_id is only for fail_if_present")
            arguments += [b"ID", key_bytes(request_id)]
        effect = Effect.WRITE_ONCE if fail_if_present and request_id is None else Effect.WRITE
        await self._call(effect, b"OS.STORE", key_bytes(key), *arguments, *ttl_option(ttl))

    async def retrieve(self, key: Key, default: Any = NO_DEFAULT) -> Any:
        """The key's value, else the default (which may be None), else KeyNotFound."""
        options = () if default is NO_DEFAULT else (b"ORNIL",)
        data = await self._call(Effect.READ, b"OS.RETRIEVE", key_bytes(key), *options)
        return default if data is None else self._codec.loads(data)

    async def contains(self, key: Key) -> bool:
        return bool(await self._call(Effect.READ, b"OS.CONTAINS", key_bytes(key)))

    async def remove(self, key: Key) -> None:
        """Remove the key, or raise KeyNotFound."""
        await self._call(Effect.WRITE_ONCE, b"OS.REMOVE", key_bytes(key))

    async def clear(self) -> None:
        await self._call(Effect.WRITE, b"OS.CLEAR")

    async def retrieve_all(self) -> dict[str, Any]:
        # A scan goes from the newest keys to the oldest.
        return dict(reversed([entry async for entry in self.scan()]))

    async def retrieve_all_keys(self) -> list[str]:
        return list(dict.fromkeys(reversed([key async for key in self.scan_keys()])))

    def scan(
        self, match: Key | None = None, *, page_size: int = PAGE_SIZE
    ) -> AsyncIterator[tuple[str, Any]]:
        """See ObjectStore.scan."""
        return self._scan(match, page_size, self._codec)

    def scan_keys(
        self, match: Key | None = None, *, page_size: int = PAGE_SIZE
    ) -> AsyncIterator[str]:
        """See ObjectStore.scan_keys."""
        return self._scan(match, page_size, None)

    async def ttl(self, key: Key) -> timedelta | None:
        """See ObjectStore.ttl."""
        left_ms = await self._call(Effect.READ, b"OS.TTL", key_bytes(key))
        return None if left_ms < 0 else timedelta(milliseconds=left_ms)

    async def touch(self, key: Key, ttl: Duration | None = None) -> None:
        """See ObjectStore.touch."""
        await self._call(Effect.WRITE, b"OS.TOUCH", key_bytes(key), *ttl_option(ttl))

    async def retrieve_many(self, keys: Iterable[_Key]) -> dict[_Key, Any]:
        """See ObjectStore.retrieve_many."""
        wanted = _listed(keys)
        if not wanted:
            return {}
        found = await self._call(Effect.READ, b"OS.MRETRIEVE", *_counted(wanted))
        pairs = zip(wanted, found, strict=True)
        return {key: self._codec.loads(data) for key, data in pairs if data is not None}

    async def store_many(self, entries: Mapping[_Key, Any], *, ttl: Duration | None = None) -> None:
        """See ObjectStore.store_many."""
        values = [self._dumps(key, value) for key, value in entries.items()]
        if values:
            keys = _counted(list(entries))
            await self._call(Effect.WRITE, b"OS.MSTORE", *keys, *values, *ttl_option(ttl))

    async def remove_many(self, keys: Iterable[Key]) -> int:
        """See ObjectStore.remove_many."""
        unwanted = _listed(keys)
        if not unwanted:
            return 0
        return int(await self._call(Effect.WRITE_ONCE, b"OS.MREMOVE", *_counted(unwanted)))

    async def update(
        self,
        key: Key,
        function: Callable[[Any], Any],
        default: Any = NO_DEFAULT,
        *,
        ttl: Duration | None = None,
    ) -> Any:
        """See ObjectStore.update. The function may be async."""
        name = key_bytes(key)
        if_absent = () if default is NO_DEFAULT else (b"ORNIL",)
        expiry = ttl_option(ttl) or (b"KEEPTTL",)
        pause_s = _FIRST_PAUSE_S
        while True:
            seen = await self._call(Effect.READ, b"OS.RETRIEVE", name, *if_absent)
            # The function may change what it is given, and may be called again.
            value = function(copy.deepcopy(default) if seen is None else self._codec.loads(seen))
            if inspect.isawaitable(value):
                value = await value
            condition = (b"FAILIFPRESENT",) if seen is None else (b"IFEQ", seen)
            arguments = (name, self._dumps(key, value), *condition, *expiry)
            try:
                await self._call(Effect.WRITE_ONCE, b"OS.STORE", *arguments)
            except (Conflict, KeyAlreadyExists):
                await self._courier.driver.sleep(_JITTER.uniform(0, pause_s))
                pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
            else:
                return value

    def _scan(self, match: Key | None, page_size: int, codec: Codec | None) -> Scan:
        if page_size < 1:
            raise ValueError(f"page_size must be 1 or more, not {page_size}")
        options: list[bytes | int] = [b"COUNT", page_size]
        if match is not None:
            options += [b"MATCH", key_bytes(match)]
        if codec is None:
            options.append(b"NOVALUES")
        return Scan(lambda cursor: self._call(Effect.READ, b"OS.SCAN", cursor, *options), codec)

    def _dumps(self, key: Key, value: Any) -> bytes:
        if value is None:
            raise NullValue(f"{self._courier} takes no null value, which {key!r} was given")
        return self._codec.dumps(value)

    def _call(self, effect: Effect, verb: bytes, *arguments: bytes | int) -> Awaitable[Any]:
        return self._courier.call(effect, verb, *arguments)


def _listed(keys: Iterable[_Key]) -> list[_Key]:
    if isinstance(keys, str | bytes):
        raise TypeError(f"expected a collection of keys, not the one key {keys!r}")
    return list(keys)


def _counted(keys: list[_Key]) -> list[bytes | int]:
    return [len(keys), *map(key_bytes, keys)]


def ttl_option(ttl: Duration | None) -> tuple[bytes | int, ...]:
    return () if ttl is None else (b"PX", positive_ms("ttl", ttl))


def text_keyed(reply: dict[bytes, Any] | list[Any]) -> dict[str, Any]:
    """A map reply, which RESP2 sends as a flat list."""
    pairs = reply.items() if isinstance(reply, dict) else zip(reply[::2], reply[1::2], strict=True)
    return {to_text(key): value for key, value in pairs}
