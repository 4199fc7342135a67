"""A label is kept beside a value, through a restart and an export too."""

import pytest
from redis import ResponseError

import respstore
from respstore.cli import main


@pytest.fixture
def server(tmp_path):
    with respstore.Server(dir=str(tmp_path / "data"), store=["S"]) as server:
        yield server


@pytest.fixture
def run(server):
    return server.client().execute_command


def test_a_label_stays_until_it_is_replaced_or_its_key_goes(run):
    run("OS.STORE", "S", "k", "1", "LABEL", "a")
    run("OS.STORE", "S", "k", "2")
    assert run("OS.RETRIEVE", "S", "k") == b"2"
    assert run("OS.RETRIEVE", "S", "k", "WITHLABEL") == [b"2", b"a"]
    assert run("OS.SCAN", "S", 0, "WITHLABELS") == [b"0", [b"k", b"2", b"a"]]
    run("OS.STORE", "S", "k", "3", "LABEL", "")
    assert run("OS.RETRIEVE", "S", "k", "WITHLABEL") == [b"3", b""]
    run("OS.STORE", "S", "k", "4", "LABEL", "b")
    run("OS.REMOVE", "S", "k")
    run("OS.STORE", "S", "k", "5")
    assert run("OS.RETRIEVE", "S", "k", "WITHLABEL") == [b"5", b""]


@pytest.mark.parametrize("command", [("OS.STORE", "S", "k", "2"), ("OS.REMOVE", "S", "k")])
def test_a_conditional_write_needs_both_the_value_and_the_label(run, command):
    run("OS.STORE", "S", "k", "1", "LABEL", "a")
    for value, label in [("0", "a"), ("1", "b"), ("1", "")]:
        with pytest.raises(ResponseError, match="OS:CONFLICT"):
            run(*command, "IFEQ", value, "IFLABEL", label)
    with pytest.raises(ResponseError, match="syntax"):
        run(*command, "IFLABEL", "a")
    assert run(*command, "IFEQ", "1", "IFLABEL", "a") == b"OK"


def test_a_refused_label_changes_nothing(run):
    run("OS.ADVANCE", "S", "mark", "5")
    with pytest.raises(ResponseError, match="watermark"):
        run("OS.STORE", "S", "mark", "6", "LABEL", "a")
    with pytest.raises(ResponseError, match="at most 8192"):
        run("OS.STORE", "S", "k", "6", "LABEL", "a" * 8193)
    assert run("OS.MRETRIEVE", "S", 2, "mark", "k") == [b"5", None]


@pytest.mark.parametrize("from_snapshot", [False, True])
def test_a_label_outlives_a_restart(server, run, from_snapshot):
    run("OS.STORE", "S", "k", "1", "LABEL", b"\xff")
    if from_snapshot:
        server.restore(server.snapshot())
    server.restart()
    assert server.client().execute_command("OS.RETRIEVE", "S", "k", "WITHLABEL") == [b"1", b"\xff"]


def test_an_export_carries_labels(server, run, capfdbinary, tmp_path, monkeypatch):
    run("OS.STORE", "S", "k", "1", "LABEL", "a")
    assert main(["export", server.url, "S"]) == 0
    (tmp_path / "S.jsonl").write_bytes(capfdbinary.readouterr().out)
    with (tmp_path / "S.jsonl").open() as file:
        monkeypatch.setattr("sys.stdin", file)
        assert main(["import", server.url, "--store", "T"]) == 0
    assert run("OS.RETRIEVE", "T", "k", "WITHLABEL") == [b"1", b"a"]
