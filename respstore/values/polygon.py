"""A polygon whose edges are straight on a map of longitude against latitude, as in Valkey."""

import math
from typing import Final, final

from librt.vecs import append, vec

from respstore.values import geohash
from respstore.values.geohash import AROUND_THE_EARTH_M, Search
from respstore.values.scored import no_members
from respstore.values.sorted_set import SortedSetValue

# In a box up to this wide, no point is farther from the centre than one of the corners.
_WIDEST_BOUNDED_DEGREES: Final = 90.0


@final
class Polygon:
    def __init__(self, vertices: list[tuple[float, float]]) -> None:
        self._longitudes = vec[float]([longitude for longitude, _ in vertices])
        self._latitudes = vec[float]([latitude for _, latitude in vertices])

    def search(self, places: SortedSetValue, limit: int) -> Search:
        """Up to `limit` of the places inside it, with their distances from its centre."""
        longitude, latitude = self._centre()
        radius_m = self._reach_m(longitude, latitude)
        search = Search(longitude, latitude, radius_m, radius_m, False)
        search.run(places, places.size())
        inside = no_members()
        distances_m = vec[float]()
        for index, member in enumerate(search.found.members):
            score = search.found.scores[index]
            longitude, latitude = geohash.to_position(score)
            if len(distances_m) < limit and self._contains(longitude, latitude):
                inside.append(member, score)
                distances_m = append(distances_m, search.distances_m[index])
        search.found, search.distances_m = inside, distances_m
        return search

    def _centre(self) -> tuple[float, float]:
        """Where the mean of the vertices, taken in space, lies under the surface."""
        x = y = z = 0.0
        for index in range(len(self._longitudes)):
            east, north = (
                math.radians(self._longitudes[index]),
                math.radians(self._latitudes[index]),
            )
            x += math.cos(north) * math.cos(east)
            y += math.cos(north) * math.sin(east)
            z += math.sin(north)
        latitude = math.degrees(math.atan2(z, math.hypot(x, y)))
        latitude = max(-geohash.MAX_LATITUDE, min(latitude, geohash.MAX_LATITUDE))
        return math.degrees(math.atan2(y, x)), latitude

    def _reach_m(self, longitude: float, latitude: float) -> float:
        """The radius of a circle about this point that holds the whole polygon."""
        longitudes, latitudes = list(self._longitudes), list(self._latitudes)
        if max(longitudes) - min(longitudes) > _WIDEST_BOUNDED_DEGREES:
            return AROUND_THE_EARTH_M
        return max(
            [
                geohash.distance_m(longitude, latitude, east, north)
                for east in [min(longitudes), max(longitudes)]
                for north in [min(latitudes), max(latitudes)]
            ]
        )

    def _contains(self, longitude: float, latitude: float) -> bool:
        """A line going east from a point inside crosses an odd number of edges."""
        easts, norths = self._longitudes, self._latitudes
        is_inside = False
        previous = len(easts) - 1
        for index in range(len(easts)):
            if (norths[index] > latitude) != (norths[previous] > latitude):
                share = (latitude - norths[index]) / (norths[previous] - norths[index])
                if longitude < easts[index] + share * (easts[previous] - easts[index]):
                    is_inside = not is_inside
            previous = index
        return is_inside
