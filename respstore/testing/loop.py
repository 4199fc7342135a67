"""The embedded server's event loop, which other threads can borrow.

Its thread holds `lock` at all times but while it waits for events. So a thread that takes the lock
may do whatever a callback could: run the engine, write to transports, set timers. An in-process
client's command then costs no switch of threads.
"""

import asyncio
import selectors
import threading
from collections import deque
from collections.abc import Callable
from typing import Any

from respstore.clock import Clock

_PATIENCE_SECONDS = 0.01


class _Selector(selectors.DefaultSelector):
    def __init__(self, loop: "SharedLoop") -> None:
        super().__init__()
        self._loop = loop

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        self._loop.release()
        try:
            events = super().select(timeout)
        finally:
            self._loop.acquire()
        # A borrower may have changed what is watched. What is still ready will be reported again.
        watched = self.get_map()
        return [(key, mask) for key, mask in events if watched.get(key.fd) is key]

    def register(self, fileobj: Any, events: int, data: Any = None) -> selectors.SelectorKey:
        self._loop.wake_if_borrowed()
        return super().register(fileobj, events, data)

    def modify(self, fileobj: Any, events: int, data: Any = None) -> selectors.SelectorKey:
        self._loop.wake_if_borrowed()
        return super().modify(fileobj, events, data)


class SharedLoop(asyncio.SelectorEventLoop):
    """`with loop:` borrows it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        # The identity of the thread that has the lock, or 0.
        self.holder = 0
        # Work for the next holder, from threads that could not wait for the lock.
        self.deferred: deque[Callable[[], None]] = deque()
        self._real_clock = Clock()
        self._thread = threading.Thread(target=self._run, name="respstore", daemon=True)
        super().__init__(_Selector(self))
        # Debug mode, which the environment can turn on, forbids borrowing.
        self.set_debug(False)
        self._thread.start()

    def shut(self) -> None:
        """End the thread, once it has run what is scheduled, and free the descriptors."""
        self.call_soon_threadsafe(self.stop)
        self._thread.join()
        self.close()

    def acquire(self, timeout_seconds: float = -1) -> bool:
        if not self.lock.acquire(timeout=timeout_seconds):
            return False
        self.holder = threading.get_ident()
        return True

    def acquire_unless(self, give_up: Callable[[], bool]) -> bool:
        """Wait for the lock, but not once `give_up` is true, as it is during a long script."""
        while not self.acquire(_PATIENCE_SECONDS):
            if give_up():
                return False
        return True

    def release(self) -> None:
        self.holder = 0
        self.lock.release()

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, *exception: object) -> None:
        self.release()

    def run_deferred(self) -> None:
        while self.deferred:
            self.deferred.popleft()()

    def wake_if_borrowed(self) -> None:
        if self.holder and self.holder != self._thread.ident:
            self.call_soon_threadsafe(_nothing)

    def call_soon(self, *args: Any, **options: Any) -> Any:  # type: ignore[override]
        self.wake_if_borrowed()
        return super().call_soon(*args, **options)

    def call_at(self, *args: Any, **options: Any) -> Any:  # type: ignore[override]
        self.wake_if_borrowed()
        return super().call_at(*args, **options)

    def time(self) -> float:
        """asyncio's own would stand still under freezegun."""
        return self._real_clock.monotonic_ms() / 1000

    def _run(self) -> None:
        with self:
            self.run_forever()


def _nothing() -> None:
    pass
