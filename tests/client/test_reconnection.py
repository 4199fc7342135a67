"""The client while its server stops, restarts, drops connections and fails over."""

import asyncio
import contextlib
import socket
from unittest import mock

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry
from redis.sentinel import Sentinel

import respstore
from respstore.client import (
    AsyncObjectStore,
    LockLost,
    NotReplicated,
    ObjectStore,
    OutcomeUnknown,
    Reconnect,
    StoreNotAvailable,
)
from tests.support.processes import ServerProcess, wait_until
from tests.support.stores import wait_for_blocked

SOON_S = 0.01


def watched_client(port):
    """A client that is eager to retry, with `.attempts` to connect and the commands `.sent`.

    The reply to a command that starts with an item of `.lose` is lost, once.
    """

    class Watched(redis.Connection):
        def connect(self):
            client.attempts += 1
            super().connect()

        def send_command(self, *command, **options):
            self.verb = command[0]
            client.sent.append((self, self.verb))
            super().send_command(*command, **options)

        def read_response(self, *arguments, **options):
            reply = super().read_response(*arguments, **options)
            if self.verb in client.lose:
                client.lose.remove(self.verb)
                raise redis.ConnectionError("lost on the way back")
            return reply

    pool = redis.ConnectionPool(Watched, port=port, retry=Retry(NoBackoff(), 10))
    client = redis.Redis(connection_pool=pool)
    client.attempts, client.sent, client.lose = 0, [], []
    return client


def works(store):
    with contextlib.suppress(StoreNotAvailable):
        return store.retrieve_all_keys() is not None


def test_with_no_strategy_calls_fail_at_once_until_the_server_is_back(server):
    client = watched_client(server.port)
    store = ObjectStore(client, "s", max_entries=5)
    server.stop()
    with pytest.raises(StoreNotAvailable, match="out of reach"):
        store.contains("k")
    assert client.attempts == 2
    server.start()
    assert store.info()["max-entries"] == 5


def test_a_restart_between_calls_goes_unnoticed_even_by_those_unsafe_to_repeat(server):
    async def in_a_loop():
        store = await AsyncObjectStore(server.url, "s", persistent=True)
        server.restart()
        await store.store("k", 2, fail_if_present=True)

    store = ObjectStore(server.url, "s", persistent=True)
    server.restart()
    store.store("k", 1, fail_if_present=True)
    asyncio.run(in_a_loop())
    assert store.retrieve("k") == 2


def test_blocking_with_a_count_gives_up(server):
    server.stop()
    client = watched_client(server.port)
    with pytest.raises(StoreNotAvailable):
        ObjectStore(client, reconnect=Reconnect(SOON_S, count=3)).contains("k")
    assert client.attempts == 4


def test_blocking_with_no_count_waits_for_the_server(server, threads):
    client = watched_client(server.port)
    store = ObjectStore(client, "s", persistent=True, reconnect=Reconnect(SOON_S))
    server.stop()
    call = threads.submit(store.store, "k", 1, fail_if_present=True)
    wait_until(lambda: client.attempts > 5)
    server.start()
    call.result(60)
    assert store.retrieve("k") == 1


def test_not_blocking_reconnects_in_the_background(server):
    client = watched_client(server.port)
    store = ObjectStore(client, "s", persistent=True, reconnect=Reconnect(SOON_S, blocking=False))
    server.stop()
    assert not works(store)
    with pytest.raises(StoreNotAvailable, match="reconnecting"):
        store.contains("k")
    wait_until(lambda: client.attempts > 5)
    server.start()
    wait_until(lambda: works(ObjectStore(server.url, "s")))  # defined again, with no call made
    wait_until(lambda: works(store))


def test_the_background_stops_at_its_count_and_the_next_call_starts_afresh(server):
    server.stop()
    client = watched_client(server.port)
    store = ObjectStore(client, reconnect=Reconnect(SOON_S, count=2, blocking=False))
    assert not works(store)
    wait_until(lambda: client.attempts == 3)
    local = store._store._courier.driver.local()
    wait_until(lambda: local.reconnection is None)  # No further attempt is planned.
    assert client.attempts == 3
    server.start()
    wait_until(lambda: works(store))


@pytest.mark.parametrize("blocking", [True, False])
def test_the_async_face_follows_the_strategy(server, blocking):
    async def main():
        strategy = Reconnect(SOON_S, blocking=blocking)
        store = await AsyncObjectStore(server.url, "s", persistent=True, reconnect=strategy)
        server.stop()
        asyncio.get_running_loop().call_later(5 * SOON_S, server.start)
        refusals = 0
        while True:
            with contextlib.suppress(StoreNotAvailable):
                await store.store("k", 1)
                return refusals
            refusals += 1
            await asyncio.sleep(SOON_S)

    assert (asyncio.run(main()) == 0) is blocking


@pytest.mark.parametrize(("count", "attempts"), [(None, 1), (2, 3)])
def test_fails_deployment(server, count, attempts):
    async def deploy():
        await AsyncObjectStore(server.url, reconnect=strategy)

    strategy = Reconnect(SOON_S, count, fails_deployment=True)
    assert works(ObjectStore(server.url, reconnect=strategy))
    server.stop()
    client = watched_client(server.port)
    with pytest.raises(StoreNotAvailable):
        ObjectStore(client, reconnect=strategy)
    assert client.attempts == attempts
    with pytest.raises(StoreNotAvailable):
        asyncio.run(deploy())


def test_otherwise_a_store_can_be_made_before_its_server_is_up(server):
    server.stop()
    store = ObjectStore(server.url, "s", max_entries=5, reconnect=Reconnect(SOON_S))
    server.start()
    assert store.info()["max-entries"] == 5


def test_a_call_that_may_have_taken_effect_is_never_sent_again(server, store):
    client = watched_client(server.port)
    flaky = ObjectStore(client, "s", reconnect=Reconnect(SOON_S))
    client.lose += [b"OS.STORE", b"OS.REMOVE"]
    with pytest.raises(OutcomeUnknown):
        flaky.store("k", 1, fail_if_present=True)
    assert store.contains("k")
    with pytest.raises(OutcomeUnknown):
        flaky.remove("k")
    client.lose += [b"OS.STORE"]
    with flaky.lock("k") as held, pytest.raises(OutcomeUnknown):
        held.store("k", 2)
    verbs = [verb for _, verb in client.sent]
    assert (verbs.count(b"OS.STORE"), verbs.count(b"OS.REMOVE")) == (2, 1)


def test_a_write_whose_retries_fail_too_has_an_unknown_outcome(server, store):
    client = watched_client(server.port)
    flaky = ObjectStore(client, "s", reconnect=Reconnect(SOON_S, count=1))
    client.lose += [b"OS.STORE"] * 2 + [b"OS.RETRIEVE"] * 2
    with pytest.raises(OutcomeUnknown):
        flaky.store("k", 1)
    with pytest.raises(StoreNotAvailable) as read:
        flaky.retrieve("k")
    client.lose += [b"OS.STORE"]
    flaky.store("m", 1, fail_if_present=True, request_id="mine")
    server.stop()
    with pytest.raises(StoreNotAvailable) as unsent:
        flaky.store("k", 2)
    assert type(read.value) is type(unsent.value) is StoreNotAvailable


def test_the_servers_doubt_is_passed_on_for_writes_only(server, store):
    for verb in ("OS.STORE", "OS.RETRIEVE"):
        server.faults.fail(verb, times=1, error="OS:OUTCOME_UNKNOWN the disk failed")
    with pytest.raises(OutcomeUnknown):
        store.store("k", 1)
    with pytest.raises(StoreNotAvailable) as read:
        store.retrieve("k")
    assert type(read.value) is StoreNotAvailable


def test_a_client_with_no_timeout_gets_one(monkeypatch):
    monkeypatch.setattr("respstore.client.driver._DEFAULT_TIMEOUT_S", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = redis.Redis("127.0.0.1", silent.getsockname()[1], socket_timeout=None)
        with pytest.raises(StoreNotAvailable, match="Timeout"):
            ObjectStore(client).contains("k")


def test_harmless_calls_are_sent_again(server, store):
    client = watched_client(server.port)
    flaky = ObjectStore(client, "s", reconnect=Reconnect(SOON_S))
    client.lose += [b"OS.STORE", b"OS.RETRIEVE", b"OS.LOCK"]
    flaky.store("k", 1)
    with flaky.lock("k") as held:
        assert held.retrieve("k") == 1
    assert client.lose == []


def test_a_restart_ends_a_lock(server):
    with pytest.raises(LockLost), ObjectStore(server.url).lock("k") as held:
        server.restart()
        held.retrieve("k")


def test_with_the_server_away_a_function_runs_uncached_and_that_is_logged(server, caplog):
    runs = []
    cached = ObjectStore(server.url, reconnect=Reconnect()).cached(lambda: runs.append(1))
    server.stop()
    assert (cached(), cached(), len(runs)) == (None, None, 2)
    assert caplog.text.count("runs uncached") == 1
    with pytest.raises(StoreNotAvailable):
        ObjectStore(server.url).cached(lambda: 1).invalidate()
    server.start()
    assert (cached(), cached(), len(runs)) == (None, None, 3)


def test_a_fill_that_outlives_the_server_still_returns(server):
    assert ObjectStore(server.url).cached(lambda: server.stop() or "answer", name="f")() == "answer"


def test_a_sentinel_client_follows_the_primary(server):
    class Scripted(Sentinel):
        def discover_master(self, service_name):
            return "127.0.0.1", ports[-1]

    ports = [server.port]
    store = ObjectStore(Scripted([]).master_for("main"), "s", persistent=True)
    store.store("old", 1)
    with respstore.Server() as promoted:
        server.stop()
        ports.append(promoted.port)
        store.store("new", 1, fail_if_present=True)
        assert ObjectStore(promoted.url, "s").retrieve_all_keys() == ["new"]


def test_a_client_rides_out_the_killing_of_a_server_process(tmp_path, threads):
    with ServerProcess(tmp_path) as process:
        store = ObjectStore(process.url, "s", persistent=True, reconnect=Reconnect(SOON_S))
        store.store("k", 1)
        process.kill()
        call = threads.submit(store.retrieve, "k")
        process.start()
        assert call.result(60) == 1


def test_a_write_that_a_demoted_primary_refused_is_sent_again(server, store):
    store.store("k", 1)
    with server.faults.fail("OS.REMOVE", times=2, error="READONLY no longer the primary"):
        ObjectStore(server.url, "s", reconnect=Reconnect(SOON_S)).remove("k")
    assert not store.contains("k")


def test_a_write_that_too_few_replicas_confirm_raises(server, store, plain, threads):
    server.clock.freeze()
    client = watched_client(server.port)
    careful = ObjectStore(client, "s", replicas=1)
    call = threads.submit(careful.store, "k", 1)
    wait_for_blocked(plain, 1)
    server.clock.advance(5)
    with pytest.raises(NotReplicated, match="0 of 1 replicas"):
        call.result(60)
    (writer, write), (waiter, wait) = client.sent[-2:]
    assert (write, wait, writer) == (b"OS.STORE", b"WAIT", waiter)
    assert careful.retrieve("k") == 1


def test_a_confirmed_write_is_on_the_replica(server, plain):
    with respstore.Server(replicaof=f"127.0.0.1 {server.port}") as replica:
        wait_until(lambda: plain.info("replication").get("slave0", {}).get("state") == "online")
        store = ObjectStore(server.url, "s", persistent=True, replicas=1)
        copy = ObjectStore(replica.url, "s")
        for number in range(20):
            store.store("k", number)
            assert copy.retrieve("k") == number
        with pytest.raises(StoreNotAvailable, match="read only"):
            copy.remove("k")


@pytest.mark.parametrize("method", ["send_command", "send_packed_command", "read_response"])
def test_a_mock_of_the_connections_method_takes_effect(server, method):
    store = ObjectStore(server.url)
    assert not store.contains("k")
    with mock.patch.object(redis.Connection, method, side_effect=KeyError), pytest.raises(KeyError):
        store.contains("k")


def test_a_write_does_not_take_a_stray_reply_for_its_own():
    with respstore.Server() as server, ObjectStore(server.url) as store:
        store.store("k", 1)
        [connection] = store._store._courier.driver.local().idle
        # As if it had come in one packet with the last reply.
        connection.respstore_wire.reader.feed(b"-ERR stray\r\n")
        store.remove("k")
        assert not store.contains("k")
