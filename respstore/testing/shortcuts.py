"""Ways round work of redis-py's that costs more than a command does in process.

Each handles the common case and leaves the rest to redis-py. One that a release of redis-py no
longer calls makes clients slower, not wrong.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Final, final

from respstore.resp.writer import encode_request

# These options of redis-py's rely on its pool seeing every command.
_NEED_THE_POOL: Final = {
    "cache",
    "cache_config",
    "connection_pool",
    "credential_provider",
    "event_dispatcher",
}


def allows_shortcuts(options: dict[str, Any]) -> bool:
    return not options.keys() & _NEED_THE_POOL


def pack(args: Sequence[object], encoding: str) -> bytes | None:
    """A request made of the commonest types, or None to leave it to redis-py."""
    if encoding != "utf-8":
        return None
    words: list[bytes] = []
    for arg in args:
        if type(arg) is str:
            try:
                words.append(arg.encode())
            except UnicodeEncodeError:
                return None
        elif type(arg) is bytes:
            words.append(arg)
        elif type(arg) is int or type(arg) is float:
            words.append(repr(arg).encode())
        else:
            return None
    # A name such as "CONFIG GET" is two words.
    return None if ord(" ") in words[0] else encode_request(words)


def pack_all(
    commands: Iterable[Sequence[object]], encoding: str, pack_slowly: Callable[..., Any]
) -> list[bytes]:
    """A pipeline in one piece."""
    pieces: list[Any] = []
    for args in commands:
        request = pack(args, encoding)
        if request is None:
            pieces += pack_slowly(*args)
        else:
            pieces.append(request)
    return [b"".join(pieces)]


@final
class Aside:
    """Idle in-process connections, kept from their pool, which counts them as in use."""

    def __init__(self) -> None:
        self._connections: list[Any] = []

    def take(self) -> Any:
        """The newest, which may have been closed since, or None."""
        try:
            return self._connections.pop()
        except IndexError:
            return None

    def keep(self, connection: Any) -> bool:
        if not is_idle(connection):
            return False
        if connection not in self._connections:
            self._connections.append(connection)
        return True


def is_idle(connection: Any) -> bool:
    channel = getattr(connection, "channel", None)
    return channel is not None and channel.is_idle()
