import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.processes import CACHE, ServerProcess

INSTALLED = Path(os.environ.get("RESPSTORE_APPLICATIONS", CACHE / "respstore-applications"))
PROGRAMS = Path(__file__).with_name("programs")
# Where Debian puts the source of Go libraries.
GO_PATH = Path("/usr/share/gocode")
# For each language that comes from Debian: its command, and the files of its clients.
FROM_DEBIAN = {
    ".go": (
        ["go", "run"],
        [GO_PATH / "src/github.com/gomodule/redigo", GO_PATH / "src/gopkg.in/redis.v5"],
    ),
    ".rb": (["ruby"], [Path("/usr/bin/sidekiq")]),
}


def lacking(remedy):
    required = os.environ.get("CI") == "true" and os.environ.get("REQUIRE_APPLICATIONS")
    (pytest.fail if required else pytest.skip)(remedy)


def command_for(path, installed):
    if path.suffix not in FROM_DEBIAN:
        return [installed / "python/bin/python" if path.suffix == ".py" else "node", path]
    command, clients = FROM_DEBIAN[path.suffix]
    if not (shutil.which(command[0]) and all(each.exists() for each in clients)):
        lacking("install the Debian packages that tests/applications/install names")
    return [*command, path]


@pytest.fixture
def server(tmp_path):
    """With its default settings, so the log is on."""
    with ServerProcess(tmp_path) as server:
        yield server


@pytest.fixture
def installed():
    """The folder of the applications' Python and Node packages."""
    if not (INSTALLED / "ready").exists():
        lacking("run tests/applications/install first")
    return INSTALLED


@pytest.fixture
def output_of(server, installed):
    """Run a Python, JavaScript, Go or Ruby file, which must succeed."""

    def run(path):
        result = subprocess.run(
            command_for(path, installed),
            cwd=server.folder,
            env=os.environ
            | {
                "REDIS_URL": server.url,
                "NODE_PATH": str(installed / "node_modules"),
                "GOPATH": str(GO_PATH),
                "GO111MODULE": "off",
                "GOCACHE": str(installed / "go-cache"),
                "PYTHONPATH": str(PROGRAMS),
            },
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


@pytest.fixture
def run_program(output_of):
    """Run one of the programs, which check their own results."""

    def run(name):
        assert output_of(PROGRAMS / name).endswith("done\n")

    return run
