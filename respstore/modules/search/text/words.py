"""Cuts text into words, as Redis's query engine does."""

import re
from typing import Final

from respstore.base.errors import to_bytes, to_text
from respstore.modules.search.text.chinese import split_characters
from respstore.modules.search.text.stems import CHINESE

DEFAULT_STOP_WORDS: Final = frozenset(
    b"a is the an and are as at be but by for if in into it no not of on or such that their "
    b"then there these they this to was will with".split()
)

# An underscore and a backslash are not here, and neither is a line break: control characters are
# dropped, so the words on either side of a line break become one.
SEPARATORS: Final = b" \t,./(){}[]:;~!@#$%^&*-=+|'`\"<>?"
_CONTROLS: Final = bytes(code for code in [*range(32), 127] if code != ord("\t"))
_SEPARATORS_TO_SPACES: Final = bytes.maketrans(SEPARATORS, b" " * len(SEPARATORS))
_RAW_WORD: Final = re.compile(rb"(?:[^\\%s]|\\.?)++" % re.escape(SEPARATORS), re.DOTALL)
_ESCAPE_OR_CONTROL: Final = re.compile(rb"\\[\x00-\x1f\x7f]*([^\x00-\x1f\x7f]?)|[\x00-\x1f\x7f]")


def lower(word: bytes) -> bytes:
    """Lower the case of UTF-8. Like Redis, leave alone a word that this would make longer."""
    if word.isascii():
        return word.lower()
    # Python would choose the final form of sigma at the end of a word, which Redis never does.
    letters = to_text(word).replace("\u03a3", "\u03c3")
    lowered = to_bytes(letters.lower())
    return lowered if len(lowered) <= len(word) else word


def tokenize(text: bytes, stop_words: frozenset[bytes], language: str = "") -> list[bytes]:
    """The words of a text in lower case. Stop words are left out, and take up no position."""
    if b"\\" in text or b"\0" in text or language == CHINESE:
        return [word for word, _, _ in locate_words(text, stop_words, language)]
    spaced = text.translate(_SEPARATORS_TO_SPACES, _CONTROLS)
    if spaced.isascii():
        words = spaced.lower().split()
    else:
        words = [lower(word) for word in spaced.split()]
    return [word for word in words if word not in stop_words]


def locate_words(
    text: bytes, stop_words: frozenset[bytes], language: str = ""
) -> list[tuple[bytes, int, int]]:
    """The same words as `tokenize` gives, each with where it starts and ends in the text."""
    located: list[tuple[bytes, int, int]] = []
    spaced = text.translate(_SEPARATORS_TO_SPACES, _CONTROLS)
    if len(spaced) == len(text) and text.isascii() and b"\\" not in text:
        start = 0
        for word in spaced.lower().split(b" "):
            end = start + len(word)
            if word and word not in stop_words:
                located.append((word, start, end))
            start = end + 1
        return located
    for found in _RAW_WORD.finditer(text.partition(b"\0")[0]):
        raw = found.group()
        for piece, offset in split_characters(raw) if language == CHINESE else [(raw, 0)]:
            word = lower(piece if piece.isalnum() else _ESCAPE_OR_CONTROL.sub(rb"\1", piece))
            if word and word not in stop_words:
                start = found.start() + offset
                located.append((word, start, start + len(piece)))
    return located
