"""Keeps HTTP clients, however many, from holding up the event loop."""

import asyncio
from collections import deque
from time import perf_counter
from typing import Final

from respstore.base.limits import SHARE_SECONDS

_WOKEN_PER_TURN: Final = 16


class Turns:
    """All HTTP work together gets one share of time in each turn of the loop."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._share_ends_at: float | None = None
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def take(self) -> None:
        """Await it before each piece of work. It returns at once while the share lasts."""
        join_queue = self._waiting.append
        while not self._has_time():
            turn = self._loop.create_future()
            join_queue(turn)
            await turn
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
        woken = 0
        while self._waiting and woken < _WOKEN_PER_TURN:
            turn = self._waiting.popleft()
            if not turn.cancelled():
                turn.set_result(None)
                woken += 1
