"""Finds the type of a value, or of a record in an RDB file.

A module's types are announced by name, and imported only when a file or a value needs one.
"""

from importlib import import_module
from typing import Final

from respstore.values.base import Value
from respstore.values.types.hash import HASH
from respstore.values.types.list import LIST
from respstore.values.types.set import SET
from respstore.values.types.sorted_set import SORTED_SET
from respstore.values.types.stream import STREAM
from respstore.values.types.string import STRING
from respstore.values.types.value_type import ValueType

_CORE_TYPES: Final = [STRING, LIST, SET, HASH, SORTED_SET, STREAM]
_BY_CLASS: Final = {each: core for core in _CORE_TYPES for each in core.classes}
_BY_RDB_CODE: Final = {code: core for core in _CORE_TYPES for code in core.rdb_codes}
# For each module type's name in RDB, the package whose `types.TYPES` declares it.
# A type that Redis has built in is here by its RDB code instead.
_PACKAGES: Final[dict[str | int, str]] = {}


def announce(module_name: str, package: str) -> None:
    _PACKAGES[module_name] = package


def announce_rdb_code(code: int, package: str) -> None:
    _PACKAGES[code] = package


def type_of(value: object) -> ValueType:
    value_class = type(value)
    found = _BY_CLASS.get(value_class)
    if found is not None:
        return found
    for package in _PACKAGES.values():
        if value_class.__module__.startswith(f"{package}."):
            for declared in _types_in(package):
                if value_class in declared.classes:
                    _BY_CLASS[value_class] = declared
                    return declared
    raise TypeError(f"no ValueType declares the class {value_class.__name__}")


def type_name(value: object) -> str:
    return type_of(value).name


def is_hollow(value: object) -> bool:
    """Whether this is a collection that cannot exist because it is empty."""
    return isinstance(value, Value) and value.size() == 0 and not type_of(value).may_be_empty


def type_with_rdb_code(code: int) -> ValueType | None:
    if code in _PACKAGES:
        return next(each for each in _types_in(_PACKAGES[code]) if code in each.rdb_codes)
    return _BY_RDB_CODE.get(code)


def type_with_module_name(module_name: str) -> ValueType | None:
    if module_name in _PACKAGES:
        for declared in _types_in(_PACKAGES[module_name]):
            if declared.module_name == module_name:
                return declared
    return None


def all_types() -> list[ValueType]:
    """This imports every module's types."""
    packages = dict.fromkeys(_PACKAGES.values())
    return _CORE_TYPES + [each for package in packages for each in _types_in(package)]


def _types_in(package: str) -> list[ValueType]:
    declared: list[ValueType] = import_module(f"{package}.types").TYPES
    return declared
