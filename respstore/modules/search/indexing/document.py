"""What an index keeps about one key."""

from typing import final

from mypy_extensions import mypyc_attr

from respstore.modules.search.indexing.schema import Field
from respstore.modules.search.indexing.terms import Postings


@final
@mypyc_attr(acyclic=True)
class Document:
    """It never changes. Each write of the key makes a new one, with a higher id."""

    def __init__(self, key: bytes, field_count: int) -> None:
        self.id = 0
        self.key = key
        self.score = 1.0
        self.payload: bytes | None = None
        self.language = ""
        # For scoring: the sum of its words' frequencies, and the highest frequency of any term.
        self.length = 0
        self.max_frequency = 0
        self.postings: list[Postings] = []
        # By field: None if it is missing, else a number or geohash score, a list of those or of
        # tags, or True where nothing need be kept.
        self.values: list[object] = [None] * field_count
        # By field, in an index with a sortable one.
        self.sort_values: list[object] | None = None
        # What the index holds for it, apart from the entries that it may share with others.
        self.memory_bytes = 0

    def has(self, field: Field) -> bool:
        return field.position < len(self.values) and self.values[field.position] is not None

    def numbers(self, field: Field) -> list[float]:
        """Of a NUMERIC field, or the geohash scores of a GEO field."""
        value = self.values[field.position] if field.position < len(self.values) else None
        if isinstance(value, float):
            return [value]
        return value if isinstance(value, list) else []

    def sort_value(self, field: Field) -> object:
        """Of a SORTABLE field: bytes, a float or None. Of several values, the first counts."""
        values = self.sort_values
        return None if values is None or field.position >= len(values) else values[field.position]
