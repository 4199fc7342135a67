"""Gorilla compression, in the form of RedisTimeSeries's compressed chunks in RDB.

A timestamp is stored as the change in the step between timestamps, and a value as the bits in which
it differs from the one before. Bits fill each byte from its low end. Samples that are not
compressed are called plain: each is a little-endian 64-bit timestamp and then a double.

No left shift here passes 63 bits, because an `i64` wraps only when it is compiled.
"""

from typing import Final, final

from librt.strings import BytesWriter, read_i64_le, write_i64_le
from mypy_extensions import i64, u8

from respstore.base.numbers import INT64_MAX, UINT64_MAX
from respstore.values.codecs.encoding import DamagedError, Reader
from respstore.values.codecs.module_fields import (
    read_number_field,
    read_string_field,
    write_number_field,
    write_string_field,
)

SAMPLE_BYTES: Final = 16

# A change of step takes the first of these widths that holds it, after that many 1 bits.
_STEP_WIDTHS: Final = (0, 5, 8, 11, 15, 32, 64)
_WIDEST: Final = 6
_PIECE_BITS: Final = 32
# Lets the decoder read whole words for one sample more than a damaged chunk has.
_SLACK: Final = bytes(32)
_DAMAGED: Final = "a compressed chunk of a time series is damaged"


@final
class Encoder:
    """Makes one chunk. Its first sample is in the chunk's header, and takes no bits."""

    def __init__(self, first_stamp: i64, first_word: i64) -> None:
        self.count: i64 = 1
        self.bit_count: i64 = 0
        self._first_stamp = self._stamp = first_stamp
        self._first_word = self._word = first_word
        self._step: i64 = 0
        # The zero bits on each side of the last difference whose place was spelled out.
        self._leading: i64 = 32
        self._trailing: i64 = 32
        self._out = BytesWriter()
        self._pending: i64 = 0

    def add(self, stamp: i64, word: i64) -> None:
        """`word` is the bits of the sample's value."""
        step = stamp - self._stamp
        self._add_change(step - self._step)
        self._add_difference(word ^ self._word)
        self._stamp = stamp
        self._step = step
        self._word = word
        self.count += 1

    def chunk(self, least_bytes: int) -> bytes:
        """The chunk's RDB fields. Room that is left over lets RedisTimeSeries add to it."""
        size = max(int(self.bit_count) // 64 * 8 + 8, least_bytes)
        out = BytesWriter()
        header: list[int] = [size, self.count, self.bit_count, self._first_word, self._first_stamp]
        header += [self._stamp, self._step, self._word, self._leading, self._trailing]
        for number in header:
            write_number_field(out, number & UINT64_MAX)
        bits = self._out.getvalue() + bytes([self._pending])
        write_string_field(out, bits.ljust(size, b"\0"), size == least_bytes)
        return out.getvalue()

    def _add_change(self, change: i64) -> None:
        if change == 0:
            self._put(0, 1)
            return
        for level in range(1, _WIDEST):
            width = i64(_STEP_WIDTHS[level])
            if -1 <= change >> (width - 1) <= 0:
                self._put((1 << level) - 1, level + 1)
                self._put(change, width)
                return
        self._put(-1, _WIDEST)
        self._put(change, 64)

    def _add_difference(self, difference: i64) -> None:
        if difference == 0:
            self._put(0, 1)
            return
        leading: i64 = 0
        while leading < 31 and difference >> (63 - leading) == 0:
            leading += 1
        trailing: i64 = 0
        while (difference >> trailing) & 255 == 0:
            trailing += 8
        while (difference >> trailing) & 1 == 0:
            trailing += 1
        width = 64 - leading - trailing
        last_width = 64 - self._leading - self._trailing
        if leading >= self._leading and trailing >= self._trailing and last_width < width + 11:
            self._put(1, 2)
            self._put(difference >> self._trailing, last_width)
        else:
            self._put(3 | leading << 2 | (width - 1) << 7, 13)
            self._put(difference >> trailing, width)
            self._leading = leading
            self._trailing = trailing

    def _put(self, bits: i64, width: i64) -> None:
        if width > _PIECE_BITS:
            self._put(bits, _PIECE_BITS)
            bits >>= _PIECE_BITS
            width -= _PIECE_BITS
        held = self.bit_count & 7
        pending = self._pending | (bits & ((1 << width) - 1)) << held
        held += width
        while held >= 8:
            self._out.append(u8(pending & 255))
            pending >>= 8
            held -= 8
        self._pending = pending
        self.bit_count += width


def encoder_of(plain: bytes) -> Encoder:
    """An encoder that has taken these samples, of which there is at least one."""
    encoder = Encoder(read_i64_le(plain, 0), read_i64_le(plain, 8))
    for offset in range(SAMPLE_BYTES, len(plain), SAMPLE_BYTES):
        encoder.add(read_i64_le(plain, offset), read_i64_le(plain, offset + 8))
    return encoder


@final
class Decoder:
    """Reads one chunk, which may be damaged."""

    def __init__(self, reader: Reader) -> None:
        header = [read_number_field(reader) for _ in range(10)]
        size, count, bit_count, first_word, first_stamp = header[:5]
        bits = read_string_field(reader)
        is_whole = size == len(bits) and 2 * (count - 1) <= bit_count <= 8 * size
        if not is_whole or first_stamp > INT64_MAX:
            raise DamagedError(_DAMAGED)
        self.remaining: i64 = count
        self._bits = bits + _SLACK
        self._bit_count: i64 = bit_count
        self._position: i64 = 0
        self._stamp: i64 = first_stamp
        self._word: i64 = first_word if first_word <= INT64_MAX else first_word - UINT64_MAX - 1
        self._step: i64 = 0
        self._width: i64 = 0
        self._trailing: i64 = 32
        self._latest_stamp: i64 = INT64_MAX

    def take(self, most: i64) -> bytes:
        """The next samples, plain."""
        out = BytesWriter()
        while self.remaining > 0 and most > 0:
            write_i64_le(out, self._stamp)
            write_i64_le(out, self._word)
            self.remaining -= 1
            most -= 1
            if self.remaining > 0:
                self._read_stamp()
                self._read_word()
                if self._position > self._bit_count:
                    raise DamagedError(_DAMAGED)
        return out.getvalue()

    def _read_stamp(self) -> None:
        level: i64 = 0
        while level < _WIDEST and self._get(1):
            level += 1
        change = self._get_signed(_STEP_WIDTHS[level], 0) if level else i64(0)
        room = self._latest_stamp - self._stamp
        if not -self._step < change <= room - self._step:
            raise DamagedError(_DAMAGED)
        self._step += change
        self._stamp += self._step

    def _read_word(self) -> None:
        if not self._get(1):
            return
        if self._get(1):
            leading = self._get(5)
            self._width = self._get(6) + 1
            self._trailing = 64 - leading - self._width
            if self._trailing < 0:
                raise DamagedError(_DAMAGED)
        if self._width + self._trailing < 64:
            self._word ^= self._get(self._width) << self._trailing
        else:
            self._word ^= self._get_signed(self._width, self._trailing)

    def _get_signed(self, width: i64, shift: i64) -> i64:
        """Bits moved left by `shift`, of which the highest is the sign."""
        magnitude = self._get(width - 1) << shift
        half_of_sign = self._get(1) << (width + shift - 2)
        return magnitude - half_of_sign - half_of_sign

    def _get(self, width: i64) -> i64:
        if width > _PIECE_BITS:
            low = self._get(_PIECE_BITS)
            return low | self._get(width - _PIECE_BITS) << _PIECE_BITS
        position = self._position
        self._position = position + width
        return (read_i64_le(self._bits, position >> 3) >> (position & 7)) & ((1 << width) - 1)
