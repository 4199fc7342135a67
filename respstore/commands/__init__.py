"""The commands, in one module for each family.

A module needs only to be in one of the folders of `_FOLDERS` to be served.
"""

import importlib
import os

from respstore.core.spec.command import Family
from respstore.core.spec.table import build_table

_FOLDERS = ("admin", "data", "objectstore")


def _load_families() -> list[Family]:
    # pkgutil would do this too, at the price of importing inspect.
    # A test's first import may come under pyfakefs, which replaces `os` but not the module beneath.
    listdir = importlib.import_module(os.name).listdir
    names = {
        f"{folder}.{file.partition('.')[0]}"
        for folder in _FOLDERS
        for file in listdir(os.path.join(__path__[0], folder))
        if file[:1].isalpha()
    }
    modules = [importlib.import_module(f"{__name__}.{name}") for name in sorted(names)]
    return [
        each for module in modules for each in vars(module).values() if isinstance(each, Family)
    ]


FAMILIES = _load_families()
TABLE_FOR_TESTS = build_table(FAMILIES)
TABLE = {name: each for name, each in TABLE_FOR_TESTS.items() if each.group != "testing"}
