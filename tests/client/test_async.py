"""What is particular to the async face. The logic behind it is tested through the sync one."""

import asyncio
import functools
import gc
import inspect
import warnings

import pytest
import redis.asyncio

from respstore.client import (
    AsyncObjectStore,
    KeyNotFound,
    Locked,
    ObjectStore,
    StoreExists,
)
from tests.support.processes import wait_until
from tests.support.stores import wait_for_blocked, wait_for_renewal


def in_a_loop(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(test(*args, **kwargs))

    return run


def test_both_faces_have_the_same_methods_and_arguments():
    def methods(face):
        return {
            name.replace("aclose", "close"): [
                (each.name, each.kind, each.default)
                for each in inspect.signature(method).parameters.values()
            ]
            for name, method in inspect.getmembers(face, inspect.isfunction)
            if name == "__init__" or not name.startswith("_")
        }

    assert methods(AsyncObjectStore) == methods(ObjectStore)


@pytest.mark.parametrize("protocol", [2, 3])
@pytest.mark.parametrize("in_process", [False, True])
@in_a_loop
async def test_everything_works_on_each_kind_of_client(server, in_process, protocol):
    connect = (
        server.async_client
        if in_process
        else functools.partial(redis.asyncio.Redis, port=server.port)
    )
    client = connect(protocol=protocol, decode_responses=True)
    async with client, AsyncObjectStore(client, "s", max_entries=9) as store:
        await store.store("k", b"\xff", fail_if_present=True)
        assert await store.retrieve_all() == {"k": b"\xff"}
        await store.remove("k")
        with pytest.raises(KeyNotFound):
            await store.retrieve("k")
        async with store.watermark("w", default=0) as mark:
            mark.advance(3)
        assert await store.read_watermark("w", default=0) == 3
        for expected in (True, False):
            async with store.once("m") as first:
                assert first is expected

        async def increment():
            async with store.lock("n") as held:
                await held.store("n", await held.retrieve("n", 0) + 1)

        await asyncio.gather(*(increment() for _ in range(10)))
        assert await store.retrieve("n") == 10


@in_a_loop
async def test_awaiting_the_constructor_defines_the_store(server):
    await AsyncObjectStore(server.url, "s", max_entries=1)
    with pytest.raises(StoreExists):
        await AsyncObjectStore(server.url, "s", max_entries=2, on_conflict="raise")


def test_one_store_serves_loop_after_loop_and_leaves_no_connection_open(server, plain):
    store = AsyncObjectStore(server.url, "s", persistent=True)
    gc.collect()
    with warnings.catch_warnings(record=True, action="always") as caught:
        asyncio.run(store.store("k", 1))
        assert asyncio.run(store.retrieve("k")) == 1
        del store
        gc.collect()
    assert caught == []
    wait_until(lambda: plain.info("clients")["connected_clients"] == 1)


@in_a_loop
async def test_cached(server):
    store, runs = AsyncObjectStore(server.url), []

    async def respond(answer, n):
        return answer + 0

    @store.cached(respond=respond)
    async def fibonacci(n):
        runs.append(n)
        return n if n < 2 else sum(await asyncio.gather(fibonacci(n - 1), fibonacci(n - 2)))

    @store.cached
    async def stream():
        yield 1

    assert inspect.iscoroutinefunction(fibonacci)
    assert await fibonacci(10) == 55
    assert sorted(runs) == list(range(11))
    await fibonacci.invalidate(10)
    assert (await fibonacci(10), len(runs)) == (55, 12)
    await fibonacci.invalidate_all()
    assert (await fibonacci(1), len(runs)) == (1, 13)
    assert [item async for item in stream()] == [1]


@in_a_loop
async def test_a_task_that_a_fill_waits_for_does_not_wait_for_that_fill(server):
    server.clock.freeze()

    @AsyncObjectStore(server.url).cached(key=lambda n: "always the same")
    async def depth(n):
        return n and await asyncio.create_task(depth(n - 1)) + 1

    assert await depth(3) == 3


@pytest.mark.parametrize("kind", ["lock", "fill"])
@in_a_loop
async def test_cancelling_frees_what_a_task_held_or_waited_for(server, url, plain, kind):
    server.clock.freeze()
    store = await AsyncObjectStore(url, "s", persistent=True)
    entered = asyncio.Queue()

    async def stay(number):
        entered.put_nowait(number)
        await asyncio.Event().wait()

    async def stay_locked(number):
        async with store.lock("k"):
            await stay(number)

    enter = stay_locked if kind == "lock" else store.cached(stay, key=lambda number: "k")
    tasks = [asyncio.create_task(enter(0))]
    assert await entered.get() == 0
    for number in (1, 2):
        tasks.append(asyncio.create_task(enter(number)))
        await asyncio.to_thread(wait_for_blocked, plain, number if kind == "lock" else 1)
    tasks[1].cancel()
    await asyncio.to_thread(wait_for_blocked, plain, 1)
    tasks[0].cancel()
    assert await entered.get() == 2


@in_a_loop
async def test_the_lease_is_renewed_and_a_task_cannot_wait_for_itself(server, plain):
    server.clock.freeze()
    store = AsyncObjectStore(server.url)
    async with store.lock("k", lease=0.06) as held:
        for _ in range(3):
            server.clock.advance(0.04)
            await asyncio.to_thread(wait_for_renewal, plain)
        with pytest.raises(Locked):
            async with store.lock("k"):
                pytest.fail("entered")
        await held.store("k", 1)


@pytest.mark.parametrize("is_connected", [False, True])
def test_a_cancellation_is_never_lost(url, is_connected):
    async def main():
        for turns in range(1, 40):
            store = AsyncObjectStore(url)
            if is_connected:
                await store.contains("k")
            call = asyncio.create_task(store.contains("k"))
            for _ in range(turns):
                await asyncio.sleep(0)
            was_running = call.cancel()
            await asyncio.wait([call])
            assert call.cancelled() == was_running, turns
            assert await store.retrieve("k", default="absent") == "absent"
            await store.aclose()

    asyncio.run(main())
