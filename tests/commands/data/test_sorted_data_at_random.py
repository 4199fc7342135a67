"""Seeded requests on sorted sets, streams, places and counters.

Replies and notifications must be Redis's, and the journal must rebuild the same data in a fresh
engine and in Redis.
"""

import re

import pytest

from respstore.keyspace.journal import Feed
from respstore.resp.writer import encode_request
from tests.support import random_requests
from tests.support.processes import needs_reference, redis_process, release_process
from tests.support.rig import Rig, effects_in
from tests.support.state import state_of
from tests.support.wire import Error, words_of

FAMILIES = ["SORTED_SETS", "STREAMS", "PLACES", "COUNTERS"]
families = pytest.mark.parametrize("family", FAMILIES)
SMALL_NODES = "CONFIG SET stream-node-max-entries 5 stream-node-max-bytes 200"


def requests(family, seed):
    count = 150 if family == "COUNTERS" else 800
    return random_requests.requests(getattr(random_requests, family), seed, count)


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with redis_process(tmp_path_factory.mktemp("redis")) as process:
        yield process


def comparable(request, raw):
    """Without clock readings, Redis's tree size, and its occasional needless last digit."""
    if request.startswith("XPENDING"):
        raw = re.sub(rb":\d+(\r\n:\d+\r\n)", rb"\1", raw)
    elif request.startswith("XINFO"):
        raw = re.sub(rb":\d{13}\r\n|(idle|inactive|radix-tree-nodes)\r\n:\d+", b"", raw)
    return re.sub(rb"(?:\$\d+\r\n|,)(-?\d+\.\d{10,})\r", lambda m: b"%a" % float(m[1]), raw)


def notifications(client, subscriber):
    client("PUBLISH end end")
    return [message[2:] for message in iter(subscriber.read, [b"pmessage", b"*", b"end", b"end"])]


@needs_reference
@families
@pytest.mark.parametrize("protocol", [2, 3])
def test_replies_and_notifications_match_redis(rig, redis, family, protocol):
    ours, our_subscriber = rig.connect(), rig.connect()
    ours("CONFIG SET answer-as 8.0")
    with redis.connect() as theirs, redis.connect() as their_subscriber:
        for client, subscriber in (ours, our_subscriber), (theirs, their_subscriber):
            client("FLUSHALL")
            client(f"{SMALL_NODES} notify-keyspace-events KAn")
            client(f"HELLO {protocol}")
            subscriber("PSUBSCRIBE *")
        for request in requests(family, protocol):
            ours.write(encode_request(words_of(request)))
            theirs.send(request)
            expected = comparable(request, theirs.read_raw())
            assert comparable(request, ours.read_raw()) == expected, request
        assert notifications(ours, our_subscriber) == notifications(theirs, their_subscriber)


def contents(client):
    client("HELLO 3")
    return state_of(client, [0])


def journalled_run(family):
    """The effects of a run during which time passes, and the data that it leaves."""
    rig = Rig()
    rig.advance(-60_000)
    feed = Feed(True)
    rig.engine.instance.keyspace.journal.connect_replicas(feed)
    client = rig.connect()
    client(SMALL_NODES)
    for request in requests(family, 7):
        rig.advance(3)
        client(request)
    client("XADD timed MAXLEN ~ 1 * f v")
    return effects_in(feed), contents(client)


@pytest.mark.parametrize("family", [*FAMILIES, "STREAMS_8_8"])
def test_the_journal_rebuilds_the_data_even_on_an_earlier_clock(rig, family):
    effects, expected = journalled_run(family)
    rig.advance(-3_600_000)
    replayer = rig.engine.replayer()
    assert [effect for effect in effects if replayer.apply(effect) is not None] == []
    assert contents(rig.connect()) == expected


@needs_reference
@families
def test_the_journal_rebuilds_the_data_in_redis(redis, family):
    assert_journal_rebuilds(redis, family)


@pytest.mark.parametrize("release", ["8.6", "8.8"])
def test_the_journal_rebuilds_streams_in_a_later_redis(release, tmp_path):
    with release_process(release, tmp_path) as process:
        assert_journal_rebuilds(process, "STREAMS_" + release.replace(".", "_"))


def assert_journal_rebuilds(redis, family):
    effects, expected = journalled_run(family)
    with redis.connect() as client:
        client("FLUSHALL")
        replies = [(effect, client(effect)) for effect in effects]
        # A repeated message is journalled as IDMP with an id, which Redis takes only as a replica.
        assert [
            each for each in replies if isinstance(each[1], Error) and b"IDMP" not in each[0]
        ] == []
        found = contents(client)
    for state in found, expected:
        state.get((0, b"once"), [{}])[-1].pop(b"iids-duplicates", None)
    assert found == expected
