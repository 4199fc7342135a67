"""One client's state."""

from typing import TYPE_CHECKING, Final, final

from mypy_extensions import i64

from respstore.base.errors import REPLY_TOO_LARGE, ReplyError
from respstore.base.limits import UNAUTHENTICATED_OUTPUT_BYTES
from respstore.base.releases import Since
from respstore.core.fieldsets import Fieldsets
from respstore.core.host import Link
from respstore.core.output import LARGE_OUTPUT_BYTES, Output
from respstore.core.output_limits import NO_LIMIT, UNCOUNTED_OUTPUT_BYTES
from respstore.core.spec.command import Command
from respstore.keyspace.channels import Subscriber
from respstore.keyspace.journal import EVERYWHERE
from respstore.keyspace.partition import Partition
from respstore.keyspace.waiters import Waiter
from respstore.keyspace.watch import Watch
from respstore.resp.framer import Framer
from respstore.resp.replies import Push, Reply, Status
from respstore.resp.writer import write_bulk, write_reply, write_reply_within

if TYPE_CHECKING:
    from respstore.core.instance import Instance

# Where a command runs.
TOP_LEVEL: Final = 0
IN_TRANSACTION: Final = 1
IN_SCRIPT: Final = 2

# What the other end is.
NORMAL: Final = 0
MONITOR: Final = 1
REPLICA: Final = 2
# The source of replayed effects: a primary, or the log.
PRIMARY: Final = 3

# One empty list that all requests share, so nothing may append to it.
NO_WORDS: Final[list[bytes]] = []

# Sent bytes after which the output limit is checked again, as asking the link costs a call.
_LIMIT_CHECK_BYTES: Final = 4096


@final
class Transaction:
    def __init__(self) -> None:
        self.queue: list[tuple[Command, list[bytes]]] = []
        self.queued_bytes = 0
        # A command was refused while queueing, so EXEC must be too.
        self.doomed = False


@final
class Session(Subscriber):
    def __init__(self, instance: "Instance", client_id: int, link: Link) -> None:
        self.instance = instance
        self.id = client_id
        self.framer = Framer()
        self.output = Output(instance.keyspace, instance.stats, link)
        self.address = ""
        self.local_address = ""
        self.descriptor = -1
        self.role = NORMAL
        self.created_ms = instance.keyspace.now_ms
        self.active_ms = self.created_ms
        self.last_command: Command | None = None
        self.command_count = 0
        self.received_bytes = 0

        self.db: Partition = instance.keyspace.database(0)
        # How the partition was chosen: by number or, after OS.USE, by name.
        self.db_number = 0
        self.store_name: bytes | None = None
        self.resp3 = False
        # What the running script chose with `redis.setresp`.
        self.script_resp3 = False
        self.name = b""
        self.library_name = b""
        self.library_version = b""
        self.user = b"default"
        self.authenticated = True
        # Whether it has any subscription.
        self.subscribed = False
        self.no_touch = False
        self.no_evict = False
        # The console, which a test server keeps out of its faults and its record of commands.
        self.is_onlooker = False
        self.replies_off = False
        # How many of the next replies to leave out (CLIENT REPLY SKIP).
        self.replies_to_skip = 0

        self.transaction: Transaction | None = None
        self.watch: Watch | None = None
        self.fieldsets: Fieldsets | None = None
        self.waiter: Waiter | None = None
        self.context = TOP_LEVEL
        # The words of the running command, for an error that repeats them as they were typed.
        self.request = NO_WORDS
        self.executing = False
        # Set to close after the replies so far. No further request is read.
        self.closing = False
        self.closed = False
        self.listed_for_flush = False
        # Whether it has sent anything since it was last flushed.
        self.has_asked = False
        self.deferred_pushes: list[Reply] = []
        self._deferred_bytes = 0
        self._checked_at_bytes = 0

    def select(self, number: int) -> None:
        self.db = self.instance.keyspace.database(number)
        self.db_number = number
        self.store_name = None

    def use_store(self, db: Partition) -> None:
        if db.store is None:
            self.select(db.address.number)
        else:
            self.db = db
            self.store_name = db.name

    def set_authenticated(self, authenticated: bool) -> None:
        self.authenticated = self.framer.trusted = authenticated

    def has(self, feature: Since) -> bool:
        """Whether the release that the server answers as has an option or a behaviour.

        Effects from the log or from a primary may use everything, so that data always loads.
        """
        return self.role == PRIMARY or self.instance.release.has(feature)

    def reads_resp3(self) -> bool:
        """For a reply whose shape depends on the protocol of its reader, which may be a script."""
        return self.script_resp3 if self.context == IN_SCRIPT else self.resp3

    def reaches(self, store_name: bytes) -> bool:
        return self.instance.permissions.reaches(self, store_name)

    def stop_waiting(self) -> None:
        if self.waiter is not None:
            self.instance.keyspace.waiters.remove(self.waiter)
            self.waiter = None

    def end_transaction(self) -> None:
        self.transaction = None
        self.unwatch()

    def unwatch(self) -> None:
        if self.watch is not None:
            self.watch.end()
            self.watch = None

    # Effects. A command that changed data and recorded nothing is journalled as it was sent.

    def is_journalled(self) -> bool:
        """False while nobody reads the journal, so that an effect need not be built."""
        return self.db.keyspace.journal.active

    def record(self, args: list[bytes]) -> None:
        """Journal this in place of the request. Call it once for each effect."""
        self.db.record_instead(args)

    def record_globally(self, args: list[bytes], logged: bool = True) -> None:
        """Journal a change that belongs to no partition, such as FUNCTION LOAD."""
        keyspace = self.db.keyspace
        keyspace.execution.recorded_effects = True
        keyspace.stats.changes += 1
        keyspace.journal.record(EVERYWHERE, args, logged)
        if logged:
            keyspace.durability.wrote_everything()

    # Output

    def write(self, reply: Reply) -> None:
        buffer = self.output.buffer
        start = len(buffer)
        try:
            if isinstance(reply, bytes) and len(reply) <= UNCOUNTED_OUTPUT_BYTES:
                write_bulk(buffer, reply)
            elif isinstance(reply, Status):
                buffer.write(reply.wire)
            elif reply is None or isinstance(reply, int):
                write_reply_within(buffer, reply, self.resp3, NO_LIMIT)
            else:
                write_reply_within(buffer, reply, self.resp3, start + self.reply_room())
                self._output_grew(len(buffer) - start)
        except ReplyError:
            self.output.cut_back(start)
            error = self.refuse_long_reply()
            write_reply(self.output.buffer, error, self.resp3)
        except MemoryError:
            self.drop_for_lack_of_memory()

    def push(self, reply: Reply) -> None:
        """Send something that answers no request. It follows the reply of a running command."""
        if self.executing:
            self._defer(reply)
        elif not self.closing:
            self.write(reply)
            if isinstance(reply, Status):
                self._output_grew(len(reply.wire))
            self._pushed()

    def push_bytes(self, data: bytes) -> None:
        """As `push`, for the already encoded bytes that a primary and its replica exchange."""
        if not self.closing:
            self.output.is_replication_link = True
            self.output.buffer.write(data)
            self._pushed()

    def flush_later(self) -> None:
        if not self.listed_for_flush:
            self.listed_for_flush = True
            self.instance.unflushed.append(self)

    def flush(self) -> None:
        output = self.output
        if len(output.buffer) > UNCOUNTED_OUTPUT_BYTES:
            self.enforce_output_limit()
        try:
            output.flush()
        except MemoryError:
            self.drop_for_lack_of_memory()
        total_bytes = output.sent_bytes + output.held_bytes
        if total_bytes - self._checked_at_bytes > _LIMIT_CHECK_BYTES:
            self._output_grew(total_bytes - self._checked_at_bytes)
            self._checked_at_bytes = total_bytes
            self.enforce_output_limit()
        if output.held and not output.lost_pushes:
            self.instance.holding[self.id] = self
        elif (self.closing or output.lost_pushes) and not self.closed:
            self.instance.disconnect(self)
            output.link.close()

    def close_after_reply(self) -> None:
        self.closing = True
        self.flush_later()

    def kill(self) -> None:
        """Drop the connection now, with whatever it has not been sent."""
        self.output.link.abort()
        self.instance.disconnect(self)

    # Limits on output

    def reply_room(self) -> i64:
        """The size in bytes past which one reply breaks a limit, whatever else is unsent."""
        limits = self.instance.output_limits
        room = min(limits.longest_reply_bytes, self._hard_limit_bytes())
        return min(room, limits.all_clients_bytes) if self.is_evictable() else room

    def check_reply_size(self, size: int) -> None:
        """For a handler whose reply can be far larger than the data: call it as the reply grows."""
        if self.context == IN_SCRIPT:
            # The reply goes to the script, so the client's limits do not bear on it.
            longest_bytes = int(self.instance.output_limits.longest_reply_bytes)
            if size > min(self.instance.config.script_max_memory or longest_bytes, longest_bytes):
                raise ReplyError(REPLY_TOO_LARGE)
        elif size > int(self.reply_room()):
            raise self.refuse_long_reply()

    def refuse_long_reply(self) -> ReplyError:
        """The error for a reply beyond `reply_room`. A limit of the client's own also drops it."""
        room = self.reply_room()
        is_skipped = self.executing and (self.replies_off or self.replies_to_skip > 0)
        is_wanted = not (is_skipped or self.output.is_discarded)
        if is_wanted and room < self.instance.output_limits.longest_reply_bytes:
            self._drop_past_reply_room()
        return ReplyError(REPLY_TOO_LARGE)

    def is_evictable(self) -> bool:
        return (self.role == NORMAL or self.role == MONITOR) and not self.no_evict

    def evict(self) -> None:
        """Drop the client for the sake of `maxmemory-clients`."""
        self.instance.output_limits.evicted_clients += 1
        self._drop("hit maxmemory-clients")

    def output_class(self) -> str:
        if self.role == REPLICA:
            return "replica"
        return "pubsub" if self.subscribed else "normal"

    def enforce_output_limit(self) -> None:
        limits = self.instance.config.client_output_buffer_limit[self.output_class()]
        if not self.authenticated:
            limits = (UNAUTHENTICATED_OUTPUT_BYTES, 0, 0)
        if not self.closing and self.output.is_over(limits):
            self._drop_for_its_output()

    def drop_for_lack_of_memory(self) -> None:
        """A request or a reply did not fit. An error would suggest that the command had not run."""
        self._drop("is dropped, because there is no memory for its request or its replies")

    def _hard_limit_bytes(self) -> i64:
        if self.role == PRIMARY or self.role == REPLICA:
            return NO_LIMIT
        limits = self.instance.output_limits
        return limits.pubsub_bytes if self.subscribed else limits.normal_bytes

    def _drop_for_its_output(self) -> None:
        self.instance.stats.output_limit_disconnections += 1
        self._drop("is over its output limit")

    def _drop(self, reason: str) -> None:
        # A PUBLISH may be iterating over this client's subscriptions right now, so the client is
        # disconnected at the next flush and not here.
        self.output.discard()
        self.output.link.abort()
        self.close_after_reply()
        self.instance.host.log("warning", f"Client id={self.id} addr={self.address} {reason}")

    def _output_grew(self, size: i64) -> None:
        limits = self.instance.output_limits
        limits.uncounted_bytes -= size
        if limits.uncounted_bytes < 0:
            for service in self.instance.services_with("output_grew"):
                service.output_grew()

    def _defer(self, push: Reply) -> None:
        """A script or a transaction can publish to its own client without end."""
        if self.output.is_discarded:
            return
        if not self.deferred_pushes:
            self._deferred_bytes = 0
        if isinstance(push, Push) and push.encoded_items is not None:
            self._deferred_bytes += len(push.encoded_items)
        if self._deferred_bytes > int(self.reply_room()):
            self._drop_past_reply_room()
        else:
            self.deferred_pushes.append(push)

    def _drop_past_reply_room(self) -> None:
        limits = self.instance.output_limits
        if self.is_evictable() and limits.all_clients_bytes < self._hard_limit_bytes():
            self.evict()
        else:
            self._drop_for_its_output()

    def _pushed(self) -> None:
        self.output.has_pushes = True
        self.flush_later()
        if len(self.output.buffer) > LARGE_OUTPUT_BYTES:
            self.enforce_output_limit()
