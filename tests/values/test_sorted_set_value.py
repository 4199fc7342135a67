"""The sorted set against a dict that is sorted on demand."""

import math
import random
import tracemalloc

import pytest
from librt.random import Random

from respstore.values.scored import no_members
from respstore.values.sorted_set import SortedSetValue, sorted_set_of


def pairs(entries):
    return list(zip(entries.scores, entries.members, strict=True))


def add(value, member, score):
    old_score = value.score(member)
    if math.isnan(old_score):
        value.insert(member, score)
    else:
        value.rescore(member, old_score, score)
    return math.isnan(old_score)


def check(value, model, rng):
    ordered = sorted((score, member) for member, score in model.items())
    assert pairs(value.entries()) == ordered
    assert value.size() == len(ordered)
    for rank in rng.sample(range(len(ordered)), min(len(ordered), 5)):
        score, member = ordered[rank]
        assert (value.rank(member), value.score(member)) == (rank, score)
        assert pairs(value.span(rank, min(rank + 70, len(ordered)))) == ordered[rank : rank + 70]
        assert value.count_up_to_score(score, False) == sum(s < score for s, _ in ordered)
        assert value.count_up_to_score(score, True) == sum(s <= score for s, _ in ordered)
    return ordered


@pytest.mark.parametrize(("seed", "names"), [(1, 20), (5, 60), (2, 300), (3, 8000), (4, 8000)])
def test_random_edits_match_a_model(seed, names):
    rng = random.Random(seed)
    value, model = SortedSetValue(), {}
    for _ in range(20):
        adding = rng.choice([0.1, 0.9, 1])
        for _ in range(names // 2):
            member = b"%d" % rng.randrange(names)
            if rng.random() < adding:
                score = float(rng.randrange(names // 10))
                assert add(value, member, score) == (member not in model)
                model[member] = score
            else:
                assert value.remove(member) == (model.pop(member, None) is not None)
        ordered = check(value, model, rng)
        start, stop = sorted(rng.choice([0, len(model), rng.randint(0, len(model))]) for _ in "ab")
        assert pairs(value.remove_span(start, stop)) == ordered[start:stop]
        for _, member in ordered[start:stop]:
            del model[member]
            assert math.isnan(value.score(member))
        check(value, model, rng)


@pytest.mark.parametrize("size", [0, 1, 32, 33, 48, 49, 97, 2304, 2305, 5000])
def test_a_set_built_in_one_go_can_be_edited(size):
    rng = random.Random(size)
    model = {b"%d" % number: float(rng.randrange(size // 3 + 1)) for number in range(size)}
    unordered = no_members()
    for member, score in model.items():
        unordered.append(member, score)
    value = sorted_set_of(unordered.in_order())
    check(value, model, rng)
    for member in rng.sample(sorted(model), size * 9 // 10):
        assert value.remove(member)
        del model[member]
    check(value, model, rng)


def filled(size):
    value = SortedSetValue()
    for number in range(size):
        add(value, b"%05d" % number, float(-number))
    return value


def test_a_set_that_shrinks_gives_its_memory_back():
    tracemalloc.start()
    try:
        value = filled(5000)
        full_bytes = tracemalloc.get_traced_memory()[0]
        value.remove_span(10, 5000)
        assert tracemalloc.get_traced_memory()[0] < full_bytes / 20
    finally:
        tracemalloc.stop()


def test_a_copy_is_independent():
    value = filled(500)
    twin = value.copy()
    before = pairs(value.entries())
    add(value, b"00007", 9.0)
    value.remove_span(10, 400)
    assert pairs(twin.entries()) == before
    assert twin.score(b"00007") == -7


def test_member_order_holds_once_all_scores_are_made_equal():
    value = filled(500)
    for member in value.members():
        add(value, member, 3.0)
    for number in range(500):
        assert value.count_up_to_member(b"%05d" % number, False) == number


def test_a_scan_sees_every_member_that_stays_while_scores_move():
    value = filled(600)
    rng = random.Random(5)
    seen, cursor = set(), 0
    while True:
        cursor, page = value.scan(cursor, 7)
        seen.update(page.members)
        add(value, b"%05d" % rng.randrange(300), rng.random())
        value.remove(b"%05d" % rng.randrange(300, 600))
        if cursor == 0:
            break
    assert seen >= set(value.members())


def test_picks_reach_every_member():
    value, source = filled(100), Random(1)
    assert set(value.pick_with_repeats(2000, source).members) == set(value.members())
