"""Checks a KNN or VECTOR_RANGE clause against its field, with Redis's errors.

Every search is exact, so the tuning of Redis's approximate ones is checked and then has no effect.
"""

from typing import Final

from respstore.base.errors import ReplyError, to_text
from respstore.base.numbers import parse_float, parse_int
from respstore.modules.search.indexing.schema import SVS
from respstore.modules.search.query.nodes import Vector

_MOST_NEIGHBOURS: Final = 1 << 58
_BAD_VALUE: Final = "Invalid value was given"
_NOT_HYBRID: Final = "hybrid query attributes were sent for a non-hybrid query"


def check_name(node: Vector) -> None:
    if node.alias and node.yielded_as and node.alias != node.default_name():
        names = f"{to_text(node.alias)} and {to_text(node.yielded_as)}"
        raise ReplyError(f"Distance field was specified twice for vector query: {names}")


def check_clause(node: Vector) -> None:
    options = node.field.vector
    assert options is not None
    fault = ""
    if len(node.blob) != options.blob_bytes:
        fault = (
            f"query vector blob size ({len(node.blob)}) "
            f"does not match index's expected size ({options.blob_bytes})."
        )
    elif node.radius < 0:
        fault = f"negative radius ({node.radius:g}) given in a range query"
    elif node.count is not None and node.count > _MOST_NEIGHBOURS:
        fault = f"query KNN K parameter is too large, must not exceed {_MOST_NEIGHBOURS}"
    if fault:
        raise ReplyError(f"Error parsing vector similarity query: {fault}")
    fault = _tuning_fault(node, options.algorithm)
    if fault:
        raise ReplyError(f"Error parsing vector similarity parameters: {fault}")


def _tuning_fault(node: Vector, algorithm: str) -> str:
    given: dict[bytes, bytes] = {}
    for name, value in node.tuning:
        fault = _setting_fault(node, algorithm, name.upper(), value.upper())
        if fault:
            return fault
        if name.upper() in given:
            return "Parameter was specified twice"
        given[name.upper()] = value.upper()
    if given.get(b"HYBRID_POLICY") == b"ADHOC_BF":
        if b"BATCH_SIZE" in given:
            return "'batch size' is irrelevant for 'ADHOC_BF' policy"
        if b"EF_RUNTIME" in given:
            return "'EF_RUNTIME' is irrelevant for 'ADHOC_BF' policy"
    return ""


def _setting_fault(node: Vector, algorithm: str, name: bytes, value: bytes) -> str:
    is_count = (parse_int(value) or 0) > 0
    if name == b"EF_RUNTIME" and algorithm == "HNSW" and node.count is not None:
        return "" if is_count else _BAD_VALUE
    if name == b"EPSILON" and algorithm != "FLAT":
        if node.count is not None:
            return "range query attributes were sent for a non-range query"
        return "" if (parse_float(value) or 0.0) > 0 else _BAD_VALUE
    if name == b"BATCH_SIZE":
        return _NOT_HYBRID if not node.children else "" if is_count else _BAD_VALUE
    if name == b"HYBRID_POLICY":
        if not node.children:
            return _NOT_HYBRID
        return "" if value in (b"BATCHES", b"ADHOC_BF") else "invalid hybrid policy was given"
    if algorithm == SVS:
        if name in (b"SEARCH_WINDOW_SIZE", b"SEARCH_BUFFER_CAPACITY"):
            return "" if is_count else _BAD_VALUE
        if name == b"USE_SEARCH_HISTORY":
            return "" if value in (b"ON", b"OFF", b"AUTO") else _BAD_VALUE
    return "Invalid option"
