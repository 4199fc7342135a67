"""The cursor with which commands read their options."""

from typing import final

from mypy_extensions import mypyc_attr

from respstore.base.errors import NOT_INTEGER, SYNTAX, ReplyError, wrong_arity
from respstore.base.numbers import INT64_MAX, to_int
from respstore.base.words import keyword


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class OptionCursor:
    """Reads a command's words from left to right, beginning at `position`.

        options = OptionCursor(words)
        while options.more():
            if options.accept(b"REV"):
                reverse = True
            elif options.accept(b"LIMIT", 2):
                offset, count = options.integer(), options.integer()
            else:
                raise ReplyError(SYNTAX)

    Reading past the last word, or finishing before it, raises `error`.
    """

    def __init__(self, words: list[bytes], position: int = 0, error: str = SYNTAX) -> None:
        self._words = words
        self._error = error
        # The index of the next word to be read.
        self.position = position

    def more(self, count: int = 1) -> bool:
        """Whether at least this many words are left."""
        return self.position + count <= len(self._words)

    def accept(self, name: bytes, operands: int = 0) -> bool:
        """Step over the next word if it is `name` and at least `operands` words follow it.

        `name` is in upper case, and the word may be in any. Redis treats an option that lacks
        some of its operands as an unknown word, and so does not look at those that it has.
        """
        if self.position + operands >= len(self._words):
            return False
        word = self._words[self.position]
        if len(word) != len(name) or keyword(word) != name:
            return False
        self.position += 1
        return True

    def peek(self) -> bytes:
        """The next word in upper case, without stepping over it. It is empty at the end."""
        return keyword(self._words[self.position]) if self.more() else b""

    def word(self) -> bytes:
        """Read the next word as it was sent."""
        if self.position >= len(self._words):
            raise ReplyError(self._error)
        self.position += 1
        return self._words[self.position - 1]

    def keyword(self) -> bytes:
        """Read the next word in upper case."""
        return keyword(self.word())

    def integer(self, error: str = NOT_INTEGER) -> int:
        return to_int(self.word(), error)

    def take(self, count: int) -> list[bytes]:
        """Read exactly this many words. The count may be one that a client sent."""
        if count < 0 or not self.more(count):
            raise ReplyError(self._error)
        self.position += count
        return self._words[self.position - count : self.position]

    def rest(self) -> list[bytes]:
        """Read all the words that are left."""
        words = self._words[self.position :]
        self.position += len(words)
        return words

    def finish(self) -> None:
        """Refuse any word that is left."""
        if self.more():
            raise ReplyError(self._error)


def only_option(earlier: bytes, option: bytes) -> bytes:
    """An option may be repeated, but not combined with another of its group."""
    if earlier and earlier != option:
        raise ReplyError(SYNTAX)
    return option


def expect_words(name: str, words: list[bytes], least: int, most: int = INT64_MAX) -> None:
    """For a module's command that counts its arguments itself."""
    if not least <= len(words) <= most:
        raise wrong_arity(name)
