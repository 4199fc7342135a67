"""What Sentinels report of a shard, and what a node concludes from their reports.

A primary acts as one only under a *lease*. Each Sentinel that names it and sees it as healthy
vouches for it until the earliest moment at which that Sentinel could declare it down. The lease
lasts while a majority vouch, since no replica is promoted without a majority.
"""

import re

from respstore.base.errors import to_text
from respstore.services.cluster.servers import Member

Fields = dict[str, str]

# The names go into replies that are split at spaces, commas and line ends.
_HOST = re.compile(r"[\w.:%-]{1,255}", re.ASCII)
# Sentinel pings once a second. Below this, counting from the last reply would leave no lease.
_SHORTEST_SAFE_DOWN_AFTER_MS = 2000


class Report:
    """One Sentinel's account of one shard. Raises ValueError if that is malformed."""

    def __init__(self, master: object, named: object, replicas: object, asked_ms: int) -> None:
        """Takes the replies to SENTINEL MASTER, GET-MASTER-ADDR-BY-NAME and REPLICAS.

        `asked_ms` is the monotonic time just before they were asked for.
        """
        fields = _fields_in(master)
        flags = fields.get("flags", "").split(",")
        watched = _member(fields.get("ip", ""), fields.get("port", ""))
        address = _words_in(named)
        if len(address) != 2 or not isinstance(replicas, list):
            raise ValueError("its account of a shard is malformed")
        self.primary = _member(*address)
        self.epoch = int(fields.get("config-epoch", "0"))
        self.down_after_ms = int(fields.get("down-after-milliseconds", "30000"))
        others = [_replica(_fields_in(each)) for each in replicas]
        self.replicas = [each for each in others if each.address != self.primary.address]
        # The Sentinel that leads a failover names the new primary while it still watches the old.
        is_promoted = self.primary.address != watched.address
        self.is_deposing = "failover_in_progress" in flags and not is_promoted
        self.primary.is_up = is_promoted or "o_down" not in flags
        self.vouches_until_ms = 0
        if is_promoted or "s_down" not in flags:
            silent_ms = 0 if is_promoted else int(fields.get("last-ok-ping-reply", "0"))
            if self.down_after_ms < _SHORTEST_SAFE_DOWN_AFTER_MS:
                silent_ms = min(silent_ms, self.down_after_ms // 2)
            self.vouches_until_ms = asked_ms + self.down_after_ms - silent_ms


def newest(reports: list[Report]) -> tuple[Member, list[Member]]:
    """The primary and the replicas, according to the Sentinels that know of the latest failover."""
    leader = max(reports, key=lambda each: (each.epoch, not each.primary.is_up))
    replicas: dict[tuple[str, int], Member] = {}
    for report in reports:
        if report.epoch == leader.epoch:
            for replica in report.replicas:
                if replica.address not in replicas or replica.is_up:
                    replicas[replica.address] = replica
    replicas.pop(leader.primary.address, None)
    return leader.primary, [replicas[address] for address in sorted(replicas)]


def lease_end_ms(reports: list[Report], address: tuple[str, int], sentinel_count: int) -> int:
    """The monotonic time until which the server at this address may act as the primary, or 0."""
    if not reports or newest(reports)[0].address != address:
        return 0
    naming = [each for each in reports if each.primary.address == address]
    # Stopping as a failover begins lets the replicas catch up, so a planned one loses no write.
    if any(each.is_deposing for each in naming):
        return 0
    ends = sorted((each.vouches_until_ms for each in naming), reverse=True)
    majority = sentinel_count // 2 + 1
    return ends[majority - 1] if len(ends) >= majority else 0


def _words_in(reply: object) -> list[str]:
    if not isinstance(reply, list):
        raise ValueError("its account of a shard is malformed")
    return [to_text(word) if isinstance(word, bytes) else "" for word in reply]


def _fields_in(reply: object) -> Fields:
    words = _words_in(reply)
    return dict(zip(words[::2], words[1::2], strict=True))


def _member(host: str, port: str) -> Member:
    if not _HOST.fullmatch(host) or not 0 < int(port) < 65536:
        raise ValueError("it gave a malformed address")
    return Member(host, int(port))


def _replica(fields: Fields) -> Member:
    member = _member(fields.get("ip", ""), fields.get("port", ""))
    member.is_up = not {"s_down", "disconnected"} & set(fields.get("flags", "").split(","))
    member.offset = int(fields.get("slave-repl-offset", "0"))
    return member
