"""kill -9 under load. Set KILL_ROUNDS for a longer run."""

import contextlib
import os
import signal
import threading
from random import Random

import pytest

from respstore.resp.writer import encode_request
from tests.support.processes import ServerProcess, wait_until
from tests.support.systems import needs_linux, needs_unix

pytestmark = pytest.mark.slow

ROUNDS = int(os.environ.get("KILL_ROUNDS", "3"))
CLIENTS = 6


class Writer(threading.Thread):
    """Counts in three places at once, by transaction or by script, until the server dies."""

    SCRIPT = """redis.call('INCR', KEYS[1]) redis.call('RPUSH', KEYS[3], ARGV[1])
        return {redis.call('INCR', KEYS[2])}"""

    def __init__(self, server, number):
        super().__init__()
        self.connection = server.connect()
        self.keys = [b"%s:%d" % (name, number) for name in (b"a", b"b", b"list")]
        a, b, items = self.keys
        self.requests = [[b"EVAL", self.SCRIPT.encode(), b"3", a, b, items, b"x" * 200]]
        if number % 2:
            push = [b"RPUSH", items, b"x" * 200]
            self.requests = [[b"MULTI"], [b"INCR", a], push, [b"INCR", b], [b"EXEC"]]
        self.acknowledged = 0

    def run(self):
        with self.connection, contextlib.suppress(OSError, ValueError):
            while True:
                self.connection.socket.sendall(b"".join(map(encode_request, self.requests)) * 4)
                for _ in range(4):
                    replies = [self.connection.read() for _ in self.requests]
                    self.acknowledged = replies[-1][-1]


@pytest.mark.parametrize("appendfsync", ["always", "everysec"])
def test_no_acknowledged_write_is_lost_and_no_transaction_split(tmp_path, appendfsync):
    random = Random(1)
    options = ["--appendfsync", appendfsync, "--auto-aof-rewrite-min-size", "50kb"]
    writers = []
    for _ in range(ROUNDS + 1):
        with ServerProcess(tmp_path, *options) as server, server.connect() as send:
            for writer in writers:
                a, b, items = writer.keys
                assert writer.acknowledged <= int(send("GET", a)) == int(send("GET", b))
                assert int(send("GET", a)) == send("LLEN", items)
            writers = [Writer(server, number) for number in range(CLIENTS)]
            for writer in writers:
                writer.start()
            wait_until(lambda started=writers: all(writer.acknowledged for writer in started))
            if random.random() < 0.5:
                send(random.choice(["BGREWRITEAOF", "BGSAVE"]))
            for _ in range(random.randrange(60)):
                send("INCR other")
        for writer in writers:
            writer.join()


@needs_linux
def test_a_file_that_cannot_grow_refuses_writes_until_it_can(tmp_path):
    import resource

    unlimited = resource.RLIM_INFINITY
    with ServerProcess(tmp_path) as server, server.connect() as send:
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (50_000, unlimited))
        count = 0
        while (reply := send("SET", count, "x" * 1000)) == "OK":
            count += 1
        assert reply.startswith("MISCONF") and send("GET 0")
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        wait_until(lambda: send("SET last v") == "OK")
    with ServerProcess(tmp_path) as server, server.connect() as send:
        assert send("EXISTS", "last", *range(count)) == count + 1


@needs_unix
def test_a_script_that_is_stopped_midway_leaves_nothing(tmp_path):
    options = ["--busy-reply-threshold", "10", "--save", "3600 1", "--appendonly", "yes"]
    for stop in ("SHUTDOWN NOSAVE", signal.SIGTERM):
        with (
            ServerProcess(tmp_path, *options) as server,
            server.connect() as looping,
            server.connect() as send,
        ):
            assert send("INCR whole") and send("GET half") is None
            looping.send("EVAL", "redis.call('SET', 'half', 1) while true do end", 0)
            wait_until(lambda: send("PING").startswith("BUSY"))
            send.send(stop) if isinstance(stop, str) else server.process.send_signal(stop)
            server.process.wait(30)
    with ServerProcess(tmp_path) as server, server.connect() as send:
        assert send("MGET whole half") == [b"2", None]
