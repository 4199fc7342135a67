"""One Lua state and its memory limit, and the values on their way in and out.

lupa cannot survive a failed allocation while it passes a value into Lua. So values go in only
while they leave half of the limit free, and pure Lua alone can use the rest.
"""

import functools
import os
from collections.abc import Callable
from io import FileIO
from typing import Any, Final, final

import respstore.lua
from respstore.lua import tokens
from respstore.lua.tokens import BYTES_PER_TOKEN, CHUNK_TOKENS, TokenWriter

NO_ROOM: Final[object] = (True, tokens.NO_ROOM)


@final
class Heap:
    def __init__(self, limit_bytes: int) -> None:
        """There is no limit until `start`."""
        self.lua = _new_lua()
        self.limit_bytes = limit_bytes
        self._memory_used = self.lua.get_memory_used
        self._next_chunk: Any = None
        self._chunks: list[object] = []  # for Lua to fetch, last first
        self._empty_bytes = 0
        self._live_bytes = 0

    def start(self, next_chunk: object) -> None:
        self._next_chunk = next_chunk
        self._empty_bytes = self._live_bytes = self._used_bytes()
        self.lua.set_max_memory(self.limit_bytes)

    def close(self) -> None:
        self.lua = self._memory_used = self._next_chunk = None

    def held_bytes(self) -> int:
        """Beyond what it held at the start, and with at most a tenth of garbage."""
        if self._used_bytes() > self._live_bytes * 1.1:
            self._collect_garbage()
        return max(0, self._used_bytes() - self._empty_bytes)

    def most_incoming_bytes(self) -> int:
        return self.limit_bytes >> 1

    def has_room(self, incoming_bytes: int) -> bool:
        room_bytes = self.most_incoming_bytes() - incoming_bytes
        if self._used_bytes() <= room_bytes:
            return True
        if room_bytes > 0:
            self._collect_garbage()
        return self._used_bytes() <= room_bytes

    def _used_bytes(self) -> int:
        # Compiled, calling an attribute directly would look it up by name.
        memory_used = self._memory_used
        used_bytes: int = memory_used()
        return used_bytes

    def call_unlimited(self, function: Callable[[], object]) -> None:
        self.lua.set_max_memory(0)
        function()
        self.lua.set_max_memory(self.limit_bytes)

    def _collect_garbage(self) -> None:
        self.call_unlimited(self.lua.gccollect)
        self._live_bytes = self._used_bytes()

    def fits(self, incoming_bytes: int, is_roomy: bool) -> bool:
        """`is_roomy` says that Lua has just found the heap to be under a quarter of its limit."""
        if is_roomy and incoming_bytes <= self.limit_bytes >> 2:
            return True
        return self.has_room(incoming_bytes)

    def deliver(self, writer: TokenWriter, is_roomy: bool) -> object:
        """What a callback returns, for `tokens.receive` to make the value that was written."""
        stream = writer.tokens
        if not self.fits(writer.string_bytes + len(stream) * BYTES_PER_TOKEN, is_roomy):
            return NO_ROOM
        if len(stream) <= CHUNK_TOKENS:
            return tuple(stream)
        # An error that the script caught may have left some.
        self.forget_queued()
        is_flat = stream[1] == tokens.FLAT
        start = 3 if is_flat else 0
        self.queue(stream, start)
        return (True, tokens.LONG_FLAT if is_flat else tokens.LONG, len(stream) - start)

    def queue(self, stream: list[object], start: int) -> None:
        """Has Lua fetch these tokens next."""
        for first in reversed(range(start, len(stream), CHUNK_TOKENS)):
            self._chunks.append(tuple(stream[first : first + CHUNK_TOKENS]))

    def queue_one(self, chunk: object) -> None:
        self._chunks.append(chunk)

    def fetch(self) -> object:
        return self._chunks.pop()

    def forget_queued(self) -> None:
        self._chunks.clear()

    def take_offered(self) -> list[object]:
        """The tokens that Lua has offered and not yet sent."""
        stream: list[object] = []
        next_chunk = self._next_chunk
        while True:
            chunk = next_chunk()
            # lupa gives no value as None, and a single one bare.
            more = chunk if isinstance(chunk, tuple) else () if chunk is None else (chunk,)
            stream.extend(more)
            if len(more) < CHUNK_TOKENS:
                return stream


def _new_lua() -> Any:
    # Compiled, a plain `import` fails once a test, as with pyfakefs, has pruned `sys.modules`.
    from lupa import lua51

    return lua51.LuaRuntime(
        encoding=None,
        max_memory=0,
        unpack_returned_tuples=True,
        register_eval=False,
        register_builtins=False,
        attribute_filter=_refuse_attribute,
    )


def _refuse_attribute(owner: object, name: object, is_setting: bool) -> object:
    raise AttributeError("Lua has no access to Python's attributes")


def is_lua_error(error: BaseException) -> bool:
    from lupa import lua51

    return isinstance(error, lua51.LuaError)


def is_memory_error(error: BaseException) -> bool:
    from lupa import lua51

    return isinstance(error, (lua51.LuaMemoryError, tokens.TooLargeError))


@functools.cache
def module_bytecode(name: bytes) -> bytes:
    """Of a file in prelude/, compiled once for the process."""
    path = os.path.join(respstore.lua.__path__[0], "prelude", f"{name.decode()}.lua")
    with FileIO(path) as file:  # A test may have mocked `open`, as pyfakefs does.
        source = file.read()
    dump = b'return string.dump(assert(loadstring(..., "=[runtime]")))'
    return bytes(_new_lua().execute(dump, source))
