"""Connection commands, CLIENT, pausing and MONITOR."""

import re

import pytest

from respstore.keyspace.waiters import FOREVER
from respstore.services.clients.pause import Pause
from tests.support.rig import WAITING, Rig


def fields_of(line):
    return dict(field.split("=", 1) for field in line.decode().removeprefix("txt:").split())


def monitored(monitor):
    """The lines so far, without their times and addresses."""
    lines = []
    while (line := monitor.read()) is not WAITING:
        lines.append(re.sub(r"^\d+\.\d{6} \[(\d+) (lua)?[^]]*\]", r"\1\2", line))
    return lines


def test_handshake(same_as_redis):
    same_as_redis("""
        PING
        PING ""
        PING a b
        ECHO "\\x00\\xff"
        ? HELLO
        HELLO 4
        HELLO three
        HELLO 3 SETNAME
        HELLO 3 AUTH default
        HELLO 3 AUTH nobody x SETNAME early
        HELLO 3 SETNAME "a b"
        CLIENT GETNAME
        AUTH x
        AUTH default anything
        AUTH a b c
        CLIENT SETNAME worker
        CLIENT SETNAME "line\\nbreak"
        CLIENT GETNAME
        CLIENT SETINFO lib-name py
        CLIENT SETINFO lib-ver "1 0"
        CLIENT SETINFO colour red
        CLIENT NO-EVICT on
        CLIENT NO-TOUCH maybe
        CLIENT REPLY maybe
        MULTI
        RESET
        EXEC
        CLIENT GETNAME
        QUIT now
    """)


def test_client_errors(same_as_redis):
    same_as_redis("""
        CLIENT KILL 127.0.0.1:1
        CLIENT KILL ID 0
        CLIENT KILL ID 999999
        CLIENT KILL ID 999999 SKIPME
        CLIENT KILL TYPE other
        CLIENT KILL TYPE slave
        CLIENT KILL USER nobody
        CLIENT KILL SKIPME maybe
        CLIENT KILL MAXAGE x
        CLIENT KILL MAXAGE 0
        CLIENT KILL MAXAGE 999999
        CLIENT KILL colour red
        CLIENT LIST TYPE other
        CLIENT LIST TYPE master
        CLIENT LIST TYPE normal x
        CLIENT LIST ID
        CLIENT LIST ID x
        CLIENT LIST ID 0 999999
        CLIENT PAUSE 1.5
        CLIENT PAUSE -1
        CLIENT PAUSE 9223372036854775807
        CLIENT PAUSE x READ
        CLIENT PAUSE 1 ALL x
        CLIENT PAUSE 0
        CLIENT UNPAUSE
        CLIENT UNBLOCK x
        CLIENT UNBLOCK 999999 never
        CLIENT UNBLOCK 999999 ERROR x
        CLIENT UNBLOCK 999999 error
        MULTI
        MONITOR
        EXEC
    """)


def test_replies_can_be_skipped_or_stopped(rig):
    client = rig.connect()
    client.write(b"CLIENT REPLY SKIP\r\nECHO a\r\nECHO b\r\nCLIENT REPLY OFF\r\nINCR n\r\n")
    client.write(b"CLIENT REPLY SKIP\r\nnonsense\r\nCLIENT REPLY ON\r\nGET n\r\n")
    assert client.received == b"$1\r\nb\r\n+OK\r\n$1\r\n1\r\n"


def test_client_list_shows_each_state(rig):
    admin, waiting, queueing, listening = (rig.connect() for _ in range(4))
    waiting("CLIENT SETNAME worker")
    waiting("SELECT 2")
    waiting("BLPOP jobs 0")
    for request in ("WATCH a b", "MULTI", "GET a"):
        queueing(request)
    listening("PSUBSCRIBE news.*")
    rig.advance(3000)
    lines = [fields_of(line) for line in admin("CLIENT LIST").splitlines()]
    assert [line["flags"] for line in lines] == ["N", "b", "x", "P"]
    assert {"name": "worker", "db": "2", "cmd": "blpop", "idle": "3"}.items() <= lines[1].items()
    assert (lines[2]["multi"], lines[2]["watch"]) == ("1", "2")
    assert fields_of(admin("CLIENT LIST TYPE pubsub"))["psub"] == "1"
    assert fields_of(admin("CLIENT INFO"))["age"] == "3"


def test_kill_needs_every_filter_and_spares_the_caller(rig):
    admin, old, listening = (rig.connect() for _ in range(3))
    listening("SUBSCRIBE news")
    rig.advance(5000)
    young = rig.connect()
    assert admin("CLIENT KILL MAXAGE 5 TYPE normal") == 1
    assert [each.closed for each in (admin, old, listening, young)] == [False, True, False, False]
    assert admin("CLIENT KILL USER default SKIPME no") == 3
    assert admin.closed and listening.closed and young.closed


@pytest.mark.parametrize(
    ("reason", "reply"),
    [("TIMEOUT", None), ("ERROR", "UNBLOCKED client unblocked via CLIENT UNBLOCK")],
)
def test_unblock(rig, reason, reply):
    admin, worker = rig.connect(), rig.connect()
    worker.write(b"BLPOP jobs 0\r\nPING\r\n")
    assert admin("CLIENT", "UNBLOCK", worker.session.id, reason) == 1
    assert [worker.read(), worker.read()] == [reply, "PONG"]
    assert admin("CLIENT", "UNBLOCK", worker.session.id) == 0


def test_a_write_pause_holds_writes_in_order_and_lets_reads_through(rig):
    admin, first, second = (rig.connect() for _ in range(3))
    admin("SET short v PX 10")
    admin("CLIENT PAUSE 1000 WRITE")
    assert first("RPUSH order 1") is WAITING
    assert second("RPUSH order 2") is WAITING
    assert admin("CLIENT", "UNBLOCK", first.session.id) == 0
    admin("CLIENT PAUSE 1 WRITE")
    rig.advance(999)
    assert [admin("GET short"), admin("DBSIZE")] == [None, 1]
    rig.advance(1)
    assert [first.read(), second.read()] == [1, 2]


def test_unpause_leaves_a_pause_held_for_another_reason(rig):
    client, admin = rig.connect(), rig.connect()
    pause = rig.engine.instance.service(Pause)
    pause.hold("failover", writes_only=True, duration_ms=FOREVER)
    assert client("PUBLISH news x") is WAITING
    admin("CLIENT UNPAUSE")
    assert client.read() is WAITING
    pause.release("failover")
    rig.advance(0)
    assert client.read() == 0
    assert not rig.engine.instance.gates


def test_monitor_shows_commands_in_the_order_of_redis(rig):
    monitor, client = rig.connect(), rig.connect()
    monitor("MONITOR")
    for request in (
        "SELECT 1",
        "MULTI",
        'SET k "a\\r\\n\\xff"',
        "EXEC",
        "CLIENT LIST",
        "EVAL \"return redis.call('get','k')\" 0",
        "BLPOP jobs 1",
    ):
        client(request)
    assert monitored(monitor) == [
        '1 "SELECT" "1"',
        '1 "MULTI"',
        '1 "SET" "k" "a\\r\\n\\xff"',
        '1 "EXEC"',
        '1 "EVAL" "return redis.call(\'get\',\'k\')" "0"',
        '1lua "get" "k"',
        '1 "BLPOP" "jobs" "1"',
    ]
    rig.advance(1000)
    assert monitored(monitor) == []
    assert monitor("GET k") == "ERR Replica can't interact with the keyspace"
    assert monitor("RESET") == "RESET"
    assert not rig.engine.instance.taps


@pytest.mark.parametrize(
    "request_",
    [
        "AUTH s3cret",
        "AUTH s3cret s3cret s3cret",
        "HELLO 3 AUTH app s3cret",
        "HELLO 9 AUTH app s3cret",
        "HELLO 3 auth s3cret",
        "HELLO 3 AUHT app s3cret",
        "HELLO 3 SETNAME auth AUTH app s3cret",
        "ACL SETUSER app on >s3cret",
        "ACL SETUSER app bad >s3cret",
        "ACL DRYRUN default AUTH s3cret",
        "CONFIG SET masterauth s3cret",
        "CONFIG SET hz 10 MasterAuth s3cret",
        "CONFIG SET hz masterauth s3cret",
        "MIGRATE localhost x k 0 1 AUTH s3cret",
        "MIGRATE localhost x k 0 1 COPY AUTH2 app s3cret",
        "MIGRATE localhost x k 0 AUTH s3cret",
    ],
)
def test_passwords_are_not_shown(request_):
    rig = Rig(slowlog_log_slower_than=0)
    monitor, client = rig.connect(), rig.connect()
    monitor("MONITOR")
    client(request_)
    shown = repr([monitored(monitor), client("SLOWLOG GET"), rig.host.lines])
    assert "(redacted)" in shown
    assert "s3cret" not in shown
