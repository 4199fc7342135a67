import enum
import json
import math
import pickle
import random
from collections import Counter, OrderedDict, namedtuple
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import pytest

from respstore.client import JsonCodec

CODEC = JsonCodec()
LEAVES = [
    *(None, True, 0, -(10**30), 1.5, math.inf, "", "é\n\ud800", "$type", b"", b"1", b"\xff"),
    *(date(2026, 3, 1), datetime(2026, 3, 1, 2, 3, 4, 5), datetime(2026, 3, 1, tzinfo=UTC)),
    datetime(2026, 3, 1, tzinfo=timezone(timedelta(hours=-5, minutes=-30))),
    *(Decimal("9.90"), UUID(int=7), "value", "bytes"),
]


def random_value(chance, depth, sequences):
    kind = chance.choice([None, None, dict, *sequences] if depth else [None])
    if kind is None:
        return chance.choice(LEAVES)
    items = [random_value(chance, depth - 1, sequences) for _ in range(chance.randrange(4))]
    if kind is dict:
        return {chance.choice([*LEAVES, (1, (2,)), "a", "b"]): item for item in items}
    return kind(items)


@pytest.mark.parametrize("keep_tuples", [False, True])
def test_values_come_back_with_their_types(keep_tuples):
    codec, chance = JsonCodec(keep_tuples=keep_tuples), random.Random(1)
    for _ in range(1000):
        value = random_value(chance, 3, [list, tuple] if keep_tuples else [list])
        data = codec.dumps(value)
        json.loads(data.decode(), parse_constant=pytest.fail)
        assert repr(codec.loads(data)) == repr(value)


def test_plain_values_are_plain_json():
    assert CODEC.dumps({"a": [1, "é", None, (2,)]}) == '{"a":[1,"é",null,[2]]}'.encode()


def test_subclasses_are_written_as_their_base_types():
    Colour = enum.StrEnum("Colour", "RED")
    Size = enum.IntEnum("Size", "SMALL")
    Length = type("Length", (float,), {})
    value = OrderedDict({Colour.RED: [Colour.RED, Size.SMALL, Length(0.5)], "flat": Counter("a")})
    assert CODEC.dumps(value) == b'{"red":["red",1,0.5],"flat":{"a":1}}'


def test_a_deep_value_and_an_escaped_tag_are_read():
    deep = json.loads("[" * 300 + "]" * 300)
    assert CODEC.loads(CODEC.dumps(deep)) == deep
    assert CODEC.loads(rb'{"\u0024type":"decimal","value":"1.5"}') == Decimal("1.5")


def test_an_integer_too_long_to_be_read_back_is_refused():
    longest = [10**4300 - 1, "1" * 5000]
    assert CODEC.loads(CODEC.dumps(longest)) == longest
    for padding in range(101):
        with pytest.raises(ValueError, match="4300 digits"):
            CODEC.dumps(["x" * padding, 10**4300])


def test_a_users_dict_is_never_taken_for_a_tag():
    value = {"$type": "decimal", "value": "1"}
    assert CODEC.loads(CODEC.dumps(value)) == value


@pytest.mark.parametrize("tag", ["Order", "decimal", "uuid", "date", "bytes", "dict", ["x"]])
@pytest.mark.parametrize("value", ["?", {"a": 1}])
def test_another_programs_lookalike_stays_a_dict(tag, value):
    members = {"$type": tag, "value": value}
    assert CODEC.loads(json.dumps(members).encode()) == members


@pytest.mark.parametrize("data", [b"", b"abc", b"\xff", b"NaN", b"[" * 100_000, pickle.dumps(1)])
def test_what_is_not_json_reads_back_as_bytes(data):
    assert CODEC.loads(data) == data


def test_what_cannot_be_stored_is_refused():
    with pytest.raises(TypeError, match="cannot store a set"):
        CODEC.dumps([{1}])
    with pytest.raises(TypeError, match="cannot store a Pair"):
        JsonCodec(keep_tuples=True).dumps(namedtuple("Pair", "a b")(1, 2))
    loop = []
    loop.append(loop)
    with pytest.raises(ValueError, match="contains itself"):
        CODEC.dumps(loop)
