"""A function's edition: a digest that changes when its code does.

It covers the function and what that uses, however indirectly, from the top level of its own file
and of its application's other files: helpers, classes, constants and imports. Those are read from
the source, because their values in a running process may differ from one worker to the next.
"""

import functools
import os
from contextlib import suppress
from pathlib import PurePath
from types import CodeType, FunctionType
from typing import Final, NamedTuple

from respstore.client.cache.bytecode import Use, code_digest, outside_uses
from respstore.client.cache.sources import Application, statements_behind
from respstore.client.cache.spelling import Speller, UnspellableError, digest

_LIBRARY_FOLDERS: Final = ("site-packages", "dist-packages")
_STANDARD_LIBRARY: Final = os.path.dirname(functools.__file__)


class Edition(NamedTuple):
    digest: str
    path: str
    """Of the function's file. Two applications may have the same code and different settings."""


def edition_of(function: FunctionType, cached_module: str) -> Edition:
    """`cached_module` names the module of the cached function, which is or carries this one."""
    code = function.__code__
    package = function.__globals__.get("__package__") or ""
    from_source = _from_source(code, id(code), package, cached_module.partition(".")[0])
    return from_source or Edition(_from_values(function, set()), code.co_filename)


@functools.lru_cache(maxsize=4096)
def _from_source(code: CodeType, code_id: int, package: str, cached_package: str) -> Edition | None:
    """`code_id` is in the cache's key because equal code may come from different files."""
    path = code.co_filename
    # The statement that defines a function mentions all that it uses, but a lambda has no name.
    outermost = code.co_qualname.partition(".")[0]
    names = {*outside_uses(code)} - {*code.co_freevars} if "<" in outermost else {outermost}
    used = statements_behind(path, names, _application(path, package, cached_package))
    return Edition(digest(code_digest(code) + used), os.path.realpath(path)) if used else None


def _application(path: str, package: str, cached_package: str) -> Application | None:
    """That of a file, or None if the file is a library's."""
    packages = package.split(".") if package else []
    root = os.path.abspath(os.path.join(path, *[os.pardir] * (1 + len(packages))))
    top = packages[0] if packages else PurePath(path).stem
    if os.path.basename(root) in _LIBRARY_FOLDERS:
        return Application(root, top) if top == cached_package else None
    return None if root == _STANDARD_LIBRARY else Application(root, None)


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
