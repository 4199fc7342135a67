"""Redis's quoting, as inline commands, config files and MONITOR use it."""

import re
from typing import Final

_SPACE: Final = b" \t\r\n\v\f"
_WORD: Final = re.compile(
    rb"""[ \t\r\n\v\f]*+([^ \t\r\n"']*+)"""
    rb"""(?:"((?:[^"\\]|\\.)*+)"(?!\S)|'((?:\\'|[^'])*+)'(?!\S)|(?!["']))""",
    re.DOTALL,
)
_ESCAPE: Final = re.compile(rb"\\(x[0-9a-fA-F]{2}|.)", re.DOTALL)
_NAMED: Final = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"b": b"\b", b"a": b"\a"}
_NAME_OF: Final = {byte: name for name, byte in _NAMED.items()} | {b'"': b'"', b"\\": b"\\"}
_UNPRINTABLE: Final = re.compile(rb'[^ -~]|["\\]')


def split_words(line: bytes) -> list[bytes] | None:
    """The words of a line, or None if its quotes do not balance."""
    if b'"' not in line and b"'" not in line:
        return line.split()
    words: list[bytes] = []
    position = 0
    end = len(line.rstrip(_SPACE))
    while position < end:
        match = _WORD.match(line, position)
        if match is None:
            return None
        bare, double_quoted, single_quoted = match.groups(b"")
        words.append(
            bare + _ESCAPE.sub(_unescape, double_quoted) + single_quoted.replace(b"\\'", b"'")
        )
        position = match.end()
    return words


def keyword(word: bytes) -> bytes:
    """An option in upper case. Most already are, and looking is cheaper than converting."""
    for index in range(min(len(word), 32)):
        if word[index] >= ord("a"):
            return word.upper()
    return word


def quote(word: bytes) -> bytes:
    """The word in double quotes and in ASCII, such that `split_words` reads it back."""
    return b'"' + _UNPRINTABLE.sub(_escape, word) + b'"'


def _unescape(match: re.Match[bytes]) -> bytes:
    code = match.group(1)
    return bytes([int(code[1:], 16)]) if len(code) == 3 else _NAMED.get(code, code)


def _escape(match: re.Match[bytes]) -> bytes:
    byte = match.group()
    return b"\\" + _NAME_OF.get(byte, b"x%02x" % byte[0])
