"""Strings and counters."""

from typing import Final, final

from mypy_extensions import mypyc_attr

from respstore.base.errors import NOT_FLOAT, OVERFLOW, SYNTAX, ReplyError, wrong_arity
from respstore.base.numbers import (
    INT32_MAX,
    INT64_MIN,
    add_wide_floats,
    fits_int64,
    format_int,
    parse_wide_float,
    to_int,
    to_int_between,
)
from respstore.base.releases import Since
from respstore.base.words import keyword
from respstore.commands.arguments.conditions import (
    COMPARISON_USAGE,
    COMPARISONS,
    comparison_holds,
    digest_of,
)
from respstore.commands.arguments.deadlines import (
    EXPIRY_USAGE,
    PAST_IS_EXPIRY,
    to_positive_deadline_ms,
)
from respstore.commands.arguments.options import only_option
from respstore.commands.arguments.strings import (
    as_buffer,
    as_string,
    make_editable,
    set_keeping_ttl,
    set_string,
)
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import FAST, GROWS, READ, WRITE
from respstore.keyspace.events import GENERIC, STRING
from respstore.keyspace.notifications import notify_overwrite
from respstore.keyspace.partition import NO_DEADLINE, Partition
from respstore.keyspace.ttl_changes import drop_ttl, expire_at
from respstore.resp.replies import OK, Reply

strings = Family("string", since="1.0")

_NX_WITH_GET: Final = Since("7.0")
_IFEQ: Final = Since("8.4 valkey-8.1")
_EVERY_COMPARISON: Final = Since("8.4")
_GETEX_CHECKS_TIME_FIRST: Final = Since("valkey-9.1")
_PAST_DEADLINE_DELETES: Final = Since("8.8 valkey-8.0")

# The commands that share `_Options`.
_GETEX: Final = 0
_MSETEX: Final = 1
_SET: Final = 2


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class _Options:
    """The options of SET, and those of them that MSETEX and GETEX have."""

    def __init__(self, session: Session, words: list[bytes], command: int) -> None:
        # NX or XX.
        self.condition = b""
        self.comparison = b""
        self.operand = b""
        self.get = False
        # EX, PX, EXAT, PXAT, KEEPTTL or PERSIST.
        self.ttl = b""
        self.amount: bytes | None = None
        position = 0
        while position < len(words):
            option = keyword(words[position])
            position += 1
            if option == b"EX" or option == b"PX" or option == b"EXAT" or option == b"PXAT":
                if position == len(words):
                    raise ReplyError(SYNTAX)
                self.ttl = only_option(self.ttl, option)
                self.amount = words[position]
                position += 1
            elif option == (b"PERSIST" if command == _GETEX else b"KEEPTTL"):
                self.ttl = only_option(self.ttl, option)
            elif command != _GETEX and (option == b"NX" or option == b"XX"):
                # Redis lets these follow a comparison, though not come before one.
                if self.comparison and not session.has(_EVERY_COMPARISON):
                    raise ReplyError(SYNTAX)
                self.condition = only_option(self.condition, option)
            elif command == _SET and option == b"GET":
                self.get = True
            elif command == _SET and option in COMPARISONS and position < len(words):
                since = _IFEQ if option == b"IFEQ" else _EVERY_COMPARISON
                if self.condition or not session.has(since):
                    raise ReplyError(SYNTAX)
                self.comparison = only_option(self.comparison, option)
                self.operand = words[position]
                position += 1
            else:
                raise ReplyError(SYNTAX)
        if self.get and self.condition == b"NX" and not session.has(_NX_WITH_GET):
            raise ReplyError(SYNTAX)

    def allow(self, db: Partition, key: bytes) -> bool:
        """Whether the conditions let this key be set."""
        if self.condition and (db.write(key) is None) != (self.condition == b"NX"):
            return False
        if self.comparison:
            return comparison_holds(self.comparison, self.operand, as_buffer(db.write(key)))
        return True

    def deadline_ms(self, db: Partition, command_name: str) -> int:
        if self.amount is None:
            return NO_DEADLINE
        return to_positive_deadline_ms(self.amount, self.ttl, db.keyspace.now_ms, command_name)


def _set_plain(db: Partition, key: bytes, value: bytes) -> None:
    db.check_quota(len(value))
    db.put(key, value)
    db.changed(key, STRING, b"set")


def _overwrite_keeping_ttl(session: Session, key: bytes, value: bytes) -> None:
    db = session.db
    old = db.write(key)
    set_keeping_ttl(db, key, old is not None, value)
    notify_overwrite(db, key, old, value)
    db.changed(key, STRING, b"set", restarts_ttl=False)
    session.record([b"SET", key, value, b"KEEPTTL"])


def _set_key_use(args: list[bytes]) -> list[tuple[int, str]]:
    options = [word.upper() for word in args[3:]]
    if b"GET" in options:
        return [(1, "update")]
    return [(1, "edit" if any([option in COMPARISONS for option in options]) else "overwrite")]


@strings.command(
    f"SET key:set value [NX|XX|{COMPARISON_USAGE}] [GET] [{EXPIRY_USAGE}|KEEPTTL]",
    WRITE | GROWS,
    "Store a string, whatever the key held.",
    find_keys=_set_key_use,
)
def set_(session: Session, key: bytes, value: bytes, words: list[bytes]) -> Reply:
    db = session.db
    if not words:
        _set_plain(db, key, value)
        return OK
    options = _Options(session, words, _SET)
    deadline_ms = options.deadline_ms(db, "set")
    old = as_string(db.read(key)) if options.get else None
    if not options.allow(db, key):
        return old
    if options.ttl == b"KEEPTTL":
        _overwrite_keeping_ttl(session, key, value)
    elif options.ttl and db.is_past(deadline_ms) and session.has(_PAST_DEADLINE_DELETES):
        if session.has(PAST_IS_EXPIRY) and db.write(key) is not None:
            expire_at(db, key, deadline_ms, True)
        else:
            _delete(session, key)
    else:
        set_string(session, db, key, value, deadline_ms)
    return old if options.get else OK


@strings.command("SETNX key:create value", WRITE | GROWS | FAST, "Store a string at a new key.")
def setnx(session: Session, key: bytes, value: bytes) -> int:
    if session.db.write(key) is not None:
        return 0
    _set_plain(session.db, key, value)
    return 1


@strings.command(
    "SETEX key:overwrite seconds:int value",
    WRITE | GROWS,
    "Store a string for some seconds.",
    since="2.0",
)
def setex(session: Session, key: bytes, seconds: bytes, value: bytes) -> Reply:
    deadline_ms = to_positive_deadline_ms(seconds, b"EX", session.db.keyspace.now_ms, "setex")
    set_string(session, session.db, key, value, deadline_ms)
    return OK


@strings.command(
    "PSETEX key:overwrite milliseconds:int value",
    WRITE | GROWS,
    "Store a string for some milliseconds.",
    since="2.6",
)
def psetex(session: Session, key: bytes, ttl: bytes, value: bytes) -> Reply:
    deadline_ms = to_positive_deadline_ms(ttl, b"PX", session.db.keyspace.now_ms, "psetex")
    set_string(session, session.db, key, value, deadline_ms)
    return OK


@strings.command("GET key:read", READ | FAST, "Read a string.")
def get(session: Session, key: bytes) -> Reply:
    return as_string(session.db.read(key))


@strings.command(
    "GETSET key:update value", WRITE | GROWS | FAST, "Store a string and return the old one."
)
def getset(session: Session, key: bytes, value: bytes) -> Reply:
    old = as_string(session.db.read(key))
    set_string(session, session.db, key, value, NO_DEADLINE)
    return old


@strings.command("GETDEL key:pop", WRITE | FAST, "Read a string and delete its key.", since="6.2")
def getdel(session: Session, key: bytes) -> Reply:
    value = as_string(session.db.read(key))
    _delete(session, key)
    return value


def _delete(session: Session, key: bytes) -> bool:
    existed = session.db.delete(key)
    if existed:
        session.record([b"DEL", key])
    return existed


@strings.command(
    f"DELEX key:discard [{COMPARISON_USAGE}]",
    WRITE | FAST,
    "Delete a key, if its value or the value's digest is as given.",
    find_keys=lambda args: [
        (1, "trim" if args[2:] and args[2].upper() in COMPARISONS else "remove")
    ],
    since="8.4",
)
def delex(session: Session, key: bytes, words: list[bytes]) -> bool:
    if words:
        if len(words) != 2:
            raise wrong_arity("delex")
        value = session.db.write(key)
        if value is None:
            return False
        if not isinstance(value, (bytes, bytearray)):
            raise ReplyError("ERR Key should be of string type if conditions are specified")
        comparison = keyword(words[0])
        if comparison not in COMPARISONS:
            raise ReplyError("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE")
        if not comparison_holds(comparison, words[1], value):
            return False
    return _delete(session, key)


@strings.command(
    "DELIFEQ key:remove expected",
    WRITE | FAST,
    "Delete a key that holds this string.",
    since="valkey-9.0",
)
def delifeq(session: Session, key: bytes, expected: bytes) -> bool:
    return as_buffer(session.db.write(key)) == expected and _delete(session, key)


@strings.command("DIGEST key:read", READ | FAST, "Give the XXH3 hash of a string.", since="8.4")
def digest(session: Session, key: bytes) -> bytes | None:
    value = as_buffer(session.db.read(key))
    return None if value is None else digest_of(value)


@strings.command(
    f"GETEX key:update [{EXPIRY_USAGE}|PERSIST]",
    WRITE | FAST,
    "Read a string and change its TTL.",
    since="6.2",
)
def getex(session: Session, key: bytes, words: list[bytes]) -> Reply:
    db = session.db
    options = _Options(session, words, _GETEX)
    if session.instance.release.has(_GETEX_CHECKS_TIME_FIRST):
        options.deadline_ms(db, "getex")
    value = as_string(db.read(key))
    if value is None:
        return None
    deadline_ms = options.deadline_ms(db, "getex")
    if deadline_ms != NO_DEADLINE:
        db.write(key)
        expire_at(db, key, deadline_ms, session.has(PAST_IS_EXPIRY))
    elif options.ttl and drop_ttl(db, key):
        session.record([b"PERSIST", key])
    return value


@strings.command(
    "MGET key:read...", READ | FAST, "Read several strings.", tips="request_policy:multi_shard"
)
def mget(session: Session, keys: list[bytes]) -> Reply:
    db = session.db
    values: list[bytes | None] = []
    for key in keys:
        value = db.read(key)
        if isinstance(value, bytearray):
            # Frozen in place, so that naming the key many times makes one copy.
            value = bytes(value)
            db.replace(key, value)
        values.append(value if isinstance(value, bytes) else None)
    return values


def _check_pairs(db: Partition, pairs: list[bytes], command_name: str) -> None:
    if len(pairs) % 2:
        raise wrong_arity(command_name)
    if db.store is not None:
        for position in range(1, len(pairs), 2):
            db.check_quota(len(pairs[position]))


def _set_pairs(db: Partition, pairs: list[bytes]) -> None:
    for position in range(0, len(pairs), 2):
        _set_plain(db, pairs[position], pairs[position + 1])


@strings.command(
    "MSET (key:overwrite value)...",
    WRITE | GROWS,
    "Store several strings at once.",
    since="1.0.1",
    tips="request_policy:multi_shard response_policy:all_succeeded",
)
def mset(session: Session, pairs: list[bytes]) -> Reply:
    _check_pairs(session.db, pairs, "mset")
    _set_pairs(session.db, pairs)
    return OK


@strings.command(
    "MSETNX (key:create value)...",
    WRITE | GROWS,
    "Store several strings if no key of them exists.",
    since="1.0.1",
)
def msetnx(session: Session, pairs: list[bytes]) -> int:
    _check_pairs(session.db, pairs, "msetnx")
    for key in pairs[::2]:
        if session.db.write(key) is not None:
            return 0
    _set_pairs(session.db, pairs)
    return 1


@strings.command(
    f"MSETEX numkeys:int (key:overwrite value)... [NX|XX] [{EXPIRY_USAGE}|KEEPTTL]",
    WRITE | GROWS,
    "Store several strings with one TTL, if all or none of their keys exist.",
    tips="request_policy:multi_shard response_policy:all_succeeded",
    since="8.4 valkey-9.1",
)
def msetex(session: Session, numkeys: bytes, words: list[bytes]) -> bool:
    db = session.db
    is_valkey = session.instance.release.is_valkey
    bad_count = "ERR invalid numkeys value" + (" or out of range" if is_valkey else "")
    end = 2 * to_int_between(numkeys, 1, INT32_MAX, bad_count)
    if end > len(words):
        raise ReplyError(SYNTAX if is_valkey else "ERR wrong number of key-value pairs")
    options = _Options(session, words[end:], _MSETEX)
    deadline_ms = options.deadline_ms(db, "msetex")
    pairs = words[:end]
    for position in range(0, end, 2):
        if not options.allow(db, pairs[position]):
            return False
    _check_pairs(db, pairs, "msetex")
    if not options.ttl:
        _set_pairs(db, pairs)
        session.record([b"MSET"] + pairs)
        return True
    for position in range(0, end, 2):
        key, value = pairs[position], pairs[position + 1]
        if deadline_ms == NO_DEADLINE:
            _overwrite_keeping_ttl(session, key, value)
            continue
        db.put(key, value, deadline_ms)
        # Redis sends these two events in the opposite order to SET's.
        if not is_valkey:
            db.notify(key, GENERIC, b"expire")
        db.changed(key, STRING, b"set")
        if is_valkey:
            db.notify(key, GENERIC, b"expire")
        if session.is_journalled():
            session.record([b"SET", key, value, b"PXAT", format_int(deadline_ms)])
    return True


@strings.command("STRLEN key:peek", READ | FAST, "Give the length of a string.", since="2.2")
def strlen(session: Session, key: bytes) -> int:
    value = as_buffer(session.db.read(key))
    return 0 if value is None else len(value)


@strings.command(
    "APPEND key:insert value", WRITE | GROWS | FAST, "Add to the end of a string.", since="2.0"
)
def append(session: Session, key: bytes, tail: bytes) -> int:
    db = session.db
    value = as_buffer(db.write(key))
    size = len(tail) if value is None else len(value) + len(tail)
    db.check_string_size(size)
    if value is None:
        db.add(key, tail)
    else:
        make_editable(db, key, value).extend(tail)
    db.changed(key, STRING, b"append")
    return size


@strings.command(
    "SETRANGE key:edit offset:int value", WRITE | GROWS, "Overwrite part of a string.", since="2.2"
)
def setrange(session: Session, key: bytes, offset_word: bytes, patch: bytes) -> int:
    db = session.db
    offset = to_int(offset_word)
    if offset < 0:
        raise ReplyError("ERR offset is out of range")
    value = as_buffer(db.write(key))
    if not patch:
        return 0 if value is None else len(value)
    editable = make_editable(db, key, value, offset + len(patch))
    editable[offset : offset + len(patch)] = patch
    db.changed(key, STRING, b"setrange")
    return len(editable)


@strings.command("GETRANGE key:read start:int end:int", READ, "Read part of a string.", since="2.4")
@strings.command("SUBSTR key:read start:int end:int", READ, "The old name of GETRANGE.")
def getrange(session: Session, key: bytes, start_word: bytes, end_word: bytes) -> Reply:
    start = to_int(start_word)
    end = to_int(end_word)
    value = as_buffer(session.db.read(key))
    if value is None or end < start < 0:
        return b""
    if start < 0:
        start = max(start + len(value), 0)
    if end < 0:
        end = max(end + len(value), 0)
    return value[min(start, len(value)) : min(end + 1, len(value))]


def _increment(db: Partition, key: bytes, amount: int) -> int:
    value = as_string(db.write(key))
    total = amount if value is None else to_int(value) + amount
    if not fits_int64(total):
        raise ReplyError(OVERFLOW)
    set_keeping_ttl(db, key, value is not None, format_int(total))
    db.changed(key, STRING, b"incrby")
    return total


@strings.command("INCR key:update", WRITE | GROWS | FAST, "Add one to a counter.")
def incr(session: Session, key: bytes) -> int:
    return _increment(session.db, key, 1)


@strings.command("DECR key:update", WRITE | GROWS | FAST, "Take one from a counter.")
def decr(session: Session, key: bytes) -> int:
    return _increment(session.db, key, -1)


@strings.command("INCRBY key:update increment:int", WRITE | GROWS | FAST, "Add to a counter.")
def incrby(session: Session, key: bytes, amount: bytes) -> int:
    return _increment(session.db, key, to_int(amount))


@strings.command("DECRBY key:update decrement:int", WRITE | GROWS | FAST, "Take from a counter.")
def decrby(session: Session, key: bytes, amount_word: bytes) -> int:
    amount = to_int(amount_word)
    if amount == INT64_MIN:
        raise ReplyError("ERR decrement would overflow")
    return _increment(session.db, key, -amount)


@strings.command(
    "INCRBYFLOAT key:update increment:float",
    WRITE | GROWS | FAST,
    "Add a fraction to a number.",
    since="2.6",
)
def incrbyfloat(session: Session, key: bytes, amount: bytes) -> bytes:
    db = session.db
    value = as_string(db.write(key))
    left = parse_wide_float(b"0" if value is None else value)
    right = parse_wide_float(amount)
    if left is None or right is None:
        raise ReplyError(NOT_FLOAT)
    total = add_wide_floats(left, right)
    set_keeping_ttl(db, key, value is not None, total)
    db.changed(key, STRING, b"incrbyfloat")
    session.record([b"SET", key, total, b"KEEPTTL"])
    return total
