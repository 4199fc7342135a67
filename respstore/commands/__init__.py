"""The commands, in one module for each family.

A module needs only to be in one of the folders of `_FOLDERS` to be served.
"""

import importlib
import os

from respstore.core.spec.command import Family, families_in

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
    return [family for module in modules for family in families_in(module)]


FAMILIES = _load_families()
