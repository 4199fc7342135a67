"""A set of words in byte order, for finding those with a prefix."""

from bisect import bisect_left, bisect_right
from typing import Final, final

_LONGEST_RUN: Final = 1024


@final
class OrderedWords:
    """The words lie in short sorted runs, so that an insertion moves few of them."""

    def __init__(self) -> None:
        self.runs: list[list[bytes]] = [[]]
        # No word of a run is less than its floor, and all of the run before it are.
        self._floors = [b""]

    def add(self, word: bytes) -> None:
        """The word must be absent."""
        place = bisect_right(self._floors, word) - 1
        run = self.runs[place]
        run.insert(bisect_left(run, word), word)
        if len(run) > _LONGEST_RUN:
            upper = run[_LONGEST_RUN // 2 :]
            del run[_LONGEST_RUN // 2 :]
            self.runs.insert(place + 1, upper)
            self._floors.insert(place + 1, upper[0])

    def remove(self, word: bytes) -> None:
        """The word must be present."""
        place = bisect_right(self._floors, word) - 1
        run = self.runs[place]
        del run[bisect_left(run, word)]
        if place and not run:
            del self.runs[place]
            del self._floors[place]

    def with_prefix(self, prefix: bytes, most: int) -> list[bytes]:
        """The first `most` words that begin with the prefix."""
        found: list[bytes] = []
        for place in range(bisect_right(self._floors, prefix) - 1, len(self.runs)):
            run = self.runs[place]
            for index in range(bisect_left(run, prefix), len(run)):
                if len(found) >= most or not run[index].startswith(prefix):
                    return found
                found.append(run[index])
        return found

    def first_from(self, start: bytes) -> bytes | None:
        """The first word that is not before `start`."""
        for place in range(bisect_right(self._floors, start) - 1, len(self.runs)):
            run = self.runs[place]
            index = bisect_left(run, start)
            if index < len(run):
                return run[index]
        return None

    def copy(self) -> "OrderedWords":
        twin = OrderedWords()
        twin.runs, twin._floors = [run.copy() for run in self.runs], self._floors.copy()
        return twin

    def all(self) -> list[bytes]:
        found: list[bytes] = []
        for run in self.runs:
            found.extend(run)
        return found
