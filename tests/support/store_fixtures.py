import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

import respstore

pytest.register_assert_rewrite("tests.support.stores")

from tests.support.stores import Cli  # noqa: E402


@pytest.fixture
def server():
    with respstore.Server() as server:
        yield server


@pytest.fixture
def url(server):
    """With a timeout so long that a slow machine never cuts short a wait on a frozen clock."""
    return f"{server.url}?socket_timeout=120"


@pytest.fixture
def store(url):
    """The store `s`, which has no limits."""
    with respstore.ObjectStore(url, "s", persistent=True) as store:
        yield store


@pytest.fixture
def plain(server):
    with redis.Redis.from_url(server.url) as client:
        yield client


@pytest.fixture
def connect(server):
    with contextlib.ExitStack() as connections:
        yield lambda: connections.enter_context(Cli(server))


@pytest.fixture
def cli(connect):
    return connect()


@pytest.fixture
def play(cli):
    return cli.play


@pytest.fixture
def threads():
    pool = ThreadPoolExecutor(8)
    yield pool
    pool.shutdown(wait=False)  # after a failure, they end when the server stops
