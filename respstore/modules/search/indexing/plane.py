"""How two points or polygons on a plane lie to each other, by the OGC's definitions."""

from itertools import pairwise
from typing import Final, TypeAlias, final

Point: TypeAlias = tuple[float, float]
Edge: TypeAlias = tuple[Point, Point]

_OUTSIDE: Final = -1
_ON_BORDER: Final = 0
_INSIDE: Final = 1
# A point that is no farther from a line than rounding can have moved it is on that line.
_ROUNDING: Final = 1e-15


@final
class Shape:
    """A point is one ring of one vertex. A polygon has closed rings: its outline, then holes."""

    def __init__(self, rings: list[list[Point]]) -> None:
        self.rings = rings
        self.is_point = len(rings[0]) == 1
        self.vertex_count = sum([len(ring) for ring in rings])
        xs, ys = [x for x, _ in rings[0]], [y for _, y in rings[0]]
        self.box = (min(xs), min(ys), max(xs), max(ys))
        # Each has the polygon's inside on its left.
        self.edges: list[Edge] = []
        for number, ring in enumerate(rings):
            runs_right_way = (signed_area(ring) > 0) == (number == 0)
            self.edges.extend(pairwise(ring if runs_right_way else ring[::-1]))


def is_simple(polygon: Shape) -> bool:
    """Whether no ring meets itself or crosses another, and each hole is inside the outline."""
    outline: list[Edge] = list(pairwise(polygon.rings[0]))
    for ring in polygon.rings:
        edges: list[Edge] = list(pairwise(ring))
        if len(set(ring)) < len(edges) or any(
            _is_on(point, edge) and point != edge[0] and point != edge[1]
            for edge in edges
            for point in ring
        ):
            return False
        if _place(ring[0], outline) == _OUTSIDE:
            return False
    return not any(_cross(edge, other) for edge in polygon.edges for other in polygon.edges)


def signed_area(ring: list[Point]) -> float:
    """Twice the area, positive if the ring runs counterclockwise."""
    return sum([_turn(ring[0], start, end) for start, end in pairwise(ring)])


def intersects(first: Shape, second: Shape) -> bool:
    if first.is_point and second.is_point:
        return first.rings == second.rings
    edges, others = first.edges, second.edges
    if _place(first.rings[0][0], others) != _OUTSIDE:
        return True
    if _place(second.rings[0][0], edges) != _OUTSIDE:
        return True
    return any(_meet(edge, other) for edge in edges for other in others)


def is_within(inner: Shape, outer: Shape) -> bool:
    """A point on a polygon's border is not within it, but a polygon may share that border."""
    if outer.is_point:
        return inner.rings == outer.rings
    edges, others = inner.edges, outer.edges
    if inner.is_point:
        return _place(inner.rings[0][0], others) == _INSIDE
    if any(_cross(edge, other) for edge in edges for other in others):
        return False
    if any(_OUTSIDE in _places_along(edge, others) for edge in edges):
        return False
    return not any(_INSIDE in _places_along(other, edges) for other in others)


def _turn(start: Point, end: Point, point: Point) -> float:
    """Positive if the point is left of the line from `start` to `end`."""
    across = (end[0] - start[0]) * (point[1] - start[1])
    turn = across - (end[1] - start[1]) * (point[0] - start[0])
    length = abs(end[0] - start[0]) + abs(end[1] - start[1])
    return turn if abs(turn) > _ROUNDING * length * (1 + abs(point[0]) + abs(point[1])) else 0.0


def _is_on(point: Point, edge: Edge) -> bool:
    (x0, y0), (x1, y1) = edge
    x, y = point
    is_between = (x - x0) * (x - x1) + (y - y0) * (y - y1) <= 0
    return is_between and _turn(edge[0], edge[1], point) == 0


def _separates(line: Edge, edge: Edge) -> bool:
    first, second = _turn(line[0], line[1], edge[0]), _turn(line[0], line[1], edge[1])
    return first < 0 < second or second < 0 < first


def _cross(edge: Edge, other: Edge) -> bool:
    return _separates(edge, other) and _separates(other, edge)


def _meet(edge: Edge, other: Edge) -> bool:
    # Every vertex of a ring starts an edge, so the ends need no test.
    return _cross(edge, other) or _is_on(edge[0], other) or _is_on(other[0], edge)


def _place(point: Point, edges: list[Edge]) -> int:
    is_inside = False
    for start, end in edges:
        if _is_on(point, (start, end)):
            return _ON_BORDER
        if (start[1] > point[1]) != (end[1] > point[1]):
            is_inside ^= (_turn(start, end, point) > 0) == (end[1] > start[1])
    return _INSIDE if is_inside else _OUTSIDE


def _places_along(edge: Edge, others: list[Edge]) -> list[int]:
    """Where each stretch of an edge lies in a polygon, none of whose edges it crosses.

    A stretch that runs against the border has its own inside outside the polygon.
    """
    stops = sorted({*edge, *[start for start, _ in others if _is_on(start, edge)]})
    places: list[int] = []
    for start, end in pairwise(stops):
        shared = [other for other in others if _is_on(start, other) and _is_on(end, other)]
        if shared:
            runs_along = (shared[0][0] < shared[0][1]) == (edge[0] < edge[1])
            places.append(_ON_BORDER if runs_along else _OUTSIDE)
        else:
            places.append(_place(((start[0] + end[0]) / 2, (start[1] + end[1]) / 2), others))
    return places
