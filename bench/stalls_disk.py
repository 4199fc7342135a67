"""How long the disk's and replication's background jobs keep another client waiting.

    python bench/stalls_disk.py [--server KIND] [--size N] [--maxmemory BYTES] [CASE ...]

Exits with 1 if a job takes more than 50 ms of the server's CPU in one go, or does not finish.
"""

import argparse
import socket
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress

from bystander import Bystander
from servers import Server, numbered_requests

LONGEST_WAIT_MS = 50
PATIENCE_SECONDS = 120
BATCH = 10_000
# For each kind of value: the Lua that adds element number i to it, and a write to it.
VALUES = {
    "list": ("'RPUSH', 'k', 'e' .. i", "LPUSH k new"),
    "set": ("'SADD', 'k', 'e' .. i", "SADD k new"),
    "hash": ("'HSET', 'k', 'e' .. i, 'v' .. i", "HSET k new v"),
    "hash-ttl": ("'HSETEX', 'k', 'EX', 99999, 'FIELDS', 1, 'e' .. i, 'v'", "HSET k new v"),
    "zset": ("'ZADD', 'k', i * 7919 % 1000003, 'e' .. i", "ZADD k 1 new"),
    "stream": ("'XADD', 'k', i .. '-1', 'f', 'v'", "XADD k * f v"),
    "bitmap": ("'SETBIT', 'k', i * 512, 1", "SETBIT k 1 1"),
    "array": ("'ARSET', 'k', i, 'e' .. i", "ARSET k 1 new"),
    "vectors": ("'VADD', 'k', 'VALUES', 2, i % 997, i % 991 + 1, i, 'M', 4", "VREM k 1"),
}
# The Lua that changes or removes element number i.
CHANGES = {
    "list": "'LSET', 'k', i - 1, 'changed'",
    "set": "'SREM', 'k', 'e' .. i",
    "hash": "'HSET', 'k', 'e' .. i, 'changed'",
    "hash-ttl": "'HEXPIRE', 'k', 88888, 'FIELDS', 1, 'e' .. i",
    "zset": "'ZINCRBY', 'k', 1000, 'e' .. i",
    "stream": "'XACK', 'k', 'g', i .. '-1'",
    "bitmap": "'SETBIT', 'k', i * 512, 0",
    "array": "'ARSET', 'k', i, 'changed'",
    "vectors": "'VREM', 'k', i",
}
CHANGES_PER_SCRIPT = 200


class Run:
    def __init__(self, options):
        self.kind, self.size = options.server, options.size
        self.arguments = ["--maxmemory", options.maxmemory]
        self.has_failed = False

    def server(self, log=False):
        return Server(self.kind, log, self.arguments)

    @contextmanager
    def watching(self, job, **servers):
        started = time.perf_counter()
        with ExitStack() as stack:
            bystanders = {
                role: stack.enter_context(Bystander(server.port, server.process.pid))
                for role, server in servers.items()
            }
            yield
        print(f"{job}: {time.perf_counter() - started:.1f} s", flush=True)
        for role, bystander in bystanders.items():
            print(f"    {role}: {bystander}", flush=True)
            self.has_failed |= bystander.longest_cpu_ms > LONGEST_WAIT_MS


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("The job did not finish")
        time.sleep(0.02)


def is_idle(server):
    info = server.client.info("persistence")
    return not (info["rdb_bgsave_in_progress"] or info["aof_rewrite_in_progress"])


def is_linked(replica):
    return replica.client.info("replication")["master_link_status"] == "up"


def is_level(primary, replica):
    offset = primary.client.info("replication")["master_repl_offset"]
    return replica.client.info("replication")["slave_repl_offset"] >= offset


def write_as_it_starts(server, job, write):
    started, cpu_before = time.perf_counter(), server.cpu_seconds()
    server.client.pipeline(False).execute_command(job).execute_command(*write.split()).execute()
    cpu_ms = (server.cpu_seconds() - cpu_before) * 1000
    waited_ms = (time.perf_counter() - started) * 1000
    print(f"the writer waited {waited_ms:.0f} ms, {cpu_ms:.0f} ms of server CPU")


def change_all_over_during_save(run, server, kind):
    stride = run.size // CHANGES_PER_SCRIPT
    script = f"for i = ARGV[1], {run.size}, {stride} do redis.call({CHANGES[kind]}) end"
    server.client.bgsave()
    for start in range(1, stride - 20, 20):
        pipeline = server.client.pipeline(False)
        for first in range(start, start + 20):
            pipeline.eval(script, 1, "k", first)
        pipeline.execute()
        if is_idle(server):
            break
    wait_until(lambda: is_idle(server))


def large_value(run, kind):
    element, write = VALUES[kind]
    with run.server() as server, run.server() as replica:
        script = f"for i = ARGV[1] + 1, ARGV[1] + {BATCH} do redis.call({element}) end"
        for start in range(0, run.size, BATCH):
            server.client.eval(script, 0, start)
        if kind == "stream":
            server.client.xgroup_create("k", "g", 0)
            script = f"redis.call('XREADGROUP', 'GROUP', 'g', 'c', 'COUNT', {BATCH}, unpack(ARGV))"
            for _ in range(0, run.size, BATCH):
                server.client.eval(script, 0, "STREAMS", "k", ">")
        with run.watching(f"{kind}, written to during BGSAVE", server=server):
            write_as_it_starts(server, "BGSAVE", write)
            wait_until(lambda: is_idle(server))
        with run.watching(
            f"{kind}, written to during a full sync", primary=server, replica=replica
        ):
            replica.client.replicaof("127.0.0.1", server.port)
            wait_until(lambda: server.client.info("stats")["sync_full"])
            server.client.execute_command(*write.split())
            wait_until(lambda: is_linked(replica))
        with run.watching(f"{kind}, written to during a replica's BGSAVE", replica=replica):
            replica.client.bgsave()
            server.client.execute_command(*write.split())
            wait_until(lambda: is_idle(replica) and is_level(server, replica))
        replica.client.replicaof("NO", "ONE")
        with run.watching(f"{kind}, changed all over during BGSAVE", server=server):
            change_all_over_during_save(run, server, kind)
        with run.watching(f"{kind}, expiring during BGSAVE", server=server):
            server.client.pipeline(False).pexpire("k", 5).bgsave().execute()
            wait_until(lambda: is_idle(server))


@contextmanager
def flooded(server, keys):
    """One client sends writes as fast as they are read, as `redis-cli --pipe` does."""
    requests = numbered_requests("SET key:# " + "w" * 20, range(0, keys, 3))

    def send():
        with suppress(OSError):
            while True:
                connection.sendall(requests)

    def receive():
        with suppress(OSError):
            while connection.recv(1 << 20):
                pass

    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        threads = [threading.Thread(target=job, daemon=True) for job in (send, receive)]
        for thread in threads:
            thread.start()
        yield
        connection.shutdown(socket.SHUT_RDWR)
        for thread in threads:
            thread.join()


def many_keys(run):
    keys = run.size // 2
    with run.server(log=True) as server, run.server(log=True) as replica:
        server.fill("SET key:# " + "v" * 20, keys)
        for job in ("BGSAVE", "BGREWRITEAOF"):
            wait_until(lambda: is_idle(server))
            with run.watching(f"{job} of {keys} keys", server=server):
                server.client.execute_command(job)
                wait_until(lambda: is_idle(server))
        watch = run.watching("a full sync under a flood of writes", primary=server, replica=replica)
        with watch, flooded(server, keys):
            replica.client.replicaof("127.0.0.1", server.port)
            wait_until(lambda: is_linked(replica))
        wait_until(lambda: is_linked(replica) and is_level(server, replica))
        print("full syncs:", server.client.info("stats")["sync_full"])
        replica.client.replicaof("NO", "ONE")
        replica.client.set("astray", 1)
        with run.watching("a full sync that replaces as many keys", replica=replica):
            replica.client.replicaof("127.0.0.1", server.port)
            wait_until(lambda: is_linked(replica))
        replica.client.replicaof("NO", "ONE")
        largest = 0
        with run.watching("compaction under a flood", server=server), flooded(server, keys):
            last = server.client.info("persistence")["aof_rewrites"] + 4
            while (info := server.client.info("persistence"))["aof_rewrites"] < last:
                largest = max(largest, info["aof_current_size"])
                time.sleep(0.02)
        print(f"the files reached {largest / info['aof_base_size']:.1f} times the snapshot")


def main():
    cases = [*VALUES, "keys"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(cases))
    parser.add_argument("--server", default="respstore", help="as bench/servers.py names them")
    parser.add_argument("--size", type=int, default=3_000_000, help="elements, or twice the keys")
    parser.add_argument("--maxmemory", default="0")
    options = parser.parse_args()
    run = Run(options)
    for case in options.cases or cases:
        many_keys(run) if case == "keys" else large_value(run, case)
    sys.exit(run.has_failed)


if __name__ == "__main__":
    main()
