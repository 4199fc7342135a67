"""A node's connection to a Sentinel or to another node, either of which may be anything at all."""

import asyncio
from typing import Self, TypeAlias, cast

import hiredis

from respstore.base.errors import ReplyError, to_bytes, to_text
from respstore.config import ConfigError
from respstore.core.instance import Instance
from respstore.resp.reply_reader import INCOMPLETE, ReplyReader
from respstore.resp.writer import encode_request
from respstore.server.net.network import Network

Address: TypeAlias = tuple[str, int]
Answer: TypeAlias = "bytes | int | ReplyError | list[Answer] | None"

TIMEOUT_SECONDS = 2.0
# The longest reply is a ledger with a line for every slot.
_REPLY_BYTES = 8 << 20
_REPLY_ELEMENTS = 100_000
_CHUNK_BYTES = 1 << 16


class PeerError(Exception):
    """This connection is of no further use."""


# All that using a connection can raise. TimeoutError is an OSError.
FAILURES = (PeerError, OSError, ConfigError, ValueError)


class Peer:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._replies = ReplyReader(_REPLY_ELEMENTS, _REPLY_BYTES)

    @classmethod
    async def open(cls, instance: Instance, address: Address, user: str, password: str) -> Self:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            streams = await instance.service(Network).connect(address, instance.config.tls_cluster)
        peer = cls(*streams)
        try:
            if password:
                await peer.ask([b"AUTH", *(to_bytes(word) for word in (user, password) if word)])
        except BaseException:
            peer.close()
            raise
        return peer

    @classmethod
    async def open_node(cls, instance: Instance, address: Address) -> Self:
        config = instance.config
        return await cls.open(instance, address, config.masteruser, config.masterauth)

    def local_host(self) -> str | None:
        name = self._writer.get_extra_info("sockname")
        return str(name[0]) if isinstance(name, tuple) else None

    def send(self, data: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(data)

    def unsent_bytes(self) -> int:
        return 0 if self._writer.is_closing() else self._writer.transport.get_write_buffer_size()

    def close(self) -> None:
        if not self._writer.is_closing():
            self._writer.transport.abort()

    async def ask(self, request: list[bytes]) -> Answer:
        """An error in reply is a PeerError."""
        (answer,) = await self.ask_all([request])
        if isinstance(answer, ReplyError):
            raise PeerError(f"it refused {to_text(request[0])}: {answer.message[:200]}")
        return answer

    async def ask_all(self, requests: list[list[bytes]]) -> list[Answer]:
        self.send(b"".join(map(encode_request, requests)))
        async with asyncio.timeout(TIMEOUT_SECONDS):
            return [await self.read() for _ in requests]

    async def read(self) -> Answer:
        try:
            while (answer := self._replies.next_reply()) is INCOMPLETE:
                data = await self._reader.read(_CHUNK_BYTES)
                if not data:
                    raise PeerError("the connection was closed")
                self._replies.feed(data)
        except hiredis.ProtocolError as error:
            raise PeerError(str(error)) from None
        return cast(Answer, answer)


class Complaints:
    """Logs trouble with a server once, and not at each of the attempts that follow."""

    def __init__(self, instance: Instance, subject: str) -> None:
        self._host = instance.host
        self._subject = subject
        self._last = ""

    def note(self, trouble: object) -> None:
        complaint = str(trouble) or "it did not answer in time"
        if complaint != self._last:
            self._last = complaint
            self._host.log("warning", f"Trouble with {self._subject}: {complaint!r}")

    def clear(self) -> None:
        if self._last:
            self._last = ""
            self._host.log("notice", f"In touch with {self._subject}")


async def pause(signal: asyncio.Event, seconds: float) -> None:
    """Wait for the signal, but no longer than this, and lower it."""
    timer = asyncio.get_running_loop().call_later(seconds, signal.set)
    try:
        await signal.wait()
    finally:
        timer.cancel()
    signal.clear()
