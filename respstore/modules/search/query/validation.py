"""Refuses a query that is well formed but cannot be meant."""

from respstore.base.errors import ReplyError, to_text
from respstore.modules.search.indexing.schema import TAG, TEXT, Definition, Field
from respstore.modules.search.query import nodes
from respstore.modules.search.query.nodes import ALL_FIELDS, Node


def validate(node: Node, definition: Definition, is_scored: bool) -> None:
    if isinstance(node, nodes.Word):
        if not node.text and node.mask != ALL_FIELDS:
            _check_empty([field for field in definition.fields if field.mask & node.mask])
    elif isinstance(node, nodes.Tags):
        for tag in node.children:
            # Redis only looks at tags in a query whose scores are needed.
            if is_scored and isinstance(tag, nodes.Word) and not tag.text:
                _check_empty([node.field])
    elif isinstance(node, nodes.Range):
        low, high = node.low.value, node.high.value
        if low > high and _refuses_reversed_ranges(definition):
            name = to_text(node.field.name)
            raise ReplyError(f"Invalid numeric range (min > max): @{name}:[{low:f} {high:f}]")
    else:
        for child in node.children:
            validate(child, definition, is_scored)


def _check_empty(fields: list[Field]) -> None:
    if fields and not any([field.indexes_empty for field in fields]):
        raise ReplyError(
            "Use `INDEXEMPTY` in field creation in order to index and query for empty strings"
        )


def _refuses_reversed_ranges(definition: Definition) -> bool:
    """In any other index Redis does not look, and such a range matches nothing."""
    return any([each.kind in (TEXT, TAG) and not each.indexes_empty for each in definition.fields])
