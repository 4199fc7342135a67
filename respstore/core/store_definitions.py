"""Defining, altering and dropping stores, for OS.* commands, the config file and replay alike."""

import os
import re
from typing import Final

from respstore.base.errors import ReplyError, to_text
from respstore.base.limits import STORE_NAME_BYTES
from respstore.base.numbers import format_int
from respstore.core.instance import Instance
from respstore.formats.rdb.dump import dump_value
from respstore.keyspace.events import GENERIC
from respstore.keyspace.journal import DEADLINE, NOTE
from respstore.keyspace.keyspace import DEFAULT_STORE, Keyspace
from respstore.keyspace.named import Store, is_blank, shown
from respstore.keyspace.partition import NO_DEADLINE, Partition
from respstore.keyspace.policy import Policy

PRIVATE: Final = b"*"
_UNBOUND: Final = (b"db", b"none")
# A client may make such a name up itself, and so define the same private store on every server.
_GENERATED_NAME: Final = re.compile(rb"private-(\{\*\})?[0-9a-f]{32}")


def find_defined(keyspace: Keyspace, name: bytes, policy: Policy) -> Partition | None:
    """The store that a definition speaks of, if it exists: by name or, if private, by alias."""
    if name != PRIVATE:
        return keyspace.find_store(name)
    if policy.alias is None:
        return None
    for db in keyspace.named.values():
        if db.store is not None and db.store.private and db.store.policy.alias == policy.alias:
            return db
    return None


def make_room_for_store(instance: Instance) -> None:
    """Raises at `max-stores`, unless a store that nobody can reach any more can be dropped."""
    if len(instance.keyspace.named) >= instance.config.max_stores:
        for service in instance.services_with("make_room_for_store"):
            service.make_room_for_store()
    if len(instance.keyspace.named) >= instance.config.max_stores:
        raise ReplyError("ERR max number of stores reached")


def create_store(instance: Instance, name: bytes, policy: Policy) -> Partition:
    if is_blank(name) or len(name) > STORE_NAME_BYTES:
        raise ReplyError(f"ERR a store's name must not be blank or over {STORE_NAME_BYTES} bytes")
    is_private = name == PRIVATE or (policy.alias is None and bool(_GENERATED_NAME.fullmatch(name)))
    if is_private and policy.persistent and policy.alias is None:
        raise ReplyError("ERR a persistent private store needs an alias")
    make_room_for_store(instance)
    if name == PRIVATE:
        # In a cluster, the store must lie in the slot to which `OS.DEFINE *` is sent.
        tag = b"{*}" if instance.config.cluster_enabled else b""
        name = b"private-" + tag + os.urandom(16).hex().encode()
    return define_store(instance, name, policy, is_private)


def alter_store(instance: Instance, db: Partition, policy: Policy) -> None:
    store = named_store(db, "altered")
    if store.private and find_defined(instance.keyspace, PRIVATE, policy) not in (None, db):
        raise ReplyError("ERR another private store has this alias")
    define_store(instance, db.name, policy, store.private)


def define_store(instance: Instance, name: bytes, policy: Policy, private: bool) -> Partition:
    existing = instance.keyspace.named.get(name)
    was_transient = existing is not None and not existing.persistent
    db = instance.keyspace.define(name, policy, private)
    if was_transient and db.persistent and db.store is not None:
        _log_entries(db.store)
    instance.stores_changed()
    return db


def drop_store(instance: Instance, db: Partition) -> None:
    instance.keyspace.drop(named_store(db, "dropped"))
    instance.stores_changed()


def named_store(db: Partition, verb: str) -> Store:
    if db.store is None:
        what = "the default store" if db.name == DEFAULT_STORE else "a numbered database"
        raise ReplyError(f"ERR {what} cannot be {verb}")
    return db.store


def unbind_store(instance: Instance, db: Partition) -> None:
    if policy_of(db).db:
        alter_store(instance, db, Policy([*policy_of(db).words(), *_UNBOUND]))


def is_declared(instance: Instance, db: Partition) -> bool:
    return _declared_policy(instance, db) is not None


def alter_with_its_line(instance: Instance, db: Partition, fields: list[bytes]) -> None:
    """Change a policy and any `store` line for it, which CONFIG REWRITE then saves."""
    line = _line_for(instance, db)
    alter_store(instance, db, Policy(policy_of(db).words() + fields))
    if line is not None:
        stores = instance.config.stores
        stores[stores.index(line)] = [line[0], *policy_of(db).words()]


def declare_store(instance: Instance, words: list[bytes]) -> None:
    """Apply a config file's `store` line, whose policy replaces the present one."""
    keyspace = instance.keyspace
    name = words[0]
    policy = Policy(words[1:])
    db = find_defined(keyspace, name, policy)
    if db is None or policy_of(db).db != policy.db:
        _take_back_number(instance, policy.db)
        holder = keyspace.numbered.get(policy.db) if policy.db else None
        if holder is not None and (
            _is_inherited(instance, holder, db) or _may_take_over(holder, db, policy)
        ):
            _declare_despite(instance, words, holder)
            return
    if db is None:
        # One without an alias could never be found, and would be made anew at each start.
        if name == PRIVATE and policy.alias is None:
            raise ReplyError("ERR a private store in the config file needs an alias")
        create_store(instance, name, policy)
    elif not policy.same_as(policy_of(db)) or policy.insists > policy_of(db).insists:
        _report_replacement(instance, name, policy_of(db), policy)
        alter_store(instance, db, policy)


def _report_replacement(instance: Instance, name: bytes, old: Policy, new: Policy) -> None:
    """The old policy may have come from OS.ALTER, and the new one may evict entries."""
    if not new.same_as(old):
        was, now = to_text(b" ".join(old.words())), to_text(b" ".join(new.words()))
        change = f"the config's policy ({now}) replaces the saved one ({was})"
        instance.host.log("warning", f"store {shown(name)!r}: {change}")


def _is_inherited(instance: Instance, holder: Partition, claimant: Partition | None) -> bool:
    """Whether a number that a `store` line asks for is taken because of what a primary sent.

    That is no mistake in the config file, so it must not keep the server from starting.
    """
    is_copy = instance.config.replicaof is not None
    is_copy = is_copy or instance.keyspace.locks.tokens.came_from_replica()
    if holder.store is None:
        return is_copy and holder.size() > 0
    was_left_unbound = claimant is not None and not policy_of(claimant).db
    return (is_copy or was_left_unbound) and not is_declared(instance, holder)


def _may_take_over(holder: Partition, claimant: Partition | None, policy: Policy) -> bool:
    """Whether a numbered database has keys for a store to take. Raises if any could be lost."""
    if holder.store is not None or not holder.size():
        return False
    subject = f"ERR db {policy.db} holds keys"
    if claimant is not None and claimant.size():
        raise ReplyError(f"{subject}, and so does the store. Empty one of them, or take `db` out")
    if not policy.persistent or policy.max_entries or policy.ttl_ms:
        raise ReplyError(
            f"{subject} that this policy could remove. To move them into the store, start once"
            " with no field but `db` in its line. To leave them, give it another number"
        )
    return True


def _declare_despite(instance: Instance, words: list[bytes], holder: Partition) -> None:
    """Either way, clients that select the number go on seeing the keys that they saw."""
    if instance.config.replicaof is not None:
        return  # The line is applied at the promotion.
    policy = Policy(words[1:])
    declare_store(instance, [*words, *_UNBOUND])
    db = find_defined(instance.keyspace, words[0], policy)
    assert db is not None
    subject = f"store {shown(words[0])!r}"
    if holder.store is not None:
        instance.host.log("warning", f"{subject} is not bound: another store has db {policy.db}")
        return
    keys = holder.live_keys()
    for key in keys:
        db.put(key, holder.data[key], holder.own_deadline_ms(key))
        db.changed(key, GENERIC, b"move_to")
        if instance.keyspace.journal.active:
            db.record(restore_effect(db, key))
    # The binding below is the effect that stands for this, so a Redis replica keeps its own keys.
    holder.clear()
    alter_store(instance, db, policy)
    instance.host.log("notice", f"{subject} took over the {len(keys)} keys of db {policy.db}")


def _take_back_number(instance: Instance, number: int) -> None:
    """Unbind a database from a store whose own line, further down, gives that number up."""
    holder = instance.keyspace.numbered.get(number)
    if holder is None or holder.store is None:
        return
    policy = _declared_policy(instance, holder)
    if policy is not None and policy.db != number:
        unbind_store(instance, holder)


def _declared_policy(instance: Instance, db: Partition) -> Policy | None:
    line = _line_for(instance, db)
    return None if line is None else Policy(line[1:])


def _line_for(instance: Instance, db: Partition) -> list[bytes] | None:
    for words in reversed(instance.config.stores):
        try:
            if find_defined(instance.keyspace, words[0], Policy(words[1:])) is db:
                return words
        except ReplyError:
            # It is reported under its own name when its turn comes.
            continue
    return None


def policy_of(db: Partition) -> Policy:
    return Policy([]) if db.store is None else db.store.policy


def _log_entries(store: Store) -> None:
    """Put the entries of a store that has become persistent in the log. Replicas have them."""
    db = store.db
    journal = db.keyspace.journal
    if journal.disk is None:
        return
    # The log may still hold entries from an earlier time as a persistent store.
    journal.record_on_disk(db.address, [b"FLUSHDB"])
    for key in store.oldest_first():
        journal.record_on_disk(db.address, restore_effect(db, key))
        note = db.data.notes.get(key)
        if note is not None:
            journal.record_on_disk(db.address, [NOTE, key, note])
        if db.own_deadline_ms(key) != db.deadline_ms(key):
            journal.record_on_disk(db.address, [DEADLINE, key, format_int(db.deadline_ms(key))])


def restore_effect(db: Partition, key: bytes) -> list[bytes]:
    """The effect that recreates a key as it is now, with its own TTL."""
    deadline_ms = db.own_deadline_ms(key)
    deadline = b"0" if deadline_ms == NO_DEADLINE else format_int(deadline_ms)
    return [b"RESTORE", key, deadline, dump_value(db.data[key]), b"REPLACE", b"ABSTTL"]
