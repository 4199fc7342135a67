"""A set of words in byte order, for finding those with a prefix."""

from bisect import bisect_left, bisect_right
from typing import Final, final

from respstore.base.numbers import IS_INTERPRETED

_LONGEST_RUN: Final = 1024


def first_place(run: list[bytes], word: bytes, start: int) -> int:
    """Of the first word in a run that is not before this one. It is most often near `start`."""
    if IS_INTERPRETED:
        return bisect_left(run, word, start)
    low, high, step = start, start, 1
    while high < len(run) and run[high] < word:
        low, high, step = high + 1, high + step, step * 4
    return low if low >= high else bisect_left(run, word, low, min(high, len(run)))


@final
class OrderedWords:
    """The words lie in short sorted runs, so that an insertion moves few of them."""

    def __init__(self) -> None:
        self.runs: list[list[bytes]] = [[]]
        # No word of a run is less than its floor, and all of the run before it are.
        self._floors = [b""]

    def run_of(self, word: bytes) -> int:
        """The number of the run in which the word belongs."""
        return bisect_right(self._floors, word) - 1

    def add(self, word: bytes) -> None:
        """The word must be absent."""
        place = self.run_of(word)
        run = self.runs[place]
        run.insert(bisect_left(run, word), word)
        if len(run) > _LONGEST_RUN:
            upper = run[_LONGEST_RUN // 2 :]
            del run[_LONGEST_RUN // 2 :]
            self.runs.insert(place + 1, upper)
            self._floors.insert(place + 1, upper[0])

    def remove(self, word: bytes) -> None:
        """The word must be present."""
        place = self.run_of(word)
        run = self.runs[place]
        del run[bisect_left(run, word)]
        if place and not run:
            del self.runs[place]
            del self._floors[place]

    def with_prefix(self, prefix: bytes, most: int) -> list[bytes]:
        """The first `most` words that begin with the prefix."""
        found: list[bytes] = []
        for place in range(self.run_of(prefix), len(self.runs)):
            run = self.runs[place]
            for index in range(bisect_left(run, prefix), len(run)):
                if len(found) >= most or not run[index].startswith(prefix):
                    return found
                found.append(run[index])
        return found

    def first_from(self, start: bytes) -> bytes | None:
        """The first word that is not before `start`."""
        for place in range(self.run_of(start), len(self.runs)):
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
