"""`cached` while the upstream fails or the server freezes, and with many callers at once."""

import asyncio
import contextvars
import queue
import threading

import pytest

from respstore.client import AsyncObjectStore, CacheInfo, ObjectStore
from tests.support.processes import wait_until
from tests.support.stores import wait_for_blocked


class Upstream:
    """Each run waits for the outcome that the test gives it."""

    def __init__(self):
        self.runs = []
        self._outcomes = queue.SimpleQueue()

    def give(self, *outcomes):
        for outcome in outcomes:
            self._outcomes.put(outcome)

    def wait_for_runs(self, count):
        wait_until(lambda: len(self.runs) == count)

    def fetch(self):
        self.runs.append(1)
        outcome = self._outcomes.get(timeout=60)
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome


@pytest.fixture
def upstream(server):
    server.clock.freeze()
    return Upstream()


@pytest.fixture(params=["sync", "async"])
def cache(request, url, store):
    """`cached` of either client, giving a function that can be called from any thread."""
    if request.param == "sync":
        yield lambda function, **options: store.cached(function, name="f", **options)
        return
    started = queue.SimpleQueue()

    async def serve():
        stop = asyncio.Event()
        started.put((asyncio.get_running_loop(), stop))
        await stop.wait()

    thread = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
    thread.start()
    loop, stop = started.get()

    def blocking(function):
        return lambda: asyncio.run_coroutine_threadsafe(function(), loop).result(60)

    def make(function, **options):
        async def in_a_thread():
            return await asyncio.to_thread(function)

        cached = AsyncObjectStore(url, "s").cached(in_a_thread, name="f", **options)
        call = blocking(cached)
        call.invalidate, call.cache_info = blocking(cached.invalidate), cached.cache_info
        return call

    yield make
    loop.call_soon_threadsafe(stop.set)
    thread.join(60)


@pytest.mark.parametrize(
    ("outcome", "options"), [(OSError(), {}), (0, {"unless": lambda _: True}), (0, {"ttl": int})]
)
def test_nobody_waits_for_more_than_two_runs(cache, upstream, threads, plain, outcome, options):
    cached = cache(upstream.fetch, **options)
    calls = [threads.submit(cached) for _ in range(6)]
    upstream.wait_for_runs(1)
    wait_until(lambda: cached.cache_info().waits == 5)
    wait_for_blocked(plain, 1)
    upstream.give(outcome)
    upstream.wait_for_runs(2)
    wait_for_blocked(plain, 1)
    upstream.give(outcome)
    upstream.wait_for_runs(6)
    upstream.give(*[outcome] * 4)
    assert [call.exception(60) or call.result() for call in calls] == [outcome] * 6


def test_the_last_answer_is_served_while_the_upstream_fails(server, cache, upstream):
    cached = cache(upstream.fetch, ttl=10, stale_for=100)
    upstream.give(1, OSError(), 2, OSError(), OSError())
    assert cached() == cached() == 1
    server.clock.advance(10)
    assert [cached(), cached(), cached()] == [1, 2, 2]
    server.clock.advance(109)
    assert cached() == 2
    server.clock.advance(2)
    with pytest.raises(OSError):
        cached()
    assert cached.cache_info() == CacheInfo(hits=2, misses=5, stale=2)


def test_stale_for_follows_the_stores_ttl(server, url, upstream):
    with ObjectStore(url, "t", entry_ttl=10) as store:
        cached = store.cached(upstream.fetch, name="f", stale_for=5)
        upstream.give(1, OSError(), KeyboardInterrupt())
        assert cached() == 1
        server.clock.advance(12)
        assert (cached(), len(upstream.runs)) == (1, 2)
        with pytest.raises(KeyboardInterrupt):
            cached()


@pytest.mark.parametrize("during_the_run", [False, True])
def test_an_invalidation_removes_the_stale_copy(server, cache, upstream, threads, during_the_run):
    cached = cache(upstream.fetch, ttl=10, stale_for=100)
    upstream.give(1)
    cached()
    server.clock.advance(11)
    if not during_the_run:
        cached.invalidate()
    call = threads.submit(cached)
    upstream.wait_for_runs(2)
    if during_the_run:
        cached.invalidate()
    upstream.give(OSError())
    assert isinstance(call.exception(60), OSError)


def test_waiters_take_the_stale_answer_after_one_failed_run(server, cache, upstream, threads):
    cached = cache(upstream.fetch, ttl=10, stale_for=100)
    upstream.give(1)
    cached()
    server.clock.advance(11)
    calls = [threads.submit(cached) for _ in range(6)]
    wait_until(lambda: cached.cache_info().waits == 5)
    upstream.give(OSError())
    wait_until(lambda: sum(call.done() for call in calls) == 5)
    upstream.give(2)
    assert sorted(call.result(60) for call in calls) == [1, 1, 1, 1, 1, 2]


def test_an_answer_is_renewed_ahead_of_its_expiry_by_one_run(server, cache, upstream, plain):
    cached = cache(upstream.fetch, ttl=10, refresh_ahead=3)
    upstream.give(1)
    assert cached() == 1
    server.clock.advance(6)
    assert (cached(), cached.cache_info().refreshes) == (1, 0)
    server.clock.advance(2)
    assert [cached() for _ in range(5)] == [1] * 5
    upstream.wait_for_runs(2)
    server.clock.advance(5)  # The old answer's expiry does not cancel its renewal.
    assert plain.execute_command("OS.RETRIEVEALLKEYS", "s") == []
    upstream.give(2)
    assert (cached(), len(upstream.runs), cached.cache_info().misses) == (2, 2, 1)


def test_a_renewal_that_fails_leaves_the_answer(server, cache, upstream, caplog):
    cached = cache(upstream.fetch, ttl=10, refresh_ahead=3)
    upstream.give(1, OSError(), 2)
    cached()
    server.clock.advance(8)
    assert cached() == 1
    wait_until(lambda: cached() == 2)
    assert cached.cache_info().misses == 1
    assert "could not be refreshed" in caplog.text


def test_a_renewal_sees_its_callers_context(server, store, upstream):
    tenant = contextvars.ContextVar("tenant")
    cached = store.cached(
        lambda: [tenant.get(), upstream.fetch()], key=tenant.get, ttl=10, refresh_ahead=3
    )
    upstream.give(1, 2)
    tenant.set("a")
    cached()
    server.clock.advance(8)
    wait_until(lambda: cached() == ["a", 2])


def test_a_frozen_server_is_skipped_until_it_answers(server, plain):
    with ObjectStore(f"{server.url}?socket_timeout=0.5") as store:
        cached = store.cached(lambda: 1)
        other = store.cached(lambda: 2)
        wait_until(lambda: cached() and cached.cache_info().hits)
        hits = cached.cache_info().hits
        plain.execute_command("CLIENT PAUSE", 600_000, "WRITE")
        assert cached() == 1
        before = plain.info("stats")["total_connections_received"]
        assert [other() for _ in range(200)] == [2] * 200
        assert plain.info("stats")["total_connections_received"] - before < 50
        plain.execute_command("CLIENT UNPAUSE")
        wait_until(lambda: cached() and cached.cache_info().hits > hits)


def test_five_hundred_waiters_share_a_connection(server, url, plain):
    server.clock.freeze()

    async def main():
        finish = asyncio.Event()

        @AsyncObjectStore(url).cached
        async def slow():
            await finish.wait()
            return [1]

        calls = [asyncio.create_task(slow()) for _ in range(500)]
        await asyncio.to_thread(wait_until, lambda: slow.cache_info().waits == 499)
        finish.set()
        return await asyncio.gather(*calls), slow.cache_info()

    before = plain.info("stats")["total_connections_received"]
    answers, counts = asyncio.run(main())
    assert plain.info("stats")["total_connections_received"] - before <= 3
    assert counts == CacheInfo(hits=499, misses=1, waits=499)
    assert answers == [[1]] * 500 and len(set(map(id, answers))) == 500


@pytest.mark.parametrize(
    "options", [{"stale_for": 0}, {"refresh_ahead": -1}, {"ttl": 5, "refresh_ahead": 5}]
)
def test_times_that_make_no_sense_are_refused(store, options):
    with pytest.raises(ValueError, match=r"stale_for|refresh_ahead"):
        store.cached(lambda: 1, **options)
