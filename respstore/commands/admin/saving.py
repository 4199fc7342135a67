"""SAVE and its relatives."""

from typing import Final

from respstore.base.errors import SYNTAX, ReplyError
from respstore.base.releases import Since
from respstore.core.session import TOP_LEVEL, Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import ADMIN, ANY_TIME, FAST, NO_ASYNC_LOADING, NO_MULTI, NO_SCRIPT
from respstore.core.spec.tips import VARIES
from respstore.resp.replies import OK, Status
from respstore.services.persistence.saving import Saving

family: Final = Family("server", since="1.0")
family.services.append(Saving)

_SAVES: Final = ADMIN | NO_SCRIPT | NO_ASYNC_LOADING
_CANCEL: Final = Since("valkey-8.1")


@family.command("SAVE", _SAVES | NO_MULTI, "Write a snapshot while every client waits.")
def save(session: Session) -> Status:
    session.instance.service(Saving).save()
    return OK


@family.command("BGSAVE [SCHEDULE|CANCEL]", _SAVES, "Write a snapshot while clients are served.")
def bgsave(session: Session, options: list[bytes]) -> Status:
    saving = session.instance.service(Saving)
    words = [option.upper() for option in options]
    if words == [b"CANCEL"] and session.has(_CANCEL):
        kind = "Background" if saving.cancel_save() else "Scheduled background"
        return Status(kind + " saving cancelled")
    if words not in ([], [b"SCHEDULE"]):
        raise ReplyError(SYNTAX)
    started = saving.save_in_background(len(options) > 0, session.context != TOP_LEVEL)
    return Status("Background saving " + ("started" if started else "scheduled"))


@family.command("BGREWRITEAOF", _SAVES, "Compact the log into a snapshot.")
def bgrewriteaof(session: Session) -> Status:
    started = session.instance.service(Saving).compact(session.context != TOP_LEVEL)
    return Status(
        "Background append only file rewriting " + ("started" if started else "scheduled")
    )


@family.command("BACKUP subcommand [argument...]", _SAVES, "Not supported.", since="8.10")
def backup(session: Session, subcommand: bytes, arguments: list[bytes]) -> Status:
    raise ReplyError("ERR BACKUP is not supported: run BGSAVE, and then copy the snapshot")


@family.command(
    "LASTSAVE",
    ANY_TIME | FAST,
    "Give the Unix time of the last successful save.",
    categories="admin dangerous",
    tips=VARIES,
)
def lastsave(session: Session) -> int:
    return session.instance.service(Saving).last_save_seconds
