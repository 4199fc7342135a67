"""An item is what the API holds at a key: a value, its type, and metadata.

The value is stored as plain bytes, which Redis clients read and write too. Bytes that are UTF-8 are
a STRING and others are BINARY, unless the key's label says otherwise. The label also holds the
metadata, and a digest of the value, so that it is ignored once another client replaces the value.

A value may have megabytes, so every pass over one is made in slices.
"""

import binascii
import codecs
import hashlib
import json
import re
from base64 import b64encode
from collections.abc import AsyncIterator
from typing import Any, Final, NamedTuple, TypeGuard

from respstore.server.http import limits
from respstore.server.http.answers import to_json
from respstore.server.http.call import Call
from respstore.server.http.errors import HttpError
from respstore.server.http.rest import names
from respstore.server.http.rest.fields import refuse_lookalikes
from respstore.server.http.rest.long_json import parse_with_long_strings
from respstore.transfer import strict_json

STRING: Final = "STRING"
BINARY: Final = "BINARY"
NUMBER: Final = "NUMBER"
_VALUE_FIELDS: Final = {STRING: "stringValue", BINARY: "binaryValue", NUMBER: "numberValue"}

_METADATA_BYTES: Final = 4096
_NUMBER: Final = re.compile(rb"-?(0|[1-9]\d{0,4299})(\.\d{1,400})?([eE][-+]?\d{1,3})?")
# A multiple of both 3 and 4, so that base64 can be cut there in either direction.
_SLICE_BYTES: Final = 96 * 1024
_Decoder: Final = codecs.getincrementaldecoder("utf-8")


class Item(NamedTuple):
    value: bytes
    value_type: str
    metadata: dict[str, str]
    digest: str
    # As it is stored, or is to be.
    label: bytes

    def tag(self) -> str:
        """The ETag, which differs whenever the value, its type or its metadata does."""
        if not self.label:
            return f'"{self.digest}"'
        return f'"{self.digest}-{hashlib.sha256(self.label).hexdigest()[:16]}"'


def key_fields(key: bytes) -> dict[str, object]:
    text = names.shown(key)
    if text.encode() == key:
        return {"keyId": text}
    return {"keyId": text, "binaryKeyId": b64encode(key).decode()}


async def _slices(call: Call, data: bytes) -> AsyncIterator[bytes]:
    for start in range(0, len(data), _SLICE_BYTES):
        if start:
            await call.give_way()
        yield data[start : start + _SLICE_BYTES]


async def _inspect(call: Call, value: bytes) -> tuple[str, str]:
    """The value's digest, and the type that it has with no label."""
    digest = hashlib.sha256()
    decoder = _Decoder()
    is_text = True
    async for piece in _slices(call, value):
        digest.update(piece)
        is_text = is_text and _decodes(decoder, piece)
    is_text = is_text and not decoder.getstate()[0]
    return digest.hexdigest()[:32], STRING if is_text else BINARY


def _decodes(decoder: codecs.IncrementalDecoder, piece: bytes) -> bool:
    try:
        decoder.decode(piece)
    except UnicodeDecodeError:
        return False
    return True


# From a store to an answer


async def from_entry(call: Call, value: bytes, label: bytes) -> Item:
    digest, value_type = await _inspect(call, value)
    said = _read_label(label)
    is_current = said.get("digest") == digest
    # A number stays one when INCR changes it.
    if said.get("type") == NUMBER and _NUMBER.fullmatch(value):
        value_type = NUMBER
    elif said.get("type") == BINARY and is_current:
        value_type = BINARY
    metadata = said.get("metadata") if is_current else None
    return Item(value, value_type, metadata if _is_metadata(metadata) else {}, digest, label)


def _read_label(label: bytes) -> dict[str, Any]:
    """Any client may write a label, so it need not be one of ours."""
    try:
        said = json.loads(label) if label else {}
    except (ValueError, RecursionError):
        return {}
    return said if isinstance(said, dict) else {}


def _is_metadata(value: object) -> TypeGuard[dict[str, str]]:
    return isinstance(value, dict) and all(isinstance(each, str) for each in value.values())


async def to_pieces(
    call: Call, item: Item, fields: dict[str, object], with_value: bool = True
) -> list[bytes]:
    """A JSON object of these fields and the item's."""
    fields = fields | {"valueType": item.value_type}
    if item.metadata:
        fields["metadata"] = item.metadata
    if not with_value:
        return [to_json(fields)]
    start = to_json(fields)[:-1] + b',"%b":' % _VALUE_FIELDS[item.value_type].encode()
    if item.value_type == NUMBER:
        return [start, item.value, b"}"]
    pieces = [start + b'"']
    decoder = _Decoder()
    async for piece in _slices(call, item.value):
        is_text = item.value_type == STRING
        pieces.append(to_json(decoder.decode(piece))[1:-1] if is_text else b64encode(piece))
    return [*pieces, b'"}']


# From a request to a store


async def from_request(call: Call) -> Item:
    fields = await parse_with_long_strings(call, limits.BODY_BYTES)
    if fields.get("keyId") not in (None, names.shown(call.path["key"])):
        raise HttpError(400, "keyId is not the key in the path")
    if fields.get("index") not in (None, 0):
        raise HttpError(501, "a key holds one item, so index must be 0")
    refuse_lookalikes(
        call.query | fields, (), "an item lasts for as long as its store's settings say"
    )
    value_type = _value_type(fields)
    value = await _value(call, value_type, fields.get(_VALUE_FIELDS[value_type]))
    metadata = _metadata(fields.get("metadata"))
    digest, plain_type = await _inspect(call, value)
    said: dict[str, object] = {} if value_type == plain_type else {"type": value_type}
    if metadata:
        said["metadata"] = metadata
    if metadata or said.get("type") == BINARY:
        said["digest"] = digest
    label = strict_json.spell(said).encode() if said else b""
    return Item(value, value_type, metadata, digest, label)


def _value_type(fields: dict[str, Any]) -> str:
    value_type = fields.get("valueType")
    if value_type is None:
        given = [kind for kind, name in _VALUE_FIELDS.items() if fields.get(name) is not None]
        if len(given) != 1:
            raise HttpError(400, "the body needs one of stringValue, binaryValue and numberValue")
        return given[0]
    if not isinstance(value_type, str) or value_type.upper() not in _VALUE_FIELDS:
        raise HttpError(400, "valueType must be STRING, BINARY or NUMBER")
    value_type = value_type.upper()
    for kind, name in _VALUE_FIELDS.items():
        # Generated clients send the fields that they do not use as null, "" or 0.
        if kind != value_type and fields.get(name):
            raise HttpError(
                400, f"the type {value_type} needs {_VALUE_FIELDS[value_type]}, not {name}"
            )
    return value_type


async def _value(call: Call, value_type: str, given: object) -> bytes:
    name = _VALUE_FIELDS[value_type]
    if value_type == NUMBER:
        if type(given) not in (int, float):
            raise HttpError(400, f"the type NUMBER needs {name}, as a number")
        return to_json(given)
    if isinstance(given, str):
        given = _encode(given, name)
    if not isinstance(given, bytes):
        raise HttpError(400, f"the type {value_type} needs {name}, as a string")
    if value_type == STRING:
        return given
    # The `base64` program and MIME encoders break their output into lines.
    given = b"".join([each.translate(None, b"\r\n") async for each in _slices(call, given)])
    try:
        if given.find(b"=", 0, len(given) - 2) >= 0:
            raise binascii.Error("padding before the end")
        pieces = _slices(call, given)
        return b"".join([binascii.a2b_base64(each, strict_mode=True) async for each in pieces])
    except binascii.Error:
        raise HttpError(400, f"{name} is not base64") from None


def _metadata(given: object) -> dict[str, str]:
    # The vendor's examples spell "none" as an empty string.
    if given in (None, ""):
        return {}
    if not _is_metadata(given):
        raise HttpError(400, "metadata must be an object whose values are strings")
    if len(_encode(strict_json.spell(given), "metadata")) > _METADATA_BYTES:
        raise HttpError(413, f"metadata is over the limit of {_METADATA_BYTES} bytes of JSON")
    return given


def _encode(text: str, name: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise HttpError(400, f"{name} holds half of a surrogate pair") from None
