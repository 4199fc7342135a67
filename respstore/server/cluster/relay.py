"""Carries each PUBLISH to every other node, over connections that the first message opens.

As in Redis, a message reaches a node at most once, and one that cannot be delivered is lost.
"""

import asyncio
from asyncio.tasks import sleep  # An embedded server must not meet a mock of `asyncio.sleep`.

from respstore.base.errors import ReplyError
from respstore.core.instance import Instance
from respstore.resp.writer import encode_request
from respstore.server.cluster.peer import FAILURES, Address, Complaints, Peer
from respstore.services.cluster.state import Cluster

# Once this much waits for one node, further messages for it are dropped.
_MOST_UNSENT_BYTES = 32 << 20
_RETRY_SECONDS = 0.1


class _Line:
    """The messages for one node."""

    def __init__(self, instance: Instance, loop: asyncio.AbstractEventLoop, to: Address) -> None:
        self._instance = instance
        self._loop = loop
        self._address = to
        self._complaints = Complaints(instance, f"publishing to {to[0]} port {to[1]}")
        self._peer: Peer | None = None
        self._waiting = bytearray()
        self._task: asyncio.Task[None] | None = None

    def send(self, data: bytes) -> None:
        peer = self._peer
        if (len(self._waiting) if peer is None else peer.unsent_bytes()) > _MOST_UNSENT_BYTES:
            self._complaints.note("it is too far behind, so messages for it are dropped")
        elif peer is not None:
            peer.send(data)
        else:
            self._waiting += data
            self._task = self._task or self._loop.create_task(self._carry())

    def close(self) -> None:
        if self._task is not None:
            self._task.cancel()
        self._hang_up()

    async def _carry(self) -> None:
        while self._waiting:
            try:
                peer = self._peer = await Peer.open_node(self._instance, self._address)
                peer.send(bytes(self._waiting))
                self._waiting.clear()
                while True:
                    answer = await peer.read()
                    if isinstance(answer, ReplyError):
                        self._complaints.note(answer.message[:200])
            except FAILURES as failure:
                self._complaints.note(failure)
            self._hang_up()
            await sleep(_RETRY_SECONDS)
        self._task = None

    def _hang_up(self) -> None:
        if self._peer is not None:
            self._peer.close()
        self._peer = None
        self._waiting.clear()


class Relay:
    def __init__(self, instance: Instance, loop: asyncio.AbstractEventLoop) -> None:
        self._instance = instance
        self._loop = loop
        self._cluster = instance.service(Cluster)
        self._lines: dict[Address, _Line] = {}
        self._has_new_servers = True
        # The messages of this turn of the loop, which leave together.
        self._batch: list[bytes] = []
        self._flush: asyncio.Handle | None = None
        self._cluster.relay = self._add
        self._cluster.listeners.append(self._note_new_servers)

    def close(self) -> None:
        self._cluster.relay = None
        if self._flush is not None:
            self._flush.cancel()
        for line in self._lines.values():
            line.close()

    def _add(self, channel: bytes, message: bytes) -> None:
        self._batch.append(encode_request([b"CLUSTER", b"RELAY", channel, message]))
        self._flush = self._flush or self._loop.call_soon(self._send_batch)

    def _note_new_servers(self) -> None:
        self._has_new_servers = True

    def _send_batch(self) -> None:
        data = b"".join(self._batch)
        self._batch = []
        self._flush = None
        if self._has_new_servers:
            self._follow_servers()
        for line in self._lines.values():
            line.send(data)

    def _follow_servers(self) -> None:
        self._has_new_servers = False
        members = [member for shard in self._cluster.shards() for member in shard.members()]
        # A node that is reported as down is still tried, as it is back sooner than the report.
        addresses = [each.address for each in members if not self._cluster.is_me(each)]
        for address in sorted(self._lines.keys() - set(addresses)):
            self._lines.pop(address).close()
        for address in addresses:
            if address not in self._lines:
                self._lines[address] = _Line(self._instance, self._loop, address)
