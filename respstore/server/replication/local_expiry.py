"""Expires the keys that clients write to a writable replica, which its primary knows nothing of."""

from collections import defaultdict

from respstore.base.limits import TIMERS_PER_TICK
from respstore.base.wheel import Wheel
from respstore.keyspace.keyspace import Keyspace, Observer
from respstore.keyspace.partition import NO_DEADLINE, Partition


class LocalExpiry(Observer):
    def __init__(self, keyspace: Keyspace) -> None:
        self._keyspace = keyspace
        self._checks: defaultdict[Partition, Wheel[bytes]] = defaultdict(Wheel)

    def set_watching(self, on: bool) -> None:
        self._keyspace.set_observer(self, on)

    def forget(self) -> None:
        self._checks.clear()

    def changed(self, db: Partition, key: bytes) -> None:
        if not self._keyspace.execution.replaying and key in db.data:
            # Its deadline is not final until the command and store policy are done.
            self._checks[db].set(key, self._keyspace.now_ms, self._keyspace.now_ms)
        elif db in self._checks:
            self._checks[db].cancel(key)

    def tick(self) -> bool:
        now_ms = self._keyspace.now_ms
        for db, checks in self._checks.items():
            for key in checks.pop_due(now_ms, TIMERS_PER_TICK):
                deadline_ms = db.deadline_ms(key)
                if deadline_ms > now_ms:
                    checks.set(key, deadline_ms, now_ms)
                elif deadline_ms != NO_DEADLINE:
                    db.write(key)  # Unlike a read, this lookup removes what has expired.
        return any(checks.next_ms <= now_ms for checks in self._checks.values())
