"""DEBUG and its subcommands."""

from tests.support.rig import Rig
from tests.support.wire import info


def test_debug_is_for_local_clients_if_so_configured():
    client = Rig(enable_debug_command="local").connect()
    client.session.address = "192.0.2.1:5000"
    assert "not allowed" in client("DEBUG HELP")
    client.session.address = "127.0.0.1:5000"
    assert "SLEEP seconds" in client("DEBUG HELP")
    assert "unknown subcommand" in client("DEBUG SEGFAULT")


def test_a_digest_survives_a_reload_and_sees_each_change(debugged):
    client = debugged.connect()
    digests = [client("DEBUG DIGEST")]
    assert digests == ["0" * 40]
    for request in (
        "DEBUG POPULATE 3",
        "EXPIRE key:0 100",
        "MOVE key:1 1",
        "RPUSH l a b",
        "SADD s b a",
        "HSET h f v",
        "HEXPIRE h 100 FIELDS 1 f",
        "ZADD z 1.5 m",
        "XADD x 1-1 f v",
        "OS.STORE cache k v",
    ):
        client("OS.DEFINE cache persistent no")
        client(request)
        digests.append(client("DEBUG DIGEST"))
        assert client("DEBUG RELOAD") == "OK"
        assert client("DEBUG DIGEST") == digests[-1]
    assert len(set(digests)) == len(digests)
    client("SADD t a b")
    first, second, missing = client("DEBUG DIGEST-VALUE s t nope")
    assert first == second != missing


def test_active_expiry_can_be_turned_off(debugged):
    client = debugged.connect()
    client("DEBUG SET-ACTIVE-EXPIRE 0")
    client("SET k 12 PX 1")
    assert "encoding:int serializedlength:2 " in client("DEBUG OBJECT k")
    debugged.advance(1000)
    assert info(client)["db0"].startswith("keys=1,")
    client("DEBUG SET-ACTIVE-EXPIRE 1")
    debugged.advance(100)
    assert "db0" not in info(client)
