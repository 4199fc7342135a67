"""The keys and options of the OS.* commands."""

from typing import Final, final

from respstore.base.errors import SYNTAX, ReplyError
from respstore.base.limits import REQUEST_ID_BYTES
from respstore.base.numbers import to_int
from respstore.commands.arguments.deadlines import to_positive_deadline_ms
from respstore.commands.arguments.options import OptionCursor
from respstore.core.session import Session
from respstore.keyspace.locks import LOCK_LOST, Lock
from respstore.keyspace.named import is_blank, shown, store_error
from respstore.keyspace.notes import LABEL_BYTES
from respstore.keyspace.partition import NO_DEADLINE, Partition

_LONGEST_TIME_MS: Final = 1 << 50


@final
class Options:
    """Options in any order and letter case. `switches` stand alone; `valued` take a word."""

    def __init__(self, words: list[bytes], switches: list[bytes], valued: list[bytes]) -> None:
        self._given: dict[bytes, bytes] = {}
        self._is_empty = not words
        cursor = OptionCursor(words)
        while cursor.more():
            option = cursor.keyword()
            if option in self._given:
                raise ReplyError(SYNTAX)
            if option in switches:
                self._given[option] = option
            elif option in valued or option == b"TOKEN":
                self._given[option] = cursor.word()
            else:
                raise ReplyError(SYNTAX)

    def get(self, option: bytes) -> bytes | None:
        return None if self._is_empty else self._given.get(option)

    def has(self, option: bytes) -> bool:
        return self.get(option) is not None

    def one_of(self, choices: list[bytes]) -> bytes | None:
        """The one that was given, if any, of options that exclude each other."""
        given = [option for option in self._given if option in choices]
        if len(given) > 1:
            raise ReplyError(SYNTAX)
        return given[0] if given else None

    def words_of(self, valued: list[bytes]) -> list[bytes]:
        """Those of these options that were given, each followed by its value."""
        return [word for pair in self._given.items() if pair[0] in valued for word in pair]

    def request_id(self) -> bytes | None:
        """What tells a request that is sent again from another like it."""
        request_id = self.get(b"ID")
        if request_id is not None and not 0 < len(request_id) <= REQUEST_ID_BYTES:
            raise ReplyError(f"ERR ID must have 1 to {REQUEST_ID_BYTES} bytes")
        return request_id

    def label(self) -> bytes | None:
        label = self.get(b"LABEL")
        if label is not None and len(label) > LABEL_BYTES:
            raise ReplyError(f"ERR LABEL must have at most {LABEL_BYTES} bytes")
        return label

    def deadline_ms(self, session: Session, command_name: str) -> int:
        ttl = self.get(b"PX")
        if ttl is None:
            return NO_DEADLINE
        return to_positive_deadline_ms(ttl, b"PX", session.db.keyspace.now_ms, command_name)

    def check_token(self, session: Session) -> int:
        """The token of the lock that fences this request, or 0. Raises if it is no longer held."""
        token = self.get(b"TOKEN")
        return 0 if token is None else held_lock(session, token).token


_NO_OPTIONS: Final = Options([], [], [])


def read_options(words: list[bytes], switches: list[bytes], valued: list[bytes]) -> Options:
    return Options(words, switches, valued) if words else _NO_OPTIONS


def held_lock(session: Session, token: bytes) -> Lock:
    lock = session.db.keyspace.locks.find(token, session.user)
    if lock is None:
        raise ReplyError(LOCK_LOST)
    return lock


def to_duration_ms(word: bytes, least_ms: int, what: str) -> int:
    duration_ms = to_int(word)
    if not least_ms <= duration_ms <= _LONGEST_TIME_MS:
        raise ReplyError(f"ERR {what} must be from {least_ms} to {_LONGEST_TIME_MS} milliseconds")
    return duration_ms


def open_store(session: Session, name: bytes, options: Options) -> Partition:
    """The named store, for a request whose token, if it has one, is still good."""
    db = session.db.keyspace.store(name)
    options.check_token(session)
    return db


def check_key(db: Partition, key: bytes) -> None:
    if is_blank(key):
        raise store_error("INVALID_KEY", db.name, "takes no empty or blank key")
    if db.store is not None:
        db.store.check_key(key)


def not_found(db: Partition, key: bytes) -> ReplyError:
    return store_error("KEY_NOT_FOUND", db.name, f"has no key '{shown(key)}'")
