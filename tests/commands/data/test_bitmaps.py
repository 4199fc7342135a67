import random

import pytest


def test_single_bits(same_as_redis):
    same_as_redis("""
        SETBIT b 17 0
        GET b
        SETBIT b 1 1
        SETBIT b 1 1
        GETBIT b 1
        GETBIT b 4294967295
        GETBIT b 4294967296
        SETBIT b 4294967296 1
        SETBIT b -1 2
        SETBIT b 1 2
        SET number 12
        SETBIT number 6 1
        INCR number
        RPUSH q a
        SETBIT q 1 1
        GETBIT q x
    """)


def test_ranges(same_as_redis):
    steps = [r'SET b "\xff\xf0\x01"']
    for first, last in [(0, -1), (1, 1), (-1, -2), (-90, -80), (-80, -90), (5, 13), (12, 99)]:
        for unit in ("", "BIT"):
            commands = ("BITCOUNT b", "BITPOS b 0", "BITPOS b 1")
            steps += [f"{command} {first} {last} {unit}" for command in commands]
    same_as_redis(steps)


def test_ends_and_errors_of_searches(same_as_redis):
    same_as_redis(r"""
        SET ones "\xff\xff"
        SET empty ""
        BITPOS ones 0
        BITPOS ones 0 1
        BITPOS ones 0 2
        BITPOS ones 0 0 -1
        BITPOS empty 0
        BITPOS absent 0 5 1
        BITPOS absent 1
        BITPOS ones 2
        BITPOS ones 1 0 x WORD
        BITCOUNT ones
        BITCOUNT absent x
        BITCOUNT absent 0 x WORD
        BITCOUNT absent 0 1 WORD
    """)


def test_bitop(same_as_redis):
    steps = ["SET short ab", "SET long xyz1", "SET d old EXAT 4102444800"]
    for sources in ("AND short long", "or short absent long", "XOR long short long", "NOT short"):
        operation, _, keys = sources.partition(" ")
        steps += [f"BITOP {operation} d {keys}", "GET d"]
    steps += ["TTL d", "BITOP OR d absent", "EXISTS d", "BITOP NOT d a b", "BITOP NAND d a"]
    same_as_redis(steps)


def test_bitfield(same_as_redis):
    same_as_redis("""
        BITFIELD b
        BITFIELD b GET i64 100
        EXISTS b
        BITFIELD b SET u5 3 31 SET i8 #2 -2 GET u63 0 GET i64 1 INCRBY i64 7 -9223372036854775807
        GET b
        BITFIELD_RO b OVERFLOW SAT GET u8 0
        BITFIELD_RO b SET u8 0 1
        BITFIELD padded OVERFLOW FAIL SET u2 80 4
        STRLEN padded
        BITFIELD b GET u64 0
        BITFIELD b GET I8 0
        BITFIELD b GET u8 #-1
        BITFIELD b SET u8 4294967296 1
        BITFIELD b SET u8 0 1 INCRBY u8 0 x
        BITFIELD b OVERFLOW NEVER
        BITFIELD b GET u8
        GET b
    """)


def test_bitfield_overflow(same_as_redis):
    same_as_redis(
        [
            f"BITFIELD b OVERFLOW {mode} SET {encoding} 3 {number} INCRBY {encoding} 3 {number}"
            for mode in ("WRAP", "SAT", "FAIL")
            for encoding in ("u1", "i1", "u8", "i8", "u63", "i64")
            for number in (-(2**62) - 1, -100, 200, 2**63 - 1)
        ]
    )


@pytest.mark.parametrize("seed", range(4))
def test_long_strings_against_a_model(rig, seed):
    rng, client = random.Random(seed), rig.connect()
    data = bytearray([0, 255][seed % 2] for _ in range(50_000))
    for _ in range(4):
        data[rng.randrange(len(data))] = rng.randrange(256)
    digits = "".join(f"{byte:08b}" for byte in data)
    client("SET", "b", bytes(data))
    for _ in range(40):
        first, last = sorted(rng.randrange(len(digits)) for _ in range(2))
        assert client("BITCOUNT", "b", first, last, "BIT") == digits.count("1", first, last + 1)
        for bit in "01":
            assert client("BITPOS", "b", bit, first, last, "BIT") == digits.find(
                bit, first, last + 1
            )
    other = rng.randbytes(20_000)
    client("SET", "other", other)
    client("BITOP XOR mixed other b")
    assert client("GET mixed") == bytes(
        a ^ b for a, b in zip(data, other + bytes(30_000), strict=True)
    )
