"""LZF strings, with the C library and without it."""

import random

import pytest

from respstore.values.codecs.compression import HAS_LZF, expand, expand_without_library, shrink

needs_library = pytest.mark.skipif(not HAS_LZF, reason="python-neo-lzf is not installed")


def repetitive_text(chance):
    words = [chance.randbytes(chance.choice([1, 2, 5, 40, 300])) for _ in range(6)]
    return b"".join(chance.choice(words) * chance.choice([1, 1, 2, 30]) for _ in range(12))


@pytest.mark.parametrize("expander", [expand, expand_without_library])
@pytest.mark.parametrize(
    ("packed", "size", "text"),
    [
        (b"\x02abc", 3, b"abc"),
        (b"\x02abc\x20\x02", 6, b"abcabc"),
        (b"\x01ab\xe0\x01\x01", 12, b"ab" * 6),
        (b"\x02abc", 2, None),
        (b"\x02abc", 4, None),
        (b"\x03abc", 3, None),
        (b"\x02abc\x20\x03", 6, None),
        (b"\x02abc\x20", 6, None),
        (b"\x02abc\xe0", 12, None),
        (b"\x02abc\xe0\x00", 12, None),
        (b"\x02abc\x00d", 3, None),
    ],
)
def test_literals_copies_and_damage(expander, packed, size, text):
    assert expander(packed, size) == text


@needs_library
def test_our_expansion_agrees_with_the_librarys_on_sound_and_damaged_strings():
    chance = random.Random(1)
    for _ in range(60):
        text = repetitive_text(chance)
        packed = shrink(text, 2 * len(text))
        assert expand_without_library(packed, len(text)) == text
        for _ in range(5):
            damaged = bytearray(packed)
            damaged[chance.randrange(len(damaged))] = chance.randrange(256)
            damaged = bytes(damaged[: chance.choice([None, None, -1, -2])])
            assert expand_without_library(damaged, len(text)) == expand(damaged, len(text))
