"""The names that a pipeline's rows have, worked out before any row is made.

A reply gives the columns in the order in which the steps first named them. Naming a SORTABLE
field anywhere is enough to make it a column.
"""

from typing import final

from respstore.base.errors import ReplyError, to_text
from respstore.modules.search.aggregation.loading import Loader, is_kept_as_written
from respstore.modules.search.aggregation.stages import Source
from respstore.modules.search.indexing.schema import Definition, Field
from respstore.modules.search.query.options import QueryOptions


@final
class Columns:
    """`source` is None after a GROUPBY, whose rows have no documents."""

    def __init__(self, source: Source | None, schema: Definition, options: QueryOptions) -> None:
        self.source = source
        self.schema = schema
        self.options = options
        # For each name, whether the reply has it.
        self.shown: dict[bytes, bool] = {}
        # The names that a step gives a value to, which loading must leave alone.
        self.computed: set[bytes] = set()
        self.loaded: set[bytes] = set()
        self.has_whole_hash = False
        # What must be loaded before the next step.
        self.pending: list[Loader] = []

    def compute(self, name: bytes) -> None:
        self.shown[name] = True
        self.computed.add(name)

    def compute_new(self, name: bytes) -> None:
        if name in self.shown:
            raise ReplyError(f"Property `{to_text(name)}` specified more than once")
        self.compute(name)

    def read(self, name: bytes) -> bool:
        """Whether an expression may read this name."""
        field = self._field(name)
        if name in self.shown or field is None:
            return name in self.shown
        if self.has_whole_hash and field.identifier == name:
            self.shown[name] = True
        elif self.schema.on_json and self.options.dialect >= 3 and is_kept_as_written(field):
            # This dialect shows all of an array, which only the document has.
            self.load(name, name)
        elif field.sortable:
            self._take_from_index(name, field)
        elif self.has_whole_hash:
            self.load(name, name)
        return name in self.shown

    def read_or_load(self, name: bytes) -> bool:
        """Sorting and grouping also load any field of the schema by themselves."""
        if not self.read(name) and self._field(name) is not None:
            self.load(name, name)
        return name in self.shown

    def load(self, name: bytes, origin: bytes) -> None:
        if name in self.computed or name in self.loaded:
            return
        self.loaded.add(name)
        field = self._field(origin)
        # Of a JSON array, the index has only the first item.
        if not self.schema.on_json and field is not None and is_kept_as_written(field):
            self._take_from_index(name, field)
        else:
            self.shown[name] = True
            self.pending.append(Loader(name, origin, self.schema, self.options))

    def _field(self, name: bytes) -> Field | None:
        return None if self.source is None else self.schema.field(name)

    def _take_from_index(self, name: bytes, field: Field) -> None:
        assert self.source is not None
        self.shown[name] = True
        run = self.source.run
        if name in run.sortable_names:
            run.sortable_fields[run.sortable_names.index(name)] = field
        else:
            run.sortable_names.append(name)
            run.sortable_fields.append(field)
