"""Writes the keyspace as it was at one instant, in slices, while commands go on changing it.

It follows a partition's table, not the partition: emptying or swapping a partition leaves the old
table intact, and the writer carries on with that.

A large value is read in place, a part at a time. If it is about to change before its last part has
been written, the remaining parts are taken first, which for most types is quick: see `parts.py`.

The file gets the oldest version that holds its data, so that older servers can load it. That number
opens the file, so a survey of the values, also in slices, comes before the first byte.
"""

from collections import deque
from typing import Final, final

from librt.strings import BytesWriter, write_i64_le
from mypy_extensions import i64, mypyc_attr

from respstore.base.numbers import format_int
from respstore.base.releases import Release
from respstore.base.version import DEFAULT_RELEASE, VERSION
from respstore.formats.rdb.value_writer import (
    NO_LIMIT,
    ValueWriter,
    is_small,
    type_code,
    write_value,
)
from respstore.keyspace.frozen_table import Entry, FrozenTable
from respstore.keyspace.key_table import KeyTable
from respstore.keyspace.keyspace import Keyspace, Observer, definition_of
from respstore.keyspace.named import Store
from respstore.keyspace.partition import NO_DEADLINE, Partition
from respstore.keyspace.policy import Policy
from respstore.keyspace.row_index import NO_ROW
from respstore.values.base import copy_value
from respstore.values.codecs import codes
from respstore.values.codecs.encoding import (
    crc64,
    write_length,
    write_plain,
    write_string,
)
from respstore.values.codecs.module_fields import ModuleRecord, write_record

_SLICE_BYTES: Final = 32 * 1024
_PARTS_AT_ONCE: Final = 8
_ROWS_SURVEYED_AT_ONCE: Final = 2048
_DEFINITIONS_AT_ONCE: Final = 100
_MOST_ROWS_FROZEN_LATE: Final = 1000


@final
@mypyc_attr(acyclic=True)
class _Contents:
    """One partition's entries at the start.

    There may be very many stores, so a small table is frozen only when it is first read or is about
    to change. A large one is frozen at once, because that has it freed in slices if it is emptied.
    """

    def __init__(self, db: Partition, hides_stores: bool, for_valkey: bool) -> None:
        store = db.store
        self.number = db.address.number if store is None else store.policy.db
        self.is_store = store is not None
        # Set for a store that has no number, and so no place in Redis. A Redis replica is shown no
        # store at all, because it would not hear of their later changes.
        is_hidden = store is not None and (hides_stores or not self.number)
        self.store_name = db.name if is_hidden else None
        # Other servers skip a hidden store, so it has no say in the file's version. The file may
        # then lack the header that marks Valkey's forms, which is why the store never uses them.
        self.for_valkey = for_valkey and not is_hidden
        self.unsurveyed_rows: i64 = 0
        self.table = db.data
        self._entries: FrozenTable | None = None
        self._readers_in_place: dict[bytes, ValueWriter] | None = None
        self.selected = False
        self.inherited = False
        if db.data.rows > _MOST_ROWS_FROZEN_LATE:
            self.entries()

    def entries(self) -> FrozenTable:
        entries = self._entries
        if entries is None:
            entries = FrozenTable(self.table)
            self._entries = entries
            self.unsurveyed_rows = self.table.rows if self.store_name is None else 0
        return entries

    def readers_in_place(self) -> dict[bytes, ValueWriter]:
        """By key, the writers that may still be reading a value that is in the table.

        A dict for every store at the start would set off the cycle collector again and again.
        """
        readers = self._readers_in_place
        if readers is None:
            readers = {}
            self._readers_in_place = readers
        return readers

    def close(self) -> None:
        if self._entries is not None:
            self._entries.close()


@final
class SnapshotWriter(Observer):
    """Make it between commands. Call `next_slice` until `finished`, or else `close`."""

    def __init__(
        self,
        keyspace: Keyspace,
        functions: list[bytes],
        fields: dict[bytes, bytes],
        with_transient: bool,
        compress: bool,
        for_valkey: bool = False,
    ) -> None:
        """`fields` are further AUX fields for the head. `type_code` explains `for_valkey`."""
        self._keyspace = keyspace
        self._compress = compress
        self._crc = 0
        self._out = BytesWriter()
        # The current partition's records that have not yet joined `_out`.
        self._records = BytesWriter()
        self._unfinished_value: ValueWriter | None = None
        self._unfinished_key = b""
        self._open_writers: set[ValueWriter] = set()
        # A hidden store's records follow their total length, so they wait here until a value ends.
        self._unmeasured: list[bytes] = []
        # What follows `_out`, a slice at a time.
        self._measured: deque[bytes] = deque()
        self._functions = functions
        # These lists are all taken from the end. The first two are the stores whose definitions
        # are yet to be written, and the policies that those had at the start.
        self._undefined: list[Store] = []
        self._policies: list[Policy] = []
        self._queue: list[_Contents] = []
        self._unsurveyed: list[_Contents] = []
        self._by_table: dict[KeyTable, _Contents] = {}
        self.keys_total = 0
        for db in reversed(keyspace.partitions()):
            store = db.store
            if store is not None:
                self._undefined.append(store)
                self._policies.append(store.policy)
            if db.data.count and (db.persistent or with_transient):
                self._include(_Contents(db, hides_stores=with_transient, for_valkey=for_valkey))
        # It is settled once `next_slice` has returned any bytes.
        self.version = codes.VERSION_WITH_FUNCTIONS if functions else codes.OLDEST_WRITTEN_VERSION
        self._has_header = False
        self.finished = False
        self.keys_written = 0
        self.keys_kept = 0
        # The caller may set these before the first slice. They go with the numbered databases.
        self.module_records: list[ModuleRecord] = []
        self._write_fields(fields)
        keyspace.set_observer(self, True)

    def _include(self, contents: _Contents) -> None:
        self._queue.append(contents)
        self._by_table[contents.table] = contents
        self.keys_total += contents.table.count
        if contents.store_name is None:
            self._unsurveyed.append(contents)

    def leave_out_databases(self) -> None:
        """Write the named stores alone. Call it before the first slice."""
        self.module_records = []
        while self._queue and not self._queue[-1].is_store:
            table = self._queue.pop().table
            self.keys_total -= table.count
            self._by_table.pop(table).close()
        self._unsurveyed = [contents for contents in self._unsurveyed if contents.is_store]

    def will_change(self, db: Partition, key: bytes) -> None:
        writer = self._keep(db, key)
        if writer is not None:
            writer.take_parts(NO_LIMIT)

    def will_remove(self, db: Partition, key: bytes) -> None:
        self._keep(db, key)

    def _keep(self, db: Partition, key: bytes) -> ValueWriter | None:
        """Keep the key's entry if it is needed. Returns what still reads its value in place."""
        contents = self._by_table.get(db.data)
        if contents is None:
            return None
        readers = contents.readers_in_place()
        writer = readers.pop(key, None) if readers else None
        entry = contents.entries().keep(key)
        if entry is not None:
            self.keys_kept += 1
            if contents.unsurveyed_rows:
                self._make_room_for(contents, entry.value)
            if isinstance(entry.value, bytes) or is_small(entry.value):
                entry.value = copy_value(entry.value)
            else:
                writer = writer or self._open_writer(contents, entry.value)
                entry.value = writer
        return writer

    def prepare_for_change(self, db: Partition, key: bytes) -> bool:
        contents = self._by_table.get(db.data)
        if contents is None:
            return True
        readers = contents.readers_in_place()
        writer = readers.get(key) if readers else None
        if writer is None:
            row = contents.entries().needed_row(key)
            if row == NO_ROW or db.data.is_joined(row):
                return True
            value = db.data.value_at(row)
            if isinstance(value, bytes) or is_small(value):
                return True
            writer = self._open_writer(contents, value)
            readers[key] = writer
        return writer.take_parts(_PARTS_AT_ONCE)

    def _open_writer(self, contents: _Contents, value: object) -> ValueWriter:
        writer = ValueWriter(value, contents.for_valkey)
        self._open_writers.add(writer)
        return writer

    def next_slice(self) -> bytes:
        """The next bytes of the file, after a bounded amount of work. There may be none."""
        if not self._has_header:
            if not self._survey_some():
                return b""
            self._write_header()
        if self._undefined or self._functions:
            self._write_some_definitions()
        while (
            self._queue
            and not self._undefined
            and not self._measured
            and len(self._out) < _SLICE_BYTES
        ):
            if not self._write_some(self._queue[-1]):
                break
            self._by_table.pop(self._queue.pop().table).close()
        if self._measured:
            self._out.write(self._measured.popleft())
        is_last = not self._queue and not self._undefined and not self._measured
        if is_last:
            self._out.append(codes.END)
        data = self._out.getvalue()
        self._out = BytesWriter()
        self._crc = crc64(data, self._crc)
        if not is_last:
            return data
        self.finished = True
        self.close()
        return data + self._crc.to_bytes(8, "little")

    def close(self) -> None:
        for contents in self._queue:
            contents.close()
        while self._open_writers:
            self._open_writers.pop().close()
        self._queue = []
        self._unsurveyed = []
        self._by_table = {}
        self._unfinished_value = None
        self._keyspace.set_observer(self, False)

    def _survey_some(self) -> bool:
        """True once the version allows for every value.

        A value that changed before its turn was allowed for when it was kept.
        """
        rows_left: i64 = _ROWS_SURVEYED_AT_ONCE
        while self._unsurveyed and rows_left:
            contents = self._unsurveyed[-1]
            table = contents.entries().table
            while contents.unsurveyed_rows and rows_left:
                contents.unsurveyed_rows -= 1
                rows_left -= 1
                value = table.collection_at(contents.unsurveyed_rows)
                if value is not None:
                    self._make_room_for(contents, value)
            if not contents.unsurveyed_rows:
                self._unsurveyed.pop()
        return not self._unsurveyed

    def _make_room_for(self, contents: _Contents, value: object) -> None:
        self.version = max(self.version, codes.first_version(type_code(value, contents.for_valkey)))

    def _write_header(self) -> None:
        fields = self._out.getvalue()
        self._out = BytesWriter()
        if self.version == codes.VALKEY_VERSION:
            self._out.write(codes.VALKEY_MAGIC + b"%03d" % self.version)
        else:
            self._out.write(codes.MAGIC + b"%04d" % self.version)
        self._out.write(fields)
        for record in self.module_records:
            self._out.append(codes.MODULE_DATA)
            write_record(self._out, record, self._compress)
        self._has_header = True

    def _write_fields(self, fields: dict[bytes, bytes]) -> None:
        out = self._out
        keyspace = self._keyspace
        _write_field(out, b"redis-ver", Release(DEFAULT_RELEASE).version.encode())
        _write_field(out, b"ctime", format_int(keyspace.clock.wall_us() // 1_000_000))
        _write_field(out, codes.WRITER, VERSION.encode())
        for name, value in fields.items():
            _write_field(out, name, value)
        _write_field(out, codes.TOKEN_CEILING, keyspace.locks.tokens.encode())
        if not keyspace.ledger.is_blank():
            _write_field(out, codes.SLOT_LEDGER, keyspace.ledger.encode())

    def _write_some_definitions(self) -> None:
        """Those of the stores and then, after the last of them, the function libraries."""
        out = self._out
        for _ in range(min(len(self._undefined), _DEFINITIONS_AT_ONCE)):
            words = BytesWriter()
            for word in definition_of(self._undefined.pop(), self._policies.pop())[1:]:
                write_plain(words, word)
            _write_field(out, codes.STORE_DEFINITION, words.getvalue())
        if not self._undefined:
            for source in self._functions:
                out.append(codes.FUNCTION)
                write_string(out, source, self._compress)
            self._functions = []

    def _write_some(self, contents: _Contents) -> bool:
        """Write about a slice of a partition. True if that was the last of it."""
        if not contents.selected:
            self._select(contents)
        entries = contents.entries()
        records = self._records
        size: i64 = len(records) + _SLICE_BYTES
        while len(records) < size:
            unfinished = self._unfinished_value
            if unfinished is not None:
                if not unfinished.write_until(records, size, self._compress):
                    break
                self._unfinished_value = None
                self._open_writers.discard(unfinished)
                contents.readers_in_place().pop(self._unfinished_key, None)
            elif entries.unread:
                self._start_entry(contents, entries.read())
            else:
                break
        if contents.store_name is None:
            self._out.write(records.getvalue())
        else:
            self._add_hidden_records(records.getvalue())
        self._records = BytesWriter()
        return self._unfinished_value is None and not entries.unread

    def _add_hidden_records(self, records: bytes) -> None:
        if records:
            self._unmeasured.append(records)
        if self._unfinished_value is None:
            self._out.append(codes.AUX)
            write_plain(self._out, codes.HIDDEN_RECORDS)
            write_length(self._out, sum([len(piece) for piece in self._unmeasured]))
            self._measured.extend(self._unmeasured)
            self._unmeasured = []

    def _select(self, contents: _Contents) -> None:
        contents.selected = True
        if contents.store_name is not None:
            _write_field(self._out, codes.STORE_SELECTION, contents.store_name)
            return
        self._out.append(codes.SELECT)
        write_length(self._out, contents.number)
        self._out.append(codes.DATABASE_SIZES)
        entries = contents.entries()
        write_length(self._out, entries.unread)
        write_length(self._out, min(entries.table.deadlines.count, entries.unread))

    def _start_entry(self, contents: _Contents, entry: Entry) -> None:
        records = self._records
        self.keys_written += 1
        if entry.note is not None:
            _write_field(records, codes.ENTRY_NOTE, entry.note)
        if entry.deadline_ms != NO_DEADLINE:
            self._write_deadline(contents, entry.deadline_ms, entry.inherited)
        value = entry.value
        if is_small(value):
            records.append(type_code(value))
            write_string(records, entry.key, False)
            write_value(records, value, self._compress)
            return
        if isinstance(value, ValueWriter):
            writer = value
        elif isinstance(value, bytes):
            writer = ValueWriter(value)
        else:
            readers = contents.readers_in_place()
            writer = readers.get(entry.key) or self._open_writer(contents, value)
            readers[entry.key] = writer
        records.append(writer.type_code)
        write_string(records, entry.key, False)
        self._unfinished_value = writer
        self._unfinished_key = entry.key

    def _write_deadline(self, contents: _Contents, deadline_ms: int, inherited: bool) -> None:
        if inherited != contents.inherited:
            contents.inherited = inherited
            _write_field(self._records, codes.DEADLINE_ORIGIN, b"store" if inherited else b"key")
        self._records.append(codes.DEADLINE_MS)
        write_i64_le(self._records, deadline_ms)


def _write_field(out: BytesWriter, name: bytes, value: bytes) -> None:
    out.append(codes.AUX)
    write_plain(out, name)
    write_plain(out, value)
