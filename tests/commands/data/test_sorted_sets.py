from collections import Counter

from tests.support.rig import WAITING

LAPS = "ZADD laps 61.5 kim 64 lee 64 ana -inf ghost 1e30 snail"


def test_adding_and_scoring(same_as_redis):
    same_as_redis(f"""
        {LAPS}
        ZADD laps GT CH 70 kim 1 lee 2 new
        ZADD laps LT INCR 1 kim
        ZADD laps INCR 0 kim
        ZADD none XX INCR 1 a
        ZADD laps NX XX 1 a
        ZADD laps NX GT 1 a
        ZADD laps INCR 1 a 2 b
        ZADD laps 1 valid nan invalid
        ZADD laps -0 zero 0x10 hex
        ZINCRBY laps inf ghost
        ZINCRBY laps 0.1 kim
        ZMSCORE laps kim zero hex valid ghost
        ZRANK laps lee WITHSCORE
        ZREVRANK laps none WITHSCORE
        ZRANK laps lee WITHSCORE extra
        ZSCAN laps 0 COUNT 1 MATCH *a*
        ZREM laps kim kim none
        ZCARD laps
    """)


def test_ranges(same_as_redis):
    same_as_redis(f"""
        {LAPS}
        ZRANGE laps 1 -2 WITHSCORES
        ZRANGE laps 1e999 (61.5 BYSCORE REV LIMIT 1 -1
        ZRANGE laps 0 -1 LIMIT 0 1
        ZRANGEBYSCORE laps -inf +inf LIMIT -1 5
        ZCOUNT laps "" (64
        ZCOUNT laps 0x1 5
        ZADD names 0 a 0 ab 0 b 0 c
        ZREVRANGEBYLEX names (c [ab
        ZLEXCOUNT names + -
        ZRANGE names - + BYLEX WITHSCORES
        ZRANGEBYLEX names a b
        ZRANGESTORE names laps 5 9
        EXISTS names
        ZREMRANGEBYSCORE laps (61.5 64
        ZREMRANGEBYRANK laps 0 -1
        EXISTS laps
        MULTI
        {LAPS}
        ZRANGE laps 0 1 WITHSCORES
        ZPOPMIN laps
        ZPOPMAX laps 1
        ZMPOP 2 none laps MIN COUNT 9
        BZPOPMIN laps 0
        EXEC
    """)


def test_a_large_set(same_as_redis):
    same_as_redis(f"""
        ZADD big {" ".join(f"{number * 7919 % 1000} m{number}" for number in range(6000))}
        ZRANK big m4321
        ZRANGE big (250 750 BYSCORE LIMIT 1500 5 WITHSCORES
        ZREMRANGEBYSCORE big 100 (900
        ZPOPMAX big 700
        ZINTERCARD 2 big big LIMIT 130
        ZRANGE big 0 -1 WITHSCORES
    """)


def test_algebra(same_as_redis):
    same_as_redis(f"""
        {LAPS}
        SADD club kim ghost bo
        ZUNION 2 laps club WEIGHTS 0 2 WITHSCORES
        ZINTER 2 laps club AGGREGATE MAX WITHSCORES
        ZDIFF 3 club none laps WITHSCORES
        ZINTERCARD 2 laps club LIMIT 1
        SET out text EXAT 4102444800
        ZUNION 2 laps out
        ZUNIONSTORE out 2 laps laps WEIGHTS 1 -1
        ZRANGE out 0 -1 WITHSCORES
        EXPIRETIME out
        ZINTERSTORE out 2 out none
        EXISTS out
        ZDIFFSTORE out 0 laps
        ZDIFF 1 laps WEIGHTS 1
    """)


def test_waiters_are_served_in_turn_and_time_out(rig):
    first, second, third, writer = (rig.connect() for _ in range(4))
    assert first("BZPOPMAX other z 0") is WAITING
    assert second("BZMPOP 0 1 z MIN COUNT 5") is WAITING
    assert third("BZPOPMIN z 1.5") is WAITING
    assert writer("ZADD z 1 a 2 b 3 c") == 3
    assert first.read() == [b"z", b"c", b"3"]
    assert second.read() == [b"z", [[b"a", b"1"], [b"b", b"2"]]]
    rig.advance(1499)
    assert third.read() is WAITING
    rig.advance(2)
    assert third.read() is None


def test_random_members_are_distinct_and_even(rig):
    rig.engine.instance.keyspace.random.seed(1)
    client = rig.connect()
    client("ZADD z " + " ".join(f"{number} {number}" for number in range(10)))
    picks = [client("ZRANDMEMBER z 3") for _ in range(1000)]
    assert {len(set(pick)) for pick in picks} == {3}
    for members in [member for pick in picks for member in pick], client("ZRANDMEMBER z -3000"):
        assert [230 < times < 370 for times in Counter(members).values()] == [True] * 10
    assert "exceed" in client("ZRANDMEMBER z -9223372036854775807")


def test_a_scan_that_removes_each_page_misses_nothing(rig):
    client = rig.connect()
    client("ZADD z " + " ".join(f"{number} {number}" for number in range(1000)))
    cursor, pages = None, 0
    while cursor != b"0":
        cursor, page = client("ZSCAN", "z", cursor or 0, "COUNT", 20)
        client("ZREM", "z", "none", *page[::2])
        pages += 1
    assert client("EXISTS z") == 0
    assert pages > 10
