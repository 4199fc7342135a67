"""Finds out how a script uses each global that it names.

Most globals are only read, and most of the tables among them are only indexed, as in `KEYS[1]` or
`math.floor`. A script that only indexes a table can neither change it nor keep it.
"""

from typing import Final

from mypy_extensions import i64

from respstore.lua.bytecode import (
    GETGLOBAL,
    GETTABLE,
    LENGTH,
    SETGLOBAL,
    Function,
    opcode_of,
    operand_a,
    operand_b,
    wide_operand,
)

# Each use allows more than the one before.
INDEXED: Final = 0
READ: Final = 1
ASSIGNED: Final = 2

LISTS: Final = (b"KEYS", b"ARGV")
# Through these a script can reach a global without naming it.
_INDIRECT: Final = (b"_G", b"load", b"loadstring")


def global_uses(main: Function) -> dict[bytes, int]:
    """For each global, the most that the script does with it."""
    uses: dict[bytes, int] = {}
    _note_uses(main, uses)
    return uses


def only_indexes_lists(uses: dict[bytes, int]) -> bool:
    """Whether KEYS and ARGV stay as they are, so that all runs can also share the two tables."""
    is_direct = not any(name in uses for name in _INDIRECT)
    return is_direct and all(uses.get(name, INDEXED) == INDEXED for name in LISTS)


def _note_uses(function: Function, uses: dict[bytes, int]) -> None:
    constants = function.constants()
    for start, end in function.steps():
        instruction = function.instruction(start)
        if opcode_of(instruction) == SETGLOBAL:
            use = ASSIGNED
        elif opcode_of(instruction) == GETGLOBAL:
            use = INDEXED if _uses_up(function.instruction(end), operand_a(instruction)) else READ
        else:
            continue
        name = constants[wide_operand(instruction)]
        assert isinstance(name, bytes)
        uses[name] = max(use, uses.get(name, INDEXED))
    for child in function.children:
        _note_uses(child, uses)


def _uses_up(instruction: i64, register: i64) -> bool:
    """Whether it replaces the table in a register with one of its items, or with its length."""
    opcode = opcode_of(instruction)
    is_read = opcode == GETTABLE or opcode == LENGTH
    return is_read and operand_a(instruction) == register and operand_b(instruction) == register
