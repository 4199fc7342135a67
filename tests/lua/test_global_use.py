"""Scripts that share their KEYS and ARGV tables, or run unguarded, can never tell that they do."""

import pytest

from tests.lua.tuning import tune
from tests.support.paths import TEST_DATA
from tests.support.processes import needs_reference
from tests.support.wire import Connection

READER = "return {#KEYS, #ARGV, KEYS[1], ARGV[1], ARGV[#KEYS + 1] or 0}"
SMALL_READER = "return {#KEYS, #ARGV, KEYS[2] or 0, ARGV[8] or 0, ARGV[9] or 0, ARGV.x or 0}"
MEDDLERS = [
    "ARGV.x = 1 KEYS[2] = 2",
    "local list = ARGV local first = list[1] list.x = first",
    "local list list = ARGV list[9] = 9",
    "(ARGV or {}).x = 1",
    "(nil or ARGV).x = 1",
    "table.insert(KEYS, 'k')",
    "setmetatable(ARGV, {__index = function() return 'leak' end})",
    "local function deep() return function() ARGV.x = 1 end end deep()()",
    "_G.ARGV.x = 1",
    "loadstring('ARGV.x = 1')()",
    "local code = 'ARGV.x = 1' load(function() local c = code code = nil return c end)()",
    "ARGV = {x = 1}",
    "local function deep() tonumber = nil end deep()",
    "pcall(function() redis = nil end) return type(redis)",
    "return nonesuch",
    "local least = math.min(1, 2) math.min = nil",
    "local least = math.min(1, 2) rawset(math, 'min', 1)",
    "local list = redis local level = list.LOG_DEBUG list.x = 1",
    "local level = redis.LOG_DEBUG local function deep() table.insert(redis, 1) end deep()",
    "local text = string.rep('a', 2) return string == _G.string",
    "tonumber = tonumber",
]


@needs_reference
@pytest.mark.parametrize("meddler", MEDDLERS)
def test_a_script_leaves_nothing_to_the_next(rig, reference_port, meddler):
    ours = rig.connect()
    for script in (meddler, SMALL_READER, READER):
        tune(ours, script, 1, "key")
    with Connection(reference_port) as redis:
        for count in (9, 8, 1, 0, 3):
            for script in (meddler, SMALL_READER, READER):
                words = ("EVAL", script, 1, "key", *range(count))
                assert ours(*words) == redis(*words), (script, count)


def test_a_tuned_script_follows_a_change_of_release(rig):
    client = rig.connect()
    script = "return server.call('echo', redis.SERVER_NAME)"
    client("CONFIG SET answer-as valkey-9.0")
    tune(client, script, 0)
    assert client("EVAL", script, 0) == b"valkey"
    client("CONFIG SET answer-as 8.0")
    assert "nonexistent global variable 'server'" in client("EVAL", script, 0)


def test_a_large_argument_is_not_kept(rig):
    client = rig.connect()
    tune(client, "return #ARGV[1]", 1, "key", "x")
    assert client("EVAL", "return #ARGV[1]", 1, "key", "x" * 1_000_000) == 1_000_000
    assert client("EVAL", "collectgarbage() return gcinfo()", 0) < 500


@pytest.mark.parametrize("name", ["sandbox", "redis_api", "results"])
def test_tuning_changes_no_reply(rig, name):
    client = rig.connect()

    def reply_to(script):
        client("FLUSHALL")
        return client("EVAL", script, 1, "key", "argument")

    for script in (TEST_DATA / "lua" / f"{name}.lua").read_text().splitlines()[1:]:
        untuned = reply_to(script)
        tune(client, script, 1, "key", "argument")
        assert reply_to(script) == untuned, script
