import pytest

from tests.server.disk.support import DiskRig
from tests.support.rig import WAITING

LARGEST = 18446744073709551615


def test_ids(same_as_redis):
    same_as_redis(f"""
        XADD s 0 f v
        XADD s 0-* f v
        XADD s 007-01 f v
        XADD s 7-* f v f again
        XADD s 6-* f v
        XADD s 8-{LARGEST} f v
        XADD s 8-* f v
        XADD s 9-{LARGEST + 1} f v
        XADD s 9 f v odd
        XADD none NOMKSTREAM * f v
        XRANGE s (0-1 7
        XREVRANGE s + (7-1 COUNT 1
        XRANGE s - + COUNT 0
        XRANGE s - (0-0
        XREAD STREAMS none s 0 +
        XDEL s 7-1 invalid
        XDEL s 7-1 7-1
        XSETID s 7
        XSETID s {LARGEST - 1}-{LARGEST} ENTRIESADDED 50
        XADD s * f v
        XSETID s {LARGEST}-{LARGEST}
        XADD s * f v
        XTRIM s MAXLEN 0
        XINFO STREAM s
    """)


@pytest.mark.parametrize("value", ["v", "123456", "x" * 60, "x" * 200], ids=len)
def test_approximate_trimming_removes_whole_nodes(same_as_redis, value):
    same_as_redis(f"""
        EVAL "for id = 1, 450 do redis.call('XADD', 's', id, 'field', ARGV[1]) end" 0 {value}
        XTRIM s MAXLEN ~ 440
        XDEL s 20 21 22
        XTRIM s MAXLEN ~ 10 LIMIT 130
        XTRIM s MINID ~ 290
        XADD s MAXLEN ~ 30 451 other v
        XLEN s
        XTRIM s MINID 449
        XTRIM s MAXLEN 1 LIMIT 1
    """)


def test_groups(same_as_redis):
    same_as_redis("""
        XINFO GROUPS s
        XPENDING s g
        XGROUP CREATE s g 0
        XGROUP CREATE s g invalid MKSTREAM
        EXISTS s
        XGROUP CREATE s g $ MKSTREAM
        XGROUP CREATE s g $
        xgroup setid s g 0 MKSTREAM
        XADD s 1 f a
        XADD s 2 f b
        XADD s 3 f c
        XADD s 4 f d
        XREADGROUP GROUP g ana COUNT 3 STREAMS s >
        XREADGROUP GROUP g bo STREAMS s 0
        XREADGROUP GROUP g bo STREAMS s none > >
        XINFO GROUPS s
        XDEL s 2 4
        XINFO GROUPS s
        XREADGROUP GROUP g ana STREAMS s 0
        XCLAIM s g bo 0 1
        XPENDING s g
        XAUTOCLAIM s g bo 0 (1 COUNT 1
        XACK s g 1 1 2
        XGROUP DELCONSUMER s g ana
        XPENDING s g
        COMMAND GETKEYS XREADGROUP GROUP STREAMS STREAMS NOACK STREAMS STREAMS >
    """)


@pytest.fixture
def writer(rig):
    client = rig.connect()
    client("XGROUP CREATE s g $ MKSTREAM")
    return client


def test_idle_times_follow_the_clock(rig, writer):
    for entry_id in 1, 2:
        writer(f"XADD s {entry_id} f v")
        writer("XREADGROUP GROUP g ana STREAMS s >")
        rig.advance(1000)
    assert writer("XPENDING s g IDLE 1001 - + 9") == [[b"1-0", b"ana", 2000, 1]]
    assert writer("XAUTOCLAIM s g bo 2000 0") == [b"0-0", [[b"1-0", [b"f", b"v"]]], []]
    assert writer("XCLAIM s g cy 1000 1 2 IDLE 70 JUSTID") == [b"2-0"]
    assert writer("XPENDING s g - + 9") == [[b"1-0", b"bo", 0, 2], [b"2-0", b"cy", 70, 1]]
    writer("XREADGROUP GROUP g ana STREAMS s >")
    assert writer("XINFO CONSUMERS s g")[0][4:] == [b"idle", 0, b"inactive", 1000]


def test_counters_stop_at_the_largest_integer(writer):
    largest = LARGEST // 2
    writer("XADD s 1 f v")
    writer(f"XSETID s 1 ENTRIESADDED {largest}")
    writer(f"XGROUP SETID s g 1 ENTRIESREAD {largest}")
    writer(f"XCLAIM s g c 0 1 FORCE RETRYCOUNT {largest}")
    writer("XADD s 2 f v")
    writer("XREADGROUP GROUP g c STREAMS s s 0 >")
    assert writer("XINFO GROUPS s")[0][8:] == [b"entries-read", largest, b"lag", 0]
    assert writer("XPENDING s g - + 1")[0][3] == largest


def test_a_group_has_never_read_more_than_was_added(tmp_path):
    def counters(send):
        return [group[8:] for group in send("XINFO GROUPS k")]

    with DiskRig(tmp_path) as send:
        for number in range(1, 11):
            send("XADD", "k", number, "f", "v")
        send("XGROUP CREATE k a 1 ENTRIESREAD 100")
        send("XGROUP CREATE k b 0")
        send("XGROUP SETID k b $ ENTRIESREAD 11")
        assert counters(send) == [[b"entries-read", 10, b"lag", 0]] * 2
        send("XTRIM k MAXLEN 2")
        send("XGROUP SETID k a $ ENTRIESREAD 10")
        send("XSETID k 10-0 ENTRIESADDED 2")
        assert counters(send) == [[b"entries-read", 2, b"lag", 0]] * 2
    with DiskRig(tmp_path) as send:
        assert counters(send) == [[b"entries-read", 2, b"lag", 0]] * 2


def test_ids_rise_while_the_clock_goes_back(rig, writer):
    first = writer("XADD s * f v")
    rig.advance(-5000)
    assert writer("XADD s * f v") == first[:-1] + b"1"


def test_an_entry_wakes_every_reader_and_one_consumer(rig, writer):
    writer("XADD s 1 f old")
    writer("XGROUP SETID s g $")
    readers = [rig.connect() for _ in range(4)]
    for reader in readers[:2]:
        assert reader("XREADGROUP GROUP g c BLOCK 100 STREAMS s >") is WAITING
    for reader in readers[2:]:
        assert reader("XREAD BLOCK 0 STREAMS other s $ $") is WAITING
    rig.advance(60)
    writer("XADD s 2 f new")
    entry = [[b"s", [[b"2-0", [b"f", b"new"]]]]]
    assert [reader.read() for reader in readers] == [entry, WAITING, entry, entry]
    rig.advance(41)
    assert readers[1].read() is None


@pytest.mark.parametrize(
    ("request_line", "code"),
    [
        ("DEL s", "NOGROUP"),
        ("FLUSHALL", "NOGROUP"),
        ("XGROUP DESTROY s g", "NOGROUP"),
        ("SET s text", "WRONGTYPE"),
    ],
)
def test_losing_the_group_wakes_consumers_only(rig, writer, request_line, code):
    consumer, reader = rig.connect(), rig.connect()
    consumer("XREADGROUP GROUP g c BLOCK 0 STREAMS s >")
    reader("XREAD BLOCK 0 STREAMS s $")
    writer(request_line)
    assert consumer.read().startswith(code)
    assert reader.read() is WAITING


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
