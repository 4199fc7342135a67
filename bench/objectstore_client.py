"""Measures the object-store client: lock hand-overs, cache hits, and reads beside many locks.

Each pair of figures is the median of interleaved rounds.
"""

import argparse
import json
import multiprocessing
import statistics
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from itertools import pairwise
from multiprocessing.queues import SimpleQueue
from multiprocessing.synchronize import Barrier
from typing import Any

import pydantic
import redis
from servers import Server

from respstore.client import ObjectStore

STORE = "bench"
KEY = "bench:key"
LOCKED_KEYS = 10_000
PIPELINE = 100


class Product(pydantic.BaseModel):
    id: str
    name: str
    price: int


def product(product_id: str) -> dict[str, object]:
    return {"id": product_id, "name": "Blue kettle", "price": 2490}


def product_model(product_id: str) -> Product:
    return Product.model_validate(product(product_id))


def contend(
    url: str, ours: bool, seconds: float, start: Barrier, grants: "SimpleQueue[list[float]]"
) -> None:
    """Take and free one lock until the time is up, and report when each turn began."""
    lock: Callable[[], AbstractContextManager[Any]]
    if ours:
        store = ObjectStore(url, STORE)
        lock = partial(store.lock, KEY)
    else:
        lock = partial(redis.Redis.from_url(url).lock, f"{KEY}:lock", timeout=30, sleep=0.001)
    with lock():
        pass  # connect before the clock starts
    times = []
    start.wait()
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with lock():
            times.append(time.monotonic())
    grants.put(times)


def lock_rates(url: str, ours: bool, processes: int, seconds: float) -> tuple[float, float]:
    """Hand-overs and acquisitions a second. Taking the lock again hands nothing over."""
    start = multiprocessing.Barrier(processes)
    grants: SimpleQueue[list[float]] = multiprocessing.SimpleQueue()
    workers = [
        multiprocessing.Process(target=contend, args=(url, ours, seconds, start, grants))
        for _ in range(processes)
    ]
    for worker in workers:
        worker.start()
    turns = sorted((moment, number) for number in range(processes) for moment in grants.get())
    for worker in workers:
        worker.join()
    handovers = sum(before[1] != after[1] for before, after in pairwise(turns))
    return handovers / seconds, len(turns) / seconds


def microseconds_per_call(call: Callable[[], object], seconds: float) -> float:
    call()
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        call()
        calls += 1
    return elapsed / calls * 1e6


def pipelined_get_us(client: Any, seconds: float) -> float:
    """Sent ready-made and in batches, so that a round trip does not hide the cost of the server."""
    connection = client.connection_pool.get_connection()
    request = [b"".join(connection.pack_commands([("GET", KEY)] * PIPELINE))]

    def batch() -> None:
        connection.send_packed_command(request)
        for _ in range(PIPELINE):
            connection.read_response()

    try:
        return microseconds_per_call(batch, seconds) / PIPELINE
    finally:
        client.connection_pool.release(connection)


def get_us_beside_locks(client: Any, locks: int, seconds: float) -> float:
    pipeline = client.pipeline(transaction=False)
    for number in range(locks):
        pipeline.execute_command("OS.LOCK", "default", f"bench:{number}", "LEASE", 600_000)
    tokens = pipeline.execute()
    try:
        return pipelined_get_us(client, seconds)
    finally:
        for token in tokens:
            pipeline.execute_command("OS.UNLOCK", token)
        pipeline.execute()


def report(title: str, goal: str, rounds: list[tuple[float, float]]) -> None:
    ours, baseline = (statistics.median(figures) for figures in zip(*rounds, strict=True))
    print(f"{title}: {ours:,.2f} against {baseline:,.2f} = {ours / baseline:.2f}x ({goal})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=0.5, help="the length of one measurement")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--processes", type=int, default=8, help="how many contend for the lock")
    options = parser.parse_args()
    with Server("respstore") as ours, Server("redis") as theirs:
        compare(ours.url, theirs.url, options)


def compare(our_url: str, their_url: str, options: argparse.Namespace) -> None:
    seconds, rounds = options.seconds, range(options.rounds)
    store = ObjectStore(our_url, STORE, persistent=False)
    ours, theirs = map(redis.Redis.from_url, (our_url, their_url))

    rates = [
        (
            lock_rates(our_url, True, options.processes, seconds),
            lock_rates(their_url, False, options.processes, seconds),
        )
        for _ in rounds
    ]
    title = "a second, against redis-py's Lock polling Redis every 1 ms"
    report(f"Lock hand-overs {title}", "goal: at least 2x", [(a[0], b[0]) for a, b in rates])
    report(f"Lock acquisitions {title}", "for comparison", [(a[1], b[1]) for a, b in rates])

    for name, client in (("respstore", ours), ("Redis", theirs)):
        client.set(KEY, json.dumps(product("p1")))
        hit, get = partial(store.cached(product), "p1"), partial(client.get, KEY)
        report(
            f"Microseconds for a cached hit, against redis-py's GET on {name}",
            "goal: at most 1.5x",
            [
                (microseconds_per_call(hit, seconds), microseconds_per_call(get, seconds))
                for _ in rounds
            ],
        )

    for kind, function in (("dict", product), ("Pydantic model", product_model)):
        hit, get = partial(store.cached(function, local=True), "p1"), partial(theirs.get, KEY)
        report(
            f"Local hits of a {kind} a millisecond, against redis-py's GETs on Redis",
            "goal: at least 10x",
            [
                (
                    1000 / microseconds_per_call(hit, seconds),
                    1000 / microseconds_per_call(get, seconds),
                )
                for _ in rounds
            ],
        )
    store.close()

    report(
        f"Microseconds for a pipelined GET beside {LOCKED_KEYS:,} locked keys, against none",
        "goal: at most 1.1x",
        [
            (get_us_beside_locks(ours, LOCKED_KEYS, seconds), get_us_beside_locks(ours, 0, seconds))
            for _ in rounds
        ],
    )


if __name__ == "__main__":
    main()
