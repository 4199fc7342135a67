"""Applies a store's rate limit, v2's key length, and `max-value-size` for collections.

String commands know the size that they are about to write and check it themselves. What any other
write would leave is learned by rehearsing it on copies of its keys, which the quota keeps small.
A command that adds its arguments, or moves one element, to one key is spared that while the key is
well under the limit.
"""

from collections.abc import Callable
from typing import Final, final

from respstore.session.hooks import QUOTA_RANK, Service
from respstore.session.instance import Instance
from respstore.session.requests import partition_of
from respstore.session.session import TOP_LEVEL, Session
from respstore.spec.command import Command
from respstore.spec.flags import GROWS, READ, TAKES_LOCKS, WRITE
from respstore.store.keyspace import Keyspace
from respstore.store.named import Store
from respstore.store.partition import Partition
from respstore.values.base import copy_value, payload_bytes
from respstore.values.list import ListValue

_CHECK_THEIR_OWN_SIZE: Final = ("string", "bitmap", "objectstore")
_ADD_THEIR_ARGUMENTS: Final = ("list", "set", "sorted-set", "stream", "hash", "geo")
# Room for what a command makes up itself, such as a stream id.
_MADE_UP_BYTES: Final = 32
# A sum of floats is written out in full, with up to 4,933 digits before the point.
_LONGEST_SUM_BYTES: Final = 5000
_MOVES: Final = ("lmove", "blmove", "rpoplpush", "brpoplpush", "smove")
_MANAGEMENT: Final = ("os.define", "os.alter", "os.drop", "os.info")


@final
class QuotaGate(Service):
    def __init__(
        self, instance: Instance, invoke: Callable[[Session, list[bytes]], object]
    ) -> None:
        super().__init__(instance)
        self._invoke = invoke

    def stores_changed(self) -> None:
        on = len(self.instance.keyspace.with_quotas) > 0
        self.instance.set_gate(self, on, QUOTA_RANK, queued=False, nested=True)

    def admit(self, session: Session, command: Command, args: list[bytes]) -> object:
        if not command.flags & (READ | WRITE) or command.group == "scripting":
            return None
        db = partition_of(session.db, command, args)
        if db is None or db.store is None or not _uses_entries(command):
            return None
        store = db.store
        policy = store.policy
        if policy.rate_limit and not _was_counted(session, command):
            store.count_operation(self.instance.clock.monotonic_ms())
        if command.flags & WRITE and command.group != "objectstore":
            if policy.is_v2:
                for key in command.keys(args):
                    store.check_key(key)
            if policy.max_value_bytes and _may_grow_a_collection(command):
                self._check_sizes(session, store, command, args)
        return None

    def _check_sizes(
        self, session: Session, store: Store, command: Command, args: list[bytes]
    ) -> None:
        db = store.db
        keys = command.keys(args)
        growth = _most_growth(db, command, args, keys)
        if growth is not None:
            value = db.find(keys[-1])
            bounded, size = store.size_bounds.get(keys[-1], (None, 0))
            limit = store.policy.max_value_bytes
            if value is None and command.name in _MOVES and growth <= limit:
                return
            if value is not None and value is bounded and size + growth <= limit:
                store.size_bounds[keys[-1]] = (value, size + growth)
                return
        sizes = self._rehearse(session, keys, args)
        for before, after in sizes.values():
            if after > before:
                store.check_size(after)
        for key, (before, after) in sizes.items():
            if key in db.data:
                store.size_bounds[key] = (db.data[key], max(before, after))

    def _rehearse(
        self, session: Session, keys: list[bytes], args: list[bytes]
    ) -> dict[bytes, tuple[int, int]]:
        """The size of each key now, and as the command would leave it."""
        db = session.db
        stage = Keyspace(self.instance.clock, 1)
        stage.set_time(db.keyspace.now_ms)
        stage.max_string_bytes = db.keyspace.max_string_bytes
        scratch = stage.database(0)
        before: dict[bytes, int] = {}
        for key in keys:
            value = db.find(key)
            if value is not None and key not in before:
                scratch.load(key, copy_value(value))
                before[key] = payload_bytes(value)
        session.db = scratch
        try:
            self._invoke(session, args)
        finally:
            session.db = db
        return {key: (before.get(key, 0), payload_bytes(scratch.data[key])) for key in scratch.data}


def _was_counted(session: Session, command: Command) -> bool:
    """Whether this request got past here before, and was then made to wait by its handler."""
    if session.waiter is None:
        return False
    reasons = session.waiter.deadlines_ms
    is_claim = command.flags & TAKES_LOCKS != 0 and session.context == TOP_LEVEL
    return "keys" in reasons or (is_claim and "lock" in reasons)


def _uses_entries(command: Command) -> bool:
    """Managing a store, or giving a lock back, is never refused for the rate."""
    return command.group != "objectstore" or bool(
        command.signature().store_position and command.name not in _MANAGEMENT
    )


def _most_growth(
    db: Partition, command: Command, args: list[bytes], keys: list[bytes]
) -> int | None:
    """The most that a command can add to its last key, if that can be told without running it."""
    if command.name == "smove":
        return len(args[3])
    if command.name in _MOVES:
        source = db.find(keys[0])
        if not isinstance(source, ListValue):
            return 0
        return max(len(source.get(0)), len(source.get(source.size() - 1)))
    if command.name == "hincrbyfloat":
        return len(args[2]) + _LONGEST_SUM_BYTES
    if len(keys) == 1 and _adds_its_arguments(command, args):
        return sum([len(arg) + _MADE_UP_BYTES for arg in args[2:]])
    return None


def _adds_its_arguments(command: Command, args: list[bytes]) -> bool:
    if command.group == "vector-set":
        # REDUCE makes a matrix, and may make vectors longer than those given.
        return len(args) > 2 and args[2].upper() != b"REDUCE"
    return command.group in _ADD_THEIR_ARGUMENTS


def _may_grow_a_collection(command: Command) -> bool:
    if command.group in _CHECK_THEIR_OWN_SIZE or command.reaches is not None:
        return False
    return bool(command.flags & GROWS) or command.name in ("smove", "vsetattr")
