"""Vector search finds exactly what measuring every vector would."""

import math
from random import Random

import pytest

from respstore.modules.search.indexing.distances import Probe, prepared, square_of
from respstore.modules.search.indexing.elements import pack_elements, unpack_elements
from respstore.modules.search.indexing.schema import ELEMENT_BYTES, VectorOptions
from respstore.modules.search.indexing.vectors import VectorIndex


def random_blob(random, options, scale):
    if options.is_integral:
        numbers = [random.randrange(256) for _ in range(options.dimensions)]
    else:
        # Far from the origin and close together, which is where estimates are worst.
        numbers = [scale * (5 + random.gauss(0, 0.3)) for _ in range(options.dimensions)]
    return pack_elements(numbers, options.element_type)


def by_the_book(left, right, metric):
    if metric == "L2":
        return math.dist(left, right) ** 2
    product = sum(x * y for x, y in zip(left, right, strict=True))
    return 1 - product / (math.hypot(*left) * math.hypot(*right) if metric == "COSINE" else 1)


@pytest.mark.parametrize("metric", ["L2", "IP", "COSINE"])
@pytest.mark.parametrize("element_type", ELEMENT_BYTES)
def test_searches_agree_with_measuring_everything(element_type, metric):
    random = Random(element_type + metric)
    for dimensions, scale in ((3, 1), (21, 200), (21, 1e-4)):
        options = VectorOptions("FLAT", element_type, dimensions, metric)
        index, blobs = VectorIndex(options), {}
        for number in range(90):
            blobs[number] = [random_blob(random, options, scale) for _ in range(1 + number % 2)]
            for blob in blobs[number]:
                index.add(number, blob)
        for number in random.sample(list(blobs), 20):
            index.remove(number)
            del blobs[number]
        query = random_blob(random, options, scale)
        probe, measured = Probe(query, options), []
        for number, own in blobs.items():
            stored = [prepared(blob, options) for blob in own]
            far = min(probe.distance(each, square_of(each, options)) for each in stored)
            measured.append((far, number))
            pairs = [[unpack_elements(x, element_type) for x in (query, blob)] for blob in own]
            expected = min(by_the_book(*pair, metric) for pair in pairs)
            assert far == pytest.approx(expected, rel=1e-5, abs=0.02 * (metric == "COSINE") + 1e-6)
        measured.sort()
        assert index.nearest(query, 5, None) == measured[:5]
        radius = measured[9][0]
        assert index.within(query, radius) == [pair for pair in measured if pair[0] <= radius]
        for among in (list(range(0, 90, 8)), list(range(50))):
            assert index.nearest(query, 3, among) == [p for p in measured if p[1] in among][:3]


def test_vectors_that_are_not_numbers_come_last_and_hide_nothing():
    options = VectorOptions("FLAT", "FLOAT32", 2, "L2")
    index = VectorIndex(options)
    for number, x in enumerate([math.nan, math.inf, 3e38] * 4 + [2, 1]):
        index.add(number, pack_elements([x, 0], "FLOAT32"))
    found = index.nearest(bytes(8), 20, None)
    assert found[:2] == index.nearest(bytes(8), 2, None) == [(1, 13), (4, 12)]
    assert [number for _, number in found[-4:]] == [0, 3, 6, 9]
