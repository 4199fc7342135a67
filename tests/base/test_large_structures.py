"""The structures that grow a piece at a time, each against a plain model of it."""

import random

from respstore.base.sharded_dict import MOST_UNSHARDED_KEYS, ShardedDict
from respstore.keyspace.column import Column
from respstore.keyspace.deadlines import NO_DEADLINE, Deadlines


def test_a_sharded_dict_agrees_with_a_dict_across_the_size_where_it_shards():
    chance = random.Random(1)
    model = dict.fromkeys(range(MOST_UNSHARDED_KEYS - 100), 0)
    sharded = ShardedDict(model.copy())
    for step in range(30_000):
        key = MOST_UNSHARDED_KEYS + chance.randrange(-300, 3000)
        if chance.random() < (0.7 if step < 15_000 else 0.1):
            assert sharded.put(key, step) == model.get(key)
            model[key] = step
        else:
            assert sharded.pop(key) == model.pop(key, None)
        assert len(sharded) == len(model) and sharded.get(key) == model.get(key)
    assert len(sharded.dicts()) > 1
    assert dict(sharded.copy().items()) == model
    assert dict(zip(sharded.listed_keys(), sharded.listed_values(), strict=True)) == model


def test_no_part_of_a_sharded_dict_grows_with_the_whole_and_all_of_it_shrinks():
    sharded = ShardedDict({})
    stream_ids = [milliseconds << 64 for milliseconds in range(3 * MOST_UNSHARDED_KEYS)]
    for key in stream_ids:
        sharded.put(key, True)
    first, *shards = sharded.dicts()
    assert len(first) == MOST_UNSHARDED_KEYS and max(map(len, shards)) < 1000
    full_bytes = sharded.dict_bytes()
    for key in stream_ids[:-1000]:
        sharded.pop(key)
    assert sharded.dict_bytes() < full_bytes / 3


def test_a_column_of_many_rows_keeps_its_numbers_in_small_pieces():
    chance = random.Random(2)
    column, twin = Column(10_000_000), Column(0)
    model = {chance.randrange(10_000_000): number for number in range(1, 200)}
    for row, number in model.items():
        column.set(row, number)
    assert max(map(len, column.containers())) < 100_000
    column.copy_numbers_to(twin)
    for rows in (5_000_001, 1 << 20, 1000):
        column.trim(rows)
        assert all(column.get(row) == number for row, number in model.items() if row < rows)
    assert all(twin.get(row) == number for row, number in model.items())
    assert not any(twin.get(row + 1) for row in model if row + 1 not in model)


def test_the_first_deadline_in_a_large_table_makes_room_for_few_rows():
    deadlines = Deadlines(0)
    deadlines.set(9_999_999, 500, 0, False)
    assert sum(map(len, deadlines.containers())) < 100_000
    deadlines.move(9_999_999, 70_000)
    deadlines.trim(70_001)
    found = [deadlines.deadline_ms(row) for row in (69_999, 70_000, 9_999_999)]
    assert found == [NO_DEADLINE, 500, NO_DEADLINE]
