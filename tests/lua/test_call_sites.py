"""A call whose constants are prepared beforehand runs the same command as any other."""

import random

import pytest

from tests.lua.tuning import tune
from tests.support.processes import needs_reference
from tests.support.rig import Rig
from tests.support.wire import Connection

LIST = "return redis.call('lrange', 'list', 0, -1)"
# Each is run with several arguments in turn.
SCRIPTS = [
    f"redis.call('rpush', 'list', -0, 0.1, -7, 1e15, 2^63, 1e300, '', 'a\\0b') {LIST}",
    f"redis.call(ARGV[1] == '2' and 'lpush' or 'rpush', 'list', 'a', 'b') {LIST}",
    f"redis.call('rpush', 'list', unpack({{}})) {LIST}",
    f"redis.call('rpush', 'list', 'a', ('x'):rep(40):byte(1, ARGV[1] * 8)) {LIST}",
    f"redis.call('rpush', 'list'{', ARGV[1], 5' * 18}) {LIST}",
    f"redis.call('rpush', 'list'{', ARGV[1], 5' * 30}) {LIST}",
    "return redis.call('echo', nil)",
    "return redis.pcall('echo', ARGV[1] == '2' and {} or 'a')",
    "return redis.call()",
    "return {redis.pcall('echo', KEYS[1]), redis.pcall('echo', KEYS[2]), redis.pcall('echo', 1)}",
    "return {redis.pcall('echo', ARGV[0]), redis.pcall('echo', ARGV[1.5])}",
    "return {redis.call('echo', ARGV[1]), redis.pcall('echo', ARGV[2])}",
    "ARGV[1] = 'changed' return redis.call('echo', ARGV[1])",
    "local function f() table.remove(KEYS) end f() return redis.call('echo', KEYS[1])",
    "local a, b, c = ('xy'):find('y', 1) return redis.pcall('mset', a, b, 'c', c)",
    "local a, b = KEYS[1], 'b' b = ARGV[1] redis.call('set', a, b) return redis.call('get', a)",
    "local t = {'a', 'b', 'c', 'd', 'e'} for _, v in next, t do return redis.call('echo', v) end",
    "local k = ARGV[1] .. '' for n = 1, 5000 do redis.call('rpush', 'l' .. k, n) end"
    " return redis.call('lrange', 'l' .. k, 0, -1)",
    "local k = ARGV[1] .. '' redis.setresp(3) return {type(redis.call('get', k))}",
    "local k = ARGV[1] .. '' redis.call('set', k, 'a')\nredis.call('incr', k)\nreturn 1",
    "return coroutine.wrap(function(k) return redis.call('type', k) end)(ARGV[1])",
    "return redis.call(5)",
    "redis.call('set', 'k', 'a')\nredis.call('incr', 'k')\nreturn 1",
    "redis.call('set', 'k', 'a')\nredis.pcall('incr', 'k')\nreturn 1",
    "local reply = redis.call('set', 'k', 'a') return reply.ok",
    "return {pcall(function() redis.call('nonesuch', 1) end)}",
    "return (ARGV[1] == '2' and redis.call or redis.pcall)('nonesuch')",
    "return (ARGV[1] == '2' and {call = type} or redis).call('ping')",
    "local r = redis repeat r.call('incr', 'n') local was = r r = {call = type} until was ~= redis"
    " return redis.call('get', 'n')",
    "local call = redis.call if ARGV[1] == '2' then call = type end return call('ping')",
    "local call = redis.call local function f() call = type end f() return call('ping')",
    "local a do local f = type a = f('ping') end local call = redis.call return {a, call('ping')}",
    "local call = redis.pcall local function f() return function() return call('no') end end"
    " return f()()",
    "local redis = {call = type} return redis.call('ping')",
    "return coroutine.wrap(function(...) return {redis.call('echo', ...)} end)(ARGV[1])",
    "redis.setresp(3) redis.call('hset', 'h', 'a', 1) return redis.call('hgetall', 'h').map.a",
    "".join(f"redis.call('rpush', 'list', {n}) " for n in range(400)) + LIST,
]


def random_script(chance):
    """Pushes the values of expressions that may be constant, or only look so."""

    declared = []

    def value(depth=0):
        options = ["'a'", "'b'", "7", "ARGV[1]", "KEYS[1]", "held", *declared]
        if depth < 2 and chance.random() < 0.6:
            first, second = value(depth + 1), value(depth + 1)
            condition = chance.choice(["ARGV[1] == '2'", "true", "false", "nil", "held", "unset"])
            options = [
                f"({condition} and {first} or {second})",
                f"({first} or {second})",
                f"({first} and {second})",
                f"({first} .. {second})",
                f"({{{first}, {second}}})[2]",
                f"tostring({first})",
                f"call('echo', {first})",
            ]
        return chance.choice(options)

    lines = ["local call = redis.call local held, unset = 'h'"]
    for number in range(4):
        lines.append(f"local v{number}, w{number} = {value()}, {value()}")
        declared += [f"v{number}", f"w{number}"]
        if chance.random() < 0.2:
            lines.append(f"if ARGV[1] == '2' then {chance.choice(declared)} = 'new' end")
        words = ", ".join(value() for _ in range(chance.randint(1, 4)))
        line = f"{chance.choice(['call', 'redis.call'])}('rpush', 'list', {words})"
        wrapper = chance.choice(
            ["%", "for _ = 1, 2 do % held = 'i' end", "pcall(function() % end)"]
        )
        lines.append(wrapper.replace("%", line))
    return "\n".join([*lines, LIST])


def scripts_of(is_random):
    chance = random.Random(1)
    return [random_script(chance) for _ in range(100)] if is_random else SCRIPTS


@needs_reference
@pytest.mark.parametrize("is_random", [False, True])
@pytest.mark.parametrize("is_function", [False, True])
def test_every_run_gives_the_reply_of_redis(rig, reference_port, is_random, is_function):
    ours = rig.connect()
    with Connection(reference_port) as redis:
        for script in scripts_of(is_random):
            if is_function:
                code = f"redis.register_function('f', function(KEYS, ARGV) {script} end)"
                for client in (ours, redis):
                    client("FUNCTION", "LOAD", "REPLACE", f"#!lua name=lib\n{code}")
            else:
                tune(ours, script, 1, "key", 1)
            for argument in (1, 2, 3):
                for client in (ours, redis):
                    client("FLUSHALL")
                words = ("FCALL", "f") if is_function else ("EVAL", script)
                words += (1, f"key{argument}", argument)
                assert ours(*words) == redis(*words), script[:1000]


def test_a_site_cannot_pass_more_than_the_heap_may_hold():
    client = Rig(script_max_memory="2mb").connect()
    script = f"local s = ('a'):rep(ARGV[1]) return redis.call('exists', 'k'{', s' * 12})"
    tune(client, script, 0, 1)
    assert client("EVAL", script, 0, 100_000) == 0
    assert client("EVAL", script, 0, 300_000).startswith("ERR not enough memory")


def test_a_site_follows_later_changes_of_permissions_and_release(rig):
    client = rig.connect()
    script = "return redis.call('sintercard', 1, 'k')"
    tune(client, script, 0)
    assert client("EVAL", script, 0) == 0
    client("ACL SETUSER default -sintercard")
    assert client("EVAL", script, 0).startswith("ERR ACL failure")
    client("CONFIG SET answer-as 6.2")
    assert "Unknown Redis command" in client("EVAL", script, 0)


def test_the_sites_of_a_replaced_library_are_freed(rig):
    client = rig.connect()
    calls = "".join(f"redis.call('echo', {number}) " for number in range(20))
    code = f"#!lua name=lib\nredis.register_function('f', function() {calls} end)"
    counter = "redis.register_function('kb', function() collectgarbage() collectgarbage()"
    client("FUNCTION", "LOAD", f"#!lua name=counter\n{counter} return gcinfo() end)")
    sizes = []
    for _ in range(2):
        for _ in range(50):
            client("FUNCTION", "LOAD", "REPLACE", code)
        sizes.append(client("FCALL kb 0"))
    assert sizes[1] < sizes[0] + 50


def test_a_library_cannot_call_commands_while_it_loads(same_as_redis):
    same_as_redis(r"""
        FUNCTION LOAD "#!lua name=lib\nlocal function f() redis.call('set', 'k', 1) end f()"
        EXISTS k
    """)


def test_a_library_that_is_loaded_again_starts_afresh(rig):
    client = rig.connect()
    source = (
        "#!lua name=lib\nlocal calls = 0\nredis.register_function('count', function(keys)"
        " calls = calls + 1 redis.call('SET', keys[1], calls) return calls end)"
    )
    for before in ["PING", "PING", "FUNCTION DELETE lib", "FUNCTION FLUSH"]:
        client(before)
        assert client("FUNCTION", "LOAD", "REPLACE", source) == b"lib"
        assert [client("FCALL count 1 k"), client("FCALL count 1 k")] == [1, 2]
        assert client("GET k") == b"2"
    client("FUNCTION", "LOAD", "REPLACE", source.replace("= 0", "= 5"))
    assert client("FCALL count 1 k") == 6
