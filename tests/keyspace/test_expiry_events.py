import pytest

from tests.support.rig import Rig


@pytest.mark.parametrize(
    ("release", "request_", "expected"),
    [
        ("8.6", "SET k new PXAT 1", "set expire expired"),
        ("8.8", "SET k new PXAT 1", "del"),
        ("8.8", "GETEX k PXAT 1", "del"),
        ("8.8", "PEXPIREAT k 1", "del"),
    ],
)
def test_a_deadline_in_the_past_is_announced_as_redis_announces_it(release, request_, expected):
    rig = Rig(answer_as=release, notify_keyspace_events="KA")
    client, listener = rig.connect(), rig.connect()
    client("SET k old")
    listener("SUBSCRIBE __keyspace@0__:k")
    client(request_)
    assert client("GET k") is None
    events = []
    while listener.received:
        events.append(listener.read()[2])
    assert events == expected.encode().split()
