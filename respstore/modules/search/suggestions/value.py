"""Texts with scores, in an order that finds those with a prefix whatever their case."""

from typing import Final, final

from mypy_extensions import mypyc_attr

from respstore.base.errors import to_bytes, to_text
from respstore.base.sharded_dict import ShardedDict
from respstore.modules.search.indexing.words import OrderedWords
from respstore.values.base import Value
from respstore.values.footprint import EMPTY_LIST, OBJECT, SLOT, STRING, sharded_bytes

_SCORE_BYTES: Final = 8
# It is in no UTF-8 text, and sorts after all that is.
_PAST_TEXT: Final = b"\xff"


def folded(text: bytes) -> bytes:
    return text.lower() if text.isascii() else to_bytes(to_text(text).lower())


def _sort_key(text: bytes) -> bytes:
    return folded(text) + b"\0" + text


@final
@mypyc_attr(acyclic=True)
class Suggestion:
    """It never changes, so copies of a value share it. An empty payload is none."""

    def __init__(self, text: bytes, score: float, payload: bytes) -> None:
        self.text = text
        self.length = len(to_text(text))
        self.score = score
        self.payload = payload

    def payload_bytes(self) -> int:
        return len(self.text) + _SCORE_BYTES + len(self.payload)


@final
class Suggestions(Value):
    def __init__(self) -> None:
        self._by_key: ShardedDict[bytes, Suggestion] = ShardedDict({})
        self._keys = OrderedWords()
        self._text_bytes = 0
        self._attached_bytes = 0

    def size(self) -> int:
        return len(self._by_key)

    def copy(self) -> "Suggestions":
        twin = Suggestions()
        twin._by_key, twin._keys = self._by_key.copy(), self._keys.copy()
        twin._text_bytes, twin._attached_bytes = self._text_bytes, self._attached_bytes
        return twin

    def payload_bytes(self) -> int:
        return self._text_bytes + self._attached_bytes + _SCORE_BYTES * self.size()

    def memory_bytes(self) -> int:
        # Each text is kept once by itself and twice in its key.
        strings = 3 * self._text_bytes + self._attached_bytes
        entries = self.size() * (OBJECT + SLOT + 3 * STRING)
        return 3 * (OBJECT + EMPTY_LIST) + sharded_bytes(self._by_key) + entries + strings

    def containers(self) -> list[object]:
        return [*self._by_key.dicts(), self._keys.runs]

    def get(self, text: bytes) -> Suggestion | None:
        return self._by_key.get(_sort_key(text))

    def put(self, suggestion: Suggestion) -> None:
        key = _sort_key(suggestion.text)
        replaced = self._by_key.put(key, suggestion)
        self._count(suggestion, 1)
        if replaced is None:
            self._keys.add(key)
        else:
            self._count(replaced, -1)

    def remove(self, text: bytes) -> bool:
        key = _sort_key(text)
        removed = self._by_key.pop(key)
        if removed is not None:
            self._keys.remove(key)
            self._count(removed, -1)
        return removed is not None

    def _count(self, suggestion: Suggestion, sign: int) -> None:
        self._text_bytes += sign * len(suggestion.text)
        self._attached_bytes += sign * len(suggestion.payload)

    def starting_with(self, prefix: bytes) -> list[Suggestion]:
        """The prefix is folded."""
        found = [self._by_key[key] for key in self._keys.with_prefix(prefix, self.size())]
        if b"\0" in prefix:
            return [each for each in found if folded(each.text).startswith(prefix)]
        return found

    def letters_after(self, prefix: bytes) -> list[str]:
        """Each letter that follows the folded prefix in some text."""
        letters: list[str] = []
        key = self._keys.first_from(prefix + b"\1")
        while key is not None and key.startswith(prefix):
            letter = to_text(key[len(prefix) : len(prefix) + 4])[0]
            letters.append(letter)
            key = self._keys.first_from(max(prefix + to_bytes(letter) + _PAST_TEXT, key + b"\0"))
        return letters
