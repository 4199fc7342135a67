import contextlib
import errno
import socket
import struct

import pytest

import respstore
from respstore.server.net import clients
from tests.support.processes import ServerProcess, free_port, wait_until
from tests.support.wire import Connection

MEGABYTE = b"x" * (1 << 20)


@pytest.fixture
def server():
    with respstore.Server() as server:
        yield server


@pytest.fixture(scope="module")
def standalone(tmp_path_factory):
    with ServerProcess(tmp_path_factory.mktemp("server"), "--save", "") as server:
        with server.connect() as connection:
            connection("SET", "big", MEGABYTE)
        yield server


def client_count(connection):
    return connection("CLIENT LIST").count(b"\n")


def test_a_huge_pipeline_sent_before_reading_is_served(standalone):
    word = b"x" * 10_000
    with standalone.connect() as connection:
        connection.socket.sendall(b"ECHO %s\r\n" % word * 3000)
        connection.socket.shutdown(socket.SHUT_WR)
        assert connection.stream.read() == b"$10000\r\n%s\r\n" % word * 3000


def test_a_client_that_never_reads_is_cut_off(standalone):
    with standalone.connect() as admin, standalone.connect() as deaf:
        admin("CONFIG SET client-output-buffer-limit 'normal 8mb 0 0'")
        deaf.socket.sendall(b"GET big\r\n" * 100)
        wait_until(lambda: b"output_buffer_limit_disconnections:1" in admin("INFO stats"))
        admin("CONFIG SET client-output-buffer-limit 'normal 1gb 0 0'")
        assert client_count(admin) == 1


def test_abrupt_disconnections_leave_nothing(standalone):
    for request in (b"", b"*2\r\n$3\r\nGET", b"BLPOP q 0\r\n", b"GET big\r\n" * 20) * 10:
        with standalone.connect() as connection:
            connection.socket.setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
            )
            connection.socket.sendall(request)
    with standalone.connect() as admin:
        wait_until(lambda: client_count(admin) == 1)
    assert "Traceback" not in standalone.output()


def test_a_closed_session_whose_replies_are_never_read_is_dropped(server):
    server.client().set("big", MEGABYTE)
    with Connection(server.port) as deaf:
        deaf.socket.sendall(b"GET big\r\n" * 40 + b"QUIT\r\n")
        wait_until(lambda: server.commands.named("quit"))
        for _ in range(20):
            server.clock.advance(clients.LINGER_MS / 1000)
        assert len(deaf.stream.read()) < 40 << 20


def test_idle_clients_are_closed_unless_they_wait(server):
    server.reset(timeout=100)
    with contextlib.ExitStack() as stack:
        idle, blocked, subscribed = [stack.enter_context(Connection(server.port)) for _ in range(3)]
        blocked.send("BLPOP q 0")
        subscribed("SUBSCRIBE news")
        server.wait_for_blocked()
        server.clock.advance(60)
        assert idle("PING") == "PONG"
        server.clock.advance(102)
        assert idle.stream.read() == b""
        assert len(server.client().client_list()) == 3


def test_maxclients(server):
    server.reset(maxclients=1)
    with Connection(server.port) as first:
        first("PING")
        with Connection(server.port) as second:
            assert second.read() == "ERR max number of clients reached"
        assert b"rejected_connections:1" in first("INFO stats")


def test_protected_mode_keeps_other_hosts_out_until_there_is_a_password(server, monkeypatch):
    monkeypatch.setattr(clients, "is_loopback", lambda address: False)
    with Connection(server.port) as stranger:
        assert stranger.read().startswith("DENIED")
    for directives in ({"requirepass": "secret"}, {"protected_mode": False}):
        server.reset(**directives)
        with Connection(server.port) as stranger:
            assert stranger("QUIT") == "OK"


def test_the_port_can_change_and_a_taken_one_changes_nothing(server):
    port = free_port()
    with Connection(server.port) as admin, socket.create_server(("127.0.0.1", 0)) as taken:
        assert admin("CONFIG", "SET", "port", port) == "OK"
        refusal = admin("CONFIG", "SET", "port", taken.getsockname()[1])
        assert "Unable to listen on this port" in refusal
        with Connection(port) as connection:
            assert connection("PING") == "PONG"
        with pytest.raises(ConnectionRefusedError):
            Connection(server.port)


def test_an_address_that_the_machine_lacks_is_skipped_only_with_a_dash(server, monkeypatch):
    def create_server(address, real=socket.create_server, **options):
        if address[0] != "127.0.0.1":
            raise OSError(errno.EADDRNOTAVAIL, "no such address here")
        return real(address, **options)

    monkeypatch.setattr(socket, "create_server", create_server)
    with Connection(server.port) as admin:
        assert admin("CONFIG SET bind '127.0.0.1 -::1'") == "OK"
        assert "Failed to bind" in admin("CONFIG SET bind ::1")
    with Connection(server.port) as connection:
        assert connection("PING") == "PONG"
