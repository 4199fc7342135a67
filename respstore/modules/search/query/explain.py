"""Spells out a parsed query, for FT.EXPLAIN."""

from respstore.modules.search.indexing.schema import Definition
from respstore.modules.search.query import nodes
from respstore.modules.search.query.dialect2 import SHAPE_RELATIONS
from respstore.modules.search.query.nodes import ALL_FIELDS, ANY_SLOP, Node


def explain(node: Node, definition: Definition, depth: int = 0) -> bytes:
    indent = b"  " * depth
    head = indent + _fields(node, definition)
    if isinstance(node, nodes.Word):
        weight = b"" if node.weight == 1 else b" => {$weight: %g;}" % node.weight
        expanded = b"(expanded)" if node.is_expansion else b""
        return head + (node.text or b'""') + expanded + weight + b"\n"
    lines = [b"{\n"]
    for child in node.children:
        lines.append(explain(child, definition, depth + 1))
    block = b"".join([*lines, indent, b"}"])
    return head + _body(node, block) + _attributes(node) + b"\n"


def _fields(node: Node, definition: Definition) -> bytes:
    if node.mask == 0:
        return b"@NULL:"
    if node.mask == ALL_FIELDS or isinstance(node, (nodes.Range, nodes.Circle, nodes.Keys)):
        return b""
    return b"@%s:" % b"|".join(field.name for field in definition.fields if field.mask & node.mask)


def _body(node: Node, block: bytes) -> bytes:
    """`block` is the node's children in braces."""
    match node:
        case nodes.AllOf():
            return (b"EXACT " if node.is_exact else b"INTERSECT ") + block
        case nodes.AnyOf():
            return b"UNION " + block
        case nodes.Not():
            return b"NOT" + block
        case nodes.Optional():
            return b"OPTIONAL" + block
        case nodes.Tags():
            return b"TAG:@%s %s" % (node.field.name, block)
        case nodes.Affix():
            start, end = b"*" * node.any_start, b"*" * node.any_end
            return b"%s{%s%s%s}" % (node.name().encode(), start, node.text, end)
        case nodes.Wildcard():
            return b"WILDCARD{%s}" % node.pattern
        case nodes.Fuzzy():
            return b"FUZZY{%s}" % node.text
        case nodes.Range():
            low, high = (b"<=" if end.is_included else b"<" for end in (node.low, node.high))
            parts = (node.low.value, low, node.field.name, high, node.high.value)
            return b"NUMERIC {%f %s @%s %s %f}" % parts
        case nodes.Circle():
            circle = (node.field.name, node.longitude, node.latitude, node.radius, node.unit)
            return b"GEO %s:{%f,%f --> %f %s}" % circle
        case nodes.Shape():
            return b"GEOSHAPE{%d %s}" % (SHAPE_RELATIONS.index(node.relation) + 1, node.text)
        case nodes.Missing():
            return b"ISMISSING{%s}" % node.field.name
        case nodes.Keys():
            return b"IDS {%s}" % b"".join(b"%d," % document_id for document_id in node.ids)
        case nodes.Vector():
            return b"VECTOR %s{%s}" % (block + b" => " if node.children else b"", _vector(node))
    return b"<WILDCARD>" if isinstance(node, nodes.Everything) else b"<empty>"


def _vector(node: nodes.Vector) -> bytes:
    if node.count is None:
        text = b"Vectors that are within %g distance radius from" % node.radius
    else:
        text = b"K=%d nearest vectors to" % node.count
    text += b" `$%s` in vector index associated with field @%s" % (node.parameter, node.field.name)
    text += b"".join(b", %s = %s" % pair for pair in node.tuning)
    name = node.distance_name()
    return text if name is None else text + b", yields distance as `%s`" % name


def _attributes(node: Node) -> bytes:
    text = b""
    if node.weight != 1:
        text += b" $weight: %g;" % node.weight
    if node.slop != ANY_SLOP:
        text += b" $slop: %d;" % node.slop
    if node.in_order or node.slop != ANY_SLOP:
        text += b" $inorder: %s;" % (b"true" if node.in_order else b"false")
    return b" => {%s }" % text if text else b""
