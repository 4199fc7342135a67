"""Carries errands to the nodes of a cluster over sockets that block."""

import time
from typing import Any, Final
from urllib.parse import urlsplit

from respstore.reshard.errands import Address, Call, Errands, Pause, ReshardError, T
from respstore.transfer.connection import ServerConnection, address_in, with_address
from respstore.transfer.conversation import TransferError, converse

# Longer than any step waits for replicas. A `socket_timeout` in the URL comes later, and wins.
_TIMEOUT: Final = "socket_timeout=20"


class SocketCarrier:
    """Reaches every node with the login and the TLS options of one node's URL."""

    def __init__(self, url: str) -> None:
        try:
            self._url = urlsplit(url if "://" in url else f"redis://{url}")
            self.seed = address_in(self._url)
            if self._url.scheme not in ("redis", "rediss"):
                raise ValueError
        except ValueError:
            raise ReshardError("the URL must be like redis://user:password@host:7000") from None
        self._connections: dict[Address, ServerConnection] = {}

    def run(self, errands: Errands[T]) -> T:
        try:
            return converse(errands, self._do)
        finally:
            self._hang_up()

    def _do(self, errand: Call | Pause) -> Any:
        if isinstance(errand, Pause):
            self._hang_up()
            time.sleep(errand.seconds)
            return None
        address = errand.address
        try:
            if address not in self._connections:
                self._connections[address] = ServerConnection(self._url_of(address))
            return self._connections[address].exchange([errand.request])[0]
        except TransferError as error:
            if address in self._connections:
                self._connections.pop(address).close()
            return ConnectionError(str(error))

    def _url_of(self, address: Address) -> str:
        return with_address(self._url._replace(query=f"{_TIMEOUT}&{self._url.query}"), *address)

    def _hang_up(self) -> None:
        while self._connections:
            self._connections.popitem()[1].close()
