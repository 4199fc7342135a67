"""Real server processes on loopback: ours, and the reference Redis."""

import contextlib
import functools
import itertools
import multiprocessing
import os
import re
import socket
import subprocess
import sys
import time
import warnings
from pathlib import Path

import pytest

import respstore
from tests.support.wire import Connection

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
REFERENCE = Path(os.environ.get("REFERENCE_REDIS", CACHE / "reference-redis"))
HAS_REFERENCE = (REFERENCE / "ready").exists()

needs_reference = pytest.mark.skipif(not HAS_REFERENCE, reason="run tools/reference-redis first")

# Each of pytest's workers goes round a range of its own, from a place that differs between runs.
_FIRST_PORT = 10_000 + 2500 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 8)
_PORTS = (_FIRST_PORT + step % 2500 for step in itertools.count(os.getpid() * 331))

RESPSTORE = [sys.executable, "-m", "respstore"]
# Children run in folders of their own, and must import the same build as the tests.
CHILD_ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(respstore.__file__).parent.parent)}


def reference_tool(name):
    return str(REFERENCE / "bin" / name)


@functools.cache
def reference_programs():
    """The path of each real server on this machine, by the `answer-as` that matches it.

    They are those that tools/reference-redis unpacked, and any that REFERENCE_SERVERS lists in the
    manner of PATH.
    """
    programs = [*CACHE.glob("reference-redis*/bin/*-server"), *REFERENCE.glob("bin/*-server")]
    programs += filter(None, os.environ.get("REFERENCE_SERVERS", "").split(os.pathsep))
    found = {}
    for program in programs:
        banner = subprocess.check_output([program, "--version"], text=True)
        series = re.search(r"v=(\d+\.\d+)", banner)[1]
        found[series if banner.startswith("Redis") else f"valkey-{series}"] = str(program)
    return found


def free_port():
    """One below those that the system gives to outgoing connections, which could take it first."""
    for port in _PORTS:
        with contextlib.suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            return port


def wait_until(condition, seconds=30):
    """For what another process does in its own time. Returns the condition's value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


class ServerProcess:
    """A server working in `folder`, started on entry and killed on exit."""

    def __init__(self, folder, *arguments, command=RESPSTORE, port=None):
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)
        self.port = port or free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.command = [*command, *map(str, arguments), "--port", str(self.port)]
        self.process = None

    def start(self):
        with (self.folder / "output.txt").open("ab") as output:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, env=CHILD_ENVIRONMENT, stdout=output, stderr=output
            )
        try:
            wait_until(self._is_ready)
        except BaseException:
            self.kill()
            raise
        return self

    def connect(self, protocol=2):
        return Connection(self.port, protocol)

    def output(self):
        return (self.folder / "output.txt").read_text(errors="replace")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _is_ready(self):
        assert self.process.poll() is None, self.output()
        with contextlib.suppress(OSError), self.connect() as connection:
            return not connection("PING").startswith("LOADING")

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        assert "Internal error" not in self.output(), self.output()


def redis_process(folder, *arguments, port=None):
    command = [reference_tool("redis-server"), "--save", ""]
    return ServerProcess(folder, *arguments, command=command, port=port)


def release_process(release, folder, *arguments):
    """A real server of this release, such as "8.6" or "valkey-9.1". Skips the test without one."""
    if release not in reference_programs():
        pytest.skip(f"needs a real {release}: see tools/reference-redis")
    return ServerProcess(folder, *arguments, command=[reference_programs()[release], "--save", ""])


def in_a_forked_child(work):
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = multiprocessing.get_context("fork").Process(target=work)
        child.start()
    child.join(30)
    child.kill()
    assert child.exitcode == 0
