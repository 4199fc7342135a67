def test_fields(same_as_redis):
    same_as_redis("""
        HSET h b 1 a 2 b 3
        HMSET h c "" a 4
        HSETNX h a 5
        HSETNX h d 5
        HGETALL h
        HKEYS h
        HVALS h
        HMGET h a z c
        HEXISTS h c
        HSTRLEN h a
        HDEL h b b z
        HSET h b 6
        HSCAN h 0 COUNT 1
        HSCAN h 9 NOVALUES MATCH [ab]
        HSCAN h 0 TYPE hash
        HLEN h
        HDEL h a b c d
        EXISTS h
        HGETALL h
        HGET h a
        SET text x
        HSET text a 1 b
        HMSET text a 1 b
        HGET text a
    """)


def test_counters(same_as_redis):
    same_as_redis("""
        HINCRBY h n 9223372036854775807
        HINCRBY h n 1
        HINCRBY h n x
        HINCRBYFLOAT h f 10.5
        HINCRBYFLOAT h f 5e-1
        HINCRBY h f -12
        HSET h word " 1" endless inf empty ""
        HINCRBY h word 1
        HINCRBYFLOAT h word 1
        HINCRBYFLOAT h empty 1
        HINCRBYFLOAT h endless 1
        HINCRBYFLOAT absent f inf
        HINCRBYFLOAT absent f nan
        EXISTS absent
    """)


def test_random_fields(same_as_redis):
    same_as_redis("""
        HSET h a 1
        HRANDFIELD h
        HRANDFIELD h -2 WITHVALUES
        HSET h b 2
        HRANDFIELD h 5
        HRANDFIELD h 2 withvalues
        HRANDFIELD h 0 WITHVALUES
        HRANDFIELD absent
        HRANDFIELD absent 1 WITHVALUES
        HRANDFIELD h 1 WITHSCORES
        HRANDFIELD h -9223372036854775808
        HRANDFIELD h -4611686018427387904 WITHVALUES
    """)


def test_field_deadlines(same_as_redis):
    same_as_redis("""
        HSET h a 1 b 2 c 3 d 4
        HEXPIREAT h 4102444800 XX FIELDS 2 a z
        HEXPIREAT h 4102444800 GT FIELDS 1 a
        HEXPIREAT h 4102444800 NX FIELDS 2 a a
        HPEXPIREAT h 4102444800001 LT FIELDS 2 a b
        HPEXPIREAT h 4102444800001 gt FIELDS 2 a b
        HEXPIRETIME h FIELDS 4 a b c z
        HPEXPIRETIME h FIELDS 1 a
        HINCRBY h a 1
        HINCRBYFLOAT h a 0.5
        HSET h b 2
        COPY h twin
        HPEXPIRETIME twin FIELDS 2 a b
        HPERSIST h FIELDS 3 a b z
        HTTL h FIELDS 2 a z
        HPTTL absent FIELDS 1 a
        HEXPIRE h 0 FIELDS 2 a a
        HPEXPIREAT h 1 FIELDS 3 b c d
        EXISTS h
        HEXPIRE h 5 FIELDS 1 a
    """)


def test_errors_of_field_lists(same_as_redis):
    tails = ["ITEMS 1 a", "FIELDS 0 a", "FIELDS x a", "FIELDS 2 a", "FIELDS 1 a b"]
    heads = ["HEXPIRE h 1", "HTTL h", "HPERSIST h", "HGETDEL h", "HGETEX h", "HGETEX h PERSIST"]
    amounts = ["x", "-1", "70368744177664", "9223372036854775807"]
    steps = ["SET text x", "HEXPIRE text x ITEMS 0 a", "HGETEX text ITEMS 0 a"]
    steps += [f"{head} {tail}" for head in heads for tail in tails]
    steps += [f"HPEXPIREAT h {amount} FIELDS 2 a" for amount in amounts]
    steps += [f"HGETEX h EX {amount} FIELDS 2 a" for amount in amounts]
    same_as_redis([*steps, "HEXPIRE h 1 NX XX FIELDS 1 a", "HGETEX h EX 1 FIELDS"])


def test_hgetex_and_hgetdel(same_as_redis):
    same_as_redis("""
        HSET h a 1 b 2 c 3
        HGETEX h EXAT 4102444800 FIELDS 3 a z a
        HGETEX h FIELDS 1 a
        HEXPIRETIME h FIELDS 2 a b
        HGETEX h PERSIST FIELDS 1 a
        HEXPIRETIME h FIELDS 1 a
        HGETEX h PX 0 FIELDS 2 a a
        HGETDEL h FIELDS 4 a b b c
        EXISTS h
        HGETDEL h FIELDS 1 a
        HGETEX h EX 5 FIELDS 1 a
    """)


def test_hsetex(same_as_redis):
    same_as_redis("""
        HSETEX h FXX FIELDS 1 a 1
        HSETEX h EX 0 FIELDS 1 a 1
        EXISTS h
        HSETEX h PXAT 4102444800000 FNX FIELDS 2 a 1 b 2
        HSETEX h FNX FIELDS 2 c 1 a 2
        HSETEX h FXX KEEPTTL FIELDS 1 a 3
        HSETEX h FIELDS 1 b 4
        HPEXPIRETIME h FIELDS 3 a b c
        HMGET h a b
        SET text x
        HSETEX text FIELDS 1 a 1
        HSETEX text PERSIST FIELDS 1 a 1
        HSETEX h FIELDS 0 a 1
        HSETEX h FIELDS 2 a 1
        HSETEX h FIELDS 1 a 1 b
        HSETEX h FNX FXX FIELDS 1 a 1
        HSETEX h EX 1 KEEPTTL FIELDS 1 a 1
        HSETEX h EX -1 FIELDS 1 a 1
        HSETEX h FNX EX 1 FIELDS
        HSETEX h FNX EX 1 PX
    """)


def test_fields_expire_one_by_one_and_then_the_key(rig):
    client = rig.connect()
    client("HSETEX h EX 10 FIELDS 2 a 1 b 2")
    client("HPEXPIRE h 20500 FIELDS 1 b")
    rig.advance(9999)
    assert client("HPTTL h FIELDS 2 a b") == [1, 10501]
    assert client("HTTL h FIELDS 2 a b") == [1, 11]
    rig.advance(2)
    assert client("HGETALL h") == [b"b", b"2"]
    assert client("HSETNX h a 3") == 1
    assert client("HTTL h FIELDS 1 a") == [-1]
    client("HDEL h a")
    rig.advance(11000)
    assert client("DBSIZE") == 0


def test_hscan_pages_through_a_large_hash(rig):
    client = rig.connect()
    fields = {b"f%d" % number: b"%d" % number for number in range(2000)}
    client("HSET", "h", *[word for pair in fields.items() for word in pair])
    cursor, seen = b"0", {}
    while not seen or cursor != b"0":
        cursor, page = client("HSCAN", "h", cursor, "COUNT", 100)
        assert len(page) <= 200
        seen.update(zip(page[::2], page[1::2], strict=True))
        client("HDEL", "h", *page[::2])
    assert seen == fields
