"""What a function's compiled code shows: what it does, and how it uses the variables outside it."""

import dis
import enum
import functools
import itertools
import re
from types import CodeType
from typing import Final

from respstore.client.cache.spelling import Speller, digest, is_constant

_LOADS: Final = ("LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF", "LOAD_GLOBAL")
_STORES: Final = ("STORE_DEREF", "STORE_GLOBAL")
_ATTRIBUTE_LOADS: Final = ("LOAD_ATTR", "LOAD_METHOD")
_OPERAND: Final = r"LOAD_(CONST|SMALL_INT|FAST|FAST_BORROW|DEREF):\S*"
# These match the three instructions after the one that loads a variable `x`.
_ADDS_TO_IT: Final = re.compile(
    r"LOAD_(METHOD|ATTR):(append|appendleft|add|extend) "  # x.append(...)
    rf"|{_OPERAND} (STORE_SUBSCR|COPY:2 COPY:2)"  # x[k] = ... and x[k] += ...
    r"|STORE_ATTR|COPY:1 LOAD_ATTR"  # x.a = ... and x.a += ...
    r"|LOAD_(CONST|SMALL_INT):\S* BINARY_OP:\S* STORE_(DEREF|GLOBAL):<itself>"  # x += 1
)
_TAKES_FROM_IT: Final = re.compile(r"LOAD_(METHOD|ATTR):(pop|popleft|setdefault|update|clear) ")


class Use(enum.Flag):
    READS = enum.auto()
    WRITES = enum.auto()


@functools.lru_cache(maxsize=1024)
def outside_uses(code: CodeType) -> dict[str, Use]:
    """How code uses each captured or global variable. What is not recognised counts as a read."""
    uses: dict[str, Use] = {}
    steps = list(dis.get_instructions(code))
    for place, step in enumerate(steps):
        name = step.argval
        if step.opname in _STORES:
            use = Use.WRITES
        elif step.opname in _LOADS:
            following = " ".join(_shown(each, name) for each in steps[place + 1 : place + 4])
            use = Use.WRITES if _ADDS_TO_IT.match(following) else Use.READS
            if _TAKES_FROM_IT.match(following):
                use |= Use.WRITES
        else:
            continue
        uses[name] = uses.get(name, use) | use
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            for name, use in outside_uses(inner).items():
                uses[name] = uses.get(name, use) | use
    return {name: use for name, use in uses.items() if name not in code.co_cellvars}


@functools.lru_cache(maxsize=1024)
def attribute_paths(code: CodeType, variable: str) -> frozenset[tuple[str, ...]]:
    """Each run of attributes that the code reads from a variable: `x.a.b` gives `("a", "b")`.

    A run stops before an attribute that the code assigns, as that changes with each call.
    """
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    assigned = {step.argval for step in steps if step.opname == "STORE_ATTR"}
    paths = set()
    for place, step in enumerate(steps):
        # From Python 3.13, one instruction may handle two variables, and loads the second last.
        name = step.argval[-1] if "_LOAD_FAST" in step.opname else step.argval
        if name == variable and (step.opname in _LOADS or "LOAD_FAST" in step.opname):
            reads = itertools.takewhile(
                lambda each: each.opname in _ATTRIBUTE_LOADS and each.argval not in assigned,
                steps[place + 1 :],
            )
            paths.add(tuple(each.argval for each in reads))
    for inner in code.co_consts:
        if isinstance(inner, CodeType) and variable in inner.co_freevars:
            paths |= attribute_paths(inner, variable)
    return frozenset(paths)


def code_digest(code: CodeType) -> str:
    """The same for the same code, whatever its file, line numbers and comments."""
    constants = [
        code_digest(each)
        if isinstance(each, CodeType)
        else Speller().spell(each)
        if is_constant(each)
        else ascii(each)
        for each in code.co_consts
    ]
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return digest(
        ascii((code.co_code, code.co_exceptiontable, code.co_names, parameters, constants))
    )


def _shown(step: dis.Instruction, name: str) -> str:
    if step.opname in _STORES and step.argval == name:
        return f"{step.opname}:<itself>"
    return f"{step.opname}:{step.argval if step.opcode in dis.hasname else step.arg}"
