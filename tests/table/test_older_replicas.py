"""Effects use only what the replica's release has. Redis skips, in silence, one that it refuses."""

import pytest

from respstore.core.spec.flags import WRITE
from respstore.keyspace.journal import Feed
from tests.fuzz.generator import Generator, commands_of
from tests.fuzz.vocabulary import STARTING_DATA
from tests.support.rig import WAITING, Rig, effects_in
from tests.support.wire import words_of

# The manual lists these as needing a later replica.
LATER_DATA = {b"XNACK", b"XCFGSET", b"XIDMPRECORD", b"XDELEX", b"ACKED", b"IDMP"}


class Pair:
    """The follower is sent the effects as a client, so that its release limits them."""

    def __init__(self, release, followers_release):
        self.rig = Rig(answer_as=release)
        self.feed = Feed(True)
        self.rig.engine.instance.keyspace.journal.connect_replicas(self.feed)
        self.leader = self.rig.connect()
        self.follower = Rig(answer_as=followers_release).connect()

    def run(self, request):
        """Gives the effects that the follower refused."""
        if self.leader(*request) is WAITING:
            self.leader.disconnect()
            self.leader = self.rig.connect()
        effects = [each for each in effects_in(self.feed) if each[0] not in (b"MULTI", b"EXEC")]
        return [each for each in effects if str(self.follower(*each)).startswith("ERR")]


@pytest.mark.parametrize(
    ("release", "followers_release"),
    [("8.10", "8.0"), ("valkey-9.1", "8.0"), *((each, each) for each in ("6.2", "7.0", "7.4"))],
)
def test_an_older_release_accepts_the_effects_of_random_writes(release, followers_release):
    writes = [
        each
        for each in commands_of(release)
        if each.flags & WRITE and each.group not in ("array", "generic", "search")
    ]
    for seed in range(3):
        pair = Pair(release, followers_release)
        for request in STARTING_DATA:
            pair.run(request)
        generator = Generator(seed, writes, oddness=0)
        for request in map(generator.request, writes * 3):
            refused = pair.run(request)
            assert [each for each in refused if not set(each) & LATER_DATA] == [], request


@pytest.mark.parametrize(
    ("release", "followers_release", "request_text"),
    [
        ("8.10", "8.0", "ZUNIONSTORE out 2 many places WEIGHTS 0.1 inf AGGREGATE COUNT"),
        ("8.10", "8.0", "ZINTERSTORE many 1 many AGGREGATE COUNT AGGREGATE MAX"),
        ("8.10", "8.0", "ZINTERSTORE out 2 many places AGGREGATE COUNT"),
        ("valkey-9.1", "8.0", "GEOSEARCHSTORE out places BYPOLYGON 3 0 0 0 9 9 0 STOREDIST"),
        ("7.4", "7.4", "HINCRBYFLOAT hash field 0.5"),
    ],
)
def test_an_older_release_comes_to_the_same_data(release, followers_release, request_text):
    pair = Pair(release, followers_release)
    for request in (
        "ZADD many " + " ".join(f"{number} m{number}" for number in range(1500)),
        "GEOADD places 1 1 near 50 50 far",
        "SET out old EX 100",
        "HSET hash field 1",
        "HPEXPIREAT hash 4102444800000 FIELDS 1 field",
        request_text,
    ):
        assert pair.run(words_of(request)) == []
    for read in (
        "ZRANGE out 0 -1 WITHSCORES",
        "ZRANGE many 0 -1 WITHSCORES",
        "HGETALL hash",
        "HPEXPIRETIME hash FIELDS 1 field",
    ):
        assert pair.follower(read) == pair.leader(read)
