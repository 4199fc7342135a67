"""redis.asyncio over a channel.

All that this needs of redis-py's insides is that `Connection._connect` leaves asyncio's streams in
`_reader` and `_writer`.
"""

import asyncio
import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import redis.asyncio

from respstore.resp.packer import pack
from respstore.server.runtime import Runtime
from respstore.testing.channel import Channel, local_server
from respstore.testing.shortcuts import Aside, allows_shortcuts, is_idle


class _Transport(asyncio.Transport):
    def __init__(self, runtime: Runtime, protocol: asyncio.Protocol) -> None:
        address = ("127.0.0.1", runtime.config.port)
        super().__init__({"peername": address, "sockname": address})
        self._loop = asyncio.get_running_loop()
        self._protocol = protocol
        self._paused = False
        self._lost = False
        self._is_writing = False
        self.channel = Channel(runtime, self._announce)
        protocol.connection_made(self)

    def write(self, data: bytes | bytearray | memoryview) -> None:
        self.writelines([data])

    def writelines(self, list_of_data: Iterable[bytes | bytearray | memoryview]) -> None:
        self._is_writing = True
        try:
            self.channel.request(b"".join(list_of_data))
        finally:
            self._is_writing = False
            self._deliver()

    def pause_reading(self) -> None:
        self._paused = True

    def resume_reading(self) -> None:
        self._paused = False
        self._announce()

    def is_closing(self) -> bool:
        return self.channel.ended

    def close(self) -> None:
        self.channel.hang_up()
        self.channel.replies.clear()
        self._announce()

    abort = close

    def _announce(self) -> None:
        if not self._is_writing:
            with suppress(RuntimeError):  # The client's loop has been closed.
                self._loop.call_soon_threadsafe(self._deliver)

    def _deliver(self) -> None:
        channel = self.channel
        while channel.replies and not (self._paused or self._lost):
            data = channel.replies.popleft()
            channel.taken_bytes += len(data)
            self._protocol.data_received(data)
        if channel.ended and not channel.replies and not self._lost:
            self._lost = True
            self._protocol.connection_lost(None)


class AsyncInProcessConnection(redis.asyncio.Connection):
    """Reaches a `Server` of this process with no socket, and any other address by TCP."""

    channel: Channel | None = None
    loop: asyncio.AbstractEventLoop | None = None
    # At least this many replies have come and are unread. Reading one needs no timer.
    ready_replies = 0

    def pack_command(self, *args: Any) -> list[bytes]:
        request = pack(args, self.encoder.encoding)
        return super().pack_command(*args) if request is None else [request]

    async def send_packed_command(self, command: Any, check_health: bool = True) -> None:
        # Each command yields, as over a socket, or a loop that polls would starve other tasks.
        await asyncio.sleep(0)
        channel, writer = self.channel, self._writer
        is_plain = isinstance(command, list) and not self.health_check_interval
        if channel is None or writer is None or not (is_plain and channel.is_idle()):
            await super().send_packed_command(command, check_health)
            return
        taken_bytes = channel.taken_bytes
        try:
            writer.writelines(command)
        except OSError as error:
            await self.disconnect(nowait=True)
            raise redis.ConnectionError(f"Error while writing: {error}") from error
        if channel.taken_bytes > taken_bytes and not channel.is_blocked():
            self.ready_replies += 1

    async def read_response(self, *args: Any, **options: Any) -> Any:
        if self.ready_replies:
            self.ready_replies -= 1
            if self.socket_timeout and not args:
                options.setdefault("timeout", math.inf)
        return await super().read_response(*args, **options)

    def __del__(self, *args: Any) -> None:
        # redis-py warns of an open socket here. A channel needs no loop to close, so no warning.
        writer = getattr(self, "_writer", None)
        if writer is not None and isinstance(writer.transport, _Transport):
            writer.close()
        else:
            super().__del__(*args)

    async def _connect(self) -> None:
        self.ready_replies = 0
        runtime = local_server(self.host, self.port)
        if runtime is None:
            self.channel = None
            await super()._connect()  # type: ignore[no-untyped-call]
            return
        reader = asyncio.StreamReader()
        protocol = asyncio.StreamReaderProtocol(reader)
        transport = _Transport(runtime, protocol)
        self.channel = transport.channel
        self.loop = asyncio.get_running_loop()
        self._reader = reader
        self._writer = asyncio.StreamWriter(transport, protocol, reader, self.loop)


class _Pool(redis.asyncio.ConnectionPool):
    def reset(self) -> None:
        self._aside = Aside()
        super().reset()  # type: ignore[no-untyped-call]

    async def get_connection(self, *args: Any, **options: Any) -> Any:
        connection = self._aside.take()
        if is_idle(connection) and connection.loop is asyncio.get_running_loop():
            return connection
        if connection is not None:
            await connection.disconnect(nowait=True)
            await super().release(connection)
        return await super().get_connection(*args, **options)  # type: ignore[no-untyped-call]

    async def release(self, connection: Any) -> None:
        if getattr(connection, "ready_replies", 0) or not self._aside.keep(connection):
            await super().release(connection)

    async def disconnect(self, inuse_connections: bool = True) -> None:
        while connection := self._aside.take():
            await super().release(connection)
        await super().disconnect(inuse_connections)


def make_client(options: dict[str, Any]) -> redis.asyncio.Redis:
    client = redis.asyncio.Redis(**options)
    pool = client.connection_pool
    if pool.connection_class is redis.asyncio.Connection:
        pool.connection_class = AsyncInProcessConnection
        if allows_shortcuts(options):
            pool.__class__ = _Pool
            pool.reset()  # type: ignore[no-untyped-call]
    return client
