"""The encoding that Redis would choose for a value written afresh with its present content.

This server's own layouts have no bearing on it. Tools read the name as a sign of a value's size.
"""

from typing import Final

from respstore.base.numbers import parse_int
from respstore.config import Config
from respstore.modules.vector_set.value import VectorSetValue
from respstore.values.hash import HashValue
from respstore.values.list import ListValue
from respstore.values.set import SetValue
from respstore.values.sorted_set import SortedSetValue

_EMBEDDED_STRING_BYTES: Final = 44
_SHARED_INTEGERS: Final = 10_000
_SHARED_REFERENCES: Final = 2**31 - 1
_LISTPACK_HEADER_BYTES: Final = 7


def redis_encoding(value: object, config: Config) -> str:
    if isinstance(value, bytes):
        if parse_int(value) is not None:
            return "int"
        return "embstr" if len(value) <= _EMBEDDED_STRING_BYTES else "raw"
    if isinstance(value, (bytearray, VectorSetValue)):
        return "raw"
    if isinstance(value, ListValue):
        return "listpack" if _list_fits(value, config.list_max_listpack_size) else "quicklist"
    if isinstance(value, HashValue):
        is_few = value.size() <= config.hash_max_listpack_entries
        if is_few and _longest(value.flat()) <= config.hash_max_listpack_value:
            return "listpackex" if value.has_deadlines() else "listpack"
        return "hashtable"
    if isinstance(value, SetValue):
        is_few = value.size() <= config.set_max_intset_entries
        if is_few and all(parse_int(member) is not None for member in value.walk()):
            return "intset"
        is_few = value.size() <= config.set_max_listpack_entries
        is_packed = is_few and _longest(value.names()) <= config.set_max_listpack_value
        return "listpack" if is_packed else "hashtable"
    if isinstance(value, SortedSetValue):
        is_few = value.size() <= config.zset_max_listpack_entries
        is_packed = is_few and _longest(value.members()) <= config.zset_max_listpack_value
        return "listpack" if is_packed else "skiplist"
    return "stream"


def redis_references(value: object) -> int:
    number = parse_int(value) if isinstance(value, bytes) else None
    return _SHARED_REFERENCES if number is not None and 0 <= number < _SHARED_INTEGERS else 1


def _longest(strings: list[bytes]) -> int:
    return max(map(len, strings), default=0)


def _list_fits(value: ListValue, limit: int) -> bool:
    """A limit of -1 to -5 stands for 4 to 64 KB. Any other counts elements, within 8 KB."""
    most_bytes = 8192 if limit >= 0 else 2048 << min(-limit, 5)
    if value.size() > (max(limit, 1) if limit >= 0 else most_bytes):
        return False
    # Each element but the one that is being added has about two bytes of framing.
    return _LISTPACK_HEADER_BYTES + value.payload_bytes() + 2 * (value.size() - 1) <= most_bytes
