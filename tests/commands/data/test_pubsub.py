"""Publishing and subscribing."""

from respstore.keyspace.journal import Feed
from respstore.resp.writer import encode_request
from tests.support.rig import WAITING


def test_subscribing_and_unsubscribing(same_as_redis):
    same_as_redis("""
        UNSUBSCRIBE
        PUNSUBSCRIBE never
        SUNSUBSCRIBE
        SUBSCRIBE a b a
        +
        +
        PSUBSCRIBE a*
        SSUBSCRIBE a
        GET k
        PUBSUB NUMSUB a z
        PUBSUB SHARDNUMSUB a b
        PUBSUB CHANNELS [a]
        PUBSUB SHARDCHANNELS
        PUBSUB NUMPAT
        PING
        PING message
        UNSUBSCRIBE b z
        +
        UNSUBSCRIBE
        PUNSUBSCRIBE
        GET k
        SUNSUBSCRIBE
        GET k
        PUBSUB CHANNELS a b
        SUBSCRIBE a
        RESET
        PUBLISH a x
        MULTI
        SSUBSCRIBE a
        SUBSCRIBE a
        EXEC
    """)


def test_a_message_reaches_channels_and_patterns_but_not_shards(rig):
    publisher, listener, shard = (rig.connect() for _ in range(3))
    listener("SUBSCRIBE news.it")
    listener("PSUBSCRIBE news.*")
    shard("SSUBSCRIBE news.it")
    assert publisher("PUBLISH news.it hi") == 2
    assert listener.read() == [b"message", b"news.it", b"hi"]
    assert listener.read() == [b"pmessage", b"news.*", b"news.it", b"hi"]
    assert publisher("SPUBLISH news.it ho") == 1
    assert [shard.read(), listener.read()] == [[b"smessage", b"news.it", b"ho"], WAITING]
    listener.disconnect()
    assert [publisher("PUBLISH news.it hi"), publisher("PUBSUB NUMPAT")] == [0, 0]


def test_a_message_to_oneself_follows_the_reply(rig):
    client = rig.connect()
    for request in ("HELLO 3", "SUBSCRIBE a", "MULTI", "PUBLISH a x", "PING"):
        client(request)
    assert client("EXEC") == [1, "PONG"]
    assert client.read_raw() == b">3\r\n$7\r\nmessage\r\n$1\r\na\r\n$1\r\nx\r\n"


def test_messages_reach_replicas_but_not_the_log(rig):
    log, replicas = Feed(for_replicas=False), Feed(for_replicas=True)
    rig.engine.keyspace.journal.connect_disk(log)
    rig.engine.keyspace.journal.connect_replicas(replicas)
    client = rig.connect()
    client("PUBLISH a one")
    client("SPUBLISH a two")
    assert log.take() == b""
    assert replicas.take().endswith(
        encode_request([b"PUBLISH", b"a", b"one"]) + encode_request([b"SPUBLISH", b"a", b"two"])
    )


def test_what_a_subscribed_connection_may_send(same_as_redis):
    """https://github.com/microsoft/garnet/issues/179"""
    same_as_redis(
        line
        for prefix in ("", "P", "S")
        for line in (
            f"{prefix}SUBSCRIBE alerts",
            "PING",
            "PING knock",
            "GET alerts",
            f"{prefix}UNSUBSCRIBE alerts",
            "PING",
        )
    )
