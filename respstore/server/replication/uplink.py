"""A replica's connection to its primary: opening it, the greeting, and reading what comes."""

import asyncio
from typing import Self

from respstore.base.errors import ReplyError, to_bytes, to_text
from respstore.base.numbers import format_int, parse_int
from respstore.config import Config
from respstore.core.host import Link
from respstore.core.instance import Instance
from respstore.resp.line_replies import LineReply, parse_line_reply
from respstore.resp.writer import encode_request
from respstore.server.net.network import READ_BYTES, Network
from respstore.server.net.sockets import address_text
from respstore.services.replication.state import STORES_CAPABILITY, HostAndPort, Replication

_MARK_BYTES = 40
_NEWEST_VALKEY_READ = b"9.1.0"
# Refusals of PING that only say that a login comes first.
_LOGIN_FIRST = ("NOAUTH", "NOPERM")


class LinkError(Exception):
    """This connection is of no further use."""


class Uplink(Link):
    def __init__(
        self, instance: Instance, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._instance = instance
        self._replication = instance.service(Replication)
        self._status = self._replication.link
        self._reader = reader
        self._writer = writer
        self._abort_reason = "the connection was closed"
        self.address = address_text(writer.get_extra_info("peername") or "")
        self.local_address = address_text(writer.get_extra_info("sockname") or "")
        connection = writer.get_extra_info("socket")
        self.descriptor: int = -1 if connection is None else connection.fileno()
        # True if the primary did not know a part of the greeting that only respstore knows.
        self.may_lack_stores = False
        self.heard()

    @classmethod
    async def open(cls, instance: Instance, address: HostAndPort) -> Self:
        config = instance.config
        async with asyncio.timeout(config.repl_timeout):
            reader, writer = await instance.service(Network).connect(
                address, config.tls_replication
            )
        return cls(instance, reader, writer)

    # Link

    def send(self, data: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(data)

    def buffered_bytes(self) -> int:
        return 0 if self._writer.is_closing() else self._writer.transport.get_write_buffer_size()

    def close(self) -> None:
        self.abort()

    def abort(self) -> None:
        if not self._writer.is_closing():
            self._writer.transport.abort()

    # The greeting

    async def greet(self) -> None:
        config = self._instance.config
        answer = await self.ask(b"PING")
        if isinstance(answer, ReplyError) and not answer.message.startswith(_LOGIN_FIRST):
            raise LinkError(f"it answered PING with -{answer.message}")
        if config.masterauth:
            login = [to_bytes(word) for word in (config.masteruser, config.masterauth) if word]
            answer = await self.ask(b"AUTH", *login)
            if isinstance(answer, ReplyError):
                raise LinkError(f"it refused `masterauth`: -{answer.message}")
        # A primary that does not know one of these can still be followed.
        await self.ask(b"REPLCONF", b"listening-port", format_int(_announced_port(config)))
        if config.replica_announce_ip:
            await self.ask(b"REPLCONF", b"ip-address", to_bytes(config.replica_announce_ip))
        await self.ask(b"REPLCONF", b"capa", b"eof", b"capa", b"psync2", b"capa", STORES_CAPABILITY)
        # Valkey 9 sends hashes with TTLs only to a replica that says it can read them.
        await self.ask(b"REPLCONF", b"version", _NEWEST_VALKEY_READ)
        keyspace = self._instance.keyspace
        if keyspace.locks.tokens.ceiling or keyspace.named:
            ceiling = format_int(keyspace.locks.tokens.ceiling)
            answer = await self.ask(b"REPLCONF", b"token-ceiling", ceiling)
            self.may_lack_stores = isinstance(answer, ReplyError) or answer.text != "OK"

    async def ask(self, *words: bytes) -> LineReply:
        self.send(encode_request(list(words)))
        line = await self._read_line()
        answer = parse_line_reply(line + b"\r\n")
        if answer is None:
            raise LinkError(f"it answered {to_text(words[0])} with {to_text(line[:200])}")
        return answer

    # Reading

    async def read(self, most_bytes: int = READ_BYTES) -> bytes:
        data = await self._reader.read(most_bytes)
        if not data:
            raise LinkError(self._abort_reason)
        self.heard()
        self._replication.counters["total_net_repl_input_bytes"] += len(data)
        return data

    async def read_snapshot(self, snapshot: bytearray) -> None:
        """It is held in memory, because it may have transient entries."""
        header = await self._read_line()
        mark = header[5:] if header.startswith(b"$EOF:") else b""
        size = parse_int(header[1:]) if header.startswith(b"$") else None
        if len(mark) == _MARK_BYTES:
            while not snapshot.endswith(mark):
                await self._read_into(snapshot, READ_BYTES)
            del snapshot[-_MARK_BYTES:]
        elif size is not None and size > 0:
            self._status.snapshot_bytes = size
            while len(snapshot) < size:
                await self._read_into(snapshot, min(size - len(snapshot), READ_BYTES))
        else:
            raise LinkError(f"it sent {header[:200]!r} in place of a snapshot")

    def heard(self) -> None:
        self._status.heard_at = self._instance.clock.stopwatch()

    def abort_if_silent(self) -> None:
        silent_seconds = self._instance.clock.stopwatch() - self._status.heard_at
        if silent_seconds > self._instance.config.repl_timeout:
            self._abort_reason = "it was silent for longer than `repl-timeout`"
            self.abort()

    async def _read_into(self, snapshot: bytearray, most_bytes: int) -> None:
        snapshot += await self.read(most_bytes)
        self._status.received_snapshot_bytes = len(snapshot)

    async def _read_line(self) -> bytes:
        """A primary that is busy sends empty lines."""
        while True:
            try:
                line = await self._reader.readline()
            except ValueError:
                raise LinkError("it does not speak Redis's protocol") from None
            if not line.endswith(b"\n"):
                raise LinkError(self._abort_reason)
            self.heard()
            if line.strip():
                return line.rstrip(b"\r\n")


def _announced_port(config: Config) -> int:
    tls_port = config.tls_port if config.tls_replication else 0
    return config.replica_announce_port or tls_port or config.port
