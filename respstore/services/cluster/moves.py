"""One shard's part in a move of slots. docs/resharding.md has the steps, and why they are safe.

The mover is a client, and may die, be slow, or have a rival. So each step names its move, and is
refused unless the ledger has that move at the stage which the step follows. What is only in memory,
the copy and the hold on clients, belongs to the mover's connection and ends with it.
"""

from collections.abc import Iterator
from typing import Final

from respstore.base.errors import ReplyError
from respstore.base.limits import SHARE_SECONDS
from respstore.core.hooks import Service
from respstore.core.instance import Instance
from respstore.core.session import Session
from respstore.keyspace.slot_ledger import IMPORTING, MIGRATING, STABLE, Claim
from respstore.services.cluster.move_gate import NO_SLOTS, MoveGate
from respstore.services.cluster.move_record import (
    COPYING,
    FILLED,
    FILLING,
    OPEN,
    RELEASED,
    SWEEPING,
    Move,
    decode_move,
    ranges_of,
)
from respstore.services.cluster.move_source import Outflow
from respstore.services.cluster.move_stream import locks_in
from respstore.services.cluster.move_target import Inflow, sweep
from respstore.services.cluster.slots import key_slot
from respstore.services.cluster.state import Cluster

# How long a mover may be silent before its copy is given up: while clients are held, and otherwise.
_HELD_SILENCE_MS: Final = 5000
_SILENCE_MS: Final = 30_000
# The target may take this long to load a large value, while the source hears nothing.
_BYTES_LOADED_PER_MS: Final = 2000

_OVERTAKEN: Final = "TRYAGAIN the move is not at the stage that this step follows"
_BROKEN: Final = "TRYAGAIN the copy was interrupted"


class Moves(Service):
    """Only a primary that is serving may be asked to change anything."""

    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self._ledger = instance.keyspace.ledger
        self._line = b""
        self._move: Move | None = None
        self._mover: Session | None = None
        self._heard_ms = 0
        self._outflow: Outflow | None = None
        self._inflow: Inflow | None = None
        self._sweep: Iterator[int] | None = None
        self._held_bytes = 0
        if instance.config.cluster_shard:
            self._cluster = instance.service(Cluster)
            self._gate = instance.service(MoveGate)
            self._cluster.listeners.append(self._cluster_changed)

    def current(self) -> Move | None:
        if self._ledger.move != self._line:
            self._line = self._ledger.move
            self._move = decode_move(self._line) if self._line else None
        return self._move

    # On the source

    def depart(self, mover: Session, move: Move) -> None:
        """Begin the copy. A released move can be copied again, if the target has lost it."""
        present = self.current()
        if present != move.at(RELEASED):
            if present is not None or move.source != self._cluster.shard_name:
                raise ReplyError(_OVERTAKEN)
            for claim in self._claims_of(move):
                if claim.owner != move.source or claim.version >= move.version:
                    raise ReplyError(_OVERTAKEN)
        self._take_over(mover)
        self._record(present or move.at(COPYING))
        self._outflow = Outflow(self.instance.keyspace, move.slots)

    def read(self, mover: Session, move_id: str, most_keys: int) -> tuple[bytes, bool, int]:
        outflow = self._outflow_of(mover, move_id)
        page, is_level = outflow.read(most_keys)
        self._held_bytes += len(page) if outflow.is_held else 0
        return page, is_level, outflow.sent_keys

    def hold(self, mover: Session, move_id: str) -> None:
        self._outflow_of(mover, move_id).is_held = True
        self._switch_gate()

    def release(self, mover: Session, move_id: str) -> None:
        if not self._outflow_of(mover, move_id).has_ended():
            raise ReplyError(_BROKEN)
        move = self._find(move_id, COPYING, RELEASED)
        self._record(move.at(RELEASED))
        self._end_copy()

    def forward(self, move_id: str) -> None:
        move = self._find(move_id, RELEASED)
        self._restate(move, MIGRATING, move.target)
        # A transaction may extend a lock without naming its store, and so without being sent on.
        for lock in locks_in(self.instance.keyspace, move.slots):
            self.instance.keyspace.locks.release(lock)
        self._switch_gate()

    def disown(self, mover: Session, move_id: str) -> None:
        move = self._find(move_id, RELEASED)
        self._take_over(mover)
        self._hand_to_target(move)
        self._record(move.at(SWEEPING))

    # On the target

    def arrive(self, mover: Session, move: Move) -> None:
        """Get ready for the copy. `sweep` must then run to its end before any `write`."""
        if self.current() not in (None, move.at(FILLING), move.at(FILLED)):
            raise ReplyError(_OVERTAKEN)
        if move.target != self._cluster.shard_name:
            raise ReplyError(_OVERTAKEN)
        self._check_is_coming(move)
        self._take_over(mover)
        self._record(move.at(FILLING))

    def write(self, mover: Session, move_id: str, page: bytes) -> None:
        move = self._find(move_id, FILLING)
        inflow = self._inflow
        if mover is not self._mover or inflow is None or not inflow.is_sound:
            raise ReplyError(_BROKEN)
        self._heard_ms = self.instance.clock.monotonic_ms()
        try:
            inflow.write(page)
        except ReplyError:
            self._end_copy()
            raise
        if inflow.has_ended:
            self._record(move.at(FILLED))
            self._end_copy()

    def open(self, move_id: str) -> None:
        move = self._find(move_id, FILLED, OPEN)
        if move.stage == FILLED:
            self._check_is_coming(move)
            self.instance.keyspace.locks.tokens.use_reserve()
            self._restate(move, IMPORTING, move.source)
            self._record(move.at(OPEN))

    def own(self, move_id: str) -> None:
        self._hand_to_target(self._find(move_id, OPEN))
        self._record(None)

    # On either

    def abandon(self, mover: Session, move_id: str) -> None:
        move = self._find(move_id, COPYING, FILLING, FILLED, SWEEPING)
        self._take_over(mover)
        self._record(None if move.stage == COPYING else move.at(SWEEPING))

    def sweep(self, mover: Session, move_id: str, most_keys: int) -> bool:
        """Remove some of this shard's copy of the slots. True once none is left."""
        move = self._find(move_id, FILLING, SWEEPING)
        if mover is not self._mover or self._inflow is not None:
            raise ReplyError(_BROKEN)
        clock = self.instance.clock
        self._heard_ms = clock.monotonic_ms()
        ends_at = clock.stopwatch() + SHARE_SECONDS
        self._sweep = self._sweep or sweep(self.instance, move.slots)
        for removed in self._sweep:
            most_keys -= removed
            if most_keys <= 0 or clock.stopwatch() > ends_at:
                return False
        if move.stage == FILLING:
            self._inflow = Inflow(self.instance, move.slots)
        else:
            self._record(None)
            self._end_copy()
        return True

    # Service

    def reset_session(self, session: Session) -> None:
        if session is self._mover:
            self._end_copy()

    def tick(self) -> bool:
        if self._mover is not None:
            is_held = self._outflow is not None and self._outflow.is_held
            limit_ms = _HELD_SILENCE_MS if is_held else _SILENCE_MS
            limit_ms += self._held_bytes // _BYTES_LOADED_PER_MS
            if self.instance.clock.monotonic_ms() - self._heard_ms > limit_ms:
                self._end_copy()
        return False

    def _cluster_changed(self) -> None:
        if self.instance.config.replicaof is not None:
            self._end_copy()
        self._switch_gate()

    # The ledger

    def _find(self, move_id: str, *stages: str) -> Move:
        move = self.current()
        if move is None or move.id != move_id or move.stage not in stages:
            raise ReplyError(_OVERTAKEN)
        return move

    def _record(self, move: Move | None) -> None:
        self._cluster.begin_ledger()
        self._ledger.set_move(b"" if move is None else move.encode())
        self._switch_gate()

    def _claims_of(self, move: Move) -> set[Claim]:
        claims = self._cluster.slot_map().claims
        return {claims[slot] for slot in move.slots}

    def _check_is_coming(self, move: Move) -> None:
        """A slow mover must not bring slots that have since come here, or gone further."""
        for claim in self._claims_of(move):
            if claim.owner == move.target or claim.version >= move.version:
                raise ReplyError(_OVERTAKEN)

    def _older_claims(self, move: Move) -> list[tuple[int, int, Claim]]:
        """The move's slots, but for those of which this shard has learned something newer."""
        claims = self._ledger.claims
        slots_by_claim: dict[Claim, list[int]] = {}
        for slot in move.slots:
            if claims[slot].version < move.version:
                slots_by_claim.setdefault(claims[slot], []).append(slot)
        groups = slots_by_claim.items()
        return [(first, last, claim) for claim, slots in groups for first, last in ranges_of(slots)]

    def _restate(self, move: Move, state: str, peer: str) -> None:
        for first, last, claim in self._older_claims(move):
            self._ledger.assign(first, last, Claim(claim.owner, claim.version, state, peer))

    def _hand_to_target(self, move: Move) -> None:
        for first, last, _ in self._older_claims(move):
            self._ledger.assign(first, last, Claim(move.target, move.version))

    # What is only in memory

    def _take_over(self, mover: Session) -> None:
        if self._mover not in (None, mover):
            raise ReplyError("TRYAGAIN another command is moving slots of this shard")
        self._end_copy()
        self._mover = mover
        self._heard_ms = self.instance.clock.monotonic_ms()

    def _outflow_of(self, mover: Session, move_id: str) -> Outflow:
        self._find(move_id, COPYING, RELEASED)
        outflow = self._outflow
        if mover is not self._mover or outflow is None or not outflow.is_sound:
            raise ReplyError(_BROKEN)
        self._heard_ms = self.instance.clock.monotonic_ms()
        return outflow

    def _end_copy(self) -> None:
        for flow in (self._outflow, self._inflow):
            if flow is not None:
                flow.close()
        self._mover = self._outflow = self._inflow = self._sweep = None
        self._held_bytes = 0
        self._switch_gate()

    def _switch_gate(self) -> None:
        move = self.current()
        if move is None:
            self._gate.hold(NO_SLOTS)
            self._ledger.is_stray = None
            return
        is_held = self._outflow is not None and self._outflow.is_held
        is_stray = move.stage in (FILLING, FILLED, SWEEPING)
        if move.stage == RELEASED:
            # Once the slots are forwarded, routing answers their clients before the gate is asked.
            is_stray = self._ledger.claims[min(move.slots)].state != STABLE
            is_held = not is_stray
        self._gate.hold(move.slots if is_held else NO_SLOTS)
        self._ledger.is_stray = (lambda key: key_slot(key) in move.slots) if is_stray else None
