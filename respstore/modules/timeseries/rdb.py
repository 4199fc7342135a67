"""A series in RedisTimeSeries's RDB form. `values/codecs/module_fields.py` has the fields.

The settings, the labels and the rules come first, and then the samples in chunks. Each of our
blocks is written as one chunk, and chunks of any size are read.
"""

from collections.abc import Iterator
from typing import Final, final

from librt.strings import BytesWriter, read_i64_le
from mypy_extensions import i64

from respstore.modules.timeseries import TYPE_NAME
from respstore.modules.timeseries.gorilla import SAMPLE_BYTES, Decoder, encoder_of
from respstore.modules.timeseries.rdb_settings import (
    NEWEST_VERSION,
    OLDEST_VERSION,
    read_settings,
    version_for,
    write_settings,
)
from respstore.modules.timeseries.samples import BLOCK_SAMPLES, Block, Samples
from respstore.modules.timeseries.value import Series
from respstore.values.codecs.encoding import DamagedError, Reader, UnsupportedError, write_length
from respstore.values.codecs.filling import Filling
from respstore.values.codecs.module_fields import (
    END,
    expect_tag,
    module_id,
    read_number_field,
    read_string_field,
    write_number_field,
    write_string_field,
)
from respstore.values.codecs.parts import PART_ELEMENTS, EncodedPart, Part

# RedisTimeSeries adds to the last chunk, and needs room there even in an empty series.
_MOST_ROOM_BYTES: Final = 4096
_DAMAGED: Final = "a chunk of a time series is damaged"


@final
class _Chunks(Part):
    def __init__(self, blocks: list[Block], is_compressed: bool) -> None:
        self._blocks = blocks
        self._is_compressed = is_compressed
        self._position: i64 = 0

    def write_until(self, out: BytesWriter, size: i64, compress: bool) -> bool:
        while self._position < len(self._blocks) and len(out) < size:
            block = self._blocks[self._position]
            is_ready = not block.is_plain()
            out.write(block.data if is_ready else _chunk(block.data, self._is_compressed, 0))
            self._position += 1
        return self._position == len(self._blocks)


def _chunk(plain: bytes, is_compressed: bool, least_bytes: int) -> bytes:
    if is_compressed and plain:
        return encoder_of(plain).chunk(least_bytes)
    out = BytesWriter()
    size = max(len(plain), least_bytes)
    if is_compressed:
        header = [size, 0, 0, 0, 0, 0, 0, 0, 32, 32]
    else:
        first_stamp: int = read_i64_le(plain, 0) if plain else 0
        header = [first_stamp, len(plain) // SAMPLE_BYTES, size]
    for number in header:
        write_number_field(out, number)
    write_string_field(out, plain.ljust(size, b"\0"), size > len(plain))
    return out.getvalue()


def series_parts(series: Series) -> Iterator[Part]:
    blocks = series.samples.blocks
    is_compressed = series.samples.is_compressed()
    out = BytesWriter()
    version = version_for(series)
    write_length(out, module_id(TYPE_NAME, version))
    write_settings(out, series, version)
    write_number_field(out, max(len(blocks), 1))
    yield EncodedPart(out.getvalue())
    for start in range(0, len(blocks) - 1, PART_ELEMENTS):
        yield _Chunks(blocks[start : min(start + PART_ELEMENTS, len(blocks) - 1)], is_compressed)
    room = min(series.chunk_bytes, _MOST_ROOM_BYTES)
    yield EncodedPart(
        _chunk(blocks[-1].data if blocks else b"", is_compressed, room) + bytes([END])
    )


def read_series(reader: Reader, version: int) -> Filling:
    if not OLDEST_VERSION <= version <= NEWEST_VERSION:
        raise UnsupportedError(f"version {version} of the format of a time series")
    series = read_settings(reader, version)
    return Filling(series, _read_chunks(reader, series.samples))


def _read_chunks(reader: Reader, samples: Samples) -> Iterator[None]:
    for _ in range(read_number_field(reader)):
        if samples.is_compressed():
            decoder = Decoder(reader)
            # A sample can take two bits, so a short payload could ask for minutes of work.
            reader.expansion_left_bytes -= decoder.remaining * SAMPLE_BYTES
            if reader.expansion_left_bytes < 0:
                raise DamagedError("a time series expands past the limit")
            while decoder.remaining:
                _extend(samples, decoder.take(BLOCK_SAMPLES))
                yield None
        else:
            plain = _read_plain_chunk(reader)
            for start in range(0, len(plain), BLOCK_SAMPLES * SAMPLE_BYTES):
                _extend(samples, plain[start : start + BLOCK_SAMPLES * SAMPLE_BYTES])
                yield None
    expect_tag(reader, END)


def _read_plain_chunk(reader: Reader) -> bytes:
    _, count, size = [read_number_field(reader) for _ in range(3)]
    data = read_string_field(reader)
    if not count * SAMPLE_BYTES <= size == len(data):
        raise DamagedError(_DAMAGED)
    return data[: count * SAMPLE_BYTES]


def _extend(samples: Samples, plain: bytes) -> None:
    previous: i64 = samples.last_stamp if samples.count else -1
    for offset in range(0, len(plain), SAMPLE_BYTES):
        stamp = read_i64_le(plain, offset)
        if stamp <= previous:
            raise DamagedError(_DAMAGED)
        previous = stamp
    samples.extend(plain)
