"""`cached(local=True)`: hits that stay in the process, and all that ends them."""

import asyncio
import gc
import time
from types import SimpleNamespace

import pytest
import redis
import redis.asyncio

from respstore.client import AsyncObjectStore, ObjectStore
from respstore.client.cache import local_tier
from tests.support.processes import wait_until


def counter(store, name="f", **options):
    runs = []

    @store.cached(local=True, name=name, **options)
    def count(*args, **kwargs):
        runs.append(1)
        return {"runs": [len(runs)]}

    return count


def is_local_hit(cached, *args):
    before = cached.cache_info().local_hits
    cached(*args)
    return cached.cache_info().local_hits > before


def warm(cached, *args):
    wait_until(lambda: is_local_hit(cached, *args))


@pytest.fixture
def clock(monkeypatch):
    """Moves the tier's clock forward."""
    clock = SimpleNamespace(ahead_s=0.0)
    clock.monotonic = lambda: time.monotonic() + clock.ahead_s
    monkeypatch.setattr(local_tier, "time", clock)
    return clock


@pytest.mark.parametrize("protocol", [2, 3])
@pytest.mark.parametrize("in_process", [False, True])
@pytest.mark.parametrize("command", ["OS.REMOVE s f:k", "OS.CLEAR s", "FLUSHALL"])
def test_a_change_by_anyone_is_heard(server, plain, protocol, in_process, command):
    options = {"protocol": protocol, "decode_responses": True}
    client = server.client(**options) if in_process else redis.Redis.from_url(server.url, **options)
    with ObjectStore(client, "s", persistent=False) as store:
        cached = counter(store, key=lambda: "k")
        warm(cached)
        cached()["runs"].clear()
        assert cached() == {"runs": [1]}
        plain.execute_command(*command.split())
        wait_until(lambda: cached() == {"runs": [2]})
    wait_until(lambda: plain.info("clients")["tracking_clients"] == 0)


def test_a_process_sees_its_own_invalidation_at_once(store, url):
    cached = counter(store)
    with ObjectStore(url, "s") as elsewhere:
        twin = counter(elsewhere)
        for runs, invalidate in enumerate([twin.invalidate, cached.invalidate_all] * 10, 2):
            warm(cached)
            invalidate()
            assert cached() == {"runs": [runs]}


def test_equal_arguments_of_different_types_stay_apart(store):
    cached = store.cached(lambda a, b=0: repr((a, b)), local=True)
    calls = [(1,), (1.0,), (True,), ("1",), ((1,),), ((True,),), (1, 1)]
    for args in calls:
        warm(cached, *args)
    assert [cached(*args) for args in calls] == [cached.__wrapped__(*args) for args in calls]
    assert [cached(a=1, b=2), cached(b=1, a=2)] == ["(1, 2)", "(2, 1)"]


def test_an_answer_leaves_with_its_ttl(server, store):
    server.clock.freeze()
    cached = counter(store, ttl=1000)
    warm(cached)
    server.clock.advance(1001)
    wait_until(lambda: cached() == {"runs": [2]})


def test_nothing_is_trusted_a_second_after_the_last_ping(store, clock, monkeypatch):
    cached = counter(store)
    warm(cached)
    tier = store._store._cache.local_tier()
    silenced = []

    async def say_nothing(connection, seconds):
        silenced.append(1)
        wait_until(lambda: len(silenced) > 1)
        raise TimeoutError

    monkeypatch.setattr(tier, "_hear", say_nothing)
    wait_until(lambda: silenced)
    clock.ahead_s += local_tier.TRUST_S
    assert not any(is_local_hit(cached) for _ in range(3))
    silenced.append(1)


def test_what_changed_while_the_link_was_down_is_not_served(store, plain):
    cached = counter(store)
    warm(cached)
    plain.pipeline().client_kill_filter(_type="pubsub").flushall().execute()
    wait_until(lambda: cached() == {"runs": [2]})
    warm(cached)
    assert cached() == {"runs": [2]}


def test_functions_whose_names_overlap_share_one_connection(store, plain):
    functions = [counter(store, name) for name in ("fa", "f", "g", "user-1", "user-2")]
    for cached in functions:
        warm(cached)
    wait_until(lambda: all([is_local_hit(cached) for cached in functions]))
    wait_until(lambda: plain.info("clients")["tracking_clients"] == 1)


def test_it_is_bounded(store, monkeypatch):
    monkeypatch.setattr(local_tier, "MOST_ENTRIES", 3)
    cached = counter(store)
    for number in range(5):
        warm(cached, number)
    assert not is_local_hit(cached, 0)


def test_a_user_who_may_not_track_gets_ordinary_hits(server, store, plain, caplog):
    plain.execute_command("ACL SETUSER app on >pw ~* &* +@all -client|tracking")
    with ObjectStore(server.url.replace("//", "//app:pw@"), "s") as restricted:
        cached = counter(restricted)
        wait_until(lambda: cached() and "no answers are kept locally" in caplog.text)
        assert (cached(), cached.cache_info().local_hits) == ({"runs": [1]}, 0)


@pytest.mark.parametrize("in_process", [False, True])
def test_async(server, plain, in_process):
    async def main():
        runs = []
        async with AsyncObjectStore(server.async_client() if in_process else server.url) as store:

            @store.cached(local=True)
            async def count():
                runs.append(1)
                return len(runs)

            async with asyncio.timeout(60):
                while not count.cache_info().local_hits:
                    assert await count() == 1
                    await asyncio.sleep(0.001)
                plain.flushall()
                while await count() == 1:
                    await asyncio.sleep(0.001)

    asyncio.run(main())
    wait_until(lambda: plain.info("clients")["tracking_clients"] == 0)


def test_through_sentinel(server, plain):
    class Scripted(redis.Sentinel):
        def discover_master(self, service_name):
            return "127.0.0.1", server.port

    class AsyncScripted(redis.asyncio.Sentinel):
        async def discover_master(self, service_name):
            return "127.0.0.1", server.port

    async def main():
        async with AsyncObjectStore(AsyncScripted([]).master_for("main")) as store:
            cached = counter(store)
            async with asyncio.timeout(60):
                while not cached.cache_info().local_hits:
                    await cached()
                    await asyncio.sleep(0.001)

    asyncio.run(main())
    with ObjectStore(Scripted([]).master_for("main")) as store:
        warm(counter(store))


def test_a_store_that_is_thrown_away_stops_listening(url, store, plain):
    warm(counter(ObjectStore(url, "s")))

    def has_gone():
        gc.collect()
        return not plain.client_list("pubsub")

    wait_until(has_gone)
