"""Makes a script's helper functions once, when it is compiled, and not each time that it runs.

Scripts cannot import, so a queue library pastes dozens of `local function`s into each of its own,
and most runs call only a few. A helper is the same on every run if each outer variable that it uses
is fixed: never assigned again, and declared as a literal, as `redis.call` or `redis.pcall`, or as
another such helper.

The rewritten chunk makes those helpers and returns the script, which has them as upvalues. Every
instruction of the script keeps its place and every variable its register, so errors read the same.
"""

import struct
from typing import Final, final

from respstore.lua.bytecode import (
    CLOSE,
    CLOSURE,
    GETGLOBAL,
    GETTABLE,
    GETUPVAL,
    HEADER_BYTES,
    JUMP,
    LOADK,
    LOADNIL,
    MOVE,
    RETURN,
    SETGLOBAL,
    SETLIST,
    SETTABLE,
    SETUPVAL,
    TEST,
    Function,
    is_followed_by_data,
    opcode_of,
    operand_a,
    operand_b,
    operand_c,
    wide_operand,
)

_SETS_NO_REGISTER: Final = frozenset(
    [SETGLOBAL, SETUPVAL, SETTABLE, *range(JUMP, TEST + 1), RETURN, SETLIST, CLOSE]
)
_NO_DISTANCE: Final = (1 << 17) - 1  # the operand of a jump to the next instruction
_FIRST_CONSTANT: Final = 256  # operands from here on name constants, not registers
_CALLERS: Final = (b"call", b"pcall")


def hoist_helpers(main: Function) -> bytes | None:
    """A chunk that returns the script, or None if the script has no such helper."""
    if not main.children:
        return None
    fixed = _Script(main).fixed_locals()
    helpers = [each for each in fixed if opcode_of(main.instruction(each.start)) == CLOSURE]
    return _assemble(main, fixed, helpers) if helpers else None


@final
class _Local:
    """A variable, which gets its value from the instructions from `start` and before `end`."""

    def __init__(self, register: int, start: int, end: int) -> None:
        self.register = register
        self.start = start
        self.end = end


def _steps(function: Function) -> list[tuple[int, int]]:
    """The start and end of each instruction, with the words after it that belong to it."""
    steps = []
    start = 0
    while start < function.instruction_count:
        instruction = function.instruction(start)
        end = start + 1 + is_followed_by_data(instruction)
        if opcode_of(instruction) == CLOSURE:
            end += function.children[wide_operand(instruction)].upvalue_count
        steps.append((start, end))
        start = end
    return steps


def _assigned_captures(function: Function, start: int) -> list[int]:
    """Of the words after a CLOSURE, those that name a variable which the new function assigns.

    Such a word is a MOVE for a register of the enclosing function, or a GETUPVAL for its upvalue.
    """
    child = function.children[wide_operand(function.instruction(start))]
    if child.upvalue_count == 0:
        return []
    upvalues = set()
    for inner_start, _ in _steps(child):
        instruction = child.instruction(inner_start)
        if opcode_of(instruction) == SETUPVAL:
            upvalues.add(int(operand_b(instruction)))
        elif opcode_of(instruction) == CLOSURE:
            for capture in _assigned_captures(child, inner_start):
                if opcode_of(capture) == GETUPVAL:
                    upvalues.add(int(operand_b(capture)))
    return [int(function.instruction(start + 1 + upvalue)) for upvalue in upvalues]


@final
class _Script:
    """What the instructions of a script's top level do to its variables."""

    def __init__(self, main: Function) -> None:
        self._main = main
        self._texts = main.constant_texts()
        self._start_by_end: dict[int, int] = {}
        # By register, the last instruction that may set it.
        self._last_set: dict[int, int] = {}
        self._landings: set[int] = set()
        self._loops: list[tuple[int, int]] = []
        for start, end in _steps(main):
            self._start_by_end[end] = start
            self._note(start, end)

    def _note(self, start: int, end: int) -> None:
        instruction = self._main.instruction(start)
        opcode, register = int(opcode_of(instruction)), int(operand_a(instruction))
        if opcode == JUMP:
            landing = end + int(wide_operand(instruction)) - _NO_DISTANCE
            if landing <= start:
                self._loops.append((landing, start))
            else:
                self._landings.add(landing)
        elif opcode not in _SETS_NO_REGISTER:
            last = int(operand_b(instruction)) if opcode == LOADNIL else register
            for each in range(register, last + 1):
                self._last_set[each] = max(self._last_set.get(each, 0), start)
        if opcode == CLOSURE:
            for capture in _assigned_captures(self._main, start):
                self._last_set[int(operand_b(capture))] = int(self._main.instruction_count)

    def fixed_locals(self) -> list[_Local]:
        main = self._main
        # The variables that are still in scope at the closing RETURN fill the registers in order.
        firsts = [first for first, end in main.local_scopes() if end == main.instruction_count - 1]
        fixed: dict[int, _Local] = {}
        for register, end in enumerate(firsts):
            # If that register was last set by the instruction before its scope, that declares it.
            last = self._start_by_end.get(end)
            if last is None or self._last_set.get(register) != last:
                continue
            start = self._start_of_fixed_value(register, last, end, fixed)
            if start >= 0 and self._runs_once_and_whole(start, end):
                fixed[register] = _Local(register, start, end)
        return list(fixed.values())

    def _start_of_fixed_value(
        self, register: int, last: int, end: int, fixed: dict[int, _Local]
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
            field = operand_c(instruction) - _FIRST_CONSTANT
            is_caller = (
                opcode_of(before) == GETGLOBAL
                and operand_a(before) == register
                and self._texts[wide_operand(before)] == b"redis"
                and field >= 0
                and self._texts[field] in _CALLERS
            )
            return last - 1 if is_caller else -1
        return last if opcode == LOADK else -1

    def _runs_once_and_whole(self, start: int, end: int) -> bool:
        """A jump that lands in a value or just after it comes from an `and` or an `or`."""
        if any(index in self._landings for index in range(start + 1, end + 1)):
            return False
        return not any(first <= start <= last for first, last in self._loops)


def _assemble(main: Function, fixed: list[_Local], helpers: list[_Local]) -> bytes:
    data = main.dump.data
    code = [int(main.instruction(index)) for index in range(main.instruction_count)]
    closures = {start for start, _ in _steps(main) if opcode_of(code[start]) == CLOSURE}
    hoisted = [helper.start for helper in helpers]
    makers_children = _take_children(main, code, hoisted)
    scripts_children = _take_children(main, code, sorted(closures.difference(hoisted)))

    result = fixed[-1].register + 1
    makers_code = [word for each in fixed for word in code[each.start : each.end]]
    makers_code.append(_wide_instruction(CLOSURE, result, len(helpers)))
    makers_code += [_instruction(MOVE, 0, helper.register) for helper in helpers]
    makers_code.append(_instruction(RETURN, result, 2))

    for upvalue, helper in enumerate(helpers):
        code[helper.start] = _instruction(GETUPVAL, helper.register, upvalue)
        for index in range(helper.start + 1, helper.end):
            code[index] = _wide_instruction(JUMP, 0, _NO_DISTANCE + helper.end - index - 1)
    scripts_counts = bytes([len(helpers)]) + data[main.counts_at + 1 : main.code_at]
    script = _function(main, scripts_counts, code, scripts_children)
    makers_children.append(script + data[main.lines_at : main.end])
    maker = _function(main, bytes([0, 0, 0, result + 1]), makers_code, makers_children)
    # The maker has no line numbers, and no names of variables or upvalues.
    return data[:HEADER_BYTES] + maker + _ints([0, 0, 0])


def _take_children(main: Function, code: list[int], closures: list[int]) -> list[bytes]:
    """The functions that these CLOSURE instructions make, which are then numbered from 0."""
    children: list[bytes] = []
    for index in closures:
        child = main.children[wide_operand(code[index])]
        code[index] = _wide_instruction(CLOSURE, operand_a(code[index]), len(children))
        children.append(main.dump.data[child.start : child.end])
    return children


def _function(main: Function, counts: bytes, code: list[int], children: list[bytes]) -> bytes:
    """A function with the source name and the constants of `main`, up to its line numbers."""
    data = main.dump.data
    head = data[main.start : main.counts_at] + counts + _ints([len(code), *code])
    constants = data[main.constants_at : main.children_at]
    return b"".join([head, constants, _ints([len(children)]), *children])


def _instruction(opcode: int, a: int, b: int) -> int:
    return opcode | a << 6 | b << 23


def _wide_instruction(opcode: int, a: int, wide: int) -> int:
    return opcode | a << 6 | wide << 14


def _ints(numbers: list[int]) -> bytes:
    return struct.pack(f"={len(numbers)}I", *numbers)
