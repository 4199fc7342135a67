"""The sections and figures of INFO."""

from tests.support.rig import WAITING
from tests.support.wire import info


def titles(client, request):
    return [line[2:] for line in client(request).decode().splitlines() if line.startswith("#")]


def test_info_chooses_sections(rig):
    client = rig.connect()
    assert titles(client, "INFO KEYSPACE cpu nope") == ["CPU", "Keyspace"]
    extra = set(titles(client, "INFO all")) - set(titles(client, "INFO"))
    assert extra == {"Commandstats", "Latencystats", "Search"}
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


def test_info_times_how_long_memory_is_over_the_limit(rig):
    client = rig.connect()
    client("CONFIG SET maxmemory 1")
    assert client("SET k v").startswith("OOM")
    for milliseconds in (100, 500):
        rig.advance(milliseconds)
    assert info(client)["current_eviction_exceeded_time"] == "500"
    client("CONFIG SET maxmemory 0")
    for milliseconds in (100, 500):
        rig.advance(milliseconds)
    fields = info(client)
    assert fields["current_eviction_exceeded_time"] == "0"
    assert fields["total_eviction_exceeded_time"] == "600"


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


def test_changes_are_counted_by_element(rig):
    client, stats = rig.connect(), rig.engine.instance.keyspace.stats
    for request, changes in [
        ("RPUSH a 1 2 3 4 5 6", 6),
        ("LMOVE a b LEFT LEFT", 1),
        ("LTRIM a 1 -2", 2),
        ("LPOP a 9", 3),
        ("SADD s 1 2 2 3", 3),
        ("SPOP s 2", 2),
        ("HSET h a 1 b 2", 2),
        ("HDEL h a b c", 2),
        ("HSETEX h EX 9 FIELDS 3 a 1 b 2 c 3", 3),
        ("HEXPIRE h 9 FIELDS 3 a b d", 2),
        ("HGETDEL h FIELDS 3 a b d", 2),
        ("ZADD z 1 a 2 b 3 c 4 d 5 e 6 f 7 g", 7),
        ("ZADD z 1 a 9 b 9 h", 2),
        ("SORT z ALPHA STORE sorted", 8),
        ("ZREM z a b x", 2),
        ("ZPOPMIN z 2", 2),
        ("ZREMRANGEBYRANK z 0 2", 3),
        *[(f"XADD x {number} f v", 1) for number in range(1, 6)],
        ("XGROUP CREATE x g 0", 1),
        ("XREADGROUP GROUP g c STREAMS x >", 2),
        ("XCLAIM x g c 0 1 2 3", 3),
        ("XACK x g 1 2 9", 2),
        ("XDEL x 1 2 9", 2),
        ("XTRIM x MAXLEN 1", 2),
        ("PFADD p a b c", 4),
        ("BITFIELD bits SET u8 0 1 GET u8 0 INCRBY u8 8 1", 2),
    ]:
        before = stats.changes
        client(request)
        assert stats.changes - before == changes, request
