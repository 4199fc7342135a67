"""The log's format: a header, then batches, then perhaps zeros that were written ahead.

A batch is whole or it does not count. Its checksum covers the file's random salt and the batch's
own offset, so neither a client's value nor a leftover of another file can pass for one.

A crash can spoil only what was not yet synced, and does so by leaving sectors unwritten. So a bad
batch is a torn end if nothing sound follows it, or if it has such a sector and no later batch
says that the log had been synced past it. Anything else is damage.
"""

import struct
import zlib
from typing import Final, final

from respstore.values.codecs.encoding import DamagedError, Reader, UnsupportedError

LOG_VERSION: Final = 1

_MAGIC: Final = b"RESPSLOG"
_BATCH_MARK: Final = b"\xb7LOG"
# Magic, version, generation, length of the log before, salt.
_HEADER: Final = struct.Struct("<8sIQQQ")
# Mark, length of the payload, length of the log that was synced by then, checksum of the payload.
_BATCH: Final = struct.Struct("<4sQQI")
_PLACE: Final = struct.Struct("<QQ")
_CHECKSUM_BYTES: Final = 4
_SECTOR_BYTES: Final = 512

HEADER_BYTES: Final = _HEADER.size + _CHECKSUM_BYTES
_BATCH_HEADER_BYTES: Final = _BATCH.size + _CHECKSUM_BYTES


@final
class LogHeader:
    def __init__(self, generation: int, previous_bytes: int, salt: int) -> None:
        """`previous_bytes` is where the log of the generation before ended, or 0."""
        self.generation = generation
        self.previous_bytes = previous_bytes
        self.salt = salt

    def encode(self) -> bytes:
        fields = _HEADER.pack(_MAGIC, LOG_VERSION, self.generation, self.previous_bytes, self.salt)
        return fields + _checksum(fields)

    def encode_batch_header(self, payload: bytes, offset: int, synced_bytes: int) -> bytes:
        fields = _BATCH.pack(_BATCH_MARK, len(payload), synced_bytes, zlib.crc32(payload))
        return fields + self._batch_checksum(fields, offset)

    def decode_batch_header(self, header: bytes, offset: int) -> tuple[int, int, int] | None:
        """The payload's length, the synced length and the payload's checksum, if all is sound."""
        fields = header[: _BATCH.size]
        if header[_BATCH.size :] != self._batch_checksum(fields, offset):
            return None
        _, size, synced_bytes, checksum = _BATCH.unpack(fields)
        return size, synced_bytes, checksum

    def _batch_checksum(self, fields: bytes, offset: int) -> bytes:
        return _checksum(_PLACE.pack(self.salt, offset) + fields)


def read_log_header(reader: Reader) -> LogHeader:
    fields = reader.raw(_HEADER.size)
    magic, version, generation, previous_bytes, salt = _HEADER.unpack(fields)
    if magic != _MAGIC:
        raise DamagedError("this is not a respstore log")
    if reader.raw(_CHECKSUM_BYTES) != _checksum(fields):
        raise DamagedError("the header's checksum is wrong")
    if version > LOG_VERSION:
        raise UnsupportedError(f"log version {version}, from a later respstore")
    return LogHeader(generation, previous_bytes, salt)


@final
class LogReader:
    def __init__(self, reader: Reader, generation: int) -> None:
        self._reader = reader
        self.header = read_log_header(reader)
        if self.header.generation != generation:
            raise DamagedError(f"it is the log of generation {self.header.generation}")
        # Where the last sound batch ends.
        self.sound_bytes: int = reader.offset()
        # How much of the log is known to have been synced.
        self.vouched_bytes = self.sound_bytes
        # Known once `next_batch` has returned None.
        self.torn_bytes = 0

    def next_batch(self) -> bytes | None:
        """The next payload, or None at the end. Raises DamagedError for damage at `sound_bytes`."""
        reader = self._reader
        header = reader.raw(min(_BATCH_HEADER_BYTES, reader.remaining()))
        payload = b""
        decoded = self.header.decode_batch_header(header, self.sound_bytes)
        if decoded is not None and decoded[0] <= int(reader.remaining()):
            payload = reader.raw(decoded[0])
            if zlib.crc32(payload) == decoded[2]:
                self.sound_bytes = reader.offset()
                self.vouched_bytes = decoded[1]
                return payload
        self._judge_rest(header + payload + reader.raw(reader.remaining()))
        return None

    def _judge_rest(self, rest: bytes) -> None:
        self.torn_bytes = len(rest.rstrip(b"\0"))
        bad_bytes = 0
        synced_bytes = 0
        position = rest.find(_BATCH_MARK, 1, self.torn_bytes)
        while position > 0:
            header = rest[position : position + _BATCH_HEADER_BYTES]
            decoded = self.header.decode_batch_header(header, self.sound_bytes + position)
            if decoded is not None:
                bad_bytes = bad_bytes or position
                synced_bytes = max(synced_bytes, decoded[1])
            position = rest.find(_BATCH_MARK, position + 1, self.torn_bytes)
        if bad_bytes and (synced_bytes > self.sound_bytes or not self._has_gap(rest, bad_bytes)):
            raise DamagedError("a batch is damaged, and sound ones follow it")

    def _has_gap(self, rest: bytes, bad_bytes: int) -> bool:
        """Whether the bad stretch has a sector that ends in zeros, as one left unwritten does."""
        first_end = _SECTOR_BYTES - self.sound_bytes % _SECTOR_BYTES
        for end in range(first_end, bad_bytes + 1, _SECTOR_BYTES):
            if rest[end - 1] == 0:
                return True
        return False


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(_CHECKSUM_BYTES, "little")
