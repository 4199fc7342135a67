"""Decides whether a key belongs in an index, and reads what the index says of it as a whole."""

from typing import Any, final

from respstore.base.float32 import single
from respstore.base.numbers import parse_float
from respstore.base.wheel import NEVER
from respstore.modules.json.path import Path
from respstore.modules.json.value import JsonValue
from respstore.modules.search.expression.parser import parse_expression
from respstore.modules.search.indexing.document import Document
from respstore.modules.search.indexing.reading import json_nodes, json_value
from respstore.modules.search.indexing.schema import NUMERIC, Definition, json_path
from respstore.modules.search.text.stems import find_language
from respstore.values.hash import HashValue


@final
class Admission:
    """An index's FILTER, LANGUAGE_FIELD, SCORE_FIELD and PAYLOAD_FIELD.

    Reading a JSON document raises ReplyError if a path takes too many steps.
    """

    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        text = definition.filter
        self._filter = None if text is None else parse_expression(text)
        self._paths: dict[bytes, Path | None] = {}

    def admits(self, key: bytes, value: HashValue | JsonValue) -> bool:
        if self._filter is None:
            return True
        properties: dict[bytes, Any] = {}
        for name in self._filter.properties:
            field = self._definition.field(name)
            identifier = name if field is None else field.identifier
            found = key if name == b"__key" else self._read(value, identifier)
            if field is not None and field.kind == NUMERIC and isinstance(found, bytes):
                found = parse_float(found)
            if found is not None:
                properties[name] = found
        return self._filter.accepts(properties)

    def describe(self, document: Document, value: HashValue | JsonValue) -> None:
        definition = self._definition
        document.language = definition.language
        document.score = single(definition.score)
        if definition.language_field is not None:
            name = self._read(value, definition.language_field)
            if isinstance(name, bytes):
                document.language = find_language(name) or definition.language
        if definition.score_field is not None:
            score = self._read(value, definition.score_field)
            if isinstance(score, bytes) and not definition.on_json:
                score = parse_float(score)
            if isinstance(score, float):
                document.score = single(score)
        if definition.payload_field is not None and isinstance(value, HashValue):
            document.payload = value.get(definition.payload_field)

    def next_lapse_ms(self, value: HashValue) -> int:
        """The first time at which a field's expiry can change what the index has of this hash."""
        definition = self._definition
        names = list(definition.hidden_fields())
        names += [field.identifier for field in definition.fields]
        if self._filter is not None:
            names += self._filter.properties
        present = [name for name in names if name is not None and value.has(name)]
        if not present:
            # All that can happen is that the hash goes, with the last of its fields.
            return value.next_member_deadline_ms()
        return min(NEVER, *[value.deadline_ms(name) for name in present])

    def _read(self, value: HashValue | JsonValue, identifier: bytes) -> object:
        if isinstance(value, HashValue):
            return value.get(identifier)
        if identifier not in self._paths:
            self._paths[identifier] = json_path(identifier)
        nodes = json_nodes(value, self._paths[identifier])
        return json_value(nodes[0]) if nodes else None
