"""Reads what `string.dump` gave for a chunk that this process compiled, to rewrite it."""

import struct
from typing import Final, final

from librt.strings import read_u32_be, read_u32_le
from mypy_extensions import i64

HEADER_BYTES: Final = 12
INT_BYTES: Final = 4
# After a function's source name come its first and last line, and then one byte each for its number
# of upvalues, its number of parameters, whether it takes `...`, and its number of registers.
LINES_BYTES: Final = 2 * INT_BYTES
_COUNTS_BYTES: Final = 4

# Lua 5.1's opcodes
MOVE: Final = 0
LOADK: Final = 1
LOADNIL: Final = 3
GETUPVAL: Final = 4
GETGLOBAL: Final = 5
GETTABLE: Final = 6
SETGLOBAL: Final = 7
SETUPVAL: Final = 8
SETTABLE: Final = 9
SELF: Final = 11
LENGTH: Final = 20
JUMP: Final = 22
TEST: Final = 26  # the comparisons lie between these two
CALL: Final = 28
TAILCALL: Final = 29
RETURN: Final = 30  # the instructions of `for` loops lie between these two
SETLIST: Final = 34
CLOSE: Final = 35
CLOSURE: Final = 36
VARARG: Final = 37

NO_DISTANCE: Final = (1 << 17) - 1  # the operand of a jump to the next instruction
FIRST_CONSTANT: Final = 256  # operands B and C from here on name constants, not registers
MOST_CONSTANTS: Final = 1 << 18

# The tags of constants
_BOOLEAN: Final = 1
_NUMBER: Final = 3
_STRING: Final = 4

# None stands for nil and for a boolean.
Constant = bytes | float | None


def opcode_of(instruction: i64) -> i64:
    return instruction & 63


def operand_a(instruction: i64) -> i64:
    return instruction >> 6 & 255


def operand_b(instruction: i64) -> i64:
    return instruction >> 23


def operand_c(instruction: i64) -> i64:
    return instruction >> 14 & 511


def wide_operand(instruction: i64) -> i64:
    """What some instructions have in place of B and C."""
    return instruction >> 14


def jump_distance(instruction: i64) -> i64:
    """From the instruction after the jump."""
    return wide_operand(instruction) - NO_DISTANCE


def sets_register(opcode: i64) -> bool:
    """Whether it sets the register that its operand A names. It may also set some above that."""
    if SETGLOBAL <= opcode <= SETTABLE or JUMP <= opcode <= TEST:
        return False
    return opcode != RETURN and opcode != SETLIST and opcode != CLOSE


def sets_several_registers(opcode: i64) -> bool:
    """Whether it may set registers above the one that its operand A names."""
    if opcode == LOADNIL or opcode == SELF or opcode == VARARG:
        return True
    return opcode == CALL or opcode == TAILCALL or RETURN < opcode < SETLIST


def make_instruction(opcode: int, a: int, b: int) -> int:
    return opcode | a << 6 | b << 23


def make_wide_instruction(opcode: int, a: int, wide: int) -> int:
    return opcode | a << 6 | wide << 14


def pack_ints(numbers: list[int]) -> bytes:
    return struct.pack(f"={len(numbers)}I", *numbers)


def pack_string_constant(text: bytes) -> bytes:
    return bytes([_STRING]) + struct.pack("N", len(text) + 1) + text + b"\0"


def is_followed_by_data(instruction: i64) -> bool:
    return opcode_of(instruction) == SETLIST and operand_c(instruction) == 0


@final
class Dump:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.position: i64 = HEADER_BYTES
        self.is_little_endian = data[6] == 1
        self._size_bytes: i64 = data[8]

    def int_at(self, position: i64) -> i64:
        if self.is_little_endian:
            return i64(read_u32_le(self.data, position))
        return i64(read_u32_be(self.data, position))

    def next_int(self) -> i64:
        self.position += INT_BYTES
        return self.int_at(self.position - INT_BYTES)

    def skip_ints(self, count: i64) -> None:
        self.position += count * INT_BYTES

    def skip_string(self) -> None:
        # Of the two halves of a wide length, one is 0.
        length = self.next_int() + (self.next_int() if self._size_bytes > INT_BYTES else 0)
        self.position += length

    def skip_constant(self) -> None:
        tag = self.data[self.position]
        self.position += 2 if tag == _BOOLEAN else 9 if tag == _NUMBER else 1
        if tag == _STRING:
            self.skip_string()

    def next_constant(self) -> Constant:
        start = self.position
        self.skip_constant()
        if self.data[start] == _STRING:
            return self.data[start + 1 + self._size_bytes : self.position - 1]
        if self.data[start] == _NUMBER:
            number: float = struct.unpack_from("=d", self.data, start + 1)[0]
            return number
        return None


@final
class Function:
    """Where the parts of the dump's next function lie. Each part begins with a count."""

    def __init__(self, dump: Dump) -> None:
        self.dump = dump
        self.start = dump.position
        dump.skip_string()
        self.counts_at = dump.position + LINES_BYTES
        self.upvalue_count: i64 = dump.data[self.counts_at]
        dump.position = self.code_at = self.counts_at + _COUNTS_BYTES
        self.instruction_count = dump.next_int()
        dump.skip_ints(self.instruction_count)
        self.constants_at = dump.position
        for _ in range(dump.next_int()):
            dump.skip_constant()
        self.children_at = dump.position
        self.children: list[Function] = [Function(dump) for _ in range(dump.next_int())]
        self.lines_at = dump.position
        dump.skip_ints(dump.next_int())
        self._locals_at = dump.position
        for _ in range(dump.next_int()):
            dump.skip_string()
            dump.skip_ints(2)
        for _ in range(dump.next_int()):  # the names of upvalues
            dump.skip_string()
        self.end = dump.position

    def instruction_at(self, index: i64) -> i64:
        """Its position in the dump."""
        return self.code_at + (index + 1) * INT_BYTES

    def instruction(self, index: i64) -> i64:
        return self.dump.int_at(self.instruction_at(index))

    def code(self) -> list[int]:
        return [int(self.instruction(index)) for index in range(self.instruction_count)]

    def steps(self) -> list[tuple[int, int]]:
        """The start and end of each instruction, with the words after it that belong to it."""
        steps = []
        start = 0
        while start < self.instruction_count:
            instruction = self.instruction(start)
            end = start + 1 + is_followed_by_data(instruction)
            if opcode_of(instruction) == CLOSURE:
                end += self.children[wide_operand(instruction)].upvalue_count
            steps.append((start, end))
            start = end
        return steps

    def constants(self) -> list[Constant]:
        dump = self.dump
        dump.position = self.constants_at
        return [dump.next_constant() for _ in range(dump.next_int())]

    def local_scopes(self) -> list[tuple[int, int]]:
        """For each local variable, the first instruction in its scope and the first after it."""
        dump = self.dump
        dump.position = self._locals_at
        scopes = []
        for _ in range(dump.next_int()):
            dump.skip_string()
            scopes.append((int(dump.next_int()), int(dump.next_int())))
        return scopes
