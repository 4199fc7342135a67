"""Lists of an instance's commands. Each is made on demand, and kept until `answer-as` changes."""

from functools import cached_property

from respstore.config.directive import INSTANCE
from respstore.core.hooks import Service
from respstore.core.instance import Instance
from respstore.core.spec.command import CATEGORIES, Command
from respstore.core.spec.lookup import with_subcommands


class Catalogue(Service):
    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self.follows = INSTANCE

    def configure(self) -> None:
        for name in ("offered", "names", "names_by_category"):
            vars(self).pop(name, None)

    @cached_property
    def offered(self) -> list[Command]:
        """The release's top-level commands, but for those that `rename-command` removed."""
        renamed = self.instance.config.renamed_commands
        commands = self._in_release(self.instance.table.commands())
        return [each for each in commands if renamed.get(each.name.encode()) != b""]

    @cached_property
    def names(self) -> list[bytes]:
        """Of the offered commands and their subcommands."""
        return [each.name.encode() for each in self._in_release(with_subcommands(self.offered))]

    @cached_property
    def names_by_category(self) -> dict[bytes, list[bytes]]:
        modules = [
            each for each in self.instance.table.modules if self.instance.release.has(each.since)
        ]
        categories = CATEGORIES + [name for module in modules for name in module.categories]
        names: dict[bytes, list[bytes]] = {category.encode(): [] for category in categories}
        for command in self._in_release(with_subcommands(self.offered)):
            for category in command.categories():
                names[category.encode()].append(command.name.encode())
        return names

    def _in_release(self, commands: list[Command]) -> list[Command]:
        return [each for each in commands if self.instance.release.has(each.since)]
