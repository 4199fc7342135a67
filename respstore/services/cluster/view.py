"""The cluster as one node describes it to one client, in the shapes of CLUSTER's replies."""

from respstore.keyspace.slot_ledger import IMPORTING, SLOTS
from respstore.resp.replies import Reply
from respstore.services.cluster.servers import Member, Shard, id_of
from respstore.services.cluster.state import Cluster
from respstore.services.replication.state import Replication

# There is no bus between nodes, but clients expect a port for one.
_BUS_PORT_OFFSET = 10000


class View:
    def __init__(self, cluster: Cluster, local_address: str) -> None:
        """`local_address` is the one by which the client came."""
        self._cluster = cluster
        self._config = cluster.instance.config
        if cluster.is_alone:
            self.me = Member(*self._address_alone(local_address))
            self.me.id = cluster.my_id()
            self.shards = [Shard(cluster.shard_name, self.me, [])]
        else:
            self.shards = cluster.shards()
            members = [member for shard in self.shards for member in shard.members()]
            self.me = next(member for member in members if cluster.is_me(member))
        self._by_name = {shard.name: shard for shard in self.shards}
        self._runs = cluster.slot_map().runs()
        # Each shard's slots as ranges, and the highest version among them.
        self.ranges: dict[str, list[tuple[int, int]]] = {name: [] for name in self._by_name}
        self._epochs = dict.fromkeys(self._by_name, 0)
        for first, last, claim in self._runs:
            ranges = self.ranges.get(claim.owner)
            if ranges is not None:
                joins = bool(ranges) and ranges[-1][1] == first - 1
                ranges.append((ranges.pop()[0] if joins else first, last))
                if not cluster.is_alone:
                    self._epochs[claim.owner] = max(self._epochs[claim.owner], claim.version)

    def is_served(self, shard: Shard) -> bool:
        if shard.primary is self.me:
            return self._cluster.is_serving()
        return shard.primary is not None and shard.primary.is_up

    def summary(self) -> dict[str, object]:
        """CLUSTER INFO."""
        sizes = {
            name: sum(last + 1 - first for first, last in ranges)
            for name, ranges in self.ranges.items()
        }
        assigned = sum(sizes.values())
        served = sum(sizes[shard.name] for shard in self.shards if self.is_served(shard))
        return {
            "cluster_state": "ok" if served == SLOTS else "fail",
            "cluster_slots_assigned": assigned,
            "cluster_slots_ok": served,
            "cluster_slots_pfail": 0,
            "cluster_slots_fail": assigned - served,
            "cluster_known_nodes": sum(len(shard.members()) for shard in self.shards),
            "cluster_size": sum(size > 0 for size in sizes.values()),
            "cluster_current_epoch": max(self._epochs.values()),
            "cluster_my_epoch": self._epochs[self._cluster.shard_name],
            "cluster_stats_messages_sent": 0,
            "cluster_stats_messages_received": 0,
            "total_cluster_links_buffer_limit_exceeded": 0,
        }

    def line(self, shard: Shard, member: Member) -> str:
        """A line of CLUSTER NODES."""
        hostname = self._hostname(member)
        bus_port = member.port + _BUS_PORT_OFFSET
        is_primary = member is shard.primary
        is_me = member.id == self.me.id
        is_up = member.is_up or is_me
        flags = ["myself"] * is_me + ["master" if is_primary else "slave"]
        words = [
            member.id,
            f"{member.host}:{member.port}@{bus_port}{hostname and ','}{hostname}",
            ",".join(flags if is_up else [*flags, "fail"]),
            "-" if is_primary or shard.primary is None else shard.primary.id,
            f"0 0 {self._epochs[shard.name]}",
            "connected" if is_up else "disconnected",
        ]
        if is_primary:
            ranges = self.ranges[shard.name]
            words += [f"{first}-{last}" if first < last else f"{first}" for first, last in ranges]
            if is_me:
                words += self._open_moves()
        return " ".join(words)

    def by_slot(self) -> Reply:
        """CLUSTER SLOTS."""
        entries: list[tuple[int, Reply]] = []
        for shard in self.shards:
            if shard.primary is not None:
                members = [shard.primary, *(each for each in shard.replicas if each.is_up)]
                nodes = [self._slots_node(member) for member in members]
                entries += [(run[0], [*run, *nodes]) for run in self.ranges[shard.name]]
        return [entry for _, entry in sorted(entries, key=lambda pair: pair[0])]

    def by_shard(self) -> Reply:
        """CLUSTER SHARDS."""
        return [
            {
                "slots": [slot for run in self.ranges[shard.name] for slot in run],
                "nodes": [self._shards_node(shard, member) for member in shard.members()],
            }
            for shard in self.shards
            if shard.members()
        ]

    def _open_moves(self) -> list[str]:
        marks = []
        for first, last, claim in self._runs:
            if claim.peer:
                peer = self._cluster.shard(claim.peer).primary
                peer_id = id_of(claim.peer) if peer is None else peer.id
                arrow = "<" if claim.state == IMPORTING else ">"
                marks += [f"[{slot}-{arrow}-{peer_id}]" for slot in range(first, last + 1)]
        return marks

    def _slots_node(self, member: Member) -> Reply:
        other_names = {
            kind: name
            for kind, name in (("ip", member.host), ("hostname", self._hostname(member)))
            if name and kind != self._config.cluster_preferred_endpoint_type
        }
        return [self._endpoint(member), member.port, member.id, other_names]

    def _shards_node(self, shard: Shard, member: Member) -> Reply:
        config = self._config
        is_tls = config.tls_cluster
        if self._cluster.is_alone:
            is_tls = member.port in (config.tls_port, config.cluster_announce_tls_port)
        node: dict[str, Reply] = {"id": member.id, "tls-port" if is_tls else "port": member.port}
        node |= {"ip": member.host, "endpoint": self._endpoint(member) or ""}
        if self._hostname(member):
            node["hostname"] = self._hostname(member)
        is_me = member is self.me
        offset = self._cluster.instance.service(Replication).offset() if is_me else member.offset
        return node | {
            "role": "master" if member is shard.primary else "replica",
            "replication-offset": offset,
            "health": "online" if member.is_up or is_me else "fail",
        }

    def _hostname(self, member: Member) -> str:
        return self._config.cluster_announce_hostname if self._cluster.is_alone else ""

    def _endpoint(self, member: Member) -> str | None:
        # Among several nodes, each goes by the one name that Sentinel has for it.
        hostname = (self._hostname(member) or "?") if self._cluster.is_alone else member.host
        kind = self._config.cluster_preferred_endpoint_type
        return {"ip": member.host, "hostname": hostname}.get(kind)

    def _address_alone(self, local_address: str) -> tuple[str, int]:
        """What the settings announce, or else the address by which the client came."""
        config = self._config
        host, _, port = local_address.rpartition(":")
        if port in ("", "0"):
            host, port = "127.0.0.1", str(config.port)
        is_tls = int(port) == config.tls_port
        announced = config.cluster_announce_tls_port if is_tls else config.cluster_announce_port
        return config.cluster_announce_ip or host.strip("[]"), announced or int(port)
