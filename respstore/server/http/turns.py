"""Keeps HTTP clients, however many, from holding up the event loop."""

import asyncio
from collections import deque
from time import perf_counter

from respstore.base.limits import SHARE_SECONDS


class Turns:
    """All HTTP work together gets one share of time in each turn of the loop."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._share_ends_at: float | None = None
        self._waiting: deque[asyncio.Future[None]] = deque()
        # How many of those that were woken for this turn got some of its share.
        self._served = 0

    async def take(self) -> None:
        """Await it before each piece of work. It returns at once while the share lasts."""
        if self._has_time():
            return
        join_queue = self._waiting.append
        while True:
            turn = self._loop.create_future()
            join_queue(turn)
            await turn
            if self._has_time():
                self._served += 1
                return
            # Whoever is woken too late in a turn keeps a place at the front.
            join_queue = self._waiting.appendleft

    def _has_time(self) -> bool:
        if self._share_ends_at is None:
            self._share_ends_at = perf_counter() + SHARE_SECONDS
            self._loop.call_soon(self._end_turn)
            return True
        return perf_counter() < self._share_ends_at

    def _end_turn(self) -> None:
        self._share_ends_at = None
        # Waking one that finds the share used up is wasted, so only a few more are tried each time.
        wanted, self._served = self._served + 2, 0
        woken = 0
        while self._waiting and woken < wanted:
            turn = self._waiting.popleft()
            if not turn.cancelled():
                turn.set_result(None)
                woken += 1
        if self._waiting:
            # If all who were woken are cancelled before they run, nobody else would wake the rest.
            self._loop.call_soon(self._has_time)
