"""What a transfer asks of whoever carries its requests to a server."""

from collections.abc import Callable, Generator
from typing import Any, Final, TypeAlias, TypeVar

from respstore.base.errors import ReplyError

T = TypeVar("T")
Asked = TypeVar("Asked")

Request: TypeAlias = list[bytes]
# It yields some requests, and is sent their replies in order. Those are as RESP2 gives them: bytes,
# integers and lists, with a ReplyError, not raised, for an error. The replies may stop at the
# first error: no request follows one that was left unanswered.
Conversation: TypeAlias = Generator[list[Request], list[Any], T]
# It is told the stage, how many entries that has handled, and which fraction of the stage is done.
ProgressReport: TypeAlias = Callable[[str, int, float], None]

# The most entries that a transfer handles between two yields, unless its caller asks for fewer.
STEP_ENTRIES: Final = 500


class TransferError(Exception):
    """Its message is for the person who asked for the transfer."""


def converse(conversation: Generator[Asked, Any, T], exchange: Callable[[Asked], Any]) -> T:
    """Run a conversation, or resharding's errands, to the end over a transport that blocks."""
    try:
        requests = next(conversation)
        while True:
            requests = conversation.send(exchange(requests))
    except StopIteration as end:
        result: T = end.value
        return result


def ask(*request: bytes) -> Conversation[Any]:
    """One request's reply. An error ends the transfer."""
    (reply,) = yield [list(request)]
    if isinstance(reply, ReplyError):
        raise TransferError(reply.message)
    return reply
