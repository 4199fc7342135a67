"""Commands and replies as JSON. Every string is in base64, since keys and values may be any bytes.

A reply is a string, null, a number, a list, or one of these objects:

    {"error": text}
    {"integer": digits}            One that JavaScript would round.
    {"start": string, "size": n}   A string that was cut short.
    {"more": n}                    At the end of a list that was cut short.
"""

from base64 import b64decode, b64encode
from typing import Any, Final

from respstore.base.errors import ReplyError
from respstore.server.http.errors import HttpError

# The longest value that the console shows whole and edits. web/lib/server.js has it too.
VALUE_BYTES: Final = 512 * 1024
# Room for a value and for the one that it replaces, both in base64.
BODY_BYTES: Final = 3 * VALUE_BYTES + 64 * 1024
MOST_COMMANDS: Final = 200
MOST_WORDS: Final = 5000

_ANSWER_BYTES: Final = 2 * VALUE_BYTES
_ANSWER_ITEMS: Final = 5000
# Once an answer is full, a string still keeps this much, so that names stay whole.
_LEAST_STRING_BYTES: Final = 256
_LARGEST_EXACT_INTEGER: Final = 2**53


def read_word(word: object) -> bytes:
    try:
        if isinstance(word, str):
            return b64decode(word, validate=True)
    except ValueError:
        pass
    raise HttpError(400, "a store, a key or a word of a command must be a string in base64")


def read_commands(commands: object) -> list[list[bytes]]:
    if not isinstance(commands, list) or not all(isinstance(c, list) and c for c in commands):
        raise HttpError(400, "commands must be a list, each of them a list of one or more words")
    check_amount(commands)
    return [[read_word(word) for word in command] for command in commands]


def check_amount(commands: list[list[Any]]) -> None:
    if len(commands) > MOST_COMMANDS or sum(map(len, commands)) > MOST_WORDS:
        raise HttpError(413, f"a request takes {MOST_COMMANDS} commands and {MOST_WORDS} words")


def spell_word(word: bytes) -> str:
    return b64encode(word).decode()


class Speller:
    """Spells the replies of one answer, and cuts them short where it would grow too large."""

    def __init__(self, string_bytes: int = VALUE_BYTES) -> None:
        self._string_bytes = string_bytes
        self._bytes_left = _ANSWER_BYTES
        self._items_left = _ANSWER_ITEMS

    def spell_each(self, replies: list[Any]) -> list[object]:
        return [self.spell(reply) for reply in replies]

    def spell(self, reply: Any) -> object:
        self._items_left -= 1
        if isinstance(reply, bytes):
            room = min(self._string_bytes, max(self._bytes_left, _LEAST_STRING_BYTES))
            self._bytes_left -= min(room, len(reply))
            if len(reply) <= room:
                return spell_word(reply)
            return {"start": spell_word(reply[:room]), "size": len(reply)}
        if isinstance(reply, list):
            return self._spell_list(reply)
        if isinstance(reply, ReplyError):
            return {"error": reply.message}
        if isinstance(reply, int) and abs(reply) > _LARGEST_EXACT_INTEGER:
            return {"integer": str(reply)}
        return reply

    def _spell_list(self, replies: list[Any]) -> list[object]:
        spelled: list[object] = []
        for reply in replies:
            if self._items_left <= 0:
                return [*spelled, {"more": len(replies) - len(spelled)}]
            spelled.append(self.spell(reply))
        return spelled
