"""Turns a hash or a JSON document into the values that an index takes from it.

A value that does not suit its field keeps the whole key out of the index, as in Redis.
"""

from typing import Final, final

from respstore.base.errors import ReplyError, to_bytes, to_text
from respstore.base.numbers import parse_float
from respstore.modules.json.path import Path
from respstore.modules.json.text import printed
from respstore.modules.json.tree import is_number
from respstore.modules.json.value import JsonValue
from respstore.modules.search.indexing.elements import pack_elements
from respstore.modules.search.indexing.numbers import on_grid
from respstore.modules.search.indexing.schema import (
    GEO,
    GEOSHAPE,
    NUMERIC,
    TAG,
    TEXT,
    VECTOR,
    Field,
    VectorOptions,
)
from respstore.modules.search.indexing.shapes import parse_shape
from respstore.modules.search.text.words import lower
from respstore.values import geohash

_LONGEST_TAG: Final = 4096
_LONGEST_PLACE: Final = 128
_WRONG_JSON_TYPE: Final = "Invalid JSON type: "


@final
class Reading:
    """One field of one key."""

    def __init__(self, values: list[object], first: object) -> None:
        # Texts, tags, numbers, geohash scores, vectors or shapes, by the field's kind.
        self.values = values
        # The first value as it was written, or for NUMERIC as a float. None if there is none.
        self.first = first


def read_text(field: Field, text: bytes) -> Reading:
    """From a field of a hash. Raises ReplyError."""
    if field.kind == NUMERIC:
        number: object = parse_float(text)
        if number is None:
            raise ReplyError(f"Invalid numeric value: '{to_text(text[:_LONGEST_PLACE])}'")
        return Reading([number], number)
    values: list[object] = []
    _add_text(field, text, values)
    return Reading(values, text)


def _add_text(field: Field, text: bytes, values: list[object]) -> None:
    kind = field.kind
    options = field.vector
    if kind == TEXT:
        values.append(text)
    elif kind == TAG:
        _add_tags(field, text, values)
    elif kind == GEO:
        values.append(_place_score(text))
    elif options is None:
        values.append(parse_shape(text, field.is_flat))
    elif len(text) == options.blob_bytes:
        values.append(text)
    else:
        raise ReplyError(
            f"Could not add vector with blob size {len(text)} (expected size {options.blob_bytes})"
        )


def _add_tags(field: Field, text: bytes, tags: list[object]) -> None:
    is_split = len(field.separator) > 0
    for part in text.split(field.separator) if is_split else [text]:
        tag = part.strip() if is_split else part
        if len(tag) > 0 or field.indexes_empty or not is_split:
            tag = tag if field.case_sensitive else lower(tag)
            tags.append(tag[:_LONGEST_TAG] if is_split and len(tag) > _LONGEST_TAG else tag)


def _place_score(text: bytes) -> float:
    if len(text) > _LONGEST_PLACE:
        raise ReplyError(f"Geo string cannot be longer than {_LONGEST_PLACE} bytes")
    east, _, north = text.replace(b",", b" ", 1).partition(b" ")
    longitude, latitude = parse_float(east), parse_float(north.lstrip())
    if longitude is None or latitude is None:
        raise ReplyError("Invalid geo string")
    if abs(longitude) > geohash.MAX_LONGITUDE or abs(latitude) > geohash.MAX_LATITUDE:
        raise ReplyError(f"Invalid geo coordinates: {longitude:f}, {latitude:f}")
    longitude, latitude = on_grid(longitude, latitude)
    return geohash.to_score(longitude, latitude)


def json_nodes(value: JsonValue, path: Path | None) -> list[object]:
    """What the path matches, as dicts, lists, str, int, float, bool and None."""
    return [] if path is None else [match.node for match in value.select(path)]


def json_value(node: object) -> object:
    """As an expression sees a node: bytes, a float or None."""
    if isinstance(node, str):
        return node.encode()
    if isinstance(node, (int, float)):
        return float(node)
    return None if node is None else printed(node)


def read_json(field: Field, document: JsonValue) -> Reading | None:
    """None if the field's path matches nothing. Raises ReplyError."""
    nodes = json_nodes(document, field.path)
    if not nodes:
        return None
    if len(nodes) == 1:
        nodes = _members(field, nodes[0])
    elif field.kind == GEOSHAPE:
        raise ReplyError("A GEOSHAPE field can hold only one shape")
    values: list[object] = []
    first: object = None
    options = field.vector
    for node in nodes:
        if node is None:
            continue
        if options is not None:
            values.append(_vector(options, node))
            continue
        value = _scalar(field, node)
        if isinstance(value, bytes):
            _add_text(field, value, values)
        else:
            values.append(value)
        first = value if first is None else first
    return Reading(values, first)


def _members(field: Field, node: object) -> list[object]:
    """The values that a path's only match stands for."""
    kind = field.kind
    if isinstance(node, list):
        if kind == GEOSHAPE:
            raise ReplyError(f"{_WRONG_JSON_TYPE}Array type cannot represent GEOMETRY field")
        if kind != VECTOR:
            return node
        if not node:
            raise ReplyError("Empty array for vector field on JSON document")
        if field.path is not None and not field.path.is_static and isinstance(node[0], list):
            return node
    elif isinstance(node, bool):
        if kind != TAG:
            raise ReplyError(f"{_WRONG_JSON_TYPE}Boolean type can be represent only TAG field")
        return ["true" if node else "false"]
    elif isinstance(node, dict):
        raise ReplyError(f"{_WRONG_JSON_TYPE}Object type can represent only GEOMETRY fields")
    elif isinstance(node, str):
        if kind in (NUMERIC, VECTOR):
            kinds = "TEXT, TAG, GEO or GEOMETRY"
            raise ReplyError(f"{_WRONG_JSON_TYPE}String type can represent only {kinds} field")
    elif node is not None and kind != NUMERIC:
        raise ReplyError(f"{_WRONG_JSON_TYPE}Numeric type can represent only NUMERIC field")
    return [node]


def _scalar(field: Field, node: object) -> object:
    if field.kind != NUMERIC:
        if not isinstance(node, str):
            raise ReplyError("TEXT/TAG fields can only contain strings or nulls")
        return node.encode()
    if not is_number(node):
        raise ReplyError("NUMERIC fields can only contain numeric or nulls")
    return float(node) if isinstance(node, int) else node


def _vector(options: VectorOptions, node: object) -> bytes:
    length = len(node) if isinstance(node, list) else 0
    if not isinstance(node, list) or length != options.dimensions:
        raise ReplyError(f"Invalid vector length. Expected {options.dimensions}, got {length}")
    for position, element in enumerate(node):
        if not is_number(element) or (options.is_integral and isinstance(element, float)):
            raise ReplyError(f"Invalid vector element at index {position}")
    return pack_elements(node, options.element_type)


def sort_value(field: Field, reading: Reading) -> object:
    first = reading.first
    if not isinstance(first, bytes) or not field.normalizes:
        return first
    if first.isascii():
        return first.lower()
    return to_bytes(to_text(first).casefold())
