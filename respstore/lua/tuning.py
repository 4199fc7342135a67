"""Tuning gives compiled code a form that does the same and runs quicker, but takes longer to make.

It has three parts, each explained in its own file:

- call_sites.py: a command's constant arguments stay in Python.
- global_use.py: globals are read without passing the guards that keep them read-only.
- hoisting.py: a script's helper functions are made only once.
"""

from typing import final

from respstore.lua.bytecode import Dump, Function
from respstore.lua.call_sites import CallSite, CallSites
from respstore.lua.global_use import global_uses
from respstore.lua.hoisting import hoist_helpers


@final
class Chunk:
    """Bytecode, and what it needs when it is loaded. Only a tuned one needs anything."""

    def __init__(self, bytecode: bytes) -> None:
        self.bytecode = bytecode
        self.is_tuned = False
        self.sites: dict[bytes, CallSite] = {}
        self.global_uses: dict[bytes, int] = {}
        # Whether the bytecode returns the script, rather than being it.
        self.is_maker = False


def tuned(bytecode: bytes, is_script: bool) -> Chunk:
    main = Function(Dump(bytecode))
    sites = CallSites(main)
    # A library's top level is run only once anyway.
    maker = hoist_helpers(Function(Dump(sites.bytecode))) if is_script else None
    chunk = Chunk(maker or sites.bytecode)
    chunk.is_tuned = True
    chunk.sites = sites.by_global
    chunk.global_uses = global_uses(main)
    chunk.is_maker = maker is not None
    return chunk
