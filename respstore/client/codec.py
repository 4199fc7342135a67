"""Values to bytes and back.

The default is JSON. A value that JSON would refuse or change is written as the two-member object
`{"$type": tag, "value": ...}`. A user's dict with a "$type" key is itself tagged, so that data is
never mistaken for a tag.
"""

import base64
import json
import math
import re
import sys
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Final, Protocol
from uuid import UUID

from pydantic_core import from_json, to_json

TAG: Final = "$type"
QUOTED_TAG: Final = b'"$type"'
_TEXT: Final = frozenset({str})
_AS_THEY_ARE: Final = frozenset({str, int, bool, type(None)})
_MOST_DIGITS: Final = sys.int_info.default_max_str_digits
# Searching every byte for so many digits would take longer than writing them.
_SAMPLE_STEP: Final = 100
_SAMPLED_LONG_NUMBER: Final = re.compile(rb"\d{%d}" % (_MOST_DIGITS // _SAMPLE_STEP))

# For each tag, the JSON type of its value and what reads that.
READERS: Final[dict[str, tuple[type, Callable[[Any], object]]]] = {
    "bytes": (str, lambda text: base64.b64decode(text, validate=True)),
    "datetime": (str, datetime.fromisoformat),
    "date": (str, date.fromisoformat),
    "decimal": (str, Decimal),
    "uuid": (str, UUID),
    "float": (str, float),
    "dict": (list, dict),
    "tuple": (list, tuple),
}


class Codec(Protocol):
    """Anything with `dumps` and `loads` over bytes, such as the `pickle` or `msgpack` module."""

    def dumps(self, value: Any, /) -> bytes: ...

    def loads(self, data: bytes, /) -> Any: ...


class JsonCodec:
    """JSON with tags. Tuples read back as lists unless `keep_tuples` is set."""

    def __init__(self, *, keep_tuples: bool = False) -> None:
        self._keep_tuples = keep_tuples

    def dumps(self, value: Any, /) -> bytes:
        try:
            return _readable_json(self._to_json(value))
        except RecursionError:
            raise ValueError("the value contains itself or is nested too deeply") from None

    def loads(self, data: bytes, /) -> Any:
        """The value, or the bytes themselves if they are not JSON."""
        try:
            return read_json(data, _DECODER.decode)
        except (ValueError, RecursionError):
            return data

    def _to_json(self, value: object) -> object:
        """It is made of JSON's own types, and of no subclass of them."""
        if type(value) in _AS_THEY_ARE:
            return value
        if isinstance(value, dict):
            if TAG not in value and _TEXT.issuperset(map(type, value)):
                if type(value) is dict and _AS_THEY_ARE.issuperset(map(type, value.values())):
                    return value
                return {
                    key: item if type(item) in _AS_THEY_ARE else self._to_json(item)
                    for key, item in value.items()
                }
            if TAG not in value and all(isinstance(key, str) for key in value):
                return self._to_json({str.__str__(key): item for key, item in value.items()})
            # Keys keep their tuples whatever the setting, as a list cannot be a key.
            pairs = [[EXACT_JSON._to_json(key), self._to_json(item)] for key, item in value.items()]
            return tagged("dict", pairs)
        if isinstance(value, float):
            return float.__float__(value) if math.isfinite(value) else tagged("float", str(value))
        if isinstance(value, list) or (isinstance(value, tuple) and not self._keep_tuples):
            return [item if type(item) in _AS_THEY_ARE else self._to_json(item) for item in value]
        if isinstance(value, str | int):  # An enum's member, for instance.
            return str.__str__(value) if isinstance(value, str) else int.__int__(value)
        if type(value) is tuple:  # a named tuple would come back without its names
            return tagged("tuple", [self._to_json(item) for item in value])
        if isinstance(value, bytes | bytearray | memoryview):
            return tagged("bytes", base64.b64encode(value).decode())
        if isinstance(value, date):
            return tagged("datetime" if isinstance(value, datetime) else "date", value.isoformat())
        if isinstance(value, Decimal):
            return tagged("decimal", str(value))
        if isinstance(value, UUID):
            return tagged("uuid", str(value))
        raise TypeError(
            f"cannot store a {type(value).__qualname__} as JSON: convert it, or pass a codec"
        )


def _readable_json(tree: object) -> bytes:
    """pydantic-core is the quicker writer, but differs from `json` in what it refuses."""
    try:
        data = to_json(tree)
    except ValueError:  # It takes no lone surrogate, and less depth.
        return json_bytes(tree)
    # It also writes an integer that is too long to be read back, which `json` refuses.
    if len(data) > _MOST_DIGITS and _SAMPLED_LONG_NUMBER.search(data[::_SAMPLE_STEP]):
        return json_bytes(tree)
    return data


def read_json(data: bytes, read_with_tags: Callable[[str], Any]) -> Any:
    """pydantic-core is the quicker reader, but knows no tags, and an escape could hide one."""
    if QUOTED_TAG not in data and b"\\u" not in data:
        try:
            return from_json(data, allow_inf_nan=False, cache_strings="keys")
        except ValueError:
            pass  # It may be only too deep.
    return read_with_tags(data.decode())


def json_bytes(tree: object) -> bytes:
    # A lone surrogate has no UTF-8 form, and its backslash form is also its JSON escape.
    return _ENCODER.encode(tree).encode("utf-8", "backslashreplace")


def tagged(tag: str, value: object) -> dict[str, object]:
    return {TAG: tag, "value": value}


def _untagged(members: dict[str, Any]) -> object:
    if TAG not in members or len(members) != 2:
        return members
    try:
        form, read = READERS[members[TAG]]
        return read(members["value"]) if type(members["value"]) is form else members
    except (KeyError, TypeError, ValueError, ArithmeticError):
        return members  # another program's object, which only looks like a tag


def _refuse_constant(name: str) -> object:
    raise ValueError(f"{name} is not JSON")


_ENCODER: Final = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False)
_DECODER: Final = json.JSONDecoder(object_hook=_untagged, parse_constant=_refuse_constant)

JSON: Final = JsonCodec()
EXACT_JSON: Final = JsonCodec(keep_tuples=True)
