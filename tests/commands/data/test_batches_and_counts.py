"""LMOVEM, the counts of set operations, HIMPORT, and later options on collections."""

import random

import pytest

from tests.support.rig import WAITING, Rig
from tests.support.wire import Error


@pytest.fixture
def client(rig):
    return rig.connect()


@pytest.mark.parametrize("from_end", ["LEFT", "RIGHT"])
@pytest.mark.parametrize("to_end", ["LEFT", "RIGHT"])
def test_moving_one_by_one_is_repeated_lmove_and_a_block_keeps_its_order(client, from_end, to_end):
    for key in ("single", "batch", "block"):
        client("RPUSH", key, *"abcde")
    for _ in range(3):
        client("LMOVE", "single", "expected", from_end, to_end)
    moved = client("LMOVEM", "batch", "found", from_end, to_end, "EXACTLY", 3, "OBO")
    assert moved == client("LRANGE found 0 -1") == client("LRANGE expected 0 -1")
    assert client("LRANGE batch 0 -1") == client("LRANGE single 0 -1")
    block = client("LMOVEM", "block", "kept", from_end, to_end, "COUNT", 3, "BULK")
    assert block == client("LRANGE kept 0 -1") == sorted(moved)


def test_a_client_that_needs_more_elements_lets_later_ones_be_served(rig, client):
    greedy, modest = rig.connect(), rig.connect()
    assert greedy("BLMOVEM jobs mine LEFT RIGHT 0 EXACTLY 3 BULK") is WAITING
    assert modest("BLPOP jobs 0") is WAITING
    client("RPUSH jobs a b")
    assert modest.read() == [b"jobs", b"a"]
    assert greedy.read() is WAITING
    client("RPUSH jobs c d e")
    assert greedy.read() == [b"b", b"c", b"d"]
    assert client("LMOVEM jobs mine LEFT RIGHT EXACTLY 2 OBO") is None


def test_counts_agree_with_the_listings(client):
    chance = random.Random(2)
    for _ in range(40):
        keys = chance.choices(["a", "b", "c", "missing"], k=chance.randint(1, 3))
        client("SADD", chance.choice("abc"), *chance.sample(range(60), 4))
        for name in ("SUNION", "SDIFF"):
            size, limit = len(client(name, *keys)), chance.randint(1, 50)
            assert client(name + "CARD", len(keys), *keys) == size
            assert client(name + "CARD", len(keys), *keys, "LIMIT", limit) == min(size, limit)


def test_a_fieldset_belongs_to_one_client_and_ends_with_reset(rig, client):
    unknown = Error("ERR no such fieldset")
    client("HSET user stale 1")
    client("HIMPORT PREPARE people name id")
    client("HIMPORT SET user people ann 7")
    assert client("HGETALL user") == [b"id", b"7", b"name", b"ann"]
    assert isinstance(client("HIMPORT SET user people ann"), Error)
    assert isinstance(client("HIMPORT PREPARE people id id"), Error)
    assert rig.connect()("HIMPORT SET user people bob 8") == unknown
    script = "return redis.pcall('HIMPORT', 'SET', 'user', 'people', 'bob', 8)"
    assert client("EVAL", script, 0) == unknown
    assert client("HIMPORT SET user people bob 8") == "OK"
    client("RESET")
    assert client("HIMPORT SET user people bob 8") == unknown


def test_fieldsets_are_bounded():
    client = Rig().connect()
    client("CONFIG SET client-query-buffer-limit 1mb")
    replies = [client("HIMPORT", "PREPARE", name, "f" * 400_000) for name in "aabc"]
    assert [isinstance(reply, Error) for reply in replies] == [False, False, False, True]
    assert client("HIMPORT DISCARD a") == 1
    assert client("HIMPORT", "PREPARE", "c", "f" * 400_000) == "OK"
    assert client("HIMPORT DISCARDALL") == 2


def test_options_of_hash_fields_in_any_order(same_as):
    same_as(
        "8.0 8.6",
        """
        HSETEX h FIELDS 2 a 1 FIELDS 2 EXAT 4102444800
        HEXPIRETIME h FIELDS 1 a
        HEXPIREAT h 4102444801 FIELDS 1 a GT
        HEXPIRE h 100 NX XX FIELDS 1 a
        HEXPIRE h 100 FIELDS 2 a
        HEXPIRE h 100 FIELDS 1 a b
        HEXPIRE h 100 NX FIELDS 1
        HEXPIRE h 100 NX GT LT
        HGETEX h FIELDS 1 a PERSIST
        HGETEX h FIELDS 1 a EX
        HGETEX h FIELDS 1 a FIELDS 1 a
        HGETEX h FIELDS 0 a
        HSETEX h FIELDS 2 a 1
        HSETEX h NX FIELDS 1 a 1
        """,
    )


def test_aggregate_count(same_as):
    same_as(
        "8.6 8.8",
        """
        ZADD a 5 x inf y
        SADD b x z
        ZUNION 2 a b AGGREGATE COUNT WITHSCORES
        ZINTER 2 a b WEIGHTS 2 3 AGGREGATE COUNT WITHSCORES
        ZUNION 2 a b AGGREGATE COUNT AGGREGATE MAX WITHSCORES
        """,
    )


def test_valkeys_options(same_as):
    same_as(
        "8.6 valkey-9.1",
        """
        HSETEX h XX FIELDS 1 a 1
        HSETEX h NX FIELDS 1 a 1
        HSETEX h NX FIELDS 1 b 1
        HSETEX h XX FNX FIELDS 1 b 1
        GEOADD g 1 1 a 2 2.5 b 5 5 c 1.5 2.9 notch -170 -40 far
        ZSCAN g 0 NOSCORES
        GEOSEARCH g BYPOLYGON 5 0 0 3 0 3 3 1.5 2 0 3 WITHDIST ASC
        GEOSEARCH g BYPOLYGON 4 0 0 6 0 6 6 0 6 DESC COUNT 2
        GEOSEARCHSTORE inside g BYPOLYGON 3 0 0 9 0 0 4
        GEOSEARCH g BYPOLYGON 2 0 0 3 0
        GEOSEARCH g BYPOLYGON 3 0 0 3 0 1 100
        GEOSEARCH g FROMMEMBER a BYPOLYGON 3 0 0 3 0 1 10
        """,
    )


def test_ranges_and_attributes_of_vector_sets(same_as):
    same_as(
        "8.6",
        """
        VADD v VALUES 2 1 0 b NOQUANT SETATTR {}
        VADD v VALUES 2 -1 0 d NOQUANT
        VRANGE v - +
        VSIM v ELE b WITHATTRIBS
        VSIM v ELE b WITHATTRIBS WITHSCORES
        VADD v VALUES 2 0 1 c NOQUANT
        VADD v VALUES 2 0 1 a NOQUANT
        VREM v d
        VRANGE v (a [c
        VRANGE v [a (c 1
        VRANGE v [c [a
        VRANGE v - + 0
        VRANGE v + -
        VRANGE v a +
        VRANGE v - + x
        VRANGE missing - +
        """,
    )


def test_valkeys_errors_for_hash_fields(same_as):
    same_as(
        "valkey-9.1",
        """
        HSETEX h EXAT 4102444800 FIELDS 2 a 1 b 2
        HPERSIST h FIELDS 1 b
        HEXPIRE h 100 XX LT FIELDS 2 a b
        HEXPIRE h 100 NX LT FIELDS 1 a
        HEXPIRE h -1 FIELDS 1 a
        HEXPIRE h 100 FIELDS 2 a
        HEXPIRE h 100 COLUMNS 1 a
        HTTL h FIELDS 2 a
        HPERSIST h FIELDS 0 a
        HGETDEL h FIELDS x a
        HGETEX h PERSIST EX 1 FIELDS 1 a
        HSETEX h FIELDS 2 a 1
        GEOADD g 1 1 a
        GEORADIUSBYMEMBER g b 1 km
        """,
    )
