"""Has a write to a large value wait, briefly, for the snapshots that still need the old one.

A snapshot must take all of a value's parts before the value changes. For a collection that is one
short step, but a large bitmap or JSON document has to be copied, which would hold up every client.
So the parts are taken in slices, between which other clients are served, and only the writers of
that key wait. A write that cannot wait, such as a script's to a key that it did not declare, is
safe all the same: the parts are then taken at once.
"""

from typing import Final, final

from respstore.core.hooks import PAUSE_RANK, GateVerdict, Service
from respstore.core.instance import Instance
from respstore.core.requests import flags_of, steps_of, targets_of
from respstore.core.session import Session
from respstore.core.spec.command import Command
from respstore.core.spec.flags import MAY_REPLICATE, WRITE
from respstore.formats.rdb.snapshot_writer import SnapshotWriter
from respstore.keyspace.keyspace import Keyspace
from respstore.keyspace.partition import Partition
from respstore.keyspace.waiters import FOREVER, RUN_AGAIN, Wait

SNAPSHOT_WAIT: Final = "snapshot"

_RANK: Final[int] = PAUSE_RANK + 1
_TURN_SECONDS: Final = 0.008


def running_snapshots(keyspace: Keyspace) -> list[SnapshotWriter]:
    return [each for each in keyspace.observers if isinstance(each, SnapshotWriter)]


@final
class SnapshotGate(Service):
    """On from the start of a snapshot until a tick finds none."""

    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self.is_on = False
        # The keys that writes are waiting for, oldest first.
        self._awaited: dict[tuple[Partition, bytes], None] = {}

    def switch(self, on: bool) -> None:
        self.is_on = on
        self.instance.set_gate(self, on, _RANK, queued=False)

    def admit(self, session: Session, command: Command, args: list[bytes]) -> GateVerdict:
        if not flags_of(session, command, args) & (WRITE | MAY_REPLICATE):
            return None
        is_clear = True
        for db, step, words in steps_of(session, command, args):
            if flags_of(session, step, words) & (WRITE | MAY_REPLICATE):
                is_clear = self.is_clear(db, step, words) and is_clear
        if is_clear:
            return None
        instance = self.instance
        has_room = instance.keyspace.waiters.count < instance.config.max_waiters
        if not has_room or not session.output.link.wait_for_turn():
            return None
        instance.set_drain(self, True)
        return Wait(SNAPSHOT_WAIT, [self], FOREVER, RUN_AGAIN)

    def is_clear(self, db: Partition, command: Command, args: list[bytes]) -> bool:
        """Whether a write can run without a long copy. If not, ticks will clear its way."""
        is_clear = True
        for target, key in targets_of(db, command, args):
            if key is not None and not self._is_key_clear(target, key):
                is_clear = False
        return is_clear

    def has_waiting_writes(self) -> bool:
        return len(self._awaited) > 0

    def tick(self) -> bool:
        if self._awaited:
            self._take_turn()
        elif self.is_on and not running_snapshots(self.instance.keyspace):
            self.switch(False)
        return self.has_waiting_writes()

    def drain(self) -> None:
        """A client that waits is not read, or its hanging up would cancel a write that it sent."""
        waiters = self.instance.keyspace.waiters.queues.get(self)
        if waiters is None:
            self.instance.set_drain(self, False)
            return
        for waiter in waiters:
            self.instance.sessions[waiter.client_id].output.link.wait_for_turn()

    def _is_key_clear(self, db: Partition, key: bytes) -> bool:
        if self._awaited and (db, key) in self._awaited:
            return False
        if db.prepare_for_change(key):
            return True
        self._awaited[db, key] = None
        self.instance.host.wake_in(0)
        return False

    def _take_turn(self) -> None:
        clock = self.instance.clock
        ends_at = clock.stopwatch() + _TURN_SECONDS
        while self._awaited and clock.stopwatch() < ends_at:
            db, key = next(iter(self._awaited))
            if db.prepare_for_change(key):
                del self._awaited[db, key]
                self.instance.keyspace.waiters.signal(self)
