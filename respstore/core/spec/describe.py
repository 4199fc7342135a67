"""Declarations in the shapes of COMMAND INFO and COMMAND DOCS.

A declaration never changes, so each reply is built once and shared: nobody may alter one.
"""

from functools import cache, lru_cache
from typing import Final

from respstore.base.releases import Release
from respstore.core.spec.command import CATEGORIES, Command
from respstore.core.spec.flags import FLAG_NAMES, READ
from respstore.core.spec.keys import KEY_KINDS, KeySpec
from respstore.core.spec.usage import CHOICE, SEQUENCE, TOKEN, UsagePart
from respstore.resp.replies import MapReply, Reply, SetReply, Status

# Enough for every command of a few releases.
_REMEMBERED_REPLIES: Final = 4096
_ARGUMENT_TYPES: Final = {
    TOKEN: "pure-token",
    SEQUENCE: "block",
    CHOICE: "oneof",
    "int": "integer",
    "float": "double",
    "time": "unix-time",
    "pattern": "pattern",
} | {kind: "key" for kind in KEY_KINDS if kind != "shard"}


@lru_cache(_REMEMBERED_REPLIES)
def command_info(command: Command, release: Release, in_cluster: bool = False) -> Reply:
    """In a cluster, a store's name stands as the command's only key, since clients route by it."""
    signature = command.signature()
    specs = signature.key_specs
    if in_cluster and signature.store_position:
        specs = [KeySpec(store_kind(command), signature.store_position)]
    first, last, step, is_complete = _key_range(specs)
    flags = [name for bit, name in FLAG_NAMES.items() if command.flags & bit]
    categories = command.categories()
    ordered = [name for name in CATEGORIES if name in categories]
    ordered += [name for name in categories if name not in CATEGORIES]
    subcommands = [
        command_info(each, release, in_cluster) for each in command.subcommands_in(release)
    ]
    info: list[Reply] = [
        command.name,
        command.arity_in(release),
        _status_set(flags if is_complete else [*flags, "movablekeys"]),
        first,
        last,
        step,
        _status_set([f"@{name}" for name in ordered]),
        SetReply(command.tips.split()),
        SetReply([_describe_keys(spec) for spec in specs]),
        subcommands or SetReply([]),
    ]
    return _ready_to_write(info)


def store_kind(command: Command) -> str:
    """The kind of key for which a command's store stands in a cluster."""
    return "read" if command.flags & READ else "update"


@cache
def key_flags(kind: str) -> SetReply:
    return _status_set(KEY_KINDS[kind].split())


@lru_cache(_REMEMBERED_REPLIES)
def command_docs(command: Command, release: Release) -> Reply:
    docs: dict[str, Reply] = {"summary": command.summary}
    since = release.first_with(command.since)
    if since:
        docs["since"] = since
    docs["group"] = command.group
    arguments = _arguments(command.signature().parts)
    if arguments:
        docs["arguments"] = [each.describe() for each in arguments]
    if command.subcommands:
        docs["subcommands"] = {
            each.name: command_docs(each, release) for each in command.subcommands_in(release)
        }
    return _ready_to_write(docs)


def _ready_to_write(reply: Reply) -> Reply:
    """The same reply, with the conversions done that the writer would otherwise do each time."""
    if isinstance(reply, str):
        return reply.encode()
    if isinstance(reply, dict):
        return MapReply([_ready_to_write(item) for pair in reply.items() for item in pair])
    if isinstance(reply, list):
        return [_ready_to_write(item) for item in reply]
    if isinstance(reply, SetReply):
        return SetReply([_ready_to_write(item) for item in reply.items])
    return reply


def _status_set(names: list[str]) -> SetReply:
    return SetReply([Status(name) for name in names])


def _key_range(specs: list[KeySpec]) -> tuple[int, int, int, bool]:
    """First key, last key and step, as older clients read them, and whether they tell it all."""
    first = last = step = 0
    is_complete = True
    for spec in specs:
        if spec.counted or spec.keyword or (first and spec.start != last + 1):
            is_complete = False
        else:
            first = first or spec.start
            last = spec.last if spec.last < 0 else spec.start + spec.last
            step = spec.step
    return first, last, step, is_complete


def _describe_keys(spec: KeySpec) -> dict[str, Reply]:
    if not spec.start:  # Only the command's `find_keys` can tell where these are.
        unknown: Reply = {"type": "unknown", "spec": {}}
        return {"flags": key_flags(spec.kind), "begin_search": unknown, "find_keys": unknown}
    begin: dict[str, Reply] = {"type": "index", "spec": {"index": spec.start}}
    if spec.keyword:
        begin = {"type": "keyword", "spec": {"keyword": spec.keyword, "startfrom": spec.start}}
    limit = spec.share if spec.share > 1 else 0
    find: Reply = {
        "type": "range",
        "spec": {"lastkey": spec.last, "keystep": spec.step, "limit": limit},
    }
    if spec.counted:
        find = {"type": "keynum", "spec": {"keynumidx": 0, "firstkey": 1, "keystep": spec.step}}
    return {"flags": key_flags(spec.kind), "begin_search": begin, "find_keys": find}


class _Argument:
    """A part as Redis documents it, where a token belongs to the value that it introduces."""

    def __init__(self, part: UsagePart, children: "list[_Argument]") -> None:
        self.kind = _ARGUMENT_TYPES.get(part.kind, "string")
        self.name: str = part.name.lower() or "-".join([child.name for child in children])
        self.token = part.name if part.kind == TOKEN else ""
        self.children = children
        self.flags: list[str] = []

    def describe(self) -> dict[str, Reply]:
        fields: dict[str, Reply] = {"name": self.name, "type": self.kind}
        if not self.children:
            fields["display_text"] = self.name
        if self.token:
            fields["token"] = self.token
        if self.flags:
            fields["flags"] = _status_set(self.flags)
        if self.children:
            fields["arguments"] = [child.describe() for child in self.children]
        return fields


def _arguments(parts: list[UsagePart]) -> list[_Argument]:
    arguments: list[_Argument] = []
    for argument in map(_argument, parts):
        follows_token = arguments and arguments[-1].kind == "pure-token" and not arguments[-1].flags
        if follows_token and not argument.token and "optional" not in argument.flags:
            argument.token = arguments.pop().token
        arguments.append(argument)
    return arguments


def _argument(part: UsagePart) -> _Argument:
    children = list(map(_argument, part.parts)) if part.kind == CHOICE else _arguments(part.parts)
    is_alone = len(children) == 1 and not (part.repeated and children[0].flags)
    argument = children[0] if is_alone else _Argument(part, children)
    if part.optional:
        argument.flags.insert(0, "optional")
    if part.repeated:
        argument.flags += ["multiple", "multiple_token"] if argument.token else ["multiple"]
    return argument
