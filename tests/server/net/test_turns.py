"""A client with much to run takes turns with the others. Order is asserted, never time."""

import contextlib
import socket
import struct
import threading

import pytest

import respstore
from respstore.server.replication.inflow import Inflow
from tests.support.processes import ServerProcess, wait_until
from tests.support.rig import RigClient
from tests.support.wire import Connection, info, split_replies, stream_of

# Each takes more than a share of time.
SLOW = "DEBUG SLEEP 0.003"
ARGUMENTS = ("--save", "", "--appendonly", "no", "--enable-debug-command", "yes")


@pytest.fixture(scope="module", params=["standalone", "embedded"])
def port(request, tmp_path_factory):
    if request.param == "embedded":
        server = respstore.Server(enable_debug_command="yes")
    else:
        server = ServerProcess(tmp_path_factory.mktemp("server"), *ARGUMENTS)
    with server:
        yield server.port


@pytest.fixture
def other(port):
    with Connection(port) as connection:
        connection("FLUSHALL")
        yield connection


@pytest.fixture
def busy(port):
    with Connection(port) as connection:
        yield connection


def counting(steps):
    return stream_of(*["INCR n", SLOW] * steps)


def test_another_client_is_served_within_a_pipeline(busy, other):
    busy.socket.sendall(counting(1000))
    assert busy.read() == 1
    assert int(other("GET n")) < 1000
    assert other("CLIENT KILL TYPE normal") == 1


def test_a_client_that_resumes_after_a_wait_takes_turns(busy, other):
    busy.socket.sendall(stream_of("BLPOP q 0") + counting(1000))
    wait_until(lambda: info(other)["blocked_clients"] == "1")
    other("RPUSH q go")
    assert int(other("GET n") or 0) < 1000
    assert other("CLIENT KILL TYPE normal") == 1


def test_timers_run_within_a_pipeline(busy, other):
    other.send("BLPOP nothing 0.05")
    other.send("GET n")
    busy.socket.sendall(counting(1000))
    assert other.read() is None
    assert int(other.read() or 0) < 1000
    assert other("CLIENT KILL TYPE normal") == 1


def test_a_client_that_is_behind_is_not_read(busy, other):
    def flood():
        with contextlib.suppress(OSError):
            busy.socket.sendall(counting(1) * 400_000)

    read_before = int(info(other)["total_net_input_bytes"])
    flooding = threading.Thread(target=flood)
    flooding.start()
    wait_until(lambda: int(other("GET n") or 0) > 50)
    assert int(info(other)["total_net_input_bytes"]) - read_before < 1 << 20
    other("CLIENT KILL TYPE normal")
    with contextlib.suppress(OSError):
        busy.socket.shutdown(socket.SHUT_RDWR)
    flooding.join()


def test_a_client_that_has_finished_sending_gets_every_reply_in_order(busy, other):
    busy.socket.sendall(counting(30))
    busy.socket.shutdown(socket.SHUT_WR)
    assert split_replies(busy.stream.read())[::2] == [b":%d\r\n" % n for n in range(1, 31)]


def test_requests_that_were_read_run_though_their_client_is_gone(busy, other):
    busy.socket.sendall(counting(40))
    busy.read()
    busy.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    busy.close()
    wait_until(lambda: other("GET n") == b"40")
    wait_until(lambda: info(other)["connected_clients"] == "1")


def test_a_client_that_is_behind_can_kill_a_script(busy, other):
    other("CONFIG SET busy-reply-threshold 10")
    busy.socket.sendall(counting(1000) + stream_of("SCRIPT KILL"))
    busy.read()
    assert "killed" in other("EVAL", "while true do end", 0)


def test_a_link_that_cannot_wait_runs_to_the_end(rig):
    rig.engine.instance.config.enable_debug_command = "yes"
    client = rig.connect()
    client.write(counting(12))
    assert len(split_replies(bytes(client.received))) == 24


def test_a_primarys_stream_is_applied_in_shares(rig):
    inflow = Inflow(rig.engine.replayer(RigClient(rig).session))
    stream = stream_of("MULTI", "INCR n", "INCR n", "EXEC") * 10_000
    shares = [inflow.apply(stream)]
    while inflow.is_behind:
        assert rig.connect()("GET n") in (None, b"%d" % (2 * b"".join(shares).count(b"EXEC")))
        shares.append(inflow.apply(b""))
    assert len(shares) > 1
    assert b"".join(shares) == stream
