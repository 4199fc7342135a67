"""Reads the arguments that only pipelines have, with the module's messages for wrong ones."""

from respstore.base.errors import ReplyError, to_text
from respstore.commands.arguments.options import OptionCursor
from respstore.modules.search.query.options import (
    OUT_OF_BOUNDS,
    bad_arguments,
    read_word,
    whole_number,
)


def unknown_argument(words: OptionCursor, clause: str) -> ReplyError:
    place = f"at position {words.position} for {clause}"
    return ReplyError(f"Unknown argument `{to_text(words.word())}` {place}")


def read_count(words: OptionCursor, clause: str, least: int = 0) -> int:
    count = whole_number(read_word(words, clause))
    if count is None:
        raise bad_arguments(clause)
    if not least <= count < 1 << 32:
        raise bad_arguments(clause, OUT_OF_BOUNDS)
    return count
