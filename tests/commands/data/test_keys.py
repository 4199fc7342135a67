import random

from tests.support.rig import Rig

FAR = 4102444800


def test_basics(same_as_redis):
    same_as_redis("""
        RANDOMKEY
        MSET a 1 b 2 c 3
        EXISTS a a none
        TOUCH a b none
        TYPE a
        TYPE none
        DEL a a none
        UNLINK b
        RANDOMKEY
        DBSIZE
        FLUSHDB now
        FLUSHALL ASYNC SYNC
        FLUSHDB async
        DBSIZE
        NOSUCH a "b\\r\\nc" "d\\x00e"
        GET
        OBJECT nosuch
        OBJECT
    """)


def test_rename_copy_and_move(same_as_redis):
    same_as_redis(f"""
        RENAME a b
        RENAME a a
        SET a 1 EXAT {FAR}
        SET b 2 EXAT {FAR + 1}
        RENAME a a
        RENAMENX a a
        RENAMENX a b
        RENAME a b
        EXPIRETIME b
        COPY b b
        COPY b c
        COPY b c
        SET b 3
        COPY b c REPLACE
        EXPIRETIME c
        COPY b c DB
        COPY b c DB x
        COPY b c DB 16
        COPY b c DB 99999999999
        APPEND b x
        COPY b b DB 1
        APPEND b y
        MOVE b 0
        MOVE b x
        MOVE b -1
        MOVE b 1
        EXPIREAT c {FAR}
        MOVE c 1
        SELECT 16
        SELECT x
        SELECT 99999999999
        SELECT 1
        GET b
        EXPIRETIME c
        SWAPDB x 1
        SWAPDB 99 y
        SWAPDB 0 16
        SWAPDB 1 1
        SWAPDB 0 1
        ~ KEYS *
        GET b
    """)


def test_expiry_commands(same_as_redis):
    conditions = ["NX", "XX", "GT", "LT", "XX GT", "xx lt", "NX XX", "GT LT", "soon"]
    steps = ["EXPIRE none x", "EXPIRE none 1", "TTL none", "PERSIST none"]
    for start in ("SET k v", f"SET k v EXAT {FAR}"):
        for condition in conditions:
            for deadline in (FAR - 1, FAR, FAR + 1, 1):
                steps += [start, f"EXPIREAT k {deadline} {condition}", "EXPIRETIME k"]
    for name in ("EXPIRE", "PEXPIRE", "EXPIREAT", "PEXPIREAT"):
        for amount in (2**63 - 1, -(2**63), -1, 0):
            steps += ["SET k v", f"{name} k {amount}", "PEXPIRETIME k"]
    same_as_redis([*steps, f"SET k v PXAT {FAR}500", "EXPIRETIME k", "PERSIST k", "PERSIST k"])


def test_patterns(same_as_redis):
    chance = random.Random(2)
    keys = {"".join(chance.choices("ab-]^[*", k=chance.randrange(1, 4))) for _ in range(80)}
    steps = ["MSET " + " ".join(f"{key} 1" for key in sorted(keys)), 'SET "" 1', "~ KEYS **"]
    for _ in range(300):
        steps.append("~ KEYS " + "".join(chance.choices("aab**?[]^-\\", k=chance.randrange(1, 7))))
    same_as_redis([*steps, "~ KEYS *", 'KEYS ""'])


def test_patterns_that_would_backtrack(rig):
    client = rig.connect()
    client("SET", "a" * 100_000, "1")
    assert client("KEYS", "*a" * 500 + "b") == []
    assert client("KEYS", "*a?" * 500 + "*b*") == []
    assert client("KEYS", "*" + "a" * 50_000 + "b*") == []
    assert client("KEYS", "*?" * 50_000) == []
    assert client("KEYS", "*" + "?" * 50_000 + "b*").startswith("ERR pattern has over")


def test_scan_options(same_as_redis):
    same_as_redis("""
        SCAN 0
        SCAN x
        SCAN -1
        SCAN 18446744073709551616
        SCAN 0 COUNT 0
        SCAN 0 COUNT x
        SCAN 0 MATCH
        SCAN 0 NOVALUES
        SET a 1
        RPUSH b 1
        SCAN 0 MATCH a* COUNT 9223372036854775807
        SCAN 0 TYPE LIST
        SCAN 0 TYPE nosuch
    """)


def test_scan_finds_every_steady_key_under_churn():
    for seed in range(20):
        chance = random.Random(seed)
        client = Rig().connect()
        keys = [b"%d" % number for number in range(300)]
        chance.shuffle(keys)
        for key in keys:
            client("SET", key, 1)
        steady = set(chance.sample(keys, 40))
        churning = [key for key in keys if key not in steady]
        cursor, seen = b"0", set()
        while True:
            cursor, page = client("SCAN", cursor, "COUNT", 7)
            assert len(page) <= 7
            assert not page or client("EXISTS", *page) == len(page)
            seen.update(page)
            client("DEL", *chance.sample(churning, 40))
            for key in chance.sample(churning, 5):
                client("SET", key, 1)
            if cursor == b"0":
                break
        assert steady <= seen
        assert sorted(client("SCAN 0 COUNT 1000")[1]) == sorted(client("KEYS *"))


def test_a_key_is_gone_at_its_deadline_whether_or_not_a_tick_ran(rig):
    client = rig.connect()
    client("SET k v PX 1500")
    rig.clock.advance(1499)
    assert client("PTTL k") == 1
    rig.clock.advance(1)
    assert [client("KEYS *"), client("GET k"), client("DBSIZE")] == [[], None, 0]


def test_a_tick_expires_a_bounded_share(rig):
    client = rig.connect()
    for number in range(2500):
        client("SET", number, "v", "EX", 86400 * 400)
    rig.clock.advance(86400 * 400 * 1000)
    assert rig.engine.tick() == 0
    assert 0 < len(rig.engine.keyspace.database(0).data) < 2500
    rig.engine.catch_up()
    assert not rig.engine.keyspace.database(0).data


def test_only_some_commands_take_a_ttl_away(same_as_redis):
    """https://github.com/cunla/fakeredis-py/pull/511"""
    requests = [
        "GETEX k",
        "GETEX k PERSIST",
        "GETSET k 2",
        "SET k 2",
        "SET k 2 KEEPTTL",
        "SET k 2 NX",
        "SET k 2 XX GET",
        "MSET k 2",
        "APPEND k 2",
        "SETRANGE k 1 2",
        "SETBIT k 1 1",
        "BITFIELD k INCRBY u4 0 1",
        "INCR k",
        "INCRBYFLOAT k 0.5",
        "RENAME k k",
    ]
    same_as_redis(
        [line for each in requests for line in (f"SET k 1 EXAT {FAR}", each, "EXPIRETIME k")]
    )


def test_storing_a_result_drops_the_ttl_of_its_destination(same_as_redis):
    """https://github.com/dragonflydb/dragonfly/issues/6418"""
    requests = [
        "SUNIONSTORE out early late",
        "SINTERSTORE out early early",
        "SDIFFSTORE out early late",
        "SINTERSTORE out early late",
        "ZUNIONSTORE out 2 early late",
        "ZINTERSTORE out 1 early",
        "ZDIFFSTORE out 2 early late",
        "ZRANGESTORE out places 0 -1",
        "GEOSEARCHSTORE out places FROMMEMBER home BYRADIUS 1 km",
        "GEORADIUS places 2 48 1 km STORE out",
        "SORT early ALPHA STORE out",
        "BITOP NOT out out",
        "COPY early out REPLACE",
    ]
    same_as_redis(
        ["SADD early ana", "SADD late bo", "GEOADD places 2 48 home"]
        + [
            line
            for each in requests
            for line in (f"SET out stale EXAT {FAR}", each, "EXPIRETIME out", "TYPE out")
        ]
    )


def test_a_scan_misses_nothing_when_each_page_is_deleted(same_as_redis):
    """https://github.com/alicebob/miniredis/issues/413"""
    for add, scan, remove, width in [
        ("'SET', name, 1", "'SCAN'", "'DEL'", 1),
        ("'SADD', 'k', name", "'SSCAN', 'k'", "'SREM', 'k'", 1),
        ("'HSET', 'k', name, 1", "'HSCAN', 'k'", "'HDEL', 'k'", 2),
        ("'ZADD', 'k', 1, name", "'ZSCAN', 'k'", "'ZREM', 'k'", 2),
    ]:
        for size in (40, 700):
            fill = f"for n = 1, {size} do local name = 'item' .. n redis.call({add}) end"
            sweep = (
                f"local cursor, removed = '0', 0 repeat "
                f"local page = redis.call({scan}, cursor, 'MATCH', 'item*', 'COUNT', 3) "
                f"for n = 1, #page[2], {width} do "
                f"removed = removed + redis.call({remove}, page[2][n]) end "
                f"cursor = page[1] until cursor == '0' return removed"
            )
            same_as_redis([f'EVAL "{fill}" 0', f'EVAL "{sweep}" 0', "KEYS *"])


def test_patterns_are_redis_globs_and_not_the_shells(same_as_redis):
    """https://github.com/jamesls/fakeredis/issues/182"""
    patterns = ["bin:[^a]", "bin:[!a]", "bin:[m-c]", r"tag:\*", "BIN:k", r"tag:[\]]", "tag:[z"]
    names = "bin:k 1 bin:! 1 tag:* 1 tag:z 1 tag:] 1"
    same_as_redis(
        [f"MSET {names}"]
        + [f"~ KEYS '{pattern}'" for pattern in patterns]
        + [f"HSET fields {names}"]
        + [f"HSCAN fields 0 MATCH '{pattern}' NOVALUES" for pattern in patterns]
    )
