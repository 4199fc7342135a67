"""What the declarations of hashes, lists, sets and sorted sets share."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, Final

from mypy_extensions import i64

from respstore.base.sharded_dict import MOST_UNSHARDED_KEYS, FrozenDict, ShardedDict
from respstore.values.base import Value
from respstore.values.codecs.encoding import DamagedError
from respstore.values.codecs.parts import PART_ELEMENTS, Hold, Later, Part

# So many elements are read in bulk, which is quicker. Any more are added one at a time.
MOST_AT_ONCE: Final = 4096

# Makes a part of some names and their values.
PartMaker = Callable[[list[bytes], list[Any]], Part]


def check_no_repeat(value: Value, strings: list[bytes], step: i64, complaint: str) -> None:
    """Check a value that was made of these strings, of which every `step`th is a name."""
    if value.size() * step != len(strings):
        raise DamagedError(complaint)
    # A dict drops a repeat, but a pack keeps it.
    if value.is_packed():
        # Only a name whose last two bytes choose the same bit as an earlier one's can repeat it.
        seen: i64 = 0
        for later in range(i64(value.size())):
            name = strings[later * step]
            ending: i64 = name[-2] << 8 | name[-1] if len(name) > 1 else 0
            bit = 1 << ending % 61
            if seen & bit:
                for earlier in range(later):
                    if strings[earlier * step] == name:
                        raise DamagedError(complaint)
            seen |= bit


def whole_groups(flat: list[bytes], group_size: int) -> int:
    if len(flat) % group_size:
        raise DamagedError("a packed value lacks an element")
    return len(flat)


def dict_parts(entries: ShardedDict[bytes, Any], make_part: PartMaker) -> Iterator[Part]:
    """`make_part` is called when each part's turn comes, so it must not read the live value.

    The first dict is listed, because clients can see its order. The shards are frozen.
    """
    dicts = entries.dicts()
    first = dicts[0]
    if len(first) <= MOST_UNSHARDED_KEYS:
        yield Later(in_runs(list(first), list(first.values()), make_part))
    else:
        # A command such as SUNIONSTORE made it, and it may be too large to list in one step.
        names, values = iter(first), iter(first.values())
        while listed := list(islice(names, MOST_UNSHARDED_KEYS)):
            yield Later(in_runs(listed, list(islice(values, len(listed))), make_part))
    if len(dicts) > 1:
        frozen = FrozenDict(entries)
        yield Hold(frozen)
        yield Later(_shard_parts(frozen, make_part))


def _shard_parts(frozen: FrozenDict[bytes, Any], make_part: PartMaker) -> Iterator[Part]:
    while (shard := frozen.take_shard()) is not None:
        yield Later(in_runs(list(shard), list(shard.values()), make_part))


def in_runs(names: list[bytes], values: list[Any], make_part: PartMaker) -> Iterator[Part]:
    if 0 < len(names) <= PART_ELEMENTS:
        yield make_part(names, values)
        return
    for start in range(0, len(names), PART_ELEMENTS):
        yield make_part(names[start : start + PART_ELEMENTS], values[start : start + PART_ELEMENTS])


def longest(strings: list[bytes]) -> int:
    return max(map(len, strings), default=0)
