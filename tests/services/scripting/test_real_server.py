"""Scripts in a real server: other connections, restarts, and Redis's payloads."""

import pytest

from tests.support.processes import ServerProcess, needs_reference, wait_until
from tests.support.systems import needs_unix
from tests.support.wire import Connection

LIBRARY = "#!lua name=lib\nredis.register_function('f', function() return 'called' end)"


def impatient_server(folder):
    return ServerProcess(folder, "--busy-reply-threshold", "10")


def wait_for_busy(server):
    other = server.connect()
    wait_until(lambda: other("PING").startswith("BUSY"))
    return other


def test_a_new_connection_kills_a_script_and_its_pipeline_goes_on(tmp_path):
    with impatient_server(tmp_path) as server, server.connect() as client:
        client.send("EVAL", "while true do end", 0)
        client.send("PING")
        with wait_for_busy(server), server.connect() as late:
            assert late("SHUTDOWN").startswith("BUSY")
            assert late("SCRIPT KILL") == "OK"
        assert "killed by user" in client.read()
        assert client.read() == "PONG"


@needs_unix
@pytest.mark.parametrize("by_signal", [False, True])
def test_shutting_down_keeps_no_half_of_a_script(tmp_path, by_signal):
    with impatient_server(tmp_path) as server, server.connect() as client:
        client("SET before 1")
        client.send("EVAL", "redis.call('set', 'half', 1) while true do end", 0)
        with wait_for_busy(server) as other:
            if by_signal:
                server.process.terminate()
            else:
                other.send("SHUTDOWN NOSAVE")
            server.process.wait(20)
    with ServerProcess(tmp_path) as server, server.connect() as client:
        assert client("MGET before half") == [b"1", None]


@pytest.mark.parametrize("compacted", [False, True])
def test_libraries_survive_a_crash(tmp_path, compacted):
    with ServerProcess(tmp_path) as server, server.connect() as client:
        client("FUNCTION", "LOAD", LIBRARY)
        if compacted:
            assert client("SAVE") == "OK"
    with ServerProcess(tmp_path) as server, server.connect() as client:
        assert client("FCALL f 0") == b"called"


@needs_reference
def test_function_payloads_pass_to_redis_and_back(rig, reference_port):
    ours = rig.connect()
    ours("FUNCTION", "LOAD", LIBRARY)
    with Connection(reference_port) as redis:
        assert redis("FUNCTION", "RESTORE", ours("FUNCTION DUMP"), "FLUSH") == "OK"
        assert redis("FCALL f 0") == b"called"
        ours("FUNCTION FLUSH")
        assert ours("FUNCTION", "RESTORE", redis("FUNCTION DUMP")) == "OK"
    assert ours("FCALL f 0") == b"called"
