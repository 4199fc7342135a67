"""What clients' buffers take: for INFO, for `maxmemory`, and for `maxmemory-clients`.

Counting visits every client, so it happens only if a limit or a reader needs it: once a tick, and
whenever enough output has been made that `maxmemory-clients` may be broken. The few clients that
held much at that count can be recounted at any time, so a buffer that has been drained never causes
an eviction.
"""

from typing import Final, final

from respstore.core.hooks import Service
from respstore.core.instance import Instance
from respstore.core.output_limits import NO_LIMIT
from respstore.core.session import REPLICA, Session
from respstore.services.clients.client_list import input_bytes, memory_bytes

# Less than this is a request or a reply in passing, which is no reason to evict a key.
_BACKLOG_BYTES: Final = 16 * 1024


@final
class ClientMemory(Service):
    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self.normal_bytes = 0
        self.replica_bytes = 0
        self.largest_input_bytes = 0
        self.largest_output_bytes = 0
        # The part of `normal_bytes` that counts as used memory. A replica's buffers never do, as
        # each eviction would add to them.
        self.backlog_bytes = 0
        self._backlogged: list[Session] = []
        self._is_counted = False

    def refresh(self) -> None:
        if self._is_counted:
            self.recount_backlogs()
        else:
            self._count()

    def recount_backlogs(self) -> None:
        if self._backlogged:
            self.normal_bytes -= self.backlog_bytes
            clients, self._backlogged = self._backlogged, []
            self.backlog_bytes = 0
            for client in clients:
                self._note_backlog(client, 0 if client.closed else memory_bytes(client))
            self.normal_bytes += self.backlog_bytes

    def tick(self) -> bool:
        self._is_counted = False
        if self.instance.output_limits.all_clients_bytes != NO_LIMIT:
            self.output_grew()
        elif self.instance.config.maxmemory:
            self._count()
        else:
            self.recount_backlogs()
        return False

    def output_grew(self) -> None:
        limits = self.instance.output_limits
        limit_bytes = int(limits.all_clients_bytes)
        self._count()
        if self.normal_bytes > limit_bytes:
            self._drop_largest(self.normal_bytes - limit_bytes)
            self._count()
        # Near the limit it may be overstepped by a quarter, or every reply would cause a count.
        limits.uncounted_bytes = max(limit_bytes - self.normal_bytes, limit_bytes // 4)

    def reset_stats(self) -> None:
        self.instance.output_limits.evicted_clients = 0

    def _count(self) -> None:
        self._is_counted = True
        self._backlogged = []
        self.normal_bytes = self.replica_bytes = self.backlog_bytes = 0
        self.largest_input_bytes = self.largest_output_bytes = 0
        for client in self.instance.sessions.values():
            if client.output.is_discarded:
                continue
            unread_bytes, unsent_bytes = input_bytes(client), client.output.pending_bytes()
            if client.role == REPLICA:
                self.replica_bytes += unread_bytes + unsent_bytes
                continue
            self.normal_bytes += unread_bytes + unsent_bytes
            self.largest_input_bytes = max(self.largest_input_bytes, unread_bytes)
            self.largest_output_bytes = max(self.largest_output_bytes, unsent_bytes)
            self._note_backlog(client, unread_bytes + unsent_bytes)

    def _note_backlog(self, client: Session, size: int) -> None:
        if size >= _BACKLOG_BYTES:
            self._backlogged.append(client)
            self.backlog_bytes += size

    def _drop_largest(self, excess_bytes: int) -> None:
        clients = [
            each
            for each in self.instance.sessions.values()
            if each.is_evictable() and not each.output.is_discarded
        ]
        for client in sorted(clients, key=memory_bytes, reverse=True):
            size = memory_bytes(client)
            if excess_bytes <= 0 or not size:
                return
            excess_bytes -= size
            client.evict()
