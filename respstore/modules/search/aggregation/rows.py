"""The rows that pass along a pipeline, and what the stages of one pipeline share."""

from typing import Final, final

from mypy_extensions import mypyc_attr

from respstore.base.errors import ReplyError
from respstore.modules.search.expression.values import JsonMatches, Row
from respstore.modules.search.indexing.document import Document
from respstore.modules.search.indexing.index import Index
from respstore.modules.search.indexing.schema import Field
from respstore.modules.search.query.execution import Query
from respstore.values.footprint import DICT_ENTRY, EMPTY_DICT, OBJECT, SLOT, STRING

# For one pipeline together with all open cursors.
MOST_HELD_BYTES: Final = 1 << 30
_BYTES_PER_ITEM_OF_WORK: Final = 256
# As a document's values: it has only its sortable ones, and those have not been copied yet.
UNCOPIED: Final[dict[bytes, object]] = {}


@final
class Run:
    def __init__(self, index: Index, query: Query) -> None:
        self.index = index
        self.query = query
        self.timer = query.timer
        # The count in the reply: the documents read so far, or else the groups that were made.
        self.total = 0
        self.discounts_filtered = False
        # The SORTABLE fields that the stages read, and the names that they use. The index has
        # their values, so they need no LOAD.
        self.sortable_names: list[bytes] = []
        self.sortable_fields: list[Field] = []
        # An estimate of what the stages keep, and how far it may grow.
        self.held_bytes = 0
        self.room_bytes = MOST_HELD_BYTES

    def sortable_field(self, name: bytes) -> Field | None:
        for place in range(len(self.sortable_names)):
            if self.sortable_names[place] == name:
                return self.sortable_fields[place]
        return None

    def hold(self, byte_count: int) -> None:
        self.held_bytes += byte_count
        if self.held_bytes > self.room_bytes:
            limit = f"more than {MOST_HELD_BYTES} bytes"
            raise ReplyError(f"The pipeline and the open cursors would hold {limit}")


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class ResultRow(Row):
    """A document's row, or a group's, which has no document.

    Most rows of a large aggregation are read once and dropped, so `get` makes no dict for them.
    """

    def __init__(self, values: dict[bytes, object], document: Document | None, run: Run) -> None:
        self._values = values
        self.document = document
        self.run = run
        self.score = 0.0

    @property
    def values(self) -> dict[bytes, object]:
        document = self.document
        if self._values is UNCOPIED and document is not None:
            self._values = {}
            for place, name in enumerate(self.run.sortable_names):
                value = document.sort_value(self.run.sortable_fields[place])
                if value is not None:
                    self._values[name] = value
        return self._values

    def get(self, name: bytes) -> object:
        document = self.document
        if self._values is not UNCOPIED or document is None:
            return self._values.get(name)
        field = self.run.sortable_field(name)
        return None if field is None else document.sort_value(field)

    def matched_terms(self) -> list[bytes]:
        document = self.document
        return [] if document is None else self.run.query.matched_terms(document.id)

    def spend_on(self, value: object) -> None:
        if not isinstance(value, float):
            self.run.timer.spend(1 + value_bytes(value) // _BYTES_PER_ITEM_OF_WORK)

    def memory_bytes(self) -> int:
        total = OBJECT + EMPTY_DICT
        for value in self.values.values():
            total += DICT_ENTRY + value_bytes(value)
        return total


def value_bytes(value: object) -> int:
    if isinstance(value, bytes):
        return STRING + len(value)
    if isinstance(value, JsonMatches):
        return OBJECT + value_bytes(value.shown)
    if isinstance(value, list):
        return OBJECT + sum([SLOT + value_bytes(item) for item in value])
    if isinstance(value, dict):
        return EMPTY_DICT + sum([DICT_ENTRY + value_bytes(item) for item in value.values()])
    return STRING


class Stage:
    def next(self) -> ResultRow | None:
        """None once there are no more rows, and at every later call."""
        raise NotImplementedError
