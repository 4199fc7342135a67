"""The steps of one move, from any stage at which it may have been left.

docs/resharding.md explains their order. Each method raises ReshardError if a step fails, after
which the ledgers say what is left to do.
"""

from collections.abc import Callable
from typing import Any, Final, NamedTuple

from respstore.base.errors import to_text
from respstore.keyspace.slot_ledger import SlotMap
from respstore.reshard.errands import Errands, SetbackError, UnconfirmedError, call
from respstore.reshard.survey import Primary, Survey
from respstore.services.cluster.move_record import COPYING, FILLED, OPEN, RELEASED, Move

# How long a shard's servers get to confirm: before a copy, during it, and while clients wait.
_ROLL_CALL_MS: Final = 2000
_CATCH_UP_MS: Final = 10_000
_WHILE_HELD_MS: Final = 4000
# Nothing else keeps a copy from outrunning the target's replicas until they are cut off.
_MOST_UNCONFIRMED_BYTES: Final = 16 << 20


class Manner(NamedTuple):
    # The most slots that change hands at once, and the most keys in a page of their copy.
    batch_slots: int = 1024
    page_keys: int = 500
    # Whether to go on without servers that Sentinel knows and that are not attached.
    excuses_absent: bool = False
    # How long to keep trying while nothing moves.
    patience_seconds: float = 60.0


class Handover:
    def __init__(
        self, survey: Survey, move: Move, manner: Manner, on_keys: Callable[[int], None]
    ) -> None:
        """`on_keys` is told of each page of the copy, with the number of keys in it."""
        self._survey = survey
        self._move = move
        self._manner = manner
        self._on_keys = on_keys

    @property
    def _source(self) -> Primary:
        return self._survey.primary(self._move.source)

    @property
    def _target(self) -> Primary:
        return self._survey.primary(self._move.target)

    def begin(self) -> Errands[None]:
        """Take a new move as far as where the source answers ASK and the target serves."""
        yield from self._copy()
        yield from self._open()

    def finish(self) -> Errands[None]:
        yield from self._own()
        yield from self._let_go()

    def recover(self, primary: Primary) -> Errands[None]:
        """Finish or undo what one of the move's two shards has recorded of it."""
        move = self._move
        if move.stage == RELEASED:
            yield from self._recover_released()
        elif move.stage == OPEN:
            yield from self._own()
        else:
            yield from self._step(primary, "ABANDON")
            if move.stage != COPYING:
                yield from self._sweep(primary)

    def _recover_released(self) -> Errands[None]:
        move = self._move
        if self._is_done_in(self._target.ledger):
            yield from self._let_go()
            return
        if self._target.move() not in (move.at(FILLED), move.at(OPEN)):
            yield from self._copy()
        yield from self._open()
        yield from self.finish()

    def _copy(self) -> Errands[None]:
        source, target, line = self._source, self._target, self._move.encode()
        # A primary that has been replaced cannot pass these, so its ledger is never acted on.
        yield from self._confirm(source, _ROLL_CALL_MS)
        yield from self._confirm(target, _ROLL_CALL_MS)
        yield from call(target.address, "OS.MOVE", "ARRIVE", line)
        yield from self._sweep(target)
        yield from call(source.address, "OS.MOVE", "DEPART", line)
        sent_keys = yield from self._copy_until_level(0)
        # The target's replicas catch up now, and not while clients are held.
        yield from self._confirm(target, _CATCH_UP_MS)
        sent_keys = yield from self._copy_until_level(sent_keys)
        yield from self._step(source, "HOLD")
        yield from self._copy_until_level(sent_keys)
        yield from self._confirm(target, _WHILE_HELD_MS)
        yield from self._step(source, "RELEASE")

    def _copy_until_level(self, sent_before: int) -> Errands[int]:
        is_level = False
        unconfirmed_bytes = 0
        while not is_level:
            if unconfirmed_bytes > _MOST_UNCONFIRMED_BYTES:
                yield from self._confirm(self._target, _CATCH_UP_MS)
                unconfirmed_bytes = 0
            reply = yield from self._step(self._source, "READ", self._manner.page_keys)
            page, is_level, sent_keys = reply
            # Even an empty page tells the target that the mover is alive.
            yield from self._step(self._target, "WRITE", page)
            unconfirmed_bytes += len(page)
            self._on_keys(sent_keys - sent_before)
            sent_before = sent_keys
        return sent_before

    def _open(self) -> Errands[None]:
        yield from self._confirm_stage(self._source, RELEASED, _WHILE_HELD_MS)
        yield from self._step(self._target, "OPEN")
        yield from self._step(self._source, "FORWARD")

    def _own(self) -> Errands[None]:
        # Other shards soon hear of the new owner, so no failover may then lead to a server whose
        # copy could still be abandoned.
        yield from self._confirm_stage(self._target, OPEN, _CATCH_UP_MS)
        yield from self._step(self._target, "OWN")

    def _let_go(self) -> Errands[None]:
        if not self._is_done_in((yield from self._confirm(self._target, _CATCH_UP_MS))):
            raise SetbackError(f"shard {self._move.target} has lost a step of the move")
        yield from self._step(self._source, "DISOWN")
        yield from self._sweep(self._source)

    def _is_done_in(self, ledger: SlotMap) -> bool:
        return all(ledger.claims[slot].version >= self._move.version for slot in self._move.slots)

    def _sweep(self, primary: Primary) -> Errands[None]:
        while not (yield from self._step(primary, "SWEEP", self._manner.page_keys)):
            pass

    def _step(self, primary: Primary, verb: str, *words: int | bytes) -> Errands[Any]:
        return call(primary.address, "OS.MOVE", verb, self._move.id, *words)

    def _confirm_stage(self, primary: Primary, stage: str, timeout_ms: int) -> Errands[None]:
        ledger = yield from self._confirm(primary, timeout_ms)
        if ledger.move != self._move.at(stage).encode():
            raise SetbackError(f"shard {primary.shard} has lost a step of the move")

    def _confirm(self, primary: Primary, timeout_ms: int) -> Errands[SlotMap]:
        return confirm(primary, timeout_ms, self._manner)


def confirm(primary: Primary, timeout_ms: int, manner: Manner) -> Errands[SlotMap]:
    """Returns the shard's ledger, which all its servers then have."""
    options = ["ATTACHED"] if manner.excuses_absent else []
    laggards, encoded = yield from call(primary.address, "OS.MOVE", "CONFIRM", timeout_ms, *options)
    if laggards:
        names = ", ".join(map(to_text, laggards))
        raise UnconfirmedError(f"shard {primary.shard} has no confirmation from {names}")
    ledger = SlotMap()
    ledger.load(encoded)
    return ledger
