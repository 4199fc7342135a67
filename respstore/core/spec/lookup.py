"""The command table: top-level commands by their real lower-case names."""

from typing import final

from respstore.base.releases import Release
from respstore.core.spec.command import CATEGORIES, Command
from respstore.core.spec.module import Module
from respstore.resp.replies import MapReply, Reply


@final
class CommandTable:
    """A module is imported when a name that could be one of its commands is first looked up."""

    def __init__(self, built_in: dict[bytes, Command], modules: list[Module]) -> None:
        self.built_in = built_in
        self.modules = modules
        self.categories = CATEGORIES + [name for each in modules for name in each.categories]
        self._descriptions: dict[Release, list[Reply]] = {}

    def get(self, name: bytes) -> Command | None:
        command = self.built_in.get(name)
        if command is None:
            for module in self.modules:
                if command is None and name.startswith(module.prefixes):
                    command = module.commands().get(name)
        return command

    def __getitem__(self, name: bytes) -> Command:
        command = self.get(name)
        if command is None:
            raise KeyError(name)
        return command

    def __contains__(self, name: bytes) -> bool:
        return self.get(name) is not None

    def public_name(self, name: bytes) -> bytes:
        """In its effects, a Redis module may put an underscore before its commands' names."""
        return name[1:] if name.startswith(b"_") and name[1:] in self else name

    def find_named(self, name: bytes) -> Command | None:
        """By the name that COMMAND and LATENCY use, such as `config|get`, in any letter case."""
        head, bar, tail = name.lower().partition(b"|")
        command = self.get(head)
        return command.subcommands.get(tail) if command is not None and bar else command

    def modules_in(self, release: Release) -> list[Module]:
        """Those that the release lists as modules."""
        return [each for each in self.modules if each.name and release.has(each.since)]

    def has_module(self, name: str, release: Release) -> bool:
        for module in self.modules:
            if name and module.name == name:
                return release.has(module.since)
        return False

    def describe_modules(self, release: Release) -> list[Reply]:
        """As MODULE LIST and HELLO give them. The list is shared, and must not be changed."""
        described = self._descriptions.get(release)
        if described is None:
            described = [_describe(each, release) for each in self.modules_in(release)]
            self._descriptions[release] = described
        return described

    def commands(self) -> list[Command]:
        """All of them, which imports every module."""
        of_modules = [each for module in self.modules for each in module.commands().values()]
        return [*self.built_in.values(), *of_modules]


def _describe(module: Module, release: Release) -> Reply:
    name, version = module.name.encode(), module.version(release)
    return MapReply([b"name", name, b"ver", version, b"path", b"", b"args", []])


def with_subcommands(commands: list[Command]) -> list[Command]:
    return [each for command in commands for each in (command, *command.subcommands.values())]
