"""Folding saves memory, and no client can tell that it happened."""

import pytest
from librt.random import Random

from tests.fuzz.generator import Generator
from tests.support.rig import Rig

SMALL = {
    "hash": "HSET {} name Ada born 1815",
    "list": "RPUSH {} one two three",
    "set": "SADD {} red green",
    "integer set": "SADD {} 3 1 2",
    "sorted set": "ZADD {} 1.5 one -inf two",
}


def fold_everything(keyspace):
    for db in keyspace.partitions():
        for row in range(db.data.rows):
            db.data.fold(row)


def is_folded(rig, key):
    table = rig.engine.keyspace.database(0).data
    return table.is_joined(table.row_of(key))


@pytest.mark.parametrize("seed", range(12))
def test_random_requests_get_the_same_replies_whether_or_not_values_are_folded(seed):
    plain, folding = Rig(enable_debug_command="yes"), Rig(enable_debug_command="yes")
    clients = []
    for rig in (plain, folding):
        rig.clock.set(2_000_000_000_000)
        rig.engine.keyspace.random = Random(seed)
        clients.append(rig.connect())
    for request in [*Generator(seed).sequence(400), [b"DISCARD"], [b"DEBUG", b"DIGEST"]]:
        assert clients[0](*request) == clients[1](*request), request
        fold_everything(folding.engine.keyspace)


@pytest.mark.parametrize("kind", SMALL)
def test_a_collection_is_folded_once_many_others_have_been_written(kind):
    rig = Rig(maxmemory="100mb")
    client = rig.connect()
    client(SMALL[kind].format("first"))
    dump, unfolded_bytes = client("DUMP first"), client("MEMORY USAGE first")
    for number in range(300):
        client(SMALL[kind].format(number))
    assert is_folded(rig, b"first")
    assert not is_folded(rig, b"299")
    assert client("MEMORY USAGE first") < unfolded_bytes * 0.7
    assert client("DUMP first") == dump
    assert is_folded(rig, b"first")


def test_a_move_between_a_folded_list_and_one_about_to_be_folded_loses_nothing():
    rig = Rig()
    client = rig.connect()
    client(["MSET", *(f"filler{number // 2}" for number in range(40_000))])
    for number in range(600):
        client("RPUSH", number, "element")
    for number in range(599):
        client("LMOVE", number, 599 - number, "LEFT", "RIGHT")
    assert sum(client("LLEN", number) for number in range(600)) == 600
    assert is_folded(rig, b"299")


@pytest.mark.parametrize("key_bytes", [0, 1, 256, 257, 511, 512, 5000])
def test_a_key_of_any_length_keeps_its_value(key_bytes):
    rig = Rig()
    client = rig.connect()
    key = b"k" * key_bytes
    client("RPUSH", key, "element")
    fold_everything(rig.engine.keyspace)
    assert client("KEYS *") == [key]
    assert client("EXISTS", key + b"$") == 0
    assert client("RPUSH", key, "other") == 2
    assert client("LRANGE", key, 0, -1) == [b"element", b"other"]


def test_a_hash_whose_fields_expire_is_not_folded():
    rig = Rig()
    client = rig.connect()
    client("HSET key short 1 long 2")
    client("HPEXPIRE key 50 FIELDS 1 short")
    fold_everything(rig.engine.keyspace)
    rig.advance(51)
    assert client("HKEYS key") == [b"long"]
