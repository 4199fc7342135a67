"""Commands by the names that COMMAND and LATENCY use, such as `config|get`."""

from respstore.core.spec.command import Command


def find_named(table: dict[bytes, Command], name: bytes) -> Command | None:
    head, bar, tail = name.lower().partition(b"|")
    command = table.get(head)
    return command.subcommands.get(tail) if command is not None and bar else command


def with_subcommands(commands: list[Command]) -> list[Command]:
    return [each for command in commands for each in (command, *command.subcommands.values())]
