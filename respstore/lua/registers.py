"""Follows a function's instructions in order, to learn the callee and the arguments of its calls.

Lua puts those in consecutive registers just before a call, so no loop can come between. But `and`
and `or` jump, and an instruction that may have been jumped over proves nothing. Of variables, only
those that are never assigned again are followed.
"""

from typing import Final, final

from respstore.lua.bytecode import (
    FIRST_CONSTANT,
    GETGLOBAL,
    GETTABLE,
    GETUPVAL,
    JUMP,
    LOADK,
    MOVE,
    Constant,
    Function,
    jump_distance,
    opcode_of,
    operand_a,
    operand_b,
    operand_c,
    sets_register,
    wide_operand,
)
from respstore.lua.fixed_locals import CALLERS, unassigned_locals
from respstore.lua.global_use import LISTS
from respstore.lua.tokens import command_word

# The kinds of content, and what the text of each is
UNKNOWN: Final = 0
CONSTANT: Final = 1  # the constant, as the argument of a command
GLOBAL: Final = 2  # its name
CALLER: Final = 3  # the name of the function in the `redis` table that runs a command
ITEM: Final = 4  # KEYS or ARGV

_LARGEST_INDEX: Final = 1000


@final
class Content:
    """What a register is known to hold."""

    def __init__(self, kind: int, text: bytes = b"", index: int = 0) -> None:
        self.kind = kind
        self.text = text
        self.index = index  # of an ITEM, from 1


_NOTHING: Final = Content(UNKNOWN)


@final
class Registers:
    """For each instruction in turn, call `arrive_at`, ask about the registers, and call `run`."""

    def __init__(self, function: Function, upvalues: list[Content], lists_stay: bool) -> None:
        self.constants = function.constants()
        self._function = function
        self._upvalues = upvalues
        self._lists_stay = lists_stay
        # A stack of registers, each with its content and the instruction that set it.
        self._known: list[tuple[int, Content, int]] = []
        self._first_jump_to: dict[int, int] = {}
        self._variables: dict[int, Content] = {}
        self._declared_at: dict[int, list[int]] = {}
        for register, first in unassigned_locals(function).items():
            self._declared_at.setdefault(first, []).append(register)

    def content(self, register: int) -> Content:
        for each, content, _ in reversed(self._known):
            if each == register:
                return content
        return _NOTHING

    def set_at(self, register: int) -> int:
        """For a register whose content is known."""
        return max([index for each, _, index in self._known if each == register])

    def captured(self, start: int, end: int) -> list[Content]:
        """The upvalues that a CLOSURE gives. It is followed by an instruction that loads each."""
        return [self._result_of(index) for index in range(start + 1, end)]

    def arrive_at(self, index: int) -> None:
        jump = self._first_jump_to.pop(index, index)
        while self._known and self._known[-1][2] > jump:
            self._known.pop()
        if index in self._declared_at:
            for register in self._declared_at[index]:
                self._variables[register] = self.content(register)

    def run(self, index: int) -> None:
        instruction = self._function.instruction(index)
        opcode, target = opcode_of(instruction), int(operand_a(instruction))
        if opcode == JUMP:
            self._first_jump_to.setdefault(index + 1 + int(jump_distance(instruction)), index)
        elif sets_register(opcode):
            content = self._result_of(index)
            # The registers above the one being set are free, or are set with it.
            while self._known and self._known[-1][0] >= target:
                self._known.pop()
            if content is not _NOTHING:
                self._known.append((target, content, index))

    def _result_of(self, index: int) -> Content:
        instruction = self._function.instruction(index)
        opcode, source = opcode_of(instruction), int(operand_b(instruction))
        if opcode == LOADK or opcode == GETGLOBAL:
            text = command_word(self.constants[wide_operand(instruction)])
            kind = CONSTANT if opcode == LOADK else GLOBAL
            return _NOTHING if text is None else Content(kind, text)
        if opcode == MOVE:
            return self._variables.get(source, _NOTHING)
        if opcode == GETUPVAL:
            return self._upvalues[source]
        field = operand_c(instruction) - FIRST_CONSTANT
        # A table that is read from another register is a variable's, and may change.
        if opcode == GETTABLE and field >= 0 and source == operand_a(instruction):
            return self._field_of(self.content(source), self.constants[field])
        return _NOTHING

    def _field_of(self, table: Content, key: Constant) -> Content:
        if table.kind != GLOBAL:
            return _NOTHING
        if isinstance(key, bytes):
            return Content(CALLER, key) if table.text == b"redis" and key in CALLERS else _NOTHING
        if key is None or not self._lists_stay or table.text not in LISTS:
            return _NOTHING
        is_index = 1 <= key <= _LARGEST_INDEX and key == int(key)
        return Content(ITEM, table.text, int(key)) if is_index else _NOTHING
