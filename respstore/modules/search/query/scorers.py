"""The scorers, which rank a document by how it matched. Their arithmetic is Redis's.

While `Scorer.notes` is a list, each step of a score is also described in it, for EXPLAINSCORE.
"""

import math
from typing import Final, final

from respstore.base.errors import ReplyError, to_text
from respstore.base.float32 import single
from respstore.modules.search.indexing.document import Document
from respstore.modules.search.indexing.index import Index
from respstore.modules.search.query.matchers import (
    Bonus,
    Group,
    Matcher,
    Nearest,
    TermMatcher,
    Union,
    positions_of_each,
)
from respstore.modules.search.query.options import QueryOptions
from respstore.modules.search.query.positions import spread
from respstore.resp.replies import Reply, Status

# BM25's k1 and k1 + 1, which Redis holds in single precision.
_K1: Final = 1.2000000476837158
_K1_PLUS_ONE: Final = 2.200000047683716
# Its score is that of BM25STD, divided by the highest of the query's.
NORMALIZED: Final = b"BM25STD.NORM"


def plain_rarity(term: TermMatcher, index: Index) -> float:
    """The inverse document frequency of the older scorers: a base 2 logarithm, rounded down."""
    return float(math.frexp(1 + (len(index.documents) + 1) / len(term.hits))[1] - 1)


class Scorer:
    """As it stands, DOCSCORE."""

    def __init__(self, index: Index, options: QueryOptions) -> None:
        self.index = index
        self.options = options
        self.average_length = index.average_length()
        self.notes: list[Reply] | None = None

    def score(self, root: Matcher, document: Document) -> float:
        """The root must have just been asked about this document."""
        if self.notes is not None:
            self.note(f"Document's score is {document.score:.2f}")
        return document.score

    def note(self, text: str, parts: int = 0) -> None:
        """Describe a step, which is made of the last `parts` steps described."""
        notes = self.notes
        assert notes is not None
        line = Status(text.replace("\r", " ").replace("\n", " "))
        start = len(notes) - parts
        notes[start:] = [[line, notes[start:]] if parts else line]


class _Summing(Scorer):
    """A scorer that adds up a value for each clause that matched."""

    def total(self, matcher: Matcher, document: Document) -> float:
        if isinstance(matcher, TermMatcher):
            return self.of_term(matcher, document)
        if isinstance(matcher, Group) and matcher.found:
            return self.of_group(matcher, document)
        if isinstance(matcher, Bonus) and matcher.found is not None:
            return self.total(matcher.found, document)
        return self.of_other(matcher, document)

    def of_group(self, group: Group, document: Document) -> float:
        total = 0.0
        for child in group.found:
            total += self.total(child, document)
        if self.notes is not None:
            self.note(f"(Weight {group.weight:.2f} * {self.parts()} {total:.2f})", len(group.found))
        return group.weight * total

    def parts(self) -> str:
        return "children BM25"

    def of_term(self, term: TermMatcher, document: Document) -> float:
        raise NotImplementedError

    def of_other(self, matcher: Matcher, document: Document) -> float:
        raise NotImplementedError

    def rarity(self, term: TermMatcher) -> float:
        if term.rarity < 0:
            term.rarity = plain_rarity(term, self.index)
        return term.rarity

    def slop(self, root: Matcher) -> int:
        if isinstance(root, Bonus) and root.found is not None:
            root = root.found
        if not isinstance(root, Group) or len(root.found) < 2:
            return 1
        return spread(positions_of_each(root.found)) or len(root.found) - 1


@final
class _StandardBm25(_Summing):
    def score(self, root: Matcher, document: Document) -> float:
        words = self.total(root, document)
        if self.notes is not None:
            text = f"Final BM25 : words BM25 {words:.2f} * document score {document.score:.2f}"
            self.note(text, 1)
        return document.score * words

    def of_term(self, term: TermMatcher, document: Document) -> float:
        if term.rarity < 0:
            others = len(self.index.documents) - len(term.hits)
            odds = single(single(others + 0.5) / single(len(term.hits) + 0.5))
            term.rarity = math.log(single(1 + odds))
        return self._value(term.term, term.weight, term.rarity, term.hit.frequency, document)

    def of_other(self, matcher: Matcher, document: Document) -> float:
        if matcher.is_everything:
            return self._value(b"*", matcher.weight, 1.0, 1, document)
        if self.notes is not None:
            self.note("Irrelevant token -> score is 0")
        return 0.0

    def _value(
        self, term: bytes, weight: float, rarity: float, count: int, document: Document
    ) -> float:
        average = self.average_length
        frequency = float(count)
        # Redis's score is NaN in an index without words. Here all its documents are of one length.
        factor = 0.25 + 0.75 * float(document.length) / average if average else 1.0
        value = weight * rarity * frequency * _K1_PLUS_ONE / (frequency + _K1 * factor)
        if self.notes is not None:
            self.note(
                f"{to_text(term)}: ({value:.2f} = Weight {weight:.2f} * IDF {rarity:.2f} * "
                f"(F {frequency:.2f} * (k1 1.2 + 1)) / (F {frequency:.2f} + k1 1.2 * (1 - b 0.75 + "
                f"b 0.75 * Doc Len {document.length} / Average Doc Len {average:.2f})))"
            )
        return value


@final
class _Tanh(Scorer):
    def __init__(self, index: Index, options: QueryOptions) -> None:
        super().__init__(index, options)
        self._bm25 = _StandardBm25(index, options)

    def score(self, root: Matcher, document: Document) -> float:
        self._bm25.notes = self.notes
        score = self._bm25.score(root, document)
        factor = self.options.tanh_factor
        if self.notes is not None:
            inside = f"stretch factor 1/{factor} * Final BM25 {score:.2f}"
            self.note(f"Final Normalized BM25 : tanh({inside})", 1)
        return math.tanh(1 / factor * score)


@final
class _OldBm25(_Summing):
    def score(self, root: Matcher, document: Document) -> float:
        words = self.total(root, document)
        slop = self.slop(root)
        if self.notes is not None:
            factors = f"words BM25 {words:.2f} * document score {document.score:.2f}"
            self.note(f"Final BM25 : {factors} / slop {slop}", 1)
        return document.score * words / slop

    def of_term(self, term: TermMatcher, document: Document) -> float:
        return self._value(term.weight, self.rarity(term), term.hit.frequency, True)

    def of_other(self, matcher: Matcher, document: Document) -> float:
        if matcher.frequency:
            return self._value(matcher.weight, 1.0, matcher.frequency, False)
        if self.notes is not None:
            self.note("Frequency 0 -> value 0")
        return 0.0

    def _value(self, weight: float, rarity: float, count: int, is_term: bool) -> float:
        average = self.average_length
        value = weight * rarity * count / (count + _K1 * (0.5 + 0.5 * average))
        if self.notes is not None:
            idf = f"IDF {rarity:.2f} * " if is_term else ""
            self.note(
                f"({value:.2f} = Weight {weight:.2f} * {idf}F {count} / (F {count} + k1 1.2 * "
                f"(1 - b 0.5 + b 0.5 * Average Len {average:.2f})))"
            )
        return value


@final
class _TfIdf(_Summing):
    def score(self, root: Matcher, document: Document) -> float:
        by_length = self.options.scorer == b"TFIDF.DOCNORM"
        norm = document.length if by_length else document.max_frequency
        if not document.score or not norm:
            if self.notes is not None:
                zero = "length" if by_length else "max frequency"
                self.note(f"Document {zero if document.score else 'score'} is 0")
            return 0.0
        words = self.total(root, document)
        slop = self.slop(root)
        if self.notes is not None:
            factors = f"words TFIDF {words:.2f} * document score {document.score:.2f}"
            self.note(f"Final TFIDF : {factors} / norm {norm} / slop {slop}", 1)
        return document.score * words / norm / slop

    def parts(self) -> str:
        return "total children TFIDF"

    def of_term(self, term: TermMatcher, document: Document) -> float:
        count, rarity = term.hit.frequency, self.rarity(term)
        value = term.weight * count * rarity
        if self.notes is not None:
            factors = f"Weight {term.weight:.2f} * TF {count} * IDF {rarity:.2f}"
            self.note(f"(TFIDF {value:.2f} = {factors})")
        return value

    def of_other(self, matcher: Matcher, document: Document) -> float:
        value = matcher.weight * matcher.frequency
        if self.notes is not None:
            factors = f"Weight {matcher.weight:.2f} * Frequency {matcher.frequency}"
            self.note(f"(TFIDF {value:.2f} = {factors})")
        return value


@final
class _DisMax(_Summing):
    def score(self, root: Matcher, document: Document) -> float:
        if isinstance(root, Nearest) and root.found:
            root = root.found[1]
        return self.total(root, document)

    def of_group(self, group: Group, document: Document) -> float:
        values = [self.total(child, document) for child in group.found]
        parts = 0.0
        for part in values:
            parts = max(parts, part) if isinstance(group, Union) else parts + part
        value = group.weight * parts
        if self.notes is not None:
            factors = f"Weight {group.weight:.2f} * children DISMAX {parts:.2f}"
            self.note(f"{value:.2f} = {factors}", len(values))
        return value

    def of_term(self, term: TermMatcher, document: Document) -> float:
        return self._value(term.weight, term.hit.frequency)

    def of_other(self, matcher: Matcher, document: Document) -> float:
        return self._value(matcher.weight, matcher.frequency)

    def _value(self, weight: float, count: int) -> float:
        if self.notes is not None:
            self.note(f"DISMAX {weight * count:.2f} = Weight {weight:.2f} * Frequency {count}")
        return weight * count


@final
class _Hamming(Scorer):
    def score(self, root: Matcher, document: Document) -> float:
        asked, payload = self.options.payload, document.payload
        if not payload or len(payload) != len(asked):
            if self.notes is not None:
                self.note("Payloads provided to scorer vary in length")
            return 0.0
        bits = (int.from_bytes(asked) ^ int.from_bytes(payload)).bit_count()
        score = 1 / (bits + 1)
        if self.notes is not None:
            self.note(
                f"String length is {len(asked)}. Bit count is {bits}. "
                f"Result is (1 / count + 1) = {score:.2f}"
            )
        return score


_SCORERS: Final[dict[bytes, type[Scorer]]] = {
    b"BM25STD": _StandardBm25,
    NORMALIZED: _StandardBm25,
    b"BM25STD.TANH": _Tanh,
    b"BM25": _OldBm25,
    b"TFIDF": _TfIdf,
    b"TFIDF.DOCNORM": _TfIdf,
    b"DISMAX": _DisMax,
    b"DOCSCORE": Scorer,
    b"HAMMING": _Hamming,
}


def find_scorer(index: Index, options: QueryOptions) -> Scorer:
    kind = _SCORERS.get(options.scorer)
    if kind is None:
        raise ReplyError(f"No such scorer {to_text(options.scorer)}")
    return kind(index, options)
