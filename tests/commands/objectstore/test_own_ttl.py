"""A key's own TTL beside its store's."""

import pytest

from tests.server.disk.support import DiskRig
from tests.server.replication.conftest import fleet, pair  # noqa: F401


@pytest.fixture
def send(rig):
    send = rig.connect()
    for request in ("OS.DEFINE limits entry-ttl 3600 db 1", "SELECT 1", "INCR hits"):
        send(request)
    return send


@pytest.mark.parametrize("seconds", [60, 7200])
@pytest.mark.parametrize(("condition", "sets"), [("NX", 1), ("LT", 1), ("XX", 0), ("GT", 0)])
def test_conditions_take_a_key_with_only_the_stores_ttl_to_have_none(
    send, condition, sets, seconds
):
    assert send("EXPIRE", "hits", seconds, condition) == sets
    assert send("TTL hits") == (seconds if sets else 3600)


def test_a_rate_limiters_window_ends_under_steady_traffic(rig, send):
    assert send("EXPIRE hits 60 NX") == 1
    rig.advance(59_000)
    assert [send("INCR hits"), send("EXPIRE hits 60 NX"), send("TTL hits")] == [2, 0, 1]
    rig.advance(1001)
    assert [send("INCR hits"), send("EXPIRE hits 60 NX")] == [1, 1]


@pytest.mark.parametrize(
    ("request_", "keeps_own"),
    [
        ("SET hits 5 KEEPTTL", True),
        ("GETEX hits", True),
        ("APPEND hits 0", True),
        ("SET hits 5", False),
        ("GETSET hits 5", False),
        ("PERSIST hits", False),
        ("GETEX hits PERSIST", False),
    ],
)
def test_what_keeps_a_keys_own_ttl_and_what_returns_it_to_the_stores(send, request_, keeps_own):
    send("GETEX hits EX 60")
    send(request_)
    assert send("TTL hits") == (60 if keeps_own else 3600)
    assert send("EXPIRE hits 10 NX") == (0 if keeps_own else 1)


def test_keepttl_does_not_make_the_stores_ttl_the_keys_own(send):
    send("SET hits 5 KEEPTTL")
    assert [send("PERSIST hits"), send("EXPIRE hits 60 NX")] == [0, 1]


def write_both_kinds(send):
    for request in ("OS.DEFINE limits entry-ttl 3600 db 1", "SELECT 1", "MSET own 1 a 1 b 1"):
        send(request)
    assert [send("EXPIRE own 600 NX"), send("EXPIRE b 600 NX"), send("PERSIST b")] == [1, 1, 1]


def check_both_kinds(send):
    send("SELECT 1")
    assert [send("EXPIRE", key, 60, "NX") for key in ("own", "a", "b")] == [0, 1, 1]


@pytest.mark.parametrize("last", ["PING", "BGREWRITEAOF"])
def test_whose_ttl_it_is_survives_a_restart(tmp_path, last):
    with DiskRig(tmp_path) as server:
        write_both_kinds(server)
        server(last)
    with DiskRig(tmp_path) as server:
        check_both_kinds(server)


def test_whose_ttl_it_is_reaches_replicas(fleet, pair):  # noqa: F811
    primary, by_stream = pair
    write_both_kinds(primary)
    for replica in (by_stream, fleet.embedded().follow(primary)):
        replica.catch_up(primary)
        replica("REPLICAOF NO ONE")
        check_both_kinds(replica)
