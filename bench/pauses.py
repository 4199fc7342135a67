"""The longest that another client waits while one client, or a background job, does much work.

python bench/pauses.py [--server KIND] [--scale 0.1] [--maxmemory 200mb] [--replica] [JOB...]
"""

import argparse
import contextlib
import socket
import threading
import time

from bystander import Bystander
from servers import Server

from respstore.resp.writer import encode_request

ELEMENTS = 3_000_000
KEYS = 10_000_000
PER_REQUEST = 500
FREEING_SECONDS = 2

# What a request begins with, and the words for each element. # stands for a number.
SHAPES = {
    "list": ("LPUSH big", "element:#"),
    "set": ("SADD big", "member:#"),
    "hash": ("HSET big", "field:# value"),
    "hash with TTLs": (f"HSETEX big EX 86400 FIELDS {PER_REQUEST}", "field:# value"),
    "sorted set": ("ZADD big", "# member:#"),
}
FIRST_READS = {
    "set": "SRANDMEMBER big",
    "hash": "HSCAN big 0",
    "sorted set": "ZSCAN big 0",
}


class Stage:
    """A server to work on, and the one whose clients are watched: itself or its replica."""

    def __init__(self, server, watched, scale):
        self.server = server
        self.watched = watched
        self.elements = int(ELEMENTS * scale) // PER_REQUEST * PER_REQUEST
        self.keys = int(KEYS * scale) // PER_REQUEST * PER_REQUEST
        self.call = server.client.execute_command

    @contextlib.contextmanager
    def watching(self, label):
        cpu_before = self.watched.cpu_seconds()
        with Bystander(self.watched.port, self.watched.process.pid) as bystander:
            yield
            if self.watched is not self.server:
                self.call("SET", "applied", label)
                while self.watched.client.get("applied") != label.encode():
                    time.sleep(0.01)
        cpu_seconds = self.watched.cpu_seconds() - cpu_before
        print(f"{label:48} {cpu_seconds:5.1f} s of CPU, {bystander}", flush=True)

    def pipe(self, pieces):
        """Send requests as fast as the server takes them, as `redis-cli --pipe` does."""
        with socket.create_connection(("127.0.0.1", self.server.port)) as connection:

            def send():
                for piece in pieces:
                    connection.sendall(piece)
                connection.sendall(b"ECHO finished\r\n")

            threading.Thread(target=send).start()
            replies = b""
            while not replies.endswith(b"finished\r\n"):
                replies = replies[-16:] + connection.recv(1 << 20)
                assert b"\n-" not in replies, replies[replies.index(b"\n-") :][:200]

    def add_elements(self, head, each, count):
        """Fill a value, many elements to a request."""
        words = head.split() + each.split() * PER_REQUEST
        self.pipe(numbered(words, each.count("#"), count))

    def repeat(self, request, count):
        """Many requests, each with its own number."""
        self.pipe(numbered(request.split(), 1, count, PER_REQUEST))

    def wait_for(self, condition):
        while not condition():
            time.sleep(0.05)

    def save(self):
        self.watched.client.bgsave()
        self.wait_for(lambda: not self.watched.client.info("persistence")["rdb_bgsave_in_progress"])


def numbered(words, uses_of_a_number, count, copies=1):
    request = encode_request([word.replace("#", "#" * 9).encode() for word in words])
    template = request.replace(b"#" * 9, b"%09d") * copies
    for start in range(1, count + 1, PER_REQUEST):
        yield template % tuple(sorted([*range(start, start + PER_REQUEST)] * uses_of_a_number))


def pipeline(stage):
    stage.add_elements("ZADD source", "# member:#", PER_REQUEST)
    requests = encode_request(b"ZUNIONSTORE copy 1 source".split()) * (stage.elements // 100)
    with stage.watching("a pipeline of ZUNIONSTORE"):
        stage.pipe([requests])


def values(stage):
    for name, (head, each) in SHAPES.items():
        with stage.watching(f"a {name} grows"):
            stage.add_elements(head, each, stage.elements)
        if name in FIRST_READS:
            with stage.watching(f"  {FIRST_READS[name]}"):
                stage.watched.client.execute_command(*FIRST_READS[name].split())
        with stage.watching("  UNLINK"):
            stage.call("UNLINK", "big")
            time.sleep(FREEING_SECONDS)


def stream(stage):
    with stage.watching("a stream grows"):
        stage.repeat("XADD big #-1 field value", stage.elements)
    stage.call("XGROUP", "CREATE", "big", "group", 0)
    read = f"XREADGROUP GROUP group reader COUNT {PER_REQUEST} STREAMS big >\r\n".encode()
    with stage.watching("  its entries become pending"):
        stage.pipe([read] * (stage.elements // PER_REQUEST))
    with stage.watching("  the group's first CLAIM"):
        stage.call(*"XREADGROUP GROUP group other COUNT 1 CLAIM 0 STREAMS big >".split())
    with stage.watching("  it is overwritten"):
        stage.call("SET", "big", "small")
        time.sleep(FREEING_SECONDS)


def fields(stage):
    # The deadline must lie beyond the time that setting it takes.
    started = time.time()
    stage.add_elements(*SHAPES["hash with TTLs"], stage.elements)
    deadline = int(2 * time.time() - started + 2)
    stage.add_elements(f"HEXPIREAT big {deadline} FIELDS {PER_REQUEST}", "field:#", stage.elements)
    with stage.watching("a hash's fields expire together, as it is read"):
        stage.wait_for(
            lambda: (stage.watched.client.hget("big", "f"), not stage.call("EXISTS", "big"))[1]
        )


def keys(stage):
    with stage.watching("a database grows"):
        stage.repeat("SET key:# value", stage.keys)
    with stage.watching("  its last key gets the first TTL"):
        stage.call("EXPIRE", f"key:{stage.keys:09}", 1000)
    with stage.watching("  FLUSHALL ASYNC"):
        stage.call("FLUSHALL", "ASYNC")
        time.sleep(FREEING_SECONDS)


def expiry(stage):
    started = time.time()
    with stage.watching("a database of lists grows"):
        stage.repeat("RPUSH key:# a b c d e", stage.elements)
    deadline = int(2 * time.time() - started + 2)
    with stage.watching("  they get TTLs and expire together"):
        stage.repeat(f"EXPIREAT key:# {deadline}", stage.elements)
        stage.wait_for(lambda: stage.call("DBSIZE") <= 1)


def store(stage):
    stage.call("OS.DEFINE", "cache")
    with stage.watching("a store grows"):
        stage.repeat("OS.STORE cache key:# value", stage.elements)
    with stage.watching("  OS.CLEAR"):
        stage.call("OS.CLEAR", "cache")
        time.sleep(FREEING_SECONDS)


def eviction(stage):
    stage.repeat("SET key:# value", stage.elements)
    with stage.watching("maxmemory is set far below the data"):
        stage.call("CONFIG", "SET", "maxmemory", "20mb", "maxmemory-policy", "allkeys-lru")
        stage.wait_for(lambda: stage.call("DBSIZE") < 400_000)


def reshaping(stage):
    limit_bytes = stage.elements * 333
    stage.call("CONFIG", "SET", "maxmemory", limit_bytes, "maxmemory-policy", "allkeys-random")
    stage.repeat(f"SET large:# {'v' * 5000}", limit_bytes // 5000)
    with stage.watching("a full cache's large values give way to small ones"):
        stage.repeat(f"SET small:# {'v' * 200}", limit_bytes // 300)


def trimming(stage):
    stage.call("OS.DEFINE", "cache")
    stage.repeat("OS.STORE cache key:# value", stage.elements)
    with stage.watching("a store is given a low max-entries"):
        stage.call("OS.ALTER", "cache", "max-entries", 1000)
        stage.call("OS.STORE", "cache", "one more", "value")
        time.sleep(FREEING_SECONDS)
    with stage.watching("  and a TTL"):
        stage.call("OS.ALTER", "cache", "entry-ttl", 3600)
        time.sleep(FREEING_SECONDS)


def locks(stage):
    stage.call("OS.DEFINE", "cache")
    with stage.watching("locks are taken and their leases run out"):
        stage.repeat("OS.LOCK cache key:# LEASE 3000", stage.elements // 4)
        time.sleep(3 + FREEING_SECONDS)


def tracking(stage):
    with stage.watching("a client that tracks keys reads many, and leaves"):
        reads = numbered(["GET", "key:#"], 1, stage.elements, PER_REQUEST)
        stage.pipe([b"HELLO 3\r\nCLIENT TRACKING on\r\n", *reads])
        time.sleep(FREEING_SECONDS)


def saving(stage):
    stage.repeat("SET key:# value", stage.elements)
    with stage.watching("BGSAVE, while every key is overwritten"):
        stage.call("BGSAVE")
        stage.repeat("SET key:# other", stage.elements)
        stage.wait_for(lambda: not stage.server.client.info()["rdb_bgsave_in_progress"])


def logging(stage):
    call = stage.watched.client.execute_command
    stage.repeat("SET key:# value", stage.elements)
    with stage.watching("CONFIG SET appendonly yes"):
        call("CONFIG", "SET", "appendonly", "yes")
    call("CONFIG", "SET", "appendonly", "no", "save", "3600 1")
    with stage.watching("the first persistent store starts the log"):
        stage.call("OS.DEFINE", "kept")
        stage.wait_for(lambda: not stage.watched.client.info()["aof_rewrite_in_progress"])


def search(stage):
    schema = "PREFIX 1 doc: SCHEMA body TEXT kind TAG serial NUMERIC SORTABLE"

    def build_index():
        stage.call("FT.CREATE", "ix", *schema.split())
        stage.call("FT.SEARCH", "ix", "absent")

    build_index()
    with stage.watching("documents are indexed as they come"):
        words = ["HSET", "doc:#", "body", "some common words w#", "kind", "a", "serial", "#"]
        stage.pipe(numbered(words, 3, stage.elements // 3, PER_REQUEST))
    with stage.watching("  the index is dropped, and built again"):
        stage.call("FT.DROPINDEX", "ix")
        build_index()
    with stage.watching("  FLUSHALL ASYNC"):
        stage.call("FLUSHALL", "ASYNC")
        time.sleep(2 * FREEING_SECONDS)


BIG_DATA = (values, stream, fields, keys, store, search)
BACKGROUND_JOBS = (expiry, eviction, reshaping, trimming, locks, tracking, saving, logging)


def main(functions, directives=()):
    jobs = {job.__name__: job for job in functions}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(jobs), help=", ".join(jobs))
    parser.add_argument(
        "--server", default="respstore", help="also pure, redis or a program's path"
    )
    parser.add_argument("--scale", type=float, default=1, help="of 3M elements and 10M keys")
    parser.add_argument("--maxmemory", default="0", help="a limit, under allkeys-lru")
    parser.add_argument("--replica", action="store_true", help="watch a replica's clients")
    options = parser.parse_args()
    arguments = ["--maxmemory", options.maxmemory, "--maxmemory-policy", "allkeys-lru", *directives]
    for name in options.jobs:
        with contextlib.ExitStack() as servers:
            watched = server = servers.enter_context(Server(options.server, arguments=arguments))
            if options.replica:
                follow = [*arguments, "--replicaof", "127.0.0.1", str(server.port)]
                watched = servers.enter_context(Server(options.server, arguments=follow))
                while watched.client.info()["master_link_status"] != "up":
                    time.sleep(0.05)
            jobs[name](Stage(server, watched, options.scale))


if __name__ == "__main__":
    main((pipeline, *BIG_DATA, *BACKGROUND_JOBS))
