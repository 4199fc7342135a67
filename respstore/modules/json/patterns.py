"""The regular expressions of the `=~` operator, and what they cost in a path's budget of steps.

They run on Rust's `regex`, as in RedisJSON, which pydantic-core carries. Unlike Python's `re` it
never backtracks: its worst time is the text's length times the pattern's width. It also refuses a
pattern that is too big.
"""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Final

from pydantic_core import SchemaError, SchemaValidator, core_schema

_COUNT: Final = re.compile(r"\{(?:\d*,)?(\d{1,9}),?\}")
_WIDEST: Final = 1 << 20
_WIDTH_PER_PASS: Final = 64
_STEPS_PER_CHARACTER: Final = 8
# A class such as \w stands for hundreds of Unicode ranges, and a count such as {200} repeats that.
_STEPS_PER_ESCAPE: Final = 500
_STEPS_IF_COUNTED: Final = 50_000


def steps_to_compile(pattern: str) -> int:
    steps = _STEPS_PER_CHARACTER * len(pattern) + _STEPS_PER_ESCAPE * pattern.count("\\")
    return steps + (_STEPS_IF_COUNTED if "{" in pattern else 0)


def passes_to_search(pattern: str) -> int:
    """How many plain passes over a text a search of it is charged as."""
    counts = [int(digits) or 1 for digits in _COUNT.findall(pattern)]
    # A count on a group multiplies those inside it.
    repeats = math.prod(counts) if "){" in pattern else sum(counts)
    return 1 + min(len(pattern) + repeats, _WIDEST) // _WIDTH_PER_PASS


@lru_cache(maxsize=16)
def searcher(pattern: str) -> Callable[[str], bool]:
    """Tells whether the pattern is found in a text. An invalid pattern is found in none."""
    try:
        schema = core_schema.str_schema(pattern=pattern, regex_engine="rust-regex")
        return SchemaValidator(schema).isinstance_python
    except SchemaError:
        return lambda text: False
