"""Unmodified redis-sentinel, with the shipped config, over three real processes."""

import asyncio
import contextlib
import itertools
import socket
import threading
from functools import partial

import pytest
import redis.asyncio.sentinel
from redis.sentinel import Sentinel

from respstore import AsyncObjectStore, ObjectStore, Reconnect, StoreNotAvailable
from tests.server.replication.support import store_contents
from tests.support.paths import ROOT
from tests.support.processes import needs_reference, wait_until
from tests.support.wire import Connection

pytestmark = [pytest.mark.slow, needs_reference]

CONFIG = ROOT / "conf/sentinel.conf"


class Writer(threading.Thread):
    """Stores rising numbers, and notes those that were confirmed."""

    def __init__(self, store):
        super().__init__(daemon=True)
        self.confirmed = []
        self._store = store
        self._is_stopped = False

    def run(self):
        for number in itertools.takewhile(lambda _: not self._is_stopped, itertools.count()):
            with contextlib.suppress(StoreNotAvailable):
                self._store.store(str(number), number)
                self.confirmed.append(number)

    def stop(self):
        self._is_stopped = True
        self.join()


def ask_afresh(port, *request):
    """Sentinel closes a node's client connections as it changes its role."""

    def attempt():
        with contextlib.suppress(ConnectionError), Connection(port) as connection:
            return [connection(*request)]

    return wait_until(attempt)[0]


def start_sentinels(fleet, primary):
    config = CONFIG.read_text().replace(" 6379 ", f" {primary.port} ")
    config = config.replace(" 5000", " 1000").replace(" 30000", " 3000")
    sentinels = [fleet.sentinel(config) for _ in range(3)]
    for sentinel in sentinels:
        sentinel("SENTINEL DEBUG INFO-PERIOD 300 PUBLISH-PERIOD 200 PING-PERIOD 200")
    for sentinel in sentinels:
        wait_until(lambda each=sentinel: "slaves=2,sentinels=3" in each.info("sentinel")["master0"])
    return sentinels


def test_sentinel_replaces_a_killed_primary_and_brings_it_back(fleet):
    old = fleet.process(config="")
    replicas = [fleet.process(config=f"replicaof 127.0.0.1 {old.port}\n") for _ in range(2)]
    for replica in replicas:
        wait_until(replica.is_linked)
    for node in (old, *replicas):
        node.connection = partial(ask_afresh, node.port)
    sentinels = start_sentinels(fleet, old)
    finder = Sentinel([("127.0.0.1", sentinel.port) for sentinel in sentinels])
    options = {"persistent": True, "reconnect": Reconnect(0.05)}
    with (
        finder.master_for("respstore") as client,
        ObjectStore(client, "orders", replicas=2, **options) as strict,
        ObjectStore(client, "orders", replicas=1, **options) as lenient,
    ):
        writer = Writer(strict)
        writer.start()
        try:
            wait_until(lambda: len(writer.confirmed) > 50)
            old_token = old("OS.LOCK orders job")
            old.server.kill()

            wait_until(lambda: any("+odown" in each.server.output() for each in sentinels))
            lenient.store("resumed", True)

            [new] = [replica for replica in replicas if replica("ROLE")[0] == b"master"]
            assert new("OS.UNLOCK", old_token).startswith("OS:LOCK_LOST")
            assert int(new("OS.LOCK orders job LEASE 1")) > int(old_token)
            assert "replicaof 127" not in (new.server.folder / "server.conf").read_text()

            confirmed_before = len(writer.confirmed)
            old.server.start()
            wait_until(lambda: len(writer.confirmed) > confirmed_before + 10)
        finally:
            writer.stop()
        assert set(map(str, writer.confirmed)) <= set(lenient.retrieve_all_keys())
    for node in {old, *replicas} - {new}:
        node.catch_up(new)
        assert store_contents(node) == store_contents(new)


def test_a_planned_failover_loses_no_write_that_all_replicas_confirmed(fleet):
    old = fleet.process(config="")
    replicas = [fleet.process(config=f"replicaof 127.0.0.1 {old.port}\n") for _ in range(2)]
    for replica in replicas:
        wait_until(replica.is_linked)
    sentinels = start_sentinels(fleet, old)
    finder = Sentinel([("127.0.0.1", each.port) for each in sentinels], socket_timeout=1)
    options = {"persistent": True, "reconnect": Reconnect(0.05)}
    with (
        finder.master_for("respstore") as client,
        ObjectStore(client, "orders", replicas="all", **options) as store,
    ):
        writer = Writer(store)
        writer.start()
        try:
            wait_until(lambda: len(writer.confirmed) > 50)
            wait_until(lambda: sentinels[0]("SENTINEL FAILOVER respstore") == "OK")
            wait_until(lambda: all("+switch-master" in each.server.output() for each in sentinels))
            confirmed_before = len(writer.confirmed)
            wait_until(lambda: len(writer.confirmed) > confirmed_before + 10)
        finally:
            writer.stop()
        port = finder.discover_master("respstore")[1]
        kept = ask_afresh(port, "OS.RETRIEVEALLKEYS orders")
        assert port != old.port and {b"%d" % number for number in writer.confirmed} <= set(kept)


def test_a_frozen_sentinel_is_passed_over_by_a_client_with_no_timeout(fleet, monkeypatch):
    async def store_async():
        finder = redis.asyncio.sentinel.Sentinel(addresses, socket_timeout=None)
        async with AsyncObjectStore(finder.master_for("respstore"), reconnect=patient) as store:
            await store.store("async", 1)

    monkeypatch.setattr("respstore.client.driver._DEFAULT_TIMEOUT_S", 0.3)
    patient = Reconnect(0.05, count=50)
    primary = fleet.embedded()
    sentinel = fleet.sentinel(f"sentinel monitor respstore 127.0.0.1 {primary.port} 1\n")
    with socket.create_server(("127.0.0.1", 0)) as frozen:
        addresses = [frozen.getsockname(), ("127.0.0.1", sentinel.port)]
        client = Sentinel(addresses, socket_timeout=None).master_for("respstore")
        ObjectStore(client, reconnect=patient).store("sync", 1)
        asyncio.run(store_async())
    assert primary("EXISTS sync async") == 2
