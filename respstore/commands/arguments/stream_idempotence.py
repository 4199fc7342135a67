"""What XADD's IDMP and IDMPAUTO share with XCFGSET and XIDMPRECORD."""

from typing import Final, final

from mypy_extensions import mypyc_attr
from xxhash import xxh3_128_intdigest

from respstore.base.errors import SYNTAX, ReplyError
from respstore.base.numbers import UINT64_MAX, format_int
from respstore.base.releases import Since
from respstore.commands.arguments.options import OptionCursor
from respstore.core.session import Session
from respstore.values.stream import StreamValue
from respstore.values.stream_groups import count_on
from respstore.values.stream_idempotence import Idempotence
from respstore.values.stream_ids import format_id, id_milliseconds

IDEMPOTENCE: Final = Since("8.6")


@final
@mypyc_attr(acyclic=True)
class Message:
    """A producer's message. Its `name` is its idempotent id, or empty until IDMPAUTO has one."""

    def __init__(self, producer: bytes, name: bytes) -> None:
        self.producer = producer
        self.name = name

    def earlier_entry(self, session: Session, stream: StreamValue) -> int | None:
        if stream.idempotence is None:
            return None
        return stream.idempotence.find(self.producer, self.name, session.db.keyspace.now_ms)

    def remember(self, session: Session, key: bytes, stream: StreamValue, entry_id: int) -> None:
        """Note and journal which entry the message made. The entry must still be in the stream."""
        idempotence = idempotence_of(session, stream)
        if not idempotence.added:
            record_limits(session, key, idempotence)
        stream.idempotence = idempotence
        # Going by the entry's time, a replay drops just the records that the first run did.
        time_ms = min(id_milliseconds(entry_id), session.db.keyspace.now_ms)
        idempotence.drop_expired(self.producer, time_ms)
        idempotence.remember(self.producer, self.name, entry_id)
        idempotence.added = count_on(idempotence.added)
        session.record([b"XIDMPRECORD", key, self.producer, self.name, format_id(entry_id)])

    def count_duplicate(
        self, session: Session, key: bytes, stream: StreamValue, entry_id: int
    ) -> None:
        """The effect names an id that is taken, so that no reader of the journal can add it."""
        if stream.idempotence is not None:
            stream.idempotence.duplicates = count_on(stream.idempotence.duplicates)
            session.db.changed_quietly(key)
            option = [b"IDMP", self.producer, self.name]
            session.record([b"XADD", key] + option + [format_id(entry_id), b"", b""])


def accept_message(cursor: OptionCursor, is_repeated: bool) -> Message | None:
    """Read the next option, if it is IDMP or IDMPAUTO."""
    is_automatic = cursor.accept(b"IDMPAUTO", 1)
    if not is_automatic and not cursor.accept(b"IDMP", 2):
        return None
    if is_repeated:
        raise ReplyError(f"{SYNTAX}, IDMP/IDMPAUTO specified multiple times")
    producer = cursor.word()
    if not producer:
        option = "IDMPAUTO" if is_automatic else "IDMP"
        raise ReplyError(f"{SYNTAX}, {option} requires a non-empty producer ID")
    name = b"" if is_automatic else cursor.word()
    if not name and not is_automatic:
        raise ReplyError(f"{SYNTAX}, IDMP requires a non-empty idempotent ID")
    return Message(producer, name)


def automatic_name(fields: list[bytes]) -> bytes:
    """A hash of the pairs in any order. It is Redis's, so duplicates are known after a move."""
    low_sum = high_sum = mixed = 0
    for index in range(0, len(fields), 2):
        name = fields[index]
        digest = xxh3_128_intdigest(name + len(name).to_bytes(8, "little") + fields[index + 1])
        low_sum += digest & UINT64_MAX
        high_sum += digest >> 64
        mixed ^= digest
    return _half_of_name(low_sum, mixed >> 64) + _half_of_name(high_sum, mixed & UINT64_MAX)


def _half_of_name(total: int, mixed: int) -> bytes:
    rotated = mixed << 1 | mixed >> 63
    return ((total ^ rotated) & UINT64_MAX).to_bytes(8, "little")


def idempotence_of(session: Session, stream: StreamValue) -> Idempotence:
    """The stream's own, or a new one with the server's limits, which the stream is not given."""
    if stream.idempotence is not None:
        return stream.idempotence
    config = session.instance.config
    return Idempotence(config.stream_idmp_duration, config.stream_idmp_maxsize)


def record_limits(session: Session, key: bytes, idempotence: Idempotence) -> None:
    """Both are journalled, because the server that replays them may have other defaults."""
    duration = [b"IDMP-DURATION", format_int(idempotence.seconds)]
    size = [b"IDMP-MAXSIZE", format_int(idempotence.max_records)]
    session.record([b"XCFGSET", key] + duration + size)
