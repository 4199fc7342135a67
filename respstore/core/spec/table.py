"""Gathers families' commands by name, and gives each container its HELP."""

from functools import cache, partial

from respstore.core.spec.command import Command, Family
from respstore.core.spec.flags import ANY_TIME
from respstore.core.spec.usage import CHOICE, UsagePart
from respstore.resp.replies import Status


def index_commands(families: list[Family]) -> dict[bytes, Command]:
    """Top-level commands by lower-case name, with each subcommand under its container."""
    commands = [command for family in families for command in family.commands]
    table: dict[bytes, Command] = {}
    for command in sorted(commands, key=lambda each: each.is_subcommand):
        parent, _, name = command.name.encode().rpartition(b"|")
        home = table[parent].subcommands if parent else table
        if home.setdefault(name, command) is not command:
            raise ValueError(f"{command.name} is declared twice")
    for command in table.values():
        if command.subcommands and b"help" not in command.subcommands:
            command.subcommands[b"help"] = _help_command(command)
        for subcommand in command.subcommands.values():
            subcommand.flags |= command.subcommand_flags
            if subcommand.since.redis < command.since.redis:
                subcommand.since = command.since
    return table


def syntax_of(command: Command) -> str:
    """The usage line as people read it, without the kinds."""
    name = command.name.upper().replace("|", " ")
    return " ".join([name, *[_spell(part, False) for part in command.signature().parts]])


def _spell(part: UsagePart, enclosed: bool) -> str:
    if not part.parts:
        text = part.name
    else:
        is_choice = part.kind == CHOICE
        text = (" | " if is_choice else " ").join([_spell(p, is_choice) for p in part.parts])
    if part.repeated:
        text = f"{text} ..." if part.optional else f"{text} [{text} ...]"
    if part.optional:
        return f"[{text}]"
    return f"<{text}>" if part.kind == CHOICE and not enclosed else text


def _help_command(container: Command) -> Command:
    command = Command(
        container.group,
        container.group_category,
        f"{container.name}|HELP",
        ANY_TIME,
        "Print this help.",
    )
    # A container that can be called by itself, as COMMAND can, shares its categories with its HELP.
    shared = "" if container.handler is None else container.extra_categories
    command.extra_categories = f"-pubsub {shared}"
    command.handler = partial(_help, container)
    return command


def _help(container: Command, session: object) -> list[Status]:
    return _help_lines(container)


@cache
def _help_lines(container: Command) -> list[Status]:
    lines = [f"{container.name.upper()} <subcommand> [<arg> [value] [opt] ...]. Subcommands are:"]
    for subcommand in container.subcommands.values():
        lines += [syntax_of(subcommand).partition(" ")[2], f"    {subcommand.summary}"]
    return [Status(line) for line in lines]
