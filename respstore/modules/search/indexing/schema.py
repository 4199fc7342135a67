"""What FT.CREATE says about an index: which keys it covers, and its fields."""

from typing import Final, final

from respstore.base.errors import ReplyError
from respstore.modules.json.path import Path
from respstore.modules.json.path_parser import parse_path
from respstore.modules.search.text.words import DEFAULT_STOP_WORDS

# The kinds of field, as FT.CREATE and FT.INFO spell them.
TEXT: Final = "TEXT"
TAG: Final = "TAG"
NUMERIC: Final = "NUMERIC"
GEO: Final = "GEO"
VECTOR: Final = "VECTOR"
GEOSHAPE: Final = "GEOSHAPE"

SVS: Final = "SVS-VAMANA"
ELEMENT_BYTES: Final = {
    "FLOAT32": 4,
    "FLOAT64": 8,
    "BFLOAT16": 2,
    "FLOAT16": 2,
    "INT8": 1,
    "UINT8": 1,
}


def json_path(text: bytes) -> Path | None:
    """None if it is not a path."""
    try:
        return parse_path(text)
    except ReplyError:
        return None


@final
class VectorOptions:
    def __init__(self, algorithm: str, element_type: str, dimensions: int, metric: str) -> None:
        # FLAT, HNSW or SVS-VAMANA. All three are searched exactly.
        self.algorithm = algorithm
        self.element_type = element_type
        self.dimensions = dimensions
        # L2, IP or COSINE.
        self.metric = metric
        self.blob_bytes = dimensions * ELEMENT_BYTES[element_type]
        self.is_integral = element_type in ("INT8", "UINT8")
        # The parameters of Redis's approximate algorithms, which are only kept to be shown.
        self.tuning: dict[str, float | str] = {}


@final
class Field:
    def __init__(self, name: bytes, identifier: bytes, kind: str) -> None:
        # What queries call it, and the hash field or JSON path that it is read from.
        self.name = name
        self.identifier = identifier
        self.kind = kind
        # The identifier, parsed, in an index on JSON.
        self.path: Path | None = None
        # Its place among the index's fields.
        self.position = 0
        # For a TEXT field that is indexed, its bit in `Hit.fields`. Otherwise 0.
        self.mask = 0
        self.sortable = False
        # False with UNF, which sorts by the text as it is and not by its lower case.
        self.normalizes = True
        self.indexed = True
        self.indexes_empty = False
        self.indexes_missing = False
        self.has_suffix_trie = False
        self.weight = 1.0
        self.stems = True
        self.phonetic = False
        # Empty for a JSON tag that is not split.
        self.separator = b","
        self.case_sensitive = False
        self.vector: VectorOptions | None = None
        # For GEOSHAPE: FLAT and not SPHERICAL.
        self.is_flat = False


@final
class Definition:
    def __init__(self, name: bytes) -> None:
        self.name = name
        self.on_json = False
        self.prefixes = [b""]
        self.filter: bytes | None = None
        # In lower case.
        self.language = "english"
        self.language_field: bytes | None = None
        self.score = 1.0
        self.score_field: bytes | None = None
        self.payload_field: bytes | None = None
        # In lower case. None stands for the default list.
        self.stop_words: frozenset[bytes] | None = None
        # These four are turned off by NOOFFSETS, NOHL, NOFIELDS and NOFREQS.
        self.keeps_positions = True
        self.highlights = True
        self.keeps_fields = True
        self.keeps_frequencies = True
        # MAXTEXTFIELDS, which Redis needs in order to have more than 32 TEXT fields.
        self.is_wide = False
        self.skips_initial_scan = False
        # INDEXALL, which makes Redis keep a list of all documents. There always is one here.
        self.indexes_all = False
        # With TEMPORARY, how long the index may go unused before it is dropped. Otherwise 0.
        self.idle_limit_ms = 0
        self.fields: list[Field] = []
        self.by_name: dict[bytes, Field] = {}
        # The bits of all TEXT fields.
        self.text_mask = 0

    def field(self, name: bytes) -> Field | None:
        return self.by_name.get(name)

    def stop_words_in_force(self) -> frozenset[bytes]:
        return DEFAULT_STOP_WORDS if self.stop_words is None else self.stop_words

    def hidden_fields(self) -> tuple[bytes | None, bytes | None, bytes | None]:
        """Those that say something of the whole document, and that replies leave out."""
        return self.language_field, self.score_field, self.payload_field

    def add_field(self, field: Field) -> None:
        field.position = len(self.fields)
        if field.kind == TEXT and field.indexed:
            field.mask = self.text_mask + 1
            self.text_mask |= field.mask
        self.fields.append(field)
        self.by_name[field.name] = field
