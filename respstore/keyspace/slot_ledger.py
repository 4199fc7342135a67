"""Which shard of a cluster owns each hash slot, as this shard has recorded it.

The ledger is part of the data. It is journalled, saved and replicated in order with the writes, so
a server that has a shard's keys as of some moment also knows which slots the shard owned then.

Each entry has a version that only rises, so two ledgers merge by keeping the higher of each pair.
"""

from bisect import bisect_left
from collections.abc import Callable
from hashlib import sha1
from typing import Final, final

from respstore.base.errors import ReplyError, to_bytes, to_text
from respstore.base.numbers import format_int, to_int
from respstore.keyspace.durability import Durability
from respstore.keyspace.journal import LEDGER, OURS_ONLY, Journal

SLOTS: Final = 16384

# What this shard is doing with a slot. Unlike owner and version, it is never learned from another.
STABLE: Final = "stable"
# The slot's keys are at the peer, and its clients are sent there with ASK.
MIGRATING: Final = "migrating"
# The slot's keys have come from the peer, and are served to clients that have sent ASKING.
IMPORTING: Final = "importing"

_MOVE: Final = b"#move "
_MALFORMED: Final = "ERR the ledger of slots is malformed"


@final
class Claim:
    """One slot's entry. Slots share these objects, so none is ever changed."""

    def __init__(self, owner: str, version: int, state: str = STABLE, peer: str = "") -> None:
        """`peer` is the shard at the other end of a move."""
        self.owner = owner
        self.version = version
        self.state = state
        self.peer = peer

    def words(self) -> list[bytes]:
        version = format_int(self.version)
        return [to_bytes(self.owner), version, to_bytes(self.state), to_bytes(self.peer)]

    def equals(self, other: "Claim") -> bool:
        return self is other or (
            self.version == other.version
            and self.owner == other.owner
            and self.state == other.state
            and self.peer == other.peer
        )


UNCLAIMED: Final = Claim("", 0)

# Neighbouring slots with equal claims: the first, the last and the claim.
Run = tuple[int, int, Claim]


class SlotMap:
    """The entries alone, with no journal."""

    def __init__(self) -> None:
        # By slot. It is empty until the first entry, and so on a server that is in no cluster.
        self.claims: list[Claim] = []
        # By shard, a version that is odd while the shard is a member and even once it has left.
        self.memberships: dict[str, int] = {}
        # The move that this shard has a part in, as one line that only the mover reads.
        self.move = b""
        self._digest = b""
        self._runs: list[Run] = []

    def is_blank(self) -> bool:
        return not self.claims

    def is_member(self, shard: str) -> bool:
        return self.memberships.get(shard, 0) % 2 == 1

    def members(self) -> list[str]:
        return [shard for shard in sorted(self.memberships) if self.is_member(shard)]

    def runs(self) -> list[Run]:
        """All slots, in order. The list is shared, and must not be changed."""
        return self._runs

    def assign(self, first: int, last: int, claim: Claim) -> None:
        if not self.claims:
            self.claims = [UNCLAIMED] * SLOTS
            self._runs = [(0, SLOTS - 1, UNCLAIMED)]
        self._digest = b""
        self.claims[first : last + 1] = [claim] * (last + 1 - first)
        runs = self._runs
        start = bisect_left(runs, first, key=_last_of)
        end = bisect_left(runs, last, key=_last_of) + 1
        # The runs on either side are taken in too, because the new one may join them.
        pieces = runs[max(start - 1, 0) : start]
        pieces.append((runs[start][0], first - 1, runs[start][2]))
        pieces.append((first, last, claim))
        pieces.append((last + 1, runs[end - 1][1], runs[end - 1][2]))
        pieces += runs[end : end + 1]
        self._runs = runs[: max(start - 1, 0)] + _joined(pieces) + runs[end + 1 :]

    def set_membership(self, shard: str, version: int) -> None:
        self.memberships[shard] = version
        self._digest = b""

    def set_move(self, move: bytes) -> None:
        self.move = move
        self._digest = b""

    def set_member(self, shard: str, is_member: bool) -> None:
        if self.is_member(shard) != is_member:
            self.set_membership(shard, self.memberships.get(shard, 0) + 1)

    def encode(self) -> bytes:
        """A line for each shard and each run. No name or state may have a space in it."""
        memberships = sorted(self.memberships.items())
        lines = [_membership_line(shard, version) for shard, version in memberships]
        lines += [_run_line(first, last, claim) for first, last, claim in self.runs()]
        if self.move:
            lines.append(_MOVE + self.move)
        return b"\n".join(lines)

    def digest(self) -> bytes:
        """It is the same for equal maps, and cheap until the next change."""
        if not self._digest:
            self._digest = sha1(self.encode(), usedforsecurity=False).hexdigest().encode()
        return self._digest

    def load(self, encoded: bytes) -> None:
        """Take the entries in some or all of what `encode` gave, whatever their versions."""
        for line in encoded.splitlines():
            words = line.split(b" ")
            if line.startswith(_MOVE):
                self.set_move(line[len(_MOVE) :])
            elif len(words) == 2:
                self.set_membership(to_text(words[0]), to_int(words[1], _MALFORMED))
            elif len(words) == 6:
                first, last = to_int(words[0], _MALFORMED), to_int(words[1], _MALFORMED)
                if not 0 <= first <= last < SLOTS:
                    raise ReplyError(_MALFORMED)
                version = to_int(words[3], _MALFORMED)
                claim = Claim(to_text(words[2]), version, to_text(words[4]), to_text(words[5]))
                self.assign(first, last, claim)
            else:
                raise ReplyError(_MALFORMED)


@final
class SlotLedger(SlotMap):
    """Each change joins the journal's open unit. Outside a command, the caller ends that unit."""

    def __init__(self, journal: Journal, durability: Durability) -> None:
        super().__init__()
        self._journal = journal
        self._durability = durability
        # Called after each change, perhaps in the middle of a command.
        self.on_change: Callable[[], None] | None = None
        # During a move, whether a key is in a copy that clients are not served from.
        self.is_stray: Callable[[bytes], bool] | None = None

    def assign(self, first: int, last: int, claim: Claim) -> None:
        super().assign(first, last, claim)
        self._record(_run_line(first, last, claim))

    def set_membership(self, shard: str, version: int) -> None:
        super().set_membership(shard, version)
        self._record(_membership_line(shard, version))

    def set_move(self, move: bytes) -> None:
        super().set_move(move)
        self._record(_MOVE + move)
        # The mover waits for each step to reach the disks, and clients may be waiting with it.
        self._durability.urgent_batch = self._durability.open_batch()

    def forget(self) -> None:
        """All data is about to be replaced by a snapshot, which brings its own ledger."""
        self.claims = []
        self.memberships = {}
        self.move = self._digest = b""
        self._runs = []
        self._changed()

    def _record(self, line: bytes) -> None:
        self._journal.record(OURS_ONLY, [LEDGER, line])
        self._durability.wrote_everything()
        self._changed()

    def _changed(self) -> None:
        if self.on_change is not None:
            self.on_change()


def _last_of(run: Run) -> int:
    return run[1]


def _joined(pieces: list[Run]) -> list[Run]:
    runs: list[Run] = []
    for first, last, claim in pieces:
        if first > last:
            continue
        if runs and runs[-1][2].equals(claim):
            first = runs.pop()[0]
        runs.append((first, last, claim))
    return runs


def _membership_line(shard: str, version: int) -> bytes:
    return to_bytes(shard) + b" " + format_int(version)


def _run_line(first: int, last: int, claim: Claim) -> bytes:
    return b" ".join([format_int(first), format_int(last), *claim.words()])
