"""Usage lines, from which arity, binding, key positions and documentation derive.

    SET key:set value [NX|XX] [GET] [EX seconds:int|PX milliseconds:int|KEEPTTL]
    MSET (key:overwrite value)...
    LMPOP numkeys:int key:pop... (LEFT|RIGHT) [COUNT count:int]

A word that starts with a lower-case letter is a value, with its kind after a colon: `int`, `float`,
`time` (Unix time), `pattern`, `store`, one of the key kinds in `keys.py`, or by default a string.
Any other word is a token. Brackets mark what is optional, parentheses group, a bar separates
choices, and `...` repeats what it follows once or more.
"""

import re
from typing import Final, final

TOKEN: Final = "token"
SEQUENCE: Final = "sequence"
CHOICE: Final = "choice"

_PIECE: Final = re.compile(r"\.\.\.|[][()|]|(?:[^][()|\s.]|\.(?!\.\.))+")


@final
class UsagePart:
    """A token, a value, a sequence of parts, or a choice between parts."""

    def __init__(self, kind: str, name: str, parts: "list[UsagePart]") -> None:
        self.kind = kind
        self.name = name
        self.parts = parts
        self.optional = False
        self.repeated = False

    def least_words(self) -> int:
        return 0 if self.optional else self.least_words_if_given()

    def least_words_if_given(self) -> int:
        if not self.parts:
            return 1
        counts = [part.least_words() for part in self.parts]
        return min(counts) if self.kind == CHOICE else sum(counts)

    def has_fixed_width(self) -> bool:
        if self.optional or self.repeated:
            return False
        if self.kind == CHOICE and len({part.least_words() for part in self.parts}) > 1:
            return False
        return all([part.has_fixed_width() for part in self.parts])


def parse_usage(arguments: str) -> list[UsagePart]:
    """The parts of a usage line, given without the command's name."""
    pieces: list[str] = _PIECE.findall(arguments)
    pieces.reverse()
    parts = _read_sequence(pieces)
    if pieces:
        raise ValueError(f"unexpected {pieces[-1]!r} in usage {arguments!r}")
    return parts


def _read_sequence(pieces: list[str]) -> list[UsagePart]:
    parts: list[UsagePart] = []
    while pieces and pieces[-1] not in ("]", ")", "|"):
        piece = pieces.pop()
        if piece == "...":
            parts[-1].repeated = True
        elif piece in ("[", "("):
            parts.append(_read_group(pieces))
            parts[-1].optional = parts[-1].optional or piece == "["
        elif piece[0].islower():
            name, _, kind = piece.partition(":")
            parts.append(UsagePart(kind or "string", name, []))
        else:
            parts.append(UsagePart(TOKEN, piece, []))
    return parts


def _read_group(pieces: list[str]) -> UsagePart:
    choices: list[UsagePart] = []
    while True:
        parts = _read_sequence(pieces)
        choices.append(parts[0] if len(parts) == 1 else UsagePart(SEQUENCE, "", parts))
        if pieces.pop() != "|":
            return choices[0] if len(choices) == 1 else UsagePart(CHOICE, "", choices)
