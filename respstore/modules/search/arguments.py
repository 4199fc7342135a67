"""Reads the words of a search command, with RediSearch's messages for wrong ones."""

from typing import Final

from respstore.base.errors import ReplyError, to_text
from respstore.base.numbers import parse_float, parse_int
from respstore.commands.arguments.options import OptionCursor

NO_ARGUMENT: Final = "Expected an argument, but none provided"
NOT_CONVERTIBLE: Final = "Could not convert argument to expected type"
OUT_OF_BOUNDS: Final = "Value is outside acceptable bounds"


def unknown_argument(cursor: OptionCursor, clause: str) -> ReplyError:
    place = f"at position {cursor.position} for {clause}"
    return ReplyError(f"Unknown argument `{to_text(cursor.word())}` {place}")


def bad_arguments(option: str, reason: str = NOT_CONVERTIBLE) -> ReplyError:
    return ReplyError(f"Bad arguments for {option}: {reason}")


def whole_number(word: bytes) -> int | None:
    """The module also takes a whole number that is spelled like a double, such as 1e3."""
    number = parse_int(word)
    if number is not None:
        return number
    value = parse_float(word)
    return int(value) if value is not None and abs(value) < 2.0**63 and value % 1 == 0 else None


def read_word(cursor: OptionCursor, option: str) -> bytes:
    if not cursor.more():
        raise bad_arguments(option, NO_ARGUMENT)
    return cursor.word()


def read_integer(cursor: OptionCursor, option: str, least: int) -> int:
    number = whole_number(read_word(cursor, option))
    if number is None:
        raise bad_arguments(option)
    if number < least:
        raise bad_arguments(option, OUT_OF_BOUNDS)
    return number


def read_count(cursor: OptionCursor, option: str, least: int = 0) -> int:
    """An integer that fits in 32 bits."""
    count = read_integer(cursor, option, least)
    if count >= 1 << 32:
        raise bad_arguments(option, OUT_OF_BOUNDS)
    return count


def read_list(cursor: OptionCursor, option: str) -> list[bytes]:
    """A count, and then that many words."""
    count = read_integer(cursor, option, 0)
    if not cursor.more(count):
        raise bad_arguments(option, NO_ARGUMENT)
    return cursor.take(count)


def read_limit(cursor: OptionCursor, most_offset: int, most_count: int) -> tuple[int, int]:
    """The offset and the count that follow LIMIT."""
    if not cursor.more(2):
        raise ReplyError("LIMIT requires two arguments")
    offset, count = whole_number(cursor.word()), whole_number(cursor.word())
    if offset is None or count is None or offset < 0 or count < 0:
        raise ReplyError("LIMIT needs two numeric arguments")
    if offset and not count:
        raise ReplyError("The `offset` of the LIMIT must be 0 when `num` is 0")
    if count > most_count:
        raise ReplyError(f"LIMIT exceeds maximum of {most_count}")
    if offset > most_offset:
        raise ReplyError(f"OFFSET exceeds maximum of {most_offset}")
    return offset, count
