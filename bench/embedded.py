"""The embedded server's start, stop and reset times, and its in-process speed against fakeredis.

python bench/embedded.py [--seconds 0.5]

It needs fakeredis's `json`, `lua` and `probabilistic` extras.
"""

import argparse
import asyncio
import itertools
import statistics
import time

import fakeredis
import redis

import respstore
import respstore.fakeredis
from respstore.base.process import build

ROUNDS = 5
SCRIPT = "redis.call('SET', KEYS[1], ARGV[1]) return redis.call('INCR', KEYS[1])"


def milliseconds(action):
    started = time.perf_counter()
    action()
    return (time.perf_counter() - started) * 1000


def lifecycle():
    servers = []
    times = {"start": [], "reset": [], "stop": []}
    for _ in range(300):
        times["start"].append(milliseconds(lambda: servers.append(respstore.Server())))
        servers[-1].client().set("key", "value")
        times["reset"].append(milliseconds(servers[-1].reset))
        times["stop"].append(milliseconds(servers.pop().stop))
    for name, samples in times.items():
        print(f"{name:<24}{statistics.median(samples):>9.2f} ms")


def workloads(client):
    client.hset("hash", mapping={f"field{number}": number for number in range(10)})
    client.set("key", "value")
    script = client.register_script(SCRIPT)

    def pipeline():
        with client.pipeline(transaction=False) as batch:
            for number in range(50):
                batch.set(f"key{number}", number).get(f"key{number}")
            batch.execute()

    def transaction():
        client.pipeline().incr("counter").expire("counter", 60).execute()

    return {
        "GET": lambda: client.get("key"),
        "SET": lambda: client.set("key", "value"),
        "HGETALL of 10": lambda: client.hgetall("hash"),
        "ZADD": lambda: client.zadd("ranks", {"member": 1}),
        "MULTI of 2": transaction,
        "pipeline of 100": pipeline,
        "script": lambda: script(["number"], [1]),
    }


def json_workloads(client):
    documents = client.json()
    person = {"name": "Ada", "age": 36, "tags": ["a", "b"], "home": {"city": "Bath", "floor": 2}}
    rows = [{"id": number, "name": f"item {number}", "price": number / 4} for number in range(100)]
    documents.set("person", "$", person)
    documents.set("shop", "$", {"rows": rows})

    def append_and_pop():
        documents.arrappend("person", "$.tags", "c")
        documents.arrpop("person", "$.tags")

    return {
        "JSON.SET": lambda: documents.set("other", "$", person),
        "JSON.GET": lambda: documents.get("person"),
        "JSON.GET of a path": lambda: documents.get("person", "$.home.city"),
        "JSON.NUMINCRBY": lambda: documents.numincrby("person", "$.age", 1),
        "JSON append and pop": append_and_pop,
        "JSON.SET in 100 rows": lambda: documents.set("shop", "$.rows[50].price", 3),
        "JSON filter of 100": lambda: documents.get("shop", "$.rows[?(@.id > 97)].name"),
    }


def series_workloads(client):
    series = client.ts()
    times = itertools.count(1)
    for moment in range(1, 101):
        series.add("heat", moment, moment / 4)
    return {
        "TS.ADD": lambda: series.add("load", next(times), 1.5),
        "TS.GET": lambda: series.get("heat"),
        "TS.RANGE of 10": lambda: series.range("heat", 1, 10),
    }


def bloom_workloads(client):
    filters = client.bf()
    numbers = itertools.count()
    filters.reserve("seen", 0.01, 1_000_000)
    return {
        "BF.ADD": lambda: filters.add("seen", next(numbers)),
        "BF.EXISTS": lambda: filters.exists("seen", 1),
    }


def async_workload(runner, client):
    async def hundred_gets():
        for _ in range(100):
            await client.get("key")

    return lambda: runner.run(hundred_gets())


def rate(action, seconds):
    """Calls in a second of this process's CPU time, which other processes disturb the least."""
    calls, started = 0, time.process_time()
    while (spent := time.process_time() - started) < seconds:
        for _ in range(5):
            action()
        calls += 5
    return calls / spent


def compare(name, ours, theirs, seconds):
    pairs = [(rate(ours, seconds), rate(theirs, seconds)) for _ in range(ROUNDS)]
    our_rate, their_rate = map(statistics.median, zip(*pairs, strict=True))
    print(f"{name:<24}{our_rate:>10,.0f}/s{their_rate:>10,.0f}/s{our_rate / their_rate:>7.1f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=0.5, help="for each side of each row")
    seconds = parser.parse_args().seconds / ROUNDS
    print(f"{build()} build, redis-py {redis.__version__}, fakeredis {fakeredis.__version__}\n")
    lifecycle()
    print(f"\n{'':<24}{'respstore':>12}{'fakeredis':>12}")
    with respstore.Server() as server, asyncio.Runner() as runner:
        for make in (workloads, json_workloads, bloom_workloads, series_workloads):
            theirs = make(fakeredis.FakeRedis())
            for name, ours in make(server.client()).items():
                compare(name, ours, theirs[name], seconds)
        clients = (server.async_client(), fakeredis.FakeAsyncRedis())
        compare("100 async GETs", *[async_workload(runner, each) for each in clients], seconds)
    ours, theirs = respstore.fakeredis.FakeServer(), fakeredis.FakeServer()
    compare(
        "new client and a SET",
        lambda: respstore.fakeredis.FakeRedis(server=ours).set("key", "value"),
        lambda: fakeredis.FakeRedis(server=theirs).set("key", "value"),
        seconds,
    )
    compare(
        "new FakeRedis and a SET",
        lambda: respstore.fakeredis.FakeRedis().set("key", "value"),
        lambda: fakeredis.FakeRedis().set("key", "value"),
        seconds,
    )


if __name__ == "__main__":
    main()
