"""What the client's `replicas` promises, and how it finds a new primary."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis.asyncio.sentinel
import redis.sentinel

from respstore import AsyncObjectStore, LockLost, NotReplicated, ObjectStore, StoreNotAvailable
from tests.support.processes import wait_until


def refused(member, error, call, left="0"):
    """Run a call that waits in vain for replicas. Once only `left` remain, end that wait."""

    def is_done():
        if (
            member.info("clients")["blocked_clients"] != "0"
            and member.info()["connected_slaves"] == left
        ):
            member.server.clock.advance(5)
        return outcome.done()

    with ThreadPoolExecutor(1) as pool, pytest.raises(error) as raised:
        outcome = pool.submit(call)
        wait_until(is_done)
        outcome.result()
    return str(raised.value)


def follow_online(replica, primary, count):
    replica.follow(primary)
    assert primary("OS.CONFIRM", count, 30_000) == [count, count]
    return replica


def test_a_replaced_primary_grants_no_confirmed_lock(fleet):
    def enter():
        with store.lock("k"):
            pytest.fail("entered")

    primary = fleet.embedded()
    replica = follow_online(fleet.embedded(), primary, 1)
    store = ObjectStore(primary.server.url, replicas=1)
    with store.lock("k") as held:
        held.store("k", 1)
    replica("REPLICAOF NO ONE")
    assert "0 of 1 replicas confirmed the lock" in refused(primary, NotReplicated, enter)
    wait_until(lambda: store.info()["locks"] == 0)


def test_a_block_that_a_failover_overlaps_raises(fleet):
    def hold():
        with store.lock("k"):
            replica("REPLICAOF NO ONE")

    primary = fleet.embedded()
    replica = follow_online(fleet.embedded(), primary, 1)
    store = ObjectStore(primary.server.url, replicas=1)
    assert "too few replicas" in refused(primary, LockLost, hold)


def test_a_confirmation_needs_an_answer_even_with_nothing_to_confirm(pair):
    primary, _ = pair
    assert primary("OS.CONFIRM 1 30000") == [1, 1]
    before = primary.position()[1]
    assert primary("OS.CONFIRM 1 30000") == [1, 1]
    assert int(primary.info()["slave0"].partition("offset=")[2].partition(",")[0]) > before


def test_all_still_counts_a_replica_that_was_promoted(fleet):
    primary = fleet.embedded()
    store = ObjectStore(primary.server.url, replicas="all")
    assert "0 of 1" in refused(primary, NotReplicated, lambda: store.store("k", 0))
    heir, other = (follow_online(fleet.embedded(), primary, count) for count in (1, 2))
    store.store("k", 1)
    assert heir("GET k") == other("GET k") == b"1"
    heir("REPLICAOF NO ONE")
    wait_until(lambda: primary.info()["connected_slaves"] == "1")
    assert " of 2" in refused(primary, NotReplicated, lambda: store.store("k", 2), "1")
    assert primary("OS.RECOUNT") == 1
    store.store("k", 3)
    follow_online(other, heir, 1)
    ObjectStore(heir.server.url, replicas="all").store("k", 4)
    assert other("GET k") == b"4"


REFUSALS = ["CONFIG SET min-replicas-to-write 1", "REPLICAOF 127.0.0.1 {port}"]


@pytest.mark.parametrize("refusal", REFUSALS)
def test_a_refusal_sends_the_client_back_to_sentinel(fleet, refusal):
    class Scripted(redis.sentinel.Sentinel):
        def discover_master(self, service_name):
            return "127.0.0.1", named.port

    class AsyncScripted(redis.asyncio.sentinel.Sentinel):
        async def discover_master(self, service_name):
            return "127.0.0.1", named.port

    async def main():
        nonlocal named
        blocking = ObjectStore(Scripted([]).master_for("main"), "s", persistent=True)
        awaited = await AsyncObjectStore(AsyncScripted([]).master_for("main"), "s", persistent=True)
        unlucky = ObjectStore(old.server.url, "s")
        old(refusal.format(port=new.port))
        named = new
        blocking.store("a", 1, fail_if_present=True)
        async with awaited.lock("b") as held:
            await held.store("b", 1)
        with pytest.raises(StoreNotAvailable) as raised:
            unlucky.store("c", 1)
        assert type(raised.value) is StoreNotAvailable

    named = old = fleet.embedded()
    new = fleet.embedded()
    asyncio.run(main())
    assert new("OS.RETRIEVEALLKEYS s") == [b"a", b"b"]
