import itertools
import shutil

import pytest

from respstore.server.disk import DiskError
from respstore.server.disk.files import FileSystem
from respstore.services.persistence.saving import Loading
from respstore.services.persistence.snapshots import forget_everything
from tests.server.disk.support import DiskRig, contents


def test_with_no_persistence_nothing_is_written(tmp_path):
    with DiskRig(tmp_path, save="") as send:
        send("SET k v")
    assert not list(tmp_path.iterdir())


def test_a_save_point_needs_both_its_time_and_its_changes(tmp_path):
    send = DiskRig(tmp_path, appendonly="no", save="60 2")
    started = send("LASTSAVE")
    send("SET a 1")
    send.advance(61_000)
    assert send.info("rdb_saves") == 0
    send("SET b 1")
    send.advance(1)
    assert send("LASTSAVE") >= started + 61
    send("MSET c 1 d 1")
    send.advance(1000)
    assert (send.info("rdb_saves"), send.info("rdb_changes_since_last_save")) == (1, 2)
    send.kill()
    with DiskRig(tmp_path, appendonly="no", save="60 2") as send:
        assert send("KEYS *") == [b"a", b"b"]
        send("SET at-shutdown 1")
    with DiskRig(tmp_path, save="") as send:
        assert send("DBSIZE") == 3


def test_bgsave_holds_the_data_of_its_instant(tmp_path):
    with DiskRig(tmp_path, save="") as send:
        send("SET k before")
        assert send.client("BGSAVE") == "Background saving started"
        assert send.client("BGSAVE") == send.client("SAVE")
        assert send.client("BGREWRITEAOF").endswith("scheduled")
        assert send.info("rdb_bgsave_in_progress") == 1
        send("SET k after")
    with DiskRig(tmp_path, save="") as send:
        assert send("GET k") == b"before"


def test_a_save_inside_a_transaction_waits_for_its_end(tmp_path):
    with DiskRig(tmp_path, save="") as send:
        for request in ("MULTI", "SET a 1", "BGSAVE", "SET b 1"):
            send(request)
        assert send("EXEC")[1] == "Background saving scheduled"
        send.advance(1)
    with DiskRig(tmp_path, save="") as send:
        assert send("DBSIZE") == 2


def test_a_failed_save_stops_writes_and_the_shutdown(tmp_path):
    class Failing(FileSystem):
        broken = True

        def rename(self, source, target):
            if self.broken:
                raise OSError(5, "Input/output error")
            super().rename(source, target)

    files = Failing()
    with DiskRig(tmp_path, files=files, appendonly="no", save="1 1") as send:
        send("SET k v")
        send("BGSAVE")
        assert send.info("rdb_last_bgsave_status") == "err"
        assert send("SET k w").startswith("MISCONF")
        assert not list(tmp_path.glob("*.tmp"))
        with pytest.raises(DiskError, match="Input/output error"):
            send.disk.prepare_shutdown(None)
        files.broken = False
        send.advance(5000)
        assert send("SET k w") == "OK"


@pytest.mark.parametrize(
    "lives", list(itertools.product(["yes", "no", "yes no", "no yes"], repeat=2)), ids=str
)
def test_no_change_of_appendonly_starts_from_stale_data(tmp_path, lives):
    count = 0
    for life in [*lives, "yes"]:
        settings = life.split()
        with DiskRig(tmp_path, appendonly=settings[0], save="3600 1") as send:
            for setting in settings:
                assert send(f"CONFIG SET appendonly {setting}") == "OK"
                count += 1
                assert send("INCR count") == count


def test_the_log_is_durable_as_soon_as_it_is_switched_on(tmp_path):
    send = DiskRig(tmp_path, save="")
    send("SET before v")
    send("CONFIG SET appendonly yes")
    send("SET after v")
    send.kill()
    with DiskRig(tmp_path, save="") as send:
        assert send("DBSIZE") == 2


def test_a_backup_is_restored_by_starting_beside_it(tmp_path):
    (live := tmp_path / "live").mkdir()
    with DiskRig(live) as send:
        send("OS.DEFINE tokens")
        send("OS.STORE tokens k backed-up")
        send("SAVE")
        send("OS.STORE tokens k later")
    with DiskRig(live) as send:
        assert send("OS.RETRIEVE tokens k") == b"later"
    shutil.rmtree(live / "respstore-data")
    with DiskRig(live) as send:
        assert send("OS.RETRIEVE tokens k") == b"backed-up"


def test_flushall_does_not_wait_for_a_save_point(tmp_path):
    send = DiskRig(tmp_path, appendonly="no", save="3600 1")
    for request in ("SET k v", "SAVE", "FLUSHALL"):
        assert send(request) == "OK"
    send.kill()
    with DiskRig(tmp_path) as send:
        assert send("DBSIZE") == 0


@pytest.mark.parametrize("appendonly", ["yes", "no"])
def test_switching_the_log_inside_a_transaction_does_not_split_it(tmp_path, appendonly):
    send = DiskRig(tmp_path, appendonly="no" if appendonly == "yes" else "yes", save="")
    for request in ("MULTI", "SET a 1", f"CONFIG SET appendonly {appendonly}", "SET b 1", "EXEC"):
        send.client(request)
    assert (send.disk.synced_batch() is not None) == (appendonly == "yes")
    send.kill()
    with DiskRig(tmp_path) as send:
        assert send("DBSIZE") == 2


@pytest.mark.parametrize("is_finished", [False, True])
def test_a_replica_s_new_data_is_saved_between_requests_and_only_once(tmp_path, is_finished):
    send = DiskRig(tmp_path)
    send("SET k old")
    forget_everything(send.engine.instance)
    send("SET k new")
    ends = []
    send.disk.save_new_data(lambda: ends.append(contents(tmp_path)))
    assert (send.client("PING"), ends) == ("PONG", [])
    if is_finished:
        send.loop.settle()
        send.disk.data_replaced()
        assert ends[0].items() < contents(tmp_path).items()
        send("APPEND k er")
    send.kill()
    with DiskRig(tmp_path) as send:
        assert send("GET k") == (b"newer" if is_finished else b"old")


def test_a_transaction_queued_before_loading_began_does_not_run_on_half_the_data(tmp_path):
    with DiskRig(tmp_path) as send:
        send("MULTI")
        send("GET k")
        send.engine.instance.service(Loading).begin(1)
        assert send("EXEC").startswith("EXECABORT Transaction discarded because of: LOADING")
