"""Persistent named stores survive a kill under settings that let the numbered databases go."""

from random import Random

import pytest

from tests.server.disk.support import DiskRig, contents
from tests.server.replication.conftest import fleet  # noqa: F401
from tests.support.processes import ServerProcess
from tests.support.wire import Error

STOCK = {"appendonly": "no", "appendfsync": "everysec"}
NO_DISK = {"save": "", "appendonly": "no"}
SYNCED = {"save": "", "appendfsync": "always"}


def killed_and_restarted(server, folder, settings):
    server.kill()
    return DiskRig(folder, **settings)


def durable(server, name):
    info = server("OS.INFO", name)
    return info[info.index(b"durable") + 1]


@pytest.mark.parametrize("settings", [STOCK, SYNCED, {"save": "", "appendfsync": "everysec"}])
def test_a_store_is_kept_and_a_database_is_not(tmp_path, settings):
    server = DiskRig(tmp_path, **settings)
    server("OS.DEFINE kept")
    server("OS.STORE kept k v")
    server("SET plain v")
    assert (durable(server, "kept"), durable(server, "default")) == (1, 0)
    assert server.info("aof_enabled") == 0
    with killed_and_restarted(server, tmp_path, settings) as server:
        assert (server("OS.RETRIEVE kept k"), server("GET plain")) == (b"v", None)


def test_a_real_process_keeps_a_configured_store(tmp_path):
    options = ["--appendonly", "no", "--store", "kept"]
    for count in range(3):
        with ServerProcess(tmp_path, *options) as server, server.connect() as send:
            assert len(send("OS.RETRIEVEALLKEYS kept")) == count
            assert send("INCR plain") == 1
            assert send(f"OS.STORE kept {count} v") == "OK"
            server.process.kill()


@pytest.mark.parametrize("settings", [NO_DISK, {"save": ""}, STOCK | {"save": ""}])
def test_a_server_that_was_asked_for_no_disk_touches_none(tmp_path, settings):
    with DiskRig(tmp_path, store="declared", **settings) as server:
        server("OS.DEFINE defined")
        server("OS.STORE defined k v")
        assert durable(server, "defined") == 0
    assert not list(tmp_path.iterdir())


def test_persistent_yes_asks_for_the_disk_for_the_stores_alone(tmp_path):
    server = DiskRig(tmp_path, **NO_DISK)
    server("SET plain never-on-disk")
    server("OS.DEFINE kept persistent yes")
    server("OS.STORE kept k v")
    server("SET later never-on-disk")
    server("BGREWRITEAOF")
    assert b"never-on-disk" not in b"".join(contents(tmp_path).values())
    with killed_and_restarted(server, tmp_path, NO_DISK) as server:
        assert (server("OS.RETRIEVE kept k"), server("DBSIZE")) == (b"v", 0)


@pytest.mark.parametrize("fields", ["max-entries 5 persistent yes", "persistent yes KEEP"])
def test_persistent_yes_asks_for_the_disk_for_a_store_that_exists(tmp_path, fields):
    server = DiskRig(tmp_path, **NO_DISK)
    server("OS.DEFINE kept max-entries 5")
    server("OS.STORE kept k v")
    assert server(f"OS.DEFINE kept {fields}") == b"kept"
    with killed_and_restarted(server, tmp_path, NO_DISK) as server:
        assert server("OS.RETRIEVE kept k") == b"v"
        assert server("OS.DEFINE kept max-entries 5") == b"kept"


def test_databases_come_back_as_they_were_saved(tmp_path):
    server = DiskRig(tmp_path, store="kept", **STOCK)
    for request in [
        "SET plain saved",
        "SAVE",
        "SET plain later",
        "SWAPDB 0 1",
        "OS.STORE kept k v",
    ]:
        assert server(request) == "OK"
    with killed_and_restarted(server, tmp_path, STOCK) as server:
        assert (server("GET plain"), server("OS.RETRIEVE kept k")) == (b"saved", b"v")
        server("SET plain at-shutdown")
    backup = tmp_path / "backup"
    backup.mkdir()
    (backup / "dump.rdb").write_bytes((tmp_path / "dump.rdb").read_bytes())
    for folder in (tmp_path, backup):
        with DiskRig(folder, **STOCK) as server:
            assert (server("GET plain"), server("OS.RETRIEVE kept k")) == (b"at-shutdown", b"v")


def test_a_store_takes_the_number_of_a_database_that_was_emptied_since_the_save(tmp_path):
    server = DiskRig(tmp_path, store="kept", **STOCK)
    for request in ["SELECT 3", "SET old v", "SAVE", "DEL old", "OS.DEFINE bound db 3", "SET k v"]:
        server(request)
    with killed_and_restarted(server, tmp_path, STOCK) as server:
        assert server("OS.RETRIEVEALLKEYS bound") == [b"k"]


def test_a_definition_that_cannot_reach_the_disk_is_an_error(tmp_path):
    with DiskRig(tmp_path, **NO_DISK) as server:
        (tmp_path / "respstore-data").write_text("in the way")
        assert isinstance(server("OS.DEFINE kept persistent yes"), Error)
        assert isinstance(server("OS.STORE kept k v"), Error)
        assert server("SET plain v") == "OK"
        (tmp_path / "respstore-data").unlink()
        server.disk.each_second()
        assert server("OS.STORE kept k v") == "OK"


@pytest.mark.parametrize("seed", range(12))
def test_no_sequence_of_settings_saves_and_kills_loses_an_entry(tmp_path, seed):
    random = Random(seed)
    steps = [
        *[[("CONFIG", "SET", "appendonly", choice)] for choice in ("yes", "no")],
        *[[("CONFIG", "SET", "save", points)] for points in ("", "3600 1")],
        [("MULTI",), ("CONFIG SET appendonly no",), ("INCR plain",), ("EXEC",)],
        [("MULTI",), ("CONFIG SET appendonly yes",), ("INCR plain",), ("EXEC",)],
        *[[(request,)] for request in ("SAVE", "BGSAVE", "BGREWRITEAOF", "INCR plain")],
    ]
    server = DiskRig(tmp_path, store="kept db 1", **random.choice([{}, STOCK, SYNCED]))
    for count in range(1, 25):
        for request in random.choice(steps):
            server(*request)
        plain = server("GET plain")
        server("SELECT 1")
        assert server("INCR count") == count
        server("SELECT 0")
        if random.random() < 0.3:
            was_logged = server.info("aof_enabled")
            server = killed_and_restarted(server, tmp_path, random.choice([{}, STOCK, NO_DISK]))
            assert server("GET plain") == plain or not was_logged
    server.kill()


@pytest.mark.parametrize("is_defined_before_the_sync", [True, False])
def test_a_replica_keeps_its_primarys_stores(fleet, is_defined_before_the_sync):  # noqa: F811
    primary, replica = fleet.embedded(), fleet.process("--appendonly", "no")
    if is_defined_before_the_sync:
        primary("OS.DEFINE kept")
    replica.follow(primary)
    primary("OS.DEFINE kept")
    primary("OS.STORE kept k v")
    replica.catch_up(primary)
    assert replica("OS.RETRIEVE kept k") == b"v"
    fleet.restart(replica)
    assert replica("OS.RETRIEVE kept k") == b"v"
