"""Reads the fields that a pipeline asks for from a document's hash or JSON value."""

from typing import Final, final

from respstore.base.errors import to_bytes
from respstore.base.numbers import parse_float
from respstore.modules.json.text import printed
from respstore.modules.json.value import JsonValue
from respstore.modules.search.aggregation.rows import ResultRow, Run, Stage
from respstore.modules.search.expression.values import JsonMatches
from respstore.modules.search.indexing.reading import json_nodes, json_value
from respstore.modules.search.indexing.schema import NUMERIC, Definition, Field, json_path
from respstore.modules.search.indexing.stored import stored_value
from respstore.modules.search.query.options import QueryOptions
from respstore.values.hash import HashValue

KEY: Final = b"__key"
SCORE: Final = b"__score"


def is_kept_as_written(field: Field) -> bool:
    """Whether the index has the field's value as the document has it."""
    return field.sortable and (field.kind == NUMERIC or not field.normalizes)


@final
class Loader:
    """Reads one field, named as the schema, the hash or a JSON path names it."""

    def __init__(
        self, name: bytes, source: bytes, schema: Definition, options: QueryOptions
    ) -> None:
        field = schema.field(source)
        self.name = name
        self.identifier = source if field is None else field.identifier
        self.is_numeric = field is not None and field.kind == NUMERIC
        self.path = None if field is None else field.path
        if field is None and schema.on_json and source.startswith(b"$"):
            self.path = json_path(source)
        self.expands = options.expand
        self.keeps_all_matches = options.dialect >= 3 or options.expand
        # Redis takes such a field from its index, where a single value is not in a list.
        self.unwraps = field is not None and is_kept_as_written(field)

    def load(self, key: bytes, stored: HashValue | JsonValue, values: dict[bytes, object]) -> None:
        if self.identifier == KEY:
            values[self.name] = key
        elif isinstance(stored, HashValue):
            text = stored.get(self.identifier)
            if text is not None:
                number = parse_float(text) if self.is_numeric else None
                values[self.name] = text if number is None else number
        else:
            self._load_json(json_nodes(stored, self.path), values)

    def _load_json(self, nodes: list[object], values: dict[bytes, object]) -> None:
        if not nodes:
            return
        first = nodes[0]
        is_single = len(nodes) == 1 and not isinstance(first, list)
        if not self.keeps_all_matches or (self.unwraps and is_single):
            values[self.name] = json_value(first)
        elif first != []:
            first = first[0] if isinstance(first, list) else first
            shown = _expanded(nodes) if self.expands else printed(nodes)
            values[self.name] = JsonMatches(json_value(first), shown)


def _expanded(node: object) -> object:
    if isinstance(node, list):
        return [_expanded(item) for item in node]
    if isinstance(node, dict):
        return {to_bytes(name): _expanded(member) for name, member in node.items()}
    return json_value(node)


@final
class Load(Stage):
    def __init__(self, upstream: Stage, run: Run, loaders: list[Loader]) -> None:
        self.upstream = upstream
        self.run = run
        self.loaders = loaders

    def next(self) -> ResultRow | None:
        while (row := self.upstream.next()) is not None:
            document = row.document
            stored = None if document is None else stored_value(self.run.index, document.key)
            # A key may have gone while its row waited in a cursor.
            if document is not None and stored is not None:
                for loader in self.loaders:
                    loader.load(document.key, stored, row.values)
                    row.spend_on(row.get(loader.name))
                return row
        return None


@final
class LoadWholeHash(Stage):
    """`LOAD *`. It adds each name that it meets to `shown`, the columns of the reply."""

    def __init__(
        self, upstream: Stage, run: Run, shown: dict[bytes, bool], computed: set[bytes]
    ) -> None:
        self.upstream = upstream
        self.run = run
        self.shown = shown
        self.computed = computed

    def next(self) -> ResultRow | None:
        while (row := self.upstream.next()) is not None:
            document = row.document
            stored = None if document is None else stored_value(self.run.index, document.key)
            if isinstance(stored, HashValue):
                flat = stored.flat()
                self.run.timer.spend(len(flat))
                for place in range(0, len(flat), 2):
                    name = flat[place]
                    if name not in self.computed:
                        self.shown.setdefault(name, True)
                        row.values[name] = flat[place + 1]
                return row
        return None
