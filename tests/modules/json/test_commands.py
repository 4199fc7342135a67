"""The JSON commands' replies, in the shapes and words of RedisJSON."""

import json

import pytest
import redis

import respstore
from tests.support.rig import Rig
from tests.support.wire import Error

SHOP = '{"name":"Kiln","open":true,"stock":[3,1.5,"x",[7]],"annex":{"name":"","stock":[]},"n":4}'
NO_KEY = Error("ERR could not perform this operation on a key that doesn't exist")
NO_PATH = Error("ERR Path does not exist")
NOT_ARRAY = Error("ERR Path does not exist or not an array")

# A request, its reply, and for a write, a path and what JSON.GET then gives there.
CASES = [
    ("GET k name", b'"Kiln"'),
    ("GET k $..name", b'["Kiln",""]'),
    ("GET k .gone", NO_PATH),
    ("GET k n .open", b'{"n":4,".open":true}'),
    ("GET k $.n .gone $[", b'{"$.n":[4],".gone":[]}'),
    ("GET k INDENT > NEWLINE / SPACE _ annex", b'{/>"name":_"",/>"stock":_[]/}'),
    ("GET k FORMAT EXPAND $", Error("ERR FORMAT argument is not supported on RESP2")),
    ("GET k FORMAT STRING $", Error("ERR FORMAT argument is not supported on RESP2")),
    ("GET k n FORMAT EXPAND", b"4"),
    ("GET k n FORMAT YAML", Error("ERR wrong reply format")),
    ("""GET k '$[?("a"=~"a")]'""", b"[]"),
    ("OBJLEN k a[", None),
    ("OBJKEYS k a[", None),
    ("SET none $[ 0 XX", None),
    ("MERGE none $[ 0", Error("ERR new objects must be created at the root")),
    ("MERGE k $ 0 FORMAT", Error("ERR wrong number of arguments for 'json.merge' command")),
    (r"""SET k $ '"\u0x00"'""", Error("invalid escape at line 1 column 7")),
    ("SET k n [7e4,1] FPHA FP16", Error("value out of range for F16 at line 1 column 5")),
    ("SET k n [4792,190.25] FPHA FP16", "OK", "n", "[4792.0,190.3]"),
    ("SET k n [65536] FPHA BF16", "OK", "n", "[65536.0]"),
    ("CLEAR k $.stock[0,0]", 2, "stock[0]", "0"),
    ("GET none $", None),
    ("MGET k none k .n", [b"4", None, b"4"]),
    ("TYPE k $.*", [b"string", b"boolean", b"array", b"object", b"integer"]),
    ("STRLEN k $..name", [4, 0]),
    ("STRLEN k n", Error("WRONGTYPE wrong type of path value - expected string")),
    ("ARRLEN k ..stock", 4),
    ("ARRLEN none $", NO_KEY),
    ("OBJLEN k $.*", [None, None, None, 2, None]),
    ("OBJKEYS k annex", [b"name", b"stock"]),
    ("RESP k stock", ["[", 3, b"1.5", b"x", ["[", 7]]),
    ("ARRINDEX k $..stock [7]", [3, -1]),
    ("ARRINDEX k stock 3.0", -1),
    ("ARRINDEX k stock [7] 0 -1", -1),
    ("SET k annex.floor 2", "OK", "annex", '{"name":"","stock":[],"floor":2}'),
    ("SET k $..name 0", "OK", "$..name", "[0,0]"),
    ("SET k $.n 0 NX", None, "n", "4"),
    ("SET k $.m 0 XX", None, "$.m", "[]"),
    ("SET k $..m 0", Error("Err wrong static path")),
    ("SET k stock[4] 0", Error("ERR array index out of range")),
    ("SET none a 0", Error("ERR new objects must be created at the root")),
    ("SET k $ [1,", Error("EOF while parsing a value at line 1 column 3")),
    ("SET k $ [2e308]", Error("number out of range at line 1 column 6")),
    ("SET k n [1,0.123456789] FPHA FP16", "OK", "n", "[1.0,0.1235]"),
    ("SET k n [7e4] FPHA FP16", Error("value out of range for F16 at line 1 column 5")),
    ("MSET k n 5 k m 6", "OK", "$['n','m']", "[5,6]"),
    ("MSET k n 5 k stock[9] 6", Error("ERR array index out of range"), "n", "4"),
    ("""MERGE k annex '{"name":null,"a":{"b":null}}'""", "OK", "annex", '{"stock":[],"a":{}}'),
    ("DEL k $..stock", 2, "$.*", '["Kiln",true,4,{"name":""}]'),
    ("FORGET k $.stock[?(@>1)]", 2, "stock", '["x",[7]]'),
    ("DEL k $.*", 5, ".", None),
    ("CLEAR k $.*", 3, "$.*", '["Kiln",true,[],{},0]'),
    ("TOGGLE k open", b"false", "open", "false"),
    ("NUMINCRBY k $.stock[*] 1", b"[4,2.5,null,null]", "stock[0]", "4"),
    ("NUMMULTBY k n 0.25", b"1.0", "n", "1.0"),
    ("NUMPOWBY k n 32", Error("ERR numeric overflow"), "n", "4"),
    ("""STRAPPEND k $..name '"é"'""", [6, 2], "name", '"Kilné"'),
    ("ARRAPPEND k $..stock 1 {}", [6, 2], "annex.stock", "[1,{}]"),
    ("ARRAPPEND k n 1", NOT_ARRAY),
    ("ARRINSERT k stock -1 0", 5, "stock", '[3,1.5,"x",0,[7]]'),
    ("ARRINSERT k $..stock 1 0", Error("ERR index out of bounds"), "stock[1]", "1.5"),
    ("ARRPOP k $..stock 99", [b"[7]", None], "stock", '[3,1.5,"x"]'),
    ("ARRTRIM k stock 1 -2", 2, "stock", '[1.5,"x"]'),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_a_request(client, case):
    request, expected, *after = case
    client("JSON.SET", "k", "$", SHOP)
    reply = client(f"JSON.{request}")
    assert (type(reply), reply) == (type(expected), expected)
    if after:
        assert client("JSON.GET", "k", after[0]) == (after[1] and after[1].encode())


@pytest.mark.parametrize(
    ("given", "printed"),
    [
        ("[-0,0,-0.0,1e-0]", "[-0.0,0,-0.0,1.0]"),
        ("[1E2,1e15,1e16,1e-5,1e-6]", "[100.0,1000000000000000.0,1e16,0.00001,1e-6]"),
        ("[18446744073709551615,-1]", "[18446744073709551615,-1]"),
        ("18446744073709551616", "1.8446744073709552e19"),
        (r'["\"1e+9 -0 ",-0,1e30]', r'["\"1e+9 -0 ",-0.0,1e30]'),
        (r'"\u00e9\/\u0001"', r'"é/\u0001"'),
    ],
)
def test_numbers_and_strings_are_printed_in_one_form(client, given, printed):
    client("JSON.SET", "k", "$", given)
    assert client("JSON.GET k") == printed.encode()


@pytest.mark.parametrize(
    ("array", "error"),
    [
        ("[1.1]", "numeric overflow"),
        ("[1e308]", "numeric overflow"),
        ("[1.5]", "result is not a number"),
        ("[1e308,1]", "result is not a number"),
    ],
)
def test_the_error_for_an_infinite_result_depends_on_the_array(client, array, error):
    client("JSON.SET", "k", "$", array)
    assert client("JSON.NUMMULTBY k $[0] 1.7e308") == Error(f"ERR {error}")


def test_resp3_has_shapes_of_its_own(client):
    client("JSON.SET", "k", "$", SHOP)
    client("HELLO 3")
    assert client("JSON.TYPE k n") == [b"integer"]
    assert client("JSON.NUMINCRBY k n 0.5") == [4.5]
    assert client("JSON.GET k FORMAT EXPAND $.annex") == [[{b"name": b"", b"stock": []}]]
    assert client("JSON.ARRPOP k FORMAT EXPAND1 $.stock") == [b"[7]"]
    assert client("JSON.GET k $.annex.* FORMAT EXPAND1") == [[b'""', b"[]"]]
    assert client("JSON.GET k FORMAT EXPAND1 SPACE _ annex") == [[b'{"name":_"","stock":_[]}']]
    refusal = "Legacy paths are supported only with FORMAT STRINGS"
    assert client("JSON.ARRPOP none FORMAT EXPAND stock") == Error(refusal)


def test_a_script_gets_the_shapes_of_the_protocol_that_it_chose(client):
    client("JSON.SET k $ 1")
    call = "return redis.call('JSON.TYPE', 'k')"
    assert client("EVAL", f"redis.setresp(3) {call}", 0) == [b"integer"]
    client("HELLO 3")
    assert client("EVAL", call, 0) == b"integer"


def test_a_write_keeps_the_ttl_and_is_announced(rig, client):
    listener = rig.connect()
    client("CONFIG SET notify-keyspace-events Kd")
    client("JSON.SET k $ [1]")
    client("EXPIRE k 50")
    listener("SUBSCRIBE __keyspace@0__:k")
    for request in ("SET k $ [2,3]", "ARRPOP k", "FORGET k $[5]", "MSET k $[0] 1", "CLEAR k"):
        client(f"JSON.{request}")
    events = [listener.read()[2] for _ in range(4)]
    assert events == [b"json.set", b"json.arrpop", b"json.mset", b"json.clear"]
    assert client("TTL k") == 50


def test_the_module_is_named_as_clients_expect():
    with respstore.Server(answer_as="8.4") as server:
        client = server.client(decode_responses=True)
        client.json().set("k", "$", json.loads(SHOP))
        assert client.json().get("k") == json.loads(SHOP)
        for modules in client.module_list(), client.info("modules")["modules"]:
            assert {each["name"]: each["ver"] for each in modules}["ReJSON"] == 80400
        assert client.command_list(module="ReJSON") == client.acl_cat("json")
        assert len(client.acl_cat("json")) == 25
        with pytest.raises(redis.ResponseError, match="WRONGTYPE"):
            client.get("k")


@pytest.mark.parametrize("release", ["7.4", "valkey-9.1", "8.4-core"])
def test_a_release_without_the_module_has_no_trace_of_it(release):
    client = Rig(answer_as=release).connect()
    assert client("JSON.GET k").startswith("ERR unknown command")
    for request in ("MODULE LIST", "HELLO", "INFO modules", "ACL CAT", "COMMAND LIST"):
        assert "json" not in repr(client(request)).lower()
