"""Inverted indexes: for each term of the TEXT fields, or each tag, the documents that have it."""

from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from respstore.base.sharded_dict import ShardedDict
from respstore.modules.search.indexing.words import OrderedWords
from respstore.modules.search.text.marks import MARKS, STEM_MARK
from respstore.values.base import Value
from respstore.values.footprint import DICT_ENTRY, OBJECT, SLOT, STRING

_SMALLEST_DICT_BYTES: Final = 224
_TERM_BYTES: Final[int] = OBJECT + _SMALLEST_DICT_BYTES + 2 * STRING + DICT_ENTRY + SLOT


@final
@mypyc_attr(acyclic=True)
class Hit:
    """How a term occurs in one document. Equal hits may be one object, so none is ever changed."""

    def __init__(self, fields: int, frequency: int, positions: list[int]) -> None:
        # The `Field.mask` of each field that has the term.
        self.fields = fields
        # Each occurrence counts the whole part of its field's weight, and at least 1.
        self.frequency = frequency
        # Ascending from 1, and running on from one field into the next.
        self.positions = positions


@final
@mypyc_attr(acyclic=True)
class Postings:
    def __init__(self, term: bytes) -> None:
        self.term = term
        # By document id, in ascending order.
        self.hits: dict[int, Hit] = {}
        # The last document that was found to have the term, and the term's frequency there.
        self.last_id: i64 = 0
        self.last_frequency: i64 = 0
        # The word's stem term, kept because finding it costs more than all the rest of indexing.
        self.stem: bytes | None = None
        self.stem_language = ""


@final
@mypyc_attr(acyclic=True)
class _Discarded(Value):
    """Some terms on their way to being freed. Freeing all their hits at once could take seconds."""

    def __init__(self, postings: dict[bytes, Postings]) -> None:
        self._postings = postings

    def containers(self) -> list[object]:
        parts: list[object] = [each.hits for each in self._postings.values()]
        parts.append(self._postings)
        return parts


@final
class TermIndex:
    """The terms of all TEXT fields together, or the tags of one TAG field."""

    def __init__(self, holds_tags: bool = False) -> None:
        self._holds_tags = holds_tags
        self._postings: ShardedDict[bytes, Postings] = ShardedDict({})
        # Without derived terms.
        self.words = OrderedWords()
        # Each with its mark.
        self.stems = OrderedWords()
        # Without the entries for documents.
        self.memory_bytes = 0

    def size(self) -> int:
        return len(self._postings)

    def hits(self, term: bytes) -> dict[int, Hit]:
        """By ascending document id. It is the index's own dict, and must not be changed."""
        postings = self._postings.get(term)
        return {} if postings is None else postings.hits

    def open(self, term: bytes) -> Postings:
        """The term's postings, to which the caller must add a hit if they are new."""
        postings = self._postings.get(term)
        if postings is None:
            postings = Postings(term)
            self._postings.put(term, postings)
            self.memory_bytes += _TERM_BYTES + len(term)
            if self._is_word(term):
                self.words.add(term)
            elif term.startswith(STEM_MARK):
                self.stems.add(term)
        return postings

    def close_if_empty(self, postings: Postings) -> None:
        if len(postings.hits) == 0:
            term = postings.term
            self._postings.pop(term)
            self.memory_bytes -= _TERM_BYTES + len(term)
            if self._is_word(term):
                self.words.remove(term)
            elif term.startswith(STEM_MARK):
                self.stems.remove(term)

    def containers(self) -> list[object]:
        """As `Value.containers`."""
        return [
            self.words.runs,
            self.stems.runs,
            *[_Discarded(part) for part in self._postings.dicts()],
        ]

    def _is_word(self, term: bytes) -> bool:
        return self._holds_tags or (len(term) > 0 and not term.startswith(MARKS))
