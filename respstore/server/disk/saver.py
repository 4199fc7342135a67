"""Snapshots on disk: SAVE, BGSAVE, save points and compaction. One is written at a time.

A save goes to `dbfilename`, and a compaction to the data folder. A `dbfilename` that Redis wrote is
never lost: saves that nobody asked for go to the data folder instead, and one that was asked for
first keeps a copy. While the log holds only the named stores, a save goes to both places, because
the next start reads the folder.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from respstore.base.errors import ReplyError
from respstore.core.hooks import DISK_RANK, GateVerdict, Service
from respstore.core.requests import flags_of
from respstore.core.session import Session
from respstore.core.spec.command import Command
from respstore.core.spec.flags import WRITE
from respstore.engine import Engine
from respstore.server.disk.files import DiskError, Draft, reason
from respstore.server.disk.folder import Folder, identity
from respstore.server.disk.log_writer import LogWriter
from respstore.server.disk.snapshot_job import SnapshotJob
from respstore.server.disk.sources import REPLACES, Dump, dump_path, find_dump
from respstore.server.disk.worker import Done, Job, Loop, Worker
from respstore.server.snapshot_pace import Pace
from respstore.services.persistence.disk_gate import is_health_check
from respstore.services.persistence.saving import NOT_SAVING, Saving
from respstore.services.persistence.snapshots import start_snapshot

_SAVE_RETRY_MS = 5000
_COMPACTION_RETRY_MS = 30_000
_ALREADY_SAVING = "ERR Background save already in progress"
_CANNOT_SAVE = (
    "MISCONF Redis is configured to save RDB snapshots, but it's currently unable to persist to "
    "disk. Commands that may modify the data set are disabled, because this instance is configured "
    "to report errors during writes if RDB snapshotting fails (stop-writes-on-bgsave-error "
    "option). Please check the Redis logs for details about the RDB error."
)


class _Activity:
    """The record of one kind of snapshot."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.running = False
        self.scheduled = False
        self.started_ms = 0
        self.last_seconds = -1
        self.starts = 0
        self.failures_in_a_row = 0


class _FailedSaveGate(Service):
    def admit(self, session: Session, command: Command, args: list[bytes]) -> GateVerdict:
        is_refused = flags_of(session, command, args) & WRITE or is_health_check(session, command)
        return ReplyError(_CANNOT_SAVE) if is_refused else None

    def write_refusal(self) -> str | None:
        return _CANNOT_SAVE


class Saver:
    def __init__(
        self, engine: Engine, saving: Saving, folder: Folder, loop: Loop, worker: Worker
    ) -> None:
        self._engine = engine
        self._saving = saving
        self._instance = saving.instance
        self._config = saving.instance.config
        self._folder = folder
        self._loop = loop
        self._worker = worker
        self._gate = _FailedSaveGate(saving.instance)
        self._log: LogWriter | None = None
        self._job: SnapshotJob | None = None
        # The `done` of a snapshot that cannot begin until the log's running sync has ended.
        self._deferred: Done | None = None
        self._saves = _Activity("Saving")
        self._compactions = _Activity("Compaction")
        self._error: OSError | None = None
        # The data has been emptied or replaced, which does not wait for a save point.
        self._is_overdue = False
        # Whether a command asked for the latest save.
        self._is_save_asked = False
        # AUX fields for every snapshot.
        self.fields: dict[bytes, bytes] = {}
        self._snapshot_bytes = 0
        self._older_log_bytes = 0
        # Whether the numbered databases belong in snapshots. They stay off the disk on a server
        # that writes only for the sake of its stores, until a setting or a save puts them there.
        self._keeps_databases = False

    # Requests

    def save_on_request(self) -> None:
        if self._saves.running:
            raise ReplyError(_ALREADY_SAVING)
        try:
            self.save_now(asked=True)
        except OSError as error:
            raise ReplyError(f"ERR cannot save: {reason(error)}") from None

    def request_save(self, may_wait: bool, must_wait: bool) -> bool:
        if self._saves.running:
            raise ReplyError(_ALREADY_SAVING)
        if must_wait or (may_wait and self._compactions.running):
            self._saves.scheduled = True
            return False
        if self._compactions.running:
            raise ReplyError(
                "ERR Another child process is active (AOF?): can't BGSAVE right now. "
                "Use BGSAVE SCHEDULE in order to schedule a BGSAVE whenever possible."
            )
        self._start_save(asked=True)
        return True

    def request_compaction(self, must_wait: bool) -> bool:
        if self._compactions.running:
            raise ReplyError("ERR Background append only file rewriting already in progress")
        if must_wait or self._saves.running:
            self._compactions.scheduled = True
            return False
        self._start_compaction()
        return True

    def save_emptiness(self, must_wait: bool) -> None:
        self.cancel()
        if must_wait:
            self.save_soon()
        else:
            with suppress(OSError):  # It is logged, and writes stop.
                self.save_now(asked=False)

    def save_soon(self) -> None:
        self._is_overdue = True

    def start_what_is_due(self) -> None:
        if self._saves.running or self._compactions.running:
            return
        if self._compactions.scheduled or self._log_has_outgrown_snapshot():
            self._start_compaction()
        elif self._saves.scheduled or self._is_overdue or self._is_at_save_point():
            self._start_save(asked=self._saves.scheduled)

    def save_now(self, asked: bool) -> None:
        """Raises OSError."""
        self._finish_job()
        self._start_save(asked)
        self._finish_job()
        if self._error is not None:
            raise self._error

    def snapshot(self, done: Done) -> None:
        """Start to write the data folder's snapshot while there is no log."""

        def end(error: OSError | None) -> None:
            self._end_job(error)
            done(error)

        self._write_generation(end)

    def compact_without_log(self, done: Done) -> None:
        """As `snapshot`, while clients are served. Raises OSError if it cannot begin."""

        def end(error: OSError | None) -> None:
            self._end(self._compactions, error)
            done(error)

        self._write_to_folder(self._next_generation(), end, None)
        self._begin(self._compactions)

    def finish(self) -> None:
        """Block until the running snapshot, if any, has ended."""
        if self._job is not None:
            self._job.finish_now()

    def snapshot_now(self) -> None:
        """Raises OSError."""
        self.snapshot(lambda _: None)
        self._finish_job()
        if self._error is not None:
            raise self._error

    def cancel(self) -> None:
        self.cancel_compaction()
        if self._job is not None:
            self._job.cancel()

    def make_way(self) -> None:
        """Cancel the running snapshot for another. A save that is cut short runs again later."""
        was_saving, was_asked = self._saves.running, self._is_save_asked
        self.cancel()
        if was_saving and isinstance(self._error, InterruptedError):
            self._saves.scheduled |= was_asked
            self._is_overdue = True

    def cancel_save(self) -> bool:
        if self._saves.running:
            self.cancel()
            return True
        if not self._saves.scheduled:
            raise ReplyError(NOT_SAVING)
        self._saves.scheduled = False
        return False

    def cancel_compaction(self) -> None:
        if self._log is not None and self._deferred is not None:
            done, self._deferred = self._deferred, None
            self._log.after_sync = None
            done(InterruptedError())
        elif self._compactions.running and self._job is not None:
            self._job.cancel()

    def close(self) -> None:
        self.cancel()
        self._worker.close()

    def follow_log(self, log: LogWriter | None) -> None:
        self._log = log
        if log is not None:
            self._measure()

    def notice_loaded_data(self) -> None:
        partitions = self._instance.keyspace.partitions()
        self._keeps_databases = any(db.data and db.store is None for db in partitions)
        self.follow_config()

    def follow_config(self) -> None:
        config = self._config
        if config.appendonly or config.save:
            self._keeps_databases = True
        refusing = self._saves.failures_in_a_row > 0 and config.stop_writes_on_bgsave_error
        self._instance.set_gate(self._gate, refusing and bool(config.save), DISK_RANK, nested=True)

    def info(self) -> dict[str, object]:
        saves, compactions = self._saves, self._compactions
        writer = self._job.writer if self._job else None
        fields: dict[str, object] = {
            "current_save_keys_processed": writer.keys_written if writer else 0,
            "current_save_keys_total": writer.keys_total if writer else 0,
            "rdb_bgsave_in_progress": int(saves.running),
            "rdb_last_bgsave_status": "err" if saves.failures_in_a_row else "ok",
            "rdb_last_bgsave_time_sec": saves.last_seconds,
            "rdb_current_bgsave_time_sec": self._running_seconds(saves),
            "rdb_saves": saves.starts,
            "rdb_saves_consecutive_failures": saves.failures_in_a_row,
            "aof_rewrite_in_progress": int(compactions.running),
            "aof_rewrite_scheduled": int(compactions.scheduled),
            "aof_last_rewrite_time_sec": compactions.last_seconds,
            "aof_current_rewrite_time_sec": self._running_seconds(compactions),
            "aof_last_bgrewrite_status": "err" if compactions.failures_in_a_row else "ok",
            "aof_rewrites": compactions.starts,
            "aof_rewrites_consecutive_failures": compactions.failures_in_a_row,
        }
        if self._log is not None:
            fields["aof_current_size"] = self._snapshot_bytes + self._log_bytes(self._log)
            fields["aof_base_size"] = self._snapshot_bytes
        return fields

    # When

    def _is_at_save_point(self) -> bool:
        changes = self._instance.keyspace.stats.changes - self._saving.saved_changes
        elapsed = self._instance.clock.wall_us() // 1_000_000 - self._saving.last_save_seconds
        return self._may_try(self._saves, _SAVE_RETRY_MS) and any(
            changes >= least and elapsed >= seconds for seconds, least in self._config.save
        )

    def _log_has_outgrown_snapshot(self) -> bool:
        percentage = self._config.auto_aof_rewrite_percentage
        if self._log is None or self._log.failure or not percentage:
            return False
        log_bytes = self._log_bytes(self._log)
        return (
            self._log.has_batches()
            and self._snapshot_bytes + log_bytes > self._config.auto_aof_rewrite_min_size
            and log_bytes * 100 >= self._snapshot_bytes * percentage
            and self._may_try(self._compactions, _COMPACTION_RETRY_MS)
        )

    def _may_try(self, activity: _Activity, retry_ms: int) -> bool:
        return not activity.failures_in_a_row or self._elapsed_ms(activity) >= retry_ms

    def _log_bytes(self, log: LogWriter) -> int:
        return self._older_log_bytes + log.size

    def _measure(self) -> None:
        folder = self._folder
        chain = folder.chain()
        sizes = [folder.files.size(path) for path in folder.paths(chain)]
        self._snapshot_bytes = 0 if chain.snapshot is None else sizes.pop(0)
        self._older_log_bytes = sum(sizes[:-1])

    # How

    def _start_save(self, asked: bool) -> None:
        self._begin(self._saves)
        self._is_overdue, self._is_save_asked = False, asked
        self._keeps_databases = True
        changes = self._instance.keyspace.stats.changes

        def done(error: OSError | None) -> None:
            if error is None:
                self._saving.last_save_seconds = self._instance.clock.wall_us() // 1_000_000
                self._saving.saved_changes = changes
            self._end(self._saves, error)
            self.follow_config()

        try:
            existing = find_dump(self._folder, self._config)
            if not (asked or existing is None or existing.is_ours):
                self._write_generation(done)
            elif self._log is not None and not self._instance.keyspace.logs_databases:
                self._write_generation(done, partial(self._copy_to_dump, existing))
            else:
                self._write_dump(existing, done)
        except OSError as error:
            done(error)

    def _start_compaction(self) -> None:
        self._begin(self._compactions)
        self._keeps_databases = self._keeps_databases or self._log is None
        self._write_generation(lambda error: self._end(self._compactions, error))

    def _write_generation(self, done: Done, then: Callable[[Path], None] | None = None) -> None:
        """`then` is given the finished snapshot, on the worker's thread."""

        def start() -> None:
            self._deferred = None
            try:
                self._write_to_folder(self._next_generation(), done, then)
            except OSError as error:
                done(error)
            except DiskError as error:
                done(OSError(str(error)))

        if self._log is None:
            start()
        else:
            self._deferred = done
            self._log.after_sync = start
            self._log.sync_soon()

    def _next_generation(self) -> int:
        if self._log is None:
            self._folder.lock()
            return self._folder.next_snapshot()
        self._older_log_bytes += self._log.size
        return self._log.rotate()

    def _write_to_folder(
        self, generation: int, done: Done, then: Callable[[Path], None] | None
    ) -> None:
        path = self._folder.snapshot_path(generation)
        draft = self._folder.draft(path)

        def publish() -> None:
            draft.publish()
            self._folder.remove_before(generation)
            if then is not None:
                then(path)

        def measured(error: OSError | None) -> None:
            if error is None:
                self._snapshot_bytes, self._older_log_bytes = draft.size, 0
            done(error)

        self._run(identity(), draft, publish, measured)

    def _write_dump(self, existing: Dump | None, done: Done) -> None:
        folder = self._folder
        draft = folder.draft(dump_path(folder, self._config))
        has_log = self._log is not None
        replaced = folder.fingerprint() if folder.locked and not has_log else b""

        def publish() -> None:
            if not has_log:
                # A crash must not bring back a file that was taken to be gone.
                with suppress(FileNotFoundError):
                    folder.files.sync_folder(folder.path)
            self._keep_if_foreign(existing)
            draft.publish()
            if replaced:
                folder.remove_data()

        if self._log is not None:
            self._log.sync_soon()
        # A file without this field is known to be a backup, and not the working data.
        self._run({} if has_log else {REPLACES: replaced}, draft, publish, done)

    def _copy_to_dump(self, existing: Dump | None, snapshot: Path) -> None:
        self._keep_if_foreign(existing)
        self._folder.copy(snapshot, dump_path(self._folder, self._config))

    def _keep_if_foreign(self, dump: Dump | None) -> None:
        if dump is not None and not dump.is_ours:
            self._folder.copy(dump.path, self._folder.unused_path(dump.path, "from-redis"))

    def _run(self, fields: dict[bytes, bytes], draft: Draft, publish: Job, done: Done) -> None:
        writer = start_snapshot(self._instance, False, fields | self.fields)
        if not self._keeps_databases:
            writer.leave_out_databases()
        pace = Pace(self._engine)
        self._job = SnapshotJob(writer, draft, publish, done, self._loop, self._worker, pace)

    def _finish_job(self) -> None:
        if self._log is not None:
            # The next start reads the log, so a save promises nothing unless that is whole.
            self._log.sync_now()
            if self._log.failure is not None:
                raise OSError(self._log.failure)
        self.finish()

    def _begin(self, activity: _Activity) -> None:
        activity.running, activity.scheduled = True, False
        activity.started_ms = self._instance.clock.monotonic_ms()
        activity.starts += 1
        self._instance.host.log("notice", f"{activity.name} started")

    def _end(self, activity: _Activity, error: OSError | None) -> None:
        self._end_job(error)
        activity.last_seconds = self._running_seconds(activity)
        activity.running = False
        if error is None:
            activity.failures_in_a_row = 0
            self._instance.host.log("notice", f"{activity.name} finished successfully")
        elif isinstance(error, InterruptedError):
            self._instance.host.log("notice", f"{activity.name} was cancelled")
        else:
            activity.failures_in_a_row += 1
            self._instance.host.log("warning", f"{activity.name} failed: {reason(error)}")

    def _end_job(self, error: OSError | None) -> None:
        self._job = None
        self._error = error

    def _running_seconds(self, activity: _Activity) -> int:
        return self._elapsed_ms(activity) // 1000 if activity.running else -1

    def _elapsed_ms(self, activity: _Activity) -> int:
        return self._instance.clock.monotonic_ms() - activity.started_ms
