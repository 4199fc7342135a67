"""COMMAND."""

from respstore.base.errors import SYNTAX, ReplyError
from respstore.base.glob import Glob
from respstore.core.session import Session
from respstore.core.spec.command import Command, Family
from respstore.core.spec.describe import command_docs, command_info, key_flags, store_kind
from respstore.core.spec.flags import ANY_TIME, KEYS_OPTIONAL
from respstore.core.spec.tips import ANY_ORDER
from respstore.keyspace.keyspace import is_database_name
from respstore.resp.replies import Reply
from respstore.services.monitoring.catalogue import Catalogue

command_table = Family("server", since="2.8.13")


@command_table.command(
    "COMMAND",
    ANY_TIME,
    "Describe every command.",
    categories="connection",
    tips=ANY_ORDER,
    arity=-1,
)
def command_(session: Session, _: list[bytes]) -> Reply:
    return info(session, [])


@command_table.command("COMMAND|COUNT", ANY_TIME, "Count the commands.", categories="connection")
def count(session: Session) -> int:
    return len(session.instance.service(Catalogue).offered)


@command_table.command(
    "COMMAND|INFO [command-name...]",
    ANY_TIME,
    "Give the arity, flags and key positions of commands.",
    categories="connection",
    tips=ANY_ORDER,
)
def info(session: Session, names: list[bytes]) -> Reply:
    release = session.instance.release
    in_cluster = session.instance.config.cluster_enabled
    return [
        None if each is None else command_info(each, release, in_cluster)
        for each in _chosen(session, names)
    ]


@command_table.command(
    "COMMAND|DOCS [command-name...]",
    ANY_TIME,
    "Give the summary and arguments of commands.",
    since="7.0",
    categories="connection",
    tips=ANY_ORDER,
)
def docs(session: Session, names: list[bytes]) -> Reply:
    release = session.instance.release
    return {
        each.name: command_docs(each, release)
        for each in _chosen(session, names)
        if each is not None
    }


@command_table.command(
    "COMMAND|LIST [FILTERBY (MODULE module-name|ACLCAT category|PATTERN pattern:pattern)]",
    ANY_TIME,
    "Name the commands and their subcommands.",
    since="7.0",
    categories="connection",
    tips=ANY_ORDER,
)
def list_(session: Session, words: list[bytes]) -> Reply:
    catalogue = session.instance.service(Catalogue)
    if not words:
        return catalogue.names
    if len(words) != 3 or words[0].upper() != b"FILTERBY":
        raise ReplyError(SYNTAX)
    match words[1].upper():
        case b"MODULE":
            modules = session.instance.table.modules
            own = [
                each.commands() for each in modules if words[2] and each.name.encode() == words[2]
            ]
            return [name for name in catalogue.names if own and name in own[0]]
        case b"ACLCAT":
            return catalogue.names_by_category.get(words[2].lower(), [])
        case b"PATTERN":
            return Glob(words[2].lower()).select(catalogue.names)
    raise ReplyError(SYNTAX)


@command_table.command(
    "COMMAND|GETKEYS command [arg...]", ANY_TIME, "Find a request's keys.", categories="connection"
)
def getkeys(session: Session, name: bytes, rest: list[bytes]) -> Reply:
    return [key for key, _ in _keys_of(session, [name, *rest])]


@command_table.command(
    "COMMAND|GETKEYSANDFLAGS command [arg...]",
    ANY_TIME,
    "Find a request's keys, and what it does to each.",
    since="7.0",
    categories="connection",
)
def getkeysandflags(session: Session, name: bytes, rest: list[bytes]) -> Reply:
    return [[key, key_flags(kind)] for key, kind in _keys_of(session, [name, *rest])]


def _keys_of(session: Session, args: list[bytes]) -> list[tuple[bytes, str]]:
    command = session.instance.caller.find(args)
    if command is None:
        raise ReplyError("ERR Invalid command specified")
    signature = command.signature()
    position = signature.store_position if session.instance.config.cluster_enabled else 0
    if position and signature.fits(len(args)) and not is_database_name(args[position]):
        return [(args[position], store_kind(command))]
    has_keys = command.find_keys is not None
    lacks_counted_keys = False
    for spec in signature.key_specs:
        has_keys = has_keys or spec.kind != "shard"
        first, end = spec.span(args)
        lacks_counted_keys = lacks_counted_keys or (spec.counted and first == end)
    if not has_keys:
        raise ReplyError("ERR The command has no key arguments")
    if not signature.fits(len(args)):
        raise ReplyError("ERR Invalid number of arguments specified for command")
    keys = [(args[position], kind) for position, kind in command.key_uses(args)]
    if (not keys or lacks_counted_keys) and not command.flags & KEYS_OPTIONAL:
        raise ReplyError("ERR Invalid arguments specified for command")
    return keys


def _chosen(session: Session, names: list[bytes]) -> list[Command | None]:
    if not names:
        return list(session.instance.service(Catalogue).offered)
    named = [session.instance.table.find_named(name) for name in names]
    return [each if each is not None and session.has(each.since) else None for each in named]
