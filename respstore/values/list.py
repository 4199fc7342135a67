"""A list with O(1) ends and O(1) indexing: a pack while it is small, then one array.

The elements are the last `_size` slots. The slots before them are a gap of empty strings that
pushes on the left use up and pops on the left widen. The gap is remade at an eighth of the list's
length when it runs out and dropped when it outgrows the list, so both cost O(1) amortized. An edit
in the middle moves whichever side is shorter.

Indexes count from the left, from 0, and callers keep them in range.
"""

from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from respstore.values import pack
from respstore.values.base import Value, total_length
from respstore.values.footprint import OBJECT, STRING, container_bytes
from respstore.values.frozen_list import FrozenSlots

_TOLERATED_GAP: Final = 16


@final
@mypyc_attr(acyclic=True)
class _Unpacked:
    def __init__(self, elements: list[bytes]) -> None:
        self.slots = elements
        self.payload_bytes: i64 = total_length(elements)
        self.views: list[FrozenSlots] | None = None


@final
@mypyc_attr(acyclic=True)
class ListValue(Value):
    def __init__(self, elements: list[bytes]) -> None:
        """May take `elements` as its own."""
        packed = pack.pack_of(elements, len(elements)) if elements else b""
        self._pack = packed or b""
        self._unpacked = _Unpacked(elements) if packed is None else None
        self._size: i64 = len(elements)

    def size(self) -> int:
        return self._size

    def copy(self) -> "ListValue":
        return ListValue(self.elements())

    def payload_bytes(self) -> int:
        unpacked = self._unpacked
        return pack.payload_bytes(self._pack) if unpacked is None else int(unpacked.payload_bytes)

    def memory_bytes(self) -> int:
        unpacked = self._unpacked
        if unpacked is None:
            return OBJECT + STRING + len(self._pack)
        strings_bytes: int = unpacked.payload_bytes + STRING * self._size
        return 2 * OBJECT + container_bytes(unpacked.slots) + strings_bytes

    def is_packed(self) -> bool:
        return self._unpacked is None

    def packed(self) -> bytes | None:
        return self._pack if self._unpacked is None else None

    def hold_pack(self, packed: bytes, count: i64) -> None:
        """For a new, empty list."""
        self._pack = packed
        self._size = count

    def containers(self) -> list[object]:
        return [] if self._unpacked is None else [self._unpacked.slots]

    def elements(self) -> list[bytes]:
        return self.slice(0, self._size)

    def slice(self, start: i64, stop: i64) -> list[bytes]:
        slots = self._slots()
        if slots is None:
            return pack.unpack(self._cut(start, stop))
        head = len(slots) - self._size
        return slots[head + start : head + stop]

    def packed_slice(self, start: i64, stop: i64) -> bytes | None:
        """None unless the list is packed."""
        return self._cut(start, stop) if self._unpacked is None else None

    def frozen(self) -> FrozenSlots:
        """For a list that is not packed."""
        unpacked = self._unpacked
        assert unpacked is not None
        if unpacked.views is None:
            unpacked.views = []
        return FrozenSlots(unpacked.slots, self._size, unpacked.views)

    def get(self, index: i64) -> bytes:
        slots = self._slots()
        if slots is None:
            return pack.string_at(self._pack, self._offset(index))
        return slots[index - self._size]

    def replace(self, index: i64, element: bytes) -> None:
        slots = self._slots_unless_it_packs(element, self._size)
        if slots is None:
            self._pack = pack.splice(self._pack, self._offset(index), 1, element)
        else:
            self._will_change(index, index + 1)
            self._count_bytes(len(element) - len(slots[index - self._size]))
            slots[index - self._size] = element

    def push(self, element: bytes, left: bool) -> None:
        slots = self._slots_unless_it_packs(element, self._size + 1)
        if slots is None:
            self._pack = pack.splice(self._pack, 0 if left else len(self._pack), 0, element)
        elif left:
            if self._size == len(slots):
                slots[:0] = [b""] * (len(slots) // 8 + _TOLERATED_GAP)
                self._slots_moved(len(slots) - self._size)
            slots[-self._size - 1] = element
        else:
            slots.append(element)
        self._count_bytes(len(element))
        self._size += 1

    def pop(self, left: bool) -> bytes:
        slots = self._slots()
        if slots is None:
            offset = i64(0) if left else self._offset(self._size - 1)
            element = pack.string_at(self._pack, offset)
            self._pack = self._pack[self._offset(1) :] if left else self._pack[:offset]
        elif left:
            self._will_change(0, 1)
            element = slots[-self._size]
            slots[-self._size] = b""
        else:
            self._will_change(self._size - 1, self._size)
            element = slots.pop()
        self._shrink_by(1, len(element))
        return element

    def pop_many(self, count: int, left: bool) -> list[bytes]:
        """Up to `count` elements, in the order they leave."""
        size = self.size()
        count = min(count, size)
        if left:
            popped = self.slice(0, count)
            self.trim(count, size)
        else:
            popped = self.slice(size - count, size)
            popped.reverse()
            self.trim(0, size - count)
        return popped

    def trim(self, start: i64, stop: i64) -> None:
        """Keep only `slice(start, stop)`, in time that grows with what is removed."""
        slots = self._slots()
        removed_bytes: i64 = 0
        if slots is None:
            self._pack = self._cut(start, stop)
        else:
            self._will_change(0, start)
            self._will_change(stop, self._size)
            for index in range(start):
                removed_bytes += len(slots[index - self._size])
                slots[index - self._size] = b""
            for _ in range(self._size - stop):
                removed_bytes += len(slots.pop())
        self._shrink_by(self._size - (stop - start), removed_bytes)

    def insert(self, index: i64, element: bytes) -> None:
        slots = self._slots_unless_it_packs(element, self._size + 1)
        if slots is None:
            self._pack = pack.splice(self._pack, self._offset(index), 0, element)
            self._size += 1
        elif index * 2 >= self._size:
            self._will_change(index, self._size)
            slots.insert(len(slots) - self._size + index, element)
            self._count_bytes(len(element))
            self._size += 1
        else:
            self._will_change(0, index)
            self.push(element, True)
            for position in range(-self._size, index - self._size):
                slots[position] = slots[position + 1]
            slots[index - self._size] = element

    def find(self, element: bytes, limit: int, reach: int, from_left: bool) -> list[int]:
        """The indexes of the first `limit` matches among the `reach` elements nearest one end."""
        slots = self._slots()
        if slots is None:
            place = pack.find(self._pack, element, 1)[0]
            if place < 0 or (limit == 1 and from_left):
                return [int(place)] if place >= 0 and int(place) < reach else []
            slots = self.elements()
        size = self._size
        step: i64 = 1 if from_left else -1
        index = i64(0) if from_left else size - 1
        found: list[int] = []
        for _ in range(i64(min(reach, int(size)))):
            if slots[index - size] == element:
                found.append(index)
                if len(found) == limit:
                    break
            index += step
        return found

    def remove(self, element: bytes, limit: int, from_left: bool) -> int:
        """Remove the `limit` matches nearest one end, and say how many there were."""
        found = self.find(element, limit, self._size, from_left)
        if not found:
            return 0
        if not from_left:
            found.reverse()
        slots = self._slots()
        if slots is None:
            for index in reversed(found):
                self._pack = pack.splice(self._pack, self._offset(index), 1)
        elif found[-1] < self._size - found[0]:
            self._will_change(0, found[-1] + 1)
            _close_up(slots, element, found[0] - self._size, found[-1] - self._size, -self._size)
        else:
            self._will_change(found[0], self._size)
            start = len(slots) - self._size + found[0]
            stop = len(slots) - self._size + found[-1] + 1
            slots[start:stop] = [other for other in slots[start:stop] if other != element]
        self._shrink_by(len(found), len(found) * len(element))
        return len(found)

    def _offset(self, index: i64) -> i64:
        return pack.skip(self._pack, 0, index)

    def _cut(self, start: i64, stop: i64) -> bytes:
        return self._pack if stop - start == self._size else pack.cut(self._pack, start, stop)

    def _slots_unless_it_packs(self, element: bytes, size: i64) -> list[bytes] | None:
        """Make room for an element, with which the list will have this size."""
        if self._unpacked is None and not pack.fits(size, len(self._pack) + len(element)):
            self._unpacked = _Unpacked(pack.unpack(self._pack))
            self._pack = b""
        return self._slots()

    def _slots(self) -> list[bytes] | None:
        unpacked = self._unpacked
        return None if unpacked is None else unpacked.slots

    def _count_bytes(self, added_bytes: i64) -> None:
        if self._unpacked is not None:
            self._unpacked.payload_bytes += added_bytes

    def _shrink_by(self, count: i64, removed_bytes: i64) -> None:
        self._size -= count
        self._count_bytes(-removed_bytes)
        slots = self._slots()
        if slots is not None and len(slots) > 2 * self._size + _TOLERATED_GAP:
            self._slots_moved(self._size - len(slots))
            del slots[: len(slots) - self._size]

    def _will_change(self, start: i64, stop: i64) -> None:
        """Call it before these elements are overwritten, removed or moved."""
        unpacked = self._unpacked
        if unpacked is not None and unpacked.views is not None and start < stop:
            head = len(unpacked.slots) - self._size
            for view in unpacked.views:
                view.will_change(head + start, head + stop)

    def _slots_moved(self, distance: i64) -> None:
        unpacked = self._unpacked
        if unpacked is not None and unpacked.views is not None:
            for view in unpacked.views:
                view.origin += distance


def _close_up(slots: list[bytes], element: bytes, first: i64, last: i64, head: i64) -> None:
    """Drop `element` from `first` to `last`, moving the slots from `head` on to the right."""
    free = last
    for position in range(last, head - 1, -1):
        other = slots[position]
        slots[position] = b""
        if position < first or other != element:
            slots[free] = other
            free -= 1
