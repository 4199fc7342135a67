"""What a node concludes from the Sentinels' replies, whatever they are."""

import asyncio
import contextlib
import random

import pytest

from respstore.server.cluster.peer import Peer, PeerError
from respstore.services.cluster.sentinel_reports import Report, lease_end_ms, newest

ME = ("10.0.0.1", 6379)


def replies(watched="10.0.0.1", named=None, flags="master", epoch=0, silent_ms=0):
    master = f"ip {watched} port 6379 flags {flags} config-epoch {epoch}"
    master += f" down-after-milliseconds 5000 last-ok-ping-reply {silent_ms}"
    replica = b"ip 10.0.0.2 port 6379 flags slave".split()
    return [master.encode().split(), [(named or watched).encode(), b"6379"], [replica]]


def report(asked_ms=1000, **facts):
    return Report(*replies(**facts), asked_ms)


@pytest.mark.parametrize(
    ("reports", "end_ms"),
    [
        ([report()], 0),
        ([report(), report(2000), report(3000)], 7000),
        ([report(), report(silent_ms=900)], 5100),
        ([report(), report(silent_ms=4900)], 1100),
        ([report(), report(), report(flags="s_down,master")], 6000),
        ([report(), report(flags="s_down,master"), report(flags="s_down,master")], 0),
        ([report(), report(), report(flags="master,failover_in_progress")], 0),
        ([report(), report(), report(watched="10.0.0.2", epoch=1)], 0),
        ([report(epoch=2), report(epoch=2), report(watched="10.0.0.2", epoch=1)], 6000),
    ],
)
def test_a_lease_needs_a_majority_and_no_failover(reports, end_ms):
    assert lease_end_ms(reports, ME, 3) == end_ms


def test_the_leader_of_a_failover_vouches_for_the_replica_that_it_promoted():
    flags = "s_down,o_down,master,failover_in_progress"
    reports = [report(named="10.0.0.2", flags=flags, epoch=1), report(watched="10.0.0.2", epoch=1)]
    primary, replicas = newest([report(), *reports])
    assert (primary.host, primary.is_up, replicas) == ("10.0.0.2", True, [])
    assert lease_end_ms(reports, primary.address, 3) == 6000


def test_garbled_replies_raise_only_what_the_links_expect():
    def encoded(reply):
        if isinstance(reply, list):
            return b"*%d\r\n" % len(reply) + b"".join(map(encoded, reply))
        return b"$%d\r\n%s\r\n" % (len(reply), reply)

    async def read(data):
        reader = asyncio.StreamReader()
        reader.feed_data(data)
        reader.feed_eof()
        peer = Peer(reader, None)
        return Report(*[await peer.read() for _ in range(3)], 0)

    async def garble():
        whole = b"".join(map(encoded, replies()))
        assert (await read(whole)).primary.address == ME
        chance = random.Random(1)
        pieces = [b"", b" ", b"\n", b"-1", b"9" * 30, b"*1\r\n", b":1\r\n", b"-ERR\r\n", b"\xff"]
        for _ in range(3000):
            at = chance.randrange(len(whole))
            data = whole[:at] + chance.choice(pieces) + whole[at + chance.randrange(3) :]
            with contextlib.suppress(PeerError, ValueError):
                assert len((await read(data)).primary.host.split()) == 1

    asyncio.run(garble())
