"""Spares a script's constants the way from Lua to Python.

A call site is a place where a script calls `redis.call` or `redis.pcall` with a constant for the
command's name. Each argument that lupa passes costs about as much as a simple command does, and
most are constants. So each site gets a function of its own (see prelude/calls.lua), which passes
only the other arguments, to a callback that already has the constants.

The script finds that function as a global whose name no source can spell. The instruction that
loaded the command's name is rewritten to load the function in place of `redis.call`. All other
instructions keep their places, so errors read the same.
"""

from typing import Final, final

from mypy_extensions import i64

from respstore.lua.bytecode import (
    CALL,
    CLOSURE,
    FIRST_CONSTANT,
    GETGLOBAL,
    GETTABLE,
    GETUPVAL,
    HEADER_BYTES,
    INT_BYTES,
    JUMP,
    LOADK,
    MOST_CONSTANTS,
    MOVE,
    TAILCALL,
    Function,
    jump_distance,
    make_wide_instruction,
    opcode_of,
    operand_a,
    operand_b,
    operand_c,
    pack_ints,
    pack_string_constant,
    sets_register,
    wide_operand,
)
from respstore.lua.fixed_locals import CALLERS, fixed_locals
from respstore.lua.tokens import command_word

# Each takes time and memory to prepare, and a generated script may have any number of calls.
_MOST_SITES: Final = 300
_MOST_SITE_WORDS: Final = 40


@final
class CallSite:
    def __init__(
        self, caller: bytes, constants: list[bytes | None], is_open: bool, ignores_reply: bool
    ) -> None:
        """`constants` has None for each argument that varies."""
        self.caller = caller  # one of CALLERS
        self.words = [word or b"" for word in constants]
        self.shape = b"".join([b"v" if word is None else b"c" for word in constants[1:]])
        # Whether the last argument is a call or `...`, which may give any number of values.
        self.is_open = is_open
        self.ignores_reply = ignores_reply
        self._gaps = bytes([index for index, word in enumerate(constants) if word is None])

    def words_with(self, values: tuple[object, ...]) -> list[bytes] | None:
        """The command, or None if one of the varying arguments cannot be part of one."""
        words = self.words.copy()
        gaps = self._gaps
        index: i64 = 0
        for value in values:
            word = command_word(value)
            if word is None:
                return None
            if index < len(gaps):
                words[i64(gaps[index])] = word
            else:
                words.append(word)
            index += 1
        return words


# Stands for the calls of which nothing is known beforehand.
ANY_CALL: Final = CallSite(b"", [], is_open=True, ignores_reply=False)


@final
class CallSites:
    """A chunk's call sites by the names of their globals, and the bytecode that reads those."""

    def __init__(self, main: Function) -> None:
        self.by_global: dict[bytes, CallSite] = {}
        self._globals: dict[object, bytes] = {}  # so that sites that are alike share one
        # Many scripts begin with `local rcall = redis.call`.
        declarations = {
            local.end - 1
            for local in fixed_locals(main)
            if opcode_of(main.instruction(local.start)) == GETGLOBAL
        }
        self.bytecode = main.dump.data[:HEADER_BYTES] + self._rewritten(main, declarations, {})

    def _rewritten(
        self, function: Function, declarations: set[int], upvalues: dict[int, bytes]
    ) -> bytes:
        registers = _Registers(function, declarations, upvalues)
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
                children.append(self._rewritten(child, set(), registers.captured(start, end)))
            elif (opcode == CALL or opcode == TAILCALL) and constant_count < MOST_CONSTANTS:
                name = self._global_for(registers.call_site(start))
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

    def _global_for(self, site: CallSite | None) -> bytes | None:
        if site is None:
            return None
        likeness = (site.caller, site.shape, site.is_open, site.ignores_reply, tuple(site.words))
        if likeness not in self._globals and len(self._globals) < _MOST_SITES:
            name = self._globals[likeness] = b"call site %d" % len(self._globals)
            self.by_global[name] = site
        return self._globals.get(likeness)


@final
class _Content:
    """What a register is known to hold, since the instruction at `set_at`."""

    def __init__(self, set_at: int) -> None:
        self.set_at = set_at
        self.word: bytes | None = None  # a constant, as the argument of a command
        self.is_redis_table = False
        self.caller: bytes | None = None


@final
class _Registers:
    """Follows one function's instructions in order, to learn the callee and arguments of each call.

    Lua puts those in consecutive registers just before the call, so a loop cannot change them. But
    `and` and `or` jump, and an instruction that may have been jumped over proves nothing.
    """

    def __init__(
        self, function: Function, declarations: set[int], upvalues: dict[int, bytes]
    ) -> None:
        """`declarations` are the instructions that give a fixed variable one of CALLERS.

        `upvalues` says which of the function's upvalues are such variables.
        """
        self.constants = function.constants()
        self._function = function
        self._declarations = declarations
        self._upvalues = upvalues
        self._variables: dict[int, bytes] = {}  # the same by register, once they are declared
        self._known: dict[int, _Content] = {}
        self._first_jump_to: dict[int, int] = {}

    def set_at(self, register: int) -> int:
        return self._known[register].set_at

    def arrive_at(self, index: int) -> None:
        jump = self._first_jump_to.pop(index, None)
        if jump is not None:
            self._known = {key: old for key, old in self._known.items() if old.set_at < jump}

    def run(self, index: int) -> None:
        instruction = self._function.instruction(index)
        opcode, target = opcode_of(instruction), int(operand_a(instruction))
        if opcode == JUMP:
            self._first_jump_to.setdefault(index + 1 + int(jump_distance(instruction)), index)
        elif sets_register(opcode):
            content = self._result_of(index)
            # Registers are a stack: those above the one being set are free.
            while self._known and next(reversed(self._known)) >= target:
                self._known.popitem()
            self._known[target] = content
            if index in self._declarations and content.caller is not None:
                self._variables[target] = content.caller

    def _result_of(self, index: int) -> _Content:
        instruction = self._function.instruction(index)
        opcode, source = opcode_of(instruction), int(operand_b(instruction))
        content = _Content(index)
        if opcode == LOADK:
            content.word = command_word(self.constants[wide_operand(instruction)])
        elif opcode == GETGLOBAL:
            content.is_redis_table = self.constants[wide_operand(instruction)] == b"redis"
        elif opcode == MOVE:
            content.caller = self._variables.get(source)
        elif opcode == GETUPVAL:
            content.caller = self._upvalues.get(source)
        elif opcode == GETTABLE and operand_c(instruction) >= FIRST_CONSTANT:
            # A table that is read from another register is a variable's, and may change.
            table = self._known.get(source) if source == operand_a(instruction) else None
            field = self.constants[operand_c(instruction) - FIRST_CONSTANT]
            if table is not None and table.is_redis_table:
                content.caller = field if isinstance(field, bytes) and field in CALLERS else None
        return content

    def captured(self, start: int, end: int) -> dict[int, bytes]:
        """The `upvalues` of the function that a CLOSURE makes.

        For each upvalue, it is followed by the instruction that would load that variable.
        """
        callers = [self._result_of(index).caller for index in range(start + 1, end)]
        return {upvalue: caller for upvalue, caller in enumerate(callers) if caller is not None}

    def call_site(self, index: int) -> CallSite | None:
        instruction = self._function.instruction(index)
        first = int(operand_a(instruction))
        callee = self._known.get(first)
        if callee is None or callee.caller is None:
            return None
        # B is 0 if the instruction before gave any number of values, from its register A upwards.
        count = int(operand_b(instruction))
        end = first + count if count else int(operand_a(self._function.instruction(index - 1)))
        arguments = [self._known.get(register) for register in range(first + 1, end)]
        words = [None if argument is None else argument.word for argument in arguments]
        if not 0 < len(words) <= _MOST_SITE_WORDS or words[0] is None:
            return None
        # C is one more than the number of results that are wanted.
        return CallSite(callee.caller, words, count == 0, operand_c(instruction) == 1)
