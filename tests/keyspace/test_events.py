"""The keyspace events that writes to collections and bitmaps send."""

import pytest

from tests.support.rig import Rig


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
