"""What the declarations of hashes, lists, sets and sorted sets share."""

from collections.abc import Iterator
from itertools import islice
from typing import Final

from mypy_extensions import i64

from respstore.values.base import Value
from respstore.values.codecs.encoding import DamagedError
from respstore.values.codecs.parts import PART_ELEMENTS

# So many elements are read in bulk, which is quicker. Any more are added one at a time.
MOST_AT_ONCE: Final = 4096


def check_no_repeat(value: Value, strings: list[bytes], step: i64, complaint: str) -> None:
    """Check a value that was made of these strings, of which every `step`th is a name."""
    if value.size() * step != len(strings):
        raise DamagedError(complaint)
    # A dict drops a repeat, but a pack keeps it.
    if value.is_packed():
        for later in range(i64(value.size())):
            name = strings[later * step]
            for earlier in range(later):
                if strings[earlier * step] == name:
                    raise DamagedError(complaint)


def whole_groups(flat: list[bytes], group_size: int) -> int:
    if len(flat) % group_size:
        raise DamagedError("a packed value lacks an element")
    return len(flat)


def next_strings(strings: Iterator[bytes]) -> list[bytes]:
    return list(islice(strings, PART_ELEMENTS))


def longest(strings: list[bytes]) -> int:
    return max(map(len, strings), default=0)
