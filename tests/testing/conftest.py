import os
import selectors
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

import respstore


@pytest.fixture(autouse=True)
def selector(monkeypatch):
    """With EMBEDDED_SELECTOR=select, every loop waits as it would on Windows."""
    if os.environ.get("EMBEDDED_SELECTOR") == "select":
        monkeypatch.setattr(selectors, "DefaultSelector", selectors.SelectSelector)


@pytest.fixture
def threads():
    with ThreadPoolExecutor(8) as pool:
        yield pool


@pytest.fixture
def server(threads, caplog):
    """It stops before the threads are joined, which frees any that a failure left blocked."""
    with respstore.Server() as server:
        yield server
    assert not [each for each in caplog.get_records("call") if "Internal error" in each.message]
    assert not [each for each in caplog.get_records("call") if each.name == "asyncio"]


@pytest.fixture(params=["in process", "tcp"])
def connect(request, server):
    """Makes clients that never retry, of each kind in turn."""
    clients = []

    def make(**options):
        options = {"retry": Retry(NoBackoff(), 0), "socket_timeout": 30} | options
        if request.param == "tcp":
            clients.append(redis.Redis(server.host, server.port, **options))
        else:
            clients.append(server.client(**options))
        return clients[-1]

    yield make
    for client in clients:
        client.close()
