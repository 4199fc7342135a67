"""Small requests for huge things, to a server whose memory the system caps."""

import contextlib
import sys

import pytest

from respstore.values.codecs.encoding import crc64
from tests.support.processes import RESPSTORE, ServerProcess, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")

CAPPED = ["sh", "-c", 'ulimit -d 300000 && exec "$@"', "sh", *RESPSTORE]
MEGABYTE = b"x" * (1 << 20)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ServerProcess(tmp_path_factory.mktemp("capped"), "--save", "", command=CAPPED) as server:
        yield server


@pytest.fixture
def admin(server):
    with server.connect() as connection:
        yield connection
        assert connection("FLUSHALL") == "OK"


@contextlib.contextmanager
def setting(admin, name, value):
    before = admin("CONFIG", "GET", name)[1]
    assert admin("CONFIG", "SET", name, value) == "OK"
    yield
    assert admin("CONFIG", "SET", name, before) == "OK"


@pytest.mark.parametrize(
    ("words", "refusal"),
    [
        ("SETRANGE k 536870912 x", "ERR string exceeds"),
        ("SETBIT k 4294967296 1", "ERR bit offset"),
        ("SETRANGE k 500000000 x", "OOM"),
        ("SRANDMEMBER set -10000001", "ERR reply would exceed"),
        ("HRANDFIELD hash -10000001", "ERR reply would exceed"),
        ("ZRANDMEMBER zset -10000001", "ERR reply would exceed"),
        ("SRANDMEMBER large -2000", "ERR reply would exceed"),
        (
            """EVAL "return cjson.decode(string.rep('[', 1e5))" 0""",
            "ERR user_script:1: Found too many nested",
        ),
        (f"OS.DEFINE {'n' * 1025}", "ERR"),
        (f"OS.ADVANCE default k {'1' * 4097} NUMBER", "ERR"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_request_past_a_limit_is_refused(admin, words, refusal):
    for seed in ("SADD set a", "HSET hash a 1", "ZADD zset 1 a"):
        admin(seed)
    admin("SADD", "large", MEGABYTE)
    assert admin(words).startswith(refusal)
    assert admin("EXISTS k") == 0


@pytest.mark.parametrize(
    "data", [b"*1\r\n$536870913\r\n", b"*2147483648\r\n", b"x" * 65537], ids=lambda data: data[:9]
)
def test_a_request_that_claims_too_much_ends_its_connection(server, data):
    with server.connect() as connection:
        connection.socket.sendall(data)
        assert connection.read().startswith("ERR Protocol error")


def test_claims_within_the_limits_cost_nothing_until_they_arrive(server, admin):
    with contextlib.ExitStack() as stack:
        for _ in range(10):
            stack.enter_context(server.connect()).socket.sendall(b"*2147483647\r\n$536870912\r\nx")
        wait_until(lambda: admin("CLIENT LIST").count(b"\n") == 11)


@pytest.mark.parametrize("data", [b"*11\r\n", b"*1\r\n$16385\r\n"])
def test_requests_are_small_before_logging_in(server, admin, data):
    with setting(admin, "requirepass", "secret"), server.connect() as stranger:
        stranger.socket.sendall(data)
        assert "unauthenticated" in stranger.read()


@pytest.mark.parametrize("first", ["MULTI", "BLPOP q 0"])
def test_requests_cannot_pile_up(server, admin, first):
    with setting(admin, "client-query-buffer-limit", "8mb"), server.connect() as hoarder:
        hoarder.send(first)
        with pytest.raises(ConnectionError):
            for _ in range(1000):
                hoarder.send("ECHO", MEGABYTE)


def test_a_subscriber_that_never_reads_is_dropped(server, admin):
    with server.connect() as deaf:
        deaf("SUBSCRIBE news")
        assert not all(admin("PUBLISH", "news", MEGABYTE) for _ in range(100))


def test_maxmemory(admin):
    with setting(admin, "maxmemory", "20mb"):
        assert [admin("SET", key, MEGABYTE) for key in range(30)][-1].startswith("OOM")
        with setting(admin, "maxmemory-policy", "allkeys-lru"):
            assert {admin("SET", key, MEGABYTE) for key in range(400)} == {"OK"}


def test_luas_heap(admin):
    with setting(admin, "script-max-memory", "16mb"):
        reply = admin("EVAL", "local s = 'x' while true do s = s .. s end", 0)
        assert "not enough memory" in reply


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("max-stores", "OS.DEFINE s"),
        ("max-locks", "OS.LOCK default k"),
        ("max-waiters", "BLPOP q 0"),
    ],
)
def test_counts(admin, name, words):
    with setting(admin, name, 0):
        assert "max" in admin(words)


HUGE_LENGTH = b"\x81" + (1 << 40).to_bytes(8)


@pytest.mark.parametrize(
    "value",
    [bytes([kind]) + HUGE_LENGTH + b"\x01x" for kind in (0, 1, 2, 4, 5, 16, 18, 21)]
    + [b"\x00\xc3\x02" + HUGE_LENGTH + b"\x00x"],
    ids=bytes.hex,
)
def test_a_payload_that_claims_huge_lengths(admin, value):
    body = value + b"\x0c\x00"
    payload = body + crc64(body).to_bytes(8, "little")
    assert admin("RESTORE", "k", 0, payload) == "ERR Bad data format"


def test_a_sort_with_a_huge_result(admin):
    admin("RPUSH", "list", *range(5000))
    assert admin("SORT", "list", *["GET", "#"] * 5000).startswith("ERR reply would exceed")


def test_one_client_too_many(server, admin):
    with setting(admin, "maxclients", 1), server.connect() as extra:
        assert extra.read() == "ERR max number of clients reached"


@pytest.mark.parametrize(("kind", "first"), [("normal", "MONITOR"), ("replica", "SYNC")])
def test_a_follower_that_never_reads_is_dropped(server, admin, kind, first):
    def cut_off():
        return admin("INFO stats").split(b"output_buffer_limit_disconnections:")[1].split()[0]

    before = cut_off()
    with setting(admin, "client-output-buffer-limit", f"{kind} 8mb 0 0"), server.connect() as deaf:
        deaf.send(first)
        deaf.stream.readline()
        wait_until(lambda: admin("SET", "k", MEGABYTE) and cut_off() != before)
