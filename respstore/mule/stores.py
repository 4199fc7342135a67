"""Mule's store elements as store definitions."""

import re
from dataclasses import dataclass, field
from typing import Final

from respstore.base.errors import to_bytes
from respstore.base.limits import STORE_NAME_BYTES
from respstore.keyspace.policy import UNIT_NS
from respstore.mule.declarations import Declaration, Form, declaration_in, note_on, store_names
from respstore.mule.document import Element
from respstore.mule.properties import Resolver, Unresolved
from respstore.mule.source import Place, Problem

_UNITS: Final = tuple(unit.decode() for unit in UNIT_NS)
_KNOWN_ATTRIBUTES: Final = frozenset(
    {"name", "alias", "storename", "persistent", "maxentries", "config-ref", "directory"}
    | {"entryttl", "entryttlunit", "expirationinterval", "expirationintervalunit", "partition"}
)
_IDENTIFYING: Final = ("id", "name", "class")
_WHOLE_NUMBER: Final = re.compile(r"[-+]?[0-9]{1,18}")


@dataclass(frozen=True)
class MuleStore:
    name: str
    fields: tuple[str, ...]
    place: Place
    is_named: bool  # else the name was borrowed from the element around it


@dataclass
class Findings:
    stores: dict[str, MuleStore] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def find_stores(elements: list[Element], resolver: Resolver) -> Findings:
    """Every store that could be read whole, by name, and what is wrong with the others."""
    findings = Findings(notes=_notes(elements))
    stores = []
    for declaration in filter(None, map(declaration_in, elements)):
        reader = _StoreReader(declaration, resolver)
        store = reader.read()
        findings.problems += reader.problems
        if not reader.problems:
            stores.append(store)

    taken = {store.name for store in stores if store.is_named}
    last_number: dict[str, int] = {}
    for store in stores:
        name = store.name
        if not store.is_named:
            # A private store shares its entries with no other, so it needs a name of its own.
            while name in taken:
                last_number[store.name] = last_number.get(store.name, 1) + 1
                name = f"{store.name}_{last_number[store.name]}"
            taken.add(name)
        first = findings.stores.setdefault(name, store)
        if first.fields != store.fields:
            message = f"store {name!r} has other settings at {first.place}"
            findings.problems.append(Problem(store.place, message))
    return findings


def _notes(elements: list[Element]) -> list[str]:
    """Each note once, at the first element that it applies to."""
    declared_names = store_names(elements)
    notes: dict[str, str] = {}
    for element in elements:
        if note := note_on(element, declared_names):
            name = element.attributes.get("name")
            note = f"{name!r} {note}" if name else note
            notes.setdefault(note, element.remark(note))
    return list(notes.values())


class _StoreReader:
    """Reads one element, collecting all that is wrong with it."""

    def __init__(self, declaration: Declaration, resolver: Resolver) -> None:
        self.problems: list[Problem] = []
        self._declaration = declaration
        self._element = declaration.element
        self._resolver = resolver
        self._spelling = {name.lower(): name for name in declaration.attributes}

    def read(self) -> MuleStore:
        form, place = self._declaration.form, self._element.place
        if form is None:
            label = " ".join(filter(None, map(self._element.attributes.get, _IDENTIFYING)))
            self._complain(f"has no equivalent: declare this store by hand ({label or 'unnamed'})")
            return MuleStore("", (), place, False)
        for lowered, spelling in self._spelling.items():
            if lowered not in _KNOWN_ATTRIBUTES:
                self._complain(f"has an unknown attribute {spelling!r}")
        name, is_named = self._name()
        fields = self._fields(form)
        self._check_that_limits_apply(form, fields)
        return MuleStore(name, fields, place, is_named)

    def _name(self) -> tuple[str, bool]:
        namesake = self._declaration.namesake
        name = next(filter(None, map(self._text, self._declaration.naming)), None)
        is_named = name is not None
        if name is None and namesake is not None:
            name = self._resolve("the name around it", namesake.attributes.get("name", ""))
        if name in ("default", "*"):
            self._complain(f"is called {name!r}, which is reserved: rename it")
        elif name and len(to_bytes(name)) > STORE_NAME_BYTES:
            self._complain(f"has a name of over {STORE_NAME_BYTES} bytes")
        elif not name and not self.problems:
            self._complain("has no name or alias")
        return name or "", is_named

    def _check_that_limits_apply(self, form: Form, fields: tuple[str, ...]) -> None:
        """Neither copying limits that Mule ignored nor dropping them is surely what is wanted."""
        missing = [name for name in form.limits_need if name.lower() not in self._spelling]
        if missing and {"max-entries", "entry-ttl"}.intersection(fields):
            self._complain(
                f"has limits that Mule 3 ignores without {' and '.join(missing)}: "
                "add what is missing (-1 is no limit), or remove them"
            )

    def _fields(self, form: Form) -> tuple[str, ...]:
        # The inline stores of Mule 3 spell it entryTTL. Mule 4's spelling brings Mule 4's defaults.
        if self._spelling.get("entryttl") == "entryTtl" and self._element.tag.endswith("-store"):
            form = Form(form.persistent, form.has_choice, is_mule3=False)
        persistent = form.persistent
        if form.has_choice:
            default = "true" if persistent else "false"
            persistent = self._choice("persistent", ("true", "false"), default) == "true"
        fields = ["persistent", "yes" if persistent else "no"]
        is_bounded = "maxentries" in self._spelling
        if max_entries := self._size("maxentries", form) if is_bounded else form.max_entries:
            fields += ["max-entries", str(max_entries)]
        if ttl := self._size("entryttl", form):
            default = "milliseconds" if form.is_mule3 else "seconds"
            unit = self._choice("entryttlunit", _UNITS, default)
            fields += ["entry-ttl", str(ttl), "entry-ttl-unit", unit]
        interval = self._number("expirationinterval")
        interval = form.interval_ms if interval is None else interval
        default = "milliseconds" if form.is_mule3 and interval is not None else "minutes"
        unit = self._choice("expirationintervalunit", _UNITS, default)
        fields += ["expiration-interval", str(1 if interval is None else interval)]
        return (*fields, "expiration-interval-unit", unit)

    def _size(self, attribute: str, form: Form) -> int | None:
        number = self._number(attribute)
        if number is None or number >= 0:
            return number
        if not form.is_mule3 and self._element.tag.endswith("object-store"):
            self._complain(f"{self._spelling[attribute]} is {number}, and cannot be negative")
        return None

    def _number(self, attribute: str) -> int | None:
        text = self._text(attribute)
        if text is None:
            return None
        if _WHOLE_NUMBER.fullmatch(text):
            return int(text)
        self._complain(
            f"{self._spelling[attribute]} is {text!r}, not a whole number of up to 18 digits"
        )
        return None

    def _choice(self, attribute: str, choices: tuple[str, ...], default: str) -> str:
        text = self._text(attribute)
        if text is None:
            return default
        if text.lower() not in choices:
            expected = ", ".join(choices)
            self._complain(f"{self._spelling[attribute]} is {text!r}, not one of {expected}")
        return text.lower()

    def _text(self, attribute: str) -> str | None:
        spelling = self._spelling.get(attribute)
        if spelling is None:
            return None
        return self._resolve(spelling, self._declaration.attributes[spelling])

    def _resolve(self, what: str, text: str) -> str | None:
        try:
            value = self._resolver.resolve(text).strip()
        except Unresolved as reason:
            self._complain(f"cannot resolve {what}: {reason}")
            return None
        if value.startswith("#["):
            self._complain(f"cannot resolve {what}: only Mule can evaluate {value!r}")
            return None
        return value

    def _complain(self, message: str) -> None:
        problem = Problem(self._element.place, f"<{self._element.tag}> {message}")
        self.problems.append(problem)
