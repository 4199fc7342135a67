"""Draws one of many holders, each in proportion to the tickets that it holds."""

from typing import final

from librt.vecs import append, vec
from mypy_extensions import i64


@final
class Lottery:
    """Holders are numbered from 0. Each operation takes O(log holders), in a Fenwick tree."""

    def __init__(self) -> None:
        self.total: i64 = 0
        # Cell n, counted from 1, sums the `n & -n` holders that end with the nth. The number of
        # cells is a power of two.
        self._sums = vec[i64]([0])

    def add(self, holder: i64, tickets: i64) -> None:
        """A negative number takes tickets away."""
        while holder >= len(self._sums):
            for _ in range(len(self._sums) - 1):
                self._sums = append(self._sums, 0)
            self._sums = append(self._sums, self.total)
        sums = self._sums
        cell = holder + 1
        while cell <= len(sums):
            sums[cell - 1] += tickets
            cell += cell & -cell
        self.total += tickets

    def find(self, ticket: i64) -> tuple[i64, i64]:
        """Who holds a ticket, which is below `total`, and which of that holder's tickets it is."""
        sums = self._sums
        holder: i64 = 0
        step: i64 = len(sums) >> 1
        while step:
            if sums[holder + step - 1] <= ticket:
                holder += step
                ticket -= sums[holder - 1]
            step >>= 1
        return holder, ticket
