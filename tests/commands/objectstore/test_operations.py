"""Defining stores, and the seven operations with their error codes."""

import pytest

pytestmark = pytest.mark.usefixtures("store")

DATA_COMMANDS = [
    "OS.STORE {store} {key} v",
    "OS.RETRIEVE {store} {key}",
    "OS.CONTAINS {store} {key}",
    "OS.REMOVE {store} {key}",
    "OS.ADVANCE {store} {key} 1",
    "OS.CACHEGET {store} {key}",
    "OS.CACHEPUT {store} {key} 1 v",
    "OS.LOCK {store} {key}",
    "OS.CLEAR {store}",
    "OS.RETRIEVEALL {store}",
    "OS.RETRIEVEALLKEYS {store}",
    "OS.LOCKSTORE {store}",
]
KEY_COMMANDS = [command for command in DATA_COMMANDS if "{key}" in command]


def test_the_seven_operations(play):
    play("""
        OS.STORE s k v                  OK
        os.store s k w                  OK
        OS.STORE s k x failifpresent    -OS:KEY_ALREADY_EXISTS
        OS.RETRIEVE s k DEFAULT d       w
        OS.RETRIEVE s no                -OS:KEY_NOT_FOUND
        OS.RETRIEVE s no DEFAULT d      d
        OS.RETRIEVE s no ORNIL          None
        OS.CONTAINS s no                False
        OS.CONTAINS s k                 True
        OS.CONTAINS default k           False
        OS.RETRIEVEALL s                {'k': 'w'}
        OS.RETRIEVEALLKEYS s            ['k']
        OS.REMOVE s k                   OK
        OS.REMOVE s k                   -OS:KEY_NOT_FOUND
        OS.STORE s k v FAILIFPRESENT    OK
        OS.CLEAR s                      OK
        OS.RETRIEVEALL s                {}
    """)


def test_resp2_replies(play):
    play("""
        HELLO 2                 ...
        OS.STORE s k v          OK
        OS.CONTAINS s k         1
        OS.RETRIEVEALL s        ['k', 'v']
        OS.RETRIEVE s no ORNIL  None
    """)


def test_store_checks_the_value_then_the_key_then_presence(play):
    play("""
        OS.STORE s k v                               OK
        OS.STORE s k                                 -OS:NULL_VALUE
        OS.STORE s "" x NULL FAILIFPRESENT           -OS:NULL_VALUE
        OS.STORE s k x FAILIFPRESENT NULL            -OS:NULL_VALUE
        OS.STORE s "" x SKIPNULL NULL                None
        OS.STORE s k x NULL SKIPNULL FAILIFPRESENT   None
        OS.STORE s "" x FAILIFPRESENT SKIPNULL       -OS:INVALID_KEY
        OS.RETRIEVE s k                              v
        OS.STORE s k NULL                            OK
        OS.RETRIEVE s k                              NULL
    """)


@pytest.mark.parametrize("key", ['""', '" "', r'"\x00\t\r\n \x1f"'])
def test_blank_keys_are_invalid(cli, key):
    for command in [*KEY_COMMANDS, "OS.RETRIEVE {store} {key} DEFAULT d"]:
        assert cli(command.format(store="s", key=key)) == "-OS:INVALID_KEY", command


def test_keys_are_never_trimmed_and_an_empty_value_is_a_value(play):
    play("""
        OS.STORE s " k" ""             OK
        OS.CONTAINS s k                False
        OS.RETRIEVE s " k" DEFAULT d   ''
    """)


def test_an_unknown_store_is_not_available(cli):
    for command in [*DATA_COMMANDS, "OS.INFO S", "OS.USE S", "OS.DROP S", "OS.ALTER S alias a"]:
        assert cli(command.format(store="S", key="k")) == "-OS:STORE_NOT_AVAILABLE", command


@pytest.mark.parametrize(
    "command",
    [
        "OS.STORE s k v PX 0",
        "OS.STORE s k v PX x",
        "OS.STORE s k v PX 9223372036854775807",
        "OS.STORE s k v PX",
        "OS.STORE s k v OTHER",
        "OS.RETRIEVE s k DEFAULT",
        "OS.RETRIEVE s k DEFAULT d ORNIL",
        "OS.CONTAINS s k OTHER",
        "OS.CLEAR s PREFIX",
        "OS.LOCK s k LEASE 0",
        "OS.LOCK s k WAIT -1",
        "OS.ADVANCE s k 1 OTHER",
    ],
)
def test_bad_options_change_nothing(cli, command):
    assert cli(command) == "-ERR"
    assert cli("OS.INFO s").items() >= {"entries": 0, "locks": 0}.items()


def test_other_types(play):
    play("""
        OS.USE s                          OK
        RPUSH list a                      1
        OS.RETRIEVE s list                -WRONGTYPE
        OS.ADVANCE s list 1               -WRONGTYPE
        OS.CACHEGET s list                -WRONGTYPE
        OS.CONTAINS s list                True
        OS.RETRIEVEALL s                  {}
        OS.RETRIEVEALLKEYS s              ['list']
        OS.STORE s list v FAILIFPRESENT   -OS:KEY_ALREADY_EXISTS
        OS.STORE s list v                 OK
        GET list                          v
    """)


def test_define_alter_and_drop(play, cli):
    play("""
        OS.DEFINE t Entry-TTL 1 entry-ttl-unit MINUTES   t
        OS.STORE t k v                                   OK
        OS.DEFINE t entry-ttl 60 persistent yes          t
        OS.DEFINE t entry-ttl 61                         -OS:STORE_EXISTS
        OS.DEFINE t                                      -OS:STORE_EXISTS
        OS.DEFINE default max-entries 1                  -OS:STORE_EXISTS
        OS.ALTER t max-entries -1                        -ERR
        OS.ALTER t entry-ttl none max-entries 5          OK
        OS.DEFINE t max-entries 5                        t
        OS.RETRIEVE t k                                  v
        OS.ALTER default max-entries 1                   -ERR
        OS.DROP default                                  -ERR
    """)
    assert sorted(cli("OS.LIST")) == ["default", "s", "t"]
    play("""
        OS.DROP t          OK
        OS.RETRIEVE t k    -OS:STORE_NOT_AVAILABLE
        OS.DEFINE t        t
        OS.CONTAINS t k    False
    """)


@pytest.mark.parametrize(
    "fields",
    [
        "entry-ttl -1",
        "max-entries -1",
        "max-value-size -1",
        "entry-ttl 1.5",
        "entry-ttl-unit weeks",
        "persistent maybe",
        "colour red",
        "max-entries",
        "mode v2 max-entries 5",
        "db 0",
        "db 99999",
    ],
)
def test_a_bad_definition_defines_nothing(cli, fields):
    assert cli(f"OS.DEFINE t {fields}") == "-ERR"
    assert "t" not in cli("OS.LIST")


def test_info_counts(server, play, cli):
    play("""
        OS.DEFINE t max-entries 2   t
        OS.STORE t a 1              OK
        OS.STORE t b 1              OK
        OS.STORE t c 1 PX 5         OK
        OS.RETRIEVE t b             '1'
        OS.RETRIEVE t a ORNIL       None
        OS.RETRIEVE t a             -OS:KEY_NOT_FOUND
        OS.LOCK t x                 $lock
        advance 1000
    """)
    counts = {"entries": 1, "hits": 1, "misses": 2, "expired": 1, "evicted": 1, "locks": 1}
    assert cli("OS.INFO t").items() >= (counts | {"max-entries": 2, "durable": False}).items()


def test_private_stores(cli, connect):
    first, second = cli("OS.DEFINE * persistent no"), cli("OS.DEFINE * persistent no")
    assert len({first, second, "*"}) == 3
    assert cli("OS.DEFINE *") == "-ERR"
    name = cli("OS.DEFINE * alias Mine")
    assert cli("OS.DEFINE * alias Mine") == name
    assert cli("OS.DEFINE * alias Mine max-entries 1") == "-OS:STORE_EXISTS"
    assert "Mine" in cli("OS.LIST") and name not in cli("OS.LIST")
    cli("ACL SETUSER app on nopass ~* +@all -@admin")
    app = connect()
    assert app("AUTH app x") == "OK"
    assert sorted(app("OS.LIST")) == ["default", "s"]


def test_access_rules(play):
    play("""
        OS.DEFINE t db 3                                        t
        ACL SETUSER app on nopass ~a* +@all -@admin store:s*    OK
        AUTH app x                                              OK
        OS.STORE s a1 v                                         OK
        OS.STORE s b1 v                                         -NOPERM
        OS.LOCK s b1                                            -NOPERM
        OS.RETRIEVEALL s                                        -NOPERM
        OS.RETRIEVEALLKEYS s                                    -NOPERM
        OS.LOCKSTORE s                                          -NOPERM
        OS.ALTER s max-entries 1                                -NOPERM
        OS.DROP s                                               -NOPERM
        OS.DEFINE s2 db 4                                       -NOPERM
        OS.DEFINE s2                                            s2
        OS.STORE t a1 v                                         -NOPERM
        OS.USE t                                                -NOPERM
        SELECT 3                                                -NOPERM
    """)


def test_in_a_transaction_and_a_script(play):
    play("""
        MULTI                   OK
        OS.DEFINE t             QUEUED
        OS.STORE t k v          QUEUED
        OS.REMOVE t no          QUEUED
        OS.RETRIEVE t k         QUEUED
        EXEC                    ['t', 'OK', '-OS:KEY_NOT_FOUND', 'v']
        EVAL "return redis.call('OS.RETRIEVE', 't', KEYS[1])" 1 k       v
        EVAL "return redis.call('OS.RETRIEVE', 't', KEYS[1])" 1 no      -OS:KEY_NOT_FOUND
        EVAL "return redis.call('OS.ADVANCE', 't', KEYS[1], 5)" 1 n     '5'
        EVAL_RO "return redis.call('OS.STORE', 't', KEYS[1], 5)" 1 n    -ERR
        EXISTS k n              0
    """)


@pytest.mark.parametrize(
    "write",
    ["OS.STORE s k 2", "OS.REMOVE s k", "OS.CLEAR s", "OS.CLEAR s PREFIX k", "OS.ADVANCE s k 2"],
)
def test_writes_fire_watch_and_tracking(play, connect, write):
    tracker = connect()
    play("""
        OS.STORE s k 1   OK
        OS.USE s         OK
        WATCH k          OK
    """)
    assert (tracker("CLIENT TRACKING ON"), tracker("OS.RETRIEVE s k")) == ("OK", "1")
    connect()(write)
    play("""
        MULTI   OK
        EXEC    None
    """)
    assert tracker.read() in (["invalidate", ["k"]], ["invalidate", None])


def test_notifications(play, connect):
    listener = connect()
    listener("PSUBSCRIBE __keyevent@3__:*")
    play("""
        CONFIG SET notify-keyspace-events EA     OK
        OS.DEFINE t db 3 max-entries 1           t
        OS.STORE t a 1                           OK
        OS.STORE t b 1                           OK
        OS.REMOVE t b                            OK
    """)
    events = [" ".join(listener.read()[2:]).partition(":")[2] for _ in range(4)]
    assert events == ["set a", "set b", "evicted a", "del b"]


@pytest.mark.parametrize(
    ("order", "earlier", "later", "bad"),
    [
        ("", "9", "10", "ten"),
        ("NUMBER", "0.1", "0.10000000000000000000000000000000001", "nan"),
        ("NUMBER", "-1E+3", "1e-07", "inf"),
        ("number", "9007199254740992", "9007199254740993", "1_000"),
        ("TIME", "2026-03-01T13:30:00+02:00", "2026-03-01T12:00:00", "yesterday"),
        ("TIME", "2026-03-01", "2026-03-01T00:00:00.5Z", "2026-02-30"),
        ("TIME", "2026-03-01T00:00:00.000000001Z", "2026-03-01T00:00:00.000000002Z", '""'),
        ("TIME", "0001-01-01T00:00:00+01:00", "9999-12-31T23:59:59-01:00", "12"),
        ("TEXT", "10", "9", None),
    ],
)
def test_advance(cli, order, earlier, later, bad):
    replies = [cli(f"OS.ADVANCE s k {value} {order}") for value in (earlier, later, earlier)]
    assert replies == [earlier, later, later]
    if bad is not None:
        assert cli(f"OS.ADVANCE s new {bad} {order}") == "-ERR"
        assert cli(f"OS.STORE s k {bad}") == "OK"
        assert cli(f"OS.ADVANCE s k {later} {order}") == "-ERR"
