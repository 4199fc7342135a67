"""As `pauses.py`, for great numbers of connections, waiters, stores, locks, scripts and channels.

python bench/pauses_crowds.py [--server KIND] [--scale 0.1] [--maxmemory 200mb] [--replica] [JOB...]
"""

import contextlib
import resource
import socket
import time

from pauses import FREEING_SECONDS, PER_REQUEST, main, numbered

RAISED_LIMITS = ["--maxclients", "20000", "--max-stores", "200000", "--max-locks", "5000000"]
STORE_BYTES = 6000


@contextlib.contextmanager
def crowd(stage, server):
    """15,000 connections at full scale."""
    address = ("127.0.0.1", server.port)
    with contextlib.ExitStack() as stack:
        members = []
        with stage.watching("a crowd connects"):
            for _ in range(stage.elements // 200):
                members.append(stack.enter_context(socket.create_connection(address)))
                if len(members) % 100 == 0:
                    ask_all(members[-1:], b"PING\r\n")
        yield members
        with stage.watching("  they all hang up"):
            for member in members:
                member.shutdown(socket.SHUT_RDWR)
            stage.wait_for(lambda: server.client.info("clients")["connected_clients"] < 10)


def tell_all(members, request):
    for number, member in enumerate(members):
        member.sendall(request.replace(b"#", b"%d" % number))


def hear_all(members):
    for member in members:
        member.recv(4096)


def ask_all(members, request):
    tell_all(members, request)
    hear_all(members)


def block_all(stage, members, request):
    tell_all(members, request)
    stage.wait_for(lambda: stage.server.client.info("clients")["blocked_clients"] >= len(members))


def connections(stage):
    call = stage.watched.client.execute_command
    with crowd(stage, stage.watched) as members:
        with stage.watching("  they idle, under maxmemory-clients"):
            call("CONFIG", "SET", "maxmemory-clients", "1gb")
            time.sleep(3)
        with stage.watching("  INFO"):
            call("INFO")
        with stage.watching("  each sends a request"):
            ask_all(members, b"GET key\r\n")
        ask_all(members, b"SUBSCRIBE news\r\n")
        with stage.watching("  one message goes to all"):
            stage.call("PUBLISH", "news", "text")
            hear_all(members)
    with crowd(stage, stage.watched) as members:
        time.sleep(2)
        with stage.watching("  they are closed for being idle"):
            call("CONFIG", "SET", "timeout", 1)
            hear_all(members)
            call("CONFIG", "SET", "timeout", 0)


def waiters(stage):
    stage.call("OS.DEFINE", "cache")
    with crowd(stage, stage.server) as members:
        with stage.watching("  their waits time out together"):
            ask_all(members, b"BLPOP list:# 2\r\n")
        block_all(stage, members, b"BLPOP list 0\r\n")
        with stage.watching("  one RPUSH serves them all"):
            stage.call("RPUSH", "list", *range(len(members)))
            hear_all(members)
        stage.call("OS.LOCK", "cache", "key", "LEASE", 3000)
        with stage.watching("  they wait for one lock, whose lease runs out"):
            ask_all(members, b"OS.CONTAINS cache key\r\n")
        block_all(stage, members, b"BLPOP list 0\r\n")


def stores(stage):
    count = stage.elements // 30
    # A definition cannot be evicted, so under a limit there are only as many stores as fit in it.
    if limit_bytes := stage.server.client.info("memory")["maxmemory"]:
        count = min(count, limit_bytes // STORE_BYTES // PER_REQUEST * PER_REQUEST)
    with stage.watching("stores are defined and written to"):
        stage.repeat("OS.DEFINE store:# max-entries 10 entry-ttl 10", count)
        stage.repeat("OS.STORE store:# key value", count)
    with stage.watching("  they idle for 2 s"):
        time.sleep(2)
    with stage.watching("  INFO memory"):
        stage.watched.client.info("memory")
    with stage.watching("  BGSAVE"):
        stage.save()
    with stage.watching("  their entries expire"):
        time.sleep(10)
    with stage.watching("  they are dropped"):
        stage.repeat("OS.DROP store:#", count)


def locks(stage):
    count = stage.elements // 3
    stage.call("OS.DEFINE", "cache")
    with stage.watching("a client takes BOUND locks, and leaves"):
        stage.repeat("OS.LOCK cache key:# LEASE 600000 BOUND", count)
        time.sleep(FREEING_SECONDS)
    with stage.watching("a client takes locks, and leaves them held"):
        stage.repeat("OS.LOCK cache key:# LEASE 600000", count)
    stage.call("OS.DEFINE", "other")
    with stage.watching("  another store is dropped"):
        stage.call("OS.DROP", "other")


def scripts(stage):
    count = stage.elements // 30
    with stage.watching("many scripts are run"):
        stage.pipe(numbered(["EVAL", "return #", "0"], 1, count, PER_REQUEST))
    with stage.watching("many scripts are loaded"):
        stage.pipe(numbered(["SCRIPT", "LOAD", "return #"], 1, count, PER_REQUEST))
    with stage.watching("  and one is run, again and again"):
        stage.pipe(numbered(["EVAL", "return {ARGV[1]}", "0", "#"], 1, count, PER_REQUEST))
    with stage.watching("  SCRIPT FLUSH ASYNC"):
        stage.call("SCRIPT", "FLUSH", "ASYNC")
        time.sleep(FREEING_SECONDS)


def belongings(stage):
    for command in ("SUBSCRIBE", "PSUBSCRIBE", "WATCH"):
        with stage.watching(f"a client names many things in {command}, and leaves"):
            names = numbered([command, *["name:#"] * PER_REQUEST], 1, stage.elements // 30)
            stage.pipe([b"HELLO 3\r\n", *names])
            time.sleep(FREEING_SECONDS)


if __name__ == "__main__":
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    main((connections, waiters, stores, locks, scripts, belongings), RAISED_LIMITS)
