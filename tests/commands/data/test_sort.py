def test_numbers_and_text(same_as_redis):
    same_as_redis("""
        RPUSH q 10 9 010 1e1 -inf "" .5 1e999
        SORT q
        SORT q DESC
        SORT_RO q ALPHA
        SORT q LIMIT -5 2
        SORT q LIMIT 6 -1 DESC
        SORT q LIMIT 99 1
        SORT q LIMIT 1 0
        SORT absent
        SET text x
        SORT text
        SORT text LIMIT x 1
        SORT q LIMIT 1
        SORT_RO q STORE d
    """)


def test_what_is_not_a_number(same_as_redis):
    texts = ["nan", " 1", "1 ", "1_0", "0x10", "1e", r"1\x00x"]
    same_as_redis([step for text in texts for step in (f'LPUSH q "{text}"', "SORT q", "DEL q")])


def test_patterns(same_as_redis):
    same_as_redis("""
        RPUSH q a b c d
        MSET weight:a 3 weight:b -1 weight:c 3 "odd:a->" arrow
        HSET user:a name Zoe
        HSET user:b name ""
        HSET user:c name Al
        SORT q BY weight:*
        SORT q BY weight:* DESC GET # GET weight:* GET fixed
        SORT q BY user:*->name ALPHA GET user:*->name
        SORT q BY user:*->name
        SORT q ALPHA GET user:* GET weight:*->name GET odd:*->
        SORT q BY nosort BY weight:*
    """)


def test_unsorted(same_as_redis):
    same_as_redis("""
        RPUSH q b c a
        SADD s b c a
        ZADD z 1 b 2 c 3 a
        SORT q BY nosort DESC LIMIT 0 2
        SORT z BY nosort LIMIT 1 5
        SORT z BY nosort DESC LIMIT 1 1
        SORT z ALPHA
        SORT s BY nosort DESC
        SORT s BY nosort STORE d
        LRANGE d 0 -1
    """)


def test_store(same_as_redis):
    same_as_redis("""
        RPUSH q 2 1
        SET d old EXAT 4102444800
        SORT q GET # GET absent:* STORE ignored STORE d
        LRANGE d 0 -1
        TTL d
        SORT q STORE q
        LRANGE q 0 -1
        SORT absent STORE d
        EXISTS d ignored
    """)


def test_a_huge_result_is_refused(rig):
    client = rig.connect()
    client("RPUSH", "q", *range(10_000))
    reply = client("SORT", "q", *["GET", "#"] * 10_000)
    assert reply == "ERR reply would exceed the maximum allowed size"


def test_a_stored_result_obeys_the_quota(rig):
    client = rig.connect()
    client("OS.DEFINE small max-value-size 100")
    client("OS.USE small")
    client("RPUSH q 1 1 1")
    client("SET", "text:1", "x" * 50)
    assert "VALUE_TOO_LARGE" in client("SORT q GET text:* STORE d")
    assert client("EXISTS d") == 0
    assert client("SORT q GET text:* LIMIT 0 2 STORE d") == 2


def test_patterns_need_access_to_all_keys(rig):
    client = rig.connect()
    client("RPUSH q 1")
    client("ACL SETUSER narrow on nopass +@all ~q")
    client("AUTH narrow any")
    assert client("SORT q BY nosort") == [b"1"]
    for request in ("SORT q BY secret*", "SORT_RO q GET secret*"):
        assert client(request).endswith("denied due to insufficient ACL permissions.")
