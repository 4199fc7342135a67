"""The embedded server's event loop, which other threads can borrow.

A thread that has its turn may do whatever a callback could: run the engine, write to transports,
set timers. An in-process client's command then costs no switch of threads.

The loop starts with no thread and no descriptor. Its timers are then run by whoever uses it: before
each command, and while a client waits for a reply. The first socket or task gives it a thread,
which has the turn at all times but while it waits for events.

This rests on three private methods of asyncio's selector loop: `_run_once`, and the two that make
and write to the socket pair that wakes it.
"""

import asyncio
import math
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

from librt.time import time as system_time

from respstore.base.clock import Clock
from respstore.testing.backlog import Backlog
from respstore.testing.selector import SharedSelector
from respstore.testing.turns import PATIENCE_SECONDS, Turns

_SHORTEST_NAP_SECONDS = 0.001
_LONGEST_NAP_SECONDS = 0.1
_SECONDS_FOR_TASKS_TO_END = 5
_REAL_CLOCK = Clock()


def _new_thread(work: Callable[[], None]) -> threading.Thread:
    """`Thread` is found by way of its subclass, since the test may have put a mock in its place."""
    kind: type[threading.Thread] = threading.Timer.__mro__[1]
    return kind(target=work, name="respstore", daemon=True)


class Bell:
    """Wakes one waiting thread. It costs a tenth of what an Event does."""

    def __init__(self) -> None:
        self._silence = threading.Lock()

    def ring(self) -> None:
        if self._silence.locked():
            with suppress(RuntimeError):  # Another thread has just rung too.
                self._silence.release()

    def wait(self, seconds: float) -> None:
        self._silence.acquire(True, -1 if seconds == math.inf else seconds)


class SharedLoop(asyncio.SelectorEventLoop):
    _run_once: Callable[[], None]

    def __init__(self) -> None:
        self.turns = Turns()
        self.has_thread = False
        self.backlog = Backlog(self.run_due)
        self._sleepers: set[Bell] = set()
        self._awaited: list[Callable[[], bool]] = []
        self._thread: threading.Thread | None = None
        self._thread_identity = -1
        self._is_ending = False
        self._outer_loop: asyncio.AbstractEventLoop | None = None
        self._shared_selector = SharedSelector(self)
        super().__init__(self._shared_selector)
        # Debug mode, which the environment can turn on, forbids borrowing.
        self.set_debug(False)

    # For borrowers

    def run_due(self) -> None:
        """Do the work of the thread that the loop lacks. The caller has the turn."""
        while not self.has_thread:
            self.backlog.due_at = math.inf
            self._run_once()
            timeout = self._shared_selector.last_timeout
            if timeout != 0 and self.backlog.due_at:
                self.backlog.due_at = math.inf if timeout is None else system_time() + timeout
                return

    def catch_up(self) -> None:
        """Run what is due, unless a thread is at work that will."""
        if self.backlog.may_have_work() and not self.turns.is_mine():
            self.turns.run(Backlog.clear, self.backlog, 0)

    def wait_until(self, is_over: Callable[[], bool], bell: Bell, seconds: float) -> bool:
        """Whether it came true in time. Whoever makes it true rings the bell."""
        deadline = self.time() + seconds
        self._sleepers.add(bell)
        try:
            while True:
                self.catch_up()
                if is_over():
                    return True
                nap = deadline - self.time()
                if nap <= 0:
                    return False
                if not self.has_thread:
                    until_due = min(self.backlog.due_at - system_time(), _LONGEST_NAP_SECONDS)
                    nap = min(nap, max(until_due, _SHORTEST_NAP_SECONDS))
                bell.wait(nap)
        finally:
            self._sleepers.discard(bell)

    def result_of(self, future: Future[None]) -> None:
        while not wait([future], PATIENCE_SECONDS).done:
            self.catch_up()
        future.result()

    def keep_time_while(self, is_waiting: Callable[[], bool]) -> None:
        """Run timers for an asyncio client, from a thread that lasts only as long as its wait.

        The client's own loop could not be trusted with them: its time stands still under freezegun.
        The caller has the turn.
        """
        if is_waiting not in self._awaited:
            self._awaited.append(is_waiting)
            if len(self._awaited) == 1:
                _new_thread(self._keep_time).start()

    def _keep_time(self) -> None:
        is_needed = True

        def review(_: object) -> None:
            nonlocal is_needed
            self._awaited = [each for each in self._awaited if each() and not self.has_thread]
            is_needed = bool(self._awaited)

        def is_over() -> bool:
            self.turns.run(review, None, 0)
            return not is_needed

        bell = Bell()
        while not self.wait_until(is_over, bell, _LONGEST_NAP_SECONDS):
            pass

    def after_fork(self) -> None:
        """In a child that carries on with its copy of a loop that has no thread."""
        self.turns.renew()
        self._awaited = []

    # Its thread

    def start_thread(self) -> None:
        """The caller has the turn."""
        if self.has_thread:
            return
        self._shared_selector.open()
        self.has_thread = True
        try:
            super()._make_self_pipe()  # type: ignore[misc]
        except BaseException:
            self.has_thread = False
            raise
        self.backlog.due_at = math.inf
        self._thread = _new_thread(self._serve)
        self._thread.start()

    def shut(self, and_wait: bool = True) -> None:
        """End any thread, once it has run what is scheduled, and free the descriptors."""
        if self._thread is None:
            return
        self.call_soon_threadsafe(lambda: self.create_task(self._end()))
        if and_wait:
            self._thread.join()

    def is_in_its_thread(self) -> bool:
        return self._thread_identity == threading.get_ident()

    def step_aside(self) -> None:
        # Under gevent and eventlet the thread is a greenlet, and shares asyncio's idea of the
        # running loop with the test.
        asyncio._set_running_loop(self._outer_loop)
        self.turns.give_up()

    def step_in(self) -> None:
        self.turns.take(-1)
        self._outer_loop = asyncio._get_running_loop()
        asyncio._set_running_loop(self)
        self.backlog.clear()

    def wake(self) -> None:
        """Have whoever runs the loop look again at what is scheduled."""
        if not self.has_thread:
            self.backlog.due_at = 0
            for bell in list(self._sleepers):
                bell.ring()
        elif self._thread is not None and not self.is_in_its_thread():
            super()._write_to_self()  # type: ignore[misc]

    def _serve(self) -> None:
        self._thread_identity = threading.get_ident()
        self.step_in()
        try:
            while not self._is_ending:
                self._run_once()
            self.close()
        finally:
            self.step_aside()

    async def _end(self) -> None:
        if others := asyncio.all_tasks(self) - {asyncio.current_task(self)}:
            await asyncio.wait(others, timeout=_SECONDS_FOR_TASKS_TO_END)
        self.call_soon(setattr, self, "_is_ending", True)

    # asyncio's own methods

    def call_soon(self, *args: Any, **options: Any) -> Any:  # type: ignore[override]
        handle = super().call_soon(*args, **options)
        self.wake()
        return handle

    def call_at(self, *args: Any, **options: Any) -> Any:  # type: ignore[override]
        handle = super().call_at(*args, **options)
        self.wake()
        return handle

    def create_task(self, *args: Any, **options: Any) -> Any:
        self.start_thread()
        return super().create_task(*args, **options)

    def time(self) -> float:
        """asyncio's own would stand still under freezegun."""
        return _REAL_CLOCK.monotonic_ms() / 1000

    def _make_self_pipe(self) -> None:
        """`start_thread` makes it."""

    def _write_to_self(self) -> None:
        self.wake()

    def __del__(self, *args: object) -> None:
        """With no thread there is nothing to close, and a thread closes the loop as it ends."""
