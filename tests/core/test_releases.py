"""`answer-as`: the server as a given Redis or Valkey."""

import pytest

from respstore.base.releases import Release, Since
from respstore.config import ConfigError
from respstore.core.spec.lookup import with_subcommands
from respstore.fakeredis import FakeServer
from tests.support.rig import WAITING, Rig
from tests.support.wire import Connection, info, words_of

REAL_RELEASES = "6.2 7.0 8.0 8.6 valkey-8.1 valkey-9.1"
VALKEY_LIBRARY = (
    "#!lua name=lib\nserver.register_function('ping', function() return server.call('PING') end)"
)


@pytest.mark.parametrize(
    ("since", "having", "lacking"),
    [
        ("", "6.2 valkey-7.2", ""),
        ("7.2", "7.2 8.10 valkey-7.2", "6.2 7.0.15"),
        ("7.4", "7.4 8.0", "7.2 valkey-9.1"),
        ("8.4 valkey-8.1", "8.4 8.10 valkey-8.1 valkey-9.0", "8.2.9 valkey-8.0"),
        ("8.0-full", "8.0 6.2-full valkey-8.1-FULL", "8.10-core 7.4 valkey-9.1"),
        ("valkey-9.0", "valkey-9.1", "8.10 valkey-8.1"),
    ],
)
def test_which_releases_have_a_feature(since, having, lacking):
    names = having.split() + lacking.split()
    assert [name for name in names if Release(name).has(Since(since))] == having.split()


@pytest.mark.parametrize("name", ["6.0", "9", "valkey-7.0", "valkey", "7.x", "", "7.2.1.1"])
def test_an_unknown_release_is_refused(rig, name):
    assert "version" in str(rig.connect()("CONFIG", "SET", "answer-as", name))


def test_later_commands_are_unknown(same_as):
    same_as(
        REAL_RELEASES,
        """
        HSET h a 1
        HEXPIRE h 100 FIELDS 1 a
        HGETDEL h FIELDS 1 missing
        HPERSIST h FIELDS 1 a
        EXPIRETIME h
        LMPOP 1 list LEFT
        SINTERCARD 1 set
        FUNCTION LIST
        SPUBLISH channel message
        CLIENT SETINFO LIB-NAME mine
        CLIENT NO-TOUCH OFF
        CLIENT NO-EVICT OFF
        MULTI
        HTTL h FIELDS 1 a
        EXEC
        ? EVAL "return redis.call('HTTL', 'h', 'FIELDS', 1, 'a')" 0
        EVAL "return #redis.call('HKEYS', 'h')" 0
        """,
    )


def test_later_directives_and_values_are_refused(same_as):
    same_as(
        "7.0 8.0 8.6 8.8 valkey-8.1 valkey-9.1",
        """
        CONFIG GET set-max-listpack-entries
        CONFIG GET stream-idmp-maxsize
        CONFIG GET array-slice-size
        CONFIG GET primaryauth
        CONFIG GET commandlog-reply-*
        CONFIG GET lookahead
        CONFIG GET bf-error-rate
        CONFIG SET stream-idmp-duration 50
        CONFIG SET commandlog-slow-execution-max-len 5
        CONFIG GET slowlog-max-len
        CONFIG SET maxmemory-policy allkeys-lrm
        CONFIG SET notify-keyspace-events Ko
        ? CONFIG SET notify-keyspace-events KS
        """,
    )


def test_a_config_file_may_use_the_directives_of_any_release():
    rig = Rig(answer_as="7.0", primaryauth="secret", maxmemory_policy="allkeys-lrm")
    assert rig.connect()("CONFIG GET masterauth") == [b"masterauth", b"secret"]


def test_later_options_are_refused(same_as):
    same_as(
        REAL_RELEASES,
        """
        SET k v
        EXPIRE k 100 NX
        PEXPIREAT k 4102444800000 GT
        ZADD z 1 a
        ZRANK z a WITHSCORE
        MULTI
        ZREVRANK z a WITHSCORE
        EXEC
        SET k w NX GET
        BITCOUNT k 0 1 BIT
        BITCOUNT k 0
        BITPOS k 1 0 -1 BYTE
        HSET h a 1
        HSCAN h 0 NOVALUES
        SSCAN set 0 NOVALUES
        ZSCAN z 0 NOSCORES
        SET k x IFEQ w
        DELIFEQ k y
        DELEX k IFEQ y
        MSETEX 1 k v
        CLIENT KILL MAXAGE 100000
        ? CONFIG GET maxmemory maxmemory
        CONFIG SET maxmemory 0 timeout 0
        SHUTDOWN ABORT
        ? INFO server clients
        CLIENT KILL TYPE primary
        EVAL "#!lua\\nreturn 1" 0
        EVAL "return type(redis.acl_check_cmd)" 0
        EVAL "return {pcall(function() return type(os) end) and 1}" 0
        SCRIPT LOAD "return 1"
        SCRIPT SHOW e0e1f9fabfc9d4800c877a703b823ac0578ff8db
        EVALSHA ffffffffffffffffffffffffffffffffffffffff 0
        """,
    )


def test_streams_have_the_releases_options_and_fields(same_as):
    same_as(
        REAL_RELEASES,
        """
        XADD s 1-1 f v
        XADD s 1-* f v
        XGROUP CREATE s counted 0 ENTRIESREAD 0
        XGROUP CREATE s g 0
        XREADGROUP GROUP g c COUNT 1 STREAMS s >
        XAUTOCLAIM s g c 0 0
        XINFO GROUPS s
        XREAD STREAMS s +
        XSETID s 9-9 ENTRIESADDED 5
        EVAL "return #redis.call('XINFO', 'STREAM', 's')" 0
        EVAL "return #redis.call('XINFO', 'CONSUMERS', 's', 'g')[1]" 0
        XDELEX s IDS 1 1-1
        """,
    )


def test_acl_rules_know_only_the_releases_commands(same_as):
    same_as(
        REAL_RELEASES,
        """
        ACL SETUSER someone +hexpire
        ACL SETUSER someone -lmpop
        ACL SETUSER someone %R~key
        ACL SETUSER someone +get
        ACL DELUSER someone
        """,
    )


def test_scripts_agree_with_the_release(same_as):
    same_as(
        "7.0 8.0 8.6 valkey-8.1",
        """
        EVAL "return redis.call('HTTL', 'h', 'FIELDS', 1, 'a')" 0
        EVAL "return redis.call('EXPIRE', 'h')" 0
        EVAL "return redis.call('ZRANK', 'z', 'a', 'WITHSCORE')" 0
        EVAL "return {server.call('PING'), server.SERVER_NAME, server == redis}" 0
        EVAL "return {math.floor(redis.REDIS_VERSION_NUM / 256), redis.SERVER_NAME}" 0
        EVAL "return math.floor((redis.VALKEY_VERSION_NUM or 0) / 256)" 0
        ? FUNCTION LOAD "#!lua name=lib\\nserver.register_function('f', function() return 1 end)"
        ACL SETUSER someone "(+httl)"
        ACL DELUSER someone
        """,
    )


@pytest.mark.parametrize(
    ("release", "server", "version", "fields"),
    [
        ("7.0", b"redis", b"7.0.0", {"redis_version": "7.0.0", "redis_mode": "standalone"}),
        ("7.0.15", b"redis", b"7.0.15", {"redis_version": "7.0.15", "valkey_version": None}),
        ("valkey-7.2", b"redis", b"7.2.4", {"valkey_version": "7.2.5", "redis_mode": "standalone"}),
        (
            "Valkey-9.1",
            b"valkey",
            b"9.1.0",
            {"redis_version": "7.2.4", "valkey_version": "9.1.0", "server_mode": "standalone"},
        ),
    ],
)
def test_the_server_names_the_release(rig, release, server, version, fields):
    client = rig.connect()
    client("CONFIG", "SET", "answer-as", release)
    assert client("HELLO")[:4] == [b"server", server, b"version", version]
    assert {name: info(client).get(name) for name in fields} == fields


def test_command_lists_follow_a_change_of_release(rig):
    client = rig.connect()
    client("HELLO 3")
    for release, since in [("8.0", b"7.4.0"), ("7.2", None), ("valkey-9.0", b"9.0.0")]:
        client("CONFIG", "SET", "answer-as", release)
        docs = client("COMMAND DOCS hexpire get")
        assert docs.get(b"hexpire", {}).get(b"since") == since
        assert docs[b"get"][b"since"] == b"1.0.0"
        assert (b"hexpire" in client("ACL CAT hash")) == bool(since)
        assert (b"hexpire" in client("COMMAND LIST")) == bool(since)


def test_every_command_from_redis_or_valkey_says_since_when(rig):
    commands = with_subcommands(rig.engine.instance.table.commands())
    undated = [each.name for each in commands if not each.since.redis]
    assert [name for name in undated if not name.startswith(("os.", "test."))] == []


def test_effects_are_not_limited():
    rig = Rig(answer_as="6.2")
    replayer = rig.engine.replayer()
    for effect in (
        "HSET h a 1",
        "HPEXPIREAT h 4102444800000 FIELDS 1 a",
        "PEXPIREAT h 4102444800001 NX",
        ("FUNCTION", "LOAD", VALKEY_LIBRARY),
    ):
        assert replayer.apply(words_of(effect)) is None
    client = rig.connect()
    client("CONFIG SET answer-as 8.0")
    assert client("HPEXPIRETIME h FIELDS 1 a") == [4102444800000]
    assert client("PEXPIRETIME h") == 4102444800001
    assert client("FCALL ping 0") == "PONG"


def test_loading_a_library_again_and_again_keeps_no_memory(rig):
    client = rig.connect()
    source = "#!lua name=lib\nredis.register_function('size', function() {} end)"
    source = source.format("collectgarbage() return gcinfo()")

    def kilobytes_after(loads):
        for _ in range(loads):
            assert client("FUNCTION", "LOAD", "REPLACE", source) == b"lib"
        return client("FCALL size 0")

    assert kilobytes_after(1) + 50 > kilobytes_after(300)


def test_a_subcommand_that_has_been_used_goes_with_its_release(rig):
    client = rig.connect()
    assert client("CLIENT NO-TOUCH OFF") == client("client no-touch off") == "OK"
    client("CONFIG SET answer-as 7.0")
    assert "unknown subcommand" in client("CLIENT NO-TOUCH OFF")
    assert "unknown subcommand" in client("client no-touch off")


def test_a_wait_outlasts_its_command(rig):
    waiter, other = rig.connect(), rig.connect()
    assert waiter("BLMPOP 1 1 list LEFT") is WAITING
    other("CONFIG SET answer-as 6.2")
    rig.advance(2000)
    assert (waiter.read(), waiter("PING")) == (None, "PONG")


@pytest.mark.parametrize(
    ("arguments", "version"),
    [
        ({"version": 7}, b"7.4.0"),
        ({"version": "7.0.15"}, b"7.0.15"),
        ({"version": (5, 0)}, b"6.2.0"),
        ({"version": 8, "server_type": "valkey"}, b"8.1.0"),
        ({"server_type": "valkey"}, b"9.1.0"),
        ({"version": 7, "config": {"answer-as": "7.2-full"}}, b"7.2.0"),
    ],
)
def test_a_fake_server_answers_as_its_version(arguments, version):
    server = FakeServer(**arguments).respstore
    with Connection(server.port) as connection:
        assert connection("HELLO")[3] == version
        assert connection("JSON.SET doc $ 1") == "OK"
    server.stop()


def test_unpack_near_the_ends_of_an_int(same_as):
    calls = [
        "2^31 - 2, 2^31 - 1",
        "2^31 - 1, 2^31 - 1",
        "-2^31, -2^31 + 1",
        "2^31 - 1, -2^31",
        "2^31 - 1",
        "-2^31",
        "0, 2^31 - 1",
        "-2^31, 2^31 - 1",
    ]
    same_as("8.6", [f"""EVAL "return select('#', unpack({{1}}, {each}))" 0""" for each in calls])


def test_hello_changes_the_protocol_in_the_middle_of_a_transaction(rig):
    client = rig.connect()
    for request in ("MULTI", "GET missing", "HELLO 3", "GET missing"):
        client(request)
    client.write(b"EXEC\r\n")
    reply = client.read_raw()
    assert reply.startswith(b"*3\r\n$-1\r\n%") and reply.endswith(b"\r\n_\r\n")


def test_a_misplaced_command_aborts_a_transaction_only_in_valkey(same_as):
    same_as(
        "8.6 valkey-8.1 valkey-9.1",
        """
        MULTI
        MULTI
        EXEC
        MULTI
        WATCH k
        EXEC
        MULTI
        SAVE
        EXEC
        """,
    )


def test_errors_in_lua_name_the_releases_table(same_as):
    same_as(
        "8.6 valkey-9.1",
        r"""
        FUNCTION LOAD "#!lua name=lib\nredis.register_function()"
        ? FUNCTION LOAD "#!lua name=lib\nredis.register_function('a b', function() end)"
        EVAL "return select(2, pcall(redis.log, 1))" 0
        """,
    )


def test_cjson_can_keep_empty_arrays_apart_from_objects(same_as):
    same_as(
        "8.6",
        """
        EVAL "return cjson.encode(cjson.decode(ARGV[1]))" 0 [[],{},[1]]
        EVAL "return tostring(cjson.decode_array_with_array_mt(true))" 0
        EVAL "return cjson.encode(cjson.decode(ARGV[1]))" 0 []
        EVAL "return cjson.encode(cjson.decode(ARGV[1]))" 0 {}
        EVAL "return cjson.encode(cjson.decode(ARGV[1]))" 0 '[[],{},[1],{"a":[[]]}]'
        EVAL "local t = cjson.decode('[1]'); t[1] = nil; return cjson.encode(t)" 0
        EVAL "return cjson.decode('[1,[2]]')" 0
        EVAL "return cjson.encode(setmetatable({}, getmetatable(cjson.decode('[]'))))" 0
        EVAL "return cjson.encode(setmetatable({7, a = 1}, {__is_cjson_array = true}))" 0
        EVAL "return cmsgpack.pack(setmetatable({a = 1}, {__is_cjson_array = true}))" 0
        EVAL "return (pcall(function() getmetatable(cjson.decode('[]')).x = 1 end))" 0
        EVAL "return tostring(cjson.decode_array_with_array_mt(false))" 0
        """,
    )


def test_a_payload_may_come_without_a_checksum(same_as):
    same_as(
        "8.6",
        r"""
        RESTORE whole 0 "\x00\x02hi\x09\x00\x00\x00\x00\x00\x00\x00\x00\x00"
        GET whole
        RESTORE cut 0 "\x00\x30hi\x09\x00\x00\x00\x00\x00\x00\x00\x00\x00"
        """,
    )


def test_info_tells_what_the_timer_expired_from_what_a_command_did(rig):
    client = rig.connect()
    for key in ("swept", "also-swept"):
        client("SET", key, 1, "PX", 10)
    client("HSETEX hash PX 10 FIELDS 1 a 1")
    rig.advance(20)
    client("SET found 1 PX 10")
    rig.clock.advance(20)
    assert client("GET found") is None
    stats = info(client, "stats")
    names = ("expired_keys", "expired_keys_active", "expired_subkeys_active")
    assert [int(stats[name]) for name in names] == [3, 2, 1]


def test_info_has_the_fields_of_the_release(rig):
    client = rig.connect()
    client("HOTKEYS START METRICS 1 CPU")
    assert int(info(client, "hotkeys")["hotkeys-tracking-active"]) == 1
    client("HSETEX hash EX 10 FIELDS 1 a 1")
    client("CONFIG SET answer-as valkey-9.1")
    client("CONFIG SET availability-zone north")
    client("CLIENT PAUSE 500 WRITE")
    text = client("INFO")
    assert b"# Hotkeys" not in text
    assert client("HELLO")[-2:] == [b"availability_zone", b"north"]
    for part in (
        b"availability_zone:north",
        b"keys_with_volatile_items=1",
        b"paused_reason:client_pause\r\npaused_actions:write\r\npaused_timeout_milliseconds:500",
    ):
        assert part in text


def test_valkeys_own_wording_and_digits(same_as):
    same_as(
        "8.6 valkey-8.1 valkey-9.1",
        """
        GEOADD places 2.5 3 a
        GEOPOS places a
        GEOSEARCH places FROMMEMBER a BYRADIUS 1 km WITHCOORD
        GEOSEARCH places FROMMEMBER a ASC COUNT 3
        XREAD STREAMS a b c
        SCAN 0 TYPE nothing
        SCAN 0 TYPE ZSET
        GETEX missing EX x
        MSETEX 0 a b
        MSETEX 2 a b c
        HEXPIRE places x FIELDS 1 a
        EVAL "return redis.pcall('GET', {})" 0
        """,
    )


@pytest.mark.parametrize(("release", "expired"), [("8.10", 0), ("valkey-9.1", 1)])
@pytest.mark.parametrize("change", ["EXPIRE k -1", "GETEX k EXAT 1", "SET k w EXAT 1"])
def test_a_past_deadline_is_an_expiry_only_in_valkey(release, expired, change):
    rig = Rig(answer_as=release, notify_keyspace_events="Kgx")
    client, listener = rig.connect(), rig.connect()
    client("SET k v")
    listener("SUBSCRIBE __keyspace@0__:k")
    client(change)
    assert listener.read()[-1] == (b"expired" if expired else b"del")
    assert (client("EXISTS k"), int(info(client, "stats")["expired_keys"])) == (0, expired)


def test_vsim_follows_the_release(same_as):
    same_as(
        "8.0 8.6",
        """
        VADD v VALUES 2 1 0 same NOQUANT SETATTR '{"title":"alien","year":null}'
        VADD v VALUES 2 0 1 across NOQUANT SETATTR '{"title":"arrival","year":2016}'
        VADD v VALUES 2 -1 0 opposite NOQUANT
        VSIM v ELE same EPSILON 0.4
        VSIM v ELE same EPSILON 0.6
        VSIM v ELE same EPSILON 1
        VSIM v ELE same EF 2000000
        VSIM v ELE same FILTER '"riv" in .title'
        VSIM v ELE same FILTER '"" in .title'
        VSIM v ELE same FILTER '.title in "aliens"'
        VSIM v ELE same FILTER '1 in "1"'
        ? VSIM v ELE same FILTER '.year == nulls'
        """,
    )
    same_as(
        "8.6",
        """
        VADD v VALUES 1 1 unknown SETATTR '{"year":null}'
        VADD v VALUES 1 -1 known SETATTR '{"year":2016}'
        VSIM v ELE known FILTER '.year != null'
        VSIM v ELE known FILTER 'null == .year'
        VSIM v ELE known FILTER 'null or .year'
        """,
    )


def test_an_unknown_command_without_arguments(same_as):
    same_as(REAL_RELEASES, "NOSUCHCOMMAND")


def test_what_each_release_makes_of_odd_input(same_as):
    same_as(
        "7.0 8.0 8.6 8.8 valkey-8.1 valkey-9.1",
        """
        ZADD z 1 a 4 b
        ZCOUNT z " 1" 0x1p1
        ZRANGEBYSCORE z "( 1" +inf
        ZRANGE z 0x2 5 BYSCORE
        ZCOUNT z " " 5
        ZCOUNT z "1 " 5
        """,
    )


@pytest.mark.parametrize(
    ("name", "version"),
    [("6", "6.2.0"), ("7", "7.4.0"), ("8-core", "8.10.0"), ("valkey-8", "8.1.0")],
)
def test_a_major_version_alone_is_its_last_series(name, version):
    assert Release(name).version == version


def test_the_number_8_10_is_never_taken_for_an_older_release():
    with pytest.raises(ConfigError, match="in quotes"):
        Rig(answer_as=8.10)
    with FakeServer(version=8.10).respstore.client() as client:
        assert client.info("server")["redis_version"] == "8.10.0"
