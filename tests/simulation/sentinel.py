"""A model of a quorum of Sentinels, as one process at one place in the network.

It is less careful than Sentinel: it may promote any replica that has data, however old that is, and
may give a failover up after the promotion, which leaves two primaries.
"""

from respstore.base.errors import ReplyError
from respstore.resp.framer import Framer
from respstore.services.cluster.servers import Member
from respstore.services.cluster.state import Cluster
from respstore.services.replication.state import LINKED
from tests.simulation.machine import PORT
from tests.simulation.network import CLOSED, Actor

HOST = "sentinel"
DOWN_AFTER_MS = 800
_ROUND_MS = 200


class Watch:
    """What it believes of one shard."""

    def __init__(self, name, machines):
        self.name = name
        self.machines = machines
        self.primary = machines[0]
        self.epoch = 0
        self.heard_ms = 0
        self.is_failover_wanted = self.is_changing_roles = False
        # By replica, the last epoch in which it was seen to follow that epoch's primary.
        self.last_synced = {}

    def replicas(self):
        return [each for each in self.machines if each is not self.primary]


class Sentinel:
    def __init__(self, world, watches):
        self._world = world
        self.watches = watches
        self._subscribers = []
        world.network.listeners[HOST] = self._accept
        for watch in watches.values():
            Actor(world.network, HOST, 700, lambda _, watch=watch: self._watch(watch))

    def _view_of(self, machine):
        """What a ping and INFO would show, without their cost."""
        return machine.process if self._world.network.reaches(HOST, machine.host) else None

    def _watch(self, watch):
        scheduler = self._world.scheduler
        while True:
            process = self._view_of(watch.primary)
            is_primary = process is not None and process.config.replicaof is None
            if is_primary:
                watch.heard_ms = scheduler.now_ms
            if watch.is_failover_wanted or scheduler.now_ms - watch.heard_ms > DOWN_AFTER_MS:
                watch.is_failover_wanted, watch.is_changing_roles = False, True
                yield from self._fail_over(watch)
                watch.is_changing_roles = False
            elif is_primary:
                yield from self._line_up(watch)
            self._tell_nodes(watch)
            yield _ROUND_MS

    def _fail_over(self, watch):
        world = self._world
        candidates = [
            each for each in watch.replicas() if self._view_of(each) and not each.is_wiped
        ]
        if not candidates:
            return
        chosen = world.random.choice(candidates)
        give_up_chance = 0.4 if len(candidates) > 1 else 0.15
        world.promoting(watch, chosen)
        is_promoted = yield from self._set_role(chosen, "NO ONE")
        if not is_promoted or (not world.is_calm and world.random.random() < give_up_chance):
            world.gave_up_failover(chosen)
            watch.is_failover_wanted = not world.is_calm
            return
        watch.primary, watch.heard_ms = chosen, world.scheduler.now_ms
        watch.epoch += 1
        for end in self._subscribers:
            end.send(_encode(["pmessage", "*", "+switch-master", watch.name]))

    def _line_up(self, watch):
        for machine in watch.replicas():
            process = self._view_of(machine)
            if process is not None and process.config.replicaof != (watch.primary.host, PORT):
                yield from self._set_role(machine, f"{watch.primary.host} {PORT}")
            elif process is not None and process.replication.link.state == LINKED:
                watch.last_synced[machine] = watch.epoch
                machine.is_wiped = False

    def _set_role(self, machine, primary):
        requests = ["MULTI", f"REPLICAOF {primary}", "CLIENT KILL TYPE normal", "EXEC"]
        replies = yield machine.host, requests
        return replies is not None and not isinstance(replies[-1], ReplyError)

    # Nodes that are simply told. They have no lease, so a deposed primary serves until it hears.

    def _tell_nodes(self, watch):
        for machine in self._world.machines:
            if self._view_of(machine) and self._world.random.random() < 0.7:
                self.tell(machine.process, watch)

    def tell(self, process, watch):
        def set_servers():
            process.engine.begin()
            replicas = [Member(each.host, PORT) for each in watch.replicas()]
            cluster.set_servers(watch.name, Member(watch.primary.host, PORT), replicas)
            process.engine.finish()

        if process.config.cluster_shard and not process.config.cluster_sentinels:
            cluster = process.instance.service(Cluster)
            if process.told.get(watch.name) != watch.epoch:
                process.told[watch.name] = watch.epoch
                process.enter(set_servers)

    # Nodes that ask, as they do in production

    def _accept(self, end):
        framer = Framer()

        def receive(data):
            if data is not CLOSED:
                framer.feed(data)
                requests = iter(framer.next_request, None)
                end.send(b"".join([_encode(self._answer(end, each)) for each in requests]))

        end.receiver = receive

    def _answer(self, end, request):
        if request[0] == b"PSUBSCRIBE":
            self._subscribers.append(end)
            return ["psubscribe", "*"]
        watch = self.watches[request[2].decode()]
        if request[1] == b"GET-MASTER-ADDR-BY-NAME":
            return [watch.primary.host, PORT]
        if request[1] == b"REPLICAS":
            return [["ip", each.host, "port", PORT] for each in watch.replicas()]
        silent_ms = self._world.scheduler.now_ms - watch.heard_ms
        flags = "master,s_down,o_down" if silent_ms > DOWN_AFTER_MS else "master"
        return [
            *("ip", watch.primary.host, "port", PORT, "flags", flags, "config-epoch", watch.epoch),
            *("last-ok-ping-reply", silent_ms, "down-after-milliseconds", DOWN_AFTER_MS),
        ]


def _encode(reply):
    if isinstance(reply, list):
        return b"*%d\r\n" % len(reply) + b"".join(map(_encode, reply))
    return b"$%d\r\n%s\r\n" % (len(str(reply)), str(reply).encode())
