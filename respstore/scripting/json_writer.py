"""cjson.encode: the tokens of lua/flatten.lua to JSON. Nothing recurses."""

import math
from typing import Final

from librt.strings import BytesWriter
from mypy_extensions import i64, u8

from respstore.errors import to_text
from respstore.numbers import write_int
from respstore.scripting import tokens
from respstore.scripting.tokens import CodecError

_NAMED: Final = dict(zip(b'"\\/\b\f\n\r\t', b'"\\/bfnrt', strict=True))
# By byte. Empty for one that stands for itself.
_ESCAPES: Final = [
    b"\\%c" % _NAMED[byte] if byte in _NAMED else b"\\u%04x" % byte if byte < 32 else b""
    for byte in range(127)
] + [b"\\u007f"]
_HAS_ESCAPE: Final = bytes([escape != b"" for escape in _ESCAPES]).ljust(256, b"\0")


def write_json(stream: list[object], precision: int, not_finite: object) -> bytes:
    """`not_finite` is the setting of `cjson.encode_invalid_numbers`."""
    out = BytesWriter()
    # Of the innermost open container: the items still to come, and whether they have keys.
    left: i64 = 1
    has_keys = False
    outer: list[int] = []
    position: i64 = 0
    while True:
        if has_keys:
            position = _write_key(out, stream, position, precision, not_finite)
        left -= 1
        token = stream[position]
        if isinstance(token, bytes):
            _write_string(out, token)
        elif token is False:
            out.write(b"false")
        elif token is not True:
            _write_number(out, token, precision, not_finite)
        else:
            kind, operand = tokens.escape_at(stream, position)
            position += 2
            if kind == tokens.ARRAY or kind == tokens.TABLE:
                assert isinstance(operand, int)
                outer.append(2 * left + has_keys)
                left, has_keys = operand, kind == tokens.TABLE
                out.append(ord("{") if has_keys else ord("["))
                if left > 0:
                    position += 1
                    continue
            elif kind == tokens.FOREIGN:
                raise _cannot(_type_name(kind, operand), "type not supported")
            else:
                out.write(
                    b"true" if kind == tokens.BOOLEAN else b"-0" if kind == tokens.ZERO else b"null"
                )
        position += 1
        while left == 0:
            if not outer:
                return out.getvalue()
            out.append(ord("}") if has_keys else ord("]"))
            state: i64 = outer.pop()
            left, has_keys = state >> 1, state & 1 == 1
        out.append(ord(","))


def _write_key(
    out: BytesWriter, stream: list[object], position: i64, precision: int, not_finite: object
) -> i64:
    key = stream[position]
    if isinstance(key, bytes):
        _write_string(out, key)
    elif key is True and stream[position + 1] == tokens.ZERO:
        out.write(b'"-0"')
        position += 2
    elif key is True or key is False:
        kind, operand = tokens.escape_at(stream, position) if key else (i64(tokens.BOOLEAN), 0)
        raise _cannot(_type_name(kind, operand), "table key must be a number or string")
    else:
        out.append(ord('"'))
        _write_number(out, key, precision, not_finite)
        out.append(ord('"'))
    out.append(ord(":"))
    return position + 1


def _write_string(out: BytesWriter, text: bytes) -> None:
    out.append(ord('"'))
    size: i64 = len(text)
    has_escape = _HAS_ESCAPE
    plain: i64 = 0
    while plain < size and not has_escape[i64(text[plain])]:
        plain += 1
    out.write(text if plain == size else text[:plain])
    for index in range(plain, size):
        byte: i64 = text[index]
        if has_escape[byte]:
            out.write(_ESCAPES[byte])
        else:
            out.append(u8(byte))
    out.append(ord('"'))


def _write_number(out: BytesWriter, token: object, precision: int, not_finite: object) -> None:
    if isinstance(token, int) and precision == 14 and abs(token) < 100_000_000_000_000:
        write_int(out, token)
        return
    number = tokens.as_float(token)
    if math.isfinite(number) or not_finite is True:
        out.write(b"%.*g" % (precision, number))
    elif not_finite:
        out.write(b"null")
    else:
        raise _cannot("number", "must not be NaN or Inf")


def _type_name(kind: i64, operand: object) -> str:
    if isinstance(operand, bytes):
        return to_text(operand)
    return "boolean" if kind == tokens.BOOLEAN else "userdata" if kind == tokens.NULL else "table"


def _cannot(type_name: str, reason: str) -> CodecError:
    return CodecError(f"Cannot serialise {type_name}: {reason}")
