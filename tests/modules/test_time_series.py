"""Time series. Recorded replies are from Redis 8.6 with RedisTimeSeries 8.10 loaded."""

import base64
import math
import struct
from random import Random

import pytest

from respstore.formats.rdb.dump import dump_value, load_value
from respstore.keyspace.journal import Feed
from respstore.modules.timeseries.samples import Cursor, Samples
from respstore.modules.timeseries.types import TYPES
from respstore.modules.timeseries.value import Series
from respstore.services.persistence.snapshots import load_snapshot, start_snapshot
from respstore.values.codecs.encoding import DamagedError, Reader
from respstore.values.codecs.module_fields import version_in
from tests.support.rig import WAITING, Rig, restarted

AGGREGATORS = "min max sum avg count first last range std.p std.s var.p var.s twa".split()
STAMPS = [3, 4, 11, 12, 19, 47, 48, 50, 93]
SAMPLES = " ".join(f"a {stamp} {stamp * 37 % 23 / 4}" for stamp in STAMPS)


@pytest.fixture
def same_as_module(same_as):
    same_as.edition = ""
    return lambda script: same_as("8.6", script)


@pytest.fixture
def client(rig):
    return rig.connect()


def script(client, text):
    return [client(line) for line in text.strip().splitlines()]


def facts(client, key):
    reply = client("TS.INFO", key)
    return dict(zip(reply[::2], reply[1::2], strict=True))


def open_log(rig):
    log = Feed(False)
    rig.engine.instance.keyspace.journal.connect_disk(log)
    return log


def from_snapshot(rig):
    writer, data = start_snapshot(rig.engine.instance, True), b""
    while not writer.finished:
        data += writer.next_slice()
    twin = Rig()
    list(load_snapshot(twin.engine.instance, Reader(data)))
    return twin


def stamps(client, key):
    return [row[0] for row in client("TS.RANGE", key, "-", "+")]


def test_writing(same_as_module):
    same_as_module("""
        TS.CREATE a RETENTION 100 DUPLICATE_POLICY sum LABELS room hall
        TS.CREATE a
        TS.CREATE b CHUNK_SIZE 50
        TS.CREATE b LABELS room a,b
        TS.MADD a 10 0.5 a 10 1e20 a 12 nan a 12 1 b 1 1 a 13 +1 a -1 1 a 14 -0
        TS.ADD a 15 12.25
        TS.ADD a 15 3 ON_DUPLICATE min
        TS.ADD a 15 3 ON_DUPLICATE block
        TS.RANGE a - +
        TS.INCRBY a 0.125 TIMESTAMP 113
        TS.DECRBY a 1 TIMESTAMP 112
        TS.ADD a 12 1
        TS.RANGE a - +
        TS.ALTER a RETENTION 0 DUPLICATE_POLICY last IGNORE 5 1
        TS.ADD a 115 3.5
        TS.ADD a 115 9
        TS.DEL a 11 14
        TS.REVRANGE a - + COUNT 3
        TS.GET a
        SET text x
        TS.ADD text 1 1
        TS.GET text
        TS.GET absent
        TYPE a
    """)


def test_aggregating(same_as_module):
    queries = [
        "TS.RANGE a - + AGGREGATION {} 10",
        "TS.REVRANGE a 12 70 ALIGN start AGGREGATION {} 15 BUCKETTIMESTAMP ~ EMPTY",
        "TS.RANGE a 25 60 FILTER_BY_VALUE 1 5 COUNT 3 AGGREGATION {} 10 EMPTY",
    ]
    lines = [query.format(name) for name in AGGREGATORS for query in queries]
    same_as_module(["TS.CREATE a", f"TS.MADD {SAMPLES}", *lines, "TS.RANGE a - + FILTER_BY_TS 4 5"])


def test_compacting(same_as_module):
    lines = ["TS.CREATE a DUPLICATE_POLICY last"]
    for name in AGGREGATORS:
        lines += [
            f"TS.CREATE {name} LABELS filled yes",
            f"TS.CREATERULE a {name} AGGREGATION {name} 10 1",
        ]
    for change in (f"TS.MADD {SAMPLES}", "TS.ADD a 15 8", "TS.DEL a 12 47", "TS.DEL a 90 99"):
        lines += [change, *[f"TS.RANGE {name} - + LATEST" for name in AGGREGATORS]]
    same_as_module([*lines, "TS.CREATERULE min max AGGREGATION min 5", "TS.DELETERULE a b"])


def test_selecting_by_label(same_as_module):
    same_as_module("""
        TS.ADD a 1 1 LABELS room hall floor 1
        TS.ADD b 1 2 LABELS room hall
        TS.ADD c 2 4 LABELS room attic floor 2
        TS.QUERYINDEX room=(hall,attic) floor!=
        TS.QUERYINDEX room=hall floor=
        TS.QUERYINDEX room!=hall
        TS.QUERYINDEX room=(hall
        TS.MGET SELECTED_LABELS floor FILTER room=hall
        TS.MRANGE - + WITHLABELS AGGREGATION avg 5 FILTER room=(hall,attic) floor!=(2,3)
        TS.MREVRANGE - + WITHLABELS FILTER room=(hall,attic) GROUPBY room REDUCE sum
        TS.ALTER a LABELS room attic
        RENAME b d
        DEL c
        TS.QUERYINDEX room=(hall,attic)
    """)


def test_the_commands_of_redis_8_10(client):
    script(client, "TS.ADD a 1 1 LABELS room hall\nTS.ADD b 2 5 LABELS room attic floor 2")
    assert client("TS.NRANGE 2 a b - +") == [[1, ["1", "NaN"]], [2, ["NaN", "5"]]]
    assert client("TS.NREVRANGE 2 a b - + AGGREGATION min,count sum 9") == [[0, ["1", "1", "5"]]]
    assert client("TS.QUERYLABELS LABELS") == [b"floor", b"room"]
    assert client("TS.QUERYLABELS VALUES room FILTER floor=2") == [b"attic"]
    assert client("TS.MRANGE 2 + EXCLUDEEMPTY FILTER room=(hall,attic)") == [[b"b", [], [[2, "5"]]]]
    assert client("EVAL", "return redis.call('TS.RANGE', 'a', '-', '+')", 0) == [[1, "1"]]


def test_a_read_waits_for_enough_samples_or_gives_what_there_is(rig, client):
    reader = rig.connect()
    client("TS.ADD a 1 1")
    assert reader("TS.READ a $ BLOCK 0 2") is WAITING
    client("TS.ADD a 2 2")
    assert reader.read() is WAITING
    client("TS.ADD a 3 3")
    assert reader.read() == [[2, "2"], [3, "3"]]
    assert reader("TS.READ a + BLOCK 50 2") is WAITING
    rig.advance(60)
    assert reader.read() == [[3, "3"]]
    assert reader("TS.READ a $ BLOCK 0 1") is WAITING
    client("DEL a")
    assert reader.read() == []


def test_a_star_and_so_retention_follow_the_clock(rig, client):
    first = client("TS.ADD a * 1 RETENTION 1000")
    rig.advance(1001)
    assert client("TS.INCRBY a 1") == first + 1001
    assert stamps(client, "a") == [first + 1001]


def test_hidden_samples_are_freed(client):
    client("TS.CREATE a RETENTION 10 UNCOMPRESSED")
    client("TS.MADD", *[word for stamp in range(3000) for word in ("a", stamp, 1)])
    assert stamps(client, "a") == list(range(2989, 3000))
    assert facts(client, "a")["memoryUsage"] < 10_000


RULE = """
    TS.CREATE a LABELS room hall
    TS.CREATE b
    TS.CREATERULE a b AGGREGATION sum 10
    TS.ADD a 1 5
"""


def test_a_rule_follows_both_its_series_through_rename(client):
    script(client, RULE + "RENAME a x\nRENAME b y\nTS.ADD x 11 1")
    assert client("TS.RANGE y - +") == [[0, "5"]]
    assert (facts(client, "x")["rules"], facts(client, "y")["sourceKey"]) == (
        [[b"y", 10, "SUM", 0]],
        b"x",
    )


@pytest.mark.parametrize("loss", ["DEL {}", "PEXPIRE {} 5", "SET {} x", "MOVE {} 1", "RENAME c {}"])
@pytest.mark.parametrize("key", ["a", "b"])
def test_a_rule_ends_with_either_series(rig, client, key, loss):
    script(client, RULE + "TS.CREATE c\n" + loss.format(key))
    rig.advance(10)
    script(client, f"DEL {key}\nTS.CREATE {key}\nTS.ADD a 11 1\nTS.ADD a 21 1")
    assert (facts(client, "a")["rules"], facts(client, "b")["sourceKey"]) == ([], None)
    assert stamps(client, "b") == []
    assert client("TS.CREATERULE a b AGGREGATION max 5") == "OK"


def test_copy_and_restore_leave_rules_behind(client):
    script(client, RULE + "COPY a a DB 1\nCOPY b b DB 1")
    client("RESTORE", "a", 0, client("DUMP a"), "REPLACE")
    for database in (0, 1):
        client("SELECT", database)
        assert (facts(client, "a")["rules"], facts(client, "b")["sourceKey"]) == ([], None)
        assert client("TS.QUERYINDEX room=hall") == [b"a"]


def test_the_label_index_goes_where_the_keys_go(rig, client):
    script(client, "TS.CREATE a LABELS room hall\nTS.CREATE b LABELS room hall room hall floor 2")
    script(client, "PEXPIRE b 5\nSWAPDB 0 1")
    assert client("TS.QUERYINDEX room=hall") == []
    client("SELECT 1")
    assert client("TS.QUERYINDEX room=hall") == [b"a", b"b"]
    rig.advance(10)
    assert (client("TS.QUERYINDEX room=hall"), client("TS.QUERYLABELS LABELS")) == (
        [b"a"],
        [b"room"],
    )
    client("FLUSHDB")
    assert client("TS.QUERYLABELS LABELS") == []


def test_a_user_learns_nothing_of_series_that_it_may_not_read(client):
    script(client, "TS.ADD mine 1 1 LABELS room hall\nTS.ADD other 1 2 LABELS room hall secret 1")
    script(client, "ACL SETUSER ann on nopass +@timeseries ~mine\nAUTH ann x")
    assert client("TS.QUERYINDEX room=hall") == [b"mine"]
    assert (
        client("TS.QUERYLABELS LABELS")
        == client("TS.QUERYLABELS LABELS FILTER room=hall")
        == [b"room"]
    )
    assert client("TS.MGET FILTER room=hall secret=") == [[b"mine", [], [1, "1"]]]
    for request in (
        "TS.MGET FILTER room=hall",
        "TS.MRANGE - + FILTER room=hall GROUPBY room REDUCE sum",
        "TS.NRANGE 2 mine other - +",
        "TS.CREATERULE mine other AGGREGATION sum 5",
    ):
        assert str(client(request)).startswith("NOPERM"), request


@pytest.mark.parametrize(
    ("key", "request_"), [("b", "TS.ADD a 11 1"), ("a", "TS.MGET FILTER room=hall")]
)
def test_a_lock_holds_back_requests_that_do_not_name_its_key(rig, client, key, request_):
    script(client, RULE)
    assert rig.connect()("OS.LOCK", "default", key).isdigit()
    assert client(request_) is WAITING


def test_directives_give_defaults_that_the_log_does_not_depend_on():
    rig = Rig(
        ts_retention_policy=500,
        ts_duplicate_policy="max",
        ts_encoding="uncompressed",
        ts_compaction_policy="avg:1s:1h;max:10m:0:3m",
    )
    log = open_log(rig)
    client = rig.connect()
    script(client, "TS.ADD a 5 2 LABELS room hall\nTS.ADD a 5 1\nTS.ADD a 1005 1\nTS.INCRBY b 1")
    assert client("TS.QUERYINDEX room=hall") == [b"a", b"a_AVG_1000", b"a_MAX_10_3"]
    assert client("TS.MGET FILTER aggregation=MAX time_bucket=10")[0] == [
        b"a_MAX_10_3",
        [],
        [3, "2"],
    ]
    assert facts(client, "a_AVG_1000")["retentionTime"] == 3_600_000
    assert restarted(log, []).connect()("DEBUG DIGEST") == client("DEBUG DIGEST")
    assert "aggregator:bucket" in str(client("CONFIG SET ts-compaction-policy avg:0:1h"))


def test_too_many_empty_buckets_are_refused_at_once(client):
    script(client, f"TS.ADD a 0 1\nTS.ADD a {2**63 - 1} 1")
    assert "more than 1000000" in str(client("TS.RANGE a - + AGGREGATION sum 1 EMPTY"))
    assert len(client("TS.REVRANGE a - + COUNT 3 AGGREGATION twa 1 EMPTY")) == 3


def random_write(random):
    key, other = random.sample("abcd", 2)
    stamp = random.randrange(200)
    return random.choice(
        [f"TS.ADD {key} {stamp} {random.choice([stamp / 8, 'nan', 3])} ON_DUPLICATE last"] * 8
        + [
            f"TS.INCRBY {key} 0.1 TIMESTAMP {stamp + 100}",
            f"TS.DEL {key} {stamp} {stamp + random.randrange(200)}",
            f"TS.CREATERULE {key} {other} AGGREGATION {random.choice(AGGREGATORS)} 30 7",
            f"TS.CREATERULE {key} {other} AGGREGATION countnan 30",
            f"TS.ALTER {key} RETENTION {stamp} LABELS near {other}",
            random.choice([f"RENAME {key} {other}", f"COPY {key} {other} REPLACE", f"DEL {key}"]),
        ]
    )


@pytest.mark.parametrize("seed", range(8))
def test_a_copy_from_a_snapshot_or_from_the_log_goes_on_alike(seed):
    random = Random(seed)
    rig = Rig()
    log = open_log(rig)
    client = rig.connect()
    for _ in range(6):
        twin = from_snapshot(rig).connect()
        for _ in range(40):
            request = random_write(random)
            assert twin(request) == client(request), request
        assert twin("DEBUG DIGEST") == client("DEBUG DIGEST")
        assert twin("TS.QUERYINDEX near=(a,b)") == client("TS.QUERYINDEX near=(a,b)")
    assert restarted(log, []).connect()("DEBUG DIGEST") == client("DEBUG DIGEST")


# What RedisTimeSeries 8.10 gave for DUMP of one series, in compressed chunks and in plain ones.
PAYLOADS = [
    (
        "B4FNIMH5Ng8QCQUBawIAAjACAgKBQAAAAAAAAAEEAAAAAAAACEACCQIBAgACAAQAAAAAAAAAAAIBBQRyb29tBQRo"
        "YWxsAgACAgIwAgcCQXUCgT/wAAAAAAAAAgECgIAAAAACgH//seACgUAIAAAAAAAAAgICNAUwBYVB0//Pa+A3MzMz"
        "MzN7/w9YDdgzI0r7HIM+viMAgJx1AIg85M8BH9HZ/98i+R8AAjACAgIVAoFADAAAAAAAAAKBQAAAAAAAAAACgUAA"
        "AAAAAAABAgECgUAIAAAAAAAAAg0CMgXDCzADhRsQAOAhAAEAAAANAKOB7d66x5Pq"
    ),
    (
        "B4FNIMH5Ng8QCQUBawIAAjACAQKBQAAAAAAAAAEEAAAAAAAACEACCQIBAgACAAQAAAAAAAAAAAIBBQRyb29tBQRo"
        "YWxsAgACAwIBAgMCMAXDGTABAQDgAwAC8D8C4AMOIA8ABCAF4AEAAQTAAkBkAgMCMAXDIzABZACAAAGamUAAA7k/"
        "hAOADwmcdQCIPOQ3fiBOgA+AAAH4fwKAgAAAAAIDAjAFwxswBAAAAIAA4AAAAQhAoAqgBwIMQAGAEKAPAQhAAA0A"
        "s1pUTcL2n20="
    ),
]


@pytest.mark.parametrize("payload", PAYLOADS, ids=["compressed", "plain"])
def test_the_real_modules_payloads_load(client, payload):
    assert client("RESTORE", "a", 0, base64.b64decode(payload)) == "OK"
    times = [1, 2, 4, 100, 900, 20000, 2**31, 2**62, 2**62 + 1]
    values = "1 1 -2.5 1E-1 1E300 NaN 3 3.5 3".split()
    rows = [list(row) for row in zip(times, values, strict=True)]
    assert client("TS.MRANGE - + FILTER room=hall") == [[b"a", [], rows]]


def walked(samples, start, end, backward):
    cursor = Cursor(samples, start, end, backward)
    found = []
    while cursor.step():
        found.append((cursor.stamp, struct.pack("d", cursor.value)))
    return found


def random_series(random, is_compressed, step_bits, count):
    series = Series(is_compressed)
    series.chunk_bytes = 4096
    model = {}
    for turn in range(count):
        stamp = random.getrandbits(step_bits)
        noise = struct.unpack("d", random.randbytes(8))[0]
        value = random.choice(
            [float(turn), 1.5, -0.0, math.inf, 0.25 if math.isnan(noise) else noise]
        )
        series.samples.put(stamp, value)
        model[stamp] = struct.pack("d", value)
        if turn % 400 == 399:
            end = min(stamp + random.getrandbits(step_bits - 2), 2**63 - 1)
            gone = [each for each in model if stamp <= each <= end]
            assert series.samples.remove(stamp, end) == len(gone)
            for each in gone:
                del model[each]
    return series, sorted(model.items())


@pytest.mark.parametrize("is_compressed", [True, False])
@pytest.mark.parametrize("step_bits", [11, 24, 63])
def test_blocks_hold_what_a_dict_would_in_at_most_20_bytes_each(is_compressed, step_bits):
    random = Random(step_bits)
    series, model = random_series(random, is_compressed, step_bits, 1100)
    for samples in (series.samples, load_value(dump_value(series)).samples):
        assert walked(samples, 0, 2**63 - 1, False) == model
        assert samples.memory_bytes() - Samples(True).memory_bytes() <= 20 * len(model)
        start, end = sorted(random.getrandbits(step_bits) for _ in range(2))
        expected = [sample for sample in model if start <= sample[0] <= end]
        assert walked(samples, start, end, True) == expected[::-1]


@pytest.mark.parametrize("is_compressed", [True, False])
def test_a_damaged_payload_is_refused_or_gives_a_sound_series(is_compressed):
    random = Random(1)
    series, _ = random_series(random, is_compressed, 40, 20)
    series.chunk_bytes = 48
    body = dump_value(series, False)[1:-10]
    refused = 0
    for _ in range(1500):
        damaged = bytearray(body)
        damaged[random.randrange(9, len(body))] = random.randrange(256)
        reader = Reader(bytes(damaged))
        try:
            filling = TYPES[0].read(reader, version_in(reader.number()))
            list(filling.steps)
        except DamagedError:
            refused += 1
        else:
            times = [stamp for stamp, _ in walked(filling.value.samples, 0, 2**63 - 1, False)]
            assert times == sorted(set(times))
            assert len(times) == filling.value.samples.count
    assert refused > 100
