"""The shapes of one GEOSHAPE field: points and polygons, given as well-known text (WKT)."""

import re
from itertools import groupby
from typing import Final, final

from respstore.base.errors import ReplyError
from respstore.base.numbers import parse_float
from respstore.modules.search.indexing.plane import Point, Shape, intersects, is_simple, is_within
from respstore.modules.search.indexing.sphere import extent_of, flattened
from respstore.values.footprint import DICT_ENTRY, EMPTY_LIST, FLOAT, OBJECT

# Checking a polygon, or relating two, compares every pair of their edges.
MOST_VERTICES: Final = 2000
MOST_EDGE_PAIRS: Final = 10_000_000
_POINT: Final = re.compile(rb"\s*POINT\s*\(([^()]*)\)\s*", re.IGNORECASE)
_POLYGON: Final = re.compile(
    rb"\s*POLYGON\s*\((\s*\([^()]*+\)\s*+(?:,\s*+\([^()]*+\)\s*+)*+)\)\s*", re.IGNORECASE
)
_RING: Final = re.compile(rb"\(([^()]*)\)")
_SHAPE_BYTES: Final[int] = OBJECT + 3 * EMPTY_LIST + DICT_ENTRY
_VERTEX_BYTES: Final = 4 * EMPTY_LIST + 6 * FLOAT


def parse_shape(text: bytes, is_flat: bool) -> Shape:
    """Raises ReplyError."""
    if text.count(b",") > MOST_VERTICES:
        raise ReplyError(f"A shape may have at most {MOST_VERTICES} vertices")
    found = _POINT.fullmatch(text)
    if found is not None:
        rings = [[_point(found[1], is_flat)]]
    else:
        found = _POLYGON.fullmatch(text)
        if found is None:
            raise ReplyError("Invalid WKT: only POINT and POLYGON are supported")
        rings = [_ring(each, is_flat) for each in _RING.findall(found[1])]
    shape = Shape(rings)
    if not is_flat:
        shape.box = extent_of(shape)
    if not shape.is_point and not is_simple(shape if is_flat else flattened(shape, shape)[0]):
        raise ReplyError("Invalid geometry: a ring meets itself, or a hole is out of place")
    return shape


def _point(text: bytes, is_flat: bool) -> Point:
    words = text.split()
    x, y = (parse_float(words[0]), parse_float(words[1])) if len(words) == 2 else (None, None)
    if x is None or y is None or not (abs(x) < 1e150 and abs(y) < 1e150):
        raise ReplyError("Invalid WKT: a point must be two numbers")
    if not is_flat and (abs(x) > 180 or abs(y) > 90):
        raise ReplyError("Invalid WKT: a longitude or latitude is out of range")
    return x, y


def _ring(text: bytes, is_flat: bool) -> list[Point]:
    ring = [point for point, _ in groupby([_point(each, is_flat) for each in text.split(b",")])]
    if ring[0] != ring[-1]:
        ring.append(ring[0])
    if len(ring) < 4:
        raise ReplyError("Invalid WKT: a ring must enclose an area")
    return ring


def _bytes_of(shape: Shape) -> int:
    return _SHAPE_BYTES + _VERTEX_BYTES * shape.vertex_count


@final
class ShapeIndex:
    """A query looks at the bounding box of every shape, and closely at those that meet its own."""

    def __init__(self, is_flat: bool) -> None:
        self._is_flat = is_flat
        self._shapes: dict[int, Shape] = {}
        self.memory_bytes = 0

    def add(self, document_id: int, shape: Shape) -> int:
        """Returns the memory that it takes."""
        self._shapes[document_id] = shape
        self.memory_bytes += _bytes_of(shape)
        return _bytes_of(shape)

    def remove(self, document_id: int) -> None:
        if document_id in self._shapes:
            self.memory_bytes -= _bytes_of(self._shapes.pop(document_id))

    def containers(self) -> list[object]:
        """As `Value.containers`."""
        return [self._shapes]

    def matching(self, relation: bytes, text: bytes) -> list[int]:
        """The ids, ascending, of shapes that are WITHIN, CONTAINS, INTERSECTS or DISJOINT to it."""
        query = parse_shape(text, self._is_flat)
        west, south, east, north = query.box
        found: list[int] = []
        edge_pairs = 0
        for document_id, shape in self._shapes.items():
            left, bottom, right, top = shape.box
            if left > east or right < west or bottom > north or top < south:
                holds = relation == b"DISJOINT"
            else:
                edge_pairs += shape.vertex_count * query.vertex_count
                if edge_pairs > MOST_EDGE_PAIRS:
                    raise ReplyError("The shapes have too many edges to compare")
                holds = self._holds(relation, shape, query)
            if holds:
                found.append(document_id)
        return found

    def _holds(self, relation: bytes, shape: Shape, query: Shape) -> bool:
        if not self._is_flat:
            shape, query = flattened(shape, query)
        if relation == b"WITHIN":
            return is_within(shape, query)
        if relation == b"CONTAINS":
            return is_within(query, shape)
        return intersects(shape, query) == (relation == b"INTERSECTS")
