"""Vectors in scripts that are compared byte for byte have few bits set, because the last digit of
other sums depends on the processor that Redis runs on. Seeded tests allow for that instead."""

import json
import math
import random
import struct
from array import array

import pytest

from respstore.base.float32 import single
from respstore.modules.vector_set import index as vector_index
from respstore.modules.vector_set import vectors
from respstore.modules.vector_set.filter import Filter
from respstore.modules.vector_set.value import VectorSetValue
from respstore.services.persistence.snapshots import restore_snapshot, start_snapshot
from respstore.values.codecs.encoding import crc64
from tests.server.disk.support import DiskRig
from tests.support.processes import needs_reference, redis_process
from tests.support.rig import Rig
from tests.support.wire import Connection, Error

QUANTIZATIONS = ["NOQUANT", "Q8", "BIN"]


def gaussian(chance, dimensions):
    return [chance.gauss(0, 1) for _ in range(dimensions)]


def blob(vector):
    return struct.pack(f"<{len(vector)}f", *vector)


def resp3(rig):
    client = rig.connect()
    client("HELLO 3")
    return client


def contents(client, key):
    names = client("VRANDMEMBER", key, 1_000_000)
    info = client("VINFO", key)
    shape = {name: info[name] for name in info if "uid" not in name and name != "max-level"}
    return shape, {
        name: (client("VEMB", key, name, "RAW")[:2], client("VGETATTR", key, name))
        for name in names
    }


def test_elements_and_attributes(same_as_redis):
    same_as_redis(r"""
        VADD k VALUES 2 4 0 east NOQUANT
        VADD k FP32 "\x00\x00\x00\x00\x00\x00\x00@" north noquant SETATTR '{"a":1}' EF 5 CAS
        vadd k values 2 -8 0 west BIN NOQUANT
        VADD k VALUES 2 0 1 north NOQUANT
        VGETATTR k north
        TYPE k
        OBJECT ENCODING k
        SCAN 0 TYPE vectorset
        VCARD k
        VDIM k
        VEMB k west
        VEMB k west RAW raw
        VEMB k nobody
        VSIM k ELE east
        VSIM k VALUES 2 -1 0 WITHSCORES COUNT 2 EF 1 FILTER-EF 9 TRUTH NOTHREAD
        VSIM k ELE east EPSILON 1
        VSIM k ELE east EPSILON 0.99
        VSIM k ELE east FILTER 1
        VISMEMBER k east
        VISMEMBER k nobody
        VSETATTR k east "not json"
        VGETATTR k east
        VSETATTR k east ""
        VGETATTR k east
        VSETATTR k nobody x
        VLINKS k nobody
        ~ VRANDMEMBER k 9
        COPY k other
        RENAME k other
        VREM other north
        VREM other north
        VADD other VALUES 2 0 1 north NOQUANT
        VGETATTR other north
        VREM other north
        VREM other east
        VRANDMEMBER other
        VRANDMEMBER other -3
        VREM other west
        EXISTS other
    """)


def test_quantization_and_projection(same_as_redis):
    same_as_redis("""
        VADD q VALUES 3 1 2 3 a
        VEMB q a
        VEMB q a RAW
        VADD q VALUES 3 0 0 0 zero
        VEMB q zero RAW
        VSIM q VALUES 3 0 0 0 WITHSCORES FILTER 0
        VADD b VALUES 3 1 -2 0 a BIN
        VADD b VALUES 3 1 2 3 b BIN
        VEMB b a
        VEMB b a RAW
        VSIM b ELE a WITHSCORES
        VADD r REDUCE 2 VALUES 4 1 2 3 4 a NOQUANT
        VEMB r a
        VDIM r
        VSIM r VALUES 4 1 1 1 1
        VSIM r VALUES 2 1 1
        VSIM r VALUES 3 1 1 1
        VADD r VALUES 2 1 1 b NOQUANT
        VADD r VALUES 4 1 1 1 1 b NOQUANT
        VADD r REDUCE 3 VALUES 4 1 1 1 1 b NOQUANT
        VADD r REDUCE 2 VALUES 3 1 1 1 b NOQUANT
        VADD q REDUCE 2 VALUES 3 1 1 1 b
        VADD q REDUCE 3 VALUES 4 1 1 1 1 b
        VADD odd VALUES 2 1e30 1 huge NOQUANT
        VEMB odd huge RAW
        VADD odd VALUES 2 1e-30 0 tiny NOQUANT
        VEMB odd tiny RAW
    """)


def test_missing_keys_wrong_types_and_wrong_counts(same_as_redis):
    tails = ["", "a", "a b", "0", "1", "a WITHSCORES", "a RAW", "ELE a", "a b c"]
    names = "VSIM VREM VCARD VDIM VEMB VGETATTR VSETATTR VINFO VLINKS VRANDMEMBER VISMEMBER VADD"
    script = ["SET text x", "MULTI", "VCARD", "EXEC"]
    for name in names.split():
        script += [name] + [f"{name} {key} {tail}" for key in ("none", "text") for tail in tails]
    same_as_redis(script)


def test_bad_vectors_and_options(same_as_redis):
    forms = ["VALUES 2 1", "VALUES 0 1", "VALUES x 1", "VALUES 1 x", "VALUES 1 nan", "FP32 abc"]
    forms += ['FP32 ""', "NOPE abcd", "REDUCE 0 VALUES 1 1", "REDUCE 1", "VALUES 2 1 1"]
    adding = ["nope", "EF", "EF 0", "EF 1000001", "M 3", "M 4097", "M 8", "M", "SETATTR", "BIN"]
    searching = ["nope", "COUNT", "COUNT 0", "EF 0", "FILTER-EF x", "EPSILON 0", "EPSILON x"]
    same_as_redis(
        ["VADD k VALUES 1 1 a", "SET text x", "VADD text VALUES 1 1 a", "VSIM k ELE nobody nope"]
        + [f"{name} k {vector} b" for name in ("VADD", "VSIM") for vector in forms]
        + [f"VADD k VALUES 1 1 b {option}" for option in adding]
        + [f"VSIM k ELE a {option}" for option in searching]
        + ["VADD text VALUES 1 1 a nope", "VEMB k a nope", "VCARD k"]
    )


def test_events_watches_and_scripts(same_as_redis):
    same_as_redis("""
        VADD k VALUES 1 1 a
        WATCH k
        VSETATTR k a x
        MULTI
        VCARD k
        EXEC
        EVAL "return redis.call('VADD', KEYS[1], 'VALUES', 1, -1, 'b')" 1 k
        EVAL_RO "return redis.call('VSIM', KEYS[1], 'ELE', 'b')" 1 k
    """)


def test_only_a_new_key_is_announced():
    rig = Rig(notify_keyspace_events="EAn")
    listener, client = rig.connect(), rig.connect()
    listener("PSUBSCRIBE *")
    for request in ("VADD k VALUES 1 1 a", "VSETATTR k a x", "VREM k a"):
        client(request)
    assert listener.read()[2:] == [b"__keyevent@0__:new", b"k"]
    assert not listener.received


ATTRIBUTES = {
    "n": 5, "zero": 0, "text": "abc", "empty": "", "digits": "12", "yes": True, "no": False,
    "null": None, "list": [1, "x", 2.5, None, True, [3]], "none": [], "object": {"a": 1},
    "objects": [[{}]], "a-b": 1,
}  # fmt: skip
VALUES = [f".{name}" for name in ATTRIBUTES] + [".missing", "[1,2,]", '["abc",0]', "[]"]
VALUES += ["0", "1", "2", "-1", "12", "0.5", "-2.5", "1e308", '"abc"', '""', "'12'", '"x"']
OPERATORS = ["+", "-", "*", "/", "%", "**", "==", "!=", "<", "<=", ">", ">=", "in"]
OPERATORS += ["and", "or", "&&", "||"]


def expression(chance, depth):
    if depth == 0:
        return chance.choice(VALUES)
    left, right = expression(chance, depth - 1), expression(chance, chance.randrange(depth))
    binary = f"{left} {chance.choice(OPERATORS)} {right}"
    return chance.choice([binary, binary, binary, f"({binary})", f"not {left}", f"!({left})"])


def test_filters(same_as_redis):
    chance = random.Random(1)
    pieces = [*VALUES, *OPERATORS, *'()![],"$e=-']
    expressions = [expression(chance, chance.randint(1, 3)) for _ in range(300)]
    expressions += ["".join(chance.choices(pieces, k=chance.randint(0, 4))) for _ in range(100)]
    expressions += ["2**3**2 == 512", "(" * 1000 + "1" + ")" * 1000, "1" * 300, '"a\\"b"']
    same_as_redis(
        [f"VADD k VALUES 1 1 a SETATTR '{json.dumps(ATTRIBUTES)}'"]
        + [f"VSIM k ELE a FILTER {json.dumps(text)}" for text in expressions]
    )


@pytest.mark.parametrize(
    "attributes", ["x", "[1]", '{"n":NaN}', '{"n":1', '{"n":' + "[" * 100_000], ids=len
)
def test_attributes_that_are_no_json_object_have_no_fields(rig, attributes):
    client = rig.connect()
    client("VADD", "k", "VALUES", 1, 1, "a", "SETATTR", attributes)
    assert client("VSIM k ELE a FILTER .n") == []
    assert client("VSIM k ELE a FILTER 1") == [b"a"]


def test_limits_refuse_and_change_nothing(rig):
    client = rig.connect()
    assert "65536" in client("VADD", "k", "FP32", bytes(4 * 65_537), "a")
    assert "65536" in client("VADD k REDUCE 9223372036854775807 VALUES 1 1 a")
    assert "4194304" in client("VADD", "k", "REDUCE", 4096, "FP32", bytes(4 * 4096), "a")
    assert client("EXISTS k") == 0
    client("VADD k VALUES 1 1 a SETATTR {}")
    assert "2048 terms" in client("VSIM", "k", "ELE", "a", "FILTER", "(" * 1_000_000)
    assert client("VSIM", "k", "ELE", "a", "FILTER", f"9999 in {list(range(10_000))}") == [b"a"]
    assert isinstance(client("VRANDMEMBER k -9223372036854775808"), Error)


@pytest.mark.parametrize("quantization", QUANTIZATIONS)
def test_vectors_that_are_not_finite_do_not_disturb_the_others(rig, quantization):
    client = resp3(rig)
    for number, odd in enumerate([math.nan, math.inf, -math.inf, 1e-45, 3e38]):
        client("VADD", "k", "FP32", blob([odd, -1e-45]), number, quantization)
        assert len(client("VEMB", "k", number)) == 2
        assert len(client("VSIM", "k", "ELE", number, "WITHSCORES")) == number + 1
    client("VADD", "k", "VALUES", 2, 1, 1, "sound", quantization)
    assert client("VSIM k VALUES 2 1 1 COUNT 1") == [b"sound"]


def test_search_is_exact(rig):
    chance = random.Random(2)
    client = resp3(rig)
    model = {}
    for _ in range(400):
        name = b"%d" % chance.randrange(200)
        if chance.random() < 0.2:
            assert client("VREM", "k", name) == (model.pop(name, None) is not None)
            continue
        vector = gaussian(chance, 5)
        options = ["NOQUANT", "M", 4, "SETATTR", b'{"n":%s}' % name]
        assert client("VADD", "k", "FP32", blob(vector), name, *options) == (name not in model)
        model[name] = vector

    def ranked(query):
        def cosine(name):
            product = sum(a * b for a, b in zip(query, model[name], strict=True))
            return product / math.hypot(*model[name])

        return sorted(model, key=cosine, reverse=True)

    for count in (1, 2, 7, 1000):
        query = gaussian(chance, 5)
        search = ["VSIM", "k", "FP32", blob(query), "COUNT", count]
        assert client(*search) == ranked(query)[:count]
        thirds = [name for name in ranked(query) if int(name) % 3 == 0]
        assert client(*search, "FILTER", ".n % 3 == 0") == thirds[:count]
    name, vector = model.popitem()
    assert client("VLINKS", "k", name) == [ranked(vector)[:8]]
    assert client("VEMB", "k", name) == pytest.approx(vector, abs=1e-5)
    client("VREM", "k", ranked(vector)[0])
    assert client("VLINKS", "k", name) == [ranked(vector)[1:9]]
    client("VADD", "k", "FP32", blob(vector), "twin", "NOQUANT", "M", 4)
    assert client("VLINKS", "k", name) == [[b"twin", *ranked(vector)[1:8]]]


@pytest.mark.parametrize("quantization", [vectors.FLOAT32, vectors.INT8, vectors.BINARY])
@pytest.mark.parametrize("dimensions", [1, 2, 7, 16, 65, 200])
def test_the_index_loses_no_neighbour(quantization, dimensions):
    check_searches_against_a_full_ranking(quantization, dimensions)


@pytest.mark.parametrize("quantization", [vectors.FLOAT32, vectors.INT8, vectors.BINARY])
def test_no_neighbour_is_lost_without_numkong(quantization, monkeypatch):
    monkeypatch.setattr(vector_index, "HAS_KERNELS", False)
    check_searches_against_a_full_ranking(quantization, 7)


def check_searches_against_a_full_ranking(quantization, dimensions):
    chance = random.Random(dimensions)
    value = VectorSetValue(dimensions, quantization, 16, b"")
    centre = gaussian(chance, dimensions)

    def vector():
        spread = chance.choice([0, 0.001, 0.1, 10])
        coordinates = [each + chance.gauss(0, spread) for each in centre]
        if chance.random() < 0.002:
            coordinates[0] = chance.choice([math.nan, math.inf, 1e30])
        size = chance.choice([1] * 40 + [-1, 0, 3e-23])
        return vectors.pack(blob([each * size for each in coordinates]), quantization)

    def rank(query, name):
        apart = vectors.distance(query, value.entries[name], quantization, dimensions)
        return math.inf if math.isnan(apart) else apart, name

    pool = [vector() for _ in range(300)]
    for changes in [3, 3000, 1, 1, 1, 5, 50, 500]:
        for _ in range(changes):
            name = b"%d" % chance.randrange(1600)
            if chance.random() < 0.15:
                value.remove(name)
                continue
            value.put(name, chance.choice(pool))
            value.set_attributes(name, chance.choice([b"", b'{"n":1}', b'{"n":2}']))
        query = vector()
        if changes == 5:
            value = value.copy()
        ranked = sorted(value.entries, key=lambda name: rank(query, name))
        ones = [name for name in ranked if value.attributes.get(name) == b'{"n":1}']
        for count in (1, 10, 1200):
            assert [name for _, name in value.nearest(query, count)] == ranked[:count]
            found = value.nearest(query, count, Filter(b".n == 1"))
            assert [name for _, name in found] == ones[:count]


def test_rounding_to_32_bits_is_the_processors():
    chance = random.Random(8)
    for _ in range(5000):
        halfway = chance.getrandbits(25) + chance.choice([0, 0, 2**-27, -(2**-27), chance.random()])
        number = math.ldexp(halfway, chance.randrange(-180, 110)) * chance.choice([1, -1, 0, -0.0])
        assert repr(single(number)) == repr(array("f", [number])[0])


@needs_reference
@pytest.mark.parametrize("quantization", QUANTIZATIONS)
@pytest.mark.parametrize("reduction", [[], ["REDUCE", 11]], ids=["whole", "reduced"])
def test_scores_and_payloads_agree_with_redis(rig, reference_port, quantization, reduction):
    chance = random.Random(3)
    ours = resp3(rig)
    with Connection(reference_port, 3) as redis:
        redis("FLUSHALL")
        for name in range(60):
            options = [quantization, "M", 6] + ["SETATTR", f'{{"n":{name}}}'] * (name % 2)
            request = ["VADD", "k", *reduction, "FP32", blob(gaussian(chance, 70)), name, *options]
            assert ours(*request) == redis(*request)
            assert ours("VEMB", "k", name) == pytest.approx(redis("VEMB", "k", name), abs=1e-5)
        assert ours("RESTORE", "moved", 0, redis("DUMP k")) == "OK"
        assert redis("RESTORE", "moved", 0, ours("DUMP k")) == "OK"
        assert contents(ours, "moved") == contents(redis, "k")
        assert contents(redis, "moved") == contents(ours, "k")
        search = ["FP32", blob(gaussian(chance, 70)), "WITHSCORES", "COUNT", 60]
        expected = pytest.approx(redis("VSIM", "k", *search), abs=1e-5)
        assert ours("VSIM", "k", *search) == expected
        assert ours("VSIM", "moved", *search) == expected
        assert redis("VSIM", "moved", *search) == expected


@needs_reference
def test_redis_can_search_and_change_a_large_set_of_ours(rig, reference_port):
    chance = random.Random(4)
    ours = rig.connect()
    for name in range(1000):
        ours("VADD", "k", "FP32", blob(gaussian(chance, 8)), name)
    with Connection(reference_port) as redis:
        assert redis("RESTORE", "k", 0, ours("DUMP k"), "REPLACE") == "OK"
        found = [
            {*redis("VSIM", "k", "ELE", n)} & {*ours("VSIM", "k", "ELE", n)} for n in range(20)
        ]
        assert sum(map(len, found)) >= 190
        assert all(redis("VREM", "k", name) for name in range(1000))


def test_a_damaged_payload_is_refused_or_usable(rig):
    client = rig.connect()
    for name in "abc":
        client("VADD", "k", "REDUCE", 2, "VALUES", 3, 1, ord(name), -3, name, "SETATTR", "{}")
    payload = client("DUMP k")
    chance = random.Random(5)
    outcomes = set()
    for _ in range(1500):
        body = bytearray(payload[:-8])
        body[chance.randrange(1, len(body) - 2)] = chance.choice([0, 1, 2, chance.randrange(256)])
        reply = client("RESTORE", "r", 0, bytes(body) + struct.pack("<Q", crc64(bytes(body))))
        outcomes.add(reply)
        if reply == "OK":
            assert len(client("VSIM", "r", "ELE", client("VRANDMEMBER r"))) == client("VCARD r")
            assert client("RESTORE", "r", 0, client("DUMP r"), "REPLACE") == "OK"
            client("DEL r")
    assert outcomes == {"OK", "ERR Bad data format"}


def churn(send, chance, steps):
    for _ in range(steps):
        key, name = chance.choice(QUANTIZATIONS), chance.randrange(40)
        addition = ["VADD", key, "REDUCE", 3, "FP32", blob(gaussian(chance, 5)), name, key]
        others = [["VREM", key, name], ["VSETATTR", key, name, chance.choice(["", "{}", "7"])]]
        assert not isinstance(send(*chance.choice([addition, addition, *others])), Error)


def all_contents(send):
    send("HELLO 3")
    return [contents(send, key) for key in QUANTIZATIONS]


def test_the_log_and_its_snapshot_keep_vector_sets(tmp_path):
    chance = random.Random(6)
    send = DiskRig(tmp_path)
    churn(send, chance, 100)
    send("BGREWRITEAOF")
    churn(send, chance, 100)
    expected = all_contents(send)
    send.kill()
    with DiskRig(tmp_path) as send:
        assert all_contents(send) == expected


def test_a_snapshot_takes_a_large_set_in_steps_as_it_first_was(rig):
    client = resp3(rig)
    for name in range(500):
        client("VADD", "k", "VALUES", 2, name, 9, name, "SETATTR", name)
    expected = contents(client, "k")
    writer = start_snapshot(rig.engine.instance, False)
    slices = []
    while not writer.finished:
        slices.append(writer.next_slice())
        client("VREM", "k", len(slices))
    assert len(slices) > 10
    restore_snapshot(rig.engine.instance, b"".join(slices))
    assert contents(client, "k") == expected


@needs_reference
def test_snapshots_pass_both_ways(tmp_path):
    chance = random.Random(7)
    with DiskRig(tmp_path) as send:
        churn(send, chance, 200)
        expected = all_contents(send)
        send("SAVE")
    with redis_process(tmp_path) as redis, redis.connect() as send:
        assert all_contents(send) == expected
        churn(send, chance, 200)
        expected = all_contents(send)
        send("SAVE")
    (tmp_path / "back").mkdir()
    (tmp_path / "dump.rdb").rename(tmp_path / "back" / "dump.rdb")
    with DiskRig(tmp_path / "back") as send:
        assert all_contents(send) == expected


def test_a_store_limits_the_size_of_a_vector_set(rig):
    client = rig.connect()
    client("OS.DEFINE small db 1 max-value-size 500")
    client("SELECT 1")
    assert client("VADD k VALUES 1 1 a") == 1
    assert isinstance(client("VSETATTR", "k", "a", "x" * 500), Error)
    assert isinstance(client("VADD wide REDUCE 200 VALUES 1 1 a"), Error)
    replies = [client("VADD", "k", "VALUES", 1, 1, name) for name in range(100)]
    assert replies[0] == 1 and isinstance(replies[-1], Error)
    assert client("VGETATTR k a") is None


def test_a_request_without_its_key_passes_the_locks(rig):
    client = rig.connect()
    client("OS.DEFINE locked db 1")
    assert not isinstance(rig.connect()("OS.LOCK locked k"), Error)
    client("SELECT 1")
    assert client("VREM") == "ERR wrong number of arguments for 'VREM' command"
