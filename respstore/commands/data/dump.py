"""DUMP, RESTORE and MIGRATE: keys as payloads that Redis reads and writes too."""

from typing import Final, final

from mypy_extensions import mypyc_attr

from respstore.base.errors import SYNTAX, ReplyError, to_text
from respstore.base.numbers import INT64_MAX, format_int, parse_int, to_int
from respstore.commands.arguments.options import OptionCursor
from respstore.commands.arguments.quota import check_replacement
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import ASKING, GROWS, READ, WRITE
from respstore.core.spec.keys import KeySpec
from respstore.core.spec.tips import VARIES
from respstore.formats.rdb.dump import dump_value, load_value
from respstore.keyspace import events
from respstore.keyspace.notifications import notify_overwrite
from respstore.keyspace.partition import NO_DEADLINE, Partition
from respstore.keyspace.usage import NEW_KEY_FREQUENCY
from respstore.resp.line_replies import LineReply
from respstore.resp.replies import OK, Status
from respstore.services.cluster.peers import Peers
from respstore.values.base import Indexed

family: Final = Family("generic", since="2.6")

# How many words follow each option.
_LOGIN_WORDS: Final = {b"AUTH": 1, b"AUTH2": 2}
family.services.append(Peers)

_RESTORE_ARGUMENTS: Final = (
    "key:overwrite ttl:int serialized-value [REPLACE] [ABSTTL] "
    "[IDLETIME seconds:int] [FREQ frequency:int]"
)
_NOT_GIVEN: Final = -1
_MIGRATE_KEY: Final = 3
_MIGRATE_OPTIONS: Final = 6
_DEFAULT_TIMEOUT_MS: Final = 1000


@family.command("DUMP key:read", READ, "Give a key's value as a payload.", tips=VARIES)
def dump(session: Session, key: bytes) -> bytes | None:
    value = session.db.read(key)
    return None if value is None else _payload(session, value)


def _payload(session: Session, value: object) -> bytes:
    instance = session.instance
    if isinstance(value, Indexed):
        value = value.detached()
    return dump_value(value, instance.config.rdbcompression, instance.release.is_valkey)


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class _RestoreOptions:
    def __init__(self, words: list[bytes]) -> None:
        self.replace = False
        self.absolute = False
        self.idle_seconds = _NOT_GIVEN
        self.frequency = _NOT_GIVEN
        options = OptionCursor(words)
        while options.more():
            if options.accept(b"REPLACE"):
                self.replace = True
            elif options.accept(b"ABSTTL"):
                self.absolute = True
            elif self.frequency == _NOT_GIVEN and options.accept(b"IDLETIME"):
                self.idle_seconds = options.integer()
                if self.idle_seconds < 0:
                    raise ReplyError("ERR Invalid IDLETIME value, must be >= 0")
            elif self.idle_seconds == _NOT_GIVEN and options.accept(b"FREQ"):
                self.frequency = options.integer()
                if not 0 <= self.frequency <= 255:
                    raise ReplyError("ERR Invalid FREQ value, must be >= 0 and <= 255")
            else:
                raise ReplyError(SYNTAX)

    def apply_usage(self, db: Partition, key: bytes) -> None:
        """Each option counts only under the kind of eviction that it is for."""
        row = db.data.row_of(key)
        now_ms = db.keyspace.now_ms
        if db.keyspace.frequency_rule is not None:
            if self.frequency != _NOT_GIVEN:
                db.data.usage.record(row, now_ms, self.frequency)
        elif self.idle_seconds != _NOT_GIVEN:
            db.data.usage.record(row, max(now_ms - self.idle_seconds * 1000, 0), NEW_KEY_FREQUENCY)


@family.command(
    f"RESTORE-ASKING {_RESTORE_ARGUMENTS}",
    WRITE | GROWS | ASKING,
    "RESTORE, as the nodes of a cluster send it.",
    since="3.0",
    categories="dangerous",
)
@family.command(
    f"RESTORE {_RESTORE_ARGUMENTS}",
    WRITE | GROWS,
    "Create a key from a payload.",
    categories="dangerous",
)
def restore(session: Session, key: bytes, ttl: bytes, payload: bytes, words: list[bytes]) -> Status:
    db = session.db
    keyspace = db.keyspace
    options = _RestoreOptions(words)
    if db.write(key) is not None and not options.replace:
        raise ReplyError("BUSYKEY Target key name already exists.")
    deadline_ms = to_int(ttl)
    if deadline_ms < 0:
        raise ReplyError("ERR Invalid TTL value, must be >= 0")
    value = load_value(
        payload, INT64_MAX if keyspace.execution.replaying else keyspace.max_string_bytes
    )
    if isinstance(value, bytes):
        db.check_string_size(len(value))
    if deadline_ms and not options.absolute:
        deadline_ms = min(deadline_ms + keyspace.now_ms, INT64_MAX)
    if deadline_ms and db.is_past(deadline_ms):
        if db.delete(key):
            session.record([b"DEL", key])
        return OK
    check_replacement(db, key, value)
    replaced = db.put_anew(key, value, deadline_ms or NO_DEADLINE)
    if words:
        options.apply_usage(db, key)
    db.changed(key, events.GENERIC, b"restore")
    notify_overwrite(db, key, replaced, value)
    if deadline_ms and not options.absolute:
        session.record([b"RESTORE", key, format_int(deadline_ms), payload, *words, b"ABSTTL"])
    return OK


@final
class _MigrateOptions:
    def __init__(self, key: bytes, words: list[bytes]) -> None:
        self.copy = False
        self.replace = False
        self.login: list[bytes] = []
        self.keys = [key]
        # Where among the words the keys begin, if they are there.
        self.first_key = 0
        options = OptionCursor(words)
        while options.more():
            option = options.keyword()
            if option == b"COPY":
                self.copy = True
            elif option == b"REPLACE":
                self.replace = True
            elif option in _LOGIN_WORDS:
                self.login = options.take(_LOGIN_WORDS[option])
            elif option != b"KEYS":
                raise ReplyError(SYNTAX)
            elif key:
                raise ReplyError(
                    "ERR When using MIGRATE KEYS option, "
                    "the key argument must be set to the empty string"
                )
            else:
                self.first_key = options.position
                self.keys = options.rest()


def _migrated_keys(args: list[bytes]) -> list[tuple[int, str]]:
    try:
        first = _MigrateOptions(args[_MIGRATE_KEY], args[_MIGRATE_OPTIONS:]).first_key
    except ReplyError:
        first = 0
    if not first:
        return [(_MIGRATE_KEY, "pop")]
    return [(position, "pop") for position in range(_MIGRATE_OPTIONS + first, len(args))]


def _login_positions(args: list[bytes]) -> list[int]:
    # The search starts before the options' place, in case an argument was left out.
    return [
        at + 1 + offset
        for at in range(4, len(args))
        for offset in range(_LOGIN_WORDS.get(args[at].upper(), 0))
    ]


@family.command(
    "MIGRATE host port:int key:pop destination-db:int timeout:int [COPY] [REPLACE] "
    "[AUTH password|AUTH2 username password] [KEYS key:pop...]",
    WRITE,
    "Move keys to another server, while every client waits.",
    categories="dangerous",
    tips=VARIES,
    key_specs=[KeySpec("pop", _MIGRATE_KEY), KeySpec("pop", -2, -1, keyword=b"KEYS")],
    find_keys=_migrated_keys,
    secrets=_login_positions,
)
def migrate(
    session: Session,
    host: bytes,
    port: bytes,
    key: bytes,
    database: bytes,
    timeout: bytes,
    words: list[bytes],
) -> Status | ReplyError:
    db = session.db
    options = _MigrateOptions(key, words)
    timeout_ms = to_int(timeout)
    requests = [[b"AUTH", *options.login]] if options.login else []
    requests.append([b"SELECT", format_int(to_int(database))])
    keys = [key for key in dict.fromkeys(options.keys) if db.read(key) is not None]
    if not keys:
        return Status("NOKEY")
    peers = session.instance.service(Peers)
    address = (to_text(host), min(max(parse_int(port) or 0, 0), 65535))
    timeout_ms = timeout_ms if timeout_ms > 0 else _DEFAULT_TIMEOUT_MS
    # Were the keys sent along with a SELECT that fails, they would land in another database.
    failure = _first_failure(peers.exchange(address, options.login, requests, timeout_ms), requests)
    if failure is not None:
        return failure
    requests += [_restore_request(session, key, options.replace) for key in keys]
    replies = peers.exchange(address, options.login, requests, timeout_ms)
    answers = replies[len(requests) - len(keys) :]
    moved = [key for key, each in zip(keys, answers, strict=False) if isinstance(each, Status)]
    if moved and not options.copy:
        for key in moved:
            db.delete(key)
        session.record([b"DEL", *moved])
    return _first_failure(replies, requests) or OK


def _restore_request(session: Session, key: bytes, replace: bool) -> list[bytes]:
    db = session.db
    config = session.instance.config
    deadline_ms = db.deadline_ms(key)
    ttl_ms = 0 if deadline_ms == NO_DEADLINE else max(deadline_ms - db.keyspace.now_ms, 1)
    name = b"RESTORE-ASKING" if config.cluster_enabled else b"RESTORE"
    request = [name, key, format_int(ttl_ms), _payload(session, db.find(key))]
    return [*request, b"REPLACE"] if replace else request


def _first_failure(replies: list[LineReply], requests: list[list[bytes]]) -> ReplyError | None:
    for reply in replies:
        if isinstance(reply, ReplyError):
            return ReplyError(f"ERR Target instance replied with error: {reply.message}")
    if len(replies) < len(requests):
        return ReplyError("IOERR error or timeout reading to target instance")
    return None
