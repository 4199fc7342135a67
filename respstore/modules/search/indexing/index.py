"""One index: its documents, and a structure for each field."""

from typing import final

from respstore.base.sharded_dict import ShardedDict
from respstore.keyspace.partition import Partition
from respstore.modules.search.indexing.document import Document
from respstore.modules.search.indexing.numbers import NumberIndex
from respstore.modules.search.indexing.schema import Definition
from respstore.modules.search.indexing.terms import TermIndex
from respstore.modules.search.indexing.vectors import VectorIndex


@final
class Index:
    def __init__(self, definition: Definition, db: Partition) -> None:
        self.definition = definition
        self.db = db
        # For each word in lower case, the ids of its synonym groups.
        self.synonyms: dict[bytes, list[bytes]] = {}
        self.is_dropped = False
        # How many queries used each dialect, for FT.INFO.
        self.dialect_uses = [0, 0, 0, 0, 0]

        # In ascending order of id.
        self.documents: dict[int, Document] = {}
        self.by_key: ShardedDict[bytes, Document] = ShardedDict({})
        # The sum of the documents' lengths.
        self.total_length = 0
        self.terms = TermIndex()
        # These are by field name. Each field of the kind has an entry, even with NOINDEX.
        self.tags: dict[bytes, TermIndex] = {}
        # NUMERIC and GEO.
        self.numbers: dict[bytes, NumberIndex] = {}
        self.vectors: dict[bytes, VectorIndex] = {}
        # For a field with INDEXMISSING, the ids of the documents without it, in ascending order.
        self.missing: dict[bytes, dict[int, None]] = {}

    def average_length(self) -> float:
        return self.total_length / len(self.documents) if self.documents else 0.0
