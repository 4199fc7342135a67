import pytest


def test_members(same_as_redis):
    same_as_redis("""
        SADD s b a b ""
        SADD s a
        SMEMBERS s
        SISMEMBER s a
        SMISMEMBER s a z ""
        SMISMEMBER absent a
        SREM s a a z
        SCARD s
        SREM s b ""
        EXISTS s
        SMEMBERS s
    """)


def test_order_of_small_sets(same_as_redis):
    same_as_redis("""
        SADD numbers 10 -3 9223372036854775807 9
        SMEMBERS numbers
        SSCAN numbers 0 COUNT 1
        SINTER numbers numbers
        SADD numbers 01 0
        SMEMBERS numbers
        SREM numbers 01
        SMEMBERS numbers
        SINTERSTORE copy numbers
        SMEMBERS copy
    """)


def test_smove(same_as_redis):
    same_as_redis("""
        SADD s a b
        SET text x
        SMOVE absent text a
        SMOVE s text z
        SMOVE text s a
        SMOVE s s a
        SMOVE s s z
        SMOVE s t z
        SMOVE s t a
        SMOVE s t b
        EXISTS s
        SMEMBERS t
    """)


def test_algebra(same_as_redis):
    same_as_redis("""
        SADD s a b c d
        SADD t c d e
        SET text x
        SINTER s t
        ~ SUNION s absent t
        ~ SDIFF s t absent
        SDIFF s s
        SINTER absent text
        SDIFF absent text
        SINTERCARD 2 s t
        SINTERCARD 2 s t LIMIT 5 LIMIT 1
        SINTERCARD 3 s t
        SINTERCARD 0 s
        SINTERCARD 1 s LIMIT -1
        SINTERCARD 1 text t
        EXPIREAT text 4102444800
        SUNIONSTORE text s t
        EXPIRETIME text
        SDIFFSTORE s s t
        SMEMBERS s
        SINTERSTORE text s t
        EXISTS text
    """)


def test_random_members_and_scans(same_as_redis):
    same_as_redis("""
        SADD s only
        SET text x
        SRANDMEMBER s
        SRANDMEMBER s 5
        SRANDMEMBER s -3
        SRANDMEMBER s 0
        SRANDMEMBER absent
        SRANDMEMBER absent -3
        SRANDMEMBER text -9223372036854775808
        SRANDMEMBER text 1 2
        SSCAN s 7 MATCH o*
        SSCAN s 0 MATCH x*
        SSCAN s 0 NOVALUES
        SSCAN absent 0 NOVALUES
        SSCAN text x
        SPOP text -1
        SPOP text 1 2
        SPOP s 0
        SPOP s 5
        SPOP s 5
        SPOP s
    """)


def test_spop_hands_out_each_member_once(rig):
    client = rig.connect()
    members = [b"m%d" % number for number in range(1000)]
    client("SADD", "s", *members)
    popped = [client("SPOP s") for _ in range(100)]
    assert popped not in (members[:100], members[:-101:-1])
    while batch := client("SPOP s 7"):
        popped += batch
    assert sorted(popped) == sorted(members)


@pytest.mark.parametrize(("size", "count"), [(1, 9223372036854775807), (1 << 20, 2000)])
def test_a_huge_number_of_repeats_is_refused(rig, size, count):
    client = rig.connect()
    client("SADD", "s", b"x" * size)
    assert client("SRANDMEMBER", "s", -count) == "ERR reply would exceed the maximum allowed size"
