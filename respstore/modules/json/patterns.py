"""The regular expressions of the `=~` operator.

They run on Rust's `regex`, as in RedisJSON, which pydantic-core carries. Unlike Python's `re` it
never backtracks, so its time grows in step with the text, and it refuses a pattern that is too big.
"""

from collections.abc import Callable
from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema


@lru_cache(maxsize=16)
def searcher(pattern: str) -> Callable[[str], bool]:
    """Tells whether the pattern is found in a text. An invalid pattern is found in none."""
    try:
        schema = core_schema.str_schema(pattern=pattern, regex_engine="rust-regex")
        return SchemaValidator(schema).isinstance_python
    except SchemaError:
        return lambda text: False
