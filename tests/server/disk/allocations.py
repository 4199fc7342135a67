"""Makes one allocation fail, at a chosen point in the server's code.

Any call can need memory, so the points are the calls that the server makes, counted in order. In a
compiled build only its interpreted modules, such as the log's writer, have such points.
"""

import gc
import inspect
import sys
from pathlib import Path

import respstore

SOURCE = str(Path(respstore.__file__).parent)


class FailingAllocation:
    """Calls are counted inside `with` blocks only. With a point of 0, nothing fails."""

    def __init__(self, point):
        self.calls_left = point
        self.has_failed = False
        self._was_collecting = False

    def __enter__(self):
        if self.calls_left:
            # A collection would add calls of its own, in which Python ignores an exception.
            self._was_collecting = gc.isenabled()
            gc.disable()
            sys.setprofile(self._count)
        return self

    def __exit__(self, kind, *_):
        sys.setprofile(None)
        if self._was_collecting:
            gc.enable()
        # An event loop logs an exception and carries on.
        return kind is MemoryError

    def _count(self, frame, event, _):
        caller = {"call": frame.f_back, "c_call": frame}.get(event)
        # Python ignores an exception in a generator that is being closed.
        if event == "call" and frame.f_code.co_flags & inspect.CO_GENERATOR:
            return
        if caller is not None and caller.f_code.co_filename.startswith(SOURCE):
            self.calls_left -= 1
            if not self.calls_left:
                self.has_failed = True
                raise MemoryError
