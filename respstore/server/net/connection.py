"""One client's socket, joined to its session. Every request and reply passes through here.

A connection has its session from the moment it is accepted, and its transport a turn of the loop
later. While a script keeps the loop from turning, it is read by `read_directly`, and one that has
no transport yet writes to its socket.

A connection that uses up its share of time is "behind". Its socket is not read until the requests
that it has left have run, a share at a time, so the client is slowed by TCP and not buffered here.
"""

import asyncio
import socket
from collections import deque
from typing import TYPE_CHECKING, Final, final

from respstore.base.limits import SHARE_SECONDS
from respstore.core.host import Link
from respstore.core.session import Session
from respstore.engine import Engine

if TYPE_CHECKING:
    from respstore.server.net.tls import TlsLayer

_READ_BYTES: Final = 64 * 1024
# Closing a socket and ending its session take about 15 microseconds.
DEPARTURES_PER_TURN: Final = 200


@final
class Reads:
    """Hands reads to the engine, and has their replies sent together at the end of the loop's turn.

    Waking a client costs more than a command does. One that gets many replies in a row wakes once.
    """

    def __init__(self, engine: Engine, loop: asyncio.AbstractEventLoop) -> None:
        self.engine = engine
        self._call_soon = loop.call_soon
        self._is_ending = False
        self._last_client_id = 0
        self._behind: deque[Connection] = deque()
        self._is_catching_up = False
        self._departures_in_turn = 0
        self._departing: deque[Connection] = deque()

    def hand_over(self, session: Session, data: bytes) -> None:
        # A client that is alone has nobody to wait for, and a busy loop has no end of turn.
        is_alone = session.id == self._last_client_id and not self._is_ending
        self._last_client_id = session.id
        if is_alone or self.engine.keyspace.execution.interrupted:
            self.engine.receive(session, data)
            return
        if not self._is_ending:
            self._is_ending = True
            self._call_soon(self._end_turn)
        self.engine.take(session, data)

    def _end_turn(self) -> None:
        self._is_ending = False
        for service in self.engine.instance.drains:
            service.turn_ended()
        self.engine.finish()

    def queue(self, connection: "Connection") -> None:
        """Call its `catch_up` in a later turn, after those that fell behind before it."""
        self._behind.append(connection)
        if not self._is_catching_up:
            self._is_catching_up = True
            self._call_soon(self._catch_up)

    def _catch_up(self) -> None:
        """However many connections are behind, together they get about one share in each turn."""
        clock = self.engine.instance.clock
        try:
            # Replies to the other clients' requests must not wait for this share too.
            self.engine.finish()
            ends_at = clock.stopwatch() + SHARE_SECONDS
            for _ in range(len(self._behind)):
                self._behind.popleft().catch_up()
                if clock.stopwatch() > ends_at:
                    break
        finally:
            self._is_catching_up = len(self._behind) > 0
            if self._is_catching_up:
                self._call_soon(self._catch_up)

    def puts_off_departure(self, connection: "Connection", session: Session) -> bool:
        """For a client that has left. True promises a call of `depart` in a later turn."""
        if self.engine.keyspace.execution.interrupted:
            return False
        self._departures_in_turn += 1
        if self._departures_in_turn == 1:
            self._call_soon(self._see_off)
        if self._departures_in_turn <= DEPARTURES_PER_TURN:
            return False
        # Meanwhile it must not take an element or a lock that nobody would receive.
        session.stop_waiting()
        session.closing = True
        self._departing.append(connection)
        return True

    def _see_off(self) -> None:
        try:
            for _ in range(min(len(self._departing), DEPARTURES_PER_TURN)):
                self._departing.popleft().depart()
        finally:
            self._departures_in_turn = DEPARTURES_PER_TURN if self._departing else 0
            if self._departing:
                self._call_soon(self._see_off)


@final
class Connection(Link):
    def __init__(
        self,
        reads: Reads,
        client_socket: socket.socket,
        tls: "TlsLayer | None",
        registry: "set[Connection]",
    ) -> None:
        self.socket = client_socket
        # None once the socket is closed, which leaves no cycle for the collector.
        self.session: Session | None = None
        # Nothing more will be sent or read.
        self.ended = False
        self.is_behind = False
        # The client hung up, or the socket failed, while the connection was behind.
        self._has_left = False
        self._is_lost = False
        self._long_reads_seconds = 0.0
        self._reads = reads
        self._engine = reads.engine
        self._tls = tls
        self._registry = registry
        self._transport: asyncio.Transport | None = None
        self._unsent = b""
        registry.add(self)

    # asyncio's Protocol

    def connection_made(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        # With any higher mark, some versions of uvloop keep a write for the end of the turn.
        transport.set_write_buffer_limits(0, 0)
        unsent = self._unsent
        self._unsent = b""
        self._write(unsent)
        if self.ended:
            transport.close()

    def data_received(self, data: bytes) -> None:
        session = self.session
        if session is None:
            return
        if len(data) <= _READ_BYTES:
            self._receive(session, data)
            return
        # uvloop reads again in the same turn for as long as reads fill its buffer, up to 32 times.
        # Each read starts a share of its own, so those must be added up here.
        clock = self._engine.instance.clock
        started = clock.stopwatch()
        self._receive(session, data)
        self._long_reads_seconds += clock.stopwatch() - started
        if self._long_reads_seconds > SHARE_SECONDS:
            self._long_reads_seconds = 0.0
            self.wait_for_turn()

    def eof_received(self) -> bool:
        """The client may still be reading, so it gets the replies that it has earned."""
        session = self.session
        if self.is_behind and not self._engine.keyspace.execution.interrupted:
            self._has_left = True
        elif session is not None and not session.closed:
            self._depart_in_turn(session)
        return True

    def connection_lost(self, error: BaseException | None) -> None:
        self.ended = self._is_lost = True
        self._transport = None
        self._registry.discard(self)
        # Requests that were read still run, as a client need not stay for their replies.
        if not self.is_behind and self.session is not None:
            self._depart_in_turn(self.session)

    def pause_writing(self) -> None:
        """Reading goes on: a client may send a whole pipeline before it reads any reply."""

    def resume_writing(self) -> None:
        pass

    # Link

    def send(self, data: bytes) -> None:
        if not self.ended:
            self._write(data if self._tls is None else self._tls.encrypt(data))

    def buffered_bytes(self) -> int:
        if self._transport is None:
            return len(self._unsent)
        return self._transport.get_write_buffer_size()

    def has_turns(self) -> bool:
        return True

    def wait_for_turn(self) -> bool:
        if not self.is_behind:
            self.is_behind = True
            self._reads.queue(self)
            if self._transport is not None and not self._transport.is_closing():
                self._transport.pause_reading()
        return True

    def close(self) -> None:
        if self.ended:
            return
        self.ended = True
        if self._tls is not None:
            self._write(self._tls.farewell())
        if not self.buffered_bytes():
            self._hang_up()
        if self._transport is not None:
            self._transport.close()

    def abort(self) -> None:
        self.ended = True
        self._unsent = b""
        self._hang_up()
        if self._transport is not None:
            self._transport.abort()

    # Taking turns

    def catch_up(self) -> None:
        self.is_behind = False
        try:
            self.run_buffered()
        finally:
            if not self.is_behind:
                self._read_on()

    def run_buffered(self) -> None:
        if self.session is not None and not self.session.closing:
            self._engine.resume(self.session)

    def _read_on(self) -> None:
        if self._is_lost:
            self.depart()
        elif self._has_left:
            self.eof_received()
        elif self._transport is not None and not self._transport.is_closing():
            self._transport.resume_reading()

    def _depart_in_turn(self, session: Session) -> None:
        if session.closed or not self._reads.puts_off_departure(self, session):
            self.depart()

    def depart(self) -> None:
        """End the session of a client that has finished sending, or whose socket is closed."""
        session = self.session
        if session is None:
            return
        if self._is_lost:
            self.session = None
            self._engine.disconnect(session)
        elif not session.closed:
            self._engine.begin()
            # It may as well be gone, and must not take an element that nobody would receive.
            session.stop_waiting()
            session.close_after_reply()
            self._engine.finish()

    # Without the loop

    def read_directly(self) -> None:
        try:
            data = self.socket.recv(_READ_BYTES)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if data:
            self.data_received(data)
        else:
            self.eof_received()

    def destroy(self) -> None:
        """Close the socket, with a transport or without."""
        if self._transport is None:
            self.socket.close()
            self.connection_lost(None)
        else:
            self.abort()

    def _hang_up(self) -> None:
        """Tell the client now. The loop closes the socket later, and a fork may hold a copy."""
        try:
            self.socket.shutdown(socket.SHUT_WR)
        except OSError:
            pass

    def _write(self, data: bytes) -> None:
        transport = self._transport
        if transport is None:
            self._unsent += data
            try:
                self._unsent = self._unsent[self.socket.send(self._unsent) :]
            except OSError:
                pass  # The transport will try again, and report a lasting failure.
        elif not transport.is_closing():
            transport.write(data)

    def _receive(self, session: Session, data: bytes) -> None:
        if self._tls is None:
            self._reads.hand_over(session, data)
        else:
            self._receive_encrypted(session, self._tls, data)

    def _receive_encrypted(self, session: Session, tls: "TlsLayer", data: bytes) -> None:
        plain = tls.decrypt(data)
        self._write(tls.outgoing())
        if plain:
            self._reads.hand_over(session, plain)
        if tls.failure is not None:
            session.instance.host.log("verbose", f"TLS error from {session.address}: {tls.failure}")
        if tls.ended:
            self.eof_received()
