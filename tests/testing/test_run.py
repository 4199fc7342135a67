import os
import signal
import subprocess
import sys

import pytest

from tests.support.processes import CHILD_ENVIRONMENT, RESPSTORE
from tests.support.systems import IS_UNIX, needs_unix


def start(folder, *arguments):
    return subprocess.Popen(
        [*RESPSTORE, "run", *arguments],
        cwd=folder,
        env=CHILD_ENVIRONMENT,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell has its background jobs ignore it, and `run` would leave it ignored.
        preexec_fn=(lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) if IS_UNIX else None,
    )


def test_the_command_gets_a_server_and_gives_the_status(tmp_path):
    code = """
import os, socket, sys
host, port = os.environ["REDIS_HOST"], os.environ["REDIS_PORT"]
assert os.environ["REDIS_URL"] == f"redis://{host}:{port}"
link = socket.create_connection((host, port))
link.sendall(b"TEST.CLOCK FREEZE\\r\\nSELECT 2\\r\\nQUIT\\r\\n")
print(link.makefile().read().split()[:2], sys.argv[1:])
sys.exit(7)
"""
    process = start(tmp_path, "--databases", "2", "--", sys.executable, "-c", code, "--", "-x")
    assert process.communicate() == ("['+OK', '-ERR'] ['--', '-x']\n", "")
    assert process.returncode == 7
    assert not os.listdir(tmp_path)


@needs_unix
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_signals_are_passed_on(tmp_path, number):
    code = (
        "import signal, time; signal.signal(2, signal.SIG_DFL); print(flush=True); time.sleep(60)"
    )
    with start(tmp_path, sys.executable, "-c", code) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait() == 128 + number


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        (["--"], 2, "Usage"),
        (["--", "./missing"], 127, "can't run './missing'"),
        (["--prot", "1", "--", "true"], 125, "did you mean 'port'"),
    ],
)
def test_misuse_is_explained(tmp_path, arguments, status, complaint):
    process = start(tmp_path, *arguments)
    output, errors = process.communicate()
    assert (process.returncode, output) == (status, "")
    assert complaint in errors
