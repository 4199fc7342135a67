"""Spares a command's arguments the way from Lua to Python, if Python has them already.

A call site is a place where a script calls `redis.call` or `redis.pcall` with a constant for the
command's name. lupa is slow to pass an argument, and most are constants or items of KEYS and ARGV.
So each site gets a function of its own (see prelude/calls.lua), which passes only the others.
site_rewriting.py finds the sites.
"""

from typing import Final, final

from mypy_extensions import i64

from respstore.lua.registers import CONSTANT, ITEM, Content
from respstore.lua.tokens import command_word


@final
class CallSite:
    def __init__(
        self, caller: bytes, arguments: list[Content], is_open: bool, ignores_reply: bool
    ) -> None:
        self.caller = caller  # "call" or "pcall"
        # Whether the last argument is a call or `...`, which may give any number of values.
        self.is_open = is_open
        self.ignores_reply = ignores_reply
        self.words = [each.text if each.kind == CONSTANT else b"" for each in arguments]
        # For each argument, k if Python knows it and p if Lua has to pass it.
        self.shape = b"".join([b"k" if e.kind in (CONSTANT, ITEM) else b"p" for e in arguments])
        self._gaps = bytes([at for at, letter in enumerate(self.shape) if letter == ord("p")])
        self._items = [
            _Item(position, each) for position, each in enumerate(arguments) if each.kind == ITEM
        ]

    def words_with(
        self, passed: tuple[object, ...], run_args: list[bytes], key_count: i64
    ) -> list[bytes] | None:
        """The command, or None if one of its arguments is neither a string nor a number.

        `run_args` are the running script's keys and then its other arguments.
        """
        words = self.words.copy()
        for item in self._items:
            index = item.index if item.is_key else key_count + item.index
            if index >= (key_count if item.is_key else len(run_args)):
                return None
            words[item.position] = run_args[index]
        gaps = self._gaps
        count: i64 = 0
        for value in passed:
            word = command_word(value)
            if word is None:
                return None
            if count < len(gaps):
                words[i64(gaps[count])] = word
            else:
                words.append(word)
            count += 1
        return words


@final
class _Item:
    """The word at this position of a command is an item of KEYS or of ARGV."""

    def __init__(self, position: i64, content: Content) -> None:
        self.position = position
        self.is_key = content.text == b"KEYS"
        self.index: i64 = content.index - 1


# Stands for the calls of which nothing is known beforehand.
ANY_CALL: Final = CallSite(b"", [], is_open=True, ignores_reply=False)
