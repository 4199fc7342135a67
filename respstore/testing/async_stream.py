"""A channel that looks like asyncio's streams to redis-py and valkey-py."""

import asyncio
import math
import types
from collections.abc import Generator, Iterable
from contextlib import suppress
from typing import Any

from respstore.resp.client_replies import reader_of
from respstore.resp.packer import pack
from respstore.testing.binding import BoundConnection
from respstore.testing.channel import Channel
from respstore.testing.direct import pack_pipeline
from respstore.testing.embedded import Embedded
from respstore.testing.runtime import EmbeddedRuntime


class _Transport(asyncio.Transport):
    def __init__(self, runtime: EmbeddedRuntime, protocol: asyncio.Protocol) -> None:
        address = ("127.0.0.1", runtime.config.port)
        super().__init__({"peername": address, "sockname": address})
        self._loop = asyncio.get_running_loop()
        self._protocol = protocol
        self._paused = False
        self._lost = False
        self.channel = Channel(runtime, self._announce, waits_elsewhere=True)
        protocol.connection_made(self)

    def write(self, data: bytes | bytearray | memoryview) -> None:
        self.writelines([data])

    def writelines(self, list_of_data: Iterable[bytes | bytearray | memoryview]) -> None:
        try:
            self.channel.exchange(b"".join(list_of_data))
        finally:
            self.deliver()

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

    def move_to(self, loop: asyncio.AbstractEventLoop) -> None:
        """Whatever was announced to the loop before may never have been delivered."""
        self._loop = loop
        self.deliver()

    def _announce(self) -> None:
        with suppress(RuntimeError):  # The client's loop has been closed.
            self._loop.call_soon_threadsafe(self.deliver)

    def deliver(self) -> None:
        channel = self.channel
        while channel.replies and not (self._paused or self._lost):
            self._protocol.data_received(channel.take())
        if channel.ended and not channel.replies and not self._lost:
            self._lost = True
            self._protocol.connection_lost(None)


async def open_streams(connection: Any, embedded: Embedded) -> None:
    """What the connection's `_connect` does."""
    connection.channel = None
    connection.loop = loop = asyncio.get_running_loop()
    if embedded.is_parents:
        reader, writer = await asyncio.open_connection(embedded.host(), embedded.port())
    else:
        reader = asyncio.StreamReader()
        protocol = asyncio.StreamReaderProtocol(reader)
        transport = _Transport(embedded.runtime_for_client(), protocol)
        writer = _Writer(transport, protocol, reader, loop)
        connection.channel, connection.deliver = transport.channel, transport.deliver
    connection._reader, connection._writer = reader, writer


class _Writer(asyncio.StreamWriter):
    def __del__(self, *args: object) -> None:
        """asyncio would warn of an open socket. A channel needs no loop to close."""
        self.close()


def is_stale(connection: Any) -> bool:
    """Whether its channel has been closed by the server, or belongs to another event loop."""
    channel = getattr(connection, "channel", None)
    if channel is None or not connection.is_connected:
        return False
    return bool(channel.ended or connection.loop is not asyncio.get_running_loop())


@types.coroutine
def let_others_run() -> Generator[None, None, None]:
    """As `asyncio.sleep(0)`, which the test may have replaced with a mock.

    Each command yields, as over a socket, or a loop that polls would starve other tasks.
    """
    yield


class AsyncConnection(BoundConnection):
    connection_error: type[Exception]
    loop: asyncio.AbstractEventLoop | None = None
    # At least this many replies have come and are unread. Reading one needs no timer.
    ready_replies = 0

    encoder: Any
    health_check_interval: Any
    socket_timeout: Any
    disconnect: Any
    _reader: Any
    _writer: Any

    async def connect(self) -> None:
        if is_stale(self):
            await self.disconnect(nowait=True)
        await super().connect()  # type: ignore[misc]

    def pack_command(self, *args: Any) -> list[bytes]:
        request = pack(args, self.encoder.encoding)
        return super().pack_command(*args) if request is None else [request]  # type: ignore[misc]

    def pack_commands(self, commands: Any) -> list[bytes]:
        return pack_pipeline(self, commands)

    async def send_packed_command(self, command: Any, check_health: bool = True) -> None:
        await let_others_run()
        channel, writer = self.channel, self._writer
        is_plain = isinstance(command, list) and not self.health_check_interval
        if channel is None or writer is None or not (is_plain and channel.is_idle()):
            await super().send_packed_command(command, check_health)  # type: ignore[misc]
            return
        taken_bytes = channel.taken_bytes
        try:
            writer.writelines(command)
        except BaseException as error:
            await self.disconnect(nowait=True)
            if isinstance(error, BrokenPipeError):
                raise self.connection_error(f"Error while writing: {error}") from error
            raise
        self.note_reply(channel, taken_bytes)

    def note_reply(self, channel: Channel, taken_bytes_before: int) -> None:
        if channel.taken_bytes > taken_bytes_before and not channel.is_blocked():
            self.ready_replies += 1

    async def read_response(self, *args: Any, **options: Any) -> Any:
        if self.channel is not None and self.loop is not asyncio.get_running_loop():
            self._move_to_this_loop()
        if self.ready_replies:
            self.ready_replies -= 1
            if self.socket_timeout and not args:
                options.setdefault("timeout", math.inf)
        elif self.channel is not None and self.channel.runtime.outage:
            raise self.connection_error(self.channel.runtime.outage)
        elif not args and self.channel is not None and self._needs_no_timer(self.channel):
            options.setdefault("timeout", math.inf)
        return await super().read_response(*args, **options)  # type: ignore[misc]

    def _needs_no_timer(self, channel: Channel) -> bool:
        """Setting a timer for each of a pipeline's replies would take longer than reading them."""
        if channel.expects_news():
            return self.is_patient and channel.is_blocked()
        reader = reader_of(self)
        return bool(self.socket_timeout) and reader is not None and reader.has_data()

    def _move_to_this_loop(self) -> None:
        """A fixture may subscribe in one event loop, and its test read in another."""
        if self._writer is not None:
            self.loop = self._reader._loop = asyncio.get_running_loop()
            self._writer.transport.move_to(self.loop)

    def __del__(self, *args: Any) -> None:
        # The library warns of an open socket here, and a channel is none.
        if self.channel is not None:
            self.channel.hang_up()
        elif finalize := getattr(super(), "__del__", None):  # redis-py 4 has none.
            finalize(*args)

    async def _connect(self) -> None:
        self.ready_replies = 0
        await open_streams(self, self.find_server())
