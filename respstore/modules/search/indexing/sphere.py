"""Shapes on the earth, taken as a sphere, whose edges are arcs of great circles.

Seen from the earth's centre such arcs are straight, so a pair of shapes is projected from there
onto a plane and related as flat ones. That needs both to lie in one hemisphere.
"""

import math
from functools import lru_cache
from typing import Final, TypeAlias

from respstore.base.errors import ReplyError
from respstore.modules.search.indexing.plane import Point, Shape

_Direction: TypeAlias = tuple[float, float, float]

_LEAST_HEIGHT: Final = 1e-6
_TOO_WIDE: Final = "SPHERICAL shapes that together span more than a hemisphere are unsupported"


def extent_of(shape: Shape) -> tuple[float, float, float, float]:
    """A box of longitudes and latitudes that holds the whole shape, arcs included."""
    west, south, east, north = shape.box
    if east - west >= 180:
        return -180.0, -90.0, 180.0, 90.0
    # An arc bulges toward the pole, the more the wider it is.
    narrowing = math.cos(math.radians(east - west) / 2)
    bulged = [
        math.degrees(math.atan(math.tan(math.radians(y)) / narrowing)) for y in (south, north)
    ]
    return west, min(south, bulged[0]), east, max(north, bulged[1])


def flattened(first: Shape, second: Shape) -> tuple[Shape, Shape]:
    if first.is_point and second.is_point:
        return first, second
    if first.is_point or second.is_point:
        centre = _centre(second if first.is_point else first)
    else:
        centre = _centre(first, second)
    return _projected(first, centre), _projected(second, centre)


def _direction(point: Point) -> _Direction:
    longitude, latitude = math.radians(point[0]), math.radians(point[1])
    width = math.cos(latitude)
    return width * math.cos(longitude), width * math.sin(longitude), math.sin(latitude)


@lru_cache(maxsize=2)
def _centre(*shapes: Shape) -> Point:
    """In radians: the place above the middle of the box in space that holds the vertices."""
    directions = [_direction(point) for shape in shapes for point in shape.rings[0]]
    x, y, z = [min(axis) + max(axis) for axis in zip(*directions, strict=True)]
    return math.atan2(y, x), math.atan2(z, math.hypot(x, y))


# A query relates one polygon to many points.
@lru_cache(maxsize=2)
def _projected(shape: Shape, centre: Point) -> Shape:
    sine, cosine = math.sin(centre[1]), math.cos(centre[1])
    rings: list[list[Point]] = []
    for ring in shape.rings:
        rings.append([])
        for longitude, latitude in ring:
            x, y, z = _direction((longitude - math.degrees(centre[0]), latitude))
            height = x * cosine + z * sine
            if height >= _LEAST_HEIGHT:
                rings[-1].append((y / height, (z * cosine - x * sine) / height))
            elif shape.is_point:
                # It is behind the horizon, and so beyond any vertex that can be projected.
                rings[-1].append((2 / _LEAST_HEIGHT, 0.0))
            else:
                raise ReplyError(_TOO_WIDE)
    return Shape(rings)
