"""Keeps an index's large dicts from all resizing in the same write.

Python resizes a dict in one step, when it has used up its places, and the dicts of the words that
every document has would use theirs up together. A deleted entry's place is not used again. So now
and then each large dict wastes a few places, at a rate of its own, and they drift apart.

Splitting the dicts would bound each step too, but queries that score many documents would slow.
"""

from typing import Any, Final

IDS_BETWEEN_STAGGERS: Final = 2048
_FEWEST_ENTRIES: Final = 30_000
_RATES: Final = 128


def stagger(table: dict[Any, Any], name: bytes, newest_id: object) -> None:
    """The id must be the dict's last key, so that the order stays as it is."""
    if len(table) >= _FEWEST_ENTRIES:
        for _ in range(1 + hash(name) % _RATES):
            table[newest_id] = table.pop(newest_id)
