"""The sharded dict against a plain one."""

import operator
import random
import sys

from respstore.base.sharded_dict import MOST_UNSHARDED_KEYS, FrozenDict, ShardedDict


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


def test_the_shards_do_not_resize_together_and_a_sample_tells_their_memory():
    sharded = ShardedDict(dict.fromkeys(range(MOST_UNSHARDED_KEYS), True))
    sizes = None
    for start in range(1, 200_000, 500):
        for milliseconds in range(start, start + 500):
            sharded.put(milliseconds << 64, True)
        earlier, sizes = sizes, [sys.getsizeof(part) for part in sharded.dicts()]
        if start > 50_000:
            assert sum(map(operator.ne, earlier, sizes)) < len(sizes) / 5
            assert 0.85 < sharded.dict_bytes() / sum(sizes) < 1.15


def test_frozen_views_show_their_instant_while_keys_change_and_move_to_shards():
    chance = random.Random(2)
    sharded = ShardedDict(dict.fromkeys(range(MOST_UNSHARDED_KEYS), 0))
    keys = range(MOST_UNSHARDED_KEYS - 500, MOST_UNSHARDED_KEYS + 1500)

    def change_some(count):
        for key in chance.choices(keys, k=count):
            sharded.put(key, chance.random()) if chance.random() < 0.6 else sharded.pop(key)

    change_some(2000)
    for empties_shards in (False, True):
        before = {key: sharded.get(key) for key in keys}
        shards_before = {key: each[key] for each in sharded.dicts()[1:] for key in each}
        looked_up, walked, found = FrozenDict(sharded), FrozenDict(sharded), {}
        for key in keys if empties_shards else []:
            sharded.pop(key)
        while (shard := walked.take_shard()) is not None:
            found.update(shard)
            change_some(10)
        assert found == shards_before != {}
        assert {key: looked_up.get(key) for key in keys} == before
        looked_up.release()
        walked.release()
        assert sharded.views is None
