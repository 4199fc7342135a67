"""Work for very many clients, subscriptions, stores or scripts is cut into steps."""

import contextlib
import socket
import struct

import pytest

from respstore.base.limits import TIMERS_PER_TICK
from respstore.engine import CROWD
from respstore.keyspace.rounds import PARTITIONS_PER_TICK
from respstore.lua.cache import MOST_COMPILED_SCRIPTS
from respstore.server.net.connection import DEPARTURES_PER_TURN
from respstore.services.persistence.snapshots import restore_snapshot, start_snapshot
from tests.support.processes import ServerProcess, wait_until
from tests.support.rig import WAITING, Rig, RigClient
from tests.support.wire import Connection, info

MANY = 3 * TIMERS_PER_TICK + 7
NAMES = [f"name:{number}" for number in range(MANY)]


class SocketClient(RigClient):
    """Stands for a client that an event loop serves."""

    def has_turns(self):
        return True


def subscribers(rig, kind):
    crowd = [kind(rig) for _ in range(2 * CROWD + 1)]
    for client in crowd:
        client("SUBSCRIBE news")
    return crowd


def test_messages_to_a_crowd_leave_in_steps_and_in_order(rig):
    crowd, publisher = subscribers(rig, SocketClient), SocketClient(rig)
    assert publisher("PUBLISH news first") == len(crowd)
    assert rig.engine.tick() == 0
    assert sum(bool(client.received) for client in crowd) == CROWD
    assert publisher("PUBLISH news second") == len(crowd)
    assert crowd[-1]("PING") == [b"message", b"news", b"first"]
    rig.advance(0)
    for client in crowd[:-1]:
        assert [client.read()[2], client.read()[2], client.read()] == [b"first", b"second", WAITING]


@pytest.mark.parametrize(("kind", "size"), [(RigClient, 1), (SocketClient, 20_000)])
def test_large_messages_and_those_for_clients_without_a_loop_leave_at_once(rig, kind, size):
    crowd = subscribers(rig, kind)
    rig.connect()("PUBLISH", "news", "x" * size)
    assert all(client.received for client in crowd)


def test_waiters_that_were_served_get_their_elements_before_the_server_stops(tmp_path):
    with ServerProcess(tmp_path, "--appendonly", "no") as server, contextlib.ExitStack() as stack:
        crowd = [stack.enter_context(Connection(server.port)) for _ in range(CROWD + 2)]
        pusher = crowd.pop()
        for member in crowd:
            member.send("BLPOP q 0")
        wait_until(lambda: int(info(pusher)["blocked_clients"]) == len(crowd))
        pusher.socket.sendall(b"RPUSH q" + b" e" * len(crowd) + b"\r\nSHUTDOWN NOSAVE\r\n")
        assert all(member.read() == [b"q", b"e"] for member in crowd)


@pytest.mark.parametrize("resets", [False, True])
def test_waiters_that_hang_up_together_take_nothing_and_are_all_forgotten(tmp_path, resets):
    arguments = ("--appendonly", "no", "--enable-debug-command", "yes")
    with ServerProcess(tmp_path, *arguments) as server, Connection(server.port) as other:
        crowd = [Connection(server.port) for _ in range(3 * DEPARTURES_PER_TURN)]
        for member in crowd:
            member.send("BLPOP q 0")
        wait_until(lambda: int(info(other)["blocked_clients"]) == len(crowd))
        other.send("DEBUG SLEEP 0.2")
        for member in crowd:
            member.socket.setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0)
            )
            member.close()
        other.read()
        wait_until(lambda: info(other)["blocked_clients"] == "0")
        assert [other("RPUSH q e"), other("LLEN q")] == [1, 1]
        wait_until(lambda: info(other)["connected_clients"] == "1")


@pytest.mark.parametrize("command", ["SUBSCRIBE", "PSUBSCRIBE", "SSUBSCRIBE"])
def test_a_closed_clients_subscriptions_end_in_steps(rig, command):
    channels = rig.engine.keyspace.channels
    leaver = rig.connect()
    leaver(command, *NAMES)
    full_bytes = channels.memory_bytes()
    leaver.disconnect()
    assert 0 < channels.memory_bytes() < full_bytes
    rig.advance(0)
    assert channels.memory_bytes() == 0
    assert rig.connect()("PUBLISH", NAMES[0], "text") == 0


def test_a_large_watch_ends_in_steps_and_has_no_bearing_on_the_next(rig):
    watcher, writer = rig.connect(), rig.connect()
    watcher("WATCH", *NAMES)
    watcher("UNWATCH")
    watches = rig.engine.keyspace.database(0).watches
    assert 0 < len(watches) < MANY
    watcher("WATCH", NAMES[1])
    writer("SET", NAMES[0], "other")
    assert [watcher("MULTI"), watcher("EXEC")] == ["OK", []]
    rig.advance(0)
    assert not watches


def test_a_snapshot_of_many_stores_has_them_as_they_were_at_its_start(rig):
    client, names = rig.connect(), NAMES[:350]
    for name in names:
        client("OS.DEFINE", name, "max-entries", 2)
        client("OS.STORE", name, "old", name)
    before = [client("DEBUG DIGEST"), client("OS.LIST")]
    writer = start_snapshot(rig.engine.instance, True)
    slices = [writer.next_slice()]
    assert 0 < slices[0].count(b"max-entries") < len(names) / 2
    changes = ("OS.DROP #", "OS.CLEAR #", "OS.ALTER # max-entries 9", "OS.STORE # new v")
    for number, name in enumerate(reversed(names)):
        client(changes[number % len(changes)].replace("#", name))
    while not writer.finished:
        slices.append(writer.next_slice())
    restore_snapshot(rig.engine.instance, b"".join(slices))
    assert [client("DEBUG DIGEST"), client("OS.LIST")] == before
    for name in names:
        assert client("OS.RETRIEVE", name, "old") == name.encode()
        assert client("OS.STORE", name, "a", 1) and client("OS.STORE", name, "b", 1)
        assert client("OS.CONTAINS", name, "old") == 0


def test_very_many_stores_are_sampled_and_swept_a_part_at_a_time(rig):
    client, keyspace = rig.connect(), rig.engine.keyspace
    names = NAMES[: PARTITIONS_PER_TICK + 100]
    for name in names:
        client("OS.DEFINE", name, "entry-ttl", 1)
        client("OS.STORE", name, "key", "v" * 10_000)
    assert 10_000 < int(info(client)["used_memory_dataset"]) / len(names) < 11_000
    assert rig.engine.tick() == 0
    rig.advance(2000)
    assert keyspace.key_count() == 0
    assert [rig.engine.tick() == 0 for _ in range(2)] == [True, False]


def test_loaded_scripts_all_run_while_luas_heap_stops_growing(rig):
    client = rig.connect()
    shas, heap_bytes = [], []
    for _ in range(2):
        for _ in range(MOST_COMPILED_SCRIPTS):
            shas.append(client("SCRIPT", "LOAD", f"return {len(shas)}"))
        heap_bytes.append(int(info(client)["used_memory_lua"]))
    assert heap_bytes[1] < 1.3 * heap_bytes[0]
    for number in range(0, len(shas), 97):
        assert client("EVALSHA", shas[number], 0) == number
    client("SCRIPT FLUSH")
    assert client("SCRIPT", "EXISTS", shas[0], shas[-1]) == [0, 0]


def test_the_text_of_loaded_scripts_is_limited():
    client = Rig(script_max_memory="4mb").connect()
    replies = [client("SCRIPT", "LOAD", f"return {n} --" + "x" * 100_000) for n in range(50)]
    assert "script-max-memory" in replies[-1]
    assert client("EVALSHA", replies[0], 0) == 0
    assert client("EVAL", "return 1", 0) == 1


def test_a_groups_first_claim_gives_way_and_sees_what_changed_meanwhile(rig):
    other, claimer = rig.connect(), SocketClient(rig)
    other("EVAL", "for n = 1, 7000 do redis.call('XADD', 's', n, 'f', 'v') end", 0)
    other("XGROUP CREATE s g 0")
    other("XREADGROUP GROUP g first STREAMS s >")
    rig.advance(1000)
    assert claimer("XREADGROUP GROUP g next COUNT 3 BLOCK 1 CLAIM 500 STREAMS s >") is WAITING
    other("XACK s g 1 6999")
    other("XCLAIM s g first 0 2 6998")
    other("XCLAIM s g first 0 6000 IDLE 2000")
    for _ in range(3):
        rig.advance(5)
    [[_, entries]] = claimer.read()
    assert [entry[0] for entry in entries] == [b"6000-0", b"3-0", b"4-0"]
    [[_, entries]] = claimer("XREADGROUP GROUP g next CLAIM 500 STREAMS s >")
    assert len(entries) == 7000 - 7
