"""A machine with a disk, and the server process that runs on it: all real but its surroundings."""

import asyncio
from pathlib import Path

from respstore.base.clock import Clock
from respstore.config import Config
from respstore.core.host import Host, Link
from respstore.engine import Engine
from respstore.server.cluster.membership import Membership
from respstore.server.disk import Disk
from respstore.server.net.network import READ_BYTES, Network
from respstore.server.replication import Node
from respstore.services.replication.state import Replication
from tests.server.disk.fake_disk import Crash, FakeDisk, FakeWorker
from tests.simulation.network import CLOSED
from tests.simulation.scheduler import Loop

PORT = 6379
START_MS = 1_800_000_000_000
# Timers that matter ask for their own tick, so the regular ones can be few.
TICK_MS = 500


class Machine:
    def __init__(self, world, host, shard, settings):
        self.world = world
        self.host = host
        self.shard = shard
        # The config file, which Sentinel has the server rewrite.
        self.settings = settings
        self.files = FakeDisk(world.random)
        self.skew_ms = world.random.randrange(-2000, 2000)
        self.process = None
        # From the loss of its disk until it has synced again.
        self.is_wiped = False

    def start(self):
        if self.process is None:
            self.files.crash_at = None
            self.process = Process(self)
            self.process.enter(self.process.start)

    def stop(self):
        """As SHUTDOWN NOW."""
        self.process.enter(self.process.stop)
        self.kill()

    def kill(self, loses_power=False):
        process, self.process = self.process, None
        if process is None:
            return
        network = self.world.network
        self.settings["replicaof"] = process.config.replicaof
        network.listeners.pop(self.host, None)
        for end in network.open_ends(self.host):
            end.vanish() if loses_power else end.close()
        self.files.crash_at = 0
        process.loop.close()
        if loses_power:
            self.files.lose_power()

    def wipe(self):
        self.files = FakeDisk(self.world.random)
        self.is_wiped = True

    def has_crashed(self):
        return self.files.crash_at is not None and self.files.steps >= self.files.crash_at


class Process(Host):
    def __init__(self, machine):
        self.machine = machine
        self.world = world = machine.world
        self.loop = Loop(world.scheduler, self.enter, self._task_failed)
        self.clock = Clock()
        self.clock.simulate(START_MS + machine.skew_ms)
        self._clock_ms = 0
        self._tick = None
        self._tick_ms = 0
        # By shard, the epoch of the last account that Sentinel has given it.
        self.told = {}
        # How often it has been promoted.
        self.reigns = 0
        self.config = Config()
        self.config.dir, self.config.port = str(Path("/data").absolute()), PORT
        for name, value in machine.settings.items():
            setattr(self.config, name, value)
        self.engine = Engine(self.config, self.clock, self)
        self.instance = self.engine.instance
        self.replication = self.instance.service(Replication)
        self.engine.keyspace.locks.tokens.random_bytes = world.random.randbytes
        self.instance.provide(Network, _SimulatedNetwork(self))
        self.disk = Disk(self.engine, self.loop, machine.files, lambda loop: _Worker(loop, self))

    def enter(self, callback, *arguments):
        machine = self.machine
        if machine.process is not self:
            return
        now_ms = self.world.scheduler.now_ms
        self.clock.advance(now_ms - self._clock_ms)
        self._clock_ms = now_ms
        asyncio._set_running_loop(self.loop)
        try:
            callback(*arguments)
        except Crash:
            pass
        finally:
            asyncio._set_running_loop(None)
        if machine.has_crashed():
            self.world.crashed(machine)
        else:
            assert not self.instance.internal_errors, f"{machine.host} had an internal error"

    def start(self):
        self.disk.open()
        for _ in self.disk.load_in_slices():
            pass
        self.engine.start()
        self.replication.start(lambda: Node(self.engine, self.loop), self.disk.position)
        if self.config.cluster_shard:
            Membership(self.engine, self.loop)
        self.world.started(self)
        self.world.network.listeners[self.machine.host] = self._accept
        self.wake_in(0)

    def stop(self):
        self.disk.prepare_shutdown(None)
        self.disk.close()

    def is_running(self):
        return self.machine.process is self and not self.machine.has_crashed()

    def _task_failed(self, failure):
        raise failure

    def _accept(self, end):
        connection = _Connection(self, end)
        end.receiver = lambda data: self.enter(connection.receive, data)

    # Host

    def log(self, level, message):
        self.reigns += message == "Now a primary"
        self.world.note(f"{self.machine.host}: {message}")

    def halt(self, message):
        assert self.machine.has_crashed(), message

    def wake_in(self, delay_ms):
        due_ms = self.world.scheduler.now_ms + delay_ms
        if self._tick is None or due_ms < self._tick_ms:
            if self._tick is not None:
                self._tick.cancel()
            self._tick_ms = due_ms
            self._tick = self.world.scheduler.at(due_ms, self.enter, self._run_tick)

    def _run_tick(self):
        self._tick = None
        delay_ms = self.engine.tick()
        has_timers = self.engine.keyspace.waiters.count or self.engine.keyspace.locks.by_token
        self.wake_in(delay_ms if has_timers or not delay_ms else TICK_MS)


class _Connection(Link):
    def __init__(self, process, end):
        self._process = process
        self._end = end
        self._session = None

    def receive(self, data):
        engine = self._process.engine
        if self._session is None:
            self._session = engine.connect(self)
            self._session.address = f"{self._end.other.host}:{40_000 + self._session.id}"
        if data is CLOSED:
            engine.disconnect(self._session)
        else:
            engine.receive(self._session, data)

    def send(self, data):
        if self._process.is_running():
            self._end.send(bytes(data))

    def close(self):
        self._end.close()
        self._process.loop.call_soon(self.receive, CLOSED)

    abort = close


class _SimulatedNetwork(Network):
    def __init__(self, process):
        super().__init__(process.instance)
        self._process = process

    async def connect(self, address, tls):
        stream = _Stream(self._process, address)
        return stream.reader, stream


class _Stream:
    """What the server uses of a StreamWriter and of its transport."""

    def __init__(self, process, address):
        self.reader = asyncio.StreamReader(READ_BYTES, process.loop)
        self.transport = self
        self._process = process
        host = process.machine.host
        self._names = {"peername": address, "sockname": (host, 40_000)}
        self._end = process.world.network.connect(
            host, address[0], lambda data: process.enter(self._receive, data)
        )

    def _receive(self, data):
        self.reader.feed_eof() if data is CLOSED else self.reader.feed_data(data)

    def write(self, data):
        if self._process.is_running():
            self._end.send(bytes(data))

    def abort(self):
        self._end.close()
        self.reader.feed_eof()

    def is_closing(self):
        return not self._end.is_open

    def get_write_buffer_size(self):
        return 0

    def get_extra_info(self, name):
        return self._names.get(name)


class _Worker(FakeWorker):
    """The disk's thread. A job takes a few milliseconds, and now and then much longer."""

    def __init__(self, loop, process):
        super().__init__(loop)
        self._process = process

    def submit(self, job, done):
        super().submit(job, done)
        self._process.loop.call_later(self._process.world.network.delay_ms() / 1000, self._work)

    def _work(self):
        if self.jobs:
            self.run_job()
            self.report()
