"""File systems that lack a kind of sync, and processes that fork."""

import errno
import os
import stat
import subprocess
import sys
from types import SimpleNamespace

import pytest

from respstore.config.rewrite import write_whole
from respstore.server.disk import DiskError, files
from tests.server.disk.support import DiskRig

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these calls are POSIX's")


def fail_with(code):
    raise OSError(code, os.strerror(code))


def refuse_folder_syncs(monkeypatch, code):
    fsync = os.fsync

    def sync_files_only(descriptor):
        return fail_with(code) if stat.S_ISDIR(os.fstat(descriptor).st_mode) else fsync(descriptor)

    monkeypatch.setattr(os, "fsync", sync_files_only)


def refuse_full_syncs(monkeypatch, code):
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(files.fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(files.fcntl, "fcntl", lambda *_: fail_with(code))


@pytest.mark.parametrize("refuse", [refuse_folder_syncs, refuse_full_syncs])
@pytest.mark.parametrize("code", [errno.EINVAL, errno.ENOTSUP])
def test_a_missing_kind_of_sync_is_done_without(tmp_path, monkeypatch, refuse, code):
    refuse(monkeypatch, code)
    with DiskRig(tmp_path) as send:
        assert [send("SET k v"), send("SAVE")] == ["OK", "OK"]
    with DiskRig(tmp_path) as send:
        assert send("GET k") == b"v"


@pytest.mark.parametrize("refuse", [refuse_folder_syncs, refuse_full_syncs])
def test_a_sync_that_fails_is_not_taken_for_a_missing_one(tmp_path, monkeypatch, refuse):
    refuse(monkeypatch, errno.EIO)
    with pytest.raises(DiskError, match=os.strerror(errno.EIO)):
        DiskRig(tmp_path)


def test_a_config_file_is_rewritten_where_folders_cannot_be_synced(tmp_path, monkeypatch):
    refuse_folder_syncs(monkeypatch, errno.EINVAL)
    write_whole(str(tmp_path / "a.conf"), b"port 1\n")
    assert (tmp_path / "a.conf").read_bytes() == b"port 1\n"


FORKER = """
import os, sys
from pathlib import Path
from respstore.server.disk.files import FileSystem

lock = FileSystem().lock(Path(sys.argv[1]))
if os.fork() == 0:
    lock.close()
    print("forked", flush=True)
    sys.stdin.read()
    os._exit(0)
os.wait()
"""


def test_a_forked_child_neither_keeps_nor_releases_the_lock(tmp_path):
    path = tmp_path / "lock"
    for script in (FORKER, FORKER.replace("lock.close()", "")):
        command = [sys.executable, "-c", script, str(path)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
            assert parent.stdout.readline() == b"forked\n"
            assert files.FileSystem().lock(path) is None
            parent.kill()
            parent.wait()
            lock = files.FileSystem().lock(path)
            assert lock is not None
            lock.close()
