"""The deadlines of a table's rows."""

import random
import tracemalloc

import pytest

from respstore.keyspace.deadlines import NO_DEADLINE, Deadlines
from respstore.keyspace.row_index import NO_ROW


def take_due(deadlines, now_ms):
    due = []
    while deadlines.next_ms <= now_ms:
        if (row := deadlines.look_at_next(now_ms)) != NO_ROW:
            due.append(row)
            deadlines.remove(row)
    return due


@pytest.mark.parametrize("seed", range(20))
def test_gives_exactly_the_rows_that_are_due(seed):
    chance = random.Random(seed)
    now = 1_700_000_000_000
    deadlines, model = Deadlines(now), {}
    for _ in range(1500):
        row, other = chance.randrange(100), chance.randrange(100)
        span = chance.randrange(10 ** chance.randrange(1, 13))
        match chance.randrange(10):
            case 0:
                deadlines.remove(row)
                model.pop(row, None)
            case 1:
                now += span // 1000 if chance.random() < 0.9 else -span // 100_000
                due = sorted(row for row in model if model[row][0] <= now)
                assert sorted(take_due(deadlines, now)) == due
                model = {row: model[row] for row in model if row not in due}
            case 2 if other not in model:
                deadlines.move(row, other)
                if row in model:
                    model[other] = model.pop(row)
            case _:
                model[row] = (now + span - 3, chance.random() < 0.5)
                deadlines.set(row, model[row][0], now, model[row][1])
        assert all(deadlines.next_ms <= deadline for deadline, _ in model.values())
        found = (deadlines.deadline_ms(other), deadlines.is_inherited(other))
        assert found == model.get(other, (NO_DEADLINE, False))
    assert deadlines.count == len(model)
    assert deadlines.mean_ms() == sum(deadline for deadline, _ in model.values()) // len(model)


def test_the_earliest_and_the_furthest_deadlines_are_held():
    deadlines = Deadlines(1000)
    for row, deadline_ms in enumerate([-1, 0, 2**63 - 1]):
        deadlines.set(row, deadline_ms, 1000, False)
    assert sorted(take_due(deadlines, 2**60)) == [0, 1]
    assert deadlines.deadline_ms(2) == 2**63 - 1


def test_deadlines_that_are_never_looked_at_do_not_grow():
    """As on a replica, whose primary says when each key goes."""
    deadlines = Deadlines(0)
    deadlines.set(0, 50, 0, False)
    tracemalloc.start()
    for now in range(20_000):
        deadlines.set(1, now + 50, now, False)
        deadlines.remove(1)
    held_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held_bytes < 500_000
    assert take_due(deadlines, 30_000) == [0]


def test_the_first_deadline_in_a_large_table_makes_room_for_few_rows():
    deadlines = Deadlines(0)
    deadlines.set(9_999_999, 500, 0, False)
    assert sum(map(len, deadlines.containers())) < 100_000
    deadlines.move(9_999_999, 70_000)
    deadlines.trim(70_001)
    found = [deadlines.deadline_ms(row) for row in (69_999, 70_000, 9_999_999)]
    assert found == [NO_DEADLINE, 500, NO_DEADLINE]
    assert take_due(deadlines, 500) == [70_000]
