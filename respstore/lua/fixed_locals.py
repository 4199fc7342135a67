"""Finds the variables of a function's top level that are never assigned after their declaration.

Such a variable is called fixed if it also has the same value on every run of a script: it is
declared as a literal, as `redis.call` or `redis.pcall`, or as a function that uses no outer
variables but fixed ones.
"""

from typing import Final, final

from respstore.lua.bytecode import (
    CLOSURE,
    FIRST_CONSTANT,
    GETGLOBAL,
    GETTABLE,
    GETUPVAL,
    JUMP,
    LOADK,
    LOADNIL,
    SETUPVAL,
    Function,
    jump_distance,
    opcode_of,
    operand_a,
    operand_b,
    operand_c,
    sets_register,
    wide_operand,
)

# The fields of the `redis` table that run a command.
CALLERS: Final = (b"call", b"pcall")


@final
class Local:
    """A variable, which gets its value from the instructions from `start` and before `end`."""

    def __init__(self, register: int, start: int, end: int) -> None:
        self.register = register
        self.start = start
        self.end = end


def unassigned_locals(function: Function) -> dict[int, int]:
    """By register, the first instruction in the variable's scope."""
    return _Variables(function).unassigned_locals()


def fixed_locals(main: Function) -> list[Local]:
    """In the order of their registers."""
    return _Variables(main).fixed_locals()


def _assigned_captures(function: Function, start: int) -> list[int]:
    """Of the words after a CLOSURE, those that name a variable which the new function assigns.

    Such a word is a MOVE for a register of the enclosing function, or a GETUPVAL for its upvalue.
    """
    child = function.children[wide_operand(function.instruction(start))]
    if child.upvalue_count == 0:
        return []
    upvalues = set()
    for inner_start, _ in child.steps():
        instruction = child.instruction(inner_start)
        if opcode_of(instruction) == SETUPVAL:
            upvalues.add(int(operand_b(instruction)))
        elif opcode_of(instruction) == CLOSURE:
            for capture in _assigned_captures(child, inner_start):
                if opcode_of(capture) == GETUPVAL:
                    upvalues.add(int(operand_b(capture)))
    return [int(function.instruction(start + 1 + upvalue)) for upvalue in upvalues]


@final
class _Variables:
    """What the instructions of a function do to the variables of its top level."""

    def __init__(self, main: Function) -> None:
        self._main = main
        self._constants = main.constants()
        self._start_by_end: dict[int, int] = {}
        # By register, the last instruction that may set it.
        self._last_set: dict[int, int] = {}
        self._landings: set[int] = set()
        self._loops: list[tuple[int, int]] = []
        for start, end in main.steps():
            self._start_by_end[end] = start
            self._note(start, end)

    def _note(self, start: int, end: int) -> None:
        instruction = self._main.instruction(start)
        opcode, register = int(opcode_of(instruction)), int(operand_a(instruction))
        if opcode == JUMP:
            landing = end + int(jump_distance(instruction))
            if landing <= start:
                self._loops.append((landing, start))
            else:
                self._landings.add(landing)
        elif sets_register(opcode):
            last = int(operand_b(instruction)) if opcode == LOADNIL else register
            for each in range(register, last + 1):
                self._last_set[each] = max(self._last_set.get(each, 0), start)
        if opcode == CLOSURE:
            for capture in _assigned_captures(self._main, start):
                self._last_set[int(operand_b(capture))] = int(self._main.instruction_count)

    def unassigned_locals(self) -> dict[int, int]:
        main = self._main
        # The variables that are still in scope at the closing RETURN fill the registers in order.
        firsts = [first for first, end in main.local_scopes() if end == main.instruction_count - 1]
        return {
            register: first
            for register, first in enumerate(firsts)
            if self._last_set.get(register, -1) < first
        }

    def fixed_locals(self) -> list[Local]:
        fixed: dict[int, Local] = {}
        for register, end in self.unassigned_locals().items():
            # If that register was last set by the instruction before its scope, that declares it.
            last = self._start_by_end.get(end)
            if last is None or self._last_set.get(register) != last:
                continue
            start = self._start_of_fixed_value(register, last, end, fixed)
            if start >= 0 and self._runs_once_and_whole(start, end):
                fixed[register] = Local(register, start, end)
        return list(fixed.values())

    def _start_of_fixed_value(
        self, register: int, last: int, end: int, fixed: dict[int, Local]
    ) -> int:
        """Given the last instruction of a declaration's value. -1 if the value may vary."""
        main = self._main
        instruction = main.instruction(last)
        opcode = opcode_of(instruction)
        if opcode == CLOSURE:
            captured = {int(operand_b(main.instruction(word))) for word in range(last + 1, end)}
            return last if all(each == register or each in fixed for each in captured) else -1
        if opcode == GETTABLE and operand_b(instruction) == register:
            before = main.instruction(self._start_by_end[last])
            field = operand_c(instruction) - FIRST_CONSTANT
            is_caller = (
                opcode_of(before) == GETGLOBAL
                and operand_a(before) == register
                and self._constants[wide_operand(before)] == b"redis"
                and field >= 0
                and self._constants[field] in CALLERS
            )
            return last - 1 if is_caller else -1
        return last if opcode == LOADK else -1

    def _runs_once_and_whole(self, start: int, end: int) -> bool:
        """A jump that lands in a value or just after it comes from an `and` or an `or`."""
        if any(index in self._landings for index in range(start + 1, end + 1)):
            return False
        return not any(first <= start <= last for first, last in self._loops)
