"""What TEST.* commands ask of the server around the engine."""

from respstore.base.errors import ReplyError
from respstore.core.hooks import Service
from respstore.core.session import Session
from respstore.keyspace.waiters import Result


class Controls(Service):
    """`respstore.server.controls` replaces this.

    Each method returns the command's reply, or the wait that ends in it.
    """

    def advance_for(self, session: Session, duration_ms: int) -> Result:
        raise _unavailable()

    def set_time_for(self, session: Session, wall_ms: int) -> Result:
        raise _unavailable()

    def reset_for(self, session: Session) -> Result:
        raise _unavailable()

    def new_server_for(self, session: Session) -> Result:
        raise _unavailable()

    def go_down_for(self, session: Session, duration_ms: int) -> Result:
        raise _unavailable()


def _unavailable() -> ReplyError:
    return ReplyError("ERR this command needs a server around the engine")
