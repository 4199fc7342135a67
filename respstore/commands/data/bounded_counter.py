"""INCREX, which adds to a counter within bounds and sets its TTL in the same step."""

from decimal import Decimal
from typing import Final, final

from mypy_extensions import mypyc_attr

from respstore.base.errors import NOT_FLOAT, SYNTAX, ReplyError
from respstore.base.numbers import (
    INT64_MAX,
    INT64_MIN,
    WIDE,
    WIDE_MAX,
    fits_int64,
    format_int,
    format_wide,
    parse_wide_float,
    to_int,
)
from respstore.commands.arguments.deadlines import EXPIRY_USAGE, to_positive_deadline_ms
from respstore.commands.arguments.options import OptionCursor
from respstore.commands.arguments.strings import as_string, set_keeping_ttl
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import FAST, GROWS, WRITE
from respstore.keyspace.events import STRING
from respstore.keyspace.partition import NO_DEADLINE
from respstore.keyspace.ttl_changes import drop_ttl, expire_at
from respstore.resp.replies import Decimals, Reply

family: Final = Family("string")

_CROSSED_BOUNDS: Final = "ERR LBOUND can't be greater than UBOUND"


@final
@mypyc_attr(acyclic=True)
class _Request:
    """The options, each of which may be given once. Bounds are read as the increment's kind."""

    def __init__(self, session: Session, words: list[bytes]) -> None:
        self.whole_amount: int | None = None
        self.float_amount: Decimal | None = None
        self.lower: bytes | None = None
        self.upper: bytes | None = None
        self.saturates = False
        self.only_without_ttl = False
        # EX, PX, EXAT, PXAT or PERSIST.
        self.ttl = b""
        self._ttl_amount: bytes | None = None
        self._session = session
        options = OptionCursor(words)
        while options.more():
            self._read_option(options.keyword(), options)

    def _read_option(self, option: bytes, operands: OptionCursor) -> None:
        has_amount = self.whole_amount is not None or self.float_amount is not None
        if option == b"BYINT" and not has_amount:
            self.whole_amount = _to_whole(operands.word(), "Increment")
        elif option == b"BYFLOAT" and not has_amount:
            self.float_amount = _to_wide(operands.word(), "ERR Increment is not a valid float")
            if not self.float_amount.is_finite():
                raise ReplyError("ERR BYFLOAT increment cannot be Infinity")
        elif option == b"LBOUND" and self.lower is None:
            self.lower = operands.word()
        elif option == b"UBOUND" and self.upper is None:
            self.upper = operands.word()
        elif option == b"SATURATE" and not self.saturates:
            self.saturates = True
        elif option == b"ENX" and not self.only_without_ttl and self.ttl != b"PERSIST":
            self.only_without_ttl = True
        elif option == b"PERSIST" and not self.ttl and not self.only_without_ttl:
            self.ttl = option
        elif option in (b"EX", b"PX", b"EXAT", b"PXAT") and not self.ttl:
            self.ttl = option
            self._ttl_amount = operands.word()
        else:
            raise ReplyError(SYNTAX)

    def deadline_ms(self) -> int:
        if self._ttl_amount is not None:
            now_ms = self._session.db.keyspace.now_ms
            return to_positive_deadline_ms(self._ttl_amount, self.ttl, now_ms, "increx")
        if self.only_without_ttl:
            raise ReplyError("ERR ENX flag requires an expiration")
        return NO_DEADLINE

    def store(self, key: bytes, existed: bool, total: bytes, deadline_ms: int) -> None:
        """It is journalled as SET and a change of TTL, which any replica understands."""
        session = self._session
        db = session.db
        if self.only_without_ttl and existed and db.own_deadline_ms(key) != NO_DEADLINE:
            deadline_ms = NO_DEADLINE
        if deadline_ms != NO_DEADLINE and db.is_past(deadline_ms):
            if db.delete(key):
                session.record([b"DEL", key])
            return
        set_keeping_ttl(db, key, existed, total)
        db.changed(key, STRING, b"incrby" if self.float_amount is None else b"incrbyfloat")
        session.record([b"SET", key, total, b"KEEPTTL"])
        if deadline_ms != NO_DEADLINE:
            expire_at(db, key, deadline_ms)
        elif self.ttl == b"PERSIST" and drop_ttl(db, key):
            session.record([b"PERSIST", key])


def _to_whole(word: bytes, what: str) -> int:
    return to_int(word, "ERR " + what + " is not an integer or out of range")


def _to_wide(word: bytes, error: str) -> Decimal:
    number = parse_wide_float(word)
    if number is None:
        raise ReplyError(error)
    return number.as_decimal()


def _add_whole(session: Session, key: bytes, request: _Request) -> Reply:
    lower = INT64_MIN if request.lower is None else _to_whole(request.lower, "LBOUND")
    upper = INT64_MAX if request.upper is None else _to_whole(request.upper, "UBOUND")
    if lower > upper:
        raise ReplyError(_CROSSED_BOUNDS)
    deadline_ms = request.deadline_ms()
    value = as_string(session.db.write(key))
    present = 0 if value is None else to_int(value)
    total = present + (1 if request.whole_amount is None else request.whole_amount)
    if not lower <= total <= upper:
        if not request.saturates:
            return [present, 0]
        total = max(lower, min(total, upper))
        if not fits_int64(total - present):
            raise ReplyError("ERR applied increment would overflow")
    request.store(key, value is not None, format_int(total), deadline_ms)
    return [total, total - present]


def _add_float(session: Session, key: bytes, request: _Request, amount: Decimal) -> Reply:
    lower, upper = WIDE_MAX.copy_negate(), WIDE_MAX
    if request.lower is not None:
        lower = _to_wide(request.lower, "ERR LBOUND is not a valid float")
    if request.upper is not None:
        upper = _to_wide(request.upper, "ERR UBOUND is not a valid float")
    if lower > upper:
        raise ReplyError(_CROSSED_BOUNDS)
    deadline_ms = request.deadline_ms()
    value = as_string(session.db.write(key))
    present = _to_wide(b"0" if value is None else value, NOT_FLOAT)
    if not present.is_finite():
        raise ReplyError("ERR value cannot be Infinity")
    total = WIDE.add(present, amount)
    if not lower <= total <= upper or total.copy_abs() > WIDE_MAX:
        if not request.saturates:
            return [Decimals(format_wide(present)), Decimals(b"0")]
        total = max(lower, min(total, upper))
    applied = WIDE.subtract(total, present)
    if max(total.copy_abs(), applied.copy_abs()) > WIDE_MAX:
        raise ReplyError("ERR applied increment would be Infinity")
    text = format_wide(total)
    request.store(key, value is not None, text, deadline_ms)
    return [Decimals(text), Decimals(format_wide(applied))]


@family.command(
    "INCREX key:update [BYFLOAT increment:float|BYINT increment:int] [SATURATE] [LBOUND bound] "
    f"[UBOUND bound] [{EXPIRY_USAGE}|PERSIST] [ENX]",
    WRITE | GROWS | FAST,
    "Add to a counter within bounds, and set its TTL.",
    since="8.8",
)
def increx(session: Session, key: bytes, words: list[bytes]) -> Reply:
    request = _Request(session, words)
    amount = request.float_amount
    if amount is None:
        return _add_whole(session, key, request)
    return _add_float(session, key, request, amount)
