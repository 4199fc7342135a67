"""Applies a primary's stream. The offset moves by whole transactions only.

So a link that breaks in the middle of one is resumed at its start, and a replica of this replica
never gets half of one.
"""

from typing import Final, final

from respstore.base.errors import NO_SUCH_DATABASE, ReplyError
from respstore.base.limits import SHARE_SECONDS
from respstore.core.replay import Replayer
from respstore.resp.framer import ProtocolError
from respstore.services.persistence.snapshot_gate import SnapshotGate

TOO_FEW_DATABASES: Final = "it uses more `databases` than this server has"


@final
class Inflow:
    def __init__(self, replayer: Replayer) -> None:
        self._snapshot_gate = replayer.session.instance.service(SnapshotGate)
        self._replayer = replayer
        self._framer = replayer.session.framer
        self._unapplied: list[bytes] = []
        self.unapplied_bytes = 0
        # The last call ran out of time, so call again, with no data, before reading more.
        self.is_behind = False
        # An effect that was read, and waits for a snapshot to let go of a large value.
        self._waiting: list[bytes] | None = None
        # Whether to go on past an effect that fails.
        self.skips_failures = False
        # Each effect that failed, by name. The caller empties it.
        self.failures: list[tuple[bytes, ReplyError]] = []
        # Why the rest of the stream cannot be applied.
        self.breakage: str | None = None

    def apply(self, data: bytes) -> bytes:
        """Take more of the stream, and apply it for one share of time. Returns what was applied."""
        framer = self._framer
        replayer = self._replayer
        clock = replayer.session.instance.clock
        share_ends_at = clock.stopwatch() + SHARE_SECONDS
        if data:
            framer.feed(data)
            self._unapplied.append(data)
            self.unapplied_bytes += len(data)
        self.is_behind = False
        left_bytes = self.unapplied_bytes
        try:
            while not self.is_behind:
                args = self._waiting or framer.next_request()
                if args is None:
                    break
                self._waiting = args if self._should_wait(args) else None
                if self._waiting is not None:
                    self.is_behind = True
                    break
                error = replayer.apply(args)
                if error is not None:
                    self.failures.append((replayer.failed_name, error))
                    if error.message == NO_SUCH_DATABASE:
                        # What follows would go into the wrong database.
                        self.breakage = TOO_FEW_DATABASES
                        break
                    if not self.skips_failures:
                        break
                if not replayer.in_transaction():
                    left_bytes = framer.unread_bytes()
                self.is_behind = clock.stopwatch() > share_ends_at
        except ProtocolError as complaint:
            self.breakage = f"its stream breaks the protocol: {complaint}"
        applied_bytes = self.unapplied_bytes - left_bytes
        if not applied_bytes:
            return b""
        whole = b"".join(self._unapplied)
        self._unapplied = [whole[applied_bytes:]] if left_bytes else []
        self.unapplied_bytes = left_bytes
        return whole[:applied_bytes]

    def _should_wait(self, args: list[bytes]) -> bool:
        """Whether applying an effect now would copy a large value for a snapshot in one step."""
        write = self._replayer.write_in(args) if self._snapshot_gate.is_on else None
        return write is not None and not self._snapshot_gate.is_clear(*write)
