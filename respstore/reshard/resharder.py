"""Moving slots, and adding and draining shards, through setbacks and after interruptions."""

import os
import time
from collections.abc import Callable
from functools import partial
from typing import Final

from respstore.reshard.errands import (
    Address,
    Errands,
    Pause,
    ReshardError,
    SetbackError,
    call,
)
from respstore.reshard.handover import Handover, Manner, confirm
from respstore.reshard.plans import Leg, Owners, check_shard, plan_balance, plan_drain, plan_move
from respstore.reshard.survey import Survey, Surveyor
from respstore.services.cluster.move_record import COPYING, OPEN, RELEASED, SWEEPING, Move

_FIRST_PAUSE_SECONDS: Final = 0.05
_LONGEST_PAUSE_SECONDS: Final = 1.0
_CONFIRM_MS: Final = 10_000


class Progress:
    """Counts what has been done. Override the methods to show it."""

    def __init__(self) -> None:
        self.moved_slots = 0
        self.remaining_slots = 0
        # A key counts again each time that it is written while its slot is being copied.
        self.copied_keys = 0

    def advanced(self) -> None:
        """A number has changed."""

    def note(self, text: str) -> None:
        """Something other than plain progress has happened."""


class Resharder:
    """Each public method gives errands, which raise ReshardError. Any may be run again.

    All of them first finish or undo whatever an earlier run has left half done.
    """

    def __init__(
        self,
        seeds: list[Address],
        manner: Manner | None = None,
        progress: Progress | None = None,
        read_seconds: Callable[[], float] = time.monotonic,
    ) -> None:
        self.progress = progress or Progress()
        # Each shard's slots, as last seen.
        self.owners: Owners = {}
        self._manner = manner or Manner()
        self._surveyor = Surveyor(seeds)
        self._read_seconds = read_seconds

    def resume(self) -> Errands[None]:
        return self._persist(partial(self._follow, lambda owners: []))

    def move(self, slots: frozenset[int], target: str) -> Errands[None]:
        return self._persist(partial(self._follow, partial(plan_move, slots=slots, target=target)))

    def half_move(self, slots: frozenset[int], target: str) -> Errands[None]:
        """Stop where the slots' one owner answers ASK. `resume` does the rest."""

        def attempt() -> Errands[None]:
            survey = yield from self._settled_survey()
            legs = plan_move(survey.slots_by_shard(), slots, target)
            if len(legs) != 1:
                raise ReshardError(f"the slots must belong to one shard, other than {target}")
            yield from self._handover(survey, _new_move(survey, legs[0])).begin()

        return self._persist(attempt)

    def rebalance(self) -> Errands[None]:
        return self._persist(partial(self._follow, plan_balance))

    def add_shard(self, shard: str, fills: bool = True) -> Errands[None]:
        """Make a shard that Sentinel watches a member and, if it `fills`, give it its share."""
        yield from self._persist(partial(self._set_member, shard, True))
        try:
            yield from self._persist(partial(self._welcome, shard))
        except ReshardError:
            yield from self._persist(partial(self._set_member, shard, False))
            raise
        if fills:
            yield from self.rebalance()

    def drain(self, shard: str) -> Errands[None]:
        """Move all of a shard's slots to the others, and take it out of the cluster."""

        def attempt() -> Errands[None]:
            survey = yield from self._surveyor.survey()
            if shard not in survey.ledger.memberships:
                check_shard(survey.slots_by_shard(), shard)
            yield from self._follow(partial(plan_drain, source=shard))
            yield from self._set_member(shard, False)

        return self._persist(attempt)

    def _persist(self, attempt: Callable[[], Errands[None]]) -> Errands[None]:
        # When the first setback came since a slot last moved, and how many had moved by then.
        stuck_since, stuck_at = 0.0, -1
        pause_seconds = _FIRST_PAUSE_SECONDS
        told = ""
        while True:
            try:
                yield from attempt()
                return
            except SetbackError as setback:
                if stuck_at != self.progress.moved_slots:
                    stuck_since, stuck_at = self._read_seconds(), self.progress.moved_slots
                if self._read_seconds() - stuck_since >= self._manner.patience_seconds:
                    raise
                if str(setback) != told:
                    told = str(setback)
                    self.progress.note(f"Waiting: {told}")
            except ReshardError:
                yield from self._tidy_up()
                raise
            yield Pause(pause_seconds)
            pause_seconds = min(2 * pause_seconds, _LONGEST_PAUSE_SECONDS)

    def _tidy_up(self) -> Errands[None]:
        """A target that has run out of memory, say, should not be left with half of a copy."""
        try:
            yield Pause(0)
            yield from self._settled_survey()
        except ReshardError:
            pass  # The first failure is the one to report.

    def _follow(self, plan: Callable[[Owners], list[Leg]]) -> Errands[None]:
        progress = self.progress
        while True:
            survey = yield from self._settled_survey()
            self.owners = survey.slots_by_shard()
            legs = plan(self.owners)
            progress.remaining_slots = sum(len(leg.slots) for leg in legs)
            progress.advanced()
            if not legs:
                return
            batch = legs[0]._replace(slots=legs[0].slots[-self._manner.batch_slots :])
            handover = self._handover(survey, _new_move(survey, batch))
            yield from handover.begin()
            yield from handover.finish()
            progress.moved_slots += len(batch.slots)

    def _handover(self, survey: Survey, move: Move) -> Handover:
        def on_keys(count: int) -> None:
            self.progress.copied_keys += count
            self.progress.advanced()

        return Handover(survey, move, self._manner, on_keys)

    def _settled_survey(self) -> Errands[Survey]:
        """One in which no shard has a move recorded, and all agree."""
        while True:
            survey = yield from self._surveyor.survey()
            left = [(each, move) for each in survey.primaries.values() if (move := each.move())]
            if not left:
                yield from _spread(survey)
                return survey
            primary, move = min(left, key=lambda pair: _urgency(survey, pair[1]))
            verb = "Finishing" if move.stage in (RELEASED, OPEN) else "Clearing away"
            self.progress.note(f"{verb} an earlier move from {move.source} to {move.target}")
            yield from self._handover(survey, move).recover(primary)

    def _set_member(self, shard: str, is_member: bool) -> Errands[None]:
        survey = yield from self._settled_survey()
        if is_member or not survey.slots_by_shard().get(shard):
            survey.ledger.set_member(shard, is_member)
            yield from _spread(survey)
        self.owners = survey.slots_by_shard()

    def _welcome(self, shard: str) -> Errands[None]:
        survey = yield from self._surveyor.survey()
        if shard not in survey.primaries:
            raise SetbackError(f"shard {shard} has no primary that Sentinel watches")
        newcomer = survey.primaries[shard]
        others = [each for each in survey.primaries.values() if each is not newcomer]
        for first, last, claim in newcomer.ledger.runs():
            owners = {each.ledger.claims[first].owner for each in others}
            if claim.owner == shard and owners and shard not in owners:
                raise ReshardError(
                    f"shard {shard} takes slots {first}-{last} for its own. Start it afresh, "
                    "with the same `cluster-shards` as the others"
                )
        yield from _spread(survey)
        if others and not survey.slots_by_shard().get(shard):
            functions = yield from call(others[0].address, "FUNCTION", "DUMP")
            yield from call(newcomer.address, "FUNCTION", "RESTORE", functions, "REPLACE")
        yield from confirm(newcomer, _CONFIRM_MS, self._manner)


def _urgency(survey: Survey, move: Move) -> int:
    """A released move comes first, unless its target has yet to clear away another."""
    if move.stage != RELEASED:
        return 1
    at_target = survey.primary(move.target).move()
    is_blocked = at_target is not None and (at_target.id != move.id or at_target.stage == SWEEPING)
    return 2 if is_blocked else 0


def _new_move(survey: Survey, leg: Leg) -> Move:
    version = max(survey.ledger.claims[slot].version for slot in leg.slots) + 1
    return Move(os.urandom(8).hex(), COPYING, leg.source, leg.target, version, frozenset(leg.slots))


def _spread(survey: Survey) -> Errands[None]:
    """Nodes also learn from each other, but more slowly."""
    encoded = survey.ledger.encode()
    lines = set(encoded.splitlines())
    for primary in survey.primaries.values():
        if set(primary.ledger.encode().splitlines()) != lines:
            yield from call(primary.address, "OS.MOVE", "LEARN", encoded)
