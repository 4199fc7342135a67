"""A set, listed in the order that applications see from Redis.

A small set that has only ever held integers is listed in ascending order. Sorting waits until the
order matters: when the set is listed, or when it takes its first other member. From then on it
keeps insertion order.
"""

from collections.abc import Iterable
from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from respstore.base.numbers import format_int, parse_int, to_int
from respstore.values import pack
from respstore.values.table import Table

_LARGEST_INTEGER_SET: Final = 512
_LARGEST_SMALL_SET: Final = 128


@final
@mypyc_attr(acyclic=True)
class SetValue(Table):
    """The members are the table's names."""

    def __init__(self) -> None:
        super().__init__()
        self.only_integers = True
        self._needs_sorting = False

    def strings_per_entry(self) -> i64:
        return 1

    def is_small(self) -> bool:
        return self.only_integers or self.size() <= _LARGEST_SMALL_SET

    def copy(self) -> "SetValue":
        twin = SetValue()
        self.copy_entries_to(twin)
        twin.only_integers = self.only_integers
        twin._needs_sorting = self._needs_sorting
        return twin

    def add(self, member: bytes) -> bool:
        """True if the member is new."""
        if self.only_integers and not self.has(member):
            if self.size() < _LARGEST_INTEGER_SET and parse_int(member) is not None:
                self._needs_sorting = self.size() > 0
            else:
                self._sort_integers()
                self.only_integers = False
        return self.put(member, b"")

    def names(self) -> list[bytes]:
        self._sort_integers()
        return super().names()

    def walk(self) -> Iterable[bytes]:
        self._sort_integers()
        return super().walk()

    def packed(self) -> bytes | None:
        self._sort_integers()
        return super().packed()

    def pack_if_small(self) -> None:
        if self._entries is not None and self.size() <= pack.MOST_ELEMENTS:
            self.fill(self.names())

    def _sort_integers(self) -> None:
        if self._needs_sorting:
            self._needs_sorting = False
            self.fill(_in_numeric_order(self.names()))


def set_of(members: list[bytes]) -> SetValue:
    """A set of these members, which all differ, listed in this order unless all are integers."""
    value = SetValue()
    value.fill(members)
    value.only_integers = len(members) <= _LARGEST_INTEGER_SET and all(
        parse_int(member) is not None for member in members
    )
    value._needs_sorting = value.only_integers
    return value


def _in_numeric_order(members: list[bytes]) -> list[bytes]:
    numbers = [to_int(member) for member in members]
    numbers.sort()
    return [format_int(number) for number in numbers]


def intersection(sets: list[SetValue], limit: int) -> list[bytes]:
    """The first `limit` members (0: all) that every set has. Only the smallest set is walked."""
    smallest = sets[0]
    for other in sets:
        if other.size() < smallest.size():
            smallest = other
    common: list[bytes] = []
    for member in smallest.walk():
        for other in sets:
            if other is not smallest and not other.has(member):
                break
        else:
            common.append(member)
            if len(common) == limit:
                break
    return common


def union(sets: list[SetValue]) -> SetValue:
    """It lists its members as it would had it been given each in turn."""
    result = SetValue()
    result.adopt({})
    members: dict[bytes, bytes] | None = None
    for each in sets:
        if members is not None and each.packed() is None:
            for part in each.entries.dicts():
                members.update(part)
            continue
        for member in each.walk():
            if members is not None:
                members[member] = b""
                continue
            result.add(member)
            if not result.only_integers:
                # Order is settled from here on, so the rest can go straight into a dict.
                members = dict.fromkeys(result.walk(), b"")
    if members is not None:
        result.adopt(members)
    return result


def difference(sets: list[SetValue]) -> list[bytes]:
    """The members of the first set that no other has. Each step walks the smaller side."""
    remaining = sets[0].names()
    unwanted: set[bytes] = set()
    for other in sets[1:]:
        if other.size() < len(remaining):
            unwanted.update(other.walk())
        else:
            remaining = [member for member in remaining if not other.has(member)]
    return [member for member in remaining if member not in unwanted] if unwanted else remaining


def count_union(sets: list[SetValue], limit: int) -> int:
    """It stops at `limit`, unless that is 0. The largest set is counted without being walked."""
    largest = sets[0]
    for other in sets:
        if other.size() > largest.size():
            largest = other
    if 0 < limit <= largest.size():
        return limit
    others: set[bytes] = set()
    for other in sets:
        if other is not largest:
            for member in other.walk():
                if not largest.has(member):
                    others.add(member)
                    if largest.size() + len(others) == limit:
                        return limit
    return largest.size() + len(others)


def count_difference(sets: list[SetValue], limit: int) -> int:
    """It stops at `limit`, unless that is 0."""
    if not limit:
        return len(difference(sets))
    count = 0
    others = sets[1:]
    for member in sets[0].walk():
        for other in others:
            if other.has(member):
                break
        else:
            count += 1
            if count == limit:
                break
    return count
