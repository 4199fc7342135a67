"""The users of one instance, logging in, and the gate that holds each request to its user's rules.

The gate is on only while some user is restricted, so a password alone costs a request nothing. It
is asked when a command is sent, again inside EXEC or a script, and again when a waiting command
wakes, so a change of rules applies at once. A connection that is sent things unasked, and no longer
may be, is closed.
"""

from typing import Final, final

from respstore.base.errors import ReplyError, to_bytes, to_text
from respstore.config import ConfigError
from respstore.config.acl_file import read_acl_file
from respstore.config.directive import USERS
from respstore.core.hooks import ACL_RANK, GateVerdict, Permissions, Service
from respstore.core.instance import Instance
from respstore.core.session import (
    IN_SCRIPT,
    IN_TRANSACTION,
    MONITOR,
    REPLICA,
    Session,
    Transaction,
)
from respstore.core.spec.command import Command
from respstore.core.spec.flags import NOT_QUEUED
from respstore.keyspace.partition import Partition
from respstore.services.access.checks import Denial, find_denial, selector_denial
from respstore.services.access.log import DenialLog
from respstore.services.access.selectors import READS, UNKNOWN_NAME, WRITES, RuleError, Selector
from respstore.services.access.stores import EVERY_STORE, allows_store, store_patterns
from respstore.services.access.users import (
    DEFAULT_USER,
    User,
    check_user_name,
    hash_password,
    join_selectors,
)
from respstore.services.clients.client_list import dismiss

_CHANGED_SINCE_QUEUED: Final = (
    "NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC "
    "call. This command is no longer allowed for the following reason: no permission to "
)
_LOST_PERMISSIONS: Final = {
    "command": "execute the command or subcommand",
    "key": "touch the specified keys",
    "channel": "access one of the channels used as arguments",
}


@final
class AccessControl(Service):
    def __init__(self, instance: Instance) -> None:
        """Raises ConfigError if the users that the config declares cannot be read."""
        super().__init__(instance)
        self.info_sections = ("stats",)
        self.follows = USERS
        self.users: dict[bytes, User] = {}
        self.log = DenialLog()
        # Set by the test kit, for code that sends the login of the real server that it expects.
        self.ignores_unknown_logins = False
        # An exception to that, as in fakeredis: an AUTH that does not open its connection.
        self.checks_later_auth = False
        self._restricted: set[bytes] = set()
        self._applied_password = instance.config.requirepass
        # The open transactions that have queued a SELECT or an OS.USE.
        self._reselecting: dict[Session, Transaction] = {}
        # Stands for a deleted user, for the rest of the transaction in which it deleted itself.
        self._nobody = User(b"", instance.table, False)
        instance.permissions = _UserPermissions(self)
        self._replace_users(self._declared_users())

    def user_of(self, session: Session) -> User:
        return self.users.get(session.user, self._nobody)

    def limits(self, session: Session) -> bool:
        """Whether any rule could stand in this session's way."""
        if session.user in self.users:
            return (
                session.user in self._restricted and not self.instance.keyspace.execution.replaying
            )
        return True

    def needs_login(self) -> bool:
        default = self.users[DEFAULT_USER]
        return not (default.enabled and default.needs_no_password)

    def log_in(
        self, session: Session, name: bytes, password: bytes, is_strict: bool = False
    ) -> None:
        is_lenient = self.ignores_unknown_logins and not is_strict
        if is_lenient and name not in self.users and not self.needs_login():
            name = DEFAULT_USER
        # An unknown user takes the same path, so that time does not tell which users exist.
        if not self.users.get(name, self._nobody).accepts(hash_password(password)):
            self.log.add(session, "auth", session.request[0], name)
            raise ReplyError("WRONGPASS invalid username-password pair or user is disabled.")
        session.user = name
        session.set_authenticated(True)
        self._dismiss_if_overhearing(session)

    # Changing users

    def set_user(self, name: bytes, rules: list[bytes]) -> None:
        """Raises RuleError, and then changes nothing."""
        self._put(self._changed(self.users.get(name) or self._new_user(name), rules))
        self._users_changed({name})

    def delete_users(self, names: list[bytes]) -> int:
        count_before = len(self.users)
        for name in names:
            self.users.pop(name, None)
            self._restricted.discard(name)
        self._users_changed(set(names))
        return count_before - len(self.users)

    def load_file(self) -> None:
        """Replace all users with the file's. Raises ConfigError, and then changes nothing."""
        self._replace_users(self._read_users(read_acl_file(self.instance.config)))

    def listing(self) -> list[bytes]:
        return [self.users[name].line() for name in sorted(self.users)]

    def config_lines(self) -> list[list[bytes]]:
        """The words of the `user` lines that the config file needs to declare today's users."""
        if self.instance.config.aclfile:
            return []
        lines = [[name, *self.users[name].rules()] for name in sorted(self.users)]
        implied = [DEFAULT_USER, *self._implied_default().rules()]
        return [line for line in lines if line != implied]

    def configure(self) -> None:
        if self.instance.config.requirepass != self._applied_password:
            self._applied_password = self.instance.config.requirepass
            self.set_user(DEFAULT_USER, self._password_rules())

    def _password_rules(self) -> list[bytes]:
        password = to_bytes(self.instance.config.requirepass)
        return [b"resetpass", b">" + password] if password else [b"nopass"]

    def _implied_default(self) -> User:
        """The default user, where nothing but `requirepass` speaks of it."""
        rules = [b"on", b"~*", b"&*", b"+@all", *self._password_rules()]
        return self._changed(self._new_user(DEFAULT_USER), rules)

    def _new_user(self, name: bytes) -> User:
        return User(name, self.instance.table, self._all_channels())

    def _changed(self, user: User, rules: list[bytes]) -> User:
        return user.changed(rules, self._all_channels())

    def _all_channels(self) -> bool:
        return self.instance.config.acl_pubsub_default == "allchannels"

    def _declared_users(self) -> dict[bytes, User]:
        config = self.instance.config
        if config.aclfile and config.users:
            raise ConfigError("declare users either in an aclfile or with `user` lines, not both")
        if config.aclfile:
            return self._read_users(read_acl_file(config))
        return self._read_users(
            [(f"user {to_text(words[0])!r}", [b"user", *words]) for words in config.users]
        )

    def _read_users(self, lines: list[tuple[str, list[bytes]]]) -> dict[bytes, User]:
        """An error quotes no word that could be a password, as it may go to the log."""
        users: dict[bytes, User] = {}
        for place, words in lines:
            if len(words) < 2 or words[0].lower() != b"user":
                raise ConfigError(
                    f"{place} should start with user keyword followed by the username"
                )
            name = words[1]
            if name in users:
                raise ConfigError(f"{place}: Duplicate user '{to_text(name)}' found")
            try:
                check_user_name(name)
                users[name] = self._changed(self._new_user(name), join_selectors(words[2:]))
            except RuleError as error:
                culprit = ""
                if str(error) == UNKNOWN_NAME:
                    culprit = f"Error in applying operation '{to_text(error.rule)}': "
                raise ConfigError(f"{place}: {culprit}{error}") from None
        return {DEFAULT_USER: self._implied_default()} | users

    def _replace_users(self, users: dict[bytes, User]) -> None:
        names = {*self.users, *users}
        self.users = {}
        self._restricted = set()
        for user in users.values():
            self._put(user)
        self._users_changed(names)

    def _put(self, user: User) -> None:
        self.users[user.name] = user
        if user.is_restricted():
            self._restricted.add(user.name)
        else:
            self._restricted.discard(user.name)

    def _users_changed(self, names: set[bytes]) -> None:
        is_open = not self.needs_login()
        for session in [each for each in self.instance.sessions.values() if each.user in names]:
            if session.user not in self.users:
                dismiss(session)
            elif is_open and not session.authenticated:
                session.set_authenticated(True)
            else:
                self._dismiss_if_overhearing(session)
        current = self.instance.current
        is_needed = bool(self._restricted) or (current is not None and self.limits(current))
        self.instance.set_gate(self, is_needed, ACL_RANK, nested=True)

    def _dismiss_if_overhearing(self, session: Session) -> None:
        hears_every_store = session.role in (MONITOR, REPLICA)
        if hears_every_store and not session.reaches(EVERY_STORE):
            dismiss(session)
        elif session.subscribed:
            channels = self.instance.keyspace.channels
            selectors = self.user_of(session).selectors
            if not all(
                any(each.allows_channel(name, kind is channels.patterns) for each in selectors)
                for kind in (channels.plain, channels.shards, channels.patterns)
                for name in kind.names_of(session)
            ):
                dismiss(session)

    # The gate

    def admit(self, session: Session, command: Command, args: list[bytes]) -> GateVerdict:
        if self._reselecting and session.transaction is None:
            self._reselecting.pop(session, None)
        if not self.limits(session):
            return None
        denial = find_denial(self.user_of(session), self._db_for(session, command), command, args)
        if denial is None:
            if session.transaction is not None and command.selects is not None:
                self._reselecting[session] = session.transaction
            return None
        self.log.add(session, denial.reason, denial.subject, session.user)
        return _error_for(session, denial)

    def _db_for(self, session: Session, command: Command) -> Partition | None:
        """None for a command queued behind a SELECT, whose partition only EXEC will know."""
        transaction = session.transaction
        if transaction is None or command.flags & NOT_QUEUED:
            return session.db
        return None if self._reselecting.get(session) is transaction else session.db

    def reset_session(self, session: Session) -> None:
        self._reselecting.pop(session, None)

    def reset_stats(self) -> None:
        self.log.counts_by_reason.clear()

    def info(self, section: str) -> dict[str, object]:
        counts = self.log.counts_by_reason
        return {
            "acl_access_denied_auth": counts.get("auth", 0),
            "acl_access_denied_cmd": counts.get("command", 0),
            "acl_access_denied_key": counts.get("key", 0),
            "acl_access_denied_channel": counts.get("channel", 0),
            "acl_access_denied_store": counts.get("store", 0),
        }


@final
class _UserPermissions(Permissions):
    def __init__(self, control: AccessControl) -> None:
        self._control = control

    def is_admin(self, session: Session) -> bool:
        """An admin is whoever may change a store's policy."""
        alter = session.instance.table[b"os.alter"]
        selectors = self._control.user_of(session).selectors
        return not self._control.limits(session) or any(
            each.allows_command(alter, []) for each in selectors
        )

    def sees_all_keys(self, session: Session, command: Command, args: list[bytes]) -> bool:
        user = self._control.user_of(session)
        return not self._control.limits(session) or any(
            each.allows_every_key(READS)
            and not selector_denial(user, each, session.db, command, args)
            for each in user.selectors
        )

    def reaches(self, session: Session, store_name: bytes) -> bool:
        return not self._control.limits(session) or bool(self._selectors_for(session, store_name))

    def may_read(self, session: Session, store_name: bytes, key: bytes) -> bool:
        return not self._control.limits(session) or any(
            each.allows_key(key, READS) for each in self._selectors_for(session, store_name)
        )

    def covers(self, session: Session, store_name: bytes, prefix: bytes, to_write: bool) -> bool:
        return not self._control.limits(session) or any(
            each.allows_prefix(prefix, WRITES if to_write else READS)
            for each in self._selectors_for(session, store_name)
        )

    def _selectors_for(self, session: Session, store_name: bytes) -> list[Selector]:
        user = self._control.user_of(session)
        selectors = [each for each in user.selectors if each.allows_any_command()]
        return [
            each
            for each in selectors or user.selectors
            if allows_store(store_patterns(user, each), session.instance.keyspace, store_name)
        ]

    def refusal(self, session: Session, command: Command, args: list[bytes]) -> ReplyError | None:
        if not self._control.limits(session):
            return None
        denial = find_denial(self._control.user_of(session), session.db, command, args)
        return None if denial is None else ReplyError(f"NOPERM {denial.told(session.user)}")

    def needs_login(self) -> bool:
        return self._control.needs_login()


def _error_for(session: Session, denial: Denial) -> ReplyError:
    if session.context == IN_SCRIPT:
        return ReplyError(f"ERR ACL failure in script: {denial.told(session.user)}")
    if session.context == IN_TRANSACTION and denial.reason in _LOST_PERMISSIONS:
        return ReplyError(_CHANGED_SINCE_QUEUED + _LOST_PERMISSIONS[denial.reason])
    return ReplyError(f"NOPERM {denial.told(session.user)}")
