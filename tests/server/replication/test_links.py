"""Logins, TLS, and peers that are slow, silent or send what they should not."""

import asyncio
import gc
import socket
import tracemalloc

import pytest

from respstore.server.replication import follower
from respstore.values.codecs.encoding import DamagedError
from tests.support.certificates import make_identity, needs_openssl
from tests.support.processes import free_port, wait_until
from tests.support.wire import parse, read_reply, stream_of

HISTORY_ID = b"a" * 40
LARGE_BYTES = 32 << 20


class ScriptedPrimary:
    def __init__(self, listener):
        self._listener = listener
        self.port = listener.getsockname()[1]
        self.link = None

    def accept(self):
        """Greet the next replica, and return its PSYNC."""
        self.hang_up()
        self.link, _ = self._listener.accept()
        with self.link.makefile("rb") as requests:
            while (request := parse(read_reply(requests)))[0] != b"PSYNC":
                self.link.sendall(b"+OK\r\n")
        return request

    def full_sync(self, snapshot):
        self.link.sendall(b"\n+FULLRESYNC %s 100\r\n\n$%d\r\n" % (HISTORY_ID, len(snapshot)))
        self.link.sendall(snapshot)

    def hang_up(self):
        if self.link is not None:
            self.link.close()


@pytest.fixture
def scripted(fleet):
    """A scripted primary, a replica that has just asked it to sync, and a snapshot to send."""
    replica = fleet.embedded()
    replica("SET new 1")
    snapshot = replica.server.snapshot()
    replica("RENAME new old")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        primary = ScriptedPrimary(listener)
        replica("REPLICAOF", "127.0.0.1", primary.port)
        assert primary.accept() == [b"PSYNC", b"?", b"-1"]
        yield primary, replica, snapshot
        primary.hang_up()


def test_a_transaction_that_was_cut_is_asked_for_again(scripted):
    primary, replica, snapshot = scripted
    primary.full_sync(snapshot)
    whole = stream_of("INCR new")
    primary.link.sendall(whole + stream_of("MULTI", "INCR new", "INCR new")[:-3])
    wait_until(lambda: replica("GET new") == b"2")
    assert primary.accept() == [b"PSYNC", HISTORY_ID, b"%d" % (101 + len(whole))]
    assert replica("GET new") == b"2"


def test_a_snapshot_that_was_cut_costs_no_data(scripted):
    primary, replica, snapshot = scripted
    primary.link.sendall(b"+FULLRESYNC %s 0\r\n$%d\r\n%s" % (HISTORY_ID, 1 << 40, snapshot))
    assert primary.accept() == [b"PSYNC", b"?", b"-1"]
    assert replica("KEYS *") == [b"old"]


def test_a_damaged_snapshot_costs_no_data(scripted, caplog):
    primary, replica, snapshot = scripted
    primary.full_sync(snapshot.replace(b"new", b"wen"))
    wait_until(lambda: "the checksum is wrong" in caplog.text)
    assert (replica("KEYS *"), replica.is_linked()) == ([b"old"], False)


def test_a_broken_stream_leads_to_a_full_sync(scripted):
    primary, replica, snapshot = scripted
    primary.full_sync(snapshot)
    wait_until(replica.is_linked)
    primary.link.sendall(b"*1\r\n:1\r\n")
    wait_until(lambda: not replica.is_linked())
    assert primary.accept() == [b"PSYNC", b"?", b"-1"]


@pytest.mark.parametrize("unit", [["JSON.NOPE k secret"], ["MULTI", "JSON.NOPE k secret", "EXEC"]])
def test_an_effect_that_fails_stops_the_replica_until_it_is_told_to_follow(scripted, caplog, unit):
    primary, replica, snapshot = scripted
    primary.full_sync(snapshot)
    applied = stream_of("SET before 1")
    primary.link.sendall(applied + stream_of(*unit, "SET after 1"))
    wait_until(lambda: replica.info().get("master_link_stopped") == "1")
    fields = replica.info()
    assert fields["master_link_status"] == "down"
    assert fields["slave_repl_offset"] == str(100 + len(applied))
    assert fields["master_link_error"].startswith("its 'JSON.NOPE' failed here: ERR unknown")
    assert "JSON.NOPE" in caplog.text and "secret" not in caplog.text
    assert replica("MGET before after") == [b"1", None]
    assert replica("REPLICAOF", "127.0.0.1", primary.port) == "OK"
    assert primary.accept() == [b"PSYNC", b"?", b"-1"]
    primary.full_sync(snapshot)
    wait_until(replica.is_linked)
    assert "master_link_error" not in replica.info()


@pytest.mark.parametrize(
    "records",
    [
        b"\xfe\x3f\x00\x01k\x01v",
        b"\x60\x01k\x01v",
        b"\xf5\x07no code",
        b"\x00\x01k\x01v" + b"\x00\x01f\x80\x00\x02\x00\x00" + bytes(1 << 17) + b"\x00\x01k\x01v",
    ],
    ids=["database 63", "unknown type", "bad library", "a key twice"],
)
def test_a_sound_snapshot_that_cannot_be_loaded_costs_no_data(scripted, records):
    primary, replica, _ = scripted
    primary.full_sync(b"REDIS0011" + records + b"\xff" + bytes(8))
    wait_until(lambda: "cannot be loaded" in replica.info().get("master_link_error", ""))
    assert (replica("KEYS *"), replica.is_linked()) == ([b"old"], False)


def test_a_replica_tells_its_primary_that_it_is_alive_while_it_rehearses(scripted, monkeypatch):
    primary, replica, snapshot = scripted

    async def rehearse_for_ever(*_):
        await asyncio.Event().wait()

    monkeypatch.setattr(follower, "rehearse", rehearse_for_ever)
    primary.full_sync(snapshot)
    primary.link.settimeout(30)
    assert (primary.link.recv(1), replica("GET old")) == (b"\n", b"1")


def test_a_load_that_fails_after_its_rehearsal_leaves_the_files(
    fleet, tmp_path, monkeypatch, caplog
):
    def fail(*_):
        raise DamagedError("out of memory")

    primary, replica = fleet.embedded(), fleet.embedded(dir=tmp_path)
    replica("SET old 1")
    monkeypatch.setattr(follower, "load_snapshot", fail)
    replica("REPLICAOF", "127.0.0.1", primary.port)
    wait_until(lambda: "the files keep the old data" in caplog.text)
    replica.server.stop()
    assert fleet.embedded(dir=tmp_path)("GET old") == b"1"


def test_an_effect_that_fails_can_be_logged_and_passed_over(scripted, caplog):
    primary, replica, snapshot = scripted
    replica("CONFIG SET propagation-error-behavior ignore")
    primary.full_sync(snapshot)
    primary.link.sendall(stream_of("GRAPH.DELETE k", "SET after 1"))
    wait_until(lambda: replica("GET after") == b"1")
    assert replica.info("stats")["unexpected_error_replies"] == "1"
    assert "GRAPH.DELETE" in caplog.text


def test_a_silent_primary_is_given_up(scripted):
    primary, replica, snapshot = scripted
    primary.full_sync(snapshot)
    wait_until(replica.is_linked)
    replica("CONFIG SET repl-timeout 1 replica-serve-stale-data no")
    wait_until(lambda: not replica.is_linked())
    assert replica("GET new").startswith("MASTERDOWN")


def test_a_silent_replica_is_given_up(fleet):
    primary = fleet.embedded(repl_timeout=1)
    assert fleet.connect(primary)("PSYNC ? -1").startswith("FULLRESYNC")
    wait_until(lambda: primary.info()["connected_slaves"] == "0")


@pytest.mark.parametrize("capability", ["eof", "none"])
def test_a_replica_that_does_not_read_is_cut_off_at_its_limit(fleet, capability):
    primary = fleet.embedded(client_output_buffer_limit="replica 1mb 0 0")
    stalled = fleet.connect(primary)
    stalled("REPLCONF", "capa", capability)
    stalled("PSYNC ? -1")
    for _ in range(300):
        assert primary("SET", "k", "x" * 100_000) == "OK"
    assert primary.info()["connected_slaves"] == "0"
    assert primary.info("stats")["client_output_buffer_limit_disconnections"] == "1"


def test_a_value_over_the_output_limit_can_be_synced(fleet):
    primary = fleet.embedded(client_output_buffer_limit="replica 1mb 0 0", rdbcompression="no")
    primary("SETRANGE big 20000000 x")
    assert fleet.embedded().follow(primary)("STRLEN big") == 20_000_001
    assert primary.syncs() == (1, 0)


def test_an_idle_link_is_pinged_and_a_lone_primary_frees_its_backlog(fleet):
    primary = fleet.embedded(repl_ping_replica_period=1, repl_backlog_ttl=1)
    replica = fleet.embedded().follow(primary)
    wait_until(lambda: replica.position()[1] > 0)
    replica("REPLICAOF NO ONE")
    wait_until(lambda: primary.info()["repl_backlog_active"] == "0")
    primary("SET uncounted 1")
    assert replica.follow(primary)("GET uncounted") == b"1"


def test_a_replica_logs_in(fleet, caplog):
    primary = fleet.embedded()
    primary("ACL SETUSER copier on >secret +psync +replconf +ping")
    primary("CONFIG SET requirepass other")
    primary("SET k v")
    replica = fleet.embedded(masteruser="copier", masterauth="wrong")
    replica("REPLICAOF", "127.0.0.1", primary.port)
    wait_until(lambda: "WRONGPASS" in caplog.text)
    replica("CONFIG SET masterauth secret")
    assert (primary("WAIT 1 0"), replica("GET k")) == (1, b"v")


def test_an_announced_address_cannot_forge_info_fields(fleet):
    primary = fleet.embedded()
    assert primary("REPLCONF ip-address a,port=1").startswith("ERR")
    fleet.embedded(replica_announce_ip="replica.test", replica_announce_port=7).follow(primary)
    assert primary.info()["slave0"].startswith("ip=replica.test,port=7,state=online,")


@needs_openssl
def test_a_tls_link_checks_certificates(fleet, tmp_path, caplog):
    identity, port = make_identity(tmp_path, "ours"), free_port()
    primary = fleet.embedded(tls_port=port, **identity)
    replica = fleet.embedded(tls_replication=True, replicaof=f"127.0.0.1 {port}", **identity)
    stranger = fleet.embedded(
        tls_replication=True, replicaof=f"127.0.0.1 {port}", **make_identity(tmp_path, "other")
    )
    primary("SET k v")
    assert (primary("WAIT 1 0"), replica("GET k")) == (1, b"v")
    wait_until(lambda: "CERTIFICATE_VERIFY_FAILED" in caplog.text)
    assert not stranger.is_linked()


@pytest.fixture
def is_little_held():
    """Strings set off no cycle collection, so no large buffer may be left to one."""
    gc.disable()
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[0] < LARGE_BYTES // 2
    tracemalloc.stop()
    gc.enable()


def test_a_replica_frees_a_snapshot_that_it_gave_up(scripted, is_little_held):
    primary, replica, _ = scripted
    primary.link.sendall(b"+FULLRESYNC %s 0\r\n$%d\r\n" % (HISTORY_ID, 1 << 40))
    primary.link.sendall(bytes(LARGE_BYTES))
    wait_until(lambda: replica.info()["master_sync_read_bytes"] == str(LARGE_BYTES))
    replica("REPLICAOF NO ONE")
    wait_until(is_little_held)


def test_a_primary_frees_a_snapshot_that_its_replica_gave_up(fleet, is_little_held):
    primary = fleet.embedded(repl_backlog_size="1mb", rdbcompression="no")
    primary("SETRANGE", "large", LARGE_BYTES, "x")
    with fleet.connect(primary) as replica:
        assert replica("PSYNC ? -1").startswith("FULLRESYNC")
        wait_until(lambda: "send_bulk" in primary.info()["slave0"])
    primary("DEL large")
    wait_until(is_little_held)
