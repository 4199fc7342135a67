"""Stand-ins for Sentinel: servers that describe shards and announce their failovers."""

from respstore.core.hooks import Service
from respstore.core.instance import Instance
from respstore.testing.groups.members import Member
from respstore.testing.groups.shard import Shard


class Watch(Service):
    """What one sentinel watches, and with which others."""

    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self.shards: list[Shard] = []
        self.sentinels: list[Member] = []

    def quorum(self) -> int:
        return len(self.sentinels) // 2 + 1


def announce_failover(sentinels: list[Member], shard: Shard, former: Member) -> None:
    """Publish the events that clients and monitoring act on, in Sentinel's order and words."""
    old, new = ("{} {}".format(*node.address) for node in (former, shard.primary))
    as_primary = f"master {shard.name} {old}"

    def as_replica(node: Member, primary: str) -> str:
        host, port = node.address
        return f"slave {host}:{port} {host} {port} @ {shard.name} {primary}"

    events = [] if former.is_up() else [("+sdown", as_primary), ("+odown", as_primary)]
    events += [
        ("+new-epoch", str(shard.failovers)),
        ("+try-failover", as_primary),
        ("+selected-slave", as_replica(shard.primary, old)),
        ("+promoted-slave", as_replica(shard.primary, old)),
        ("+failover-end", as_primary),
        ("+switch-master", f"{shard.name} {old} {new}"),
        *[("+slave", as_replica(replica, new)) for replica in shard.replicas],
    ]
    for sentinel in filter(Member.is_up, sentinels):
        with sentinel.embedded.working() as instance:
            for channel, message in events:
                instance.keyspace.channels.publish(channel.encode(), message.encode())
