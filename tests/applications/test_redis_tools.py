"""What a newcomer tries first: redis-cli, redis-benchmark and redis-py, as they come."""

import subprocess

import pytest
import redis

from respstore.resp.writer import encode_request
from tests.support.processes import needs_reference, reference_tool

pytestmark = pytest.mark.slow


def run(tool, server, *arguments, given=b""):
    command = [reference_tool(tool), "-p", str(server.port), *arguments]
    result = subprocess.run(command, input=given, capture_output=True, check=True, timeout=120)
    assert not result.stderr
    return result.stdout.decode()


@needs_reference
@pytest.mark.parametrize("protocol", ["-2", "-3"])
def test_redis_cli(server, protocol):
    typed = b'SET greeting "hello there"\nGET greeting\nOS.RETRIEVE default greeting\nGET other\n'
    shown = run("redis-cli", server, protocol, "--no-raw", given=typed)
    assert shown.splitlines() == ["OK", '"hello there"', '"hello there"', "(nil)"]


@needs_reference
def test_redis_cli_loads_through_a_pipe_and_scans(server):
    keys = [f"item:{number}" for number in range(5000)]
    requests = b"".join(encode_request([b"SET", key.encode(), b"v"]) for key in [*keys, "other"])
    assert "errors: 0, replies: 5001" in run("redis-cli", server, "--pipe", given=requests)
    assert set(run("redis-cli", server, "--scan", "--pattern", "item:*").split()) == set(keys)


@needs_reference
def test_redis_cli_takes_its_help_from_the_server(server):
    assert "FAILIFPRESENT" in run("redis-cli", server, "help", "os.store")


@needs_reference
def test_redis_benchmark_runs_all_its_tests_without_a_warning(server):
    rows = run("redis-benchmark", server, "-n", "300", "--csv").splitlines()[1:]
    names = [row.split('"')[1].split()[0] for row in rows]
    assert {"PING_INLINE", "SET", "SPOP", "ZPOPMIN", "LRANGE_600", "MSET", "XADD"} <= set(names)


def test_redis_py_with_its_default_settings(server):
    with redis.Redis(port=server.port) as client:
        assert client.set("count", 1, ex=60) and client.ttl("count") in range(1, 61)
        assert client.pipeline().incr("count").get("count").execute() == [2, b"2"]
        client.hset("user", mapping={"name": "ann"})
        assert client.hgetall("user") == {b"name": b"ann"}
        assert set(client.scan_iter()) == {b"count", b"user"}
        with client.lock("mutex", timeout=60):
            assert not client.lock("mutex").acquire(blocking=False)
        with client.pubsub() as listener:
            listener.subscribe("news")
            assert listener.get_message(timeout=30)["type"] == "subscribe"
            client.publish("news", "hello")
            assert listener.get_message(timeout=30)["data"] == b"hello"
        assert client.info()["respstore_version"]
