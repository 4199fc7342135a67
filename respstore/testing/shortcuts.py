"""Ways round work of redis-py's that costs more than a command does in process.

Each handles the common case and leaves the rest to redis-py. One that a release of redis-py no
longer calls makes clients slower, not wrong.
"""

import sys
from typing import Any, Final, final

from respstore.testing.channel import Channel

_exception: Final[Any] = sys.exception

# These options of redis-py's rely on its pool seeing every command.
_NEED_THE_POOL: Final = {
    "cache",
    "cache_config",
    "credential_provider",
    "event_dispatcher",
}


def allows_shortcuts(options: dict[str, Any]) -> bool:
    return not options.keys() & _NEED_THE_POOL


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

    def take_idle(self) -> Any:
        """The newest, if it is fit for a command. If not, it stays for `take`."""
        connection = self.take()
        if connection is None or is_idle(connection):
            return connection
        self._connections.append(connection)
        return None

    def keep(self, connection: Any, is_read_out: bool = False) -> bool:
        """`is_read_out` says that its last command's reply has been read, or it has been closed."""
        # An exception may have cut a pipeline's reading short. The pool looks for unread replies.
        if not is_idle(connection) or (not is_read_out and _exception() is not None):
            return False
        if connection not in self._connections:
            self._connections.append(connection)
        return True


def is_idle(connection: Any) -> bool:
    channel = getattr(connection, "channel", None)
    return isinstance(channel, Channel) and channel.is_idle()
