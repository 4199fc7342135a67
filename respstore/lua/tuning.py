"""Tuning gives compiled code a form that does the same and runs quicker, but takes longer to make.

It has three parts, each explained in its own file:

- call_sites.py: the arguments of a command that Python has already are not passed to it.
- global_use.py: globals are read without passing the guards that keep them read-only.
- hoisting.py: a script's helper functions are made only once.
"""

from typing import Final, final

from respstore.lua.bytecode import Dump, Function
from respstore.lua.call_sites import CallSite
from respstore.lua.global_use import global_uses, only_indexes_lists
from respstore.lua.hoisting import hoist_helpers
from respstore.lua.site_rewriting import SiteRewriter

# Tuning this much bytecode makes the other clients wait some 40 ms.
MOST_TUNED_BYTES: Final = 512 * 1024


@final
class Chunk:
    """Bytecode, and what it needs when it is loaded."""

    def __init__(
        self,
        bytecode: bytes,
        sites: dict[bytes, CallSite],
        global_uses: dict[bytes, int],
        shares_lists: bool,
        is_maker: bool,
    ) -> None:
        self.bytecode = bytecode
        self.sites = sites
        self.global_uses = global_uses
        self.shares_lists = shares_lists
        # Whether the bytecode returns the script, rather than being it.
        self.is_maker = is_maker

    def needs_own_environment(self) -> bool:
        return self.shares_lists or len(self.global_uses) > 0


def untuned(bytecode: bytes) -> Chunk:
    return Chunk(bytecode, {}, {}, False, False)


def tuned_script(bytecode: bytes) -> Chunk:
    main = Function(Dump(bytecode))
    uses = global_uses(main)
    lists_stay = only_indexes_lists(uses)
    sites = SiteRewriter(main, lists_stay)
    maker = hoist_helpers(Function(Dump(sites.bytecode)))
    return Chunk(maker or sites.bytecode, sites.by_global, uses, lists_stay, maker is not None)


def tuned_library(bytecode: bytes) -> Chunk:
    """Its top level is run only once, so nothing is hoisted."""
    main = Function(Dump(bytecode))
    sites = SiteRewriter(main, lists_stay=False)
    if not sites.by_global:
        # The environment of its own would take more memory than a small library does.
        return untuned(bytecode)
    return Chunk(sites.bytecode, sites.by_global, global_uses(main), False, False)
