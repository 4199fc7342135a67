"""Holds the clients of the slots that are being handed over. It is on for those moments only."""

from typing import Final, final

from respstore.base.errors import ReplyError
from respstore.core.hooks import CLUSTER_RANK, GateVerdict, Service
from respstore.core.instance import Instance
from respstore.core.requests import steps_of
from respstore.core.session import Session
from respstore.core.spec.command import Command
from respstore.core.spec.flags import NAMES_LOCK
from respstore.keyspace.waiters import Wait
from respstore.services.cluster.move_stream import lock_slot
from respstore.services.cluster.routing import slots_of

NO_SLOTS: Final[frozenset[int]] = frozenset()

# Longer than a source holds clients for a mover that has fallen silent.
_LONGEST_WAIT_MS: Final = 8000
_STILL_MOVING: Final = "TRYAGAIN The slot is being moved"


@final
class MoveGate(Service):
    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self._slots = NO_SLOTS

    def hold(self, slots: frozenset[int]) -> None:
        """Hold these slots, and no others."""
        if slots != self._slots:
            self._slots = slots
            self.instance.set_gate(self, bool(slots), CLUSTER_RANK + 1, queued=False, nested=True)
            self.instance.keyspace.waiters.signal(self)

    def admit(self, session: Session, command: Command, args: list[bytes]) -> GateVerdict:
        slots = slots_of(session, command, args)
        for _, step, words in steps_of(session, command, args):
            if step.flags & NAMES_LOCK:
                lock = self.instance.keyspace.locks.find(words[1], session.user)
                if lock is not None:
                    slots.add(lock_slot(lock))
        if self._slots.isdisjoint(slots):
            return None
        return Wait("move", [self], _LONGEST_WAIT_MS, ReplyError(_STILL_MOVING))
