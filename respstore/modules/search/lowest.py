"""Picks the lowest few of many numbers, without sorting the rest."""

import math
from typing import final


@final
class Lowest:
    """Keeps the `most` lowest of the numbers that it is offered, the earliest among equals."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._kept: list[tuple[float, int]] = []
        self._is_full = False
        self._worst = math.inf

    def offer(self, number: float, place: int) -> None:
        if self._is_full and not number < self._worst:
            return
        self._kept.append((number, place))
        if len(self._kept) >= 2 * self._most:
            self._trim()
            self._is_full = True
            self._worst = self._kept[-1][0]

    def _trim(self) -> None:
        self._kept.sort()
        del self._kept[self._most :]

    def in_order(self) -> list[tuple[float, int]]:
        """The numbers, each with its place."""
        self._trim()
        return self._kept

    def places(self) -> list[int]:
        return [place for _, place in self.in_order()]
