"""Frees large values and tables in slices, after the keyspace has let go of them.

Python frees an object, and all that it holds, as its last reference goes. So the last reference to
anything large is handed over to here, where the thing is taken apart from the outside in.

What was handed over may still be in use: a renamed value, or a table that a snapshot is reading.
So nothing is taken apart until its reference count shows that nothing else can reach it.
"""

import sys
from collections.abc import Callable
from typing import Final, final

from mypy_extensions import i64

from respstore.base.clock import Clock
from respstore.base.limits import SHARE_SECONDS
from respstore.keyspace.key_table import KeyTable
from respstore.values.base import Value

# What may be freed on the spot between two readings of the time. It takes about a millisecond.
_AT_ONCE_BYTES: Final = 1 << 20
_ELEMENTS_PER_STEP: Final = 128
_MOST_WHOLE_DICT_KEYS: Final = 15_000
_TOLERATED_BYTES: Final = 64 << 20
# More than freeing takes, even in the pure build.
_SECONDS_PER_BYTE: Final = 5e-9
_BYTES_PER_ROW: Final = 100


def _references_to_last(stack: list[object]) -> int:
    return sys.getrefcount(stack[-1])


# Measured, because what the count includes depends on the build and on the version of Python.
_WHEN_UNSHARED: Final[int] = _references_to_last([object()])


@final
class Garbage:
    def __init__(self, clock: Clock) -> None:
        # Called when there is something to free, to ask for a call of `free_some`.
        self.wake: Callable[[], None] | None = None
        # The values, and the keys of the tables, that were handed over since all was last freed.
        self.pending_objects = 0
        self.freed_objects = 0
        self.at_once_bytes: i64 = _AT_ONCE_BYTES
        self._clock = clock
        self._stack: list[object] = []
        # By identity, the values and tables that were in use when their turn came.
        self._in_use: dict[int, object] = {}
        self._pending_bytes = 0
        self._handovers = 0
        self._worked_at = 0.0

    def renew_allowance(self) -> None:
        self.at_once_bytes = _AT_ONCE_BYTES

    def take_value(self, value: Value | None) -> None:
        """Call it just before a key lets go of its value."""
        if value is not None and not value.is_packed():
            size = value.memory_bytes()
            if size <= int(self.at_once_bytes):
                self.at_once_bytes -= size
            else:
                self._take([value], 1, size)

    def take_table(self, table: KeyTable, beside: list[object]) -> None:
        """`beside` are containers that go with it, as `Value.containers` gives them."""
        if table.rows:
            self._take([*beside, table], len(table), int(table.rows) * _BYTES_PER_ROW)

    def take_containers(self, containers: list[object], elements: int) -> None:
        """Lists or dicts, of elements that are quick to free, which their owner is replacing."""
        if elements > _ELEMENTS_PER_STEP:
            self._take(containers, 1, elements * _BYTES_PER_ROW)

    def is_empty(self) -> bool:
        return not self._stack

    def free_some(self) -> bool:
        """Work for one share of time. True if there is more to do."""
        if not self._stack and self._in_use:
            self._stack = list(self._in_use.values())
            self._in_use = {}
        if self._stack:
            self._work_for(SHARE_SECONDS)
        return len(self._stack) > 0

    def free_all(self) -> None:
        self._stack = []
        self._in_use = {}
        self.freed_objects += self.pending_objects
        self._pending_bytes = self._handovers = self.pending_objects = 0

    def step(self) -> None:
        """Free a little. There must be something."""
        stack = self._stack
        is_shared = _references_to_last(stack) > _WHEN_UNSHARED
        item = stack.pop()
        if is_shared:
            if isinstance(item, (Value, KeyTable)):
                self._in_use[id(item)] = item
        elif isinstance(item, Value):
            stack.extend(item.containers())
        elif isinstance(item, KeyTable):
            stack.extend([item] if item.rows else item.containers())
            stack.extend(item.give_up_rows(_ELEMENTS_PER_STEP))
        elif isinstance(item, list) and len(item) > _ELEMENTS_PER_STEP:
            del item[-_ELEMENTS_PER_STEP:]
            stack.append(item)
        elif isinstance(item, dict) and len(item) > _MOST_WHOLE_DICT_KEYS:
            for _ in range(_ELEMENTS_PER_STEP):
                item.popitem()
            stack.append(item)

    def _take(self, items: list[object], objects: int, size: int) -> None:
        if self._stack and self._pending_bytes > _TOLERATED_BYTES:
            # A script, or a run of long commands, can make garbage faster than ticks free it. So
            # whoever adds to a backlog works on it, the longer the more often that has happened.
            since_seconds = self._clock.stopwatch() - self._worked_at
            self._work_for(min(since_seconds * self._handovers, size * _SECONDS_PER_BYTE))
        if not self._stack:
            self._worked_at = self._clock.stopwatch()
            if self.wake is not None:
                self.wake()
        self._stack.extend(items)
        self._pending_bytes += size
        self._handovers += 1
        self.pending_objects += objects

    def _work_for(self, seconds: float) -> None:
        ends_at = self._clock.stopwatch() + seconds
        while self._stack:
            self.step()
            self._worked_at = self._clock.stopwatch()
            if self._worked_at > ends_at:
                break
        if not self._stack:
            self.freed_objects += self.pending_objects
            self._pending_bytes = self._handovers = self.pending_objects = 0
