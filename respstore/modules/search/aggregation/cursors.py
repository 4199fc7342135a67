"""Aggregations that are read a batch at a time."""

import secrets
from typing import final

from respstore.base.errors import OUT_OF_MEMORY, ReplyError
from respstore.core.hooks import Service
from respstore.core.instance import Instance
from respstore.core.session import Session
from respstore.modules.search.aggregation.aggregate import Aggregation
from respstore.modules.search.aggregation.rows import MOST_HELD_BYTES
from respstore.modules.search.indexing.index import Index
from respstore.resp.replies import Reply
from respstore.services.memory.memory_limit import MemoryLimit


@final
class Cursor:
    def __init__(self, number: int, aggregation: Aggregation, user: bytes) -> None:
        self.number = number
        self.aggregation = aggregation
        self.index = aggregation.run.index
        self.user = user
        self.deadline_ms = 0
        # What its stages held when it was last left open.
        self.held_bytes = 0


@final
class Cursors(Service):
    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self.info_sections = ()
        self.open: dict[int, Cursor] = {}
        self._held_bytes = 0

    def tick(self) -> bool:
        self.collect()
        return False

    def collect(self) -> int:
        """Close those that have been idle too long, or whose index has gone."""
        ended = [cursor for cursor in self.open.values() if self._has_ended(cursor)]
        for cursor in ended:
            self.close(cursor)
        return len(ended)

    def _has_ended(self, cursor: Cursor) -> bool:
        return cursor.index.is_dropped or cursor.deadline_ms < self.instance.clock.monotonic_ms()

    def close(self, cursor: Cursor) -> None:
        self._take_out(cursor)
        cursor.aggregation.discard()

    def _take_out(self, cursor: Cursor) -> None:
        del self.open[cursor.number]
        cursor.index.cursor_count -= 1
        self._count_bytes(-cursor.held_bytes)

    def _count_bytes(self, added_bytes: int) -> None:
        self._held_bytes += added_bytes
        self.instance.module_bytes += added_bytes

    def room_bytes(self) -> int:
        """How much the open cursors leave for a pipeline to hold."""
        return MOST_HELD_BYTES - self._held_bytes

    def add(self, session: Session, aggregation: Aggregation) -> Cursor:
        most = self.instance.config.search_index_cursor_limit
        self.collect()
        if aggregation.run.index.cursor_count >= most:
            raise ReplyError(f"INDEX_CURSOR_LIMIT of {most} has been reached for an index")
        number = 0
        while number == 0 or number in self.open:
            number = secrets.randbits(31)
        cursor = Cursor(number, aggregation, session.user)
        self._keep(cursor)
        return cursor

    def find(self, session: Session, index: Index, number: int) -> Cursor | None:
        """Only the user who opened a cursor finds it, and only under its own index's name.

        Finding that index checked the user's rights as they are now.
        """
        cursor = self.open.get(number)
        if cursor is None or self._has_ended(cursor):
            return None
        return cursor if cursor.index is index and cursor.user == session.user else None

    def read(self, session: Session, cursor: Cursor) -> Reply:
        """The next batch, and the cursor's number, or 0 at the end. An error also ends it."""
        self._take_out(cursor)
        aggregation = cursor.aggregation
        aggregation.run.room_bytes = self.room_bytes()
        batch = aggregation.reply(session, aggregation.request.plan.rows_per_read)
        if aggregation.pipeline.is_exhausted:
            return [batch, 0]
        self._keep(cursor)
        return [batch, cursor.number]

    def _keep(self, cursor: Cursor) -> None:
        held_bytes = cursor.aggregation.run.held_bytes
        if held_bytes > cursor.held_bytes and not self._has_room_for(held_bytes):
            cursor.aggregation.discard()
            raise ReplyError(OUT_OF_MEMORY)
        cursor.held_bytes = held_bytes
        self._count_bytes(held_bytes)
        idle_limit_ms = cursor.aggregation.request.plan.idle_limit_ms
        cursor.deadline_ms = self.instance.clock.monotonic_ms() + idle_limit_ms
        self.open[cursor.number] = cursor
        cursor.index.cursor_count += 1

    def _has_room_for(self, size: int) -> bool:
        """Reading may be the first step to making room, so a full server still allows a margin."""
        limit = self.instance.service(MemoryLimit)
        total_bytes = self._held_bytes + size
        if total_bytes <= limit.margin_bytes():
            return True
        # Eviction makes room, but must not give most of a cache over to cursors.
        maxmemory = self.instance.config.maxmemory
        return not maxmemory or (total_bytes <= maxmemory // 2 and limit.has_room_for(size))
