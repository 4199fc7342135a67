"""A client's replies on their way out: joined into one write, held for the disk, and limited.

Bytes leave in the order written. Those that depend on a batch of the log that is not durable are
held, and so is everything behind them. If the disk fails instead, each reply that depends on it
becomes an error. Pushes among those are lost, so the client is then disconnected, which is how it
learns of a gap. Other pushes go out, so that pub/sub outlives the disk. Only a replication link
waits for the disk to recover, because a replica must never be ahead of its primary's log.
"""

from typing import Final, final

from librt.strings import BytesWriter

from respstore.base.errors import ReplyError
from respstore.core.host import Link
from respstore.core.stats import ServerStats
from respstore.keyspace.keyspace import Keyspace
from respstore.resp.writer import write_reply

# Above this a buffer is sent without waiting for the end of a read, and is not kept for reuse.
LARGE_OUTPUT_BYTES: Final = 64 * 1024


def disk_error(failure: str, for_store_command: bool) -> ReplyError:
    """The refusal of a write that was not run, and so changed nothing."""
    if for_store_command:
        return ReplyError(f"OS:STORE_NOT_AVAILABLE writes cannot be made durable: {failure}")
    return ReplyError(f"MISCONF Errors writing to the AOF file: {failure}")


def unknown_outcome_error(failure: str, for_store_command: bool) -> ReplyError:
    """The reply to a command that ran, and whose changes the disk may or may not come to hold."""
    if for_store_command:
        return ReplyError(f"OS:OUTCOME_UNKNOWN the command may still take effect: {failure}")
    return ReplyError(f"{disk_error(failure, False).message}. The command may still take effect")


@final
class _Held:
    def __init__(self, batch: int, data: bytes, output: "Output") -> None:
        self.batch = batch
        # The batch that the replies depend on, which is older if it is a push that is waiting.
        self.replies_batch = output.needed_batch
        self.data = data
        self.replies = output.replies
        self.has_pushes = output.has_pushes
        self.store_replies = output.store_replies
        output.store_replies = []


@final
class Output:
    def __init__(self, keyspace: Keyspace, stats: ServerStats, link: Link) -> None:
        self._keyspace = keyspace
        # CONFIG RESETSTAT replaces the statistics, and the instance then sets this again.
        self.stats = stats
        self.link = link
        self.buffer = BytesWriter()
        # The next attributes describe the replies that are in the buffer.
        self.replies = 0
        self.needed_batch = 0
        self.has_pushes = False
        self.is_replication_link = False
        # Which of those replies answer OS.* commands, as these have error codes of their own.
        self.store_replies: list[int] = []
        # Whether the running request is an OS.* command, or a transaction or script that ran one.
        self.for_store_command = False

        self.held: list[_Held] = []
        self.held_bytes = 0
        self.sent_bytes = 0
        self.lost_pushes = False
        # The client is being dropped, so nothing more is sent and nothing counts as pending.
        self.is_discarded = False
        self._over_soft_limit_since_ms = -1

    def pending_bytes(self) -> int:
        if self.is_discarded:
            return 0
        return len(self.buffer) + self.held_bytes + self.link.buffered_bytes()

    def flush(self) -> None:
        size = len(self.buffer)
        if size == 0 or self.is_discarded:
            return
        data = self.buffer.getvalue()
        if size > LARGE_OUTPUT_BYTES:
            self.buffer = BytesWriter()
        else:
            self.buffer.truncate(0)
        durability = self._keyspace.durability
        # A pushed message may reveal any key, so it waits for every write that is not yet synced.
        batch = durability.unsynced_batch if self.has_pushes else self.needed_batch
        if batch > durability.durable_batch or self.held:
            self.held.append(_Held(batch, data, self))
            self.held_bytes += size
            if durability.failure is not None:
                self.release()
        else:
            self._send(data)
            if self.store_replies:
                self.store_replies = []
        self.replies = self.needed_batch = 0
        self.has_pushes = False

    def release(self) -> None:
        """Send what the state of the disk now allows."""
        durability = self._keyspace.durability
        failure = durability.failure
        if len(self.held) == 1 and self.held[0].batch <= durability.durable_batch:
            self.held_bytes = 0
            self._send(self.held.pop().data)
            return
        ready = BytesWriter()
        kept: list[_Held] = []
        for held in self.held:
            if held.batch <= durability.durable_batch and not kept:
                ready.write(held.data)
            elif failure is None or self.is_replication_link:
                kept.append(held)
                continue
            elif held.replies_batch <= durability.durable_batch or not held.replies:
                ready.write(held.data)
            else:
                self.lost_pushes = self.lost_pushes or held.has_pushes
                store_replies = set(held.store_replies)
                for place in range(held.replies):
                    error = unknown_outcome_error(failure, place in store_replies)
                    write_reply(ready, error, False)
            self.held_bytes -= len(held.data)
        self.held = kept
        if len(ready):
            self._send(ready.getvalue())

    def cut_back(self, size: int) -> None:
        """Take back a reply that could not be finished, and the memory that it took."""
        self.buffer.truncate(size)
        kept = self.buffer.getvalue()
        self.buffer = BytesWriter()
        self.buffer.write(kept)

    def discard(self) -> None:
        self.is_discarded = True
        self.buffer = BytesWriter()
        self.held = []
        self.held_bytes = 0

    def is_over(self, limits: tuple[int, int, int]) -> bool:
        """Whether it breaks `client-output-buffer-limit`: hard bytes, soft bytes, soft seconds."""
        hard_bytes, soft_bytes, soft_seconds = limits
        pending = self.pending_bytes()
        if hard_bytes and pending >= hard_bytes:
            return True
        if not soft_bytes or pending < soft_bytes:
            self._over_soft_limit_since_ms = -1
            return False
        now_ms = self._keyspace.clock.monotonic_ms()
        if self._over_soft_limit_since_ms < 0:
            self._over_soft_limit_since_ms = now_ms
        return now_ms - self._over_soft_limit_since_ms > soft_seconds * 1000

    def _send(self, data: bytes) -> None:
        stats = self.stats
        stats.writes += 1
        stats.output_bytes += len(data)
        self.sent_bytes += len(data)
        self.link.send(data)
