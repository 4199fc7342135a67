"""Tells the primary how much of its stream this replica has applied, and how much it has synced."""

from collections import deque

from respstore.base.numbers import format_int
from respstore.core.session import Session
from respstore.resp.writer import encode_request
from respstore.services.persistence.saving import Saving
from respstore.services.replication.confirmations import newest_batch
from respstore.services.replication.state import Replication


class Progress:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._history = session.instance.service(Replication).history
        self._saving = session.instance.service(Saving)
        self._durability = session.instance.keyspace.durability
        # For each batch of the log that is not known to be synced, the offset at which it ends.
        self._unsynced: deque[tuple[int, int]] = deque()
        self._synced_offset = -1
        self._asked_offset = -1
        self.is_asked = True

    def applied(self) -> None:
        batch = newest_batch(self._durability)
        if self._unsynced and self._unsynced[-1][0] == batch:
            self._unsynced.pop()
        self._unsynced.append((batch, self._history.offset))
        if self.is_asked:
            self.is_asked = False
            self._asked_offset = self._history.offset
            self.report()

    def report_if_awaited(self) -> None:
        """The last question may have come from WAITAOF, which wants to hear of the sync too."""
        if self._synced_offset < self._asked_offset and self._note_syncs():
            self.report()

    def report(self) -> None:
        self._note_syncs()
        words = [b"REPLCONF", b"ACK", format_int(self._history.offset)]
        if self._synced_offset >= 0:
            words += [b"FACK", format_int(self._synced_offset)]
        config = self._session.instance.config
        if self._durability.failure is not None and config.replica_ignore_disk_write_errors:
            self._session.output.link.send(encode_request(words))
        else:
            # Like any reply, it waits until the log has what it tells of.
            self._session.push_bytes(encode_request(words))

    def _note_syncs(self) -> bool:
        synced_batch = self._saving.synced_batch()
        if synced_batch is None:
            # Should the log be turned on, it starts with all that is in memory.
            self._unsynced = deque([(0, self._history.offset)])
            return False
        before = self._synced_offset
        while self._unsynced and self._unsynced[0][0] <= synced_batch:
            self._synced_offset = self._unsynced.popleft()[1]
        return self._synced_offset > before
