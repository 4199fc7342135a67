"""Keeps a replica in step with one primary, through any number of connections.

The old data stays until a whole snapshot has arrived and is known to load. The files keep it until
the new data is loaded and saved, so a crash at any point leaves one or the other.
"""

import asyncio
import re
import traceback
from asyncio.tasks import sleep  # An embedded server must not meet a mock of `asyncio.sleep`.
from collections.abc import Callable

from respstore.base.errors import ReplyError, to_text
from respstore.base.numbers import format_int, parse_int
from respstore.config import ConfigError
from respstore.core.session import Session
from respstore.engine import Engine
from respstore.formats.rdb.snapshot_reader import read_head, read_version
from respstore.keyspace.partition import Partition
from respstore.server.replication.broadcast import Broadcast, is_paused
from respstore.server.replication.inflow import TOO_FEW_DATABASES, Inflow
from respstore.server.replication.old_data import has_data, own_stores, rehearse, save_if_only_copy
from respstore.server.replication.progress import Progress
from respstore.server.replication.uplink import LinkError, Uplink
from respstore.services.persistence.saving import Loading, Saving
from respstore.services.persistence.snapshots import forget_everything, load_snapshot
from respstore.services.replication.state import (
    CONNECTING,
    GREETING,
    LINKED,
    SYNCING,
    UNLINKED,
    HostAndPort,
    LinkStatus,
    Replication,
)
from respstore.values.codecs import codes
from respstore.values.codecs.encoding import DamagedError, Reader, crc64

_FIRST_RETRY_SECONDS = 0.1
_LONGEST_RETRY_SECONDS = 1.0
# The next snapshot is unlikely to be any better, and each one costs the primary.
_RETRY_AFTER_BAD_SNAPSHOT_SECONDS = 30.0
_LOADING_TURN_SECONDS = 0.01
_POLL_SECONDS = 0.01
_MOST_UNWRITTEN_BYTES = 64 << 20
_CHECKSUM_BYTES = 8
_CHECKED_AT_ONCE_BYTES = 1 << 20
_FULL_SYNC = re.compile(r"FULLRESYNC (\w{40}) (\d{1,18})", re.ASCII)
_PARTIAL_SYNC = re.compile(r"CONTINUE(?: (\w{40}))?", re.ASCII)


class Follower:
    def __init__(
        self,
        engine: Engine,
        loop: asyncio.AbstractEventLoop,
        broadcast: Broadcast,
        address: HostAndPort,
    ) -> None:
        self.address = address
        # In a FAILOVER, this is told why the new primary refused, or None if it did not.
        self.on_handover: Callable[[str | None], None] | None = None
        self.progress: Progress | None = None
        self.is_replacing_data = False
        self._engine = engine
        self._instance = engine.instance
        self._broadcast = broadcast
        self._replication = engine.instance.service(Replication)
        self._history = self._replication.history
        self._status = self._replication.link = LinkStatus()
        self._uplink: Uplink | None = None
        self._session: Session | None = None
        self._is_loading = False
        # From the snapshot's last byte until it is loaded. The primary then hears only newlines.
        self._has_snapshot = False
        self._last_complaint = ""
        self._task = loop.create_task(self._follow())

    def stop(self) -> None:
        self._task.cancel()
        self._hang_up()

    def each_second(self) -> None:
        if self._uplink is None:
            return
        if self._has_snapshot:
            self._uplink.send(b"\n")
        elif self._session is None or not is_paused(self._instance):
            self._uplink.abort_if_silent()
        if self.progress is not None:
            self.progress.report()

    async def _follow(self) -> None:
        self._engine.begin()
        self._broadcast.stop_journal()
        self._engine.finish()
        retry_seconds = _FIRST_RETRY_SECONDS
        while not self._status.is_stopped:
            try:
                await self._link_once()
            except DamagedError as error:
                self._complain(f"its snapshot cannot be loaded: {error}")
                retry_seconds = _RETRY_AFTER_BAD_SNAPSHOT_SECONDS
            except (LinkError, OSError, ConfigError, ValueError) as error:
                self._complain(str(error) or "the connection timed out")
            except Exception:
                self._instance.internal_errors += 1
                self._complain(f"Internal error: {traceback.format_exc()}")
                self._history.end()
            if self._status.state == LINKED:
                self._status.lost_at = self._instance.clock.stopwatch()
                retry_seconds = _FIRST_RETRY_SECONDS
            self._engine.begin()
            self._hang_up()
            self._engine.finish()
            await sleep(retry_seconds)
            retry_seconds = min(retry_seconds * 2, _LONGEST_RETRY_SECONDS)

    async def _link_once(self) -> None:
        self._check_disk()
        self._status.state = CONNECTING
        uplink = self._uplink = await Uplink.open(self._instance, self.address)
        self._status.state = GREETING
        await uplink.greet()
        if self.on_handover is None and self._must_sync_stores(uplink):
            self._broadcast.drop_replicas()
            self._history.end()
        reply = await uplink.ask(*self._request())
        answer = f"-{reply.message}" if isinstance(reply, ReplyError) else reply.text
        full, partial = _FULL_SYNC.fullmatch(answer), _PARTIAL_SYNC.fullmatch(answer)
        self._report_handover(None if full or partial else answer)
        if full:
            self._status.state = SYNCING
            snapshot = bytearray()
            try:
                await uplink.read_snapshot(snapshot)
                self._has_snapshot = True
                await self._load(snapshot, full[1], int(full[2]))
            finally:
                self._has_snapshot = False
                # A traceback would keep it until the cycle collector ran, which may be never.
                snapshot.clear()
        elif partial and self._history.backlog is not None:
            self._resume(partial[1] or self._history.id)
        else:
            raise LinkError(f"it answered PSYNC with {answer[:200]}")
        self._replication.has_own_stores = uplink.may_lack_stores and bool(
            own_stores(self._instance)
        )
        self._replication.may_have_strayed |= self._replication.has_own_stores
        await self._apply_stream(uplink)

    def _must_sync_stores(self, uplink: Uplink) -> bool:
        """Whether resuming would leave the stores here at odds with this primary's stream."""
        if not uplink.may_lack_stores:
            return self._replication.has_own_stores
        # Redis's writes to a numbered database must not land in a store that is bound to it.
        return any(db.store is not None for db in self._instance.keyspace.numbered.values())

    def _request(self) -> list[bytes]:
        history = self._history
        if history.backlog is None:
            return [b"PSYNC", b"?", b"-1"]
        words = [b"PSYNC", history.id.encode(), format_int(history.offset + 1)]
        return words if self.on_handover is None else [*words, b"FAILOVER"]

    def _report_handover(self, refusal: str | None) -> None:
        report, self.on_handover = self.on_handover, None
        if report is not None:
            self._engine.begin()
            report(refusal)
            self._engine.finish()

    def _hang_up(self) -> None:
        if self._uplink is not None:
            self._uplink.abort()
        if self._session is not None:
            self._instance.disconnect(self._session)
        if self._is_loading:
            self._instance.service(Loading).end()
        self._uplink = self._session = self.progress = None
        self._is_loading = False
        self._status.state = UNLINKED
        self._status.snapshot_bytes = -1
        self._status.received_snapshot_bytes = self._status.unapplied_bytes = 0
        self._replication.update_gate()

    # Getting level

    def _resume(self, history_id: str) -> None:
        self._log("notice", f"Partial resync with {self._name()} from {self._history.offset}")
        if history_id != self._history.id:
            self._engine.begin()
            self._history.branch(history_id)
            # They learn the new id as they come back.
            self._broadcast.drop_replicas()
            self._engine.finish()

    async def _load(self, snapshot: bytearray, history_id: str, offset: int) -> None:
        await _verify(snapshot)
        instance = self._instance
        loading = instance.service(Loading)
        # Redis has no named stores, so its snapshot says nothing about the ones here.
        is_from_redis = codes.WRITER not in read_head(_reader_of(snapshot))
        had_data = has_data(instance)
        if had_data:
            new_sizes = await rehearse(instance, _reader_of(snapshot))
            if not is_from_redis:
                await save_if_only_copy(self._engine, new_sizes)
        kept = set(own_stores(instance) if is_from_redis else ())
        if kept:
            self._log("warning", f"Keeping {len(kept)} named stores, which Redis does not have")
        reader = _reader_of(snapshot)
        fields: dict[bytes, bytes] = {}
        self._log("notice", f"Full sync with {self._name()}: loading {len(snapshot)} bytes")
        self._engine.begin()
        self._is_loading = True
        loading.begin(len(snapshot))
        loading.follow(reader)
        self._forget_data(kept)
        turn_ends = instance.clock.stopwatch() + _LOADING_TURN_SECONDS
        try:
            for _ in load_snapshot(instance, reader, fields):
                if instance.clock.stopwatch() > turn_ends:
                    self._engine.finish()
                    await sleep(0)
                    self._engine.begin()
                    turn_ends = instance.clock.stopwatch() + _LOADING_TURN_SECONDS
        except Exception:
            self._forget_data(kept)
            if had_data:
                # The snapshot loaded in rehearsal, so this server is what failed.
                self._log("warning", "Shutting down, so that the files keep the old data")
                self._status.is_stopped = True
                instance.host.shut_down(False, True, True)
                self._engine.finish()
            else:
                self._end_loading()
            raise
        saved = asyncio.Event()
        instance.service(Saving).save_new_data(saved.set)
        self._engine.finish()
        await saved.wait()
        self._engine.begin()
        stream_db = max(parse_int(fields.get(b"repl-stream-db", b"0")) or 0, 0)
        self._history.begin(history_id, offset, stream_db)
        self._end_loading()
        self._log("notice", f"Full sync with {self._name()} finished")

    def _forget_data(self, kept: set[Partition]) -> None:
        self.is_replacing_data = True
        forget_everything(self._instance, kept)
        self.is_replacing_data = False
        # Sentinel promotes the replica with the highest offset.
        self._history.offset = 0

    def _end_loading(self) -> None:
        self._instance.service(Saving).data_replaced()
        self._instance.service(Loading).end()
        self._is_loading = False
        waiters = self._instance.keyspace.waiters
        for topic in waiters.queues:
            if isinstance(topic, tuple):
                waiters.signal(topic)
        self._engine.finish()

    # Staying level

    async def _apply_stream(self, uplink: Uplink) -> None:
        self._engine.begin()
        session = self._session = self._instance.connect(uplink)
        session.address, session.local_address = uplink.address, uplink.local_address
        session.descriptor = uplink.descriptor
        inflow = Inflow(self._engine.replayer(session))
        self._select(session)
        progress = self.progress = Progress(session)
        self._status.state = LINKED
        self._last_complaint = self._status.error = ""
        self._replication.update_gate()
        uplink.heard()
        progress.applied()
        self._engine.finish()
        while not session.closing:
            if inflow.is_behind:
                await sleep(0)
                uplink.heard()
            data = b"" if inflow.is_behind else await uplink.read()
            while is_paused(self._instance) or self._is_disk_behind():
                await sleep(_POLL_SECONDS)
                uplink.heard()
            self._check_disk()
            if not session.closing:
                self._apply(session, inflow, progress, data)
        raise LinkError("the connection was closed")

    def _select(self, session: Session) -> None:
        try:
            session.select(self._history.stream_db)
        except ReplyError:
            self._history.end()
            raise LinkError(TOO_FEW_DATABASES) from None

    def _apply(self, session: Session, inflow: Inflow, progress: Progress, data: bytes) -> None:
        self._engine.begin()
        session.active_ms = self._instance.keyspace.now_ms
        inflow.skips_failures = self._instance.config.propagation_error_behavior == "ignore"
        applied = inflow.apply(data)
        self._status.unapplied_bytes = inflow.unapplied_bytes
        if applied:
            self._history.stream_db = session.db_number
            self._broadcast.send(applied)
            progress.applied()
        try:
            if inflow.failures:
                self._handle_failures(inflow)
            if inflow.breakage is not None:
                self._broadcast.drop_replicas()
                self._history.end()
                raise LinkError(inflow.breakage)
        finally:
            self._engine.finish()

    def _handle_failures(self, inflow: Inflow) -> None:
        name, error = inflow.failures[0]
        self._replication.counters["unexpected_error_replies"] += len(inflow.failures)
        self._replication.may_have_strayed = True
        inflow.failures.clear()
        # An unknown command's error goes on to quote its arguments, which are users' data.
        reason = error.message.partition(", with args")[0][:200]
        complaint = f"its {to_text(name[:64])!r} failed here: {reason}"
        behavior = self._instance.config.propagation_error_behavior
        if behavior == "stop" and inflow.breakage is None:
            # A full sync would mend the data, but the next such command would undo that again.
            self._status.is_stopped = True
            inflow.breakage = f"{complaint}. Following has stopped; REPLICAOF starts it again"
            return
        self._complain(complaint)
        if behavior.startswith("panic"):
            self._log("warning", "Shutting down, as `propagation-error-behavior` asks")
            self._instance.host.shut_down(False, True, True)

    def _is_disk_behind(self) -> bool:
        """A primary does not wait for replies, so nothing else slows it to the disk's pace."""
        keyspace = self._instance.keyspace
        feed = keyspace.journal.disk
        is_behind = feed is not None and feed.pending_bytes() > _MOST_UNWRITTEN_BYTES
        return is_behind and keyspace.durability.failure is None

    def _check_disk(self) -> None:
        failure = self._instance.keyspace.durability.failure
        if failure is not None and not self._instance.config.replica_ignore_disk_write_errors:
            raise LinkError(f"the log here cannot be written: {failure}")

    # The server's log

    def _complain(self, complaint: str) -> None:
        if complaint != self._last_complaint:
            self._last_complaint = complaint
            self._status.error = complaint.splitlines()[0]
            self._log("warning", f"Trouble with {self._name()}: {complaint}")

    def _name(self) -> str:
        return f"the primary {self.address[0]!r} port {self.address[1]}"

    def _log(self, level: str, message: str) -> None:
        self._instance.host.log(level, message)


def _reader_of(snapshot: bytearray) -> Reader:
    return Reader(b"", len(snapshot), lambda at, size: bytes(snapshot[at : at + size]))


async def _verify(snapshot: bytearray) -> None:
    """Raises DamagedError."""
    read_version(Reader(bytes(snapshot[:64])))
    end = len(snapshot) - _CHECKSUM_BYTES
    expected = int.from_bytes(snapshot[end:], "little")
    # Redis writes zero under `rdbchecksum no`.
    if not expected:
        return
    checksum = 0
    for start in range(0, end, _CHECKED_AT_ONCE_BYTES):
        piece = snapshot[start : min(start + _CHECKED_AT_ONCE_BYTES, end)]
        checksum = crc64(bytes(piece), checksum)
        await sleep(0)
    if checksum != expected:
        raise DamagedError("the checksum is wrong")
