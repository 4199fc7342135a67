"""Mistakes that other stand-ins for Redis have made, each with its relatives.

The links credit the public reports that describe the first case in each test.
"""

IN_2100 = 4102444800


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
        [line for each in requests for line in (f"SET k 1 EXAT {IN_2100}", each, "EXPIRETIME k")]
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
            for line in (f"SET out stale EXAT {IN_2100}", each, "EXPIRETIME out", "TYPE out")
        ]
    )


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


def test_which_requests_end_a_watch(same_as_redis):
    """https://github.com/apache/kvrocks/pull/1562"""
    for between in [
        ["EXEC", "DISCARD"],
        ["UNWATCH"],
        ["MULTI", "DISCARD"],
        ["MULTI", "EXEC"],
        ["MULTI", "NO-SUCH-COMMAND", "EXEC"],
        ["WATCH seat"],
    ]:
        last = ["MULTI", "SET seat mine", "EXEC", "GET seat"]
        same_as_redis(["WATCH seat", "SET seat taken", *between, *last])


def test_a_reply_keeps_its_shape_inside_a_transaction(same_as_redis):
    """https://github.com/dragonflydb/dragonfly/issues/4389"""
    reads = [
        "ZRANGE laps 0 -1 WITHSCORES",
        "ZUNION 1 laps WITHSCORES",
        "ZRANK laps lee WITHSCORE",
        "ZMSCORE laps kim nobody",
        "HGETALL car",
        "HRANDFIELD car 1 WITHVALUES",
        "SMEMBERS teams",
        "XREAD STREAMS pits 0",
        "LPOP absent 1",
    ]
    data = ["ZADD laps 61.5 kim 64 lee", "HSET car a 1", "SADD teams a", "XADD pits 1-1 a 1"]
    same_as_redis([*data, *reads, "MULTI", *reads, "ZPOPMIN laps", "ZPOPMIN laps 1", "EXEC"])


def test_lua_numbers_are_cut_to_integers_in_replies(same_as_redis):
    """https://github.com/dragonflydb/dragonfly/issues/2664"""
    same_as_redis(
        f'EVAL "return {expression}" 0'
        for expression in [
            "8.75",
            "{-2.5, 9 / 2, {0.99}}",
            "'n' .. 12 / 4",
            "2 ^ 53",
            "{double = 8.75}",
            "redis.call('ECHO', 8.75)",
            "redis.call('ECHO', 12 / 4)",
        ]
    )


def test_scripts_have_redis_libraries(same_as_redis):
    """https://github.com/stipsan/ioredis-mock/issues/1143"""
    same_as_redis("""
        EVAL "local packed = cmsgpack.pack({5, 'hi'}) return {#packed, cmsgpack.unpack(packed)}" 0
        EVAL "return cjson.decode(cjson.encode({5, 'hi'}))" 0
        EVAL "return {struct.unpack('>Hs', struct.pack('>Hs', 5, 'hi'))}" 0
        EVAL "return bit.tohex(bit.bxor(5, 255))" 0
    """)


def test_a_consumers_history_is_its_own_pending_entries(same_as_redis):
    """https://github.com/cunla/fakeredis-py/issues/469"""
    same_as_redis("""
        XADD orders 1-1 sku a
        XADD orders 2-1 sku b
        XGROUP CREATE orders packers 0
        XREADGROUP GROUP packers ann COUNT 1 STREAMS orders >
        XREADGROUP GROUP packers ann STREAMS orders 0
        XREADGROUP GROUP packers bob STREAMS orders 0
        XREADGROUP GROUP packers ann STREAMS orders 1-1
        XCLAIM orders packers bob 0 1-1 JUSTID
        XREADGROUP GROUP packers ann STREAMS orders 0
        XDEL orders 1-1
        XREADGROUP GROUP packers bob STREAMS orders 0
        XACK orders packers 1-1
        XREADGROUP GROUP packers bob STREAMS orders 0
    """)


def test_a_missing_stream_or_group_is_an_error_and_creates_nothing(same_as_redis):
    """https://github.com/cunla/fakeredis-py/issues/531"""
    requests = [
        "XINFO GROUPS ghost",
        "XINFO CONSUMERS ghost team",
        "XPENDING ghost team",
        "XPENDING ghost team - + 1",
        "XREADGROUP GROUP team ann STREAMS ghost >",
        "XACK ghost team 1-1",
        "XCLAIM ghost team ann 0 1-1",
        "XAUTOCLAIM ghost team ann 0 0",
        "XGROUP SETID ghost team 0",
        "XGROUP CREATECONSUMER ghost team ann",
        "XGROUP DELCONSUMER ghost team ann",
        "XGROUP DESTROY ghost team",
        "XSETID ghost 5-5",
        "EXISTS ghost",
    ]
    same_as_redis([*requests, "XADD ghost 1-1 f v", *requests])


def test_what_a_subscribed_connection_may_send(same_as_redis):
    """https://github.com/microsoft/garnet/issues/179"""
    same_as_redis(
        line
        for prefix in ("", "P", "S")
        for line in (
            f"{prefix}SUBSCRIBE alerts",
            "PING",
            "PING knock",
            "GET alerts",
            f"{prefix}UNSUBSCRIBE alerts",
            "PING",
        )
    )
