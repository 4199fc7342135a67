"""The test kit keeps away from other servers, and from files that no test made."""

import asyncio
import subprocess
import sys

import pytest
import redis
import redis.asyncio
import redis.sentinel

import respstore
from tests.support.processes import CHILD_ENVIRONMENT, RESPSTORE, ServerProcess
from tests.support.systems import IS_UNIX
from tests.support.wire import Connection


@pytest.fixture(scope="module")
def bystander(tmp_path_factory):
    """Stands for a real server. Only the connections of its own tests may ever reach it."""
    if not IS_UNIX:
        pytest.skip("it listens on a Unix socket too")
    folder = tmp_path_factory.mktemp("real")
    with ServerProcess(folder, "--unixsocket", folder / "s") as process:
        process.path = str(folder / "s")
        yield process


@pytest.fixture
def real(bystander):
    with Connection(bystander.port) as connection:
        connection("SET precious 1")
        connection("CONFIG RESETSTAT")
        yield bystander
        assert "total_connections_received:0" in str(connection("INFO stats"))
        assert connection("EXISTS precious") == 1


def addresses(library, real):
    sentinel = library.sentinel.Sentinel([("127.0.0.1", real.port)])
    return [
        {"host": "127.0.0.1", "port": real.port},
        {"port": real.port, "ssl": True, "ssl_cert_reqs": "none"},
        {"unix_socket_path": real.path},
        {"connection_pool": library.ConnectionPool(host="127.0.0.1", port=real.port)},
        {"connection_pool": library.BlockingConnectionPool.from_url(f"unix://{real.path}")},
        {"connection_pool": sentinel.master_for("main").connection_pool},
    ]


def test_a_client_reaches_its_server_whatever_address_it_gets(server, real):
    for count, options in enumerate(addresses(redis, real), 1):
        assert server.client(**options).incr("n") == count
    assert server.client(port=real.port, single_connection_client=True).flushall()


def test_so_does_an_async_client(server, real):
    async def main():
        for count, options in enumerate(addresses(redis.asyncio, real), 1):
            assert await server.async_client(**options).incr("n") == count

    asyncio.run(main())


def test_a_foreign_pool_still_gives_its_other_options(server, real):
    pool = redis.ConnectionPool(port=real.port, db=3, decode_responses=True)
    server.client(db=3).set("k", "v")
    assert server.client(connection_pool=pool).get("k") == "v"
    assert pool.connection_class is redis.Connection


def test_the_connection_classes_refuse_other_addresses(server, real):
    url = f"redis://127.0.0.1:{real.port}"
    for attempt in (
        redis.from_url(url, connection_class=respstore.InProcessConnection).flushall,
        server.client().from_url(url).flushall,
        lambda: asyncio.run(server.async_client().from_url(url).flushall()),
    ):
        with pytest.raises(redis.ConnectionError, match="of this process"):
            attempt()


def test_a_stopped_servers_client_does_not_reach_the_ports_next_owner():
    with respstore.Server() as first:
        client, port = first.client(retry=None), first.port
    with respstore.Server(port=port), pytest.raises(redis.ConnectionError):
        client.flushall()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(params=["log", "dump"])
def folder(request, tmp_path):
    """A stopped server's folder, which holds the key `precious`."""
    options = ("--appendonly", "no") if request.param == "dump" else ()
    with ServerProcess(tmp_path, *options) as process, Connection(process.port) as connection:
        connection("SET precious 1")
        connection("SAVE")
    return tmp_path


def test_the_patch_serves_real_data_from_a_copy(folder):
    before = contents(folder)
    with respstore.patch(dir=folder) as server:
        client = server.client()
        assert client.incr("precious") == 2
        server.restart()
        assert client.get("precious") == b"2"
        client.execute_command("TEST.RESET")
        client.set("k", 1)
        server.reset()
        assert client.dbsize() == 0
    assert contents(folder) == before


@pytest.mark.parametrize("has_test_commands", [True, False])
def test_a_server_keeps_its_writes_in_a_real_folder_but_cannot_reset_it(folder, has_test_commands):
    with respstore.Server(dir=folder, enable_test_commands=has_test_commands) as server:
        server.client().incr("precious")
        with pytest.raises(redis.ResponseError):
            server.client().execute_command("TEST.RESET")
        for control in (server.reset, lambda: server.restore(server.snapshot())):
            with pytest.raises(respstore.ConfigError, match="no test server made"):
                control()
    with respstore.Server(dir=folder) as server:
        assert server.client().get("precious") == b"2"


def test_a_standalone_server_refuses_to_reset_real_data(folder):
    with (
        ServerProcess(folder, "--enable-test-commands", "yes") as process,
        Connection(process.port) as connection,
    ):
        assert "no test server made" in connection("TEST.RESET")
        assert connection("EXISTS precious") == 1


def test_a_tests_folder_becomes_real_once_a_real_server_has_used_it(tmp_path):
    for count in (1, 2):
        with respstore.Server(dir=tmp_path) as server:
            assert server.client().incr("n") == count
    with ServerProcess(tmp_path) as process, Connection(process.port) as connection:
        assert connection("INCR n") == 3
    for _ in range(2):
        with respstore.Server(dir=tmp_path) as server:
            assert server.client().get("n") == b"3"
            server.stop()
            with pytest.raises(respstore.ConfigError, match="no test server made"):
                server.reset()


VANDAL = """
import os, redis
client = redis.from_url(os.environ["REDIS_URL"])
print(client.dbsize(), client.role()[0].decode(), client.config_get("databases")["databases"])
for request in ("ACL SETUSER intruder", "ACL SAVE", "CONFIG REWRITE", "TEST.RESET", "SAVE"):
    try:
        client.execute_command(*request.split())
    except redis.ResponseError:
        pass
"""


@pytest.mark.parametrize(
    ("options", "seen"),
    [
        (["real.conf"], "0 master 3"),
        (["--include", "real.conf"], "0 master 3"),
        (["--dir", "."], "1 master 16"),
    ],
)
def test_run_leaves_a_real_servers_files_and_primary_alone(folder, real, options, seen):
    (folder / "users.acl").write_text("user default on nopass ~* &* +@all\n")
    (folder / "real.conf").write_text(
        f"dir {folder}\nreplicaof 127.0.0.1 {real.port}\naclfile users.acl\nlogfile real.log\n"
        "daemonize yes\npidfile real.pid\ndatabases 3\n"
    )
    before = contents(folder)
    command = [*RESPSTORE, "run", *options, "--", sys.executable, "-c", VANDAL]
    output = subprocess.check_output(command, cwd=folder, env=CHILD_ENVIRONMENT, text=True)
    assert output.strip() == seen
    assert contents(folder) == before


def test_more_clients_of_a_clients_class_keep_away_too(server, real):
    for library, kind in (
        (redis, type(server.client())),
        (redis.asyncio, type(server.async_client())),
    ):
        pool = library.ConnectionPool(host="127.0.0.1", port=real.port)
        for client in (
            kind("127.0.0.1", real.port),
            kind.from_pool(pool),
            kind(connection_pool=pool),
        ):
            with pytest.raises(redis.ConnectionError, match="of this process"):
                asyncio.run(client.flushall())
    server.client(db=2).set("k", "v")
    assert server.client().from_url(f"{server.url}/2").get("k") == b"v"
