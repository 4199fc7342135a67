"""Commands that look at or act on other connections."""

from typing import Final

from respstore.base.errors import SYNTAX, ReplyError
from respstore.base.numbers import to_int, to_wait_ms
from respstore.commands.arguments.client_filters import LIST_FILTERS, chosen_clients, to_client_type
from respstore.commands.arguments.subcommands import optional_word
from respstore.core.session import NORMAL, TOP_LEVEL, Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import ADMIN, ALL_STORES, ANY_TIME, NO_SCRIPT, OWNS_CONNECTION
from respstore.core.spec.tips import VARIES
from respstore.keyspace.waiters import RUN_AGAIN
from respstore.resp.replies import NO_REPLY, OK, Reply, Verbatim
from respstore.services.clients.client_list import (
    client_type,
    describe_clients,
    dismiss,
)
from respstore.services.clients.pause import PAUSED, Pause
from respstore.services.monitoring.monitors import Monitors

clients = Family("connection", since="6.2")
monitoring = Family("server", since="1.0")

_ADMINISTERS: Final = ADMIN | NO_SCRIPT | ANY_TIME
_TYPE: Final = "TYPE (NORMAL|MASTER|SLAVE|REPLICA|PUBSUB)"
_PAUSE_REASON: Final = "client_pause"


@clients.command("CLIENT|INFO", NO_SCRIPT | ANY_TIME, "Describe this connection.", tips=VARIES)
def client_info(session: Session) -> Verbatim:
    return _listing([session])


@clients.command(
    f"CLIENT|LIST [{_TYPE}|ID client-id:int...]",
    _ADMINISTERS,
    "Describe the connections.",
    since="2.4",
    tips=VARIES,
)
def client_list(session: Session, words: list[bytes]) -> Verbatim:
    sessions = session.instance.sessions
    if not words:
        return _listing(list(sessions.values()))
    if session.has(LIST_FILTERS):
        return _listing(chosen_clients(session, words, False))
    if words[0].upper() == b"TYPE" and len(words) == 2:
        wanted = to_client_type(session, words[1])
        return _listing([each for each in sessions.values() if client_type(each) == wanted])
    if words[0].upper() == b"ID" and len(words) > 1:
        ids = [to_int(word, "ERR Invalid client ID") for word in words[1:]]
        return _listing([sessions[client_id] for client_id in ids if client_id in sessions])
    raise ReplyError(SYNTAX)


@clients.command(
    f"CLIENT|KILL (address|(ID client-id:int|{_TYPE}|USER username|ADDR address|LADDR address|"
    "SKIPME (YES|NO)|MAXAGE seconds:int)...)",
    _ADMINISTERS,
    "Close the connections that match every filter.",
    since="2.4",
)
def client_kill(session: Session, words: list[bytes]) -> Reply:
    is_old_form = len(words) == 1
    victims = chosen_clients(session, [b"ADDR", *words] if is_old_form else words, not is_old_form)
    for victim in victims:
        dismiss(victim)
    if is_old_form and not victims:
        raise ReplyError("ERR No such client")
    return OK if is_old_form else len(victims)


@clients.command(
    "CLIENT|PAUSE timeout:int [WRITE|ALL]",
    _ADMINISTERS,
    "Hold back all commands, or only writes, for some milliseconds.",
    since="3.0",
)
def client_pause(session: Session, timeout: bytes, words: list[bytes]) -> Reply:
    mode = optional_word(session, words)
    if mode is not None and mode.upper() not in (b"WRITE", b"ALL"):
        raise ReplyError("ERR CLIENT PAUSE mode must be WRITE or ALL")
    duration_ms = to_wait_ms(timeout, session.db.keyspace.now_ms)
    writes_only = mode is not None and mode.upper() == b"WRITE"
    session.instance.service(Pause).hold(_PAUSE_REASON, writes_only, duration_ms)
    return OK


@clients.command("CLIENT|UNPAUSE", _ADMINISTERS, "End a CLIENT PAUSE early.")
def client_unpause(session: Session) -> Reply:
    session.instance.service(Pause).release(_PAUSE_REASON)
    return OK


@clients.command(
    "CLIENT|UNBLOCK client-id:int [TIMEOUT|ERROR]",
    _ADMINISTERS,
    "End another client's wait.",
    since="5.0",
)
def client_unblock(session: Session, client_id: bytes, words: list[bytes]) -> int:
    reason = optional_word(session, words)
    if reason is not None and reason.upper() not in (b"TIMEOUT", b"ERROR"):
        raise ReplyError("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
    other = session.instance.sessions.get(to_int(client_id))
    if other is None or other is session or other.waiter is None or other.executing:
        return 0
    reply = other.waiter.wait.timeout_reply()
    if other.waiter.wait.kind == PAUSED or reply is RUN_AGAIN:
        return 0
    if reason is not None and reason.upper() == b"ERROR":
        reply = ReplyError("UNBLOCKED client unblocked via CLIENT UNBLOCK")
    session.instance.caller.unblock(other, reply)
    return 1


@monitoring.command(
    "MONITOR",
    _ADMINISTERS | ALL_STORES | OWNS_CONNECTION,
    "Be sent every command that the server runs.",
)
def monitor(session: Session) -> Reply:
    if session.context != TOP_LEVEL:
        raise ReplyError("ERR MONITOR isn't allowed for DENY BLOCKING client")
    if session.role != NORMAL:
        return NO_REPLY
    session.instance.service(Monitors).add(session)
    return OK


def _listing(sessions: list[Session]) -> Verbatim:
    return Verbatim(describe_clients(sessions))
