"""Real Redis as primary and as replica, and redis-cli's replication modes."""

import subprocess
import threading

import pytest

from tests.server.replication.support import contents
from tests.server.replication.writes import write_to
from tests.support.processes import needs_reference, reference_tool, wait_until

pytestmark = [pytest.mark.slow, needs_reference]


def replicated_contents(member):
    """Redis tells no replica that a pending entry was read again, nor of some idle consumers."""
    found = contents(member)
    for _, kind, content in found.values():
        for group in content[b"groups"] if kind == "stream" else []:
            group[b"pending"] = [entry[:2] for entry in group[b"pending"]]
            del group[b"consumers"]
    return found


def follow_under_load(fleet, primary, replica, stores):
    write_to(primary.connection, 1, 500, stores)
    writer = threading.Thread(target=write_to, args=(fleet.connect(primary), 2, 1500, stores))
    writer.start()
    replica.follow(primary)
    writer.join()
    write_to(primary.connection, 3, 1000, stores)
    replica.catch_up(primary)
    assert replica.info("stats")["unexpected_error_replies"] == "0"


@pytest.mark.parametrize("diskless", ["yes", "no"])
def test_live_migration_from_redis(fleet, diskless):
    redis, ours = fleet.redis("--repl-diskless-sync", diskless), fleet.process()
    follow_under_load(fleet, redis, ours, stores=False)
    assert redis("WAITAOF 0 1 0") == [0, 1]
    expected = replicated_contents(redis)
    assert redis("FAILOVER") == "OK"
    wait_until(lambda: ours("ROLE")[0] == b"master")
    assert replicated_contents(ours) == expected
    ours("SET after 1")
    assert (ours("WAIT 1 0"), redis("GET after"), ours.syncs()) == (1, b"1", (0, 1))
    fleet.restart(ours)
    ours("DEL after")
    assert replicated_contents(ours) == expected


def test_redis_follows_the_numbered_databases_only(fleet):
    ours, redis = fleet.embedded(store="bound db 9", answer_as="8.0-core"), fleet.redis()
    ours("OS.STORE bound k v")
    follow_under_load(fleet, ours, redis, stores=True)
    assert contents(redis) == contents(ours)
    assert contents(redis, [9]) == {}
    redis("CLIENT KILL TYPE master")
    ours("SET after 1")
    redis.catch_up(ours)
    assert (redis("GET after"), ours.syncs()) == (b"1", (1, 1))


def test_wait_does_not_count_redis_while_there_are_named_stores(fleet):
    ours = fleet.embedded(store="s")
    ours("OS.STORE s early v")
    redis = fleet.redis().follow(ours)
    fleet.embedded().follow(ours)
    ours("OS.STORE s k v")
    # A pooled client's WAIT may go over a connection that has made only plain writes.
    pooled = fleet.connect(ours)
    pooled("SET plain 1")
    redis.catch_up(ours)
    assert (pooled("WAIT 1 0"), pooled("WAIT 2 50")) == (1, 1)
    assert pooled("OS.CONFIRM 2 50")[0] < 2
    ours("OS.DROP s")
    assert ours("WAIT 2 0") == 2


def test_failover_does_not_hand_named_stores_to_redis(fleet):
    ours = fleet.embedded(store="s")
    redis = fleet.redis().follow(ours)
    assert "named stores" in ours("FAILOVER")
    assert "named stores" in ours("FAILOVER", "TO", "127.0.0.1", redis.port)
    heir = fleet.embedded().follow(ours)
    assert ours("FAILOVER") == "OK"
    wait_until(lambda: heir("ROLE")[0] == b"master")


@pytest.mark.parametrize("crashes", [True, False])
def test_named_stores_outlast_following_a_promoted_redis(fleet, crashes):
    ours = fleet.process(config="store bound db 3\n")
    redis = fleet.redis().follow(ours)
    for request in ("OS.DEFINE s", "OS.STORE s k kept", "OS.STORE bound k kept", "SET gone 1"):
        ours(request)
    redis.catch_up(ours)
    for request in ("REPLICAOF NO ONE", "DEL gone", "SELECT 3", "SET theirs 1"):
        redis(request)
    if crashes:
        fleet.restart(ours)
    ours.follow(redis).catch_up(redis)
    assert contents(ours, [0, 3]) == contents(redis, [0, 3])
    ours("REPLICAOF NO ONE")
    for _ in range(2):
        assert (ours("OS.RETRIEVE s k"), ours("GET gone")) == (b"kept", None)
        ours("SELECT 3")
        assert ours("MGET k theirs") == [b"kept", b"1"]
        fleet.restart(ours)


@pytest.mark.parametrize("promotion", ["command", "restart", "restart as a replica first"])
def test_a_declared_store_takes_over_the_database_that_redis_used(fleet, promotion):
    redis, ours = fleet.redis(), fleet.process(config="store Cache db 3\n")
    for request in ("SELECT 3", "SET k v EX 1000", "HSET h f v"):
        redis(request)
    ours.follow(redis)
    if promotion == "restart as a replica first":
        ours("CONFIG REWRITE")
        fleet.restart(ours)
        wait_until(ours.is_linked)
    if promotion == "restart":
        fleet.restart(ours)
    ours("REPLICAOF NO ONE")
    ours("CONFIG REWRITE")
    replica = fleet.embedded().follow(ours)
    for _ in range(2):
        assert ours("OS.RETRIEVE Cache k") == replica("OS.RETRIEVE Cache k") == b"v"
        assert contents(ours, [3]) == contents(redis, [3])
        fleet.restart(ours)


def cli(member, *arguments):
    return [reference_tool("redis-cli"), "-p", str(member.port), *arguments]


def test_redis_cli_takes_a_backup_without_transient_entries(fleet, tmp_path):
    ours = fleet.embedded(store=["kept", "cache persistent no"], rdbcompression="no")
    ours("SET k v")
    ours("OS.STORE kept k lasting")
    ours("OS.STORE cache k secret")
    subprocess.run(cli(ours, "--rdb", tmp_path / "dump.rdb"), check=True, timeout=30)
    backup = (tmp_path / "dump.rdb").read_bytes()
    assert b"lasting" in backup and b"secret" not in backup
    assert fleet.redis("--dir", tmp_path)("GET k") == b"v"
    assert ours.info()["repl_backlog_active"] == "0"


def test_redis_cli_shows_the_stream(fleet):
    ours = fleet.embedded()
    with subprocess.Popen(cli(ours, "--replica"), stdout=subprocess.PIPE) as watcher:
        try:
            wait_until(lambda: ours.info()["connected_slaves"] == "1")
            ours("SET k v")
            assert watcher.stdout.readline() == b'"SET","k","v"\n'
            assert ours("WAIT 1 10") == 0
        finally:
            watcher.kill()
