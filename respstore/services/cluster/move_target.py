"""Applies a move's stream on the shard that is to own the slots, and removes copies not wanted.

All of it is journalled as ordinary effects, so the log and the replicas follow. None of it sends
keyspace notifications, because no client has changed anything.
"""

from collections.abc import Iterator
from typing import Final, final

from respstore.base.errors import ReplyError
from respstore.base.numbers import format_int, to_int
from respstore.core.instance import Instance
from respstore.core.store_definitions import define_store, drop_store, make_room_for_store
from respstore.formats.rdb.dump import dump_value, load_value
from respstore.keyspace.events import GENERIC
from respstore.keyspace.keyspace import Observer, is_database_name
from respstore.keyspace.locks import Lock
from respstore.keyspace.partition import NO_DEADLINE, Partition
from respstore.keyspace.policy import Policy
from respstore.resp.framer import Framer, ProtocolError
from respstore.services.cluster import move_stream as items
from respstore.services.cluster.slots import key_slot
from respstore.services.objectstore.lock_gate import LockGate

_MALFORMED: Final = "ERR the stream of the move is malformed"
_NO_CLIENT: Final = 0


@final
class Inflow(Observer):
    """Call `close` when done with it."""

    def __init__(self, instance: Instance, slots: frozenset[int]) -> None:
        self._instance = instance
        self._keyspace = instance.keyspace
        self._slots = slots
        self._framer = Framer()
        self._db = instance.keyspace.database(0)
        self._stores: set[Partition] = set()
        # False once a client has emptied something that the stream wrote to.
        self.is_sound = True
        self.has_ended = False
        instance.keyspace.set_observer(self, True)

    def close(self) -> None:
        self._keyspace.set_observer(self, False)

    def emptied(self, db: Partition) -> None:
        if db.store is None or db in self._stores:
            self.is_sound = False

    def swapped(self, db: Partition, other: Partition) -> None:
        self.is_sound = False

    def write(self, page: bytes) -> None:
        """After an error, the stream cannot go on."""
        self._framer.feed(page)
        try:
            while (item := self._framer.next_request()) is not None:
                self._apply(item)
        except ProtocolError:
            raise ReplyError(_MALFORMED) from None

    def _apply(self, item: list[bytes]) -> None:
        verb, size = item[0], len(item)
        if (verb == items.PUT or verb == items.AMEND) and size == 7:
            self._put(item)
        elif verb == items.DEL and size == 2:
            _remove_quietly(self._home_of(item[1]), item[1])
        elif verb == items.IN and size == 2:
            self._db = self._keyspace.store(item[1])
        elif verb == items.STORE and size >= 3:
            self._begin_store(item[1], item[2] == b"private", Policy(item[3:]))
        elif verb == items.DROP and size == 2:
            db = self._own_store(self._keyspace.store(item[1]))
            self._stores.remove(db)
            drop_store(self._instance, db)
        elif verb == items.LOCK and size == 7:
            self._adopt_lock(item)
        elif verb == items.POLICY:
            db = self._own_store(self._db)
            assert db.store is not None
            define_store(self._instance, db.name, Policy(item[1:]), db.store.private)
        elif verb == items.END and size == 2:
            self._keyspace.locks.tokens.reserve_above(to_int(item[1]))
            self.has_ended = True
        else:
            raise ReplyError(_MALFORMED)

    def _own_store(self, db: Partition) -> Partition:
        if db not in self._stores:
            raise ReplyError(_MALFORMED)
        return db

    def _home_of(self, key: bytes) -> Partition:
        """The stream may touch nothing outside its slots."""
        db = self._db
        return db if db.store is None and key_slot(key) in self._slots else self._own_store(db)

    def _begin_store(self, name: bytes, is_private: bool, policy: Policy) -> None:
        named = self._keyspace.named
        if name in named or is_database_name(name) or key_slot(name) not in self._slots:
            raise ReplyError(_MALFORMED)
        make_room_for_store(self._instance)
        # Until the copy is whole, a bound would evict other entries than the source has evicted.
        words = [] if policy.persistent else [b"persistent", b"no"]
        words += [b"persistent", b"yes"] if policy.insists else []
        words += [] if policy.alias is None else [b"alias", policy.alias]
        self._stores.add(define_store(self._instance, name, Policy(words), is_private))

    def _put(self, item: list[bytes]) -> None:
        verb, key, form, data, own, inherited, note = item
        db = self._home_of(key)
        value = data if form == items.STRING else load_value(data)
        own_ms, inherited_ms = to_int(own), to_int(inherited)
        if own_ms < 0 or inherited_ms < 0:
            raise ReplyError(_MALFORMED)
        if verb == items.AMEND and _holds(db, key, value):
            _amend_deadline(db, key, own_ms, inherited_ms)
        else:
            # A note lasts as long as its key, so only a removal gets rid of one.
            if not note and db.data.notes.get(key) is not None:
                _remove_quietly(db, key)
            db.put(key, value, own_ms or NO_DEADLINE)
            db.changed(key, GENERIC, b"")
            if form != items.STRING:
                db.record([b"RESTORE", key, own, data, b"REPLACE", b"ABSTTL"])
            else:
                db.record([b"SET", key, data, b"PXAT", own] if own_ms else [b"SET", key, data])
            if db.store is not None:
                db.store.take_over_deadline(key, inherited_ms)
        if note:
            db.set_note(key, note)

    def _adopt_lock(self, item: list[bytes]) -> None:
        """A lock that was BOUND has no connection here, and lasts until its lease ends."""
        _, kind, key, user, token, lease, request_id = item
        db = self._own_store(self._db) if kind == b"store" else self._home_of(key)
        lock = Lock(db, None if kind == b"store" else key, kind == b"fill", user, _NO_CLIENT)
        lock.token = to_int(token)
        lock.request_id = request_id or None
        lease_ms = to_int(lease)
        is_taken = key in (db.fills if lock.is_fill else db.locks)
        if not 0 <= lease_ms < 1 << 51 or (db.store_lock if lock.key is None else is_taken):
            raise ReplyError(_MALFORMED)
        if lock.token in self._keyspace.locks.by_token:
            raise ReplyError("TRYAGAIN a lock here has the same token as one that is moving")
        self._instance.service(LockGate).turn_on()
        self._keyspace.locks.put_in_force(lock, lease_ms)


def _holds(db: Partition, key: bytes, value: object) -> bool:
    present = db.write(key)
    return present is not None and dump_value(present, False) == dump_value(value, False)


def _amend_deadline(db: Partition, key: bytes, own_ms: int, inherited_ms: int) -> None:
    if own_ms:
        db.set_deadline(key, own_ms)
        db.record([b"PEXPIREAT", key, format_int(own_ms)])
    elif db.store is not None:
        if db.own_deadline_ms(key) != NO_DEADLINE:
            db.record([b"PERSIST", key])
        db.store.set_inherited_deadline(key, inherited_ms)
    db.adjusted(key, GENERIC, b"")


def _remove_quietly(db: Partition, key: bytes) -> None:
    if db.write(key) is not None:
        db.remove(key)
        db.changed(key, GENERIC, b"")
        db.record([b"DEL", key])


def sweep(instance: Instance, slots: frozenset[int]) -> Iterator[int]:
    """Remove all that lies in some slots, in steps. Each yields how much it removed."""
    keyspace = instance.keyspace
    for lock in items.locks_in(keyspace, slots):
        if keyspace.locks.by_token.get(lock.token) is lock:
            keyspace.locks.release(lock)
        yield 1
    for db in items.stores_in(keyspace, slots):
        if not db.retired:
            drop_store(instance, db)
        yield 1
    for db, keys in items.scan_keys_in(keyspace, slots):
        for key in keys:
            _remove_quietly(db, key)
        yield len(keys)
