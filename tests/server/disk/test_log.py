import errno
import re
import stat

import pytest

from respstore.base.clock import Clock
from respstore.resp.writer import encode_request
from respstore.server.disk import DiskError, log_writer
from respstore.server.disk.files import File
from tests.server.disk.support import (
    DiskRig,
    contents,
    describe,
    fill,
    fill_stores,
    flip,
    log_of,
    write_three,
)
from tests.support.rig import WAITING, RigClient
from tests.support.systems import needs_unix


@pytest.mark.parametrize("compacted", [False, True])
def test_everything_survives_a_kill(tmp_path, compacted):
    send = DiskRig(tmp_path)
    fill(send)
    fill_stores(send)
    before = describe(send), send("OS.LIST")
    token = int(send("OS.LOCK bounded a"))
    if compacted:
        send("BGREWRITEAOF")
    send.kill()
    assert not any(b"never-on-disk" in data for data in contents(tmp_path).values())
    earlier = Clock()
    earlier.advance(-1_000_000)
    with DiskRig(tmp_path, earlier) as send:
        assert (describe(send), send("OS.LIST")) == before
        assert int(send("OS.LOCK bounded a")) > token
        assert send("OS.RETRIEVEALLKEYS transient") == []
        send("OS.STORE bounded new v")
        assert sorted(send("OS.RETRIEVEALLKEYS bounded")) == [b"b", b"new", b"own"]
        bounded = send.engine.keyspace.named[b"bounded"]
        assert bounded.own_deadline_ms(b"b") == -1 < bounded.deadline_ms(b"b")
        assert bounded.own_deadline_ms(b"own") > 0
        assert send.engine.keyspace.database(3).own_deadline_ms(b"k") == -1


def test_deadlines_run_while_the_server_is_down(tmp_path):
    clock = Clock()
    with DiskRig(tmp_path, clock) as send:
        send("SET gone v EX 10")
        send("SET saved v EX 10")
        send("BGREWRITEAOF")
        send("PERSIST saved")
    clock.advance(11_000)
    with DiskRig(tmp_path, clock) as send:
        assert send("KEYS *") == [b"saved"]


def test_a_crowd_of_readers_does_not_delay_a_commit(tmp_path):
    with DiskRig(tmp_path) as send:
        writer, reader = RigClient(send), RigClient(send)
        send("SET first v")
        writer.write(encode_request([b"SET", b"k", b"awaited"]) * 20)
        reader.write(encode_request([b"GET", b"other"]) * 20)
        send.loop.turn()
        assert log_of(tmp_path).read_bytes().count(b"awaited") == 20


def test_a_writer_that_never_waits_cannot_outrun_a_stalled_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(log_writer, "_MOST_UNWRITTEN_BYTES", 10_000)
    with DiskRig(tmp_path) as send:
        writer = RigClient(send)
        for _ in range(50):
            writer.write(encode_request([b"SET", b"k", b"v" * 1000]))
            send.loop.turn()
            assert send.info("aof_buffer_length") < 13_000
        send.loop.settle()
        assert [writer.read() for _ in range(50)] == ["OK"] * 50


def test_a_reply_waits_for_the_sync_and_other_keys_do_not(tmp_path):
    with DiskRig(tmp_path) as send:
        writer, reader, other = (RigClient(send) for _ in range(3))
        assert writer("SET k v") is WAITING
        assert reader("GET k") is WAITING
        assert other("GET other") is None
        send.loop.settle()
        assert (writer.read(), reader.read()) == ("OK", b"v")


def test_a_torn_last_batch_is_dropped_with_a_log_line(tmp_path):
    write_three(tmp_path).kill()
    flip(log_of(tmp_path), b"third")
    with pytest.raises(DiskError, match="aof-load-truncated"):
        DiskRig(tmp_path, aof_load_truncated="no")
    with DiskRig(tmp_path) as send:
        assert send.logged("torn write")
        assert send("KEYS *") == [b"first", b"second"]
        send("SET fourth v")
    with DiskRig(tmp_path) as send:
        assert not send.logged("torn write")
        assert send("DBSIZE") == 3


@pytest.mark.parametrize("appendfsync", ["always", "everysec", "no"])
def test_earlier_damage_stops_the_start_and_changes_nothing(tmp_path, appendfsync):
    write_three(tmp_path, appendfsync=appendfsync).kill()
    flip(log_of(tmp_path), b"first")
    before = contents(tmp_path)
    with pytest.raises(DiskError, match=re.escape(f"{log_of(tmp_path)} is damaged at offset 40")):
        DiskRig(tmp_path)
    assert contents(tmp_path) == before


def test_after_a_clean_stop_the_last_write_cannot_pass_for_torn(tmp_path):
    with write_three(tmp_path):
        pass
    flip(log_of(tmp_path), b"third")
    with pytest.raises(DiskError, match="damaged"):
        DiskRig(tmp_path)


def test_a_missing_snapshot_stops_the_start(tmp_path):
    with write_three(tmp_path) as send:
        send("BGREWRITEAOF")
    next((tmp_path / "respstore-data").glob("*.rdb")).unlink()
    with pytest.raises(DiskError, match="missing"):
        DiskRig(tmp_path)


def test_a_second_server_is_refused(tmp_path):
    with DiskRig(tmp_path):
        for directives in ({}, {"save": ""}):
            with pytest.raises(DiskError, match="in use"):
                DiskRig(tmp_path, **directives)


@needs_unix
def test_files_are_private(tmp_path):
    with write_three(tmp_path) as send:
        send("BGREWRITEAOF")
        send("SAVE")
    modes = {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    assert modes == {0o600, 0o700}


@pytest.mark.parametrize("appendfsync", ["always", "everysec"])
def test_a_full_disk_refuses_writes_until_it_has_room(tmp_path, monkeypatch, appendfsync):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    send = write_three(tmp_path, appendfsync=appendfsync)
    with monkeypatch.context() as patch:
        patch.setattr(File, "write", refuse)
        assert send("SET unsure v").startswith("MISCONF")
        send.disk.each_second()
        assert "No space left" in send("SET refused v")
        assert send("OS.STORE default refused v").startswith("OS:STORE_NOT_AVAILABLE")
        assert send("GET first") == b"first"
        assert send.info("aof_last_write_status") == "err"
    send.disk.each_second()
    send.loop.settle()
    assert send("SET accepted v") == "OK"
    send.kill()
    with DiskRig(tmp_path) as send:
        assert send("MGET accepted refused") == [b"v", None]


@pytest.mark.parametrize(
    "requests",
    [["OS.STORE default k v FAILIFPRESENT"], ["MULTI", "OS.STORE default k v", "GET k", "EXEC"]],
)
def test_a_store_write_that_the_disk_interrupts_has_an_unknown_outcome(
    tmp_path, monkeypatch, requests
):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with write_three(tmp_path) as send:
        with monkeypatch.context() as patch:
            patch.setattr(File, "write", refuse)
            assert [send(request) for request in requests][-1].startswith("OS:OUTCOME_UNKNOWN")
        send.disk.each_second()
        send.loop.settle()
        assert send("GET k") == b"v"


def test_clients_are_told_of_loading(tmp_path):
    with DiskRig(tmp_path) as send:
        send("MSET", *range(20_000))
        send("BGREWRITEAOF")
    with DiskRig(tmp_path, load=False) as send:
        slices = send.disk.load_in_slices()
        next(slices)
        assert send("GET 0").startswith("LOADING")
        assert 0 < send.info("loading_loaded_bytes") <= send.info("loading_total_bytes")
        send.finish_loading(slices)
        assert send("GET 0") == b"1"


def test_the_log_compacts_by_itself(tmp_path):
    with DiskRig(tmp_path, auto_aof_rewrite_min_size="10kb") as send:
        for number in range(300):
            send("SET", "k", f"{number:0100}")
            send.advance(1)
        assert 2 < send.info("aof_rewrites") < 10
    assert sum(map(len, contents(tmp_path).values())) < 11_000
    with DiskRig(tmp_path) as send:
        assert int(send("GET k")) == 299


def test_writers_wait_for_a_disk_that_falls_far_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(log_writer, "_EARLY_SYNC_BYTES", 1000)
    monkeypatch.setattr(log_writer, "_MOST_UNSYNCED_BYTES", 5000)
    with DiskRig(tmp_path, appendfsync="everysec") as send:
        replies = []
        for _ in range(3):
            send.client("SET", "k", "x" * 3000)
            send.loop.callbacks.popleft()()
            replies.append(send.client.read())
        assert replies == ["OK", "OK", WAITING]
        send.loop.settle()
        assert send.client.read() == "OK"


def test_a_write_that_rests_on_one_kept_from_the_log_does_not_stop_the_start(tmp_path):
    with DiskRig(tmp_path) as send:
        send("SET k text")
        send("EVAL", "redis.set_repl(redis.REPL_NONE) redis.call('DEL', 'k')", 0)
        assert send("RPUSH k element") == 1
        send("SET later 1")
    with pytest.raises(DiskError, match="WRONGTYPE"):
        DiskRig(tmp_path, propagation_error_behavior="panic")
    with DiskRig(tmp_path) as send:
        assert send("MGET k later") == [b"text", b"1"]
        assert send.logged("'RPUSH', which fails with 'WRONGTYPE")
