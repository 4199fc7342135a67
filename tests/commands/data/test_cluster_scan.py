from tests.support.rig import Rig


def scan_all(client, *options):
    cursor, found = b"0", []
    while True:
        cursor, keys = client("CLUSTERSCAN", cursor, "COUNT", 7, *options)
        found += keys
        if cursor == b"0":
            return sorted(found)


def test_it_reaches_every_key_or_those_of_one_slot():
    client = Rig(answer_as="valkey-9.1", cluster_enabled="yes").connect()
    keys = sorted(b"{%b}%d" % (tag, number) for tag in (b"a", b"b") for number in range(50))
    for key in keys:
        client("SET", key, 1)
    assert scan_all(client) == keys
    assert scan_all(client, "SLOT", client("CLUSTER KEYSLOT a")) == keys[:50]
    assert scan_all(client, "MATCH", "{b}*", "TYPE", "string") == keys[50:]
    assert client("CLUSTERSCAN 5") == "ERR Invalid cursor"


def test_it_needs_cluster_mode(same_as):
    same_as("valkey-9.1 8.6", "CLUSTERSCAN 0")
