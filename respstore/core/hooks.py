"""How a feature joins an instance without the core knowing of it.

A feature is a `Service`. One that must see every command enters itself as a gate or a tap while it
is on and leaves when it is off, so that the hot path pays only for an empty list.
"""

from typing import TYPE_CHECKING, Final, TypeAlias

from mypy_extensions import mypyc_attr

from respstore.base.errors import ReplyError
from respstore.core.spec.command import Command
from respstore.keyspace.partition import Partition
from respstore.keyspace.waiters import Wait
from respstore.resp.replies import Reply
from respstore.values.codecs.module_fields import ModuleRecord

if TYPE_CHECKING:
    from respstore.core.instance import Instance
    from respstore.core.session import Session

# Gates are asked in this order, which is the order in which Redis finds these errors.
FAULT_RANK: Final = 10
ACL_RANK: Final = 20
CLUSTER_RANK: Final = 30
MEMORY_RANK: Final = 40
DISK_RANK: Final = 50
REPLICATION_RANK: Final = 60
LOADING_RANK: Final = 70
BUSY_RANK: Final = 80
PAUSE_RANK: Final = 90
LOCK_RANK: Final = 100
QUOTA_RANK: Final = 110

# What a gate says of a command: None lets it through.
GateVerdict: TypeAlias = Wait | ReplyError | None

# The sections of INFO to which a service may add.
SERVICE_SECTIONS: Final = ("server", "clients", "memory", "persistence", "stats", "replication")


@mypyc_attr(allow_interpreted_subclasses=True)
class Service:
    """`Instance.service` makes one of each class. Every method has a default that does nothing."""

    def __init__(self, instance: "Instance") -> None:
        self.instance = instance
        # Which of a directive's `followers` this is. With 0, `configure` is called for any change.
        self.follows = 0
        # The sections for which `info` is called. Naming fewer saves INFO the calls.
        self.info_sections: tuple[str, ...] = SERVICE_SECTIONS

    def configure(self) -> None:
        """Follow `instance.config`: at the start, and after each change. May raise ConfigError."""

    def stores_changed(self) -> None:
        """A store was defined, altered or dropped."""

    def make_room_for_store(self) -> None:
        """A new store is about to be refused because of `max-stores`, unless one is dropped."""

    def module_records(self) -> list[ModuleRecord]:
        """What a snapshot must hold of a module's data that belongs to no key."""
        return []

    def tick(self) -> bool:
        """Periodic work, ten times a second. True asks for another call at once."""
        return False

    def drain(self) -> None:
        """The engine has finished a piece of work, and the journal's feeds may hold whole units."""

    def turn_ended(self) -> None:
        """For a drain: all that several clients sent in one turn of the event loop has run."""

    def snapshot_worked(self, seconds: float) -> None:
        """A snapshot that is written in the background has had a turn of this length."""

    def reset_session(self, session: "Session") -> None:
        """RESET, and the first step of a disconnection."""

    def disconnected(self, session: "Session") -> None:
        pass

    def output_grew(self) -> None:
        """`OutputLimits.uncounted_bytes` has run out, perhaps in the middle of a command."""

    def reset_stats(self) -> None:
        """CONFIG RESETSTAT."""

    def info(self, section: str) -> dict[str, object]:
        """This service's fields in one of its `info_sections`."""
        return {}

    def slow_command(
        self, session: "Session", command: Command, args: list[bytes], duration_us: int
    ) -> None:
        """A command took `instance.slow_threshold_us` or longer."""

    # As a gate

    def admit(self, session: "Session", command: Command, args: list[bytes]) -> GateVerdict:
        """None to let a command through, else a Wait or a ReplyError, returned or raised.

        It is asked again on waking.
        """
        return None

    def write_refusal(self) -> str | None:
        """The error that any write would get from this gate now."""
        return None

    # As a tap

    def starting(self, session: "Session", command: Command, args: list[bytes]) -> None:
        """An admitted command, in any context, is about to run for the first time."""

    def finished(
        self, session: "Session", command: Command, args: list[bytes], reply: Reply
    ) -> None:
        """A command has its reply, which is not written yet."""

    def refused(self, session: "Session") -> None:
        """A top-level request is about to be answered without having run."""


@mypyc_attr(allow_interpreted_subclasses=True)
class Permissions:
    """What handlers ask about a session's user. As it stands, it allows everything."""

    def is_admin(self, session: "Session") -> bool:
        return True

    def sees_all_keys(self, session: "Session", command: Command, args: list[bytes]) -> bool:
        """Whether this request may read keys that it does not name, as SORT's patterns do."""
        return True

    def reaches(self, session: "Session", store_name: bytes) -> bool:
        return True

    def may_read(self, session: "Session", store_name: bytes, key: bytes) -> bool:
        """Whether the user may learn of this key, which it has not named itself."""
        return True

    def covers(self, session: "Session", store_name: bytes, prefix: bytes, to_write: bool) -> bool:
        """Whether the user may read, or else write, every key that begins with the prefix."""
        return True

    def refusal(self, session: "Session", command: Command, args: list[bytes]) -> ReplyError | None:
        """Why the user may not run this, without logging it as an attempt."""
        return None

    def needs_login(self) -> bool:
        """Whether a new connection must authenticate."""
        return False


class Caller:
    """The dispatcher, as handlers see it."""

    def find(self, args: list[bytes]) -> Command | None:
        """The command or subcommand that a request names, without checking its arity."""
        raise NotImplementedError

    def call_nested(self, session: "Session", args: list[bytes]) -> Reply:
        """Run a command inside another, in `session.context`. Errors are returned, never raised."""
        raise NotImplementedError

    def unblock(self, session: "Session", reply: Reply) -> None:
        """End a session's wait with this reply."""
        raise NotImplementedError

    def release_changed(self) -> None:
        """After `answer-as` changed, and with it the commands that clients may call."""

    def serve_while_busy(self) -> None:
        """From a long script: let other clients in, to be refused or to kill it."""
        raise NotImplementedError


Target = tuple[Partition, bytes | None]
