"""A script whose helper functions are made only once behaves as if they were made on every run."""

import random

import pytest

from respstore.lua.cache import RUNS_BEFORE_TUNING
from tests.lua.tuning import tune
from tests.support.processes import needs_reference
from tests.support.wire import Connection

# Each is run with several arguments in turn, so that anything kept from an earlier run would show.
SCRIPTS = [
    "local call = redis.call local function f(x) return call('echo', x) end return f(ARGV[1])",
    "local function f(n) return n > 0 and n + f(n - 1) or 0 end return f(tonumber(ARGV[1]))",
    "local n = 0 local function f() n = n + 1 return n end f() return f()",
    "local n = 0 local function f() return function() n = n + 1 end end f()() return n",
    "local n = 0 local function get() return n end local function set() n = 5 end set()"
    " return get()",
    "local n = 1 local function f() return n end n = ARGV[1] return f()",
    "local n = 1 local function f() return n end if ARGV[1] == '2' then n = nil end return f()",
    "local n = ARGV[1] == '2' and 'two' or 10 local function f() return n end return f()",
    "local f = ARGV[1] == '2' and tostring or function() return 7 end return f(1)",
    "local t = {} local function f() t[#t + 1] = 1 return #t end return f()",
    "local function f() f = function() return 2 end return 1 end return {f(), f()}",
    "local function f() return 1 end local function g() return f() end"
    " if ARGV[1] == '2' then f = function() return 2 end end return g()",
    "local a, b = ARGV[1], function() return 3 end local function f() return a .. b() end"
    " return f()",
    "local t = {} repeat local function f() end t[#t + 1] = f"
    " until #t == 2 and assert(t[1] ~= t[2])",
    "local t = {} for i = 1, 2 do t[i] = function() end end return t[1] == t[2]",
    "if ARGV[1] == '2' then local function f() return 2 end return f() end",
    "local call = redis.pcall\nlocal function f()\nreturn call('nonesuch')\nend\nreturn f()",
    "local call = redis.call\nlocal function f(t)\nreturn t.x\nend\nlocal y = f()",
    "local function f() end\nlocal function g() return f end\nreturn g.x",
    "local redis = {call = ARGV[1]} local call = redis.call local function f() return call end"
    " return f()",
    "local function f() x = 1 end f()",
    "local function f(...) return select('#', ...) end return f(...)",
    "".join(f"local function f{n}() return {n} end " for n in range(198)) + "return f0() + f197()",
    "local t = {" + "1," * 26_000 + "} local function f() return 1 end return #t + f()",
]


def random_script(chance):
    """Declares and assigns variables, each a number or a function, and returns their values."""
    names = []

    def value(depth=0):
        options = ["7", "'8'", "tonumber(ARGV[1])", "ARGV[1] == '2' and 3 or 4", *names[-3:]]
        if depth < 2 and chance.random() < 0.6:
            return f"function() {body(depth + 1)} end"
        return chance.choice(options)

    def body(depth):
        assignment = f"{chance.choice(names)} = 1" if names and chance.random() < 0.15 else ""
        return f"{assignment} return {value(depth)}"

    lines = ["local function show(x) return type(x) == 'function' and show(x()) or x end"]
    for number in range(chance.randrange(2, 9)):
        name = f"v{number}"
        declarations = [f"local {name} = {value()}", f"local function {name}() {body(1)} end"]
        lines.append(chance.choice(declarations))
        names.append(name)
        wrapper = chance.choice(["if ARGV[1] == '2' then % end", "for _ = 1, 2 do % end", "%"])
        asides = [f"{chance.choice(names)} = 5", f"do local w = {value()} show(w) end"]
        if chance.random() < 0.3:
            lines.append(wrapper.replace("%", chance.choice(asides)))
    return "\n".join([*lines, "return {" + ", ".join(f"show({name})" for name in names) + "}"])


@needs_reference
@pytest.mark.parametrize("is_random", [False, True])
def test_every_run_gives_the_reply_of_redis(rig, reference_port, is_random):
    chance = random.Random(1)
    scripts = [random_script(chance) for _ in range(200)] if is_random else SCRIPTS
    ours = rig.connect()
    with Connection(reference_port) as redis:
        for script in scripts:
            tune(ours, script, 0, 1)
            for argument in (1, 2, 3):
                words = ("EVAL", script, 0, argument)
                assert ours(*words) == redis(*words), script[:1000]


def test_a_helper_is_not_made_again(rig):
    helpers = "".join(f"local function f{n}() return call, f{n // 2} end " for n in range(100))
    script = f"""
        local call = redis.call
        collectgarbage()
        local before = collectgarbage('count')
        {helpers}
        return (collectgarbage('count') - before) * 1024
    """
    client = rig.connect()
    for _ in range(RUNS_BEFORE_TUNING):
        assert client("EVAL", script, 0) > 4000
    assert client("EVAL", script, 0) < 100
