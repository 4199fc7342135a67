"""Simulated time, and an asyncio event loop for each process that runs on it."""

import asyncio
import heapq
import math
from contextlib import suppress
from itertools import count


class Timer:
    __slots__ = ("arguments", "callback", "is_cancelled")

    def __init__(self, callback, arguments):
        self.callback = callback
        self.arguments = arguments
        self.is_cancelled = False

    def cancel(self):
        self.is_cancelled = True


class Scheduler:
    def __init__(self):
        self.now_ms = 0
        self._timers = []
        self._arrivals = count()

    def at(self, time_ms, callback, *arguments):
        timer = Timer(callback, arguments)
        heapq.heappush(self._timers, (max(time_ms, self.now_ms), next(self._arrivals), timer))
        return timer

    def after(self, delay_ms, callback, *arguments):
        return self.at(self.now_ms + delay_ms, callback, *arguments)

    def run_until(self, end_ms):
        timers = self._timers
        while timers and timers[0][0] <= end_ms:
            self.now_ms, _, timer = heapq.heappop(timers)
            if not timer.is_cancelled:
                timer.callback(*timer.arguments)
        self.now_ms = end_ms


class Loop(asyncio.AbstractEventLoop):
    """`enter(callback, *arguments)` runs something inside the process, unless that has died."""

    def __init__(self, scheduler, enter, on_failure):
        self._scheduler = scheduler
        self._enter = enter
        self._on_failure = on_failure
        self._tasks = []

    def time(self):
        return self._scheduler.now_ms / 1000

    def call_at(self, when, callback, *arguments, context=None):
        if context is not None:
            callback, arguments = context.run, (callback, *arguments)
        return self._scheduler.at(math.ceil(when * 1000 - 1e-6), self._enter, callback, *arguments)

    def call_later(self, delay, callback, *arguments, context=None):
        return self.call_at(self.time() + delay, callback, *arguments, context=context)

    def call_soon(self, callback, *arguments, context=None):
        return self.call_at(0, callback, *arguments, context=context)

    def call_soon_threadsafe(self, callback):
        callback()

    def create_future(self):
        return asyncio.Future(loop=self)

    def create_task(self, coroutine):
        self._tasks.append(asyncio.Task(coroutine, loop=self))
        self._tasks[-1].add_done_callback(self._ended)
        return self._tasks[-1]

    def _ended(self, task):
        self._tasks.remove(task)
        if not task.cancelled() and task.exception() is not None:
            self._on_failure(task.exception())

    def get_debug(self):
        return False

    def is_closed(self):
        return False

    def call_exception_handler(self, context):
        """All that comes here is about the tasks of a process that was killed."""

    def close(self):
        """Unwind the tasks now. Left to the garbage collector, no two runs would be alike."""
        for task in self._tasks:
            with suppress(BaseException):
                task.get_coro().close()
