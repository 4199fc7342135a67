"""A request and its reply on the socket of a blocking redis-py connection.

redis-py's layers take a third of a short call's time. They are passed over only for a plain
socket, and only while no subclass, mock, tracer or `respstore.patch` has replaced their methods.
"""

import select
import socket
from collections.abc import Sequence
from typing import Any, Final

import redis

from respstore.resp.client_replies import (
    NOT_READ,
    as_shipped,
    begins_plainly,
    next_reply,
    reader_of,
)
from respstore.resp.packer import pack

_READ_BYTES: Final = 64 * 1024
_CONNECTION: Final = redis.connection.SSLConnection.__mro__[1]
_SEND_COMMAND: Final = as_shipped(_CONNECTION.send_command)  # type: ignore[attr-defined]
_SEND_PACKED: Final = as_shipped(_CONNECTION.send_packed_command)  # type: ignore[attr-defined]
_READ: Final = as_shipped(_CONNECTION.read_response)  # type: ignore[attr-defined]


class Wire:
    """What `exchange` needs of an open connection, which keeps it as `respstore_wire`."""

    def __init__(self, connection: Any) -> None:
        self.socket = connection._sock
        self.reader = reader_of(connection)
        self.encoding = connection.encoder.encoding
        self.poller = None
        # Another kind of socket, such as that of TLS, may hold data that polling does not find.
        if self.reader and type(self.socket) is socket.socket and hasattr(select, "poll"):
            self.poller = select.poll()
            self.poller.register(self.socket, select.POLLIN)


async def exchange(connection: Any, command: Sequence[object]) -> Any:
    """Send a command, once, and return its reply with strings as bytes."""
    wire: Wire = connection.respstore_wire
    kind = type(connection)
    request = pack(tuple(command), wire.encoding) if kind.send_command is _SEND_COMMAND else None
    if request is None:
        connection.send_command(*command, check_health=False)
    elif (
        kind.send_packed_command is not _SEND_PACKED
        or kind.read_response is not _READ
        or wire.poller is None
        or connection._sock is not wire.socket
        or wire.reader.has_data()
    ):
        connection.send_packed_command((request,), False)
    else:
        try:
            wire.socket.sendall(request)
            data = wire.socket.recv(_READ_BYTES)
            wire.reader.feed(data)
            reply = next_reply(wire.reader, False) if begins_plainly(data) else NOT_READ
        except BaseException as error:
            connection.disconnect()
            if not isinstance(error, OSError):
                raise
            raise _as_redis_py_raises(connection, error) from error
        if reply is not NOT_READ:
            return reply
    return connection.read_response(disable_decoding=True)


async def has_input(connection: Any) -> bool:
    """Whether something is waiting to be read. It may raise if the peer has closed."""
    wire: Wire = connection.respstore_wire
    if wire.poller is None or connection._sock is not wire.socket:
        return bool(connection.can_read())
    return bool(wire.reader.has_data() or wire.poller.poll(0))


def _as_redis_py_raises(connection: Any, error: OSError) -> redis.RedisError:
    place = getattr(connection, "path", None) or f"{connection.host}:{connection.port}"
    if isinstance(error, TimeoutError):
        return redis.TimeoutError(f"Timeout waiting for {place}")
    return redis.ConnectionError(f"Error while talking to {place}: {error}")
