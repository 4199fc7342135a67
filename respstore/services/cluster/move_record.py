"""A move of slots from one shard to another, as each of the two records it in its ledger."""

import re
from collections.abc import Iterable
from typing import Final, NamedTuple

from respstore.base.errors import ReplyError, to_bytes, to_text
from respstore.keyspace.slot_ledger import SLOTS

# The source serves the slots while their data is copied. The move can still be given up.
COPYING: Final = "copying"
# The source will never serve the slots again. From here on the move can only be finished.
RELEASED: Final = "released"
# The target holds part of the data, and serves none of it.
FILLING: Final = "filling"
# The target holds all of the data, and serves none of it.
FILLED: Final = "filled"
# The target serves the clients that the source sends on with ASK.
OPEN: Final = "open"
# Either shard is removing its copy of slots that it does not own.
SWEEPING: Final = "sweeping"

_STAGES: Final = (COPYING, RELEASED, FILLING, FILLED, OPEN, SWEEPING)
_LINE: Final = r"(\w{1,40}) (\w+) (\S+) (\S+) (\d{1,18}) (\S+)"
_RANGE: Final = r"(\d{1,5})(?:-(\d{1,5}))?"


class Move(NamedTuple):
    id: str
    stage: str
    source: str
    target: str
    # The version of the claims with which the target will own the slots.
    version: int
    slots: frozenset[int]

    def encode(self) -> bytes:
        words = [self.id, self.stage, self.source, self.target, str(self.version)]
        return to_bytes(" ".join([*words, format_slots(self.slots)]))

    def at(self, stage: str) -> "Move":
        return self._replace(stage=stage)


def decode_move(line: bytes) -> Move:
    match = re.fullmatch(_LINE, to_text(line), re.ASCII)
    if match is None or match[2] not in _STAGES or match[3] == match[4]:
        raise ReplyError("ERR the move is malformed")
    try:
        return Move(match[1], match[2], match[3], match[4], int(match[5]), parse_slots(match[6]))
    except ValueError as error:
        raise ReplyError(f"ERR {error}") from None


def parse_slots(text: str) -> frozenset[int]:
    """Read `0-99,200`. Raises ValueError."""
    ranges: list[tuple[int, int]] = []
    for part in text.split(","):
        match = re.fullmatch(_RANGE, part.strip(), re.ASCII)
        if match is None or not int(match[1]) <= int(match[2] or match[1]) < SLOTS:
            raise ValueError(f"{part[:40]!r} is not a slot or a range of slots in 0-{SLOTS - 1}")
        ranges.append((int(match[1]), int(match[2] or match[1])))
    slots: set[int] = set()
    # In order, so that ranges which overlap cost no more than those which do not.
    end = 0
    for first, last in sorted(ranges):
        slots.update(range(max(first, end), last + 1))
        end = max(end, last + 1)
    return frozenset(slots)


def ranges_of(slots: Iterable[int]) -> list[tuple[int, int]]:
    """The first and the last of each run of neighbours, in order."""
    ranges: list[tuple[int, int]] = []
    for slot in sorted(slots):
        if ranges and ranges[-1][1] == slot - 1:
            ranges[-1] = (ranges[-1][0], slot)
        else:
            ranges.append((slot, slot))
    return ranges


def format_slots(slots: Iterable[int]) -> str:
    return ",".join(str(a) if a == b else f"{a}-{b}" for a, b in ranges_of(slots))
