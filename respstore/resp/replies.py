"""The values that a handler may return. Only the writer knows RESP2 from RESP3.

Plain Python values stand for the common replies:

    bytes, bytearray, str    bulk string          int, bool    integer
    None                     null                 float        double
    list, tuple              array                dict         map
    ReplyError               error

`encoded.py` has one more, for data that is stored as it is sent.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Final, TypeAlias, final

from librt.vecs import vec
from mypy_extensions import mypyc_attr

from respstore.base.errors import ReplyError, to_bytes
from respstore.resp.encoded import ARRAY, MAP, Encoded


@final
class Status:
    """A simple string."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.wire = b"+" + to_bytes(text) + b"\r\n"


@final
class Constant:
    """A reply with one fixed spelling in each protocol."""

    def __init__(self, resp2: bytes, resp3: bytes) -> None:
        self.resp2 = resp2
        self.resp3 = resp3


OK: Final = Status("OK")
NULL_ARRAY: Final = Constant(b"*-1\r\n", b"_\r\n")
TRUE: Final = Constant(b":1\r\n", b"#t\r\n")
FALSE: Final = Constant(b":0\r\n", b"#f\r\n")
NO_REPLY: Final = Constant(b"", b"")


@final
@mypyc_attr(acyclic=True)
class SetReply:
    """A set in RESP3, an array in RESP2."""

    def __init__(self, items: Sequence["Reply"]) -> None:
        assert isinstance(items, list)
        self.items: list[Reply] = items


@final
@mypyc_attr(acyclic=True)
class MapReply:
    """A map given as keys and values in turn, for when a dict would cost a copy or lose a key."""

    def __init__(self, flat: Sequence["Reply"]) -> None:
        assert isinstance(flat, list)
        self.flat: list[Reply] = flat


@final
@mypyc_attr(acyclic=True)
class Pairs:
    """Items given flat: an array of two-item arrays in RESP3, flat in RESP2 (WITHVALUES)."""

    def __init__(self, flat: Sequence["Reply"]) -> None:
        assert isinstance(flat, list)
        self.flat: list[Reply] = flat


@final
@mypyc_attr(acyclic=True)
class Scores:
    """Pairs of a member and its score, given side by side (WITHSCORES)."""

    def __init__(self, members: list[bytes], scores: vec[float]) -> None:
        self.members = members
        self.scores = scores

    def as_pairs(self) -> Pairs:
        flat: list[Reply] = []
        for index, member in enumerate(self.members):
            flat.append(member)
            flat.append(self.scores[index])
        return Pairs(flat)


@final
@mypyc_attr(acyclic=True)
class NestedMap:
    """Items given flat: a map in RESP3, an array of two-item arrays in RESP2 (XREAD)."""

    def __init__(self, flat: Sequence["Reply"]) -> None:
        assert isinstance(flat, list)
        self.flat: list[Reply] = flat


@final
class Push:
    """A push in RESP3, an array in RESP2."""

    def __init__(self, items: list["Reply"]) -> None:
        self.items = items
        # Set by `writer.shared_push`.
        self.encoded_items: bytes | None = None


@final
class Replies:
    """Several replies to one command, as SUBSCRIBE gives."""

    def __init__(self, replies: list["Reply"]) -> None:
        self.replies = replies


@final
class Verbatim:
    """Text for people: a verbatim string in RESP3, a bulk string in RESP2."""

    def __init__(self, text: bytes, kind: bytes = b"txt") -> None:
        self.text = text
        self.kind = kind


@final
class BigNumber:
    def __init__(self, digits: bytes) -> None:
        self.digits = digits


@final
class Decimals:
    """A double that is already spelled out, where Redis does not use its usual format."""

    def __init__(self, digits: bytes) -> None:
        self.digits = digits


# `Sequence` and `Mapping` let a `list[bytes]` be a reply without being copied. They stand for
# lists, tuples and dicts only. `Sequence` must stay first: mypyc checks a value against a union's
# members in order, and since it cannot check for a `Sequence`, it then checks nothing at all.
Reply: TypeAlias = (
    Sequence["Reply"]
    | Mapping[Any, "Reply"]
    | bytes
    | bytearray
    | str
    | int
    | float
    | ReplyError
    | Status
    | Constant
    | Encoded
    | SetReply
    | MapReply
    | Pairs
    | Scores
    | NestedMap
    | Push
    | Replies
    | Verbatim
    | BigNumber
    | Decimals
    | None
)


def decoded(reply: Encoded) -> Reply:
    """The same reply in plain values."""
    items = reply.items()
    if reply.marker == ARRAY:
        return items
    return MapReply(items) if reply.marker == MAP else SetReply(items)


def labelled(entries: dict[str, Reply]) -> MapReply:
    """A map whose names are simple strings, as Redis's modules give their reports."""
    return MapReply([part for name, value in entries.items() for part in (Status(name), value)])
