"""What a server does and refuses in each role, and as it changes roles."""

import subprocess
import sys

import pytest

import respstore
from respstore.core.host import Link
from tests.server.replication.support import contents
from tests.support.processes import CHILD_ENVIRONMENT, free_port, wait_until
from tests.support.systems import needs_unix

READ_ONLY = "READONLY You can't write against a read only replica."


def test_replies_of_a_lone_server_are_redis_s(same_as_redis):
    same_as_redis("""
        WAIT 0 0
        WAIT 1 1
        WAIT -1 0
        WAIT x 0
        WAIT 1 -1
        WAIT 1 x
        WAIT 1 9223372036854775807
        WAITAOF 0 0 0
        WAITAOF 0 1 1
        WAITAOF 1 0 0
        WAITAOF 2 0 0
        WAITAOF 0 -1 0
        MULTI
        WAIT 1 0
        WAITAOF 0 1 0
        EXEC
        EVAL "return redis.call('WAIT', 1, 0)" 0
        REPLCONF
        REPLCONF a
        REPLCONF a b
        REPLCONF listening-port x
        REPLCONF listening-port 1 capa eof capa unheard-of
        REPLCONF rdb-only 2
        REPLCONF rdb-filter-only x
        REPLICAOF host port
        REPLICAOF host 65536
        REPLICAOF no one
        FAILOVER
        FAILOVER ABORT
        FAILOVER ABORT TIMEOUT 1
        FAILOVER TIMEOUT 0
        FAILOVER TO host port
        FAILOVER TO host
        PSYNC a b
        PSYNC a 1 FAILOVER
        MULTI
        SYNC
        EXEC
        SHUTDOWN ABORT
        CONFIG SET min-replicas-to-write 1
        SET k v
        GET k
        EVAL "return redis.pcall('SET', 'k', 'v')" 0
        CONFIG SET min-replicas-to-write 0
    """)


def test_replies_of_an_unlinked_replica_are_redis_s(same_as_redis):
    same_as_redis("""
        MULTI
        SET k 1
        REPLICAOF 127.0.0.1 0
        SET k 2
        EXEC
        SLAVEOF 127.0.0.1 0
        GET k
        SET k 3
        MULTI
        SET k 3
        EXEC
        EVAL "return redis.pcall('SET', 'k', 'v')" 0
        EVAL "#!lua\\nreturn 1" 0
        EVAL "#!lua flags=no-writes\\nreturn 1" 0
        WAIT 0 0
        WAITAOF 0 0 0
        FAILOVER
        SYNC
        PSYNC a 1 FAILOVER
        CONFIG GET replicaof
        CONFIG SET replica-serve-stale-data no
        GET k
        PING
        EVAL "return 1" 0
        EVAL "#!lua flags=no-writes,allow-stale\\nreturn 1" 0
        PUBLISH news hello
        CONFIG SET replica-serve-stale-data yes replica-read-only no
        SET k 4
        CONFIG SET replica-read-only yes
        REPLICAOF NO ONE
        INCR k
    """)


def test_role_tells_both_sides(pair):
    primary, replica = pair
    primary("SET k v")
    assert primary("WAIT 1 0") == 1
    offset = primary.position()[1]
    assert primary("ROLE") == [
        b"master",
        offset,
        [[b"127.0.0.1", b"%d" % replica.port, b"%d" % offset]],
    ]
    assert replica("ROLE") == [b"slave", b"127.0.0.1", primary.port, b"connected", offset]
    assert b"flags=S" in primary("CLIENT LIST TYPE replica")
    assert b"flags=M" in replica("CLIENT LIST TYPE master")


@pytest.mark.parametrize("side", ["replica", "master"])
def test_a_killed_link_comes_back(pair, side):
    primary, replica = pair
    assert (primary if side == "replica" else replica)("CLIENT KILL TYPE " + side) == 1
    primary("SET k v")
    assert primary("WAIT 1 0") == 1
    assert (replica("GET k"), primary.syncs()) == (b"v", (1, 1))


def test_after_a_promotion_the_others_resync_partially(fleet, pair):
    old, new = pair
    sibling = fleet.embedded().follow(old)
    old("SET k 1")
    new.catch_up(old)
    sibling.catch_up(old)
    new("REPLICAOF NO ONE")
    new("INCR k")
    for member in (sibling, old):
        member.follow(new).catch_up(new)
        assert member("GET k") == b"2"
    assert new.syncs() == (0, 2)


def test_a_primary_that_went_on_writing_loses_those_writes(pair):
    old, new = pair
    new("REPLICAOF NO ONE")
    old("SET lost 1")
    new("SET kept 1")
    old.follow(new).catch_up(new)
    assert (old("KEYS *"), new.syncs()) == ([b"kept"], (1, 0))


def test_tokens_rise_across_a_promotion_even_with_a_slow_clock(pair):
    old, new = pair
    old.server.clock.advance(3600)
    token = old("OS.LOCK default k")
    new.catch_up(old)
    new("CONFIG SET replica-read-only no")
    assert new("OS.LOCK default k") == READ_ONLY
    new("REPLICAOF NO ONE")
    assert new("OS.STORE", "default", "k", "v", "TOKEN", token).startswith("OS:LOCK_LOST")
    assert int(new("OS.LOCK default k")) > int(token)


def test_a_demotion_ends_locks_and_waits(fleet, pair):
    old, new = pair
    token = old("OS.LOCK default k")
    popper, locker, confirmer = [fleet.connect(old) for _ in range(3)]
    popper.send("BLPOP list 0")
    locker.send("OS.LOCK default k WAIT 60000")
    confirmer.send("WAIT 2 0")
    old.server.wait_for_blocked(3)
    new("REPLICAOF NO ONE")
    old.follow(new)
    assert popper.read().startswith("UNBLOCKED")
    assert confirmer.read().startswith("UNBLOCKED")
    assert locker.read() == READ_ONLY
    assert old("OS.UNLOCK", token).startswith("OS:LOCK_LOST")


def test_store_policy_resumes_on_promotion(fleet):
    old = fleet.embedded()
    new = fleet.embedded(store="declared max-entries 5").follow(old)
    old("OS.DEFINE s max-entries 2 entry-ttl 100")
    old("OS.STORE s a 1")
    old("OS.LOCK s a")
    old("OS.STORE s b 1")
    old("OS.LOCK s b")
    old("OS.STORE s c 1")
    new.catch_up(old)
    assert len(new("OS.RETRIEVEALLKEYS s")) == 3
    new("REPLICAOF NO ONE")
    assert sorted(new("OS.RETRIEVEALLKEYS s")) == [b"b", b"c"]
    assert b"declared" in new("OS.LIST")
    new.server.clock.advance(101)
    assert new.info("stores")["store_entries"] == "0"


def test_a_writable_replica_keeps_and_expires_its_own_writes(fleet, pair):
    primary, replica = pair
    last = fleet.embedded().follow(replica)
    replica("CONFIG SET replica-read-only no")
    replica("SET local 1 EX 100")
    primary("SET shared 1 EX 100")
    last.catch_up(primary)
    assert (replica("DBSIZE"), last("DBSIZE")) == (2, 1)
    replica.server.clock.advance(101)
    wait_until(lambda: replica("DBSIZE") == 1)


def test_a_promoted_writable_replica_passes_its_own_writes_on(pair):
    old, new = pair
    new("CONFIG SET replica-read-only no")
    new("SET local 1")
    new("REPLICAOF NO ONE")
    assert old.follow(new)("GET local") == b"1"


@pytest.mark.parametrize("host", [b"127.0.0.1\0\r\nrole:master", b"\xff"])
def test_a_host_that_is_no_name_is_only_an_unreachable_primary(fleet, host):
    replica = fleet.process()
    replica("REPLICAOF", host, 0)
    wait_until(lambda: "Trouble with the primary" in replica.server.output())
    assert b"\nrole:master" not in replica("INFO replication")


def test_a_paused_replica_stands_still(pair):
    primary, replica = pair
    replica("CLIENT PAUSE 60000 WRITE")
    primary("SET k v")
    assert (primary("WAIT 1 50"), replica("GET k")) == (0, None)
    replica("CLIENT UNPAUSE")
    assert (primary("WAIT 1 0"), replica("GET k")) == (1, b"v")


def test_writes_need_enough_replicas(pair):
    primary, replica = pair
    primary("CONFIG SET min-replicas-to-write 1")
    assert primary("SET k v") == "OK"
    replica("REPLICAOF NO ONE")
    wait_until(lambda: primary("SET k v") == "NOREPLICAS Not enough good replicas to write.")
    replica.follow(primary)
    assert primary("SET k v") == "OK"


@pytest.mark.parametrize("appendfsync", ["always", "everysec"])
def test_waitaof_counts_only_disks(fleet, tmp_path, appendfsync):
    primary = fleet.embedded(dir=tmp_path / "a", appendfsync=appendfsync)
    fleet.embedded(dir=tmp_path / "b", appendfsync=appendfsync).follow(primary)
    fleet.embedded().follow(primary)
    primary("SET k v")
    assert primary("WAITAOF 1 1 0") == [1, 1]
    assert (primary("WAIT 2 0"), primary("WAITAOF 1 2 20")) == (2, [1, 1])


def test_waitaof_ends_when_the_log_is_turned_off(fleet, tmp_path):
    primary = fleet.embedded(dir=tmp_path, appendfsync="no")
    waiter = fleet.connect(primary)
    waiter("SET k v")
    waiter.send("WAITAOF 1 0 0")
    primary.server.wait_for_blocked()
    primary("CONFIG SET appendonly no")
    assert "appendonly is disabled" in waiter.read()


def test_failover_swaps_roles_and_loses_nothing(fleet, pair):
    old, new = pair
    other = fleet.embedded().follow(old)
    new("CLIENT PAUSE 60000 WRITE")
    old("SET k 1")
    assert old("FAILOVER", "TO", "127.0.0.1", new.port) == "OK"
    writer = fleet.connect(old)
    writer.send("SET k 2")
    old.server.wait_for_blocked()
    assert old.info()["master_failover_state"] == "waiting-for-sync"
    new("CLIENT UNPAUSE")
    assert writer.read() == READ_ONLY
    assert new("INCR k") == 2
    other.catch_up(new)
    assert contents(old) == contents(other) == contents(new)
    assert (new.syncs(), old.info()["master_failover_state"]) == ((0, 1), "no-failover")


def test_failover_waits_for_the_question_that_it_has_yet_to_send(pair):
    old, new = pair
    old("SET k 1")
    old("WAIT 1 0")
    with old.server._embedded.borrowed() as runtime:
        runtime.engine.receive(runtime.engine.connect(Link()), b"CLIENT REPLY OFF\r\nFAILOVER\r\n")
        runtime.engine.tick()
        assert runtime.config.replicaof is None
    wait_until(lambda: new("ROLE")[0] == b"master")
    old.catch_up(new)
    assert new.syncs() == (0, 1)


@pytest.mark.parametrize("ending", ["abort", "timeout", "refusal"])
def test_a_failover_that_fails_leaves_the_primary_writable(fleet, pair, ending):
    primary, replica = pair
    if ending == "refusal":
        replica("ACL SETUSER default -psync")
    else:
        replica("CLIENT PAUSE 60000 WRITE")
    primary("SET k 1")
    primary("FAILOVER TIMEOUT 50000")
    if ending == "abort":
        primary("FAILOVER ABORT")
    elif ending == "timeout":
        primary.server.clock.advance(51)
    else:
        # Between offering its role and being refused, the primary is briefly a replica.
        wait_until(lambda: b"master_failover_state:no-failover" in primary("INFO replication"))
    assert primary("INCR k") == 2
    replica("CLIENT UNPAUSE")
    replica.catch_up(primary)
    assert (replica("GET k"), primary.syncs()[0]) == (b"2", 1)


def test_a_forced_failover_goes_ahead_at_its_timeout(pair):
    old, new = pair
    new("CLIENT PAUSE 60000 WRITE")
    old("SET lost 1")
    old("FAILOVER", "TO", "127.0.0.1", new.port, "FORCE", "TIMEOUT", 10)
    wait_until(lambda: new("ROLE")[0] == b"master")
    old.catch_up(new)
    assert old("GET lost") is None


def test_shutdown_waits_for_a_replica_and_can_be_aborted(fleet, pair):
    primary, replica = pair
    replica("CLIENT PAUSE 60000 WRITE")
    primary("SET k v")
    stopper = fleet.connect(primary)
    stopper.send("SHUTDOWN")
    primary.server.wait_for_blocked()
    assert primary("SHUTDOWN ABORT") == "OK"
    assert stopper.read() == "ERR Errors trying to SHUTDOWN. Check logs."
    primary("SET k w")
    stopper.send("SHUTDOWN")
    primary.server.wait_for_blocked()
    replica("CLIENT UNPAUSE")
    with pytest.raises(ConnectionError):
        stopper.read()
    assert replica("GET k") == b"w"


@needs_unix
def test_shutdown_waits_no_longer_than_its_timeout(fleet):
    primary = fleet.process("--shutdown-timeout", 1)
    fleet.embedded().follow(primary)("CLIENT PAUSE 60000 WRITE")
    primary("SET k v")
    primary.server.process.terminate()
    assert primary.server.process.wait(30) == 0
    assert "a replica lags" in primary.server.output()


def test_the_role_is_kept_in_the_config_file(fleet):
    primary = fleet.embedded()
    replica = fleet.process(config=f"replicaof 127.0.0.1 {free_port()}\n")
    assert replica("SET k v") == READ_ONLY
    replica.follow(primary)("CONFIG REWRITE")
    fleet.restart(replica)
    wait_until(replica.is_linked)
    for request in ("MULTI", "SLAVEOF NO ONE", "CONFIG REWRITE", "CLIENT KILL TYPE normal"):
        replica(request)
    assert replica("EXEC") == ["OK", "OK", 0]
    fleet.restart(replica)
    assert replica("SET k v") == "OK"


def test_a_read_only_object_store_works_on_a_replica(pair):
    primary, replica = pair
    with respstore.ObjectStore(primary.server.url, "s", max_entries=5, replicas=1) as store:
        store.store("k", {"a": 1})
    with respstore.ObjectStore(replica.server.url, "s") as store:
        assert store.retrieve("k") == {"a": 1}


def test_a_lone_server_does_not_import_the_links():
    code = (
        "import sys, respstore\n"
        "with respstore.Server() as server:\n"
        "    server.client().info()\n"
        "assert 'respstore.server.replication' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], env=CHILD_ENVIRONMENT, check=True)
