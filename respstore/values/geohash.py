"""Positions as sorted-set scores, and searches around a position.

A score is 52 bits: the cell numbers of latitude and longitude on a 2**26 grid, interleaved. Each
cell of a coarser grid is then one range of scores. A search picks a grid on which the shape fits in
three cells by three, and tests the members of those. The grid and the order of the cells are
Redis's, since an unsorted reply and COUNT ANY show them.
"""

import math
from typing import Final, final

from librt.strings import BytesWriter
from librt.vecs import append, vec
from mypy_extensions import i64, mypyc_attr

from respstore.values.scored import Scored, Visitor, no_members
from respstore.values.sorted_set import SortedSetValue

MAX_LONGITUDE: Final = 180.0
MAX_LATITUDE: Final = 85.05112878
METRES_PER_UNIT: Final = {b"M": 1.0, b"KM": 1000.0, b"FT": 0.3048, b"MI": 1609.34}
# A radius that takes in every place.
AROUND_THE_EARTH_M: Final = 41_000_000.0
_FINEST_BITS: Final = 26
_FINEST_CELLS: Final = 67108864.0
_LARGEST_SCORE: Final = 2305843009213693952.0
_EARTH_RADIUS_M: Final = 6372797.560856
_HALF_MERCATOR_M: Final = 20037726.37
_RADIANS_PER_DEGREE: Final = 0.017453292519943295
_UNREACHED: Final = -1
# Far more than rounding can move a comparison by.
_SLACK: Final = 1.000001
# Compiled code would look this up in the module at each call.
_asin: Final = math.asin
_BASE32: Final = b"0123456789bcdefghjkmnpqrstuvwxyz"
# The steps from the centre's cell to each of the nine.
_STEPS_EAST: Final = [0, 0, 0, 1, -1, 1, -1, 1, -1]
_STEPS_NORTH: Final = [0, 1, -1, 0, 0, 1, 1, -1, -1]


def to_score(longitude: float, latitude: float) -> float:
    column = _cell(longitude, MAX_LONGITUDE, _FINEST_BITS)
    return float(_interleave(column, _cell(latitude, MAX_LATITUDE, _FINEST_BITS)))


def to_position(score: float) -> tuple[float, float]:
    """The longitude and latitude at the middle of a score's cell."""
    bits = i64(min(max(score, 0.0), _LARGEST_SCORE))
    return _middle(_gather(bits >> 1), MAX_LONGITUDE), _middle(_gather(bits), MAX_LATITUDE)


def to_geohash(score: float) -> bytes:
    """The standard geohash, whose grid reaches the poles."""
    longitude, latitude = to_position(score)
    column = _cell(longitude, MAX_LONGITUDE, _FINEST_BITS)
    bits = _interleave(column, _cell(latitude, 90.0, _FINEST_BITS))
    out = BytesWriter()
    for shift in range(i64(47), 0, -5):
        out.append(_BASE32[bits >> shift & 31])
    out.append(ord("0"))
    return out.getvalue()


def distance_m(longitude: float, latitude: float, to_longitude: float, to_latitude: float) -> float:
    """The great-circle distance, by the haversine formula."""
    across = math.sin((_radians(to_longitude) - _radians(longitude)) / 2)
    if across == 0:
        return _meridian_distance_m(latitude, to_latitude)
    start = _radians(latitude)
    end = _radians(to_latitude)
    along = math.sin((end - start) / 2)
    haversine = along * along + math.cos(start) * math.cos(end) * across * across
    return 2 * _EARTH_RADIUS_M * _asin(math.sqrt(min(haversine, 1.0)))


@final
@mypyc_attr(acyclic=True)
class Search(Visitor):
    """A search in a box or a circle, which reaches these distances each way from its centre."""

    def __init__(
        self, longitude: float, latitude: float, east_m: float, north_m: float, is_box: bool
    ) -> None:
        self._longitude = longitude
        self._latitude = latitude
        self._east_m = east_m
        self._north_m = north_m
        self._is_box = is_box
        self._enough = 0
        self.found = no_members()
        self.distances_m = vec[float]()

    def run(self, places: SortedSetValue, enough: int) -> None:
        """Find the members inside the shape, stopping once there are `enough`."""
        self._enough = enough
        cells, shift = self.cells()
        for cell in cells:
            if not places.visit(float(cell << shift), float(cell + 1 << shift), self):
                return

    def visit(self, scored: Scored, start: i64, stop: i64) -> bool:
        for index in range(start, stop):
            distance = self.distance_if_inside_m(scored.scores[index])
            if distance >= 0:
                self.found.extend(scored, index, index + 1)
                self.distances_m = append(self.distances_m, distance)
                if len(self.found.members) == self._enough:
                    return False
        return True

    def distance_if_inside_m(self, score: float) -> float:
        """Negative for a place outside the shape."""
        longitude, latitude = to_position(score)
        north_m = _meridian_distance_m(latitude, self._latitude)
        if north_m > (self._north_m if self._is_box else self._north_m * _SLACK):
            return -1.0
        if (
            self._is_box
            and distance_m(longitude, latitude, self._longitude, latitude) > self._east_m
        ):
            return -1.0
        distance = distance_m(self._longitude, self._latitude, longitude, latitude)
        return distance if self._is_box or distance <= self._east_m else -1.0

    def cells(self) -> tuple[vec[i64], i64]:
        """The cells to search, and how far to shift a cell's number to make its lowest score."""
        # The cosine of infinity is undefined.
        north_degrees = _degrees(min(self._north_m, 1e300) / _EARTH_RADIUS_M)
        poleward = _radians(abs(self._latitude) + north_degrees)
        east_degrees = _degrees(self._east_m / _EARTH_RADIUS_M / math.cos(poleward))
        columns = _Axis(self._longitude, east_degrees, MAX_LONGITUDE)
        rows = _Axis(self._latitude, north_degrees, MAX_LATITUDE)
        bits = self._grid_bits()
        if bits > 1 and not (columns.fits_three_cells(bits) and rows.fits_three_cells(bits)):
            bits -= 1
        cells = vec[i64](capacity=len(_STEPS_EAST))
        for index in range(len(_STEPS_EAST)):
            column = columns.reached_cell(_STEPS_EAST[index], bits)
            row = rows.reached_cell(_STEPS_NORTH[index], bits)
            if column != _UNREACHED and row != _UNREACHED:
                cell = _interleave(column, row)
                if cell not in cells:
                    cells = append(cells, cell)
        return cells, 2 * (_FINEST_BITS - bits)

    def _grid_bits(self) -> i64:
        reach_m = math.hypot(self._east_m, self._north_m) if self._is_box else self._east_m
        if reach_m == 0:
            return _FINEST_BITS
        bits: i64 = -1
        while reach_m < _HALF_MERCATOR_M:
            reach_m *= 2
            bits += 1
        # Cells narrow toward the poles.
        bits -= 2 if abs(self._latitude) > 80 else 1 if abs(self._latitude) > 66 else 0
        return max(i64(1), min(bits, i64(_FINEST_BITS)))


@final
@mypyc_attr(acyclic=True)
class _Axis:
    """A shape's extent in degrees along one axis, which runs from `-limit` to `limit`."""

    def __init__(self, centre: float, reach: float, limit: float) -> None:
        self._centre = centre
        self._low = centre - reach
        self._high = centre + reach
        self._limit = limit

    def fits_three_cells(self, bits: i64) -> bool:
        cell = _cell(self._centre, self._limit, bits)
        low = _edge(_wrap(cell - 1, bits), self._limit, bits)
        high = _edge(_wrap(cell + 1, bits) + 1, self._limit, bits)
        return low <= self._low and self._high <= high

    def reached_cell(self, step: i64, bits: i64) -> i64:
        """The cell that is 0, 1 or -1 cells from the centre's."""
        cell = _cell(self._centre, self._limit, bits)
        if step > 0 and bits > 1 and _edge(cell + 1, self._limit, bits) > self._high:
            return _UNREACHED
        if step < 0 and bits > 1 and _edge(cell, self._limit, bits) < self._low:
            return _UNREACHED
        return _wrap(cell + step, bits) if step else cell


def _wrap(cell: i64, bits: i64) -> i64:
    return cell & ((1 << bits) - 1)


def _radians(degrees: float) -> float:
    return degrees * _RADIANS_PER_DEGREE


def _degrees(radians: float) -> float:
    return radians / _RADIANS_PER_DEGREE


def _meridian_distance_m(latitude: float, to_latitude: float) -> float:
    return _EARTH_RADIUS_M * abs(_radians(to_latitude) - _radians(latitude))


def _cell(degrees: float, limit: float, bits: i64) -> i64:
    return i64((degrees + limit) / (2 * limit) * float(1 << bits))


def _edge(cell: i64, limit: float, bits: i64) -> float:
    # One rounding only, so the result is the same with or without fused multiply-add.
    return (float(cell) / float(1 << bits) - 0.5) * (2 * limit)


def _middle(cell: i64, limit: float) -> float:
    share = float(cell) / _FINEST_CELLS - 0.5
    return min((share * (2 * limit) + (share + 1 / _FINEST_CELLS) * (2 * limit)) / 2, limit)


def _interleave(column: i64, row: i64) -> i64:
    return _spread(column) << 1 | _spread(row)


def _spread(bits: i64) -> i64:
    """Move bit n to bit 2n."""
    bits = (bits | bits << 16) & 0x0000FFFF0000FFFF
    bits = (bits | bits << 8) & 0x00FF00FF00FF00FF
    bits = (bits | bits << 4) & 0x0F0F0F0F0F0F0F0F
    bits = (bits | bits << 2) & 0x3333333333333333
    return (bits | bits << 1) & 0x5555555555555555


def _gather(bits: i64) -> i64:
    """Move bit 2n to bit n."""
    bits &= 0x5555555555555555
    bits = (bits | bits >> 1) & 0x3333333333333333
    bits = (bits | bits >> 2) & 0x0F0F0F0F0F0F0F0F
    bits = (bits | bits >> 4) & 0x00FF00FF00FF00FF
    bits = (bits | bits >> 8) & 0x0000FFFF0000FFFF
    return (bits | bits >> 16) & 0xFFFFFFFF
