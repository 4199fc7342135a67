"""What the keyspace needs from any value that is not a string.

A string is plain `bytes`, or a `bytearray` once a command has changed it in place.
"""

from mypy_extensions import mypyc_attr

from respstore.wheel import NEVER


@mypyc_attr(acyclic=True)
class Value:
    def type_name(self) -> str:
        """As TYPE answers."""
        raise NotImplementedError

    def size(self) -> int:
        """The number of elements, in O(1)."""
        raise NotImplementedError

    def copy(self) -> "Value":
        """A copy that shares nothing mutable."""
        raise NotImplementedError

    def payload_bytes(self, samples: int) -> int:
        """The total length of the strings held, estimated from `samples` elements (0: all)."""
        raise NotImplementedError

    def packed_bytes(self) -> int:
        """The size of a value that is packed, with no object for each element. Otherwise 0."""
        return 0

    def next_member_deadline_ms(self) -> int:
        """A time before which no member expires."""
        return NEVER

    def pop_expired_members(self, now_ms: int) -> list[bytes]:
        """Remove and return the members whose deadline is `now_ms` or earlier."""
        return []


def type_name(value: object) -> str:
    return value.type_name() if isinstance(value, Value) else "string"


def copy_value(value: object) -> object:
    if isinstance(value, Value):
        return value.copy()
    return bytes(value) if isinstance(value, bytearray) else value


def payload_bytes(value: object) -> int:
    """What `max-value-size` counts."""
    if isinstance(value, Value):
        return value.payload_bytes(0)
    assert isinstance(value, (bytes, bytearray))
    return len(value)
