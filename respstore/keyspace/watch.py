"""WATCH: a partition breaks the watches on a key whenever that key changes."""

from typing import final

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
        for db, key in self.keys:
            db.watches[key].remove(self)
            if not db.watches[key]:
                del db.watches[key]
