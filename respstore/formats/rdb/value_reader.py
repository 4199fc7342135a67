"""Reads a value in any encoding that Redis up to 8.0 writes.

What comes out keeps its type's invariants whatever went in: no member twice, no NaN score, no
deadline out of range. Only emptiness is left to the caller, as old files hold empty collections.
"""

import math
from collections.abc import Iterator
from typing import Final

from mypy_extensions import i64

from respstore.base.numbers import parse_float, parse_int
from respstore.modules.vector_set.rdb import MODULE_ID, read_vector_set
from respstore.values.base import Value
from respstore.values.codecs import codes
from respstore.values.codecs.encoding import DamagedError, Reader, UnsupportedError
from respstore.values.codecs.filling import Filling
from respstore.values.codecs.packed import read_intset, read_listpack, read_ziplist, read_zipmap
from respstore.values.hash import HashValue
from respstore.values.list import ListValue
from respstore.values.scored import Scored, no_members
from respstore.values.set import SetValue, set_of
from respstore.values.sorted_set import SortedSetValue, sorted_set_of
from respstore.values.stream import StreamValue
from respstore.values.types.stream import read_stream

# So many elements are read in bulk, which is quicker. Any more are added one at a time.
_MOST_AT_ONCE: Final = 4096
_PLAIN_NODE: Final = 1
_PACKED_NODE: Final = 2
_LATEST_FIELD_DEADLINE_MS: Final = (1 << 48) - 1
_SPECIAL_SCORES: Final = {253: b"nan", 254: b"inf", 255: b"-inf"}
_MODULE_NAME_LETTERS: Final = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"


def read_value(reader: Reader, code: int) -> object:
    begun = begin_value(reader, code)
    if not isinstance(begun, Filling):
        return begun
    for _ in begun.steps:
        pass
    return begun.value


def begin_value(reader: Reader, code: int) -> object:
    """The whole value if that is quickly read, and otherwise a Filling."""
    if code == codes.STRING:
        return reader.string()
    if code in (codes.HASH, codes.LIST, codes.SET, codes.SORTED_SET, codes.SORTED_SET_TEXT_SCORES):
        count = reader.count()
        value = _read_in_bulk(reader, code, min(count, _MOST_AT_ONCE))
        if count <= _MOST_AT_ONCE:
            return value
        return Filling(value, _add_elements(reader, code, value, count - _MOST_AT_ONCE))
    if code in (codes.HASH_WITH_TTLS, codes.HASH_WITH_TTLS_PREVIEW):
        earliest_ms = reader.int64() if code == codes.HASH_WITH_TTLS else 1
        fields = HashValue()
        return Filling(fields, _add_fields_with_ttls(reader, fields, earliest_ms))
    if code in (codes.STREAM_1, codes.STREAM_2, codes.STREAM_3):
        return read_stream(reader, [codes.STREAM_1, codes.STREAM_2, codes.STREAM_3].index(code) + 1)
    if code in (codes.LIST_OF_LISTPACKS, codes.LIST_OF_ZIPLISTS):
        elements = ListValue([])
        return Filling(elements, _add_list_nodes(reader, elements, code == codes.LIST_OF_LISTPACKS))
    if code in (codes.MODULE, codes.MODULE_PREVIEW):
        module_id = reader.number()
        if code == codes.MODULE and module_id == MODULE_ID:
            return read_vector_set(reader)
        raise UnsupportedError(f"a value of the module type '{module_name(module_id)}'")
    return _read_packed(reader, code)


def is_hollow(value: object) -> bool:
    """Whether this is a collection that cannot exist because it is empty."""
    return isinstance(value, Value) and not isinstance(value, StreamValue) and value.size() == 0


def module_name(module_id: int) -> str:
    """A module's id is nine letters of six bits and a version of ten."""
    return "".join([_MODULE_NAME_LETTERS[module_id >> shift & 63] for shift in range(58, 9, -6)])


def _read_in_bulk(reader: Reader, code: int, count: i64) -> Value:
    if code == codes.HASH:
        return _hash(reader.strings(2 * count))
    if code == codes.LIST:
        return ListValue(reader.strings(count))
    if code == codes.SET:
        return _set(reader.strings(count))
    scored = no_members()
    for _ in range(count):
        member = reader.string()
        scored.append(member, _read_score(reader, code))
    # Redis writes the highest first.
    if not scored.is_in_order():
        scored.reverse()
    return _sorted_set(scored)


def _add_elements(reader: Reader, code: int, value: Value, count: i64) -> Iterator[None]:
    for _ in range(count):
        _add_element(reader, code, value)
        yield


def _add_element(reader: Reader, code: int, value: Value) -> None:
    text = reader.string()
    if isinstance(value, HashValue):
        _add_field(value, text, reader.string(), 0)
    elif isinstance(value, ListValue):
        value.push(text, False)
    elif isinstance(value, SetValue):
        if not value.add(text):
            raise DamagedError("a set has a member twice")
    else:
        assert isinstance(value, SortedSetValue)
        score = _read_score(reader, code)
        if not math.isnan(value.score(text)):
            raise DamagedError("a sorted set has a member twice")
        value.insert(text, score)


def _read_packed(reader: Reader, code: int) -> object:
    if code == codes.HASH_LISTPACK:
        return _hash(read_listpack(reader.string()))
    if code == codes.HASH_ZIPLIST:
        return _hash(read_ziplist(reader.string()))
    if code == codes.HASH_ZIPMAP:
        return _hash(read_zipmap(reader.string()))
    if code in (codes.HASH_LISTPACK_WITH_TTLS, codes.HASH_LISTPACK_WITH_TTLS_PREVIEW):
        if code == codes.HASH_LISTPACK_WITH_TTLS:
            reader.int64()  # The earliest deadline.
        return _packed_hash_with_ttls(read_listpack(reader.string()))
    if code == codes.LIST_ZIPLIST:
        return ListValue(read_ziplist(reader.string()))
    if code == codes.SET_LISTPACK:
        return _set(read_listpack(reader.string()))
    if code == codes.SET_INTSET:
        return _set(read_intset(reader.string()))
    if code == codes.SORTED_SET_LISTPACK:
        return _packed_sorted_set(read_listpack(reader.string()))
    if code == codes.SORTED_SET_ZIPLIST:
        return _packed_sorted_set(read_ziplist(reader.string()))
    raise DamagedError(f"unknown value type {code}")


def _add_list_nodes(reader: Reader, value: ListValue, as_listpacks: bool) -> Iterator[None]:
    for _ in range(reader.count()):
        for element in _read_list_node(reader, as_listpacks):
            value.push(element, False)
        yield


def _read_list_node(reader: Reader, as_listpack: bool) -> list[bytes]:
    if not as_listpack:
        return read_ziplist(reader.string())
    kind = reader.number()
    if kind == _PLAIN_NODE:
        return [reader.string()]
    if kind == _PACKED_NODE:
        return read_listpack(reader.string())
    raise DamagedError(f"unknown kind of list node {kind}")


def _check_no_repeat(value: Value, strings: list[bytes], step: i64, complaint: str) -> None:
    """Check a value that was made of these strings, of which every `step`th is a name."""
    if value.size() * step != len(strings):
        raise DamagedError(complaint)
    # A dict drops a repeat, but a pack keeps it.
    if value.is_packed():
        for later in range(i64(value.size())):
            name = strings[later * step]
            for earlier in range(later):
                if strings[earlier * step] == name:
                    raise DamagedError(complaint)


def _set(members: list[bytes]) -> SetValue:
    value = set_of(members)
    _check_no_repeat(value, members, 1, "a set has a member twice")
    return value


def _hash(flat: list[bytes]) -> HashValue:
    _whole_groups(flat, 2)
    value = HashValue()
    value.fill(flat)
    _check_no_repeat(value, flat, 2, "a hash has a field twice")
    return value


def _add_fields_with_ttls(reader: Reader, value: HashValue, earliest_ms: int) -> Iterator[None]:
    for _ in range(reader.count()):
        distance = reader.number()
        field = reader.string()
        _add_field(value, field, reader.string(), earliest_ms + distance - 1 if distance else 0)
        yield


def _packed_hash_with_ttls(flat: list[bytes]) -> HashValue:
    value = HashValue()
    for index in range(0, _whole_groups(flat, 3), 3):
        deadline_ms = parse_int(flat[index + 2])
        _add_field(value, flat[index], flat[index + 1], -1 if deadline_ms is None else deadline_ms)
    return value


def _add_field(value: HashValue, field: bytes, text: bytes, deadline_ms: int) -> None:
    if not value.put(field, text):
        raise DamagedError("a hash has a field twice")
    if not 0 <= deadline_ms <= _LATEST_FIELD_DEADLINE_MS:
        raise DamagedError("a hash field has an impossible deadline")
    if deadline_ms:
        # With no clock here, the timer is filed coarsely. The wheel refines it when first asked.
        value.expire_at(field, deadline_ms, 0)


def _read_score(reader: Reader, code: int) -> float:
    if code == codes.SORTED_SET:
        return _checked(reader.double())
    size = reader.byte()
    return _score(_SPECIAL_SCORES.get(size) or reader.raw(size))


def _packed_sorted_set(flat: list[bytes]) -> SortedSetValue:
    scored = no_members(len(flat) // 2)
    for index in range(0, _whole_groups(flat, 2), 2):
        scored.append(flat[index], _score(flat[index + 1]))
    return _sorted_set(scored)


def _score(text: bytes) -> float:
    score = parse_float(text)
    return _checked(math.nan if score is None else score)


def _checked(score: float) -> float:
    if math.isnan(score):
        raise DamagedError("a score is not a number")
    return score


def _sorted_set(scored: Scored) -> SortedSetValue:
    value = sorted_set_of(scored.in_order())
    _check_no_repeat(value, scored.members, 1, "a sorted set has a member twice")
    return value


def _whole_groups(flat: list[bytes], group_size: int) -> int:
    if len(flat) % group_size:
        raise DamagedError("a packed value lacks an element")
    return len(flat)
