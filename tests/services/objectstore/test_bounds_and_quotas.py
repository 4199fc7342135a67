"""A store's bounds and quotas where they meet locks, pauses and collections."""

import tracemalloc

import pytest

from respstore.base.limits import TIMERS_PER_TICK
from tests.support.rig import Rig, clients_of
from tests.support.wire import Error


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
