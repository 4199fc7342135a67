"""Reads the arguments of FT.CREATE and FT.ALTER into a definition. The errors are Redis's."""

import math
from typing import Final

from respstore.base.errors import ReplyError, to_text
from respstore.base.numbers import parse_float
from respstore.base.words import keyword
from respstore.commands.arguments.options import OptionCursor
from respstore.modules.search.arguments import (
    OUT_OF_BOUNDS,
    bad_arguments,
    read_integer,
    read_list,
    read_word,
)
from respstore.modules.search.expression.parser import parse_expression
from respstore.modules.search.indexing.schema import (
    ELEMENT_BYTES,
    GEO,
    GEOSHAPE,
    NUMERIC,
    SVS,
    TAG,
    TEXT,
    VECTOR,
    Definition,
    Field,
    VectorOptions,
    json_path,
)
from respstore.modules.search.text.phonetics import require_phonetics
from respstore.modules.search.text.stems import find_language
from respstore.modules.search.text.words import lower

MOST_FIELDS: Final = 1024
MOST_DIMENSIONS: Final = 65_536
METRICS: Final = ("L2", "IP", "COSINE")
COMPRESSIONS: Final = ("LVQ4", "LVQ8", "LVQ4x4", "LVQ4x8", "LeanVec4x8", "LeanVec8x8")
# For each algorithm, the parameters that it takes beyond the three that all need, with defaults.
TUNING: Final[dict[str, dict[str, float | str]]] = {
    "FLAT": {"INITIAL_CAP": 1024, "BLOCK_SIZE": 1024},
    "HNSW": {
        "INITIAL_CAP": 1024,
        "M": 16,
        "EF_CONSTRUCTION": 200,
        "EF_RUNTIME": 10,
        "EPSILON": 0.01,
    },
    SVS: {
        "COMPRESSION": "NO_COMPRESSION",
        "GRAPH_MAX_DEGREE": 32,
        "CONSTRUCTION_WINDOW_SIZE": 200,
        "SEARCH_WINDOW_SIZE": 10,
        "EPSILON": 0.01,
        "TRAINING_THRESHOLD": 10240,
        "REDUCE": 0,
    },
}
_MOST_TEXT_FIELDS: Final = 128
_MOST_NARROW_TEXT_FIELDS: Final = 32
_MOST_STOP_WORDS: Final = 1024
_MATCHERS: Final = (b"dm:en", b"dm:pt", b"dm:fr", b"dm:es")
_BAD_MATCHER: Final = (
    "Matcher Format: <2 chars algorithm>:<2 chars language>. Support algorithms: double metaphone "
    "(dm). Supported languages: English (en), French (fr), Portuguese (pt) and Spanish (es)"
)
_UNKNOWN: Final = "Unknown argument"
_VALUED_OPTIONS: Final = (
    b"ON FILTER SCORE SCORE_FIELD LANGUAGE LANGUAGE_FIELD PAYLOAD_FIELD INDEXALL".split()
)
_FLAGS: Final = (
    b"NOOFFSETS NOHL NOFIELDS NOFREQS MAXTEXTFIELDS ASYNC SKIPINITIALSCAN NOSCOREIDX".split()
)


def _number(cursor: OptionCursor, subject: str, least: float = -math.inf) -> float:
    number = parse_float(read_word(cursor, subject))
    if number is None or math.isinf(number):
        raise bad_arguments(subject)
    if number < least:
        raise bad_arguments(subject, OUT_OF_BOUNDS)
    return number


def _choice(cursor: OptionCursor, subject: str, choices: "tuple[str, ...]") -> str:
    word = to_text(keyword(read_word(cursor, subject)))
    for choice in choices:
        if choice.upper() == word:
            return choice
    raise bad_arguments(subject, _UNKNOWN)


def read_definition(name: bytes, words: list[bytes]) -> Definition:
    definition = Definition(name)
    cursor = OptionCursor(words)
    given: dict[bytes, bytes] = {}
    while cursor.more():
        option = cursor.peek()
        if option in _FLAGS:
            given[option] = cursor.word()
        elif option in _VALUED_OPTIONS:
            cursor.word()
            given[option] = read_word(cursor, option.decode())
        elif cursor.accept(b"PREFIX"):
            definition.prefixes = read_list(cursor, "PREFIX") or [b""]
        elif cursor.accept(b"STOPWORDS"):
            stop_words = read_list(cursor, "STOPWORDS")[:_MOST_STOP_WORDS]
            definition.stop_words = frozenset([lower(word) for word in stop_words])
        elif cursor.accept(b"TEMPORARY"):
            seconds = read_integer(cursor, "TEMPORARY", -1)
            definition.idle_limit_ms = 0 if seconds < 0 else max(min(seconds, 1 << 40) * 1000, 1)
        else:
            break
    _apply_options(definition, given)
    if not cursor.accept(b"SCHEMA"):
        if cursor.more():
            raise ReplyError(f"Unknown argument `{to_text(cursor.word())}`")
        raise ReplyError("No schema found")
    if not cursor.more():
        raise ReplyError("Fields arguments are missing")
    for field in read_fields(definition, cursor):
        definition.add_field(field)
    if definition.keeps_fields and definition.text_mask >> _MOST_NARROW_TEXT_FIELDS:
        definition.is_wide = True
    return definition


def _apply_options(definition: Definition, given: dict[bytes, bytes]) -> None:
    key_type = given.get(b"ON", b"HASH")
    if keyword(key_type) not in (b"HASH", b"JSON"):
        raise ReplyError(f"Invalid rule type: {to_text(key_type)}")
    definition.on_json = keyword(key_type) == b"JSON"
    score = parse_float(given.get(b"SCORE", b"1"))
    if score is None or not 0 <= score <= 1:
        raise ReplyError("Invalid score")
    definition.score = score
    language = find_language(given.get(b"LANGUAGE", b"english"))
    if language is None:
        raise ReplyError("Invalid language")
    definition.language = language
    definition.filter = given.get(b"FILTER")
    check_filter(definition)
    indexes_all = keyword(given.get(b"INDEXALL", b"DISABLE"))
    if indexes_all not in (b"ENABLE", b"DISABLE"):
        raise ReplyError("Invalid argument for `INDEXALL`, use ENABLE/DISABLE")
    definition.indexes_all = indexes_all == b"ENABLE"
    definition.language_field = given.get(b"LANGUAGE_FIELD")
    definition.score_field = given.get(b"SCORE_FIELD")
    definition.payload_field = given.get(b"PAYLOAD_FIELD")
    definition.keeps_positions = b"NOOFFSETS" not in given
    definition.highlights = definition.keeps_positions and b"NOHL" not in given
    definition.keeps_fields = b"NOFIELDS" not in given
    definition.keeps_frequencies = b"NOFREQS" not in given
    definition.is_wide = b"MAXTEXTFIELDS" in given
    definition.skips_initial_scan = b"SKIPINITIALSCAN" in given


def check_filter(definition: Definition) -> None:
    """Raises ReplyError unless its FILTER, if it has one, is a valid expression."""
    if definition.filter is not None:
        parse_expression(definition.filter)


def read_fields(definition: Definition, cursor: OptionCursor) -> list[Field]:
    """All that remain, which are checked against the definition's own but not added to them."""
    fields: dict[bytes, Field] = {}
    text_count = definition.text_mask.bit_length()
    while cursor.more():
        if len(definition.fields) + len(fields) == MOST_FIELDS:
            raise ReplyError(f"Schema is limited to {MOST_FIELDS} fields")
        identifier = name = cursor.word()
        if cursor.accept(b"AS"):
            if not cursor.more():
                raise ReplyError("AS requires an argument")
            name = cursor.word()
        if name in fields or name in definition.by_name:
            raise ReplyError(f"Duplicate field in schema - {to_text(name)}")
        field = fields[name] = _read_field(definition, name, identifier, cursor)
        if field.kind == TEXT and field.indexed:
            text_count += 1
            _check_text_count(definition, text_count)
    return list(fields.values())


def _check_text_count(definition: Definition, count: int) -> None:
    if count > _MOST_TEXT_FIELDS:
        raise ReplyError(f"Schema is limited to {_MOST_TEXT_FIELDS} TEXT fields")
    is_narrow = bool(definition.fields) and definition.keeps_fields and not definition.is_wide
    if is_narrow and count > _MOST_NARROW_TEXT_FIELDS:
        raise ReplyError(
            "Cannot add more fields. Declare index with wide fields "
            "to allow adding unlimited fields"
        )


def _read_field(
    definition: Definition, name: bytes, identifier: bytes, cursor: OptionCursor
) -> Field:
    if not cursor.more():
        raise ReplyError(f"Field `{to_text(name)}` does not have a type")
    kind = to_text(cursor.keyword())
    if kind not in (TEXT, TAG, NUMERIC, GEO, VECTOR, GEOSHAPE):
        raise ReplyError(f"Invalid field type for field `{to_text(name)}`")
    field = Field(name, identifier, kind)
    if definition.on_json:
        field.separator = b""
        field.path = json_path(identifier)
        # Redis lets any other field have a bad path, which then matches nothing.
        if field.path is None and (kind == VECTOR or (kind == TEXT and name != identifier)):
            raise ReplyError(
                f"Invalid JSONPath '{to_text(identifier)}' in attribute '{to_text(name)}' "
                f"in index '{to_text(definition.name)}'"
            )
    if kind == VECTOR:
        field.vector = _read_vector_options(cursor)
    elif kind == GEOSHAPE and not cursor.accept(b"SPHERICAL"):
        field.is_flat = cursor.accept(b"FLAT")
    while kind in (TEXT, TAG) and _read_word_option(field, cursor):
        pass
    field.indexes_missing |= cursor.accept(b"INDEXMISSING")
    while kind != VECTOR:
        if cursor.accept(b"SORTABLE"):
            field.sortable = True
            is_exact = kind == NUMERIC or field.case_sensitive or definition.on_json
            field.normalizes = not (cursor.accept(b"UNF") or is_exact)
        elif cursor.accept(b"NOINDEX"):
            field.indexed = False
        else:
            break
    if field.indexes_missing and not field.indexed:
        raise ReplyError(
            f"'Field cannot be defined with both `NOINDEX` and `INDEXMISSING` `{to_text(name)}` '"
        )
    return field


def _read_word_option(field: Field, cursor: OptionCursor) -> bool:
    """One option of a TEXT or TAG field. False if the next word is none."""
    if cursor.accept(b"WITHSUFFIXTRIE"):
        field.has_suffix_trie = True
    elif cursor.accept(b"INDEXEMPTY"):
        field.indexes_empty = True
    elif cursor.accept(b"INDEXMISSING"):
        field.indexes_missing = True
    elif field.kind == TEXT and cursor.accept(b"NOSTEM"):
        field.stems = False
    elif field.kind == TEXT and cursor.accept(b"WEIGHT"):
        field.weight = _number(cursor, "weight")
    elif field.kind == TEXT and cursor.accept(b"PHONETIC"):
        if not cursor.more():
            raise ReplyError("PHONETIC requires an argument")
        if cursor.word() not in _MATCHERS:
            raise ReplyError(_BAD_MATCHER)
        require_phonetics()
        field.phonetic = True
    elif field.kind == TAG and cursor.accept(b"CASESENSITIVE"):
        field.case_sensitive = True
    elif field.kind == TAG and cursor.accept(b"SEPARATOR"):
        if not cursor.more():
            raise ReplyError("SEPARATOR requires an argument")
        field.separator = cursor.word()
        if len(field.separator) != 1 or field.separator == b"\0":
            given = to_text(field.separator)
            raise ReplyError(f"Tag separator must be a single character. Got `{given}`")
    else:
        return False
    return True


def _read_vector_options(cursor: OptionCursor) -> VectorOptions:
    algorithm = _choice(cursor, "vector similarity algorithm", tuple(TUNING))
    count = read_integer(cursor, "vector similarity number of parameters", 0)
    if count % 2:
        reason = "as algorithm parameters (should be submitted as named arguments)"
        if algorithm != "FLAT":
            reason = "(as algorithm parameters should be submitted as named arguments)"
        raise ReplyError(
            "Bad number of arguments for vector similarity index: "
            f"got {count} but expected even number {reason}"
        )
    given: dict[str, float | str] = {}
    for read in range(0, count, 2):
        if not cursor.more():
            raise ReplyError(f"Expected {count} parameters but got {read}")
        word = cursor.word()
        name = to_text(keyword(word))
        if name not in ("TYPE", "DIM", "DISTANCE_METRIC", *TUNING[algorithm]):
            raise bad_arguments(f"algorithm {algorithm}", to_text(word))
        given[name] = _read_vector_parameter(cursor, algorithm, name)
    for name in ("TYPE", "DIM", "DISTANCE_METRIC"):
        if name not in given:
            raise ReplyError(
                f"Missing mandatory parameter: cannot create {algorithm} index "
                f"without specifying {name} argument"
            )
    element_type, dimensions = str(given.pop("TYPE")), int(given.pop("DIM"))
    if dimensions > MOST_DIMENSIONS:
        raise ReplyError(f"A vector may have at most {MOST_DIMENSIONS} dimensions")
    if algorithm == SVS and element_type not in ("FLOAT32", "FLOAT16"):
        raise ReplyError("Not supported data type is given. Expected: FLOAT16, FLOAT32")
    options = VectorOptions(algorithm, element_type, dimensions, str(given.pop("DISTANCE_METRIC")))
    options.tuning = TUNING[algorithm] | given
    return options


def _read_vector_parameter(cursor: OptionCursor, algorithm: str, name: str) -> float | str:
    subject = f"vector similarity {algorithm} index `{name}`"
    if name == "TYPE":
        return _choice(cursor, subject, tuple(ELEMENT_BYTES))
    if name == "DISTANCE_METRIC":
        return _choice(cursor, subject, METRICS)
    if name == "COMPRESSION":
        return _choice(cursor, subject, COMPRESSIONS)
    if name == "EPSILON":
        return _number(cursor, subject, 0)
    return read_integer(cursor, subject, 0 if name == "INITIAL_CAP" else 1)
