"""Where features meet: stores, locks, waits, quotas, pauses and the disk."""

import tracemalloc

import pytest

from respstore.base.limits import TIMERS_PER_TICK
from respstore.config import ConfigError
from respstore.config.loader import load_mapping
from respstore.engine import Engine
from respstore.keyspace.journal import Feed
from tests.support.rig import WAITING, Rig, effects_in
from tests.support.wire import Error


def clients_of(rig, count, database=1):
    clients = [rig.connect() for _ in range(count)]
    for client in clients:
        client("SELECT", database)
    return clients


def with_log(rig):
    """From here on replies wait for `sync`."""
    log = Feed(False)
    rig.engine.keyspace.journal.connect_disk(log)
    rig.engine.keyspace.durability.strict = True
    return log


def sync(rig):
    rig.engine.confirm_durable(rig.engine.keyspace.durability.seal())


def restarted(log, stores):
    rig = Rig()
    config = load_mapping({"appendonly": False, "store": stores})
    rig.engine = Engine(config, rig.clock, rig.host)
    replayer = rig.engine.replayer()
    for effect in effects_in(log):
        assert replayer.apply(effect) is None
    rig.engine.start()
    return rig


# Bindings


def test_a_blocked_client_follows_its_database_number_when_the_store_gives_it_up():
    first, second, admin = clients_of(Rig(store=["s db 1"]), 3)
    assert first("BLPOP queue 0") is WAITING
    assert second("BLPOP queue 0") is WAITING
    admin("OS.ALTER s db none")
    admin("RPUSH queue a b")
    assert (first.read(), second.read()) == ([b"queue", b"a"], [b"queue", b"b"])


def test_a_wait_for_a_lock_ends_when_the_number_no_longer_means_that_store():
    holder, reader = clients_of(Rig(store=["s db 1"]), 2)
    holder("OS.LOCK s key")
    assert reader("GET key") is WAITING
    holder("OS.ALTER s db none")
    assert reader.read() is None


def test_a_watch_breaks_when_the_number_no_longer_means_that_store():
    client, admin = clients_of(Rig(store=["s db 1"]), 2)
    client("SET balance 5")
    client("WATCH balance")
    admin("OS.ALTER s db none")
    client("MULTI")
    client("SET balance 6")
    assert client("EXEC") is None


@pytest.mark.parametrize("stores", [["a db 2", "b db 1"], ["a db 2", "b"], ["c db 2", "b db 3"]])
def test_the_config_file_may_pass_a_number_from_one_store_to_another(rig, stores):
    client = rig.connect()
    log = Feed(False)
    rig.engine.keyspace.journal.connect_disk(log)
    for request in ("OS.DEFINE a db 1", "OS.DEFINE b db 2", "OS.STORE b key kept"):
        client(request)
    keyspace = restarted(log, stores).engine.keyspace
    assert keyspace.database(2).name == stores[0][:1].encode()
    table = keyspace.store(b"b").data
    assert (table.keys(), table[b"key"]) == ([b"key"], b"kept")


def test_the_config_file_may_not_bind_a_number_twice():
    with pytest.raises(ConfigError, match="db 1 is already bound"):
        Rig(store=["a db 1", "b db 1"])


# Limits


def test_the_largest_bulk_limit_still_refuses_a_length_that_would_overflow(rig):
    client = rig.connect()
    client("CONFIG SET proto-max-bulk-len 9223372036854775807")
    client.write(b"*2\r\n$4\r\nECHO\r\n$9223372036854775807\r\n")
    assert client.read() == "ERR Protocol error: invalid bulk length"


# Locks


@pytest.mark.parametrize(
    "requests",
    [["MGET theirs mine"], ["MULTI", "GET theirs", "GET mine", "EXEC"], ["FLUSHALL"]],
)
def test_a_lock_of_ones_own_refuses_at_once_even_behind_anothers(requests):
    client, other = clients_of(Rig(store=["s db 1"]), 2)
    other("OS.LOCK default theirs")
    other("OS.LOCK s theirs")
    client("OS.LOCK s mine BOUND")
    reply = [client(request) for request in requests][-1]
    assert reply is not WAITING
    assert reply.startswith("OS:LOCKED")


def test_a_command_on_two_keys_keeps_its_turn_at_the_second():
    holder, early, late = clients_of(Rig(store=["s db 1"]), 3)
    tokens = [holder("OS.LOCK s a"), holder("OS.LOCK s b")]
    early("MSET a 1 b 1")
    late("OS.LOCK s b")
    for token in tokens:
        holder("OS.UNLOCK", token)
    assert early.read() == "OK"
    assert late.read().isdigit()


def test_a_pause_does_not_change_the_order_of_a_locks_waiters():
    holder, early, late = clients_of(Rig(store=["s db 1"]), 3)
    token = holder("OS.LOCK s key")
    early("OS.LOCK s key")
    holder("CLIENT PAUSE 1000 WRITE")
    late("OS.LOCK s key")
    holder("OS.UNLOCK", token)
    holder("CLIENT UNPAUSE")
    assert late.read() is WAITING
    assert early.read().isdigit()


def test_a_blocked_client_gets_the_whole_lock_timeout_each_time_it_meets_a_lock():
    rig = Rig(store=["s db 1"])
    holder, worker = clients_of(rig, 2)
    token = holder("OS.LOCK s a")
    worker("BLPOP a b 0")
    holder("OS.UNLOCK", token)
    rig.advance(60_000)
    token = holder("OS.LOCK s a")
    holder("RPUSH b job")
    rig.advance(10)
    holder("OS.UNLOCK", token)
    assert worker.read() == [b"b", b"job"]


def test_a_wait_behind_a_store_claim_does_not_name_anothers_key():
    rig = Rig(store=["s db 1"])
    holder, claimant, client = clients_of(rig, 3)
    holder("OS.LOCK s secret")
    claimant("OS.LOCKSTORE s")
    refusal = client("OS.LOCK s mine WAIT 0")
    assert refusal.startswith("OS:LOCKED")
    assert "secret" not in refusal
    client("OS.LOCK s mine BOUND")
    claimant.disconnect()
    assert client.read().isdigit()


def test_the_holder_of_a_store_lock_is_woken_by_the_end_of_a_fill():
    filler, holder, claimant = clients_of(Rig(store=["s db 1"]), 3)
    _, fill = filler("OS.CACHEGET s key")
    token = holder("OS.LOCKSTORE s")
    claimant("OS.LOCKSTORE s")
    assert holder("OS.CACHEGET s key TOKEN " + token.decode()) is WAITING
    filler("OS.UNLOCK", fill)
    assert holder.read()[0] == b"miss"


@pytest.mark.parametrize("claim", ["OS.LOCKSTORE s", "OS.LOCK s key"])
def test_a_hand_over_does_not_run_every_waiter_again(claim):
    rig = Rig(store=["s db 1"])
    holder, *waiting, flusher = clients_of(rig, 6)
    token = holder(claim)
    for client in waiting:
        client(claim)
    flusher("FLUSHDB")
    waits = [client.session.waiter.wait for client in waiting[1:]]
    holder("OS.UNLOCK", token)
    assert waiting[0].read().isdigit()
    assert [client.session.waiter.wait for client in waiting[1:]] == waits


# Policy


def test_a_sweep_takes_nothing_from_under_a_store_lock():
    rig = Rig(store=["s db 1 max-entries 1 expiration-interval 1 expiration-interval-unit seconds"])
    [client] = clients_of(rig, 1)
    client("MSET a 1 b 2")
    token = client("OS.LOCKSTORE s")
    rig.advance(1000)
    assert client("DBSIZE") == 2
    client("OS.UNLOCK", token)
    rig.advance(1000)
    assert client("KEYS *") == [b"b"]


def test_a_sweep_evicts_no_live_entry_in_place_of_expired_ones():
    rig = Rig(store=["s db 1 max-entries 5 expiration-interval 1 expiration-interval-unit seconds"])
    [client] = clients_of(rig, 1)
    client("SET live 1")
    for number in range(3 * TIMERS_PER_TICK):
        client("SET", number, 1, "PX", 900)
    rig.advance(1000)
    assert client("KEYS *") == [b"live"]


@pytest.mark.parametrize(
    "requests",
    [
        ["HSET hash field 2"],
        ["HINCRBYFLOAT hash field 1"],
        ["LMOVE list taken LEFT RIGHT", "RPOPLPUSH taken list"],
        ["SMOVE set other a", "SMOVE other set a"],
    ],
)
def test_a_size_quota_does_not_copy_a_collection_for_each_small_change(requests):
    rig = Rig(store=["s db 1 max-value-size 1000000"])
    [client] = clients_of(rig, 1)
    for request in ("HSET hash field 1", "RPUSH list a b", "SADD set a b"):
        client(request)
    client("HSET", "hash", *range(4000))
    client("RPUSH", "list", *range(4000))
    client("SADD", "set", *range(4000))
    for request in requests:
        client(request)
    tracemalloc.start()
    try:
        for request in requests * 10:
            assert not isinstance(client(request), Error)
        assert tracemalloc.get_traced_memory()[1] < 20_000
    finally:
        tracemalloc.stop()


def test_moved_elements_count_against_the_size_quota():
    [client] = clients_of(Rig(store=["s db 1 max-value-size 10"]), 1)
    replies = []
    for _ in range(3):
        client("RPUSH source abcd")
        replies.append(client("LMOVE source taken LEFT LEFT"))
    assert replies[:2] == [b"abcd", b"abcd"]
    assert replies[2].startswith("OS:VALUE_TOO_LARGE")


def test_a_store_returns_to_its_bound_after_a_pause():
    [client] = clients_of(Rig(store=["s db 1 max-entries 1"]), 1)
    client("SET a 1")
    token = client("OS.LOCK s a")
    client("SET b 2")
    client("CLIENT PAUSE 1000 WRITE")
    client("OS.UNLOCK", token)
    client("CLIENT UNPAUSE")
    assert client("KEYS *") == [b"b"]


def test_a_caller_that_waits_for_a_fill_counts_once_against_the_rate():
    filler, *callers = clients_of(Rig(store=["s db 1 rate-limit 5"]), 4)
    _, token = filler("OS.CACHEGET s key")
    for caller in callers:
        caller("OS.CACHEGET s key")
    assert filler("OS.CACHEPUT", "s", "key", token, "answer") == 1
    assert [caller.read() for caller in callers] == [[b"hit", b"answer"]] * 3


def test_a_pause_does_not_lift_the_rate_limit():
    admin, first, second = clients_of(Rig(store=["s db 1 rate-limit 1"]), 3)
    admin("CLIENT PAUSE 1000 WRITE")
    first("SET a 1")
    second("SET b 2")
    admin("CLIENT UNPAUSE")
    assert first.read() == "OK"
    assert second.read().startswith("OS:STORE_NOT_AVAILABLE")


# The disk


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


def test_a_token_is_void_when_its_lease_ends_however_many_end_with_it(rig):
    client = rig.connect()
    tokens = [client("OS.LOCK", "default", key, "LEASE", 10) for key in range(3 * TIMERS_PER_TICK)]
    rig.clock.advance(10)
    for token in (tokens[0], tokens[-1]):
        assert client("OS.STORE", "default", "key", 1, "TOKEN", token).startswith("OS:LOCK_LOST")
