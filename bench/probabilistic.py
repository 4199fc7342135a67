"""The probabilistic types in process, against fakeredis with its `probabilistic` extra.

python bench/probabilistic.py
"""

import itertools
import time

import fakeredis

import respstore
from respstore.base.process import build

SECONDS = 0.2
# What creates the key, and the requests to time. A new number stands for each {}.
CASES = {
    "BF.RESERVE bf 0.01 100000": ["BF.ADD bf {}", "BF.EXISTS bf {}"],
    "CF.RESERVE cf 1000000": ["CF.ADD cf {}", "CF.EXISTS cf {}"],
    "CMS.INITBYDIM cms 2000 5": ["CMS.INCRBY cms {} 1", "CMS.QUERY cms {}"],
    "TOPK.RESERVE topk 50 2000 7 0.9": ["TOPK.ADD topk {}", "TOPK.QUERY topk {}"],
    "TDIGEST.CREATE digest": ["TDIGEST.ADD digest {}", "TDIGEST.CDF digest {}"],
}


def per_second(client, request):
    started = time.process_time()
    for count in itertools.count(1):
        client.execute_command(*request.format(count).split())
        if count % 50 == 0 and (spent := time.process_time() - started) > SECONDS:
            return count / spent


def main():
    print(f"{build() + ' build':<24}{'respstore':>10}{'fakeredis':>10}")
    with respstore.Server() as server:
        clients = server.client(), fakeredis.FakeRedis()
        for creation, requests in CASES.items():
            for client in clients:
                client.execute_command(*creation.split())
            for request in requests:
                ours, theirs = (per_second(client, request) for client in clients)
                print(f"{request.split()[0]:<24}{ours:>10.0f}{theirs:>10.0f}{ours / theirs:>7.1f}x")


if __name__ == "__main__":
    main()
