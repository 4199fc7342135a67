"""Versions of RDB: which is written, and the forms that only later servers write."""

import pytest

from respstore.formats.rdb.snapshot_writer import SnapshotWriter
from respstore.services.persistence.snapshots import restore_snapshot, take_snapshot
from respstore.values.codecs.encoding import crc64
from tests.server.disk.payloads import listpack, seal, string
from tests.support.rig import Rig

FIELD_TTL = ["HSET h a 1 b 2", "HPEXPIREAT h 4102444800000 FIELDS 1 a"]
LIBRARY = "#!lua name=lib\nredis.register_function('f', function() return 1 end)"
RAW_NAMES = b"\x02" + string(b"age") + string(b"name")
RAW_VALUES = string(b"7") + string(b"ann")
PERSON = [b"age", b"7", b"name", b"ann"]


def restored(snapshot, **directives):
    rig = Rig(**directives)
    rig.engine.begin()
    restore_snapshot(rig.engine.instance, snapshot)
    rig.engine.finish()
    return rig.connect()


@pytest.mark.parametrize(
    ("release", "requests", "header"),
    [
        ("8.0", ["SET k v", "HSET h a 1", "ZADD z 1 a"], b"REDIS0009"),
        ("8.0", [("FUNCTION", "LOAD", LIBRARY)], b"REDIS0010"),
        ("8.0", FIELD_TTL, b"REDIS0012"),
        ("8.0", [*FIELD_TTL, "HPERSIST h FIELDS 1 a"], b"REDIS0009"),
        ("valkey-9.1", ["HSET h a 1"], b"REDIS0009"),
        ("valkey-9.1", FIELD_TTL, b"VALKEY080"),
        ("valkey-9.1", ["OS.DEFINE store", "OS.USE store", *FIELD_TTL], b"REDIS0009"),
    ],
)
def test_a_snapshot_has_the_oldest_version_that_holds_it(release, requests, header):
    rig = Rig(answer_as=release, enable_debug_command="yes")
    client = rig.connect()
    for request in requests:
        assert not isinstance(client(request), Exception)
    snapshot = take_snapshot(rig.engine.instance)
    assert snapshot[:9] == header
    # Stored data loads whatever the server answers as.
    twin = restored(snapshot, answer_as="6.2", enable_debug_command="yes")
    assert twin("DEBUG DIGEST") == client("DEBUG DIGEST")


@pytest.mark.parametrize("change", ["DEL h", "HPERSIST h FIELDS 1 a", "FLUSHALL", "RENAME h other"])
def test_the_version_allows_for_a_value_that_changes_before_it_is_surveyed(rig, change):
    client = rig.connect()
    for request in FIELD_TTL:
        client(request)
    client("MSET", *range(10_000))
    writer = SnapshotWriter(rig.engine.instance.keyspace, [], {}, True, False)
    snapshot = writer.next_slice()
    assert snapshot == b""
    client(change)
    while not writer.finished:
        snapshot += writer.next_slice()
    assert snapshot[:9] == b"REDIS0012"
    assert restored(snapshot)("HPEXPIRETIME h FIELDS 2 a b") == [4102444800000, -1]


@pytest.mark.parametrize(
    "body",
    [
        b"\x1d\x00" + listpack("age", "name") + listpack(0, 7, "ann"),
        b"\x1d\x01" + RAW_NAMES + listpack(3, 7, "ann"),
        b"\x1f\x00" + listpack("age", "name") + RAW_VALUES,
        b"\x1f\x01" + RAW_NAMES + RAW_VALUES,
    ],
)
def test_a_payload_holds_its_hash_template(rig, body):
    client = rig.connect()
    for payload in (seal(body, 15), seal(body, 15)[:-8] + bytes(8)):
        assert client("RESTORE", "h", 0, payload, "REPLACE") == "OK"
        assert client("HGETALL h") == PERSON
    for at in range(len(body)):
        assert "Bad data format" in str(client("RESTORE", "cut", 0, seal(body[:at], 15)))
        for byte in (b"\x00", b"\x02", b"\x7f", b"\xff"):
            reply = client(
                "RESTORE", "h", 0, seal(body[:at] + byte + body[at + 1 :], 15), "REPLACE"
            )
            assert reply == "OK" or "Bad data format" in str(reply)


def test_a_file_refers_to_its_hash_templates():
    body = b"REDIS0015\xf2\x05" + RAW_NAMES
    body += b"\x1e\x01a" + listpack(5, 7, "ann") + b"\x20\x01b\x05" + RAW_VALUES + b"\xff"
    client = restored(body + crc64(body).to_bytes(8, "little"))
    assert client("HGETALL a") == client("HGETALL b") == PERSON


def test_a_hash_with_ttls_as_valkey_9_dumped_it(rig):
    body = b"\x16\x02\x01a\xc0\x01\x00\xd8\xc3,\xbb\x03\x00\x00\x01b\xc0\x02" + b"\xff" * 8
    client = rig.connect()
    assert client("RESTORE", "h", 0, seal(body, 80)) == "OK"
    assert client("HPEXPIRETIME h FIELDS 2 a b") == [4102444800000, -1]
    client("CONFIG SET answer-as valkey-9.1")
    assert client("DUMP h") == seal(body, 80)
    assert "version" in str(client("RESTORE", "later", 0, seal(body, 81)))
