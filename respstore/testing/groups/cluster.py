"""`respstore.Cluster`."""

from typing import TYPE_CHECKING, Any

from respstore.base.clock import Clock
from respstore.base.errors import to_bytes
from respstore.config import ConfigError
from respstore.keyspace.slot_ledger import MIGRATING, SLOTS, SlotMap
from respstore.reshard.errands import ReshardError
from respstore.reshard.handover import Manner
from respstore.reshard.resharder import Resharder
from respstore.reshard.sockets import SocketCarrier
from respstore.services.cluster import servers, state
from respstore.services.cluster.slots import key_slot
from respstore.testing.groups.members import Address, Member
from respstore.testing.groups.shard import Shard
from respstore.testing.groups.watched import WatchedGroup, check_count

if TYPE_CHECKING:
    import redis
    import redis.asyncio

# No failover comes by itself here, so a node that is away is not worth a long wait.
_MOVE_PATIENCE_SECONDS = 2


class Cluster(WatchedGroup):
    """A cluster in this process, until `stop`. It fails over and moves slots only when told to.

    Other keyword arguments are as `Server`'s, and hold for every node. `port` is the first of
    consecutive ports. Where a method takes a shard, that is its number, its name or the shard.
    """

    def __init__(
        self,
        shards: int = 3,
        replicas: int = 1,
        *,
        seed: int | None = None,
        follow_time: bool = False,
        **directives: object,
    ) -> None:
        check_count("shards", shards, 1)
        check_count("replicas", replicas, 0)
        super().__init__(seed, follow_time, directives)
        names = [f"shard-{number}" for number in range(shards)]
        try:
            for name in names:
                place = {"cluster-enabled": True, "cluster-shard": name, "cluster-shards": names}
                shard = Shard(
                    name, [self._new_node(place, f"{name}-{n}") for n in range(1 + replicas)]
                )
                shard.watchers.append(lambda *_: self._tell_nodes())
                self.shards.append(shard)
            for shard in self.shards:
                shard.primary.start()
            for shard in self.shards:
                shard.start_replicas()
            self._check_folders(names)
            self._tell_nodes()
            self.wait_for_replicas()
            self._finish_setting_up()
        except BaseException:
            self.stop()
            raise
        for node in self.nodes:
            node.on_start_or_stop = self._tell_nodes

    # Connecting

    @property
    def url(self) -> str:
        """A node's URL, from which a cluster client finds the others."""
        return self._entrance().url

    @property
    def addresses(self) -> list[Address]:
        """Each node's host and port."""
        return [node.address for node in self.nodes]

    @property
    def sentinels(self) -> list[Address]:
        """A stand-in for Sentinel, to which another process can send `SENTINEL FAILOVER name`."""
        if not self._sentinels:
            self._start_sentinels(1, 0, None)
        return self._sentinel_addresses()

    def client(self, **options: Any) -> "redis.RedisCluster":
        """A `redis.RedisCluster` with these options."""
        from redis import RedisCluster

        client: RedisCluster = RedisCluster.from_url(self.url, **options)
        return client

    def async_client(self, **options: Any) -> "redis.asyncio.RedisCluster":
        """As `client`, but a `redis.asyncio.RedisCluster`."""
        from redis.asyncio import RedisCluster

        return RedisCluster.from_url(self.url, **options)

    # Slots and shards

    @staticmethod
    def slot_of(key: str | bytes) -> int:
        """The slot of a key, or of a store's name."""
        return key_slot(to_bytes(key) if isinstance(key, str) else key)

    def shard_of(self, slot: int | str | bytes) -> Shard:
        """The shard that owns a slot, or the slot of a key or a store's name."""
        number = self._slot(slot)
        claims = [each.claims[number] for each in self._slot_maps()]
        if not claims:
            raise RuntimeError("the cluster has been stopped")
        return self._shard(max(claims, key=lambda claim: claim.version).owner)

    def fail_over(self, shard: int | str | Shard) -> Member:
        """Promote a replica and return it. The former primary becomes, or comes back as, a replica.

        If the primary is up, no write is lost.
        """
        return self._shard(shard).fail_over()

    def move_slot(
        self, slot: int | str | bytes, to: int | str | Shard, *, finish: bool = True
    ) -> None:
        """Move a slot, or that of a key or a store's name, as `respstore cluster move` does.

        Without `finish` it stops where the old shard answers ASK. Only one move can be half
        done, so any other move first ends it.
        """
        slots, target = frozenset([self._slot(slot)]), self._shard(to).name
        if not finish:
            destination = self._destination_of(self._slot(slot))
            if destination == target:
                return
            if destination is None and self.shard_of(slot).name == target:
                raise ValueError(f"{target!r} has that slot already, so there is no move to begin")
        manner = Manner(excuses_absent=True, patience_seconds=_MOVE_PATIENCE_SECONDS)
        resharder = Resharder([self._entrance().address], manner, None, Clock().stopwatch)
        move = resharder.move if finish else resharder.half_move
        try:
            SocketCarrier(self.url).run(move(slots, target))
        except ReshardError as error:
            raise RuntimeError(f"the slot could not be moved: {error}") from None
        self.wait_for_replicas()

    def __repr__(self) -> str:
        return f"<respstore.Cluster of {len(self.shards)} shards>"

    def _check_folders(self, names: list[str]) -> None:
        """Data from a cluster of another shape would leave slots with no server."""
        for slot_map in self._slot_maps():
            if owners := {claim.owner for _, _, claim in slot_map.runs()}.difference(names):
                raise ConfigError(f"dir: its data is of a larger cluster, which has {min(owners)}")

    def _destination_of(self, slot: int) -> str | None:
        """The shard to which a half-done move is taking the slot."""
        claims = [each.claims[slot] for each in self._slot_maps()]
        return next((claim.peer for claim in claims if claim.state == MIGRATING), None)

    def _entrance(self) -> Member:
        return next(filter(Member.is_up, self.nodes), self.nodes[0])

    def _slot(self, slot: int | str | bytes) -> int:
        if isinstance(slot, str | bytes):
            return self.slot_of(slot)
        if not isinstance(slot, int):
            raise TypeError(f"give one slot's number or one key, not {slot!r}")
        if not 0 <= slot < SLOTS:
            raise ValueError(f"slots go from 0 to {SLOTS - 1}, so there is no slot {slot}")
        return slot

    def _shard(self, wanted: int | str | Shard | Member) -> Shard:
        for number, shard in enumerate(self.shards):
            if wanted in (number, shard.name, shard, *shard.nodes):
                return shard
        names = ", ".join(f"{number} ({shard.name!r})" for number, shard in enumerate(self.shards))
        raise ValueError(f"there is no shard {wanted!r}. The shards are {names}")

    def _slot_maps(self) -> list[SlotMap]:
        """A copy from each primary that runs and has served."""
        copies = []
        for shard in self.shards:
            if shard.primary.embedded.is_running():
                with shard.primary.embedded.borrowed() as runtime:
                    ledger = runtime.instance.keyspace.ledger
                    if not ledger.is_blank():
                        copies.append(SlotMap())
                        copies[-1].load(ledger.encode())
        return copies

    def _tell_nodes(self) -> None:
        """Do at once what Sentinel and the other shards would tell each node in production."""

        def member(node: Member) -> servers.Member:
            return servers.Member(node.host, node.port, node.embedded.is_running())

        slot_maps = self._slot_maps()
        lineups = [
            (shard.name, member(shard.primary), [member(each) for each in shard.replicas])
            for shard in self.shards
        ]
        for node in self.nodes:
            if node.embedded.is_running():
                with node.embedded.working() as instance:
                    cluster = instance.service(state.Cluster)
                    if instance.config.replicaof is None:
                        for slot_map in slot_maps:
                            cluster.learn(slot_map)
                        instance.keyspace.journal.end_unit()
                    for lineup in lineups:
                        cluster.set_servers(*lineup)
