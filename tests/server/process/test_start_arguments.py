"""Command lines and directives that Redis starts with, and those that would be unsafe to ignore."""

import sys
from pathlib import Path

import pytest

from respstore.config import ConfigError, load_config
from tests.server.disk.support import DiskRig
from tests.support.processes import ServerProcess
from tests.support.rig import Rig


def test_the_config_file_may_be_empty_or_a_pattern(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("1.conf").write_text("port 1\nhz 11")
    Path("2.conf").write_text("port 2")
    config = load_config(["*.conf", "--timeout", "3"])
    assert (config.port, config.hz, config.timeout, config.file) == (2, 11, 3, None)
    assert load_config(["", "--port", "4"]).port == 4
    assert load_config(["none/*.conf"]).port == 6379


def test_an_empty_dbfilename_starts_and_cannot_be_saved_to(tmp_path):
    with DiskRig(tmp_path, dbfilename="") as server:
        assert server("SET k v") == "OK"
        assert server("SAVE") == "ERR cannot save: `dbfilename` is empty"
    with DiskRig(tmp_path, dbfilename="") as server:
        assert server("GET k") == b"v"


def test_a_cluster_has_one_database():
    assert Rig(cluster_enabled="yes").connect()("CONFIG GET databases") == [b"databases", b"1"]


def test_a_node_of_a_larger_cluster_does_not_start(tmp_path):
    arguments = ["--cluster-enabled", "yes", "--dir", str(tmp_path)]
    myself = "a" * 40 + " :0@0 myself,master - 0 0 0 connected 0-8000\nvars currentEpoch 0\n"
    (tmp_path / "nodes.conf").write_text(myself)
    assert load_config(arguments).cluster_enabled
    (tmp_path / "nodes.conf").write_text("b" * 40 + " :0@0 master - 0 0 0 connected\n" + myself)
    with pytest.raises(ConfigError, match="lists 2 nodes"):
        load_config(arguments)


def test_timestamps_for_point_in_time_recovery_are_refused(rig):
    assert not load_config(["--aof-timestamp-enabled", "no"]).aof_timestamp_enabled
    assert "'yes' is not supported" in rig.connect()("CONFIG SET aof-timestamp-enabled yes")


def test_a_directive_and_its_alias_are_a_duplicate(rig):
    assert "duplicate" in rig.connect()("CONFIG SET slave-priority 1 replica-priority 2")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_passwords_leave_the_command_line(tmp_path):
    arguments = ["--save", "", "--requirepass", "--s3cret", "--masterauth s3cret", "--hz", "12"]
    with ServerProcess(tmp_path, *arguments, "--user", "u", ">s3cret") as server:
        shown = Path(f"/proc/{server.process.pid}/cmdline").read_bytes()
        assert b"s3cret" not in shown and b"--hz\x0012\x00" in shown
        with server.connect() as send:
            assert send("AUTH --s3cret") == "OK"
