"""SHUTDOWN."""

from respstore.base.errors import SHUTDOWN_FAILED, SYNTAX, ReplyError
from respstore.base.releases import Since
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import ADMIN, ANY_TIME, NO_MULTI, NO_SCRIPT, WHILE_BUSY
from respstore.keyspace.waiters import FOREVER, Result, Wait
from respstore.resp.replies import OK
from respstore.services.replication.state import SHUTDOWN_WAIT, Replication

lifetime = Family("server", since="1.0")

_FLAGS = ADMIN | NO_SCRIPT | ANY_TIME | NO_MULTI
_MODIFIERS = Since("7.0")


def _flags_for(session: Session, args: list[bytes]) -> int:
    """Only NOSAVE may interrupt a script, because a save would keep half of the script's writes."""
    return _FLAGS | WHILE_BUSY if b"NOSAVE" in [word.upper() for word in args] else _FLAGS


@lifetime.command(
    "SHUTDOWN [NOSAVE|SAVE] [NOW] [FORCE] [ABORT]",
    _FLAGS | WHILE_BUSY,
    "Make the data safe and stop the server.",
    flags_for=_flags_for,
)
def shutdown(session: Session, words: list[bytes]) -> Result:
    options = {word.lower() for word in words}
    if not options <= {b"nosave", b"save", b"now", b"force", b"abort"}:
        raise ReplyError(SYNTAX)
    if options - {b"nosave", b"save"} and not session.has(_MODIFIERS):
        raise ReplyError(SYNTAX)
    if options >= {b"save", b"nosave"} or (b"abort" in options and len(options) > 1):
        raise ReplyError(SYNTAX)
    if b"abort" in options:
        if not session.instance.service(Replication).abort_shutdown():
            raise ReplyError("ERR No shutdown in progress.")
        return OK
    save = b"save" in options if options & {b"save", b"nosave"} else None
    session.instance.host.log("warning", "User requested shutdown...")
    session.instance.host.shut_down(save, b"now" in options, b"force" in options)
    if not session.closing:
        given_up = ReplyError(SHUTDOWN_FAILED)
        return Wait(SHUTDOWN_WAIT, [SHUTDOWN_WAIT], FOREVER, given_up)
    # Success is the end of the connection.
    session.replies_off = True
    return None
