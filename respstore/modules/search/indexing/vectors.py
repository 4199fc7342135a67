"""The vectors of one VECTOR field, searched exactly."""

from typing import final

from respstore.base.errors import ReplyError
from respstore.modules.search.indexing.schema import VectorOptions


@final
class VectorIndex:
    """A query is a blob of `options.blob_bytes`. A document counts by its nearest vector.

    Results are pairs of a distance and a document id, in that order. `among` limits a search to
    those documents.
    """

    def __init__(self, options: VectorOptions) -> None:
        self.options = options

    def nearest(self, query: bytes, count: int, among: list[int] | None) -> list[tuple[float, int]]:
        raise ReplyError("ERR vector search is unsupported")

    def within(self, query: bytes, radius: float) -> list[tuple[float, int]]:
        raise ReplyError("ERR vector search is unsupported")
