"""Streams and pending lists against plain dicts and sets."""

import random

import pytest

from respstore.values.stream import StreamValue, Trim
from respstore.values.stream_ids import MAX_ID, IdSet, make_id
from respstore.values.stream_nodes import fields_of


@pytest.mark.parametrize("node_entries", [1, 4, 100])
def test_random_edits_match_a_model(node_entries):
    rng = random.Random(node_entries)
    stream, model = StreamValue(), {}
    for step in range(1, 3000):
        some_id, other_id = (make_id(rng.randint(step - 150, step) % 3000, 0) for _ in "ab")
        action = rng.random()
        if action < 0.7:
            stream.append(make_id(step, 0), [b"n", b"%d" % step], node_entries)
            model[make_id(step, 0)] = [b"n", b"%d" % step]
        elif action < 0.97:
            assert stream.delete(some_id) == (model.pop(some_id, None) is not None)
        else:
            by_length = rng.random() < 0.5
            length = rng.randrange(100) if by_length else len(model)
            min_id = 0 if by_length else some_id
            doomed = [i for n, i in enumerate(model) if len(model) - n > length or i < min_id]
            assert stream.trim(Trim(length, min_id, False, 0)) == len(doomed)
            for entry_id in doomed:
                del model[entry_id]
        inside = [item for item in model.items() if some_id <= item[0] <= other_id]
        ids = []
        entries = stream.between(some_id, other_id, 9, ids)
        assert list(zip(ids, map(fields_of, entries), strict=True)) == inside[:9]
        last = [fields for _, fields in inside[::-1][:9]]
        assert list(map(fields_of, stream.between_reversed(some_id, other_id, 9))) == last
        found = stream.find(some_id)
        assert (found and fields_of(found)) == model.get(some_id)
        assert (stream.size(), stream.first_id()) == (len(model), min(model, default=0))


def test_an_id_set_matches_a_set():
    rng = random.Random(1)
    ids, model = IdSet(), set()
    for adding in [0.9, 0.0, 0.5, 0.0, 1.0]:
        for _ in range(8000):
            entry_id = rng.randrange(1500)
            if entry_id not in model and rng.random() < adding:
                ids.add(entry_id)
                model.add(entry_id)
            elif entry_id in model and rng.random() > adding:
                ids.remove(entry_id)
                model.remove(entry_id)
        assert ids.all() == sorted(model)
        assert ids.between(400, 1200, 300) == sorted(i for i in model if 400 <= i <= 1200)[:300]


def test_a_copy_shares_no_entries_or_deliveries():
    stream = StreamValue()
    stream.append(1, [b"a", b"b"])
    group = stream.add_group(b"g", 1, 1)
    group.assign(1, group.add_consumer(b"c", 5), 7, 2)
    twin = stream.copy()
    stream.delete(1)
    group.remove_consumer(group.consumers[b"c"])
    assert list(map(fields_of, twin.between(0, MAX_ID, 5))) == [[b"a", b"b"]]
    delivery = twin.groups[b"g"].pending[1]
    assert (delivery.time_ms, delivery.count, delivery.consumer.pending_ids.all()) == (7, 2, [1])
