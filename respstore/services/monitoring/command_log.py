"""A bounded list of commands that stood out, as SLOWLOG and COMMANDLOG show it."""

from collections import deque
from typing import final

from respstore.core.session import Session
from respstore.core.spec.command import Command
from respstore.core.spec.flags import SKIP_SLOWLOG
from respstore.resp.replies import Reply


@final
class CommandLog:
    def __init__(self) -> None:
        # In the form of the reply, newest first.
        self.entries: deque[list[Reply]] = deque()
        self._next_id = 0

    def add(
        self, session: Session, command: Command, args: list[bytes], figure: int, most_entries: int
    ) -> None:
        """The figure is what made the command stand out: its microseconds, or a size in bytes."""
        if command.flags & SKIP_SLOWLOG:
            return
        config = session.instance.config
        words = _shortened(
            command.redacted(args),
            config.slowlog_entry_max_argc,
            config.slowlog_entry_max_string_len,
        )
        second = session.instance.keyspace.now_ms // 1000
        self.entries.appendleft(
            [self._next_id, second, figure, words, session.address, session.name]
        )
        self._next_id += 1
        while len(self.entries) > most_entries:
            self.entries.pop()


def _shortened(args: list[bytes], most_words: int, most_bytes: int) -> list[bytes]:
    words = []
    for word in args[:most_words]:
        excess = len(word) - most_bytes
        note = b"... (%d more bytes)" % excess if excess > 0 else b""
        words.append(word[:most_bytes] + note)
    if len(args) > most_words:
        words[-1] = b"... (%d more arguments)" % (len(args) - most_words + 1)
    return words
