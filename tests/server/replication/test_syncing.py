"""Replicas get, and keep, their primary's data."""

import os
import sys
import threading
from random import Random

import pytest

from respstore.server.disk.files import File
from respstore.server.disk.worker import Worker
from respstore.server.replication import follower
from tests.server.replication.support import contents, store_contents
from tests.server.replication.writes import write_to
from tests.support.processes import wait_until

LIBRARY = (
    "#!lua name=lib\n"
    "redis.register_function{function_name='one', callback=function() return 1 end, "
    "flags={'no-writes'}}"
)


def assert_same(replica, primary):
    replica.catch_up(primary)
    assert replica("DEBUG DIGEST") == primary("DEBUG DIGEST")
    assert contents(replica) == contents(primary)
    # The replica goes first, as reading on the primary renews rolling deadlines.
    assert store_contents(replica) == store_contents(primary)


@pytest.mark.parametrize("seed", range(3))
def test_a_chain_of_replicas_holds_the_same_data(fleet, seed):
    primary = fleet.embedded()
    write_to(primary.connection, seed, 600)
    first = fleet.embedded().follow(primary)
    write_to(primary.connection, seed + 100, 600)
    second = fleet.embedded().follow(first)
    write_to(primary.connection, seed + 200, 1500)
    assert_same(first, primary)
    assert_same(second, primary)
    assert first.info("stats")["unexpected_error_replies"] == "0"
    assert (primary.syncs(), first.syncs()) == ((1, 0), (1, 0))


def test_writes_during_a_full_sync_arrive_once(fleet):
    primary, replica = fleet.embedded(), fleet.embedded()
    primary("SELECT 5")
    primary("DEBUG POPULATE 20000")
    primary("SELECT 0")
    replica("SET left over")
    writer = threading.Thread(target=write_to, args=(fleet.connect(primary), 7, 5000))
    writer.start()
    replica.follow(primary)
    writer.join()
    assert_same(replica, primary)


def test_a_mended_link_resumes_in_the_selected_database(fleet):
    primary = fleet.embedded()
    cable = fleet.cable(primary)
    replica = fleet.embedded().follow(cable)
    primary("SELECT 2")
    primary("SET before 1")
    replica.catch_up(primary)
    cable.cut()
    wait_until(lambda: not replica.is_linked())
    primary("SET during 2")
    cable.mend()
    assert_same(replica, primary)
    assert primary.syncs() == (1, 1)


def test_a_replica_of_a_replica_starts_in_the_selected_database(fleet, pair):
    primary, replica = pair
    primary("SELECT 2")
    primary("SET before 1")
    replica.catch_up(primary)
    last = fleet.embedded().follow(replica)
    primary("SET after 2")
    assert_same(last, primary)


def test_a_gap_beyond_the_backlog_takes_a_full_sync(fleet):
    primary = fleet.embedded(repl_backlog_size=1000)
    cable = fleet.cable(primary)
    replica = fleet.embedded().follow(cable)
    last = fleet.embedded().follow(replica)
    cable.cut()
    wait_until(lambda: not replica.is_linked())
    primary("SET", "big", "x" * 2000)
    cable.mend()
    assert_same(replica, primary)
    assert_same(last, primary)
    assert primary.syncs() == (2, 0)


def test_functions_and_messages_travel(fleet):
    primary = fleet.embedded()
    primary("FUNCTION", "LOAD", LIBRARY)
    replica = fleet.embedded().follow(primary)
    assert replica("FCALL one 0") == 1
    listener = fleet.connect(replica)
    listener("SUBSCRIBE news")
    primary("FUNCTION DELETE lib")
    primary("PUBLISH news hello")
    assert listener.read() == [b"message", b"news", b"hello"]
    assert replica("FUNCTION LIST") == []


def test_a_replica_hides_expired_keys_until_its_primary_removes_them(pair):
    primary, replica = pair
    primary("SET k v EX 100")
    replica.catch_up(primary)
    replica.server.clock.advance(200)
    assert (replica("GET k"), replica("DBSIZE")) == (None, 1)
    primary.server.clock.advance(200)
    replica.catch_up(primary)
    assert replica("DBSIZE") == 0


def test_a_stream_reader_on_a_replica_is_woken(fleet, pair):
    primary, replica = pair
    reader = fleet.connect(replica)
    reader.send("XREAD BLOCK 0 STREAMS s $")
    replica.server.wait_for_blocked()
    primary("XADD s 1-1 f v")
    assert reader.read() == [[b"s", [[b"1-1", [b"f", b"v"]]]]]


def test_data_replaced_behind_the_journal_reaches_the_replica(pair):
    primary, replica = pair
    primary("SET k old")
    snapshot = primary.server.snapshot()
    primary("SET k new")
    primary("DEBUG RELOAD")
    assert_same(replica, primary)
    assert primary.syncs() == (1, 0)
    primary.server.restore(snapshot)
    assert_same(replica, primary)
    assert replica("GET k") == b"old"


def test_a_replica_keeps_its_data_but_no_transient_entry_on_disk(fleet):
    primary = fleet.embedded()
    primary("OS.DEFINE cache persistent no")
    primary("OS.STORE cache early secret-one")
    primary("SET early 1")
    replica = fleet.process("--rdbcompression", "no")
    replica("SET left over")
    replica.follow(primary)
    primary("OS.STORE cache late secret-two")
    primary("SET late 2")
    assert primary("WAITAOF 0 1 0") == [0, 1]
    assert replica("OS.RETRIEVEALLKEYS cache") == [b"early", b"late"]
    fleet.restart(replica)
    assert contents(replica) == contents(primary)
    assert replica("OS.RETRIEVEALLKEYS cache") == []
    for path in replica.server.folder.rglob("*"):
        assert path.is_dir() or b"secret" not in path.read_bytes()


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_replica_confirms_nothing_while_its_disk_fails(fleet):
    import resource

    primary, replica = fleet.embedded(), fleet.process()
    replica.follow(primary)
    pid = replica.server.process.pid
    limits = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (100_000, limits[1]))
    primary("SET", "big", "x" * 200_000)
    wait_until(lambda: replica.info("persistence")["aof_last_write_status"] == "err")
    primary("SET later 1")
    assert primary("WAIT 1 100") == 0
    wait_until(lambda: not replica.is_linked())
    resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
    assert primary("WAITAOF 0 1 0") == [0, 1]
    fleet.restart(replica)
    assert contents(replica) == contents(primary)


def test_a_replica_takes_in_no_more_than_its_disk_keeps_up_with(fleet, tmp_path, monkeypatch):
    primary = fleet.embedded()
    replica = fleet.embedded(dir=tmp_path).follow(primary)
    monkeypatch.setattr(follower, "_MOST_UNWRITTEN_BYTES", 1000)
    monkeypatch.setattr(Worker, "run_or_submit", Worker.submit)
    is_free = threading.Event()
    monkeypatch.setattr(File, "sync", lambda _: is_free.wait(30))
    for _ in range(30):
        primary("SET", "k", "x" * 100_000)
    wait_until(lambda: int(replica.info("persistence")["aof_buffer_length"]) > 100_000)
    assert primary("WAIT 1 200") == 0
    unwritten_bytes = int(replica.info("persistence")["aof_buffer_length"])
    is_free.set()
    assert unwritten_bytes < 1_500_000
    assert primary("WAIT 1 0") == 1


def test_a_replica_killed_while_it_loads_has_its_old_data_or_the_new(fleet):
    primary = fleet.embedded()
    primary("DEBUG POPULATE 60000")
    replica = fleet.process()
    replica("SET old 1")
    replica("REPLICAOF", "127.0.0.1", primary.port)
    wait_until(lambda: replica.info("persistence")["loading"] == "1" or replica.is_linked())
    fleet.restart(replica)
    assert (replica("DBSIZE"), replica("GET old")) in [(1, b"1"), (60000, None)]


def test_a_replica_s_own_acl_does_not_limit_its_primary(pair):
    primary, replica = pair
    replica("ACL SETUSER admin on nopass +@all ~*")
    replica("AUTH admin any")
    replica("ACL SETUSER default reset store:none")
    primary("OS.DEFINE s db 1")
    primary("RPUSH list a b")
    primary("MSET a 2 b 1")
    primary("SORT list BY * STORE sorted")
    primary("MOVE sorted 1")
    replica.catch_up(primary)
    replica("SELECT 1")
    assert replica("LRANGE sorted 0 -1") == [b"b", b"a"]


def test_a_replica_with_too_few_databases_says_so_and_misplaces_nothing(fleet, caplog):
    primary = fleet.embedded()
    replica = fleet.embedded(databases=2).follow(primary)
    primary("SELECT 5")
    primary("SET k v")
    wait_until(lambda: "`databases` is 2" in caplog.text)
    assert (replica("DBSIZE"), replica.is_linked()) == (0, False)


def test_a_store_that_the_primary_lacks_is_saved_before_a_full_sync(fleet, tmp_path):
    primary, replica = fleet.embedded(store="s"), fleet.embedded(dir=tmp_path / "a", store="s")
    replica("OS.STORE s k only")
    assert replica.follow(primary)("OS.RETRIEVEALLKEYS s") == []
    primary("OS.STORE s k both")
    replica.catch_up(primary)
    replica("REPLICAOF NO ONE")
    replica("SET lost 1")
    assert replica.follow(primary)("GET lost") is None
    [saved] = (tmp_path / "a").glob("*before-sync*")
    (tmp_path / "b").mkdir()
    saved.rename(tmp_path / "b" / "dump.rdb")
    assert fleet.embedded(dir=tmp_path / "b")("OS.RETRIEVE s k") == b"only"


@pytest.mark.parametrize(("new_entries", "saves"), [("1 x 1", 1), ("4 w x y z 1 2 3 4", 0)])
def test_a_primary_that_lost_a_store_may_have_begun_to_fill_it(fleet, tmp_path, new_entries, saves):
    primary, replica = fleet.embedded(store="s"), fleet.embedded(dir=tmp_path / "a", store="s")
    replica("OS.MSTORE s 4 a b c d 1 2 3 4")
    primary(f"OS.MSTORE s {new_entries}")
    replica.follow(primary)
    assert len(list((tmp_path / "a").glob("*before-sync*"))) == saves


def test_a_number_that_the_primary_bound_to_another_store_does_not_stop_a_start(fleet):
    primary, replica = fleet.embedded(store="theirs db 3"), fleet.process(config="store own db 3\n")
    primary("OS.STORE theirs k v")
    replica.follow(primary)("REPLICAOF NO ONE")
    replica("OS.LOCK own k")
    fleet.restart(replica)
    assert (replica("OS.STORE own k w"), replica("SELECT 3"), replica("GET k")) == (
        "OK",
        "OK",
        b"v",
    )


def test_keys_that_a_store_takes_over_at_a_promotion_reach_the_replicas(fleet):
    old = fleet.embedded()
    old("SELECT 3")
    old("MSET a 1 b 2")
    new = fleet.embedded(store="s db 3 entry-ttl 1000").follow(old)
    last = fleet.embedded().follow(new)
    new("REPLICAOF NO ONE")
    assert_same(last, new)
    assert (sorted(last("OS.RETRIEVEALLKEYS s")), new.syncs()) == ([b"a", b"b"], (1, 1))


def set_role(member, *primary):
    wait_until(lambda: not member("REPLICAOF", *primary).startswith("LOADING"))


@pytest.mark.parametrize("seed", range(int(os.environ.get("REPLICATION_SEEDS", "1"))))
def test_servers_agree_after_random_cuts_restarts_and_changes_of_role(fleet, tmp_path, seed):
    random = Random(seed)
    members = [
        fleet.embedded(dir=tmp_path / name, repl_backlog_size=random.choice(["4kb", "8mb"]))
        for name in "abc"
    ]
    for round_number in range(6):
        random.shuffle(members)
        restarted = random.choice(members)
        restarted.server.restart()
        restarted.connection = fleet.connect(restarted)
        set_role(members[0], "NO", "ONE")
        for position, member in enumerate(members[1:], 1):
            set_role(member, "127.0.0.1", random.choice(members[:position]).port)
        for step in range(3):
            write_to(members[0].connection, seed * 100 + round_number * 10 + step, 100)
            random.choice(members)("CLIENT", "KILL", "TYPE", random.choice(["master", "replica"]))
        if round_number % 2:
            for member in members[1:]:
                assert_same(member, members[0])
    assert {member.info("stats")["unexpected_error_replies"] for member in members} == {"0"}
