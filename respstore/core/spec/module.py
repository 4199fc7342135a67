"""What the server knows of a module before it has imported any of the module's code."""

from importlib import import_module
from typing import final

from respstore.base.releases import Release, Since
from respstore.core.spec.command import Command, families_in
from respstore.core.spec.table import index_commands
from respstore.values.codecs.module_fields import ModuleRecord
from respstore.values.types.registry import announce, announce_rdb_code


@final
class Module:
    """`package` has `commands`, with its families, and, if it adds types, `types`, with `TYPES`.

    Its commands' names, in lower case, each begin with one of `prefixes`. `type_names` are its
    types' names in RDB, and `categories` the ACL categories that it adds. `name` is what
    clients know it by, and `since` names the releases that have it, as `Since` describes. Without a
    `version` of its own it has that of the release, as most of Redis's modules do.

    `record_names` are those of its RDB records that belong to no key. A service of the module gives
    them in `module_records`, and `load_record` in the package's `records` takes them back.

    A module with no name holds what Redis has built in, such as a type with `rdb_codes` of its own.
    """

    def __init__(
        self,
        package: str,
        *,
        name: str,
        since: str,
        version: int = 0,
        prefixes: tuple[bytes, ...],
        type_names: tuple[str, ...] = (),
        record_names: tuple[str, ...] = (),
        rdb_codes: tuple[int, ...] = (),
        categories: tuple[str, ...] = (),
    ) -> None:
        self.package = package
        self.name = name
        self.since = Since(since)
        self._version = version
        self.prefixes = prefixes
        self.record_names = record_names
        self.categories = categories
        self._commands: dict[bytes, Command] | None = None
        for type_name in type_names:
            announce(type_name, package)
        for code in rdb_codes:
            announce_rdb_code(code, package)

    def version(self, release: Release) -> int:
        """As one number, 80402 for 8.4.2."""
        number = max(release.redis, release.full)
        return self._version or (number >> 16) * 10000 + (number >> 8 & 255) * 100 + (number & 255)

    def load_record(self, instance: object, record: ModuleRecord) -> None:
        import_module(f"{self.package}.records").load_record(instance, record)

    def commands(self) -> dict[bytes, Command]:
        if self._commands is None:
            self._commands = index_commands(families_in(import_module(f"{self.package}.commands")))
        return self._commands
