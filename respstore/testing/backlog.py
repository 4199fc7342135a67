"""What an embedded server must catch up on as a thread's turn with it begins.

It is apart from the loop, which subclasses asyncio's and so cannot be compiled, because every
command looks at it.
"""

import math
import time
from collections import deque
from collections.abc import Callable
from types import BuiltinFunctionType
from typing import Any, Final, final

from librt.time import time as system_time

from respstore.base.clock import Clock
from respstore.testing.mocked_time import mocked_time

_BUILT_IN: Final[object] = BuiltinFunctionType


@final
class Backlog:
    """Its methods are for the thread that has the turn."""

    def __init__(self, run_due: Callable[[], None]) -> None:
        self._run_due = run_due
        # Work from threads that could not wait for a turn.
        self.deferred: deque[Callable[[], None]] = deque()
        # While the loop has no thread: the system time at which a callback is due, or 0 if one was
        # just added.
        self.due_at: float = math.inf
        # The server's clock, if it is to keep up with `time.time`, and what to call after a jump.
        self.follower: Clock | None = None
        self.on_jump: Callable[[], None] = run_due

    def clear(self) -> None:
        """Bring the server up to date."""
        if self.deferred:
            self.run_deferred()
        follower = self.follower
        if follower is not None and follower.follow(python_time()):
            self.on_jump()
        if system_time() >= self.due_at:
            self._run_due()

    def run_deferred(self) -> None:
        while self.deferred:
            self.deferred.popleft()()

    def may_have_work(self) -> bool:
        """Any thread may ask."""
        return self.follower is not None or system_time() >= self.due_at


def python_time() -> Callable[[], float]:
    """`time.time`, as the test has left it."""
    read: Any = time.time
    return read if type(read) is _BUILT_IN else mocked_time
