"""Shows each command that runs to the clients in MONITOR mode."""

from respstore.base.errors import ReplyError
from respstore.base.words import quote
from respstore.core.hooks import REPLICATION_RANK, GateVerdict, Service
from respstore.core.instance import Instance
from respstore.core.requests import flags_of
from respstore.core.session import IN_SCRIPT, MONITOR, NORMAL, Session
from respstore.core.spec.command import Command
from respstore.core.spec.flags import ADMIN, BLOCKS, MAY_REPLICATE, READ, SKIP_MONITOR, WRITE
from respstore.resp.replies import Reply, Status
from respstore.services.clients.client_list import is_on_unix_socket


class Monitors(Service):
    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self._watchers: list[Session] = []

    def add(self, session: Session) -> None:
        session.role = MONITOR
        self._set_watchers([*self._watchers, session])

    def reset_session(self, session: Session) -> None:
        if session.role == MONITOR:
            session.role = NORMAL
            self._set_watchers([each for each in self._watchers if each is not session])

    def admit(self, session: Session, command: Command, args: list[bytes]) -> GateVerdict:
        if session.role == MONITOR and flags_of(session, command, args) & (
            READ | WRITE | MAY_REPLICATE
        ):
            return ReplyError("ERR Replica can't interact with the keyspace")
        return None

    def starting(self, session: Session, command: Command, args: list[bytes]) -> None:
        if _is_shown_early(command):
            self._show(session, command, args)

    def finished(self, session: Session, command: Command, args: list[bytes], reply: Reply) -> None:
        if not command.flags & (ADMIN | SKIP_MONITOR) and not _is_shown_early(command):
            self._show(session, command, args)

    def _set_watchers(self, watchers: list[Session]) -> None:
        self._watchers = watchers
        self.instance.set_tap(self, bool(watchers))
        self.instance.set_gate(self, bool(watchers), REPLICATION_RANK)

    def _show(self, session: Session, command: Command, args: list[bytes]) -> None:
        # The log is replayed by a session that is no client.
        if not session.id:
            return
        seconds, microseconds = divmod(self.instance.now_us, 1_000_000)
        words = b" ".join([quote(word) for word in command.redacted(args)]).decode()
        line = Status(
            f"{seconds}.{microseconds:06} [{session.db_number} {_origin(session)}] {words}"
        )
        for watcher in self._watchers:
            watcher.push(line)


def _is_shown_early(command: Command) -> bool:
    """A script comes before the commands that it calls, and a blocking command before its wait."""
    if command.group == "scripting":
        return not command.is_subcommand
    return bool(command.flags & BLOCKS and command.flags & (READ | WRITE)) and (
        command.group != "objectstore"
    )


def _origin(session: Session) -> str:
    if session.context == IN_SCRIPT:
        return "lua"
    if is_on_unix_socket(session):
        return "unix:" + session.address.rpartition(":")[0]
    return session.address
