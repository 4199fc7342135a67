"""CLUSTER, and the commands with which a client steers routing. See `services/cluster/`."""

from functools import partial
from typing import Final

from respstore.base.errors import SYNTAX, ReplyError, to_bytes, to_text
from respstore.base.numbers import to_int, to_int_between
from respstore.base.releases import Since
from respstore.commands.arguments.options import OptionCursor
from respstore.commands.arguments.subcommands import optional_word
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import (
    ADMIN,
    ANY_TIME,
    FAST,
    GREETING,
    HANDSHAKE,
    NO_ASYNC_LOADING,
    NO_SCRIPT,
    SKIP_MONITOR,
    WHILE_STALE,
)
from respstore.core.spec.tips import VARIES
from respstore.keyspace.slot_ledger import SLOTS
from respstore.resp.replies import OK, Reply, Verbatim
from respstore.services.cluster.routing import Routing
from respstore.services.cluster.slots import key_slot, to_slot
from respstore.services.cluster.state import NOT_A_CLUSTER, Cluster
from respstore.services.cluster.view import View

cluster = Family("cluster", since="3.0")
cluster.services.append(Routing)
cluster.container("CLUSTER", "Describe the cluster.")

_KEYSLOT_ANYWHERE: Final = Since("valkey-9.1")
_READONLY_ANYWHERE: Final = Since("valkey-8.0")
_USUAL_LIMIT: Final = 16
_RESHAPES: Final = ADMIN | WHILE_STALE | NO_ASYNC_LOADING


def _node(session: Session) -> Cluster:
    if not session.instance.config.cluster_enabled:
        raise ReplyError(NOT_A_CLUSTER)
    return session.instance.service(Cluster)


def _view(session: Session) -> View:
    return View(_node(session), session.local_address)


def _unknown(node_id: bytes) -> ReplyError:
    return ReplyError(f"ERR Unknown node {to_text(node_id)}")


@cluster.command("CLUSTER|INFO", WHILE_STALE, "Report the cluster's state.", tips=VARIES)
def info(session: Session) -> Reply:
    fields = _view(session).summary()
    return Verbatim("".join(f"{name}:{value}\r\n" for name, value in fields.items()).encode())


@cluster.command("CLUSTER|NODES", WHILE_STALE, "Describe each node in a line.", tips=VARIES)
def nodes(session: Session) -> Reply:
    view = _view(session)
    lines = [view.line(shard, member) for shard in view.shards for member in shard.members()]
    return Verbatim(to_bytes("".join(f"{line}\n" for line in lines)))


@cluster.command("CLUSTER|SLOTS", ANY_TIME, "List slot ranges with their nodes.", tips=VARIES)
def slots(session: Session) -> Reply:
    return _view(session).by_slot()


@cluster.command(
    "CLUSTER|SHARDS", ANY_TIME, "List shards with their nodes.", since="7.0", tips=VARIES
)
def shards(session: Session) -> Reply:
    return _view(session).by_shard()


@cluster.command("CLUSTER|MYID", WHILE_STALE, "Get this node's id.")
def my_id(session: Session) -> Reply:
    return _node(session).my_id()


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
    found = _node(session).find(to_text(node_id))
    if found is None:
        return _unknown(node_id)
    shard, member = found
    if member is not shard.primary:
        raise ReplyError("ERR The specified node is not a master")
    view = _view(session)
    return [view.line(shard, replica) for replica in shard.replicas]


@cluster.command(
    "CLUSTER|COUNT-FAILURE-REPORTS node-id",
    ADMIN | WHILE_STALE,
    "Give 1 for a node that is reported as down, else 0.",
    tips=VARIES,
)
def count_failure_reports(session: Session, node_id: bytes) -> Reply:
    found = _node(session).find(to_text(node_id))
    return _unknown(node_id) if found is None else int(not found[1].is_up)


@cluster.command(
    "CLUSTER|LEDGER [digest]",
    ADMIN | WHILE_STALE | SKIP_MONITOR | HANDSHAKE | GREETING,
    "For other nodes: give each slot's owner and version, or nil if they have this digest.",
    tips=VARIES,
)
def ledger(session: Session, words: list[bytes]) -> Reply:
    slot_map = _node(session).slot_map()
    # Nobody may learn of an entry that a crash could take back.
    session.db.keyspace.durability.saw_everything()
    return None if optional_word(session, words) == slot_map.digest() else slot_map.encode()


@cluster.command(
    "CLUSTER|RELAY channel message",
    ADMIN | ANY_TIME | FAST | HANDSHAKE | GREETING,
    "For other nodes: give a message to this node's listeners only.",
    channels=slice(2, 3),
)
def relay(session: Session, channel: bytes, message: bytes) -> int:
    _node(session)
    return session.db.keyspace.channels.publish(channel, message)


@cluster.command("CLUSTER|KEYSLOT name", WHILE_STALE, "Get the slot of a key.")
def keyslot(session: Session, key: bytes) -> Reply:
    if not session.has(_KEYSLOT_ANYWHERE):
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


@cluster.command(
    "CLUSTER|SLOT-STATS (SLOTSRANGE start-slot:int end-slot:int|"
    "ORDERBY metric [LIMIT limit:int] [ASC|DESC])",
    ANY_TIME,
    "Count the keys in each of this shard's slots, with the entries of the stores there.",
    since="8.2 valkey-8.0",
    arity=-4,
    tips="nondeterministic_output request_policy:all_shards",
)
def slot_stats(session: Session, words: list[bytes]) -> Reply:
    node = _node(session)
    counts = node.index.counts(session.db.keyspace)
    claims = node.slot_map().claims
    owned = [slot for slot in range(SLOTS) if claims[slot].owner == node.shard_name]
    options = OptionCursor(words)
    if len(words) == 3 and options.accept(b"SLOTSRANGE", 2):
        first, last = to_slot(words[1]), to_slot(words[2])
        if first > last:
            raise ReplyError(
                f"ERR Start slot number {first} is greater than end slot number {last}"
            )
        chosen = [slot for slot in owned if first <= slot <= last]
    elif options.accept(b"ORDERBY", 1):
        if options.word().upper() != b"KEY-COUNT":
            raise ReplyError("ERR Unrecognized sort metric for ORDERBY.")
        limit, sign = _read_order(options)
        chosen = sorted(owned, key=lambda slot: sign * counts[slot])[:limit]
    else:
        raise ReplyError(SYNTAX)
    return [[slot, {"key-count": counts[slot]}] for slot in chosen]


def _read_order(options: OptionCursor) -> tuple[int, int]:
    """How many slots are wanted, and 1 for ascending order or -1 for descending."""
    limit, sign = _USUAL_LIMIT, -1
    while options.more():
        if options.accept(b"LIMIT", 1):
            error = f"ERR Limit has to lie in between 1 and {SLOTS} (maximum number of slots)."
            limit = to_int_between(options.word(), 1, SLOTS, error)
        elif options.accept(b"ASC"):
            sign = 1
        elif options.accept(b"DESC"):
            sign = -1
        else:
            raise ReplyError(SYNTAX)
    return limit, sign


def _refuse(advice: str, session: Session, *arguments: object) -> Reply:
    node = _node(session)
    if node.is_alone:
        raise ReplyError("ERR this is a cluster of one node, and its shape cannot be changed")
    raise ReplyError(f"ERR not supported here: {advice.format(shard=node.shard_name)}")


def _declare_unsupported(
    usage: str, advice: str, since: str = "", flags: int = _RESHAPES, tips: str = ""
) -> None:
    declare = cluster.command(f"CLUSTER|{usage}", flags, "Not supported.", since=since, tips=tips)
    declare(partial(_refuse, advice))


_BY_MOVES = "every slot has an owner, and `respstore cluster move` gives it another"
_BY_SENTINEL = "a shard's servers are those that Sentinel knows"
_SWEPT = "a move removes the keys that it leaves behind, and DEL removes others"
_BY_VERSIONS = "each slot has a version, which only a move raises"

_declare_unsupported("ADDSLOTS slot:int...", _BY_MOVES)
_declare_unsupported("ADDSLOTSRANGE (start-slot:int end-slot:int)...", _BY_MOVES, "7.0")
_declare_unsupported("DELSLOTS slot:int...", _BY_MOVES)
_declare_unsupported("DELSLOTSRANGE (start-slot:int end-slot:int)...", _BY_MOVES, "7.0")
_declare_unsupported("FLUSHSLOTS", _BY_MOVES)
_declare_unsupported("SETSLOT slot:int action [node-id]", _BY_MOVES)
_declare_unsupported("MIGRATION action argument...", _BY_MOVES, "8.4")
_declare_unsupported("MIGRATESLOTS argument...", _BY_MOVES, "valkey-9.0")
_declare_unsupported("CANCELSLOTMIGRATIONS", _BY_MOVES, "valkey-9.0")
_declare_unsupported("GETSLOTMIGRATIONS", _BY_MOVES, "valkey-9.0")
_declare_unsupported("FLUSHSLOT slot:int [ASYNC|SYNC]", _SWEPT, "valkey-9.0")
_declare_unsupported("SYNCSLOTS argument...", _BY_MOVES, "8.4 valkey-9.0")
_declare_unsupported("FAILOVER [FORCE|TAKEOVER]", "send `SENTINEL FAILOVER {shard}` to a Sentinel")
_declare_unsupported("REPLICATE node-id", f"{_BY_SENTINEL}. Use REPLICAOF")
_declare_unsupported("FORGET node-id", f"{_BY_SENTINEL}. Use `SENTINEL RESET` there")
_declare_unsupported("MEET ip port:int [bus-port:int]", "use `respstore cluster add-shard`")
_declare_unsupported(
    "RESET [HARD|SOFT]", "use `respstore cluster drain`", flags=ADMIN | NO_SCRIPT | WHILE_STALE
)
_declare_unsupported("SAVECONFIG", "the slots' owners are logged and saved with the data")
_declare_unsupported("SET-CONFIG-EPOCH epoch:int", _BY_VERSIONS)
_declare_unsupported("BUMPEPOCH", _BY_VERSIONS, tips=VARIES)


cluster.command(
    "TRIMSLOTS RANGES count:int (start-slot:int end-slot:int)...",
    ADMIN,
    "Not supported.",
    since="8.4",
)(partial(_refuse, _SWEPT))


def _routing(session: Session) -> Routing:
    _node(session)
    return session.instance.service(Routing)


def _replica_readers(session: Session) -> set[Session]:
    """Valkey has READONLY outside a cluster too, for clients that a replica would redirect."""
    if not session.has(_READONLY_ANYWHERE):
        _node(session)
    return session.instance.service(Routing).replica_readers


@cluster.command("ASKING", FAST, "Follow an ASK redirection.", categories="connection")
def asking(session: Session) -> Reply:
    _routing(session).asking.add(session)
    return OK


@cluster.command("READONLY", ANY_TIME | FAST, "Allow reads on replicas.", categories="connection")
def readonly(session: Session) -> Reply:
    _replica_readers(session).add(session)
    return OK


@cluster.command("READWRITE", ANY_TIME | FAST, "Undo READONLY.", categories="connection")
def readwrite(session: Session) -> Reply:
    _replica_readers(session).discard(session)
    return OK
