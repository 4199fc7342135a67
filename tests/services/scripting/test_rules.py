"""What keeps a script from harming the server, and how scripts meet the rest of the engine."""

import signal

import pytest

from respstore.keyspace.journal import Feed
from respstore.resp.writer import encode_request
from respstore.services.scripting.scripts import Scripting
from tests.support.rig import WAITING, Rig
from tests.support.systems import needs_unix

BUSY = "BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE."


def while_busy(rig, *requests):
    """Has another client send these from inside the next long script. Gives its replies."""
    other, waiting, replies = rig.connect(), list(requests), []

    def serve():
        if waiting:
            request = waiting.pop(0)
            replies.append(request() if callable(request) else other(request))

    rig.host.serve_while_busy = serve
    return replies


@pytest.mark.parametrize(
    "script",
    [
        "while true do end",
        "local function f() return f() end f()",
        "while true do pcall(function() while true do end end) end",
        "local function f() while true do end end while true do xpcall(f, f) end",
        "xpcall(error, function() while true do end end) while true do end",
        "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
        "while true do pcall(coroutine.wrap(function() while true do end end)) end",
        "coroutine.wrap(function() coroutine.resume(coroutine.running()) while true do end end)()",
        "while true do load(function() while true do end end) end",
        "local function f() while true do pcall(f) end end f()",
        "local function f(n) for _ = 1, n do coroutine.wrap(f)(n - 1) end end f(30)",
        "table.sort({1, 2}, function() while true do redis.pcall('get', 'k') end end)",
        "local t = {} for _ = 1, 99 do t = {t, t} end return t",
        "local t = {} for _ = 1, 99 do t = {t, t} end return cjson.encode(t)",
        "local t = {1} while true do pcall(coroutine.wrap(cjson.encode), t) end",
    ],
)
def test_an_endless_script_can_be_killed(script):
    rig = Rig(busy_reply_threshold=1)
    replies = while_busy(rig, "GET k", "FUNCTION KILL", "SCRIPT KILL")
    client = rig.connect()
    assert client("EVAL", script, 0).startswith("ERR Script killed by user")
    assert replies == [BUSY, BUSY, "OK"]
    assert client("EVAL", "return 1", 0) == 1


@needs_unix
@pytest.mark.parametrize(
    "body", ["", "pcall(function() while true do end end)", "pcall(redis.pcall)", "cjson.encode(1)"]
)
def test_an_exception_from_a_signal_handler_ends_the_script_and_is_raised(body):
    def interrupt(*_):
        raise KeyboardInterrupt

    # Interpreted code in the poll lets the compiled build notice the signal too.
    rig = Rig(busy_reply_threshold=1)
    while_busy(rig)
    client = rig.connect()
    client("EVAL", "return cjson.encode(1)", 0)
    former = signal.signal(signal.SIGVTALRM, interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.03)
            client("EVAL", f"while true do {body} end", 0)
    finally:
        signal.signal(signal.SIGVTALRM, former)
    assert rig.connect()("EVAL", "return 1", 0) == 1


def test_a_script_that_has_written_ends_only_with_the_server():
    rig = Rig(busy_reply_threshold=1)
    replies = while_busy(rig, "SCRIPT KILL", rig.engine.instance.service(Scripting).abandon)
    reply = rig.connect()("EVAL", "redis.call('set', 'k', 1) while true do end", 0)
    assert replies[0].startswith("UNKILLABLE")
    assert "shutting down" in reply


def test_a_running_function_is_shown_and_killed():
    rig = Rig(busy_reply_threshold=1)
    replies = while_busy(rig, "FUNCTION STATS", "FUNCTION KILL")
    client = rig.connect()
    code = "#!lua name=lib\nredis.register_function('f', function() while true do end end)"
    client("FUNCTION", "LOAD", code)
    assert "killed" in client("FCALL f 1 k a")
    assert replies[0][1][:4] == [b"name", b"f", b"command", [b"FCALL", b"f", b"1", b"k", b"a"]]


@pytest.mark.parametrize(
    "script",
    [
        "local t = {} while true do t[#t + 1] = {} end",
        "local s = 'a' while true do pcall(function() s = s .. s end) end",
        "local t = {} while true do coroutine.resume(coroutine.create(function() t = {t} end)) end",
        "local t = {} while true do t = {t, redis.pcall('mget', 'a', 'b')} end",
        "local t = {} while true do t = {t, redis.sha1hex(tostring(t))} end",
        "local t = {} while true do t = {t, redis.pcall('get', {}, type)} end",
        "return string.rep('a', 2^31 - 1)",
        "local t = {} for _ = 1, 99 do t = {t, t} end return t",
        "local t = {} for i = 1, 99 do t = {t, t, t, t} end return cmsgpack.pack(t)",
        "local t, s = {}, ('a'):rep(1e5) for i = 1, 999 do t[i] = s end pcall(cjson.encode, t)",
        "local t = {} while true do t = {t, select(2, pcall(cjson.decode, '[[1],{}]'))} end",
        "local t = {} while true do t = {t, select(2, pcall(cjson.encode, {1, 'a', type}))} end",
        "pcall(cjson.encode, ('\\1'):rep(2e5))",
        "pcall(cjson.decode, '[' .. ('1,'):rep(1e5) .. '1]')",
        "pcall(cmsgpack.unpack, '\\221\\0\\3\\0\\0' .. ('\\144'):rep(2e5))",
        "local t, s = {}, ('a'):rep(1e5) for i = 1, 1000 do t[i] = s end return t",
        "local t = {('a'):rep(1e5)} for i = 2, 999 do t[i] = t[1] end redis.call('del', unpack(t))",
    ],
)
def test_a_script_that_outgrows_its_memory_is_stopped(script):
    client = Rig(script_max_memory="2mb").connect()
    assert client("EVAL", script, 0).startswith("ERR not enough memory")
    assert client("EVAL", "return #string.rep('a', 1e5)", 0) == 100_000


def test_values_too_large_for_lua_are_refused():
    client = Rig(script_max_memory="2mb").connect()
    large = b"a" * 3_000_000
    client("SET", "k", large)
    assert client("EVAL", "return 1", 0, large).startswith("ERR not enough memory")
    assert client("EVAL", "return redis.call('get', 'k')", 0).startswith("ERR not enough memory")
    assert client("EVAL", b"--" + large, 0).startswith("ERR not enough memory")
    assert client("EVAL", "return redis.call('strlen', 'k')", 0) == len(large)


def test_garbage_does_not_count_against_the_limit():
    client = Rig(script_max_memory="2mb").connect()
    for number in range(100):
        assert client("EVAL", "return #ARGV[1]", 0, b"%100000d" % number) == 100_000


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ("return unpack({}, -2^31, 2^31 - 1)", "too many results"),
        ("return unpack({}, 2^31)", "too many results"),
        ("return ('a'):rep(3e5):find(('a?'):rep(3e5))", "pattern too complex"),
        (
            "cjson.decode_max_depth(1e9) cjson.decode(('['):rep(1e5) .. (']'):rep(1e5))",
            "stack overflow",
        ),
        ("error({})", "unknown error"),
        ("error(setmetatable({}, {__index = function() while true do end end}))", "unknown error"),
        ("return python", "nonexistent global"),
        ("return debug", "nonexistent global"),
        ("return redis.call.__globals__", "attempt to index"),
        ("select(2, pairs(string)).upper = nil", "readonly"),
    ],
)
def test_hostile_scripts_get_an_error(rig, script, complaint):
    assert complaint in rig.connect()("EVAL", script, 0)


def test_nothing_a_script_can_reach_is_a_python_object(rig):
    script = """
        local seen, found = {}, {}
        local function visit(value)
          if value == nil or seen[value] then return end
          seen[value] = true
          if type(value) == 'userdata' then found[#found + 1] = tostring(value) end
          visit(getmetatable(value))
          if type(value) == 'table' then
            for key, item in pairs(value) do visit(key) visit(item) end
          end
        end
        visit({_G, '', redis.pcall('nothing'), redis.call('scan', 0)})
        return found
    """
    assert rig.connect()("EVAL", script, 0) == [b"userdata: (nil)"]


def test_a_cyclic_result_is_cut_off(rig):
    reply = rig.connect()("EVAL", "local t = {} t[1] = t return t", 0)
    while isinstance(reply, list):
        [reply] = reply
    assert reply == "ERR reached lua stack limit"


def test_only_the_most_recent_evals_stay_cached(rig):
    client = rig.connect()
    pinned = client("SCRIPT", "LOAD", "return 'pinned'")
    own_sha = "return redis.sha1hex(ARGV[1])"
    used, unused = (client("EVAL", own_sha, 0, source) for source in (own_sha, "return 0"))
    for number in range(501):
        client("EVAL", f"return {number}", 0)
        client("EVALSHA", used, 0, "")
    assert client("SCRIPT", "EXISTS", pinned, used, unused) == [1, 1, 0]


def test_scripts_with_data_pasted_in_do_not_fill_the_heap():
    client = Rig(script_max_memory="2mb").connect()
    for number in range(100):
        assert client("EVAL", f"return #'{number:<50000}'", 0) == 50_000


def test_the_journal_gets_a_scripts_effects_as_one_unit(rig):
    journal = rig.engine.keyspace.journal
    journal.connect_replicas(Feed(True))
    script = """
        redis.call('set', 'a', 1)
        redis.set_repl(redis.REPL_AOF)
        redis.call('set', 'b', 1)
        redis.set_repl(redis.REPL_ALL)
        redis.call('incr', 'a')
        redis.set_repl(redis.REPL_NONE)
    """
    client = rig.connect()
    client("EVAL", script, 0)
    client("FUNCTION FLUSH")
    effects = ["MULTI", "SELECT 0", "set a 1", "incr a", "EXEC", "FUNCTION FLUSH"]
    expected = b"".join(encode_request(effect.encode().split()) for effect in effects)
    assert journal.replicas.take().upper() == expected.upper()


def test_object_stores_work_in_scripts_and_locks_hold_them_off(rig):
    client, holder = rig.connect(), rig.connect()
    client("OS.DEFINE tokens")
    script = """
        redis.call('os.store', 'tokens', 'k', 'v')
        redis.call('os.use', 'tokens')
        return {redis.call('get', 'k'), redis.call('os.contains', 'tokens', 'k')}
    """
    assert client("EVAL", script, 0) == [b"v", 1]
    assert client("GET k") is None
    token = holder("OS.LOCK default k")
    write = "return redis.call('set', 'k', 1)"
    assert client("EVAL", write, 0).startswith("OS:LOCKED")
    assert client("EVAL", write, 1, "k") is WAITING
    holder("OS.UNLOCK", token)
    assert client.read() == "OK"


def test_a_script_cannot_forge_a_line_of_the_log(rig):
    rig.connect()("EVAL", "redis.log(redis.LOG_WARNING, 'a\\nb', 1)", 0)
    assert rig.host.lines == ["a\\nb 1"]


def test_flags_decide_what_a_script_may_do_without_memory(rig):
    client = rig.connect()
    client("SET k 1")
    client("CONFIG SET maxmemory 1")
    write = "return redis.call('set', 'k', 2)"
    assert client("EVAL", "return redis.call('get', 'k')", 0) == b"1"
    assert client("EVAL", write, 0).startswith("OOM")
    assert client("EVAL", "#!lua\nreturn 1", 0).startswith("OOM")
    assert client("EVAL", "#!lua flags=no-writes\nreturn 1", 0) == 1
    assert client("EVAL", f"#!lua flags=allow-oom\n{write}", 0) == "OK"
    assert client("EVAL", f"redis.call('del', 'k') {write}", 0) == "OK"


def test_a_script_has_only_its_users_permissions(rig):
    client = rig.connect()
    client("ACL SETUSER reader on nopass +eval +get ~*")
    client("AUTH reader any")
    script = "return {redis.acl_check_cmd('get', 'k'), redis.acl_check_cmd('del', 'k')}"
    assert client("EVAL", script, 0) == [1, None]
    assert client("EVAL", "redis.call('del', 'k')", 0).startswith("ERR ACL failure in script")


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("local f = function() return x end setfenv(f, {x = 7}) return f()", 7),
        ("local f = function() setfenv(1, {x = 8}) return x end return f()", 8),
        ("local same = getfenv() == _G and getfenv(0) == _G return same", 1),
        ("return getfenv(redis.call) == _G and getfenv(tostring) == _G", 1),
        (
            "for i=0,9 do local ok, e = pcall(getfenv, i) assert(not ok or e == _G) end return 1",
            1,
        ),
        ("return (pcall(setfenv, redis.call, {}) or pcall(setfenv, 0, {})) and 1 or 0", 0),
    ],
)
def test_the_deprecated_lua_api_stays_inside_the_sandbox(script, expected):
    assert Rig(lua_enable_deprecated_api="yes").connect()("EVAL", script, 0) == expected
    assert "nonexistent global" in Rig().connect()("EVAL", "return getfenv", 0)
