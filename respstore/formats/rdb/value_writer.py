"""Writes values in RDB's plain encodings, which Redis converts to its compact ones as it loads."""

from collections import deque
from typing import Final, cast, final

from librt.strings import BytesWriter
from mypy_extensions import i64

from respstore.base.frozen import Frozen
from respstore.values.base import Value
from respstore.values.codecs import codes
from respstore.values.codecs.encoding import write_length, write_string
from respstore.values.codecs.parts import Hold, Later, Part
from respstore.values.hash import HashValue
from respstore.values.types.hash import hash_parts
from respstore.values.types.registry import type_of

NO_LIMIT: Final = 1 << 60
# A longer string is not compressed, so it can be written piece by piece.
_LONGEST_SMALL_STRING_BYTES: Final = 1 << 20


def type_code(value: object, for_valkey: bool = False) -> int:
    """`for_valkey` chooses Valkey 9's form of a hash with TTLs, which Redis cannot read."""
    if isinstance(value, bytes):
        return codes.STRING
    code = type_of(value).rdb_code(value)
    return codes.VALKEY_HASH_WITH_TTLS if for_valkey and code == codes.HASH_WITH_TTLS else code


def is_small(value: object) -> bool:
    """Whether a value is as quickly copied or written in one go as in parts."""
    if isinstance(value, (bytes, bytearray)):
        return len(value) <= _LONGEST_SMALL_STRING_BYTES
    # A member's deadline needs a longer encoding than a packed value's.
    return isinstance(value, Value) and value.is_packed() and not value.has_deadlines()


def write_value(out: BytesWriter, value: object, compress: bool, for_valkey: bool = False) -> None:
    if isinstance(value, bytes):
        write_string(out, value, compress)
    elif isinstance(value, bytearray):
        write_string(out, bytes(value), compress)
    elif isinstance(value, Value) and is_small(value):
        write_length(out, value.size())
        packed_part = type_of(value).packed_part
        assert packed_part is not None
        packed_part(value).write_until(out, NO_LIMIT, compress)
    else:
        writer = ValueWriter(value, for_valkey)
        try:
            while not writer.write_until(out, NO_LIMIT, compress):
                pass
        finally:
            writer.close()


@final
class ValueWriter:
    """Writes one value in as many steps as the caller likes.

    It reads the value in place, so that must not change until `take_parts` has returned True.
    Call `close` if it is given up before the end.
    """

    def __init__(self, value: object, for_valkey: bool = False) -> None:
        self.type_code = type_code(value, for_valkey)
        if self.type_code == codes.VALKEY_HASH_WITH_TTLS:
            self._untaken = hash_parts(cast(HashValue, value), for_valkey=True)
        else:
            self._untaken = type_of(value).parts(value)
        self._taken: deque[Part] = deque()
        self._lacked_memory = False
        self._views: list[Frozen] = []
        self._released: list[Frozen] = []
        # Parts share its containers. If its key is deleted meanwhile, this reference puts off the
        # freeing until they are unshared again, when it can be done in slices.
        self._value = value

    def close(self) -> None:
        while self._views:
            self._released.append(self._views.pop())
            self._released[-1].release()

    def take_parts(self, count: i64) -> bool:
        """Take up to this many parts ahead of writing them. True if the value has no more.

        If memory runs out, the value is given up and may change. Then `write_until` fails.
        """
        try:
            return self._lacked_memory or self._take(count)
        except MemoryError:
            self._lacked_memory = True
            self._taken.clear()
            self.close()
            return True

    def _take(self, count: i64) -> bool:
        while count:
            part = next(self._untaken, None)
            if part is None:
                return True
            if isinstance(part, Hold):
                self._views.append(part.view)
            else:
                self._taken.append(part)
                count -= 1
        return False

    def write_until(self, out: BytesWriter, size: i64, compress: bool) -> bool:
        """Write until `out` has about this size, or stop sooner. True once all is written."""
        while len(out) < size:
            if not self._taken and self.take_parts(1):
                if self._lacked_memory:
                    raise MemoryError
                return self._wind_up()
            part = self._taken[0]
            if isinstance(part, Later):
                made = next(part.parts, None)
                if made is None:
                    self._taken.popleft()
                else:
                    self._taken.appendleft(made)
                continue
            size_before = len(out)
            if not part.write_until(out, size, compress):
                return False
            self._taken.popleft()
            # Work that writes nothing must not go on unchecked.
            if len(out) == size_before:
                return False
        return False

    def _wind_up(self) -> bool:
        """Free a little of what the views kept. True if nothing was left."""
        self.close()
        while self._released:
            if self._released[-1].forget_some():
                return False
            self._released.pop()
        return True
