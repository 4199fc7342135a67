"""A cluster of one node that owns every slot, so that cluster clients can be tested against it.

Nothing is ever redirected. But what a real cluster refuses, keys from several slots, is refused.
"""

import os
from binascii import crc_hqx
from typing import Final, final

from respstore.base.errors import ReplyError
from respstore.core.hooks import CLUSTER_RANK, GateVerdict, Service
from respstore.core.instance import Instance
from respstore.core.requests import is_exec
from respstore.core.session import IN_SCRIPT, Session
from respstore.core.spec.command import Command
from respstore.keyspace.keyspace import Observer
from respstore.keyspace.partition import Partition
from respstore.lua.shebang import ALLOW_CROSS_SLOT_KEYS, UNDECLARED
from respstore.services.scripting.scripts import Scripting

SLOTS: Final = 16384


def key_slot(key: bytes) -> int:
    return crc_hqx(_hash_tag(key) or key, 0) % SLOTS


def _hash_tag(key: bytes) -> bytes:
    if b"{" not in key:
        return b""
    tag, brace, _ = key.partition(b"{")[2].partition(b"}")
    return tag if brace else b""


def _slots_of(command: Command, args: list[bytes]) -> set[int]:
    return {key_slot(args[position]) for position, _ in command.key_uses(args)}


@final
class _SlotIndex(Observer):
    """The keys of each slot, kept for a partition from the first time that it is asked."""

    def __init__(self) -> None:
        self._slots: dict[Partition, dict[int, set[bytes]]] = {}

    def keys_in(self, db: Partition, slot: int) -> list[bytes]:
        if db not in self._slots:
            self._slots[db] = {}
            db.keyspace.set_observer(self, True)
            for key in db.data:
                self.changed(db, key)
        db.keyspace.durability.saw_everything()
        keys = self._slots[db].get(slot)
        return [] if keys is None else [key for key in list(keys) if db.find(key) is not None]

    def changed(self, db: Partition, key: bytes) -> None:
        slots = self._slots.get(db)
        if slots is not None:
            keys = slots.setdefault(key_slot(key), set())
            if key in db.data:
                keys.add(key)
            else:
                keys.discard(key)

    def emptied(self, db: Partition) -> None:
        if db.retired:
            self._slots.pop(db, None)
        elif db in self._slots:
            self._slots[db] = {}

    def swapped(self, db: Partition, other: Partition) -> None:
        self._slots.pop(db, None)
        self._slots.pop(other, None)


@final
class Cluster(Service):
    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self.node_id = os.urandom(20).hex()
        self.shard_id = os.urandom(20).hex()
        self.index = _SlotIndex()
        self._scripting = instance.service(Scripting)
        # Those that the running script has declared or touched.
        self._script_slots: set[int] = set()
        if instance.config.cluster_enabled:
            instance.set_gate(self, True, CLUSTER_RANK, nested=True)

    def admit(self, session: Session, command: Command, args: list[bytes]) -> GateVerdict:
        slots = _slots_of(command, args)
        if session.transaction is not None and is_exec(session, command):
            for queued, queued_args in session.transaction.queue:
                slots |= _slots_of(queued, queued_args)
        if session.context == IN_SCRIPT:
            refusal = self._script_refusal(command, slots)
            if refusal is not None:
                return refusal
        elif len(slots) > 1:
            return ReplyError("CROSSSLOT Keys in request don't hash to the same slot")
        elif self._scripting.current.session is None:
            self._script_slots = slots
        objection = None if command.cluster_refusal is None else command.cluster_refusal(args)
        return None if objection is None else ReplyError(objection)

    def _script_refusal(self, command: Command, slots: set[int]) -> ReplyError | None:
        if len(slots) > 1:
            return ReplyError(
                f"ERR Command '{command.name}' in script attempted to access keys "
                "that don't hash to the same slot"
            )
        flags = self._scripting.current.program.flags
        if flags & (ALLOW_CROSS_SLOT_KEYS | UNDECLARED):
            return None
        if len(self._script_slots | slots) > 1:
            return ReplyError(
                "ERR Script attempted to access keys that do not hash to the same slot"
            )
        self._script_slots |= slots
        return None


def pattern_slot(pattern: bytes) -> int | None:
    """The slot of every key that the pattern can form, if they share one."""
    fixed = pattern.partition(b"*")[0]
    return key_slot(fixed) if fixed == pattern or _hash_tag(fixed) else None
