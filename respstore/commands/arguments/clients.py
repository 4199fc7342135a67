"""Words that describe a client."""

from typing import Final

from respstore.base.errors import SYNTAX, ReplyError
from respstore.base.words import keyword

_VISIBLE: Final = bytes(range(ord("!"), ord("~") + 1))


def to_label(word: bytes, what: str) -> bytes:
    """A word that CLIENT LIST can show without breaking its line into other fields."""
    if word.translate(None, _VISIBLE):
        raise ReplyError(f"ERR {what} cannot contain spaces, newlines or special characters.")
    return word


def to_client_name(word: bytes) -> bytes:
    return to_label(word, "Client names")


def is_on(switch: bytes) -> bool:
    switch = keyword(switch)
    if switch not in (b"ON", b"OFF"):
        raise ReplyError(SYNTAX)
    return switch == b"ON"
