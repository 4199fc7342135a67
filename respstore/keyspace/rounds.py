"""Takes ticks round all the partitions, a bounded number in each, for there may be very many."""

from typing import Final, final

from respstore.keyspace.partition import Partition

PARTITIONS_PER_TICK: Final = 2000


@final
class Rounds:
    def __init__(self) -> None:
        # Last first. One that has been dropped since is empty, so visiting it does no harm.
        self._unvisited: list[Partition] = []
        self._has_left_work = False

    def is_over(self) -> bool:
        return not self._unvisited

    def begin(self, partitions: list[Partition]) -> None:
        """Any round that is under way is given up."""
        partitions.reverse()
        self._unvisited = partitions
        self._has_left_work = False

    def next_partitions(self) -> list[Partition]:
        partitions = self._unvisited[-PARTITIONS_PER_TICK:]
        del self._unvisited[-PARTITIONS_PER_TICK:]
        partitions.reverse()
        return partitions

    def end_visit(self, has_left_work: bool) -> bool:
        """True if this round, or another for the work that it left, should go on at once."""
        self._has_left_work = self._has_left_work or has_left_work
        return self._has_left_work or len(self._unvisited) > 0
