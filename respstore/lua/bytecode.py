"""Keeps a script's line number in the errors of `return redis.call(...)`.

Lua drops the caller's frame in a tail call, unless the callee is written in C. Redis's libraries
are, and ours are written in Lua. So tail calls that may reach a library are made ordinary calls in
the compiled script. The others stay, because tail recursion must not grow the stack.
"""

from typing import Final, final

from librt.strings import read_u32_be, read_u32_le
from mypy_extensions import i64

_HEADER_BYTES: Final = 12
_INT_BYTES: Final = 4

# Lua 5.1's opcodes and constant tags
_MOVE: Final = 0
_GETGLOBAL: Final = 5
_GETTABLE: Final = 6
_JUMP: Final = 22
_TEST: Final = 26  # the comparisons lie between these two
_CALL: Final = 28
_TAILCALL: Final = 29
_SETLIST: Final = 34
_BOOLEAN: Final = 1
_NUMBER: Final = 3
_STRING: Final = 4


def keep_calling_frames(dump: bytes) -> bytes:
    """Rewrites what `string.dump` gave for a chunk that this process compiled."""
    rewriter = _Rewriter(dump)
    rewriter.function(is_main=True)
    return bytes(rewriter.rewritten)


@final
class _Rewriter:
    def __init__(self, dump: bytes) -> None:
        self.rewritten = bytearray(dump)
        self._dump = dump
        self._position: i64 = _HEADER_BYTES
        self._is_little_endian = dump[6] == 1
        self._size_bytes: i64 = dump[8]

    def function(self, is_main: bool) -> None:
        self._skip_string()
        self._position += 2 * _INT_BYTES + 4
        self._instructions(is_main)
        for _ in range(self._int()):
            tag = self._dump[self._position]
            self._position += 2 if tag == _BOOLEAN else 9 if tag == _NUMBER else 1
            if tag == _STRING:
                self._skip_string()
        for _ in range(self._int()):
            self.function(is_main=False)
        line_count = self._int()
        self._position += line_count * _INT_BYTES
        for _ in range(self._int()):  # local variables
            self._skip_string()
            self._position += 2 * _INT_BYTES
        for _ in range(self._int()):  # upvalues
            self._skip_string()

    def _instructions(self, is_main: bool) -> None:
        # A bit for each register that holds what was reached through a global. Globals are
        # read-only, so such a function is a library's.
        from_global = 0
        is_data = False
        for _ in range(self._int()):
            instruction = self._int()
            opcode = instruction & 63
            target = 1 << int(instruction >> 6 & 255)
            if is_data:
                is_data = False
            elif opcode == _SETLIST:
                is_data = instruction >> 14 & 511 == 0
            elif opcode == _TAILCALL and (is_main or from_global & target):
                low_byte = self._position - (_INT_BYTES if self._is_little_endian else 1)
                self.rewritten[low_byte] += _CALL - _TAILCALL
            elif opcode == _GETGLOBAL or (
                opcode in (_MOVE, _GETTABLE) and from_global >> int(instruction >> 23) & 1
            ):
                from_global |= target
            elif not _JUMP <= opcode <= _TEST:
                # Registers are a stack: those above the one being set are free.
                from_global &= target - 1

    def _int(self) -> i64:
        start = self._position
        self._position += _INT_BYTES
        if self._is_little_endian:
            return i64(read_u32_le(self._dump, start))
        return i64(read_u32_be(self._dump, start))

    def _skip_string(self) -> None:
        # Of the two halves of a wide length, one is 0.
        length = self._int() + (self._int() if self._size_bytes > _INT_BYTES else 0)
        self._position += length
