"""Waits for something that a server's thread will bring about."""

import threading
from collections.abc import Callable

from respstore.base.clock import Clock

_PAUSE_SECONDS = 0.0005


def comes_true(condition: Callable[[], bool], seconds: float) -> bool:
    """Whether it does within so much real time, whatever the test has done to the clocks."""
    real_clock = Clock()
    deadline_ms = real_clock.monotonic_ms() + seconds * 1000
    while not condition():
        if real_clock.monotonic_ms() > deadline_ms:
            return False
        threading.Event().wait(_PAUSE_SECONDS)  # The test may have mocked `time.sleep`.
    return True
