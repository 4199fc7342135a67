"""One run: a cluster or a plain group of servers, some seconds of trouble, and then calm."""

from collections import Counter
from functools import partial
from random import Random

from respstore.services.replication.state import LINKED
from tests.simulation import sentinel
from tests.simulation.audit import Audit, Witness
from tests.simulation.clients import TAGS, Client, reshard, slot_of
from tests.simulation.machine import PORT, Machine
from tests.simulation.network import Actor, Network
from tests.simulation.scheduler import Scheduler

TROUBLE_MS = 3000
LONGEST_RECOVERY_MS = 90_000
_CLIENTS = ("w0", "w1", "l0", "l1", "m0", "m1", "m2")
# The steps of a move at which a fault has the most to break.
_DELICATE_STEPS = ("HOLD", "RELEASE", "OPEN", "FORWARD", "OWN", "DISOWN")


class World:
    def __init__(self, seed, trace=None):
        self.random = random = Random(seed)
        self.counts = Counter()
        self.is_calm = True
        self._trace = trace
        self.scheduler = Scheduler()
        self.network = Network(self.scheduler, random)
        self._shards = random.choice(["x", "x", "xy", "xy", "xy", "xy", "xy", "xyz"])
        self.replica_count = random.choice([1, 2] if self._shards == "x" else [1, 1, 1, 2])
        self.syncs_always = random.random() < 0.85
        self._asks_sentinel = len(self._shards) == 2 and random.random() < 0.15
        self._step_fault_chance = random.choice([0.02, 0.08, 0.2])
        self.audit = Audit(self)
        self.machines = []
        watches = {shard: sentinel.Watch(shard, self._add_shard(shard)) for shard in self._shards}
        self.sentinel = sentinel.Sentinel(self, watches)
        self._actors = []
        # A server that Sentinel promoted and then gave up on, but has named to the next client.
        self.misled_to = None

    def _add_shard(self, shard):
        settings = {
            "appendonly": True,
            "appendfsync": "always" if self.syncs_always else "everysec",
            "save": [],
            "auto_aof_rewrite_min_size": self.random.choice([3000, 10**9]),
            "repl_backlog_size": self.random.choice([300, 10**6]),
            "repl_timeout": 3,
            "repl_ping_replica_period": 1,
        }
        if self.is_cluster():
            settings |= {"cluster_enabled": True, "cluster_shard": shard}
            settings |= {"cluster_shards": list(self._shards)}
            settings |= {"cluster_sentinels": [(sentinel.HOST, PORT)] * self._asks_sentinel}
        machines = []
        for number in range(1 + self.replica_count):
            host = f"{shard}{number}"
            own = {
                "cluster_announce_ip": host,
                "replicaof": (f"{shard}0", PORT) if number else None,
            }
            machines.append(Machine(self, host, shard, settings | own))
        self.machines += machines
        return machines

    def run(self):
        try:
            self._begin()
            self._make_trouble()
            self._recover()
            self.audit.check_data(
                {
                    name: [each.process.engine.keyspace for each in (w.primary, *w.replicas())]
                    for name, w in self.sentinel.watches.items()
                }
            )
        finally:
            for machine in self.machines:
                machine.kill()
        return self.counts

    def is_cluster(self):
        return len(self._shards) > 1

    def primaries(self):
        return [watch.primary for watch in self.sentinel.watches.values()]

    def note(self, text):
        if self._trace is not None:
            self._trace(f"{self.scheduler.now_ms:6} {text}")

    # The three parts of a run

    def _begin(self):
        for machine in self.machines:
            machine.start()
        self._wait_until(self._is_level, "the replicas never synced")
        for tag in TAGS:
            self._act("admin", 5000, partial(Client(self, "admin").define_store, tag=tag))
        self._wait_until(self._have_actors_ended, "the stores were never defined")

    def _make_trouble(self):
        random, scheduler = self.random, self.scheduler
        self.is_calm = False
        for name in ("w0", "w1"):
            self._act(name, 2000, Client(self, name).write)
        for name in ("l0", "l1"):
            self._act(name, 2000, Client(self, name).hold_locks)
        for _ in range(random.randint(0, 3) if self.is_cluster() else random.randint(2, 6)):
            scheduler.after(random.randrange(TROUBLE_MS), self._strike)
        for number in range(random.randint(1, 3) if self.is_cluster() else 0):
            scheduler.after(random.randrange(TROUBLE_MS - 500), self._start_mover, f"m{number}")
        scheduler.run_until(scheduler.now_ms + TROUBLE_MS)

    def _recover(self):
        self.is_calm = True
        self.note("calm")
        self.network.slow_chance = 0
        for cut in list(self.network.cuts):
            self.network.mend(cut)
        for machine in self.machines:
            machine.files.crash_at = None
            machine.start()
        self._wait_until(self._have_actors_ended, "a client or a mover never ended")
        self._wait_until(self._is_level, "the replicas never drew level")
        if self.is_cluster():
            self._act("admin", 12_000, self._resume)
            self._wait_until(self._have_actors_ended, "the moves were never finished")
            self._wait_until(self._is_level, "the replicas never drew level")

    def _resume(self, actor):
        while not (yield from reshard(self, actor, lambda resharder: resharder.resume())):
            yield 500

    def _act(self, host, timeout_ms, script):
        self._actors.append(Actor(self.network, host, timeout_ms, script))

    def _wait_until(self, is_so, complaint):
        deadline_ms = self.scheduler.now_ms + LONGEST_RECOVERY_MS
        while not is_so():
            assert self.scheduler.now_ms < deadline_ms, complaint
            self.scheduler.run_until(self.scheduler.now_ms + 25)

    def _have_actors_ended(self):
        return all(actor.is_done for actor in self._actors)

    def _is_level(self):
        for watch in self.sentinel.watches.values():
            source = watch.primary.process.replication
            if source.is_replica() or watch.is_failover_wanted or watch.is_changing_roles:
                return False
            for machine in watch.replicas():
                copy = machine.process.replication
                is_linked = copy.is_replica() and copy.link.state == LINKED
                if not is_linked or copy.position()[:2] != (source.history.id, source.offset()):
                    return False
        return True

    # Trouble

    def _start_mover(self, host):
        slots = frozenset(map(slot_of, self.random.sample(TAGS, self.random.randint(1, 3))))
        target = self.random.choice(self._shards)
        job = lambda resharder: resharder.move(slots, target)  # noqa: E731
        self._act(host, 12_000, partial(reshard, self, choose_job=job))

    def before_step(self, mover, host, step):
        """Perhaps strike at the mover, or at the server of its next step. Returns a delay."""
        random = self.random
        chance = self._step_fault_chance * (1 if step in _DELICATE_STEPS else 0.15)
        if self.is_calm or random.random() >= chance:
            return 0
        roll = random.random()
        if roll < 0.2:
            self._count("killed movers", step)
            self.scheduler.after(random.randrange(4), mover.kill)
        elif roll < 0.35:
            self._count("stalled movers", step)
            return random.randrange(2000)
        else:
            machine = next(each for each in self.machines if each.host == host)
            if roll < 0.65:
                self._depose(machine)
            else:
                self.scheduler.after(random.randrange(6), self._strike, machine)
        return 0

    def _strike(self, machine=None):
        random = self.random
        if self.is_calm:
            return
        machine = machine or random.choice(self.machines + self.primaries())
        roll = random.random()
        if roll < 0.2:
            self._depose(machine)
        elif roll < 0.35:
            hosts = {each.host for each in self.machines} | {sentinel.HOST}
            island = {machine.host, *random.sample(sorted(hosts), random.randint(0, 1))}
            island |= {name for name in _CLIENTS if random.random() < 0.5}
            self._cut(island, (hosts | set(_CLIENTS)) - island)
        elif roll < 0.5:
            self.sentinel.watches[machine.shard].is_failover_wanted = True
        elif roll < 0.6:
            self._count("reset connections", machine.host)
            for end in self.network.open_ends(machine.host):
                if random.random() < 0.6:
                    self.network.reset(end)
        elif machine.process is None:
            machine.start()
        elif roll < 0.75:
            machine.files.crash_at = machine.files.steps + random.randint(1, 6)
        elif roll < 0.82:
            self._count("clean stops", machine.host)
            machine.stop()
            self._restart_later(machine)
        elif roll < 0.86 and self._may_wipe(machine):
            self._count("replaced disks", machine.host)
            machine.kill()
            machine.wipe()
            self._restart_later(machine)
        else:
            self.crashed(machine)

    def _depose(self, machine):
        """Clients and movers still reach it, but nothing that it does from now on will last."""
        watch = self.sentinel.watches[machine.shard]
        self._cut({machine.host}, {sentinel.HOST} | {each.host for each in watch.machines})
        watch.is_failover_wanted |= machine is watch.primary and self.random.random() < 0.7

    def _cut(self, *sides):
        self._count("partitions", [sorted(side) for side in sides])
        self.network.cuts.append(sides)
        self.scheduler.after(self.random.randrange(100, 2500), self.network.mend, sides)

    def _may_wipe(self, machine):
        """A primary that comes back empty loses everything, as docs/replication.md warns."""
        watch = self.sentinel.watches[machine.shard]
        is_replica = machine is not watch.primary and machine.process.replication.is_replica()
        return is_replica and not watch.is_changing_roles

    def _restart_later(self, machine):
        self.scheduler.after(self.random.randrange(self.random.choice([100, 2000])), machine.start)

    def _count(self, kind, subject):
        self.counts[kind] += 1
        self.note(f"{kind}: {subject}")

    # What machines and Sentinel tell

    def started(self, process):
        Witness(process)

    def crashed(self, machine):
        loses_power = self.random.random() < 0.5
        self._count("power cuts" if loses_power else "kills", machine.host)
        machine.kill(loses_power)
        self._restart_later(machine)

    def promoting(self, watch, chosen):
        self._count("failovers", chosen.host)
        if watch.last_synced.get(chosen) != watch.epoch:
            self.audit.are_failovers_orderly = False

    def gave_up_failover(self, chosen):
        self._count("failovers given up", chosen.host)
        if not self.is_calm and self.random.random() < 0.7:
            self._depose(chosen)
            self.misled_to = chosen.host
        self.audit.are_failovers_orderly = False


def run(seed, trace=None):
    try:
        return World(seed, trace).run()
    except Exception as error:
        error.add_note(f"python -m tests.simulation --trace {seed}")
        raise
