"""Issues the tokens of locks and fills, so that they rise and no two servers of a group share one.

A running server counts up by one. The journal holds a *ceiling*, a number that no token so far has
exceeded, and so the files and the replicas hold it too. What matters is where the count begins
after a start or a promotion, and that depends on the *origin* of the ceiling:

- A server that has never had a replica begins at the system clock, in microseconds. That is above
  its earlier tokens even if its files are old or gone.
- A primary with replicas may have been deposed while it was down. It must stay below its successor,
  so it begins at its ceiling, plus a slow drift with time that makes up for files that are old.
- A replica that takes over begins a long *lead* above both the ceiling and the clock. The deposed
  primary would need that many tokens to catch up. Two replicas that take over at once cannot agree
  on anything, so each adds a random number that keeps them apart.
- A backup of such a group may be older than several failovers, and begins several leads above.
- A shard that is given slots must count on from above the tokens of the shard that had them. It
  first records that number as a *reserve*, which only a replica that takes over has to exceed. It
  leaps there itself once all its replicas have the reserve, so that no failover can undercut it.

The sizes below allow some 10,000 failovers before a token passes 2**53, up to which the numbers of
JavaScript and Lua are exact.
"""

import os
from collections.abc import Callable
from typing import Final, final

from respstore.base.errors import ReplyError
from respstore.base.numbers import format_int, to_int
from respstore.keyspace.durability import Durability
from respstore.keyspace.journal import FENCE, OURS_ONLY, Journal

LEAD: Final = 400_000_000_000
_DRIFT_PER_SECOND: Final = 10_000
# A failover moves the count by less than two leads, so this covers eight of them.
_BACKUP_LEAD: Final = 16 * LEAD
# The shard that gave slots away goes on counting, and should not soon meet the one that took them.
_MOVE_GAP_DIVISOR: Final = 20
# Raising the ceiling costs a sync, and a restart skips what was left below it. So the room that
# each raise makes starts small, and grows with the number of tokens issued.
_LEAST_ROOM: Final = 100
_MOST_ROOM: Final = 1_000_000

_ALONE: Final = b"alone"
_PRIMARY: Final = b"primary"
_REPLICA: Final = b"replica"
_BACKUP: Final = b"backup"


@final
class Tokens:
    def __init__(
        self, journal: Journal, durability: Durability, system_seconds: Callable[[], float]
    ) -> None:
        self._journal = journal
        self._durability = durability
        # Not the clock that tests move: servers whose clocks are frozen alike must still differ.
        self.system_seconds = system_seconds
        # Likewise from the system, because a test may have seeded every other source alike.
        self.random_bytes: Callable[[int], bytes] = os.urandom
        self.ceiling = 0
        self._reserve = 0
        self._origin = _ALONE
        self._raised_at_ms = 0
        self._is_following = False
        # The newest token, or 0 until the count has begun.
        self._last = 0
        self._issued = 0
        self._has_leapt = False

    def issue(self) -> int:
        durability = self._durability
        needs_room = not self._last or self._last >= self.ceiling
        if durability.failure is not None and (needs_room or durability.is_in_doubt(FENCE)):
            raise ReplyError(
                f"OS:STORE_NOT_AVAILABLE tokens cannot be made durable: {durability.failure}"
            )
        if needs_room:
            self._count_from(self._last or self._beginning())
        elif durability.unsynced_batch:
            durability.saw(FENCE)
        self._last += 1
        self._issued += 1
        return self._last

    # The ceiling in files and in a primary's stream

    def encode(self) -> bytes:
        words = [format_int(self.ceiling), self._origin, format_int(self._raised_at_ms)]
        if self._reserve > self.ceiling:
            return b" ".join([*words, format_int(self._reserve)])
        return words[0] if self._origin == _ALONE else b" ".join(words)

    def load(self, encoded: bytes) -> None:
        """Take note of what `encode` gave in an earlier run or on another server."""
        words = encoded.split(b" ")
        if len(words) == 1:
            words += [_ALONE, b"0"]
        if len(words) not in (3, 4) or words[1] not in (_ALONE, _PRIMARY, _REPLICA, _BACKUP):
            raise ReplyError("ERR the ceiling of lock tokens is malformed")
        ceiling, raised_at_ms = to_int(words[0]), to_int(words[2])
        reserve = to_int(words[3]) if len(words) == 4 else 0
        has_new_reserve = reserve > self._reserve
        self._reserve = max(reserve, self._reserve)
        if ceiling > self.ceiling or (ceiling == self.ceiling and not self._last):
            self.ceiling, self._raised_at_ms = ceiling, raised_at_ms
            self._origin = _REPLICA if self._is_following else words[1]
            self._last = 0
        elif not has_new_reserve:
            return
        self._journal.record(OURS_ONLY, [FENCE, self.encode()])

    def came_from_backup(self) -> None:
        if self._origin != _ALONE:
            self._origin = _BACKUP

    def came_from_replica(self) -> bool:
        """Whether the data was last a replica's, and nothing has been issued from it since."""
        return self._origin == _REPLICA

    def take_leap(self) -> bool:
        """Whether the count has jumped since the last True, on a server that issues tokens.

        A start from an older snapshot would not make the same jump, so a server with no log saves.
        """
        has_leapt = self._has_leapt and self._issued > 0
        if has_leapt:
            self._has_leapt = False
        return has_leapt

    # Roles

    def set_following(self, is_following: bool) -> None:
        self._is_following = is_following
        if is_following:
            self._origin = _REPLICA
            self._last = 0

    def share(self, replica_ceiling: int) -> None:
        """A replica, which may one day take over, is joining this primary.

        Its ceiling is the higher one if it was a primary itself, or if this server has lost data.
        """
        if self._origin != _PRIMARY:
            self._last = self._beginning()
            self._origin = _PRIMARY
            self._count_from(self._last)
        if replica_ceiling > self.ceiling:
            self._count_from(max(replica_ceiling + self._random_gap(), self._beginning()))

    # Moves of slots between shards

    def high_water(self) -> int:
        """A number that no token of this server, or of a primary that it replaced, has exceeded."""
        return max(self.ceiling, self._last or self._beginning())

    def reserve_above(self, token: int) -> None:
        last = self.high_water()
        if token > max(last, self._reserve):
            self._reserve = token + (LEAD + self._random_gap()) // _MOVE_GAP_DIVISOR
        self._count_from(last)

    def use_reserve(self) -> None:
        if self._reserve > (self._last or self._beginning()):
            self._count_from(max(self._reserve, self.high_water()))

    def _beginning(self) -> int:
        now_us = int(self.system_seconds() * 1e6)
        if self._origin == _ALONE:
            return max(self.ceiling, now_us)
        elapsed_ms = max(now_us // 1000 - self._raised_at_ms, 0) if self._raised_at_ms else 0
        drifted = self.ceiling + elapsed_ms * _DRIFT_PER_SECOND // 1000
        if self._origin == _PRIMARY:
            return drifted
        lead = _BACKUP_LEAD if self._origin == _BACKUP else LEAD + self._random_gap()
        return max(drifted, now_us, self._reserve) + lead

    def _count_from(self, last: int) -> None:
        if self._origin != _ALONE and last > self.ceiling:
            self._has_leapt = True
        self._last = last
        self.ceiling = last + min(max(self._issued, _LEAST_ROOM), _MOST_ROOM)
        self._raised_at_ms = int(self.system_seconds() * 1000)
        if self._origin != _ALONE:
            self._origin = _PRIMARY
        self._journal.record(OURS_ONLY, [FENCE, self.encode()])
        # The ceiling counts as a key, so only replies with a token wait for it.
        if self._durability.strict:
            self._durability.wrote(FENCE)

    def _random_gap(self) -> int:
        return int.from_bytes(self.random_bytes(8), "little") % LEAD
