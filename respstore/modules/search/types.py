"""The declaration of the suggestions type, and its RDB form, which is RediSearch's.

That form is a count, and then each text, score and payload. Both strings end in a zero byte.
"""

import math
from collections.abc import Iterator
from typing import Final

from librt.strings import BytesWriter

from respstore.base.float32 import single
from respstore.modules.search.suggestions.value import Suggestion, Suggestions
from respstore.values.codecs import codes
from respstore.values.codecs.encoding import DamagedError, Reader, UnsupportedError
from respstore.values.codecs.module_fields import (
    END,
    expect_tag,
    module_id,
    read_double_field,
    read_number_field,
    read_string_field,
    write_double_field,
    write_number_field,
    write_string_field,
)
from respstore.values.codecs.parts import PART_BYTES, EncodedPart, Part, encoded_length
from respstore.values.types.value_type import ValueType
from respstore.values.types.view import Table, View

_NAME: Final = "trietype0"
# Version 0 has no payloads.
_VERSION: Final = 1


def _parts(value: Suggestions) -> Iterator[Part]:
    yield encoded_length(module_id(_NAME, _VERSION))
    out = BytesWriter()
    write_number_field(out, value.size())
    for suggestion in value.starting_with(b""):
        write_string_field(out, suggestion.text + b"\0", False)
        write_double_field(out, suggestion.score)
        write_string_field(out, suggestion.payload + b"\0", False)
        if len(out) >= PART_BYTES:
            yield EncodedPart(out.getvalue())
            out = BytesWriter()
    out.append(END)
    yield EncodedPart(out.getvalue())


def _read(reader: Reader, version: int) -> Suggestions:
    if version > _VERSION:
        raise UnsupportedError(f"suggestions in version {version} of their format")
    value = Suggestions()
    for _ in range(read_number_field(reader)):
        text, score = read_string_field(reader)[:-1], read_double_field(reader)
        payload = read_string_field(reader)[:-1] if version > 0 else b""
        if math.isnan(score):
            raise DamagedError("a suggestion's score is not a number")
        value.put(Suggestion(text, single(score), payload))
    expect_tag(reader, END)
    return value


def _content(value: Suggestions) -> list[bytes]:
    everything = value.starting_with(b"")
    return [b"%a" % ((each.text, each.score, each.payload),) for each in everything]


TYPES: Final = [
    ValueType(
        name=_NAME,
        classes=[Suggestions],
        acl_category="search",
        module_name=_NAME,
        read=_read,
        rdb_code=lambda value: codes.MODULE,
        parts=_parts,
        content=_content,
        redis_encoding=lambda value, config: "raw",
        # RediSearch leaves an empty one behind when the first text is not stored.
        may_be_empty=True,
        view=View(
            table=Table(
                row_name="suggestion",
                columns=("text", "rank", "payload"),
                page='FT.SUGGET {key} "" MAX 100 WITHSCORES WITHPAYLOADS',
                remove="FT.SUGDEL {key} {text}",
            ),
            actions=(("Add a suggestion", "FT.SUGADD {key} {text} {score}"),),
            queries=(("Complete", "FT.SUGGET {key} {prefix}"),),
            title="suggestions",
            create="FT.SUGADD {key} {text} {score}",
        ),
    )
]
