"""Tells clients that cache values when those values change.

A client that has read a key is told once, at the key's next change, and then forgotten for that
key. One that asked for prefixes is told of every change under them, in one message for each prefix
and batch of work. As in Redis, keys go by name alone, whatever their partition; but nobody is told
about a store that their user cannot reach, nor by prefix about a key that it may not read.
Forgetting a key for want of room counts as a change.
"""

from typing import Final, final

from respstore.base.limits import TIMERS_PER_TICK
from respstore.base.sharded_dict import ShardedDict
from respstore.core.hooks import Service
from respstore.core.instance import Instance
from respstore.core.session import TOP_LEVEL, Session
from respstore.core.spec.command import Command
from respstore.core.spec.flags import GREETING, KEEPS_CACHING, READ
from respstore.keyspace.keyspace import Observer
from respstore.keyspace.partition import Partition
from respstore.resp.replies import Push, Reply

_CHANNEL: Final = b"__redis__:invalidate"
_DEPARTED_READERS: Final = 16


@final
class Tracker:
    """One client's CLIENT TRACKING options."""

    def __init__(self, session: Session) -> None:
        self.session = session
        # The client that gets the messages, or 0 for the session itself.
        self.redirect_id = 0
        self.redirect_broken = False
        self.broadcast = False
        self.prefixes: list[bytes] = []
        self.opt_in = False
        self.opt_out = False
        self.no_loop = False
        # CLIENT CACHING has made an exception of the next command or transaction.
        self.excepted = False

    def wants_reads(self) -> bool:
        if self.opt_in:
            return self.excepted
        return not self.broadcast and not (self.opt_out and self.excepted)

    def command_ended(self, command: Command | None) -> None:
        """A command uses up CLIENT CACHING even if it was refused.

        As in Redis, CLIENT's own subcommands do not, apart from the greeting CLIENT SETINFO.
        """
        session = self.session
        if self.excepted and session.context == TOP_LEVEL and session.transaction is None:
            flags = 0 if command is None else command.flags
            self.excepted = flags & (KEEPS_CACHING | GREETING) == KEEPS_CACHING


@final
class Tracking(Service):
    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self.info_sections = ("clients", "stats")
        # By client id.
        self.trackers: dict[int, Tracker] = {}
        # For each key, the ids of its readers, some of whom may have left.
        self._readers: ShardedDict[bytes, set[int]] = ShardedDict({})
        # The keys to forget next for want of room, last first: those of one part of the table.
        self._next_forgotten: list[bytes] = []
        self._parts_forgotten = 0
        self._reader_count = 0
        self._listeners: dict[bytes, dict[int, Tracker]] = {}
        self._prefix_sizes: set[int] = set()
        # Changed keys not yet broadcast, by client id and prefix.
        self._unsent: dict[tuple[int, bytes], set[bytes]] = {}
        # Who has been told, during this command, to drop everything.
        self._told_of_flush: set[int] = set()
        self._observer = _Changes(self)

    def start(self, tracker: Tracker) -> None:
        """Track a session with these options, in place of any that it had."""
        if not self.trackers:
            self._switch(True)
        self.trackers[tracker.session.id] = tracker
        for prefix in tracker.prefixes:
            self._listeners.setdefault(prefix, {})[tracker.session.id] = tracker
            self._prefix_sizes.add(len(prefix))

    def stop(self, session: Session) -> None:
        tracker = self.trackers.pop(session.id, None)
        if tracker is None:
            return
        for prefix in tracker.prefixes:
            self._unsent.pop((session.id, prefix), None)
            del self._listeners[prefix][session.id]
            if not self._listeners[prefix]:
                del self._listeners[prefix]
        if tracker.prefixes:
            self._prefix_sizes = {len(prefix) for prefix in self._listeners}
        if not self.trackers:
            self._forget_readers()
            self._switch(False)

    def reset_session(self, session: Session) -> None:
        self.stop(session)

    def finished(self, session: Session, command: Command, args: list[bytes], reply: Reply) -> None:
        if self._told_of_flush:
            self._told_of_flush.clear()
        tracker = self.trackers.get(session.id)
        if tracker is None:
            return
        # A script's own reads are seen one by one, so the keys that it declares do not count.
        if command.flags & READ and command.group != "scripting" and tracker.wants_reads():
            keys_before = len(self._readers)
            for position, _ in command.key_uses(args):
                self._add_reader(args[position], session.id)
            if len(self._readers) > keys_before:
                self._forget_excess(len(self._readers) - keys_before)
        tracker.command_ended(command)

    def refused(self, session: Session) -> None:
        tracker = self.trackers.get(session.id)
        if tracker is not None:
            tracker.command_ended(session.last_command)

    def tick(self) -> bool:
        return self._forget_excess(TIMERS_PER_TICK)

    def drain(self) -> None:
        self._told_of_flush.clear()
        if not self._unsent:
            return
        unsent, self._unsent = self._unsent, {}
        for client_id, prefix in sorted(unsent):
            self._send(self.trackers[client_id], sorted(unsent[client_id, prefix]))

    def info(self, section: str) -> dict[str, object]:
        if section == "clients":
            return {"tracking_clients": len(self.trackers)}
        return {
            "tracking_total_keys": len(self._readers),
            "tracking_total_items": self._reader_count,
            "tracking_total_prefixes": len(self._listeners),
        }

    def key_changed(self, db: Partition, key: bytes) -> None:
        for size in self._prefix_sizes:
            if size <= len(key):
                for client_id, tracker in self._listeners.get(key[:size], {}).items():
                    if self._may_read(tracker, db, key) and not self._is_own_change(tracker):
                        self._unsent.setdefault((client_id, key[:size]), set()).add(key)
        if key not in self._readers:
            return
        for tracker in self._take_readers(key):
            if not self._reaches(tracker, db):
                self._add_reader(key, tracker.session.id)
            elif not self._is_own_change(tracker):
                self._send(tracker, [key])

    def partition_changed(self, db: Partition) -> None:
        for client_id, tracker in self.trackers.items():
            if client_id not in self._told_of_flush and self._reaches(tracker, db):
                self._told_of_flush.add(client_id)
                self._send(tracker, None)
        if self._told_of_flush.issuperset(self.trackers):
            self._forget_readers()

    def invalidate_all(self) -> None:
        """For when keys may change on another server, of which this one would not hear."""
        for tracker in self.trackers.values():
            self._send(tracker, None)
        self._forget_readers()

    def _switch(self, on: bool) -> None:
        self.instance.keyspace.set_observer(self._observer, on)
        self.instance.set_tap(self, on)
        self.instance.set_drain(self, on)

    def _forget_excess(self, most_keys: int) -> bool:
        """True if the table is still over `tracking-table-max-keys`."""
        limit = self.instance.config.tracking_table_max_keys
        excess = len(self._readers) - limit if limit else 0
        for _ in range(min(excess, most_keys)):
            key = self._key_to_forget()
            for tracker in self._take_readers(key):
                self._send(tracker, [key])
        return excess > most_keys

    def _key_to_forget(self) -> bytes:
        while True:
            while self._next_forgotten:
                key = self._next_forgotten.pop()
                if key in self._readers:
                    return key
            parts = self._readers.dicts()
            self._next_forgotten = list(parts[self._parts_forgotten % len(parts)])[::-1]
            self._parts_forgotten += 1

    def _add_reader(self, key: bytes, client_id: int) -> None:
        readers = self._readers.get(key)
        if readers is None:
            self._readers.put(key, {client_id})
        elif client_id in readers:
            return
        else:
            readers.add(client_id)
            # Clients that have left are removed here. Otherwise a key that never changes would
            # collect the id of every client that ever read it.
            if len(readers) > 2 * len(self.trackers) + _DEPARTED_READERS:
                self._reader_count -= len(readers)
                readers.intersection_update(self.trackers)
                self._reader_count += len(readers)
        self._reader_count += 1

    def _forget_readers(self) -> None:
        garbage = self.instance.keyspace.garbage
        garbage.take_containers([*self._readers.dicts()], len(self._readers))
        self._readers = ShardedDict({})
        self._next_forgotten = []
        self._reader_count = 0

    def _take_readers(self, key: bytes) -> list[Tracker]:
        readers = self._readers.pop(key) or set()
        self._reader_count -= len(readers)
        trackers = [self.trackers.get(client_id) for client_id in readers]
        return [each for each in trackers if each is not None and not each.broadcast]

    def _reaches(self, tracker: Tracker, db: Partition) -> bool:
        return tracker.session.reaches(db.acl_name())

    def _may_read(self, tracker: Tracker, db: Partition, key: bytes) -> bool:
        return self.instance.permissions.may_read(tracker.session, db.acl_name(), key)

    def _is_own_change(self, tracker: Tracker) -> bool:
        """For NOLOOP. What store policy evicts after a client's write is news to that client."""
        return (
            tracker.no_loop
            and self.instance.current is tracker.session
            and self.instance.keyspace.execution.changed_data
        )

    def _send(self, tracker: Tracker, keys: list[bytes] | None) -> None:
        """None stands for all keys."""
        receiver = self.instance.sessions.get(tracker.redirect_id or tracker.session.id)
        if receiver is None:
            tracker.redirect_broken = True
            if tracker.session.resp3:
                tracker.session.push(Push([b"tracking-redir-broken", tracker.redirect_id]))
        elif receiver.resp3:
            receiver.push(Push([b"invalidate", keys]))
        elif tracker.redirect_id and receiver.subscribed:
            receiver.push(Push([b"message", _CHANNEL, keys]))


@final
class _Changes(Observer):
    def __init__(self, tracking: Tracking) -> None:
        self._tracking = tracking

    def changed(self, db: Partition, key: bytes) -> None:
        self._tracking.key_changed(db, key)

    def changed_quietly(self, db: Partition, key: bytes) -> None:
        """Redis sends no invalidation for these."""

    def loaded(self, db: Partition, key: bytes) -> None:
        """Clients were told to forget everything when the data was emptied for the snapshot."""

    def emptied(self, db: Partition) -> None:
        self._tracking.partition_changed(db)

    def swapped(self, db: Partition, other: Partition) -> None:
        self._tracking.partition_changed(db)
        self._tracking.partition_changed(other)
