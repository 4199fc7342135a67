"""Points and polygons: reading them, and how they lie to each other."""

from itertools import product
from random import Random

import pytest

from respstore.base.errors import ReplyError
from respstore.modules.search.indexing.shapes import ShapeIndex, parse_shape

RELATIONS = (b"WITHIN", b"CONTAINS", b"INTERSECTS", b"DISJOINT")


def relations(stored, query, is_flat=True):
    index = ShapeIndex(is_flat)
    index.add(1, parse_shape(stored.encode(), is_flat))
    return {each.decode() for each in RELATIONS if index.matching(each, query.encode())}


def random_frame(random):
    """A rectangle, perhaps with a hole, and the points of a finer grid that it holds."""
    boxes = [[sorted(random.sample(range(0, 12, 2), 2)) for _ in "xy"]]
    hole = [[low + 2, high - 2] for low, high in boxes[0]]
    if all(low < high for low, high in hole) and random.random() < 0.7:
        boxes.append(hole)
    rings = []
    for (x0, x1), (y0, y1) in boxes:
        corners = [(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)][:: random.choice([1, -1])]
        rings.append("(" + ", ".join(f"{x} {y}" for x, y in corners) + ")")
    points = set(product(*[range(low, high + 1) for low, high in boxes[0]]))
    if len(boxes) > 1:
        points -= set(product(*[range(low + 1, high) for low, high in hole]))
    return f"POLYGON({', '.join(rings)})", points


def test_polygons_relate_as_their_sets_of_points_do():
    random = Random(1)
    for _ in range(800):
        (stored, held), (query, asked) = random_frame(random), random_frame(random)
        holds = [held <= asked, held >= asked, held & asked, not held & asked]
        expected = {name.decode() for name, is_so in zip(RELATIONS, holds, strict=True) if is_so}
        assert relations(stored, query) == expected, (stored, query)


def test_a_point_on_the_border_meets_a_polygon_but_is_not_within_it():
    triangle = "POLYGON((0 0, 4 0, 0 4, 0 0))"
    assert relations("POINT(2 2)", triangle) == {"INTERSECTS"}
    assert relations("POINT(1 1)", triangle) == {"INTERSECTS", "WITHIN"}
    assert relations("POINT(3 3)", triangle) == {"DISJOINT"}


def test_edges_on_the_earth_bulge_toward_the_pole_and_cross_the_date_line():
    band = "POLYGON((-40 50, 40 50, 40 60, -40 60, -40 50))"
    assert "WITHIN" in relations("POINT(0 63)", band, is_flat=False)
    assert relations("POINT(0 52)", band, is_flat=False) == {"DISJOINT"}
    pacific = "POLYGON((170 -5, -170 -5, -170 5, 170 5, 170 -5))"
    assert "WITHIN" in relations("POINT(179 0)", pacific, is_flat=False)
    assert relations("POINT(0 0)", pacific, is_flat=False) == {"DISJOINT"}


@pytest.mark.parametrize("is_flat", [True, False])
def test_any_text_is_a_shape_or_is_refused(is_flat):
    random, shape_count = Random(2), 0
    for _ in range(1500):
        text = list("POLYGON((0 0, 80 0, 80 90, 0 0), (9 1, 9 2, 8 1, 9 1))")
        for _ in range(random.randrange(3)):
            text[random.randrange(len(text))] = random.choice([*"(), -9e.", "", "nan", "1e300"])
        try:
            assert relations("".join(text), "POLYGON((1 1, 5 1, 5 5, 1 1))", is_flat)
            shape_count += 1
        except ReplyError:
            pass
    assert 300 < shape_count < 1400
