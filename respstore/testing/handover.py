"""Lets pytest, under `respstore run`, take the place of the server in REDIS_URL.

The fixtures control a server of their own process. So `respstore run` stops its server, and pytest
starts one with the same port, directives and data. Once pytest is done, `run` serves again.
"""

import json
import os
import secrets
import socket
import threading
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer
from typing import Any

from respstore.testing.server import Server

VARIABLE = "RESPSTORE_RUN"
# A second server cannot have these too.
_EXCLUSIVE = ("port", "tls-port", "http-port", "unixsocket", "dir", "appendonly")
_LONGEST_SECRET = 100


class Lender(ThreadingTCPServer):
    """The side of `respstore run`. The loan lasts as long as the borrower's connection."""

    daemon_threads = True

    def __init__(self, server: Server, directives: dict[str, Any]) -> None:
        super().__init__(("127.0.0.1", 0), _Loan)
        self.lent = server
        self.secret = secrets.token_hex(16)
        self.is_on_loan = threading.Lock()
        self.offer = json.dumps(
            {
                "address": self.server_address,
                "secret": self.secret,
                "directives": directives | {"port": server.port},
            }
        )
        threading.Thread(target=self.serve_forever, name="respstore-lender", daemon=True).start()


class _Loan(StreamRequestHandler):
    server: Lender

    def handle(self) -> None:
        lender = self.server
        secret = self.rfile.readline(_LONGEST_SECRET).strip()
        if not secrets.compare_digest(secret, lender.secret.encode()):
            return
        if not lender.is_on_loan.acquire(blocking=False):
            return
        try:
            snapshot = lender.lent.start().snapshot()
            lender.lent.stop()
            with suppress(OSError):
                self.wfile.write(snapshot)
                self.connection.shutdown(socket.SHUT_WR)
                self.rfile.read(1)
            lender.lent.start()
        finally:
            lender.is_on_loan.release()


def take_over(kind: type[Server], wants_own_port: bool) -> tuple[Server, socket.socket | None]:
    """A server like that of `respstore run`, and the connection to close once it has stopped.

    Only one process at a time gets the port. For any other there is no connection.
    """
    offer = json.loads(os.environ[VARIABLE])
    directives = offer["directives"]
    snapshot = b""
    loan = socket.socket()
    if not wants_own_port:
        with suppress(OSError):
            loan.connect(tuple(offer["address"]))
            loan.sendall(f"{offer['secret']}\n".encode())
            with loan.makefile("rb") as stream:
                snapshot = stream.read()
    if not snapshot:
        loan.close()
        return kind(**{name: directives[name] for name in directives.keys() - _EXCLUSIVE}), None
    server = kind(**directives)
    if "replicaof" not in directives:
        server.restore(snapshot)
    return server, loan


def environment_for(server: Server) -> dict[str, str]:
    return {"REDIS_URL": server.url, "REDIS_HOST": server.host, "REDIS_PORT": str(server.port)}
