"""Clients as the CLIENT and ACL commands describe, select and close them."""

from typing import Final

from librt.strings import BytesWriter

from respstore.base.errors import to_bytes
from respstore.base.numbers import write_digits
from respstore.base.releases import Since
from respstore.core.session import MONITOR, NORMAL, PRIMARY, REPLICA, Session
from respstore.services.clients.tracking import Tracker, Tracking
from respstore.services.cluster.routing import Routing
from respstore.services.replication.redirection import Redirection

_ROLE_LETTERS: Final = {NORMAL: b"", MONITOR: b"O", REPLICA: b"S", PRIMARY: b"M"}
_CAPABILITIES: Final = Since("valkey-8.1")
_TOTALS: Final = Since("8.2 valkey-8.0")


def is_on_unix_socket(session: Session) -> bool:
    return session.address.endswith(":0")


def client_type(session: Session) -> str:
    return "master" if session.role == PRIMARY else session.output_class()


def age_seconds(session: Session) -> int:
    return _seconds_since(session, session.created_ms)


def idle_seconds(session: Session) -> int:
    return _seconds_since(session, session.active_ms)


def client_flags(session: Session) -> bytes:
    return _flags(session, session.instance.service(Tracking).trackers.get(session.id))


def capabilities(session: Session) -> bytes:
    """A letter for each that the client declared with CLIENT CAPA."""
    return b"r" if session.id in session.instance.service(Redirection).followers else b""


def input_bytes(session: Session) -> int:
    """What the client's unread requests and open transaction take."""
    queued_bytes = 0 if session.transaction is None else session.transaction.queued_bytes
    return session.framer.held_bytes() + queued_bytes


def memory_bytes(session: Session) -> int:
    return input_bytes(session) + session.output.pending_bytes()


def dismiss(session: Session) -> None:
    """Close a connection. One that asked for this itself still gets its reply."""
    if session is session.instance.current:
        session.close_after_reply()
    else:
        session.kill()


def describe_client(session: Session) -> bytes:
    return describe_clients([session])[:-1]


def describe_clients(sessions: list[Session]) -> bytes:
    """A line for each."""
    out = BytesWriter()
    if sessions:
        trackers = sessions[0].instance.service(Tracking).trackers
        for session in sessions:
            _describe(out, session, trackers.get(session.id))
    return out.getvalue()


def _describe(out: BytesWriter, session: Session, tracker: Tracker | None) -> None:
    """Redis's fields in Redis's order. Those for buffers that we do not have are 0."""
    release = session.instance.release
    channels = session.instance.keyspace.channels
    transaction = session.transaction
    output = session.output
    unsent_bytes = output.pending_bytes() - len(output.buffer)
    argument_bytes = 0
    if session.waiter is not None:
        for word in session.waiter.args:
            argument_bytes += len(word)
    _number(out, b"id=", session.id)
    _text(out, b" addr=", to_bytes(session.address))
    _text(out, b" laddr=", to_bytes(session.local_address))
    _number(out, b" fd=", session.descriptor)
    _text(out, b" name=", session.name)
    _number(out, b" age=", age_seconds(session))
    _number(out, b" idle=", idle_seconds(session))
    _text(out, b" flags=", _flags(session, tracker))
    if release.has(_CAPABILITIES):
        _text(out, b" capa=", capabilities(session))
    _number(out, b" db=", session.db_number)
    _number(out, b" sub=", channels.plain.count_of(session))
    _number(out, b" psub=", channels.patterns.count_of(session))
    _number(out, b" ssub=", channels.shards.count_of(session))
    _number(out, b" multi=", -1 if transaction is None else len(transaction.queue))
    _number(out, b" watch=", 0 if session.watch is None else len(session.watch.keys))
    _number(out, b" qbuf=", session.framer.buffer_bytes())
    _number(out, b" qbuf-free=0 argv-mem=", argument_bytes)
    _number(out, b" multi-mem=", 0 if transaction is None else transaction.queued_bytes)
    _number(out, b" rbs=0 rbp=0 obl=", len(output.buffer))
    _number(out, b" oll=", len(output.held) + int(unsent_bytes > output.held_bytes))
    _number(out, b" omem=", unsent_bytes)
    _number(out, b" tot-mem=", input_bytes(session) + len(output.buffer) + unsent_bytes)
    _text(out, b" events=", b"rw" if unsent_bytes else b"r")
    command = session.last_command
    _text(out, b" cmd=", b"NULL" if command is None else command.name.encode())
    _text(out, b" user=", session.user)
    _number(out, b" redir=", -1 if tracker is None else tracker.redirect_id)
    _number(out, b" resp=", 3 if session.resp3 else 2)
    _text(out, b" lib-name=", session.library_name)
    _text(out, b" lib-ver=", session.library_version)
    if not release.is_valkey:
        out.write(b" io-thread=0")
    if release.has(_TOTALS):
        _number(out, b" tot-net-in=", session.received_bytes)
        _number(out, b" tot-net-out=", output.sent_bytes)
        _number(out, b" tot-cmds=", session.command_count)
    out.append(ord("\n"))


def _text(out: BytesWriter, label: bytes, text: bytes) -> None:
    out.write(label)
    out.write(text)


def _number(out: BytesWriter, label: bytes, number: int) -> None:
    out.write(label)
    if number < 0:
        out.append(ord("-"))
    write_digits(out, abs(number))


def _seconds_since(session: Session, moment_ms: int) -> int:
    return max(session.instance.keyspace.now_ms - moment_ms, 0) // 1000


def _flags(session: Session, tracker: Tracker | None) -> bytes:
    letters = _ROLE_LETTERS[session.role]
    if session.subscribed:
        letters += b"P"
    if session.transaction is not None:
        letters += b"x"
    if session.waiter is not None and not session.executing:
        letters += b"b"
    if tracker is not None:
        letters += b"t" + b"R" * tracker.redirect_broken + b"B" * tracker.broadcast
    if session.watch is not None and session.watch.broken:
        letters += b"d"
    if session.closing:
        letters += b"c"
    if is_on_unix_socket(session):
        letters += b"U"
    instance = session.instance
    has_readonly = instance.config.cluster_enabled or instance.release.is_valkey
    if has_readonly and session in instance.service(Routing).replica_readers:
        letters += b"r"
    if session.no_evict:
        letters += b"e"
    if session.no_touch:
        letters += b"T"
    return letters or b"N"
