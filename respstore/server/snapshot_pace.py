"""How long a snapshot may work in one turn of the event loop.

Together the running snapshots get as much time as everything else took since their last turn. A
fixed slice would let busy clients starve them: a full sync would never end, and the log would grow
faster than compaction shrinks it.
"""

from respstore.core.hooks import Service
from respstore.engine import Engine
from respstore.services.persistence.snapshot_gate import SnapshotGate, running_snapshots

_SHORTEST_TURN_SECONDS = 0.002
_LONGEST_TURN_SECONDS = 0.012


class _SnapshotTime(Service):
    """How long all of a server's snapshots have worked."""

    seconds = 0.0


class Pace:
    """The turns of one snapshot that is written while clients are served."""

    def __init__(self, engine: Engine) -> None:
        instance = engine.instance
        self._engine = engine
        self._gate = instance.service(SnapshotGate)
        self._gate.switch(True)
        self._keyspace = instance.keyspace
        self._clock = instance.clock
        self._spent = instance.service(_SnapshotTime)
        self._began_at = self._ends_at = 0.0
        self._other_seconds_before = self._other_seconds()

    def begin_turn(self, is_urgent: bool = False) -> None:
        # Replies to the requests that have just run must not wait for this turn too.
        self._engine.finish()
        earned = self._other_seconds() - self._other_seconds_before
        seconds = min(max(earned, _SHORTEST_TURN_SECONDS), _LONGEST_TURN_SECONDS)
        if self._gate.has_waiting_writes():
            # The time is better spent by the gate, whose work lets those writes go on.
            seconds = 0.0
        elif is_urgent:
            seconds = _LONGEST_TURN_SECONDS
        self._began_at = self._clock.stopwatch()
        self._ends_at = self._began_at + seconds / max(len(running_snapshots(self._keyspace)), 1)

    def is_turn_over(self) -> bool:
        return self._clock.stopwatch() > self._ends_at

    def end_turn(self) -> None:
        for service in self._engine.instance.services_with("snapshot_worked"):
            service.snapshot_worked(self._clock.stopwatch() - self._began_at)
        self._spent.seconds += self._clock.stopwatch() - self._began_at
        self._other_seconds_before = self._other_seconds()

    def _other_seconds(self) -> float:
        """A clock that stands still while any snapshot works."""
        return self._clock.stopwatch() - self._spent.seconds
