"""Tidying up that nobody waits for, done a step in each tick."""

from collections import deque
from collections.abc import Iterator
from typing import final


@final
class Chores:
    def __init__(self) -> None:
        self._unfinished: deque[Iterator[bool]] = deque()

    def start(self, steps: Iterator[bool]) -> None:
        """Take the first step now. A chore yields True wherever it pauses."""
        if next(steps, False):
            self._unfinished.append(steps)

    def take_step(self) -> bool:
        """True if there is more to do."""
        if self._unfinished:
            self.start(self._unfinished.popleft())
        return len(self._unfinished) > 0
