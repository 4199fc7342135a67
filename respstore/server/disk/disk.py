"""A server's files through its life: lock, load, log, shut down.

Whenever the log is on, the data folder alone holds all the data. So the log starts by carrying on
the folder's newest log if memory was just loaded from it, and otherwise with a fresh snapshot that
is written before anything else happens, or in the background if it is large (`log_start.py`).

With `appendonly no` the log still runs for persistent named stores, and takes only their writes.
The numbered databases then stay as the folder's snapshot has them, which each save renews.

A clean stop leaves the data's replication position beside it: in a file of its own after a log, or
else in the snapshot that it saves. A position counts only for exactly the data it was taken from.
"""

from asyncio.tasks import sleep  # An embedded server must not meet a mock of `asyncio.sleep`.
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from respstore.config import ConfigError
from respstore.config.directive import DISK
from respstore.core.failures import halt
from respstore.core.session import TOP_LEVEL
from respstore.engine import Engine
from respstore.formats.log import HEADER_BYTES
from respstore.keyspace.journal import Feed
from respstore.server.disk.files import DiskError, FileSystem, explaining, reason
from respstore.server.disk.folder import FIRST_GENERATION, Folder
from respstore.server.disk.log_start import MOST_BYTES_SAVED_AT_ONCE, collect_effects, data_bytes
from respstore.server.disk.log_writer import LogWriter, OpenLog
from respstore.server.disk.recovery import DamagedFileError, LogEnd, Recovery
from respstore.server.disk.saver import Saver
from respstore.server.disk.sources import Source, choose_source, redis_log_field
from respstore.server.disk.worker import GuardedLoop, Loop, Worker, attempt
from respstore.services.persistence.saving import Loading, Saving
from respstore.services.replication.history import Position, decode_position
from respstore.services.replication.state import Replication
from respstore.services.scripting.scripts import Scripting
from respstore.values.codecs import codes

_LOADING_TURN_SECONDS = 0.01
_PROGRESS_SECONDS = 1.0


class Disk(Saving):
    """Call `open`, then `load`, then `Engine.start`; at the end `prepare_shutdown` and `close`.

    The engine drives all the rest. Failures of these methods are DiskErrors.
    """

    def __init__(
        self,
        engine: Engine,
        loop: Loop,
        files: FileSystem | None = None,
        make_worker: Callable[[Loop], Worker] = Worker,
    ) -> None:
        super().__init__(engine.instance)
        self.follows = DISK
        self._engine = engine
        self._loop = GuardedLoop(loop, partial(halt, engine.instance, "writing to the disk"))
        self._config = engine.instance.config
        self.folder = Folder(files or FileSystem(), Path(self._config.dir).absolute())
        self._log_worker = make_worker(self._loop)
        self._saver = Saver(engine, self, self.folder, self._loop, make_worker(self._loop))
        self._loading = engine.instance.service(Loading)
        self._source = Source()
        # That of the data as it was loaded.
        self.position: Position | None = None
        self._log: LogWriter | None = None
        self.most_bytes_saved_at_once = MOST_BYTES_SAVED_AT_ONCE
        # The effects for a log whose first snapshot is being written in the background.
        self._early_effects: Feed | None = None
        # The batch that took those effects. Nothing records which writes are among them.
        self._early_batch = 0
        # False until the data is loaded, while it is being replaced, and after `abandon`.
        self._in_service = False
        # True while the folder's newest snapshot is known to hold what is in memory.
        self._is_saved = False
        # Whether the settings have asked for the disk at any time since the start.
        self._is_disk_wanted = False
        # Whether the log runs for the sake of persistent stores. It outlasts the last of them, so
        # that defining and dropping a store again and again does not take a snapshot each time.
        self._keeps_stores = False
        # Why the log should be on and is not.
        self._start_failure: str | None = None
        # What a log that has stopped leaves to report: its last batch, and why it was not written.
        self._last_batch = 0
        self._last_failure: str | None = None
        self._commit_is_due = False
        self._switch_is_due = False
        self._next_second = 0.0
        engine.instance.provide(Saving, self)

    # Starting

    def open(self) -> None:
        """Lock the folder and choose what to load. Clients get LOADING from now on."""
        folder = self.folder
        with explaining(f"use {folder.path.parent}"):
            if self._config.appendonly or self._config.save or folder.chain().newest():
                folder.lock()
                folder.remove_drafts(self._config.dbfilename)
            self._source = choose_source(folder, self._config)
            self._saver.fields = redis_log_field(folder, self._config)
            self._loading.begin(self._source.total_bytes(folder))

    async def load(self) -> None:
        stopwatch = self.instance.clock.stopwatch
        turn_ends = stopwatch() + _LOADING_TURN_SECONDS
        next_report = stopwatch() + _PROGRESS_SECONDS
        with closing(self.load_in_slices()) as slices:
            for _ in slices:
                if stopwatch() < turn_ends:
                    continue
                if turn_ends >= next_report:
                    next_report = turn_ends + _PROGRESS_SECONDS
                    self._say("notice", f"Loading: {self._loading.fraction():.0%}")
                await sleep(0)
                turn_ends = stopwatch() + _LOADING_TURN_SECONDS

    def load_in_slices(self) -> Generator[None, None, None]:
        recovery = Recovery(self._engine, self.folder, self._source)
        if recovery.paths:
            self._say("notice", f"Loading {', '.join(map(str, recovery.paths))}")
        if self._source.passed_over is not None:
            advice = f"to load it instead, move {self.folder.path} away"
            self._say("notice", f"{self._source.passed_over} is older and is left alone; {advice}")
        try:
            yield from recovery.slices()
        except DamagedFileError as error:
            raise DiskError(f"{error}; see `respstore check {self.folder.path.parent}`") from None
        if recovery.torn_end is not None:
            if not self._config.aof_load_truncated:
                raise DiskError(f"{recovery.torn_end}, and `aof-load-truncated` is no")
            self._say("warning", f"{recovery.torn_end}, which was dropped")
        if recovery.skipped is not None:
            self._say("warning", recovery.skipped)
        with explaining(f"write to {self.folder.path}"):
            if recovery.log_end is None:
                position = recovery.fields.get(codes.POSITION, b"")
            else:
                position = self.folder.take_position(recovery.log_end.sound_bytes)
            self.position = decode_position(position)
            self._saver.notice_loaded_data()
            if self._wants_log() and self._source.chain is not None:
                self._resume_log(self._source.chain.newest(), recovery.log_end)
            elif self._wants_log():
                self._start_log()
        self.saved_changes = self.instance.keyspace.stats.changes
        self._in_service = True
        self._loading.end()
        if recovery.paths:
            keys = self.instance.keyspace.key_count()
            self._say("notice", f"Loaded {keys} keys in {self._loading.elapsed_seconds():.3f} s")

    # Stopping

    def prepare_shutdown(self, save: bool | None) -> None:
        """Make all durable. With `save` None, a snapshot is saved if there are save points."""
        wants_save = save or (save is None and bool(self._config.save))
        if self._in_service and self._is_in_script():
            if wants_save and not self._logs_everything():
                raise DiskError("cannot save in the middle of a script; use SHUTDOWN NOSAVE")
            self.abandon()
        if not self._in_service:
            return
        self._finish_starting()
        self._saver.cancel()
        if self._log is not None:
            self._log.sync_now()
        if wants_save:
            with explaining("save before shutting down"):
                self._save_with_position(asked=bool(save))

    def _save_with_position(self, asked: bool) -> None:
        position = self.instance.service(Replication).position()
        if position is not None and self._log is None:
            self._saver.fields[codes.POSITION] = position.encode()
        try:
            self._saver.save_now(asked)
        finally:
            self._saver.fields.pop(codes.POSITION, None)

    def abandon(self) -> None:
        """Write nothing more. Call it before stopping a script midway, so that none of it lasts."""
        self._in_service = False
        if self._log is not None:
            self._log.abandon()

    def close(self) -> None:
        log = self._log if self._in_service else None
        self._in_service = False
        self._saver.close()
        position = self.instance.service(Replication).position()
        changes = self.instance.keyspace.stats.changes
        is_whole = self._logs_everything() or changes == self.saved_changes
        self._stop_log()
        is_logged = log is not None and log.failure is None and is_whole
        # As the last replies go out, clients leave and their locks end, which may evict entries.
        if position is not None and is_logged and changes == self.instance.keyspace.stats.changes:
            with suppress(OSError):  # It would only have spared a full sync.
                self.folder.write_position(position.encode())
        self._log_worker.close()
        self.folder.unlock()

    # What commands ask

    def save(self) -> None:
        self._saver.save_on_request()

    def save_in_background(self, may_wait: bool, must_wait: bool) -> bool:
        return self._saver.request_save(may_wait, must_wait)

    def cancel_save(self) -> bool:
        return self._saver.cancel_save()

    def compact(self, must_wait: bool) -> bool:
        return self._saver.request_compaction(must_wait)

    def emptied(self, must_wait: bool) -> None:
        if self._early_effects is not None:
            if self._config.save and not self._config.appendonly:
                self._saver.save_soon()
        elif self._in_service and not self._logs_everything() and self._config.save:
            # A log of the stores has taken the FLUSHALL, so the save need not hold up the reply.
            may_wait = self._log is not None or self.instance.keyspace.execution.replaying
            self._saver.save_emptiness(must_wait or may_wait)

    def synced_batch(self) -> int | None:
        if self._log is None or not self._logs_everything():
            return None
        return self._log.synced_batch if self._log.synced_batch >= self._early_batch else -1

    def will_replace_data(self) -> None:
        self._finish_starting()
        self._in_service = False
        self._saver.cancel()
        self._is_saved = False
        self._stop_log()

    def save_new_data(self, done: Callable[[], None]) -> None:
        def end(error: OSError | None) -> None:
            self._is_saved = error is None
            done()

        if self._config.save and not self._config.appendonly:
            self._saver.save_soon()
        if self._wants_log():
            self._saver.snapshot(end)
        else:
            done()

    def data_replaced(self) -> None:
        self._in_service = True
        self._switch_log()
        self._is_saved = False

    def activity_fields(self) -> dict[str, object]:
        fields = self._saver.info()
        fields["aof_enabled"] = int(self._config.appendonly)
        fields["aof_last_write_status"] = "err" if self._failure() else "ok"
        if self._log is not None:
            fields["aof_buffer_length"] = self._log.unsynced_bytes()
        return fields

    # What the engine calls

    def configure(self) -> None:
        self._saver.follow_config()
        if self._early_effects is not None and self._failure() is None:
            # Its OK makes the same promise as that of the request which began this start.
            self.instance.keyspace.execution.needed_batch = self._early_batch
        if not self._in_service or self._is_log_as_wanted():
            return
        current = self.instance.current
        if current is not None and current.context != TOP_LEVEL:
            # Switching now would leave half of the transaction in the files.
            self._switch_after_command()
        elif self._config.appendonly:
            try:
                with explaining(f"write to {self.folder.path}"):
                    self._start_log(may_take_turns=self._failure() is None)
            except DiskError as error:
                raise ConfigError(str(error)) from None
        else:
            self._switch_log()

    def stores_changed(self) -> None:
        redefined = self.instance.keyspace.redefined
        is_starting = self._early_effects is not None
        is_wanted = self._in_service and self._wants_log(redefined)
        if is_wanted and (is_starting or not self._is_log_meant_to_run()):
            # Replies wait for the log from here on, and are errors if it cannot be started.
            durability = self.instance.keyspace.durability
            durability.strict = True
            durability.wrote_definitions()
            self._switch_after_command()

    def drain(self) -> None:
        if self._switch_is_due:
            self._switch_is_due = False
            if self._in_service:
                # The reply to a CONFIG SET inside a transaction is made, and cannot be held now.
                self._switch_log(may_take_turns=not self._config.appendonly)
        self._commit_soon()

    def turn_ended(self) -> None:
        """A commit that waited for the next turn would let readers in twice for each writer."""
        if self._log is not None and not self._switch_is_due:
            self._loop.run(self._log.commit)

    def tick(self) -> bool:
        now = self.instance.clock.stopwatch()
        if not self._next_second - 1 <= now < self._next_second:
            self._next_second = now + 1
            self._loop.call_soon(self.each_second)
        if self._in_service and not self._is_in_script():
            has_only_saves = self._log is None and bool(self._config.save)
            if has_only_saves and self.instance.keyspace.locks.tokens.take_leap():
                self._saver.save_soon()
            self._saver.start_what_is_due()
        return False

    def each_second(self) -> None:
        if not self._in_service:
            return
        if self._start_failure is not None:
            self._switch_log(may_take_turns=True)
        elif self._log is not None and (self._config.appendfsync != "no" or self._log.failure):
            self._log.sync_soon()

    # The log

    def _wants_log(self, only_stores: set[bytes] | None = None) -> bool:
        config = self._config
        if self.folder.locked or config.asks_for_disk():
            self._is_disk_wanted = True
        if not config.appendonly and not self._keeps_stores:
            named = self.instance.keyspace.named
            names = named if only_stores is None else only_stores
            self._keeps_stores = any(
                db.store.policy.persistent if self._is_disk_wanted else db.store.policy.insists
                for db in map(named.get, names)
                if db is not None and db.store is not None
            )
        return config.appendonly or self._keeps_stores

    def _logs_everything(self) -> bool:
        return self._log is not None and self.instance.keyspace.logs_databases

    def _is_log_as_wanted(self) -> bool:
        if not self._wants_log():
            return not self._is_log_meant_to_run()
        has_right_scope = self.instance.keyspace.logs_databases == self._config.appendonly
        return self._is_log_meant_to_run() and has_right_scope

    def _needs_new_log(self) -> bool:
        """A log of the stores alone cannot be carried on as a log of everything."""
        if self._early_effects is not None:
            return False
        if self._config.appendonly:
            return not self._logs_everything()
        return self._log is None and self._wants_log()

    def _switch_after_command(self) -> None:
        self._switch_is_due = True
        self.instance.set_drain(self, True)

    def _commit_soon(self) -> None:
        if not self._commit_is_due and self._log is not None and self._log.has_news():
            self._commit_is_due = True
            self._loop.call_soon(self._commit)

    def _commit(self) -> None:
        self._commit_is_due = False
        if self._log is not None:
            self._log.commit()

    def _start_log(self, may_take_turns: bool = False) -> None:
        """Begin a new generation from what is in memory."""
        self._finish_starting()
        had_log = self._log is not None
        self._saver.make_way()
        self._stop_log()
        self.folder.lock()
        if not self._is_saved and (self._in_service or self._source.paths(self.folder)):
            if may_take_turns and data_bytes(self.instance) > self.most_bytes_saved_at_once:
                self._saver.compact_without_log(self._first_snapshot_ended)
                self._early_effects = collect_effects(self.instance, had_log)
                self._early_batch = self.instance.keyspace.durability.open_batch()
                return
            self._saver.snapshot_now()
        self._create_log()

    def _first_snapshot_ended(self, error: OSError | None) -> None:
        # Out of service, the effects may end in half of a script.
        error = error or (attempt(self._create_log) if self._in_service else InterruptedError())
        self._early_effects = None
        if error is None:
            # Some reply waits for the open batch, so that must be committed even if it is empty.
            self.instance.keyspace.durability.wrote_definitions()
        else:
            self.instance.keyspace.journal.connect_disk(None)
            self._note_failed_start(error, has_held_replies=True)
        self._report()

    def _finish_starting(self) -> None:
        if self._early_effects is not None:
            self._saver.finish()

    def _create_log(self) -> None:
        generation = self.folder.chain().snapshot or FIRST_GENERATION
        self._use_log(self.folder.create_log(generation, 0), HEADER_BYTES)

    def _resume_log(self, generation: int, end: LogEnd | None) -> None:
        folder = self.folder
        folder.files.sync_folder(folder.path)
        folder.remove_before(folder.chain().snapshot or 0)
        if end is None:
            self._use_log(folder.create_log(generation, 0), HEADER_BYTES)
            return
        # What no batch vouches for may be only in the page cache, even after a sync that failed.
        file = folder.files.open_to_write(folder.log_path(generation))
        unvouched = file.read_at(end.vouched_bytes, end.sound_bytes - end.vouched_bytes)
        file.write(end.vouched_bytes, unvouched)
        file.truncate(end.sound_bytes)
        file.sync()
        self._use_log((file, end.header), end.sound_bytes)

    def _use_log(self, opened: OpenLog, size: int) -> None:
        feed = self._early_effects or Feed(False)
        self._log = LogWriter(
            self.instance, self.folder, self._log_worker, self._report, opened, size, feed
        )
        self._start_failure = None
        if self._early_effects is None:
            self.instance.keyspace.log_databases(self._config.appendonly)
        self._saver.follow_log(self._log)
        self.instance.set_drain(self, True)

    def _is_log_meant_to_run(self) -> bool:
        return (self._log or self._early_effects or self._start_failure) is not None

    def _switch_log(self, may_take_turns: bool = False) -> None:
        """Start, narrow or stop the log. While a wanted log cannot start, writes are refused."""
        if not self._is_log_as_wanted():
            self._finish_starting()
        if not self._wants_log():
            self._start_failure = None
            self._stop_log()
        elif self._needs_new_log():
            self._try_to_start_log(may_take_turns)
        self.instance.keyspace.log_databases(self._config.appendonly)

    def _try_to_start_log(self, may_take_turns: bool) -> None:
        try:
            self._start_log(may_take_turns)
        except (OSError, DiskError) as error:
            self._note_failed_start(error, self.instance.keyspace.durability.strict)
        self._report()

    def _note_failed_start(self, error: OSError | DiskError, has_held_replies: bool) -> None:
        if self._start_failure is None:
            self._say("warning", f"Cannot start the log: {error}. Writes are refused.")
        self._start_failure = reason(error) if isinstance(error, OSError) else str(error)
        if has_held_replies:
            # The replies that waited for this start become errors, and later reads go on.
            durability = self.instance.keyspace.durability
            durability.strict = False
            self._last_batch, self._last_failure = durability.seal(), self._start_failure

    def _stop_log(self) -> None:
        if self._log is not None:
            self._saver.cancel_compaction()
            self._log.close()
            self._last_batch = self.instance.keyspace.durability.seal()
            self._last_failure = self._log.failure
            self._saver.follow_log(None)
            self._log = None
            self.instance.set_drain(self, False)
        self._report()

    def _failure(self) -> str | None:
        return self._start_failure if self._log is None else self._log.failure

    def _report(self) -> None:
        """Tell the engine what is durable, which sends the replies that waited for it."""
        if self.instance.current is not None:
            self._loop.call_soon(self._report)
            return
        durability = self.instance.keyspace.durability
        if self._last_failure is not None:
            failure, self._last_failure = self._last_failure, None
            self._engine.set_disk_failure(failure)
        confirmed = self._log.confirmed_batch if self._log else self._last_batch
        if confirmed > durability.durable_batch:
            self._engine.confirm_durable(confirmed)
        if self._failure() != durability.failure:
            self._engine.set_disk_failure(self._failure())
        log = self._log
        is_urgent = log and log.synced_batch < durability.urgent_batch <= log.confirmed_batch
        if log and is_urgent and log.failure is None:
            log.sync_soon()
        self._commit_soon()

    def _is_in_script(self) -> bool:
        return self.instance.service(Scripting).is_busy()

    def _say(self, level: str, message: str) -> None:
        self.instance.host.log(level, message)
