"""SET's comparisons, DELEX, DELIFEQ, DIGEST, MSETEX and INCREX."""

import random

from tests.support.rig import Rig

FAR = 4102444800


def test_set_if_equal(same_as):
    same_as(
        "8.0 8.6 valkey-8.1 valkey-9.1",
        """
        SET k v IFEQ v
        SET k v
        SET k w IFEQ x
        SET k w ifeq v GET
        SET k x IFEQ w EX 100
        TTL k
        SET k y IFEQ x KEEPTTL
        SET k y NX IFEQ y
        SET k y IFEQ y XX
        SET k y IFEQ
        SET k z IFNE q
        GET k
        RPUSH list a
        SET list v IFEQ v
        DELIFEQ list v
        DELIFEQ k other
        SET k v
        DELIFEQ k v
        EXISTS k
        """,
    )


def test_digests_and_conditional_deletion(same_as):
    same_as(
        "8.6",
        f"""
        DIGEST k
        SET k 1 IFDEQ short
        SET k 1 IFDNE short
        DIGEST k
        SET k 2 IFDEQ short
        SET k 2 IFDNE 65cd25028f98f158
        SET k 2 IFDEQ 65CD25028F98F158 GET
        SET k 3 IFEQ 2 IFNE 2
        APPEND k {"long" * 100}
        DIGEST k
        DELEX k IFEQ
        DELEX k WHEN 1
        DELEX missing WHEN 1
        DELEX k IFEQ 2
        DELEX k IFDEQ 65cd25028f98f158
        DELEX k IFDNE 65cd25028f98f158
        RPUSH list a
        DIGEST list
        DELEX list IFNE a
        DELEX list
        COMMAND GETKEYSANDFLAGS DELEX k
        COMMAND GETKEYSANDFLAGS DELEX k IFEQ v
        COMMAND GETKEYSANDFLAGS SET k v IFEQ v
        """,
    )


def test_msetex(same_as):
    same_as(
        "8.6 valkey-9.1",
        f"""
        MSETEX 2 a 1 b 2 XX
        MSETEX 2 a 1 b 2 NX EXAT {FAR}
        MSETEX 2 b 3 c 4 NX
        MSETEX 2 b 3 c 4 KEEPTTL
        EXPIRETIME b
        EXPIRETIME c
        MSETEX 1 a 5
        TTL a
        MGET a b c
        MSETEX 1 a 1 NX XX
        MSETEX 1 a 1 GET
        MSETEX 1 a 1 EX 0
        COMMAND GETKEYS MSETEX 2 a 1 b 2 NX
        """,
    )


def test_increx(same_as):
    same_as(
        "8.8",
        f"""
        INCREX n
        INCREX n BYINT 5 UBOUND 3
        INCREX n BYINT 5 UBOUND 3 SATURATE EXAT {FAR}
        INCREX n LBOUND 10 SATURATE EX 5 ENX
        EXPIRETIME n
        INCREX n PERSIST
        TTL n
        INCREX n LBOUND 2 UBOUND 1
        INCREX n BYINT 1 BYFLOAT 1
        INCREX n ENX
        INCREX n UBOUND 1.5
        INCREX n EXAT 1
        EXISTS n
        INCREX n LBOUND 5
        EXISTS n
        INCREX n BYINT 9223372036854775807
        INCREX n
        INCREX n SATURATE
        INCREX n UBOUND -9223372036854775808 SATURATE
        INCREX f BYFLOAT 5.5 UBOUND 2.25
        INCREX f BYFLOAT 5.5 UBOUND 2.25 SATURATE
        INCREX f BYFLOAT -0.5 LBOUND -inf
        INCREX f BYFLOAT inf
        INCREX f
        SET f inf
        INCREX f BYFLOAT 1
        """,
    )


def test_a_deadline_in_the_past_stores_nothing(same_as):
    same_as("8.8 valkey-9.1", "SET a 1\nSET a 2 EXAT 1 GET\nSET b 2 PXAT 1\nDBSIZE")


def test_bitop_operators_agree_with_counting_each_bit():
    client, chance = Rig().connect(), random.Random(1)
    rules = {
        "DIFF": lambda first, rest: first and not rest,
        "DIFF1": lambda first, rest: rest and not first,
        "ANDOR": lambda first, rest: first and rest,
        "ONE": lambda first, rest: first + rest == 1,
    }
    for _ in range(30):
        sources = [chance.randbytes(chance.randrange(1, 20)) for _ in range(chance.randint(2, 4))]
        keys = [f"k{n}" for n in range(len(sources))]
        for key, source in zip(keys, sources, strict=True):
            client("SET", key, source)
        size = max(map(len, sources))
        first, *rest = [int.from_bytes(source, "little") for source in sources]
        for operator, rule in rules.items():
            expected = sum(
                bool(rule(first >> bit & 1, sum(each >> bit & 1 for each in rest))) << bit
                for bit in range(8 * size)
            )
            assert client("BITOP", operator, "result", *keys) == size
            assert client("GET", "result") == expected.to_bytes(size, "little")
