"""redis-py over a channel.

All that this needs of redis-py's insides is that `Connection._connect` returns a socket. The
handshake, parsers, retries and errors are redis-py's own.
"""

import threading
from contextlib import suppress
from typing import Any

import redis

from respstore.resp.packer import pack, pack_all
from respstore.server.runtime import Runtime
from respstore.testing.channel import Channel, local_server
from respstore.testing.shortcuts import Aside, allows_shortcuts, is_idle


class _NoDescriptorError(Exception):
    pass


class _Socket:
    def __init__(self, runtime: Runtime, timeout_seconds: float | None) -> None:
        self._timeout_seconds = timeout_seconds
        self._address = ("127.0.0.1", runtime.config.port)
        # Locked while there is no news. It costs a tenth of what an Event does.
        self._news = threading.Lock()
        self._unread = memoryview(b"")
        self.channel = Channel(runtime, self._announce)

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

    def fileno(self) -> int:
        raise _NoDescriptorError

    def wait(self, timeout_seconds: float | None) -> bool:
        """Whether a read would now return at once."""
        while not (self._unread or self.channel.replies or self.channel.ended):
            if not self._news.acquire(timeout=-1 if timeout_seconds is None else timeout_seconds):
                return False
        return True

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
        self.channel.hang_up()

    def _announce(self) -> None:
        if self._news.locked():
            with suppress(RuntimeError):  # The other end has just announced something too.
                self._news.release()

    def _take(self, size: int) -> bytes | memoryview:
        channel = self.channel
        data: bytes | memoryview = self._unread
        if not data:
            if not channel.replies and not self.wait(self._timeout_seconds):
                raise TimeoutError("timed out")
            if not channel.replies:
                return b""
            data = channel.replies.popleft()
            channel.taken_bytes += len(data)
            if len(data) <= size:
                return data
        self._unread = memoryview(data)[size:]
        return data[:size]


class InProcessConnection(redis.Connection):
    """Reaches a `Server` of this process with no socket, and any other address by TCP."""

    channel: Channel | None = None
    _socket: _Socket | None = None

    def _connect(self) -> Any:
        runtime = local_server(self.host, self.port)
        if runtime is None:
            self._socket = self.channel = None
            return super()._connect()  # type: ignore[no-untyped-call]
        self._socket = _Socket(runtime, self.socket_timeout)
        self.channel = self._socket.channel
        return self._socket

    def can_read(self, timeout: float = 0) -> bool:
        # The parser is asked first, for what it has buffered, but must not be left to poll.
        socket = self._socket
        if socket is None:
            return bool(super().can_read(timeout))
        try:
            if super().can_read(0):
                return True
        except _NoDescriptorError:
            pass
        socket = self._socket or socket  # It may have connected anew.
        if not socket.wait(timeout):
            return False
        if not socket.pending():
            raise redis.ConnectionError("Connection closed by server.")
        return True

    def send_command(self, *args: Any, **options: Any) -> None:
        request = pack(args, self.encoder.encoding)
        if request is None:
            super().send_command(*args, **options)  # type: ignore[no-untyped-call]
        else:
            self.send_packed_command((request,), options.get("check_health", True))  # type: ignore[no-untyped-call]

    def pack_commands(self, commands: Any) -> list[bytes]:
        return pack_all(commands, self.encoder.encoding, self.pack_command)


class _Pool(redis.ConnectionPool):
    def reset(self) -> None:
        self._aside = Aside()
        super().reset()

    def get_connection(self, *args: Any, **options: Any) -> Any:
        connection = self._aside.take()
        if is_idle(connection):
            return connection
        if connection is not None:
            super().release(connection)
        return super().get_connection(*args, **options)

    def release(self, connection: Any) -> None:
        if not self._aside.keep(connection):
            super().release(connection)

    def disconnect(self, inuse_connections: bool = True) -> None:
        while connection := self._aside.take():
            super().release(connection)
        super().disconnect(inuse_connections)


class InProcessRedis(redis.Redis):
    """What `Server.client` returns. Its commands skip redis-py's own metrics."""

    def _execute_command(self, *args: Any, **options: Any) -> Any:
        pool = self.connection_pool
        if self.connection is not None or type(pool) is not _Pool:
            return super()._execute_command(*args, **options)  # type: ignore[no-untyped-call]
        connection = pool.get_connection()

        def attempt() -> Any:
            connection.send_command(*args, **options)
            return self.parse_response(connection, args[0], **options)  # type: ignore[no-untyped-call]

        try:
            return connection.retry.call_with_retry(attempt, connection.disconnect)
        finally:
            pool.release(connection)


def make_client(options: dict[str, Any]) -> redis.Redis:
    # Only `Redis` knows how its options become a pool, and this one would make it connect at once.
    is_single = options.pop("single_connection_client", False)
    client = InProcessRedis(**options)
    pool = client.connection_pool
    if pool.connection_class is redis.Connection:
        pool.connection_class = InProcessConnection
        if allows_shortcuts(options):
            pool.__class__ = _Pool
            pool.reset()
    if is_single:
        client.auto_close_connection_pool = False
        client = InProcessRedis(connection_pool=pool, single_connection_client=True)
        client.auto_close_connection_pool = True
    return client
