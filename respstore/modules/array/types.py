"""The declaration of the array type, and its form in RDB.

That is the number of elements; 1 and the cursor, or else 0; then each element's index, a tag that
says how it is written, and the element.
"""

from collections.abc import Iterator
from typing import Final, final

from librt.strings import BytesWriter
from mypy_extensions import i64

from respstore.base.numbers import format_float, format_int
from respstore.modules.array.value import LAST_INDEX, NO_CURSOR, ArrayValue, Slice
from respstore.values.codecs import codes
from respstore.values.codecs.encoding import DamagedError, Reader, write_length, write_string
from respstore.values.codecs.filling import Filling
from respstore.values.codecs.parts import PART_ELEMENTS, Later, Part, encoded_length
from respstore.values.types.value_type import ValueType
from respstore.values.types.view import Table, View

_STRING: Final = 0
_INTEGER: Final = 1
_DOUBLE: Final = 2
_SHORT_STRING: Final = 3


def _read(reader: Reader, code: int) -> object:
    count = reader.count()
    value = ArrayValue()
    has_cursor = reader.number()
    if has_cursor > 1:
        raise DamagedError("an array's cursor is neither there nor absent")
    if has_cursor:
        value.cursor = _read_index(reader)
    return Filling(value, _add_elements(reader, value, count))


def _read_index(reader: Reader) -> int:
    index = reader.number()
    if index > LAST_INDEX:
        raise DamagedError("an array has an index that is too high")
    return index


def _add_elements(reader: Reader, value: ArrayValue, count: i64) -> Iterator[None]:
    for _ in range(count):
        index = _read_index(reader)
        if not value.put(index, _read_element(reader)):
            raise DamagedError("an array has an index twice")
        yield


def _read_element(reader: Reader) -> bytes:
    tag = reader.number()
    if tag == _STRING or tag == _SHORT_STRING:
        return reader.string()
    if tag == _INTEGER:
        return format_int(reader.int64())
    if tag != _DOUBLE:
        raise DamagedError("an array has an element of an unknown kind")
    # Redis keeps a text as a double only if this spelling gives the text back.
    text = format_float(reader.double())
    return text + b".0" if text.lstrip(b"-").isdigit() else text


@final
class _Elements(Part):
    def __init__(self, indexes: list[int], elements: list[bytes]) -> None:
        self._indexes = indexes
        self._elements = elements
        self._position: i64 = 0

    def write_until(self, out: BytesWriter, size: i64, compress: bool) -> bool:
        while self._position < len(self._elements) and len(out) < size:
            write_length(out, self._indexes[self._position])
            write_length(out, _STRING)
            write_string(out, self._elements[self._position], compress)
            self._position += 1
        return self._position == len(self._elements)


def _parts(value: ArrayValue) -> Iterator[Part]:
    yield encoded_length(value.size())
    yield encoded_length(0 if value.cursor == NO_CURSOR else 1)
    if value.cursor != NO_CURSOR:
        yield encoded_length(value.cursor)
    yield Later(_slice_parts(value.shared_slices()[::-1]))


def _slice_parts(last_first: list[Slice]) -> Iterator[Part]:
    while last_first:
        each = last_first.pop()
        yield _Elements(each.indexes.tolist(), each.elements)


def _content(value: ArrayValue) -> list[bytes]:
    words = [b"%d" % value.cursor]
    for indexes, elements in value.runs(0, LAST_INDEX, PART_ELEMENTS):
        for index, element in zip(indexes, elements, strict=True):
            words += [b"%d" % index, element]
    return words


ARRAY: Final = ValueType(
    name="array",
    classes=[ArrayValue],
    acl_category="array",
    rdb_codes=(codes.ARRAY,),
    read=_read,
    rdb_code=lambda value: codes.ARRAY,
    parts=_parts,
    content=_content,
    redis_encoding=lambda value, config: "sliced-array",
    may_be_empty=False,
    view=View(
        table=Table(
            row_name="element",
            columns=("index", "value"),
            page=f"ARSCAN {{key}} {{from}} {LAST_INDEX} LIMIT {{count}}",
            first="0",
            exists="ARSCAN {key} {index} {index}",
            cells=(("value", "ARGET {key} {index}"),),
            add="ARSET {key} {index} {value}",
            edit="ARSET {key} {index} {value}",
            remove="ARDEL {key} {index}",
        ),
        facts="ARINFO {key}",
    ),
)
TYPES: Final = [ARRAY]
