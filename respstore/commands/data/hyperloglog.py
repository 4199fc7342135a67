"""HyperLogLog: approximate counts of distinct elements."""

import math
from typing import Final

from respstore.base.errors import ReplyError, to_text
from respstore.base.words import keyword
from respstore.commands.arguments.collections import recount_change
from respstore.commands.arguments.quota import check_replacement
from respstore.commands.arguments.strings import as_buffer, as_string, make_editable
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import ADMIN, FAST, GROWS, MAY_REPLICATE, READ, WRITE
from respstore.keyspace.events import STRING
from respstore.keyspace.partition import Partition
from respstore.resp.replies import OK, Reply, Status
from respstore.values import hyperloglog as hll

counters = Family("hyperloglog", since="2.8.9")

_SELF_TEST_SIZES: Final = [1, 10, 100, 1000, 10_000]
_SELF_TEST_TOLERANCE: Final = 6 * 1.04 / math.sqrt(hll.REGISTERS)


def _as_counter(value: object) -> bytes | bytearray | None:
    counter = as_buffer(value)
    if counter is not None:
        hll.check(counter)
    return counter


def _store(db: Partition, key: bytes, existed: bool, counter: bytes) -> None:
    db.check_quota(len(counter))
    if existed:
        db.replace(key, hll.with_stale_count(counter))
    else:
        db.add(key, hll.with_stale_count(counter))
    db.changed(key, STRING, b"pfadd")


def _rewrite(db: Partition, key: bytes, counter: bytes) -> None:
    """Store other bytes for the same registers."""
    check_replacement(db, key, counter)
    db.preserve(key)
    db.replace(key, counter)
    db.adjusted(key, STRING, b"")


def _read_all(db: Partition, keys: list[bytes]) -> list[bytes]:
    found: list[bytes] = []
    for key in keys:
        try:
            counter = _as_counter(db.read(key))
        except ReplyError:
            # Redis merges as it reads, so damage in an earlier counter is the error that it gives.
            hll.unpack_union(found)
            raise
        if counter is not None:
            found.append(bytes(counter))
    return found


@counters.command("PFADD key:insert [element...]", WRITE | GROWS | FAST, "Count elements in.")
def pfadd(session: Session, key: bytes, elements: list[bytes]) -> int:
    db = session.db
    old = _as_counter(db.write(key))
    if old is not None and hll.is_dense(old):
        db.check_quota(len(old))
        changes = hll.add_dense(make_editable(db, key, old), elements)
        if changes:
            db.changed(key, STRING, b"pfadd")
    else:
        sparse_max_bytes = session.instance.config.hll_sparse_max_bytes
        counter, changes = hll.add(as_string(old) or hll.EMPTY, elements, sparse_max_bytes)
        changes += old is None
        if changes:
            _store(db, key, old is not None, counter)
    if changes:
        recount_change(db, changes)
    return 1 if changes else 0


@counters.command(
    "PFCOUNT key:cached...", READ | MAY_REPLICATE, "Estimate the distinct elements of all the keys."
)
def pfcount(session: Session, keys: list[bytes]) -> int:
    if len(keys) > 1:
        return hll.estimate(hll.unpack_union(_read_all(session.db, keys)))
    value = _as_counter(session.db.read(keys[0]))
    if value is None:
        return 0
    count = hll.cached_count(value)
    if count is None:
        counter = bytes(value)
        count = hll.estimate(hll.unpack(counter))
        _rewrite(session.db, keys[0], hll.with_cached_count(counter, count))
    return count


@counters.command(
    "PFMERGE destkey:merge [sourcekey:read...]", WRITE | GROWS, "Count other keys' elements in."
)
def pfmerge(session: Session, key: bytes, source_keys: list[bytes]) -> Reply:
    sources = _read_all(session.db, [key] + source_keys)
    old = _as_counter(session.db.write(key))
    sparse_max_bytes = session.instance.config.hll_sparse_max_bytes
    counter = hll.merge(sources, as_string(old) or hll.EMPTY, sparse_max_bytes)
    _store(session.db, key, old is not None, counter)
    return OK


@counters.command(
    "PFDEBUG subcommand key:cached",
    WRITE | GROWS | ADMIN,
    "Look inside a counter: GETREG, DECODE, ENCODING or TODENSE.",
)
def pfdebug(session: Session, subcommand: bytes, key: bytes) -> Reply:
    action = keyword(subcommand)
    if action == b"SIMD":
        return Status("disabled")
    counter = as_string(_as_counter(session.db.write(key)))
    if counter is None:
        raise ReplyError("ERR The specified key does not exist")
    is_sparse = not hll.is_dense(counter)
    if action == b"ENCODING":
        return Status("sparse" if is_sparse else "dense")
    if action == b"DECODE":
        if not is_sparse:
            raise ReplyError("ERR HLL encoding is not sparse")
        return hll.describe_runs(counter)
    if action != b"GETREG" and action != b"TODENSE":
        raise ReplyError(f"ERR Unknown PFDEBUG subcommand '{to_text(subcommand)}'")
    if is_sparse:
        _rewrite(session.db, key, hll.to_dense(counter))
    return list(hll.unpack(counter)) if action == b"GETREG" else int(is_sparse)


@counters.command("PFSELFTEST", ADMIN, "Check that the two encodings agree and count well.")
def pfselftest(session: Session) -> Reply:
    for size in _SELF_TEST_SIZES:
        elements = [b"%d" % number for number in range(size)]
        registers = hll.unpack(hll.add(hll.to_dense(hll.EMPTY), elements, 0)[0])
        sparse, _ = hll.add(hll.EMPTY, elements, session.instance.config.hll_sparse_max_bytes)
        if hll.unpack(sparse) != registers:
            raise ReplyError("TESTFAILED dense/sparse disagree")
        if abs(hll.estimate(registers) - size) > size * _SELF_TEST_TOLERANCE:
            raise ReplyError(f"TESTFAILED Too big error. card:{size}")
    return OK
