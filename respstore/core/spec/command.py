"""A command's declaration.

A handler takes the session, then one `bytes` for each leading argument that is always there, then,
if the usage has anything optional or repeated, a list of the rest. It converts its own arguments,
because Redis finds errors in a different order for each command.

Declaring is cheap: a usage line is parsed when the command is first used.
"""

from collections.abc import Callable
from typing import Final, TypeVar, final

from respstore.base.releases import ALWAYS, Release, Since
from respstore.core.spec import flags as flag
from respstore.core.spec.keys import KeySpec, derive_key_specs
from respstore.core.spec.usage import SEQUENCE, TOKEN, UsagePart, parse_usage
from respstore.keyspace.waiters import Result

Handler = Callable[..., Result]
H = TypeVar("H", bound=Handler)
# For a request, the position and kind of each key.
KeyFinder = Callable[[list[bytes]], list[tuple[int, str]]]
# For a request, which may be malformed, the position of each word that must not be shown.
SecretFinder = Callable[[list[bytes]], list[int]]
# For a request, the error that refuses it, if any.
Objection = Callable[[list[bytes]], str | None]

# ACL categories, in the order in which Redis lists them. The last is ours.
CATEGORIES: Final = (
    "keyspace read write set sortedset list hash string bitmap hyperloglog geo stream pubsub admin "
    "fast slow blocking dangerous connection transaction scripting objectstore"
).split()
# The ACL category that each documentation group implies.
_GROUP_CATEGORY: Final = {
    "generic": "keyspace",
    "sorted-set": "sortedset",
    "transactions": "transaction",
    "server": "",
    "cluster": "",
    "testing": "",
}


def _first_word(part: UsagePart) -> UsagePart:
    return _first_word(part.parts[0]) if part.parts else part


def _valued_options(parts: list[UsagePart]) -> set[bytes]:
    found: set[bytes] = set()
    for part in parts:
        found |= _valued_options(part.parts)
        if part.kind == SEQUENCE and part.parts[0].kind == TOKEN:
            value = part.parts[1]
            if not value.parts and value.kind != TOKEN:
                found.add(part.parts[0].name.encode())
    return found


def secret_from(position: int) -> SecretFinder:
    """The `secrets` of a command in which any word from this position on may be a password."""
    return lambda args: list(range(position, len(args)))


def fits(arity: int, word_count: int) -> bool:
    return word_count == arity or 0 < -arity <= word_count


@final
class Signature:
    """What a usage line says about the words of a request."""

    def __init__(self, arguments: str, name_words: int, arity: int) -> None:
        self.parts: list[UsagePart] = parse_usage(arguments)
        self.name_words = name_words
        least = name_words + sum([part.least_words() for part in self.parts])
        is_fixed = all([part.has_fixed_width() for part in self.parts])
        # As Redis counts it: the name is included, and -n means n or more.
        self.arity = arity or (least if is_fixed else -least)
        self.leading = 0
        # Where a store's name stands, or 0.
        self.store_position = 0
        for part in self.parts:
            if not part.has_fixed_width() or name_words + self.leading >= abs(self.arity):
                break
            if part.kind == "store":
                self.store_position = name_words + self.leading
            self.leading += part.least_words()
        self.key_specs = derive_key_specs(self.parts, name_words)
        self._valued_options = _valued_options(self.parts)

    def value_of_option(self, args: list[bytes], option: bytes) -> bytes | None:
        """The word after `option` in a request whose options each take one word or none."""
        position = self.name_words + self.leading
        for part in self.parts[self.leading :]:
            if _first_word(part).kind == TOKEN:
                break
            # What repeats before the options does so once for each key.
            first, end = self.key_specs[0].span(args) if part.repeated else (0, 1)
            position += end - first
        while position < len(args) - 1:
            word = args[position].upper()
            if word == option:
                return args[position + 1]
            position += 2 if word in self._valued_options else 1
        return None

    def fits(self, word_count: int) -> bool:
        """Whether the arity allows a request of this many words."""
        return fits(self.arity, word_count)


@final
class Command:
    """All that the rest of the server knows about a command. Nothing else goes by its name.

    `Family.command` describes the optional parts.
    """

    def __init__(self, group: str, category: str, usage: str, flags: int, summary: str) -> None:
        self.group = group
        self.group_category = category
        self.usage = usage
        self.flags = flags
        self.summary = summary
        # `config|get` for a subcommand, whose usage begins `CONFIG|GET`.
        head, _, arguments = usage.partition(" ")
        self.name = head.lower()
        self.top_name = self.name.partition("|")[0]
        self.is_subcommand = self.name != self.top_name
        self._arguments = arguments
        self.handler: Handler | None = None
        self.since = ALWAYS
        self.extras_since = ALWAYS
        self.subcommands: dict[bytes, Command] = {}
        self.extra_categories = ""
        self.tips = ""
        self.arity_override = 0
        self.key_specs_override: list[KeySpec] | None = None
        self.find_keys: KeyFinder | None = None
        self.reaches: Callable[..., object] | None = None
        self.flags_for: Callable[..., int] | None = None
        self.selects: Callable[..., object] | None = None
        self.stores: Callable[..., list[bytes]] | None = None
        self.channels: slice | None = None
        self.secrets: SecretFinder | None = None
        self.cluster_refusal: Objection | None = None
        self.subcommand_flags = 0
        self._signature: Signature | None = None

    def signature(self) -> Signature:
        if self._signature is None:
            signature = Signature(
                self._arguments, 2 if self.is_subcommand else 1, self.arity_override
            )
            if self.key_specs_override is not None:
                signature.key_specs = self.key_specs_override
            self._signature = signature
        return self._signature

    def arity_in(self, release: Release) -> int:
        arity = self.signature().arity
        return arity if release.has(self.extras_since) else abs(arity)

    def subcommands_in(self, release: Release) -> "list[Command]":
        return [each for each in self.subcommands.values() if release.has(each.since)]

    def categories(self) -> list[str]:
        """ACL categories, without the @, in no particular order."""
        names = self.extra_categories.split()
        names.append(self.group_category)
        names.append("fast" if self.flags & flag.FAST else "slow")
        if self.flags & flag.WRITE:
            names.append("write")
        if self.flags & flag.READ and self.group != "scripting":
            names.append("read")
        if self.flags & flag.ADMIN:
            names += ["admin", "dangerous"]
        if self.flags & flag.BLOCKS:
            names.append("blocking")
        # A declaration takes away a category that does not apply by naming it with a minus.
        return [n for n in dict.fromkeys(names) if n[:1] not in ("", "-") and f"-{n}" not in names]

    def key_uses(self, args: list[bytes]) -> list[tuple[int, str]]:
        """The position and kind of each key, shard channels included."""
        if self.find_keys is not None:
            return self.find_keys(args)
        uses: list[tuple[int, str]] = []
        for spec in self.signature().key_specs:
            position, end = spec.span(args)
            while position < end:
                uses.append((position, spec.kind))
                position += spec.step
        return uses

    def only_key_position(self) -> int:
        """Where the key stands in a command that touches one key and nothing else, or 0."""
        specs = self.signature().key_specs
        # With an arity of -1 the request may have no arguments, and so no key at that position.
        if len(specs) != 1 or self.reaches is not None or self.signature().arity == -1:
            return 0
        spec = specs[0]
        return (
            0 if spec.last or spec.counted or spec.keyword or spec.kind == "shard" else spec.start
        )

    def redacted(self, args: list[bytes]) -> list[bytes]:
        """The request with its secrets replaced, whether or not it is well formed."""
        if self.secrets is None:
            return args
        hidden = set(self.secrets(args))
        return [b"(redacted)" if at in hidden else word for at, word in enumerate(args)]

    def keys(self, args: list[bytes]) -> list[bytes]:
        return [args[position] for position, kind in self.key_uses(args) if kind != "shard"]


@final
class Family:
    """The commands of one module, all in one of Redis's documentation groups."""

    def __init__(self, group: str, category: str | None = None, *, since: str = "") -> None:
        """`category` is the commands' ACL category, if that does not follow from the group.

        `since` holds for each command that does not give its own.
        """
        self.since = Since(since)
        self.group = group
        self.category = _GROUP_CATEGORY.get(group, group) if category is None else category
        self.commands: list[Command] = []
        # Classes of `core.hooks.Service` that every instance starts with.
        self.services: list[type] = []

    def command(
        self,
        usage: str,
        flags: int,
        summary: str,
        *,
        since: str = "",
        extras_since: str = "",
        categories: str = "",
        tips: str = "",
        arity: int = 0,
        key_specs: list[KeySpec] | None = None,
        find_keys: KeyFinder | None = None,
        reaches: Callable[..., object] | None = None,
        flags_for: Callable[..., int] | None = None,
        selects: Callable[..., object] | None = None,
        stores: Callable[..., list[bytes]] | None = None,
        channels: slice | None = None,
        secrets: SecretFinder | None = None,
        cluster_refusal: Objection | None = None,
    ) -> Callable[[H], H]:
        """Declare a command. Below, `db` is the selected partition and `args` the whole request.

        - `since` names the first releases with the command, in the form that `Since` describes.
          While the server answers as any other, clients are told that there is no such command.
        - `extras_since` names the first releases that take more than the fewest words. To older
          ones, a longer request has the wrong number of arguments.
        - `arity`, `key_specs` and `find_keys(args)` override what the usage line implies.
        - `reaches(db, args)` lists the (partition, key) pairs that the command touches beside its
          own keys, with None for a whole partition. Locks, quotas and ACL read it.
        - `flags_for(session, args)` gives one request's flags where they vary, as for a script.
        - `selects(db, args)` gives the partition that the command selects, or None if it will fail.
        - `stores(db, args)` names the stores for which ACL is asked, where they do not follow from
          the command's keys, its `store` argument or `reaches`.
        - `channels` is the words of a request that ACL checks as channels.
        - `secrets(args)` gives the positions that MONITOR and SLOWLOG hide.
        - `cluster_refusal(args)` gives the error with which cluster mode refuses the request.
        """
        command = Command(self.group, self.category, usage, flags, summary)
        command.since = Since(since) if since else self.since
        command.extras_since = Since(extras_since) if extras_since else ALWAYS
        command.extra_categories = categories
        command.tips = tips
        command.arity_override = arity
        command.key_specs_override = key_specs
        command.find_keys = find_keys
        command.reaches = reaches
        command.flags_for = flags_for
        command.selects = selects
        command.stores = stores
        command.channels = channels
        command.secrets = secrets
        command.cluster_refusal = cluster_refusal
        self.commands.append(command)

        def bind(handler: H) -> H:
            command.handler = handler
            return handler

        return bind

    def container(
        self, name: str, summary: str, subcommand_flags: int = 0, *, since: str = ""
    ) -> None:
        """Declare a command that only has subcommands. It gets a HELP that lists them."""
        container = Command(self.group, self.category, name, 0, summary)
        container.since = Since(since) if since else self.since
        container.arity_override = -2
        container.subcommand_flags = subcommand_flags
        container.extra_categories = "-" + self.category
        self.commands.append(container)


def families_in(python_module: object) -> list[Family]:
    return [each for each in vars(python_module).values() if isinstance(each, Family)]
