"""Subcommands whose arity does not bound their arguments."""

from respstore.base.errors import ReplyError, to_text
from respstore.base.releases import Since
from respstore.core.session import Session

_LOWER_CASE = Since("7.0")


def subcommand_error(session: Session) -> ReplyError:
    """For the running subcommand, when its words fit none of its forms."""
    container, subcommand = session.request[0], session.request[1]
    unknown = "unknown" if session.has(_LOWER_CASE) else "Unknown"
    return ReplyError(
        f"ERR {unknown} subcommand or wrong number of arguments for '{to_text(subcommand)}'. "
        f"Try {to_text(container.upper())} HELP."
    )


def optional_word(session: Session, words: list[bytes]) -> bytes | None:
    """A subcommand's one optional last word."""
    if len(words) > 1:
        raise subcommand_error(session)
    return words[0] if words else None
