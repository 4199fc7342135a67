"""Who may connect, and who has stayed too long."""

import asyncio
import socket
from asyncio.tasks import sleep  # An embedded server must not meet a mock of `asyncio.sleep`.
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Protocol, cast

from respstore.core.hooks import Service
from respstore.core.session import NORMAL, Session
from respstore.engine import Engine
from respstore.server.net.connection import Connection, Reads
from respstore.server.net.sockets import address_text, keep_alive

if TYPE_CHECKING:
    from ssl import SSLContext

# A closed session's last replies are dropped once the client has taken none for this long.
LINGER_MS = 60_000
_ROUND_MS = 1000
IDLE_CLOSED_PER_TICK = 250

TOO_MANY_CLIENTS = b"-ERR max number of clients reached\r\n"
_PROTECTED = (
    b"-DENIED Redis is running in protected mode: the default user has no password, so only "
    b"connections from the loopback interface are accepted. Set a password with 'requirepass' or "
    b"an ACL rule or, if the network is trusted, set 'protected-mode no'.\r\n"
)


def is_loopback(address: str) -> bool:
    return address.startswith(("127.", "[::1]:"))


class Droppable(Protocol):
    def hang_up(self) -> None: ...


class Clients(Service):
    def __init__(self, engine: Engine, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(engine.instance)
        self.connections: set[Connection] = set()
        self.http_connections: set[Droppable] = set()
        self.engine = engine
        self._reads = Reads(engine, loop)
        self._loop = loop
        self._adoptions: set[asyncio.Task[Any]] = set()
        # For each closed session with replies unsent: how many bytes, and since when.
        self._lingering: dict[Connection, tuple[int, int]] = {}
        self._next_round_ms = 0
        # Sessions that were found idle and are yet to be closed.
        self._idle: list[Session] = []
        engine.instance.provide(Clients, self)

    def welcome(self, client: socket.socket, tls_context: "SSLContext | None") -> None:
        try:
            client.setblocking(False)
            local_address = address = address_text(client.getsockname())
            is_local = client.family not in (socket.AF_INET, socket.AF_INET6)
            if not is_local:
                address = address_text(client.getpeername())
                is_local = is_loopback(address)
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if self.instance.config.tcp_keepalive:
                    keep_alive(client, self.instance.config.tcp_keepalive)
        except OSError:
            client.close()  # It has left already.
            return
        refusal = self.refusal(is_local)
        if refusal is not None:
            with client, suppress(OSError):
                if tls_context is None:
                    client.send(refusal)
                    # Closing with a request unread would reset the connection, and lose the reason.
                    client.recv(1 << 16)
            return
        tls = None
        if tls_context is not None:
            from respstore.server.net.tls import TlsLayer

            tls = TlsLayer(tls_context)
        connection = Connection(self._reads, client, tls, self.connections)
        session = connection.session = self.engine.connect(connection)
        session.address = address
        session.local_address = local_address
        session.descriptor = client.fileno()
        self.instance.host.log("verbose", f"Accepted {address}")
        adoption = self._loop.create_task(self._adopt(connection))
        self._adoptions.add(adoption)
        adoption.add_done_callback(self._adoptions.discard)

    def refusal(self, is_local: bool) -> bytes | None:
        """Why one more client cannot be served, if it cannot."""
        instance = self.instance
        if len(instance.sessions) + len(self._lingering) >= instance.config.maxclients:
            refusal = TOO_MANY_CLIENTS
        elif is_local or not instance.config.protected_mode or instance.permissions.needs_login():
            return None
        else:
            refusal = _PROTECTED
        instance.stats.rejected_connections += 1
        return refusal

    def drop_all(self) -> None:
        for session in list(self.instance.sessions.values()):
            session.kill()
        for connection in self.connections:
            connection.abort()
        for each in self.http_connections:
            each.hang_up()

    async def wait_closed(self) -> None:
        if self._adoptions:
            await asyncio.wait(self._adoptions)
        while self.connections or self.http_connections:
            await sleep(0)

    def tick(self) -> bool:
        now_ms = self.instance.clock.monotonic_ms()
        if now_ms >= self._next_round_ms:
            self._next_round_ms = now_ms + _ROUND_MS
            if self.instance.config.timeout:
                self._idle = list(filter(self._is_idle, self.instance.sessions.values()))
            self._watch_slow_readers(now_ms)
        for session in filter(self._is_idle, self._idle[-IDLE_CLOSED_PER_TICK:]):
            self.instance.host.log("verbose", f"Closing idle client {session.address}")
            self.instance.disconnect(session)
            session.output.link.close()
        del self._idle[-IDLE_CLOSED_PER_TICK:]
        return len(self._idle) > 0

    async def _adopt(self, connection: Connection) -> None:
        protocol = cast(asyncio.Protocol, connection)
        try:
            await self._loop.connect_accepted_socket(lambda: protocol, connection.socket)
        except OSError:
            connection.destroy()

    def _is_idle(self, session: Session) -> bool:
        if session.role != NORMAL or session.subscribed or session.waiter or session.output.held:
            return False
        idle_ms = self.instance.keyspace.now_ms - session.active_ms
        return not session.closed and 0 < self.instance.config.timeout * 1000 < idle_ms

    def _watch_slow_readers(self, now_ms: int) -> None:
        lingering = {}
        for connection in self.connections:
            unsent_bytes = connection.buffered_bytes()
            if not unsent_bytes:
                continue
            if not connection.ended and connection.session is not None:
                connection.session.enforce_output_limit()
                continue
            earlier_bytes, since_ms = self._lingering.get(connection, (0, 0))
            if unsent_bytes != earlier_bytes:
                since_ms = now_ms
            if now_ms - since_ms < LINGER_MS:
                lingering[connection] = (unsent_bytes, since_ms)
            else:
                connection.abort()
        self._lingering = lingering
