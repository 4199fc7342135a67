"""Commands on whole databases."""

from respstore.base.errors import SYNTAX, ReplyError
from respstore.base.numbers import INT32_MAX, INT32_MIN, to_int_between
from respstore.core.hooks import Target
from respstore.core.requests import whole_partition
from respstore.core.session import TOP_LEVEL, Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import ALL_STORES, ANY_TIME, FAST, HANDSHAKE, READ, WRITE
from respstore.core.spec.tips import ON_ALL_SHARDS
from respstore.keyspace.partition import Partition
from respstore.keyspace.swapping import swap_contents
from respstore.resp.replies import OK, Reply
from respstore.services.access.stores import acl_names_of_databases
from respstore.services.persistence.saving import Saving

selection = Family("connection", since="1.0")
databases = Family("server", since="1.0")


def _all(db: Partition, args: list[bytes]) -> list[Target]:
    return [(each, None) for each in db.keyspace.partitions()]


def _both(db: Partition, args: list[bytes]) -> list[Target]:
    found = [db.keyspace.find_database(word) for word in args[1:]]
    return [(each, None) for each in found if each is not None]


def _stores_selected(db: Partition, args: list[bytes]) -> list[bytes]:
    # Every connection starts on database 0, and some clients select it out of habit.
    return [] if args[1] == b"0" else acl_names_of_databases(db.keyspace, args[1:])


@selection.command(
    "SELECT index:int",
    ANY_TIME | FAST | HANDSHAKE,
    "Choose this connection's database.",
    selects=lambda db, args: db.keyspace.find_database(args[1]),
    stores=_stores_selected,
)
def select(session: Session, index: bytes) -> Reply:
    number = to_int_between(index, INT32_MIN, INT32_MAX)
    if number and session.instance.config.cluster_enabled:
        raise ReplyError("ERR SELECT is not allowed in cluster mode")
    session.select(number)
    return OK


@databases.command(
    "DBSIZE",
    READ | FAST,
    "Count the keys in the database.",
    categories="keyspace",
    tips="request_policy:all_shards response_policy:agg_sum",
)
def dbsize(session: Session) -> int:
    return session.db.size()


def _is_lazy(session: Session, words: list[bytes]) -> bool:
    if not words:
        return session.instance.config.lazyfree_lazy_user_flush
    if len(words) > 1 or words[0].upper() not in (b"SYNC", b"ASYNC"):
        raise ReplyError(SYNTAX)
    return words[0].upper() == b"ASYNC"


@databases.command(
    "FLUSHDB [ASYNC|SYNC]",
    WRITE,
    "Delete every key in the database.",
    categories="keyspace dangerous",
    tips=ON_ALL_SHARDS,
    reaches=whole_partition,
)
def flushdb(session: Session, words: list[bytes]) -> Reply:
    session.db.clear(_is_lazy(session, words))
    return OK


@databases.command(
    "FLUSHALL [ASYNC|SYNC]",
    WRITE | ALL_STORES,
    "Delete every key in every database and store. Definitions stay.",
    categories="keyspace dangerous",
    tips=ON_ALL_SHARDS,
    reaches=_all,
)
def flushall(session: Session, words: list[bytes]) -> Reply:
    lazily = _is_lazy(session, words)
    for db in session.db.keyspace.partitions():
        db.clear(lazily)
    session.record_globally([b"FLUSHALL", *words])
    session.instance.service(Saving).emptied(session.context != TOP_LEVEL)
    return OK


@databases.command(
    "SWAPDB index1:int index2:int",
    WRITE | FAST,
    "Exchange the keys of two databases.",
    since="4.0",
    categories="keyspace dangerous",
    reaches=_both,
)
def swapdb(session: Session, first_word: bytes, second_word: bytes) -> Reply:
    if session.instance.config.cluster_enabled:
        raise ReplyError("ERR SWAPDB is not allowed in cluster mode")
    numbers = [
        to_int_between(first_word, INT32_MIN, INT32_MAX, "ERR invalid first DB index"),
        to_int_between(second_word, INT32_MIN, INT32_MAX, "ERR invalid second DB index"),
    ]
    first, second = [session.db.keyspace.database(number) for number in numbers]
    if first.store is not None or second.store is not None:
        raise ReplyError("ERR a database that is bound to a store cannot be swapped")
    if first is not second:
        swap_contents(first, second)
    session.record_globally([b"SWAPDB", first_word, second_word], first.logged)
    return OK
