"""The list type."""

from collections.abc import Iterator
from typing import Final

from mypy_extensions import i64

from respstore.config import Config
from respstore.values.codecs import codes
from respstore.values.codecs.encoding import DamagedError, Reader
from respstore.values.codecs.filling import Filling
from respstore.values.codecs.packed import read_listpack, read_ziplist
from respstore.values.codecs.parts import PART_ELEMENTS, Hold, Later, Part, Strings, encoded_length
from respstore.values.list import ListValue
from respstore.values.types.collections import MOST_AT_ONCE
from respstore.values.types.value_type import ValueType
from respstore.values.types.view import Table, View

_PLAIN_NODE: Final = 1
_PACKED_NODE: Final = 2
_LISTPACK_HEADER_BYTES: Final = 7


def _read(reader: Reader, code: int) -> object:
    if code == codes.LIST:
        count = reader.count()
        value = ListValue(reader.strings(min(count, MOST_AT_ONCE)))
        if count <= MOST_AT_ONCE:
            return value
        return Filling(value, _add_elements(reader, value, count - MOST_AT_ONCE))
    if code == codes.LIST_ZIPLIST:
        return ListValue(read_ziplist(reader.string()))
    as_listpacks = code == codes.LIST_OF_LISTPACKS
    count = reader.count()
    value = ListValue(_read_list_node(reader, as_listpacks) if count else [])
    if count <= 1:
        return value
    return Filling(value, _add_list_nodes(reader, value, as_listpacks, count - 1))


def _add_elements(reader: Reader, value: ListValue, count: i64) -> Iterator[None]:
    for _ in range(count):
        value.push(reader.string(), False)
        yield


def _add_list_nodes(
    reader: Reader, value: ListValue, as_listpacks: bool, count: i64
) -> Iterator[None]:
    for _ in range(count):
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


def _list_parts(value: ListValue) -> Iterator[Part]:
    yield encoded_length(value.size())
    if value.size() <= PART_ELEMENTS:
        yield Strings(value.elements())
        return
    frozen = value.frozen()
    yield Hold(frozen)
    yield Later(map(Strings, frozen.blocks()))


def _packed_part(value: ListValue) -> Part:
    return Strings(value.elements())


def _redis_encoding(value: ListValue, config: Config) -> str:
    return "listpack" if _list_fits(value, config.list_max_listpack_size) else "quicklist"


def _list_fits(value: ListValue, limit: int) -> bool:
    """A limit of -1 to -5 stands for 4 to 64 KB. Any other counts elements, within 8 KB."""
    most_bytes = 8192 if limit >= 0 else 2048 << min(-limit, 5)
    if value.size() > (max(limit, 1) if limit >= 0 else most_bytes):
        return False
    # Each element but the one that is being added has about two bytes of framing.
    return _LISTPACK_HEADER_BYTES + value.payload_bytes() + 2 * (value.size() - 1) <= most_bytes


LIST: Final = ValueType(
    name="list",
    classes=[ListValue],
    acl_category="list",
    rdb_codes=(codes.LIST, codes.LIST_ZIPLIST, codes.LIST_OF_ZIPLISTS, codes.LIST_OF_LISTPACKS),
    read=_read,
    rdb_code=lambda value: codes.LIST,
    parts=_list_parts,
    packed_part=_packed_part,
    content=lambda value: value.elements(),
    redis_encoding=_redis_encoding,
    may_be_empty=False,
    view=View(
        table=Table(
            row_name="element",
            columns=("index", "element"),
            page="LRANGE {key} {start} {stop}",
            numbered=True,
            cells=(("element", "LINDEX {key} {index}"),),
            add="RPUSH {key} {element}",
            edit="LSET {key} {index} {element}",
            remove="LSET {key} {index} {unique}; LREM {key} 1 {unique}",
        ),
        actions=(("Add at the head", "LPUSH {key} {element}"),),
    ),
)
