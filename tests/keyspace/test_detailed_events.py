"""The notifications of overwriting, and those that name a hash's fields."""

import pytest

from tests.support.rig import WAITING


@pytest.fixture
def client(rig):
    return rig.connect()


def listen(rig, classes):
    """A function that gives the channels and messages since it was last called."""
    listener = rig.connect()
    listener("CONFIG", "SET", "notify-keyspace-events", classes)
    listener("PSUBSCRIBE __*")
    return lambda: [tuple(message[2:]) for message in iter(listener.read, WAITING)]


def test_overwriting_is_reported_with_any_change_of_type(rig, client):
    heard = listen(rig, "Koc")
    for request, events in [
        ("SET k 1", []),
        ("INCR k", []),
        ("SET k 2 KEEPTTL", [b"overwritten"]),
        ("SADD s a", []),
        ("SUNIONSTORE k s", [b"overwritten", b"type_changed"]),
        ("COPY s k REPLACE", [b"overwritten"]),
        ("MSET k 1", [b"overwritten", b"type_changed"]),
        ("RENAME s k", [b"overwritten", b"type_changed"]),
    ]:
        client(request)
        assert heard() == [(b"__keyspace@0__:k", event) for event in events], request


def test_each_kind_of_channel_names_the_fields(rig, client):
    heard = listen(rig, "STIVh")
    client("HSET h a 1 bc 2")
    assert heard() == [
        (b"__subkeyspace@0__:h", b"hset|1:a,2:bc"),
        (b"__subkeyevent@0__:hset", b"1:h|1:a,2:bc"),
        (b"__subkeyspaceitem@0__:h\na", b"hset"),
        (b"__subkeyspaceitem@0__:h\nbc", b"hset"),
        (b"__subkeyspaceevent@0__:hset|h", b"1:a,2:bc"),
    ]


def test_only_the_fields_that_changed_are_named(rig, client):
    client("HSET h a 1 b 2 c 3 d 4")
    heard = listen(rig, "Sh")
    client("HDEL h a a x")
    client("HEXPIRE h 5 FIELDS 3 b c x")
    client("HPERSIST h FIELDS 2 c d")
    client("HGETDEL h FIELDS 2 c x")
    rig.advance(6000)
    client("HINCRBY h d 1")
    expected = b"hdel|1:a hexpire|1:b,1:c hpersist|1:c hdel|1:c hexpired|1:b hincrby|1:d"
    assert [message for _, message in heard()] == expected.split()


def test_under_an_lrm_policy_only_writes_make_a_key_recent(rig, client):
    client("CONFIG SET maxmemory-policy allkeys-lrm")
    client("MSET read 1 written 1")
    rig.advance(9000)
    client("GET read")
    client("INCR written")
    assert [client("OBJECT", "IDLETIME", key) for key in ("read", "written")] == [9, 0]
