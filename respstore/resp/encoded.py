"""Data that is stored as it is sent, so that replying is one copy.

Only bulk strings and arrays of them are stored so, as both protocols spell those alike. The bytes
are the server's own, and nothing here checks them. EXEC's reply holds items of every kind, in its
client's protocol. It cannot reach a script, so it is never decoded.
"""

from collections.abc import Sequence
from typing import Final, TypeAlias, final

from mypy_extensions import i64, mypyc_attr

# The markers of RESP3. In RESP2 all three are arrays.
ARRAY: Final = 42
MAP: Final = 37
SET: Final = 126

Item: TypeAlias = Sequence["Item"] | bytes


@final
@mypyc_attr(acyclic=True)
class Encoded:
    """A reply of `count` items, which `wire` holds. A map's keys and values each count as one."""

    def __init__(self, marker: i64, count: i64, wire: bytes) -> None:
        self.marker = marker
        self.count = count
        self.wire = wire

    def items(self) -> list[Item]:
        items: list[Item] = []
        _decode(self.wire, 0, self.count, items)
        return items


def read_header(wire: bytes, offset: i64) -> tuple[i64, i64]:
    """The number in a line such as `$12`, and where the line ends."""
    number = i64(wire[offset + 1]) - ord("0")
    offset += 2
    while i64(wire[offset]) != ord("\r"):
        number = number * 10 + i64(wire[offset]) - ord("0")
        offset += 1
    return number, offset + 2


def _decode(wire: bytes, offset: i64, count: i64, items: list[Item]) -> i64:
    for _ in range(count):
        number, start = read_header(wire, offset)
        if wire[offset] == ARRAY:
            inner: list[Item] = []
            offset = _decode(wire, start, number, inner)
            items.append(inner)
        else:
            items.append(wire[start : start + number])
            offset = start + number + 2
    return offset
