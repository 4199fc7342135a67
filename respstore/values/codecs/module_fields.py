"""How RDB holds a module's value: an id, then fields that each follow a tag, then an end mark.

The id is the type's name, in nine letters of six bits, and its format's version, in ten bits.
"""

from typing import Final, final

from librt.strings import BytesWriter, write_f64_le
from mypy_extensions import i64

from respstore.values.codecs.encoding import DamagedError, Reader, write_length, write_string

END: Final = 0
_SIGNED: Final = 1
NUMBER: Final = 2
DOUBLE: Final = 4
STRING: Final = 5

# When Redis writes a module's record.
BEFORE_KEYS: Final = 1
AFTER_KEYS: Final = 2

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


@final
class ModuleRecord:
    """A module's data that belongs to no key. `name` is that of one of the module's types."""

    def __init__(
        self, name: str, version: int, when: int, fields: list[int | float | bytes]
    ) -> None:
        self.name = name
        self.version = version
        self.when = when
        self.fields = fields


def read_record(reader: Reader, identity: int) -> ModuleRecord:
    """What follows the record's id."""
    record = ModuleRecord(name_in(identity), version_in(identity), read_number_field(reader), [])
    while (tag := reader.byte()) != END:
        if tag in (_SIGNED, NUMBER):
            record.fields.append(reader.number())
        elif tag == DOUBLE:
            record.fields.append(reader.double())
        elif tag == STRING:
            record.fields.append(reader.string())
        else:
            raise DamagedError("a module's record has a field of an unknown kind")
    return record


def write_record(out: BytesWriter, record: ModuleRecord, compress: bool) -> None:
    write_length(out, module_id(record.name, record.version))
    write_number_field(out, record.when)
    for field in record.fields:
        if isinstance(field, bytes):
            write_string_field(out, field, compress)
        elif isinstance(field, float):
            write_double_field(out, field)
        else:
            write_number_field(out, field)
    out.append(END)
