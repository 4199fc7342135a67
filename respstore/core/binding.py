"""Finds the command that a request names, and passes its words to the handler."""

from typing import Final, final

from mypy_extensions import i64

from respstore.base.errors import ReplyError, to_text, wrong_arity
from respstore.base.releases import Since
from respstore.core.instance import Instance
from respstore.core.session import NO_WORDS, Session
from respstore.core.spec.command import Command
from respstore.core.stats import CommandStats
from respstore.keyspace.waiters import Result

# How many spellings of command names (GET, get, Get) are cached. Clients use few, and the limit
# keeps an attacker from filling memory with more.
_REMEMBERED_SPELLINGS: Final = 2000
_MODERN_WORDING: Final = Since("7.0")
_OMITS_EMPTY_ARGUMENTS: Final = Since("8.6")


@final
class Binding:
    """A command made ready to call in one instance, on its first use."""

    def __init__(self, command: Command, stats: CommandStats) -> None:
        signature = command.signature()
        self.command = command
        self.stats = stats
        self.flags = command.flags
        self.arity: i64 = signature.arity
        self.is_container = len(command.subcommands) > 0
        # Of a container, those that have been used. Spellings in mixed case are too many to keep.
        self.subcommands: dict[bytes, Binding] = {}
        self.is_store_command = command.group == "objectstore"
        self.store_position = signature.store_position
        self.first_keys = signature.key_specs[0] if signature.key_specs else None
        # The arity of the release that the server answers as, which may be narrower.
        self.offered_arity: i64 = signature.arity
        self._handler = command.handler
        self._first: i64 = signature.name_words
        self._leading: i64 = signature.leading

    def accepts(self, words: i64) -> bool:
        return words == self.offered_arity or 0 < -self.offered_arity <= words

    def invoke(self, session: Session, args: list[bytes]) -> Result:
        handler = self._handler
        assert handler is not None
        first = self._first
        leading = self._leading
        # Spelling the common shapes out saves building a tuple for each call.
        if self.arity > 0:
            if leading == 1:
                return handler(session, args[first])
            if leading == 2:
                return handler(session, args[first], args[first + 1])
            if leading == 3:
                return handler(session, args[first], args[first + 1], args[first + 2])
            if leading == 0:
                return handler(session)
            return handler(session, *args[first:])
        rest = args[first + leading :] if len(args) > first + leading else NO_WORDS
        if leading == 2:
            return handler(session, args[first], args[first + 1], rest)
        if leading == 1:
            return handler(session, args[first], rest)
        if leading == 0:
            return handler(session, rest)
        if leading == 3:
            return handler(session, args[first], args[first + 1], args[first + 2], rest)
        return handler(session, *args[first : first + leading], rest)


@final
class Bindings:
    def __init__(self, instance: Instance, for_clients: bool) -> None:
        """`rename-command` and `answer-as` hold for clients, but not for replayed effects."""
        self._instance = instance
        self._for_clients = for_clients
        renamed = instance.config.renamed_commands if for_clients else {}
        self._by_spelling: dict[bytes, Binding] = {}
        self._by_command: dict[Command, Binding] = {}
        # The names that `rename-command` gave another meaning, or none.
        self._renamed: dict[bytes, Command | None] = {}
        for old_name, new_name in renamed.items():
            command = self._declared(old_name)
            self._renamed[old_name.lower()] = None
            if command is not None and new_name:
                self._renamed[new_name.lower()] = command
        # A client mostly repeats its command, and comparing names is cheaper than hashing one.
        self._last_spelling = b""
        self._last: Binding | None = None

    def find(self, args: list[bytes]) -> Binding | None:
        spelling = args[0]
        binding = self._last
        if spelling != self._last_spelling:
            binding = self._by_spelling.get(spelling)
            if binding is None:
                command = self._named(spelling)
                if command is None:
                    return None
                binding = self._bind(command)
                if len(self._by_spelling) < _REMEMBERED_SPELLINGS:
                    self._by_spelling[spelling] = binding
            self._last_spelling = spelling
            self._last = binding
        if binding is not None and binding.is_container and len(args) > 1:
            return binding.subcommands.get(args[1]) or self._find_under(binding, args[1])
        return binding

    def _find_under(self, container: Binding, spelling: bytes) -> Binding | None:
        command = container.command.subcommands.get(spelling.lower())
        if command is None or not self._offers(command):
            return None
        binding = self._bind(command)
        if spelling.isupper() or spelling.islower():
            container.subcommands[spelling] = binding
        return binding

    def forget_spellings(self) -> None:
        """After `answer-as` changed, which may give a name another meaning, or none."""
        for command, binding in self._by_command.items():
            binding.offered_arity = command.arity_in(self._instance.release)
            binding.subcommands.clear()
        self._by_spelling.clear()
        self._last_spelling = b""
        self._last = None

    def with_real_name(self, binding: Binding, args: list[bytes]) -> list[bytes]:
        """The request as the journal must hold it, whatever `rename-command` says."""
        if not self._renamed:
            return args
        return [binding.command.top_name.upper().encode(), *args[1:]]

    def complaint(self, binding: Binding | None, args: list[bytes]) -> ReplyError:
        """Why a request has no binding, or one that does not accept it."""
        is_modern = not self._for_clients or self._instance.release.has(_MODERN_WORDING)
        if binding is not None and (is_modern or not binding.command.is_subcommand):
            # Redis's search module counts its own arguments, and names its commands in capitals.
            name, category = binding.command.name, binding.command.group_category
            return wrong_arity(name.upper() if category == "search" else name)
        if self._named(args[0]) is not None:
            lead = "unknown subcommand"
            if not is_modern:
                lead = "Unknown subcommand or wrong number of arguments for"
            return ReplyError(
                f"ERR {lead} '{_shown(args[1], 128)}'. Try {_shown(args[0].upper(), 128)} HELP."
            )
        if len(args) == 1 and self._instance.release.has(_OMITS_EMPTY_ARGUMENTS):
            return ReplyError(f"ERR unknown command '{_shown(args[0], 128)}'")
        quote, gap = ("'", " ") if is_modern else ("`", ", ")
        beginning = ""
        for arg in args[1:130]:
            if len(beginning) < 128:
                beginning += f"{quote}{_shown(arg, 128 - len(beginning))}{quote}{gap}"
        return ReplyError(
            f"ERR unknown command {quote}{_shown(args[0], 128)}{quote}, "
            f"with args beginning with: {beginning}"
        )

    def _offers(self, command: Command) -> bool:
        return not self._for_clients or self._instance.release.has(command.since)

    def _named(self, spelling: bytes) -> Command | None:
        command = self._declared(spelling)
        return command if command is not None and self._offers(command) else None

    def _declared(self, spelling: bytes) -> Command | None:
        name = spelling.lower()
        if not self._for_clients:
            name = self._instance.table.public_name(name)
        return self._renamed[name] if name in self._renamed else self._instance.table.get(name)

    def _bind(self, command: Command) -> Binding:
        binding = self._by_command.get(command)
        if binding is None:
            stats = self._instance.command_stats.setdefault(command, CommandStats())
            binding = Binding(command, stats)
            if self._for_clients:
                binding.offered_arity = command.arity_in(self._instance.release)
            self._by_command[command] = binding
        return binding


def _shown(word: bytes, size: int) -> str:
    return to_text(word[:size].partition(b"\0")[0])
