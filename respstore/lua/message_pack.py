"""MessagePack to tokens and back, as cmsgpack has it: no binary or extension types."""

import math
from typing import Final

from librt.strings import (
    BytesWriter,
    read_f32_be,
    read_f64_be,
    read_i64_be,
    write_f32_be,
    write_f64_be,
    write_i64_be,
)
from mypy_extensions import i64, u8

from respstore.base.float32 import single
from respstore.base.numbers import INT64_MAX
from respstore.lua import tokens
from respstore.lua.tokens import CodecError, TokenWriter

_DEEPEST_UNPACKED: Final = 4000
_MOST_RESULTS: Final = 7990

# Markers. A short one has a length added to it. A wide one is followed by a number, and is the
# first of several, each for a number twice as wide.
_SHORT_MAP: Final = 0x80
_SHORT_ARRAY: Final = 0x90
_SHORT_STRING: Final = 0xA0
_NIL: Final = 0xC0
_FALSE: Final = 0xC2
_TRUE: Final = 0xC3
_FLOAT: Final = 0xCA
_DOUBLE: Final = 0xCB
_WIDE_UNSIGNED: Final = 0xCC
_WIDE_SIGNED: Final = 0xD0
_WIDE_STRING: Final = 0xD9
_WIDE_ARRAY: Final = 0xDC
_WIDE_MAP: Final = 0xDE
_SHORT_NEGATIVE: Final = 0xE0
# The bytes that follow each marker from _NIL on. 0 is for those with none, and unknown ones.
_WIDTHS: Final = bytes([0] * 10 + [4, 8] + [1, 2, 4, 8] * 2 + [0] * 5 + [1, 2, 4, 2, 4, 2, 4])


def write_message_pack(stream: list[object]) -> bytes:
    """Takes the tokens of prelude/flatten.lua."""
    out = BytesWriter()
    position: i64 = 0
    while position < len(stream):
        token = stream[position]
        if isinstance(token, bytes):
            _write_length(out, len(token), _SHORT_STRING, _WIDE_STRING)
            out.write(token)
        elif token is False:
            out.append(_FALSE)
        elif token is not True:
            _write_number(out, token)
        else:
            kind, operand = tokens.escape_at(stream, position)
            position += 2
            if kind == tokens.ARRAY and isinstance(operand, int):
                _write_length(out, operand, _SHORT_ARRAY, _WIDE_ARRAY)
            elif kind == tokens.TABLE and isinstance(operand, int):
                _write_length(out, operand, _SHORT_MAP, _WIDE_MAP)
            else:
                out.append(_TRUE if kind == tokens.BOOLEAN else 0 if kind == tokens.ZERO else _NIL)
        position += 1
    return out.getvalue()


def _write_length(out: BytesWriter, length: i64, short_marker: i64, wide_marker: i64) -> None:
    if length < (32 if short_marker == _SHORT_STRING else 16):
        out.append(u8(short_marker + length))
    else:
        _write_wide(out, wide_marker, length, length)


def _write_wide(out: BytesWriter, marker: i64, number: i64, magnitude: i64) -> None:
    """In the narrowest form, from `marker` on, that would hold `magnitude`."""
    width: i64 = _WIDTHS[marker - _NIL]
    while magnitude >> 8 * width:
        marker, width = marker + 1, width * 2
    out.append(u8(marker))
    while width:
        width -= 1
        out.append(u8(number >> 8 * width & 0xFF))


def _write_number(out: BytesWriter, token: object) -> None:
    if isinstance(token, int) and -(1 << 31) <= token < 1 << 32:
        number: i64 = token
        if -32 <= number < 128:
            out.append(u8(number & 0xFF))
        elif number > 0:
            _write_wide(out, _WIDE_UNSIGNED, number, number)
        else:
            _write_wide(out, _WIDE_SIGNED, number, ~number * 2)
        return
    value = tokens.as_float(token)
    if abs(value) <= 2.0**63 and value == math.floor(value):
        out.append((_WIDE_UNSIGNED if value > 0 else _WIDE_SIGNED) + 3)
        write_i64_be(out, min(int(value), INT64_MAX))
    elif single(value) == value:
        out.append(_FLOAT)
        write_f32_be(out, value)
    else:
        out.append(_DOUBLE)
        write_f64_be(out, math.nan if math.isnan(value) else value)


def read_message_pack(text: bytes, position: i64, limit: float, out: TokenWriter) -> None:
    """Writes the offset to go on from, or -1 at the end, and then up to `limit` values.

    A limit and position of 0 mean all values, without an offset.
    """
    is_whole = limit == 0 and position == 0
    count: i64 = 0
    while position < len(text) and (is_whole or float(count) < limit):
        count += 1
        if count > _MOST_RESULTS:
            raise CodecError(
                "stack overflow (too many return values at once; use unpack_one or unpack_limit "
                "instead.)"
            )
        position = _read_value(text, position, out)
    if not is_whole:
        out.gather([-1 if position == len(text) else position], count)
    elif count != 1:
        out.gather([], count)


def _read_value(text: bytes, position: i64, out: TokenWriter) -> i64:
    # Of the innermost open container: its header, its length, and the values still to come. That
    # is negative in a map, and counts keys too.
    header: i64 = 0
    length: i64 = 0
    left: i64 = 1
    outer: list[int] = []
    while True:
        is_key = left < 0 and left & 1 == 0
        left += 1 if left < 0 else -1
        _require(text, position + 1)
        marker: i64 = text[position]
        width: i64 = _WIDTHS[marker - _NIL] if _NIL <= marker < _SHORT_NEGATIVE else 0
        start = position + 1
        position = start + width
        _require(text, position)
        if _SHORT_STRING <= marker < _NIL or _WIDE_STRING <= marker < _WIDE_ARRAY:
            end = position + (_read_unsigned(text, start, position) if width else marker & 31)
            _require(text, end)
            out.string(text[position:end])
            position = end
        elif _SHORT_MAP <= marker < _SHORT_STRING or _WIDE_ARRAY <= marker < _SHORT_NEGATIVE:
            if len(outer) == 3 * _DEEPEST_UNPACKED:
                raise CodecError("stack overflow (in function mp_decode_to_lua_array)")
            outer.append(header)
            outer.append(length)
            outer.append(left)
            is_map = marker < _SHORT_ARRAY or marker >= _WIDE_MAP
            header = out.open(tokens.TABLE if is_map else tokens.ARRAY)
            length = _read_unsigned(text, start, position) if width else marker & 15
            left = -2 * length if is_map else length
        elif marker == _NIL:
            if is_key:
                raise CodecError("table index is nil", has_position=False)
            out.nil()
        elif marker == _FALSE or marker == _TRUE:
            out.boolean(marker == _TRUE)
        else:
            out.number(_read_number(text, marker, start, width))
        while left == 0:
            if not outer:
                return position
            out.close(header, length)
            left, length, header = outer.pop(), outer.pop(), outer.pop()


def _read_number(text: bytes, marker: i64, start: i64, width: i64) -> float:
    if marker < _SHORT_MAP or marker >= _SHORT_NEGATIVE:
        return float((marker ^ 128) - 128)
    if width == 0:
        raise CodecError("Bad data format in input.")
    if marker <= _DOUBLE:
        return read_f32_be(text, start) if marker == _FLOAT else read_f64_be(text, start)
    if width == 8:
        # Redis reads the unsigned kind as signed too.
        return float(read_i64_be(text, start))
    sign: i64 = 1 << 8 * width - 1 if marker >= _WIDE_SIGNED else i64(0)
    return float((_read_unsigned(text, start, start + width) ^ sign) - sign)


def _read_unsigned(text: bytes, start: i64, end: i64) -> i64:
    number: i64 = 0
    for index in range(start, end):
        number = number << 8 | text[index]
    return number


def _require(text: bytes, end: i64) -> None:
    if end > len(text):
        raise CodecError("Missing bytes in input.")
