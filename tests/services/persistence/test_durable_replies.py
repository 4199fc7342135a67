"""Which replies wait for the disk, and what clients see when it fails."""

import pytest

from respstore.keyspace.journal import Feed
from tests.support.rig import WAITING, Rig, clients_of, restarted


def with_log(rig):
    """From here on replies wait for `sync`."""
    log = Feed(False)
    rig.engine.keyspace.journal.connect_disk(log)
    rig.engine.keyspace.durability.strict = True
    return log


def sync(rig):
    rig.engine.confirm_durable(rig.engine.keyspace.durability.seal())


def test_only_tokens_wait_for_the_token_ceiling():
    rig = Rig(store=["s db 1"])
    with_log(rig)
    first, second, reader = clients_of(rig, 3)
    assert first("OS.LOCK s a") is WAITING
    assert second("OS.LOCK s b") is WAITING
    assert reader("GET other") is None
    sync(rig)
    assert int(first.read()) < int(second.read())


def test_a_claim_on_a_failed_disk_leaves_no_lock_and_spoils_no_read():
    rig = Rig(store=["cache db 1 persistent no"])
    [client] = clients_of(rig, 1, database=0)
    client("SET key value")
    with_log(rig)
    rig.engine.set_disk_failure("No space left on device")
    assert client("OS.CACHEGET cache page").startswith("OS:STORE_NOT_AVAILABLE")
    assert not rig.engine.keyspace.locks.by_token
    assert client("GET key") == b"value"


@pytest.mark.parametrize(
    ("requests", "is_taken"),
    [
        (["OS.CLEAR cache"], True),
        (["FLUSHDB"], True),
        (["COPY key twin"], True),
        (["MULTI", "INCR key", "EXPIRE key 5", "EXEC"], True),
        (["MULTI", "INCR key", "SELECT 0", "INCR key", "EXEC"], False),
        (["MOVE key 0"], False),
        (["FLUSHALL"], False),
        (["OS.DROP cache"], False),
    ],
)
def test_a_failed_disk_refuses_only_what_needs_it(requests, is_taken):
    rig = Rig(store=["cache db 1 persistent no"])
    [client] = clients_of(rig, 1)
    client("SET key 1")
    with_log(rig)
    rig.engine.set_disk_failure("No space left on device")
    reply = [client(request) for request in requests][-1]
    assert ("No space left" not in str(reply)) == is_taken
    if not is_taken:
        assert client("GET key") == b"1"


def test_a_field_that_expires_does_not_make_its_hash_the_newest_entry_in_replay(rig):
    [client] = clients_of(rig, 1)
    log = Feed(False)
    rig.engine.keyspace.journal.connect_disk(log)
    client("OS.DEFINE s db 1 max-entries 3")
    client("HSET old brief 1 lasting 2")
    client("HSET gone brief 1")
    client("HPEXPIRE old 10 FIELDS 1 brief")
    client("HPEXPIRE gone 10 FIELDS 1 brief")
    client("SET new 1")
    rig.advance(20)
    twin = restarted(log, [])
    assert twin.engine.keyspace.store(b"s").store.oldest_first() == [b"old", b"new"]
    assert clients_of(twin, 1)[0]("HKEYS old") == [b"lasting"]


def test_a_wait_that_runs_out_does_not_reveal_an_unsynced_pop(rig):
    first, second = clients_of(rig, 2)
    first("RPUSH queue job")
    with_log(rig)
    first("LPOP queue")
    second("BLPOP queue 0.01")
    rig.advance(20)
    assert second.read() is WAITING
    sync(rig)
    assert second.read() is None


@pytest.mark.parametrize("request_", ["FCALL one 0", "FUNCTION LIST", "FUNCTION DUMP"])
def test_a_library_is_not_shown_before_it_is_durable(rig, request_):
    with_log(rig)
    loader, client = clients_of(rig, 2)
    source = "#!lua name=numbers\nredis.register_function('one', function() return 1 end)"
    loader("FUNCTION", "LOAD", source)
    assert client(request_) is WAITING
    sync(rig)
    assert client.read() is not WAITING


def test_a_client_that_loses_a_push_to_a_failed_disk_is_disconnected(rig):
    client = rig.connect()
    client("HELLO 3")
    client("CLIENT TRACKING ON")
    client("GET key")
    with_log(rig)
    assert client("SET key value") is WAITING
    rig.engine.set_disk_failure("No space left on device")
    assert client.read().startswith("MISCONF")
    assert client.closed
