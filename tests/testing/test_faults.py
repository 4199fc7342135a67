import contextlib

import pytest
import redis

from tests.support.processes import wait_until
from tests.support.wire import Connection


def test_a_failure_strikes_matching_commands_so_many_times(server, connect):
    client = connect()
    fault = server.faults.fail("set", key="user:*", times=2, error="READONLY not now")
    assert client.set("other", 1)
    assert client.get("user:1") is None
    for _ in range(2):
        with pytest.raises(redis.ReadOnlyError, match="not now"):
            client.set("user:1", 1)
    assert client.set("user:1", 1, nx=True)
    assert fault.hits == 2


def test_a_block_ends_its_fault_and_spares_the_handshake(server, connect):
    client = connect(db=1, client_name="me")
    with server.faults.fail() as fault, pytest.raises(redis.ResponseError, match="injected"):
        client.get("k")
    assert (fault.hits, client.get("k")) == (1, None)


def test_a_subcommand_can_be_named(server):
    client = server.client()
    server.faults.fail("CLIENT LIST")
    assert client.client_id()
    with pytest.raises(redis.ResponseError):
        client.client_list()


def test_a_fault_that_could_never_strike_is_refused(server):
    with pytest.raises(ValueError, match="no command 'GTE'"):
        server.faults.fail("GTE")
    with pytest.raises(ValueError, match="times"):
        server.faults.fail(times=0)


@pytest.mark.parametrize(("when", "left"), [("before", None), ("after", b"1")])
def test_a_connection_is_lost_before_or_after_the_effect(server, connect, when, left):
    client = connect()
    server.faults.disconnect("INCRBY", when=when, times=1)
    with pytest.raises(redis.ConnectionError):
        client.incr("n")
    assert client.get("n") == left


def test_a_lost_connection_gets_the_replies_before_and_runs_nothing_after(server):
    server.faults.disconnect("EXEC", when="after")
    with Connection(server.port) as connection:
        connection.socket.sendall(b"MULTI\r\nINCR n\r\nEXEC\r\nINCR n\r\n")
        assert connection.stream.read() == b"+OK\r\n+QUEUED\r\n"
    assert server.client().get("n") == b"1"


def test_a_blocked_command_loses_its_connection_when_served(server, connect, threads):
    server.faults.disconnect("BLPOP", when="after")
    popped = threads.submit(connect().blpop, "q")
    server.wait_for_blocked()
    server.client().rpush("q", "lost")
    assert isinstance(popped.exception(), redis.ConnectionError)
    assert server.client().llen("q") == 0


def test_a_late_reply_waits_for_the_clock_and_keeps_its_place(server):
    server.clock.freeze()
    server.faults.delay("INCR", seconds=60)
    with Connection(server.port) as connection:
        connection.socket.sendall(b"PING\r\nINCR n\r\nSET done 1\r\n")
        assert connection.read() == "PONG"
        wait_until(lambda: server.client().get("done"))
        server.clock.advance(59)
        connection.socket.setblocking(False)
        with pytest.raises(BlockingIOError):
            connection.socket.recv(1)
        connection.socket.settimeout(30)
        server.clock.advance(1)
        assert [connection.read(), connection.read(), connection("PING")] == [1, "OK", "PONG"]


def test_a_late_reply_comes_by_itself_or_too_late(server, connect):
    with server.faults.delay(seconds=0.01):
        assert connect().incr("n") == 1
    client = connect(socket_timeout=0.3)
    server.faults.delay("INCRBY", seconds=60)
    with pytest.raises(redis.TimeoutError):
        client.incr("n")
    assert connect().get("n") == b"2"


def test_an_outage_keeps_the_data(server, connect):
    client = connect()
    client.set("k", "v")
    with server.faults.down():
        for _ in range(2):
            with pytest.raises(redis.ConnectionError):
                client.get("k")
    assert client.get("k") == b"v"


def test_faults_by_commands(server):
    def is_up():
        with contextlib.suppress(OSError), Connection(server.port) as again:
            return again("GET n") == b"1"

    with Connection(server.port) as connection:
        assert connection("TEST.FAULT FAIL 'OOM no room' COMMAND incr KEY n* TIMES 1") == "OK"
        assert [connection("INCR n"), connection("INCR n")] == ["OOM no room", 1]
        assert connection("TEST.FAULT FAIL ERR COMMAND nothing").startswith("ERR")
        assert connection("TEST.FAULT DELAY 1 TIMES") == "ERR syntax error"
        assert connection("TEST.FAULT DISCONNECT BEFORE") == "OK"
        assert connection("TEST.FAULT CLEAR") == "OK"
        assert connection("PING") == "PONG"
        assert connection("TEST.FAULT DOWN 20") == "OK"
        assert connection.stream.read() == b""
    wait_until(is_up)
