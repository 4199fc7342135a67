"""What can be told of a carried object that has no spelling, from the attributes that are read.

A handler may cache a function that reads `request.user`, under a key made of its arguments alone.
That key says nothing of the user, and without this one user would get the answer of another.
"""

from contextlib import suppress
from types import CodeType
from typing import Any, Final

from respstore.client.cache.bytecode import attribute_paths
from respstore.client.cache.spelling import Speller, is_constant

# What the rows of Django and of other ORMs are known by.
_IDENTIFIERS: Final = ("pk", "id")


def glimpse(value: object, code: CodeType, variable: str) -> list[str]:
    """The constants that the code reads from the value, and the ids of the objects on the way."""
    reached: dict[tuple[str, ...], Any] = {(): value}
    for path in attribute_paths(code, variable):
        for length in range(len(path) + 1):
            for step in (*path[length : length + 1], *_IDENTIFIERS):
                # A property that fails here is left for the function itself to meet.
                with suppress(Exception):
                    if (longer := (*path[:length], step)) not in reached:
                        reached[longer] = getattr(reached[path[:length]], step)
    return sorted(
        f"{'.'.join(path)}={Speller().spell(found)}"
        for path, found in reached.items()
        if is_constant(found)
    )
