"""What search indexes cost: the server's processor time for each request, and its memory.

python bench/search.py [--documents N ...] [--vectors N] SERVER ...

A server is named as in servers.py. To compare, give the path of a Redis that has the search module.
"""

import argparse
import socket
import struct
import time
from itertools import accumulate, islice
from random import Random

from servers import FILL_BATCH, Server

from respstore.resp.writer import encode_request

SCHEMA = "PREFIX 1 doc: SCHEMA body TEXT kind TAG serial NUMERIC SORTABLE"
# Word frequencies follow Zipf's law, as they do in prose.
WORDS = [f"word{rank}" + ("", "s", "ing")[rank % 3] for rank in range(50_000)]
FREQUENCIES = list(accumulate(1 / (rank + 20) for rank in range(len(WORDS))))
WORDS_PER_DOCUMENT = 12
# Each of these matches about ten documents, however many there are.
QUERIES = {
    "a rare word": "group7",
    "a rare and a common word": f"group7 -{WORDS[0]}",
    "a range of numbers": "@serial:[5000 5009]",
    "a range and a common tag": "@serial:[5000 5099] @kind:{kind3}",
}
# These do more than look a few documents up, and most take longer as the index grows.
REQUESTS = {
    "a rare word, with its fields": "FT.SEARCH ix group7",
    "the same, highlighted": "FT.SEARCH ix group7 HIGHLIGHT",
    "a common word": f"FT.SEARCH ix {WORDS[0]}",
    "any of three common words": f"FT.SEARCH ix {WORDS[0]}|{WORDS[1]}|{WORDS[2]}",
    "any of three tags": "FT.SEARCH ix @kind:{kind1|kind2|kind3}",
    "a prefix": "FT.SEARCH ix word123*",
    "a fuzzy word": "FT.SEARCH ix %word1234%",
    "all": "FT.SEARCH ix *",
    "all, sorted": "FT.SEARCH ix * SORTBY serial",
    "spelling": "FT.SPELLCHECK ix wrd1234s",
    "the first rows": "FT.AGGREGATE ix * LIMIT 0 10",
    "sorted rows": "FT.AGGREGATE ix * SORTBY 2 @serial DESC MAX 10",
    "groups by a tag": "FT.AGGREGATE ix * GROUPBY 1 @kind REDUCE COUNT 0",
    "one group with a sum": "FT.AGGREGATE ix * GROUPBY 0 REDUCE SUM 1 @serial",
    "completions": "FT.SUGGET words word12",
    "fuzzy completions": "FT.SUGGET words wrd123 FUZZY",
}
SUGGESTIONS = 10_000
DIMENSIONS = 768
QUERY_SECONDS = 1.0


def documents(count, prefix):
    random = Random(1)
    for number in range(count):
        words = random.choices(WORDS, cum_weights=FREQUENCIES, k=WORDS_PER_DOCUMENT - 1)
        body = " ".join([*words, f"group{number // 10}"])
        fields = ["body", body, "kind", f"kind{number % 10}", "serial", str(number)]
        yield [word.encode() for word in ["HSET", f"{prefix}:{number}", *fields]]


def suggestions():
    random = Random(1)
    for word in WORDS[:SUGGESTIONS]:
        yield [b"FT.SUGADD", b"words", word.encode(), b"%d" % random.randint(1, 1000)]


def microseconds_each(server, requests):
    requests, count, before = iter(requests), 0, server.cpu_seconds()
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        while batch := list(islice(requests, FILL_BATCH)):
            connection.sendall(b"".join(map(encode_request, [*batch, [b"PING"]])))
            count += len(batch)
            replies = b""
            while not replies.endswith(b"+PONG\r\n"):
                replies += connection.recv(1 << 20)
            assert b"\n-" not in b"\n" + replies, replies[:200]
    return (server.cpu_seconds() - before) / count * 1e6


def query_microseconds(server, *words):
    return request_microseconds(
        server, "FT.SEARCH", *words, "NOCONTENT", "DIALECT", 2, "TIMEOUT", 0
    )


def request_microseconds(server, *words):
    before, count = server.cpu_seconds(), 0
    while server.cpu_seconds() - before < QUERY_SECONDS:
        pipeline = server.client.pipeline(transaction=False)
        for _ in range(count // 4 + 1):
            pipeline.execute_command(*words)
        count += len(pipeline.execute())
    return (server.cpu_seconds() - before) / count * 1e6


def rebuilding(server):
    """The time that a scan takes, and the longest that another request waits meanwhile."""
    client, before, longest = server.client, server.cpu_seconds(), 0.0
    client.execute_command("FT.DROPINDEX ix")
    client.execute_command(f"FT.CREATE ix {SCHEMA}")
    while True:
        asked = time.perf_counter()
        facts = client.execute_command("FT.INFO ix")
        longest = max(longest, time.perf_counter() - asked)
        if not int(facts[facts.index(b"indexing") + 1]):
            return server.cpu_seconds() - before, longest
        time.sleep(0.01)


def measure_documents(server, count):
    server.client.execute_command(f"FT.CREATE ix {SCHEMA}")
    empty_bytes = server.resident_bytes()
    yield "HSET outside the index, us", microseconds_each(server, documents(count, "other"))
    plain_bytes = server.resident_bytes()
    yield "HSET into the index, us", microseconds_each(server, documents(count, "doc"))
    index_bytes = server.resident_bytes() - 2 * plain_bytes + empty_bytes
    yield "index bytes for each document", index_bytes / count
    again = documents(min(count, 100_000), "doc")
    yield "HSET of an indexed key, us", microseconds_each(server, again)
    for name, query in QUERIES.items():
        yield f"{name}, us", query_microseconds(server, "ix", query)
    microseconds_each(server, suggestions())
    for name, request in REQUESTS.items():
        yield f"{name}, us", request_microseconds(server, *request.split())
    seconds, longest = rebuilding(server)
    yield "rebuilding, ms", seconds * 1e3
    yield "longest wait meanwhile, ms", longest * 1e3


def measure_vectors(server, count):
    random = Random(1)
    size = 4 * DIMENSIONS
    # A vector is two random stretches of these numbers.
    pool = struct.pack("<1000000f", *[random.gauss(0, 1) for _ in range(1_000_000)])

    def vector():
        starts = [4 * random.randrange(len(pool) // 4 - DIMENSIONS) for _ in range(2)]
        return b"".join(pool[start : start + size // 2] for start in starts)

    options = f"TYPE FLOAT32 DIM {DIMENSIONS} DISTANCE_METRIC COSINE"
    server.client.execute_command(f"FT.CREATE ix SCHEMA v VECTOR FLAT 6 {options} kind TAG")
    requests = (
        [b"HSET", b"%d" % number, b"v", vector(), b"kind", b"k%d" % (number % 100)]
        for number in range(count)
    )
    yield "HSET into the index, us", microseconds_each(server, requests)
    for name, among in {"all": "*", "one in 100": "(@kind:{k3})"}.items():
        query = [f"{among}=>[KNN 10 @v $q]", "PARAMS", 2, "q", vector()]
        yield f"the 10 nearest of {name}, ms", query_microseconds(server, "ix", *query) / 1e3


def report(title, kinds, measure, count):
    rows = {}
    for kind in kinds:
        with Server(kind) as server:
            server.client.connection_pool.connection_kwargs["protocol"] = 2
            server.client.connection_pool.reset()
            server.client.response_callbacks.clear()
            for name, figure in measure(server, count):
                rows.setdefault(name, []).append(figure)
    print(f"{count:,} {title}: {', '.join(kinds)}")
    for name, figures in rows.items():
        print(f"  {name:<36}" + "".join(f"{figure:>12,.1f}" for figure in figures), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("servers", nargs="+")
    parser.add_argument("--documents", type=int, nargs="*", default=[10_000, 1_000_000])
    parser.add_argument("--vectors", type=int, default=100_000)
    arguments = parser.parse_args()
    for count in arguments.documents:
        report("documents", arguments.servers, measure_documents, count)
    if arguments.vectors:
        title = f"vectors of {DIMENSIONS} dimensions"
        report(title, arguments.servers, measure_vectors, arguments.vectors)


if __name__ == "__main__":
    main()
