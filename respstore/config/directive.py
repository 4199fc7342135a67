"""What is known about one directive, apart from its value."""

from typing import Any, Final, TypeVar

from respstore.base.releases import Release, Since
from respstore.config.kinds import Kind

T = TypeVar("T")

# How a directive may be changed while the server runs. The other two are CONFIG SET's refusals.
MUTABLE: Final = ""
IMMUTABLE: Final = "can't set immutable config"
PROTECTED: Final = "can't set protected config"

# The parts of the server that must act when a directive changes, because they keep something that
# was made from it. Any other directive is read from `Config` each time that it is needed.
LISTENERS: Final = 1 << 0
OPEN_FILES: Final = 1 << 1
OOM_SCORE: Final = 1 << 2
DISK: Final = 1 << 3
SLOW_LOG: Final = 1 << 4
USERS: Final = 1 << 5
REPLICATION: Final = 1 << 6
MEMORY: Final = 1 << 7
INSTANCE: Final = 1 << 8
EVERY_FOLLOWER: Final = -1


class ConfigError(Exception):
    """A setting that cannot be used. The message is one line and names the cause."""


class Directive:
    """One setting. Its name comes from the `Config` attribute that it is assigned to."""

    def __init__(
        self,
        default: Any,
        kind: Kind[Any],
        access: str,
        alias: str,
        hidden: bool,
        inert: bool,
        secret: bool,
        followers: int,
        since: Since,
        valkey_name: str,
    ) -> None:
        self.attribute = ""
        self.name = ""
        self.default = default
        self.kind = kind
        self.access = access
        self.alias = alias
        self.hidden = hidden
        self.inert = inert
        self.secret = secret
        self.followers = followers
        self.since = since
        self.valkey_name = valkey_name

    def is_offered(self, spelling: str, release: Release) -> bool:
        """Whether CONFIG GET and CONFIG SET know it by this name. A config file always does."""
        if spelling == self.valkey_name:
            return release.has_own_name()
        # An alias is the name that the directive had in older releases.
        return spelling == self.alias or release.has(self.since)

    def __set_name__(self, owner: type, attribute: str) -> None:
        self.attribute = attribute
        self.name = attribute.replace("_", "-")


def setting(
    default: T,
    kind: Kind[T],
    access: str = MUTABLE,
    *,
    alias: str = "",
    hidden: bool = False,
    inert: bool = False,
    secret: bool = False,
    followers: int = 0,
    since: str = "",
    valkey_name: str = "",
) -> T:
    """Declare a directive in the body of `Config`.

    A `hidden` one matches no CONFIG GET pattern but its own name. An `inert` one tunes a part of
    Redis that this server does not have: it is checked and remembered, and changes nothing. The
    value of a `secret` one is kept out of MONITOR, SLOWLOG and the process's command line. After a
    change, each service whose `follows` is among the `followers` is configured again. `since`
    names the first releases that have it, if it came after Redis 6.2, and `valkey_name` is a
    further name that it has in Valkey.
    """
    return Directive(  # type: ignore[return-value]
        default, kind, access, alias, hidden, inert, secret, followers, Since(since), valkey_name
    )
