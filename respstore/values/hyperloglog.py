"""HyperLogLog counters, held in strings in Redis's format.

The header is `HYLL`, an encoding byte, three spare bytes and a cached count, whose top bit marks it
stale. 16,384 registers follow. The dense encoding packs them in six bits each, low bit first. The
sparse encoding is a list of runs:

    00xxxxxx             x + 1 zeros
    01xxxxxx xxxxxxxx    x + 1 zeros
    1vvvvvxx             x + 1 registers of value v + 1

A client can write any string, so a sparse list is checked as it is read. Only `add_dense`
changes its argument. "Registers", unpacked, are a `bytes` with one register in each byte.
"""

import math
from typing import Final, final

from librt.strings import BytesWriter, read_i64_le, write_i64_le, write_u16_le, write_u32_le
from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr, u8, u64

from respstore.base.errors import ReplyError
from respstore.values.bits import byte_at, read_bits
from respstore.values.murmur import murmur64

REGISTERS: Final = 16384
EMPTY: Final = b"HYLL\x01" + bytes(10) + b"\x80\x7f\xff"
_NOT_A_COUNTER: Final = "WRONGTYPE Key is not a valid HyperLogLog string value."
_CORRUPT: Final = "INVALIDOBJ Corrupted HLL object detected"
_HEADER_BYTES: Final = 16
_DENSE_BYTES: Final = _HEADER_BYTES + REGISTERS * 6 // 8
# Eight dense registers take six bytes, and are read from the word that ends with those.
_FIRST_WORD: Final = _HEADER_BYTES - 2
_INDEX_BITS: Final = 14
_HIGHEST_RANK: Final = 51
_HIGHEST_SPARSE_RANK: Final = 32
_RUNS_TIDIED: Final = 5
# HYLL
_MAGIC: Final = 0x48594C4C
_STALE: Final = 0x80
# The highest bit of each of eight registers in the dense encoding, and their other bits.
_HIGH_BITS: Final = 0x820820820820
_LOW_BITS: Final = 0x7DF7DF7DF7DF
_NO_REGISTERS: Final = bytes(REGISTERS)
# 1 / (2 ln 2)
_ALPHA: Final = 0.7213475204444817

_MURMUR_SEED: Final[u64] = 0xADC83B19


@final
@mypyc_attr(acyclic=True)
class _Landmark:
    """Where some run starts, so that a batch of edits need not seek each one from the first."""

    def __init__(self) -> None:
        self.offset: i64 = _HEADER_BYTES
        self.index: i64 = 0


def check(counter: bytes | bytearray) -> None:
    """Refuse a string that is not a counter. The other functions rely on this."""
    size = len(counter)
    if size < _HEADER_BYTES or read_bits(counter, 0, 32) != _MAGIC or byte_at(counter, 4) > 1:
        raise ReplyError(_NOT_A_COUNTER)
    if is_dense(counter) and size != _DENSE_BYTES:
        raise ReplyError(_NOT_A_COUNTER)


def is_dense(counter: bytes | bytearray) -> bool:
    return byte_at(counter, 4) == 0


def to_dense(counter: bytes) -> bytes:
    return counter if is_dense(counter) else _pack(counter, unpack(counter))


def add(counter: bytes, elements: list[bytes], sparse_max_bytes: int) -> tuple[bytes, int]:
    """The counter with elements added, and how many times a register rose."""
    rises = 0
    landmark = _Landmark()
    for position, element in enumerate(elements):
        if is_dense(counter):
            dense = bytearray(counter)
            rises += add_dense(dense, elements[position:])
            return bytes(dense), rises
        index, rank = _register_of(element)
        raised = _raise_sparse(counter, index, rank, sparse_max_bytes, landmark)
        rises += raised is not counter
        counter = raised
    return counter, rises


def add_dense(counter: bytearray, elements: list[bytes]) -> int:
    """Add elements in place. Returns how many times a register rose."""
    rises = 0
    for element in elements:
        index, rank = _register_of(element)
        rises += _raise_dense(counter, index, rank)
    return rises


def _register_of(element: bytes) -> tuple[i64, i64]:
    """The register's index, and the rank that the element would raise it to."""
    hashed = murmur64(element, _MURMUR_SEED)
    rest = i64(hashed >> _INDEX_BITS)
    rank: i64 = 1
    while rank < _HIGHEST_RANK and rest & 1 == 0:
        rest >>= 1
        rank += 1
    return i64(hashed & (REGISTERS - 1)), rank


def merge(counters: list[bytes], into: bytes, sparse_max_bytes: int) -> bytes:
    """The counter `into`, raised to the highest of each register among some that include it."""
    dense = [counter for counter in counters if is_dense(counter)]
    if len(dense) == len(counters) > 0:
        return _dense_union(into, dense)
    registers = unpack_union(counters)
    if dense:
        return _pack(into, registers)
    landmark = _Landmark()
    for index in range(i64(REGISTERS)):
        if registers[index]:
            if is_dense(into):
                return _pack(into, registers)
            into = _raise_sparse(into, index, registers[index], sparse_max_bytes, landmark)
    return into


def cached_count(counter: bytes | bytearray) -> int | None:
    if byte_at(counter, 15) & _STALE:
        return None
    count: i64 = 0
    for index in range(i64(15), 7, -1):
        count = count << 8 | byte_at(counter, index)
    return int(count)


def with_cached_count(counter: bytes, count: int) -> bytes:
    return counter[:8] + count.to_bytes(8, "little") + counter[_HEADER_BYTES:]


def with_stale_count(counter: bytes) -> bytes:
    if counter[15] & _STALE:
        return counter
    return counter[:15] + bytes([counter[15] | _STALE]) + counter[_HEADER_BYTES:]


def unpack(counter: bytes) -> bytes:
    return unpack_union([counter])


def unpack_union(counters: list[bytes]) -> bytes:
    """The highest of each register among the counters."""
    dense = [counter for counter in counters if is_dense(counter)]
    registers = BytesWriter()
    if dense:
        _write_unpacked(registers, _dense_union(dense[0], dense) if len(dense) > 1 else dense[0])
    else:
        registers.write(_NO_REGISTERS)
    for counter in counters:
        if not is_dense(counter):
            _raise_to_runs(registers, counter)
    return registers.getvalue()


def _begin_dense(model: bytes) -> BytesWriter:
    out = BytesWriter()
    out.write(b"HYLL\x00" + model[5:_HEADER_BYTES])
    return out


def _dense_union(model: bytes, counters: list[bytes]) -> bytes:
    """Of dense counters, with the header of `model`. Eight registers are compared at a time."""
    highest = counters[0]
    for counter in counters[1:] or counters:
        out = _begin_dense(model)
        for offset in range(i64(_FIRST_WORD), _DENSE_BYTES - 7, 6):
            word = read_i64_le(counter, offset) >> 16
            other = read_i64_le(highest, offset) >> 16
            # A register keeps the high bit that it is lent where its low bits are not the lower.
            low_wins = (word & _LOW_BITS | _HIGH_BITS) - (other & _LOW_BITS)
            differing = word ^ other
            wins = (word & differing | low_wins & ~differing) & _HIGH_BITS
            word = other ^ differing & (wins << 1) - (wins >> 5)
            write_u32_le(out, int(word & 0xFFFFFFFF))
            write_u16_le(out, int(word >> 32 & 0xFFFF))
        highest = out.getvalue()
    return highest


def _write_unpacked(out: BytesWriter, counter: bytes) -> None:
    for offset in range(i64(_FIRST_WORD), _DENSE_BYTES - 7, 6):
        word = read_i64_le(counter, offset) >> 16
        word = word & 0xFFFFFF | (word >> 24 & 0xFFFFFF) << 32
        word = word & 0x00000FFF00000FFF | (word & 0x00FFF00000FFF000) << 4
        write_i64_le(out, word & 0x003F003F003F003F | (word & 0x0FC00FC00FC00FC0) << 2)


def _raise_to_runs(registers: BytesWriter, counter: bytes) -> None:
    index: i64 = 0
    offset: i64 = _HEADER_BYTES
    while offset < len(counter):
        end = index + _run_length(counter, offset)
        rank = _run_rank(counter[offset])
        if end > REGISTERS:
            raise ReplyError(_CORRUPT)
        while rank and index < end:
            if registers[index] < u8(rank):
                registers[index] = u8(rank)
            index += 1
        index = end
        offset += _run_bytes(counter[offset])
    if index != REGISTERS:
        raise ReplyError(_CORRUPT)


def estimate(registers: bytes) -> int:
    """Ertl's estimator ("New cardinality estimation algorithms for HyperLogLog sketches")."""
    tally = vec[i64]([0] * 64)
    for group in range(i64(REGISTERS // 8)):
        word = read_i64_le(registers, group * 8)
        # In a small counter nearly every register is zero.
        while word:
            tally[word & 63] += 1
            word >>= 8
    zeros: i64 = REGISTERS
    for rank in range(1, i64(64)):
        zeros -= tally[rank]
    total = REGISTERS * _tau(float(REGISTERS - tally[_HIGHEST_RANK]) / REGISTERS)
    for rank in range(i64(_HIGHEST_RANK - 1), 0, -1):
        total = (total + float(tally[rank])) / 2
    total += REGISTERS * _sigma(float(zeros) / REGISTERS)
    count = _ALPHA * REGISTERS * REGISTERS / total if total else math.inf
    return min(math.floor(min(count, 1e19) + 0.5), (1 << 63) - 1)


def describe_runs(counter: bytes) -> bytes:
    """A sparse counter's runs, as PFDEBUG DECODE spells them."""
    words: list[bytes] = []
    offset: i64 = _HEADER_BYTES
    while offset < len(counter):
        code = counter[offset]
        kind = b"v:%d," % _run_rank(code) if code >= 0x80 else b"Z:" if code >= 0x40 else b"z:"
        words.append(kind + b"%d" % _run_length(counter, offset))
        offset += _run_bytes(code)
    return b" ".join(words)


def _sigma(share: float) -> float:
    if share == 1:
        return math.inf
    weight = 1.0
    total = share
    previous = -1.0
    while total != previous:
        previous = total
        share *= share
        total += share * weight
        weight *= 2
    return total


def _tau(share: float) -> float:
    if share == 0 or share == 1:
        return 0.0
    weight = 1.0
    total = 1 - share
    previous = -1.0
    while total != previous:
        previous = total
        share = math.sqrt(share)
        weight /= 2
        total -= (1 - share) * (1 - share) * weight
    return total / 3


def _pack(counter: bytes, registers: bytes) -> bytes:
    out = _begin_dense(counter)
    for group in range(i64(REGISTERS // 8)):
        word = read_i64_le(registers, group * 8)
        word = word & 0x003F003F003F003F | word >> 2 & 0x0FC00FC00FC00FC0
        word = word & 0x00000FFF00000FFF | word >> 4 & 0x00FFF00000FFF000
        write_i64_le(out, word & 0xFFFFFF | word >> 32 << 24)
        out.truncate(len(out) - 2)
    return out.getvalue()


def _raise_dense(counter: bytearray, index: i64, rank: i64) -> bool:
    """True if the register was lower."""
    last_bit = index * 6 + 5
    # The register lies within this byte and the one before.
    offset = _HEADER_BYTES + (last_bit >> 3)
    shift = (last_bit & 7) + 3
    window = i64(counter[offset - 1]) | i64(counter[offset]) << 8
    rise = rank - (window >> shift & 63)
    if rise <= 0:
        return False
    window += rise << shift
    counter[offset - 1] = window & 0xFF
    counter[offset] = window >> 8
    counter[15] = counter[15] | _STALE
    return True


def _raise_as_dense(counter: bytes, index: i64, rank: i64) -> bytes:
    dense = bytearray(to_dense(counter))
    _raise_dense(dense, index, rank)
    return bytes(dense)


def _raise_sparse(
    counter: bytes, index: i64, rank: i64, max_bytes: int, landmark: _Landmark
) -> bytes:
    """Split the run that holds a register, or turn dense where the result would not fit."""
    if rank > _HIGHEST_SPARSE_RANK:
        return _raise_as_dense(counter, index, rank)
    size: i64 = len(counter)
    offset = landmark.offset
    run_start = landmark.index
    # Tidying starts at the run before the register's, so the search must pass that one.
    if offset > _HEADER_BYTES and index < run_start + _run_length(counter, offset):
        offset = _HEADER_BYTES
        run_start = 0
    previous_offset = offset
    previous_start = run_start
    while True:
        if offset >= size:
            raise ReplyError(_CORRUPT)
        # Nearly all of a small counter's time is spent here, so the usual runs take no branch.
        code = i64(counter[offset])
        is_long = code >> 6 == 1
        if is_long:
            run_end = run_start + _run_length(counter, offset)
        else:
            run_end = run_start + (code & 63 >> (code >> 7) * 4) + 1
        if index < run_end:
            break
        previous_start = run_start
        previous_offset = offset
        run_start = run_end
        offset += 1
        if is_long:
            offset += 1
    landmark.offset = previous_offset
    landmark.index = previous_start
    old_rank = _run_rank(counter[offset])
    if old_rank >= rank:
        return counter
    out = BytesWriter()
    out.write(counter)
    out.truncate(offset)
    out[15] = out[15] | _STALE
    _write_run(out, old_rank, index - run_start)
    _write_run(out, rank, 1)
    _write_run(out, old_rank, run_end - index - 1)
    out.write(counter[offset + _run_bytes(counter[offset]) :])
    if len(out) > size and len(out) > max_bytes:
        return _raise_as_dense(counter, index, rank)
    return _join_runs(out.getvalue(), previous_offset)


def _join_runs(counter: bytes, offset: i64) -> bytes:
    """Join equal neighbours among the few runs that start at `offset`."""
    for _ in range(_RUNS_TIDIED):
        if offset + 1 >= len(counter):
            break
        code = counter[offset]
        following = counter[offset + 1]
        if code >= 0x80 and code >> 2 == following >> 2 and (code & 3) + (following & 3) < 3:
            joined = (code + (following & 3) + 1).to_bytes(1, "big")
            counter = b"%b%b%b" % (counter[:offset], joined, counter[offset + 2 :])
        else:
            offset += _run_bytes(code)
    return counter


def _write_run(out: BytesWriter, rank: i64, length: i64) -> None:
    if length == 0:
        return
    if rank:
        out.append(u8(0x80 | rank - 1 << 2 | length - 1))
    elif length <= 64:
        out.append(u8(length - 1))
    else:
        out.append(u8(0x40 | length - 1 >> 8))
        out.append(u8(length - 1 & 0xFF))


def _run_bytes(code: i64) -> i64:
    return 2 if code >> 6 == 1 else 1


def _run_rank(code: i64) -> i64:
    return (code >> 2 & 31) + 1 if code >= 0x80 else i64(0)


def _run_length(counter: bytes, offset: i64) -> i64:
    code: i64 = counter[offset]
    if code >= 0x80:
        return (code & 3) + 1
    if code < 0x40:
        return code + 1
    low: i64 = counter[offset + 1] if offset + 1 < len(counter) else 0
    return ((code & 63) << 8 | low) + 1
