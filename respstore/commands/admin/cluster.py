"""CLUSTER, for a cluster of one node. See `respstore.services.cluster.slots`."""

from typing import Final

from respstore.base.errors import ReplyError, to_bytes, to_text
from respstore.base.numbers import to_int
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import (
    ADMIN,
    ANY_TIME,
    FAST,
    NO_ASYNC_LOADING,
    NO_SCRIPT,
    WHILE_STALE,
)
from respstore.core.spec.tips import VARIES
from respstore.resp.replies import OK, Reply, Verbatim
from respstore.services.cluster.slots import SLOTS, Cluster, key_slot

cluster = Family("cluster", since="3.0")
cluster.services.append(Cluster)
cluster.container("CLUSTER", "Describe the cluster, which has this one node.")

_BUS_PORT_OFFSET: Final = 10000
_RESHAPES: Final = ADMIN | WHILE_STALE | NO_ASYNC_LOADING


def _node(session: Session) -> Cluster:
    if not session.instance.config.cluster_enabled:
        raise ReplyError("ERR This instance has cluster support disabled")
    return session.instance.service(Cluster)


def _address(session: Session) -> tuple[str, int]:
    """What the settings announce, or else the address by which this client came."""
    config = session.instance.config
    host, _, port = session.local_address.rpartition(":")
    if port in ("", "0"):
        host, port = "127.0.0.1", str(config.port)
    is_tls = int(port) == config.tls_port
    announced_port = config.cluster_announce_tls_port if is_tls else config.cluster_announce_port
    return config.cluster_announce_ip or host.strip("[]"), announced_port or int(port)


def _endpoint(session: Session) -> str | None:
    config = session.instance.config
    return {
        "ip": _address(session)[0],
        "hostname": config.cluster_announce_hostname or "?",
    }.get(config.cluster_preferred_endpoint_type)


def _about_node(session: Session, node_id: bytes, reply: Reply) -> Reply:
    name = to_text(node_id)
    return reply if name == _node(session).node_id else ReplyError(f"ERR Unknown node {name}")


@cluster.command("CLUSTER|INFO", WHILE_STALE, "Report the cluster's state.", tips=VARIES)
def info(session: Session) -> Reply:
    _node(session)
    fields = {
        "cluster_state": "ok",
        "cluster_slots_assigned": SLOTS,
        "cluster_slots_ok": SLOTS,
        "cluster_slots_pfail": 0,
        "cluster_slots_fail": 0,
        "cluster_known_nodes": 1,
        "cluster_size": 1,
        "cluster_current_epoch": 0,
        "cluster_my_epoch": 0,
        "cluster_stats_messages_sent": 0,
        "cluster_stats_messages_received": 0,
        "total_cluster_links_buffer_limit_exceeded": 0,
    }
    return Verbatim("".join(f"{name}:{value}\r\n" for name, value in fields.items()).encode())


@cluster.command("CLUSTER|NODES", WHILE_STALE, "Describe each node in a line.", tips=VARIES)
def nodes(session: Session) -> Reply:
    node_id = _node(session).node_id
    host, port = _address(session)
    hostname = session.instance.config.cluster_announce_hostname
    address = f"{host}:{port}@{port + _BUS_PORT_OFFSET}{hostname and ','}{hostname}"
    line = f"{node_id} {address} myself,master - 0 0 0 connected 0-{SLOTS - 1}\n"
    return Verbatim(to_bytes(line))


@cluster.command("CLUSTER|SLOTS", ANY_TIME, "List slot ranges with their nodes.", tips=VARIES)
def slots(session: Session) -> Reply:
    node_id = _node(session).node_id
    config = session.instance.config
    host, port = _address(session)
    other_names = {
        kind: name
        for kind, name in (("ip", host), ("hostname", config.cluster_announce_hostname))
        if name and kind != config.cluster_preferred_endpoint_type
    }
    return [[0, SLOTS - 1, [_endpoint(session), port, node_id, other_names]]]


@cluster.command(
    "CLUSTER|SHARDS", ANY_TIME, "List shards with their nodes.", since="7.0", tips=VARIES
)
def shards(session: Session) -> Reply:
    config = session.instance.config
    host, port = _address(session)
    node: dict[str, Reply] = {"id": _node(session).node_id}
    node["tls-port" if port in (config.tls_port, config.cluster_announce_tls_port) else "port"] = (
        port
    )
    node |= {"ip": host, "endpoint": _endpoint(session) or ""}
    if config.cluster_announce_hostname:
        node["hostname"] = config.cluster_announce_hostname
    node |= {"role": "master", "replication-offset": 0, "health": "online"}
    return [{"slots": [0, SLOTS - 1], "nodes": [node]}]


@cluster.command("CLUSTER|MYID", WHILE_STALE, "Get this node's id.")
def my_id(session: Session) -> Reply:
    return _node(session).node_id


@cluster.command(
    "CLUSTER|MYSHARDID", WHILE_STALE, "Get this node's shard's id.", since="7.2", tips=VARIES
)
def my_shard_id(session: Session) -> Reply:
    return _node(session).shard_id


@cluster.command(
    "CLUSTER|LINKS", WHILE_STALE, "List the links to other nodes.", since="7.0", tips=VARIES
)
def links(session: Session) -> Reply:
    _node(session)
    return []


@cluster.command(
    "CLUSTER|REPLICAS node-id", ADMIN | WHILE_STALE, "List replicas.", since="5.0", tips=VARIES
)
@cluster.command("CLUSTER|SLAVES node-id", ADMIN | WHILE_STALE, "As REPLICAS.", tips=VARIES)
def replicas(session: Session, node_id: bytes) -> Reply:
    return _about_node(session, node_id, [])


@cluster.command(
    "CLUSTER|COUNT-FAILURE-REPORTS node-id",
    ADMIN | WHILE_STALE,
    "Count the nodes that think this one has failed.",
    tips=VARIES,
)
def count_failure_reports(session: Session, node_id: bytes) -> Reply:
    return _about_node(session, node_id, 0)


@cluster.command("CLUSTER|KEYSLOT name", WHILE_STALE, "Get the slot of a key.")
def keyslot(session: Session, key: bytes) -> Reply:
    _node(session)
    return key_slot(key)


@cluster.command(
    "CLUSTER|COUNTKEYSINSLOT slot:int",
    WHILE_STALE,
    "Count the keys in a slot.",
    stores=lambda db, args: [db.acl_name()],
)
def count_keys_in_slot(session: Session, slot_word: bytes) -> Reply:
    index = _node(session).index
    slot = to_int(slot_word)
    if not 0 <= slot < SLOTS:
        raise ReplyError("ERR Invalid slot")
    return len(index.keys_in(session.db, slot))


@cluster.command(
    "CLUSTER|GETKEYSINSLOT slot:int count:int",
    WHILE_STALE,
    "List keys in a slot.",
    tips=VARIES,
    stores=lambda db, args: [db.acl_name()],
)
def get_keys_in_slot(session: Session, slot_word: bytes, count_word: bytes) -> Reply:
    index = _node(session).index
    slot, count = to_int(slot_word), to_int(count_word)
    if not 0 <= slot < SLOTS or count < 0:
        raise ReplyError("ERR Invalid slot or number of keys")
    return index.keys_in(session.db, slot)[:count]


def _keep_shape(session: Session, *arguments: object) -> Reply:
    _node(session)
    raise ReplyError("ERR this is a cluster of one node, and its shape cannot be changed")


for _usage in (
    "ADDSLOTS slot:int...",
    "ADDSLOTSRANGE (start-slot:int end-slot:int)...",
    "DELSLOTS slot:int...",
    "DELSLOTSRANGE (start-slot:int end-slot:int)...",
    "FAILOVER [FORCE|TAKEOVER]",
    "FLUSHSLOTS",
    "FORGET node-id",
    "MEET ip port:int [bus-port:int]",
    "REPLICATE node-id",
    "SAVECONFIG",
    "SET-CONFIG-EPOCH epoch:int",
    "SETSLOT slot:int action [node-id]",
):
    _since = "7.0" if "SLOTSRANGE" in _usage else ""
    cluster.command(f"CLUSTER|{_usage}", _RESHAPES, "Not supported.", since=_since)(_keep_shape)
cluster.command("CLUSTER|BUMPEPOCH", _RESHAPES, "Not supported.", tips=VARIES)(_keep_shape)
cluster.command("CLUSTER|RESET [HARD|SOFT]", ADMIN | NO_SCRIPT | WHILE_STALE, "Not supported.")(
    _keep_shape
)


@cluster.command("ASKING", FAST, "Follow an ASK redirection.", categories="connection")
@cluster.command("READONLY", ANY_TIME | FAST, "Allow reads on replicas.", categories="connection")
@cluster.command("READWRITE", ANY_TIME | FAST, "Undo READONLY.", categories="connection")
def choose_routing(session: Session) -> Reply:
    # The one node is the primary of every slot, so all three leave routing as it is.
    _node(session)
    return OK
