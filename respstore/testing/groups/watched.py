"""What a Sentinel group and a cluster have in common: shards, and sentinels that watch them."""

from functools import partial

from respstore.testing.clock import ServerClock
from respstore.testing.groups.members import Address, Group, Member, nth_port
from respstore.testing.groups.sentinel_commands import SENTINEL_TABLE
from respstore.testing.groups.sentinels import Watch, announce_failover
from respstore.testing.groups.shard import PATIENCE_SECONDS, Shard
from respstore.testing.runtime import EmbeddedRuntime


class WatchedGroup(Group):
    def __init__(self, seed: int | None, follow_time: bool, directives: dict[str, object]) -> None:
        super().__init__(seed, follow_time, directives)
        self.shards: list[Shard] = []
        self._sentinels: list[Member] = []

    @property
    def nodes(self) -> list[Member]:
        """Every primary and replica, each a `Server`. A failover does not change their order."""
        return [node for shard in self.shards for node in shard.nodes]

    def wait_for_replicas(self, timeout: float = PATIENCE_SECONDS) -> None:
        """Return once each replica that is up has all that its primary has written so far."""
        for shard in self.shards:
            shard.wait_for_replicas(timeout)

    def _start_sentinels(self, count: int, first_port: object, password: str | None) -> None:
        for number in range(count):
            directives = {
                "port": nth_port(first_port, number),
                "requirepass": password,
                "answer-as": self._directives.get("answer-as"),
            }
            sentinel = self._own(Member(ServerClock(), directives, self._make_sentinel))
            self._sentinels.append(sentinel.start())
        for shard in self.shards:
            shard.watchers.append(partial(announce_failover, self._sentinels))

    def _make_sentinel(self, runtime: EmbeddedRuntime) -> None:
        runtime.instance.table = SENTINEL_TABLE
        watch = runtime.instance.service(Watch)
        watch.shards, watch.sentinels = self.shards, self._sentinels

    def _sentinel_addresses(self) -> list[Address]:
        return [sentinel.address for sentinel in self._sentinels]


def check_count(name: str, count: int, least: int) -> None:
    if not isinstance(count, int) or count < least:
        raise ValueError(f"`{name}` is a whole number, {least} or more, not {count!r}")
