"""FCALL and FUNCTION."""

from typing import Final

from respstore.base.errors import ReplyError, to_text
from respstore.base.glob import Glob
from respstore.commands.arguments.options import OptionCursor
from respstore.commands.arguments.scripts import (
    MAY_WRITE,
    ONLY_READS,
    is_flush_mode,
    request_flags,
    to_key_count,
)
from respstore.commands.arguments.subcommands import optional_word
from respstore.core.session import PRIMARY, Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import GROWS, NO_SCRIPT, WHILE_BUSY, WRITE
from respstore.core.spec.tips import ANY_ORDER, ON_ALL_SHARDS, ON_ANY_SHARD, SHARD_REPORT
from respstore.lua.interpreter import Program
from respstore.lua.libraries import Libraries
from respstore.lua.shebang import FLAGS
from respstore.resp.replies import OK, Reply, SetReply, Status
from respstore.services.scripting.scripts import Scripting

functions = Family("scripting", since="7.0")
functions.container("FUNCTION", "Manage libraries of Lua functions.")

_ENGINE: Final = b"LUA"


def _libraries(session: Session) -> Libraries:
    session.db.keyspace.durability.saw_definitions()
    return session.instance.service(Scripting).libraries


def _flags_by_name(session: Session, args: list[bytes]) -> int:
    function = session.instance.service(Scripting).libraries.find(args[1])
    return request_flags(session, args, None if function is None else function.flags)


def _run(session: Session, name: bytes, count: bytes, args: list[bytes], read_only: bool) -> Reply:
    scripting = session.instance.service(Scripting)
    function = _libraries(session).find(name)
    if function is None:
        raise ReplyError("ERR Function not found")
    key_count = to_key_count(count, args, "ERR Bad number of keys provided")
    interpreter = scripting.libraries.interpreter.get()
    return scripting.current.run(session, interpreter, function, key_count, args, read_only)


@functions.command(
    "FCALL function numkeys:int [key:update...] [arg...]",
    MAY_WRITE,
    "Run a function.",
    flags_for=_flags_by_name,
)
def fcall(session: Session, name: bytes, key_count: bytes, args: list[bytes]) -> Reply:
    return _run(session, name, key_count, args, read_only=False)


@functions.command(
    "FCALL_RO function numkeys:int [key:read...] [arg...]",
    ONLY_READS,
    "Run a function that has the no-writes flag.",
    flags_for=_flags_by_name,
)
def fcall_ro(session: Session, name: bytes, key_count: bytes, args: list[bytes]) -> Reply:
    return _run(session, name, key_count, args, read_only=True)


@functions.command(
    "FUNCTION|LOAD [REPLACE] function-code",
    WRITE | GROWS | NO_SCRIPT,
    "Add a library, and return its name.",
    tips=ON_ALL_SHARDS,
)
def function_load(session: Session, words: list[bytes]) -> Reply:
    for option in words[:-1]:
        if option.upper() != b"REPLACE":
            raise ReplyError(f"ERR Unknown option given: {to_text(option)}")
    name = _libraries(session).load(words[-1], len(words) > 1, timed=session.role != PRIMARY)
    session.record_globally([b"FUNCTION", b"LOAD", *words])
    return name


@functions.command(
    "FUNCTION|DELETE library-name", WRITE | NO_SCRIPT, "Remove a library.", tips=ON_ALL_SHARDS
)
def function_delete(session: Session, name: bytes) -> Reply:
    if not _libraries(session).delete(name):
        raise ReplyError("ERR Library not found")
    session.record_globally([b"FUNCTION", b"DELETE", name])
    return OK


@functions.command(
    "FUNCTION|FLUSH [ASYNC|SYNC]", WRITE | NO_SCRIPT, "Remove all libraries.", tips=ON_ALL_SHARDS
)
def function_flush(session: Session, words: list[bytes]) -> Reply:
    optional_word(session, words)
    if not is_flush_mode(words):
        raise ReplyError("ERR FUNCTION FLUSH only supports SYNC|ASYNC option")
    _libraries(session).flush()
    session.record_globally([b"FUNCTION", b"FLUSH", *words])
    return OK


@functions.command("FUNCTION|DUMP", NO_SCRIPT, "Return all libraries as one payload.")
def function_dump(session: Session) -> Reply:
    from respstore.formats.rdb.dump import dump_functions

    return dump_functions(_libraries(session).sources())


@functions.command(
    "FUNCTION|RESTORE serialized-value [FLUSH|APPEND|REPLACE]",
    WRITE | GROWS | NO_SCRIPT,
    "Add the libraries of a payload, or none of them.",
    tips=ON_ALL_SHARDS,
)
def function_restore(session: Session, payload: bytes, words: list[bytes]) -> Reply:
    from respstore.formats.rdb.dump import load_functions

    word = optional_word(session, words)
    policy = b"APPEND" if word is None else word.upper()
    if policy not in (b"FLUSH", b"APPEND", b"REPLACE"):
        raise ReplyError(
            "ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE."
        )
    _libraries(session).restore(
        load_functions(payload),
        replace=policy == b"REPLACE",
        flush=policy == b"FLUSH",
        timed=session.role != PRIMARY,
    )
    session.record_globally([b"FUNCTION", b"RESTORE", payload, *words])
    return OK


@functions.command(
    "FUNCTION|LIST [LIBRARYNAME library-name-pattern] [WITHCODE]",
    NO_SCRIPT,
    "Describe the libraries and their functions.",
    tips=ANY_ORDER,
)
def function_list(session: Session, words: list[bytes]) -> Reply:
    with_code = False
    pattern: bytes | None = None
    options = OptionCursor(words, error="ERR library name argument was not given")
    while options.more():
        if not with_code and options.accept(b"WITHCODE"):
            with_code = True
        elif pattern is None and options.accept(b"LIBRARYNAME"):
            pattern = options.word()
        else:
            raise ReplyError(f"ERR Unknown argument {to_text(options.word())}")
    glob = Glob(b"*" if pattern is None else pattern, ignore_case=True)
    reply = []
    for library in _libraries(session).by_name.values():
        if glob.matches(library.name):
            entry: dict[bytes, Reply] = {
                b"library_name": library.name,
                b"engine": _ENGINE,
                b"functions": [_describe(function) for function in library.functions],
            }
            if with_code:
                entry[b"library_code"] = library.source
            reply.append(entry)
    return reply


def _describe(function: Program) -> dict[bytes, Reply]:
    flags = [Status(to_text(name)) for name, flag in FLAGS.items() if function.flags & flag]
    return {b"name": function.name, b"description": function.description, b"flags": SetReply(flags)}


@functions.command(
    "FUNCTION|STATS",
    NO_SCRIPT | WHILE_BUSY,
    "Describe the running function, and count the libraries.",
    tips=SHARD_REPORT,
)
def function_stats(session: Session) -> Reply:
    scripting = session.instance.service(Scripting)
    current = scripting.current
    running: Reply = None
    if current.session is not None:
        if not current.program.is_function:
            raise scripting.busy_error()
        running = {
            b"name": current.program.name,
            b"command": current.request,
            b"duration_ms": int((session.instance.clock.stopwatch() - current.started) * 1000),
        }
    counts = {
        b"libraries_count": len(scripting.libraries.by_name),
        b"functions_count": len(scripting.libraries.functions),
    }
    return {b"running_script": running, b"engines": {_ENGINE: counts}}


@functions.command(
    "FUNCTION|KILL",
    NO_SCRIPT | WHILE_BUSY,
    "Stop a function that has not written.",
    tips=ON_ANY_SHARD,
)
def function_kill(session: Session) -> Reply:
    return session.instance.service(Scripting).kill(function=True)
