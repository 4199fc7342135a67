"""The order and the timeouts of commands that wait for a lock."""

import pytest

from respstore.base.limits import TIMERS_PER_TICK
from tests.support.rig import WAITING, Rig, clients_of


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


def test_a_token_is_void_when_its_lease_ends_however_many_end_with_it(rig):
    client = rig.connect()
    tokens = [client("OS.LOCK", "default", key, "LEASE", 10) for key in range(3 * TIMERS_PER_TICK)]
    rig.clock.advance(10)
    for token in (tokens[0], tokens[-1]):
        assert client("OS.STORE", "default", "key", 1, "TOKEN", token).startswith("OS:LOCK_LOST")
