"""All of a server's indexes, and the work that keeps them true to the keys of database 0.

A write is indexed before its reply. Keys that were there before an index are scanned in slices,
and a query waits until the scan of its index is done. A key or field whose time has passed leaves
the indexes before the next query, even where it has not been removed yet, as on a replica.
"""

from importlib import import_module
from typing import Final, final

from respstore.base.errors import ReplyError, to_text
from respstore.base.limits import SHARE_SECONDS, TIMERS_PER_TICK
from respstore.base.wheel import NEVER, Wheel
from respstore.core.hooks import QUOTA_RANK, GateVerdict, Service
from respstore.core.instance import Instance
from respstore.core.session import Session
from respstore.core.spec.command import Command
from respstore.core.spec.flags import WRITE
from respstore.keyspace.keyspace import Observer
from respstore.keyspace.partition import NO_DEADLINE, Partition
from respstore.keyspace.waiters import FOREVER, Wait
from respstore.modules.search.indexing.coverage import Coverage
from respstore.modules.search.indexing.index import Index
from respstore.modules.search.indexing.schema import Definition, Field
from respstore.modules.search.indexing.stored import live_value
from respstore.services.memory.memory_limit import MemoryLimit
from respstore.values.codecs.module_fields import ModuleRecord
from respstore.values.footprint import DICT_ENTRY, STRING, wheel_bytes
from respstore.values.hash import HashValue

_NO_PERMISSION: Final = "NOPERM User does not have the required permissions to query the index"
# A scan looks at the time after this many documents, or this many keys.
_DOCUMENTS_PER_STEP: Final = 8
_KEYS_PER_STEP: Final = 256
# A new scan runs this long at once, so that the index of a small database is complete at once.
_FIRST_SECONDS: Final = 10 * SHARE_SECONDS
_FEW_KEYS_SECONDS: Final = 1.0


@final
class Scan:
    """A walk over the keys, which puts each that has not been put since the walk began."""

    def __init__(self, index: Index, heeds_limit: bool) -> None:
        self.last_old_id = index.last_id
        self.cursor = 0
        self.is_listed = False
        # In reverse order.
        self.listed_keys: list[bytes] = []
        self.seen_keys = 0
        # Whether it rests while the server is over `maxmemory`.
        self.heeds_limit = heeds_limit


@final
class _Changes(Observer):
    def __init__(self, catalog: "Catalog") -> None:
        self._catalog = catalog

    def changed(self, db: Partition, key: bytes) -> None:
        catalog = self._catalog
        if db is catalog.db and catalog.coverage.may_cover(key):
            catalog.refresh(key, catalog.coverage.indexes_of(key))

    def emptied(self, db: Partition) -> None:
        if db is self._catalog.db:
            self._catalog.forget_all()

    def swapped(self, db: Partition, other: Partition) -> None:
        if db is not other and self._catalog.db in (db, other):
            self._catalog.start_over()


@final
class Catalog(Service):
    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self.info_sections = ("search",)
        self.db = instance.keyspace.database(0)
        self.indexes: dict[bytes, Index] = {}
        self.aliases: dict[bytes, Index] = {}
        # For spell checking. None is empty.
        self.dictionaries: dict[bytes, set[bytes]] = {}
        self._dictionary_bytes = 0
        self.coverage = Coverage()
        self.scans: dict[Index, Scan] = {}
        self._temporary: dict[Index, None] = {}
        # When the passing of time next changes what the indexes should have of each key.
        self._lapses: Wheel[bytes] = Wheel()
        self._lapse_bytes = 0
        self._changes = _Changes(self)

    def named(self, name: bytes) -> Index | None:
        return self.indexes.get(name) or self.aliases.get(name)

    def info(self, section: str) -> dict[str, object]:
        indexes = self.indexes.values()
        return {
            "search_number_of_indexes": len(indexes),
            "search_used_memory_indexes": sum([index.memory_bytes() for index in indexes]),
            "search_number_of_active_indexes_indexing": len(self.scans),
            "search_errors_indexing_failures": sum([index.failures.count for index in indexes]),
        }

    # Definitions

    def record(self, args: list[bytes]) -> None:
        """Journal a change that belongs to no key, in place of the running command."""
        keyspace = self.instance.keyspace
        keyspace.stats.changes += 1
        keyspace.execution.changed_data = keyspace.journal.is_unit_open = True
        # These are the names that Redis uses. Its replica crashes on some of the public ones.
        self.db.record_instead([b"_" + args[0], *args[1:]])
        if self.db.logged:
            keyspace.durability.wrote_everything()

    def create(self, definition: Definition) -> Index:
        """The index is empty until it is scanned."""
        index = Index(definition, self.db, self.instance.config)
        self.indexes[definition.name] = index
        self.coverage.add(index)
        if definition.idle_limit_ms:
            self._temporary[index] = None
        self.count_memory(index.memory_bytes())
        self._switch()
        return index

    def add_fields(self, index: Index, fields: list[Field]) -> None:
        self.count_memory(-index.memory_bytes())
        for field in fields:
            index.add_field(field)
        self.count_memory(index.memory_bytes())

    def add_synonyms(self, index: Index, group: bytes, words: list[bytes]) -> None:
        self.count_memory(-index.memory_bytes())
        for word in words:
            index.add_synonym(word, group)
        self.count_memory(index.memory_bytes())

    def set_alias(self, alias: bytes, index: Index | None) -> None:
        if self.aliases.pop(alias, None) is not None:
            self.count_memory(-name_bytes(alias))
        if index is not None:
            self.aliases[alias] = index
            self.count_memory(name_bytes(alias))

    def drop_and_record(self, index: Index, with_keys: bool) -> None:
        keys: list[bytes] = []
        if with_keys:
            self.finish_scan(index)
            keys = index.by_key.listed_keys()
        self.record([b"FT.DROP", index.definition.name, b"KEEPDOCS"])
        self._drop(index)
        for key in keys:
            if self.db.delete(key):
                self.db.record_instead([b"DEL", key])

    def _drop(self, index: Index) -> None:
        del self.indexes[index.definition.name]
        for alias in [alias for alias, target in self.aliases.items() if target is index]:
            self.set_alias(alias, None)
        self.coverage.remove(index)
        self._temporary.pop(index, None)
        self._end_scan(index)
        self.count_memory(-index.memory_bytes())
        index.is_dropped = True
        index.clear()
        if not self.indexes:
            self._forget_lapses()

    def dictionaries_changed(self, added_bytes: int) -> None:
        self._dictionary_bytes += added_bytes
        self.count_memory(added_bytes)
        self._switch()

    def forget_all(self) -> None:
        for index in list(self.indexes.values()):
            self._drop(index)
        self.dictionaries = {}
        self.dictionaries_changed(-self._dictionary_bytes)

    def module_records(self) -> list[ModuleRecord]:
        # It is imported by name because it is rarely needed, and itself needs this file.
        records = import_module("respstore.modules.search.records")
        written: list[ModuleRecord] = records.records_of(self)
        return written

    def count_memory(self, added_bytes: int) -> None:
        self.instance.module_bytes += added_bytes

    def _switch(self) -> None:
        self.instance.keyspace.set_observer(self._changes, bool(self.indexes or self.dictionaries))
        self.instance.set_gate(self, bool(self.scans), QUOTA_RANK, False)

    # Following the keys

    def refresh(self, key: bytes, indexes: list[Index]) -> None:
        """Bring these indexes, which cover the key, up to date with it."""
        if not indexes:
            return
        value = live_value(self.db, key)
        added_bytes = 0
        for index in indexes:
            added_bytes -= index.memory_bytes()
            index.put(key, value)
            added_bytes += index.memory_bytes()
        self.count_memory(added_bytes)
        db = self.db
        if db.data.deadlines.count or db.member_deadlines.timers or self._lapses.timers:
            self._schedule_lapse(key, value)

    def _schedule_lapse(self, key: bytes, value: object) -> None:
        deadline_ms = NO_DEADLINE if value is None else self.db.deadline_ms(key)
        lapse_ms = NEVER if deadline_ms == NO_DEADLINE else deadline_ms
        keyspace = self.instance.keyspace
        if isinstance(value, HashValue) and value.has_deadlines():
            for index in self.coverage.indexes_of(key):
                lapse_ms = min(lapse_ms, index.admission.next_lapse_ms(value))
        if lapse_ms == NEVER:
            self._lapses.cancel(key)
        else:
            self._lapses.set(key, max(lapse_ms, keyspace.horizon_ms + 1), keyspace.now_ms)
        self._count_lapses()

    def _count_lapses(self) -> None:
        size = wheel_bytes(self._lapses) if self._lapses.timers else 0
        self.count_memory(size - self._lapse_bytes)
        self._lapse_bytes = size

    def _forget_lapses(self) -> None:
        lapses = self._lapses
        self.instance.keyspace.garbage.take_containers(lapses.containers(), len(lapses.timers))
        self._lapses = Wheel()
        self._count_lapses()

    def apply_lapses(self) -> None:
        now_ms = self.instance.keyspace.horizon_ms
        while self._lapses.next_ms <= now_ms:
            for key in self._lapses.pop_due(now_ms, TIMERS_PER_TICK):
                self.refresh(key, self.coverage.indexes_of(key))
            self._count_lapses()

    # Scans

    def start_over(self) -> None:
        """The database has other keys altogether."""
        self._forget_lapses()
        for index in self.indexes.values():
            self.count_memory(-index.memory_bytes())
            index.clear()
            self.count_memory(index.memory_bytes())
            self.start_scan(index, False)
        self.scan_for(_FIRST_SECONDS)

    def start_scan(self, index: Index, heeds_limit: bool) -> None:
        self.scans[index] = Scan(index, heeds_limit)
        self._switch()

    def scan_for(self, seconds: float = _FIRST_SECONDS) -> bool:
        """True if there is more to do, for which a tick has been asked."""
        ends_at = self.instance.clock.stopwatch() + seconds
        if len(self.db.data) <= _KEYS_PER_STEP:
            # What a test with a few keys sees must not depend on how busy the machine is.
            ends_at += _FEW_KEYS_SECONDS
        for index, scan in list(self.scans.items()):
            while index in self.scans and not self._lacks_memory(scan):
                self._step(index, scan)
                if self.scans and self.instance.clock.stopwatch() > ends_at:
                    self.instance.host.wake_in(0)
                    return True
            # Those who wait for a scan that has come to rest are woken to be refused.
            self.instance.keyspace.waiters.signal(index)
        return False

    def finish_scan(self, index: Index) -> None:
        scan = self.scans.get(index)
        while scan is not None and index in self.scans:
            if self._lacks_memory(scan):
                raise ReplyError(
                    f"Background scan for index {to_text(index.definition.name)} failed due to "
                    "OOM. Queries cannot be executed on an incomplete index."
                )
            self._step(index, scan)

    def is_resting(self, index: Index) -> bool:
        return index in self.scans and self._lacks_memory(self.scans[index])

    def _lacks_memory(self, scan: Scan) -> bool:
        config = self.instance.config
        if not scan.heeds_limit or not config.maxmemory:
            return False
        return not self.instance.service(MemoryLimit).has_room_for(0)

    def _step(self, index: Index, scan: Scan) -> None:
        if not scan.listed_keys:
            if scan.is_listed:
                self._end_scan(index)
                return
            scan.cursor, keys = self.db.data.scan(scan.cursor, _KEYS_PER_STEP)
            scan.is_listed = scan.cursor == 0
            scan.seen_keys += len(keys)
            coverage = self.coverage
            scan.listed_keys = [key for key in keys[::-1] if index in coverage.indexes_of(key)]
        for _ in range(min(len(scan.listed_keys), _DOCUMENTS_PER_STEP)):
            key = scan.listed_keys.pop()
            document = index.by_key.get(key)
            if document is None or document.id <= scan.last_old_id:
                self.refresh(key, [index])

    def _end_scan(self, index: Index) -> None:
        self.scans.pop(index, None)
        self.instance.keyspace.waiters.signal(index)
        self._switch()

    def admit(self, session: Session, command: Command, args: list[bytes]) -> GateVerdict:
        if command.group != "search" or len(args) < 2 or command.name == "ft.info":
            return None
        index = self.named(args[1])
        if index is None or index not in self.scans or self.is_resting(index):
            return None
        if command.flags & WRITE or command.keys(args):
            return None
        return Wait("index", [index], FOREVER, None)

    def tick(self) -> bool:
        keyspace = self.instance.keyspace
        if self._temporary and keyspace.removes_expired and not self.instance.write_refusal():
            for index in list(self._temporary):
                is_idle = index.used_ms + index.definition.idle_limit_ms <= keyspace.now_ms
                if is_idle and index not in self.scans:
                    self.drop_and_record(index, True)
                    keyspace.execution.end_work()
        return bool(self.scans) and self.scan_for(SHARE_SECONDS)


def name_bytes(name: bytes) -> int:
    """The memory of an alias, or of a word in a dictionary."""
    return STRING + DICT_ENTRY + len(name)


def check_permission(session: Session, definition: Definition, deletes_keys: bool) -> None:
    """The user must be able to read every key that the index could cover, or also to write it."""
    instance = session.instance
    database = instance.keyspace.database(0).acl_name()
    for prefix in definition.prefixes:
        if not instance.permissions.covers(session, database, prefix, False) or (
            deletes_keys and not instance.permissions.covers(session, database, prefix, True)
        ):
            raise ReplyError(_NO_PERMISSION)


def no_such_index(name: bytes) -> str:
    """The error of every command but those that word it as FT.SEARCH does."""
    return f"{to_text(name)}: no such index"


def known_index(session: Session, name: bytes, unknown: str = "") -> Index:
    """As `find_index`, but the index may be incomplete."""
    catalog = session.instance.service(Catalog)
    keyspace = session.instance.keyspace
    keyspace.durability.saw_everything()
    index = catalog.named(name)
    if index is None:
        raise ReplyError(unknown or no_such_index(name))
    check_permission(session, index.definition, False)
    catalog.apply_lapses()
    index.uses += 1
    index.used_ms = keyspace.now_ms
    return index


def find_index(session: Session, name: bytes, unknown: str = "") -> Index:
    """The index with this name or alias, complete and up to date, if the user may read it.

    `unknown` is the error if there is none, where that is not FT.SEARCH's.
    """
    index = known_index(session, name, unknown or f"No such index {to_text(name)}")
    # Only a transaction or a script, which cannot wait, gets here before a scan has ended.
    session.instance.service(Catalog).finish_scan(index)
    return index
