"""Tells a node what the Sentinels say, and gives or withdraws its leave to act as a primary."""

import asyncio

from respstore.core.hooks import Service
from respstore.engine import Engine
from respstore.server.cluster.neighbours import Neighbours
from respstore.server.cluster.peer import Address, Complaints
from respstore.server.cluster.relay import Relay
from respstore.server.cluster.sentinel_link import SentinelLink
from respstore.services.cluster.sentinel_reports import Report, lease_end_ms, newest
from respstore.services.cluster.servers import Member
from respstore.services.cluster.state import Cluster


class Membership(Service):
    """Make it once the data is loaded. With no Sentinels, someone else must name the servers."""

    def __init__(self, engine: Engine, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(engine.instance)
        self._engine = engine
        self._loop = loop
        self._cluster = engine.instance.service(Cluster)
        self._cluster.check_data()
        self._links: dict[Address, SentinelLink] = {}
        self._neighbours = Neighbours(engine, loop, self._renew_lease)
        self._relay = Relay(engine.instance, loop)
        self._shard_names = self._neighbours.shard_names()
        self._was_serving = False
        # The monotonic time at which the last lease ends or ended.
        self._lease_end_ms = 0
        self._complaints = Complaints(engine.instance, "this node's place in its shard")
        self._cluster.listeners.append(self._notice_new_shards)
        engine.instance.provide(Membership, self)
        self.configure()
        if not (self._links or self.instance.config.enable_test_commands):
            self._complaints.note("it has no cluster-sentinels, and serves no slot without them")

    def close(self) -> None:
        self._neighbours.close()
        self._relay.close()
        for link in self._links.values():
            link.close()

    def configure(self) -> None:
        addresses = self.instance.config.cluster_sentinels
        for address in sorted(self._links.keys() - set(addresses)):
            self._links.pop(address).close()
        for address in addresses:
            if address not in self._links:
                self._links[address] = SentinelLink(
                    self.instance, self._loop, address, self._neighbours.shard_names, self._hear
                )

    def tick(self) -> bool:
        if self._links:
            self._follow_lease()
        return False

    def _reports(self, shard: str) -> list[Report]:
        return [link.reports[shard] for link in self._links.values() if shard in link.reports]

    def _hear(self, shards: set[str]) -> None:
        cluster = self._cluster
        self._engine.begin()
        for name in sorted(shards):
            reports = self._reports(name)
            if reports:
                primary, replicas = newest(reports)
                if name == cluster.shard_name:
                    self._find_self([primary, *replicas])
                cluster.set_servers(name, primary, replicas, confirms=False)
        self._follow_lease()
        self._engine.finish()

    def _find_self(self, members: list[Member]) -> None:
        """Without `cluster-announce-ip`, this node is the one at an address that it has."""
        config = self.instance.config
        port = self._cluster.address()[1]
        listed = {member.host for member in members if member.port == port}
        hosts = [config.replica_announce_ip, config.cluster_announce_hostname]
        hosts += [link.local_host or "" for link in self._links.values()]
        # Every machine has the loopback address, so that one counts only if Sentinel is on it too.
        hosts += [each for each in config.bind if each in listed and not each.startswith("127.")]
        host = next(filter(None, [each for each in hosts if each in listed] + hosts), "")
        if host and self._cluster.seen_address != (host, 0):
            self._cluster.seen_address = (host, 0)
            self._cluster.changed()
        # Sentinel finds a new replica by itself, in a few seconds.
        if config.replicaof is None and not any(map(self._cluster.is_me, members)):
            host, port = self._cluster.address()
            self._complaints.note(
                f"Sentinel lists no server at {host} port {port}. If it has another address for "
                "this one, give that as cluster-announce-ip and cluster-announce-port"
            )

    def _renew_lease(self) -> None:
        if self._links:
            self._engine.begin()
            self._follow_lease()
            self._engine.finish()
            self._notice_new_shards()

    def _follow_lease(self) -> None:
        cluster = self._cluster
        reports = self._reports(cluster.shard_name)
        now_ms = self.instance.clock.monotonic_ms()
        left_ms = lease_end_ms(reports, cluster.address(), len(self._links)) - now_ms
        if not cluster.is_named() or self.instance.config.replicaof is not None:
            self._neighbours.fall_behind()
        elif left_ms > 0 and not self._neighbours.is_caught_up:
            self._neighbours.ask_soon()
        # While there was no lease, any one Sentinel may have begun a failover that the rest have
        # yet to hear of. So a new lease waits until each has been tried.
        is_informed = now_ms < self._lease_end_ms or all(
            link.tried_ms >= self._lease_end_ms for link in self._links.values()
        )
        has_leave = left_ms > 0 and is_informed and self._neighbours.is_caught_up
        self._lease_end_ms = now_ms + left_ms if has_leave else min(self._lease_end_ms, now_ms)
        cluster.confirm(self.instance.keyspace.now_ms + left_ms if has_leave else 0)
        if cluster.is_serving() != self._was_serving:
            self._was_serving = not self._was_serving
            cluster.changed()
            state = "Serving" if self._was_serving else "Not serving"
            self.instance.host.log("notice", f"{state} as the primary of {cluster.shard_name}")

    def _notice_new_shards(self) -> None:
        names = self._neighbours.shard_names()
        if names - self._shard_names:
            for link in self._links.values():
                link.ask_soon()
        self._shard_names = names
