"""The record of refused logins and requests, as ACL LOG shows it."""

from collections import Counter, deque
from itertools import islice
from typing import Final, final

from respstore.core.session import IN_SCRIPT, IN_TRANSACTION, Session
from respstore.resp.replies import Reply
from respstore.services.clients.client_list import describe_client

# A repeat is added to an entry that is this recent and this near the top.
_GROUPING_MS: Final = 60_000
_GROUPING_ENTRIES: Final = 10
_LONGEST_SUBJECT_BYTES: Final = 16 * 1024


@final
class _Entry:
    def __init__(self, number: int, event: dict[str, Reply], now_ms: int) -> None:
        self.number = number
        self.event = event
        self.count = 0
        self.client = b""
        self.created_ms = now_ms
        self.updated_ms = now_ms


@final
class DenialLog:
    def __init__(self) -> None:
        self.counts_by_reason: Counter[str] = Counter()
        # Newest first.
        self._entries: deque[_Entry] = deque()
        self._next_number = 0

    def add(self, session: Session, reason: str, subject: bytes, user_name: bytes) -> None:
        self.counts_by_reason[reason] += 1
        now_ms = session.instance.keyspace.now_ms
        event: dict[str, Reply] = {
            "reason": reason,
            "context": _context(session),
            "object": subject[:_LONGEST_SUBJECT_BYTES],
            "username": user_name[:_LONGEST_SUBJECT_BYTES],
        }
        entry = self._take_entry(event, now_ms)
        entry.count += 1
        entry.client = describe_client(session)
        entry.updated_ms = now_ms
        self._entries.appendleft(entry)
        while len(self._entries) > session.instance.config.acllog_max_len:
            self._entries.pop()

    def clear(self) -> None:
        self._entries.clear()

    def newest(self, count: int, now_ms: int) -> list[dict[str, Reply]]:
        if not self._entries:
            return []
        return [
            {
                "count": entry.count,
                **entry.event,
                "age-seconds": (now_ms - entry.updated_ms) / 1000,
                "client-info": entry.client,
                "entry-id": entry.number,
                "timestamp-created": entry.created_ms,
                "timestamp-last-updated": entry.updated_ms,
            }
            for entry in islice(self._entries, count)
        ]

    def _take_entry(self, event: dict[str, Reply], now_ms: int) -> _Entry:
        for entry in islice(self._entries, _GROUPING_ENTRIES):
            if entry.event == event and abs(now_ms - entry.updated_ms) <= _GROUPING_MS:
                self._entries.remove(entry)
                return entry
        self._next_number += 1
        return _Entry(self._next_number - 1, event, now_ms)


def _context(session: Session) -> str:
    if session.context == IN_SCRIPT:
        return "lua"
    is_in_transaction = session.context == IN_TRANSACTION or session.transaction is not None
    return "multi" if is_in_transaction else "toplevel"
