"""What hashes and sets share: named entries with cursors and random picks.

Entries are listed in insertion order, as far as `ShardedDict` keeps it.

A small table is a pack of names, each followed by its value unless the table is a set. Any other
is a sharded dict, with a tally beside it. The tally and its scan index, made on first need, hear
of every change, which is why only `put` and `remove` may change `entries`.
"""

from collections.abc import Iterable
from typing import Any, Final, final

from librt.random import Random
from mypy_extensions import i64, mypyc_attr

from respstore.base.sharded_dict import ShardedDict
from respstore.values import pack
from respstore.values.base import Value
from respstore.values.footprint import OBJECT, SLOT, STRING, sharded_bytes
from respstore.values.scan_index import MOST_UNINDEXED_KEYS, ScanIndex

_LARGEST_UNINDEXED_PICK: Final = 16


@final
@mypyc_attr(acyclic=True)
class Tally:
    """What is kept about a dict. It is an object apart so that small values do not pay for it."""

    def __init__(self, payload_bytes: i64) -> None:
        self.payload_bytes = payload_bytes
        self.index: ScanIndex | None = None

    def added(self, entries: ShardedDict[bytes, Any], name: bytes) -> None:
        if self.index is not None:
            self.index.added(name)
        elif len(entries) == MOST_UNINDEXED_KEYS:
            self.index = ScanIndex(entries.listed_keys())

    def containers(self, entries: ShardedDict[bytes, Any]) -> list[object]:
        return [*([] if self.index is None else self.index.containers()), *entries.dicts()]

    def memory_bytes(self, entries: ShardedDict[bytes, Any], strings: int) -> int:
        """With the dict and the strings in it, which are this many."""
        strings_bytes: int = self.payload_bytes + STRING * strings
        index_bytes = 0 if self.index is None else self.index.extra_bytes(strings_bytes)
        return OBJECT + sharded_bytes(entries) + strings_bytes + index_bytes


# That of every packed table. It never changes.
_NO_TALLY: Final = Tally(0)


@mypyc_attr(acyclic=True)
class Table(Value):
    def __init__(self) -> None:
        self._pack = b""
        self._entries: ShardedDict[bytes, bytes] | None = None
        self._tally = _NO_TALLY
        self._packed_count: i64 = 0

    def strings_per_entry(self) -> i64:
        """In a pack. With 1, every value is empty."""
        return 2

    def is_small(self) -> bool:
        """Whether a scan returns everything at once, as it does for Redis's compact encodings."""
        raise NotImplementedError

    @property
    def entries(self) -> ShardedDict[bytes, bytes]:
        """The dict, which a packed table is first turned into."""
        entries = self._entries
        return self.adopt(self._dict_of(pack.unpack(self._pack))) if entries is None else entries

    def adopt(self, entries: dict[bytes, bytes]) -> ShardedDict[bytes, bytes]:
        """Hold this dict. It must have the same names, if the table has a scan index."""
        payload_bytes: i64 = 0
        for name, value in entries.items():
            payload_bytes += len(name) + len(value)
        if self._entries is None:
            self._tally = Tally(payload_bytes)
        else:
            self._tally.payload_bytes = payload_bytes
        adopted = ShardedDict(entries)
        self._entries = adopted
        self._pack = b""
        return adopted

    def containers(self) -> list[object]:
        return [] if self._entries is None else self._tally.containers(self._entries)

    def packed(self) -> bytes | None:
        return self._pack if self._entries is None else None

    def is_packed(self) -> bool:
        return self._entries is None

    def fill(self, strings: list[bytes]) -> None:
        """Hold what a pack of these strings would, on the same terms as `adopt`."""
        count = len(strings) // self.strings_per_entry()
        packed = pack.pack_of(strings, count) if self._tally.index is None else None
        if packed is None:
            self.adopt(self._dict_of(strings))
        else:
            self.hold_pack(packed, count)

    def hold_pack(self, packed: bytes, count: i64) -> None:
        self._pack = packed
        self._packed_count = count
        self._entries = None
        self._tally = _NO_TALLY

    def copy_entries_to(self, twin: "Table") -> None:
        twin._pack = self._pack
        twin._packed_count = self._packed_count
        if self._entries is not None:
            twin._entries = self._entries.copy()
            twin._tally = Tally(self._tally.payload_bytes)

    def size(self) -> int:
        entries = self._entries
        return int(self._packed_count) if entries is None else len(entries)

    def payload_bytes(self) -> int:
        if self._entries is None:
            return pack.payload_bytes(self._pack)
        return self._tally.payload_bytes

    def memory_bytes(self) -> int:
        entries = self._entries
        if entries is None:
            return OBJECT + STRING + len(self._pack)
        strings: int = len(entries) * self.strings_per_entry()
        return OBJECT + SLOT * len(entries) + self._tally.memory_bytes(entries, strings)

    def names(self) -> list[bytes]:
        entries = self._entries
        if entries is None:
            return pack.unpack(self._pack, 0, self.strings_per_entry())
        return entries.listed_keys()

    def walk(self) -> Iterable[bytes]:
        """As `names`, without the copy of a large table, which must not change meanwhile."""
        return self.names() if self._entries is None else iter(self._entries)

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
            if pack.fits(count, len(self._pack) + len(name) + len(value)):
                self._pack = pack.splice(
                    self._pack, offset, step, name, value if step == 2 else None
                )
                self._packed_count = count
                return place < 0
        entries = self.entries
        tally = self._tally
        previous = entries.put(name, value)
        if previous is not None:
            tally.payload_bytes += len(value) - len(previous)
            return False
        tally.payload_bytes += len(name) + len(value)
        tally.added(entries, name)
        return True

    def remove(self, name: bytes) -> bool:
        entries = self._entries
        if entries is None:
            place, offset = pack.find(self._pack, name, self.strings_per_entry())
            if place >= 0:
                self._pack = pack.splice(self._pack, offset, self.strings_per_entry())
                self._packed_count -= 1
            return place >= 0
        value = entries.pop(name)
        if value is None:
            return False
        tally = self._tally
        tally.payload_bytes -= len(name) + len(value)
        if tally.index is not None:
            tally.index.removed(name)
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
        if self.is_small() and (cursor == 0 or self._tally.index is None):
            return 0, self.names()
        return self._indexed().scan(cursor, count)

    def pick(self, random: Random) -> bytes:
        """A uniformly random name. There must be one."""
        entries = self._entries
        if entries is None:
            strings = random.randrange(self._packed_count) * self.strings_per_entry()
            return pack.string_at(self._pack, pack.skip(self._pack, 0, strings))
        if self._tally.index is None and len(entries) <= _LARGEST_UNINDEXED_PICK:
            return entries.listed_keys()[random.randrange(len(entries))]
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
        entries = self.entries
        if self._tally.index is None:
            self._tally.index = ScanIndex(entries.listed_keys())
        return self._tally.index
