"""Names a server's data by the stream of effects that led to it, and keeps that stream's end.

Two servers with the same id and offset hold the same data. A promoted replica takes a new id, and
still answers to the old one up to the offset at which they parted.
"""

import os
import re
from typing import NamedTuple

NO_ID = "0" * 40

_POSITION = rb"(\w{40}) (\d{1,18}) (\d{1,10}) (whole|partial)"


def new_id() -> str:
    return os.urandom(20).hex()


class Position(NamedTuple):
    """Where in a history the data in a server's files stands."""

    history_id: str
    offset: int
    stream_db: int
    # False if there were transient entries, which the files lack.
    is_whole: bool

    def encode(self) -> bytes:
        extent = "whole" if self.is_whole else "partial"
        return f"{self.history_id} {self.offset} {self.stream_db} {extent}".encode()


def decode_position(text: bytes) -> Position | None:
    match = re.fullmatch(_POSITION, text) if text else None
    if match is None:
        return None
    return Position(match[1].decode(), int(match[2]), int(match[3]), match[4] == b"whole")


class History:
    def __init__(self) -> None:
        self.id = new_id()
        self.offset = 0
        self.earlier_id = NO_ID
        # The first byte, counting from 1, that the earlier id does not cover.
        self.earlier_end = -1
        # The last bytes of the stream. While it is None, writes are not counted and the id is void.
        self.backlog: bytearray | None = None
        # On a replica, the database that the stream has selected at this offset.
        self.stream_db = 0

    def begin(self, history_id: str, offset: int, stream_db: int = 0) -> None:
        self.id, self.offset, self.stream_db = history_id, offset, stream_db
        self.earlier_id, self.earlier_end = NO_ID, -1
        self.backlog = bytearray()

    def end(self) -> None:
        self.begin(new_id(), self.offset)
        self.backlog = None

    def branch(self, history_id: str) -> None:
        self.earlier_id, self.earlier_end = self.id, self.offset + 1
        self.id = history_id

    def append(self, data: bytes, capacity_bytes: int) -> None:
        assert self.backlog is not None
        self.offset += len(data)
        self.backlog += data[-capacity_bytes:]
        del self.backlog[:-capacity_bytes]

    def first_byte(self) -> int:
        return 0 if self.backlog is None else self.offset - len(self.backlog) + 1

    def continuation(self, history_id: str, next_byte: int) -> bytes | None:
        """What a server lacks that has the stream up to this byte, if the backlog can tell."""
        is_ours = history_id == self.id or (
            history_id == self.earlier_id and next_byte <= self.earlier_end
        )
        if self.backlog is None or not is_ours:
            return None
        if not self.first_byte() <= next_byte <= self.offset + 1:
            return None
        return bytes(self.backlog[next_byte - self.first_byte() :])
