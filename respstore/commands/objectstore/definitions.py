"""Defining, changing, listing and choosing object stores."""

from collections.abc import Iterator
from itertools import islice

from respstore.base.errors import ReplyError
from respstore.base.glob import Glob
from respstore.base.numbers import to_count
from respstore.commands.arguments.objectstore import read_options
from respstore.core.requests import whole_partition
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import (
    ADMIN,
    ANY_TIME,
    DEFINES_STORE,
    FAST,
    GROWS,
    MANAGES_STORE,
    READ,
    WHOLE_STORE,
    WRITE,
)
from respstore.core.store_definitions import (
    PRIVATE,
    alter_store,
    alter_with_its_line,
    create_store,
    drop_store,
    find_defined,
    policy_of,
)
from respstore.keyspace.keyspace import DEFAULT_STORE
from respstore.keyspace.named import store_error
from respstore.keyspace.partition import Partition
from respstore.keyspace.policy import Policy
from respstore.resp.replies import FALSE, OK, TRUE, Reply
from respstore.services.access.stores import acl_name_of, acl_names_of_databases
from respstore.services.cluster.state import Cluster
from respstore.services.memory.memory_limit import MemoryLimit
from respstore.services.objectstore.private_stores import PrivateStores

store_admin = Family("objectstore")
store_admin.services.append(PrivateStores)

# How the generated name of a private store begins.
_UNNAMED = b"private-"


def _without_keep(words: list[bytes]) -> list[bytes]:
    return words[:-1] if len(words) % 2 and words[-1].upper() == b"KEEP" else words


def _define_flags(session: Session, args: list[bytes]) -> int:
    """Meeting a store that exists writes nothing, so workers may send it to a replica too."""
    try:
        policy = Policy(_without_keep(args[2:]))
        existing = find_defined(session.db.keyspace, args[1], policy)
        writes = existing is None or _asks_for_disk(session, existing, policy)
    except ReplyError:
        writes = True
    return WRITE | GROWS if writes or session.transaction is not None else 0


def _asks_for_disk(session: Session, db: Partition, policy: Policy) -> bool:
    """Whether a definition spells out `persistent yes` for a store that is so in name only."""
    has_log = db.keyspace.journal.disk is not None
    if has_log or db.store is None or session.instance.config.replicaof is not None:
        return False
    return policy.insists and db.persistent and not db.store.policy.insists


def _stores_defined(db: Partition, args: list[bytes]) -> list[bytes]:
    """A definition also reaches the database that it binds, whose clients it would take over."""
    fields = list(zip([word.lower() for word in args[2::2]], args[3::2], strict=False))
    names = [acl_name_of(db.keyspace, args[1])]
    if args[1] == PRIVATE:
        aliases = [value for field, value in fields if field == b"alias"]
        names = [_UNNAMED if alias.lower() == b"none" else alias for alias in aliases] or [_UNNAMED]
    numbers = [value for field, value in fields if field == b"db"]
    return names + acl_names_of_databases(db.keyspace, numbers)


@store_admin.command(
    "OS.DEFINE name:store [field value]... [KEEP]",
    WRITE | GROWS | DEFINES_STORE,
    "Define an object store, unless it already has this very policy.",
    flags_for=_define_flags,
    stores=_stores_defined,
)
def define(session: Session, name: bytes, words: list[bytes]) -> bytes:
    fields = _without_keep(words)
    instance = session.instance
    policy = Policy(fields)
    instance.keyspace.durability.saw_definitions()
    db = find_defined(instance.keyspace, name, policy)
    if db is None:
        if policy.db and not instance.permissions.is_admin(session):
            raise ReplyError("NOPERM only an admin may bind a store to a database")
        db = create_store(instance, name, policy)
    elif len(fields) == len(words) and not policy.same_as(policy_of(db)):
        shown_name = name if name == db.name else policy.alias or name
        raise store_error("STORE_EXISTS", shown_name, "is defined with another policy")
    elif _asks_for_disk(session, db, policy):
        alter_store(instance, db, Policy([*policy_of(db).words(), b"persistent", b"yes"]))
    instance.service(PrivateStores).add_owner(db.name, session)
    return db.name


@store_admin.command(
    "OS.ALTER name:store (field value)...",
    WRITE | ADMIN | DEFINES_STORE,
    "Change fields of a store's policy, and keep its entries.",
    stores=_stores_defined,
)
def alter(session: Session, name: bytes, fields: list[bytes]) -> Reply:
    alter_with_its_line(session.instance, session.db.keyspace.store(name), fields)
    return OK


@store_admin.command(
    "OS.DROP name:store",
    WRITE | ADMIN | WHOLE_STORE | DEFINES_STORE,
    "Remove a store with all its entries.",
    reaches=whole_partition,
)
def drop(session: Session, name: bytes) -> Reply:
    drop_store(session.instance, session.db.keyspace.store(name))
    return OK


@store_admin.command(
    "OS.LIST [MATCH pattern:pattern] [COUNT count:int] [WITHNAMES]",
    READ,
    "List the stores.",
    tips="request_policy:all_shards",
)
def list_(session: Session, words: list[bytes]) -> Reply:
    options = read_options(words, [b"WITHNAMES"], [b"MATCH", b"COUNT"])
    pattern, count = options.get(b"MATCH"), options.get(b"COUNT")
    glob = None if pattern is None else Glob(pattern)
    pairs = islice(_listed(session, glob), None if count is None else to_count(count))
    return [pair if options.has(b"WITHNAMES") else pair[0] for pair in pairs]


def _listed(session: Session, glob: Glob | None) -> Iterator[list[bytes]]:
    """Each store as it is shown, with the name that commands take. They differ if it is private."""
    keyspace = session.db.keyspace
    permissions = session.instance.permissions
    keyspace.durability.saw_definitions()
    if (glob is None or glob.matches(DEFAULT_STORE)) and session.reaches(DEFAULT_STORE):
        yield [DEFAULT_STORE, DEFAULT_STORE]
    cluster = session.instance.service(Cluster) if session.instance.config.cluster_shard else None
    for name, db in keyspace.named.items():
        # Each shard defines the config file's stores, but only one of them holds each.
        if cluster is not None and not cluster.owns(name):
            continue
        is_private = db.store is not None and db.store.private
        shown = policy_of(db).alias or name if is_private else name
        is_wanted = glob is None or glob.matches(shown)
        if (
            is_wanted
            and session.reaches(name)
            and (not is_private or permissions.is_admin(session))
        ):
            yield [shown, name]


@store_admin.command(
    "OS.INFO name:store", READ | MANAGES_STORE, "Give a store's policy and figures."
)
def info(session: Session, name: bytes) -> Reply:
    keyspace = session.db.keyspace
    db = keyspace.store(name)
    return policy_of(db).describe() | {
        "entries": db.size(),
        "bytes": session.instance.service(MemoryLimit).partition_bytes(db),
        "hits": db.hits,
        "misses": db.misses,
        "expired": db.expired,
        "evicted": db.evicted,
        "locks": db.lock_count(),
        "durable": TRUE if db.logged and keyspace.journal.disk is not None else FALSE,
    }


@store_admin.command(
    "OS.USE name:store",
    ANY_TIME | FAST,
    "Choose a store as this connection's database.",
    selects=lambda db, args: db.keyspace.find_store(args[1]),
)
def use(session: Session, name: bytes) -> Reply:
    session.use_store(session.db.keyspace.store(name))
    return OK
