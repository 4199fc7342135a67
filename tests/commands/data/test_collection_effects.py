"""What writes to lists, sets, hashes and bitmaps tell the journal and subscribers."""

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


@pytest.mark.parametrize(
    ("requests", "expected"),
    [
        ("RPUSH a x; LMOVE a b LEFT LEFT", "lpush:b lpop:a del:a"),
        ("RPUSH a x; RPOPLPUSH a a", "lpush:a rpop:a"),
        ("RPUSH a x; LTRIM a 1 0", "ltrim:a del:a"),
        ("RPUSH a x; LREM a 0 y", ""),
        ("RPUSH a 1; SORT a STORE b", "sortstore:b"),
        ("SADD a x; SADD a x", ""),
        ("SADD a x; SMOVE a b x", "srem:a del:a sadd:b"),
        ("SADD a x; SPOP a 5", "spop:a del:a"),
        ("SADD a x; SINTERSTORE a b", "del:a"),
        ("HSETEX a EX 5 FIELDS 1 f v", "hset:a hexpire:a"),
        ("HSETEX a EX 0 FIELDS 1 f v", "hset:a hdel:a del:a"),
        ("HSET a f v; HGETEX a PERSIST FIELDS 1 f", ""),
        ("HSET a f v; HEXPIRE a 0 FIELDS 1 f", "hdel:a del:a"),
        ("SETBIT a 1 0; SETBIT a 2 0", ""),
        ("SETBIT a 1 0; SETBIT a 8 0", "setbit:a"),
        ("BITFIELD a OVERFLOW FAIL SET u1 0 2", ""),
        ("SET a x; BITOP NOT b a", "set:b"),
    ],
)
def test_events_of_the_last_request(requests, expected):
    rig = Rig(notify_keyspace_events="EA")
    client, listener = rig.connect(), rig.connect()
    *preparation, last = requests.split("; ")
    for request in preparation:
        client(request)
    listener("PSUBSCRIBE *")
    client(last)
    events = []
    while listener.received:
        _, _, channel, key = listener.read()
        events.append(channel.partition(b":")[2] + b":" + key)
    assert events == expected.encode().split()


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
