"""A server has no socket or thread until it needs one, and goes away when nothing needs it."""

import asyncio
import gc
import os
import selectors
import socket
import threading
import time
import weakref

import freezegun
import pytest
import redis

import respstore
from tests.support.processes import wait_until
from tests.support.systems import needs_unix
from tests.support.wire import Connection


def resources():
    return threading.active_count(), len(os.listdir("/dev/fd"))


def no_more_than(before):
    return all(now <= then for now, then in zip(resources(), before, strict=True))


def test_commands_timers_and_controls_need_neither(monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    monkeypatch.setattr(threading, "Thread", None)
    with respstore.Server(notify_keyspace_events="Ex") as server:
        client = server.client()
        assert client.blpop("q", 0.01) is None
        with client.pubsub() as subscriber:
            subscriber.subscribe("__keyevent@0__:expired")
            subscriber.get_message(timeout=30)
            client.set("k", 1, px=10)
            assert subscriber.get_message(timeout=30)["data"] == b"k"
            client.set("polled", 1, px=10)
            wait_until(subscriber.get_message)
        server.faults.delay(seconds=0.01, times=1)
        assert client.execute_command("TEST.CLOCK", "ADVANCE", 1000)
        assert client.incr("n") == 1
        server.reset()
        assert client.incr("n") == 1


@needs_unix
def test_an_async_wait_has_a_thread_only_while_it_lasts(server):
    async def main():
        client = server.async_client()
        assert await client.blpop("q", 0.01) is None
        server.faults.delay(seconds=0.01, times=1)
        assert await client.incr("n") == 1

    before = resources()
    asyncio.run(main())
    wait_until(lambda: no_more_than(before))


def test_a_client_that_waits_from_before_the_thread_is_served(server, threads):
    popped = threads.submit(server.client().blpop, "q")
    server.wait_for_blocked()
    with Connection(server.port) as connection:
        connection("RPUSH q x")
        assert connection("TEST.RESET") == "OK"
    assert popped.result(30)[1] == b"x"
    with Connection(server.port) as connection:
        assert connection("DBSIZE") == 0


def test_a_server_that_is_down_or_stopped_has_an_address_but_no_listener():
    down, stopped = respstore.Server(), respstore.Server()
    down.faults.down()
    stopped.stop()
    for server, revive in ((down, down.faults.up), (stopped, stopped.start)):
        with pytest.raises(ConnectionRefusedError):
            Connection(server.port)
        revive()
        with server, Connection(server.port) as connection:
            assert connection("PING") == "PONG"


@needs_unix
@pytest.mark.parametrize("listens", [False, True])
def test_an_unreferenced_server_is_collected(listens):
    before = resources()
    server = respstore.Server()
    client = server.client()
    client.set("k", server.url if listens else "v")
    engine = weakref.ref(server._embedded._runtime)
    del server
    gc.collect()
    assert client.exists("k")
    del client
    wait_until(lambda: gc.collect() >= 0 and engine() is None and no_more_than(before))


@needs_unix
def test_it_lasts_while_a_client_is_connected():
    before = resources()
    server = respstore.Server()
    with Connection(server.port) as connection:
        assert connection("INCR n") == 1
        del server
        gc.collect()
        assert connection("BLPOP q 0.2") is None
    wait_until(lambda: no_more_than(before))


def test_resets_under_select(monkeypatch):
    monkeypatch.setattr(selectors, "DefaultSelector", selectors.SelectSelector)
    with respstore.Server() as server:
        for _ in range(100):
            with Connection(server.port) as connection:
                assert connection("INCR n") == 1
                server.reset()


def test_each_worker_gets_a_server_for_as_long_as_its_connection(server):
    server.reset(databases=2, requirepass="secret")
    asker = server.client(single_connection_client=True)
    urls = [asker.execute_command("TEST.SERVER").decode() for _ in range(2)]
    first, second = map(redis.from_url, urls)
    assert [each.set("k", 1, nx=True, ex=100) for each in (first, second, asker)] == [True] * 3
    assert first.config_get("databases") == {"databases": "2"}
    first.execute_command("TEST.CLOCK", "ADVANCE", 101_000)
    asker.execute_command("TEST.RESET")
    assert (first.get("k"), second.get("k")) == (None, b"1")
    asker.close()
    with pytest.raises(redis.ConnectionError):
        second.ping()


def test_time_is_followed_for_every_client_and_waits_still_end():
    async def wait():
        return await server.async_client(socket_timeout=None).blpop("q", 0.01)

    with respstore.Server(follow_time=True) as server, freezegun.freeze_time("2001-01-01") as time_:
        client = server.client()
        client.set("k", 1, ex=100)
        assert asyncio.run(wait()) is None
        assert client.blpop("q", 0.01) is None
        time_.tick(40)
        with Connection(server.port) as connection:
            assert connection("PTTL k") == 60_000
            assert connection("BLPOP q 0.01") is None
        server.clock.advance(10)
        assert (client.ttl("k"), server.clock.time()) == (50, time.time() + 10)


def test_a_jump_forward_ends_a_wait(threads):
    with respstore.Server(follow_time=True) as server, freezegun.freeze_time("2001-01-01") as time_:
        popped = threads.submit(server.client(socket_timeout=None).blpop, "q", 1000)
        server.wait_for_blocked()
        time_.tick(1001)
        assert popped.result(30) is None


def test_by_default_mocked_time_is_not_followed(server):
    with freezegun.freeze_time("2001-01-01"):
        assert server.clock.now().year > 2001
