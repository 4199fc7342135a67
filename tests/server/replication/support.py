"""Servers that replicate, and ways to compare and to part them."""

import contextlib
import socket
import threading

from tests.support.processes import wait_until
from tests.support.state import DATABASES, state_of
from tests.support.wire import Connection, info


class Member:
    """A server and a connection to it. Calling it sends a request."""

    def __init__(self, port, server):
        self.port = port
        self.server = server
        self.connection = None

    def __call__(self, *request):
        return self.connection(*request)

    def info(self, section="replication"):
        return info(self, section)

    def syncs(self):
        """How many full and partial syncs it has served."""
        stats = self.info("stats")
        return int(stats["sync_full"]), int(stats["sync_partial_ok"])

    def is_linked(self):
        return self.info().get("master_link_status") == "up"

    def follow(self, primary):
        assert self("REPLICAOF", "127.0.0.1", primary.port) == "OK"
        wait_until(self.is_linked)
        return self

    def stop(self, *options):
        """Shut its process down cleanly."""
        self.connection.send("SHUTDOWN", *options)
        assert self.server.process.wait(30) == 0

    def position(self):
        fields = self.info()
        return fields["master_replid"], int(fields["master_repl_offset"])

    def catch_up(self, primary):
        wait_until(lambda: self.is_linked() and self.position() == primary.position())


def contents(member, databases=DATABASES):
    """Keys, values and deadlines, in a form that Redis can give too."""
    with Connection(member.port, protocol=3) as connection:
        return state_of(connection, databases)


def store_contents(member):
    with Connection(member.port, protocol=3) as connection:

        def send(*request):
            return (
                connection("OS.USE", request[1]) if request[0] == "SELECT" else connection(*request)
            )

        return state_of(send, connection("OS.LIST"))


class Cable:
    """A TCP relay to a port, which can be cut."""

    def __init__(self, target_port):
        self._target_port = target_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._ends = []
        self._is_cut = False
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()

    def cut(self):
        self._is_cut = True
        for end in self._ends:
            _hang_up(end)

    def mend(self):
        self._is_cut = False

    def close(self):
        self.cut()
        _hang_up(self._listener)
        for end in (self._listener, *self._ends):
            end.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                if self._is_cut:
                    near.close()
                    continue
                far = socket.create_connection(("127.0.0.1", self._target_port))
                self._ends += [near, far]
                for pair in ((near, far), (far, near)):
                    threading.Thread(target=_relay, args=pair, daemon=True).start()


def _relay(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    _hang_up(sink)


def _hang_up(end):
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
