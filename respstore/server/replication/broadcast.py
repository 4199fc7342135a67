"""This server's side of the links from its replicas.

A primary's stream is its journal. A replica passes on its primary's bytes unchanged, so an offset
means the same all along a chain. Either way every byte goes through `send`, which adds it to the
history, and every replica gets all of them in order or is cut off.
"""

import asyncio
import socket
from contextlib import suppress

from respstore.core.failures import halt
from respstore.core.hooks import PAUSE_RANK, Service
from respstore.core.instance import Instance
from respstore.core.session import REPLICA, Session
from respstore.engine import Engine
from respstore.keyspace.journal import Feed
from respstore.resp.writer import encode_request
from respstore.server.net.connection import Connection
from respstore.server.replication.full_sync import FullSync
from respstore.services.clients.client_list import dismiss
from respstore.services.replication.history import new_id
from respstore.services.replication.state import ONLINE, PREPARING, Replica, Replication

_PING = encode_request([b"PING"])
_QUESTION = encode_request([b"REPLCONF", b"GETACK", b"*"])


def is_paused(instance: Instance) -> bool:
    return any(gate.rank == PAUSE_RANK for gate in instance.gates)


class Broadcast(Service):
    def __init__(self, engine: Engine, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(engine.instance)
        self._engine = engine
        self._loop = loop
        self._replication = engine.instance.service(Replication)
        self._history = self._replication.history
        self._journal = engine.keyspace.journal
        self._syncs: dict[Replica, FullSync] = {}
        # How much each replica had sent a second ago. One that is loading sends only newlines.
        self._heard_bytes: dict[Replica, int] = {}
        self._flush_is_due = False
        self._question_is_due = False
        self._seconds_since_ping = 0
        self._seconds_alone = 0
        engine.instance.provide(Broadcast, self)

    # The stream

    def start_journal(self) -> None:
        """Make this server's own writes the stream, from where the history ends."""
        if self._history.backlog is None:
            self._history.begin(new_id(), self._history.offset)
        if self._journal.replicas is None:
            self._journal.connect_replicas(Feed(True))
            self._replication.written_offset = self._history.offset
            self._seconds_alone = 0
            self.instance.set_drain(self, True)

    def stop_journal(self) -> None:
        self.flush()
        self._journal.connect_replicas(None)
        self.instance.set_drain(self, False)

    def flush(self) -> None:
        """Call this between commands only."""
        feed = self._journal.replicas
        if feed is None:
            return
        try:
            if feed.pending_bytes():
                self.send(feed.take())
                self._replication.written_offset = self._history.offset
        except Exception as failure:
            halt(self.instance, "taking effects for the replicas", failure)
        if self._question_is_due:
            self._question_is_due = False
            self.send(_QUESTION)

    def send(self, data: bytes) -> None:
        try:
            self._history.append(data, self.instance.config.repl_backlog_size)
            for replica in self._replication.replicas.values():
                sync = self._syncs.get(replica)
                if sync is None or sync.is_over:
                    self._replication.push(replica, data)
                else:
                    sync.keep(data)
        except Exception as failure:
            # The backlog or a replica would go on with a gap that no offset shows.
            halt(self.instance, "feeding the replicas", failure)

    def ask_for_acknowledgements(self) -> None:
        self._question_is_due = True
        self._flush_soon()

    def drain(self) -> None:
        feed = self._journal.replicas
        if not self._flush_is_due and feed is not None and feed.pending_bytes():
            self._flush_soon()

    def _flush_soon(self) -> None:
        """One write to each replica then serves all the clients of this turn of the loop."""
        if not self._flush_is_due:
            self._flush_is_due = True
            self._loop.call_soon(self._flush_now)

    def _flush_now(self) -> None:
        self._flush_is_due = False
        self._engine.begin()
        self.flush()
        self._engine.finish()

    # Replicas

    def serve(self, replica: Replica, history_id: str | None, next_byte: int) -> None:
        session = replica.session
        self.flush()
        session.role = REPLICA
        session.replies_off = True
        replica.acknowledges = history_id is not None
        replica.heard_at = self.instance.clock.stopwatch()
        if self.instance.config.repl_disable_tcp_nodelay:
            _gather_packets(session)
        missed = None
        if history_id is not None and history_id != "?" and replica.wants_stream:
            missed = self._find_missed(history_id, next_byte)
        if missed is None:
            self._start_full_sync(replica)
        else:
            name = f" {self._history.id}" if b"psync2" in replica.capabilities else ""
            session.push_bytes(f"+CONTINUE{name}\r\n".encode())
            self._replication.push(replica, missed)
            replica.state = ONLINE
            self._log(f"Partial resync of replica {session.address}: {len(missed)} bytes")
        self._replication.replicas[session] = replica
        self._replication.update_gate()

    def acknowledged(self, replica: Replica) -> None:
        if replica.state == ONLINE:
            replica.heard_at = self.instance.clock.stopwatch()
        sync = self._syncs.get(replica)
        if sync is not None:
            sync.acknowledged()
            if sync.is_over:
                del self._syncs[replica]
        self._replication.update_gate()

    def drop_replicas(self) -> None:
        for session in list(self._replication.replicas):
            dismiss(session)

    def reset_session(self, session: Session) -> None:
        replica = self._replication.replicas.pop(session, None)
        if replica is None:
            return
        sync = self._syncs.pop(replica, None)
        if sync is not None:
            sync.close()
        if not session.closed:
            session.close_after_reply()
        self._replication.update_gate()
        self._log(f"Connection with replica {session.address} lost")

    def close(self) -> None:
        for sync in self._syncs.values():
            sync.close()

    def _find_missed(self, history_id: str, next_byte: int) -> bytes | None:
        missed = self._history.continuation(history_id, next_byte)
        limit_bytes = self.instance.config.client_output_buffer_limit["replica"][0]
        # So much at once would get the replica cut off again.
        if missed is not None and 0 < limit_bytes <= len(missed):
            missed = None
        self._replication.counters["sync_partial_err" if missed is None else "sync_partial_ok"] += 1
        return missed

    def _start_full_sync(self, replica: Replica) -> None:
        history = self._history
        if replica.wants_stream and not self._replication.is_replica():
            self.start_journal()
        if self._journal.replicas is not None:
            self._journal.replicas.forget_selection()
        if replica.acknowledges:
            replica.session.push_bytes(f"+FULLRESYNC {history.id} {history.offset}\r\n".encode())
        self._syncs[replica] = FullSync(self._engine, self._loop, replica, history.stream_db)
        self._replication.counters["sync_full"] += 1
        self._log(f"Full sync of replica {replica.session.address}")

    # Time

    def each_second(self) -> None:
        replicas = list(self._replication.replicas.values())
        for replica in replicas:
            self._watch(replica)
        self._heard_bytes = {each: each.session.framer.received_bytes for each in replicas}
        self._replication.update_gate()
        if self._journal.replicas is None or self._replication.is_replica():
            return
        config = self.instance.config
        self._seconds_alone = 0 if replicas else self._seconds_alone + 1
        self._seconds_since_ping = self._seconds_since_ping + 1 if replicas else 0
        if 0 < config.repl_backlog_ttl < self._seconds_alone:
            self.stop_journal()
            self._history.end()
            return
        # In a pause the offset stands still, so that a replica can draw level with it.
        is_ping_due = self._seconds_since_ping >= config.repl_ping_replica_period
        if is_ping_due and not is_paused(self.instance):
            self._seconds_since_ping = 0
            self.flush()
            self.send(_PING)

    def _watch(self, replica: Replica) -> None:
        session = replica.session
        if replica.state == PREPARING:
            session.push_bytes(b"\n")
            return
        sync = self._syncs.get(replica)
        is_streaming = sync is None or sync.is_over
        is_loading = replica.applied_offset < 0
        if is_loading and session.framer.received_bytes != self._heard_bytes.get(replica):
            replica.heard_at = self.instance.clock.stopwatch()
        if is_streaming and not replica.acknowledges:
            return
        if replica.lag_seconds() > self.instance.config.repl_timeout:
            self._log(f"Replica {session.address} timed out", "warning")
            session.kill()

    def _log(self, message: str, level: str = "notice") -> None:
        self.instance.host.log(level, message)


def _gather_packets(session: Session) -> None:
    link = session.output.link
    if isinstance(link, Connection):
        with suppress(OSError):  # A Unix socket has no such option.
            link.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 0)
