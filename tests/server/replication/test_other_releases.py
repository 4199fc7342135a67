"""Moving data to and from real servers of other releases. Each test skips where there is none."""

import shutil

import pytest

from tests.server.replication.support import contents
from tests.server.replication.writes import write_to
from tests.support.processes import wait_until

pytestmark = pytest.mark.slow

FAR_MS = 4102444800000
PLAIN_DATA = [
    "SET text value PXAT 4102444800000",
    "RPUSH list a 1",
    "SADD set a",
    "ZADD scores 1.5 a",
    "HSET hash a 1 b 2",
    "HINCRBYFLOAT hash a 0.5",
    "XADD stream 1-1 f v",
    "XGROUP CREATE stream group 0",
    "XREADGROUP GROUP group reader STREAMS stream >",
]
FIELD_TTL = f"HPEXPIREAT hash {FAR_MS} FIELDS 1 b"
READS = [
    "GET text",
    "PEXPIRETIME text",
    "LRANGE list 0 -1",
    "SMEMBERS set",
    "ZRANGE scores 0 -1 WITHSCORES",
    "HMGET hash a b",
    "XRANGE stream - +",
    "XPENDING stream group",
]
TTL_READS = [*READS, "HPEXPIRETIME hash FIELDS 2 a b"]


def replies(member, requests):
    return [member(request) for request in requests]


def load_dump_of(source, target):
    assert source("SAVE") == "OK"
    target.server.kill()
    shutil.rmtree(target.server.folder)
    target.server.folder.mkdir()
    shutil.copy(source.server.folder / "dump.rdb", target.server.folder)


@pytest.mark.parametrize("release", ["7.0", "valkey-8.1", "valkey-9.1", "8.6"])
def test_the_way_back_by_file_payload_and_replication(fleet, release):
    real, ours = fleet.release(release), fleet.process()
    replies(ours, PLAIN_DATA)
    for key in ours("KEYS *"):
        assert real("RESTORE", key, FAR_MS * (key == b"text"), ours("DUMP", key), "ABSTTL") == "OK"
    assert replies(real, READS) == replies(ours, READS)

    load_dump_of(ours, real)
    fleet.restart(real)
    assert replies(real, READS) == replies(ours, READS)

    real("FLUSHALL")
    real.follow(ours)
    assert replies(real, READS) == replies(ours, READS)
    replies(ours, ["FLUSHALL", *PLAIN_DATA])
    real.catch_up(ours)
    assert replies(real, READS) == replies(ours, READS)


def test_idle_consumers_do_not_bar_the_way_back_to_the_release_answered_as(fleet):
    real, ours = fleet.release("7.0"), fleet.process("--answer-as", "7.0")
    replies(ours, [*PLAIN_DATA, "XREADGROUP GROUP group idle STREAMS stream >"])
    load_dump_of(ours, real)
    fleet.restart(real)
    assert real("XINFO GROUPS stream") == ours("XINFO GROUPS stream")


def test_valkey_8_follows_random_writes(fleet):
    valkey, ours = fleet.release("valkey-8.1"), fleet.process("--answer-as", "valkey-8.1")
    write_to(ours.connection, 1, 500)
    valkey.follow(ours)
    write_to(ours.connection, 2, 1500)
    valkey.catch_up(ours)
    assert valkey.info("stats")["unexpected_error_replies"] == "0"
    assert without_errors(contents(valkey)) == without_errors(contents(ours))


def without_errors(state):
    """Neither server has the command that asks for the TTLs of a hash's fields."""
    return {
        place: (deadline, kind, content[0] if kind == "hash" else content)
        for place, (deadline, kind, content) in state.items()
    }


def test_valkey_8_keeps_its_data_if_it_could_not_load_ours(fleet):
    valkey, ours = fleet.release("valkey-8.1"), fleet.process()
    replies(ours, [*PLAIN_DATA, FIELD_TTL])
    valkey("SET own 1")
    valkey(f"REPLICAOF 127.0.0.1 {ours.port}")
    wait_until(lambda: "RDB version 12, which Valkey 8 cannot load" in ours.server.output())
    assert valkey("GET own") == b"1"
    ours("HPERSIST hash FIELDS 1 b")
    wait_until(valkey.is_linked)


def test_field_ttls_go_back_to_valkey_9(fleet):
    valkey, ours = fleet.release("valkey-9.1"), fleet.process()
    replies(ours, [*PLAIN_DATA, FIELD_TTL])
    expected = replies(ours, TTL_READS)
    assert replies(valkey.follow(ours), TTL_READS) == expected

    ours("CONFIG SET answer-as valkey-9.1")
    load_dump_of(ours, valkey)
    fleet.restart(valkey)
    assert replies(valkey, TTL_READS) == expected
    assert valkey("RESTORE", "hash", 0, ours("DUMP hash"), "REPLACE") == "OK"
    assert replies(valkey, TTL_READS) == expected


@pytest.mark.parametrize("release", ["8.6", "8.8", "valkey-9.1"])
def test_the_way_in_by_file_payload_and_replication(fleet, release):
    real, ours = fleet.release(release), fleet.process()
    replies(real, [*PLAIN_DATA, FIELD_TTL])
    expected = replies(real, TTL_READS)
    for key in real("KEYS *"):
        assert ours("RESTORE", key, FAR_MS * (key == b"text"), real("DUMP", key), "ABSTTL") == "OK"
    assert replies(ours, TTL_READS) == expected

    load_dump_of(real, ours)
    fleet.restart(ours)
    assert replies(ours, TTL_READS) == expected

    ours("FLUSHALL")
    assert replies(ours.follow(real), TTL_READS) == expected
    replies(real, ["FLUSHALL", *PLAIN_DATA, FIELD_TTL])
    ours.catch_up(real)
    assert replies(ours, TTL_READS) == expected
