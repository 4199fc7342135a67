import shutil
import subprocess
import sys

import pytest

from respstore.server.disk.check import main
from tests.server.disk.support import DATA, DiskRig, contents, flip, log_of, write_three
from tests.support.processes import CHILD_ENVIRONMENT, RESPSTORE


@pytest.fixture
def folder(tmp_path):
    with write_three(tmp_path) as send:
        send("BGREWRITEAOF")
        for word in ("fourth", "fifth", "sixth"):
            send("SET", word, word)
    return tmp_path


def test_sound_data_passes_untouched(folder, capsys):
    before = contents(folder)
    assert main([str(folder)]) == main([str(folder), "--repair"]) == 0
    output = capsys.readouterr()
    assert "OK: 6 keys" in output.out and not output.err
    assert contents(folder) == before


def test_a_file_in_place_of_the_folder_is_explained(folder, capsys):
    with pytest.raises(SystemExit):
        main([str(log_of(folder))])
    assert "give the folder that holds it" in capsys.readouterr().err


def test_a_terminal_gets_a_progress_bar(folder, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert main([str(folder)]) == 0
    assert "100%" in capsys.readouterr().err


def test_a_folder_without_data_is_an_error(tmp_path, capsys):
    assert main([str(tmp_path / "typo")]) == 1
    assert "no data" in capsys.readouterr().err


def test_repair_keeps_the_original_and_says_what_it_dropped(folder, capsys):
    log = log_of(folder)
    flip(log, b"fifth")
    damaged = log.read_bytes()
    assert main([str(folder)]) == 1
    assert f"{log} is damaged at offset" in capsys.readouterr().out
    assert log.read_bytes() == damaged
    assert main([str(folder), "--repair"]) == 0
    assert f"Dropped {log} from offset" in capsys.readouterr().out
    assert (folder / "respstore-data.before-repair-1" / log.name).read_bytes() == damaged
    assert main([str(folder)]) == 0
    with DiskRig(folder) as send:
        assert send("KEYS *") == [b"first", b"second", b"third", b"fourth"]


def test_a_damaged_snapshot_is_not_repaired(folder, capsys):
    flip(next(folder.rglob("*.rdb")), b"second")
    before = contents(folder)
    assert main([str(folder), "--repair"]) == 1
    assert "checksum" in capsys.readouterr().out
    assert contents(folder) == before


def test_a_running_server_is_not_repaired(folder, capsys):
    with DiskRig(folder):
        assert main([str(folder), "--repair"]) == 1
    assert "in use" in capsys.readouterr().err


def test_the_command_repairs_a_redis_log_without_changing_it(tmp_path):
    def check(*options):
        command = [*RESPSTORE, "check", tmp_path, *options]
        return subprocess.run(command, env=CHILD_ENVIRONMENT, capture_output=True).returncode

    shutil.copytree(DATA / "redis-8.0/appendonlydir", tmp_path / "appendonlydir")
    flip(next(tmp_path.rglob("*.incr.aof")), b"$4\r\nINCR")
    before = contents(tmp_path)
    assert (check(), check("--repair")) == (1, 0)
    assert before.items() <= contents(tmp_path).items()
    with DiskRig(tmp_path) as send:
        assert send("GET late") == b"1"
