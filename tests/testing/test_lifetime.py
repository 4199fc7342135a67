import asyncio
import gc
import logging
import os
import signal
import subprocess
import sys
import threading

import pytest
import redis

import respstore
from tests.support.processes import CHILD_ENVIRONMENT
from tests.support.systems import needs_unix
from tests.support.wire import Connection


def state_of_the_process():
    return (
        [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)],
        (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        (list(logging.root.handlers), logging.root.level),
        os.getcwd(),
    )


@needs_unix
def test_many_starts_leave_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gc.collect()
    before = state_of_the_process()
    # Those of a server that an earlier test let go of may end meanwhile.
    threads, descriptors = set(threading.enumerate()), len(os.listdir("/dev/fd"))
    for _ in range(100):
        with respstore.Server() as server, Connection(server.port) as connection:
            assert server.client().incr("n") == 1
            server.reset()
            assert server.client().incr("n") == 1
            with pytest.raises(ConnectionError):
                connection("PING")
    assert state_of_the_process() == before
    assert set(threading.enumerate()) <= threads and len(os.listdir("/dev/fd")) <= descriptors
    assert not os.listdir(tmp_path)


def test_a_thread_that_asks_for_the_port_while_another_opens_it_gets_a_listening_one(threads):
    def ping(server):
        with Connection(server.port) as connection:
            return connection("PING")

    for _ in range(30):
        with respstore.Server() as server:
            assert list(threads.map(ping, [server] * 8)) == ["PONG"] * 8


def test_importing_the_package_and_its_plugin_imports_no_more():
    code = "import sys, respstore.pytest_plugin; print(*sorted(sys.modules))"
    modules = subprocess.check_output([sys.executable, "-c", code], env=CHILD_ENVIRONMENT).split()
    assert [name for name in modules if name.startswith((b"respstore.", b"redis"))] == [
        b"respstore.pytest_plugin"
    ]


def test_every_public_name_can_be_imported():
    from respstore import client

    assert set(client.__all__) < set(respstore.__all__)
    assert all(getattr(respstore, name).__name__ == name for name in respstore.__all__)
    assert not hasattr(respstore, "nothing")


def test_it_starts_inside_a_running_loop():
    async def main():
        with respstore.Server() as server:
            return await server.async_client().incr("n")

    assert asyncio.run(main()) == 1


def test_a_restart_keeps_the_port_and_only_with_dir_the_data(tmp_path):
    for directives, kept in (({}, None), ({"dir": tmp_path / "new"}, b"v")):
        with respstore.Server(**directives) as server:
            client, port = server.client(), server.port
            client.set("k", "v")
            server.restart()
            assert (server.port, client.get("k")) == (port, kept)
            server.reset()
            server.restart()
            assert client.get("k") is None


def test_a_reset_undoes_everything(server):
    def state():
        requests = ("CONFIG GET *", "ACL LIST", "OS.LIST", "FUNCTION LIST", "DBSIZE")
        with Connection(server.port) as connection:
            return [connection(request) for request in requests]

    fresh = state()
    client = server.client()
    sha = client.script_load("return 1")
    client.function_load("#!lua name=f\nredis.register_function('f', function() end)")
    for request in ("SET k v", "OS.DEFINE s", "ACL SETUSER u", "CONFIG SET maxmemory 1gb"):
        client.execute_command(*request.split())
    client.client_pause(100_000)
    server.clock.freeze()
    server.faults.fail()
    server.faults.down()
    server.reset()
    assert not server.commands
    assert state() == fresh
    assert client.script_exists(sha) == [False]


def test_a_resets_directives_last_until_the_next(server):
    server.reset(requirepass="p@ss/word")
    assert server.client().ping()
    with redis.from_url(server.url) as client:
        assert client.ping()
    with Connection(server.port) as stranger:
        assert stranger("GET k").startswith("NOAUTH")
    server.reset()
    with Connection(server.port) as stranger:
        assert stranger("GET k") is None


def test_it_can_start_again_after_shutdown(server):
    with Connection(server.port) as connection, pytest.raises(ConnectionError):
        connection("SHUTDOWN")
    with pytest.raises(RuntimeError, match="shut down"):
        server.clock.advance(1)
    assert server.start().client().ping()


@pytest.mark.parametrize(
    ("directives", "complaint"),
    [
        ({"maxmemroy": 1}, "did you mean 'maxmemory'"),
        ({"appendonly": True}, "only if it is given `dir`"),
        ({"daemonize": True}, "no process of its own"),
        ({"store": "s nonsense 1"}, "store 's'"),
    ],
)
def test_a_bad_directive_is_named_and_leaves_no_thread(directives, complaint):
    before = threading.enumerate()
    with pytest.raises(respstore.ConfigError, match=complaint):
        respstore.Server(**directives)
    assert threading.enumerate() == before


def test_a_taken_port_or_folder_is_refused(tmp_path):
    with respstore.Server(dir=tmp_path) as server:
        with pytest.raises(respstore.ConfigError, match="already in use"):
            respstore.Server(port=server.port)
        with pytest.raises(respstore.DiskError, match="in use"):
            respstore.Server(dir=tmp_path)
        assert server.client().ping()


def test_a_snapshot_seeds_other_servers(server):
    client = server.client()
    client.rpush("list", "a", "b")
    client.execute_command("OS.DEFINE", "s")
    client.execute_command("OS.STORE", "s", "k", "v")
    snapshot = server.snapshot()
    with respstore.Server() as other:
        client = other.client()
        client.set("gone", 1)
        other.restore(snapshot)
        assert client.keys() == [b"list"]
        assert client.execute_command("OS.RETRIEVE", "s", "k") == b"v"


def test_a_damaged_snapshot_changes_nothing(server):
    server.client().set("k", "v")
    with pytest.raises(ValueError, match="snapshot"):
        server.restore(server.snapshot()[:-12])
    assert server.client().get("k") == b"v"


def test_a_seed_repeats_random_replies():
    def picks(seed):
        with respstore.Server(seed=seed) as server:
            client = server.client()
            client.sadd("s", *range(1000))
            return [client.spop("s") for _ in range(10)]

    assert picks(1) == picks(1) != picks(2)


def test_commands_are_recorded_without_passwords(server, connect):
    client = connect()
    client.set("k", b"\xff")
    client.config_set("masterauth", "secret")
    client.eval("return redis.call('GET', 'k')", 0)
    assert [each.name for each in server.commands] == ["SET", "CONFIG SET", "EVAL"]
    assert server.commands.named("set")[0].args == (b"k", b"\xff")
    assert "secret" not in repr(server.commands)
    server.commands.clear()
    assert list(server.commands) == []


def test_the_record_keeps_only_the_newest(server):
    with server.client().pipeline(transaction=False) as batch:
        for number in range(10_005):
            batch.echo(number)
        batch.execute()
    assert (len(server.commands), server.commands[0].args) == (10_000, (b"5",))
