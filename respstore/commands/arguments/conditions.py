"""The conditions on a string's value that SET, DELEX and DELIFEQ take."""

from typing import Final

from xxhash import xxh3_64_hexdigest

from respstore.base.errors import ReplyError

COMPARISONS: Final = (b"IFEQ", b"IFNE", b"IFDEQ", b"IFDNE")
COMPARISON_USAGE: Final = "IFEQ expected|IFNE expected|IFDEQ digest|IFDNE digest"
_DIGEST_BYTES: Final = 16


def digest_of(value: bytes | bytearray) -> bytes:
    """XXH3 in hexadecimal, which clients also compute for themselves."""
    return xxh3_64_hexdigest(value).encode()


def comparison_holds(comparison: bytes, operand: bytes, value: bytes | bytearray | None) -> bool:
    """For one of the COMPARISONS. A missing value differs from everything."""
    wants_equal = comparison == b"IFEQ" or comparison == b"IFDEQ"
    if value is None:
        return not wants_equal
    if comparison == b"IFEQ" or comparison == b"IFNE":
        return (value == operand) == wants_equal
    if len(operand) != _DIGEST_BYTES:
        raise ReplyError("ERR must be exactly 16 hexadecimal characters")
    return (digest_of(value) == operand.lower()) == wants_equal
