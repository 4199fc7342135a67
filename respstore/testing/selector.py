"""The selector of a loop that other threads borrow, and that may never need a descriptor."""

import selectors
import threading
from collections.abc import Mapping
from typing import Any, Protocol


class Borrowed(Protocol):
    """What the selector needs of `SharedLoop`."""

    def is_in_its_thread(self) -> bool: ...
    def start_thread(self) -> None: ...
    def step_aside(self) -> None: ...
    def step_in(self) -> None: ...
    def wake(self) -> None: ...


class SharedSelector(selectors.BaseSelector):
    def __init__(self, loop: Borrowed) -> None:
        self._loop = loop
        self._real: selectors.BaseSelector | None = None
        # Held for as long as the loop's thread is inside the system's call.
        self._selecting = threading.Lock()
        # How long the loop last wished to wait, in seconds. None is for ever.
        self.last_timeout: float | None = 0

    def open(self) -> None:
        self._real = selectors.DefaultSelector()

    def close(self) -> None:
        if self._real is not None:
            self._real.close()

    def get_map(self) -> Mapping[Any, selectors.SelectorKey]:
        return {} if self._real is None else self._real.get_map()

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        self.last_timeout = timeout
        if self._real is None or not self._loop.is_in_its_thread():
            return []
        try:
            with self._selecting:
                self._loop.step_aside()
                events = self._real.select(timeout)
        finally:
            self._loop.step_in()
        # A borrower may have changed what is watched. What is still ready will be reported again.
        watched = self._real.get_map()
        return [(key, mask) for key, mask in events if watched.get(key.fd) is key]

    def register(self, fileobj: Any, events: int, data: Any = None) -> selectors.SelectorKey:
        return self._for_a_change().register(fileobj, events, data)

    def modify(self, fileobj: Any, events: int, data: Any = None) -> selectors.SelectorKey:
        return self._for_a_change().modify(fileobj, events, data)

    def unregister(self, fileobj: Any) -> selectors.SelectorKey:
        return self._for_a_change().unregister(fileobj)

    def _for_a_change(self) -> selectors.BaseSelector:
        self._loop.start_thread()
        assert self._real is not None
        self._loop.wake()
        # Only epoll and kqueue, which have a descriptor of their own, may be changed during a wait.
        # select() fails with EBADF if a socket that it was given is closed.
        if not hasattr(self._real, "fileno"):
            with self._selecting:
                pass
        return self._real
