"""Loads an RDB file, ours, Redis's or Valkey's, into a keyspace, in slices.

Keys whose deadline has passed are loaded too: a log that follows the snapshot may have given them
longer to live, and expiry removes the others.
"""

from collections.abc import Iterator
from io import BytesIO
from typing import Final, final

from mypy_extensions import i64

from respstore.base.errors import ReplyError
from respstore.formats.rdb.value_reader import begin_value
from respstore.keyspace.keyspace import Keyspace
from respstore.keyspace.named import shown
from respstore.keyspace.partition import NO_DEADLINE
from respstore.keyspace.policy import Policy
from respstore.values.codecs import codes
from respstore.values.codecs.encoding import DamagedError, Reader, UnsupportedError
from respstore.values.codecs.filling import Filling
from respstore.values.codecs.module_fields import ModuleRecord, name_in, read_record
from respstore.values.types.registry import is_hollow

HEADER_BYTES: Final = 9
_SLICE_BYTES: Final = 32 * 1024
# A longer string is read in pieces of this size.
_PIECE_BYTES: Final = 1 << 20
_FIRST_VERSION_WITH_CHECKSUM: Final = 5
# Records that are hints for Redis, with how many numbers each holds.
_HINTS: Final = {codes.DATABASE_SIZES: 2, codes.SLOT_SIZES: 3, codes.IDLE_TIME: 1}


def is_header(head: bytes) -> bool:
    """Whether these bytes begin as an RDB file does."""
    return head.startswith((codes.MAGIC, codes.VALKEY_MAGIC))


def read_version(reader: Reader) -> int:
    head = reader.raw(HEADER_BYTES)
    reader.is_valkey = head.startswith(codes.VALKEY_MAGIC)
    digits = head.removeprefix(codes.VALKEY_MAGIC if reader.is_valkey else codes.MAGIC)
    if not is_header(head) or not digits.isdigit():
        raise DamagedError("this is not an RDB file")
    version = int(digits)
    if version > (codes.VALKEY_VERSION if reader.is_valkey else codes.NEWEST_REDIS_VERSION):
        newest = "Valkey later than 9.1" if reader.is_valkey else "Redis later than 8.10"
        raise UnsupportedError(f"RDB version {version}, from a {newest}")
    return version


def read_head(reader: Reader) -> dict[bytes, bytes]:
    """The AUX fields that open a file, up to our stores."""
    read_version(reader)
    fields: dict[bytes, bytes] = {}
    while codes.TOKEN_CEILING not in fields and reader.byte() == codes.AUX:
        name = reader.string()
        fields[name] = reader.string()
    return fields


def _at_key(error: DamagedError, key: bytes) -> DamagedError:
    return type(error)(f"{error}, at the key '{shown(key)}'")


@final
class SnapshotReader:
    """The keyspace must be empty and replaying. Every failure is a DamagedError."""

    def __init__(self, keyspace: Keyspace, reader: Reader, record_names: list[str]) -> None:
        """`record_names` are those of the module records that the caller can load."""
        self._keyspace = keyspace
        self._record_names = record_names
        self._reader = reader
        self._version = read_version(reader)
        self._db = keyspace.database(0)
        self._deadline_ms = NO_DEADLINE
        self._inherited = False
        self._note: bytes | None = None
        # A large value joins the keyspace under this key once all of it has been read.
        self._filling: Filling | None = None
        self._filling_key = b""
        self.finished = False
        self.keys_loaded = 0
        # For the caller: the source of each function library, and the AUX fields not used here.
        self.functions: list[bytes] = []
        self.fields: dict[bytes, bytes] = {}
        self.module_records: list[ModuleRecord] = []

    def load_slice(self) -> None:
        reader = self._reader
        end: i64 = reader.offset() + _SLICE_BYTES
        while reader.offset() < end and not self.finished:
            if self._filling is not None:
                self._fill(self._filling, end)
                continue
            code = reader.byte()
            if code < codes.HASH_TEMPLATE:
                self._load_entry(code)
            elif code == codes.DEADLINE_MS:
                self._deadline_ms = reader.int64()
            else:
                self._follow(code)

    def _load_entry(self, code: int) -> None:
        key = self._reader.string()
        if key in self._db.data:
            raise DamagedError(f"the key '{shown(key)}' appears twice")
        if code == codes.STRING:
            self._load_string(key)
            return
        try:
            value = begin_value(self._reader, code)
        except DamagedError as error:
            raise _at_key(error, key) from None
        if isinstance(value, Filling):
            self._filling = value
            self._filling_key = key
        else:
            self._add_entry(key, value)

    def _load_string(self, key: bytes) -> None:
        size = self._reader.long_string_size()
        if size < 0:
            self._add_entry(key, self._reader.string())
        elif size <= _PIECE_BYTES:
            self._add_entry(key, self._reader.raw(size))
        else:
            self._filling = filling = Filling(b"", iter(()))
            self._filling_key = key
            filling.steps = self._gather_string(filling, size)

    def _gather_string(self, filling: Filling, size: int) -> Iterator[None]:
        # It grows in place, and hands over its buffer without a copy.
        gathered = BytesIO()
        for start in range(0, size, _PIECE_BYTES):
            gathered.write(self._reader.raw(min(size - start, _PIECE_BYTES)))
            yield
        filling.value = gathered.getvalue()

    def _fill(self, filling: Filling, end: i64) -> None:
        try:
            for _ in filling.steps:
                if self._reader.offset() >= end:
                    return
        except DamagedError as error:
            raise _at_key(error, self._filling_key) from None
        self._filling = None
        self._add_entry(self._filling_key, filling.value)

    def _add_entry(self, key: bytes, value: object) -> None:
        if not is_hollow(value):
            self._db.load(key, value, self._deadline_ms, self._inherited, self._note)
            self.keys_loaded += 1
        self._deadline_ms = NO_DEADLINE
        self._note = None

    def _follow(self, code: int) -> None:
        reader = self._reader
        if code == codes.AUX:
            self._read_field(reader.string())
        elif code == codes.SELECT:
            self._select(reader.number())
        elif code == codes.DEADLINE_SECONDS:
            self._deadline_ms = int.from_bytes(reader.raw(4), "little", signed=True) * 1000
        elif code == codes.FUNCTION:
            self.functions.append(reader.string())
        elif code == codes.FREQUENCY:
            reader.byte()
        elif code in _HINTS:
            for _ in range(_HINTS[code]):
                reader.number()
        elif code == codes.HASH_TEMPLATE:
            template_id = reader.number()
            reader.hash_templates[template_id] = reader.strings(reader.count())
        elif code == codes.KEY_METADATA:
            raise UnsupportedError(
                "slots whose migration had not finished"
                if reader.is_valkey
                else "metadata that a module attached to a key"
            )
        elif code == codes.MODULE_DATA:
            identity = reader.number()
            if name_in(identity) not in self._record_names:
                raise UnsupportedError(f"data of the module '{name_in(identity)}'")
            self.module_records.append(read_record(reader, identity))
        elif code == codes.FUNCTION_PREVIEW:
            raise UnsupportedError("functions from a release candidate of Redis 7.0")
        else:
            self._finish()

    def _select(self, number: int) -> None:
        count = self._keyspace.database_count
        if number >= count:
            raise UnsupportedError(f"database {number}, but `databases` is {count}")
        self._db = self._keyspace.database(number)
        self._inherited = False

    def _read_field(self, name: bytes) -> None:
        if name == codes.HIDDEN_RECORDS:
            self._reader.count()  # The records follow, and are read like any others.
            return
        value = self._reader.string()
        try:
            if name == codes.DEADLINE_ORIGIN:
                self._inherited = value == b"store"
            elif name == codes.ENTRY_NOTE:
                self._note = value
            elif name == codes.STORE_SELECTION:
                self._db = self._keyspace.store(value)
                self._inherited = False
            elif name == codes.STORE_DEFINITION:
                self._define(Reader(value))
            elif name == codes.TOKEN_CEILING:
                self._keyspace.locks.tokens.load(value)
            elif name == codes.SLOT_LEDGER:
                self._keyspace.ledger.load(value)
            else:
                self.fields[name] = value
        except ReplyError as error:
            raise DamagedError(f"a store cannot be restored: {error.message}") from None

    def _define(self, definition: Reader) -> None:
        name = definition.string()
        private = definition.string() == b"private"
        words: list[bytes] = []
        while definition.remaining():
            words.append(definition.string())
        self._keyspace.define(name, Policy(words), private)

    def _finish(self) -> None:
        if self._version >= _FIRST_VERSION_WITH_CHECKSUM:
            expected = self._reader.checksum()
            # Redis writes zero under `rdbchecksum no`.
            if int.from_bytes(self._reader.raw(8), "little") not in (expected, 0):
                raise DamagedError("the checksum is wrong")
        self.finished = True
