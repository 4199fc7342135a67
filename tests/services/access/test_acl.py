"""Passwords, users and their rules."""

import codecs
import random

import pytest
import redis

from respstore.config import ConfigError
from tests.support.processes import ServerProcess
from tests.support.rig import WAITING, Rig

NO_KEY = "NOPERM No permissions to access a key"
NO_STORE = "NOPERM No permissions to access a store"


def logged_in(rig, rules):
    assert rig.connect()(f"ACL SETUSER app reset on >pw {rules}") == "OK"
    client = rig.connect()
    assert client("AUTH app pw") == "OK"
    return client


@pytest.fixture
def shop():
    return Rig(store=["mine db 1", "theirs db 2"], notify_keyspace_events="KEA")


def test_rules_and_their_errors(same_as_redis):
    rules = [
        "",
        "on >a >b >a <b",
        "<absent",
        "#abc",
        "!" + "0" * 64,
        "nopass skip-sanitize-payload",
        "+get|x +config|get -config|set +select|0",
        "-select +config",
        "+@read -GET +@READ -@string +get",
        "+@ALL -client|id",
        "%R~a %W~a %rw~b %W~c %r~d &a &a &b",
        "allkeys ~a",
        "allchannels &a",
        "~* &*",
        'reset (+get ~a) "(+set %W~b &c)" () ( +del )',
        "clearselectors",
        *"+nope +@nope + +@ +config|nope +config|get|x +nope|x +get| -select|0".split(),
        *'% %~a %X~a %RR~a nope (+get (on) (+nope) ((+get)) +get) ""'.split(),
        '"~a b"',
        '"&a b"',
    ]
    steps = [step for rule in rules for step in (f"ACL SETUSER u {rule}", "ACL GETUSER u")]
    same_as_redis([*steps, "ACL LIST", "ACL USERS", "ACL DELUSER u default", "ACL DELUSER u v"])


def test_subcommands(same_as_redis):
    same_as_redis("""
        ACL WHOAMI
        ACL GETUSER nobody
        ACL SETUSER "a b"
        ACL CAT nope
        acl cat a b
        ~ ACL CAT TRANSACTION
        ACL GENPASS 0
        ACL GENPASS 4097
        ACL GENPASS x
        ? ACL GENPASS
        ACL LOG x
        ACL LOG -1
        ACL LOG RESET
        ACL LOG
        ACL SAVE
        ACL LOAD
    """)


def test_what_a_user_may_run(same_as_redis):
    requests = """GET r1; GET w1; SET w1 v; SET w1 v GET; SET r1 v; EXISTS w1; EXISTS x; STRLEN w1;
        MGET r1 x y; COPY r1 w1; COPY w1 r1; DEL x; DEL other; LPUSH w1 v; LPOP w1; SELECT 0;
        SELECT 1; PUBLISH c1 m; PUBLISH x m; SPUBLISH x m; SUBSCRIBE c1 x; PSUBSCRIBE c*;
        PSUBSCRIBE c1*; UNSUBSCRIBE x; CONFIG GET x; CONFIG; CONFIG nope; GET; nope; AUTH x;
        EVAL s 1 r1; EVAL_RO s 1 r1; BITFIELD r1 GET u8 0; BITFIELD r1 SET u8 0 1;
        SORT r1 STORE w1; SORT r1 STORE r2; KEYS *"""
    same_as_redis(
        [
            "ACL SETUSER u +@all -@admin -select +select|0 %R~r* %W~w* &c* (+del ~other)",
            *[f"ACL DRYRUN u {request.strip()}" for request in requests.split(";")],
            "ACL DRYRUN nobody GET k",
            "ACL DELUSER u",
        ]
    )


def test_rules_hold_in_transactions_and_scripts(same_as_redis):
    same_as_redis("""
        ACL SETUSER u reset on >pw +@all -del ~a* &c*
        AUTH u wrong
        AUTH u pw
        GET b
        DEL a
        PUBLISH b m
        SORT a BY a*
        EVAL "return redis.pcall('del','a')" 0
        EVAL "return redis.call('get','b')" 0
        EVAL "return redis.acl_check_cmd('get','b')" 0
        MULTI
        GET b
        EXEC
        MULTI
        ACL SETUSER u resetkeys resetchannels -ping
        GET a
        PUBLISH c m
        PING
        EXEC
        ACL DELUSER u
    """)


def test_a_password_is_needed_and_costs_no_gate():
    rig = Rig(requirepass="pw")
    client = rig.connect()
    assert client("GET k") == "NOAUTH Authentication required."
    assert client("HELLO 3").startswith("NOAUTH HELLO must")
    assert client("AUTH other").startswith("WRONGPASS")
    assert client("HELLO 3 AUTH default pw")[b"proto"] == 3
    assert not rig.engine.instance.gates
    client("CONFIG SET requirepass new")
    assert client("PING") == "PONG"
    client("RESET")
    assert client("AUTH pw").startswith("WRONGPASS")
    assert client("AUTH new") == "OK"
    waiting = rig.connect()
    client('CONFIG SET requirepass ""')
    assert waiting("PING") == "PONG"


def test_a_blocked_command_is_checked_again(rig):
    worker, admin = logged_in(rig, "+@all ~jobs"), rig.connect()
    assert worker("BLPOP jobs 0") is WAITING
    admin("ACL SETUSER app resetkeys")
    admin("RPUSH jobs one")
    assert [worker.read(), admin("LLEN jobs")] == [NO_KEY, 1]


def test_connections_that_lose_their_rights_are_closed(rig):
    listener, admin, idle = logged_in(rig, "+@all &a &b"), rig.connect(), rig.connect()
    idle("AUTH app pw")
    listener("SUBSCRIBE a")
    admin("ACL SETUSER app resetchannels &a")
    assert not listener.closed
    admin("ACL SETUSER app resetchannels &b")
    assert listener.closed and not idle.closed
    admin("ACL DELUSER app")
    assert idle.closed and not rig.engine.instance.gates


def test_a_user_that_deletes_itself_can_do_no_more(rig):
    client = logged_in(rig, "+@all ~a")
    for request in ("MULTI", "ACL DELUSER app", "EVAL \"redis.call('set','b',1)\" 0"):
        client(request)
    assert client("EXEC")[1].startswith("NOPERM")
    assert client.closed and rig.connect()("EXISTS b") == 0


def test_the_log_groups_repeats_and_is_bounded():
    rig = Rig(acllog_max_len=2)
    client, admin = logged_in(rig, "+get ~a"), rig.connect()
    admin("HELLO 3")
    for request in ("GET dropped", "GET b", "AUTH app s3cret", "GET b"):
        client(request)
    entries = admin("ACL LOG")
    assert [(each[b"count"], each[b"reason"], each[b"object"]) for each in entries] == [
        (2, b"key", b"b"),
        (1, b"auth", b"AUTH"),
    ]
    assert "s3cret" not in repr(entries)
    assert b"acl_access_denied_key:3\r\n" in admin("INFO stats")


@pytest.mark.parametrize(
    "request_",
    [
        *"OS.RETRIEVE theirs k; OS.STORE theirs k v; OS.INFO theirs; OS.LOCK theirs k".split("; "),
        *"OS.CLEAR theirs; OS.DROP theirs; OS.USE theirs; OS.CACHEGET theirs k".split("; "),
        *"OS.RETRIEVE absent k; OS.RETRIEVE default k; OS.DEFINE new; OS.DEFINE *".split("; "),
        *"SELECT 2; SELECT 3; MOVE k 2; MOVE k 0; COPY k k DB 2; FLUSHALL; SWAPDB 0 3".split("; "),
        *"OS.DEFINE * alias other; OS.ALTER mine db 5; MONITOR; SLOWLOG GET".split("; "),
    ],
)
def test_no_route_leads_to_another_store(shop, request_):
    client = logged_in(shop, "+@all ~* store:mine")
    assert [client("SELECT 1"), client("SET k v")] == ["OK", "OK"]
    assert client(request_) == NO_STORE
    assert client("EVAL", "return redis.call(unpack(ARGV))", 0, *request_.split()).startswith("ERR")


def test_every_data_command_is_refused_on_a_store_out_of_reach(shop):
    client = logged_in(shop, "+@all ~* &*")
    client("OS.USE theirs")
    admin = shop.connect()
    admin("ACL SETUSER app store:mine")
    names = {*admin("ACL CAT read"), *admin("ACL CAT write"), b"watch"}
    names -= {*admin("ACL CAT scripting"), b"os.list", b"os.locks", b"os.checkvalue"}
    assert len(names) > 100
    for name in names:
        top, *sub = name.split(b"|")
        command = shop.engine.instance.caller.find([top, *sub])
        padding = ["2"] * (abs(command.signature().arity) - 1 - len(sub))
        assert client([top, *sub, *padding]) == NO_STORE, name


def test_a_limited_user_can_work_in_its_own_stores(shop):
    client = logged_in(shop, "+@all ~* store:mine store:app_*")
    script = "return redis.call('OS.STORE', 'mine', KEYS[1], 'v')"
    assert client("EVAL", script, 1, "k") == "OK"
    for request in ("MULTI", "SELECT 1", "GET k", "SELECT 0", "GET k"):
        client(request)
    assert client("EXEC") == ["OK", b"v", "OK", NO_STORE]
    shop.connect()("OS.DEFINE * alias other")
    private = client("OS.DEFINE * alias app_notes")
    assert client("OS.STORE", private, "k", "v") == "OK"
    assert client("OS.LIST") == [b"mine", b"app_notes"]


def test_a_lock_cannot_be_kept_on_a_store_that_is_out_of_reach(shop):
    client = logged_in(shop, "+@all ~*")
    token = client("OS.LOCK theirs k")
    shop.connect()("ACL SETUSER app store:mine")
    assert [client("OS.EXTEND", token, 9000), client("OS.UNLOCK", token)] == [NO_STORE, "OK"]


def test_a_selector_has_its_own_stores_or_else_the_users(shop):
    client = logged_in(shop, "store:mine (+os.store ~*) (+os.contains ~* store:theirs)")
    assert [client("OS.STORE mine k v"), client("OS.STORE theirs k v")] == ["OK", NO_STORE]
    assert [client("OS.CONTAINS theirs k"), client("OS.CONTAINS mine k")] == [0, NO_STORE]


def test_notifications_and_invalidations_keep_to_the_users_stores(shop):
    client, writer = logged_in(shop, "+@all ~* &* store:mine"), shop.connect()
    for request in ("HELLO 3", "PSUBSCRIBE __keyspace*", "CLIENT TRACKING ON BCAST"):
        client(request)
    for request in ("OS.STORE theirs k v", "SET k v", "OS.CLEAR theirs"):
        writer(request)
    assert client.read() is WAITING
    writer("OS.STORE mine k v")
    assert client.read()[2] == b"__keyspace@1__:k"
    assert client.read() == [b"invalidate", [b"k"]]


def test_broadcast_tracking_names_only_keys_that_the_user_may_read(shop):
    client = logged_in(shop, "+@all ~pub:* %W~drop:* (+get ~extra:* store:mine)")
    writer = shop.connect()
    for request in ("HELLO 3", "CLIENT TRACKING ON BCAST"):
        client(request)
    writer("MSET secret:a 1 drop:a 1 extra:a 1")
    assert client.read() is WAITING
    writer("MSET secret:b 1 pub:b 1")
    assert client.read() == [b"invalidate", [b"pub:b"]]
    writer("OS.STORE mine extra:c 1")
    assert client.read() == [b"invalidate", [b"extra:c"]]


def test_store_commands_obey_key_patterns(shop):
    client = logged_in(shop, "+@objectstore -@admin ~a*")
    assert [client("OS.STORE mine a v"), client("OS.STORE mine b v")] == ["OK", NO_KEY]
    for name in ("OS.RETRIEVEALL", "OS.RETRIEVEALLKEYS", "OS.CLEAR", "OS.LOCKSTORE"):
        assert client(name, "mine") == NO_KEY
    assert client("OS.DROP mine").startswith("NOPERM User app has no permissions to run")
    assert client("OS.DEFINE bound db 7").startswith("NOPERM")
    shop.connect()("ACL SETUSER app %R~*")
    assert [client("OS.RETRIEVEALLKEYS mine"), client("OS.CLEAR mine")] == [[b"a"], NO_KEY]


def test_the_file_reads_as_people_save_it(tmp_path):
    path = tmp_path / "users.acl"
    text = "# staff\r\n\r\n  USER app\ton >pw  (+get ~a*) store:default\r\n"
    path.write_bytes(codecs.BOM_UTF8 + text.encode())
    client = Rig(aclfile=path, requirepass="root").connect()
    assert client("PING").startswith("NOAUTH")
    assert [client("AUTH app pw"), client("GET a"), client("GET b")] == ["OK", None, NO_KEY]


@pytest.mark.parametrize(
    "line", ["user b on s3cret", "user b <s3cret", "s3cret", "user b (>s3cret", "user a >s3cret"]
)
def test_a_bad_file_changes_nothing_and_shows_no_password(tmp_path, line):
    path = tmp_path / "users.acl"
    path.write_text("user kept\n")
    client = Rig(aclfile=path).connect()
    path.write_text(f"user a\n{line}\n")
    assert "users.acl:2" in client("ACL LOAD")
    assert client("ACL USERS") == [b"default", b"kept"]
    with pytest.raises(ConfigError, match=r"users\.acl:2") as refusal:
        Rig(aclfile=path)
    assert "s3cret" not in str(refusal.value)


def test_any_users_survive_saving_and_loading(tmp_path):
    path = tmp_path / "users.acl"
    path.touch()
    client = Rig(aclfile=path).connect()
    rules = """on off nopass >a >b <a reset ~a %R~b* %W~* %R~* ~* ~ ~a) resetkeys &c &*
        resetchannels +@all -@all +@read -get +config -config|set +select|1 +select|)
        store:a* store:b) allstores ( ( ) clearselectors""".split()
    chance = random.Random(2)
    for _ in range(4000):
        client(
            "ACL", "SETUSER", chance.randrange(200), *chance.choices(rules, k=chance.randint(1, 4))
        )
    before = client("ACL LIST")
    assert [client("ACL SAVE"), client("ACL LOAD")] == ["OK", "OK"]
    assert client("ACL LIST") == before


def test_users_survive_config_rewrite_and_a_restart(tmp_path):
    config = tmp_path / "server.conf"
    config.write_text('save ""\nuser reader on >one +@read +@connection ~*\n')
    with ServerProcess(tmp_path, config) as server, server.connect() as admin:
        admin("ACL SETUSER writer on >two +@connection (+set ~w*)")
        assert admin("CONFIG REWRITE") == "OK"
    assert ">" not in config.read_text()
    with (
        ServerProcess(tmp_path, config) as server,
        redis.Redis.from_url(server.url, username="writer", password="two") as writer,
        redis.Redis.from_url(server.url, username="reader", password="one") as reader,
    ):
        writer.set("w1", "v")
        assert reader.get("w1") == b"v"
        with pytest.raises(redis.exceptions.NoPermissionError):
            writer.set("other", "v")


@pytest.mark.parametrize(
    "request_",
    [
        "SORT a STORE a2 STORE b",
        "SORT a BY store STORE b",
        "SORT a LIMIT 0 1 store b",
        "GEORADIUS a 0 0 1 km STORE a2 STORE b",
        "GEORADIUS a 0 0 1 km STORE a2 STOREDIST b",
        "GEORADIUSBYMEMBER a STORE 1 km STOREDIST a2 STOREDIST b",
        "XREADGROUP GROUP STREAMS STREAMS STREAMS b >",
        "XREAD COUNT 1 STREAMS a b 0 0",
        "XREADGROUP COUNT 1 NOACK GROUP g STREAMS STREAMS b a > >",
        "ZUNIONSTORE a 2 a b",
        "BITOP AND a a b",
        'MIGRATE localhost 0 "" 0 1 AUTH KEYS KEYS b a',
        'MIGRATE localhost 0 "" 0 1 KEYS b KEYS a',
    ],
)
def test_no_arrangement_of_options_hides_a_key(rig, request_):
    admin = rig.connect()
    admin("ACL SETUSER app +@all ~a*")
    assert (
        admin(f"ACL DRYRUN app {request_}") == b"User app has no permissions to access the 'b' key"
    )
