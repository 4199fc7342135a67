"""OS.ADVANCE. A key that it has named is a watermark, which lasts until it is removed."""

from typing import Final

from respstore.commands.arguments.objectstore import Options, check_key, open_store, read_options
from respstore.commands.arguments.strings import as_string, set_string
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import FAST, FENCED, GROWS, WRITE
from respstore.keyspace.notes import MARK
from respstore.keyspace.partition import NO_DEADLINE
from respstore.resp.replies import Reply
from respstore.values.watermark import ORDERS, is_later

watermarks = Family("objectstore")

_SWITCHES: Final = [*ORDERS, b"FIRST", b"RESET"]
_FROM: Final = [b"FROM"]
_RULES: Final = _SWITCHES + _FROM


@watermarks.command(
    "OS.ADVANCE store:store key:update value "
    "[NUMBER|TIME|TEXT|TUPLE|FROM old-value|FIRST|RESET] [TOKEN token]",
    WRITE | GROWS | FAST | FENCED,
    "Move a watermark forward, or set it, and return where it stands.",
)
def advance(session: Session, name: bytes, key: bytes, value: bytes, words: list[bytes]) -> Reply:
    options = read_options(words, _SWITCHES, _FROM)
    rule = options.one_of(_RULES) or b"NUMBER"
    db = open_store(session, name, options)
    check_key(db, key)
    stored = as_string(db.write(key))
    mark = value if _is_accepted(value, stored, rule, options) else stored
    if mark is None:
        return None
    is_mark = db.data.notes.is_mark(key)
    if mark != stored or not is_mark or db.deadline_ms(key) != NO_DEADLINE:
        set_string(session, db, key, mark, NO_DEADLINE)
    if not is_mark:
        db.set_note(key, MARK)
    return mark


def _is_accepted(value: bytes, stored: bytes | None, rule: bytes, options: Options) -> bool:
    if rule in ORDERS:
        return is_later(value, stored, rule)
    # FIRST has no old value, and so asks for a key that is absent.
    return rule == b"RESET" or stored == options.get(b"FROM")
