import re
import subprocess
import sys

import pytest

from tests.support.paths import ROOT
from tests.support.processes import CHILD_ENVIRONMENT, RESPSTORE

PAGES = ("../README.md", "testing.md", "fakeredis.md", "testing-clusters.md")
GUIDES = "".join((ROOT / "docs" / page).read_text() for page in PAGES)


def run_pytest(folder, source, *options, under=(), **variables):
    (folder / "test_it.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "-p", "respstore.pytest_plugin", "-Werror", *options]
    environment = CHILD_ENVIRONMENT | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"} | variables
    return subprocess.run(
        [*under, *command], cwd=folder, env=environment, capture_output=True, text=True
    ).stdout


def test_each_test_gets_a_clean_server_and_a_failure_shows_its_commands(tmp_path):
    source = """
import asyncio, pytest
pytestmark = pytest.mark.respstore(maxmemory="1gb", databases=2)
urls = set()

@pytest.mark.parametrize("round", range(3))
def test_clean(respstore_server, respstore_client, respstore_async_client, respstore_url, round):
    assert respstore_client.incr("n") == 1
    assert asyncio.run(respstore_async_client.incr("n")) == 2
    urls.add(respstore_url)
    assert len(urls) == 1
    respstore_server.faults.fail()

@pytest.mark.respstore(databases=3)
def test_markers(respstore_client):
    settings = respstore_client.config_get("databases", "maxmemory")
    assert settings == {"databases": "3", "maxmemory": str(1 << 30)}

def test_failing(respstore_client):
    respstore_client.set("color", "red")
    assert respstore_client.get("colour")
"""
    output = run_pytest(tmp_path, source)
    assert "1 failed, 4 passed" in output, output
    assert re.search(r'last 2 commands.*\n.* SET "color" "red"\n.* GET "colour"\n', output)


def test_the_guides_examples_pass(tmp_path):
    examples = re.findall(r"```python\n(.*?)```", GUIDES, re.DOTALL)
    tests = [each for each in examples if "def test_" in each]
    output = run_pytest(tmp_path, "\n".join(tests))
    assert f" {''.join(tests).count('def test_')} passed in" in output, output


def test_session_fixtures_can_use_the_url_and_the_server(tmp_path):
    source = """
import pytest, redis

@pytest.fixture(scope="session")
def app(respstore_url):
    with redis.from_url(respstore_url) as client:
        yield client

@pytest.mark.parametrize("count", [1, 2])
def test_the_session_server_is_not_reset(respstore_session_server, count):
    assert respstore_session_server.client().incr("kept") == count

@pytest.mark.parametrize("round", range(2))
def test_the_url_brings_a_reset(app, respstore_session_server, round):
    assert app.incr("n") == 1
    assert respstore_session_server.client().get("n") == b"1"

@pytest.mark.respstore(requirepass="secret")
def test_a_markers_password_is_in_the_url(respstore_url):
    with redis.from_url(respstore_url) as client:
        assert client.acl_whoami() == "default"
"""
    output = run_pytest(tmp_path, source)
    assert " 5 passed" in output, output


@pytest.mark.parametrize("switch", [["--respstore"], ["-o", "respstore=true"]])
def test_a_suite_for_a_real_server_runs_unchanged(tmp_path, server, switch):
    (tmp_path / "conftest.py").write_text("import os\nURL = os.environ['REDIS_URL']\n")
    source = f"""
import os, socket, pytest, redis
from conftest import URL
client = redis.Redis(port={server.port}, password="x", single_connection_client=True)
client.set("at import", 1)

@pytest.fixture(autouse=True)
def seed():
    client.incr("n")

@pytest.mark.parametrize("round", range(2))
def test_it(round, respstore_server):
    assert (client.keys(), client.get("n")) == ([b"n"], b"1")
    assert URL == respstore_server.url
    with socket.create_connection((os.environ["REDIS_HOST"], os.environ["REDIS_PORT"])) as link:
        link.sendall(b"INCR n\\r\\n")
        assert link.recv(9) == b":2\\r\\n"
"""
    output = run_pytest(tmp_path, source, *switch, REDIS_URL=server.url)
    assert " 2 passed" in output, output
    assert not server.commands


def test_connections_outlast_the_reset_but_nothing_else_does(tmp_path):
    source = """
import os, socket, pytest, redis
client = redis.from_url(os.environ["REDIS_URL"])

@pytest.fixture(scope="session")
def worker():
    with socket.create_connection((os.environ["REDIS_HOST"], os.environ["REDIS_PORT"])) as link:
        yield link

@pytest.mark.parametrize("round", range(2))
def test_connections(worker, round):
    worker.sendall(b"INCR n\\r\\n")
    assert worker.recv(9) == b":1\\r\\n"
    assert client.config_get("maxmemory") == {"maxmemory": "0"}
    client.config_set("maxmemory", "1gb")

def test_a_pause():
    client.client_pause(1_000_000)

@pytest.mark.parametrize("round", range(2))
def test_users(round):
    assert client.acl_users() == ["default"]
    client.acl_setuser("other")
"""
    output = run_pytest(tmp_path, source, "--respstore")
    assert " 5 passed" in output, output


@pytest.mark.parametrize("options", [[], ["--respstore"], ["-p", "xdist.plugin", "-n2"]])
def test_under_run_the_fixtures_control_the_server_in_redis_url(tmp_path, options):
    source = """
import os, pytest, redis
URL = os.environ["REDIS_URL"]

@pytest.mark.parametrize("round", range(4))
def test_it(respstore_server, round):
    with redis.from_url(URL) as app:
        assert app.config_get("databases") == {"databases": "3"}
        assert app.set("a", 1, nx=True) and app.set("b", 1, ex=100)
        respstore_server.clock.advance(101)
        assert app.keys() == [b"a"]
"""
    under = [*RESPSTORE, "run", "--databases", "3", "--"]
    output = run_pytest(tmp_path, source, *options, under=under)
    assert " 4 passed" in output, output


def test_a_marker_lifts_the_patch_for_one_test(tmp_path, server):
    source = f"""
import os, pytest, redis
from contextlib import nullcontext
lifted = pytest.param("b", marks=pytest.mark.respstore_unpatched)

@pytest.mark.parametrize("key", ["a", lifted, "c"])
def test_it(key):
    with redis.from_url("{server.url}") as client:
        client.set(key, 1)
    with redis.from_url(os.environ["REDIS_URL"], username="stranger", password="x") as client:
        with pytest.raises(redis.AuthenticationError) if key == "b" else nullcontext():
            client.ping()
"""
    assert " 3 passed" in run_pytest(tmp_path, source, "--respstore")
    assert server.client().keys() == [b"b"]


def test_any_other_server_in_redis_url_is_left_alone(tmp_path, server):
    source = "def test_it(respstore_client): respstore_client.flushall()"
    assert " 1 passed" in run_pytest(tmp_path, source, REDIS_URL=server.url)
    assert not server.commands
