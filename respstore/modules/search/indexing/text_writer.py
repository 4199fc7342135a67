"""Enters the words of a document's TEXT fields, and the terms derived from them, in an index."""

from typing import Any, Final, final

from mypy_extensions import i64

from respstore.config import Config
from respstore.modules.search.indexing.document import Document
from respstore.modules.search.indexing.schema import Definition, Field
from respstore.modules.search.indexing.terms import Hit, Postings, TermIndex
from respstore.modules.search.text.marks import SYNONYM_MARK
from respstore.modules.search.text.phonetics import phonetic_term
from respstore.modules.search.text.stems import stem_term
from respstore.modules.search.text.words import tokenize
from respstore.values.footprint import DICT_ENTRY, EMPTY_LIST, OBJECT, SLOT

_STEM_WEIGHT: Final = 0.2
_HEAVIEST: Final = 2147483647.0
# Most terms occur once in a document. Up to this position, all such hits in a field are shared.
_SHARED_POSITIONS: Final = 1024
POSTING_BYTES: Final = DICT_ENTRY + SLOT
_HIT_BYTES: Final[int] = OBJECT + EMPTY_LIST + 4 * SLOT


@final
class _Occurrences:
    """What one occurrence in a field counts, and the shared hits that say so."""

    def __init__(self, field: Field, weight: float, keeps_frequencies: bool) -> None:
        self.mask = field.mask
        self.frequency: i64 = int(min(weight, _HEAVIEST)) if weight > 1.0 else 1
        self.shown_frequency = int(self.frequency) if keeps_frequencies else 1
        self.hits: list[Hit] = []

    def hit_at(self, position: i64) -> Hit:
        if position >= _SHARED_POSITIONS:
            return Hit(self.mask, self.shown_frequency, [int(position)])
        while len(self.hits) <= position:
            self.hits.append(Hit(self.mask, self.shown_frequency, [len(self.hits)]))
        return self.hits[position]


@final
class TextWriter:
    def __init__(
        self,
        terms: TermIndex,
        definition: Definition,
        synonyms: dict[bytes, list[bytes]],
        config: Config,
    ) -> None:
        self._terms = terms
        self._definition = definition
        self._synonyms = synonyms
        self._config = config
        self._stop_words = definition.stop_words_in_force()
        # By field position: for words, and for their stems.
        self._occurrences: dict[int, tuple[_Occurrences, _Occurrences]] = {}
        self._document = Document(b"", 0)
        # The document's id as one object, which all its entries share.
        self._id: Any = 0
        self._position: i64 = 0

    def begin(self, document: Document, id_object: object) -> None:
        self._document = document
        self._id = id_object
        self._position = 0

    def write(self, field: Field, texts: list[Any]) -> None:
        pair = self._occurrences.get(field.position)
        if pair is None:
            keeps = self._definition.keeps_frequencies
            plain = _Occurrences(field, field.weight, keeps)
            pair = plain, _Occurrences(field, field.weight * _STEM_WEIGHT, keeps)
            self._occurrences[field.position] = pair
        for number, text in enumerate(texts):
            if number:
                # The gap keeps a phrase from matching across two values.
                self._position += self._config.search_multi_text_slop - 1
            if len(text) > 0:
                words = tokenize(text, self._stop_words, self._document.language)
                self._write_words(field, words, pair[0], pair[1])
            elif field.indexes_empty:
                self._write_words(field, [b""], pair[0], pair[1])
            else:
                self._position += 1

    def _write_words(
        self, field: Field, words: list[bytes], plain: _Occurrences, stemmed: _Occurrences
    ) -> None:
        terms = self._terms
        language = self._document.language
        shortest_stemmed: int = self._config.search_min_stem_len
        has_synonyms = len(self._synonyms) > 0
        self._document.length += len(words) * int(plain.frequency)
        for word in words:
            self._position += 1
            postings = terms.open(word)
            self._note(postings, plain)
            if field.stems and len(word) >= shortest_stemmed:
                if postings.stem_language != language:
                    postings.stem = stem_term(word, language)
                    postings.stem_language = language
                stem = postings.stem
                if stem is not None:
                    self._note(terms.open(stem), stemmed)
            if has_synonyms:
                for group in self._synonyms.get(word) or []:
                    self._note(terms.open(SYNONYM_MARK + group), plain)
            if field.phonetic and len(word) >= self._config.search_min_phonetic_term_len:
                sound = phonetic_term(word)
                if sound is not None:
                    self._note(terms.open(sound), plain)

    def _note(self, postings: Postings, occurrence: _Occurrences) -> None:
        document = self._document
        hits: dict[Any, Hit] = postings.hits
        if postings.last_id != document.id:
            postings.last_id = document.id
            postings.last_frequency = occurrence.frequency
            hits[self._id] = occurrence.hit_at(self._position)
            document.postings.append(postings)
            document.memory_bytes += POSTING_BYTES
            if self._position >= _SHARED_POSITIONS:
                document.memory_bytes += _HIT_BYTES
        else:
            postings.last_frequency += occurrence.frequency
            hit = hits[self._id]
            if len(hit.positions) == 1:
                hit = Hit(hit.fields, hit.frequency, hit.positions.copy())
                hits[self._id] = hit
                document.memory_bytes += _HIT_BYTES
            hit.fields |= occurrence.mask
            hit.positions.append(int(self._position))
            if self._definition.keeps_frequencies:
                hit.frequency = int(postings.last_frequency)
            document.memory_bytes += SLOT
        if postings.last_frequency > document.max_frequency:
            document.max_frequency = int(postings.last_frequency)
