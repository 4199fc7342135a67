"""Inverted indexes: for each term of the TEXT fields, or each tag, the documents that have it."""

from typing import Final, final

from mypy_extensions import mypyc_attr

from respstore.base.sharded_dict import ShardedDict
from respstore.modules.search.indexing.words import OrderedWords

# A term that is derived from a word begins with a mark that says how.
STEM_MARK: Final = b"+"
SOUND_MARK: Final = b"<"
SYNONYM_MARK: Final = b"~"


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
    def __init__(self, term: bytes, is_word: bool) -> None:
        self.term = term
        # False for a term that is only derived from words.
        self.is_word = is_word
        # By document id, in ascending order.
        self.hits: dict[int, Hit] = {}


@final
class TermIndex:
    """The terms of all TEXT fields together, or the tags of one TAG field."""

    def __init__(self) -> None:
        self._postings: ShardedDict[bytes, Postings] = ShardedDict({})
        # Without derived terms.
        self.words = OrderedWords()

    def size(self) -> int:
        return len(self._postings)

    def hits(self, term: bytes) -> dict[int, Hit]:
        """By ascending document id. It is the index's own dict, and must not be changed."""
        postings = self._postings.get(term)
        return {} if postings is None else postings.hits
