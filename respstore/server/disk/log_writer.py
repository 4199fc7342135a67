"""Group commit: moves the journal's effects into the log and confirms them.

A batch is written on the spot. Under `appendfsync always` it is then synced, on the worker's thread
unless syncs are very short, and confirmed when it is durable. Otherwise it is confirmed at once,
and syncs follow in the background.

A batch stays in memory until it is synced. After any failure nothing more is confirmed until all
such batches have been written again and synced, because a failed sync may have dropped their pages
and a second sync would not say so.
"""

from collections import deque
from collections.abc import Callable

from respstore.core.failures import halt
from respstore.core.instance import Instance
from respstore.formats.log import HEADER_BYTES, LogHeader
from respstore.keyspace.journal import Feed
from respstore.server.disk.files import File, reason
from respstore.server.disk.folder import Folder
from respstore.server.disk.worker import Job, Worker, attempt

OpenLog = tuple[File, LogHeader]

# Overwriting zeros changes no metadata, which makes a sync much cheaper.
_MOST_ZEROS_AHEAD_BYTES = 1 << 20
_EARLY_SYNC_BYTES = 8 << 20
_MOST_UNSYNCED_BYTES = 64 << 20
_MOST_UNWRITTEN_BYTES = 256 << 20
_LARGE_BATCH_BYTES = 1 << 16


class LogWriter:
    def __init__(
        self,
        instance: Instance,
        folder: Folder,
        worker: Worker,
        on_change: Callable[[], None],
        opened: OpenLog,
        size: int,
        feed: Feed,
    ) -> None:
        """Append to a log that is synced and ends at `size`, beginning with what `feed` holds.

        `on_change` is called when `confirmed_batch` or `failure` may have changed.
        """
        self._instance = instance
        self._durability = instance.keyspace.durability
        self._folder = folder
        self._worker = worker
        self._on_change = on_change
        self._feed = feed
        self._sealed_batch = self._durability.open_batch() - 1
        self.confirmed_batch = self.synced_batch = self._sealed_batch
        self.failure: str | None = None
        # Called once, at a moment when `rotate` may be called and has little left to sync.
        self.after_sync: Callable[[], None] | None = None
        self._unsynced: deque[bytes] = deque()
        self._syncing = False
        # True while new batches must wait for the running job.
        self._flushing = False
        self._rotating = False
        self._abandoned = False
        self._use(opened, size)
        instance.keyspace.journal.connect_disk(self._feed)
        self._durability.strict = True

    def unsynced_bytes(self) -> int:
        return self.size - self._synced_bytes + self._feed.pending_bytes()

    def has_batches(self) -> bool:
        return self.size > HEADER_BYTES and not self._rotating

    def has_news(self) -> bool:
        """Whether `commit` has something to do now."""
        is_ready = not self._flushing or self._is_overrun()
        return is_ready and self.failure is None and self._is_batch_open()

    def commit(self) -> None:
        """Call this between commands only."""
        if not self.has_news():
            return
        if self._is_overrun():
            self._worker.drain()
        elif self._instance.config.appendfsync != "always":
            self._commit_without_sync()
        elif not self._syncing and self._write_batch():
            self._flushing = True
            self._start(self._file.sync, may_block=True)

    def sync_soon(self) -> None:
        """Start to sync what is written or, after a failure, to try again."""
        if self._syncing:
            return
        if self.failure is not None:
            self._flush()
        elif self._unsynced:
            self._start(self._file.sync)
        else:
            self.synced_batch = self._sealed_batch
            self._call_back()

    def sync_now(self) -> None:
        """Block until all is durable, or until `failure` says why it is not."""
        self._worker.drain()
        if self.failure is not None:
            self._flush()
            self._worker.drain()
        if self.failure is None and (self._unsynced or self._is_batch_open()):
            self._flush()
            self._worker.drain()

    def rotate(self) -> int:
        """End this log at this instant. Returns the generation of what follows."""
        assert not self._syncing and self.failure is None, "rotate only from `after_sync`"
        self._rotating = True
        self._flush()
        self._feed.forget_selection()
        return self._header.generation + 1

    def abandon(self) -> None:
        """Take nothing more from the journal."""
        self._abandoned = True

    def close(self) -> None:
        """Sync and leave the journal. Then `failure` says why, if anything was left out."""
        self.after_sync = None
        self.sync_now()
        if self.failure is None:
            attempt(self._write_ending)
        if self._abandoned:
            self.failure = "the server is shutting down"
        self._file.close()
        self._instance.keyspace.journal.connect_disk(None)
        self._durability.strict = False

    def _use(self, opened: OpenLog, size: int) -> None:
        self._file, self._header = opened
        self.size = self._synced_bytes = self._allocated_bytes = self._opening_size = size

    def _is_batch_open(self) -> bool:
        return not self._abandoned and (
            self._durability.unsynced_batch > self._sealed_batch or self._feed.pending_bytes() > 0
        )

    def _is_overrun(self) -> bool:
        """Clients that never wait for a reply can outrun the disk. The server then waits for it."""
        return self._syncing and self._feed.pending_bytes() > _MOST_UNWRITTEN_BYTES

    def _commit_without_sync(self) -> None:
        if self._syncing and self.size - self._synced_bytes > _MOST_UNSYNCED_BYTES:
            return  # Writers wait for a disk that has fallen this far behind.
        if self._write_batch():
            self.confirmed_batch = self._sealed_batch
            if self.size - self._synced_bytes > _EARLY_SYNC_BYTES:
                self.sync_soon()
            self._on_change()

    def _write_batch(self) -> bool:
        """Seal the open batch and hand it to the system. False if that failed."""
        offset = self.size
        try:
            pieces = self._seal_batch()
        except Exception as failure:
            # Its effects may be gone from the journal, and later ones must not follow a gap.
            halt(self._instance, "making a batch for the log", failure)
            return False
        error = attempt(lambda: self._write(offset, pieces))
        if error is not None:
            self._fail(error)
            return False
        if self.size > self._allocated_bytes and self._instance.config.appendfsync == "always":
            # A disk that is nearly full has still taken the batch.
            attempt(self._write_zeros_ahead)
        return True

    def _seal_batch(self) -> list[bytes]:
        payload = self._feed.take()
        self._sealed_batch = self._durability.seal()
        if not payload:
            return []
        header = self._header.encode_batch_header(payload, self.size, self._synced_bytes)
        # Joining them saves a call to the system, which is not worth a large copy.
        pieces = [header + payload] if len(payload) < _LARGE_BATCH_BYTES else [header, payload]
        self._unsynced += pieces
        self.size += len(header) + len(payload)
        return pieces

    def _write_zeros_ahead(self) -> None:
        zeros = bytes(min(self.size // 2, _MOST_ZEROS_AHEAD_BYTES))
        self._allocated_bytes = self.size + len(zeros)
        self._file.write(self.size, zeros)

    def _write(self, offset: int, pieces: list[bytes]) -> None:
        for piece in pieces:
            self._file.write(offset, piece)
            offset += len(piece)

    def _flush(self) -> None:
        """Start to make everything durable, and to rotate if that is due."""
        # A retry takes nothing new, which might belong to the log after a rotation.
        if self.failure is None and not self._abandoned and not self._write_batch():
            return
        self._flushing = True
        again = [] if self.failure is None else list(self._unsynced)

        def job() -> None:
            self._write(self._synced_bytes, again)
            self._file.sync()
            if self._rotating:
                self._next = self._folder.create_log(self._header.generation + 1, self.size)

        self._start(job)

    def _write_ending(self) -> None:
        """An empty batch vouches for the one before, where damage would pass for a torn end."""
        if self.size > self._opening_size:
            ending = self._header.encode_batch_header(b"", self.size, self.size)
            self._file.write(self.size, ending)
            self._file.truncate(self.size + len(ending))
            self._file.sync()

    def _start(self, job: Job, may_block: bool = False) -> None:
        """Run a job that syncs the log as far as it now goes."""
        size, batch = self.size, self._sealed_batch
        self._syncing = True
        run = self._worker.run_or_submit if may_block else self._worker.submit
        run(job, lambda error: self._finish(error, size, batch))

    def _finish(self, error: OSError | None, size: int, batch: int) -> None:
        was_flush = self._flushing
        self._syncing = self._flushing = False
        if error is not None:
            self._fail(error)
            return
        while self._synced_bytes < size:
            self._synced_bytes += len(self._unsynced.popleft())
        self.synced_batch = batch
        if self._rotating:
            self._rotating = False
            self._file.close()
            self._use(self._next, HEADER_BYTES)
        if was_flush:
            self.confirmed_batch = batch
            if self.failure is not None:
                self.failure = None
                self._instance.host.log("warning", "The log can be written again.")
        self._call_back()
        # The disk starts on the next batch before the replies to this one go out.
        self.commit()
        self._on_change()

    def _call_back(self) -> None:
        callback = self.after_sync
        if callback is not None and self.failure is None:
            self.after_sync = None
            callback()

    def _fail(self, error: OSError) -> None:
        if self.failure is None:
            path = self._folder.log_path(self._header.generation)
            message = f"Cannot write {path}: {reason(error)}. Writes are refused until it can be."
            self._instance.host.log("warning", message)
        self.failure = reason(error)
        self._on_change()
