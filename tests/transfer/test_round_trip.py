"""What an export holds, and that an import makes the same store again."""

import json
from random import Random

import pytest

from respstore.keyspace.journal import Feed
from respstore.transfer.conversation import TransferError
from tests.support.paths import ROOT
from tests.support.rig import Rig, effects_in
from tests.table.busy_scene import busy_scene
from tests.table.scene import STORE, Scene, state_in
from tests.transfer.support import END, HEADER, export, import_


def store_in(rig, name):
    state = state_in(rig.engine.instance)
    return {at: each for at, each in state.items() if name in (at, at[0])}


def twin_of(rig):
    twin = Rig()
    twin.clock.set(rig.clock.wall_us() // 1000)
    return twin


def assert_moves(rig, name):
    data = export(rig.connect(), name)
    target, log = twin_of(rig), Feed(False)
    target.engine.instance.keyspace.journal.connect_disk(log)
    for _ in range(2):
        import_(target.connect(), data)
        assert store_in(target, name) == store_in(rig, name)
    restarted = twin_of(rig)
    replayer = restarted.engine.replayer()
    for effect in effects_in(log):
        assert replayer.apply(effect) is None, effect
    assert store_in(restarted, name) == store_in(rig, name)


@pytest.mark.parametrize("name", [STORE, b"default"])
def test_every_type_of_value_moves(name):
    assert_moves(Scene().rig, name)


@pytest.mark.parametrize("seed", [1, 3])
def test_a_store_moves_after_any_commands(seed):
    for scene in busy_scene(seed):
        assert_moves(scene.rig, STORE)


def test_the_lines_say_whose_ttl_each_entry_has(rig):
    client = rig.connect()
    now_ms = rig.clock.wall_us() // 1000
    client("OS.DEFINE s max-entries 9")
    client("OS.STORE s older-than-the-ttl plain")
    client("OS.ALTER s entry-ttl 60")
    client("OS.STORE", "s", "zoë", '{"name":"Zoë","visits":[1,2.5,null]}')
    client("OS.STORE", "s", "own", '{"spaced": 1}', "PX", 5000)
    client("OS.STORE", "s", b"\xff", b"\x00\x01", "FAILIFPRESENT", "ID", "5f1c")
    client("OS.ADVANCE s mark 17")
    rig.advance(1000)
    inherited = {"ttl": "store", "expires_at_ms": now_ms + 60_000}
    assert [json.loads(line) for line in export(client).splitlines()] == [
        {"respstore_export": 1, "store": "s", "policy": {"max-entries": 9, "entry-ttl": 60}},
        {"key": "older-than-the-ttl", "text": "plain", "ttl": "none"},
        {"key": "zoë", "json": {"name": "Zoë", "visits": [1, 2.5, None]}} | inherited,
        {"key": "own", "text": '{"spaced": 1}', "ttl": "own", "expires_at_ms": now_ms + 5000},
        {"key_base64": "/w==", "base64": "AAE=", "request_id": "5f1c"} | inherited,
        {"key": "mark", "json": 17, "watermark": True},
        {"end": True},
    ]
    assert_moves(rig, b"s")


def test_any_bytes_survive(rig):
    random, client = Random(0), rig.connect()
    pieces = [
        *(b'" \\ { } [ ] : , 1 0 - . e null true NaN 1e999 -0 1.10 "a" \\ud800 \\u00e9'.split()),
        *(b"\n", b"\r", b" ", b"\0", b"\xff", "\u2028\x85\ufeffé😀".encode(), b"9" * 5000),
    ]
    values = [b"".join(random.choices(pieces, k=random.randrange(4))) for _ in range(1500)]
    values += [b'{"a":1,"a":2}', b'"\\ud800"', *[b"[" * n + b"]" * n for n in (100, 101, 99_999)]]
    client("OS.DEFINE", "s", "alias", b"\xff\n")
    client("OS.USE s")
    for value in values:
        client("SET", value, value)
    assert_moves(rig, b"s")


def test_an_export_shows_one_instant_while_the_store_changes(rig):
    client, writer, random = rig.connect(), rig.connect(), Random(0)
    writer("OS.DEFINE s")
    writer("OS.USE s")
    for number in random.sample(range(2200), 2200):
        writer("RPUSH" if number % 2 else "APPEND", number, "old")
    quiet, pages = export(client), []

    def change():
        pages.append(None)
        for number in random.sample(range(2500), 600):
            writer(random.choice(["RPUSH", "APPEND", "DEL", "RENAME"]), number, "new")
        if len(pages) == 3:
            writer("OS.DROP s")

    assert export(client, after_each=change) == quiet
    assert len(pages) == 5 and not rig.engine.instance.keyspace.observers


@pytest.mark.parametrize("ending", ["disconnect", "reset", "pause"])
def test_a_forgotten_export_ends(rig, ending):
    client, keyspace = rig.connect(), rig.engine.instance.keyspace
    client("MSET", *range(4000))
    cursor = client("OS.EXPORT default 0")[0]
    assert rig.connect()("OS.EXPORT", "default", cursor).startswith("ERR this connection has no")
    assert client("OS.EXPORT", "default", cursor)[1] == 1500
    assert client("OS.EXPORT", "default", cursor).startswith("ERR this connection has no")
    assert keyspace.observers
    if ending == "disconnect":
        client.disconnect()
    elif ending == "reset":
        client("RESET")
    else:
        rig.advance(601_000)
    assert not keyspace.observers and not keyspace.database(0).data.is_held()


def test_entries_that_expired_in_the_file_are_left_out(rig):
    client = rig.connect()
    client("OS.DEFINE s")
    client("OS.STORE s short old PX 1000")
    client("OS.STORE s long old PX 9000")
    data = export(client)
    rig.advance(2000)
    client("OS.STORE s short new")
    assert import_(client, data) == (b"s", 1, 1)
    assert (client("OS.RETRIEVE s short"), client("OS.TTL s long")) == (b"new", 7000)


def test_a_line_written_by_hand_is_a_fresh_write(rig):
    client = rig.connect()
    client("OS.DEFINE s entry-ttl 60 rate-limit 5")
    client("OS.ADVANCE s k0 1")
    header = HEADER.replace(b"{}", b'{"entry-ttl": 60, "rate-limit": 5, "db": null}')
    lines = b"".join(b'{ "key": "k%d", "json": {"a": [1, 2.50]} }\n' % n for n in range(20))
    assert import_(client, header + lines + END).written == 20
    assert (client("OS.RETRIEVE s k0"), client("OS.TTL s k0")) == (b'{"a":[1,2.5]}', 60_000)


def test_another_policy_is_kept_or_altered_only_on_request(rig):
    client = rig.connect()
    client("OS.DEFINE s max-value-size 3")
    header = HEADER.replace(b"{}", b'{"entry-ttl":60}')
    data = header + b'{"key":"a","text":"a"}\n{"key":"b","text":"long"}\n' + END
    before = store_in(rig, b"s")
    with pytest.raises(TransferError, match="exists with another policy"):
        import_(client, data)
    with pytest.raises(TransferError, match="line 3: its value has 4 bytes"):
        import_(client, data, on_conflict="keep")
    assert store_in(rig, b"s") == before
    import_(client, data.replace(b"long", b"b"), on_conflict="keep")
    assert client("OS.TTL s b") == -1
    import_(client, data, on_conflict="alter")
    assert store_in(rig, b"s")[b"s"] == ([b"entry-ttl", b"60"], [b"a", b"b"])


def test_a_copy_under_another_name_leaves_the_database_number(rig):
    client = rig.connect()
    client("OS.DEFINE s db 3 entry-ttl 60")
    client("OS.STORE s k v")
    data = export(client, b"db:3")
    import_(client, data, name=b"copy")
    assert store_in(rig, b"copy")[b"copy"] == ([b"entry-ttl", b"60"], [b"k"])
    import_(client, data, name=b"default", on_conflict="keep")
    assert client("PTTL k") == 60_000


def test_a_private_store_goes_by_its_alias(rig):
    client, target = rig.connect(), Rig().connect()
    client("OS.STORE", client("OS.DEFINE * alias mine"), "k", "v")
    name = import_(target, export(client, b"mine")).store
    assert name == target("OS.DEFINE * alias mine") and target("OS.RETRIEVE", name, "k") == b"v"


@pytest.mark.parametrize("rule", ["~a*", "~* store:other", "~* -@dangerous"])
def test_access_rules_apply(rig, rule):
    admin, user = rig.connect(), rig.connect()
    admin("OS.DEFINE s")
    admin("OS.STORE s k v")
    admin(f"ACL SETUSER app on nopass +@all {rule}")
    user("AUTH app x")
    with pytest.raises(TransferError, match="NOPERM"):
        export(user)
    with pytest.raises(TransferError, match="NOPERM"):
        import_(user, export(admin))


def test_the_file_in_the_manual_comes_back_as_it_went_in(rig):
    data = (ROOT / "docs/export.md").read_bytes().split(b"```jsonl\n")[1].split(b"```")[0]
    client = rig.connect()
    assert export(client, import_(client, data).store) == data
