"""EVAL and SCRIPT."""

from typing import Final

from respstore.base.errors import NOT_INTEGER, ReplyError
from respstore.base.releases import Since
from respstore.commands.arguments.scripts import (
    MAY_WRITE,
    ONLY_READS,
    is_flush_mode,
    request_flags,
    to_key_count,
)
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import NO_SCRIPT, WHILE_BUSY, WHILE_STALE
from respstore.core.spec.tips import ON_ALL_NODES, ON_ANY_SHARD
from respstore.lua.shebang import script_flags
from respstore.resp.replies import OK, Reply
from respstore.services.scripting.scripts import Scripting

scripts = Family("scripting", since="2.6")
scripts.services.append(Scripting)
scripts.container("SCRIPT", "Manage the cache of Lua scripts.")

_SHA_LENGTH: Final = 40
_SHEBANGS: Final = Since("7.0")
_SHORT_NOSCRIPT: Final = Since("valkey-8.0")


def _no_such_script(session: Session) -> ReplyError:
    advice = "" if session.has(_SHORT_NOSCRIPT) else " Please use EVAL."
    return ReplyError(f"NOSCRIPT No matching script.{advice}")


def _check_shebang(session: Session, source: bytes) -> None:
    if not session.has(_SHEBANGS) and source.startswith(b"#"):
        raise ReplyError(
            "ERR Error compiling script (new function): user_script:1: unexpected symbol near '#'"
        )


def _flags_by_source(session: Session, args: list[bytes]) -> int:
    try:
        return request_flags(session, args, script_flags(args[1]))
    except ReplyError:
        return request_flags(session, args, None)


def _flags_by_sha(session: Session, args: list[bytes]) -> int:
    script = session.instance.service(Scripting).scripts.find(args[1])
    return request_flags(session, args, None if script is None else script.program.flags)


def _run_source(
    session: Session, source: bytes, count: bytes, args: list[bytes], read_only: bool
) -> Reply:
    key_count = to_key_count(count, args, NOT_INTEGER)
    _check_shebang(session, source)
    scripting = session.instance.service(Scripting)
    program = scripting.scripts.runnable(scripting.scripts.for_eval(source))
    interpreter = scripting.scripts.interpreter.get()
    return scripting.current.run(session, interpreter, program, key_count, args, read_only)


def _run_sha(
    session: Session, sha: bytes, count: bytes, args: list[bytes], read_only: bool
) -> Reply:
    if len(sha) != _SHA_LENGTH:
        raise _no_such_script(session)
    key_count = to_key_count(count, args, NOT_INTEGER)
    scripting = session.instance.service(Scripting)
    script = scripting.scripts.find(sha)
    if script is None:
        raise _no_such_script(session)
    program = scripting.scripts.runnable(script)
    interpreter = scripting.scripts.interpreter.get()
    return scripting.current.run(session, interpreter, program, key_count, args, read_only)


@scripts.command(
    "EVAL script numkeys:int [key:update...] [arg...]",
    MAY_WRITE,
    "Run a Lua script.",
    flags_for=_flags_by_source,
)
def eval_(session: Session, source: bytes, key_count: bytes, args: list[bytes]) -> Reply:
    return _run_source(session, source, key_count, args, read_only=False)


@scripts.command(
    "EVAL_RO script numkeys:int [key:read...] [arg...]",
    ONLY_READS,
    "Run a Lua script that may not write.",
    since="7.0",
    flags_for=_flags_by_source,
)
def eval_ro(session: Session, source: bytes, key_count: bytes, args: list[bytes]) -> Reply:
    return _run_source(session, source, key_count, args, read_only=True)


@scripts.command(
    "EVALSHA sha1 numkeys:int [key:update...] [arg...]",
    MAY_WRITE,
    "Run a cached script.",
    flags_for=_flags_by_sha,
)
def evalsha(session: Session, sha: bytes, key_count: bytes, args: list[bytes]) -> Reply:
    return _run_sha(session, sha, key_count, args, read_only=False)


@scripts.command(
    "EVALSHA_RO sha1 numkeys:int [key:read...] [arg...]",
    ONLY_READS,
    "Run a cached script that may not write.",
    since="7.0",
    flags_for=_flags_by_sha,
)
def evalsha_ro(session: Session, sha: bytes, key_count: bytes, args: list[bytes]) -> Reply:
    return _run_sha(session, sha, key_count, args, read_only=True)


@scripts.command(
    "SCRIPT|LOAD script",
    NO_SCRIPT | WHILE_STALE,
    "Cache a script until SCRIPT FLUSH, and return its SHA-1.",
    tips=ON_ALL_NODES,
)
def script_load(session: Session, source: bytes) -> Reply:
    _check_shebang(session, source)
    return session.instance.service(Scripting).scripts.pin(source).sha


@scripts.command(
    "SCRIPT|SHOW sha1", NO_SCRIPT, "Give a cached script's source.", since="valkey-8.0"
)
def script_show(session: Session, sha: bytes) -> Reply:
    script = session.instance.service(Scripting).scripts.by_sha.get(sha.lower())
    if script is None:
        raise _no_such_script(session)
    return script.source


@scripts.command(
    "SCRIPT|EXISTS sha1...",
    NO_SCRIPT,
    "Say which scripts are cached.",
    tips="request_policy:all_shards response_policy:agg_logical_and",
)
def script_exists(session: Session, shas: list[bytes]) -> Reply:
    cached = session.instance.service(Scripting).scripts.by_sha
    return [int(sha.lower() in cached) for sha in shas]


@scripts.command(
    "SCRIPT|FLUSH [ASYNC|SYNC]", NO_SCRIPT, "Forget all cached scripts.", tips=ON_ALL_NODES
)
def script_flush(session: Session, words: list[bytes]) -> Reply:
    if not is_flush_mode(words):
        raise ReplyError("ERR SCRIPT FLUSH only support SYNC|ASYNC option")
    cache = session.instance.service(Scripting).scripts
    count = len(cache.by_sha)
    session.db.keyspace.garbage.take_containers(cache.flush(), count)
    return OK


@scripts.command(
    "SCRIPT|KILL", NO_SCRIPT | WHILE_BUSY, "Stop a script that has not written.", tips=ON_ANY_SHARD
)
def script_kill(session: Session) -> Reply:
    return session.instance.service(Scripting).kill(function=False)


@scripts.command(
    "SCRIPT|DEBUG (YES|SYNC|NO)", NO_SCRIPT, "Only NO: there is no Lua debugger.", since="3.2"
)
def script_debug(session: Session, mode: bytes) -> Reply:
    if mode.upper() in (b"YES", b"SYNC"):
        raise ReplyError("ERR the Lua debugger is not supported")
    if mode.upper() != b"NO":
        raise ReplyError("ERR Use SCRIPT DEBUG YES/SYNC/NO")
    return OK
