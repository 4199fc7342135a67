"""The exports under way. Each reads one store as it was at an instant, over many commands."""

from typing import Final, final

from respstore.core.hooks import Service
from respstore.core.instance import Instance
from respstore.core.session import Session
from respstore.keyspace.frozen_table import FrozenTable
from respstore.keyspace.keyspace import Observer
from respstore.keyspace.partition import Partition
from respstore.values.base import copy_value

# An export keeps the old value of each entry that changes, so a forgotten one must not last.
_LONGEST_PAUSE_MS: Final = 600_000


@final
class Export(Observer):
    def __init__(self, db: Partition, name: bytes) -> None:
        self.entries = FrozenTable(db.data)
        # The store's name as the request gave it, and what the next request must give as cursor.
        self.name = name
        self.cursor = 0
        self.last_used_ms = 0

    def will_change(self, db: Partition, key: bytes) -> None:
        if db.data is self.entries.table:
            entry = self.entries.keep(key)
            if entry is not None:
                entry.value = copy_value(entry.value)


@final
class Exports(Service):
    """A connection has one export at most."""

    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self._by_session: dict[Session, Export] = {}
        self._last_cursor = 0

    def begin(self, session: Session, db: Partition, name: bytes) -> Export:
        self.end(session)
        export = self._by_session[session] = Export(db, name)
        self.instance.keyspace.set_observer(export, True)
        return export

    def find(self, session: Session, name: bytes, cursor: int) -> Export | None:
        export = self._by_session.get(session)
        is_meant = export is not None and export.name == name and export.cursor == cursor
        return export if is_meant else None

    def next_cursor(self, session: Session, export: Export) -> int:
        """Call it after each page. It is 0 after the last, which ends the export.

        No cursor is given twice, so a request that is sent again fails instead of skipping a page.
        """
        if not export.entries.unread:
            self.end(session)
            return 0
        self._last_cursor += 1
        export.cursor = self._last_cursor
        export.last_used_ms = self.instance.clock.monotonic_ms()
        return export.cursor

    def end(self, session: Session) -> None:
        export = self._by_session.pop(session, None)
        if export is not None:
            self.instance.keyspace.set_observer(export, False)
            export.entries.close()

    def reset_session(self, session: Session) -> None:
        self.end(session)

    def tick(self) -> bool:
        if self._by_session:
            oldest_ms = self.instance.clock.monotonic_ms() - _LONGEST_PAUSE_MS
            for session, export in list(self._by_session.items()):
                if export.last_used_ms < oldest_ms:
                    self.end(session)
        return False
