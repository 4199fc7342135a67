"""REPLICAOF, FAILOVER, WAIT, and the commands that a replica sends its primary."""

import re
from typing import Final

from respstore.base.errors import SYNTAX, ReplyError, to_bytes, to_text
from respstore.base.numbers import (
    format_int,
    parse_int,
    to_count,
    to_int,
    to_int_between,
    to_wait_ms,
)
from respstore.commands.arguments.options import OptionCursor
from respstore.core.session import NORMAL, PRIMARY, Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import (
    ADMIN,
    ALL_STORES,
    ANY_TIME,
    BETWEEN_SERVERS,
    BLOCKS,
    FAST,
    FOLLOWS_PRIMARY,
    NO_ASYNC_LOADING,
    NO_MULTI,
    NO_SCRIPT,
    ONCE_NO_SCRIPT,
    OWNS_CONNECTION,
    WHILE_BUSY,
    WHILE_STALE,
)
from respstore.keyspace.waiters import Result
from respstore.resp.replies import NO_REPLY, OK, Reply, Status
from respstore.services.replication.confirmations import Confirmations, ConfirmationWait
from respstore.services.replication.state import (
    LINKED,
    NO_FAILOVER,
    ONLINE,
    STORES_CAPABILITY,
    HostAndPort,
    Replica,
    Replication,
)

roles: Final = Family("server", since="1.0")
roles.services.append(Replication)
waits: Final = Family("generic", since="3.0")

_SETS_ROLE: Final = ADMIN | NO_SCRIPT | WHILE_STALE
_SYNCS: Final = ADMIN | NO_SCRIPT | NO_ASYNC_LOADING | NO_MULTI | OWNS_CONNECTION | BETWEEN_SERVERS
_WAIT_CATEGORIES: Final = "connection -keyspace"
_WAIT_TIPS: Final = "request_policy:all_shards response_policy:agg_min"
_LONGEST_HOST_BYTES: Final = 255
_KNOWN_CAPABILITIES: Final = (b"eof", b"psync2", STORES_CAPABILITY)
# This leaves room below 2**63 for all the tokens that follow.
_HIGHEST_TOKEN_CEILING: Final = 1 << 62
_LACKS_STORES: Final = (
    "ERR FAILOVER needs a replica that holds the named stores, as Redis does not."
)
_HOST_PATTERN: Final = rb"[\w.:%-]+"


# Roles


@roles.command(
    "REPLICAOF host port",
    _SETS_ROLE | NO_ASYNC_LOADING | ALL_STORES | FOLLOWS_PRIMARY,
    "Follow a primary or, with NO ONE, stop.",
    since="5.0",
)
@roles.command(
    "SLAVEOF host port",
    _SETS_ROLE | NO_ASYNC_LOADING | ALL_STORES | FOLLOWS_PRIMARY,
    "As REPLICAOF.",
)
def replicaof(session: Session, host: bytes, port: bytes) -> Reply:
    config = session.instance.config
    # The servers of a shard take this command, because it is how Sentinel gives them their roles.
    if config.cluster_enabled and not config.cluster_shard:
        raise ReplyError("ERR REPLICAOF not allowed in cluster mode.")
    replication = session.instance.service(Replication)
    if replication.failover_state != NO_FAILOVER:
        raise ReplyError("ERR REPLICAOF not allowed while failing over.")
    if (host.upper(), port.upper()) == (b"NO", b"ONE"):
        if replication.is_replica():
            replication.set_primary(None)
        return OK
    if session in replication.replicas:
        raise ReplyError("ERR Command is not valid when client is a replica.")
    address = to_text(host), to_int_between(port, 0, 65535, "ERR Invalid master port")
    present = session.instance.config.replicaof
    if present is not None and _is_same(present, address):
        if replication.link.is_stopped:
            replication.links().forget_history()
            return OK
        return Status("OK Already connected to specified master")
    replication.set_primary(address)
    return OK


@roles.command(
    "ROLE",
    NO_SCRIPT | ANY_TIME | FAST,
    "Say whether this is a primary or a replica, and how far it is.",
    since="2.8.12",
    categories="admin dangerous",
)
def role(session: Session) -> Reply:
    replication = session.instance.service(Replication)
    primary = session.instance.config.replicaof
    if primary is not None:
        state = replication.link.state
        offset = replication.offset() if state == LINKED else -1
        return [b"slave", to_bytes(primary[0]), primary[1], state.encode(), offset]
    replicas = [
        [to_bytes(each.host), format_int(each.port), format_int(max(each.applied_offset, 0))]
        for each in replication.online_replicas()
    ]
    return [b"master", replication.offset(), replicas]


@roles.command(
    "FAILOVER [TO host port:int [FORCE]] [ABORT] [TIMEOUT milliseconds:int]",
    _SETS_ROLE | ALL_STORES,
    "Swap roles with a replica, losing no write.",
    since="6.2",
)
def failover(session: Session, words: list[bytes]) -> Reply:
    if session.instance.config.cluster_enabled:
        raise ReplyError(
            "ERR FAILOVER not allowed in cluster mode. Use CLUSTER FAILOVER command instead."
        )
    replication = session.instance.service(Replication)
    if [word.upper() for word in words] == [b"ABORT"]:
        if replication.failover_state == NO_FAILOVER:
            return ReplyError("ERR No failover in progress.")
        replication.links().abort_failover("a client asked for that")
        return OK
    target, timeout_ms, force = _read_failover(words)
    if replication.failover_state != NO_FAILOVER:
        raise ReplyError("ERR FAILOVER already in progress.")
    if replication.is_replica():
        raise ReplyError("ERR FAILOVER is not valid when server is a replica.")
    if not replication.replicas:
        raise ReplyError("ERR FAILOVER requires connected replicas.")
    if force and not (timeout_ms and target):
        raise ReplyError(
            "ERR FAILOVER with force option requires both a timeout and target HOST and IP."
        )
    if target is not None:
        target = _find_target(replication, target, force)
    elif not any(replication.could_take_over(each) for each in replication.replicas.values()):
        raise ReplyError(_LACKS_STORES)
    replication.links().start_failover(target, timeout_ms, force)
    return OK


def _read_failover(words: list[bytes]) -> tuple[HostAndPort | None, int, bool]:
    target, timeout_ms, force = None, 0, False
    options = OptionCursor(words)
    while options.more():
        if not timeout_ms and options.accept(b"TIMEOUT"):
            timeout_ms = options.integer()
            if timeout_ms <= 0:
                raise ReplyError("ERR FAILOVER timeout must be greater than 0")
        elif target is None and options.accept(b"TO"):
            target = to_text(options.word()), options.integer()
        elif not force and options.accept(b"FORCE"):
            force = True
        else:
            raise ReplyError(SYNTAX)
    return target, timeout_ms, force


def _find_target(replication: Replication, address: HostAndPort, force: bool) -> HostAndPort:
    for replica in replication.replicas.values():
        if _is_same((replica.host, replica.port), address):
            if replica.state != ONLINE:
                raise ReplyError("ERR FAILOVER target replica is not online.")
            if not (force or replication.could_take_over(replica)):
                raise ReplyError(_LACKS_STORES)
            return replica.host, replica.port
    raise ReplyError("ERR FAILOVER target HOST and PORT is not a replica.")


def _is_same(one: HostAndPort, other: HostAndPort) -> bool:
    return (one[0].lower(), one[1]) == (other[0].lower(), other[1])


# Confirming writes


@waits.command(
    "WAIT numreplicas:int timeout:int",
    BLOCKS | ONCE_NO_SCRIPT,
    "Wait until replicas have the writes so far.",
    categories=_WAIT_CATEGORIES,
    tips=_WAIT_TIPS,
)
def wait(session: Session, replicas: bytes, timeout: bytes) -> Result:
    instance = session.instance
    if instance.service(Replication).is_replica():
        raise ReplyError(
            "ERR WAIT cannot be used with replica instances. Please also note that since Redis 4.0 "
            "if a replica is configured to be writable (which is not the default) writes to "
            "replicas are just local and are not propagated."
        )
    count = to_int(replicas)
    wanted = ConfirmationWait(instance, None, count, to_wait_ms(timeout, instance.keyspace.now_ms))
    return instance.service(Confirmations).await_(session, wanted)


@waits.command(
    "WAITAOF numlocal:int numreplicas:int timeout:int",
    BLOCKS,
    "Wait until the writes so far are synced to this disk and to replicas' disks.",
    since="7.2",
    categories=_WAIT_CATEGORIES,
    tips=_WAIT_TIPS,
)
def waitaof(session: Session, local: bytes, replicas: bytes, timeout: bytes) -> Result:
    instance = session.instance
    own_disks, count = to_int_between(local, 0, 1), to_count(replicas)
    timeout_ms = to_wait_ms(timeout, instance.keyspace.now_ms)
    if instance.service(Replication).is_replica():
        raise ReplyError(
            "ERR WAITAOF cannot be used with replica instances. Please also note that writes to "
            "replicas are just local and are not propagated."
        )
    wanted = ConfirmationWait(instance, own_disks, count, timeout_ms)
    return instance.service(Confirmations).await_(session, wanted)


# Between servers


@roles.command("SYNC", _SYNCS | ALL_STORES, "Be sent a snapshot, and then every write.")
def sync(session: Session) -> Reply:
    return _serve(session, None, 0)


@roles.command(
    "PSYNC replicationid offset:int [FAILOVER]",
    _SYNCS | ALL_STORES,
    "As SYNC, but with no snapshot if the backlog has what was missed.",
    since="2.8",
)
def psync(session: Session, history_id: bytes, next_byte: bytes, words: list[bytes]) -> Reply:
    replication = session.instance.service(Replication)
    offset = to_int(next_byte)
    if words and words[0].upper() == b"FAILOVER":
        if not replication.is_replica():
            raise ReplyError("ERR PSYNC FAILOVER can't be sent to a master.")
        if to_text(history_id).lower() != replication.history.id:
            raise ReplyError("ERR PSYNC FAILOVER replid must match my replid.")
        if replication.failover_state == NO_FAILOVER:
            replication.set_primary(None)
    return _serve(session, to_text(history_id).lower(), offset)


def _serve(session: Session, history_id: str | None, next_byte: int) -> Reply:
    replication = session.instance.service(Replication)
    if session.role != NORMAL:
        return NO_REPLY
    if replication.failover_state != NO_FAILOVER:
        raise ReplyError("NOMASTERLINK Can't SYNC while failing over")
    if replication.is_replica() and replication.link.state != LINKED:
        raise ReplyError("NOMASTERLINK Can't SYNC while not connected with my master")
    replica = replication.replica_of(session)
    if replica.wants_stream and not (replica.wants_keys and replica.wants_functions):
        # Its stream is of no use to a server, so it must not count as one that holds the data.
        history_id = None
    replication.links().serve(replica, history_id, next_byte)
    return NO_REPLY


@roles.command(
    "REPLCONF [option value]...",
    ADMIN | NO_SCRIPT | ANY_TIME | WHILE_BUSY | OWNS_CONNECTION | BETWEEN_SERVERS,
    "Describe a replica to its primary, or report its progress.",
    since="3.0",
)
def replconf(session: Session, words: list[bytes]) -> Reply:
    if len(words) % 2:
        raise ReplyError(SYNTAX)
    replication = session.instance.service(Replication)
    for position in range(0, len(words), 2):
        option = words[position].lower()
        if option == b"ack":
            _acknowledge(replication, session, words[position + 1 :])
            return NO_REPLY
        if option == b"getack":
            if session.role == PRIMARY and replication.is_replica():
                replication.links().acknowledge_soon()
            return NO_REPLY
        _describe(replication.replica_of(session), words[position], words[position + 1])
    return OK


def _acknowledge(replication: Replication, session: Session, words: list[bytes]) -> None:
    replica = replication.replicas.get(session)
    offset = parse_int(words[0])
    if replica is None or offset is None:
        return
    if replica.acknowledges:
        replica.applied_offset = max(replica.applied_offset, offset)
        synced = parse_int(words[2]) if len(words) > 2 and words[1].upper() == b"FACK" else None
        if synced is not None:
            replica.synced_offset = max(replica.synced_offset, synced)
    replication.links().acknowledged(replica)
    session.instance.service(Confirmations).release_satisfied()


def _describe(replica: Replica, option: bytes, value: bytes) -> None:
    name = option.lower()
    if name == b"listening-port":
        replica.port = to_int(value)
    elif name == b"ip-address":
        replica.host = _to_host(value)
    elif name == b"capa":
        if value.lower() in _KNOWN_CAPABILITIES:
            replica.capabilities.add(value.lower())
    elif name == b"version":
        if not re.fullmatch(rb"\d{1,3}\.\d+\.\d+", value):
            raise ReplyError(f"ERR Unrecognized version format: {to_text(value)}")
        replica.valkey_major = int(value.partition(b".")[0])
    elif name == b"token-ceiling":
        replica.token_ceiling = to_int_between(value, 0, _HIGHEST_TOKEN_CEILING)
    elif name == b"rdb-only":
        replica.wants_stream = not to_int_between(value, 0, 1)
    elif name == b"rdb-filter-only":
        parts = value.lower().split()
        for part in parts:
            if part != b"functions":
                raise ReplyError(f"ERR Unsupported rdb-filter-only option: {to_text(part)}")
        replica.wants_keys, replica.wants_functions = False, bool(parts)
    else:
        raise ReplyError(f"ERR Unrecognized REPLCONF option: {to_text(option)}")


def _to_host(word: bytes) -> str:
    if len(word) > _LONGEST_HOST_BYTES:
        raise ReplyError(
            f"ERR REPLCONF ip-address provided by replica instance is too long: {len(word)} bytes"
        )
    # Sentinel takes the address from INFO, where a comma or an equals sign would forge a field.
    if not re.fullmatch(_HOST_PATTERN, word):
        raise ReplyError("ERR REPLCONF ip-address must be an address or a host name")
    return to_text(word)
