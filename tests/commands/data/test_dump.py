"""DUMP, RESTORE and MIGRATE."""

import math
import socket
import struct
from random import Random

import pytest

from respstore.base.words import quote
from respstore.values.codecs.compression import HAS_LZF
from tests.server.disk.payloads import (
    FROM_OLD_REDIS,
    FROM_REDIS_8,
    listpack,
    seal,
    stream_id,
    string,
)
from tests.server.disk.support import FAR_MS, describe, describe_value, fill
from tests.support.processes import ServerProcess, needs_reference, redis_process
from tests.support.wire import Connection

VALUE = quote(seal(b"\x00\x01v")).decode()
TOO_NEW = quote(seal(b"\x00\x01v", 16)).decode()
UNKNOWN_TYPE = quote(seal(b"\x63")).decode()


@pytest.mark.skipif(not HAS_LZF, reason="without python-neo-lzf, nothing is compressed")
def test_strings_dump_to_redis_bytes_but_for_the_version(same_as_redis):
    values = [
        "''",
        "v",
        0,
        -128,
        128,
        -32769,
        2**31 - 1,
        2**31,
        "007",
        "a" * 20,
        "a" * 21,
        "ab" * 99,
    ]
    unsealed = """EVAL "return redis.call('DUMP', 'k'):sub(1, -11)" 0"""
    steps = [step for value in values for step in (f"SET k {value}", unsealed)]
    same_as_redis([*steps, "DUMP missing"])


def test_restore_options_and_errors(same_as_redis):
    same_as_redis(f"""
        RESTORE k 0 {VALUE}
        RESTORE k x junk
        RESTORE k x junk NONSENSE
        RESTORE k x junk REPLACE
        RESTORE k -1 junk REPLACE
        RESTORE k 0 junk REPLACE
        RESTORE k 0 {TOO_NEW} REPLACE
        RESTORE k 0 {UNKNOWN_TYPE} REPLACE
        RESTORE k 0 {VALUE} IDLETIME -1
        RESTORE k 0 {VALUE} IDLETIME x
        RESTORE k 0 {VALUE} IDLETIME
        RESTORE k 0 {VALUE} FREQ 256
        RESTORE k 0 {VALUE} FREQ 1 IDLETIME 1
        RESTORE k 0 {VALUE} IDLETIME 1 FREQ 1
        GET k
        RESTORE k {FAR_MS} {VALUE} replace absttl
        PEXPIRETIME k
        RESTORE k 100000 {VALUE} REPLACE
        TTL k
        RESTORE-ASKING k 0 {VALUE} REPLACE IDLETIME 1000
        OBJECT IDLETIME k
        TTL k
        RESTORE k 1 {VALUE} REPLACE ABSTTL
        RESTORE k 1 {VALUE} ABSTTL
        EXISTS k
    """)


def test_every_encoding_restores_as_in_redis(same_as_redis):
    steps = []
    for body in (FROM_OLD_REDIS | FROM_REDIS_8).values():
        steps += [f"RESTORE k 0 {quote(seal(body)).decode()} REPLACE", "TYPE k", "GET k"]
        steps += ["LRANGE k 0 -1", "~ SMEMBERS k", "~~ HGETALL k", "HPEXPIRETIME k FIELDS 2 a b"]
        steps += ["ZRANGE k 0 -1 WITHSCORES", "XINFO STREAM k FULL"]
    same_as_redis(steps)


def one_entry_stream(counters, groups=b"\x00"):
    node = string(stream_id(1, 1)) + listpack(1, 0, 1, "f", 0, 2, 0, 0, "v", 4)
    return b"\x0f\x01" + node + counters + groups


BROKEN = {
    "empty list": b"\x01\x00",
    "empty packed hash": b"\x10" + listpack(),
    "member twice": b"\x02\x02\x01a\x01a",
    "field twice": b"\x10" + listpack("a", 1, "a", 2),
    "field without value": b"\x10" + listpack("a", 1, "b"),
    "score twice": b"\x11" + listpack("a", 1, "a", 2),
    "not a score": b"\x05\x01\x01a" + struct.pack("<d", math.nan),
    "deadline out of range": b"\x17" + listpack("a", 1, 2**60),
    "intset out of order": b"\x0b" + string(struct.pack("<IIhh", 2, 2, 5, 1)),
    "two lengths": b"\x14" + listpack("a").replace(b"a\x02", b"a\x03"),
    "entry past the last id": one_entry_stream(b"\x01\x01\x00"),
    "pending for nobody": one_entry_stream(
        b"\x01\x01\x01", b"\x01\x01g\x01\x01\x01" + stream_id(1, 1) + bytes(8) + b"\x01\x00"
    ),
}


def test_a_streams_entries_decide_its_length(rig):
    send = rig.connect()
    assert send("RESTORE", "k", 0, seal(one_entry_stream(b"\x02\x01\x01"))) == "OK"
    assert send("XLEN k") == 1


@pytest.mark.parametrize("name", BROKEN)
def test_a_payload_that_breaks_an_invariant_changes_nothing(rig, name):
    send = rig.connect()
    assert send("RESTORE", "k", 0, seal(one_entry_stream(b"\x01\x01\x01"))) == "OK"
    assert send("RESTORE", "k", 0, seal(BROKEN[name]), "REPLACE") == "ERR Bad data format"
    assert send("XLEN k") == 1


@pytest.fixture(scope="module")
def _servers(tmp_path_factory):
    with (
        ServerProcess(tmp_path_factory.mktemp("source")) as source,
        ServerProcess(tmp_path_factory.mktemp("target"), "--save", "") as target,
    ):
        yield source, target


@pytest.fixture
def pair(_servers):
    """Connections to two empty servers, and the start of a MIGRATE from one to the other."""
    source, target = _servers
    with source.connect() as here, target.connect() as there:
        here("FLUSHALL")
        there("FLUSHALL")
        yield here, there, f"MIGRATE 127.0.0.1 {target.port}"


def test_migrate_moves_copies_and_replaces(pair):
    here, there, migrate = pair
    here("SET k one EX 100")
    assert here(f"{migrate} k 0 5000 COPY") == "OK"
    assert 90 < there("TTL k") <= 100
    here("SET k two")
    assert here(f"{migrate} k 0 5000").startswith("ERR Target instance replied with error: BUSYKEY")
    assert here(f"{migrate} k 0 5000 REPLACE") == "OK"
    assert (here("GET k"), there("GET k"), there("TTL k")) == (None, b"two", -1)
    assert here(f"{migrate} k 0 5000") == "NOKEY"
    assert b"migrate_cached_sockets:1" in here("INFO stats")


def test_migrate_removes_only_what_the_target_took(pair, _servers):
    here, there, migrate = pair
    here("MSET a 1 b 2 c 3")
    there("SET b taken")
    assert "out of range" in here(f"{migrate} a 99 5000")
    assert there("KEYS *") == [b"b"]
    assert "BUSYKEY" in here(f'{migrate} "" 0 5000 KEYS a missing b c a')
    assert there("MGET a b c") == [b"1", b"taken", b"3"]
    _servers[0].kill()
    with _servers[0].start().connect() as restarted:
        assert restarted("KEYS *") == [b"b"]


def test_migrate_logs_in_and_survives_a_dropped_connection(pair):
    here, there, migrate = pair
    there("ACL SETUSER mover on >secret ~* +@all")
    here("MSET a 1 b 2")
    assert "WRONGPASS" in here(f"{migrate} a 0 5000 AUTH2 mover wrong")
    assert here(f"{migrate} a 0 5000 AUTH2 mover secret") == "OK"
    assert there("CLIENT KILL USER mover") == 1
    assert here(f"{migrate} b 0 5000 AUTH2 mover secret") == "OK"


def test_migrate_keeps_the_key_when_the_target_is_silent_or_away(pair):
    here, _, _ = pair
    here("SET k v")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        request = f"MIGRATE 127.0.0.1 {silent.getsockname()[1]} k 0 20"
        assert here(request) == "IOERR error or timeout connecting to the client"
        silent.listen()
        assert here(request) == "IOERR error or timeout reading to target instance"
    assert here("GET k") == b"v"


def test_migrate_errors(same_as_redis):
    # No key exists, so nothing connects.
    same_as_redis("""
        MIGRATE host port k 0 100
        MIGRATE host port k x 100
        MIGRATE host port k 0 x NONSENSE
        MIGRATE host port k 0 100 AUTH
        MIGRATE host port k 0 100 AUTH2 user
        MIGRATE host port k 0 100 KEYS a
        MIGRATE host port "" 0 100 KEYS
        COMMAND GETKEYS MIGRATE host port k 0 100
        COMMAND GETKEYS MIGRATE host port "" 0 100 AUTH KEYS KEYS a KEYS
    """)


@needs_reference
def test_every_type_migrates_to_redis_and_back(pair, _servers, tmp_path):
    here, _, _ = pair
    here("FUNCTION FLUSH")
    fill(here)
    before = describe(here)
    keys = here("KEYS *")
    deadlines = {key: here("PEXPIRETIME", key) for key in keys}
    with redis_process(tmp_path, "--sanitize-dump-payload", "yes") as redis:
        assert here("MIGRATE", "127.0.0.1", redis.port, "", 0, 5000, "KEYS", *keys) == "OK"
        assert here("DBSIZE") == 0
        with redis.connect() as there:
            assert (
                there("MIGRATE", "127.0.0.1", _servers[0].port, "", 0, 5000, "KEYS", *keys) == "OK"
            )
    # A TTL travels as a duration, so it gains the time on the way.
    for key, deadline in deadlines.items():
        if deadline > 0:
            assert abs(here("PEXPIRETIME", key) - deadline) < 10_000
            here("PEXPIREAT", key, deadline)
    assert describe(here) == before


@needs_reference
@pytest.mark.parametrize("seed", range(3))
def test_edited_streams_pass_both_ways(rig, reference_port, seed):
    random = Random(seed)
    # Around the sizes at which a listpack element's two lengths grow.
    sizes = [0, 1, 63, 64, 125, 126, 4095, 4096, *range(16376, 16381)]
    ours = rig.connect()
    with Connection(reference_port) as redis:
        redis("DEL s")
        redis("XGROUP CREATE s g 0 MKSTREAM")
        for number in range(1, 300):
            fields = [random.choice("ab"), "x" * random.choice(sizes if number % 5 == 0 else [2])]
            redis("XADD", "s", f"{number}-{random.choice([0, 2**63, 2**64 - 1])}", *fields)
            redis(
                random.choice(
                    [
                        f"XDEL s {random.randint(1, number)}",
                        f"XTRIM s MAXLEN {random.randint(50, 200)}",
                        f"XREADGROUP GROUP g c{number % 3} COUNT 2 STREAMS s >",
                        f"XACK s g {random.randint(1, number)}",
                    ]
                )
            )
        expected = describe_value(redis, "s")
        assert ours("RESTORE", "s", 0, redis("DUMP s")) == "OK"
        assert describe_value(ours, "s") == expected
        redis("CONFIG SET sanitize-dump-payload yes")
        restored = redis("RESTORE", "s", 0, ours("DUMP s"), "REPLACE")
        redis("CONFIG SET sanitize-dump-payload no")
        assert (restored, describe_value(redis, "s")) == ("OK", expected)


def test_a_streams_extreme_ids_and_numbers_survive_a_payload(rig):
    send = rig.connect()
    halves = [0, 1, 127, 4096, 10**8, 2**60, 2**63 - 1, 2**63, 2**64 - 1]
    values = ["", "-", "-1", "007", "12345678", -(2**63), 2**63, "7 bytes", "x" * 64, "x" * 65]
    for place, entry_id in enumerate(f"{high}-{low}" for high in halves[1:] for low in halves):
        name = "other" if place % 7 == 6 else 12
        send("XADD", "s", entry_id, name, values[place % len(values)], "", place)
    assert send("RESTORE", "copy", 0, send("DUMP s")) == "OK"
    assert send("XRANGE copy - +") == send("XRANGE s - +")
    assert send("XLEN copy") == 72


@needs_reference
def test_a_restored_node_counts_its_deleted_entries_as_redis_does(rig, reference_port):
    ours = rig.connect()
    with Connection(reference_port) as redis:
        redis("DEL s")
        for number in range(1, 91):
            redis("XADD", "s", number, "f", "v")
        redis("XDEL", "s", *range(1, 31))
        ours("RESTORE", "s", 0, redis("DUMP s"))
        for send in (ours, redis):
            for number in range(91, 111):
                send("XADD", "s", number, "f", "v")
        assert ours("XTRIM s MAXLEN ~ 10") == redis("XTRIM s MAXLEN ~ 10") == 70
