"""Finds the call sites (see call_sites.py) in bytecode, and has each use its own function.

The script finds that function as a global whose name no source can spell. The instruction that
loaded the command's name is rewritten to load the function in place of `redis.call`. All other
instructions keep their places, so errors read the same.
"""

from typing import Final, final

from respstore.lua.bytecode import (
    CALL,
    CLOSURE,
    GETGLOBAL,
    HEADER_BYTES,
    INT_BYTES,
    MOST_CONSTANTS,
    TAILCALL,
    Function,
    make_wide_instruction,
    opcode_of,
    operand_a,
    operand_b,
    operand_c,
    pack_ints,
    pack_string_constant,
    wide_operand,
)
from respstore.lua.call_sites import CallSite
from respstore.lua.registers import CALLER, CONSTANT, Content, Registers

# Each takes time and memory to prepare, and a generated script may have any number of calls.
_MOST_SITES: Final = 300
_MOST_SITE_WORDS: Final = 40


@final
class SiteRewriter:
    """A chunk's call sites by the names of their globals, and the bytecode that reads those."""

    def __init__(self, main: Function, lists_stay: bool) -> None:
        """`lists_stay` says that the code has KEYS and ARGV, and cannot change them."""
        self.by_global: dict[bytes, CallSite] = {}
        self._globals: dict[object, bytes] = {}  # so that sites that are alike share one
        self._lists_stay = lists_stay
        self.bytecode = main.dump.data[:HEADER_BYTES] + self._rewritten(main, [])

    def _rewritten(self, function: Function, upvalues: list[Content]) -> bytes:
        registers = Registers(function, upvalues, self._lists_stay)
        code = function.code()
        constant_count = len(registers.constants)
        added: list[bytes] = []
        children: list[bytes] = []
        for start, end in function.steps():
            registers.arrive_at(start)
            instruction = function.instruction(start)
            opcode = opcode_of(instruction)
            if opcode == CLOSURE:
                # Lua numbers a function's children in the order of these instructions.
                child = function.children[wide_operand(instruction)]
                children.append(self._rewritten(child, registers.captured(start, end)))
            elif (opcode == CALL or opcode == TAILCALL) and constant_count < MOST_CONSTANTS:
                name = self._global_for_call(function, start, registers)
                if name is not None:
                    callee = int(operand_a(instruction))
                    load = make_wide_instruction(GETGLOBAL, callee, constant_count)
                    code[registers.set_at(callee + 1)] = load
                    added.append(pack_string_constant(name))
                    constant_count += 1
            registers.run(start)
        data = function.dump.data
        parts = [
            data[function.start : function.code_at],
            pack_ints([len(code), *code, constant_count]),
            data[function.constants_at + INT_BYTES : function.children_at],
            *added,
            pack_ints([len(children)]),
            *children,
            data[function.lines_at : function.end],
        ]
        return b"".join(parts)

    def _global_for_call(self, function: Function, at: int, registers: Registers) -> bytes | None:
        """None if the call is not a site."""
        instruction = function.instruction(at)
        first = int(operand_a(instruction))
        callee = registers.content(first)
        if callee.kind != CALLER:
            return None
        # B is 0 if the instruction before gave any number of values, from its register A upwards.
        is_open = operand_b(instruction) == 0
        end = operand_a(function.instruction(at - 1)) if is_open else first + operand_b(instruction)
        arguments = [registers.content(register) for register in range(first + 1, int(end))]
        if not 0 < len(arguments) <= _MOST_SITE_WORDS or arguments[0].kind != CONSTANT:
            return None
        # C is one more than the number of results that are wanted.
        ignores_reply = operand_c(instruction) == 1
        contents = tuple([(each.kind, each.text, each.index) for each in arguments])
        likeness = (callee.text, contents, is_open, ignores_reply)
        if likeness not in self._globals and len(self._globals) < _MOST_SITES:
            name = self._globals[likeness] = b"call site %d" % len(self._globals)
            self.by_global[name] = CallSite(callee.text, arguments, is_open, ignores_reply)
        return self._globals.get(likeness)
