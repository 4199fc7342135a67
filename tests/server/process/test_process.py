import contextlib
import os
import re
import shutil
import signal
import socket
import stat
import subprocess

import pytest

from tests.support.processes import (
    CHILD_ENVIRONMENT,
    RESPSTORE,
    ServerProcess,
    free_port,
    wait_until,
)
from tests.support.systems import needs_unix
from tests.support.wire import Connection


def run(folder, *arguments):
    command = [*RESPSTORE, *map(str, arguments)]
    return subprocess.run(
        command, cwd=folder, env=CHILD_ENVIRONMENT, capture_output=True, text=True
    )


def try_to_connect(server):
    with contextlib.suppress(ConnectionError):
        return server.connect()


def test_the_version_reads_as_redis_servers_does(tmp_path):
    line = run(tmp_path, "--version").stdout
    assert re.fullmatch(r"Redis server v=8\.10\.0 .*respstore [\d.]+ \((pure|compiled)\)\n", line)


@needs_unix
@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--prot", 1], "did you mean 'port'"),
        (["--dir", "missing"], "dir: can't use 'missing'"),
        (["--logfile", "missing/log"], "Can't open the log file"),
        (["--port", 0], "not listen anywhere"),
        (["--port", "TAKEN"], "Address already in use"),
        (["--port", "TAKEN", "--daemonize", "yes"], "Address already in use"),
        (["--port", 0, "--tls-port", "TAKEN"], "TLS needs tls-cert-file"),
    ],
)
def test_a_failed_start_is_one_line(tmp_path, arguments, complaint):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = run(tmp_path, *[port if each == "TAKEN" else each for each in arguments])
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert complaint in result.stderr
    assert not os.listdir(tmp_path)


@needs_unix
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT, "SHUTDOWN"])
def test_it_stops_cleanly_and_saves(tmp_path, how):
    options = ("--appendonly", "no", "--pidfile", "pid", "--unixsocket", "socket")
    with ServerProcess(tmp_path, *options) as server, server.connect() as connection:
        connection("SET k v")
        assert int((tmp_path / "pid").read_text()) == server.process.pid
        if how == "SHUTDOWN":
            connection.socket.sendall(b"SHUTDOWN\r\nSET k late\r\n")
        else:
            server.process.send_signal(how)
        assert connection.stream.read() == b""
        assert server.process.wait() == 0
        assert not {"pid", "socket"} & set(os.listdir(tmp_path))
        for line in server.output().splitlines():
            assert re.match(r"\d+:M \d\d \w{3} \d{4} \d\d:\d\d:\d\d\.\d{3} [*#] ", line)
    with server, server.connect() as connection:
        assert connection("GET k") == b"v"


def test_a_waiting_write_does_not_run_once_the_shutdown_has_saved(tmp_path):
    server = ServerProcess(tmp_path, "--appendonly", "no")
    with server, server.connect() as holder, server.connect() as writer:
        holder("OS.LOCK default k BOUND")
        writer.send("SET k v")
        wait_until(lambda: b"blocked_clients:1" in holder("INFO clients"))
        holder.send("SHUTDOWN")
        assert writer.stream.read() == b""


def test_the_first_request_served_after_loading_finds_the_configured_stores(tmp_path):
    with ServerProcess(tmp_path, "--enable-debug-command", "yes") as server:
        with server.connect() as connection:
            connection("DEBUG POPULATE 50000")
            connection("SAVE")
        shutil.rmtree(tmp_path / "respstore-data")
    command = [*server.command, "--store", "declared"]
    with subprocess.Popen(command, cwd=tmp_path, env=CHILD_ENVIRONMENT) as process:
        try:
            with wait_until(lambda: try_to_connect(server)) as connection:
                while str(reply := connection("OS.RETRIEVEALLKEYS declared")).startswith("LOADING"):
                    pass
            assert reply == []
        finally:
            process.kill()


@needs_unix
def test_sigterm_ends_an_endless_script_and_keeps_none_of_it(tmp_path):
    with ServerProcess(tmp_path, "--busy-reply-threshold", 1) as server, server.connect() as runner:
        runner("SET k before")
        runner.send("EVAL", "redis.call('SET', 'k', 'half') while true do end", 0)
        wait_until(lambda: "Slow script" in server.output())
        with server.connect() as latecomer:
            assert latecomer("GET k").startswith("BUSY")
        server.process.terminate()
        assert server.process.wait() == 0
    with server, server.connect() as connection:
        assert connection("GET k") == b"before"


@needs_unix
def test_a_daemon_is_ready_when_its_parent_exits(tmp_path):
    port = free_port()
    options = (
        "--daemonize",
        "yes",
        "--pidfile",
        "pid",
        "--logfile",
        "log",
        "--loglevel",
        "verbose",
    )
    assert run(tmp_path, "--port", port, *options).returncode == 0
    try:
        with Connection(port) as connection:
            connection("EVAL", r"redis.log(redis.LOG_WARNING, 'a\n1:M forged\27')", 0)
    finally:
        os.kill(int((tmp_path / "pid").read_text()), signal.SIGTERM)
    wait_until(lambda: not (tmp_path / "pid").exists())
    log = (tmp_path / "log").read_text()
    assert " - Accepted 127.0.0.1:" in log
    assert "\n1:M forged" not in log
    assert "\x1b" not in log


@needs_unix
def test_a_unix_socket_replaces_a_dead_one_but_not_a_live_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = ("--save", "", "--unixsocket", "socket", "--unixsocketperm", 600)
    with ServerProcess(tmp_path, *options):
        assert "in use" in run(tmp_path, "--port", 0, *options).stderr
    with ServerProcess(tmp_path, *options), socket.socket(socket.AF_UNIX) as link:
        assert stat.S_IMODE(os.stat("socket").st_mode) == 0o600
        link.connect("socket")
        link.sendall(b"CLIENT INFO\r\n")
        assert b"socket:0 " in link.recv(1000)


@needs_unix
def test_maxclients_fits_the_limit_on_open_files(tmp_path):
    limited = ["sh", "-c", 'ulimit -n 100 && exec "$@"', "sh", *RESPSTORE]
    with ServerProcess(tmp_path, command=limited) as server, server.connect() as connection:
        assert connection("CONFIG GET maxclients")[1] == b"68"
        assert connection("CONFIG SET maxclients 69").endswith("try with 68")
        assert connection("TEST.RESET").startswith("ERR unknown command")


def test_a_half_closed_client_gets_replies_held_for_the_disk(tmp_path):
    with ServerProcess(tmp_path) as server, server.connect() as connection:
        connection.socket.sendall(b"INCR n\r\nINCR n\r\nBLPOP q 0\r\n")
        connection.socket.shutdown(socket.SHUT_WR)
        assert connection.stream.read() == b":1\r\n:2\r\n"
