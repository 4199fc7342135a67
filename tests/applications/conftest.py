import os
import subprocess
from pathlib import Path

import pytest

from tests.support.processes import CACHE, ServerProcess

INSTALLED = Path(os.environ.get("RESPSTORE_APPLICATIONS", CACHE / "respstore-applications"))
PROGRAMS = Path(__file__).with_name("programs")


@pytest.fixture
def server(tmp_path):
    """With its default settings, so the log is on."""
    with ServerProcess(tmp_path) as server:
        yield server


@pytest.fixture
def installed():
    """The folder of the applications' Python and Node packages."""
    if not (INSTALLED / "ready").exists():
        required = os.environ.get("CI") == "true" and os.environ.get("REQUIRE_APPLICATIONS")
        (pytest.fail if required else pytest.skip)("run tests/applications/install first")
    return INSTALLED


@pytest.fixture
def output_of(server, installed):
    """Run a Python or JavaScript file, which must succeed."""

    def run(path):
        result = subprocess.run(
            [installed / "python/bin/python" if path.suffix == ".py" else "node", path],
            cwd=server.folder,
            env=os.environ
            | {
                "REDIS_URL": server.url,
                "NODE_PATH": str(installed / "node_modules"),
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
