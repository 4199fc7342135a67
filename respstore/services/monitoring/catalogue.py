"""Lists of an instance's commands. Its table never changes, so each is drawn up once, on demand."""

from functools import cached_property

from respstore.core.hooks import Service
from respstore.core.spec.command import Command
from respstore.core.spec.lookup import with_subcommands


class Catalogue(Service):
    @cached_property
    def offered(self) -> list[Command]:
        """The top-level commands, but for those that `rename-command` removed."""
        renamed = self.instance.config.renamed_commands
        commands = self.instance.table.commands()
        return [each for each in commands if renamed.get(each.name.encode()) != b""]

    @cached_property
    def names(self) -> list[bytes]:
        """Of the offered commands and their subcommands."""
        return [each.name.encode() for each in with_subcommands(self.offered)]

    @cached_property
    def names_by_category(self) -> dict[bytes, list[bytes]]:
        categories = self.instance.table.categories
        names: dict[bytes, list[bytes]] = {category.encode(): [] for category in categories}
        for command in with_subcommands(self.offered):
            for category in command.categories():
                names[category.encode()].append(command.name.encode())
        return names
