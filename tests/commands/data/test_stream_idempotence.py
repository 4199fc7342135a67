"""XADD's IDMP and IDMPAUTO, with XCFGSET and XIDMPRECORD."""

import pytest

from respstore.keyspace.journal import Feed
from tests.support.processes import release_process
from tests.support.rig import Rig, effects_in

FIELDS = [b"pids-tracked", b"iids-tracked", b"iids-added", b"iids-duplicates"]


@pytest.fixture
def client(rig):
    return rig.connect()


def info(client, fields=FIELDS):
    reply = client("XINFO STREAM s")
    return [reply[reply.index(field) + 1] for field in fields]


def test_a_message_is_added_once_for_each_producer(client):
    first = client("XADD s IDMP p m * f 1")
    assert client("XADD s IDMP p m * f 2") == first
    assert client("XADD s IDMP q m * f 1") != first
    automatic = client("XADD s IDMPAUTO p * a 1 b 2")
    assert client("XADD s IDMPAUTO p * b 2 a 1") == automatic
    assert client("XADD s IDMPAUTO p * a 2 b 1") != automatic
    client("XTRIM s MAXLEN 0")
    assert client("XADD s IDMP p m * f 1") == first
    assert info(client) == [2, 4, 4, 3]


def test_ids_are_forgotten_by_age_and_by_number(rig, client):
    client("CONFIG SET stream-idmp-duration 5 stream-idmp-maxsize 2")
    ids = [client(f"XADD s IDMP p {name} * f v") for name in "abc"]
    client("CONFIG SET stream-idmp-duration 50")
    rig.advance(4999)
    assert client("XADD s IDMP p b * f v") == ids[1]
    assert client("XADD s IDMP p a * f v") not in ids
    rig.advance(1)
    assert info(client) == [1, 1, 4, 1]
    assert client("XADD s IDMP p c * f v") not in ids


def test_producers_that_have_gone_quiet_take_no_memory(rig, client):
    client("XADD s IDMP first m MAXLEN 1 * f v")
    size = client("MEMORY USAGE s")
    for number in range(500):
        rig.advance(50_000)
        client(f"XADD s IDMP {number} m MAXLEN 1 * f v")
    assert client("MEMORY USAGE s") < 2 * size


def test_settings_and_records(same_as):
    same_as(
        "8.6",
        """
        XCFGSET s IDMP-MAXSIZE 1
        XIDMPRECORD s p m 1
        XADD s 9000000000000-1 f v
        XADD s IDMP p m * f v
        XADD s IDMP p m 9000000000001 f v
        XADD s IDMP "" m * f v
        XADD s IDMP p "" * f v
        XADD s IDMPAUTO "" * f v
        XADD s IDMPAUTO p IDMP p m * f v
        XIDMPRECORD s p m 9000000000000-1
        XIDMPRECORD s p m 9000000000000-2
        XIDMPRECORD s p n 9000000000000-1
        XIDMPRECORD s p o 5
        XIDMPRECORD s "" o 5
        XADD s IDMP p n * f v
        XCFGSET s
        XCFGSET s IDMP-MAXSIZE
        XCFGSET s IDMP-MAXSIZE 10001
        XCFGSET s IDMP-DURATION 0
        XCFGSET s IDMP-DURATION 1 IDMP-DURATION 1
        XCFGSET s IDMP-DURATION 100
        XINFO STREAM s
        XCFGSET s IDMP-DURATION 101
        XINFO STREAM s
        XADD s IDMP p n * f v
        """,
    )


@pytest.mark.parametrize("lateness_ms", [-3_600_000, 0, 3_600_000])
def test_a_replay_adds_the_same_entries_whatever_its_clock_and_defaults(rig, client, lateness_ms):
    feed = Feed(True)
    rig.engine.instance.keyspace.journal.connect_replicas(feed)
    client("CONFIG SET stream-idmp-duration 5")
    for _ in range(6):
        rig.advance(2000)
        client("XADD s IDMP p m * f v")
    client("XADD s IDMPAUTO p MAXLEN 2 * f v")
    twin = Rig(stream_idmp_maxsize=1)
    twin.advance(lateness_ms)
    replayer = twin.engine.replayer()
    assert [effect for effect in effects_in(feed) if replayer.apply(effect) is not None] == []
    assert twin.connect()("DUMP s") == client("DUMP s")


def test_a_duplicate_that_redis_passes_to_its_replicas_adds_nothing(rig, client):
    replayer = rig.engine.replayer()
    for entry_id in b"1-0", b"*":
        assert replayer.apply([b"XADD", b"s", b"IDMPAUTO", b"p", entry_id, b"f", b"v"]) is None
    assert info(client, [b"length", b"iids-duplicates"]) == [1, 1]


def test_a_stream_is_dumped_in_the_oldest_layout_that_holds_it(client):
    def code_after(request):
        client(request)
        return client("DUMP s")[0]

    client("XGROUP CREATE s g 0 MKSTREAM")
    assert code_after("XADD s 1 f v") == 19
    assert code_after("XNACK s g FAIL IDS 1 1 FORCE") == 27
    assert code_after("XACK s g 1") == 19
    assert code_after("XGROUP CREATECONSUMER s g idle") == 21
    assert code_after("XADD s IDMP p m * f v") == 26


@pytest.mark.parametrize("release", ["8.6", "8.8"])
def test_duplicates_are_known_after_a_move_to_redis_and_back(client, release, tmp_path):
    request = "XADD s IDMPAUTO p * a 1 b 2 a 1"
    with release_process(release, tmp_path) as process, process.connect() as redis:
        client("XGROUP CREATE s g 0 MKSTREAM")
        client("XCFGSET s IDMP-DURATION 3600")
        entry_id = client(request)
        assert redis("RESTORE", "s", 0, client("DUMP s")) == "OK"
        assert redis(request) == entry_id
        assert client("RESTORE", "s", 0, redis("DUMP s"), "REPLACE") == "OK"
    assert client(request) == entry_id
    assert info(client) == [1, 1, 1, 2]
