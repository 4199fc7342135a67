"""One index: its documents, and a structure for each field."""

from typing import Any, Final, final

from respstore.base.errors import ReplyError
from respstore.base.sharded_dict import ShardedDict
from respstore.config import Config
from respstore.keyspace.partition import Partition
from respstore.modules.json.value import JsonValue
from respstore.modules.search.indexing.admission import Admission
from respstore.modules.search.indexing.document import Document
from respstore.modules.search.indexing.numbers import NumberIndex
from respstore.modules.search.indexing.reading import Reading, read_json, read_text, sort_value
from respstore.modules.search.indexing.schema import (
    GEO,
    GEOSHAPE,
    NUMERIC,
    TAG,
    TEXT,
    Definition,
    Field,
)
from respstore.modules.search.indexing.shapes import ShapeIndex
from respstore.modules.search.indexing.stagger import IDS_BETWEEN_STAGGERS, stagger
from respstore.modules.search.indexing.terms import Hit, TermIndex
from respstore.modules.search.indexing.text_writer import POSTING_BYTES, TextWriter
from respstore.modules.search.indexing.vectors import VectorIndex
from respstore.values.footprint import DICT_ENTRY, EMPTY_LIST, FLOAT, OBJECT, SLOT, STRING
from respstore.values.hash import HashValue

_TAG_HIT: Final = Hit(0, 1, [])
_DOCUMENT_BYTES: Final[int] = 2 * OBJECT + STRING + FLOAT + 2 * EMPTY_LIST + 2 * DICT_ENTRY
_NUMBER_BYTES: Final = FLOAT + 2 * SLOT
_INDEX_BYTES: Final = 2048
_FIELD_BYTES: Final = 1024
_SYNONYM_BYTES: Final = 2 * STRING + DICT_ENTRY + EMPTY_LIST


@final
class Failures:
    """The keys that could not be indexed, for FT.INFO."""

    def __init__(self) -> None:
        self.count = 0
        self.last_error = "N/A"
        self.last_key = b"N/A"

    def note(self, error: ReplyError, key: bytes) -> None:
        self.count += 1
        self.last_error = error.message
        self.last_key = key


@final
class Index:
    def __init__(self, definition: Definition, db: Partition, config: Config) -> None:
        self.definition = definition
        self.db = db
        self._config = config
        self.admission = Admission(definition)
        # For each word in lower case, the ids of its synonym groups.
        self.synonyms: dict[bytes, list[bytes]] = {}
        self.is_dropped = False
        self.used_ms = db.keyspace.now_ms
        self._definition_bytes = _INDEX_BYTES + len(definition.name) + len(definition.filter or b"")
        for word in [*definition.prefixes, *(definition.stop_words or [])]:
            self._definition_bytes += STRING + DICT_ENTRY + len(word)

        # These are for FT.INFO. The first counts the queries in each dialect.
        self.dialect_uses = [0, 0, 0, 0, 0]
        self.uses = 0
        self.cursor_count = 0
        self.failures = Failures()
        self.field_failures: dict[bytes, Failures] = {}
        self.last_id = 0

        # In ascending order of id.
        self.documents: dict[int, Document] = {}
        self.by_key: ShardedDict[bytes, Document] = ShardedDict({})
        # The sum of the documents' lengths.
        self.total_length = 0
        # How many pairs of a term and a document there are.
        self.record_count = 0
        self.terms = TermIndex()
        self._writer = TextWriter(self.terms, definition, self.synonyms, config)
        # These are by field name. Each field of the kind has an entry, even with NOINDEX.
        self.tags: dict[bytes, TermIndex] = {}
        # NUMERIC and GEO.
        self.numbers: dict[bytes, NumberIndex] = {}
        self.vectors: dict[bytes, VectorIndex] = {}
        self.shapes: dict[bytes, ShapeIndex] = {}
        # For a field with INDEXMISSING, the ids of the documents without it, in ascending order.
        self.missing: dict[bytes, dict[int, None]] = {}
        # The documents' memory, and that of the tags.
        self._content_bytes = 0
        for field in definition.fields:
            self._open_field(field)

    def average_length(self) -> float:
        return self.total_length / len(self.documents) if self.documents else 0.0

    def memory_bytes(self) -> int:
        fixed_bytes = self._definition_bytes + _FIELD_BYTES * len(self.definition.fields)
        return fixed_bytes + self._content_bytes + self.terms.memory_bytes

    def add_field(self, field: Field) -> None:
        """Documents lack it until they are put again."""
        self.definition.add_field(field)
        self._open_field(field)

    def add_synonym(self, word: bytes, group: bytes) -> None:
        groups = self.synonyms.setdefault(word, [])
        if group not in groups:
            groups.append(group)
            self._definition_bytes += _SYNONYM_BYTES + len(word) + len(group)

    def _open_field(self, field: Field) -> None:
        self.field_failures.setdefault(field.name, Failures())
        if field.kind == TAG:
            self.tags[field.name] = TermIndex(True)
        elif field.kind in (NUMERIC, GEO):
            self.numbers[field.name] = NumberIndex()
        elif field.kind == GEOSHAPE:
            self.shapes[field.name] = ShapeIndex(field.is_flat)
        elif field.vector is not None:
            self.vectors[field.name] = VectorIndex(field.vector)
        if field.indexes_missing:
            self.missing[field.name] = {}

    def clear(self) -> None:
        """Forget every document, and leave the freeing to later ticks."""
        containers = self.terms.containers()
        for tags in self.tags.values():
            containers += tags.containers()
        for numbers in self.numbers.values():
            containers += numbers.containers()
        for vectors in self.vectors.values():
            containers += vectors.containers()
        for shapes in self.shapes.values():
            containers += shapes.containers()
        containers += [*self.missing.values(), self.documents, *self.by_key.dicts()]
        self.db.keyspace.garbage.take_containers(containers, len(self.documents))
        self.documents = {}
        self.by_key = ShardedDict({})
        self.total_length = self.record_count = self._content_bytes = 0
        self.terms = TermIndex()
        self._writer = TextWriter(self.terms, self.definition, self.synonyms, self._config)
        for field in self.definition.fields:
            self._open_field(field)

    def put(self, key: bytes, value: object) -> None:
        """Follow a covered key, which now has this value, or None."""
        old = self.by_key.pop(key)
        if old is not None:
            self._take_out(old)
        definition = self.definition
        if not isinstance(value, (HashValue, JsonValue)):
            return
        if isinstance(value, JsonValue) != definition.on_json:
            return
        document = Document(key, len(definition.fields))
        try:
            if not self.admission.admits(key, value):
                return
            self.admission.describe(document, value)
            readings = [self._read(field, key, value) for field in definition.fields]
        except ReplyError as error:
            self.failures.note(error, key)
            return
        self._enter(document, readings)

    def _read(self, field: Field, key: bytes, value: HashValue | JsonValue) -> Reading | None:
        try:
            if isinstance(value, JsonValue):
                return read_json(field, value)
            text = value.get(field.identifier)
            return None if text is None else read_text(field, text)
        except ReplyError as error:
            self.field_failures[field.name].note(error, key)
            raise

    def _enter(self, document: Document, readings: list[Reading | None]) -> None:
        self.last_id += 1
        document.id = self.last_id
        # Compiled code would make a new object of the number for every entry.
        id_object: Any = self.last_id
        document.memory_bytes = _DOCUMENT_BYTES + len(document.key) + SLOT * len(readings)
        self._writer.begin(document, id_object)
        for field in self.definition.fields:
            reading = readings[field.position]
            if reading is None:
                if field.indexes_missing:
                    self.missing[field.name][id_object] = None
                    document.memory_bytes += DICT_ENTRY
                continue
            if field.sortable:
                _keep_sort_value(document, field, sort_value(field, reading))
            document.values[field.position] = True
            if field.indexed:
                self._enter_field(document, id_object, field, reading.values)
        documents: dict[Any, Document] = self.documents
        documents[id_object] = document
        self.by_key.put(document.key, document)
        self.total_length += document.length
        self.record_count += len(document.postings)
        self._content_bytes += document.memory_bytes
        self.used_ms = self.db.keyspace.now_ms
        if document.id % IDS_BETWEEN_STAGGERS == 0:
            self._stagger_tables(document, id_object)

    def _stagger_tables(self, newest: Document, id_object: object) -> None:
        for postings in newest.postings:
            stagger(postings.hits, postings.term, id_object)
        for field in self.definition.fields:
            value: Any = newest.values[field.position]
            if value is None:
                if field.indexes_missing:
                    stagger(self.missing[field.name], field.name, id_object)
            elif field.indexed and field.kind == TAG:
                for tag in value:
                    stagger(self.tags[field.name].hits(tag), field.name + tag, id_object)

    def _enter_field(
        self, document: Document, id_object: Any, field: Field, values: list[Any]
    ) -> None:
        kind = field.kind
        if kind == TEXT:
            self._writer.write(field, values)
        elif kind == TAG:
            self._enter_tags(document, id_object, field, values)
        elif kind in (NUMERIC, GEO):
            numbers = self.numbers[field.name]
            for number in values:
                numbers.add(number, id_object)
            document.values[field.position] = values[0] if len(values) == 1 else values
            document.memory_bytes += _NUMBER_BYTES * len(values)
            self.record_count += len(values)
        elif kind == GEOSHAPE:
            for shape in values:
                document.memory_bytes += self.shapes[field.name].add(document.id, shape)
        else:
            vectors = self.vectors[field.name]
            for blob in values:
                vectors.add(document.id, blob)
            document.memory_bytes += vectors.row_bytes() * len(values)

    def _enter_tags(
        self, document: Document, id_object: Any, field: Field, values: list[Any]
    ) -> None:
        tags = self.tags[field.name]
        self._content_bytes -= tags.memory_bytes
        kept: list[bytes] = []
        for tag in values:
            postings = tags.open(tag)
            if postings.last_id != document.id:
                postings.last_id = document.id
                hits: dict[Any, Hit] = postings.hits
                hits[id_object] = _TAG_HIT
                kept.append(postings.term)
        self._content_bytes += tags.memory_bytes
        document.values[field.position] = kept
        document.memory_bytes += EMPTY_LIST + POSTING_BYTES * len(kept)
        self.record_count += len(kept)

    def _take_out(self, document: Document) -> None:
        id_object: Any = document.id
        del self.documents[id_object]
        self.total_length -= document.length
        self.record_count -= len(document.postings)
        self._content_bytes -= document.memory_bytes
        for postings in document.postings:
            hits: dict[Any, Hit] = postings.hits
            del hits[id_object]
            self.terms.close_if_empty(postings)
        for position, value in enumerate(document.values):
            field = self.definition.fields[position]
            if value is None:
                if field.indexes_missing:
                    del self.missing[field.name][id_object]
            elif field.indexed and field.kind != TEXT:
                self._take_out_field(id_object, field, value)

    def _take_out_field(self, id_object: Any, field: Field, value: Any) -> None:
        kind = field.kind
        if kind == TAG:
            tags = self.tags[field.name]
            self._content_bytes -= tags.memory_bytes
            for tag in value:
                postings = tags.open(tag)
                del postings.hits[id_object]
                tags.close_if_empty(postings)
            self._content_bytes += tags.memory_bytes
            self.record_count -= len(value)
        elif kind in (NUMERIC, GEO):
            for number in value if isinstance(value, list) else [value]:
                self.numbers[field.name].remove(number, id_object)
                self.record_count -= 1
        elif kind == GEOSHAPE:
            self.shapes[field.name].remove(id_object)
        else:
            self.vectors[field.name].remove(id_object)


def _keep_sort_value(document: Document, field: Field, value: object) -> None:
    values = document.sort_values
    if values is None:
        values = [None] * len(document.values)
        document.sort_values = values
        document.memory_bytes += EMPTY_LIST + SLOT * len(values)
    values[field.position] = value
    if isinstance(value, bytes):
        document.memory_bytes += STRING + len(value)
