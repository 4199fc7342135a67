"""Failed allocations and bugs, which must never let the log or a replica differ from memory."""

import sys
from contextlib import suppress
from itertools import count

import pytest
import redis

import respstore
from respstore.base.process import build
from respstore.keyspace.journal import Feed
from respstore.resp.framer import Framer
from respstore.server.disk.log_writer import LogWriter
from respstore.server.replication.broadcast import Broadcast
from respstore.services.replication.state import Replication
from respstore.values.list import ListValue
from tests.server.disk.allocations import FailingAllocation
from tests.server.disk.fake_disk import FakeLoop
from tests.server.disk.simulation import Halt, encode, state_of
from tests.support.processes import ServerProcess
from tests.support.rig import Rig


def replayed(rig, effects):
    copy = Rig()
    copy.clock.set(rig.clock.wall_us() // 1000)
    framer, replayer = Framer(), copy.engine.replayer()
    framer.feed(bytes(effects))
    while (effect := framer.next_request()) is not None:
        assert replayer.apply(effect) is None
    assert not framer.held_bytes() and not replayer.in_transaction()
    return state_of(copy.engine.keyspace)


class Primary(Rig):
    """Has a feed for a log and a stream for replicas, and raises Halt when it halts."""

    def __init__(self):
        super().__init__()
        self.host.halt = self.halt
        self.loop = FakeLoop()
        self.feed = Feed(False)
        self.engine.keyspace.journal.connect_disk(self.feed)
        Broadcast(self.engine, self.loop).start_journal()
        self.client = self.connect()

    def halt(self, message):
        raise Halt(message)

    def check_that_all_agree(self):
        self.engine.tick()
        self.loop.settle()
        stream = self.engine.instance.service(Replication).history.backlog
        state = state_of(self.engine.keyspace)
        assert replayed(self, self.feed.take()) == replayed(self, stream) == state


@pytest.mark.parametrize(
    "requests",
    [
        ["RPUSH list c d"],
        ["MSET a 1 b 2"],
        ["RENAME list other"],
        ["SETRANGE text 9 x"],
        ["OS.STORE bounded new v"],
        ["MULTI", "LPOP list", "SELECT 1", "INCR n", "EXEC"],
        ["EVAL redis.pcall('LPOP','list');redis.pcall('INCR','n') 0"],
        ["FLUSHALL"],
    ],
    ids=lambda requests: requests[0].split()[0],
)
def test_an_allocation_that_fails_anywhere_halts_the_server_or_leaves_no_trace(requests):
    halts = 0
    for point in count(1, 7):
        primary = Primary()
        for request in (
            "RPUSH list a b",
            "OS.DEFINE bounded max-entries 1",
            "OS.STORE bounded k v",
        ):
            primary.client(request)
        try:
            with FailingAllocation(point) as allocation:
                primary.engine.receive(primary.client.session, encode(*requests))
            with allocation:
                primary.loop.settle()
        except Halt:
            halts += 1
            continue
        primary.check_that_all_agree()
        if not allocation.has_failed:
            break
    # In a compiled build the calls that could halt it are not all within reach.
    assert halts or build() == "compiled"


@pytest.mark.skipif(build() == "compiled", reason="a compiled class cannot be patched")
def test_a_write_that_a_bug_cuts_short_is_journalled_as_far_as_it_got(monkeypatch):
    def push_unless_it_is_bad(self, element, left):
        if element == b"bad":
            raise ValueError
        push(self, element, left)

    push = ListValue.push
    primary = Primary()
    primary.client("RPUSH list a")
    primary.client("EXPIRE list 100")
    with monkeypatch.context() as patch:
        patch.setattr(ListValue, "push", push_unless_it_is_bad)
        primary.engine.receive(primary.client.session, encode("RPUSH list b bad c"))
    assert primary.client.read().startswith("ERR internal error")
    assert primary.engine.keyspace.database(0).data[b"list"].elements() == [b"a", b"b"]
    primary.check_that_all_agree()


def leave_room(server, megabytes):
    import resource

    with open(f"/proc/{server.process.pid}/statm") as figures:
        size = int(figures.read().split()[0]) * resource.getpagesize()
    hard_limit = resource.prlimit(server.process.pid, resource.RLIMIT_AS)[1]
    resource.prlimit(server.process.pid, resource.RLIMIT_AS, (size + (megabytes << 20), hard_limit))


@pytest.mark.skipif(sys.platform != "linux", reason="it limits another process's memory")
@pytest.mark.parametrize("room_megabytes", [30, 50, 70])
def test_a_process_that_runs_out_of_memory_keeps_every_acknowledged_write(tmp_path, room_megabytes):
    acknowledged = []
    with ServerProcess(tmp_path) as server, server.connect() as send:
        assert send("SET first v") == "OK"
        leave_room(server, room_megabytes)
        assert send("SETRANGE far 500000000 x").startswith("OOM")
        for key, value in (("large", b"x" * (20 << 20)), ("later", b"v")):
            with suppress(OSError, EOFError), server.connect() as writer:
                acknowledged += [key] * (writer("SET", key, value) == "OK")
        server.process.kill()
    with ServerProcess(tmp_path) as server, server.connect() as send:
        assert send("EXISTS", "first", "far", *acknowledged) == 1 + len(acknowledged)


def test_an_embedded_server_halts_without_taking_its_process_along(tmp_path, monkeypatch):
    def fail(_):
        raise MemoryError

    with respstore.Server(dir=str(tmp_path), appendonly="yes") as server:
        client = server.client(retry=None)
        client.set("acknowledged", "v")
        with monkeypatch.context() as patch, pytest.raises(redis.ConnectionError):
            patch.setattr(LogWriter, "_seal_batch", fail)
            client.set("unanswered", "v")
    with respstore.Server(dir=str(tmp_path), appendonly="yes") as server:
        assert server.client().keys() == [b"acknowledged"]
