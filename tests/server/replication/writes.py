"""The differential fuzzer's requests, with work on object stores among them."""

from random import Random

from tests.fuzz.generator import Generator, stores_distances

_IN_STORES = """
OS.DEFINE {store} max-entries 1{n} entry-ttl 100{n}
OS.ALTER {store} max-entries {n}
OS.ALTER {store} persistent {yes}
OS.ALTER {store} entry-ttl 1000 rolling-window 1000
OS.STORE {store} k{n} {n}
OS.STORE {store} k{n}{n} {n}
OS.STORE {store} k{n} {n} PX 100000{n}
OS.RETRIEVE {store} k{n}
OS.REMOVE {store} k{n}
OS.ADVANCE {store} mark {n}{n}
OS.USE {store}
OS.DROP store{n}{n}
OS.CLEAR store{n}{n}
""".strip().splitlines()


class _Words:
    def __init__(self, random):
        self._random = random

    def __getitem__(self, name):
        choices = {"n": "0123456789", "yes": ["yes", "no"], "store": ["store00", "store11"]}
        return self._random.choice(choices[name])


def write_to(connection, seed, count, stores=True):
    random = Random(seed)
    generator = Generator(seed, repeatable=False)
    for _ in range(count // 100):
        requests = [each for each in generator.sequence(100) if not stores_distances(each)]
        requests += [
            random.choice(_IN_STORES).format_map(_Words(random)) for _ in range(20 * stores)
        ]
        for request in requests:
            connection.send(request)
        for _ in requests:
            connection.read_raw()
    connection("SELECT 0")
