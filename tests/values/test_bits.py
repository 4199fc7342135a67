"""Bit arrays against one long integer."""

import operator
import random

import pytest

from respstore.values import bits

SIZES = [1, 7, 8, 25, 127, 128, 131, 1000, 40_000]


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
