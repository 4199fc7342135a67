"""How RDB holds a module's value: an id, then fields that each follow a tag, then an end mark.

The id is the type's name, in nine letters of six bits, and its format's version, in ten bits.
"""

from typing import Final

from librt.strings import BytesWriter, write_f64_le
from mypy_extensions import i64

from respstore.values.codecs.encoding import DamagedError, Reader, write_length, write_string

END: Final = 0
NUMBER: Final = 2
DOUBLE: Final = 4
STRING: Final = 5

_NAME_LETTERS: Final = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
_VERSIONS: Final = 1 << 10


def module_id(name: str, version: int) -> int:
    number = 0
    for letter in name:
        number = number << 6 | _NAME_LETTERS.index(letter)
    return number * _VERSIONS + version


def name_in(module_id: int) -> str:
    return "".join([_NAME_LETTERS[module_id >> shift & 63] for shift in range(58, 9, -6)])


def version_in(module_id: int) -> int:
    return module_id % _VERSIONS


def expect_tag(reader: Reader, tag: i64) -> None:
    if reader.byte() != tag:
        raise DamagedError("a module's value has a field of the wrong kind")


def read_number_field(reader: Reader) -> int:
    expect_tag(reader, NUMBER)
    return reader.number()


def read_double_field(reader: Reader) -> float:
    expect_tag(reader, DOUBLE)
    return reader.double()


def read_string_field(reader: Reader) -> bytes:
    expect_tag(reader, STRING)
    return reader.string()


def write_number_field(out: BytesWriter, number: int) -> None:
    out.append(NUMBER)
    write_length(out, number)


def write_double_field(out: BytesWriter, number: float) -> None:
    out.append(DOUBLE)
    write_f64_le(out, number)


def write_string_field(out: BytesWriter, text: bytes, compress: bool) -> None:
    out.append(STRING)
    write_string(out, text, compress)
