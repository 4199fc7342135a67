"""OBJECT, MEMORY and other commands that report on the server."""


def test_encodings_on_both_sides_of_each_threshold(same_as_redis):
    def words(count, pattern):
        return " ".join(pattern.format(number) for number in range(count))

    writes = ["SET k 12", "SET k 012", f"SET k {'x' * 44}", f"SET k {'x' * 45}", "SETBIT k 1 1"]
    for extra in (0, 1):
        long = "x" * (64 + extra)
        writes += [
            f"HSET k {words(512 + extra, 'f{} v')}",
            f"HSET k f {long}",
            f"SADD k {words(512 + extra, '{}')}",
            f"SADD k {words(128 + extra, 'm{}')}",
            f"SADD k {long}",
            f"ZADD k {words(128 + extra, '1 m{}')}",
            f"ZADD k 1 {long}",
            f"RPUSH k {words(600 + 300 * extra, 'xxxxxxxxxx')}",
        ]
    writes += ["HSETEX k EX 100 FIELDS 1 f v", "XADD k 1-1 f v", "DEL k"]
    same_as_redis([step for w in writes for step in ("DEL k", w, "OBJECT ENCODING k")])


def test_other_replies(same_as_redis):
    same_as_redis("""
        MSET small 5 large 10000
        OBJECT REFCOUNT small
        OBJECT REFCOUNT large
        OBJECT FREQ small
        OBJECT FREQ nope
        OBJECT IDLETIME nope
        CONFIG SET maxmemory-policy allkeys-lfu
        SET new 1x
        OBJECT FREQ new
        OBJECT IDLETIME new
        CONFIG SET maxmemory-policy noeviction
        ? MEMORY USAGE small SAMPLES 0
        MEMORY USAGE nope
        MEMORY USAGE small SAMPLES
        MEMORY USAGE small SAMPLES -1
        MEMORY USAGE small SAMPLES x
        MEMORY PURGE
        ? MEMORY STATS
        ? MEMORY DOCTOR
        ? MEMORY MALLOC-STATS
        SLOWLOG GET -2
        SLOWLOG GET 1 2
        LATENCY HISTORY nope
        LATENCY GRAPH nope
        LATENCY RESET nope
        LATENCY HISTOGRAM nope
        ? LATENCY DOCTOR
        ? LOLWUT
        LOLWUT VERSION x
        DEBUG SLEEP 0
        MODULE LOAD x
        MODULE UNLOAD x
    """)


def test_time_and_idle_time_follow_the_clock(rig):
    client = rig.connect()
    rig.clock.set(2_000_000_000_250)
    assert client("TIME") == [b"2000000000", b"250000"]
    client("SET k v")
    rig.advance(7000)
    assert client("OBJECT IDLETIME k") == 7
    client("GET k")
    assert client("OBJECT IDLETIME k") == 0
