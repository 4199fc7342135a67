"""The types that Redis has from modules: in process against fakeredis, or over TCP against Redis.

    python bench/modules.py
    python bench/modules.py --redis REDIS-SERVER --module FILE.so [--module FILE.so ...]

The first needs fakeredis's `probabilistic` and `json` extras. The second measures the types whose
modules it is given. Both compare CPU time, which a busy machine disturbs less than it does a rate.
"""

import argparse
import itertools
import time

from servers import Server

import respstore
from respstore.base.process import build

SECONDS = 0.3
PERSON = '{"name":"Ann","age":30,"tags":["a","b"],"home":{"city":"Oslo","zip":"0150"}}'
SAMPLES = " ".join(f"read {1000 * n} {20 + n % 97 / 10:.1f}" for n in range(1000))
# For each module, what creates the keys and the requests to time. A new number stands for each #.
CASES = {
    "bf": {
        "BF.RESERVE bf 0.01 100000": ["BF.ADD bf #", "BF.EXISTS bf #"],
        "CF.RESERVE cf 1000000": ["CF.ADD cf #", "CF.EXISTS cf #"],
        "CMS.INITBYDIM cms 2000 5": ["CMS.INCRBY cms # 1", "CMS.QUERY cms #"],
        "TOPK.RESERVE topk 50 2000 7 0.9": ["TOPK.ADD topk #", "TOPK.QUERY topk #"],
        "TDIGEST.CREATE digest": ["TDIGEST.ADD digest #", "TDIGEST.CDF digest #"],
    },
    "ReJSON": {
        f"JSON.SET person $ {PERSON}": [
            f"JSON.SET other $ {PERSON}",
            "JSON.GET person",
            "JSON.GET person $.home.city",
            "JSON.NUMINCRBY person $.age 1",
        ],
    },
    "timeseries": {
        "TS.CREATE write DUPLICATE_POLICY last": ["TS.ADD write * 21.5", "TS.INCRBY write 1"],
        f"TS.CREATE read; TS.MADD {SAMPLES}": [
            "TS.GET read",
            "TS.RANGE read 500000 509000",
            "TS.RANGE read - + COUNT 100",
            "TS.RANGE read - + AGGREGATION avg 100000",
        ],
        "; ".join(f"TS.ADD room{n} 1 1 LABELS floor {n % 20}" for n in range(200)): [
            "TS.QUERYINDEX floor=3",
            "TS.MGET FILTER floor=3",
            "TS.MRANGE - + FILTER floor=3",
        ],
    },
}


def requests_of(modules, clients):
    for module in modules:
        for creation, requests in CASES[module].items():
            for client, step in itertools.product(clients, creation.split(";")):
                client.execute_command(*step.split())
            yield from requests


def report(request, our_us, their_us):
    print(f"{request[:42]:<44}{our_us:>10.1f}{their_us:>10.1f}{their_us / our_us:>8.2f}x")


def in_process_us(client, request):
    started = time.process_time()
    for count in itertools.count(1):
        client.execute_command(*request.replace("#", str(count)).split())
        if count % 10 == 0 and (spent := time.process_time() - started) > SECONDS:
            return spent / count * 1e6


def compare_in_process(modules):
    import fakeredis

    print(f"{build() + ' build, microseconds':<44}{'respstore':>10}{'fakeredis':>10}")
    with respstore.Server() as server:
        clients = server.client(), fakeredis.FakeRedis()
        for request in requests_of(modules, clients):
            report(request, *[in_process_us(client, request) for client in clients])


def server_us(server, request, pipeline):
    def load(count):
        return server.load(request.split(), count, 50, pipeline, 100_000).cpu_us

    return load(int(SECONDS * 1e6 / max(load(8000), 2)))


def compare_over_tcp(modules, options):
    loading = [word for path in options.module for word in ("--loadmodule", path)]
    print(f"{'microseconds of the server':<44}{'respstore':>10}{'Redis':>10}")
    with Server(options.respstore) as ours, Server(options.redis, arguments=loading) as theirs:
        loaded = theirs.client.info("modules")["modules"]
        present = [name for name in modules if any(each["name"] == name for each in loaded)]
        for request in requests_of(present, [ours.client, theirs.client]):
            report(
                request, *[server_us(each, request, options.pipeline) for each in (ours, theirs)]
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=CASES, help="one module's cases")
    parser.add_argument("--module", action="append", help="a module's file, for Redis to load")
    parser.add_argument("--redis", default="redis", help="the path of redis-server")
    parser.add_argument("--respstore", default="respstore", help="the path of another build")
    parser.add_argument("--pipeline", type=int, default=1)
    options = parser.parse_args()
    modules = [options.only] if options.only else list(CASES)
    if options.module:
        compare_over_tcp(modules, options)
    else:
        compare_in_process(modules)


if __name__ == "__main__":
    main()
