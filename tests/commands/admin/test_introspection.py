"""INFO, OBJECT, MEMORY, SLOWLOG, LATENCY and DEBUG."""

import pytest

from respstore.engine import TABLE
from respstore.services.monitoring.slow_commands import SlowCommands
from tests.support.rig import WAITING, Rig
from tests.support.wire import info


def titles(client, request):
    return [line[2:] for line in client(request).decode().splitlines() if line.startswith("#")]


@pytest.fixture
def debugged():
    return Rig(enable_debug_command="yes")


def test_info_chooses_sections(rig):
    client = rig.connect()
    assert titles(client, "INFO KEYSPACE cpu nope") == ["CPU", "Keyspace"]
    extra = set(titles(client, "INFO all")) - set(titles(client, "INFO"))
    assert extra == {"Commandstats", "Latencystats"}
    assert client('INFO ""') == b""


def test_info_counts_what_happened(rig):
    client = rig.connect()
    for request in ("SET a 1 EX 10", "SET b 1 PX 1", "GET a", "GET c", "LPUSH a 1", "GET"):
        client(request)
    assert rig.connect()("BLPOP list 0") is WAITING
    rig.advance(2000)
    fields = info(client, "all")
    assert fields["db0"] == "keys=1,expires=1,avg_ttl=8000,subexpiry=0"
    assert fields["cmdstat_get"].startswith("calls=2,")
    assert fields["cmdstat_get"].endswith("rejected_calls=1,failed_calls=0")
    expected = {
        "redis_version": "8.0.2",
        "uptime_in_seconds": "2",
        "connected_clients": "2",
        "blocked_clients": "1",
        "keyspace_hits": "1",
        "keyspace_misses": "1",
        "expired_keys": "1",
        "total_commands_processed": "5",
        "errorstat_WRONGTYPE": "count=1",
    }
    assert {name: fields[name] for name in expected} == expected
    client("CONFIG RESETSTAT")
    fields = info(client, "all")
    assert (fields["keyspace_hits"], fields["total_commands_processed"]) == ("0", "1")
    assert "cmdstat_get" not in fields


def test_used_memory_follows_the_data_and_a_giant_counts_once(debugged):
    client = debugged.connect()
    empty = int(info(client)["used_memory"])
    client("SETRANGE giant 9999999 x")
    client("DEBUG POPULATE 5000 key 1000")
    assert 15_000_000 < int(info(client)["used_memory"]) < 16_500_000
    client("FLUSHALL")
    assert int(info(client)["used_memory"]) == empty


def test_info_lists_stores_without_breaking_its_lines_or_naming_private_ones(rig):
    client = rig.connect()
    client("OS.DEFINE", "a,b=c\r\nrole:slave", "max-entries", 1)
    private = client("OS.DEFINE * persistent no")
    for key in ("x", "y"):
        client("OS.STORE", "a,b=c\r\nrole:slave", key, 1)
    fields = info(client, "stores")
    assert (fields["stores"], fields["store_entries"]) == ("2", "1")
    assert fields["store0"].startswith("name=a%2Cb%3Dc%0D%0Arole%3Aslave,persistent=1,entries=1,")
    assert "evicted=1" in fields["store0"]
    assert private not in client("INFO all")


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


def test_slowlog_shortens_and_hides_secrets():
    client = Rig(slowlog_log_slower_than=0, slowlog_max_len=3).connect()
    client("CLIENT SETNAME me")
    client("CONFIG SET masterauth secret")
    client("SET", "k", "v" * 130)
    client("DEL", *range(40))
    many, long, secret = client("SLOWLOG GET")
    assert secret[3] == [b"CONFIG", b"SET", b"masterauth", b"(redacted)"]
    assert long[3][2] == b"v" * 128 + b"... (2 more bytes)"
    assert many[3][30:] == [b"29", b"... (10 more arguments)"]
    assert (many[0], many[5]) == (3, b"me")


def test_latency_keeps_each_seconds_worst():
    rig = Rig(latency_monitor_threshold=1000)
    client = rig.connect()
    start = int(client("TIME")[0])
    monitor = rig.engine.instance.service(SlowCommands)
    for wait_ms, duration_ms in ((0, 3000), (0, 2000), (1000, 999), (1000, 1500)):
        rig.advance(wait_ms)
        monitor.slow_command(client.session, TABLE[b"keys"], [b"KEYS"], duration_ms * 1000)
    assert client("LATENCY HISTORY command") == [[start, 3000], [start + 2, 1500]]
    assert client("LATENCY LATEST") == [[b"command", start + 2, 1500, 3000]]
    assert client("LATENCY GRAPH command").startswith(b"command - high 3000 ms, low 1500 ms")
    assert (client("LATENCY RESET"), client("LATENCY LATEST")) == (1, [])


def test_a_histogram_covers_every_call(debugged):
    client = debugged.connect()
    client("HELLO 3")
    client("DEBUG SLEEP 0")
    client("DEBUG SLEEP 0.005")
    histogram = client("LATENCY HISTOGRAM debug get")
    assert list(histogram) == [b"debug"]
    bound, calls = list(histogram[b"debug"][b"histogram_usec"].items())[-1]
    assert (bound > 5000, calls) == (True, 2)


def test_debug_is_for_local_clients_if_so_configured():
    client = Rig(enable_debug_command="local").connect()
    client.session.address = "192.0.2.1:5000"
    assert "not allowed" in client("DEBUG HELP")
    client.session.address = "127.0.0.1:5000"
    assert "SLEEP seconds" in client("DEBUG HELP")
    assert "unknown subcommand" in client("DEBUG SEGFAULT")


def test_a_digest_survives_a_reload_and_sees_each_change(debugged):
    client = debugged.connect()
    digests = [client("DEBUG DIGEST")]
    assert digests == ["0" * 40]
    for request in (
        "DEBUG POPULATE 3",
        "EXPIRE key:0 100",
        "MOVE key:1 1",
        "RPUSH l a b",
        "SADD s b a",
        "HSET h f v",
        "HEXPIRE h 100 FIELDS 1 f",
        "ZADD z 1.5 m",
        "XADD x 1-1 f v",
        "OS.STORE cache k v",
    ):
        client("OS.DEFINE cache persistent no")
        client(request)
        digests.append(client("DEBUG DIGEST"))
        assert client("DEBUG RELOAD") == "OK"
        assert client("DEBUG DIGEST") == digests[-1]
    assert len(set(digests)) == len(digests)
    client("SADD t a b")
    first, second, missing = client("DEBUG DIGEST-VALUE s t nope")
    assert first == second != missing


def test_active_expiry_can_be_turned_off(debugged):
    client = debugged.connect()
    client("DEBUG SET-ACTIVE-EXPIRE 0")
    client("SET k 12 PX 1")
    assert "encoding:int serializedlength:2 " in client("DEBUG OBJECT k")
    debugged.advance(1000)
    assert info(client)["db0"].startswith("keys=1,")
    client("DEBUG SET-ACTIVE-EXPIRE 1")
    debugged.advance(100)
    assert "db0" not in info(client)
