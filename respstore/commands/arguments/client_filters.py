"""The filters with which CLIENT KILL, and in Valkey CLIENT LIST too, choose connections."""

from typing import Final, final

from respstore.base.errors import SYNTAX, ReplyError, to_bytes, to_text
from respstore.base.numbers import INT64_MAX, parse_int, to_int, to_int_between
from respstore.base.releases import Since
from respstore.base.words import keyword
from respstore.commands.arguments.options import OptionCursor
from respstore.core.session import Session
from respstore.services.access.control import AccessControl
from respstore.services.clients.client_list import (
    age_seconds,
    capabilities,
    client_flags,
    client_type,
    idle_seconds,
)

# From this release on, CLIENT LIST takes the filters of CLIENT KILL, and ID takes several ids.
LIST_FILTERS: Final = Since("valkey-8.1")
_TYPE_PRIMARY: Final = Since("valkey-8.0")
_MAXAGE: Final = Since("7.4 valkey-8.0")
_LATER_FILTERS: Final = Since("valkey-9.0")

_FIRST_NAMES: Final = (b"ID", b"TYPE", b"ADDR", b"LADDR", b"USER")
_LATER_NAMES: Final = (b"NAME", b"FLAGS", b"LIB-NAME", b"LIB-VER", b"DB", b"CAPA", b"IP")
_KNOWN_FLAGS: Final = b"OSMPxbtRBdcuAUreTIiEN"
_KNOWN_CAPABILITIES: Final = b"r"
_BAD_ID: Final = "ERR client-id should be greater than 0"


def to_client_type(session: Session, word: bytes) -> str:
    name = to_text(word).lower().replace("slave", "replica")
    if name == "primary" and session.has(_TYPE_PRIMARY):
        return "master"
    if name not in ("normal", "master", "replica", "pubsub"):
        raise ReplyError(f"ERR Unknown client type '{to_text(word)}'")
    return name


@final
class _Filter:
    """It compares with `word`, `number` or `ids`, whichever its subject calls for."""

    def __init__(self, name: bytes) -> None:
        self.name = name
        self.subject = name.removeprefix(b"NOT-")
        self.word = b""
        self.number = 0
        self.ids: set[int] = set()

    def passes(self, client: Session) -> bool:
        return self._matches(client) == (self.name == self.subject)

    def _matches(self, client: Session) -> bool:
        subject = self.subject
        if subject == b"ID":
            return client.id in self.ids
        if subject == b"DB":
            return client.db_number == self.number
        if subject == b"MAXAGE" or subject == b"IDLE":
            seconds = age_seconds(client) if subject == b"MAXAGE" else idle_seconds(client)
            return seconds >= self.number
        if subject == b"FLAGS" or subject == b"CAPA":
            letters = client_flags(client) if subject == b"FLAGS" else capabilities(client)
            return not self.word.translate(None, letters)
        return _text_of(client, subject) == self.word != b""


def _text_of(client: Session, subject: bytes) -> bytes:
    if subject == b"TYPE":
        return client_type(client).encode()
    if subject == b"ADDR" or subject == b"LADDR":
        return to_bytes(client.address if subject == b"ADDR" else client.local_address)
    if subject == b"IP":
        return to_bytes(client.address.rpartition(":")[0].strip("[]"))
    if subject == b"LIB-NAME" or subject == b"LIB-VER":
        return client.library_name if subject == b"LIB-NAME" else client.library_version
    return client.user if subject == b"USER" else client.name


def chosen_clients(session: Session, words: list[bytes], skips_caller: bool) -> list[Session]:
    """The clients that pass every filter. Of two filters with one name, the later counts."""
    filters: dict[bytes, _Filter] = {}
    options = OptionCursor(words)
    while options.more():
        name = options.keyword()
        if name == b"SKIPME":
            answer = keyword(options.word())
            if answer not in (b"YES", b"NO"):
                raise ReplyError(SYNTAX)
            skips_caller = answer == b"YES"
        elif _is_offered(session, name):
            _read(session, options, filters.setdefault(name, _Filter(name)))
        else:
            raise ReplyError(SYNTAX)
    sessions = session.instance.sessions
    ids = sorted(filters[b"ID"].ids) if b"ID" in filters else list(sessions)
    clients = [sessions[each] for each in ids if each in sessions]
    for each_filter in filters.values():
        clients = [client for client in clients if each_filter.passes(client)]
    return [client for client in clients if not (skips_caller and client is session)]


def _is_offered(session: Session, name: bytes) -> bool:
    if name in _FIRST_NAMES or (name == b"MAXAGE" and session.has(_MAXAGE)):
        return True
    subject = name.removeprefix(b"NOT-")
    is_known = name == b"IDLE" or subject in _FIRST_NAMES or subject in _LATER_NAMES
    return is_known and session.has(_LATER_FILTERS)


def _read(session: Session, options: OptionCursor, into: _Filter) -> None:
    subject = into.subject
    if subject == b"ID" and session.has(LIST_FILTERS):
        while options.more() and parse_int(options.peek()) is not None:
            into.ids.add(to_int_between(options.word(), 1, INT64_MAX, _BAD_ID))
        return
    word = into.word = options.word()
    label = into.name.decode()
    if subject == b"ID":
        into.ids = {to_int_between(word, 1, INT64_MAX, _BAD_ID)}
    elif subject == b"MAXAGE" or subject == b"IDLE":
        into.number = to_int(word, f"ERR {label.lower()} is not an integer or out of range")
        if into.number <= 0:
            raise ReplyError(f"ERR {label.lower()} should be greater than 0")
    elif subject == b"DB":
        into.number = to_int(word, f"ERR {label} is not an integer or out of range")
        last = session.instance.config.databases - 1
        if not 0 <= into.number <= last:
            raise ReplyError(f"ERR {label} number should be between 0 and {last}")
    elif subject == b"TYPE":
        into.word = to_client_type(session, word).encode()
    elif subject == b"USER" and word not in session.instance.service(AccessControl).users:
        raise ReplyError(f"ERR No such user '{to_text(word)}'")
    elif subject == b"FLAGS" or subject == b"CAPA":
        known = _KNOWN_FLAGS if subject == b"FLAGS" else _KNOWN_CAPABILITIES
        if word.translate(None, known):
            which = "provided" if into.name == subject else label
            raise ReplyError(
                f"ERR Unknown {subject.decode().lower()} found in the {which} filter: "
                f"{to_text(word)}"
            )
