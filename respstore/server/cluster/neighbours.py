"""A primary reads the ledgers of the other shards, to learn of the moves that it had no part in.

Its replicas learn from it, through the replication stream.
"""

import asyncio
from collections.abc import Callable

from respstore.base.errors import ReplyError
from respstore.engine import Engine
from respstore.keyspace.slot_ledger import SlotMap
from respstore.server.cluster.peer import FAILURES, Address, Complaints, Peer, PeerError, pause
from respstore.services.cluster.layouts import disputed_slot, first_layout, merge
from respstore.services.cluster.state import Cluster

_ROUND_SECONDS = 1.0
_ROUND_SECONDS_WHILE_WAITING = 0.1


class _Neighbour:
    def __init__(self, engine: Engine, shard: str) -> None:
        self.complaints = Complaints(engine.instance, f"the shard {shard}")
        self._instance = engine.instance
        self._address: Address | None = None
        self._peer: Peer | None = None
        self._ledger = SlotMap()

    def close(self) -> None:
        if self._peer is not None:
            self._peer.close()
            self._peer = None

    async def read_ledger(self, address: Address) -> SlotMap | None:
        if address != self._address:
            self.close()
            self._address = address
        try:
            self._peer = self._peer or await Peer.open_node(self._instance, address)
            answer = await self._peer.ask([b"CLUSTER", b"LEDGER", self._ledger.digest()])
            if isinstance(answer, bytes):
                self._ledger = SlotMap()
                self._ledger.load(answer)
            if self._ledger.is_blank():
                raise PeerError("it sent no ledger")
        except (*FAILURES, ReplyError) as failure:
            self.complaints.note(failure.message if isinstance(failure, ReplyError) else failure)
            self._ledger = SlotMap()
            self.close()
            return None
        return self._ledger


class Neighbours:
    def __init__(
        self, engine: Engine, loop: asyncio.AbstractEventLoop, on_round: Callable[[], None]
    ) -> None:
        self._engine = engine
        self._config = engine.instance.config
        self._cluster = engine.instance.service(Cluster)
        self._on_round = on_round
        self._by_shard: dict[str, _Neighbour] = {}
        # What has been heard while this shard has no ledger of its own.
        self._hearsay = first_layout(self._config.cluster_shards)
        # Whether this server has asked around since it became a primary, and has a ledger.
        self.is_caught_up = False
        self._role_changes = 0
        # Without a log, the ledger that was loaded may be from before a move.
        self._may_be_old = not self._config.appendonly and self._config.replicaof is None
        self._is_due = asyncio.Event()
        self._task = loop.create_task(self._keep_asking())

    def close(self) -> None:
        self._task.cancel()
        for neighbour in self._by_shard.values():
            neighbour.close()

    def shard_names(self) -> set[str]:
        known = self._hearsay if self._cluster.ledger.is_blank() else self._cluster.ledger
        return {*known.members(), self._cluster.shard_name}

    def fall_behind(self) -> None:
        """This server is not the primary, so it must ask around before it serves as one."""
        self.is_caught_up = False
        self._role_changes += 1
        if self._config.replicaof is not None:
            self._may_be_old = False

    def ask_soon(self) -> None:
        self._is_due.set()

    async def _keep_asking(self) -> None:
        while True:
            is_waiting = (
                self._is_named() and not self.is_caught_up and self._config.cluster_sentinels
            )
            await pause(
                self._is_due, _ROUND_SECONDS_WHILE_WAITING if is_waiting else _ROUND_SECONDS
            )
            others = self.shard_names() - {self._cluster.shard_name} if self._is_named() else set()
            for shard in sorted(self._by_shard.keys() - others):
                self._by_shard.pop(shard).close()
            if self._is_named():
                await self._ask_around(sorted(others))

    def _is_named(self) -> bool:
        return self._cluster.is_named() and self._config.replicaof is None

    async def _ask_around(self, shards: list[str]) -> None:
        role_changes = self._role_changes
        ledgers = await asyncio.gather(*map(self._read_ledger, shards))
        if not self._is_named() or role_changes != self._role_changes:
            return
        heard = {shard: each for shard, each in zip(shards, ledgers, strict=True) if each}
        self._engine.begin()
        if self._cluster.ledger.is_blank():
            self._begin_ledger(heard)
        else:
            for ledger in heard.values():
                self._cluster.learn(ledger)
        self._engine.keyspace.journal.end_unit()
        self._engine.finish()
        if self._has_heard_all(heard):
            self._may_be_old = False
        self.is_caught_up = not (self._cluster.ledger.is_blank() or self._may_be_old)
        self._on_round()

    async def _read_ledger(self, shard: str) -> SlotMap | None:
        primary = self._cluster.shard(shard).primary
        if primary is None or not primary.is_up:
            return None
        if shard not in self._by_shard:
            self._by_shard[shard] = _Neighbour(self._engine, shard)
        neighbour = self._by_shard[shard]
        ledger = await neighbour.read_ledger(primary.address)
        if ledger is None:
            return None
        slot = disputed_slot(ledger, self._cluster.slot_map())
        if slot is not None:
            neighbour.complaints.note(
                f"it has another owner for slot {slot}. `cluster-shards` must be the same on "
                "every node, and must not be changed"
            )
            return None
        neighbour.complaints.clear()
        return ledger

    def _begin_ledger(self, heard: dict[str, SlotMap]) -> None:
        """The shard is new, or has lost its data. Any other may know of a slot that it gave up."""
        for ledger in heard.values():
            merge(self._hearsay, ledger)
        if self._has_heard_all(heard):
            self._cluster.learn(self._hearsay)

    def _has_heard_all(self, heard: dict[str, SlotMap]) -> bool:
        return self.shard_names() - {self._cluster.shard_name} <= heard.keys()
