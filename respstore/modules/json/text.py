"""JSON text, read and printed as RedisJSON does.

pydantic-core does the work. It prints with the library that RedisJSON uses, and its parser words
errors as that library does. What is here covers the few places where the two differ.
"""

import math
import re
from collections.abc import Callable
from typing import Final, final

from mypy_extensions import mypyc_attr
from pydantic_core import from_json, to_json

from respstore.base.errors import ReplyError
from respstore.base.numbers import INT64_MIN
from respstore.modules.json.tree import LARGEST_INTEGER, MOST_DEPTH, Size, copy_of

TOO_DEEP: Final = "recursion limit exceeded"
# A pattern that begins with this alternative steps over strings, whatever is inside them. Its
# repeats are possessive, because a plain one would keep over 100 bytes for each escape.
STRING_PATTERN: Final = rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"'

_TOKEN: Final = re.compile(STRING_PATTERN + rb"|[][{}]|(-?\d+)([-+.eE\d]*)")
_BAD_ESCAPE: Final = "invalid escape"
_ESCAPE: Final = re.compile(rb'\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4}|(u.{4}|.?))', re.DOTALL)
_MINUS_ZERO: Final = re.compile(rb"-0(?![^]},\s])")
_EXPONENT_SIGN: Final = re.compile(rb"(" + STRING_PATTERN + rb")|\+")
_LINE_START: Final = re.compile(rb"\n( *)(?:(" + STRING_PATTERN + rb":) )?")


@final
@mypyc_attr(acyclic=True)
class Parsed:
    """A node that is in no document yet, with its measurements."""

    def __init__(self, node: object) -> None:
        self.node = node
        self.size = Size()
        self.depth = int(self.size.count(node))
        self._is_taken = False

    def take(self) -> object:
        """The node the first time, and after that a copy. Nothing may change it in between."""
        if self._is_taken:
            return copy_of(self.node)
        self._is_taken = True
        return self.node


def decoded(word: bytes) -> str:
    try:
        return word.decode()
    except UnicodeDecodeError:
        raise ReplyError("Couldn't parse as UTF-8 string") from None


def parse(text: bytes, error_prefix: str = "", most_depth: int = MOST_DEPTH) -> Parsed:
    """RedisJSON starts a syntax error with "ERR " in some commands and with nothing in others."""
    try:
        parsed = Parsed(_load(text, most_depth))
        if (
            parsed.size.has_unfit_number
            or parsed.depth > most_depth
            or (b"-0" in text and _MINUS_ZERO.search(text) is not None)
        ):
            return Parsed(_load(_within_limits(text, most_depth), most_depth))
    except ValueError as error:
        decoded(text)
        raise ReplyError(f"{error_prefix}{error}") from None
    return parsed


def _load(text: bytes, most_depth: int) -> object:
    try:
        return from_json(text, allow_inf_nan=False, cache_strings="keys")
    except ValueError as error:
        if str(error).startswith(TOO_DEEP):
            # The library's own limit is higher, so it names a later place than ours.
            _within_limits(text, most_depth)
        elif str(error).startswith(_BAD_ESCAPE):
            # RedisJSON reads all four digits of a code point before it looks at them.
            for escape in _ESCAPE.finditer(text):
                if escape[1] is not None:
                    raise ValueError(f"{_BAD_ESCAPE} {place(text, escape.end())}") from None
        raise


def _within_limits(text: bytes, most_depth: int) -> bytes:
    """Valid text in which -0 and integers past 64 bits are floats. Raises ValueError at a limit."""
    pieces: list[bytes] = []
    depth = copied = 0
    for token in _TOKEN.finditer(text):
        word, end = token[0], token.end()
        if token[1] is not None:
            if math.isinf(float(word)):
                raise ValueError(f"number out of range {place(text, end)}")
            if not token[2] and (word == b"-0" or not INT64_MIN <= int(word) <= LARGEST_INTEGER):
                pieces.append(text[copied:end])
                copied = end
        elif word in (b"[", b"{"):
            depth += 1
            if depth > most_depth:
                raise ValueError(f"{TOO_DEEP} {place(text, end)}")
        elif word in (b"]", b"}"):
            depth -= 1
    return b".0".join([*pieces, text[copied:]])


def place(text: bytes, end: int) -> str:
    """Where the byte before `end` stands, in the words of an error."""
    line = text.count(b"\n", 0, end) + 1
    line_start = text.rfind(b"\n", 0, end) + 1
    return f"at line {line} column {end - line_start}"


def printed(node: object) -> bytes:
    return _without_exponent_signs(to_json(node))


def _without_exponent_signs(text: bytes) -> bytes:
    return _EXPONENT_SIGN.sub(rb"\1", text) if b"e+" in text else text


@final
class Layout:
    """The INDENT, NEWLINE and SPACE of JSON.GET."""

    def __init__(self) -> None:
        self.separators = {b"INDENT": b"", b"NEWLINE": b"", b"SPACE": b""}
        self._separator_bytes = 0

    def printed(self, node: object, check_size: Callable[[int], None]) -> bytes:
        """Long separators can make the text far larger than the nodes, hence `check_size`."""
        indent, newline, space = self.separators.values()
        text = _without_exponent_signs(to_json(node, indent=1))
        pieces: list[bytes] = []
        copied = 0
        for line in _LINE_START.finditer(text):
            depth = len(line[1])
            self._separator_bytes += len(newline) + depth * len(indent) + len(space)
            check_size(self._separator_bytes)
            pieces += [text[copied : line.start()], newline, indent * depth]
            if line[2] is not None:
                pieces += [line[2], space]
            copied = line.end()
        return b"".join([*pieces, text[copied:]])
