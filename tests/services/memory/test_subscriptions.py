from tests.support.wire import Error


def test_subscriptions_count_toward_maxmemory_and_are_refused_past_it(rig):
    admin, listener = rig.connect(), rig.connect()
    admin("CONFIG SET maxmemory 1mb")
    replies = [listener("SUBSCRIBE", letter * 400_000) for letter in "abc"]
    assert [isinstance(reply, Error) for reply in replies] == [False, False, True]
    listener("UNSUBSCRIBE", "a" * 400_000)
    assert not isinstance(listener("PSUBSCRIBE", "c" * 400_000), Error)


def test_a_full_server_still_sends_invalidations(rig):
    client = rig.connect()
    client("CONFIG SET maxmemory 1")
    assert str(client("SUBSCRIBE news")).startswith("OOM")
    assert client("SUBSCRIBE __redis__:invalidate")[0] == b"subscribe"
