"""Spells a value as text from which a cache key is made.

Equal values are spelled alike in every process, and different ones never are. So a spelling names
each value's type, marks where it ends, and never depends on `hash`, `id` or an object's `repr`.
"""

import enum
import hashlib
import ipaddress
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any, Final
from uuid import UUID
from weakref import WeakKeyDictionary

from respstore.client.cache.models import (
    fields_of,
    is_model,
    is_named_tuple,
    is_plain_dataclass,
    is_pydantic_text,
    other_attributes,
)

# Types whose `repr` is exact, names the type, and is the same everywhere.
_PLAIN: Final = frozenset(
    {type(None), bool, int, float, complex, str, bytes, date, timedelta, Decimal, Fraction, UUID}
    | {range, ipaddress.IPv4Address, ipaddress.IPv6Address}
    | {ipaddress.IPv4Network, ipaddress.IPv6Network}
)
_MAPPINGS: Final = (dict, OrderedDict, Counter, defaultdict)

_class_spellings: Final[WeakKeyDictionary[type, str]] = WeakKeyDictionary()


class UnspellableError(Exception):
    """A value has no spelling that other processes would share."""


class Speller:
    def __init__(self) -> None:
        self.details: list[str] = []
        """What `==` overlooks but a function can see, such as the order of a dict.

        Calls that differ only in these have an answer each, and are invalidated together.
        """

    def spell(self, value: Any) -> str:
        kind = type(value)
        if kind in _PLAIN:
            return ascii(value)  # `repr` escapes by the Unicode tables of the Python at hand
        if kind is tuple or kind is list or kind is deque:
            parts = [self.spell(item) for item in tuple(value)]
        elif kind in _MAPPINGS:
            parts = self._pairs(value)
        elif isinstance(value, enum.Enum):
            parts = [ascii(value.name or value.value)]
        elif kind is datetime or kind is time:
            parts = [value.isoformat(), ascii(getattr(value.tzinfo, "key", None))]
            parts += ["fold"] * value.fold
        elif isinstance(value, PurePath):
            parts = [ascii(str(value))]
        elif kind is bytearray:
            parts = [value.hex()]
        elif kind is set or kind is frozenset:
            parts = sorted(self.spell(item) for item in tuple(value))
        elif isinstance(value, type):
            return self.spell_class(value)
        elif is_plain_dataclass(kind) or is_named_tuple(kind):
            parts = [self.spell(item) for item in fields_of(value).values()]
            parts += self._named(other_attributes(value))
        elif kind is SimpleNamespace:
            parts = self._named(vars(value))
        elif is_model(kind):
            parts = self._named(fields_of(value) | other_attributes(value))
            parts += [self.spell(value.model_extra), self.spell(value.__pydantic_private__)]
            self.details.append(ascii(sorted(value.model_fields_set)))
        elif is_pydantic_text(kind):
            parts = [self.spell(getattr(value, "get_secret_value", value.__str__)())]
        else:
            return self.spell_other(value)
        return f"{qualified_name(kind)}({','.join(parts)})"

    def spell_other(self, value: Any) -> str:
        raise UnspellableError(f"a {type(value).__qualname__} has no stable encoding")

    def spell_class(self, kind: type) -> str:
        """Its name. Classes made by a function share theirs, so their first attributes count."""
        if kind not in _class_spellings:
            speller = _AttributeSpeller()
            spelling = speller.spell_class(kind)
            if found_by_name(kind) is not kind:
                for name, value in sorted(vars(kind).items()):
                    if not name.startswith("__"):
                        with suppress(UnspellableError, RecursionError):  # as for a method
                            spelling += f".{name}={speller.spell(value)}"
            _class_spellings[kind] = spelling
        return _class_spellings[kind]

    def _pairs(self, mapping: Any) -> list[str]:
        pairs = [f"{self.spell(key)}={self.spell(item)}" for key, item in tuple(mapping.items())]
        if type(mapping) is not OrderedDict and len(pairs) > 1:
            order = sorted(range(len(pairs)), key=pairs.__getitem__)
            self.details.append(ascii(order))
            pairs = [pairs[place] for place in order]
        if type(mapping) is defaultdict:
            pairs.append(self.spell(mapping.default_factory))
        return pairs

    def _named(self, attributes: dict[str, Any]) -> list[str]:
        return [f"{name}={self.spell(item)}" for name, item in sorted(attributes.items())]


class _AttributeSpeller(Speller):
    def spell_class(self, kind: type) -> str:
        return f"class({qualified_name(kind)})"


def is_constant(value: Any) -> bool:
    """Whether it has a spelling that cannot change."""
    if type(value) in (tuple, frozenset):
        return all(map(is_constant, value))
    return (
        type(value) in _PLAIN
        or type(value) in (datetime, time)
        or isinstance(value, enum.Enum | PurePath | type)
    )


def digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()


def found_by_name(named: Any) -> Any:
    """What the qualified name of a function or class leads to, if anything."""
    found: Any = sys.modules.get(getattr(named, "__module__", ""))
    for part in named.__qualname__.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    return found


def qualified_name(named: Any) -> str:
    module_name = getattr(named, "__module__", None)
    if module_name in ("__main__", "__mp_main__"):
        # Every script has this name, and multiprocessing changes it: use the one it is imported by.
        module = sys.modules.get(module_name)
        if spec := getattr(module, "__spec__", None):
            module_name = spec.name
        else:
            module_name = PurePath(getattr(module, "__file__", "__main__")).stem
    return f"{named.__qualname__}@{module_name}"
