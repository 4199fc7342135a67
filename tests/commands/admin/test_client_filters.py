"""What later releases added to CLIENT: Valkey's filters and redirects, and each client's totals."""

import re

import pytest

from tests.support.rig import Rig


def field(line, name):
    return re.search(rf"\b{name}=(\S*)", line.decode())[1]


@pytest.fixture
def valkey():
    return Rig(answer_as="valkey-9.1")


def test_bad_filters_get_each_releases_error(same_as):
    same_as(
        "8.6 valkey-8.1 valkey-9.1",
        """
        CLIENT LIST USER nobody
        CLIENT LIST ID x
        CLIENT LIST ID 999998 999999
        CLIENT KILL ID 999998 999999
        CLIENT KILL ID 0
        CLIENT KILL NAME nobody
        CLIENT KILL NOT-TYPE other
        CLIENT KILL NOT-IDLE 1
        CLIENT KILL IDLE 0
        CLIENT KILL IDLE x
        CLIENT KILL DB 16
        CLIENT KILL NOT-DB x
        CLIENT KILL FLAGS Q
        CLIENT KILL NOT-CAPA q
        CLIENT LIST MAXAGE 1000 SKIPME maybe
        CLIENT LIST MAXAGE 1000 SKIPME yes
        ? CLIENT CAPA redirect other
        ? CLIENT IMPORT-SOURCE ON
        """,
    )


@pytest.mark.parametrize(
    ("filters", "names"),
    [
        ("NAME ann", "ann"),
        ("NOT-NAME ann", "bob me"),
        ("NOT-NAME ann SKIPME yes", "bob"),
        ("DB 1", "bob"),
        ("FLAGS xT", "bob"),
        ("FLAGS xP", ""),
        ("FLAGS N NOT-CAPA r", "me"),
        ("LIB-NAME mine", "ann"),
        ("NOT-LIB-VER 2 NOT-ID 3", "bob"),
        ("ID 2 3 ID 1 USER default", "ann bob me"),
        ("IDLE 1", ""),
    ],
)
def test_filters_choose_the_clients_to_list_and_to_kill(valkey, filters, names):
    ann, bob, me = (valkey.connect() for _ in range(3))
    for request in ("SETNAME ann", "SETINFO LIB-NAME mine", "SETINFO LIB-VER 2", "CAPA redirect"):
        ann(f"CLIENT {request}")
    for request in ("CLIENT SETNAME bob", "SELECT 1", "CLIENT NO-TOUCH ON", "MULTI"):
        bob(request)
    me("CLIENT SETNAME me")
    lines = me(f"CLIENT LIST {filters}").splitlines()
    assert [field(line, "name") for line in lines] == names.split()
    assert me(f"CLIENT KILL {filters}") == len(set(names.split()) - {"me"})


def test_a_replica_redirects_only_the_clients_that_asked(valkey):
    asking, other = valkey.connect(), valkey.connect()
    asking("CLIENT CAPA redirect")
    assert asking("SET k v") == "OK"
    valkey.engine.instance.config.replicaof = ("primary.invalid", 7000)
    assert asking("GET k") == asking("DEL k") == "REDIRECT primary.invalid:7000"
    assert (asking("PING"), other("GET k")) == ("PONG", b"v")
    asking("READONLY")
    assert (asking("GET k"), asking("DEL k")) == (b"v", "REDIRECT primary.invalid:7000")


def test_a_clients_totals_count_its_bytes_and_commands(rig):
    client, observer = rig.connect(), rig.connect()
    client("PING")
    client("EVAL", "return redis.call('PING')", 0)
    line = observer("CLIENT LIST").splitlines()[0]
    totals = [field(line, f"tot-{name}") for name in ("net-in", "net-out", "cmds")]
    assert totals == [str(14 + 53), str(7 + 7), "3"]
