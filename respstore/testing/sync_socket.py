"""A channel that looks like a socket to redis-py and valkey-py."""

import math
import socket
import threading
from collections.abc import Callable
from typing import Any

from respstore.testing.beacon import Beacon
from respstore.testing.binding import BoundConnection
from respstore.testing.channel import Channel
from respstore.testing.direct import pack_pipeline
from respstore.testing.embedded import Embedded
from respstore.testing.loop import Bell
from respstore.testing.runtime import EmbeddedRuntime

# The threads that are inside a library's `can_read`, which needs no descriptor from us.
_probing: set[int] = set()


class _NoDescriptorError(Exception):
    pass


class ChannelSocket:
    def __init__(self, runtime: EmbeddedRuntime, timeout_seconds: float | None) -> None:
        self._timeout_seconds = timeout_seconds
        self._address = ("127.0.0.1", runtime.config.port)
        self._loop = runtime.loop
        self._bell = Bell()
        self._unread = memoryview(b"")
        self._beacon: Beacon | None = None
        # Whether a blocking command is left to its own timeout, however short the socket's is.
        self.is_patient = False
        self.channel = Channel(runtime, self._bell.ring)

    def sendall(self, data: bytes | memoryview) -> None:
        self.channel.request(bytes(data))

    def recv(self, size: int) -> bytes:
        return bytes(self._take(size))

    def recv_into(self, buffer: bytearray) -> int:
        data = self._take(len(buffer))
        size = len(data)
        buffer[:size] = data
        return size

    def pending(self) -> bool:
        """As on a TLS socket: whether there is data that polling would not find."""
        return bool(self._unread or self.channel.replies)

    def may_be_bypassed(self) -> bool:
        """Whether the next read would only take the channel's first reply, which is there."""
        return bool(self.channel.replies) and not self._unread and self._beacon is None

    def fileno(self) -> int:
        """Celery's worker, for one, polls the sockets of its connections by itself."""
        if threading.get_ident() in _probing:
            raise _NoDescriptorError
        if self._beacon is None:
            self._beacon = Beacon(self._is_readable)
            self.channel.wait_elsewhere(self._announce)
            self._beacon.update()
        return self._beacon.fileno()

    def wait(self, timeout_seconds: float | None) -> bool:
        """Whether a read would now return at once."""
        if timeout_seconds == 0:
            self._loop.catch_up()
            return self._is_readable()
        seconds = math.inf if timeout_seconds is None else timeout_seconds
        return self._loop.wait_until(self._is_readable, self._bell, seconds)

    def settimeout(self, seconds: float | None) -> None:
        self._timeout_seconds = seconds

    def gettimeout(self) -> float | None:
        return self._timeout_seconds

    def getpeername(self) -> tuple[str, int]:
        return self._address

    getsockname = getpeername

    def shutdown(self, how: int) -> None:
        self.channel.hang_up()

    def close(self) -> None:
        if self._beacon is not None:
            self._beacon.close()
        self.channel.hang_up()

    def _announce(self) -> None:
        self._bell.ring()
        if self._beacon is not None:
            self._beacon.update()

    def _is_readable(self) -> bool:
        return self.pending() or self.channel.ended

    def _take(self, size: int) -> bytes | memoryview:
        channel = self.channel
        data: bytes | memoryview = self._unread
        if not data:
            if not channel.replies and not self.wait(self._patience_seconds()):
                raise TimeoutError("timed out")
            if not channel.replies:
                return b""
            data = channel.take()
        if self._unread or len(data) > size:
            self._unread = memoryview(data)[size:]
            data = data[:size]
        if self._beacon is not None:
            self._beacon.update()
        return data

    def _patience_seconds(self) -> float | None:
        if self.is_patient and self._timeout_seconds and self.channel.is_blocked():
            return None
        return self._timeout_seconds


def open_socket(connection: Any, embedded: Embedded) -> Any:
    """What the connection's `_connect` returns."""
    connection.channel = connection.channel_socket = None
    if embedded.is_parents:
        real = socket.create_connection((embedded.host(), embedded.port()))
        real.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        real.settimeout(connection.socket_timeout)
        return real
    opened = ChannelSocket(embedded.runtime_for_client(), connection.socket_timeout)
    opened.is_patient = getattr(connection, "is_patient", False)
    connection.channel, connection.channel_socket = opened.channel, opened
    return opened


def can_read(
    connection: Any, usual: Callable[[Any], bool], timeout: float | None, error: type[Exception]
) -> bool:
    """The parser is asked first, for what it has buffered, but must not be left to poll."""
    thread = threading.get_ident()
    try:
        _probing.add(thread)
        if usual(0 if getattr(connection, "channel_socket", None) else timeout):
            return True
    except _NoDescriptorError:
        pass
    finally:
        _probing.discard(thread)
    # It may have connected meanwhile.
    opened: ChannelSocket | None = getattr(connection, "channel_socket", None)
    if opened is not None and opened.channel.runtime.outage:
        raise error(opened.channel.runtime.outage)
    if opened is None or not opened.wait(timeout):
        return False
    if not opened.pending():
        raise error("Connection closed by server.")
    return True


class SyncConnection(BoundConnection):
    connection_error: type[Exception]

    def _connect(self) -> Any:
        return open_socket(self, self.find_server())

    def can_read(self, timeout: float | None = 0) -> bool:
        return can_read(self, super().can_read, timeout, self.connection_error)  # type: ignore[misc]

    def pack_commands(self, commands: Any) -> list[bytes]:
        return pack_pipeline(self, commands)
