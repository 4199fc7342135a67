"""Cuts Chinese, which has no spaces between its words.

Redis finds the words with a dictionary. Here each character is a word, and a query's word is a
phrase of characters, so that it is found wherever it is written.
"""

import re
from typing import Final

from respstore.base.errors import to_bytes, to_text

_HAN: Final = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_PUNCTUATION: Final = "\u2014\u2018\u2019\u201c\u201d\u2026\u3000-\u303f\uff01-\uff0f\uff1a-\uff1f"
_PIECE: Final = re.compile(f"([{_HAN}]|[^{_HAN}{_PUNCTUATION}]+)|.")


def split_characters(text: bytes) -> list[tuple[bytes, int]]:
    """Each Chinese character and each stretch of other text, with where it starts."""
    pieces: list[tuple[bytes, int]] = []
    start = 0
    for found in _PIECE.finditer(to_text(text)):
        piece = to_bytes(found.group())
        if found.group(1):
            pieces.append((piece, start))
        start += len(piece)
    return pieces
