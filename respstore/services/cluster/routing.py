"""The gate that sends a request to the node that serves its slot, and refuses one with several.

A key of the database is in the slot of its name. A store lives whole in the slot of the store's
name, whether a command names the store or the connection has selected it.
"""

from typing import Final, final

from respstore.base.errors import ReplyError
from respstore.core.hooks import CLUSTER_RANK, GateVerdict, Service
from respstore.core.instance import Instance
from respstore.core.requests import flags_of, is_exec, steps_of
from respstore.core.session import IN_SCRIPT, TOP_LEVEL, Session
from respstore.core.spec.command import Command
from respstore.core.spec.flags import (
    ASKING,
    MAY_REPLICATE,
    NAMES_LOCK,
    NEEDS_ALL_KEYS,
    PUBSUB,
    READ,
    RUNS_QUEUE,
    TAKES_LOCKS,
    WHOLE_STORE,
    WRITE,
)
from respstore.keyspace.keyspace import DEFAULT_STORE, is_database_name
from respstore.keyspace.partition import Partition
from respstore.keyspace.slot_ledger import IMPORTING, MIGRATING, STABLE
from respstore.lua.shebang import ALLOW_CROSS_SLOT_KEYS, UNDECLARED
from respstore.resp.replies import Push
from respstore.services.clients.tracking import Tracking
from respstore.services.cluster.slots import key_slot
from respstore.services.cluster.state import CLUSTER_DOWN, Cluster
from respstore.services.scripting.scripts import Scripting

_CROSS_SLOT: Final = "CROSSSLOT Keys in request don't hash to the same slot"
_NO_SLOT: Final = -1


@final
class Routing(Service):
    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        # The sessions whose next command follows an ASK, and those that have sent READONLY.
        self.asking: set[Session] = set()
        self.replica_readers: set[Session] = set()
        # For each command seen so far: where its store or its one key stands, or else 0.
        self._positions: dict[Command, int] = {}
        # A client mostly repeats its command, so what holds for the last one is kept at hand.
        self._last_command: Command | None = None
        self._position = 0
        self._is_store = False
        # The slot that the running script has declared or touched.
        self._script_slot = _NO_SLOT
        self._script_is_asking = False
        # How many slots this node heard of every write to, when the cluster last changed.
        self._followed_slots = 0
        if instance.config.cluster_enabled:
            self._cluster = instance.service(Cluster)
            self._scripting = instance.service(Scripting)
            self._cluster.listeners.append(self._redirect_stragglers)
            self._cluster.listeners.append(self._invalidate_if_superseded)
            instance.set_gate(self, True, CLUSTER_RANK, nested=True)

    def admit(self, session: Session, command: Command, args: list[bytes]) -> GateVerdict:
        if command is not self._last_command:
            self._look_up(command)
        # Most requests have one word to go by, in a slot that this node plainly serves.
        position = self._position
        is_plain = session.context == TOP_LEVEL and session.db.store is None
        if position and is_plain and (len(self.asking) == 0 or session not in self.asking):
            name = args[position]
            cluster = self._cluster
            if not (self._is_store and is_database_name(name)) and cluster.is_serving():
                claim = cluster.slot_map().claims[key_slot(name)]
                if claim.state == STABLE and claim.owner == cluster.shard_name:
                    return None
        return self._admit_any(session, command, args)

    def reset_session(self, session: Session) -> None:
        self.asking.discard(session)
        self.replica_readers.discard(session)

    def _look_up(self, command: Command) -> None:
        position = self._positions.get(command)
        if position is None:
            position = self._positions[command] = _deciding_position(command)
        self._last_command = command
        self._position = position
        self._is_store = command.signature().store_position > 0

    def _admit_any(self, session: Session, command: Command, args: list[bytes]) -> GateVerdict:
        refusal: ReplyError | None = None
        if session.context == IN_SCRIPT:
            refusal = self._script_refusal(session, command, args)
        elif session.context == TOP_LEVEL:
            # A waiting client was let in before, which an importing slot does only after ASKING.
            is_asking = session in self.asking or session.waiter is not None
            # ASKING holds for one command, or for the whole of a transaction.
            if is_exec(session, command) or not _stays_in_transaction(session, command):
                self.asking.discard(session)
            if session.db.store is None and not _concerns_slots(command):
                return None
            slots = slots_of(session, command, args)
            refusal = self._refusal(session, command, args, slots, is_asking)
            if self._scripting.current.session is None:
                self._script_slot = min(slots) if slots else _NO_SLOT
                self._script_is_asking = is_asking
        if refusal is None and not self._cluster.is_alone:
            refusal = _partial_refusal(session, command, args)
        if refusal is not None:
            return refusal
        objection = None if command.cluster_refusal is None else command.cluster_refusal(args)
        return None if objection is None else ReplyError(objection)

    def _refusal(
        self,
        session: Session,
        command: Command,
        args: list[bytes],
        slots: set[int],
        is_asking: bool,
    ) -> ReplyError | None:
        if len(slots) > 1:
            return ReplyError(_CROSS_SLOT)
        cluster = self._cluster
        flags = flags_of(session, command, args)
        is_replica = self.instance.config.replicaof is not None
        if not slots:
            # The gate of replication answers for a replica.
            is_refused = flags & WRITE and not is_replica and not cluster.is_serving()
            return ReplyError(CLUSTER_DOWN) if is_refused else None
        slot = min(slots)
        claim = cluster.slot_map().claims[slot]
        is_ours = claim.owner == cluster.shard_name
        is_channel = command.flags & PUBSUB != 0
        if not cluster.is_serving():
            only_reads = not flags & (WRITE | TAKES_LOCKS)
            if is_channel:
                may_read = is_replica and not flags & MAY_REPLICATE
            elif is_replica:
                is_reader = session in self.replica_readers or session.is_onlooker
                may_read = is_reader and not cluster.ledger.is_blank()
            else:
                may_read = self.instance.config.cluster_allow_reads_when_down
            if not (is_ours and only_reads and may_read):
                return cluster.redirection("MOVED", slot, claim.owner)
        if is_ours:
            is_leaving = claim.state == MIGRATING
            return cluster.redirection("ASK", slot, claim.peer) if is_leaving else None
        if claim.state == IMPORTING and (is_asking or command.flags & ASKING):
            return None
        return cluster.redirection("MOVED", slot, claim.owner)

    def _script_refusal(
        self, session: Session, command: Command, args: list[bytes]
    ) -> ReplyError | None:
        slots = slots_of(session, command, args)
        if len(slots) > 1:
            return ReplyError(
                f"ERR Command '{command.name}' in script attempted to access keys "
                "that don't hash to the same slot"
            )
        slot = min(slots) if slots else _NO_SLOT
        refusal = self._refusal(session, command, args, slots, self._script_is_asking)
        if refusal is not None and not self._may_finish(slot, refusal):
            if refusal.message == CLUSTER_DOWN:
                return ReplyError("ERR Script attempted to access a key while the cluster is down")
            return ReplyError("ERR Script attempted to access a non local key in a cluster node")
        flags = self._scripting.current.program.flags
        if slot == _NO_SLOT or flags & (ALLOW_CROSS_SLOT_KEYS | UNDECLARED):
            return None
        if self._script_slot != _NO_SLOT and self._script_slot != slot:
            return ReplyError(
                "ERR Script attempted to access keys that do not hash to the same slot"
            )
        self._script_slot = slot
        return None

    def _may_finish(self, slot: int, refusal: ReplyError) -> bool:
        """A script that was let in for a slot is not cut off because the node's leave ran out."""
        return slot == self._script_slot and refusal.message == CLUSTER_DOWN and slot != _NO_SLOT

    def _invalidate_if_superseded(self) -> None:
        """A client that caches keys stays where it is, and would trust this node's silence.

        So it is told to forget them once another node may take their writes: when a slot leaves,
        and when a primary's lease ends.
        """
        cluster = self._cluster
        followed = 0
        if cluster.is_serving() or self.instance.config.replicaof is not None:
            for first, last, claim in cluster.slot_map().runs():
                is_ours = claim.owner == cluster.shard_name
                if claim.state == IMPORTING or (is_ours and claim.state != MIGRATING):
                    followed += last + 1 - first
        if followed < self._followed_slots:
            self.instance.service(Tracking).invalidate_all()
        self._followed_slots = followed

    def _redirect_stragglers(self) -> None:
        """Answer the waiting clients and the shard subscribers whose slot is not served here."""
        instance = self.instance
        for session in list(instance.sessions.values()):
            waiter = session.waiter
            command = None if waiter is None else instance.caller.find(waiter.args)
            if waiter is not None and command is not None and not session.executing:
                slots = slots_of(session, command, waiter.args)
                refusal = self._refusal(session, command, waiter.args, slots, True)
                if refusal is not None and slots:
                    instance.caller.unblock(session, refusal)
                    # What it sent behind the waiting request runs at the next tick.
                    instance.host.wake_in(0)
        channels = instance.keyspace.channels
        for name in list(channels.shards.by_name):
            if not self._cluster.owns(name):
                for subscriber in list(channels.shards.by_name[name]):
                    assert isinstance(subscriber, Session)
                    channels.shards.remove(subscriber, name)
                    left = channels.shards.count_of(subscriber)
                    subscriber.push(Push([b"sunsubscribe", name, left]))
                    others = channels.plain.count_of(subscriber)
                    others += channels.patterns.count_of(subscriber)
                    subscriber.subscribed = left + others > 0


def _deciding_position(command: Command) -> int:
    if command.cluster_refusal is not None or command.flags & NEEDS_ALL_KEYS:
        return 0
    return command.signature().store_position or command.only_key_position()


def _concerns_slots(command: Command) -> bool:
    """False for one that any node may run, in a numbered database, whatever its arguments are."""
    signature = command.signature()
    return (
        len(signature.key_specs) > 0
        or signature.store_position > 0
        or command.flags & (WRITE | NEEDS_ALL_KEYS | NAMES_LOCK | RUNS_QUEUE) != 0
        or command.find_keys is not None
        or command.flags_for is not None
        or command.cluster_refusal is not None
    )


def slots_of(session: Session, command: Command, args: list[bytes]) -> set[int]:
    """The slots that a request touches. Those of EXEC are those of all that it queued."""
    slots: set[int] = set()
    for db, step, words in steps_of(session, command, args):
        store_name = _store_of(db, step, words)
        if store_name is not None:
            slots.add(key_slot(store_name))
        else:
            for position, _ in step.key_uses(words):
                slots.add(key_slot(words[position]))
    return slots


def _store_of(db: Partition, command: Command, args: list[bytes]) -> bytes | None:
    """The store that a command works on, unless that is a numbered database."""
    signature = command.signature()
    if signature.store_position:
        name = args[signature.store_position]
        return None if is_database_name(name) else name
    if db.store is None or command.flags & PUBSUB or command.group == "objectstore":
        return None
    has_data = command.flags & (READ | WRITE | NEEDS_ALL_KEYS)
    return db.name if signature.key_specs or has_data else None


def _partial_refusal(session: Session, command: Command, args: list[bytes]) -> ReplyError | None:
    """Why one shard cannot do this request justice, if it cannot."""
    position = command.signature().store_position
    name = command.name.upper()
    if position and is_database_name(args[position]):
        if args[position] != DEFAULT_STORE and args[position] != b"db:0":
            return ReplyError("ERR a cluster has no numbered database but 0")
        if command.flags & WHOLE_STORE:
            return ReplyError(
                f"ERR {name} cannot work on the default store in a cluster, because that store "
                "is spread over the shards. Use a named store, which lives whole in one"
            )
    elif command.flags & NEEDS_ALL_KEYS:
        refusal = f"ERR {name} is not allowed in a cluster: it would see only this shard's keys"
        # An index covers database 0, whichever partition is selected.
        if command.group == "search":
            return ReplyError(refusal)
        if session.db.store is None:
            return ReplyError(f"{refusal}. Keep the keys in a store, and select that with OS.USE")
    is_by_itself = session.context == TOP_LEVEL and session.transaction is None
    # Each shard counts its own tokens, so another may have given out the same number.
    if command.flags & NAMES_LOCK and is_by_itself and not command.key_uses(args):
        return ReplyError(f"ERR in a cluster, {name} needs the name of the lock's store")
    return None


def _stays_in_transaction(session: Session, command: Command) -> bool:
    is_control = command.group == "transactions" and not command.signature().key_specs
    return session.transaction is not None or is_control
