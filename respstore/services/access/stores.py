"""Which stores a request reaches, and which a user's `store:` rules allow.

A store goes by its name, a private one also by its alias, and a numbered database that is bound to
no store by its number. A selector with no `store:` rule of its own has the user's.
"""

from typing import Final

from respstore.base.glob import Glob
from respstore.core.requests import targets_of
from respstore.core.spec.command import Command
from respstore.core.spec.flags import ALL_STORES, READ, WRITE
from respstore.keyspace.keyspace import Keyspace
from respstore.keyspace.partition import Partition
from respstore.services.access.selectors import Selector
from respstore.services.access.users import User

# Only the pattern `*` allows this, which stands for every store, present or future.
EVERY_STORE: Final = b"*"


def stores_reached(db: Partition, command: Command, args: list[bytes]) -> list[bytes]:
    """The names of the stores that a request uses or selects when `db` is selected."""
    if command.flags & ALL_STORES:
        return [EVERY_STORE]
    if command.stores is not None:
        return command.stores(db, args)
    if command.signature().store_position:
        return [acl_name_of(db.keyspace, args[command.signature().store_position])]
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


def acl_name_of(keyspace: Keyspace, name: bytes) -> bytes:
    """A name such as `db:3` is judged as the store or database that it leads to."""
    db = keyspace.find_store(name)
    return name if db is None else db.acl_name()


def acl_names_of_databases(keyspace: Keyspace, numbers: list[bytes]) -> list[bytes]:
    found = [keyspace.find_database(number) for number in numbers]
    return [db.acl_name() for db in found if db is not None]
