"""Gives words that sound alike one code, by the Double Metaphone algorithm."""

from typing import Final

from respstore.base.errors import ReplyError
from respstore.modules.search.text.marks import SOUND_MARK

_CODE_LENGTH: Final = 4
# The algorithm's time grows with the square of a word's length.
_LONGEST_WORD: Final = 256


def require_phonetics() -> None:
    """Refuse a PHONETIC field on a platform for which the library was not installed."""
    try:
        phonetic_term(b"a")
    except ImportError:
        raise ReplyError("PHONETIC is unsupported without the package doublemetaphone") from None


def phonetic_term(word: bytes) -> bytes | None:
    """The term that an index keeps for a word's sound, or None if it has none, as a number."""
    from doublemetaphone import doublemetaphone

    code: str = doublemetaphone(word[:_LONGEST_WORD])[0]
    return SOUND_MARK + code[:_CODE_LENGTH].encode() if code else None
