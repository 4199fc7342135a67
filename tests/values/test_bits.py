"""Bit arrays against one long integer."""

import operator
import random

import pytest

from respstore.values import bits

SIZES = [1, 7, 8, 25, 131, 4095, 4096, 4099, 40_000]


@pytest.mark.parametrize("kind", [bytes, bytearray])
@pytest.mark.parametrize("size", SIZES)
def test_counts_and_searches(size, kind):
    rng = random.Random(size)
    for filler in (b"\0", b"\xff", None):
        data = bytearray(filler * size if filler else rng.randbytes(size))
        bits.flip_bit(data, rng.randrange(size * 8))
        text = f"{int.from_bytes(data):0{size * 8}b}"
        for _ in range(8):
            start = rng.choice([0, rng.randrange(size * 8)])
            stop = rng.choice([size * 8, rng.randint(start + 1, size * 8)])
            assert bits.count_bits(kind(data), start, stop) == text.count("1", start, stop)
            for bit in (0, 1):
                assert bits.find_bit(kind(data), bit, start, stop) == text.find(
                    str(bit), start, stop
                )


@pytest.mark.parametrize("size", SIZES)
def test_combinations(size):
    rng = random.Random(size)
    short, long = rng.randbytes(size), bytearray(rng.randbytes(size + rng.randrange(20)))
    numbers = [int.from_bytes(data, "little") for data in (short, long)]
    for operation, apply in [
        (bits.AND, operator.and_),
        (bits.OR, operator.or_),
        (bits.XOR, operator.xor),
    ]:
        assert bits.combine(operation, short, long) == apply(*numbers).to_bytes(len(long), "little")
    assert bits.combine(bits.NOT, short, short) == bytes(byte ^ 255 for byte in short)


@pytest.mark.parametrize("width", [1, 7, 8, 9, 33, 63, 64])
def test_a_field_reads_back_and_leaves_its_neighbours(width):
    rng = random.Random(width)
    for start in range(17):
        data = bytearray(rng.randbytes(12))
        before = f"{int.from_bytes(data):096b}"
        number = rng.getrandbits(width) - (1 << 63 if width == 64 else 0)
        bits.write_bits(data, start, start + width, number)
        assert bits.read_bits(data, start, start + width) == number
        field = f"{number % (1 << width):0{width}b}"
        assert f"{int.from_bytes(data):096b}" == before[:start] + field + before[start + width :]
