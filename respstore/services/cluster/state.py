"""What a node knows of its cluster: who owns each slot, and which servers each shard has.

Owners come from the ledger, which is part of the data. Servers come from whoever calls
`set_servers`: in production that is `respstore.server.cluster`, which asks Sentinel.

Without `cluster-shard`, the node is a cluster by itself and owns every slot.
"""

import os
from collections.abc import Callable
from itertools import chain
from typing import Final, final

from respstore.base.errors import ReplyError
from respstore.config import ConfigError
from respstore.core.hooks import Service
from respstore.core.instance import Instance
from respstore.keyspace.named import shown
from respstore.keyspace.slot_ledger import SlotMap
from respstore.services.cluster.layouts import first_layout, merge
from respstore.services.cluster.servers import Member, Shard, id_of
from respstore.services.cluster.slots import SlotIndex, key_slot

NOT_A_CLUSTER: Final = "ERR This instance has cluster support disabled"
CLUSTER_DOWN: Final = "CLUSTERDOWN The cluster is down"
_NO_END: Final = 1 << 61


@final
class Cluster(Service):
    """Call the methods that change it between `Engine.begin` and `Engine.finish`."""

    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        config = instance.config
        self.is_alone = not config.cluster_shard
        self.shard_name = config.cluster_shard or os.urandom(20).hex()
        self.shard_id = id_of(self.shard_name)
        self.ledger = instance.keyspace.ledger
        self.index = SlotIndex()
        # The address under which its shard lists this node, where the settings do not say.
        self.seen_address: tuple[str, int] | None = None
        # The wall time until which this node has leave to act as its shard's primary.
        self.confirmed_until_ms = _NO_END if self.is_alone else 0
        # Each is called once the work that changed the ledger, the servers or the role is done.
        self.listeners: list[Callable[[], None]] = []
        # Sends a channel's message to the other nodes.
        self.relay: Callable[[bytes, bytes], None] | None = None
        self._shards: dict[str, Shard] = {}
        # A node that is alone has whichever address a client came by, so its id is not made of one.
        only_member = Member("", 0)
        only_member.id = self.shard_name
        self._only_shard = Shard(self.shard_name, only_member, [])
        self._first_layout = first_layout(
            [self.shard_name] if self.is_alone else config.cluster_shards
        )
        if not self.is_alone:
            self.ledger.on_change = self._ledger_changed

    # Slots

    def slot_map(self) -> SlotMap:
        """The ledger or, until the shard has begun one, the layout in the settings."""
        return self._first_layout if self.is_alone or not self.ledger.claims else self.ledger

    def owns(self, name: bytes) -> bool:
        """Whether this shard owns the slot of a key, a store or a shard channel."""
        return self.slot_map().claims[key_slot(name)].owner == self.shard_name

    def begin_ledger(self) -> None:
        """Record the first layout, so that a later change of the settings moves no slot."""
        if self.ledger.is_blank():
            self.ledger.load(self._first_layout.encode())

    def learn(self, other: SlotMap) -> None:
        """On a primary: record what another shard's ledger has that is newer.

        A shard is the first to record that a slot has come to it, so it can hear that from another
        only if it has lost data. It then takes the slot, or nobody would serve it. During a move
        it does not, because the move's own steps decide when the slot's keys are all here.
        """
        self.begin_ledger()
        merge(self.ledger, other, self.shard_name if self.ledger.move else None)

    def check_data(self) -> None:
        """Raise ConfigError if data from outside any cluster has keys that other shards own."""
        keyspace = self.instance.keyspace
        if not self.ledger.is_blank() or self.instance.config.replicaof is not None:
            return
        if self._first_layout.members() == [self.shard_name]:
            return
        stores = [name for name, db in keyspace.named.items() if db.data]
        for name in chain(stores, keyspace.database(0).data):
            if not self.owns(name):
                raise ConfigError(
                    f"the data has {shown(name)!r}, which is in a slot of another shard and would "
                    "be out of reach. Start with this shard alone in cluster-shards, and add the "
                    "others with `respstore cluster add-shard`"
                )

    # Servers

    def set_servers(
        self, shard: str, primary: Member | None, replicas: list[Member], confirms: bool = True
    ) -> None:
        """Tell this node a shard's current servers.

        A node that is named as its shard's primary takes that as leave to serve the shard's slots,
        until another is named. Without `confirms`, it waits for `confirm` instead.
        """
        known = self._shards.get(shard)
        self._shards[shard] = Shard(shard, primary, replicas)
        if shard == self.shard_name:
            if not self.is_named():
                self.confirmed_until_ms = 0
            elif confirms:
                self.confirm(_NO_END)
        if known is None or not known.is_like(self._shards[shard]):
            self.changed()

    def is_named(self) -> bool:
        """Whether this node was the last to be named as its shard's primary."""
        shard = self._shards.get(self.shard_name)
        return shard is not None and shard.primary is not None and self.is_me(shard.primary)

    def confirm(self, until_ms: int) -> None:
        """Let this node act as its shard's primary until a wall time. With 0 it stops at once."""
        was_serving = self.is_serving()
        self.confirmed_until_ms = until_ms
        if self.is_serving() and self.ledger.is_blank():
            self.begin_ledger()
            self.instance.keyspace.journal.end_unit()
        if self.is_serving() != was_serving:
            self.changed()

    def is_serving(self) -> bool:
        """Whether this node takes writes for its shard's slots."""
        instance = self.instance
        is_confirmed = instance.keyspace.now_ms < self.confirmed_until_ms
        return is_confirmed and instance.config.replicaof is None

    def address(self) -> tuple[str, int]:
        config = self.instance.config
        host, port = self.seen_address or ("127.0.0.1", 0)
        if config.tls_cluster:
            port = config.cluster_announce_tls_port or port or config.tls_port
        else:
            port = config.cluster_announce_port or port or config.port
        return config.cluster_announce_ip or host, port

    def is_me(self, member: Member) -> bool:
        return member.address == self.address()

    def shard(self, name: str) -> Shard:
        """Its servers as far as they are known. This node is always among its own shard's."""
        shard = self._shards.get(name) or Shard(name, None, [])
        if name != self.shard_name:
            return shard
        primary = shard.primary
        followed = self.instance.config.replicaof
        if followed is not None and (primary is None or self.is_me(primary)):
            primary = Member(followed[0], followed[1])
        host, port = self.address()
        members = {each.address: each for each in [*shard.members(), Member(host, port)]}
        if primary is None:
            primary = members[host, port]
        members.pop(primary.address, None)
        return Shard(name, primary, list(members.values()))

    def shards(self) -> list[Shard]:
        """The cluster's members, and this node's shard even if it has yet to join."""
        return [self.shard(name) for name in sorted({*self.slot_map().members(), self.shard_name})]

    def my_id(self) -> str:
        return self.shard_name if self.is_alone else Member(*self.address()).id

    def find(self, node_id: str) -> tuple[Shard, Member] | None:
        for shard in [self._only_shard] if self.is_alone else self.shards():
            for member in shard.members():
                if member.id == node_id:
                    return shard, member
        return None

    def redirection(self, verb: str, slot: int, shard: str) -> ReplyError:
        """MOVED or ASK to a shard's primary, or CLUSTERDOWN if it has none to send a client to."""
        primary = self.shard(shard).primary
        if primary is None or not primary.is_up or self.is_me(primary):
            return ReplyError(CLUSTER_DOWN)
        is_unnamed = self.instance.config.cluster_preferred_endpoint_type == "unknown-endpoint"
        return ReplyError(f"{verb} {slot} {'' if is_unnamed else primary.host}:{primary.port}")

    def require_serving(self, name: bytes) -> None:
        """For a handler whose declaration does not tell the gate which word to route by."""
        if not (self.owns(name) and self.is_serving()):
            slot = key_slot(name)
            raise self.redirection("MOVED", slot, self.slot_map().claims[slot].owner)

    # Telling of changes

    def _ledger_changed(self) -> None:
        self.instance.keyspace.stats.changes += 1
        self.changed()

    def changed(self) -> None:
        self.instance.set_drain(self, True)

    def drain(self) -> None:
        self.instance.set_drain(self, False)
        for listener in self.listeners:
            listener()
