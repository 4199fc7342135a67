"""Moves a snapshot from the keyspace to a file while clients are served."""

from respstore.formats.rdb.snapshot_writer import SnapshotWriter
from respstore.server.disk.files import Draft
from respstore.server.disk.worker import Done, Job, Loop, Worker, attempt
from respstore.server.snapshot_pace import Pace

# Each key that clients change before it is written costs memory. So turns are as long as they may
# be until this many keys have been written for each one that was kept.
_KEYS_WRITTEN_PER_KEY_KEPT = 16
_PIECE_BYTES = 1 << 20
_MOST_PIECES_IN_FLIGHT = 3


class SnapshotJob:
    """`publish` runs on the worker's thread once the draft is whole. `done` is called once."""

    def __init__(
        self,
        writer: SnapshotWriter,
        draft: Draft,
        publish: Job,
        done: Done,
        loop: Loop,
        worker: Worker,
        pace: Pace,
    ) -> None:
        self.writer = writer
        self._draft = draft
        self._publish = publish
        self._done = done
        self._loop = loop
        self._worker = worker
        self._pace = pace
        self._slices: list[bytes] = []
        self._gathered_bytes = 0
        self._pieces_in_flight = 0
        self._error: OSError | None = None
        self._turn_is_due = False
        self._schedule_turn()

    def finish_now(self) -> None:
        while self._has_work():
            self._write_slice()
            if self._pieces_in_flight >= _MOST_PIECES_IN_FLIGHT:
                self._worker.drain()
        self._worker.drain()

    def cancel(self) -> None:
        """Block until the job has ended. It may be too late to stop it from succeeding."""
        if self._has_work():
            self._give_up(InterruptedError())
        self._worker.drain()

    def _has_work(self) -> bool:
        return not self.writer.finished and self._error is None

    def _schedule_turn(self) -> None:
        if not self._turn_is_due and self._pieces_in_flight < _MOST_PIECES_IN_FLIGHT:
            self._turn_is_due = True
            self._loop.call_soon(self._take_turn)

    def _take_turn(self) -> None:
        self._turn_is_due = False
        writer = self.writer
        self._pace.begin_turn(writer.keys_written < writer.keys_kept * _KEYS_WRITTEN_PER_KEY_KEPT)
        while self._has_work() and self._pieces_in_flight < _MOST_PIECES_IN_FLIGHT:
            self._write_slice()
            if self._pace.is_turn_over():
                self._schedule_turn()
                break
        self._pace.end_turn()

    def _write_slice(self) -> None:
        error = attempt(self._gather_slice)
        if error is not None:
            self._give_up(error)

    def _give_up(self, error: OSError) -> None:
        self._pieces_in_flight += 1
        self._piece_written(error)

    def _gather_slice(self) -> None:
        self._slices.append(self.writer.next_slice())
        self._gathered_bytes += len(self._slices[-1])
        if self._gathered_bytes >= _PIECE_BYTES or self.writer.finished:
            piece = b"".join(self._slices)
            self._slices = []
            self._gathered_bytes = 0
            self._pieces_in_flight += 1
            self._worker.submit(lambda: self._draft.append(piece), self._piece_written)

    def _piece_written(self, error: OSError | None) -> None:
        self._pieces_in_flight -= 1
        if error is not None and self._error is None:
            self._error = error
            self.writer.close()
        if self._has_work():
            self._schedule_turn()
        elif not self._pieces_in_flight:
            if self._error is None:
                self._worker.submit(self._publish, self._end)
            else:
                self._end(self._error)

    def _end(self, error: OSError | None) -> None:
        if error is None:
            self._done(None)
        else:
            self._worker.submit(self._draft.discard, lambda _: self._done(error))
