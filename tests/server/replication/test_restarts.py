"""After a clean stop either side resumes, unless its files are not the data at its position."""

import pytest

from tests.server.replication.support import contents, store_contents
from tests.server.replication.writes import write_to
from tests.support.processes import wait_until

pytestmark = pytest.mark.slow

each_persistence = pytest.mark.parametrize(
    "options", [(), ("--appendfsync", "everysec"), ("--appendonly", "no")], ids=str
)


def replica_process(fleet, primary, *options):
    replica = fleet.process("--replicaof", "127.0.0.1", primary.port, *options)
    replica.catch_up(primary)
    return replica


def assert_same(replica, primary):
    replica.catch_up(primary)
    assert contents(replica) == contents(primary)
    assert store_contents(replica) == store_contents(primary)


@each_persistence
def test_a_replica_resumes_in_the_selected_database(fleet, options):
    primary = fleet.embedded()
    replica = replica_process(fleet, primary, *options)
    write_to(primary.connection, 1, 300, stores=False)
    primary("OS.DEFINE bounded max-entries 2")
    primary("SELECT 3")
    for _ in range(2):
        primary("INCR count")
        replica.catch_up(primary)
        replica.stop()
        primary("INCR count")
        fleet.restart(replica)
        assert_same(replica, primary)
    assert primary.syncs() == (1, 2)


@each_persistence
def test_a_primary_resumes_and_its_replicas_lose_the_transient_entries(fleet, options):
    primary = fleet.process(*options)
    replica = fleet.embedded().follow(primary)
    primary("OS.DEFINE cache persistent no")
    primary("OS.STORE cache k v")
    primary("SELECT 3")
    primary("INCR count")
    replica.catch_up(primary)
    primary.stop()
    fleet.restart(primary)
    primary("INCR count")
    assert_same(replica, primary)
    assert (primary.syncs(), replica("OS.RETRIEVEALLKEYS cache")) == ((0, 1), [])


def test_a_stopped_primary_resumes_as_a_replica_of_its_successor(fleet):
    old = fleet.process()
    new = fleet.embedded().follow(old)
    old("INCR count")
    new.catch_up(old)
    old.stop()
    new("REPLICAOF NO ONE")
    new("INCR count")
    old.server.command += ["--replicaof", "127.0.0.1", str(new.port)]
    fleet.restart(old)
    assert_same(old, new)
    assert new.syncs() == (0, 1)


@pytest.mark.parametrize("cause", ["transient entries", "own writes", "own store", "kill"])
def test_a_replica_whose_files_may_differ_takes_a_full_sync(fleet, cause):
    primary = fleet.embedded(store="cache persistent no")
    replica = replica_process(fleet, primary, *["--store", "own"] * (cause == "own store"))
    if cause == "transient entries":
        primary("OS.STORE cache k v")
    elif cause == "own writes":
        replica("CONFIG SET replica-read-only no")
        replica("SET own 1")
    elif cause == "kill":
        replica.stop()
        fleet.restart(replica)
    primary("INCR count")
    assert primary("WAITAOF 0 1 0") == [0, 1]
    if cause != "kill":
        replica.stop()
    fleet.restart(replica)
    assert_same(replica, primary)
    assert primary.syncs()[0] == 2


def test_a_position_does_not_count_for_another_log(fleet):
    primary = fleet.embedded()
    replica = replica_process(fleet, primary)
    replica.stop()
    path = replica.server.folder / "respstore-data/position"
    earlier = path.read_bytes()
    fleet.restart(replica)
    primary("INCR count")
    replica.catch_up(primary)
    replica.stop()
    path.write_bytes(earlier)
    fleet.restart(replica)
    assert_same(replica, primary)


def test_a_position_does_not_count_for_a_log_that_has_lost_its_end(fleet):
    primary = fleet.embedded()
    replica = replica_process(fleet, primary)
    primary("SET last write")
    replica.catch_up(primary)
    replica.stop()
    [log] = replica.server.folder.rglob("*.log")
    data = log.read_bytes()
    log.write_bytes(data[: data.index(b"write")].ljust(len(data), b"\0"))
    fleet.restart(replica)
    assert_same(replica, primary)


def test_a_primary_that_comes_back_with_older_data_is_copied_in_full(fleet):
    primary = fleet.process("--appendonly", "no")
    replica = fleet.embedded().follow(primary)
    for key, options in (("saved", ()), ("lost", ("NOSAVE",))):
        primary("SET", key, 1)
        replica.catch_up(primary)
        primary.stop(*options)
        fleet.restart(primary)
    primary("SET", "late", "x" * 200)
    assert_same(replica, primary)
    assert (primary.syncs(), replica("GET lost")) == ((1, 0), None)


def test_with_save_points_and_no_log_a_full_sync_is_saved_at_once(fleet):
    primary = fleet.embedded()
    primary("SET k v")
    replica = fleet.process("--appendonly", "no").follow(primary)
    wait_until((replica.server.folder / "dump.rdb").exists)
    fleet.restart(replica)
    assert replica("GET k") == b"v"
