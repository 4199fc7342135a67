import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.wire import Connection


@pytest.fixture(autouse=True)
def frozen(server):
    server.clock.freeze()


def test_a_ttl_ends_to_the_millisecond_and_is_announced(server):
    client = server.client()
    client.config_set("notify-keyspace-events", "Ex")
    client.set("k", "v", ex=timedelta(days=400))
    with client.pubsub() as subscriber:
        subscriber.subscribe("__keyevent@0__:expired")
        subscriber.get_message()
        server.clock.advance(timedelta(days=400, milliseconds=-1))
        assert (client.pttl("k"), subscriber.get_message()) == (1, None)
        server.clock.advance(0.002)
        assert subscriber.get_message()["data"] == b"k"


def test_more_keys_than_a_tick_takes_are_gone_on_return(server):
    client = server.client()
    client.eval("for i = 1, 5000 do redis.call('SET', i, i, 'EX', 1) end", 0)
    server.clock.advance(2)
    assert client.info("stats")["expired_keys"] == 5000


def test_a_blocked_client_times_out(server, connect, threads):
    popped = threads.submit(connect().blpop, "q", 3600)
    server.wait_for_blocked()
    server.clock.advance(3599.999)
    server.wait_for_blocked()
    server.clock.advance(0.001)
    assert popped.result() is None


def test_one_jump_ends_waits_and_leases_in_their_order(server):
    with Connection(server.port) as holder, Connection(server.port) as waiter:
        assert holder("OS.LOCK default k LEASE 5000")
        waiter.send("OS.LOCK default k WAIT 2000")
        server.wait_for_blocked()
        server.clock.advance(10)
        assert waiter.read().startswith("OS:LOCKED")


def test_time_stream_ids_and_lua_follow(server):
    client = server.client()
    moment = datetime(2001, 9, 9, 1, 46, 40, tzinfo=UTC)
    server.clock.set(moment)
    assert server.clock.now() == moment
    assert client.time() == (1_000_000_000, 0)
    assert client.xadd("s", {"a": 1}) == b"1000000000000-0"
    assert client.eval("return redis.call('TIME')[1]", 0) == b"1000000000"


def test_time_runs_on_from_where_it_stood(server):
    server.clock.advance(timedelta(days=1))
    server.clock.resume()
    assert server.client().blpop("q", 0.01) is None
    assert server.clock.time() - time.time() == pytest.approx(86400, abs=60)


@pytest.mark.parametrize("seconds", [-1, 1e18])
def test_impossible_times_are_refused(server, seconds):
    before = server.clock.time()
    with pytest.raises(ValueError, match="time"):
        server.clock.advance(seconds)
    assert server.clock.time() == before


def test_the_clock_by_commands(server):
    with Connection(server.port) as connection:
        for request in ("TEST.CLOCK SET 5000", "SET k v PX 10", "TEST.CLOCK ADVANCE 11", "DBSIZE"):
            connection.send(request)
        assert [connection.read() for _ in range(4)] == ["OK", "OK", "OK", 0]
        assert connection("TIME") == [b"5", b"11000"]
        assert connection("TEST.CLOCK SET -1").startswith("ERR the time must")
        assert connection("TEST.CLOCK RESUME") == "OK"
        assert connection("BLPOP q 0.01") is None


def test_a_reset_by_command_keeps_connections(server):
    with Connection(server.port) as connection:
        sha = connection("SCRIPT", "LOAD", "return 1")
        for request in ("SET k v", "OS.DEFINE s", "CONFIG SET maxmemory 1gb", "TEST.CLOCK SET 0"):
            assert not str(connection(request)).startswith("ERR")
        connection("TEST.FAULT FAIL ERR")
        assert connection("TEST.RESET") == "OK"
        assert connection("DBSIZE") == 0
        assert connection("SCRIPT", "EXISTS", sha) == [0]
        assert connection("CONFIG GET maxmemory")[1] == b"0"
        assert connection("OS.RETRIEVE s k").startswith("OS:STORE_NOT_AVAILABLE")
        assert int(connection("TIME")[0]) == pytest.approx(time.time(), abs=60)
