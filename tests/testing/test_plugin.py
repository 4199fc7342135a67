import re
import subprocess
import sys

from tests.support.paths import ROOT
from tests.support.processes import CHILD_ENVIRONMENT

GUIDE = ROOT / "docs/testing.md"


def run_pytest(folder, source, *options):
    (folder / "test_it.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "-p", "respstore.pytest_plugin", "-Werror", *options]
    environment = CHILD_ENVIRONMENT | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True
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
    examples = re.findall(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    tests = [each for each in examples if "def test_" in each]
    output = run_pytest(tmp_path, "\n".join(tests))
    assert f" {''.join(tests).count('def test_')} passed in" in output, output
