"""The string type. A string is plain `bytes`, or a `bytearray` once changed in place."""

from collections.abc import Iterator
from typing import Final

from respstore.base.numbers import parse_int
from respstore.config import Config
from respstore.values.codecs import codes
from respstore.values.codecs.parts import (
    PART_BYTES,
    EncodedPart,
    Part,
    encoded_length,
)
from respstore.values.types.value_type import ValueType
from respstore.values.types.view import Document, View

_EMBEDDED_STRING_BYTES: Final = 44
_SHARED_INTEGERS: Final = 10_000
_SHARED_REFERENCES: Final = 2**31 - 1


def _string_parts(value: bytes | bytearray) -> Iterator[Part]:
    yield encoded_length(len(value))
    for start in range(0, len(value), PART_BYTES):
        yield EncodedPart(bytes(memoryview(value)[start : start + PART_BYTES]))


def _redis_encoding(value: bytes | bytearray, config: Config) -> str:
    if isinstance(value, bytearray) or len(value) > _EMBEDDED_STRING_BYTES:
        return "raw"
    return "embstr" if parse_int(value) is None else "int"


def redis_references(value: object) -> int:
    """What OBJECT REFCOUNT would say in Redis, where all keys share the small integers."""
    number = parse_int(value) if isinstance(value, bytes) else None
    return _SHARED_REFERENCES if number is not None and 0 <= number < _SHARED_INTEGERS else 1


STRING: Final = ValueType(
    name="string",
    classes=[bytes, bytearray],
    acl_category="string",
    rdb_codes=(codes.STRING,),
    read=lambda reader, code: reader.string(),
    rdb_code=lambda value: codes.STRING,
    parts=_string_parts,
    content=lambda value: [bytes(value)],
    redis_encoding=_redis_encoding,
    may_be_empty=True,
    view=View(
        Document(
            read="GET {key}",
            write="SET {key} {value} KEEPTTL",
            part="GETRANGE {key} {start} {stop}",
        )
    ),
)
