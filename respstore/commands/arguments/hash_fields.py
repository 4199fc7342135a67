"""The arguments of HEXPIRE and its kin, HGETEX and HSETEX: options, and a list after FIELDS.

Redis takes them in any order since 8.4. Before that, and in Valkey, the list must come last.
"""

from typing import Final, final

from mypy_extensions import mypyc_attr

from respstore.base.errors import SYNTAX, ReplyError, to_text, wrong_arity
from respstore.base.numbers import INT32_MAX, to_int, to_int_between
from respstore.base.releases import Since
from respstore.base.wheel import NEVER
from respstore.base.words import keyword
from respstore.commands.arguments.deadlines import (
    CONDITIONS,
    invalid_expiry,
    to_conditions,
    to_deadline_ms,
)
from respstore.commands.arguments.options import OptionCursor, only_option
from respstore.core.session import Session

_ANY_ORDER: Final = Since("8.4")
_VALKEY: Final = Since("valkey-9.0")
_KEY_CONDITIONS: Final = Since("valkey-9.1")

_LATEST_DEADLINE_MS: Final = (1 << 46) - 1
_UNITS: Final = (b"EX", b"PX", b"EXAT", b"PXAT")
_BAD_COUNT: Final = "ERR Number of fields must be a positive integer"
_BAD_EXPIRE_COUNT: Final = "ERR Parameter `numFields` should be greater than 0"
_INVALID_COUNT: Final = "ERR invalid number of fields"


VALKEY_BAD_COUNT: Final = (
    "ERR numfields should be greater than 0 and match the provided number of fields"
)


def follows_valkey(session: Session) -> bool:
    """Valkey has these commands too, with errors and events of its own."""
    # A session that replays the journal has every feature of both products.
    return session.has(_VALKEY) and not session.has(_ANY_ORDER)


def check_fields(
    session: Session, token: bytes, count: bytes, given: int, valkey_error: str
) -> None:
    """Check the first two words of `FIELDS numfields field...`, where that ends a request."""
    if not follows_valkey(session):
        _check_redis_fields(token, count, given, _BAD_COUNT)
    elif keyword(token) != b"FIELDS":
        raise ReplyError(SYNTAX)
    elif to_int(count) != given:
        raise ReplyError(valkey_error)


def _check_redis_fields(token: bytes, count: bytes, given: int, bad_count: str) -> None:
    if keyword(token) != b"FIELDS":
        raise ReplyError("ERR Mandatory argument FIELDS is missing or not at the right position")
    number = to_int(count, bad_count)
    if number < 1:
        raise ReplyError(bad_count)
    if number != given:
        raise ReplyError("ERR The `numfields` parameter must match the number of arguments")


def _unknown(word: bytes) -> ReplyError:
    # Redis quotes the word as a C string, which ends at a NUL byte, and trims line ends.
    return ReplyError("ERR unknown argument: " + to_text(word.partition(b"\0")[0].rstrip(b"\r\n")))


@final
@mypyc_attr(acyclic=True)
class FieldsRequest:
    """It is filled by whichever of its `read_` methods suits the command."""

    def __init__(self, session: Session, command_name: str, words: list[bytes]) -> None:
        self._session = session
        self._name = command_name
        self._options = OptionCursor(words)
        # The fields or, for HSETEX, each field and then its value.
        self.items: list[bytes] = []
        # A condition on each field's TTL; for HSETEX, FNX or FXX on the fields.
        self.condition = b""
        # NX or XX, on the key.
        self.key_condition = b""
        # EX, PX, EXAT, PXAT, KEEPTTL or PERSIST.
        self.ttl = b""
        self.deadline_ms = NEVER

    def read_expire(self, amount: bytes, unit: bytes) -> None:
        options = self._options
        if follows_valkey(self._session):
            self._read_valkey_conditions(self._words_before_fields())
            self._read_valkey_items(1)
            self._set_deadline(amount, unit)
            return
        self._set_deadline(amount, unit)
        if not self._session.has(_ANY_ORDER):
            if options.peek() in CONDITIONS:
                self.condition = options.keyword()
            self._read_last_fields(_BAD_EXPIRE_COUNT)
            return
        conflicts = False
        while options.more():
            option = options.peek()
            word = options.word()
            if option == b"FIELDS":
                if not self.items and not options.more(2):
                    raise ReplyError(
                        "ERR FIELDS requires at least numfields and one field argument"
                    )
                self._read_items(1, _BAD_EXPIRE_COUNT)
            elif option in CONDITIONS:
                conflicts = conflicts or self.condition not in (b"", option)
                self.condition = option
            else:
                raise _unknown(word)
        self._expect_items()
        if conflicts:
            raise ReplyError("ERR Multiple condition flags specified")

    def read_getex(self) -> None:
        options = self._options
        if follows_valkey(self._session):
            self._read_as_valkey(b"PERSIST", 1)
            return
        if not self._session.has(_ANY_ORDER):
            if options.peek() in _UNITS and not options.more(4):
                raise wrong_arity(self._name)
            self._accept_ttl(b"PERSIST")
            self._read_last_fields(_BAD_COUNT)
            return
        while options.more():
            if options.accept(b"FIELDS"):
                self._read_items(1, _INVALID_COUNT)
            elif not self._accept_ttl(b"PERSIST"):
                raise _unknown(options.word())
        self._expect_items()

    def read_setex(self) -> None:
        options = self._options
        if follows_valkey(self._session):
            self._read_as_valkey(b"KEEPTTL", 2)
            return
        while options.more():
            if not options.accept(b"FIELDS"):
                self._read_setex_option()
            elif self._session.has(_ANY_ORDER):
                self._read_items(2, _INVALID_COUNT)
            else:
                self._read_last_pairs()
        if not self.items and not self._session.has(_ANY_ORDER):
            raise wrong_arity(self._name)
        self._expect_items()

    def _read_setex_option(self) -> None:
        if self._accept_ttl(b"KEEPTTL"):
            return
        word = self._options.word()
        option = keyword(word)
        if option == b"FNX" or option == b"FXX":
            if self.condition:
                raise ReplyError("ERR Only one of FXX or FNX arguments can be specified")
            self.condition = option
        else:
            raise _unknown(word)

    def _accept_ttl(self, without_amount: bytes) -> bool:
        options = self._options
        option = options.peek()
        if option != without_amount and option not in _UNITS:
            return False
        if self.ttl:
            raise ReplyError(
                f"ERR Only one of EX, PX, EXAT, PXAT or {without_amount.decode()} "
                "arguments can be specified"
            )
        self.ttl = options.keyword()
        if option != without_amount:
            if not options.more() and self._session.has(_ANY_ORDER):
                raise ReplyError("ERR missing expire time")
            self._set_deadline(options.word(), option)
        return True

    def _set_deadline(self, word: bytes, unit: bytes) -> None:
        amount = to_int(word)
        if amount < 0 and follows_valkey(self._session):
            raise invalid_expiry(self._name)
        if amount < 0:
            raise ReplyError("ERR invalid expire time, must be >= 0")
        now_ms = self._session.db.keyspace.now_ms
        self.deadline_ms = to_deadline_ms(amount, unit, now_ms, self._name)
        if self.deadline_ms > _LATEST_DEADLINE_MS:
            raise invalid_expiry(self._name)

    def _read_items(self, width: int, bad_count: str) -> None:
        options = self._options
        if self.items:
            raise ReplyError("ERR FIELDS keyword specified multiple times")
        if not options.more():
            raise wrong_arity(self._name)
        word_count = width * to_int_between(options.word(), 1, INT32_MAX, bad_count)
        if not options.more(word_count):
            raise ReplyError("ERR wrong number of arguments")
        self.items = options.take(word_count)

    def _expect_items(self) -> None:
        if not self.items:
            raise ReplyError("ERR missing FIELDS argument")

    def _read_last_fields(self, bad_count: str) -> None:
        token, count = self._options.word(), self._options.word()
        self.items = self._options.rest()
        _check_redis_fields(token, count, len(self.items), bad_count)

    def _read_last_pairs(self) -> None:
        if not self._options.more(3):
            raise wrong_arity(self._name)
        count = to_int_between(self._options.word(), 1, INT32_MAX, _INVALID_COUNT)
        self.items = self._options.rest()
        if len(self.items) != 2 * count:
            raise wrong_arity(self._name)

    # Valkey finds FIELDS first, and then reads what comes before it as SET or EXPIRE would.

    def _words_before_fields(self) -> list[bytes]:
        options = self._options
        words: list[bytes] = []
        while options.more(2) and options.peek() != b"FIELDS":
            words.append(options.word())
        if not options.more(2):
            raise ReplyError(VALKEY_BAD_COUNT)
        return words

    def _read_valkey_items(self, width: int) -> None:
        self._options.word()
        count = self._options.integer()
        self.items = self._options.rest()
        if count < 1 or len(self.items) != width * count:
            raise ReplyError(VALKEY_BAD_COUNT)

    def _read_valkey_conditions(self, words: list[bytes]) -> None:
        given = to_conditions(words)
        # A field with no TTL never passes GT, so XX adds nothing to it.
        self.condition = b"GT" if b"GT" in given else b" ".join(sorted(set(given)))

    def _read_as_valkey(self, without_amount: bytes, width: int) -> None:
        options = OptionCursor(self._words_before_fields())
        amount: bytes | None = None
        sets = width == 2
        while options.more():
            option = options.keyword()
            if option == without_amount or option in _UNITS:
                self.ttl = only_option(self.ttl, option)
                amount = None if option == without_amount else options.word()
            elif sets and option in (b"FNX", b"FXX"):
                self.condition = only_option(self.condition, option)
            elif sets and option in (b"NX", b"XX") and self._session.has(_KEY_CONDITIONS):
                self.key_condition = only_option(self.key_condition, option)
            else:
                raise ReplyError(SYNTAX)
        self._read_valkey_items(width)
        if amount is not None:
            self._set_deadline(amount, self.ttl)
