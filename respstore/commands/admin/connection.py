"""Commands with which a client opens, checks, describes and ends its own connection."""

from typing import Final

from respstore.base.errors import SYNTAX, ReplyError, to_text, wrong_arity
from respstore.base.numbers import to_int
from respstore.base.words import keyword
from respstore.commands.arguments.clients import is_on, to_client_name, to_label
from respstore.commands.arguments.options import OptionCursor
from respstore.core.session import MONITOR, NORMAL, Session
from respstore.core.spec.command import Family, secret_from
from respstore.core.spec.flags import (
    ADMIN,
    ANY_TIME,
    FAST,
    GREETING,
    HANDSHAKE,
    HEALTH_CHECK,
    KEEPS_CACHING,
    NO_AUTH,
    NO_SCRIPT,
    NOT_QUEUED,
    OWNS_CONNECTION,
    WHILE_BUSY,
    WHILE_SUBSCRIBED,
)
from respstore.core.spec.tips import ON_ALL_NODES, ON_ALL_SHARDS
from respstore.resp.replies import OK, MapReply, Reply, Status
from respstore.services.access.control import AccessControl
from respstore.services.access.users import DEFAULT_USER
from respstore.services.replication.redirection import Redirection

connection = Family("connection", since="1.0")
connection.container("CLIENT", "Inspect and control connections.", KEEPS_CACHING, since="2.4")

_PONG: Final = Status("PONG")
_RESET: Final = Status("RESET")
_OWN: Final = NO_SCRIPT | ANY_TIME
_LOGIN: Final = _OWN | FAST | NO_AUTH | WHILE_BUSY | OWNS_CONNECTION
_ENDING: Final = _LOGIN | NOT_QUEUED | WHILE_SUBSCRIBED


@connection.command(
    "PING [message]",
    FAST | WHILE_SUBSCRIBED | HEALTH_CHECK,
    "Check that the server answers.",
    tips=ON_ALL_SHARDS,
)
def ping(session: Session, words: list[bytes]) -> Reply:
    if len(words) > 1:
        raise wrong_arity("ping")
    if session.subscribed and not session.resp3:
        return [b"pong", words[0] if words else b""]
    return words[0] if words else _PONG


@connection.command("ECHO message", ANY_TIME | FAST, "Send a message back.")
def echo(session: Session, message: bytes) -> bytes:
    return message


@connection.command("QUIT", _ENDING, "Close the connection.", arity=-1)
def quit_(session: Session, ignored: list[bytes]) -> Reply:
    session.close_after_reply()
    return OK


@connection.command("RESET", _ENDING, "Make the connection as good as new.", since="6.2")
def reset(session: Session) -> Reply:
    if session.role not in (NORMAL, MONITOR):
        raise ReplyError("ERR can only reset normal client connections")
    session.instance.reset_session(session)
    return _RESET


@connection.command(
    "AUTH [username] password", _LOGIN | HANDSHAKE | GREETING, "Log in.", secrets=secret_from(1)
)
def auth(session: Session, words: list[bytes]) -> Reply:
    access = session.instance.service(AccessControl)
    if len(words) > 2:
        raise ReplyError(SYNTAX)
    is_needless = len(words) == 1 and access.users[DEFAULT_USER].needs_no_password
    is_strict = access.checks_later_auth and session.command_count > 0
    if is_needless and (is_strict or not access.ignores_unknown_logins):
        raise ReplyError(
            "ERR AUTH <password> called without any password configured for the default user. "
            "Are you sure your configuration is correct?"
        )
    access.log_in(session, words[0] if len(words) == 2 else DEFAULT_USER, words[-1], is_strict)
    return OK


def _hello_secrets(args: list[bytes]) -> list[int]:
    """All but the version, the names of options and the client's name."""
    positions: list[int] = []
    at = 2 if args[1:] and args[1].isdigit() else 1
    while at < len(args):
        option = args[at].upper()
        if option == b"AUTH":
            positions += [at + 1, at + 2]
            at += 3
        elif option == b"SETNAME":
            at += 2
        else:
            positions.append(at)
            at += 1
    return positions


@connection.command(
    "HELLO [protover:int [AUTH username password] [SETNAME clientname]]",
    _LOGIN | HANDSHAKE | GREETING,
    "Choose the protocol, log in, and learn what the server is.",
    since="6.0",
    secrets=_hello_secrets,
)
def hello(session: Session, words: list[bytes]) -> Reply:
    protocol = 3 if session.resp3 else 2
    if words:
        protocol = to_int(words[0], "ERR Protocol version is not an integer or out of range")
        if protocol not in (2, 3):
            raise ReplyError("NOPROTO unsupported protocol version")
    name = session.name
    credentials: list[bytes] = []
    options = OptionCursor(words, 1)
    while options.more():
        if options.accept(b"AUTH", 2):
            credentials = options.take(2)
        elif options.accept(b"SETNAME", 1):
            name = to_client_name(options.word())
        else:
            raise ReplyError(f"ERR Syntax error in HELLO option '{to_text(options.word())}'")
    if credentials:
        user_name, password = credentials
        session.instance.service(AccessControl).log_in(session, user_name, password)
    if not session.authenticated:
        raise ReplyError(
            "NOAUTH HELLO must be called with the client already authenticated, otherwise the "
            "HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and "
            "select the RESP protocol version at the same time"
        )
    session.name = name
    session.resp3 = protocol == 3
    config = session.instance.config
    product, version = session.instance.release.introduction()
    mode = b"cluster" if config.cluster_enabled else b"standalone"
    role = b"master" if config.replicaof is None else b"replica"
    modules = session.instance.table.describe_modules(session.instance.release)
    fields: list[Reply] = [b"server", product, b"version", version, b"proto", protocol]
    fields += [b"id", session.id, b"mode", mode, b"role", role, b"modules", modules]
    if config.availability_zone and session.instance.release.is_valkey:
        fields += [b"availability_zone", config.availability_zone]
    return MapReply(fields)


@connection.command("CLIENT|ID", _OWN, "Give this connection's number.", since="5.0")
def client_id(session: Session) -> int:
    return session.id


@connection.command("CLIENT|GETNAME", _OWN, "Give this connection's name.", since="2.6.9")
def client_getname(session: Session) -> bytes | None:
    return session.name or None


@connection.command(
    "CLIENT|SETNAME connection-name",
    _OWN | HANDSHAKE,
    "Name this connection.",
    since="2.6.9",
    tips=ON_ALL_NODES,
)
def client_setname(session: Session, name: bytes) -> Reply:
    session.name = to_client_name(name)
    return OK


@connection.command(
    "CLIENT|SETINFO (LIB-NAME libname|LIB-VER libver)",
    _OWN | HANDSHAKE | GREETING,
    "Say which library made this connection.",
    since="7.2",
    tips=ON_ALL_NODES,
)
def client_setinfo(session: Session, attribute: bytes, value: bytes) -> Reply:
    if keyword(attribute) == b"LIB-NAME":
        session.library_name = to_label(value, to_text(attribute))
    elif keyword(attribute) == b"LIB-VER":
        session.library_version = to_label(value, to_text(attribute))
    else:
        raise ReplyError(f"ERR Unrecognized option '{to_text(attribute)}'")
    return OK


@connection.command(
    "CLIENT|CAPA capability...",
    _OWN | HANDSHAKE,
    "Say what this client can handle. With `redirect`, a replica sends it to the primary.",
    since="valkey-8.0",
)
def client_capa(session: Session, words: list[bytes]) -> Reply:
    # Unknown ones are passed over, so that a client can offer all that it has to any server.
    if b"REDIRECT" in [keyword(word) for word in words]:
        session.instance.service(Redirection).add(session)
    return OK


@connection.command(
    "CLIENT|IMPORT-SOURCE (ON|OFF)", _OWN, "Not supported, except for OFF.", since="valkey-8.1"
)
def client_import_source(session: Session, switch: bytes) -> Reply:
    if keyword(switch) != b"OFF":
        raise ReplyError("ERR Server is not in import mode")
    return OK


@connection.command(
    "CLIENT|REPLY (ON|OFF|SKIP)", _OWN | OWNS_CONNECTION, "Stop or resume replies.", since="3.2"
)
def client_reply(session: Session, mode: bytes) -> Reply:
    if keyword(mode) != b"SKIP":
        session.replies_off = not is_on(mode)
        session.replies_to_skip = 0
    elif not session.replies_off:
        # This command's own reply, and the next.
        session.replies_to_skip = 2
    return OK


@connection.command(
    "CLIENT|NO-EVICT (ON|OFF)",
    _OWN | ADMIN,
    "Exempt this connection from maxmemory-clients.",
    since="7.0",
)
def client_no_evict(session: Session, switch: bytes) -> Reply:
    session.no_evict = is_on(switch)
    return OK


@connection.command(
    "CLIENT|NO-TOUCH (ON|OFF)",
    _OWN,
    "Leave the idle time of the keys it uses as it is.",
    since="7.2",
)
def client_no_touch(session: Session, switch: bytes) -> Reply:
    session.no_touch = is_on(switch)
    return OK
