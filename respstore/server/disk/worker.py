"""A thread for calls that block on the disk."""

import errno
import os
import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from queue import Empty, SimpleQueue
from time import perf_counter, sleep
from typing import Protocol

Job = Callable[[], None]
Done = Callable[[OSError | None], None]

# A thread needs the interpreter's lock to start a job and to end it, and a busy loop seldom lets go
# of that. So the loop stands aside this long for a job that clients await, or a short one would
# take several of its turns. A job that is known to be shorter still may as well be done here.
_HANDOVER_SECONDS = 0.001
# Time saved by short jobs: how much allows the next to run here, and how much is remembered.
_ENOUGH_SAVED_SECONDS = 0.004
_MOST_SAVED_SECONDS = 0.015
_WAIT_FOR_MEMORY_SECONDS = 0.01
# Made ahead, because making it takes memory.
_NO_MEMORY = OSError(errno.ENOMEM, os.strerror(errno.ENOMEM))


class Loop(Protocol):
    """The part of an event loop that the disk needs."""

    def call_soon(self, callback: Callable[[], object]) -> object: ...

    def call_soon_threadsafe(self, callback: Callable[[], object]) -> object: ...


class GuardedLoop:
    """Reports a callback that fails. A loop would only log it, and leave its work undone."""

    def __init__(self, loop: Loop, on_failure: Callable[[Exception], None]) -> None:
        self._loop = loop
        self._on_failure = on_failure

    def call_soon(self, callback: Callable[[], object]) -> object:
        return self._loop.call_soon(partial(self.run, callback))

    def call_soon_threadsafe(self, callback: Callable[[], object]) -> object:
        return self._loop.call_soon_threadsafe(partial(self.run, callback))

    def run(self, callback: Callable[[], object]) -> None:
        try:
            callback()
        except Exception as failure:
            self._on_failure(failure)


def attempt(job: Job) -> OSError | None:
    try:
        job()
    except OSError as error:
        return error
    except MemoryError:
        return _NO_MEMORY
    except Exception as error:
        # Whoever waits for the job must still hear of it.
        return OSError(repr(error))
    return None


class Worker:
    """Runs jobs in order, and reports each outcome on the loop's thread."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._outcomes: SimpleQueue[OSError | None] = SimpleQueue()
        self._waiting: deque[Done] = deque()
        self._thread: threading.Thread | None = None
        self._saved_seconds = 0.0

    def submit(self, job: Job, done: Done) -> None:
        self._waiting.append(done)
        if self._thread is None:
            thread = threading.Thread(target=self._run, name="respstore-disk", daemon=True)
            try:
                thread.start()
            except RuntimeError:
                # The system has no room for a thread, so clients must wait for this job.
                self._do(job)
                return
            self._thread = thread
        self._jobs.put(job)

    def run_or_submit(self, job: Job, done: Done) -> None:
        """Run the job here if such jobs have lately been short. It may report at once."""
        if self._waiting:
            self.submit(lambda: self._time(job), done)
        elif self._saved_seconds >= _ENOUGH_SAVED_SECONDS:
            done(attempt(lambda: self._time(job)))
        else:
            self.submit(lambda: self._time(job), done)
            try:
                outcome = self._outcomes.get(timeout=_HANDOVER_SECONDS)
            except Empty:
                return
            self._waiting.popleft()(outcome)

    def drain(self) -> None:
        """Wait for every job, and for those that their outcomes lead to."""
        while self._waiting:
            self._report_next()

    def close(self) -> None:
        self.drain()
        if self._thread is not None:
            self._jobs.put(None)
            self._thread.join()
            self._thread = None

    def _time(self, job: Job) -> None:
        started = perf_counter()
        job()
        saved = self._saved_seconds + _HANDOVER_SECONDS - (perf_counter() - started)
        self._saved_seconds = min(max(saved, 0), _MOST_SAVED_SECONDS)

    def _run(self) -> None:
        while (job := self._jobs.get()) is not None:
            self._do(job)

    def _do(self, job: Job) -> None:
        outcome = attempt(job)
        is_queued = False
        # If the outcome were lost, the writes that wait for it would never be answered.
        while True:
            try:
                if not is_queued:
                    self._outcomes.put(outcome)
                    is_queued = True
                self._loop.call_soon_threadsafe(self._report_ready)
                return
            except MemoryError:
                sleep(_WAIT_FOR_MEMORY_SECONDS)

    def _report_ready(self) -> None:
        if not self._outcomes.empty():
            self._report_next()

    def _report_next(self) -> None:
        outcome = self._outcomes.get()
        self._waiting.popleft()(outcome)
