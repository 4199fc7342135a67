"""Commands on keys of any type."""

from typing import Final

from respstore.base.errors import NO_SUCH_KEY, SYNTAX, ReplyError
from respstore.base.glob import Glob
from respstore.base.numbers import INT32_MAX, INT32_MIN, to_cursor, to_int_between
from respstore.commands.arguments.collections import recount_change
from respstore.commands.arguments.options import OptionCursor
from respstore.commands.arguments.scan import ScanOptions, scan_reply
from respstore.core.hooks import Target
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import FAST, GROWS, READ, WRITE
from respstore.core.store_definitions import restore_effect
from respstore.keyspace.events import GENERIC
from respstore.keyspace.notifications import notify_overwrite
from respstore.keyspace.partition import Partition
from respstore.resp.replies import OK, Reply, Status
from respstore.services.cluster.scan import ClusterScan
from respstore.services.cluster.slots import to_slot
from respstore.services.cluster.state import NOT_A_CLUSTER, Cluster
from respstore.values.base import Indexed, copy_value, payload_bytes
from respstore.values.types.registry import type_name, type_of

keys_family = Family("generic", since="1.0")

_SUMS_OVER_SHARDS: Final = "request_policy:multi_shard response_policy:agg_sum"
_SAME_KEY: Final = "ERR source and destination objects are the same"
_TYPE_REPLIES: Final[dict[str, Status]] = {}
# On a replica expired keys stay, and all of them may be expired.
_RANDOM_KEY_TRIES: Final = 100


@keys_family.command("DEL key:remove...", WRITE, "Delete keys.", tips=_SUMS_OVER_SHARDS)
@keys_family.command(
    "UNLINK key:remove...",
    WRITE | FAST,
    "Delete keys, as DEL does.",
    since="4.0",
    tips=_SUMS_OVER_SHARDS,
)
def delete(session: Session, keys: list[bytes]) -> int:
    deleted = 0
    for key in keys:
        if session.db.delete(key):
            deleted += 1
    return deleted


@keys_family.command(
    "EXISTS key:peek...", READ | FAST, "Count the keys that exist.", tips=_SUMS_OVER_SHARDS
)
def exists(session: Session, keys: list[bytes]) -> int:
    found = 0
    for key in keys:
        if session.db.peek(key) is not None:
            found += 1
    return found


@keys_family.command(
    "TOUCH key:peek...",
    READ | FAST,
    "Mark keys as just used.",
    since="3.2.1",
    tips=_SUMS_OVER_SHARDS,
)
def touch(session: Session, keys: list[bytes]) -> int:
    keyspace = session.db.keyspace
    touching = keyspace.execution.touching
    keyspace.execution.touching = True
    found = len([key for key in keys if session.db.read(key) is not None])
    keyspace.execution.touching = touching
    return found


@keys_family.command("TYPE key:peek", READ | FAST, "Give the type of a key's value.")
def type_(session: Session, key: bytes) -> Status:
    value = session.db.peek(key)
    name = "none" if value is None else type_name(value)
    if name not in _TYPE_REPLIES:
        _TYPE_REPLIES[name] = Status(name)
    return _TYPE_REPLIES[name]


@keys_family.command(
    "KEYS pattern:pattern",
    READ,
    "List the keys that match a pattern.",
    categories="dangerous",
    tips="request_policy:all_shards nondeterministic_output_order",
)
def keys_(session: Session, pattern: bytes) -> Reply:
    glob = Glob(pattern)
    return glob.select(session.db.live_keys(glob.prefix()))


@keys_family.command(
    "SCAN cursor:int [MATCH pattern:pattern] [COUNT count:int] [TYPE type]",
    READ,
    "List keys a few at a time.",
    since="2.8",
    tips="nondeterministic_output request_policy:special response_policy:special",
)
def scan(session: Session, cursor_word: bytes, words: list[bytes]) -> Reply:
    cursor, keys = _scan_page(session, to_cursor(cursor_word), words)
    return scan_reply(cursor, keys)


def _scan_page(session: Session, start: int, words: list[bytes]) -> tuple[int, list[bytes]]:
    db = session.db
    options = ScanOptions(session, words, b"TYPE")
    cursor, keys = db.scan(start, options.count)
    keys = options.select(keys)
    if options.type_name is not None:
        keys = [
            key for key in keys if type_name(db.data[key]).lower().encode() == options.type_name
        ]
    return cursor, keys


@keys_family.command(
    "CLUSTERSCAN cursor:shard [MATCH pattern:pattern] [COUNT count:int] [TYPE type] "
    "[SLOT slot:int]",
    READ,
    "Go through the keys of a cluster, or of one slot, a few at a time.",
    since="valkey-9.1",
    tips="nondeterministic_output request_policy:special response_policy:special",
)
def clusterscan(session: Session, cursor_word: bytes, words: list[bytes]) -> Reply:
    if not session.instance.config.cluster_enabled:
        raise ReplyError(NOT_A_CLUSTER)
    slot = -1
    scan_words: list[bytes] = []
    options = OptionCursor(words)
    while options.more():
        if options.accept(b"SLOT", 1):
            slot = to_slot(options.word())
        else:
            scan_words += options.take(2)
    walk = ClusterScan(session.instance.service(Cluster), cursor_word, slot)
    if not walk.is_here():
        return [walk.next_cursor(0), []]
    cursor, keys = _scan_page(session, to_cursor(walk.position), scan_words)
    return [walk.next_cursor(cursor), [key for key in keys if walk.covers(key)]]


@keys_family.command(
    "RANDOMKEY",
    READ,
    "Pick a key at random.",
    tips="request_policy:all_shards response_policy:special nondeterministic_output",
)
def randomkey(session: Session) -> Reply:
    db = session.db
    tries = 0
    while db.size():
        key = db.data.key_at(db.data.random_row(db.keyspace.random))
        if db.find(key) is not None:
            return key
        tries += 1
        if tries >= _RANDOM_KEY_TRIES and not db.keyspace.removes_expired:
            # Redis gives up with an expired key. A store never shows one.
            return key if db.store is None else None
    return None


def _rename(db: Partition, key: bytes, new_key: bytes, only_if_new: bool) -> bool:
    value = db.write(key)
    if value is None:
        raise ReplyError(NO_SUCH_KEY)
    if key == new_key or (only_if_new and db.write(new_key) is not None):
        return False
    deadline_ms = db.own_deadline_ms(key)
    db.remove(key)
    replaced = db.put_anew(new_key, value, deadline_ms)
    renamed = type_of(value).renamed if isinstance(value, Indexed) else None
    if renamed is not None:
        renamed(db, value, key)
    db.changed(key, GENERIC, b"rename_from")
    db.changed(new_key, GENERIC, b"rename_to")
    notify_overwrite(db, new_key, replaced, value)
    # Toward a save point, the leaving has already counted for the arrival.
    recount_change(db, 0)
    return True


@keys_family.command("RENAME key:pop newkey:overwrite", WRITE, "Rename a key.")
def rename(session: Session, key: bytes, new_key: bytes) -> Reply:
    _rename(session.db, key, new_key, False)
    return OK


@keys_family.command(
    "RENAMENX key:pop newkey:create",
    WRITE | FAST,
    "Rename a key unless the new name is taken.",
)
def renamenx(session: Session, key: bytes, new_key: bytes) -> int:
    return 1 if _rename(session.db, key, new_key, True) else 0


def _database(session: Session, word: bytes) -> Partition:
    return session.db.keyspace.database(to_int_between(word, INT32_MIN, INT32_MAX))


def _key_in_database(db: Partition, word: bytes, key: bytes) -> list[Target]:
    other = db.keyspace.find_database(word)
    return [] if other is None else [(other, key)]


def _check_welcome(db: Partition, key: bytes, value: object) -> None:
    if db.store is not None:
        db.store.check_key(key)
        if db.store.policy.max_value_bytes:
            db.check_quota(payload_bytes(value))


def _record_arrival(session: Session, destination: Partition, key: bytes) -> bool:
    """Between stores the request cannot be replayed: one side may not be in the log at all."""
    source = session.db
    if source.store is None and destination.store is None:
        return False
    if session.is_journalled():
        destination.record_instead(restore_effect(destination, key))
    return True


def _move_reaches(db: Partition, args: list[bytes]) -> list[Target]:
    return _key_in_database(db, args[2], args[1])


@keys_family.command(
    "MOVE key:update db:int", WRITE | FAST, "Move a key to another database.", reaches=_move_reaches
)
def move(session: Session, key: bytes, number: bytes) -> int:
    if session.instance.config.cluster_enabled:
        raise ReplyError("ERR MOVE is not allowed in cluster mode")
    source = session.db
    destination = _database(session, number)
    if destination is source:
        raise ReplyError(_SAME_KEY)
    value = source.write(key)
    if value is None or destination.write(key) is not None:
        return 0
    _check_welcome(destination, key, value)
    destination.put(key, value, source.own_deadline_ms(key))
    source.remove(key)
    source.changed(key, GENERIC, b"move_from")
    destination.changed(key, GENERIC, b"move_to")
    recount_change(destination, 0)
    if _record_arrival(session, destination, key):
        session.record([b"DEL", key])
    return 1


def _copy_reaches(db: Partition, args: list[bytes]) -> list[Target]:
    places = [place for place in range(3, len(args) - 1) if args[place].upper() == b"DB"]
    return _key_in_database(db, args[places[-1] + 1], args[2]) if places else []


@keys_family.command(
    "COPY source:read destination:overwrite [DB destination-db:int] [REPLACE]",
    WRITE | GROWS,
    "Copy a key, to another database if asked.",
    since="6.2",
    reaches=_copy_reaches,
)
def copy(session: Session, key: bytes, new_key: bytes, words: list[bytes]) -> int:
    source = destination = session.db
    replace = False
    options = OptionCursor(words)
    while options.more():
        if options.accept(b"REPLACE"):
            replace = True
        elif options.accept(b"DB"):
            destination = _database(session, options.word())
        else:
            raise ReplyError(SYNTAX)
    if destination is not source and session.instance.config.cluster_enabled:
        raise ReplyError("ERR Copying to another database is not allowed in cluster mode")
    if destination is source and key == new_key:
        raise ReplyError(_SAME_KEY)
    value = source.read(key)
    if value is None or (not replace and destination.write(new_key) is not None):
        return 0
    _check_welcome(destination, new_key, value)
    if not type_of(value).copyable:
        raise ReplyError("ERR not supported for this module key")
    duplicate = value.detached() if isinstance(value, Indexed) else copy_value(value)
    replaced = destination.put_anew(new_key, duplicate, source.own_deadline_ms(key))
    destination.changed(new_key, GENERIC, b"copy_to")
    notify_overwrite(destination, new_key, replaced, duplicate)
    _record_arrival(session, destination, new_key)
    return 1
