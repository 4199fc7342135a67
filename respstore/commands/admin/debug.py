"""DEBUG and MODULE, which are off unless the configuration allows them."""

import time
from collections.abc import Callable
from typing import Final, final

from librt.strings import BytesWriter

from respstore.base.errors import NO_SUCH_KEY, ReplyError, to_text
from respstore.base.numbers import INT64_MAX, parse_float, parse_int, to_count
from respstore.commands.arguments.subcommands import subcommand_error
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import ADMIN, ALL_STORES, ANY_TIME, NO_ASYNC_LOADING, NO_SCRIPT
from respstore.core.spec.tips import ANY_ORDER
from respstore.formats.rdb.value_writer import write_value
from respstore.keyspace import events
from respstore.resp.replies import (
    FALSE,
    OK,
    TRUE,
    BigNumber,
    Constant,
    Push,
    Reply,
    SetReply,
    Status,
    Verbatim,
)
from respstore.services.persistence.saving import Loading
from respstore.values.types.registry import type_of
from respstore.values.types.string import redis_references

Subcommand = Callable[[Session, list[bytes]], Reply]

_LONGEST_SLEEP_SECONDS: Final = 86_400
_LRU_CLOCK_SECONDS: Final = 1 << 24
_MODULE_FLAGS: Final = ADMIN | NO_SCRIPT | NO_ASYNC_LOADING
_AFTER_ATTRIBUTE: Final = b"$39\r\nSome real reply following the attribute\r\n"
_ATTRIBUTE: Final = b"|1\r\n$14\r\nkey-popularity\r\n*2\r\n$7\r\nkey:123\r\n:90\r\n"
# Client libraries test their parsers against these very values.
_PROTOCOL_SAMPLES: Final[dict[str, Reply]] = {
    "string": b"Hello World",
    "integer": 12345,
    "double": 3.141,
    "bignum": BigNumber(b"1234567999999999999999999999999999999"),
    "null": None,
    "array": [0, 1, 2],
    "set": SetReply([0, 1, 2]),
    "map": {0: FALSE, 1: TRUE, 2: FALSE},
    "attrib": Constant(_AFTER_ATTRIBUTE, _ATTRIBUTE + _AFTER_ATTRIBUTE),
    "push": b"Some real reply following the push reply",
    "verbatim": Verbatim(b"This is a verbatim\nstring"),
    "true": TRUE,
    "false": FALSE,
}


@final
class _Declared:
    def __init__(self, usage: str, summary: str, code: Subcommand) -> None:
        parts = usage.split()[1:]
        self.usage = usage
        self.summary = summary
        self.code = code
        self.least_words = len([part for part in parts if not part.startswith("[")])
        self.most_words = INT64_MAX if "..." in usage else len(parts)


# Redis's table shows DEBUG as one command, so its subcommands are kept here.
_SUBCOMMANDS: Final[dict[bytes, _Declared]] = {}

debug = Family("server", since="4.0")
debug.container("MODULE", "The built-in modules. No other can be loaded.")


@debug.command(
    "DEBUG subcommand [arg...]",
    ADMIN | NO_SCRIPT | ANY_TIME | ALL_STORES,
    "Aids to testing: see DEBUG HELP.",
    since="1.0",
)
def debug_(session: Session, name: bytes, words: list[bytes]) -> Reply:
    if not _is_allowed(session, session.instance.config.enable_debug_command):
        return _not_allowed("debug")
    declared = _SUBCOMMANDS.get(name.upper())
    if declared is None or not declared.least_words <= len(words) <= declared.most_words:
        raise subcommand_error(session)
    return declared.code(session, words)


@debug.command("MODULE|LIST", ADMIN | NO_SCRIPT, "List the modules.", tips=ANY_ORDER)
def module_list(session: Session) -> Reply:
    return session.instance.table.describe_modules(session.instance.release)


@debug.command("MODULE|LOAD path [arg...]", _MODULE_FLAGS, "Unsupported.")
@debug.command(
    "MODULE|LOADEX path [CONFIG name value]... [ARGS arg...]",
    _MODULE_FLAGS,
    "Unsupported.",
    since="7.0",
)
def module_load(session: Session, path: bytes, words: list[bytes]) -> Reply:
    return _module_error(session, "ERR Error loading the extension: modules are not supported")


@debug.command("MODULE|UNLOAD name", _MODULE_FLAGS, "Unsupported.")
def module_unload(session: Session, name: bytes) -> Reply:
    if session.instance.table.has_module(to_text(name), session.instance.release):
        reason = "the module exports one or more module-side data types, can't unload"
    else:
        reason = "no such module with that name"
    return _module_error(session, f"ERR Error unloading module: {reason}")


def _module_error(session: Session, message: str) -> ReplyError:
    if _is_allowed(session, session.instance.config.enable_module_command):
        return ReplyError(message)
    return _not_allowed("module")


def _is_allowed(session: Session, who: str) -> bool:
    if who != "local":
        return who == "yes"
    host = session.address.rpartition(":")[0]
    return host in ("127.0.0.1", "[::1]", session.instance.config.unixsocket)


def _not_allowed(name: str) -> ReplyError:
    return ReplyError(
        f"ERR {name.upper()} command not allowed. If the enable-{name}-command option is set "
        'to "local", you can run it from a local connection, otherwise you need to set this '
        "option in the configuration file, and then restart the server."
    )


def _subcommand(usage: str, summary: str) -> Callable[[Subcommand], Subcommand]:
    def register(code: Subcommand) -> Subcommand:
        _SUBCOMMANDS[usage.split()[0].encode()] = _Declared(usage, summary, code)
        return code

    return register


@_subcommand("DIGEST", "Give a fingerprint of all data.")
def _digest(session: Session, words: list[bytes]) -> Reply:
    from respstore.keyspace.digest import keyspace_digest

    return Status(f"{keyspace_digest(session.db.keyspace):040x}")


@_subcommand("DIGEST-VALUE [key...]", "Give a fingerprint of each value.")
def _digest_value(session: Session, keys: list[bytes]) -> Reply:
    from respstore.keyspace.digest import value_digest

    return [Status(f"{value_digest(session.db, key):040x}") for key in keys]


@_subcommand("ERROR text", "Reply with this error.")
def _error(session: Session, words: list[bytes]) -> Reply:
    raise ReplyError(to_text(words[0]))


@_subcommand("LOG message", "Write a line in the server's log.")
def _log(session: Session, words: list[bytes]) -> Reply:
    session.instance.host.log("warning", "DEBUG LOG: " + " ".join(to_text(words[0]).splitlines()))
    return OK


@_subcommand("OBJECT key", "Describe how a value is held.")
def _object(session: Session, words: list[bytes]) -> Reply:
    db = session.db
    value = db.find(words[0])
    if value is None:
        raise ReplyError(NO_SUCH_KEY)
    config = session.instance.config
    serialized = BytesWriter()
    write_value(serialized, value, config.rdbcompression)
    idle_ms = db.idle_ms(words[0])
    used_at = (db.keyspace.now_ms - idle_ms) // 1000 % _LRU_CLOCK_SECONDS
    # Redis gives the value's address here, which a client has no business knowing.
    return Status(
        f"Value at:0x0 refcount:{redis_references(value)} "
        f"encoding:{type_of(value).redis_encoding(value, config)} "
        f"serializedlength:{len(serialized)} lru:{used_at} lru_seconds_idle:{idle_ms // 1000}"
    )


@_subcommand("POPULATE count [prefix] [size]", "Create string keys named prefix:0, prefix:1 ...")
def _populate(session: Session, words: list[bytes]) -> Reply:
    db = session.db
    count = to_count(words[0])
    prefix = words[1] if len(words) > 1 else b"key"
    size = to_count(words[2]) if len(words) > 2 else 0
    db.check_string_size(size)
    _check_writable(session)
    for number in range(count):
        key = b"%s:%d" % (prefix, number)
        if key not in db.locks and db.store_lock is None and db.write(key) is None:
            value = b"value:%d" % number
            value = value[:size].ljust(size, b"\0") if size else value
            db.add(key, value)
            db.changed(key, events.STRING, b"")
            session.record([b"SET", key, value])
    return OK


@_subcommand("PROTOCOL type", "Reply with a sample of a RESP3 type.")
def _protocol(session: Session, words: list[bytes]) -> Reply:
    name = to_text(words[0]).lower()
    if name not in _PROTOCOL_SAMPLES:
        names = "|".join(_PROTOCOL_SAMPLES)
        raise ReplyError(f"ERR Wrong protocol type name. Please use one of the following: {names}")
    if name == "push":
        if not session.resp3:
            raise ReplyError("ERR RESP2 is not supported by this command")
        session.push(Push([b"server-cpu-usage", 42]))
    return _PROTOCOL_SAMPLES[name]


@_subcommand("RELOAD", "Replace all data with a snapshot of itself.")
def _reload(session: Session, words: list[bytes]) -> Reply:
    from respstore.services.persistence.snapshots import restore_snapshot, take_snapshot

    instance = session.instance
    _check_writable(session)
    journal = instance.keyspace.journal
    # Replicas hold the same data already, and must not hear of the stores being dropped.
    to_replicas, journal.to_replicas = journal.to_replicas, False
    try:
        restore_snapshot(instance, take_snapshot(instance))
    finally:
        journal.to_replicas = to_replicas
    return OK


@_subcommand("SET-ACTIVE-EXPIRE 0|1", "With 0, an expired key is removed only when it is used.")
def _set_active_expire(session: Session, words: list[bytes]) -> Reply:
    session.instance.keyspace.sweeps_expired = bool(parse_int(words[0]))
    return OK


@_subcommand("SLEEP seconds", "Stop the whole server for a while.")
def _sleep(session: Session, words: list[bytes]) -> Reply:
    time.sleep(max(0, min(parse_float(words[0]) or 0, _LONGEST_SLEEP_SECONDS)))
    return OK


@_subcommand("DICT-RESIZING 0|1", "Tunes Redis's hash tables. No effect.")
@_subcommand("QUICKLIST-PACKED-THRESHOLD size", "Tunes Redis's list encoding. No effect.")
@_subcommand("REPLYBUFFER setting value", "Tunes Redis's reply buffers. No effect.")
def _without_effect(session: Session, words: list[bytes]) -> Reply:
    return OK


@_subcommand("HELP", "Print this help. Redis's other subcommands are unsupported.")
def _help(session: Session, words: list[bytes]) -> Reply:
    lines = ["DEBUG <subcommand> [<arg> [value] [opt] ...]. Subcommands are:"]
    for declared in _SUBCOMMANDS.values():
        lines += [declared.usage, f"    {declared.summary}"]
    return [Status(line) for line in lines]


def _check_writable(session: Session) -> None:
    """DEBUG is not flagged as a write, so no gate has asked this."""
    refusal = session.instance.write_refusal()
    if refusal is not None:
        raise ReplyError(refusal)
    if session.instance.service(Loading).active:
        raise ReplyError("ERR the data is still loading")
