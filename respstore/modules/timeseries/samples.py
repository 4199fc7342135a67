"""The samples of a series, in order of time, in blocks of a few hundred.

A block never changes: a write puts a new one in its place. So a copy of a series, or a snapshot
that is being written, shares its blocks.
"""

import struct
from functools import lru_cache
from typing import Final, final

from librt.strings import read_f64_le, read_i64_le
from mypy_extensions import i64, mypyc_attr

from respstore.modules.timeseries.gorilla import SAMPLE_BYTES, Decoder, encoder_of
from respstore.values.codecs.encoding import Reader
from respstore.values.footprint import EMPTY_LIST, NUMBER, OBJECT, SLOT, STRING

BLOCK_SAMPLES: Final = 256
_BLOCK_BYTES: Final[int] = OBJECT + 2 * NUMBER + STRING + SLOT
_pack_sample: Final = struct.Struct("<qd").pack


def _decompress(chunk: bytes) -> bytes:
    return Decoder(Reader(chunk)).take(BLOCK_SAMPLES)


# One query often comes back to a block, to find the neighbours of a gap or of a bucket.
_decompressed: Final = lru_cache(maxsize=8)(_decompress)


@final
@mypyc_attr(acyclic=True)
class Block:
    """`data` is plain samples, or a compressed chunk where that is shorter. It is never empty."""

    def __init__(self, data: bytes, count: i64, first: i64, last: i64) -> None:
        self.data = data
        self.count = count
        self.first = first
        self.last = last

    def is_plain(self) -> bool:
        return len(self.data) == self.count * SAMPLE_BYTES

    def plain(self) -> bytes:
        return self.data if self.is_plain() else _decompressed(self.data)

    def compressed(self) -> "Block":
        chunk = encoder_of(self.data).chunk(0) if self.is_plain() else self.data
        if len(chunk) >= len(self.data):
            return self
        return Block(chunk, self.count, self.first, self.last)


def _block_of(plain: bytes) -> Block:
    count = len(plain) // SAMPLE_BYTES
    return Block(plain, count, read_i64_le(plain, 0), read_i64_le(plain, len(plain) - SAMPLE_BYTES))


def offset_of(plain: bytes, stamp: i64) -> i64:
    """Where the first sample at or after this time begins."""
    low: i64 = 0
    high: i64 = len(plain) // SAMPLE_BYTES
    while low < high:
        middle = (low + high) >> 1
        if read_i64_le(plain, middle * SAMPLE_BYTES) < stamp:
            low = middle + 1
        else:
            high = middle
    return low * SAMPLE_BYTES


def offset_after(plain: bytes, stamp: i64) -> i64:
    offset = offset_of(plain, stamp)
    is_there = offset < len(plain) and read_i64_le(plain, offset) == stamp
    return offset + SAMPLE_BYTES if is_there else offset


@final
@mypyc_attr(acyclic=True)
class Samples:
    """The last block is always plain, because most writes and reads go there."""

    def __init__(self, is_compressed: bool) -> None:
        self.blocks: list[Block] = []
        self.count: i64 = 0
        self.data_bytes: i64 = 0
        # Both are 0 while there are no samples.
        self.last_stamp: i64 = 0
        self.last_value = 0.0
        # The time of the latest write to an older block, if there was one. That block is left
        # plain, as more writes to it are likely. None for a series that is not compressed.
        self._thawed: list[int] | None = [] if is_compressed else None

    def is_compressed(self) -> bool:
        return self._thawed is not None

    def copy(self) -> "Samples":
        twin = Samples(False)
        twin._thawed = None if self._thawed is None else self._thawed.copy()
        twin._replace(0, 0, self.blocks)
        return twin

    def memory_bytes(self) -> int:
        lists_bytes = EMPTY_LIST if self._thawed is None else 2 * EMPTY_LIST
        return 2 * OBJECT + lists_bytes + _BLOCK_BYTES * len(self.blocks) + int(self.data_bytes)

    def place_of(self, stamp: i64) -> i64:
        """The place of the first block that ends at or after this time."""
        low: i64 = 0
        high: i64 = len(self.blocks)
        while low < high:
            middle = (low + high) >> 1
            if self.blocks[middle].last < stamp:
                low = middle + 1
            else:
                high = middle
        return low

    def value_at(self, stamp: i64) -> float | None:
        place = self.place_of(stamp)
        if place == len(self.blocks):
            return None
        plain = self.blocks[place].plain()
        offset = offset_of(plain, stamp)
        return read_f64_le(plain, offset + 8) if read_i64_le(plain, offset) == stamp else None

    def count_before(self, stamp: i64) -> i64:
        count: i64 = 0
        for block in self.blocks:
            if block.first >= stamp:
                break
            if block.last >= stamp:
                return count + offset_of(block.plain(), stamp) // SAMPLE_BYTES
            count += block.count
        return count

    def stamp_at(self, index: i64) -> i64:
        for block in self.blocks:
            if index < block.count:
                return read_i64_le(block.plain(), index * SAMPLE_BYTES) if index else block.first
            index -= block.count
        raise IndexError

    def put(self, stamp: i64, value: float) -> None:
        """Add a sample, or replace the one at this time."""
        sample: bytes = _pack_sample(stamp, value)
        if self.count == 0 or stamp > self.last_stamp:
            self.extend(sample)
            return
        place = self.place_of(stamp)
        if place < len(self.blocks) - 1:
            self._thaw(place, stamp)
        plain = self.blocks[place].plain()
        offset = offset_of(plain, stamp)
        plain = plain[:offset] + sample + plain[offset_after(plain, stamp) :]
        self._rewrite(place, place + 1, plain, offset)

    def extend(self, plain: bytes) -> None:
        """Add up to a block of samples, all later than those that are there."""
        place: i64 = len(self.blocks) - 1
        room: i64 = 0 if place < 0 else (BLOCK_SAMPLES - self.blocks[place].count) * SAMPLE_BYTES
        if len(plain) <= room:
            self.blocks[place] = _block_of(self.blocks[place].data + plain)
            self.count += len(plain) // SAMPLE_BYTES
            self.data_bytes += len(plain)
            self._note_last()
        elif place < 0:
            self._replace(0, 0, [_block_of(plain)])
        else:
            filled = self._at_rest(_block_of(self.blocks[place].data + plain[:room]))
            self._replace(place, place + 1, [filled, _block_of(plain[room:])])

    def remove(self, start: i64, end: i64) -> i64:
        """Remove the samples of a closed range, and tell how many they were."""
        blocks = self.blocks
        first = self.place_of(start)
        if start > end or first == len(blocks) or blocks[first].first > end:
            return 0
        last = min(self.place_of(end), i64(len(blocks) - 1))
        head, tail = blocks[first].plain(), blocks[last].plain()
        kept = head[: offset_of(head, start)] + tail[offset_after(tail, end) :]
        # What is left joins a neighbour if it is small, or blocks would cost more than samples.
        if len(kept) < BLOCK_SAMPLES * SAMPLE_BYTES // 2:
            if last + 1 < len(blocks):
                last += 1
                kept += blocks[last].plain()
            elif first > 0:
                first -= 1
                kept = blocks[first].plain() + kept
        count_before = self.count
        self._rewrite(first, last + 1, kept, -1)
        return count_before - self.count

    def _rewrite(self, start: i64, stop: i64, plain: bytes, written_offset: i64) -> None:
        """Replace blocks with up to two blocks of samples. The one just written to stays plain."""
        size: i64 = len(plain)
        cut = size // (2 * SAMPLE_BYTES) * SAMPLE_BYTES
        pieces = [plain[:cut], plain[cut:]] if size > BLOCK_SAMPLES * SAMPLE_BYTES else [plain]
        fresh: list[Block] = []
        offset: i64 = 0
        for piece in pieces if plain else []:
            was_written = offset <= written_offset < offset + len(piece)
            offset += len(piece)
            is_last = offset == size and stop == len(self.blocks)
            block = _block_of(piece)
            is_thawed = was_written and stop < len(self.blocks)
            fresh.append(block if is_last or is_thawed else self._at_rest(block))
        self._replace(start, stop, fresh)

    def _thaw(self, place: i64, stamp: i64) -> None:
        thawed = self._thawed
        if thawed is None:
            return
        earlier = self.place_of(thawed.pop()) if thawed else place
        if earlier != place and earlier < len(self.blocks) - 1:
            self._replace(earlier, earlier + 1, [self.blocks[earlier].compressed()])
        thawed.append(stamp)

    def _at_rest(self, block: Block) -> Block:
        return block.compressed() if self.is_compressed() else block

    def _replace(self, start: i64, stop: i64, fresh: list[Block]) -> None:
        for block in self.blocks[start:stop]:
            self.count -= block.count
            self.data_bytes -= len(block.data)
        for block in fresh:
            self.count += block.count
            self.data_bytes += len(block.data)
        self.blocks[start:stop] = fresh
        self._note_last()

    def _note_last(self) -> None:
        if self.blocks:
            block = self.blocks[-1]
            self.last_stamp = block.last
            self.last_value = read_f64_le(block.data, len(block.data) - 8)
        else:
            self.last_stamp = 0
            self.last_value = 0.0


@final
@mypyc_attr(acyclic=True)
class Cursor:
    """Walks a closed range of time. After each true `step`, `stamp` and `value` are a sample."""

    def __init__(self, samples: Samples, start: i64, end: i64, backward: bool) -> None:
        self.stamp: i64 = 0
        self.value = 0.0
        self._blocks = samples.blocks
        self._start = start
        self._end = end
        self._backward = backward
        self._next_place = samples.place_of(end if backward else start)
        if backward and self._next_place == len(self._blocks):
            self._next_place -= 1
        self._plain = b""
        # What is left to walk of the block at hand.
        self._low: i64 = 0
        self._high: i64 = 0

    def step(self) -> bool:
        while self._low >= self._high:
            if not self._open_next_block():
                return False
        if self._backward:
            self._high -= SAMPLE_BYTES
            offset = self._high
        else:
            offset = self._low
            self._low += SAMPLE_BYTES
        self.stamp = read_i64_le(self._plain, offset)
        self.value = read_f64_le(self._plain, offset + 8)
        return True

    def _open_next_block(self) -> bool:
        if not 0 <= self._next_place < len(self._blocks):
            return False
        block = self._blocks[self._next_place]
        if block.last < self._start if self._backward else block.first > self._end:
            return False
        self._next_place += -1 if self._backward else 1
        self._plain = block.plain()
        self._low = offset_of(self._plain, self._start)
        self._high = offset_after(self._plain, self._end)
        return True
