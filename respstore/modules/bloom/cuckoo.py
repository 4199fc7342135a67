"""A cuckoo filter: like a Bloom filter, but an item can be counted and deleted.

An item is one byte, its fingerprint, in either of two buckets, and 0 marks a free slot. Each of the
two buckets follows from the other and the fingerprint, so a fingerprint can move without its item.
When no room can be made in the last table, another is added. Every table has a power of two of
buckets, and none has fewer than the one before.
"""

from typing import Final, final

from mypy_extensions import i64, u64

from respstore.modules.bloom import limits
from respstore.values.base import Value
from respstore.values.footprint import EMPTY_LIST, OBJECT
from respstore.values.murmur import FACTOR_32, murmur64

_FREE: Final = 0
_NOWHERE: Final = -1
# No table has so many buckets, and what is left of a hash then fits a signed word.
_BUCKET_BITS: Final[u64] = 0xFFFFFFFFFFFF


def power_of_two_from(number: int) -> int:
    """The least that is not below the number. 0 stays 0."""
    return 1 << (number - 1).bit_length() if number else 0


def _locate(item: bytes) -> tuple[i64, i64]:
    """The item's fingerprint, and its first bucket before that is cut to a table's size."""
    hashed = murmur64(item, 0)
    return i64(hashed % 255) + 1, i64(hashed & _BUCKET_BITS)


def _other_bucket(fingerprint: i64, bucket: i64) -> i64:
    return bucket ^ fingerprint * i64(FACTOR_32)


@final
class CuckooFilter(Value):
    """It has no table until `grow` or `adopt` gives it one."""

    def __init__(self, buckets: int, bucket_size: int, most_kicks: int, expansion: int) -> None:
        self.buckets = buckets
        self.bucket_size = bucket_size
        self.most_kicks = most_kicks
        self.expansion = expansion
        self.tables: list[bytearray] = []
        self.count = 0
        # Since the last compaction.
        self.deletions = 0
        self._byte_count = 0

    def size(self) -> int:
        return self.count

    def copy(self) -> "CuckooFilter":
        twin = CuckooFilter(self.buckets, self.bucket_size, self.most_kicks, self.expansion)
        twin.count, twin.deletions = self.count, self.deletions
        for table in self.tables:
            twin.adopt(table.copy())
        return twin

    def payload_bytes(self) -> int:
        return self._byte_count

    def memory_bytes(self) -> int:
        return 2 * OBJECT + EMPTY_LIST + OBJECT * len(self.tables) + self._byte_count

    def is_possible(self, table_count: int) -> bool:
        """For a filter that was read, before it gets its tables."""
        return (
            0 < self.buckets == power_of_two_from(self.buckets)
            and 0 < self.bucket_size <= limits.MOST_BUCKET_SIZE
            and 0 < self.most_kicks <= limits.MOST_KICKS
            and self.expansion == power_of_two_from(self.expansion) <= limits.MOST_EXPANSION
            and 0 < table_count <= (limits.MOST_TABLES if self.expansion else 1)
            and max(self.count, self.deletions) < limits.MOST_LOADED_COUNT
        )

    def next_table_bytes(self) -> int:
        if self.tables:
            return len(self.tables[-1]) * self.expansion
        return self.buckets * self.bucket_size

    def adopt(self, table: bytearray) -> None:
        self.tables.append(table)
        self._byte_count += len(table)

    def grow(self) -> bool:
        size = self.next_table_bytes()
        if 0 < size <= limits.MOST_BYTES - self._byte_count and (
            len(self.tables) < limits.MOST_TABLES
        ):
            self.adopt(bytearray(size))
            return True
        return False

    def occurrences(self, item: bytes) -> int:
        """Where an item's two buckets are the same one, it counts twice, as in RedisBloom."""
        fingerprint, bucket = _locate(item)
        other = _other_bucket(fingerprint, bucket)
        found = 0
        for table in self.tables:
            first, second = self._start(table, bucket), self._start(table, other)
            for slot in range(i64(self.bucket_size)):
                if table[first + slot] == fingerprint:
                    found += 1
                if table[second + slot] == fingerprint:
                    found += 1
        return found

    def add(self, item: bytes) -> bool:
        """False if there is no room, and nothing has changed."""
        fingerprint, bucket = _locate(item)
        if not (
            any(self._place(table, fingerprint, bucket) for table in reversed(self.tables))
            or self._kick_in(self.tables[-1], fingerprint, bucket)
            or (self.grow() and self._place(self.tables[-1], fingerprint, bucket))
        ):
            return False
        self.count += 1
        return True

    def delete(self, item: bytes) -> bool:
        fingerprint, bucket = _locate(item)
        for table in reversed(self.tables):
            slot = self._find_in_either(table, fingerprint, bucket, fingerprint)
            if slot != _NOWHERE:
                table[slot] = _FREE
                self.count = max(0, self.count - 1)
                self.deletions += 1
                if len(self.tables) > 1 and self.deletions > self.count * 0.1:
                    self.compact(False)
                return True
        return False

    def compact(self, is_thorough: bool) -> None:
        """Move fingerprints to earlier tables, from the last table back, and drop emptied ones.

        Unless it `is_thorough`, it stops after the first table that it cannot empty.
        """
        for index in range(len(self.tables) - 1, 0, -1):
            is_empty = self._drain(self.tables[index], self.tables[:index])
            if is_empty and index == len(self.tables) - 1:
                self._byte_count -= len(self.tables.pop())
            elif not is_thorough:
                break
        self.deletions = 0

    def _drain(self, table: bytearray, earlier: list[bytearray]) -> bool:
        is_empty = True
        for slot in range(i64(len(table))):
            fingerprint = i64(table[slot])
            if fingerprint != _FREE:
                bucket = slot // i64(self.bucket_size)
                if any(self._place(target, fingerprint, bucket) for target in earlier):
                    table[slot] = _FREE
                else:
                    is_empty = False
        return is_empty

    def _start(self, table: bytearray, bucket: i64) -> i64:
        bucket_size = i64(self.bucket_size)
        return (bucket & i64(len(table)) // bucket_size - 1) * bucket_size

    def _find(self, table: bytearray, bucket: i64, wanted: i64) -> i64:
        start = self._start(table, bucket)
        for slot in range(start, start + i64(self.bucket_size)):
            if table[slot] == wanted:
                return slot
        return _NOWHERE

    def _find_in_either(self, table: bytearray, fingerprint: i64, bucket: i64, wanted: i64) -> i64:
        slot = self._find(table, bucket, wanted)
        if slot == _NOWHERE:
            return self._find(table, _other_bucket(fingerprint, bucket), wanted)
        return slot

    def _place(self, table: bytearray, fingerprint: i64, bucket: i64) -> bool:
        slot = self._find_in_either(table, fingerprint, bucket, _FREE)
        if slot != _NOWHERE:
            table[slot] = fingerprint
        return slot != _NOWHERE

    def _kick_in(self, table: bytearray, fingerprint: i64, bucket: i64) -> bool:
        """Take a slot from a fingerprint, which takes one in its other bucket, and so on.

        Victims are chosen in rotation and not by chance, so a replica makes the same moves.
        """
        victims: list[tuple[int, int]] = []
        for kick in range(i64(self.most_kicks)):
            slot = self._start(table, bucket) + kick % i64(self.bucket_size)
            victim = i64(table[slot])
            victims.append((int(slot), int(victim)))
            table[slot] = fingerprint
            fingerprint, bucket = victim, _other_bucket(victim, bucket)
            free = self._find(table, bucket, _FREE)
            if free != _NOWHERE:
                table[free] = fingerprint
                return True
        for place, owner in reversed(victims):
            table[place] = owner
        return False
