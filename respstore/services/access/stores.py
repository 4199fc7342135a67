"""Which stores a request reaches, and which a user's `store:` rules allow.

A store goes by its name, a private one also by its alias, and a numbered database that is bound to
no store by its number. A selector with no `store:` rule of its own has the user's.
"""

from typing import Final

from respstore.base.glob import Glob
from respstore.base.numbers import parse_int
from respstore.core.requests import targets_of
from respstore.core.spec.command import Command
from respstore.core.spec.flags import READ, WRITE
from respstore.core.store_definitions import PRIVATE
from respstore.keyspace.keyspace import Keyspace
from respstore.keyspace.partition import Partition
from respstore.services.access.selectors import Selector
from respstore.services.access.users import User

# Only the pattern `*` allows this, which stands for every store, present or future.
EVERY_STORE: Final = b"*"

# Commands that show or replace the contents of every store.
_REACH_EVERY_STORE: Final = frozenset(
    "flushall monitor slowlog|get sync psync replicaof slaveof failover debug".split()
)
# How the generated name of a private store begins.
_UNNAMED: Final = b"private-"


def stores_reached(db: Partition, command: Command, args: list[bytes]) -> list[bytes]:
    """The names of the stores that a request uses or selects when `db` is selected."""
    keyspace = db.keyspace
    if command.name.partition("|")[0] in _REACH_EVERY_STORE or command.name in _REACH_EVERY_STORE:
        return [EVERY_STORE]
    if command.name == "select":
        # Every connection starts on database 0, and some clients select it out of habit.
        return [] if args[1] == b"0" else _databases(keyspace, args[1:])
    if command.name in ("os.define", "os.alter"):
        return _stores_defined(keyspace, args)
    if command.name == "os.extend":
        lock = keyspace.locks.by_token.get(parse_int(args[1]) or 0)
        return [] if lock is None else [lock.db.acl_name()]
    if command.name in ("cluster|getkeysinslot", "cluster|countkeysinslot"):
        return [db.acl_name()]
    if command.signature().store_position:
        return [_acl_name(keyspace, args[command.signature().store_position])]
    # A script is judged by the commands that it calls.
    if command.group in ("scripting", "objectstore"):
        return []
    partitions = {each: None for each, _ in targets_of(db, command, args)}
    if not partitions and command.flags & (READ | WRITE):
        partitions[db] = None
    return [each.acl_name() for each in partitions]


def store_patterns(user: User, selector: Selector) -> dict[bytes, Glob]:
    """Empty where the selector reaches every store."""
    patterns = selector.stores or user.selectors[0].stores
    return {} if patterns and EVERY_STORE in patterns else patterns


def allows_store(patterns: dict[bytes, Glob], keyspace: Keyspace, name: bytes) -> bool:
    if not patterns or name == EVERY_STORE:
        return not patterns
    names = [name]
    db = keyspace.named.get(name)
    if db is not None and db.store is not None and db.store.private and db.store.policy.alias:
        names.append(db.store.policy.alias)
    return any(glob.matches(each) for glob in patterns.values() for each in names)


def _acl_name(keyspace: Keyspace, name: bytes) -> bytes:
    """A name such as `db:3` is judged as the store or database that it leads to."""
    db = keyspace.find_store(name)
    return name if db is None else db.acl_name()


def _stores_defined(keyspace: Keyspace, args: list[bytes]) -> list[bytes]:
    """A definition also reaches the database that it binds, whose clients it would take over."""
    fields = list(zip([word.lower() for word in args[2::2]], args[3::2], strict=False))
    names = [_acl_name(keyspace, args[1])]
    if args[1] == PRIVATE:
        aliases = [value for field, value in fields if field == b"alias"]
        names = [_UNNAMED if alias.lower() == b"none" else alias for alias in aliases] or [_UNNAMED]
    return names + _databases(keyspace, [value for field, value in fields if field == b"db"])


def _databases(keyspace: Keyspace, numbers: list[bytes]) -> list[bytes]:
    found = [keyspace.find_database(number) for number in numbers]
    return [db.acl_name() for db in found if db is not None]
