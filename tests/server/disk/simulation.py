"""Crashes a real engine on a fake disk, over and over, and checks what each recovery yields.

It must be a prefix of history that holds every write that a client was told of. A seed gives a
sequence of lives on one disk; each is cut short by kill -9, by a loss of power, or by the server
halting after a failed allocation. Under
`appendonly no` the stores and the numbered databases may each come back from a point of their own.

    python -m tests.server.disk.simulation SEEDS [FIRST_SEED]
"""

import sys
from collections import Counter
from pathlib import Path
from random import Random

from respstore.base.clock import Clock
from respstore.config import Config, ConfigError
from respstore.core.host import Host, Link
from respstore.engine import Engine
from respstore.formats.rdb.dump import dump_value
from respstore.server.disk import Disk, DiskError
from tests.server.disk.allocations import FailingAllocation
from tests.server.disk.fake_disk import Crash, FakeDisk, FakeLoop

LIVES = 6
# In place of `on_replies`, for a client that the server has disconnected.
DROPPED = object()
MOVES = 120
# About how many calls the server makes in a life.
CALLS = 6000
PARTS = ("databases", "stores")
EMPTY_REDIS_DUMP = b"REDIS0012\xff" + bytes(8)


def encode(*commands):
    out = b""
    for command in commands:
        words = command.encode().split()
        out += b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words)
    return out


def state_of(keyspace):
    """What must survive, with each entry's deadline first."""
    state = {}
    for db in keyspace.partitions():
        if db.store is not None:
            state[db.name] = [(-1, db.store.policy.words())]
        keys = db.store.oldest_first() if db.store else sorted(db.data)
        for key in keys if db.persistent else []:
            deadlines = db.deadline_ms(key), db.own_deadline_ms(key)
            entry = (*deadlines, key, dump_value(db.data[key]))
            state.setdefault(db.name or db.label, []).append(entry)
    return state


def part_of(state, part):
    return {name: state[name] for name in state if (name == b"bounded") == (part == "stores")}


def visible(state, now_ms):
    live = {name: [e for e in state[name] if not 0 <= e[0] <= now_ms] for name in state}
    return {name: entries for name, entries in live.items() if entries}


def random_write(random):
    key = f"k{random.randrange(6)}"
    text = "v" * random.choice([1, 30, 400, 1500])
    return random.choice(
        [
            f"SET {key} {text}",
            f"SET {key} {text} PX {random.randrange(1, 3000)}",
            f"APPEND {key} {text}",
            f"DEL {key}",
            f"PERSIST {key}",
            f"RENAME {key} k0",
            f"MOVE {key} 1",
            f"RPUSH list {key}",
            "LPOP list",
            f"HSET hash {key} {text}",
            "OS.DEFINE bounded max-entries 3 entry-ttl 5",
            f"OS.STORE bounded {key} {text}",
            f"OS.STORE bounded {key} {text} PX 2000",
            f"OS.ALTER bounded persistent {random.choice(['yes', 'yes', 'no'])}",
            random.choice(["SWAPDB 0 1", "FLUSHDB", "OS.DROP bounded"]),
        ]
    )


class Client(Link):
    """Has one request under way, and passes its replies to `on_replies`."""

    def __init__(self, engine):
        self.engine = engine
        self.session = engine.connect(self)
        self.on_replies = None

    def ask(self, on_replies, *commands):
        self.on_replies = on_replies
        try:
            self.engine.receive(self.session, encode(*commands))
        except MemoryError:  # An event loop closes the connection whose read has raised.
            self.abort()
            self.engine.disconnect(self.session)

    def abort(self):
        self.on_replies = DROPPED

    def send(self, data):
        on_replies, self.on_replies = self.on_replies, None
        on_replies(data)


class HaltingHost(Host):
    def halt(self, message):
        raise Halt(message)


class Halt(Crash):
    pass


class World:
    def __init__(self, seed):
        self.random = Random(seed)
        self.files = FakeDisk(self.random)
        if seed % 3 == 0:
            # Beside a dump that Redis wrote, save points go to the data folder.
            self.files.put(Path("/data/dump.rdb"), EMPTY_REDIS_DUMP)
        self.clock = Clock()
        self.clock.freeze()
        self.clock.set(1_800_000_000_000)
        self.history = [{}]
        # The earliest points of history that recovery may yield after each kind of crash.
        self.kept = {"kill": dict.fromkeys(PARTS, 0), "power": dict.fromkeys(PARTS, 0)}
        self.always_logged_everything = True
        self.counts = Counter()
        self.allocation = FailingAllocation(0)

    def live(self):
        random, files = self.random, self.files
        files.crash_at = files.steps + random.choice([random.randint(1, 12), random.randint(1, 90)])
        first_failure = files.steps + random.randint(1, 60)
        files.failing_steps = range(first_failure, first_failure + random.choice([0, 0, 1, 2, 8]))
        try:
            self.start()
            self.allocation = FailingAllocation(random.choice([0, random.randint(1, CALLS)]))
            for _ in range(MOVES):
                self.move()
            self.check_that_all_are_answered()
            if random.random() < 0.5:
                self.disk.prepare_shutdown(random.choice([True, False, None]))
                self.disk.close()
        except Halt:
            assert self.allocation.has_failed
            self.counts["halts"] += 1
        except Crash:
            self.counts["crashes inside a disk call"] += 1
        except DiskError as error:
            assert files.steps >= first_failure and "cannot" in str(error), error
        self.counts["crashes"] += 1
        self.counts["failed allocations"] += self.allocation.has_failed
        self.allocation = FailingAllocation(0)
        self.counts["lives with failing calls"] += (
            files.steps >= first_failure in files.failing_steps
        )
        if random.random() < 0.6:
            files.lose_power()
            self.kept["kill"] = dict(self.kept["power"])

    def start(self):
        self.config = config = Config()
        config.dir = "/data"
        config.appendonly = self.random.random() < 0.85
        config.appendfsync = self.random.choice(["always", "always", "everysec", "no"])
        config.auto_aof_rewrite_min_size = self.random.choice([2000, 10**9])
        config.save = self.random.choice([[], [(0, 2)]])
        config.stop_writes_on_bgsave_error = False
        self.loop = FakeLoop()
        self.engine = Engine(config, self.clock, HaltingHost())
        self.disk = Disk(self.engine, self.loop, self.files, self.loop.make_worker)
        self.starts_in_background = self.random.random() < 0.5
        if self.starts_in_background:
            self.disk.most_bytes_saved_at_once = -1
        # Whether clients have been told that all writes are logged.
        self.is_promised = config.appendonly
        self.switches = 0
        self.disk.open()
        for _ in self.disk.load_in_slices():
            pass
        self.engine.start()
        self.check_recovery()
        self.clients = [Client(self.engine) for _ in range(3)]

    def check_recovery(self):
        keyspace = self.engine.keyspace
        now_ms = self.clock.wall_us() // 1000
        recovered = visible(state_of(keyspace), now_ms)
        history = [visible(state, now_ms) for state in self.history]
        matches = {}
        for part in PARTS:
            points = range(self.kept["kill"][part], len(history))
            found = part_of(recovered, part)
            matches[part] = {point for point in points if part_of(history[point], part) == found}
            assert matches[part], f"recovered the {part} {found}, which is none of {points}"
        if self.always_logged_everything:
            assert matches["databases"] & matches["stores"], f"{recovered} mixes two moments"
        databases, stores = [max(matches[part]) for part in PARTS]
        self.history = [
            part_of(self.history[min(point, databases)], "databases")
            | part_of(self.history[min(point, stores)], "stores")
            for point in range(max(databases, stores) + 1)
        ]
        self.counts["recoveries"] += 1
        self.keep(len(self.history) - 1, self.config.appendonly)
        self.always_logged_everything = self.config.appendonly

    def check_that_all_are_answered(self):
        if self.allocation.has_failed:
            self.engine.tick()
            self.loop.settle()
            assert all(client.on_replies in (None, DROPPED) for client in self.clients)

    def keep(self, point, through_power_loss, parts=PARTS):
        for crash in ("kill", "power") if through_power_loss else ("kill",):
            for part in parts:
                self.kept[crash][part] = max(self.kept[crash][part], point)

    def move(self):
        random = self.random
        idle = [client for client in self.clients if client.on_replies is None]
        roll = random.random()
        if roll < 0.3 and idle:
            self.write(random.choice(idle))
        elif roll < 0.35 and idle:
            self.read(random.choice(idle))
        elif roll < 0.39 and idle:
            self.administer(random.choice(idle))
        elif roll < 0.43:
            self.clock.advance(random.randrange(500))
            with self.allocation:
                self.engine.tick()
        elif roll < 0.47:
            self.disk.each_second()
        elif moves := self.loop.moves():
            move = random.choice(moves)
            with self.allocation:
                move()
        assert self.engine.instance.internal_errors == 0

    def revealed(self, point):
        if self.is_promised:
            self.keep(point, self.config.appendfsync == "always")

    def write(self, client):
        point = len(self.history)
        writes = [random_write(self.random) for _ in range(self.random.randint(1, 3))]
        marker = ["SELECT 9", f"SET point {point}", "SELECT 0"]
        was_logged = self.is_promised
        keyspace = self.engine.keyspace
        state_before = state_of(keyspace)
        stores_before = part_of(state_before, "stores")
        changed_stores = []

        def on_replies(data):
            if not data.endswith(b"+OK\r\n" * len(marker)):
                return
            if was_logged:
                self.revealed(point)
            if any(changed_stores):
                self.keep(point, self.config.appendfsync == "always", ["stores"])

        def note_outcome():
            state = state_of(keyspace)
            if state != state_before:
                self.history.append(state)
                changed_stores.append(part_of(self.history[-1], "stores") != stores_before)

        try:
            with self.allocation:
                client.ask(on_replies, "MULTI", *writes, *marker, "EXEC")
        except Halt:
            # Memory may hold half of the transaction, which is then no point of history. But the
            # log's first snapshot is taken within the call, and may hold all of it.
            if not keyspace.journal.is_unit_open:
                note_outcome()
            raise
        except Crash:
            note_outcome()
            raise
        note_outcome()

    def read(self, client):
        was_logged = self.is_promised

        def on_replies(data):
            words = data.split()
            if was_logged and len(words) == 4 and words[2].isdigit():
                self.revealed(int(words[2]))

        client.ask(on_replies, "SELECT 9", "GET point", "SELECT 0")

    def administer(self, client):
        point = len(self.history) - 1
        action = self.random.choice(["BGREWRITEAOF", "BGREWRITEAOF", "BGSAVE", "SAVE", "switch"])

        def on_replies(data):
            if action == "SAVE" and data == b"+OK\r\n":
                self.keep(point, True)

        if action != "switch":
            with self.allocation:
                client.ask(on_replies, action)
            return
        self.always_logged_everything = False
        self.switches += 1
        self.is_promised = False
        if self.starts_in_background and not self.config.appendonly:
            self.start_log_on_request(client, point)
            return
        self.config.appendonly = not self.config.appendonly
        try:
            self.disk.configure()
        except ConfigError:  # CONFIG SET goes back to the settings that it found.
            self.config.appendonly = False
            self.disk.configure()
        if self.config.appendonly:
            self.is_promised = True
            self.keep(point, True)

    def start_log_on_request(self, client, point):
        switches = self.switches

        def on_replies(data):
            if data == b"+OK\r\n":
                self.counts["logs started in the background"] += 1
                self.is_promised |= switches == self.switches
                self.keep(point, True)

        client.ask(on_replies, "CONFIG SET appendonly yes")


def run(seed):
    world = World(seed)
    try:
        for _ in range(LIVES):
            world.live()
        world.files.crash_at, world.files.failing_steps = None, range(0)
        world.start()
    except Exception as error:
        error.add_note(f"seed {seed}")
        raise
    return world.counts


if __name__ == "__main__":
    seeds, first = int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0
    print(dict(sum((run(seed) for seed in range(first, first + seeds)), Counter())))
