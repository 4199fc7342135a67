"""Sends one replica a snapshot, in slices and no faster than it reads.

The effects that follow the snapshot's instant are kept back until the replica can tell them from
the snapshot. Meanwhile they count against its output limit. They too are then sent in slices.
"""

import asyncio
from collections import deque
from collections.abc import Iterator

from respstore.core.instance import Instance
from respstore.engine import Engine
from respstore.formats.rdb.snapshot_writer import SnapshotWriter
from respstore.keyspace.keyspace import Keyspace
from respstore.server.snapshot_pace import Pace
from respstore.services.persistence.snapshots import start_snapshot
from respstore.services.replication.history import new_id
from respstore.services.replication.state import ONLINE, RECEIVING, Replica, Replication
from respstore.services.scripting.scripts import Scripting
from respstore.values.codecs import codes
from respstore.values.codecs.encoding import UnsupportedError

_PIECE_BYTES = 1 << 18
_MOST_UNSENT_BYTES = 4 << 20
_WAIT_FOR_READER_SECONDS = 0.005


class FullSync:
    def __init__(
        self, engine: Engine, loop: asyncio.AbstractEventLoop, replica: Replica, stream_db: int
    ) -> None:
        """Make it between commands, with the history up to date."""
        self._engine = engine
        self._loop = loop
        self._replica = replica
        self._replication = engine.instance.service(Replication)
        self._output = replica.session.output
        self._writer = _start_snapshot(engine.instance, replica, stream_db)
        # With no length ahead of the snapshot, its reader looks for the mark at the end of a read.
        self._is_marked = b"eof" in replica.capabilities
        self._pieces = self._marked_pieces() if self._is_marked else self._measured_pieces()
        self._pace = Pace(engine)
        self._kept: deque[bytes] = deque()
        self._is_snapshot_sent = self._is_streaming = False
        self._kept_bytes = 0
        self._turn: asyncio.Handle = loop.call_soon(self._take_turn)
        self.is_over = False

    def keep(self, effects: bytes) -> None:
        if self._replica.wants_stream and not self._replica.session.closing:
            self._kept.append(effects)
            self._kept_bytes += len(effects)
            self._output.held_bytes += len(effects)
            self._replica.session.enforce_output_limit()

    def acknowledged(self) -> None:
        if self._is_snapshot_sent and not self._is_streaming:
            self._start_stream()

    def close(self) -> None:
        self._turn.cancel()
        self._writer.close()
        # The generator refers to this object, so its buffers would wait for the cycle collector.
        self._pieces = iter(())

    def _first_slice(self) -> bytes:
        """It is empty until the snapshot's version is known."""
        head = self._writer.next_slice()
        # A replica discards its data before it finds that it cannot load ours.
        if head and not _can_load(self._replica, self._writer.version):
            raise UnsupportedError(
                f"the data needs RDB version {self._writer.version}, "
                f"which Valkey {self._replica.valkey_major} cannot load"
            )
        return head

    def _marked_pieces(self) -> Iterator[bytes]:
        while not (head := self._first_slice()):
            yield b""
        mark = new_id().encode()
        self._replica.state = RECEIVING
        yield b"$EOF:%s\r\n" % mark
        yield from _cut(head)
        while not self._writer.finished:
            yield from _cut(self._writer.next_slice())
        yield mark

    def _measured_pieces(self) -> Iterator[bytes]:
        while not (head := self._first_slice()):
            yield b""
        slices = deque([head])
        while not self._writer.finished:
            slices.append(self._writer.next_slice())
            yield b""
        self._replica.state = RECEIVING
        yield b"$%d\r\n" % sum(map(len, slices))
        while slices:
            yield from _cut(slices.popleft())

    def _take_turn(self) -> None:
        self._pace.begin_turn()
        if self._replica.session.closing:
            return
        self._engine.begin()
        try:
            self._send_some()
        except Exception as failure:
            # The snapshot may have lost a slice. The data has not, so the replica can start again.
            self._replica.session.kill()
            message = f"Gave up the full sync of {self._replica.session.address}: {failure!r}"
            self._engine.instance.host.log("warning", message)
        self._pace.end_turn()
        self._engine.finish()

    def _send_some(self) -> None:
        while self._has_room():
            piece = next(self._pieces, None)
            self._replica.heard_at = self._engine.instance.clock.stopwatch()
            if piece is None:
                self.is_over = self._is_streaming
                if not self._is_snapshot_sent:
                    self._end_snapshot()
                break
            self._replication.push(self._replica, piece)
            if self._pace.is_turn_over():
                self._turn = self._loop.call_soon(self._take_turn)
                break
        else:
            self._turn = self._loop.call_later(_WAIT_FOR_READER_SECONDS, self._take_turn)

    def _has_room(self) -> bool:
        limits = self._engine.instance.config.client_output_buffer_limit["replica"][:2]
        room_bytes = min([_MOST_UNSENT_BYTES] + [limit // 4 for limit in limits if limit])
        return self._output.pending_bytes() - self._kept_bytes <= room_bytes

    def _end_snapshot(self) -> None:
        replica = self._replica
        self._engine.instance.host.log("notice", f"Sent a snapshot to {replica.session.address}")
        if not replica.wants_stream:
            replica.session.close_after_reply()
            return
        self._is_snapshot_sent = True
        replica.state = ONLINE
        self._replication.update_gate()
        if not self._is_marked:
            self._start_stream()

    def _start_stream(self) -> None:
        self._is_streaming = True
        self._pieces = self._kept_pieces()
        self._turn = self._loop.call_soon(self._take_turn)

    def _kept_pieces(self) -> Iterator[bytes]:
        while self._kept:
            effects = self._kept.popleft()
            for piece in _cut(effects):
                self._kept_bytes -= len(piece)
                self._output.held_bytes -= len(piece)
                yield piece


def _start_snapshot(instance: Instance, replica: Replica, stream_db: int) -> SnapshotWriter:
    if not replica.wants_keys:
        functions = instance.service(Scripting).libraries.sources()
        nothing = Keyspace(instance.clock, 1)
        return SnapshotWriter(nothing, functions * replica.wants_functions, {}, False, False)
    # Without the stream it is a backup, and transient entries belong in no file.
    fields = {b"repl-stream-db": b"%d" % stream_db}
    return start_snapshot(instance, replica.wants_stream, fields, _reads_valkey_9(replica))


def _reads_valkey_9(replica: Replica) -> bool:
    """respstore also announces itself as a Valkey 9, but is better served by Redis's forms."""
    return replica.valkey_major >= 9 and not replica.holds_stores()


def _can_load(replica: Replica, version: int) -> bool:
    if version <= codes.LAST_SHARED_VERSION or not replica.valkey_major or replica.holds_stores():
        return True
    return version == codes.VALKEY_VERSION


def _cut(data: bytes) -> Iterator[bytes]:
    """A slice that holds one huge value must not break the output limit."""
    for start in range(0, len(data) or 1, _PIECE_BYTES):
        yield data[start : start + _PIECE_BYTES]
