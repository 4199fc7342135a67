"""LCS on strings that take several words for each row of its table."""

import random

import pytest


def textbook_length(first, second):
    row = [0] * (len(second) + 1)
    for byte in first:
        above, row = row, [0]
        for j, other in enumerate(second):
            row.append(above[j] + 1 if byte == other else max(above[j + 1], row[j]))
    return row[-1]


@pytest.mark.parametrize("size", [0, 61, 62, 63, 124, 200])
@pytest.mark.parametrize("alphabet", [b"ab", bytes(range(40))])
def test_the_subsequence_is_common_and_longest(rig, size, alphabet):
    rng, client = random.Random(size), rig.connect()
    first, second = bytes(rng.choices(alphabet, k=150)), bytes(rng.choices(alphabet, k=size))
    client("MSET", "a", first, "b", second)
    common = client("LCS a b")
    assert len(common) == textbook_length(first, second)
    assert textbook_length(common, first) == textbook_length(common, second) == len(common)
