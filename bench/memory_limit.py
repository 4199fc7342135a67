"""Holds `maxmemory` to resident memory for each shape of data, and looks for costs that grow.

Usage: python bench/memory_limit.py [--kind respstore|pure] [--limit-mb 32] [WORD ...]

Only cases whose names hold one of the words run. It exits 1 if the server grew by more than 1.5
times the limit or by less than half of it, or if a cost rose with something that should not matter.
One case, which fragments Redis's memory as much, is allowed twice the limit.
"""

import argparse
import itertools
import socket
import sys
import time
from pathlib import Path

from servers import Server, numbered_requests

MOST_GROWTH = 1.5
MOST_GROWTH_AROUND_SURVIVORS = 2
LEAST_GROWTH = 0.5
MOST_COST_RATIO = 3
BATCH_BYTES = 100_000


def text(size):
    return "x" * size


# Each is a list of requests, with # for a number that rises.
SHAPES = {
    "short strings": ["SET k# v"],
    "strings with a TTL": [f"SET k# {text(40)} EX 9999"],
    "longer strings with a TTL": [f"SET k# {text(56)} EX 9999"],
    "1 KB strings": [f"SET k# {text(1000)}"],
    "100 KB strings": [f"SET k# {text(100_000)}"],
    "appended strings": [f"SET k# {text(300)}", f"APPEND k# {text(10)}"],
    "small hashes": ["HSET k# f v"],
    "small hashes with TTLs": ["HSETEX k# EX 9999 FIELDS 1 f v"],
    "TTLs added to hashes": ["HSET k# f v", "HEXPIRE k# 9999 FIELDS 1 f"],
    "small sorted sets": ["ZADD k# 1 m"],
    "small streams": ["XADD k# * f v"],
    "small vector sets": ["VADD k# VALUES 2 1 2 e"],
    "one list": ["RPUSH k #"],
    "one list, small elements first": ["RPUSH k #", f"RPUSH k {text(20_000)}"],
    "one set": ["SADD k m#"],
    "one scanned set": [f"SADD k {text(200)}#", "SSCAN k 0", f"SADD k b{text(200)}#", "SPOP k"],
    "one hash": ["HSET k f# v#"],
    "one hash with TTLs": [f"HSETEX k EX 9999 FIELDS 1 {text(100)}# v"],
    "one sorted set": ["ZADD k 1# m#"],
    "one stream": ["XADD k * f #"],
    "pending entries": [
        "XGROUP CREATE k g 0 MKSTREAM",
        "XADD k MAXLEN 1 * f v",
        "XREADGROUP GROUP g c STREAMS k >",
    ],
    "consumers": ["XGROUP CREATE k g 0 MKSTREAM", "XGROUP CREATECONSUMER k g c#"],
    "groups": ["XGROUP CREATE k g# 0 MKSTREAM"],
    "one vector set": [f"VADD k FP32 {text(512)} e# SETATTR [#]"],
    "locks": ["OS.LOCK default k# LEASE 999999"],
    "fills": [f"OS.CACHEGET default {text(1000)}# LEASE 999999"],
    "stores": ["OS.DEFINE s#", "OS.STORE s# k v"],
}
# The first fills the server, and the second then pushes it out.
CHURNS = [
    ("short strings", "1 KB strings"),
    ("1 KB strings", "short strings"),
    ("short strings", "100 KB strings"),
    ("100 KB strings", "small hashes"),
    ("small hashes", "strings with a TTL"),
    ("strings with a TTL", "longer strings with a TTL"),
    ("small streams", "1 KB strings"),
]


class Feeder:
    """Sends numbered requests in batches, and notes the most that the server's process holds."""

    def __init__(self, server):
        self.server = server
        self.connection = socket.create_connection(("127.0.0.1", server.port))
        self.idle_bytes = self.peak_bytes = server.resident_bytes()
        self.numbers = itertools.count()

    def send(self, templates, numbers):
        """True if nothing was refused for want of memory."""
        batch = b"".join(numbered_requests(each, [n]) for n in numbers for each in templates)
        self.connection.sendall(batch + b"ECHO done\r\n")
        replies = b""
        while not replies.endswith(b"\r\ndone\r\n"):
            replies += self.connection.recv(1 << 20)
        self.peak_bytes = max(self.peak_bytes, self.server.resident_bytes())
        return b"-OOM" not in replies

    def feed(self, templates, rounds=None):
        """Until a refusal, or for this many rounds."""
        size = max(1, min(500, BATCH_BYTES // sum(map(len, templates))))
        numbers = itertools.islice(self.numbers, rounds)
        while (batch := list(itertools.islice(numbers, size))) and self.send(templates, batch):
            pass

    def cost_us(self, template, numbers):
        started = self.cpu_ns()
        for start in range(0, len(numbers), 500):
            self.send(template, numbers[start : start + 500])
        return (self.cpu_ns() - started) / len(numbers) / 1000

    def cpu_ns(self):
        return int(Path(f"/proc/{self.server.process.pid}/schedstat").read_text().split()[0])


def limited(options, *arguments):
    limit = ["--maxmemory", f"{options.limit_mb}mb", "--max-stores", "1000000"]
    return Server(options.kind, arguments=[*limit, *arguments])


def report_growth(name, feeder, options, most_growth=MOST_GROWTH):
    limit = options.limit_mb << 20
    peak = (feeder.peak_bytes - feeder.idle_bytes) / limit
    # The server gives free memory back at a tick.
    time.sleep(0.3)
    end = (feeder.server.resident_bytes() - feeder.idle_bytes) / limit
    used = feeder.server.client.info("memory")["used_memory"] / limit
    print(f"{name:56} used {used:.2f}  resident {end:.2f}  peak {peak:.2f}", flush=True)
    return LEAST_GROWTH <= peak <= most_growth


def fill(name, options):
    with limited(options) as server:
        # Vector sets load a library, which is no part of the data.
        server.client.execute_command("VADD", "warm", "VALUES", 1, 1, "e")
        feeder = Feeder(server)
        feeder.feed(SHAPES[name])
        return report_growth(name, feeder, options)


def churn(name, first, second, policy, options):
    with limited(options) as server:
        feeder = Feeder(server)
        feeder.feed(SHAPES[first])
        server.client.config_set("maxmemory-policy", policy)
        feeder.feed(SHAPES[second], 1)
        key = f"k{next(feeder.numbers) - 1:012}"
        feeder.feed(SHAPES[second], 3 * (options.limit_mb << 20) // server.client.memory_usage(key))
        return report_growth(name, feeder, options)


def thin_out(name, options):
    """Nothing may be evicted, so the few small values that remain keep their memory in use."""
    with limited(options) as server:
        feeder = Feeder(server)
        feeder.feed([f"SET k# {text(100)}"])
        feeder.cost_us(
            ["DEL k#"], [number for number in range(next(feeder.numbers)) if number % 10]
        )
        feeder.feed(SHAPES["1 KB strings"])
        return report_growth(name, feeder, options, MOST_GROWTH_AROUND_SURVIVORS)


def deleting_the_oldest(feeder):
    feeder.cost_us(["HSET k f# v"], range(50_000))
    newest = feeder.cost_us(["HSET k g# v", "HDEL k g#"], range(20_000))
    return newest, feeder.cost_us(["HSET k g# v", "HDEL k f#"], range(40_000))


def writing_at_the_quota(feeder):
    feeder.send(["OS.DEFINE s max-value-size 1000000", "OS.USE s"], [0])
    below = feeder.cost_us([f"HSET k f# {text(7)}"], range(50_000))
    return below, feeder.cost_us([f"HSET k f# {text(7)}"], range(45_000, 55_000))


def bounding_past_locks(feeder):
    feeder.send(["OS.DEFINE s max-entries 20000"], [0])
    free = feeder.cost_us(["OS.STORE s k# v"], range(40_000))
    feeder.cost_us(["OS.LOCK s k# LEASE 999999"], range(20_000, 30_000))
    return free, feeder.cost_us(["OS.STORE s n# v"], range(10_000))


def evicting_beside(feeder, templates):
    feeder.server.client.config_set("maxmemory-policy", "allkeys-lru")
    write = [f"SET k# {text(4000)}"]
    feeder.cost_us(write, range(20_000))
    alone = feeder.cost_us(write, range(20_000, 25_000))
    feeder.cost_us(templates, range(3000))
    return alone, feeder.cost_us(write, range(25_000, 30_000))


COSTS = {
    "cost of deleting the oldest fields": deleting_the_oldest,
    "cost of a write at the quota": writing_at_the_quota,
    "cost of max-entries past locked keys": bounding_past_locks,
    "cost of eviction beside many stores": lambda feeder: evicting_beside(feeder, SHAPES["stores"]),
    "cost of eviction beside locked keys": lambda feeder: evicting_beside(
        feeder, [f"SET l# {text(9000)}", "OS.LOCK default l# LEASE 999999"]
    ),
}


def compare_costs(name, options):
    with limited(options) as server:
        usual, other = COSTS[name](Feeder(server))
    print(f"{name:56} {usual:.1f} us, then {other:.1f} us", flush=True)
    return other <= MOST_COST_RATIO * usual


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kind", default="respstore")
    parser.add_argument("--limit-mb", type=int, default=32)
    parser.add_argument("words", nargs="*", default=[""])
    options = parser.parse_args()
    cases = dict.fromkeys(SHAPES, (fill,)) | dict.fromkeys(COSTS, (compare_costs,))
    for (first, second), order in itertools.product(CHURNS, ("lru", "random")):
        cases[f"{first} to {second}, {order}"] = (churn, first, second, f"allkeys-{order}")
    cases["nine in ten short strings deleted, then 1 KB strings"] = (thin_out,)
    failed = [
        name
        for name, (run, *arguments) in cases.items()
        if any(word in name for word in options.words) and not run(name, *arguments, options)
    ]
    sys.exit(f"Failed: {'; '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
