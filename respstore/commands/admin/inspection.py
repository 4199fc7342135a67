"""OBJECT and MEMORY."""

from typing import Final

from respstore.base import process
from respstore.base.errors import SYNTAX, ReplyError, to_bytes
from respstore.base.releases import Since
from respstore.commands.arguments.options import OptionCursor
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import READ
from respstore.core.spec.tips import ON_ALL_SHARDS, SHARD_REPORT, VARIES
from respstore.keyspace.memory import entry_bytes
from respstore.resp.replies import OK, Reply, Verbatim
from respstore.services.memory.memory_limit import MemoryLimit
from respstore.services.monitoring.activity import Activity
from respstore.values.types.registry import type_of
from respstore.values.types.string import redis_references

_SWITCHING_NOTE: Final = (
    "Please note that when switching between policies at runtime LRU and LFU data will take some "
    "time to adjust."
)
# When each type's small values became listpacks, and what they were until then.
_BEFORE_LISTPACKS: Final = {
    "hash": (Since("7.0"), "ziplist"),
    "zset": (Since("7.0"), "ziplist"),
    "list": (Since("7.2"), "quicklist"),
    "set": (Since("7.2"), "hashtable"),
}

objects = Family("generic", since="2.2.3")
objects.container("OBJECT", "Look at how a key is held and used.")
memory = Family("server", since="4.0")
memory.container("MEMORY", "Look at how memory is used.")


@objects.command(
    "OBJECT|ENCODING key:peek", READ, "Name the encoding that Redis would use.", tips=VARIES
)
def encoding(session: Session, key: bytes) -> Reply:
    value = session.db.peek(key)
    if value is None:
        return None
    kind = type_of(value)
    name = kind.redis_encoding(value, session.instance.config)
    if name == "listpack" and kind.name in _BEFORE_LISTPACKS:
        since, older_name = _BEFORE_LISTPACKS[kind.name]
        return name if session.has(since) else older_name
    return name


@objects.command(
    "OBJECT|REFCOUNT key:peek", READ, "Give the reference count that Redis would.", tips=VARIES
)
def refcount(session: Session, key: bytes) -> Reply:
    value = session.db.peek(key)
    return None if value is None else redis_references(value)


@objects.command(
    "OBJECT|IDLETIME key:peek", READ, "Give the seconds since a key was used.", tips=VARIES
)
def idletime(session: Session, key: bytes) -> Reply:
    db = session.db
    if db.peek(key) is None:
        return None
    if db.keyspace.frequency_rule is not None:
        raise ReplyError(
            f"ERR An LFU maxmemory policy is selected, idle time not tracked. {_SWITCHING_NOTE}"
        )
    return db.idle_ms(key) // 1000


@objects.command(
    "OBJECT|FREQ key:peek",
    READ,
    "Give a key's logarithmic count of uses.",
    since="4.0",
    tips=VARIES,
)
def freq(session: Session, key: bytes) -> Reply:
    db = session.db
    if db.peek(key) is None:
        return None
    rule = db.keyspace.frequency_rule
    if rule is None:
        raise ReplyError(
            "ERR An LFU maxmemory policy is not selected, access frequency not tracked. "
            + _SWITCHING_NOTE
        )
    return db.data.usage.frequency(db.data.row_of(key), db.keyspace.now_ms, rule)


@memory.command(
    "MEMORY|USAGE key:peek [SAMPLES count:int]", READ, "Estimate the bytes that a key takes."
)
def usage(session: Session, key: bytes, words: list[bytes]) -> Reply:
    # SAMPLES is checked and has no effect, because every element is counted.
    options = OptionCursor(words)
    while options.more():
        if not options.accept(b"SAMPLES") or options.integer() < 0:
            raise ReplyError(SYNTAX)
    value = session.db.find(key)
    table = session.db.data
    return None if value is None else entry_bytes(table, table.row_of(key))


@memory.command("MEMORY|STATS", 0, "Give figures on memory.", tips=SHARD_REPORT)
def stats(session: Session) -> Reply:
    instance = session.instance
    limit = instance.service(MemoryLimit)
    limit.clients.refresh()
    used = limit.used_bytes()
    overhead = limit.overhead_bytes()
    keys = sum([db.size() for db in instance.keyspace.partitions()])
    resident = instance.service(Activity).resident_bytes()
    return {
        "peak.allocated": limit.peak_bytes,
        "total.allocated": used,
        "clients.normal": limit.client_bytes(),
        "overhead.total": overhead,
        "keys.count": keys,
        "keys.bytes-per-key": (used - overhead) // max(keys, 1),
        "dataset.bytes": used - overhead,
        "dataset.percentage": 100 * (used - overhead) / used,
        "peak.percentage": 100 * used / limit.peak_bytes,
        "fragmentation": resident / used,
        "fragmentation.bytes": resident - used,
    }


@memory.command("MEMORY|DOCTOR", 0, "Sum up the use of memory in words.", tips=SHARD_REPORT)
def doctor(session: Session) -> Reply:
    config = session.instance.config
    used = session.instance.service(MemoryLimit).used_bytes()
    resident = session.instance.service(Activity).resident_bytes()
    limit = "No maxmemory is set."
    if config.maxmemory:
        limit = f"That is {used / config.maxmemory:.0%} of maxmemory ({config.maxmemory_policy})."
    return Verbatim(
        to_bytes(
            f"Data and connections take about {process.human_size(used)}. {limit}\n"
            f"The whole process holds {process.human_size(resident)}.\n"
        )
    )


@memory.command("MEMORY|MALLOC-STATS", 0, "Say that the allocator has none.", tips=SHARD_REPORT)
def malloc_stats(session: Session) -> Reply:
    return Verbatim(b"Stats not supported for the current allocator")


@memory.command(
    "MEMORY|PURGE",
    0,
    "Free now the memory that deletions left for later.",
    tips=ON_ALL_SHARDS,
)
def purge(session: Session) -> Reply:
    session.instance.keyspace.garbage.free_all()
    return OK
