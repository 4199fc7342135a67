"""MIGRATE's connections. They block the server, as Redis's do, which makes a move atomic."""

import selectors
import socket
from contextlib import suppress
from typing import NamedTuple

from librt.strings import BytesWriter

from respstore.base.errors import ReplyError
from respstore.base.limits import INLINE_REQUEST_BYTES
from respstore.config import Config, ConfigError
from respstore.core.instance import Instance
from respstore.resp.line_replies import LineReply, parse_line_reply
from respstore.resp.writer import write_request
from respstore.services.cluster.peers import CANNOT_CONNECT, Peers

_IDLE_MS = 10_000
_MOST_CONNECTIONS = 64
_LONGEST_TIMEOUT_MS = 86_400_000
_SEND_BYTES = 1 << 16


class _Idle(NamedTuple):
    connection: socket.socket
    since_ms: int


class SocketPeers(Peers):
    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self._idle: dict[tuple[object, ...], _Idle] = {}
        instance.provide(Peers, self)

    def exchange(
        self,
        address: tuple[str, int],
        login: list[bytes],
        requests: list[list[bytes]],
        timeout_ms: int,
    ) -> list[LineReply]:
        config = self.instance.config
        name = (*address, config.tls_cluster, *login)
        timeout_seconds = min(timeout_ms, _LONGEST_TIMEOUT_MS) / 1000
        connection = self._reuse(name) or _connect(address, timeout_seconds, config)
        connection.settimeout(timeout_seconds)
        _send(connection, requests)
        replies = _read_replies(connection, len(requests))
        if len(replies) == len(requests) and len(self._idle) < _MOST_CONNECTIONS:
            self._idle[name] = _Idle(connection, self.instance.clock.monotonic_ms())
        else:
            connection.close()
        return replies

    def tick(self) -> bool:
        if self._idle:
            self._close_idle_since(self.instance.clock.monotonic_ms() - _IDLE_MS)
        return False

    def close(self) -> None:
        self._close_idle_since(self.instance.clock.monotonic_ms())

    def info(self, section: str) -> dict[str, object]:
        return {"migrate_cached_sockets": len(self._idle)} if section == "stats" else {}

    def _close_idle_since(self, time_ms: int) -> None:
        for name in [name for name, idle in self._idle.items() if idle.since_ms <= time_ms]:
            self._idle.pop(name).connection.close()

    def _reuse(self, name: tuple[object, ...]) -> socket.socket | None:
        idle = self._idle.pop(name, None)
        if idle is None:
            return None
        with selectors.DefaultSelector() as selector:
            selector.register(idle.connection, selectors.EVENT_READ)
            if not selector.select(0):
                return idle.connection  # Open and silent, as it should be.
        idle.connection.close()
        return None


def _connect(address: tuple[str, int], timeout_seconds: float, config: Config) -> socket.socket:
    context = None
    try:
        if config.tls_cluster:
            from respstore.server.net.tls import client_context

            context = client_context(config)
        connection = socket.create_connection(address, timeout_seconds)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection if context is None else context.wrap_socket(connection)
    except ConfigError as error:
        raise ReplyError(f"IOERR cannot connect with TLS: {error}") from None
    except (OSError, ValueError, TypeError):
        raise ReplyError(CANNOT_CONNECT) from None


def _send(connection: socket.socket, requests: list[list[bytes]]) -> None:
    out = BytesWriter()
    for request in requests:
        write_request(out, request)
    data = memoryview(out.getvalue())
    try:
        # The timeout is for each pause, however long the whole takes.
        for start in range(0, len(data), _SEND_BYTES):
            connection.sendall(data[start : start + _SEND_BYTES])
    except OSError:
        connection.close()
        raise ReplyError("IOERR error or timeout writing to target instance") from None


def _read_replies(connection: socket.socket, count: int) -> list[LineReply]:
    replies: list[LineReply] = []
    with connection.makefile("rb") as stream, suppress(OSError):
        while len(replies) < count:
            reply = parse_line_reply(stream.readline(INLINE_REQUEST_BYTES))
            if reply is None:
                break
            replies.append(reply)
    return replies
