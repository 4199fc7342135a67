"""What tells a cached function from all others: its name, and whatever it carries with it.

A closure carries the variables it captured, a bound method its object, a partial its arguments
and a wrapper the function inside. These act as hidden arguments, so they are part of the key, and
one that cannot be spelled is refused unless the user has taken over with `name` or `key`.
"""

import asyncio
import functools
import inspect
import logging
import re
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FunctionType,
    MethodDescriptorType,
    MethodType,
    ModuleType,
    WrapperDescriptorType,
)
from typing import Any, Final, NamedTuple, TypeAlias

from respstore.client.cache.bytecode import Use, code_digest, outside_uses
from respstore.client.cache.edition import Edition, edition_of
from respstore.client.cache.glimpse import glimpse
from respstore.client.cache.spelling import (
    Speller,
    UnspellableError,
    digest,
    found_by_name,
    is_constant,
    qualified_name,
)

_MARK: Final = "_respstore_identity"
_UNASSIGNED: Final = object()
_SHORT: Final = 16
# Stands for a value with no spelling, which a key allows.
_PASSED_OVER: Final = digest("?")

# What a function may count or log its runs in, without that bearing on its answer.
_TALLIES: Final = (int, float, list, set, dict, deque, Counter, defaultdict)
# These hold no data, so their type says all there is to say.
_FEATURELESS: Final = (
    *(object, type(threading.Lock()), type(threading.RLock())),
    *(threading.Event, threading.Barrier, threading.Semaphore, threading.BoundedSemaphore),
    *(asyncio.Lock, asyncio.Event, asyncio.Barrier, asyncio.Semaphore, asyncio.BoundedSemaphore),
)
_LRU_CACHE: Final = type(functools.cache(len))
_DESCRIPTORS: Final = (MethodDescriptorType, WrapperDescriptorType)
_CODE: Final = (
    *(FunctionType, MethodType, BuiltinFunctionType, ModuleType),
    *(functools.partial, _LRU_CACHE, *_DESCRIPTORS),
)

# By the id of a variable or an object, which is kept so that the id is not given to another.
_FirstSpellings: TypeAlias = dict[int, tuple[object, str]]


class Label(NamedTuple):
    """A function's part in its keys, as things stand."""

    name: str
    state: str
    """A digest of the mutable values that it carries, or empty."""
    edition: str
    glimpses: tuple[str, ...]
    """What it reads from the carried objects that have no spelling, and that no key covers."""


class Identity:
    def __init__(
        self, function: Callable[..., Any], name: str | None, key: Callable[..., object] | None
    ) -> None:
        if name is not None and (not name or ":" in name):
            raise ValueError(
                f"a cached function's name cannot be empty or hold ':', as {name!r} does"
            )
        self.function = function
        self.given_name = name
        self.has_key = key is not None
        self._key = key
        self._glimpses: tuple[str, ...] | None = None
        self.own_name = _own_name(function)
        self._first_spellings: _FirstSpellings = {}
        self._is_global: bool | None = None
        self._settled: tuple[Label, _Survey] | None = None
        # This reads the source while it is still what was imported, and refuses early. Whether a
        # definition at the top level is known by its name shows only once it has been decorated.
        may_be_global = _has_own_name(function) and "<" not in function.__qualname__
        self._survey(may_be_global, {})

    def mark(self, wrapper: object) -> None:
        """Let a function that captures this caching wrapper see through it."""
        # `functools.wraps` copies attributes, so the mark says which wrapper it is meant for.
        setattr(wrapper, _MARK, (id(wrapper), self))

    def label(self) -> Label:
        """The same object each time, for as long as nothing that it carries has changed."""
        if self._settled is not None:
            label, survey = self._settled
            if not (survey.cells or survey.state) or survey.still_holds():
                return label
        if self._is_global is None:
            self._is_global = _is_global(self.function)
        label, survey = self._survey(self._is_global, self._first_spellings)
        if self._glimpses is None:
            objects = survey.with_attributes
            if _sees_only_arguments(self._key):
                objects = objects + survey.passed_over
            self._glimpses = tuple(seen for each in objects for seen in glimpse(*each))
        label = label._replace(glimpses=self._glimpses)
        self._settled = (label, survey)
        return label

    def _survey(self, is_global: bool, first_spellings: _FirstSpellings) -> tuple[Label, "_Survey"]:
        is_named = is_global or self.given_name is not None
        survey = _Survey(self, first_spellings, is_named)
        try:
            traits = survey.spell_other(self.function)
        except (UnspellableError, RecursionError) as error:
            reason = error if isinstance(error, UnspellableError) else "a value contains itself"
            raise TypeError(
                f"cannot tell {self.own_name} from others of its name, as it carries data and"
                f" {reason}: pass name= or key=, which must then tell them apart. If the answer"
                " depends on that data, put it in: name=f'profile-{user.id}'"
            ) from None
        name = self.given_name or self.own_name
        if not is_named and traits != f"{name}()":
            name += "~" + digest(traits)[:_SHORT]
        state = digest(ascii((survey.state, survey.details))) if survey.state else ""
        editions = [each.digest if self.given_name else each for each in survey.editions]
        # A definition at the top level keeps its name when its decorators' arguments change.
        edition = digest(ascii((editions, "" if self.given_name else traits)))
        return Label(name, state, edition[:_SHORT], ()), survey


class _Survey(Speller):
    """One walk through a callable and all that it carries."""

    def __init__(self, root: Identity, first_spellings: _FirstSpellings, is_named: bool) -> None:
        super().__init__()
        self.editions: list[Edition] = []
        self.cells: list[tuple[CellType, object]] = []
        """The variables whose reassignment would change the outcome, with their values."""
        self.state: list[str] = []
        """The spellings of the mutable values."""
        self.passed_over: list[tuple[object, CodeType, str]] = []
        """The values with no spelling, each with the code that has it and its variable there."""
        self.with_attributes: list[tuple[object, CodeType, str]] = []
        """Likewise the captured functions, whose spelling leaves out attributes put on them."""
        self._mutable: list[tuple[object, str, list[str]]] = []  # with spelling and details
        self._root = root
        self._first_spellings = first_spellings
        # Under a name, no mutable value counts. Under a key, none is refused.
        self._is_named = is_named
        self._has_key = root.has_key
        self._seen: list[object] = []

    def still_holds(self) -> bool:
        """Whether another walk would find the same. This is much quicker than one."""
        for cell, value in self.cells:
            if _contents(cell) is not value:
                return False
        for value, spelling, details in self._mutable:
            speller = Speller()
            try:
                if speller.spell(value) != spelling or speller.details != details:
                    return False
            except (UnspellableError, RecursionError):
                return False  # It holds functions, or has become something to refuse.
        return True

    def spell_other(self, value: Any) -> str:
        if type(value) in _FEATURELESS:
            return type(value).__name__
        if isinstance(value, ModuleType):
            return f"module({value.__name__})"
        if isinstance(value, logging.Logger):
            return f"logger({value.name})"
        if isinstance(value, re.Pattern):
            return f"pattern({value.pattern!a},{value.flags})"
        if not callable(value):
            return super().spell_other(value)
        for place, other in enumerate(self._seen):
            if other is value:
                return f"again({place})"
        self._seen.append(value)
        outer = self._is_named, self._has_key
        attributes = {} if isinstance(value, MethodType) else getattr(value, "__dict__", {})
        wrapper_id, cached = attributes.get(_MARK, (0, None))
        try:
            if wrapper_id == id(value):
                self._is_named |= cached.given_name is not None
                self._has_key |= cached.has_key
                return f"cached({cached.given_name!a},{self.spell_other(cached.function)})"
            self._is_named |= value is not self._root.function and _is_global(value)
            parts = self._parts(value)
            if "__wrapped__" in attributes:  # A wrapper need not keep it where `_parts` looks.
                parts.append(self._carried(None, attributes["__wrapped__"]))
            return f"{_own_name(value)}({','.join(filter(None, parts))})"
        finally:
            self._is_named, self._has_key = outer

    def _parts(self, value: Any) -> list[str]:
        if isinstance(value, FunctionType):
            return self._function_parts(value)
        if isinstance(value, MethodType):
            parts = [self.spell(value.__func__), self._carried(value, value.__self__)]
            code = getattr(inspect.unwrap(value.__func__), "__code__", None)
            if parts[-1] == _PASSED_OVER and code is not None and code.co_argcount:
                self.passed_over.append((value.__self__, code, code.co_varnames[0]))
            return parts
        if isinstance(value, functools.partial):
            named = [f"{name}={self._carried(None, each)}" for name, each in value.keywords.items()]
            return [self._carried(None, each) for each in (value.func, *value.args)] + named
        if isinstance(value, BuiltinFunctionType):
            is_bound = not isinstance(value.__self__, ModuleType | None)
            return [self._carried(value, value.__self__)] if is_bound else []
        if isinstance(value, (_LRU_CACHE, *_DESCRIPTORS)):
            return []
        if isinstance(value, type):
            return [self.spell(value)]
        if value is not self._root.function:
            return [super().spell_other(value)]
        return [self._carried(None, type(value).__call__), self._carried(value, value, True)]

    def _function_parts(self, function: FunctionType) -> list[str]:
        code = function.__code__
        self.editions.append(edition_of(function, self._root.own_name.rpartition("@")[2]))
        parts = [code_digest(code)] if code.co_name == "<lambda>" else []
        if code.co_qualname != function.__qualname__:
            parts.append(code.co_qualname)  # a wrapper, which goes by the name of what it wraps
        # The defaults of the function that is called are among the arguments of each call.
        if function is not self._root.function or self._has_key or hasattr(function, "__wrapped__"):
            defaults = (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
            parts += [self._carried(None, each) for each in defaults]
        uses = outside_uses(code)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            value, use = _contents(cell), uses.get(name, Use.READS)
            if use is Use.WRITES and type(value) in _TALLIES:
                continue
            if Use.WRITES in use:
                # It changes with each run, so what counts is how it began.
                parts.append(self._as_at_first(cell, value))
            else:
                parts.append(self._carried(cell, value))
                if not self._is_named:
                    self.cells.append((cell, value))
            if parts[-1] == _PASSED_OVER:
                self.passed_over.append((value, code, name))
            elif isinstance(value, FunctionType) and not self._is_named:
                self.with_attributes.append((value, code, name))
        return parts

    def _carried(self, holder: object, value: object, as_data: bool = False) -> str:
        """A carried value's part in the name. A mutable one goes to `state` instead."""
        if is_constant(value) or value is _UNASSIGNED or type(value) in _FEATURELESS:
            return "" if self._root.given_name else self.spell(value)
        if not as_data and isinstance(value, _CODE):
            return self.spell_other(value)
        if self._is_named or self._has_key:
            return self._as_at_first(value if holder is None else holder, value)
        details_before = len(self.details)
        spelling = self._spell_data(value)
        if isinstance(value, logging.Logger | re.Pattern):
            return spelling
        self.state.append(spelling)
        self._mutable.append((value, spelling, self.details[details_before:]))
        return "*"

    def _as_at_first(self, holder: object, value: object) -> str:
        if self._is_named:
            return ""
        if id(holder) not in self._first_spellings:
            try:
                spelling = ascii((self._spell_data(value), self.details))
            except (UnspellableError, RecursionError):
                if not self._has_key:
                    raise
                spelling = "?"
            self._first_spellings.setdefault(id(holder), (holder, digest(spelling)))
        return self._first_spellings[id(holder)][1]

    def _spell_data(self, value: object) -> str:
        if value is self._root.function:
            speller = Speller()  # for a callable object, whose code has been seen to
            spelling = speller.spell(value)
            self.details += speller.details
            return spelling
        return self.spell(value)


def _contents(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _UNASSIGNED  # like the name by which a function calls itself, until it is decorated


def _sees_only_arguments(key: object) -> bool:
    """Whether a key function carries nothing, and so cannot speak for what its function carries."""
    if isinstance(key, FunctionType):
        return not key.__closure__
    return not isinstance(key, functools.partial | MethodType)


def _own_name(function: Any) -> str:
    while isinstance(function, functools.partial) and not hasattr(function, "__qualname__"):
        function = function.func
    return qualified_name(function if hasattr(function, "__qualname__") else type(function))


def _has_own_name(function: Any) -> bool:
    return hasattr(function, "__qualname__") and not isinstance(function, MethodType)


def _is_global(function: Any) -> bool:
    """Whether its qualified name leads to it, in which case no other function has that name."""
    if not _has_own_name(function):
        return False
    found = found_by_name(function)
    if isinstance(found, property):
        found = found.fget
    return inspect.unwrap(found, stop=lambda each: each is function) is function
