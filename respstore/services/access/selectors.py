"""A selector: the commands, keys, channels and stores that may be used together."""

from typing import Final, final

from respstore.base.errors import ReplyError, to_text
from respstore.base.glob import Glob
from respstore.core.spec.command import Command
from respstore.core.spec.lookup import CommandTable

READS: Final = 1
WRITES: Final = 2

BAD_SYNTAX: Final = "Syntax error"
UNKNOWN_NAME: Final = "Unknown command or category name in ACL"

_STORE_RULE: Final = b"store:"
_KEY_ACCESS: Final = {b"R": READS, b"W": WRITES, b"RW": READS | WRITES, b"WR": READS | WRITES}
_KEY_SIGNS: Final = {READS: b"%R~", WRITES: b"%W~", READS | WRITES: b"~"}
_SYNONYMS: Final = {
    b"allkeys": b"~*",
    b"allchannels": b"&*",
    b"allcommands": b"+@all",
    b"nocommands": b"-@all",
}


class RuleError(Exception):
    """Why a rule cannot be applied. `rule` may hold a password; the message never does."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.rule = b""


@final
class Selector:
    def __init__(self, table: CommandTable, all_channels: bool) -> None:
        self._table = table
        # The last rule that covers a command decides, and `_all_commands` if there is none.
        self._all_commands = False
        self._command_rules: dict[bytes, bool] = {}
        # What the rules come to for a command: yes, no, or the first arguments that it may have.
        self._verdicts: dict[Command, bool | set[bytes]] = {}
        self.all_keys = False
        self._keys: dict[bytes, tuple[Glob, int]] = {}
        self.all_channels = all_channels
        self._channels: dict[bytes, Glob] = {}
        # No pattern means no limit.
        self.stores: dict[bytes, Glob] = {}

    def copy(self) -> "Selector":
        twin = Selector(self._table, self.all_channels)
        twin._all_commands = self._all_commands
        twin._command_rules = self._command_rules.copy()
        twin.all_keys = self.all_keys
        twin._keys = self._keys.copy()
        twin._channels = self._channels.copy()
        twin.stores = self.stores.copy()
        return twin

    # What it allows

    def allows_everything(self) -> bool:
        all_commands = self._all_commands and all(self._command_rules.values())
        return all_commands and self.all_keys and self.all_channels and not self.stores

    def allows_any_command(self) -> bool:
        return self._all_commands or any(self._command_rules.values())

    def allows_command(self, command: Command, args: list[bytes]) -> bool:
        verdict = self._verdicts.get(command)
        if verdict is None:
            verdict = self._verdicts[command] = self._judge(command)
        if isinstance(verdict, bool):
            return verdict
        return len(args) > 1 and args[1].lower() in verdict

    def allows_key(self, key: bytes, access: int) -> bool:
        if self.all_keys:
            return True
        for glob, granted in self._keys.values():
            if granted & access == access and glob.matches(key):
                return True
        return False

    def allows_prefix(self, prefix: bytes, access: int) -> bool:
        """A pattern that ends in a wildcard and matches the prefix matches all that begin so."""
        return self.all_keys or any(
            granted & access == access
            and pattern.endswith(b"*")
            and not pattern.endswith(b"\\*")
            and pattern.rfind(b"[") <= pattern.replace(b"\\]", b"..").rfind(b"]")
            and glob.matches(prefix)
            for pattern, (glob, granted) in self._keys.items()
        )

    def allows_every_key(self, access: int) -> bool:
        return self.all_keys or (b"*" in self._keys and self._keys[b"*"][1] & access == access)

    def allows_channel(self, channel: bytes, is_pattern: bool) -> bool:
        """A pattern may be subscribed to only if it is itself one of the rules."""
        if self.all_channels or is_pattern:
            return self.all_channels or channel in self._channels
        return any(glob.matches(channel) for glob in self._channels.values())

    def _judge(self, command: Command) -> bool | set[bytes]:
        name = command.name.encode()
        covering = {
            name,
            name.partition(b"|")[0],
            *[b"@" + c.encode() for c in command.categories()],
        }
        first_arguments: set[bytes] = set()
        allowed = self._all_commands
        for subject, allows in self._command_rules.items():
            if subject in covering:
                allowed = allows
                first_arguments.clear()
            elif subject.startswith(name + b"|"):
                first_arguments.add(subject[len(name) + 1 :])
        return allowed or first_arguments or False

    # Rules

    def apply(self, rule: bytes) -> None:
        lowered = rule.lower()
        rule = _SYNONYMS.get(lowered, rule)
        if rule == b"~*" or lowered == b"resetkeys":
            self.all_keys = rule == b"~*"
            self._keys = {}
        elif rule == b"&*" or lowered == b"resetchannels":
            self.all_channels = rule == b"&*"
            self._channels = {}
        elif lowered == b"allstores":
            self.stores = {}
        elif lowered.startswith(_STORE_RULE) and lowered != _STORE_RULE:
            glob = _to_glob(rule[len(_STORE_RULE) :])
            self.stores[glob.pattern] = glob
        elif rule.startswith((b"~", b"%")):
            self._add_keys(rule)
        elif rule.startswith(b"&"):
            if self.all_channels:
                raise _redundant("channels", "channels")
            self._channels[rule[1:]] = _to_glob(rule[1:])
        elif rule.startswith((b"+", b"-")):
            self._add_command_rule(rule[1:].lower(), rule.startswith(b"+"))
        else:
            raise RuleError(BAD_SYNTAX)

    def _add_keys(self, rule: bytes) -> None:
        if self.all_keys:
            raise _redundant("keys", "patterns")
        sign, _, pattern = rule.partition(b"~")
        access = _KEY_ACCESS.get(sign[1:].upper()) if sign else READS | WRITES
        if access is None:
            raise RuleError(BAD_SYNTAX)
        if pattern in self._keys:
            access |= self._keys[pattern][1]
        self._keys[pattern] = (_to_glob(pattern), access)

    def _add_command_rule(self, subject: bytes, allows: bool) -> None:
        self._verdicts = {}
        if subject == b"@all":
            self._all_commands = allows
            self._command_rules = {}
            return
        self._check_subject(subject, allows)
        self._command_rules.pop(subject, None)
        if subject in self._table:
            for overridden in [s for s in self._command_rules if s.startswith(subject + b"|")]:
                del self._command_rules[overridden]
        self._command_rules[subject] = allows

    def _check_subject(self, subject: bytes, allows: bool) -> None:
        is_category = subject[:1] == b"@" and to_text(subject[1:]) in self._table.categories
        if is_category or subject in self._table:
            return
        name, *rest = subject.split(b"|")
        command = self._table.get(name)
        if command is None:
            raise RuleError(UNKNOWN_NAME)
        is_subcommand = rest[0] in command.subcommands
        if is_subcommand and len(rest) == 1:
            return
        if allows and is_subcommand and len(rest) == 2:
            raise RuleError("Allowing first-arg of a subcommand is not supported")
        if allows and rest == [b""]:
            raise RuleError(BAD_SYNTAX)
        if not allows or command.subcommands or len(rest) > 1:
            raise RuleError(UNKNOWN_NAME)
        if not is_one_word(subject):
            raise RuleError(BAD_SYNTAX)

    # As rules again

    def command_rules(self) -> list[bytes]:
        rules = {b"@all": self._all_commands} | self._command_rules
        return [(b"+" if allows else b"-") + subject for subject, allows in rules.items()]

    def key_rules(self) -> list[bytes]:
        if self.all_keys:
            return [b"~*"]
        rules = [_KEY_SIGNS[access] + pattern for pattern, (_, access) in self._keys.items()]
        # Read back, a bare `~*` would drop the patterns before it and refuse those after it.
        return [b"%RW~*" if rule == b"~*" and len(rules) > 1 else rule for rule in rules]

    def channel_rules(self) -> list[bytes]:
        return [b"&*"] if self.all_channels else [b"&" + pattern for pattern in self._channels]

    def store_rules(self) -> list[bytes]:
        return [_STORE_RULE + pattern for pattern in self.stores]

    def rules(self) -> list[bytes]:
        channels = [b"resetchannels"] * (not self.all_channels) + self.channel_rules()
        return self.key_rules() + channels + self.store_rules() + self.command_rules()


def is_one_word(word: bytes) -> bool:
    """Whether it can stand in a line of an ACL file."""
    return len(word.translate(None, b"\0 \t\r\n\v\f")) == len(word)


def _to_glob(pattern: bytes) -> Glob:
    if not is_one_word(pattern):
        raise RuleError(BAD_SYNTAX)
    try:
        return Glob(pattern)
    except ReplyError as error:
        raise RuleError(error.message.removeprefix("ERR ")) from None


def _redundant(kind: str, items: str) -> RuleError:
    return RuleError(
        f"Adding a pattern after the * pattern (or the 'all{kind}' flag) is not valid and does not "
        f"have any effect. Try 'reset{kind}' to start with an empty list of {items}"
    )
