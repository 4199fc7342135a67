"""Notes each command as it arrives, for `Server.commands` and TEST.COMMANDS."""

from collections import deque
from typing import Final, TypeAlias, final

from respstore.core.hooks import GateVerdict, Service
from respstore.core.instance import Instance
from respstore.core.session import Session
from respstore.core.spec.command import Command
from respstore.core.spec.flags import GREETING

MOST_COMMANDS: Final = 10_000
MOST_BYTES: Final = 64 << 20
_BYTES_AROUND_A_WORD: Final = 40

# The command, the request, the client's id, and the bytes that the request takes.
TapeEntry: TypeAlias = tuple[Command, list[bytes], int, int]


@final
class Tape:
    """The newest requests, oldest first. It lasts through a server's restarts."""

    def __init__(self) -> None:
        self.entries: deque[TapeEntry] = deque()
        # The number of the newest entry. Clearing does not start the numbers again.
        self.last_number = 0
        self._held_bytes = 0

    def clear(self) -> None:
        self.entries = deque()
        self._held_bytes = 0

    def add(self, command: Command, args: list[bytes], client_id: int) -> None:
        size = 0
        for arg in args:
            size += len(arg) + _BYTES_AROUND_A_WORD
        self._held_bytes += size
        entries = self.entries
        while entries and (len(entries) >= MOST_COMMANDS or self._held_bytes > MOST_BYTES):
            self._held_bytes -= entries.popleft()[3]
        self.last_number += 1
        entries.append((command, args, client_id, size))


@final
class Recorder(Service):
    """The first gate, so that it sees the commands that the others refuse."""

    def __init__(self, instance: Instance, tape: Tape) -> None:
        super().__init__(instance)
        self.tape = tape
        instance.provide(Recorder, self)
        instance.set_gate(self, True, 0)

    def admit(self, session: Session, command: Command, args: list[bytes]) -> GateVerdict:
        if session.waiter is None and not session.is_onlooker and not command.flags & GREETING:
            self.tape.add(command, args, session.id)
        return None
