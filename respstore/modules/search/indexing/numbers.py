"""The numbers of one NUMERIC field in order, and the places of one GEO field."""

import math
from bisect import bisect_left, bisect_right
from typing import Any, Final, final

from respstore.values import geohash

_LONGEST_RUN: Final = 512
_INSIDE_THE_EDGE: Final = 1e-9


def on_grid(longitude: float, latitude: float) -> tuple[float, float]:
    """A place on the eastern or northern edge would fall in a cell that no search visits."""
    return (
        min(longitude, geohash.MAX_LONGITUDE - _INSIDE_THE_EDGE),
        min(latitude, geohash.MAX_LATITUDE - _INSIDE_THE_EDGE),
    )


@final
class NumberIndex:
    """Pairs of a number and a document id, in that order, in short runs that are never empty."""

    def __init__(self) -> None:
        self.count = 0
        self._numbers: list[list[Any]] = []
        self._ids: list[list[Any]] = []
        # The last number of each run.
        self._ceilings: list[Any] = []

    def add(self, number: Any, document_id: object) -> None:
        """No id in the index may be higher. Both come as objects, so that they are not copied."""
        self.count += 1
        if not self._ceilings:
            self._insert_run(0, [number], [document_id])
            return
        place = min(bisect_right(self._ceilings, number), len(self._ceilings) - 1)
        numbers, ids = self._numbers[place], self._ids[place]
        index = bisect_right(numbers, number)
        numbers.insert(index, number)
        ids.insert(index, document_id)
        if len(numbers) > _LONGEST_RUN:
            self._insert_run(place + 1, numbers[_LONGEST_RUN // 2 :], ids[_LONGEST_RUN // 2 :])
            del numbers[_LONGEST_RUN // 2 :]
            del ids[_LONGEST_RUN // 2 :]
        self._ceilings[place] = numbers[-1]

    def remove(self, number: Any, document_id: Any) -> None:
        """The pair must be present."""
        self.count -= 1
        # Equal numbers may fill many runs, which are then told apart by their last ids.
        place, stop = bisect_left(self._ceilings, number), bisect_right(self._ceilings, number)
        while place < stop:
            middle = (place + stop) // 2
            if self._ids[middle][-1] < document_id:
                place = middle + 1
            else:
                stop = middle
        numbers, ids = self._numbers[place], self._ids[place]
        first = bisect_left(numbers, number)
        index = bisect_left(ids, document_id, first, bisect_right(numbers, number, first))
        del numbers[index]
        del ids[index]
        if numbers:
            self._ceilings[place] = numbers[-1]
        else:
            del self._numbers[place]
            del self._ids[place]
            del self._ceilings[place]

    def containers(self) -> list[object]:
        """As `Value.containers`."""
        return [self._numbers, self._ids]

    def _insert_run(self, place: int, numbers: list[Any], ids: list[Any]) -> None:
        self._numbers.insert(place, numbers)
        self._ids.insert(place, ids)
        self._ceilings.insert(place, numbers[-1])

    def id_runs(self) -> list[list[Any]]:
        """All ids in the order of their numbers. The lists are the index's own."""
        return self._ids

    def between(self, low: float, high: float) -> list[int]:
        """Ids in the order of their numbers, once for each number. Both ends are included."""
        found: list[int] = []
        for place in self._places(low, high):
            numbers = self._numbers[place]
            found.extend(self._ids[place][bisect_left(numbers, low) : bisect_right(numbers, high)])
        return found

    def count_between(self, low: float, high: float) -> int:
        """The length of `between`, at a small part of its cost."""
        count = 0
        for place in self._places(low, high):
            numbers = self._numbers[place]
            if low <= numbers[0] and numbers[-1] <= high:
                count += len(numbers)
            else:
                count += max(bisect_right(numbers, high) - bisect_left(numbers, low), 0)
        return count

    def _places(self, low: float, high: float) -> range:
        last = min(bisect_right(self._ceilings, high), len(self._ceilings) - 1)
        return range(bisect_left(self._ceilings, low), last + 1)

    def within(self, longitude: float, latitude: float, radius_m: float) -> list[int]:
        """For a GEO field: ids in no order, once for each place that is inside the circle."""
        found: list[int] = []
        longitude, latitude = on_grid(longitude, latitude)
        search = geohash.Search(longitude, latitude, radius_m, radius_m, False)
        cells, shift = search.cells()
        for cell in cells:
            low = float(cell << shift)
            high = math.nextafter(float(cell + 1 << shift), 0.0)
            for place in self._places(low, high):
                numbers, ids = self._numbers[place], self._ids[place]
                for index in range(bisect_left(numbers, low), bisect_right(numbers, high)):
                    if search.distance_if_inside_m(numbers[index]) >= 0:
                        found.append(ids[index])
        return found
