"""The commands of a stand-in for Sentinel: SENTINEL, and the few others that Sentinel has."""

import threading
from contextlib import suppress
from typing import Final

from respstore.base.errors import ReplyError, to_text
from respstore.commands.admin import connection, info
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import ADMIN, ANY_TIME, FAST, GREETING, HANDSHAKE, NO_AUTH
from respstore.core.spec.lookup import CommandTable
from respstore.core.spec.table import index_commands
from respstore.engine import TABLE
from respstore.keyspace.waiters import FOREVER, Result, Wait
from respstore.resp.replies import NULL_ARRAY, OK, MapReply, Reply, Status, Verbatim
from respstore.services.monitoring.activity import Activity
from respstore.services.replication.state import Replication
from respstore.testing.groups.members import Member
from respstore.testing.groups.sentinels import Watch
from respstore.testing.groups.shard import Shard
from respstore.testing.runtime import EmbeddedRuntime

family: Final = Family("sentinel", "")
family.container("SENTINEL", "Ask about the primaries that are watched.", ADMIN)

_BORROWED: Final = b"acl auth client command ping psubscribe punsubscribe subscribe unsubscribe"
# Sentinel's timers do not exist here. Clients parse these fields, so they have its defaults.
_LINK_FIELDS: Final = {
    "link-pending-commands": 0,
    "link-refcount": 1,
    "last-ping-sent": 0,
    "last-ok-ping-reply": 0,
    "last-ping-reply": 0,
    "down-after-milliseconds": 30_000,
}


def _find(session: Session, name: bytes) -> Shard | None:
    shards = session.instance.service(Watch).shards
    return next((shard for shard in shards if shard.name == to_text(name)), None)


def _shard(session: Session, name: bytes) -> Shard:
    shard = _find(session, name)
    if shard is None:
        raise ReplyError("ERR No such master with that name")
    return shard


def _run_id(server: Member) -> str:
    if not server.embedded.is_running():
        return ""
    return server.embedded.runtime_for_client().instance.service(Activity).run_id.decode()


def _describe(server: Member, name: str, role: str, more: dict[str, object]) -> Reply:
    if server.is_up():
        flags = role
    else:
        flags = f"s_down,{'o_down,' if role == 'master' else ''}{role},disconnected"
    host, port = server.address
    known = {"name": name, "ip": host, "port": port, "runid": _run_id(server), "flags": flags}
    if role != "sentinel":
        more = {"info-refresh": 0, "role-reported": role, "role-reported-time": 0} | more
    return {field: str(value) for field, value in (known | _LINK_FIELDS | more).items()}


def _describe_primary(watch: Watch, shard: Shard) -> Reply:
    fields: dict[str, object] = {
        "config-epoch": shard.failovers,
        "num-slaves": len(shard.replicas),
        "num-other-sentinels": len(watch.sentinels) - 1,
        "quorum": watch.quorum(),
        "failover-timeout": 180_000,
        "parallel-syncs": 1,
    }
    return _describe(shard.primary, shard.name, "master", fields)


def _describe_replica(shard: Shard, replica: Member) -> Reply:
    offset = 0
    if replica.embedded.is_running():
        offset = replica.embedded.runtime_for_client().instance.service(Replication).history.offset
    fields: dict[str, object] = {
        "master-link-down-time": 0,
        "master-link-status": "ok" if shard.primary.is_up() and replica.is_up() else "err",
        "master-host": shard.primary.host,
        "master-port": shard.primary.port,
        "slave-priority": replica.embedded.config.replica_priority,
        "slave-repl-offset": offset,
        "replica-announced": 1,
    }
    return _describe(replica, f"{replica.host}:{replica.port}", "slave", fields)


@family.command("SENTINEL|MASTERS", ANY_TIME, "Describe every primary.")
@family.command("SENTINEL|PRIMARIES", ANY_TIME, "As MASTERS.", since="valkey-8.0")
def primaries(session: Session) -> Reply:
    watch = session.instance.service(Watch)
    return [_describe_primary(watch, shard) for shard in watch.shards]


@family.command("SENTINEL|MASTER name", ANY_TIME, "Describe a primary.")
@family.command("SENTINEL|PRIMARY name", ANY_TIME, "As MASTER.", since="valkey-8.0")
def primary(session: Session, name: bytes) -> Reply:
    return _describe_primary(session.instance.service(Watch), _shard(session, name))


@family.command("SENTINEL|GET-MASTER-ADDR-BY-NAME name", ANY_TIME, "Give a primary's address.")
@family.command(
    "SENTINEL|GET-PRIMARY-ADDR-BY-NAME name",
    ANY_TIME,
    "As GET-MASTER-ADDR-BY-NAME.",
    since="valkey-8.0",
)
def primary_address(session: Session, name: bytes) -> Reply:
    shard = _find(session, name)
    return NULL_ARRAY if shard is None else [str(part) for part in shard.primary.address]


@family.command("SENTINEL|REPLICAS name", ANY_TIME, "Describe a primary's replicas.")
@family.command("SENTINEL|SLAVES name", ANY_TIME, "As REPLICAS.")
def replicas(session: Session, name: bytes) -> Reply:
    shard = _shard(session, name)
    return [_describe_replica(shard, replica) for replica in shard.replicas]


@family.command("SENTINEL|SENTINELS name", ANY_TIME, "Describe the other sentinels.")
def other_sentinels(session: Session, name: bytes) -> Reply:
    _shard(session, name)
    votes: dict[str, object] = {
        "last-hello-message": 0,
        "voted-leader": "?",
        "voted-leader-epoch": 0,
    }
    return [
        _describe(each, _run_id(each), "sentinel", votes)
        for each in session.instance.service(Watch).sentinels
        if each.port != session.instance.config.port
    ]


@family.command("SENTINEL|MYID", ANY_TIME, "Give this sentinel's id.")
def my_id(session: Session) -> bytes:
    return session.instance.service(Activity).run_id


@family.command("SENTINEL|CKQUORUM name", ANY_TIME, "Check that enough sentinels are up.")
def check_quorum(session: Session, name: bytes) -> Reply:
    _shard(session, name)
    watch = session.instance.service(Watch)
    usable = sum(map(Member.is_up, watch.sentinels))
    if usable < watch.quorum():
        raise ReplyError(
            f"NOQUORUM {usable} usable Sentinels. "
            "Not enough available Sentinels to reach the specified quorum for this master"
        )
    return Status(f"OK {usable} usable Sentinels. Quorum and failover authorization can be reached")


@family.command("SENTINEL|FAILOVER name", ANY_TIME, "Promote a replica.")
def fail_over(session: Session, name: bytes) -> Result:
    """Unlike Sentinel, this answers once the failover is over, so that a test need not poll."""
    shard = _shard(session, name)
    runtime = session.instance.host
    assert isinstance(runtime, EmbeddedRuntime)
    wait = Wait("test", [], FOREVER, OK)

    def answer(reply: Reply) -> None:
        if session.waiter is not None and session.waiter.wait is wait:
            runtime.engine.begin()
            runtime.instance.caller.unblock(session, reply)
            runtime.engine.finish()

    def work() -> None:
        reply: Reply = OK
        try:
            shard.fail_over()
        except (RuntimeError, TimeoutError):
            reply = ReplyError("NOGOODSLAVE No suitable replica to promote")
        with suppress(RuntimeError):  # The group has been stopped meanwhile.
            runtime.submit(lambda: answer(reply))

    # A failover borrows every server in turn, this one too, so it cannot run inside a command.
    threading.Thread(target=work, name="respstore-failover", daemon=True).start()
    return wait


@family.command("ROLE", ANY_TIME | FAST, "Say that this is a sentinel, and what it watches.")
def role(session: Session) -> Reply:
    return [b"sentinel", [shard.name for shard in session.instance.service(Watch).shards]]


@family.command(
    "HELLO [argument...]",
    ANY_TIME | FAST | NO_AUTH | HANDSHAKE | GREETING,
    "Choose the protocol, log in, and learn what the server is.",
)
def hello(session: Session, words: list[bytes]) -> Reply:
    usual = connection.hello(session, words)
    assert isinstance(usual, MapReply)
    fields = dict(zip(usual.flat[::2], usual.flat[1::2], strict=True))
    del fields[b"role"]
    return fields | {b"mode": b"sentinel"}


@family.command("INFO [section...]", ANY_TIME, "Report on the sentinel, as text.")
def report(session: Session, words: list[bytes]) -> Reply:
    asked = {word.lower() for word in words}
    wants_all = not asked or bool(asked & {b"all", b"everything", b"default"})
    parts = []
    for section in (b"server", b"clients", b"cpu", b"stats"):
        if wants_all or section in asked:
            usual = info.info(session, [section])
            assert isinstance(usual, Verbatim)
            parts.append(usual.text.replace(b"_mode:standalone", b"_mode:sentinel"))
    if wants_all or b"sentinel" in asked:
        parts.append(_sentinel_section(session.instance.service(Watch)))
    return Verbatim(b"\r\n".join(parts))


def _sentinel_section(watch: Watch) -> bytes:
    lines = ["# Sentinel", f"sentinel_masters:{len(watch.shards)}", "sentinel_tilt:0"]
    for number, shard in enumerate(watch.shards):
        host, port = shard.primary.address
        lines.append(
            f"master{number}:name={shard.name},status={'ok' if shard.primary.is_up() else 'odown'},"
            f"address={host}:{port},slaves={len(shard.replicas)},sentinels={len(watch.sentinels)}"
        )
    return "".join(f"{line}\r\n" for line in lines).encode()


SENTINEL_TABLE: Final = CommandTable(
    {name: TABLE[name] for name in _BORROWED.split()} | index_commands([family]), []
)
