"""The service in examples/shop, through the failures that its README lists."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.paths import ROOT
from tests.support.processes import (
    CHILD_ENVIRONMENT,
    RESPSTORE,
    ServerProcess,
    free_port,
    wait_until,
)

pytestmark = pytest.mark.slow

KETTLE = {"id": 1, "name": "Kettle 1", "price": "19.90"}


def request(port, line, body=None):
    """The JSON of a success, the status of a failure, or 0 if the connection failed."""
    method, path = line.split()
    data = body and json.dumps(body).encode()
    headers = {"Content-Type": "application/json"}
    message = urllib.request.Request(f"http://127.0.0.1:{port}{path}", data, headers, method=method)
    try:
        with urllib.request.urlopen(message, timeout=60) as response:
            return json.loads(response.read() or "null")
    except urllib.error.HTTPError as error:
        error.close()
        return error.code
    except OSError:
        return 0


class Shop:
    def __init__(self):
        self.port, self.upstream_port = free_port(), free_port()

    def __call__(self, line, body=None):
        return request(self.port, line, body)

    def upstream(self, line):
        return request(self.upstream_port, line)

    def calls(self, kind):
        return self.upstream("GET /calls")[kind]

    def pay(self, payment_id):
        return self("POST /payments", {"id": payment_id})

    def await_invoices(self, count):
        """Each of the orders so far must have been invoiced exactly once."""
        wait_until(lambda: len(self.calls("invoices")) == count)
        assert set(self.calls("invoices").values()) == {1}

    @contextlib.contextmanager
    def running(self, *prefix, **environment):
        command = [*prefix, sys.executable, ROOT / "examples/shop/run.py"]
        command += ["--port", str(self.port), "--upstream-port", str(self.upstream_port)]
        environment = CHILD_ENVIRONMENT | environment | {"SYNC_INTERVAL_SECONDS": "0.3"}
        with subprocess.Popen(command, env=environment, start_new_session=True) as process:
            try:
                wait_until(lambda: process.poll() is not None or self("GET /status"), 60)
                assert process.poll() is None
                yield process
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def server(tmp_path):
    with ServerProcess(tmp_path, "--enable-test-commands", "yes") as server:
        yield server


def together(count, call):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda _: call(), range(count)))


def test_one_command_starts_and_stops_it():
    shop = Shop()
    with shop.running(*RESPSTORE, "run", "--") as process:
        assert shop("GET /products/1") == KETTLE
        process.terminate()
        process.wait(60)
        assert shop("GET /status") == shop.upstream("GET /calls") == 0


def test_it_loses_and_repeats_nothing_through_failures(server):
    shop = Shop()
    with shop.running(REDIS_URL=server.url):
        workers = set()
        wait_until(lambda: workers.add(shop("GET /status")["worker"]) or len(workers) > 1, 60)
        with server.connect() as connection:
            assert connection("TEST.CLOCK FREEZE") == "OK"
        all_is_well(shop)
        the_upstream_fails(shop, server)
        a_worker_is_killed(shop)
        the_server_restarts(shop, server)
        assert shop.calls("receipts") == dict.fromkeys(["well", "failed", "killed", "away"], 1)


def all_is_well(shop):
    assert together(20, lambda: shop("GET /products/1")) == [KETTLE] * 20
    assert shop("GET /products/101") == shop("GET /products/101") == 404
    assert (shop.calls("tokens"), shop.calls("products")) == ({"issued": 1}, {"1": 1, "101": 1})
    assert together(20, lambda: shop.pay("well")["first"]).count(True) == 1
    shop.upstream("POST /new-orders?count=25")
    shop.await_invoices(25)
    shop.upstream("POST /new-orders?count=5&seconds_late=60")
    shop.await_invoices(30)
    shop.upstream("POST /revoke-tokens")
    assert shop("GET /products/2")["id"] == 2


def the_upstream_fails(shop, server):
    shop.upstream("POST /mode/failing")
    shop.upstream("POST /new-orders?count=5")
    with server.connect() as connection:
        assert connection("TEST.CLOCK ADVANCE 31000") == "OK"
    assert together(20, lambda: shop("GET /products/1")) == [KETTLE] * 20
    assert shop("GET /products/3") == shop.pay("failed") == 503
    shop("DELETE /products/2/cache")
    assert shop("GET /products/2") == 503
    shop.upstream("POST /mode/working")
    assert shop("GET /products/1") == KETTLE and shop.calls("products")["1"] == 2
    assert shop.pay("failed") == {"first": True}
    shop.await_invoices(35)


def a_worker_is_killed(shop):
    """The server's clock stands still, so no lease ends: the deaths themselves free the locks."""
    shop.upstream("POST /mode/hanging")
    shop.upstream("POST /new-orders?count=5")
    with ThreadPoolExecutor() as pool:
        doomed = pool.submit(shop.pay, "killed")
        wait_until(lambda: len(shop.calls("hanging")) == 2)
        for worker in set(shop.calls("hanging").values()):
            os.kill(worker, signal.SIGKILL)
        assert doomed.result() == 0
    shop.upstream("POST /mode/working")
    assert shop.pay("killed") == {"first": True}
    shop.await_invoices(40)
    wait_until(lambda: shop("GET /status")["orders_mark"][1] == 40)


def the_server_restarts(shop, server):
    mark = shop("GET /status")["orders_mark"]
    server.kill()
    assert shop("GET /products/1") == KETTLE
    assert shop.pay("away") == shop("GET /status") == 503
    server.start()
    assert shop("GET /status")["orders_mark"] == mark
    assert together(9, lambda: shop.pay("well")) == [{"first": False}] * 9
    assert shop.pay("away") == {"first": True}
    shop.upstream("POST /new-orders?count=5")
    shop.await_invoices(45)
    tokens = shop.calls("tokens")
    assert together(9, lambda: shop("GET /products/4")["id"]) == [4] * 9
    assert (shop.calls("tokens"), shop.calls("products")["4"]) == (tokens, 1)
