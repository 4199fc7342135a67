"""An index says what a fresh one would, whatever has happened to its keys."""

import json
import math
from random import Random

import pytest

from respstore.keyspace.journal import Feed
from respstore.modules.search.indexing.numbers import NumberIndex
from respstore.services.memory.memory_limit import MemoryLimit
from respstore.services.persistence.snapshots import restore_snapshot, take_snapshot
from tests.modules.search.contents import assert_indexes_hold, catalog_of, index_for
from tests.support.rig import WAITING, Rig, effects_in
from tests.support.wire import Error

DEFINITIONS = [
    "FT.CREATE hashes PREFIX 2 a ab LANGUAGE_FIELD l SCORE_FIELD n PAYLOAD_FIELD g SCHEMA"
    " t TEXT WEIGHT 7 SORTABLE u TEXT INDEXEMPTY INDEXMISSING g TAG INDEXEMPTY"
    " n NUMERIC INDEXMISSING p GEO s GEOSHAPE FLAT"
    " v VECTOR FLAT 6 TYPE INT8 DIM 2 DISTANCE_METRIC L2",
    "FT.CREATE filtered FILTER @x>1 SCHEMA t TEXT",
    "FT.CREATE documents ON JSON SCHEMA $.t AS t TEXT $.g[*] AS g TAG INDEXMISSING"
    " $..n AS n NUMERIC SORTABLE $.v[*] AS v VECTOR HNSW 6 TYPE FLOAT32 DIM 2 DISTANCE_METRIC IP",
]
FIELDS = {
    "t": ["running dogs", "dog runs and runs", "the", ""],
    "u": ["dogs", ""],
    "g": ["x,Y", "y,y", ","],
    "n": ["1", "2", "-3.5", "no"],
    "p": ["4.9,52.3", "0,0"],
    "s": ["POINT(1 1)"],
    "v": ["ab", "cd"],
    "l": ["german"],
    "x": ["1", "2", "3"],
    "other": ["1"],
}
MEMBERS = {
    "t": ["dogs", ["two dogs", None, "runs"], None],
    "g": [["x", "Y"], [], ["x", 1]],
    "n": [1, [2, 2, 0.5], None],
    "v": [[[1, 2], [3, 4], [1, 0]], [[0, 1]], []],
}
KEYS = ["a1", "a2", "ab3", "a4", "b1", "b2"]
REQUESTS = """HSET k f; HSET k f f f; HSET k f f; HSETNX k f; HDEL k h; HINCRBY k n 1; DEL k;
    HGETDEL k FIELDS 1 h; HPEXPIRE k ms FIELDS 1 h; HPEXPIRE k ms FIELDS 2 h h;
    HSETEX k PX ms FIELDS 1 f; HGETEX k PX ms FIELDS 1 h; PEXPIRE k ms; PERSIST k; RENAME k k;
    COPY k k REPLACE; MOVE k 1; MOVE k 0; COPY k k DB 0 REPLACE; SET k x; JSON.SET k $ j;
    JSON.SET k $ j; JSON.DEL k $.g; JSON.NUMINCRBY k $.n 1; JSON.ARRPOP k $.v; JSON.MERGE k $ j;
    JSON.CLEAR k; UNLINK k; HPERSIST k FIELDS 1 h""".split(";")
RARE_REQUESTS = ["SWAPDB 0 1", "SELECT 1", "SELECT 0", "SELECT 0", "FT.SYNUPDATE hashes pet dogs"]


def random_request(random):
    words = []
    for word in random.choice(REQUESTS if random.random() < 0.95 else RARE_REQUESTS).split():
        field = random.choice(list(FIELDS))
        members = {name: random.choice(MEMBERS[name]) for name in random.sample(list(MEMBERS), 3)}
        words += {
            "k": [random.choice(KEYS)],
            "h": [field],
            "f": [field, random.choice(FIELDS[field])],
            "j": [json.dumps(members)],
            "ms": [random.choice([3, 40, 700])],
        }.get(word, [word])
    return words


def indexed_client(rig):
    client = rig.connect()
    for definition in DEFINITIONS:
        assert client(definition) == "OK"
    return client


@pytest.mark.parametrize("seed", range(2))
def test_a_primary_and_its_replica_stay_true_through_random_changes(rig, seed):
    random, log, replica = Random(seed), Feed(True), Rig()
    rig.engine.instance.keyspace.journal.connect_replicas(log)
    replica.engine.instance.hold_expiry("replica", True)
    replica.clock.set(rig.clock.wall_us() // 1000)
    client, reader, replayer = indexed_client(rig), replica.connect(), replica.engine.replayer()
    document_count = 0
    for turn in range(500):
        request, luck = random_request(random), random.random()
        if luck < 0.1:
            milliseconds = random.choice([2, 30, 400])
            rig.clock.advance(milliseconds)
            replica.advance(milliseconds)
            # The replica hides what has expired before its primary says so.
            assert assert_indexes_hold(reader, turn) == assert_indexes_hold(client, turn)
        elif luck < 0.15:
            for each in ("MULTI", request, random_request(random), "EXEC"):
                client(each)
        elif luck < 0.2:
            client("EVAL", "return redis.pcall(unpack(ARGV))", 0, *request)
        elif luck < 0.21:
            client("CONFIG SET maxmemory 1 maxmemory-policy volatile-random")
            client("CONFIG SET maxmemory 0")
        elif luck < 0.22:
            restore_snapshot(replica.engine.instance, take_snapshot(rig.engine.instance))
        else:
            client(request)
        for effect in effects_in(log):
            assert replayer.apply(effect) is None, effect
        contents = assert_indexes_hold(client, (turn, request))
        assert assert_indexes_hold(reader, (turn, request)) == contents
        document_count += sum(len(each.documents) for each in catalog_of(rig).indexes.values())
    assert document_count > 500
    client("FLUSHALL")
    assert rig.engine.instance.module_bytes == 0


def test_numbers_stay_in_order_across_many_runs():
    random, numbers, pairs = Random(1), NumberIndex(), []
    for document_id in range(9000):
        pairs.append((float(random.choice([1, 1, 1, random.randrange(500)])), document_id))
        numbers.add(*pairs[-1])
    random.shuffle(pairs)
    while pairs:
        low, high = sorted([random.choice([1, -math.inf, 70]), random.randrange(500)])
        expected = [each for number, each in sorted(pairs) if low <= number <= high]
        assert numbers.between(float(low), float(high)) == expected
        assert numbers.count_between(float(low), float(high)) == len(expected)
        for _ in range(500):
            numbers.remove(*pairs.pop())
    assert numbers.between(-math.inf, math.inf) == []


def facts(client, name="ix"):
    reply = client("FT.INFO", name)
    return dict(zip(reply[::2], reply[1::2], strict=True))


def client_with_a_scan_under_way(rig):
    client = rig.connect()
    fill = "for n = 1, 3000 do redis.call('HSET', 'd' .. n, 'g', n, 't', ARGV[1]) end"
    client("EVAL", fill, 0, " ".join(f"word{number}" for number in range(20)))
    client("FT.CREATE ix SKIPINITIALSCAN SCHEMA g TAG t TEXT")
    catalog = catalog_of(rig)
    catalog.start_scan(catalog.indexes[b"ix"], True)
    catalog.scan_for(0.0)
    assert facts(client)["indexing"] == 1
    return client


def test_a_query_waits_for_the_scan_while_other_clients_go_on(rig):
    client, other = client_with_a_scan_under_way(rig), rig.connect()
    assert client("FT.TAGVALS ix g") is WAITING
    assert other("DEL", *[f"d{number}" for number in range(1, 3001, 2)]) == 1500
    assert other("HSET new g 1") == 1
    rig.advance(1)
    assert len(client.read()) == 1501
    assert (facts(client)["indexing"], facts(client)["percent_indexed"]) == (0, b"1")


def test_a_script_finishes_the_scan_because_it_cannot_wait(rig):
    client = client_with_a_scan_under_way(rig)
    assert client("EVAL", "return #redis.call('FT.TAGVALS', 'ix', 'g')", 0) == 3000


def test_dropping_the_index_ends_the_wait(rig):
    client = client_with_a_scan_under_way(rig)
    assert client("FT.TAGVALS ix g") is WAITING
    rig.connect()("FT.DROPINDEX ix DD")
    assert client.read() == Error("ix: no such index")
    assert client("DBSIZE") == 0


def test_a_scan_rests_at_maxmemory_and_queries_are_refused(rig):
    client = client_with_a_scan_under_way(rig)
    used_bytes = rig.engine.instance.service(MemoryLimit).used_bytes()
    client(f"CONFIG SET maxmemory {used_bytes + 500_000}")
    assert client("FT.TAGVALS ix g") is WAITING
    rig.advance(1)
    assert "incomplete index" in str(client.read())
    client("CONFIG SET maxmemory 0")
    rig.advance(1)
    assert len(client("FT.TAGVALS ix g")) == 3000


def test_an_index_counts_toward_maxmemory(rig):
    client, kept = rig.connect(), []
    client("CONFIG SET maxmemory 400kb maxmemory-policy allkeys-lru")
    for prefix in ("other", "d"):
        client("FLUSHALL")
        client(f"FT.CREATE ix PREFIX 1 {prefix} SCHEMA t TEXT")
        for number in range(600):
            client("HSET", f"d{number}", "t", f"a{number} b{number} c{number}")
        kept.append(client("DBSIZE"))
    assert kept[0] == 600
    assert 50 < kept[1] == len(index_for(client, "ix").documents) < 300


def test_a_temporary_index_goes_with_its_documents_once_it_is_idle(rig):
    client, log, twin = rig.connect(), Feed(False), Rig()
    rig.engine.instance.keyspace.journal.connect_disk(log)
    client("FT.CREATE ix TEMPORARY 10 PREFIX 1 d SCHEMA g TAG")
    client("HSET d1 g x")
    client("HSET kept g x")
    for _ in range(2):
        rig.advance(9000)
        assert client("FT.TAGVALS ix g") == [b"x"]
    rig.advance(10_000)
    replayer = twin.engine.replayer()
    assert not any(replayer.apply(effect) for effect in effects_in(log))
    for each in (client, twin.connect()):
        assert (each("FT._LIST"), each("KEYS *")) == ([], [b"kept"])


def test_only_database_0_is_indexed(rig):
    client = rig.connect()
    client("FT.CREATE ix SCHEMA g TAG")
    client("OS.DEFINE kept db 2")
    for number in (1, 2):
        client("SELECT", number)
        assert client("FT.CREATE other SCHEMA g TAG") == Error("Cannot create index on db != 0")
        client("HSET d g x")
        assert client("FT.TAGVALS ix g") == []
        client("FLUSHDB")
    assert client("FT._LIST") == ["ix"]


@pytest.mark.parametrize(
    ("rules", "reads", "deletes"),
    [
        ("~d:*", True, True),
        ("~*", True, True),
        ("%R~d*", True, False),
        ("~d:", False, False),
        ("~d:1*", False, False),
        ("~d[:*", False, False),
    ],
)
def test_a_user_needs_every_key_that_the_prefixes_cover(rig, rules, reads, deletes):
    client = rig.connect()
    client("FT.CREATE ix PREFIX 1 d: SCHEMA g TAG")
    client(f"ACL SETUSER ann on nopass +@search {rules}")
    client("AUTH ann any")
    assert isinstance(client("FT.TAGVALS ix g"), Error) != reads
    assert isinstance(client("FT.CREATE own PREFIX 1 d: SCHEMA g TAG"), Error) != reads
    temporary = "FT.CREATE brief TEMPORARY 1 PREFIX 1 d: SCHEMA g TAG"
    assert isinstance(client(temporary), Error) != deletes
    assert isinstance(client("FT.DROPINDEX ix DD"), Error) != deletes


def test_no_value_can_make_indexing_fail(rig):
    random, client = Random(4), indexed_client(rig)
    client("FT.CREATE sounds LANGUAGE russian SCHEMA t TEXT WEIGHT 1e30 PHONETIC dm:en")
    for kind in ("FLOAT16", "BFLOAT16", "FLOAT64", "UINT8"):
        vector = f"VECTOR FLAT 6 TYPE {kind} DIM 2 DISTANCE_METRIC COSINE"
        client(f"FT.CREATE {kind} ON JSON SCHEMA $.v[*] {vector}")
        client(f"FT.CREATE hashed{kind} SCHEMA v {vector}")
    pieces = b"\xff|\xfb|\xd0|\xd0\xb9|\0|\\|,| |-|inf|1e999|180,85.05112878|ings|\xc4\xb0|0".split(
        b"|"
    )
    numbers = [0, -1, 2**64 - 1, 1.7e308, -65520.0, 5e-324]
    for _ in range(400):
        text = b"".join(random.choices(pieces, k=random.randrange(6)))
        client("DEL a1")
        assert client("HSET", "a1", random.choice(list(FIELDS)), text, "t", text) in (1, 2)
        document = {"t": text.decode("latin-1"), "v": [random.choices(numbers, k=2)]}
        document["n"] = random.choice(numbers)
        assert client("JSON.SET", "j", "$", json.dumps(document)) == "OK"
    assert_indexes_hold(client)
