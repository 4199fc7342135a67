"""A large value is freed, and its fields are expired, a slice at a time. Work is counted."""

import random
import sys

import pytest

from respstore.base.limits import TIMERS_PER_TICK
from respstore.services.persistence.snapshots import restore_snapshot, start_snapshot
from respstore.values.hash import HashValue
from tests.support.rig import Rig
from tests.support.wire import info

SIZE = 20_000
NAMES = [b"name:%020d" % number for number in range(SIZE)]
PAIRS = [word for name in NAMES for word in (name, b"value")]
FILLS = {
    "list": [["RPUSH", "big", *NAMES, *NAMES]],
    "set": [["SADD", "big", *NAMES]],
    "hash": [["HSETEX", "big", "EX", 1000, "FIELDS", SIZE, *PAIRS]],
    "sorted set": [["ZADD", "big", *(word for name in NAMES for word in (1, name))]],
    "stream": [
        ["EVAL", "for i = 1, 20000 do redis.call('XADD', 'big', '*', 'f', 'v') end", 0],
        ["XGROUP CREATE big g 0"],
        ["XREADGROUP GROUP g c STREAMS big >"],
    ],
}
DROPS = {
    "DEL": ["DEL big"],
    "UNLINK": ["UNLINK big"],
    "overwriting": ["SET big small"],
    "storing over it": ["SADD other a", "SUNIONSTORE big other"],
    "renaming over it": ["SET other a", "RENAME other big"],
    "a past deadline": ["EXPIRE big -1"],
    "eviction": ["CONFIG SET maxmemory 1 maxmemory-policy allkeys-random", "SET other a"],
    "FLUSHALL": ["FLUSHALL ASYNC"],
}


def fill(client, kind):
    for request in FILLS[kind]:
        client(*request)
        client.received.clear()


def blocks_freed_by_each_step(garbage):
    freed = []
    while not garbage.is_empty():
        before = sys.getallocatedblocks()
        garbage.step()
        freed.append(before - sys.getallocatedblocks())
    return freed


def assert_freed_in_slices(rig):
    freed = blocks_freed_by_each_step(rig.engine.keyspace.garbage)
    assert sum(freed) >= SIZE and len(freed) > 10 and max(freed) < 0.8 * sum(freed)


@pytest.mark.parametrize("kind", FILLS)
def test_each_type_is_freed_in_slices(rig, kind):
    client = rig.connect()
    fill(client, kind)
    client("UNLINK big")
    assert info(client)["lazyfree_pending_objects"] == "1"
    assert_freed_in_slices(rig)


@pytest.mark.parametrize("way", DROPS)
def test_each_way_to_drop_a_value_frees_it_in_slices(rig, way):
    client = rig.connect()
    fill(client, "list")
    for request in DROPS[way]:
        client(request)
    assert_freed_in_slices(rig)


@pytest.mark.parametrize("request_", ["OS.CLEAR s", "OS.DROP s"])
def test_a_store_is_freed_in_slices(rig, request_):
    client = rig.connect()
    client("OS.DEFINE s")
    client("OS.USE s")
    fill(client, "list")
    client(request_)
    assert_freed_in_slices(rig)


def test_an_expired_value_is_freed_in_slices(rig):
    client = rig.connect()
    fill(client, "list")
    client("PEXPIRE big 5")
    rig.clock.advance(10)
    assert client("EXISTS big") == 0
    assert_freed_in_slices(rig)


@pytest.mark.parametrize("kind", FILLS)
def test_a_value_that_is_still_in_use_is_left_whole(kind):
    rig = Rig(enable_debug_command="yes")
    client = rig.connect()
    fill(client, kind)
    digest = client("DEBUG DIGEST-VALUE big")
    client("RENAME big renamed")
    rig.advance(1)
    assert client("DEBUG DIGEST-VALUE renamed") == digest
    writer = start_snapshot(rig.engine.instance, False)
    client("UNLINK renamed")
    slices = []
    while not writer.finished:
        rig.advance(1)
        slices.append(writer.next_slice())
    restore_snapshot(rig.engine.instance, b"".join(slices))
    assert client("DEBUG DIGEST-VALUE renamed") == digest


def test_the_keys_that_tracking_remembers_are_freed_in_slices(rig):
    client = rig.connect()
    client("CLIENT TRACKING on")
    client("MGET", *NAMES)
    client("CLIENT TRACKING off")
    assert_freed_in_slices(rig)


def test_a_store_comes_down_to_a_lowered_bound_in_slices(rig):
    client = rig.connect()
    client("OS.DEFINE s")
    client("OS.USE s")
    client("MSET", *PAIRS)
    client("OS.ALTER s max-entries 10")
    assert client("DBSIZE") >= SIZE - 2 * TIMERS_PER_TICK
    rig.advance(0)
    assert sorted(client("KEYS *")) == NAMES[-10:]
    client("MSET", *PAIRS)
    assert client("DBSIZE") == 10


def test_a_script_cannot_pile_up_garbage(rig):
    client = rig.connect()
    client("RPUSH", "big", *[bytes(1000)] * SIZE)
    script = "for i = 1, 100 do redis.call('COPY', 'big', 'copy', 'REPLACE') end"
    client("EVAL", script, 0)
    assert rig.engine.keyspace.garbage.pending_objects < 30


# Fields that expire


def with_fields_due(rig, live_fields=()):
    client = rig.connect()
    client("HSETEX", "big", "PX", 100, "FIELDS", SIZE, *PAIRS)
    for field in live_fields:
        client("HSET", "big", field, "live")
    rig.clock.advance(100)
    return client


def test_fields_that_expire_together_go_in_slices(rig):
    client = with_fields_due(rig)
    stats = rig.engine.keyspace.stats
    rig.engine.tick()
    assert 0 < stats.expired_members <= TIMERS_PER_TICK
    assert client("HGET", "big", NAMES[0]) is None
    assert stats.expired_members <= 2 * TIMERS_PER_TICK + 1
    rig.advance(0)
    assert stats.expired_members == SIZE and client("DBSIZE") == 0


@pytest.mark.parametrize(
    ("request_", "reply"),
    [
        ("HGETALL big", [b"kept", b"live"]),
        ("HKEYS big", [b"kept"]),
        ("HVALS big", [b"live"]),
        ("HRANDFIELD big", b"kept"),
        ("HRANDFIELD big 5", [b"kept"]),
        ("HRANDFIELD big -2 WITHVALUES", [b"kept", b"live"] * 2),
        ("HSCAN big 0 COUNT 100000", [b"0", [b"kept", b"live"]]),
        (f"HEXISTS big {NAMES[0].decode()}", 0),
        (f"HTTL big FIELDS 2 {NAMES[0].decode()} kept", [-2, -1]),
    ],
)
@pytest.mark.parametrize("holds_expiry", [False, True], ids=["primary", "replica"])
def test_no_read_sees_a_field_that_waits_its_turn(rig, holds_expiry, request_, reply):
    rig.engine.instance.hold_expiry("test", holds_expiry)
    assert with_fields_due(rig, ["kept"])(request_) == reply


def test_a_dump_or_a_copy_leaves_out_fields_that_wait_their_turn(rig):
    client = with_fields_due(rig, ["kept"])
    client("RESTORE", "restored", 0, client("DUMP big"))
    client("COPY big copied")
    assert client("HGETALL restored") == client("HGETALL copied") == [b"kept", b"live"]


def test_a_write_never_builds_on_a_field_that_waits_its_turn(rig):
    client = with_fields_due(rig)
    assert client("HINCRBY", "big", NAMES[0], 1) == 1
    assert client("HSETNX", "big", NAMES[1], "new") == 1
    assert client("HDEL", "big", NAMES[2]) == 0
    assert client("HPERSIST", "big", "FIELDS", 1, NAMES[3]) == [-2]
    rig.advance(0)
    assert sorted(client("HKEYS big")) == NAMES[:2]


def test_a_replica_hides_expired_fields_without_a_copy(rig):
    rig.engine.instance.hold_expiry("test", True)
    client = rig.connect()
    client("HSETEX", "big", "EX", 86400, "FIELDS", SIZE, *PAIRS)
    client("HPEXPIRE", "big", 5, "FIELDS", 1, NAMES[0])
    rig.advance(5)
    before = sys.getallocatedblocks()
    seen = rig.engine.keyspace.database(0).find(b"big")
    assert sys.getallocatedblocks() - before < 100
    assert (seen.size(), seen.get(NAMES[0]), seen.get(NAMES[1])) == (SIZE - 1, None, b"value")


def test_counting_expired_fields_agrees_with_a_model():
    chance = random.Random(3)
    value, deadlines, now_ms = HashValue(), {}, 0
    for _ in range(5000):
        field, roll = b"%d" % chance.randrange(60), chance.random()
        if roll < 0.5:
            deadlines[field] = now_ms + chance.choice([1, 50, 5000])
            value.put(field, b"")
            value.expire_at(field, deadlines[field], now_ms)
        elif roll < 0.6:
            assert value.remove(field) == (deadlines.pop(field, None) is not None)
        elif roll < 0.65:
            for expired in value.pop_expired_members(now_ms, 3):
                assert deadlines.pop(expired) <= now_ms
        else:
            now_ms += chance.choice([0, 3, 100])
            due = sum(deadline <= now_ms for deadline in deadlines.values())
            assert value.count_expired(now_ms, 2) <= due
            assert roll < 0.9 or value.count_expired(now_ms, 60) == due
