"""A node, and a Sentinel that says what the test has it say."""

import contextlib
import socket
import socketserver
import threading

import pytest

import respstore
from respstore.resp.writer import encode_request
from tests.support.processes import free_port, wait_until
from tests.support.wire import Connection, parse, read_reply


class ScriptedSentinel(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Conversation)
        self.connections = []
        self.primary_port = 1
        self.flags = "master"
        self.is_garbled = False

    def answer(self, request):
        port = self.primary_port
        if request[0] == b"PSUBSCRIBE":
            return encode_request([b"psubscribe", b"*"])
        if self.is_garbled:
            return b"HTTP/1.1 400 Bad Request\r\n"
        words = {
            b"MASTER": f"ip 127.0.0.1 port {port} flags {self.flags} down-after-milliseconds 60000",
            b"GET-MASTER-ADDR-BY-NAME": f"127.0.0.1 {port}",
            b"REPLICAS": "",
        }[request[1]]
        return encode_request(words.encode().split())

    def hang_up(self):
        while self.connections:
            with contextlib.suppress(OSError):
                self.connections.pop().shutdown(socket.SHUT_RDWR)


class Conversation(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.connections.append(self.request)
        with contextlib.suppress(OSError):
            while self.rfile.peek():
                self.wfile.write(self.server.answer(parse(read_reply(self.rfile))))


@pytest.fixture
def sentinel():
    with ScriptedSentinel() as sentinel:
        threading.Thread(target=sentinel.serve_forever, args=[0.01]).start()
        yield sentinel
        sentinel.shutdown()
        sentinel.hang_up()


def test_a_node_serves_only_while_sentinel_names_it(sentinel):
    port = free_port()
    place = {"cluster_enabled": True, "cluster_shard": "a", "cluster_shards": "a"}
    sentinels = f"127.0.0.1:{sentinel.server_address[1]}"
    with (
        respstore.Server(port=port, cluster_sentinels=sentinels, **place) as node,
        Connection(port) as ask,
    ):

        def wait_for(reply):
            wait_until(lambda: ask("SET bar 1").startswith(reply))

        wait_for("MOVED 5061 127.0.0.1:1")
        sentinel.primary_port = port
        wait_for("OK")
        sentinel.flags = "master,failover_in_progress"
        wait_for("CLUSTERDOWN")

        sentinel.is_garbled = True
        sentinel.hang_up()
        wait_until(lambda: sentinel.connections)
        sentinel.flags, sentinel.is_garbled = "master", False
        wait_for("OK")

        sentinel.is_garbled = True
        sentinel.hang_up()
        assert ask("SET bar 1") == "OK"
        node.clock.advance(61)
        assert ask("GET bar").startswith("CLUSTERDOWN")
