"""Keeps a script's line number in the errors of `return redis.call(...)`.

Lua drops the caller's frame in a tail call, unless the callee is written in C. Redis's libraries
are, and ours are written in Lua. So tail calls that may reach a library are made ordinary calls in
the compiled script. The others stay, because tail recursion must not grow the stack.
"""

from respstore.lua.bytecode import (
    CALL,
    GETGLOBAL,
    GETTABLE,
    INT_BYTES,
    MOVE,
    TAILCALL,
    Dump,
    Function,
    opcode_of,
    operand_a,
    operand_b,
    sets_register,
    sets_several_registers,
)


def keep_calling_frames(dump: bytes) -> bytes:
    rewritten = bytearray(dump)
    _rewrite(Function(Dump(dump)), rewritten, is_main=True)
    return bytes(rewritten)


def _rewrite(function: Function, rewritten: bytearray, is_main: bool) -> None:
    # A bit for each register that holds what was reached through a global. Globals are read-only,
    # so such a function is a library's.
    from_global = 0
    for index, _ in function.steps():
        instruction = function.instruction(index)
        opcode = opcode_of(instruction)
        target = 1 << int(operand_a(instruction))
        if opcode == TAILCALL and (is_main or from_global & target):
            low_byte = 0 if function.dump.is_little_endian else INT_BYTES - 1
            rewritten[function.instruction_at(index) + low_byte] += CALL - TAILCALL
        elif opcode == GETGLOBAL or (
            opcode in (MOVE, GETTABLE) and from_global >> int(operand_b(instruction)) & 1
        ):
            from_global |= target
        elif sets_several_registers(opcode):
            from_global &= target - 1
        elif sets_register(opcode):
            from_global &= ~target
    for child in function.children:
        _rewrite(child, rewritten, is_main=False)
