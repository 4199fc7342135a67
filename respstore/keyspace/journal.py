"""The journal of effects, which the log and the replicas both read.

An effect is a plain Redis command that depends on neither time nor chance. An effect on a numbered
database follows a SELECT; one on a named store is prefixed with `OS.IN name`. The verbs below exist
only here, and `respstore.core.replay` applies them.

Effects come in units: all that one client command did, be it a transaction or a script. The log
takes whole units only, and replicas get a unit of several effects between MULTI and EXEC.
"""

from typing import Final, final

from librt.strings import BytesWriter

from respstore.base.numbers import format_int
from respstore.resp.writer import write_bulk, write_header, write_request

IN_STORE: Final = b"OS.IN"
# Redis, as a replica, reads this and what follows as a harmless question about keys.
CARRIER: Final = b"EXISTS"
# OS.DEFINITION name public|private [field value ...]: create a store or replace its policy.
DEFINITION: Final = b"OS.DEFINITION"
# OS.UNDEFINE name
UNDEFINE: Final = b"OS.UNDEFINE"
# OS.DEADLINE key ms: the store's own deadline for a key, or 0 for none.
DEADLINE: Final = b"OS.DEADLINE"
# OS.NOTE key note: the key is a watermark, or has a request id. See `notes`.
NOTE: Final = b"OS.NOTE"
# OS.LAPSED key field ...: HDEL for fields that expired, which a store does not count as a write.
LAPSED: Final = b"OS.LAPSED"
# OS.FENCE token: no lock token above this has been given out.
FENCE: Final = b"OS.FENCE"
# OS.LEDGER line: an entry in the ledger of a cluster's slots. See `slot_ledger`.
LEDGER: Final = b"OS.LEDGER"

_NO_SELECTION: Final = -1
_LARGEST_KEPT_BUFFER_BYTES: Final = 1 << 20


@final
class Address:
    """Where an effect applies: a database number, a store's name, or neither."""

    def __init__(self, number: int, store_name: bytes | None) -> None:
        self.number = number
        self.store_name = store_name


EVERYWHERE: Final = Address(_NO_SELECTION, None)
# For effects on the server as a whole that Redis does not know.
OURS_ONLY: Final = Address(_NO_SELECTION, b"")


@final
class Feed:
    """The encoded effects that one reader has not taken yet."""

    def __init__(self, for_replicas: bool) -> None:
        self._for_replicas = for_replicas
        self._out = BytesWriter()
        self._selected = _NO_SELECTION
        # A replica's first effect of a unit waits here until we know whether MULTI must precede it.
        self._first: list[bytes] | None = None
        self._first_address = EVERYWHERE
        self._in_transaction = False

    def pending_bytes(self) -> int:
        return len(self._out)

    def take(self) -> bytes:
        """Call this between commands only, so that no unit is split."""
        data = self._out.getvalue()
        if len(data) > _LARGEST_KEPT_BUFFER_BYTES:
            self._out = BytesWriter()
        else:
            self._out.truncate(0)
        return data

    def forget_selection(self) -> None:
        """Make what follows readable from this point on."""
        self._selected = _NO_SELECTION

    def add(self, address: Address, args: list[bytes]) -> None:
        if self._for_replicas and not self._in_transaction:
            first = self._first
            if first is None:
                self._first = args
                self._first_address = address
                return
            self._first = None
            self._in_transaction = True
            self._write(EVERYWHERE, [b"MULTI"])
            self._write(self._first_address, first)
        self._write(address, args)

    def end_unit(self) -> None:
        first = self._first
        if first is not None:
            self._first = None
            self._write(self._first_address, first)
        elif self._in_transaction:
            self._in_transaction = False
            self._write(EVERYWHERE, [b"EXEC"])

    def _write(self, address: Address, args: list[bytes]) -> None:
        out = self._out
        store_name = address.store_name
        if store_name is None:
            if address.number != self._selected and address.number != _NO_SELECTION:
                self._selected = address.number
                write_request(out, [b"SELECT", format_int(address.number)])
            write_request(out, args)
            return
        write_header(out, ord("*"), len(args) + (3 if self._for_replicas else 2))
        if self._for_replicas:
            write_bulk(out, CARRIER)
        write_bulk(out, IN_STORE)
        write_bulk(out, store_name)
        for arg in args:
            write_bulk(out, arg)


@final
class Journal:
    def __init__(self) -> None:
        self.disk: Feed | None = None
        self.replicas: Feed | None = None
        # False while nobody reads, so that handlers can skip building an effect.
        self.active = False
        # A script may turn these off for its own writes (redis.set_repl).
        self.to_disk = True
        self.to_replicas = True
        # True from just before a unit's first change of a key until the unit ends. Meanwhile the
        # data may be ahead of the effects.
        self.is_unit_open = False
        # True while a feed ends in part of an effect, and so for good if adding one has failed.
        self.is_torn = False

    def connect_disk(self, feed: Feed | None) -> None:
        self.disk = feed
        self.active = self.disk is not None or self.replicas is not None

    def connect_replicas(self, feed: Feed | None) -> None:
        self.replicas = feed
        self.active = self.disk is not None or self.replicas is not None

    def record(self, address: Address, args: list[bytes], persistent: bool = True) -> None:
        if persistent:
            self.record_on_disk(address, args)
        if self.replicas is not None and self.to_replicas:
            self._add(self.replicas, address, args)

    def record_on_disk(self, address: Address, args: list[bytes]) -> None:
        if self.disk is not None and self.to_disk:
            self._add(self.disk, address, args)

    def end_unit(self) -> None:
        if self.replicas is not None:
            self.replicas.end_unit()
        self.is_unit_open = False

    def _add(self, feed: Feed, address: Address, args: list[bytes]) -> None:
        was_torn = self.is_torn
        self.is_unit_open = self.is_torn = True
        feed.add(address, args)
        self.is_torn = was_torn
