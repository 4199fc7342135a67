"""What hashes and sets share: named entries in insertion order, with cursors and random picks.

A small table is a pack of names, each followed by its value unless the table is a set. Any other
is a dict. The scan index is made on first need and from then on hears of every name added or
removed, which is why only `put` and `remove` may add to `entries` or delete from it.
"""

from collections.abc import Iterable
from typing import Final

from librt.random import Random
from mypy_extensions import i32, i64, mypyc_attr

from respstore.values import pack
from respstore.values.base import Value
from respstore.values.scan_index import ScanIndex

_LARGEST_UNINDEXED_PICK: Final = 16
_TOLERATED_HOLES: Final = 64
_MOST_COUNTED_REMOVALS: Final = (1 << 31) - 2


def is_mostly_holes(size: int, removals: int) -> bool:
    """Whether to copy a dict. Deleting never shrinks one, and iterating steps through its holes."""
    return removals > min(4 * size + _TOLERATED_HOLES, _MOST_COUNTED_REMOVALS)


@mypyc_attr(acyclic=True)
class Table(Value):
    def __init__(self) -> None:
        self._pack = b""
        self._entries: dict[bytes, bytes] | None = None
        self._index: ScanIndex | None = None
        # Half words, which keep a hash or a set within 64 bytes.
        self._packed_count: i32 = 0
        self._removals: i32 = 0

    def strings_per_entry(self) -> i64:
        """In a pack. With 1, every value is empty."""
        return 2

    def is_small(self) -> bool:
        """Whether a scan returns everything at once, as it does for Redis's compact encodings."""
        raise NotImplementedError

    @property
    def entries(self) -> dict[bytes, bytes]:
        """The dict, which a packed table is first turned into."""
        entries = self._entries
        if entries is None:
            entries = self.entries = self._dict_of(pack.unpack(self._pack))
        return entries

    @entries.setter
    def entries(self, entries: dict[bytes, bytes]) -> None:
        """For the same names, or for a table that has not been scanned or picked from."""
        self._entries = entries
        self._pack = b""

    def packed(self) -> bytes | None:
        return self._pack if self._entries is None else None

    def packed_bytes(self) -> int:
        return len(self._pack)

    def fill(self, strings: list[bytes]) -> None:
        """Hold what a pack of these strings would, on the same terms as setting `entries`."""
        count = len(strings) // self.strings_per_entry()
        packed = pack.pack_of(strings, count) if self._index is None else None
        if packed is None:
            self.entries = self._dict_of(strings)
        else:
            self._pack = packed
            self._packed_count = i32(count)
            self._entries = None

    def copy_entries_to(self, twin: "Table") -> None:
        twin._pack = self._pack
        twin._packed_count = self._packed_count
        twin._entries = None if self._entries is None else self._entries.copy()

    def size(self) -> int:
        entries = self._entries
        return int(self._packed_count) if entries is None else len(entries)

    def payload_bytes(self, samples: int) -> int:
        entries = self._entries
        if entries is None:
            return pack.payload_bytes(self._pack)
        count = 0
        total = 0
        for name, value in entries.items():
            total += len(name) + len(value)
            count += 1
            if count == samples:
                break
        return total * len(entries) // max(count, 1)

    def names(self) -> list[bytes]:
        entries = self._entries
        if entries is None:
            return pack.unpack(self._pack, 0, self.strings_per_entry())
        return list(entries)

    def walk(self) -> Iterable[bytes]:
        """As `names`, without the copy of a large table, which must not change meanwhile."""
        return self.names() if self._entries is None else self._entries

    def has(self, name: bytes) -> bool:
        entries = self._entries
        if entries is None:
            return pack.find(self._pack, name, self.strings_per_entry())[0] >= 0
        return name in entries

    def put(self, name: bytes, value: bytes) -> bool:
        """Add or overwrite an entry. True if it is new."""
        if self._entries is None:
            step = self.strings_per_entry()
            place, offset = pack.find(self._pack, name, step)
            if place >= 0 and step == 1:
                return False
            count = self._packed_count + 1 if place < 0 else self._packed_count
            if pack.fits(i64(count), len(self._pack) + len(name) + len(value)):
                self._pack = pack.splice(
                    self._pack, offset, step, name, value if step == 2 else None
                )
                self._packed_count = count
                return place < 0
        entries = self.entries
        size_before = len(entries)
        entries[name] = value
        if len(entries) == size_before:
            return False
        if self._index is not None:
            self._index.added(name)
        return True

    def remove(self, name: bytes) -> bool:
        entries = self._entries
        if entries is None:
            place, offset = pack.find(self._pack, name, self.strings_per_entry())
            if place >= 0:
                self._pack = pack.splice(self._pack, offset, self.strings_per_entry())
                self._packed_count -= 1
            return place >= 0
        if name not in entries:
            return False
        del entries[name]
        if self._index is not None:
            self._index.removed(name)
        self._removals += 1
        if is_mostly_holes(len(entries), self._removals):
            self._entries = entries.copy()
            self._removals = 0
        return True

    def remove_all(self, names: list[bytes]) -> int:
        """How many of the names were there."""
        removed = 0
        for name in names:
            if self.remove(name):
                removed += 1
        return removed

    def scan(self, cursor: int, count: int) -> tuple[int, list[bytes]]:
        """The next cursor and some names. Cursor 0 starts and ends a scan."""
        if self.is_small() and (cursor == 0 or self._index is None):
            return 0, self.names()
        return self._indexed().scan(cursor, count)

    def pick(self, random: Random) -> bytes:
        """A uniformly random name. There must be one."""
        entries = self._entries
        if entries is None:
            strings = random.randrange(i64(self._packed_count)) * self.strings_per_entry()
            return pack.string_at(self._pack, pack.skip(self._pack, 0, strings))
        if self._index is None and len(entries) <= _LARGEST_UNINDEXED_PICK:
            return list(entries)[random.randrange(len(entries))]
        return self._indexed().pick(random)

    def pick_with_repeats(self, count: int, random: Random) -> list[bytes]:
        size = self.size()
        if count * _LARGEST_UNINDEXED_PICK < size:
            return [self.pick(random) for _ in range(count)]
        names = self.names()
        return [names[random.randrange(size)] for _ in range(count)]

    def pick_distinct(self, count: int, random: Random) -> list[bytes]:
        """`count` different names, or all of them if there are no more than that."""
        size = self.size()
        if count * _LARGEST_UNINDEXED_PICK < size:
            picked: dict[bytes, None] = {}
            while len(picked) < count:
                picked[self.pick(random)] = None
            return list(picked)
        names = self.names()
        if count >= size:
            return names
        for position in range(count):
            other: int = random.randrange(position, size)
            names[position], names[other] = names[other], names[position]
        return names[:count]

    def _dict_of(self, strings: list[bytes]) -> dict[bytes, bytes]:
        entries: dict[bytes, bytes] = {}
        if self.strings_per_entry() == 1:
            for name in strings:
                entries[name] = b""
        else:
            for index in range(0, len(strings), 2):
                entries[strings[index]] = strings[index + 1]
        return entries

    def _indexed(self) -> ScanIndex:
        if self._index is None:
            self._index = ScanIndex(self.entries)
        return self._index
