"""What the keyspace needs from any value that is not a string.

A string is plain `bytes`, or a `bytearray` once a command has changed it in place. The rest
of what a type needs, such as its name and its RDB form, is on its `ValueType` in `types/`.

Each value has two sizes, and neither takes longer to read as the value grows. Its payload is what
clients put in, and is the same on every server. Its memory is what this process spends on it. So
whatever adds to a value or takes from it must keep its running totals.
"""

from mypy_extensions import mypyc_attr

from respstore.base.wheel import NEVER


@mypyc_attr(acyclic=True)
class Value:
    def size(self) -> int:
        """The number of elements, in O(1)."""
        raise NotImplementedError

    def copy(self) -> "Value":
        """A copy that shares nothing mutable."""
        raise NotImplementedError

    def payload_bytes(self) -> int:
        """The total length of the strings held, with 8 for a score and 16 for a stream id."""
        raise NotImplementedError

    def memory_bytes(self) -> int:
        raise NotImplementedError

    def is_packed(self) -> bool:
        """Whether the elements share one string, with no object for each."""
        return False

    def containers(self) -> list[object]:
        """The lists and dicts inside it that can be large, so that they are freed in slices.

        Each element of those should be quick to free. See `keyspace/garbage.py`.
        """
        return []

    def has_deadlines(self) -> bool:
        """Whether any member has a deadline of its own."""
        return False

    def next_member_deadline_ms(self) -> int:
        """A time before which no member expires."""
        return NEVER

    def pop_expired_members(self, now_ms: int, budget: int) -> list[bytes]:
        """Remove and return members whose deadline is `now_ms` or earlier, looking at `budget`."""
        return []


@mypyc_attr(acyclic=True)
class Indexed(Value):
    """A value that is found by more than its key, or that refers to other keys.

    `indexes` belongs to the table that holds it, and has what each such type keeps, by its class.
    """

    def enter(self, indexes: dict[type, object], key: bytes) -> None:
        """The value has just become this key's."""
        raise NotImplementedError

    def leave(self, indexes: dict[type, object]) -> None:
        """Its key is about to let go of it."""
        raise NotImplementedError

    def detached(self) -> Value:
        """A copy that refers to no other key, as COPY and DUMP give."""
        raise NotImplementedError


def copy_value(value: object) -> object:
    if isinstance(value, Value):
        return value.copy()
    return bytes(value) if isinstance(value, bytearray) else value


def payload_bytes(value: object) -> int:
    """What `max-value-size` counts."""
    if isinstance(value, Value):
        return value.payload_bytes()
    assert isinstance(value, (bytes, bytearray))
    return len(value)


def total_length(strings: list[bytes]) -> int:
    total = 0
    for text in strings:
        total += len(text)
    return total
