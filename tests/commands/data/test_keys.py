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
