"""The record of the commands that a server has received."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, overload

from respstore.base.words import quote
from respstore.services.faults.recorder import Tape, TapeEntry

_SHOWN_WORDS = 12
_SHOWN_BYTES = 80


class Received(NamedTuple):
    """One command. `name` is in upper case, as in "GET" or "CONFIG SET", and `args` follow it."""

    name: str
    args: tuple[bytes, ...]
    client_id: int

    def __str__(self) -> str:
        words = [
            quote(arg[:_SHOWN_BYTES]).decode() + "..." * (len(arg) > _SHOWN_BYTES)
            for arg in self.args[:_SHOWN_WORDS]
        ]
        return " ".join([self.name, *words, *["..."] * (len(self.args) > _SHOWN_WORDS)])


class CommandRecord(Sequence[Received]):
    """The newest commands, oldest first, as clients sent them but with passwords hidden."""

    def __init__(self, tape: Tape) -> None:
        self._tape = tape

    def named(self, name: str) -> list[Received]:
        """Those of one command, such as "set"."""
        return [each for each in self if each.name == name.upper()]

    def clear(self) -> None:
        self._tape.clear()

    def __len__(self) -> int:
        return len(self._tape.entries)

    def __iter__(self) -> Iterator[Received]:
        return map(_received, self._tape.entries.copy())

    @overload
    def __getitem__(self, index: int) -> Received: ...
    @overload
    def __getitem__(self, index: slice) -> list[Received]: ...
    def __getitem__(self, index: int | slice) -> Received | list[Received]:
        if isinstance(index, slice):
            return [_received(entry) for entry in list(self._tape.entries)[index]]
        return _received(self._tape.entries[index])

    def __repr__(self) -> str:
        return repr([str(each) for each in self])


def _received(entry: TapeEntry) -> Received:
    command, args, client_id, _ = entry
    words = command.name.upper().split("|")
    return Received(" ".join(words), tuple(command.redacted(args)[len(words) :]), client_id)
