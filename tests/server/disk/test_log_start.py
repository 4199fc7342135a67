"""Starting the log in the background, as a server with much data does."""

from random import Random

import pytest

from tests.server.disk.fake_disk import FakeDisk
from tests.server.disk.support import DiskRig
from tests.support.rig import WAITING, RigClient

START = "CONFIG SET appendonly yes"


def filled(folder, files=None, **directives):
    send = DiskRig(folder, files=files, appendonly=False, **{"save": "", **directives})
    send("SET old 1")
    send.disk.most_bytes_saved_at_once = -1
    return send


def after_a_crash(send, folder, *requests):
    send.kill()
    with DiskRig(folder) as restarted:
        return [restarted(request) for request in requests]


def test_a_server_with_much_data_starts_its_log_in_the_background(tmp_path):
    with DiskRig(tmp_path, appendonly=False) as send:
        send("SETRANGE large 10000000 x")
        assert send.client(START) is WAITING
        assert send.info("aof_rewrite_in_progress") == 1
        send.loop.settle()
        assert send.client.read() == "OK"


def test_only_the_client_that_asked_waits_and_what_others_wrote_meanwhile_is_logged(tmp_path):
    send = filled(tmp_path)
    other = RigClient(send)
    assert send.client(START) is WAITING
    assert [other("INCR old"), other("RPUSH new a"), other("DBSIZE")] == [2, 1, 2]
    send.loop.settle()
    assert send.client.read() == "OK"
    assert after_a_crash(send, tmp_path, "GET old", "LLEN new") == [b"2", 1]


def test_the_first_persistent_store_does_not_hold_up_the_databases(tmp_path):
    send = filled(tmp_path, save="3600 1")
    other, writer = RigClient(send), RigClient(send)
    assert send.client("OS.DEFINE s") is WAITING
    assert writer("OS.STORE s k v") is WAITING
    assert [other("GET old"), other("SET new 1")] == [b"1", "OK"]
    send.loop.settle()
    assert WAITING not in (send.client.read(), writer.read())
    assert after_a_crash(send, tmp_path, "OS.RETRIEVE s k", "GET old") == [b"v", b"1"]


def test_a_store_stays_durable_while_its_log_is_widened(tmp_path):
    send = filled(tmp_path, save="3600 1")
    send("OS.DEFINE s")
    other, writer = RigClient(send), RigClient(send)
    assert send.client(START) is WAITING
    assert writer("OS.STORE s k v") is WAITING
    assert other("GET old") == b"1"
    send.loop.settle()
    assert WAITING not in (send.client.read(), writer.read())
    assert after_a_crash(send, tmp_path, "OS.RETRIEVE s k") == [b"v"]


@pytest.mark.parametrize("meanwhile", ["FLUSHALL", "CONFIG SET appendonly no", "OS.DEFINE s"])
def test_the_start_is_answered_whatever_comes_meanwhile(tmp_path, meanwhile):
    with filled(tmp_path, save="3600 1") as send:
        assert send.client(START) is WAITING
        RigClient(send)(meanwhile)
        send.loop.settle()
        assert send.client.read() == "OK"
        before = [send("DBSIZE"), send("OS.LIST")]
    with DiskRig(tmp_path) as send:
        assert [send("DBSIZE"), send("OS.LIST")] == before


def test_a_stop_finishes_the_start(tmp_path):
    with filled(tmp_path) as send:
        send.client(START)
        RigClient(send)("SET new 1")
    with DiskRig(tmp_path) as send:
        assert send("MGET old new") == [b"1", b"1"]


def test_a_start_that_fails_midway_is_reported_and_tried_again(tmp_path):
    files = FakeDisk(Random(1))
    send = filled(tmp_path, files)
    assert send.client(START) is WAITING
    files.failing_steps = range(1000)
    send.loop.settle()
    assert send.client.read().startswith("MISCONF")
    assert send("SET new 1").startswith("MISCONF")
    assert send("GET old") == b"1"
    files.failing_steps = range(0)
    send.disk.each_second()
    send.loop.settle()
    assert send("SET new 1") == "OK"
    files.lose_power()
    assert DiskRig(tmp_path, files=files)("MGET old new") == [b"1", b"1"]


@pytest.mark.parametrize("requests", [[START], ["MULTI", START, "EXEC"]])
def test_asking_again_waits_for_the_same_start(tmp_path, requests):
    """A client that has timed out sends its request again, and takes the OK as the promise."""
    send = filled(tmp_path)
    again = RigClient(send)
    assert send.client(START) is WAITING
    assert [again(request) for request in requests][-1] is WAITING
    send.loop.settle()
    assert again.read() in ("OK", ["OK"])
    assert after_a_crash(send, tmp_path, "GET old") == [b"1"]


@pytest.mark.parametrize("appendfsync", ["always", "everysec", "no"])
def test_waitaof_does_not_vouch_for_a_write_that_the_new_log_has_yet_to_sync(tmp_path, appendfsync):
    files = FakeDisk(Random(1))
    send = filled(tmp_path, files, appendfsync=appendfsync)
    other = RigClient(send)
    assert send.client(START) is WAITING
    assert other("SET new 1") == "OK"
    assert other("WAITAOF 1 0 0") is WAITING
    send.disk._saver.finish()
    send.engine.tick()
    assert other.read() is WAITING
    send.loop.settle()
    send.engine.tick()
    if appendfsync == "no":
        assert other.read() is WAITING
        send("BGREWRITEAOF")
        send.engine.tick()
    assert other.read() == [1, 0]
    files.lose_power()
    assert DiskRig(tmp_path, files=files)("GET new") == b"1"


def test_a_background_save_that_makes_way_for_the_start_runs_after_it(tmp_path):
    with filled(tmp_path) as send:
        send.client("BGSAVE")
        send.client(START)
        send.loop.settle()
        send.engine.tick()
        send.loop.settle()
        assert (tmp_path / "dump.rdb").exists()


def test_valkeys_bgsave_cancel_ends_a_save_but_not_the_start(tmp_path):
    with filled(tmp_path, answer_as="valkey-8.1") as send:
        other = RigClient(send)
        other("BGSAVE")
        assert other("BGSAVE CANCEL") == "Background saving cancelled"
        assert send.client(START) is WAITING
        other("BGSAVE SCHEDULE")
        assert other("BGSAVE CANCEL") == "Scheduled background saving cancelled"
        assert other("BGSAVE CANCEL").startswith("ERR Background saving is currently not")
        send.loop.settle()
        send.engine.tick()
        send.loop.settle()
        assert send.client.read() == "OK"
        assert not (tmp_path / "dump.rdb").exists()
