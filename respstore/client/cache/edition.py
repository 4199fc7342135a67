"""A function's edition: a digest that changes when its code does.

It covers the function and what that uses from the top level of its own file, however indirectly:
helpers, classes, constants and imports. Those are read from the source, because their values in a
running process may differ from one worker to the next.
"""

import ast
import functools
import linecache
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType
from typing import NamedTuple

from respstore.client.cache.bytecode import Use, code_digest, outside_uses
from respstore.client.cache.spelling import Speller, UnspellableError, digest

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Edition(NamedTuple):
    digest: str
    path: str
    """Of the function's file. Two applications may have the same code and different settings."""


def edition_of(function: FunctionType) -> Edition:
    code = function.__code__
    return _from_source(code, id(code)) or Edition(_from_values(function, set()), code.co_filename)


@functools.lru_cache(maxsize=4096)
def _from_source(code: CodeType, code_id: int) -> Edition | None:
    """`code_id` is in the cache's key because equal code may come from different files."""
    linecache.checkcache(code.co_filename)
    binders = _binders("".join(linecache.getlines(code.co_filename)))
    if not binders:
        return None
    names = {code.co_qualname.partition(".")[0], *outside_uses(code)} - {*code.co_freevars}
    unvisited = list(names)
    used: set[ast.stmt] = set()
    while unvisited:
        for statement in binders.get(unvisited.pop(), ()):
            if statement not in used:
                used.add(statement)
                mentioned = _summary(statement)[1]
                unvisited += mentioned - names
                names |= mentioned
    in_order = sorted(used, key=lambda statement: (statement.lineno, statement.col_offset))
    text = "\n".join([code_digest(code), *(_summary(each)[0] for each in in_order)])
    return Edition(digest(text), os.path.realpath(code.co_filename))


@functools.lru_cache(maxsize=256)
def _summary(statement: ast.stmt) -> tuple[str, set[str]]:
    """A statement's digest, and the names that it mentions."""
    names = {each.id for each in ast.walk(statement) if isinstance(each, ast.Name)}
    return digest(ast.dump(statement)), names


@functools.lru_cache(maxsize=16)
def _binders(source: str) -> dict[str, list[ast.stmt]]:
    """For each global name, the top-level statements that give it a value or change its parts."""
    binders = defaultdict(list)
    with suppress(SyntaxError, ValueError):
        for statement in ast.parse(source).body:
            for name in set(_bound_by(statement)):
                binders[name].append(statement)
    return binders


def _bound_by(node: ast.AST) -> Iterator[str]:
    if isinstance(node, _DEFINITIONS):
        yield node.name
    elif isinstance(node, ast.alias):
        yield (node.asname or node.name).partition(".")[0]
    elif isinstance(getattr(node, "ctx", None), ast.Store):
        yield from (each.id for each in ast.walk(node) if isinstance(each, ast.Name))
    else:
        for child in ast.iter_child_nodes(node):
            yield from _bound_by(child)


def _from_values(function: FunctionType, seen: set[FunctionType]) -> str:
    """For code with no source, as from `exec` or a prompt: the globals that it only reads."""
    seen.add(function)
    code, namespace = function.__code__, function.__globals__
    parts = [code_digest(code)]
    for name, use in outside_uses(code).items():
        if name not in namespace or name in code.co_freevars or Use.WRITES in use:
            continue
        value = namespace[name]
        if not isinstance(value, FunctionType):
            with suppress(UnspellableError, RecursionError):
                parts.append(Speller().spell(value))
        elif value.__globals__ is namespace and value not in seen:
            parts.append(_from_values(value, seen))
    return digest(",".join(parts))
