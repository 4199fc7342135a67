"""The tools that operators point at Redis."""

import shutil
import subprocess
import urllib.request

import pytest

from tests.support.processes import (
    ServerProcess,
    free_port,
    needs_reference,
    reference_tool,
    wait_until,
)

EXPORTER = shutil.which("prometheus-redis-exporter")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("monitored")
    with ServerProcess(folder, "--store", "cache db 3") as server, server.connect() as connection:
        for request in ("SET small v", f"SET large {'v' * 500}", "RPUSH list a b", "GET small x"):
            connection(request)
        connection("OS.STORE cache k v")
        yield server


def cli(server, *options):
    return [reference_tool("redis-cli"), "-p", str(server.port), *options]


@needs_reference
@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("--bigkeys", 'Biggest string found "large" has 500 bytes'),
        ("--memkeys", 'Biggest string found "large" has'),
        ("--latency", "\n"),
    ],
)
def test_redis_cli_reports(server, option, expected):
    done = subprocess.run(cli(server, option, "-i", "0.05"), capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert expected in done.stdout


@pytest.mark.skipif(EXPORTER is None, reason="install prometheus-redis-exporter")
def test_the_prometheus_exporter_scrapes_without_errors(server):
    address = f"127.0.0.1:{free_port()}"
    command = [EXPORTER, "-redis.addr", server.url, "-web.listen-address", address]
    command += ["-include-config-metrics", "-export-client-list", "-check-keys", "list"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def scrape():
        try:
            with opener.open(f"http://{address}/metrics") as response:
                return response.read().decode()
        except OSError:
            return None

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as exporter:
        try:
            metrics = wait_until(scrape).splitlines()
        finally:
            exporter.kill()
        assert "level=error" not in exporter.stderr.read()
    for line in (
        "redis_up 1",
        'redis_exporter_last_scrape_error{err=""} 0',
        'redis_db_keys{db="db0"} 3',
        'redis_db_keys{db="db3"} 1',
        'redis_commands_total{cmd="set"} 2',
        'redis_key_size{db="db0",key="list"} 2',
    ):
        assert line in metrics
