"""Replaying the journal of writes to collections and bitmaps rebuilds them."""

import random

import pytest

from respstore.keyspace.journal import Feed
from tests.support.rig import Rig, effects_in
from tests.support.wire import Error

WRITES = """
    RPUSH list{k} {n} {n} {m}
    LPOP list{k} {n}
    BRPOP list{k} list0 0.001
    BLMPOP 0.001 2 list{k} list1 LEFT COUNT 2
    BLMOVE list{k} list0 LEFT RIGHT 0.001
    BRPOPLPUSH list{k} list1 0.001
    SADD set{k} {n} {m} x{n} y{m}
    SPOP set{k}
    SPOP set{k} 3
    SMOVE set{k} set0 {n}
    SDIFFSTORE set{k} set0 set1
    SORT set{k} BY absent* ALPHA LIMIT 0 3 STORE list{k}
    HSET hash{k} {n} {m}
    HINCRBYFLOAT hash{k} {n} 0.1
    HPEXPIRE hash{k} {n} LT FIELDS 2 {n} {m}
    HPERSIST hash{k} FIELDS 1 {n}
    HGETEX hash{k} PX {n} FIELDS 1 {m}
    HGETEX hash{k} PERSIST FIELDS 1 {m}
    HGETDEL hash{k} FIELDS 2 {n} {m}
    HSETEX hash{k} FNX PX {n} FIELDS 1 {m} {n}
    HSETEX hash{k} EX 9 FIELDS 2 {m} {n} {n} {m}
    HSETEX hash{k} KEEPTTL FIELDS 1 {m} {n}
    SETBIT bits{k} 1{n}{m} 0
    BITFIELD bits{k} OVERFLOW FAIL INCRBY u2 #{n} {m}
    BITOP NOT bits{k} bits0
""".strip().splitlines()


def contents(client):
    found = []
    for k in range(2):
        fields = client(f"HKEYS hash{k}")
        found += [
            client(f"LRANGE list{k} 0 -1"),
            sorted(client(f"SMEMBERS set{k}")),
            client(f"HGETALL hash{k}"),
            fields and client("HPEXPIRETIME", f"hash{k}", "FIELDS", len(fields), *fields),
            client(f"GET bits{k}"),
        ]
    return found


@pytest.mark.parametrize("seed", range(5))
def test_the_journal_replays_to_the_same_state(rig, seed):
    rng, client, feed = random.Random(seed), rig.connect(), Feed(False)
    rig.engine.instance.keyspace.journal.connect_disk(feed)
    twin = Rig()
    # The twin is left behind, so it shows any deadline that was journalled as a TTL.
    rig.advance(60_000)
    reader, replayer = twin.connect(), twin.engine.replayer()
    for _ in range(400):
        request = rng.choice(WRITES).format(
            k=rng.randrange(2), n=rng.randrange(9), m=rng.randrange(9)
        )
        assert not isinstance(client(request), Error)
        rig.advance(2)
        client.received.clear()
        expected = contents(client)
        for effect in effects_in(feed):
            assert replayer.apply(effect) is None
        assert contents(reader) == expected, request
