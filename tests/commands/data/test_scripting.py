"""Scripts and functions give Redis's replies."""

import json
import random

import msgpack
import pytest

from respstore.base.words import quote
from tests.support.paths import TEST_DATA
from tests.support.random_values import random_value

CASES = TEST_DATA / "lua"


def request(*words):
    return " ".join(quote(w if isinstance(w, bytes) else str(w).encode()).decode() for w in words)


def cases(name):
    return (CASES / f"{name}.lua").read_text().splitlines()[1:]


def library(name, *functions):
    lines = [
        f"redis.register_function('{f}', function(k, a) return {{k, a}} end)" for f in functions
    ]
    return "\n".join([f"#!lua name={name}", *lines])


@pytest.mark.parametrize(
    "name", ["sandbox", "redis_api", "results", "numbers", "cjson", "cmsgpack", "struct"]
)
def test_scripts(same_as_redis, name):
    same_as_redis([request("EVAL", script, 0) for script in cases(name)])


def test_library_code(same_as_redis):
    same_as_redis(
        [
            request("FUNCTION", "LOAD", "REPLACE", f"#!lua name=lib\n{code}")
            for code in cases("libraries")
        ]
        + ["FCALL F 0"]
    )


def test_eval_and_the_cache(same_as_redis):
    same_as_redis(r"""
        EVAL "return {KEYS, ARGV}" 2 a b c
        EVAL "return {KEYS, ARGV}" 1 a
        EVAL "return 1" a
        EVAL "return 1" 1
        EVAL "return 1" -1
        EVALSHA a a
        SCRIPT LOAD "return 2"
        SCRIPT LOAD "return +"
        EVALSHA 7F923F79FE76194C868D7E1D0820DE36700EB649 0
        EVALSHA_RO 7f923f79fe76194c868d7e1d0820de36700eb649 x
        SCRIPT EXISTS 7F923F79FE76194C868D7E1D0820DE36700EB649 other
        SCRIPT FLUSH other
        SCRIPT FLUSH async
        EVALSHA 7f923f79fe76194c868d7e1d0820de36700eb649 0
        SCRIPT KILL
        SCRIPT DEBUG other
        SCRIPT DEBUG no
        EVAL_RO "return redis.call('set', 'k', 1)" 0
        EVAL_RO "return redis.call('publish', 'k', 1)" 0
        MULTI
        EVAL "return redis.call('incr', KEYS[1])" 1 n
        EVAL "return redis.call('nothing')" 0
        BLPOP none 0
        EXEC
        EVAL "local a = 1\n\nreturn redis.call('nothing')" 0
    """)
    many = [str(number) for number in range(9000)]
    same_as_redis([request("EVAL", "return {#KEYS, KEYS[4500], #ARGV, ARGV[1]}", 4500, *many)])


def test_rewriting_tail_calls_spares_data_and_recursion(rig):
    client = rig.connect()
    # A constructor this long has words of data among its instructions.
    long_table = "local t = {" + "1," * 30_000 + "} return tostring(#t)"
    assert client("EVAL", long_table, 0) == b"30000"
    recursion = """
        local function loop(self, n)
          local text = tostring(n) .. KEYS[1]
          if n == 0 then return text end
          return self.loop(self, n - 1)
        end
        return loop({loop = loop}, 50000)
    """
    assert client("EVAL", recursion, 1, "k") == b"0k"


def test_a_tail_call_stays_one_after_a_closure_has_captured_a_library(rig):
    script = """
        local function loop(again, n)
          local library = string
          local function shout(text) return library.upper(text) end
          if n == 0 then return shout('done') end
          return again(again, n - 1)
        end
        return loop(loop, 50000)
    """
    assert rig.connect()("EVAL", script, 0) == b"DONE"


@pytest.mark.parametrize(
    "statement",
    ["n = n + 1", "seen[n] = true", "if n > 1 then return n end", "local f = function() n = 0 end"],
)
def test_an_error_in_a_returned_call_names_its_line_whatever_comes_before(rig, statement):
    script = f"""local function helper(n, seen)
          local call = redis.call
          {statement}
          return call('GET')
        end
        helper(1, {{}})
    """
    assert str(rig.connect()("EVAL", script, 0)).endswith("on @user_script:4.")


def test_shebangs(same_as_redis):
    same_as_redis(r"""
        EVAL "#!lua\nreturn missing" 0
        EVAL "#!lua\r\nreturn 1" 0
        EVAL "#!lua" 0
        EVAL "#!lua flags=\"a\nreturn 1" 0
        EVAL "#!LUA\nreturn 1" 0
        EVAL "#!lua flags=a\nreturn 1" 0
        EVAL "#!lua a\nreturn 1" 0
        EVAL "#!lua flags=\nreturn redis.call('set', 'k', 1)" 0
        EVAL "#!lua flags=no-writes,allow-stale\nreturn redis.call('del', 'k')" 0
        EVAL_RO "#!lua\nreturn 1" 0
        EVAL_RO "#!lua flags=no-writes\nreturn redis.call('get', 'k')" 0
    """)


def test_function_commands(same_as_redis):
    described = (
        "#!lua name=one\nredis.register_function{function_name='ro', description='reads', "
        "flags={'allow-stale', 'no-writes'}, callback=function() return redis.call('del', 'k') end}"
    )
    same_as_redis(
        [
            request("FUNCTION", "LOAD", library("one", "f")),
            request("FUNCTION", "LOAD", library("one", "g")),
            request("FUNCTION", "LOAD", library("two", "F")),
            "FCALL F 1 key arg",
            "FCALL_RO f 0",
            "FCALL f x",
            "FCALL nothing x",
            request("FUNCTION", "LOAD", "REPLACE", described),
            *r"""
            FCALL f 0
            FCALL_RO ro 0
            FUNCTION LIST WITHCODE LIBRARYNAME O*
            FUNCTION LIST LIBRARYNAME other
            FUNCTION LIST LIBRARYNAME
            FUNCTION LIST WITHCODE WITHCODE
            FUNCTION STATS
            ? FUNCTION DUMP
            FUNCTION RESTORE damaged
            FUNCTION RESTORE damaged other
            FUNCTION restore a b c
            FUNCTION LOAD "return 1"
            FUNCTION LOAD "#!lua name=a"
            FUNCTION LOAD "#!lua\nreturn 1"
            FUNCTION LOAD "#!js name=a\nreturn 1"
            FUNCTION LOAD "#!LUA NAME=a-\nreturn 1"
            FUNCTION LOAD "#!lua name=a name=b\nreturn 1"
            FUNCTION LOAD a b c
            FUNCTION DELETE ONE
            FUNCTION DELETE one
            FUNCTION FLUSH other
            FUNCTION KILL
            """.splitlines(),
        ]
    )


def test_restore_is_all_or_nothing(rig):
    client = rig.connect()
    client("FUNCTION", "LOAD", library("one", "f"))
    client("FUNCTION", "LOAD", library("two", "g"))
    payload = client("FUNCTION DUMP")
    client("FUNCTION FLUSH")
    client("FUNCTION", "LOAD", library("three", "g"))
    assert client("FUNCTION", "RESTORE", payload, "REPLACE") == "ERR Function g already exists"
    assert client("FCALL f 0") == "ERR Function not found"
    assert client("FUNCTION", "RESTORE", payload, "FLUSH") == "OK"
    assert [entry[1] for entry in client("FUNCTION LIST")] == [b"one", b"two"]
    assert client("FUNCTION", "RESTORE", payload) == "ERR Library one already exists"
    assert client("FUNCTION", "RESTORE", payload, "REPLACE") == "OK"
    assert client("FCALL g 0 a") == [[], [b"a"]]


def test_json_and_msgpack_agree_with_pythons(rig):
    client = rig.connect()
    chance = random.Random(5)
    to_msgpack = "return cmsgpack.pack(cjson.decode(ARGV[1]))"
    to_json = "return cjson.encode(cmsgpack.unpack(ARGV[1]))"
    for _ in range(200):
        value = random_value(chance)
        text = json.dumps(
            value, ensure_ascii=chance.random() < 0.5, indent=chance.choice([None, 1])
        )
        assert msgpack.unpackb(client("EVAL", to_msgpack, 0, text)) == value
        assert json.loads(client("EVAL", to_json, 0, msgpack.packb(value))) == value


def test_bit_agrees_with_pythons_operators(rig):
    client = rig.connect()
    chance = random.Random(6)
    script = """
        local a, b = ARGV[1], ARGV[2]
        return {bit.band(a, b), bit.bor(a, b), bit.bxor(a, b), bit.lshift(a, b), bit.arshift(a, b)}
    """
    for _ in range(200):
        a, b = (chance.randrange(-(2**31), 2**31) for _ in range(2))
        expected = [a & b, a | b, a ^ b, a << b % 32, a >> b % 32]
        assert client("EVAL", script, 0, a, b) == [(n + 2**31) % 2**32 - 2**31 for n in expected]


def test_lua_numbers_are_cut_to_integers_in_replies(same_as_redis):
    """https://github.com/dragonflydb/dragonfly/issues/2664"""
    same_as_redis(
        f'EVAL "return {expression}" 0'
        for expression in [
            "8.75",
            "{-2.5, 9 / 2, {0.99}}",
            "'n' .. 12 / 4",
            "2 ^ 53",
            "{double = 8.75}",
            "redis.call('ECHO', 8.75)",
            "redis.call('ECHO', 12 / 4)",
        ]
    )


def test_scripts_have_redis_libraries(same_as_redis):
    """https://github.com/stipsan/ioredis-mock/issues/1143"""
    same_as_redis("""
        EVAL "local packed = cmsgpack.pack({5, 'hi'}) return {#packed, cmsgpack.unpack(packed)}" 0
        EVAL "return cjson.decode(cjson.encode({5, 'hi'}))" 0
        EVAL "return {struct.unpack('>Hs', struct.pack('>Hs', 5, 'hi'))}" 0
        EVAL "return bit.tohex(bit.bxor(5, 255))" 0
    """)
