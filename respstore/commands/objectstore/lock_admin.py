"""Finding out who holds a lock or a fill, and ending one whose holder has hung."""

from respstore.base.errors import SYNTAX, ReplyError, to_bytes
from respstore.base.numbers import INT64_MAX, format_int, to_count
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import ADMIN, READ, TAKES_LOCKS
from respstore.keyspace.keyspace import is_database_name
from respstore.keyspace.locks import Lock
from respstore.keyspace.named import shown
from respstore.resp.replies import FALSE, TRUE, Reply
from respstore.services.cluster.state import Cluster

lock_admin = Family("objectstore")


@lock_admin.command(
    "OS.LOCKS [store] [COUNT count:int]",
    READ,
    "List the locks and fills, with their holders and waiters.",
)
def list_locks(session: Session, words: list[bytes]) -> Reply:
    most = INT64_MAX
    if len(words) > 1 and words[-2].upper() == b"COUNT":
        most, words = to_count(words[-1]), words[:-2]
    if len(words) > 1:
        raise ReplyError(SYNTAX)
    keyspace = session.db.keyspace
    permissions = session.instance.permissions
    if words and not permissions.reaches(session, words[0]):
        raise ReplyError(f"NOPERM No permissions to access the store '{shown(words[0])}'")
    if words and session.instance.config.cluster_shard and not is_database_name(words[0]):
        session.instance.service(Cluster).require_serving(words[0])
    only = keyspace.store(words[0]) if words else None
    is_admin = permissions.is_admin(session)
    entries: list[Reply] = []
    for lock in keyspace.locks.by_token.values():
        if len(entries) == most:
            break
        db = lock.db
        if (only is not None and db is not only) or not _may_see(session, lock):
            continue
        name = db.name
        # A private store's name is its only key, so it is shown to none but those who gave it.
        if only is None and db.store is not None and db.store.private:
            if not is_admin:
                continue
            name = db.store.policy.alias or name
        entries.append({"store": name} | _describe(session, lock, is_admin))
    return entries


def _may_see(session: Session, lock: Lock) -> bool:
    permissions = session.instance.permissions
    if lock.key is None:
        return permissions.reaches(session, lock.db.name)
    return permissions.may_read(session, lock.db.name, lock.key)


def _describe(session: Session, lock: Lock, is_admin: bool) -> dict[str, Reply]:
    instance = session.instance
    locks = instance.keyspace.locks
    is_own = lock.user == session.user
    holder = instance.sessions.get(lock.client_id) if is_own or is_admin else None
    return {
        "key": lock.key,
        "kind": b"fill" if lock.is_fill else b"store" if lock.key is None else b"key",
        "token": format_int(lock.token) if is_own else None,
        "user": lock.user,
        "client-id": lock.client_id,
        "client-addr": None if holder is None else to_bytes(holder.address),
        "client-name": None if holder is None else holder.name or None,
        "bound": TRUE if lock.ends_with_client else FALSE,
        "age-ms": instance.clock.monotonic_ms() - lock.granted_ms,
        "lease-ms": locks.lease_left_ms(lock),
        "waiters": locks.count_waiters(lock),
    }


@lock_admin.command(
    "OS.BREAK store:store key:edit",
    ADMIN | TAKES_LOCKS,
    "End the lock and the fill that hold up a key, whoever holds them.",
)
def break_lock(session: Session, name: bytes, key: bytes) -> int:
    keyspace = session.db.keyspace
    db = keyspace.store(name)
    ended = [lock for lock in (db.store_lock, db.locks.get(key), db.fills.get(key)) if lock]
    for lock in ended:
        keyspace.locks.release(lock)
        session.instance.host.log(
            "notice", f"Client id={session.id} broke a lock of client id={lock.client_id}"
        )
    return len(ended)
