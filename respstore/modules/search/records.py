"""Index definitions and dictionaries in an RDB file, in the records that RediSearch writes.

Only definitions are stored. An index's contents are made again from the keys once they are loaded.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Final, TypeVar

from respstore.base.errors import ReplyError, to_text
from respstore.base.numbers import UINT64_MAX
from respstore.modules.search.declaration import (
    COMPRESSIONS,
    METRICS,
    MOST_DIMENSIONS,
    MOST_FIELDS,
    TUNING,
    check_filter,
)
from respstore.modules.search.indexing import schema
from respstore.modules.search.indexing.catalog import Catalog, name_bytes
from respstore.modules.search.indexing.index import Index
from respstore.modules.search.indexing.schema import (
    SVS,
    Definition,
    Field,
    VectorOptions,
    json_path,
)
from respstore.modules.search.text.phonetics import require_phonetics
from respstore.modules.search.text.stems import LANGUAGES
from respstore.values.codecs.encoding import DamagedError, UnsupportedError
from respstore.values.codecs.module_fields import AFTER_KEYS, BEFORE_KEYS, ModuleRecord

if TYPE_CHECKING:
    from respstore.core.instance import Instance

T = TypeVar("T")
_Fields = list[int | float | bytes]

_INDEXES: Final = "ft_index0"
_DICTIONARIES: Final = "scdtype00"
# Versions of the record of indexes: RediSearch 2.8's, 8.0's, 8.2's and 8.10's.
_OLDEST: Final = 23
_WITH_INDEX_ALL: Final = 24
_WITH_SVS: Final = 25
_WITH_RERANK: Final = 27

# In the order of their numbers in a record.
_KINDS: Final = (
    schema.TEXT,
    schema.NUMERIC,
    schema.GEO,
    schema.TAG,
    schema.VECTOR,
    schema.GEOSHAPE,
)
_ELEMENT_TYPES: Final = tuple(schema.ELEMENT_BYTES)
_ALGORITHMS: Final = ("FLAT", "HNSW", "TIERED", SVS)
_COMPRESSION_CODES: Final = {"NO_COMPRESSION": 0, "GlobalSQ8": 1} | dict(
    zip(COMPRESSIONS, (4, 8, 0x404, 0x804, 0x10804, 0x10808), strict=True)
)

# The bits for each attribute. A negative one is set where the attribute is false.
_INDEX_BITS: Final = {
    "keeps_positions": 0x1,
    "keeps_fields": 0x2,
    "keeps_frequencies": 0x10,
    "highlights": 0x40,
    "is_wide": 0x80,
    "skips_initial_scan": 0x1000,
}
_FIELD_BITS: Final = {
    "sortable": 0x1,
    "stems": -0x2,
    "indexed": -0x4,
    "phonetic": 0x8,
    "normalizes": -0x20,
    "has_suffix_trie": 0x40,
    "indexes_empty": 0x100,
    "indexes_missing": 0x200,
}
_HAS_STOP_WORDS: Final = 0x8
_HAS_SYNONYMS: Final = 0x100
_IS_TEMPORARY: Final = 0x200
_TIDIES_TAGS: Final = 0x6
_NO_TIMEOUT: Final = UINT64_MAX + 1 - 1000


def _bits_of(subject: object, bits: dict[str, int]) -> int:
    return sum([abs(bit) for name, bit in bits.items() if getattr(subject, name) == (bit > 0)])


def _set_from(subject: object, bits: dict[str, int], flags: int) -> None:
    for name, bit in bits.items():
        setattr(subject, name, bool(flags & abs(bit)) == (bit > 0))


def _tuning_order(algorithm: str, version: int) -> list[str]:
    """The parameters that follow a vector field's type, size and metric."""
    if algorithm == SVS:
        sizes = ["GRAPH_MAX_DEGREE", "CONSTRUCTION_WINDOW_SIZE", "REDUCE", "SEARCH_WINDOW_SIZE"]
        return ["COMPRESSION", *sizes, "EPSILON"]
    if algorithm == "FLAT":
        return ["INITIAL_CAP", "BLOCK_SIZE"] if version < _WITH_SVS else []
    graph = ["M", "EF_CONSTRUCTION", "EF_RUNTIME"]
    return ["INITIAL_CAP", *graph] if version < _WITH_SVS else [*graph, "EPSILON"]


def records_of(catalog: Catalog) -> list[ModuleRecord]:
    records = []
    if catalog.indexes:
        all_fields = [each for ix in catalog.indexes.values() for each in ix.definition.fields]
        has_svs = any(each.vector and each.vector.algorithm == SVS for each in all_fields)
        version = _WITH_SVS if has_svs else _WITH_INDEX_ALL
        aliases: dict[Index, list[bytes]] = {}
        for alias, index in catalog.aliases.items():
            aliases.setdefault(index, []).append(alias)
        out: _Fields = [len(catalog.indexes)]
        for index in catalog.indexes.values():
            _write_index(out, index, version)
            out += _counted_texts(aliases.get(index, []))
        records.append(ModuleRecord(_INDEXES, version, BEFORE_KEYS, out))
    if catalog.dictionaries:
        out = [len(catalog.dictionaries)]
        for name, words in catalog.dictionaries.items():
            out += [name + b"\0", len(words)]
            for word in words:
                out += [word + b"\0", 1.0]
        records.append(ModuleRecord(_DICTIONARIES, 1, AFTER_KEYS, out))
    return records


def _counted_texts(texts: list[bytes]) -> _Fields:
    return [len(texts), *[text + b"\0" for text in texts]]


def _optional_text(text: bytes | None) -> _Fields:
    return _counted_texts([] if text is None else [text])


def _write_index(out: _Fields, index: Index, version: int) -> None:
    definition = index.definition
    flags = _bits_of(definition, _INDEX_BITS)
    flags |= _HAS_STOP_WORDS * (definition.stop_words is not None)
    flags |= _HAS_SYNONYMS * bool(index.synonyms) | _IS_TEMPORARY * bool(definition.idle_limit_ms)
    for field in definition.fields:
        flags |= _flags_implied_by(field)
    out += [definition.name + b"\0", flags, len(definition.fields)]
    sortable_count = 0
    for field in definition.fields:
        _write_field(out, field, sortable_count if field.sortable else UINT64_MAX, version)
        sortable_count += field.sortable
    out += [b"JSON\0" if definition.on_json else b"HASH\0", *_counted_texts(definition.prefixes)]
    out += _optional_text(definition.filter) + _optional_text(definition.language_field)
    out += _optional_text(definition.score_field) + _optional_text(definition.payload_field)
    out += [definition.score, LANGUAGES.index(definition.language), int(definition.indexes_all)]
    if definition.stop_words is not None:
        out += [len(definition.stop_words), *sorted(definition.stop_words)]
    if index.synonyms:
        out.append(len(index.synonyms))
        for word, groups in index.synonyms.items():
            out += [word + b"\0", *_counted_texts(groups)]
    out.append(definition.idle_limit_ms or _NO_TIMEOUT)


def _flags_implied_by(field: Field) -> int:
    """What RediSearch notes about an index's fields among the index's own flags."""
    return (
        0x400 * field.phonetic
        | 0x4000 * (field.name != field.identifier)
        | 0x8000 * (field.kind == schema.VECTOR)
        | 0x10000 * (field.kind == schema.TEXT and field.has_suffix_trie)
        | 0x40000 * (field.kind == schema.GEOSHAPE)
        | 0x80000 * (field.kind in (schema.TEXT, schema.TAG) and not field.indexes_empty)
    )


def _write_field(out: _Fields, field: Field, sort_place: int, version: int) -> None:
    out.append(field.name + b"\0")
    out += _optional_text(None if field.identifier == field.name else field.identifier)
    out += [1 << _KINDS.index(field.kind), _bits_of(field, _FIELD_BITS), sort_place]
    if field.kind == schema.TEXT:
        out += [(field.mask.bit_length() - 1) & 0xFFFF, field.weight]
    elif field.kind == schema.TAG:
        out += [_TIDIES_TAGS | field.case_sensitive, field.separator or b"\0"]
    elif field.kind == schema.GEOSHAPE:
        out.append(int(not field.is_flat))
    elif field.vector is not None:
        options = field.vector
        out.append(options.blob_bytes)
        if options.algorithm == "FLAT":
            out.append(_ALGORITHMS.index("FLAT"))
        else:
            out += [_ALGORITHMS.index("TIERED"), _ALGORITHMS.index(options.algorithm)]
            out.append(int(options.tuning.get("TRAINING_THRESHOLD", 0)))
        out += [_ELEMENT_TYPES.index(options.element_type), options.dimensions]
        is_multiple = field.path is not None and not field.path.is_static
        out += [METRICS.index(options.metric), int(is_multiple)]
        for name in _tuning_order(options.algorithm, version):
            value = options.tuning[name]
            out.append(_COMPRESSION_CODES[value] if isinstance(value, str) else value)


class _Reader:
    def __init__(self, record: ModuleRecord) -> None:
        self.version = record.version
        self._fields = iter(record.fields)

    def take(self, kind: type[T]) -> T:
        value = next(self._fields, None)
        if not isinstance(value, kind):
            raise DamagedError("a search record lacks a field, or has one of the wrong kind")
        return value

    def number(self) -> int:
        return self.take(int)

    def text(self) -> bytes:
        return self.take(bytes).removesuffix(b"\0")

    def optional_text(self) -> bytes | None:
        return self.text() if self.number() else None

    def each(self) -> Iterator[int]:
        """Reads a count."""
        return iter(range(self.number()))

    def one_of(self, choices: tuple[str, ...]) -> str:
        number = self.number()
        if number >= len(choices):
            raise UnsupportedError("a search index with an option that is not known")
        return choices[number]

    def finish(self) -> None:
        if next(self._fields, None) is not None:
            raise DamagedError("a search record has too many fields")


def load_record(instance: "Instance", record: ModuleRecord) -> None:
    """Raises DamagedError."""
    catalog = instance.service(Catalog)
    reader = _Reader(record)
    if record.name == _DICTIONARIES:
        # An older RediSearch also writes an empty record before the keys.
        for _ in reader.each() if record.fields else ():
            _load_dictionary(catalog, reader)
    elif not _OLDEST <= record.version <= _WITH_RERANK:
        raise UnsupportedError(f"search indexes in version {record.version} of their format")
    else:
        try:
            for _ in reader.each():
                _load_index(catalog, reader)
        except ReplyError as error:
            raise UnsupportedError(f"a search index that is refused: {error.message}") from None
    reader.finish()
    catalog.scan_for()


def _load_dictionary(catalog: Catalog, reader: _Reader) -> None:
    name = reader.text()
    for _ in reader.each():
        word = reader.text()
        reader.take(float)
        catalog.dictionaries.setdefault(name, set()).add(word)
        catalog.dictionaries_changed(name_bytes(word))


def _load_index(catalog: Catalog, reader: _Reader) -> None:
    definition = Definition(reader.text())
    flags = reader.number()
    _set_from(definition, _INDEX_BITS, flags)
    for _ in reader.each():
        field = _read_field(reader)
        if field.name in definition.by_name or len(definition.fields) == MOST_FIELDS:
            raise DamagedError("a search index has a field twice, or too many")
        definition.add_field(field)
    definition.on_json = reader.text() == b"JSON"
    for field in definition.fields if definition.on_json else ():
        field.path = json_path(field.identifier)
    definition.prefixes = [reader.text() for _ in reader.each()] or [b""]
    definition.filter = reader.optional_text()
    definition.language_field = reader.optional_text()
    definition.score_field = reader.optional_text()
    definition.payload_field = reader.optional_text()
    definition.score = reader.take(float)
    definition.language = reader.one_of(LANGUAGES)
    definition.indexes_all = reader.version >= _WITH_INDEX_ALL and bool(reader.number())
    if flags & _HAS_STOP_WORDS:
        definition.stop_words = frozenset([reader.take(bytes) for _ in reader.each()])
    synonyms = []
    for _ in reader.each() if flags & _HAS_SYNONYMS else ():
        word = reader.text()
        synonyms += [(word, reader.text()) for _ in reader.each()]
    timeout_ms = reader.number()
    if flags & _IS_TEMPORARY:
        definition.idle_limit_ms = max(timeout_ms, 1)
    check_filter(definition)
    if definition.name in catalog.indexes:
        raise DamagedError(f"the search index '{to_text(definition.name)}' appears twice")
    index = catalog.create(definition)
    for word, group in synonyms:
        catalog.add_synonyms(index, group, [word])
    for _ in reader.each():
        catalog.set_alias(reader.text(), index)
    catalog.start_scan(index, False)


def _read_field(reader: _Reader) -> Field:
    name = reader.text()
    identifier = reader.optional_text()
    kind = {1 << place: kind for place, kind in enumerate(_KINDS)}.get(reader.number())
    if kind is None:
        raise UnsupportedError("a search index with a field of an unknown type")
    field = Field(name, name if identifier is None else identifier, kind)
    _set_from(field, _FIELD_BITS, reader.number())
    reader.number()  # Its place among the sortable fields.
    if kind == schema.TEXT:
        reader.number()  # Its place among the TEXT fields.
        field.weight = reader.take(float)
    elif kind == schema.TAG:
        field.case_sensitive = bool(reader.number() & 1)
        field.separator = reader.text()
    elif kind == schema.GEOSHAPE:
        field.is_flat = not reader.number()
    elif kind == schema.VECTOR:
        field.vector = _read_vector_options(reader)
    if field.phonetic:
        require_phonetics()
    return field


def _read_vector_options(reader: _Reader) -> VectorOptions:
    reader.number()  # The size of a vector in bytes.
    algorithm = reader.one_of(_ALGORITHMS)
    threshold = 0
    if algorithm == "TIERED":
        algorithm, threshold = reader.one_of(_ALGORITHMS), reader.number()
    element_type, dimensions = reader.one_of(_ELEMENT_TYPES), reader.number()
    if algorithm not in TUNING or not 0 < dimensions <= MOST_DIMENSIONS:
        raise UnsupportedError("a search index with such a vector field")
    options = VectorOptions(algorithm, element_type, dimensions, reader.one_of(METRICS))
    reader.number()  # Whether a document may have several vectors.
    options.tuning = TUNING[algorithm].copy()
    for name in _tuning_order(algorithm, reader.version):
        options.tuning[name] = reader.take(float) if name == "EPSILON" else reader.number()
    if algorithm == SVS:
        code = options.tuning["COMPRESSION"]
        names = [name for name, each in _COMPRESSION_CODES.items() if each == code]
        options.tuning["COMPRESSION"] = names[0] if names else "NO_COMPRESSION"
        options.tuning["TRAINING_THRESHOLD"] = threshold
    elif algorithm == "HNSW" and reader.version >= _WITH_RERANK:
        reader.number()
    return options
