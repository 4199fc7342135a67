"""The set type."""

from collections.abc import Iterator
from typing import Final

from mypy_extensions import i64

from respstore.base.numbers import parse_int
from respstore.config import Config
from respstore.values.codecs import codes
from respstore.values.codecs.encoding import DamagedError, Reader
from respstore.values.codecs.filling import Filling
from respstore.values.codecs.packed import read_intset, read_listpack
from respstore.values.codecs.parts import Part, Strings, encoded_length
from respstore.values.set import SetValue, set_of
from respstore.values.types.collections import MOST_AT_ONCE, check_no_repeat, dict_parts, longest
from respstore.values.types.value_type import ValueType
from respstore.values.types.view import Table, View


def _read(reader: Reader, code: int) -> object:
    if code == codes.SET_LISTPACK:
        return _set(read_listpack(reader.string()))
    if code == codes.SET_INTSET:
        return _set(read_intset(reader.string()))
    count = reader.count()
    value = _set(reader.strings(min(count, MOST_AT_ONCE)))
    if count <= MOST_AT_ONCE:
        return value
    return Filling(value, _add_members(reader, value, count - MOST_AT_ONCE))


def _add_members(reader: Reader, value: SetValue, count: i64) -> Iterator[None]:
    for _ in range(count):
        if not value.add(reader.string()):
            raise DamagedError("a set has a member twice")
        yield


def _set(members: list[bytes]) -> SetValue:
    value = set_of(members)
    check_no_repeat(value, members, 1, "a set has a member twice")
    return value


def _set_parts(value: SetValue) -> Iterator[Part]:
    yield encoded_length(value.size())
    if value.is_small() or value.is_packed():
        yield Strings(value.names())
    else:
        yield from dict_parts(value.entries, lambda members, _: Strings(members))


def _packed_part(value: SetValue) -> Part:
    return Strings(value.names())


def _redis_encoding(value: SetValue, config: Config) -> str:
    is_few = value.size() <= config.set_max_intset_entries
    if is_few and all(parse_int(member) is not None for member in value.walk()):
        return "intset"
    is_few = value.size() <= config.set_max_listpack_entries
    is_packed = is_few and longest(value.names()) <= config.set_max_listpack_value
    return "listpack" if is_packed else "hashtable"


SET: Final = ValueType(
    name="set",
    classes=[SetValue],
    acl_category="set",
    rdb_codes=(codes.SET, codes.SET_INTSET, codes.SET_LISTPACK),
    read=_read,
    rdb_code=lambda value: codes.SET,
    parts=_set_parts,
    packed_part=_packed_part,
    content=lambda value: sorted(value.walk()),
    redis_encoding=_redis_encoding,
    may_be_empty=False,
    view=View(
        table=Table(
            row_name="member",
            columns=("member",),
            page="SSCAN {key} {cursor} MATCH {pattern} COUNT {count}",
            exists="SISMEMBER {key} {member}",
            add="SADD {key} {member}",
            remove="SREM {key} {member}",
        )
    ),
)
