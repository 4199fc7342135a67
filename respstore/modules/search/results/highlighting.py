"""Applies a request's HIGHLIGHT and SUMMARIZE to the fields of each document on the page."""

from typing import final

from respstore.base.errors import ReplyError, to_text
from respstore.core.session import Session
from respstore.modules.search.indexing.document import Document
from respstore.modules.search.indexing.schema import Definition, Field
from respstore.modules.search.query.execution import Query
from respstore.modules.search.query.matchers import TermMatcher
from respstore.modules.search.query.scorers import plain_rarity
from respstore.modules.search.results.excerpts import Occurrence, excerpt
from respstore.modules.search.results.request import SearchRequest
from respstore.modules.search.text.marks import MARKS, SOUND_MARK, STEM_MARK, SYNONYM_MARK
from respstore.modules.search.text.phonetics import phonetic_term
from respstore.modules.search.text.stems import stem_term
from respstore.modules.search.text.words import locate_words


def check_highlights(definition: Definition) -> None:
    if definition.on_json:
        raise ReplyError("HIGHLIGHT/SUMMARIZE is not supported with JSON indexes")
    if not (definition.highlights and definition.keeps_positions):
        raise ReplyError(
            "Cannot use HIGHLIGHT/SUMMARIZE because NOOFSETS was specified at index level"
        )


@final
class Highlighter:
    """The index keeps no byte offsets, so the words of each returned text are found again."""

    def __init__(self, session: Session, query: Query, request: SearchRequest) -> None:
        self._session = session
        self._query = query
        self._request = request
        self._definition = query.index.definition
        named = request.excerpted
        if request.returned is not None:
            asked = set(named)
            covers_all = None in request.markups or None in request.summaries
            named = [name for name in request.returned if covers_all or name in asked]
        for name in named:
            source = name if request.returned is None else request.returned[name]
            if self._definition.field(source) is not None:
                continue
            if request.returned is None and name not in query.distances:
                raise ReplyError(f"No such property `{to_text(name)}`")
            raise ReplyError(f"Property `{to_text(name)}` is not in schema")
        # None stands for every field of the reply.
        self._names = set(named) if named or request.returned is not None else None
        # The terms by which the last document matched, as the next most often does too, and for
        # each text among them its rarity and its place. Their marks tell of derived terms.
        self._found_terms: list[TermMatcher] = []
        self._rarities: dict[bytes, float] = {}
        self._order: dict[bytes, int] = {}
        self._marks: set[bytes] = set()

    def apply(self, document: Document, values: dict[bytes, object]) -> None:
        request = self._request
        terms = [term for term in self._query.found_terms(document.id) if term.label == "TEXT"]
        if terms != self._found_terms:
            self._take_terms(terms)
        for name, text in values.items():
            if not isinstance(text, bytes) or (self._names is not None and name not in self._names):
                continue
            field = self._definition.field(name)
            found: list[Occurrence] = []
            if field is not None and field.mask and terms:
                found = self._occurrences(text, field, document.language)
            if not found and not request.summaries:
                continue
            markup = request.markups.get(name) or request.markups.get(None)
            summary = request.summaries.get(name) or request.summaries.get(None)
            added = 0 if markup is None else len(markup.opening) + len(markup.closing)
            added += 0 if summary is None else len(summary.separator)
            self._session.check_reply_size(len(text) + len(found) * added)
            values[name] = excerpt(text, found, markup, summary)

    def _take_terms(self, terms: list[TermMatcher]) -> None:
        self._found_terms = terms
        self._rarities = {term.term: plain_rarity(term, self._query.index) for term in terms}
        self._order = {term: place for place, term in enumerate(self._rarities)}
        self._marks = {term[:1] for term in self._rarities}.intersection(MARKS)

    def _occurrences(self, text: bytes, field: Field, language: str) -> list[Occurrence]:
        located = locate_words(text, self._definition.stop_words_in_force(), language)
        order = self._order
        found: list[Occurrence] = []
        for number, (word, start, end) in enumerate(located):
            self._query.timer.spend(1)
            term = word
            if self._marks:
                for other in self._derived_terms(word, field, language):
                    if order.get(other, len(order)) < order.get(term, len(order)):
                        term = other
            if term not in order:
                continue
            if found and found[-1].end == start:
                # The characters of a Chinese word are marked together.
                found[-1].end = end
            else:
                found.append(Occurrence(number, start, end, term, self._rarities[term]))
        return found

    def _derived_terms(self, word: bytes, field: Field, language: str) -> list[bytes]:
        """The other terms that the index has for a word, of the kinds that were found."""
        config, marks = self._query.options.config, self._marks
        terms: list[bytes] = []
        if STEM_MARK in marks and field.stems and len(word) >= config.search_min_stem_len:
            terms.append(stem_term(word, language) or word)
        if (
            SOUND_MARK in marks
            and field.phonetic
            and len(word) >= config.search_min_phonetic_term_len
        ):
            terms.append(phonetic_term(word) or word)
        if SYNONYM_MARK in marks:
            terms += [SYNONYM_MARK + group for group in self._query.index.synonyms.get(word, [])]
        return terms
