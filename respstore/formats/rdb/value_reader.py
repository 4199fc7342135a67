"""Reads a value of any type, in any encoding that Redis or Valkey writes.

Emptiness is left to the caller (see `is_hollow`), as old files hold empty collections.
"""

from respstore.values.codecs import codes
from respstore.values.codecs.encoding import DamagedError, Reader, UnsupportedError
from respstore.values.codecs.filling import Filling
from respstore.values.codecs.module_fields import name_in, version_in
from respstore.values.types.registry import type_with_module_name, type_with_rdb_code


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
    if code in (codes.MODULE, codes.MODULE_PREVIEW):
        module_id = reader.number()
        value_type = type_with_module_name(name_in(module_id))
        if value_type is None or code == codes.MODULE_PREVIEW:
            raise UnsupportedError(f"a value of the module type '{name_in(module_id)}'")
        return value_type.read(reader, version_in(module_id))
    value_type = type_with_rdb_code(code)
    if value_type is None:
        raise DamagedError(f"unknown value type {code}")
    return value_type.read(reader, code)
