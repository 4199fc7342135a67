"""The commands of client-side caching. `services.clients.tracking` does the tracking."""

from itertools import pairwise
from typing import Final

from respstore.base.errors import SYNTAX, ReplyError, to_text
from respstore.base.words import keyword
from respstore.commands.arguments.clients import is_on
from respstore.commands.arguments.options import OptionCursor
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import ANY_TIME, NO_SCRIPT, OWNS_CONNECTION
from respstore.resp.replies import OK, Reply, SetReply
from respstore.services.clients.tracking import Tracker, Tracking

tracking = Family("connection", since="6.0")
tracking.services.append(Tracking)

_OWN: Final = NO_SCRIPT | ANY_TIME
_START_AGAIN: Final = (
    "before disabling tracking for this client, and then re-enabling it with a different mode."
)


@tracking.command(
    "CLIENT|TRACKING (ON|OFF) [REDIRECT client-id:int] [PREFIX prefix]... "
    "[BCAST] [OPTIN] [OPTOUT] [NOLOOP]",
    _OWN | OWNS_CONNECTION,
    "Be told when keys change, so as to cache them.",
)
def client_tracking(session: Session, switch: bytes, words: list[bytes]) -> Reply:
    wanted = _read_options(session, words)
    if not is_on(switch):
        session.instance.service(Tracking).stop(session)
        return OK
    present = _tracker_of(session)
    _check_modes(wanted, present)
    held = [] if present is None else present.prefixes
    if wanted.broadcast:
        _check_overlaps(wanted.prefixes, held)
        wanted.prefixes = sorted({*held, *(wanted.prefixes or [b""])})
    session.instance.service(Tracking).start(wanted)
    return OK


@tracking.command(
    "CLIENT|CACHING (YES|NO)", _OWN, "Opt the next command's keys in to or out of tracking."
)
def client_caching(session: Session, answer: bytes) -> Reply:
    tracker = _tracker_of(session)
    if tracker is None:
        raise ReplyError(
            "ERR CLIENT CACHING can be called only when the client is in tracking mode "
            "with OPTIN or OPTOUT mode enabled"
        )
    answer = keyword(answer)
    if answer not in (b"YES", b"NO"):
        raise ReplyError(SYNTAX)
    if not (tracker.opt_in if answer == b"YES" else tracker.opt_out):
        raise ReplyError(
            f"ERR CLIENT CACHING {to_text(answer)} is only valid "
            f"when tracking is enabled in {'OPTIN' if answer == b'YES' else 'OPTOUT'} mode."
        )
    tracker.excepted = True
    return OK


@tracking.command("CLIENT|GETREDIR", _OWN, "Say which client gets this one's invalidations.")
def client_getredir(session: Session) -> int:
    tracker = _tracker_of(session)
    return -1 if tracker is None else tracker.redirect_id


@tracking.command(
    "CLIENT|TRACKINGINFO", _OWN, "Give this connection's tracking options.", since="6.2"
)
def client_trackinginfo(session: Session) -> Reply:
    tracker = _tracker_of(session)
    if tracker is None:
        return {"flags": SetReply(["off"]), "redirect": -1, "prefixes": []}
    flags = {
        "on": True,
        "bcast": tracker.broadcast,
        "optin": tracker.opt_in,
        "caching-yes": tracker.opt_in and tracker.excepted,
        "optout": tracker.opt_out,
        "caching-no": tracker.opt_out and tracker.excepted,
        "noloop": tracker.no_loop,
        "broken_redirect": tracker.redirect_broken,
    }
    return {
        "flags": SetReply([flag for flag, applies in flags.items() if applies]),
        "redirect": tracker.redirect_id,
        "prefixes": tracker.prefixes,
    }


def _tracker_of(session: Session) -> Tracker | None:
    return session.instance.service(Tracking).trackers.get(session.id)


def _read_options(session: Session, words: list[bytes]) -> Tracker:
    tracker = Tracker(session)
    options = OptionCursor(words)
    while options.more():
        if options.accept(b"REDIRECT", 1):
            if tracker.redirect_id:
                raise ReplyError("ERR A client can only redirect to a single other client")
            tracker.redirect_id = options.integer()
            if tracker.redirect_id not in session.instance.sessions:
                raise ReplyError("ERR The client ID you want redirect to does not exist")
        elif options.accept(b"PREFIX"):
            tracker.prefixes.append(options.word())
        elif options.accept(b"BCAST"):
            tracker.broadcast = True
        elif options.accept(b"OPTIN"):
            tracker.opt_in = True
        elif options.accept(b"OPTOUT"):
            tracker.opt_out = True
        elif options.accept(b"NOLOOP"):
            tracker.no_loop = True
        else:
            raise ReplyError(SYNTAX)
    return tracker


def _check_modes(wanted: Tracker, present: Tracker | None) -> None:
    if wanted.prefixes and not wanted.broadcast:
        raise ReplyError("ERR PREFIX option requires BCAST mode to be enabled")
    if present is not None and present.broadcast != wanted.broadcast:
        raise ReplyError(f"ERR You can't switch BCAST mode on/off {_START_AGAIN}")
    if wanted.broadcast and (wanted.opt_in or wanted.opt_out):
        raise ReplyError("ERR OPTIN and OPTOUT are not compatible with BCAST")
    if wanted.opt_in and wanted.opt_out:
        raise ReplyError("ERR You can't specify both OPTIN mode and OPTOUT mode")
    if present is not None and (
        (wanted.opt_in and present.opt_out) or (wanted.opt_out and present.opt_in)
    ):
        raise ReplyError(f"ERR You can't switch OPTIN/OPTOUT mode {_START_AGAIN}")


def _check_overlaps(new: list[bytes], held: list[bytes]) -> None:
    prefixes = new + held
    # In sorted order, a prefix that begins any other begins its neighbour.
    for lower, higher in pairwise(sorted(range(len(prefixes)), key=prefixes.__getitem__)):
        first, second = sorted([lower, higher])
        if first < len(new) and prefixes[higher].startswith(prefixes[lower]):
            other = "another provided" if second < len(new) else "an existing"
            raise ReplyError(
                f"ERR Prefix '{to_text(prefixes[first])}' overlaps with {other} prefix "
                f"'{to_text(prefixes[second])}'. Prefixes for a single client must not overlap."
            )
