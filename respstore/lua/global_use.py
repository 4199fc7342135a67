"""Finds the scripts that only read their globals, which is most of them.

Such a script needs no guard against assigning one. It also cannot tell, or keep, the tables KEYS
and ARGV, so the same two tables can serve all of its runs.
"""

from typing import Final

from mypy_extensions import i64

from respstore.lua.bytecode import (
    GETGLOBAL,
    GETTABLE,
    LENGTH,
    SETGLOBAL,
    Function,
    is_followed_by_data,
    opcode_of,
    operand_a,
    operand_b,
    wide_operand,
)

_LISTS: Final = (b"KEYS", b"ARGV")
# Through these a script can reach a global without naming it.
_INDIRECT: Final = (b"_G", b"load", b"loadstring")


def only_reads_globals(function: Function) -> bool:
    names = function.constant_texts()
    index: i64 = 0
    while index < function.instruction_count:
        instruction = function.instruction(index)
        index += 2 if is_followed_by_data(instruction) else 1
        if opcode_of(instruction) == SETGLOBAL:
            return False
        if opcode_of(instruction) == GETGLOBAL:
            name = names[wide_operand(instruction)]
            if name in _INDIRECT:
                return False
            if name in _LISTS and not _uses_up(function.instruction(index), operand_a(instruction)):
                return False
    return all(only_reads_globals(child) for child in function.children)


def _uses_up(instruction: i64, register: i64) -> bool:
    """Whether it replaces the table in a register with one of its items, or with its length."""
    opcode = opcode_of(instruction)
    is_read = opcode == GETTABLE or opcode == LENGTH
    return is_read and operand_a(instruction) == register and operand_b(instruction) == register
