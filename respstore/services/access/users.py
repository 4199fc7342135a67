"""A user: passwords, and selectors of which one must allow the whole of a request.

A user in use is never changed. `changed` gives a new one, so a list of rules applies whole or not
at all. Only the SHA-256 of a password is kept.
"""

from hashlib import sha256
from hmac import compare_digest
from typing import Final, final

from respstore.core.spec.lookup import CommandTable
from respstore.services.access.selectors import BAD_SYNTAX, RuleError, Selector, is_one_word

DEFAULT_USER: Final = b"default"

_HEX_DIGITS: Final = b"0123456789abcdef"


@final
class User:
    def __init__(self, name: bytes, table: CommandTable, all_channels: bool) -> None:
        """As after `reset`. `all_channels` is what `acl-pubsub-default` says."""
        self.name = name
        self._table = table
        self._line = b""
        self._reset(all_channels)

    def _reset(self, all_channels: bool) -> None:
        self.enabled = False
        self.needs_no_password = False
        # Kept only to be shown: every RESTORE payload is checked.
        self._payload_flag = b"sanitize-payload"
        self.password_hashes: dict[bytes, None] = {}
        # The first is made of the rules that stand in no parentheses.
        self.selectors = [Selector(self._table, all_channels)]

    def changed(self, rules: list[bytes], all_channels: bool) -> "User":
        """This user after some rules, each selector being one. Raises RuleError."""
        user = User(self.name, self._table, all_channels)
        user.enabled = self.enabled
        user.needs_no_password = self.needs_no_password
        user._payload_flag = self._payload_flag
        user.password_hashes = self.password_hashes.copy()
        user.selectors = [self.selectors[0].copy(), *self.selectors[1:]]
        for rule in rules:
            try:
                user._apply(rule, all_channels)
            except RuleError as error:
                error.rule = rule
                raise
        return user

    def is_restricted(self) -> bool:
        return not self.selectors[0].allows_everything()

    def accepts(self, password_hash: bytes) -> bool:
        """The time this takes does not depend on how much of a password is right."""
        is_accepted = self.needs_no_password
        for each in self.password_hashes:
            is_accepted |= compare_digest(password_hash, each)
        return self.enabled and is_accepted

    def flags(self) -> list[bytes]:
        no_password = [b"nopass"] * self.needs_no_password
        return [b"on" if self.enabled else b"off", *no_password, self._payload_flag]

    def rules(self) -> list[bytes]:
        """The words that make a new user into this one."""
        words = self.flags() + [b"#" + each for each in self.password_hashes]
        words += self.selectors[0].rules()
        for selector in self.selectors[1:]:
            words += (b"(" + b" ".join(selector.rules()) + b")").split()
        return words

    def line(self) -> bytes:
        """As ACL LIST and an ACL file have it."""
        if not self._line:
            self._line = b" ".join([b"user", self.name, *self.rules()])
        return self._line

    def _apply(self, rule: bytes, all_channels: bool) -> None:
        lowered = rule.lower()
        if lowered in (b"on", b"off"):
            self.enabled = lowered == b"on"
        elif lowered in (b"nopass", b"resetpass"):
            self.needs_no_password = lowered == b"nopass"
            self.password_hashes = {}
        elif lowered in (b"sanitize-payload", b"skip-sanitize-payload"):
            self._payload_flag = lowered
        elif lowered == b"reset":
            self._reset(all_channels)
        elif lowered == b"clearselectors":
            del self.selectors[1:]
        elif rule.startswith((b">", b"#")):
            self.password_hashes[_hash_in(rule)] = None
            self.needs_no_password = False
        elif rule.startswith((b"<", b"!")):
            if _hash_in(rule) not in self.password_hashes:
                raise RuleError(
                    "The password you are trying to remove from the user does not exist"
                )
            del self.password_hashes[_hash_in(rule)]
        elif rule.startswith(b"("):
            if not rule.endswith(b")"):
                raise RuleError(BAD_SYNTAX)
            selector = Selector(self._table, all_channels)
            for word in rule[1:-1].split():
                selector.apply(word)
            self.selectors.append(selector)
        elif rule:
            self.selectors[0].apply(rule)


def check_user_name(name: bytes) -> None:
    if not is_one_word(name):
        raise RuleError("Usernames can't contain spaces or null characters")


def hash_password(password: bytes) -> bytes:
    return sha256(password).hexdigest().encode()


def join_selectors(words: list[bytes]) -> list[bytes]:
    """Rules from words, among which a selector may be spread over several. Raises RuleError."""
    rules: list[bytes] = []
    opened: list[bytes] = []
    for word in words:
        if opened or word.startswith(b"("):
            opened.append(word)
            if word.endswith(b")"):
                rules.append(b" ".join(opened))
                opened = []
        else:
            rules.append(word)
    if opened:
        error = RuleError("Unmatched parenthesis in acl selector")
        error.rule = opened[0]
        raise error
    return rules


def _hash_in(rule: bytes) -> bytes:
    if rule.startswith((b">", b"<")):
        return hash_password(rule[1:])
    if len(rule) != 65 or rule[1:].translate(None, _HEX_DIGITS):
        raise RuleError(
            "The password hash must be exactly 64 characters "
            "and contain only lowercase hexadecimal characters"
        )
    return rule[1:]
