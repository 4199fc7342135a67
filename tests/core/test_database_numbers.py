"""A database number that passes from one store to another while clients use it."""

import pytest

from respstore.config import ConfigError
from respstore.keyspace.journal import Feed
from tests.support.rig import WAITING, Rig, clients_of, restarted


def test_a_blocked_client_follows_its_database_number_when_the_store_gives_it_up():
    first, second, admin = clients_of(Rig(store=["s db 1"]), 3)
    assert first("BLPOP queue 0") is WAITING
    assert second("BLPOP queue 0") is WAITING
    admin("OS.ALTER s db none")
    admin("RPUSH queue a b")
    assert (first.read(), second.read()) == ([b"queue", b"a"], [b"queue", b"b"])


def test_a_wait_for_a_lock_ends_when_the_number_no_longer_means_that_store():
    holder, reader = clients_of(Rig(store=["s db 1"]), 2)
    holder("OS.LOCK s key")
    assert reader("GET key") is WAITING
    holder("OS.ALTER s db none")
    assert reader.read() is None


def test_a_watch_breaks_when_the_number_no_longer_means_that_store():
    client, admin = clients_of(Rig(store=["s db 1"]), 2)
    client("SET balance 5")
    client("WATCH balance")
    admin("OS.ALTER s db none")
    client("MULTI")
    client("SET balance 6")
    assert client("EXEC") is None


@pytest.mark.parametrize("stores", [["a db 2", "b db 1"], ["a db 2", "b"], ["c db 2", "b db 3"]])
def test_the_config_file_may_pass_a_number_from_one_store_to_another(rig, stores):
    client = rig.connect()
    log = Feed(False)
    rig.engine.keyspace.journal.connect_disk(log)
    for request in ("OS.DEFINE a db 1", "OS.DEFINE b db 2", "OS.STORE b key kept"):
        client(request)
    keyspace = restarted(log, stores).engine.keyspace
    assert keyspace.database(2).name == stores[0][:1].encode()
    table = keyspace.store(b"b").data
    assert (table.keys(), table[b"key"]) == ([b"key"], b"kept")


def test_the_config_file_may_not_bind_a_number_twice():
    with pytest.raises(ConfigError, match="db 1 is already bound"):
        Rig(store=["a db 1", "b db 1"])
