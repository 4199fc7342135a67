"""The kit works among the test's mocks. Each program has a process, since first imports matter."""

import subprocess
import sys

import pytest

from tests.support.processes import CHILD_ENVIRONMENT

PROGRAMS = {
    "redis.Redis": """
from unittest import mock
import asyncio, redis, redis.asyncio, respstore
names = "redis.Redis redis.StrictRedis redis.client.Redis redis.ConnectionPool redis.Connection"
patches = [mock.patch(name) for name in (*names.split(), "redis.asyncio.Redis")]
for each in patches:
    each.start()
from respstore import fakeredis
server = respstore.Server()
assert server.client().incr("n") == fakeredis.FakeRedis().incr("n") == 1
mock.patch.stopall()
assert asyncio.run(server.async_client().incr("n")) == 2
assert isinstance(server.client(), redis.Redis)
""",
    "sleep": """
from unittest import mock
import asyncio, respstore, socket, tempfile
async def main():
    with tempfile.TemporaryDirectory() as folder, respstore.Server(dir=folder) as server:
        link = socket.create_connection((server.host, server.port))
        client = server.async_client()
        waiting = asyncio.create_task(client.blpop("q"))
        await asyncio.to_thread(server.wait_for_blocked)
        await client.rpush("q", "x")
        await waiting
        server.restart()
with mock.patch("asyncio.sleep") as async_sleep, mock.patch("time.sleep") as sleep:
    asyncio.run(main())
assert not (async_sleep.called or sleep.called)
""",
    "pyfakefs": """
from pyfakefs.fake_filesystem_unittest import Patcher
import respstore
def use():
    client = respstore.Server().client()
    assert client.eval("return cjson.encode({struct.size('i')})", 0) == b"[4]"
    assert client.info()["used_memory_rss"]
    client.set("k", "v" * 1000)
    assert client.restore("copy", 0, client.dump("k"))
with Patcher():
    use()
with Patcher():
    use()
use()
""",
    "gevent": """
from gevent import monkey
monkey.patch_all()
import asyncio, gevent, redis, respstore
server = respstore.Server()
for round in range(2):
    waiting = gevent.spawn(server.client().blpop, "q")
    server.wait_for_blocked()
    assert asyncio.run(server.async_client().rpush("q", "x")) == 1
    assert waiting.get()[1] == b"x"
    assert redis.from_url(server.url).incr("n") == 1
    server.reset()
server.stop()
""",
    "eventlet": """
import eventlet
eventlet.monkey_patch()
import redis, respstore
server = respstore.Server()
for round in range(3):
    waiting = eventlet.spawn(server.client().blpop, "q")
    server.wait_for_blocked()
    server.client().rpush("q", "x")
    assert waiting.wait()[1] == b"x"
    assert redis.from_url(server.url).incr("n") == 1
    eventlet.sleep(0.01)
    server.reset()
server.stop()
""",
}


@pytest.mark.parametrize("mocked", PROGRAMS)
def test_a_program_that_mocks(mocked):
    command = [sys.executable, "-W", "ignore", "-c", PROGRAMS[mocked]]
    result = subprocess.run(command, env=CHILD_ENVIRONMENT, capture_output=True, timeout=100)
    # On Python 3.15, eventlet says this of any program.
    complaints = [line for line in result.stderr.splitlines() if b"were not greened" not in line]
    assert (result.returncode, complaints) == (0, [])
