"""A server that lacks the optional libraries answers as one that has them."""

import random
import sys
from importlib.util import find_spec

import pytest

from tests.support.processes import ServerProcess

OPTIONAL = ["lzf", "numkong"]
# Python refuses to import a module that is None in sys.modules.
WITHOUT_OPTIONAL = f"""
import runpy, sys
sys.modules.update(dict.fromkeys({OPTIONAL}))
runpy.run_module("respstore", run_name="__main__")
"""
PLAIN = [sys.executable, "-c", WITHOUT_OPTIONAL]

pytestmark = pytest.mark.skipif(
    not all(map(find_spec, OPTIONAL)), reason="there is no full install to compare with"
)


@pytest.fixture
def full(tmp_path):
    with ServerProcess(tmp_path, "--appendonly", "no") as server, server.connect() as connection:
        yield connection


def test_compressed_files_and_payloads_load(full, tmp_path):
    text = "a line that repeats. " * 500
    full("SET", "text", text)
    payload = full("DUMP", "text")
    assert len(payload) < len(text) / 10
    full("SAVE")
    folder = tmp_path / "plain"
    folder.mkdir()
    (folder / "dump.rdb").write_bytes((tmp_path / "dump.rdb").read_bytes())
    with ServerProcess(folder, command=PLAIN) as server, server.connect() as plain:
        plain("RESTORE", "restored", 0, payload)
        assert plain("MGET", "text", "restored") == [text.encode()] * 2
        uncompressed = plain("DUMP", "text")
    assert text.encode() in uncompressed
    full("RESTORE", "returned", 0, uncompressed)
    assert full("GET", "returned") == text.encode()


def test_searches_give_the_same_neighbours_and_scores(full, tmp_path):
    chance = random.Random(1)

    def vector():
        return ["VALUES", 9, *(chance.randrange(-9, 10) for _ in range(9))]

    server = ServerProcess(tmp_path / "plain", "--appendonly", "no", command=PLAIN)
    with server, server.connect() as plain:
        for key in ("Q8", "NOQUANT", "BIN"):
            for number in range(80):
                request = ["VADD", key, *vector(), number, key, "SETATTR", f'{{"n":{number}}}']
                assert plain(*request) == full(*request) == 1
            for options in ([], ["COUNT", 1], ["COUNT", 30, "FILTER", ".n % 2 == 0"]):
                request = ["VSIM", key, *vector(), "WITHSCORES", *options]
                found = plain(*request)
                assert isinstance(found, list)
                assert found == full(*request)
