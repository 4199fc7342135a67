"""Shards of one engine each, with no sockets, and a mover that can be stopped between any steps."""

from respstore.base.errors import ReplyError
from respstore.keyspace.digest import value_digest
from respstore.reshard.errands import Pause
from respstore.reshard.handover import Manner
from respstore.reshard.resharder import Resharder
from respstore.services.cluster.servers import Member
from respstore.services.cluster.slots import key_slot
from respstore.services.cluster.state import Cluster
from tests.support.rig import WAITING, Rig
from tests.support.wire import Error

HOST = "127.0.0.1"
FIRST_PORT = 7000


class Shards:
    def __init__(self, names="abc", first="abc", **directives):
        self.ports = {name: FIRST_PORT + number for number, name in enumerate(names)}
        place = {"cluster_enabled": True, "cluster_shards": list(first), **directives}
        self.rigs = {
            name: Rig(cluster_shard=name, port=port, **place) for name, port in self.ports.items()
        }
        self.clients = {name: rig.connect() for name, rig in self.rigs.items()}
        for rig in self.rigs.values():
            rig.clock.set(1_800_000_000_000)
            rig.engine.begin()
            for name, port in self.ports.items():
                rig.engine.instance.service(Cluster).set_servers(name, Member(HOST, port), [])
            rig.engine.finish()

    def __call__(self, *request):
        """Follow redirections, as a cluster client does."""
        client = next(iter(self.clients.values()))
        for _ in range(5):
            reply = client(*request)
            if not (isinstance(reply, Error) and str(reply).startswith(("MOVED", "ASK"))):
                return reply
            client = self.clients[self.name_at(int(str(reply).rpartition(":")[2]))]
            if str(reply).startswith("ASK"):
                client("ASKING")
        raise AssertionError(f"{request} goes round in circles")

    def name_at(self, port):
        return list(self.ports)[port - FIRST_PORT]

    def keyspace(self, name):
        return self.rigs[name].engine.keyspace

    def owner(self, key):
        claims = [self.keyspace(name).ledger.claims[slot_of(key)] for name in self.rigs]
        return max(claims, key=lambda claim: claim.version).owner

    def advance(self, milliseconds):
        for rig in self.rigs.values():
            rig.advance(milliseconds)

    def mover(self, **manner):
        return Mover(self, Manner(**{"patience_seconds": 3, **manner}))


class Mover:
    def __init__(self, shards, manner):
        self.shards = shards
        self.seconds = 0.0
        self.resharder = Resharder([(HOST, FIRST_PORT)], manner, None, lambda: self.seconds)
        self.connections = {}

    def steps(self, errands):
        """Yields the name of each step just before it is sent."""
        answer = None
        while True:
            try:
                errand = errands.send(answer)
            except StopIteration:
                self.hang_up()
                return
            if isinstance(errand, Pause):
                self.hang_up()
                self.seconds += errand.seconds
                answer = None
            else:
                yield errand.request[1].decode()
                answer = self._call(errand)

    def run(self, errands):
        return list(self.steps(errands))

    def moving(self, keys, target):
        return self.steps(self.resharder.move(frozenset(map(slot_of, keys)), target))

    def hang_up(self):
        while self.connections:
            self.connections.popitem()[1].disconnect()

    def _call(self, errand):
        name = self.shards.name_at(errand.address[1])
        if name not in self.connections:
            self.connections[name] = self.shards.rigs[name].connect()
        reply = self.connections[name](*errand.request)
        assert reply is not WAITING
        return ReplyError(str(reply)) if isinstance(reply, Error) else reply


def slot_of(key):
    return key_slot(key.encode())


def run_until(steps, name):
    for step in steps:
        if step == name:
            return
    raise AssertionError(f"the move had no step {name}")


def contents_of(keyspace):
    """By partition: a store's policy, and each entry in its order with all that is known of it."""
    contents = {}
    for db in keyspace.partitions():
        entries = [] if db.store is None else [(db.store.private, db.store.policy.words())]
        for key in sorted(db.data) if db.store is None else db.store.oldest_first():
            deadlines = db.deadline_ms(key), db.own_deadline_ms(key)
            entries.append((key, value_digest(db, key), *deadlines, db.data.notes.get(key)))
        if entries:
            contents[db.name] = entries
    return contents
