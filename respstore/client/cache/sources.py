"""Finds the top-level statements that a function depends on, in its file and in its application.

Nothing is imported, and nothing depends on what has been: every process that runs the same files
must find the same statements.
"""

import ast
import functools
import linecache
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Final, NamedTuple, TypeAlias

from respstore.client.cache.spelling import digest

Name: TypeAlias = tuple[str, ...]
"""The parts of a dotted name, such as `("config", "RATE")`."""

_DEFINITIONS: Final = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_METHODS_THAT_ADD: Final = ("add", "append", "extend", "insert", "setdefault", "update")
_ALL_NAMES: Final = "*"
# Files that import each other's attributes could make ever longer names, so names are cut here.
_MOST_PARTS: Final = 12


class Application(NamedTuple):
    """The files whose imports are followed."""

    root: str
    """The folder in which absolute imports start."""
    package: str | None
    """The only package there that counts, if the folder holds libraries too."""


class _Import(NamedTuple):
    level: int
    """How many dots a relative import starts with."""
    target: Name


class _Statement(NamedTuple):
    place: int
    digest: str
    mentions: frozenset[Name]


class _Module:
    """One file's text, by the global names in it. The syntax tree is too large to keep."""

    def __init__(self, source: str) -> None:
        self.binders: dict[str, list[_Statement]] = defaultdict(list)
        """The top-level statements that give a name a value or change its parts."""
        self.imports: dict[str, list[_Import]] = defaultdict(list)
        """What a name may have been imported as, at the top level or inside a function."""
        with suppress(SyntaxError, ValueError, RecursionError):
            tree = ast.parse(source)
            for place, node in enumerate(tree.body):
                statement = _Statement(place, digest(ast.dump(node)), frozenset(_mentioned(node)))
                for name in set(_bound_by(node)):
                    self.binders[name].append(statement)
            for name, origin in _imports_in(tree):
                self.imports[name].append(origin)


def statements_behind(path: str, names: Iterable[str], application: Application | None) -> str:
    """A digest of all that these globals of a file depend on. Empty if the file has no source."""
    read = functools.cache(_read)
    if not read(path).binders:
        return ""
    unvisited: list[tuple[str, Name]] = [(path, (name,)) for name in names]
    visited = set()
    used: dict[str, set[_Statement]] = defaultdict(set)
    while unvisited:
        file, name = place = unvisited.pop()
        if place in visited:
            continue
        visited.add(place)
        module = read(file)
        if not name:  # The module itself is passed around, so any part of it may be used.
            unvisited += [(file, (each,)) for each in module.binders]
            continue
        for statement in module.binders.get(name[0], ()):
            if statement not in used[file]:
                used[file].add(statement)
                unvisited += [(file, each) for each in statement.mentions]
        if application is not None:
            origins = [(each, name[1:]) for each in module.imports.get(name[0], ())]
            if name[0] not in module.binders:
                origins += [(each, name) for each in module.imports.get(_ALL_NAMES, ())]
            for origin, rest in origins:
                if found := _locate(origin.level, origin.target + rest, file, application):
                    unvisited.append(found)
    by_file = [[each.digest for each in sorted(statements)] for statements in used.values()]
    return digest(ascii(sorted(by_file)))


def _read(path: str) -> _Module:
    linecache.checkcache(path)
    return _parsed("".join(linecache.getlines(path)))


_parsed: Final = functools.lru_cache(maxsize=1024)(_Module)


def _locate(
    level: int, name: Name, importer: str, application: Application
) -> tuple[str, Name] | None:
    """The application's file that an imported name leads to, and the rest of the name."""
    if level:
        folder = os.path.normpath(os.path.join(importer, *[os.pardir] * level))
    elif application.package in (None, name[0]) and name[0] != __name__.partition(".")[0]:
        folder = application.root
    else:
        return None
    name = name[:_MOST_PARTS]
    for length in range(len(name), -1 if level else 0, -1):
        stem = os.path.join(folder, *name[:length])
        for path in (os.path.join(stem, "__init__.py"), stem + ".py"):
            if os.path.isfile(path):
                return path, name[length:]
    return None


def _imports_in(tree: ast.AST) -> Iterator[tuple[str, _Import]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                parts = tuple(alias.name.split("."))
                yield alias.asname or parts[0], _Import(0, parts if alias.asname else parts[:1])
        elif isinstance(node, ast.ImportFrom):
            module = tuple(node.module.split(".")) if node.module else ()
            for alias in node.names:
                target = module if alias.name == _ALL_NAMES else (*module, alias.name)
                yield alias.asname or alias.name, _Import(node.level, target)


def _mentioned(tree: ast.AST) -> Iterator[Name]:
    unvisited = [tree]
    while unvisited:
        node = unvisited.pop()
        attributes: Name = ()
        while isinstance(node, ast.Attribute):
            attributes = (node.attr, *attributes)
            node = node.value
        if isinstance(node, ast.Name):
            yield node.id, *attributes
        else:
            unvisited += ast.iter_child_nodes(node)


def _bound_by(node: ast.AST) -> Iterator[str]:
    if isinstance(node, _DEFINITIONS):
        yield node.name
    elif isinstance(node, ast.alias):
        yield (node.asname or node.name).partition(".")[0]
    elif isinstance(getattr(node, "ctx", None), ast.Store) or (
        isinstance(node, ast.Attribute) and node.attr in _METHODS_THAT_ADD
    ):
        yield from (name[0] for name in _mentioned(node))
    else:
        for child in ast.iter_child_nodes(node):
            yield from _bound_by(child)
