"""Whether a user may make a request, and if not, why."""

from typing import Final, final

from respstore.base.errors import to_text
from respstore.core.spec.command import Command
from respstore.core.spec.flags import NO_AUTH, READ, WHOLE_STORE
from respstore.core.spec.keys import KEY_KINDS
from respstore.keyspace.partition import Partition
from respstore.services.access.selectors import READS, WRITES, Selector
from respstore.services.access.stores import allows_store, store_patterns, stores_reached
from respstore.services.access.users import User

# The reasons for a denial, in the order in which they are checked. If several selectors deny a
# request, the client is told the reason that comes last here.
REASONS: Final = ("command", "store", "key", "channel")

_KEY_ACCESS: Final = {
    kind: READS * ("access" in flags)
    | WRITES * (not {"insert", "update", "delete"}.isdisjoint(flags.split()))
    for kind, flags in KEY_KINDS.items()
}


@final
class Denial:
    def __init__(self, reason: str, subject: bytes, position: int = 0) -> None:
        self.reason = reason
        self.subject = subject
        self.position = position

    def progress(self) -> tuple[int, int]:
        return REASONS.index(self.reason), self.position

    def explained(self, user_name: bytes) -> str:
        """In full, for an administrator."""
        verb = "run" if self.reason == "command" else "access"
        return (
            f"User {to_text(user_name)} has no permissions to {verb} "
            f"the '{to_text(self.subject)}' {self.reason}"
        )

    def told(self, user_name: bytes) -> str:
        """For the user, who is not told the names of keys, channels or stores."""
        if self.reason == "command":
            return self.explained(user_name)
        return f"No permissions to access a {self.reason}"


def find_denial(
    user: User, db: Partition | None, command: Command, args: list[bytes]
) -> Denial | None:
    """None if some selector allows it all. With no `db`, the stores are left unchecked."""
    if command.flags & NO_AUTH:
        return None
    furthest: Denial | None = None
    for selector in user.selectors:
        denial = selector_denial(user, selector, db, command, args)
        if denial is None:
            return None
        if furthest is None or denial.progress() > furthest.progress():
            furthest = denial
    return furthest


def selector_denial(
    user: User, selector: Selector, db: Partition | None, command: Command, args: list[bytes]
) -> Denial | None:
    if not selector.allows_command(command, args):
        return Denial("command", command.name.encode())
    patterns = store_patterns(user, selector)
    if patterns and db is not None:
        for name in stores_reached(db, command, args):
            if not allows_store(patterns, db.keyspace, name):
                return Denial("store", name)
    if not selector.all_keys:
        access = READS if command.flags & READ else WRITES
        if command.flags & WHOLE_STORE and not selector.allows_every_key(access):
            return Denial("key", b"*")
        for position, kind in command.key_uses(args):
            if kind != "shard" and not selector.allows_key(args[position], _KEY_ACCESS[kind]):
                return Denial("key", args[position], position)
    if command.channels is not None:
        is_pattern = command.signature().parts[0].kind == "pattern"
        for position, channel in enumerate(args[command.channels]):
            if not selector.allows_channel(channel, is_pattern):
                return Denial("channel", channel, position)
    return None
