"""What a stream remembers so that a producer can repeat an XADD without adding a second entry.

A producer is a client that names itself, and gives each message an idempotent id. For each producer
the stream keeps the latest of those ids, each with the id of the entry that it made. A record
expires a set time after the moment in its entry's id. Expiry is never journalled, because every
server can work it out, and expired records are dropped by later idempotent writes.
"""

from collections import OrderedDict
from typing import Final, final

from mypy_extensions import mypyc_attr

from respstore.values.footprint import DICT_ENTRY, EMPTY_DICT, NUMBER, OBJECT, STRING
from respstore.values.stream_ids import ID_OBJECT_BYTES, make_id

DEFAULT_SECONDS: Final = 100
MOST_SECONDS: Final = 86_400
DEFAULT_RECORDS: Final = 100
MOST_RECORDS: Final = 10_000

# An OrderedDict takes about twice the room of a dict.
_RECORD_BYTES: Final[int] = 2 * DICT_ENTRY + STRING + ID_OBJECT_BYTES
_PRODUCER_BYTES: Final[int] = 2 * DICT_ENTRY + STRING + 4 * EMPTY_DICT
_EMPTY_BYTES: Final[int] = OBJECT + 3 * NUMBER + 2 * EMPTY_DICT
# More than one, so that producers which have gone quiet are dropped faster than new ones come.
_PRODUCERS_SWEPT: Final = 2


@final
@mypyc_attr(acyclic=True)
class Idempotence:
    def __init__(self, seconds: int, max_records: int) -> None:
        self.seconds = seconds
        self.max_records = max_records
        # Each producer's records are oldest first, and the producer that wrote last is last.
        self.producers: OrderedDict[bytes, OrderedDict[bytes, int]] = OrderedDict()
        self.added = 0
        self.duplicates = 0
        self.memory_bytes = _EMPTY_BYTES

    def copy(self) -> "Idempotence":
        twin = Idempotence(self.seconds, self.max_records)
        for producer, records in self.producers.items():
            twin.producers[producer] = records.copy()
        twin.added = self.added
        twin.duplicates = self.duplicates
        twin.memory_bytes = self.memory_bytes
        return twin

    def is_blank(self) -> bool:
        """Whether it says nothing that a stream without it would not."""
        is_default = self.seconds == DEFAULT_SECONDS and self.max_records == DEFAULT_RECORDS
        return is_default and not (self.producers or self.added or self.duplicates)

    def find(self, producer: bytes, message: bytes, now_ms: int) -> int | None:
        """The id of the entry that this message made, unless its record has expired."""
        records = self.producers.get(producer)
        entry_id = None if records is None else records.get(message)
        return None if entry_id is None or entry_id < self._lowest_live_id(now_ms) else entry_id

    def drop_expired(self, producer: bytes, now_ms: int) -> None:
        """Those of this producer's records that have expired, and those of a few others."""
        lowest_id = self._lowest_live_id(now_ms)
        self._expire(producer, lowest_id)
        for _ in range(_PRODUCERS_SWEPT):
            if not self.producers or not self._expire(next(iter(self.producers)), lowest_id):
                break

    def remember(self, producer: bytes, message: bytes, entry_id: int) -> None:
        records = self.producers.get(producer)
        if records is None:
            records = OrderedDict()
            self.producers[producer] = records
            self.memory_bytes += _PRODUCER_BYTES + len(producer)
        self.producers.move_to_end(producer)
        if records.pop(message, None) is None:
            self.memory_bytes += _RECORD_BYTES + len(message)
        records[message] = entry_id
        if len(records) > self.max_records:
            self._drop_oldest(records)

    def count_live(self, now_ms: int) -> tuple[int, int]:
        """How many producers and how many records have not expired."""
        lowest_id = self._lowest_live_id(now_ms)
        counts = [len(each) - _count_expired(each, lowest_id) for each in self.producers.values()]
        return len(counts) - counts.count(0), sum(counts)

    def _lowest_live_id(self, now_ms: int) -> int:
        return make_id(now_ms - 1000 * self.seconds + 1, 0)

    def _expire(self, producer: bytes, lowest_id: int) -> bool:
        """Returns whether that removed the producer."""
        records = self.producers.get(producer)
        if records is None:
            return False
        for _ in range(_count_expired(records, lowest_id)):
            self._drop_oldest(records)
        if records:
            return False
        del self.producers[producer]
        self.memory_bytes -= _PRODUCER_BYTES + len(producer)
        return True

    def _drop_oldest(self, records: OrderedDict[bytes, int]) -> None:
        self.memory_bytes -= _RECORD_BYTES + len(records.popitem(last=False)[0])


def _count_expired(records: OrderedDict[bytes, int], lowest_id: int) -> int:
    count = 0
    for entry_id in records.values():
        if entry_id >= lowest_id:
            break
        count += 1
    return count
