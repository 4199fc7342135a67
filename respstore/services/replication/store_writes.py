"""Tells WAIT whether it is being asked about named stores, which a Redis replica never gets.

It watches commands only while such a replica is connected, and for a while after, since a broken
link usually comes back.
"""

from respstore.base.errors import ReplyError
from respstore.core.hooks import Service
from respstore.core.instance import Instance
from respstore.core.requests import targets_of
from respstore.core.session import Session
from respstore.core.spec.command import Command
from respstore.core.spec.flags import WRITE
from respstore.keyspace.keyspace import DEFAULT_STORE
from respstore.resp.replies import Reply
from respstore.services.replication.state import Replication

_WATCH_AFTER_LINK_MS = 600_000


class StoreWrites(Service):
    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self._watch_until_ms: int | None = None
        self._newest_is_to_store = False
        # Connections that have written to a store, and whether each has since sent WAIT.
        self._writers: dict[Session, bool] = {}

    def watch(self) -> None:
        instance = self.instance
        if self._watch_until_ms is None:
            self._newest_is_to_store = bool(instance.keyspace.named)
            instance.set_tap(self, True)
        self._watch_until_ms = instance.clock.monotonic_ms() + _WATCH_AFTER_LINK_MS

    def are_awaited_by(self, session: Session) -> bool:
        """Whether a store took the server's newest write, or one that this WAIT is the first for.

        The newest write counts because a pooled client may send WAIT on another connection. A WAIT
        that is repeated with no write in between asks about the same writes again.
        """
        if self._watch_until_ms is None:
            return bool(self.instance.keyspace.named)
        if session in self._writers:
            self._writers[session] = True
            return True
        return self._newest_is_to_store

    def finished(self, session: Session, command: Command, args: list[bytes], reply: Reply) -> None:
        # A script is judged by the commands that it calls.
        if command.flags & WRITE and command.group != "scripting":
            if isinstance(reply, ReplyError):
                return
            self._newest_is_to_store = _reaches_store(session, command, args)
            if self._newest_is_to_store:
                self._writers[session] = False
            elif self._writers.get(session):
                del self._writers[session]

    def disconnected(self, session: Session) -> None:
        self._writers.pop(session, None)

    def tick(self) -> bool:
        if self._watch_until_ms is None:
            return False
        instance = self.instance
        if any(not each.holds_stores() for each in instance.service(Replication).replicas.values()):
            self.watch()
        elif instance.clock.monotonic_ms() > self._watch_until_ms:
            self._watch_until_ms = None
            self._writers.clear()
            instance.set_tap(self, False)
        return False


def _reaches_store(session: Session, command: Command, args: list[bytes]) -> bool:
    position = command.signature().store_position
    if position:
        return args[position] != DEFAULT_STORE
    targets = targets_of(session.db, command, args)
    return session.db.store is not None or any(db.store is not None for db, _ in targets)
