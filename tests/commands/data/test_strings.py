import random

import pytest

FAR = 4102444800


def test_set_options(same_as_redis):
    same_as_redis(f"""
        SET k v XX
        SET k v NX GET
        SET k w NX GET
        SET k w xx get
        SET k v NX XX
        SET k v NX NX
        SET k v EX
        SET k v EX 10 PX 10
        SET k v EX 10 KEEPTTL
        SET k v EX x EX 100
        TTL k
        SET k v EX 0
        SET k v PX -1
        SET k v EX 1.5
        SET k v EX 9223372036854775807
        SET k v PX 9223372036854775807
        SET k v PXAT 9223372036854775807
        PEXPIRETIME k
        SET k v EXAT {FAR}
        SET k kept KEEPTTL GET
        EXPIRETIME k
        SET k dropped
        EXPIRETIME k
        SET k v EXAT 1 GET
        EXISTS k
        SET k v PERSIST
        SET "" ""
        GET ""
        SET "\\x00\\r\\n" "\\xff\\r\\n$3"
        GET "\\x00\\r\\n"
        SETEX k 0 v
        SETEX k x v
        PSETEX k -5 v
        SETEX k 100 v
        TTL k
        SETNX k w
        SETNX other w
        GETSET k new
        TTL k
        GETDEL k
        GETDEL k
    """)


def test_getex(same_as_redis):
    same_as_redis(f"""
        GETEX k EX x
        GETEX k EX 0
        GETEX k NX
        SET k v EXAT {FAR}
        GETEX k
        EXPIRETIME k
        GETEX k EX 0
        GETEX k EX 10 PERSIST
        GETEX k KEEPTTL
        GETEX k PXAT {FAR}123
        PEXPIRETIME k
        GETEX k PERSIST
        TTL k
        GETEX k EXAT 1
        EXISTS k
    """)


def test_several_keys(same_as_redis):
    same_as_redis("""
        MSET a 1 b
        MSET a 1 b 2 a 3
        MSETNX c 1 b
        MSETNX c 1 b 2
        MSETNX c 1 c 2
        APPEND b x
        RPUSH list x
        MGET a b b c list none
    """)


def test_ranges(same_as_redis):
    ends = [0, 1, 4, 5, 100, -1, -2, -5, -6, -100, 2**63 - 1, -(2**63)]
    same_as_redis(
        ["SET k hello"]
        + [f"GETRANGE k {start} {end}" for start in ends for end in ends]
        + """
        SUBSTR none 0 x
        SUBSTR none 0 1
        SETRANGE k -1 x
        SETRANGE none 5 ""
        EXISTS none
        SETRANGE k 536870912 x
        SETRANGE k 9223372036854775807 x
        SETRANGE k 536870912 ""
        SETRANGE k 3 pful
        SETRANGE k 9 !
        SETRANGE new 2 x
        APPEND empty ""
        APPEND k ?
        STRLEN k
        MGET k new empty
        """.splitlines()
    )


def test_counters(same_as_redis):
    spellings = ["+1", "01", "-0", '" 1"', '"1 "', '""', "1_0", "1.0", "9223372036854775808"]
    same_as_redis(
        [f"INCRBY n {spelling}" for spelling in spellings]
        + f"""
        INCR n
        DECRBY n -9223372036854775808
        INCRBY n 9223372036854775806
        INCR n
        SET n -9223372036854775807 EXAT {FAR}
        DECR n
        DECR n
        EXPIRETIME n
        SET n 1
        APPEND n 2
        INCR n
        SET n 1.5
        INCR n
        """.splitlines()
    )


def test_float_counters(same_as_redis):
    amounts = "0.25 -0.25 1e3 .5 5. +2 0x10 1e-30 inf nan x 1e5000 1_0 -1023.5".split()
    same_as_redis([f"INCRBYFLOAT n {amount}" for amount in [*amounts, '" 1"', '""']] + ["GET n"])


@pytest.mark.parametrize(
    "request_",
    ["GET k", "GETDEL k", "GETEX k", "GETSET k v", "SET k v GET", "APPEND k v", "STRLEN k"]
    + ["SETRANGE k 0 v", "GETRANGE k 0 1", "INCR k", "INCRBYFLOAT k x", "LCS k k"],
)
def test_wrong_type_changes_nothing(same_as_redis, request_):
    same_as_redis(["RPUSH k x", request_, "TYPE k"])


def test_longest_common_subsequence(same_as_redis):
    chance = random.Random(1)
    steps = ["LCS a b", "LCS a b LEN IDX", "LCS a b MINMATCHLEN", "LCS a b IDX MINMATCHLEN x"]
    for _ in range(15):
        a, b = ("".join(chance.choices("abc", k=chance.randrange(1, 25))) for _ in range(2))
        steps += [f"MSET a {a} b {b}", "LCS a b", "LCS a b LEN"]
        steps.append(f"LCS a b IDX WITHMATCHLEN MINMATCHLEN {chance.randrange(-1, 3)}")
    same_as_redis([*steps, "SETRANGE a 20000 x", "LCS a a"])


def test_a_float_is_stored_as_it_is_shown(same_as_redis):
    """https://github.com/apache/kvrocks/pull/3427"""
    same_as_redis(
        line
        for step in ("7.25", "0.75", "0.1", "0.2", "-8.3", "1e3", "5e-5", "1e16")
        for line in (
            f"INCRBYFLOAT level {step}",
            "GET level",
            f"HINCRBYFLOAT tank depth {step}",
            "HGET tank depth",
            f"ZINCRBY gauges {step} tank",
        )
    )
