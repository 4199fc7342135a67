"""JSON documents, in RedisJSON's format: one string field (see `values/codecs/module_fields.py`).

In version 3 the string is JSON text, and in version 4 it is CBOR. Version 3 is written, because
every Redis 8 reads it.
"""

from collections import deque
from collections.abc import Iterator
from typing import Final, final

from librt.strings import BytesWriter
from mypy_extensions import i64

from respstore.base.errors import ReplyError
from respstore.modules.json.cbor import read_cbor
from respstore.modules.json.text import parse, printed
from respstore.modules.json.value import JsonValue
from respstore.values.base import total_length
from respstore.values.codecs.encoding import DamagedError, Reader, UnsupportedError, write_length
from respstore.values.codecs.module_fields import (
    END,
    STRING,
    expect_tag,
    module_id,
    read_string_field,
    write_string_field,
)
from respstore.values.codecs.parts import PART_BYTES, EncodedPart, Part

TYPE_NAME: Final = "ReJSON-RL"
_AS_TEXT: Final = 3
_AS_CBOR: Final = 4
_ID: Final[int] = module_id(TYPE_NAME, _AS_TEXT)
# Some versions of RedisJSON let a write by path go deeper than their parser does.
_MOST_LOADED_DEPTH: Final = 199
# Printing a node takes about as long as printing this many characters of a string.
_NODE_WEIGHT: Final = 16


def read_document(reader: Reader, version: int) -> JsonValue:
    """What follows the module's id."""
    if version not in (_AS_TEXT, _AS_CBOR):
        raise UnsupportedError(f"a JSON document in version {version} of its format")
    data = read_string_field(reader)
    expect_tag(reader, END)
    if version == _AS_CBOR:
        # Going through text holds the numbers to the same rules as any others.
        data = printed(read_cbor(data, _MOST_LOADED_DEPTH))
    try:
        parsed = parse(data, most_depth=_MOST_LOADED_DEPTH)
    except ReplyError as error:
        raise DamagedError(f"a JSON document is invalid: {error.message}") from None
    return JsonValue(parsed.node, parsed.size)


def document_parts(value: JsonValue) -> Iterator[Part]:
    """The text's length comes first, so all of it is printed, with pauses, before it is written."""
    if value.payload_bytes() <= PART_BYTES:
        yield _ShortText(printed(value.root))
        return
    pieces: deque[bytes] = deque()
    for piece in _printed_in_pieces(value.root):
        pieces.append(piece)
        yield Part()
    head = BytesWriter()
    write_length(head, _ID)
    head.append(STRING)
    write_length(head, total_length(list(pieces)))
    yield EncodedPart(head.getvalue())
    while pieces:
        yield EncodedPart(pieces.popleft())
    yield EncodedPart(bytes([END]))


@final
class _ShortText(Part):
    def __init__(self, text: bytes) -> None:
        self._text = text

    def write_until(self, out: BytesWriter, size: i64, compress: bool) -> bool:
        write_length(out, _ID)
        write_string_field(out, self._text, compress)
        out.append(END)
        return True


def _printed_in_pieces(node: object) -> Iterator[bytes]:
    """Runs of small children are printed together, and a large child is taken apart in turn."""
    if not isinstance(node, (dict, list)) or not node:
        yield printed(node)
        return
    is_object = isinstance(node, dict)
    children = node.items() if isinstance(node, dict) else enumerate(node)
    separator = b"{" if is_object else b"["
    run: dict[object, object] = {}
    room = PART_BYTES
    for key, child in children:
        weight = PART_BYTES - _room_after(child, PART_BYTES)
        if run and weight > room:
            yield separator + _printed_run(run, is_object)
            separator, run, room = b",", {}, PART_BYTES
        if weight > PART_BYTES:
            yield separator + (printed(key) + b":" if is_object else b"")
            yield from _printed_in_pieces(child)
            separator = b","
        else:
            run[key] = child
            room -= weight
    if run:
        yield separator + _printed_run(run, is_object)
    yield b"}" if is_object else b"]"


def _printed_run(run: dict[object, object], is_object: bool) -> bytes:
    return printed(run if is_object else list(run.values()))[1:-1]


def _room_after(node: object, room: int) -> int:
    """`room` less the node's weight. It stops weighing once that is negative."""
    room -= _NODE_WEIGHT
    if isinstance(node, str):
        return room - len(node)
    if isinstance(node, (dict, list)):
        for child in node.values() if isinstance(node, dict) else node:
            room = _room_after(child, room)
            if room < 0:
                break
    return room
