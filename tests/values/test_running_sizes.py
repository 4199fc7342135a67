"""Each value's running size, and what `maxmemory` and a store's quota make of it."""

import random

import pytest

from respstore.services.memory.memory_limit import MemoryLimit
from respstore.values.base import payload_bytes
from tests.support.recount import assert_sizes_hold, measured_afresh
from tests.support.rig import Rig
from tests.support.wire import Error
from tests.table.scene import state_in

REQUESTS = {
    "list": """
        RPUSH {k} {v} {v} {w}; LPUSH {k} {w} {v}; LPOP {k}; RPOP {k} 2; LSET {k} {n} {w};
        LINSERT {k} BEFORE {v} {w}; LREM {k} -2 {v}; LTRIM {k} 1 -2; LMOVE {k} {j} LEFT RIGHT;
        RPUSHX {k} {w} {w} {w} {v}; SORT {k} BY nosort GET # GET s STORE {j}; SET s {v}""",
    "set": """
        SADD {k} {v} {w} {v} {n}; SADD {k} {n} 1{n} 2{n}; SREM {k} {v} {n}; SMOVE {k} {j} {v};
        SSCAN {k} 0; SUNIONSTORE {k} a b; SINTERSTORE c a b; SDIFFSTORE c {k} {j}""",
    "hash": """
        HSET {k} {v} {w} {w} {v} {v} {n}; HDEL {k} {v}; HSETNX {k} {v} {w}; HINCRBY {k} {n} {n};
        HINCRBYFLOAT {k} f{n} 0.{n}; HSETEX {k} PX 90 FIELDS 2 {v} {w} {n}x {v};
        HSETEX {k} PXAT 1 FIELDS 1 {v} {w}; HPEXPIRE {k} 50 FIELDS 1 {v}; HSCAN {k} 0;
        HGETDEL {k} FIELDS 1 {w}; HPERSIST {k} FIELDS 1 {v}""",
    "zset": """
        ZADD {k} {n} {v} 2 {w} 3 {v}; ZADD {k} XX 1 {v}; ZADD {k} GT {n} {w} 1 {n};
        ZINCRBY {k} 1 {v}; ZREM {k} {v}; ZPOPMIN {k}; ZREMRANGEBYRANK {k} 2 3; ZSCAN {k} 0;
        ZUNIONSTORE {k} 2 a b; ZRANGESTORE c {k} 1 -1; GEOADD {k} 1 {n} {w}""",
    "stream": """
        XADD {k} {i} {v} {w}; XADD {k} {i} f {v}; XADD {k} MAXLEN {n} {i} f {w};
        XADD {k} MAXLEN ~ {n} {i} f {w}; XADD {k} MINID {o} {i} f {v}; XDEL {k} {o};
        XADD {k} MINID ~ {o} LIMIT {n} {i} f {v}; XGROUP CREATE {k} g{g} 0; XACK {k} g{g} {o};
        XREADGROUP GROUP g{g} {v} COUNT {n} STREAMS {k} {j} > >; XGROUP SETID {k} g{g} 0;
        XCLAIM {k} g{g} {v} 0 {o} {o} FORCE; XAUTOCLAIM {k} g{g} {v} 0 0 COUNT 2;
        XGROUP DELCONSUMER {k} g{g} {v}; XGROUP DESTROY {k} g{n}""",
    "vectorset": """
        VADD {k} VALUES 2 1 {n} {v}; VADD {k} VALUES 2 {n} 1 {v} SETATTR {w}; VREM {k} {v};
        VSETATTR {k} {v} '{{"a":[{n},"{w}"]}}';
        VSIM {k} VALUES 2 1 1 FILTER .a; VLINKS {k} {v}""",
}


def requests_of(kind, seed, count):
    chance = random.Random(seed)
    forms = [form.strip() for form in REQUESTS[kind].split(";")]
    for number in range(1, count):
        short, long = chance.randrange(60), chance.randrange(60)
        yield chance.choice(forms).format(
            k=chance.choice("ab"),
            j=chance.choice("ab"),
            v=f"v{short}" * (1 + short % 3),
            w=f"w{long}" * (1 + long % 20),
            n=chance.randrange(30),
            g=chance.randrange(4),
            i=number,
            o=max(number - chance.randrange(80), 1),
        )


def in_store(policy="", **directives):
    rig = Rig(stream_node_max_entries=4, **directives)
    client = rig.connect()
    client(f"OS.DEFINE s {policy}")
    client("OS.USE s")
    return rig, client


def sizes_in(rig):
    table = rig.engine.keyspace.store(b"s").data
    return {key: payload_bytes(table[key]) for key in table}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", REQUESTS)
def test_running_sizes_agree_with_a_recount(kind, seed):
    rig, client = in_store(maxmemory="1gb")
    limit = rig.engine.instance.service(MemoryLimit)
    for number, request in enumerate(requests_of(kind, seed, 500)):
        client(request)
        assert limit.dataset_bytes() == measured_afresh(rig.engine.keyspace), request
        if number % 10 == 0:
            rig.advance(20)
            assert_sizes_hold(rig.engine.keyspace)


@pytest.mark.parametrize("kind", REQUESTS)
def test_a_write_fits_a_quota_of_exactly_its_size_and_no_smaller(kind):
    free_rig, free = in_store()
    rig, client = in_store()
    refusals = 0
    for request in requests_of(kind, 0, 400):
        before = sizes_in(free_rig)
        reply = free(request)
        after = sizes_in(free_rig)
        grown = [size for key, size in after.items() if size > before.get(key, 0)]
        if grown and max(grown) > 1:
            client("OS.ALTER", "s", "max-value-size", max(grown) - 1)
            state = state_in(rig.engine.instance) if refusals % 8 == 0 else None
            assert str(client(request)).startswith("OS:VALUE_TOO_LARGE"), request
            assert sizes_in(rig) == before, request
            assert state is None or state == state_in(rig.engine.instance), request
            refusals += 1
        # A string is held to the quota even when it does not grow.
        client("OS.ALTER", "s", "max-value-size", max(grown or [after.get(b"s", 1)]))
        assert client(request) == reply, request
    assert refusals > 30


def test_a_sort_is_judged_by_what_it_stores():
    _, client = in_store("max-value-size 20")
    client("RPUSH source a bbbbbbbbbbbb")
    client("MSET weight_a 2 weight_bbbbbbbbbbbb 1")
    assert client("SORT source BY weight_* LIMIT 1 1 GET # GET # STORE result") == 2
    assert client("LRANGE result 0 -1") == [b"a", b"a"]


def test_one_group_can_consume_a_full_stream_and_further_deliveries_count():
    _, client = in_store("max-value-size 180")
    for number in range(1, 11):
        assert client("XADD", "k", number, "f", "v") == b"%d-0" % number
    for group in ("first", "second"):
        client("XGROUP", "CREATE", "k", group, 0)
    assert len(client("XREADGROUP GROUP first c STREAMS k >")[0][1]) == 10
    assert client("XREADGROUP GROUP second c STREAMS k >").startswith("OS:VALUE_TOO_LARGE")
    assert client("XINFO CONSUMERS k second") == []
    assert client("XACK k first 1 2") == 2
    assert len(client("XREADGROUP GROUP second c COUNT 2 STREAMS k >")[0][1]) == 2


def test_the_quota_takes_units():
    _, client = in_store("max-value-size 2KB")
    assert client("OS.DEFINE s max-value-size 2048") == b"s"
    assert client("SET", "k", "v" * 2048) == "OK"
    assert client("APPEND k v").startswith("OS:VALUE_TOO_LARGE")
    for word in ("1.5mb", "kb", "-1kb", "-1", "1tb", "99999999999999gb"):
        assert isinstance(client("OS.ALTER", "s", "max-value-size", word), Error), word


@pytest.mark.parametrize("maxmemory", [0, "1gb"])
def test_a_store_tells_its_bytes(maxmemory):
    _, client = in_store(maxmemory=maxmemory)

    def store_bytes():
        info = client("OS.INFO s")
        return info[info.index(b"bytes") + 1]

    assert store_bytes() == 0
    client("OS.STORE", "default", "elsewhere", "v" * 50_000)
    client("RPUSH", "list", *range(100), "v" * 50_000)
    client("SET string v")
    usage = client("MEMORY USAGE list") + client("MEMORY USAGE string")
    assert 50_000 < usage <= store_bytes() <= usage + 32 < 60_000
    client("FLUSHDB")
    assert store_bytes() == 0
