"""Lists, sets and hashes against plain Python models."""

import random
from collections import Counter

import pytest
from librt.random import Random

from respstore.base.wheel import NEVER
from respstore.values import pack
from respstore.values.hash import HashValue
from respstore.values.list import ListValue
from respstore.values.set import set_of
from tests.support.wire import Error


def numbered(count):
    return [b"m%d" % number for number in range(count)]


@pytest.mark.parametrize("seed", range(10))
def test_list_follows_its_model(seed):
    rng = random.Random(seed)
    value, model = ListValue([]), []
    for _ in range(1500):
        if rng.random() < 0.1:
            # A small list is packed again.
            del model[rng.randrange(60) :]
            value = ListValue(model.copy())
        element = rng.choice([b"", b"a", b"b", b"c", b"d", b"$1\r\na\r\n" * 40])
        left = rng.random() < 0.5
        action = rng.randrange(8) if model else 0
        if action < 2:
            for _ in range(rng.randrange(1, 12)):
                element = rng.choice([b"", b"a", b"b", b"c", b"d"])
                value.push(element, left)
                model.insert(0 if left else len(model), element)
        elif action == 2:
            assert value.pop(left) == model.pop(0 if left else -1)
        elif action == 3:
            count = rng.randrange(12)
            expected = [model.pop(0 if left else -1) for _ in range(min(count, len(model)))]
            assert value.pop_many(count, left) == expected
        elif action == 4:
            index = rng.randrange(len(model) + 1)
            value.insert(index, element)
            model.insert(index, element)
        elif action == 5:
            limit = rng.randrange(1, 6)
            matches = [index for index, other in enumerate(model) if other == element]
            doomed = (matches if left else matches[::-1])[:limit]
            assert value.find(element, limit, len(model), left) == doomed
            assert value.remove(element, limit, left) == len(doomed)
            model = [other for index, other in enumerate(model) if index not in doomed]
        elif action == 6:
            start = min(rng.randrange(4), len(model))
            stop = max(start, len(model) - rng.randrange(4))
            value.trim(start, stop)
            model = model[start:stop]
        else:
            index = rng.randrange(len(model))
            assert value.get(index) == model[index]
            value.replace(index, element)
            model[index] = element
        assert (value.size(), value.elements()) == (len(model), model)


@pytest.mark.parametrize("seed", range(10))
def test_hash_deadlines_follow_their_model(seed):
    rng = random.Random(seed)
    value, fields, deadlines, now_ms = HashValue(), {}, {}, 1_700_000_000_000
    for step in range(1500):
        field = b"f%d" % rng.randrange(30)
        action = rng.randrange(7)
        if action < 2:
            assert value.assign(field, b"%d" % step) == (field not in fields)
            fields[field] = b"%d" % step
            deadlines.pop(field, None)
        elif action == 2:
            assert value.remove(field) == (fields.pop(field, None) is not None)
            deadlines.pop(field, None)
        elif action == 3 and field in fields:
            deadlines[field] = now_ms + rng.randrange(1, 10 ** rng.randrange(1, 7))
            value.expire_at(field, deadlines[field], now_ms)
        elif action == 4:
            assert value.persist(field) == (deadlines.pop(field, None) is not None)
        elif action == 5:
            value = value.copy()
        else:
            now_ms += rng.randrange(10 ** rng.randrange(1, 5))
            due = sorted(name for name, deadline in deadlines.items() if deadline <= now_ms)
            assert sorted(value.pop_expired_members(now_ms, 10**6)) == due
            assert value.next_member_deadline_ms() > now_ms
            for name in due:
                del fields[name], deadlines[name]
        assert (value.names(), value.values()) == (list(fields), list(fields.values()))
        assert value.deadline_ms(field) == deadlines.get(field, NEVER)
        assert value.next_member_deadline_ms() <= min(deadlines.values(), default=NEVER)
        assert value.has_deadlines() == bool(deadlines)


@pytest.mark.parametrize("seed", range(40))
def test_hashes_and_sets_follow_their_model_in_and_out_of_a_pack(seed):
    rng = random.Random(seed)
    texts = [b"", b"a", b"$1\r\na\r\n", b"\xff\0", *numbered(seed + 5)]
    hash_value, set_value, model = HashValue(), set_of([]), {}
    for _ in range(300):
        name = rng.choice(texts)
        content = rng.choice(texts) if rng.random() < 0.98 else rng.randbytes(rng.randrange(1200))
        if rng.random() < 0.8:
            assert hash_value.put(name, content) == set_value.add(name) == (name not in model)
            model[name] = content
        else:
            assert hash_value.remove(name) == set_value.remove(name) == (name in model)
            model.pop(name, None)
        probe = rng.choice(texts)
        assert (hash_value.get(probe), set_value.has(probe)) == (model.get(probe), probe in model)
        assert hash_value.flat() == [text for pair in model.items() for text in pair]
        assert (set_value.names(), set_value.size()) == (list(model), len(model))
        assert hash_value.payload_bytes() == sum(map(len, [*model, *model.values()]))


def test_reading_leaves_a_collection_packed(rig):
    client = rig.connect()
    members = numbered(pack.MOST_ELEMENTS)
    client("SADD", "s", *members)
    client("RPUSH", "l", *members)
    client("HSET", "h", *[text for member in members for text in (member, "1")])
    client("ZADD", "z", *[text for member in members for text in ("1", member)])
    before = [client(f"MEMORY USAGE {key}") for key in "slhz"]
    for request in [
        "SRANDMEMBER s -40", "SSCAN s 5", "SUNION s s", "SDIFF s s", "SORT s ALPHA",
        "LPOS l m3 COUNT 0", "HRANDFIELD h 2 WITHVALUES", "HSCAN h 0 MATCH m1*",
        "HTTL h FIELDS 1 m1", "ZUNION 2 z s", "ZSCAN z 0",
        *[f"{command} {key}" for command in ("DUMP", "OBJECT ENCODING") for key in "slhz"],
    ]:  # fmt: skip
        assert not isinstance(client(request), Error), request
    assert [client(f"MEMORY USAGE {key}") for key in "slhz"] == before
    client("SADD s one-more")
    assert client("MEMORY USAGE s") > 2 * before[0]


def test_small_sets_are_listed_as_redis_lists_them():
    assert set_of([b"10", b"-3", b"9"]).names() == [b"-3", b"9", b"10"]
    assert set_of([b"b", b"2", b"1"]).names() == [b"b", b"2", b"1"]
    assert set_of([b"2", b"1", b"b"]).names() == [b"2", b"1", b"b"]
    grown = set_of([b"2"])
    for member in (b"1", b"01", b"0"):
        grown.add(member)
    assert grown.names() == [b"1", b"2", b"01", b"0"]


@pytest.mark.parametrize("seed", range(5))
def test_scan_returns_every_member_that_stays(seed):
    rng = random.Random(seed)
    members = numbered(2000)
    rng.shuffle(members)
    value = set_of(members)
    rng.shuffle(members)
    staying, leaving = members[:50], members[50:]
    cursor, seen = value.scan(0, 20)
    while cursor:
        for _ in range(min(60, len(leaving))):
            value.remove(leaving.pop())
        value.add(b"new%d" % cursor)
        cursor, page = value.scan(cursor, 20)
        assert all(value.has(member) for member in page)
        seen += page
    assert set(staying) <= set(seen)


@pytest.mark.parametrize(("size", "count"), [(10, 1), (10, 7), (100, 3), (100, 60)])
def test_picks_are_uniform(size, count):
    value, rng = set_of(numbered(size * 3)), Random(size + count)
    value.pick(rng)
    for member in numbered(size * 3)[size:]:
        value.remove(member)
    for pick in (value.pick_distinct, value.pick_with_repeats):
        tally = Counter()
        for _ in range(300 * size // count):
            tally.update(pick(count, rng))
        assert sorted(tally) == sorted(numbered(size))
        assert all(220 < times < 380 for times in tally.values())
    assert len(set(value.pick_distinct(count, rng))) == count
