"""The values that a handler may return. Only the writer knows RESP2 from RESP3.

Plain Python values stand for the common replies:

    bytes, bytearray, str    bulk string          int, bool    integer
    None                     null                 float        double
    list, tuple              array                dict         map
    ReplyError               error

`encoded.py` has one more, for data that is stored as it is sent.
"""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import mypyc_attr

from respstore.base.errors import to_bytes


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

    def __init__(self, items: object) -> None:
        assert isinstance(items, list)
        self.items: list[object] = items


@final
@mypyc_attr(acyclic=True)
class MapReply:
    """A map given as keys and values in turn, for when a dict would cost a copy or lose a key."""

    def __init__(self, flat: object) -> None:
        assert isinstance(flat, list)
        self.flat: list[object] = flat


@final
@mypyc_attr(acyclic=True)
class Pairs:
    """Items given flat: an array of two-item arrays in RESP3, flat in RESP2 (WITHVALUES)."""

    def __init__(self, flat: object) -> None:
        assert isinstance(flat, list)
        self.flat: list[object] = flat


@final
@mypyc_attr(acyclic=True)
class Scores:
    """Pairs of a member and its score, given side by side (WITHSCORES)."""

    def __init__(self, members: list[bytes], scores: vec[float]) -> None:
        self.members = members
        self.scores = scores

    def as_pairs(self) -> Pairs:
        flat: list[object] = []
        for index, member in enumerate(self.members):
            flat.append(member)
            flat.append(self.scores[index])
        return Pairs(flat)


@final
@mypyc_attr(acyclic=True)
class NestedMap:
    """Items given flat: a map in RESP3, an array of two-item arrays in RESP2 (XREAD)."""

    def __init__(self, flat: object) -> None:
        assert isinstance(flat, list)
        self.flat: list[object] = flat


@final
class Push:
    """A push in RESP3, an array in RESP2."""

    def __init__(self, items: list[object]) -> None:
        self.items = items
        # Set by `writer.shared_push`.
        self.encoded_items: bytes | None = None


@final
class Replies:
    """Several replies to one command, as SUBSCRIBE gives."""

    def __init__(self, replies: list[object]) -> None:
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
