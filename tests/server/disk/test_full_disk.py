"""What goes on, and what is refused, while the log cannot be written."""

import errno

import pytest

from respstore.server.disk.files import File
from tests.server.disk.simulation import encode
from tests.server.disk.support import DiskRig
from tests.support.rig import WAITING, RigClient

REFUSED = "MISCONF Errors writing to the AOF file: No space left on device"
UNKNOWN = f"{REFUSED}. The command may still take effect"


def refuse(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.fixture(params=["always", "everysec"])
def send(request, tmp_path):
    send = DiskRig(tmp_path, appendfsync=request.param, store="transient persistent no db 2")
    send("SET safe v")
    yield send
    send.kill()


def fill_disk(send, monkeypatch, request="SET doubtful v"):
    monkeypatch.setattr(File, "write", refuse)
    assert "may still take effect" in send(request)


def pipeline(send, *requests):
    send.client.write(encode(*requests))
    send.loop.settle()
    return [send.client.read() for _ in requests]


def test_listings_and_info_go_on_and_ping_reports_the_failure(send, monkeypatch):
    fill_disk(send, monkeypatch)
    assert b"aof_last_write_status:err" in send("INFO")
    assert send("DBSIZE") == len(send("KEYS *")) == len(send("SCAN 0")[1]) == 2
    assert send("PING") == REFUSED
    monkeypatch.undo()
    send.disk.each_second()
    send.loop.settle()
    assert (send("PING"), send("GET doubtful")) == ("PONG", b"v")


def test_a_refusal_in_a_pipeline_leaves_its_neighbours_alone(send, monkeypatch):
    fill_disk(send, monkeypatch)
    requests = {
        "GET safe": b"v",
        "GET doubtful": REFUSED,
        "DEL safe": REFUSED,
        "SELECT 2": "OK",
        "RPUSH doubtful a b": 2,
        "DBSIZE": 1,
        "LPOP doubtful": b"a",
        "LLEN doubtful": 1,
    }
    assert pipeline(send, *requests) == list(requests.values())


def test_a_script_cannot_pass_on_a_write_in_doubt(send, monkeypatch):
    fill_disk(send, monkeypatch)
    script = "return redis.call('OS.STORE', 'transient', 'k', redis.call('GET', 'doubtful'))"
    assert send("EVAL", script, 0).startswith(REFUSED)
    assert send("OS.RETRIEVEALL transient") == []


@pytest.mark.parametrize("doubtful", ["FLUSHDB", "OS.DEFINE other"])
def test_a_transient_store_goes_on_whatever_is_in_doubt(send, monkeypatch, doubtful):
    fill_disk(send, monkeypatch, doubtful)
    assert pipeline(send, "OS.STORE transient k v", "OS.RETRIEVE transient k") == ["OK", b"v"]


def test_no_lock_is_taken_while_the_ceiling_of_tokens_is_in_doubt(send, monkeypatch):
    fill_disk(send, monkeypatch, "OS.LOCK transient first")
    refusal, length = pipeline(send, "OS.LOCK transient second", "LLEN absent")
    assert refusal.startswith("OS:STORE_NOT_AVAILABLE") and length == 0


def test_a_command_that_ran_before_the_failure_was_known_says_so(send, monkeypatch):
    monkeypatch.setattr(File, "write", refuse)
    assert pipeline(send, "SET k v", "SELECT 2", "RPUSH queue job") == [UNKNOWN] * 3


@pytest.mark.parametrize("protocol", [2, 3])
def test_messages_arrive_in_order_before_and_during_the_failure(send, monkeypatch, protocol):
    subscriber, writer = RigClient(send), RigClient(send)
    subscriber("HELLO", protocol)
    subscriber("SUBSCRIBE news")
    monkeypatch.setattr(File, "write", refuse)
    assert writer("SET k v") is WAITING
    assert [send("PUBLISH news 1"), send("PUBLISH news 2")] == [1, 1]
    assert [list(subscriber.read())[-1] for _ in range(2)] == [b"1", b"2"]
    assert not subscriber.closed


def test_ping_reports_a_failed_save_that_stops_writes(tmp_path, monkeypatch):
    with DiskRig(tmp_path, appendonly="no", save="3600 1") as send, monkeypatch.context() as patch:
        patch.setattr(File, "write", refuse)
        send("BGSAVE")
        assert send("PING") == send("SET k v") != "OK"
