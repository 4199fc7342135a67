"""What 64-bit CPython spends around data, in bytes. `bench/memory_limit.py` checks the figures.

A dict, a set or a list is asked for its own size, which takes O(1) and includes the room that it
keeps after removals.
"""

from typing import Any, Final

from respstore.base.numbers import IS_INTERPRETED
from respstore.base.sharded_dict import ShardedDict
from respstore.base.wheel import Schedule, Wheel

# A header, and what the allocator's rounding to 16 bytes adds on average.
STRING: Final = 41
# A list's reference to an element, with its share of the room to grow.
SLOT: Final = 9
FLOAT: Final = 32
EMPTY_LIST: Final = 64
EMPTY_DICT: Final = 64
# With its share of the room to grow, for a dict that is not asked.
DICT_ENTRY: Final = 50
# An object of ours with up to five attributes. An interpreted one keeps them in a second block.
OBJECT: Final[int] = 112 if IS_INTERPRETED else 64
# An integer attribute, which only compiled code holds in place.
NUMBER: Final[int] = 32 if IS_INTERPRETED else 0
TIMER: Final[int] = OBJECT + SLOT + 4 * NUMBER

_SCHEDULE: Final[int] = 2 * OBJECT + 2 * EMPTY_LIST + 4 * EMPTY_DICT
_BUCKET: Final = 2 * EMPTY_LIST + DICT_ENTRY
_CONTAINER_HEADER: Final = 24


def container_bytes(container: object) -> int:
    """A dict, a set or a list, without the objects that it refers to."""
    return container.__sizeof__() + _CONTAINER_HEADER


def sharded_bytes(entries: ShardedDict[Any, Any]) -> int:
    """Without its keys and values."""
    return OBJECT + entries.dict_bytes()


def schedule_bytes(schedule: Schedule[Any]) -> int:
    """Without its timers."""
    return _SCHEDULE + _BUCKET * schedule.bucket_count()


def wheel_bytes(wheel: Wheel[bytes]) -> int:
    """Its keys count, as each is a copy that came with the request that set the deadline."""
    timers_bytes = sharded_bytes(wheel.timers) + (TIMER + STRING) * len(wheel.timers)
    return schedule_bytes(wheel) + timers_bytes + wheel.key_bytes
