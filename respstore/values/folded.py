"""A small collection folded into one string with its key, and unfolded again.

A packed hash, list, set or sorted set is three or four objects with its key, and their headers
outweigh the data. Folded, it is one string and a *shape*: a small number that gives its type and
its count of elements. `keyspace/folding.py` decides when a value is folded.
"""

from typing import Final

from mypy_extensions import i64

from respstore.values.base import Value
from respstore.values.hash import HashValue
from respstore.values.list import ListValue
from respstore.values.set import SetValue
from respstore.values.sorted_set import SortedSetValue

NOT_FOLDED: Final = 0

_HASH: Final = 1
_LIST: Final = 2
_SET: Final = 3
_INTEGER_SET: Final = 4
_SORTED_SET: Final = 5
_TYPE_BITS: Final = 3
_TYPE_MASK: Final = (1 << _TYPE_BITS) - 1

_NO_ELEMENTS: Final[list[bytes]] = []


def fold(key: bytes, value: Value) -> tuple[bytes, i64]:
    """The key followed by the value, and the shape, which is NOT_FOLDED if it cannot be done."""
    packed: bytes | None = None
    kind: i64 = NOT_FOLDED
    if isinstance(value, HashValue):
        packed, kind = None if value.has_deadlines() else value.packed(), _HASH
    elif isinstance(value, ListValue):
        packed, kind = value.packed(), _LIST
    elif isinstance(value, SetValue):
        packed, kind = value.packed(), _INTEGER_SET if value.only_integers else _SET
    elif isinstance(value, SortedSetValue):
        packed, kind = value.packed_with_scores(), _SORTED_SET
    if packed is None:
        return key, NOT_FOLDED
    return key + packed, i64(value.size()) << _TYPE_BITS | kind


def unfold(folded: bytes, key_bytes: i64, shape: i64) -> Value:
    """A new value, equal to the one that was folded."""
    kind = shape & _TYPE_MASK
    count = shape >> _TYPE_BITS
    if kind == _SORTED_SET:
        sorted_set = SortedSetValue()
        sorted_set.hold_pack_with_scores(folded, key_bytes, count)
        return sorted_set
    packed = folded[key_bytes : len(folded)]
    if kind == _HASH:
        fields = HashValue()
        fields.hold_pack(packed, count)
        return fields
    if kind == _LIST:
        elements = ListValue(_NO_ELEMENTS)
        elements.hold_pack(packed, count)
        return elements
    members = SetValue()
    members.hold_pack(packed, count)
    members.only_integers = kind == _INTEGER_SET
    return members
