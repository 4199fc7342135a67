"""What resharding asks of whoever carries its requests."""

from collections.abc import Generator
from typing import Any, NamedTuple, TypeAlias, TypeVar

from respstore.base.errors import ReplyError, to_bytes

T = TypeVar("T")

Address: TypeAlias = tuple[str, int]


class Call(NamedTuple):
    """Send a request, on the same connection as earlier ones to this address while that lasts.

    The answer is the reply as RESP2 gives it, with a ReplyError for an error. If none comes, close
    the connection and answer with an OSError that names the address. Neither is raised.
    """

    address: Address
    request: list[bytes]


class Pause(NamedTuple):
    """Close every connection, which ends any copy under way, and let this long pass."""

    seconds: float


Errands: TypeAlias = Generator[Call | Pause, Any, T]


class ReshardError(Exception):
    """Its message is for the person who asked for the move."""


class SetbackError(ReshardError):
    """A failure that may pass, as during a failover."""


class UnconfirmedError(SetbackError):
    """A server of a shard is down or behind."""


_PASSING = "TRYAGAIN CLUSTERDOWN MASTERDOWN READONLY LOADING BUSY UNBLOCKED NOREPLICAS".split()


def call(address: Address, *words: str | int | bytes) -> Errands[Any]:
    """One request's reply. Raises ReshardError."""
    request = [word if isinstance(word, bytes) else to_bytes(str(word)) for word in words]
    reply = yield Call(address, request)
    place = f"{address[0]}:{address[1]}"
    if isinstance(reply, OSError):
        raise SetbackError(str(reply))
    if isinstance(reply, ReplyError):
        kind = SetbackError if reply.message.partition(" ")[0] in _PASSING else ReshardError
        raise kind(f"{place} said: {reply.message}")
    return reply
