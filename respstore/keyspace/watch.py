"""WATCH: a partition breaks the watches on a key whenever that key changes."""

from collections.abc import Iterator
from typing import final

from respstore.base.limits import TIMERS_PER_TICK
from respstore.keyspace.breakable import Breakable
from respstore.keyspace.partition import Partition


@final
class Watch(Breakable):
    """One client's WATCH."""

    def __init__(self) -> None:
        super().__init__()
        self.keys: list[tuple[Partition, bytes]] = []

    def add(self, db: Partition, key: bytes) -> None:
        # A key that has already expired must not break the watch by being removed later.
        db.find(key)
        watches = db.watches.setdefault(key, set())
        if self not in watches:
            watches.add(self)
            self.keys.append((db, key))

    def holds(self) -> bool:
        for db, key in self.keys:
            db.find(key)
        return not self.broken

    def end(self) -> None:
        if len(self.keys) > TIMERS_PER_TICK:
            self.keys[0][0].keyspace.chores.start(self._leave_in_steps())
        else:
            self._leave_some()

    def _leave_in_steps(self) -> Iterator[bool]:
        while self.keys:
            self._leave_some()
            yield True

    def _leave_some(self) -> None:
        for _ in range(min(len(self.keys), TIMERS_PER_TICK)):
            db, key = self.keys.pop()
            db.watches[key].remove(self)
            if not db.watches[key]:
                del db.watches[key]
