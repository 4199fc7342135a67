"""The options of XREAD and XREADGROUP, and the caps that they put on a whole reply."""

from typing import Final, final

from mypy_extensions import mypyc_attr

from respstore.base.errors import SYNTAX, ReplyError
from respstore.base.numbers import INT64_MAX, format_int, to_wait_ms
from respstore.base.releases import Since
from respstore.base.words import keyword
from respstore.commands.arguments.options import OptionCursor
from respstore.core.session import IN_SCRIPT, Session

NO_CLAIM: Final = -1

_BLOCK_IN_SCRIPTS: Final = Since("7.4 valkey-8.0")
_CLAIM: Final = Since("8.4")
_CAPS: Final = Since("8.10")
_OPTION_WORDS: Final = {
    b"COUNT": 2, b"MAXCOUNT": 2, b"MAXSIZE": 2, b"BLOCK": 2, b"CLAIM": 2, b"GROUP": 3, b"NOACK": 1,
}  # fmt: skip
# No entry takes less of a reply than this, which is what a deleted one takes in RESP3.
_SMALLEST_ENTRY_BYTES: Final = 16


def number_bytes(number: int) -> int:
    """The length of an integer on the wire, or of the line that opens a string or an array."""
    return len(format_int(number)) + 3


@final
@mypyc_attr(acyclic=True)
class ReplyCaps:
    """MAXCOUNT and MAXSIZE, and how much of each the reply has used.

    Bytes are counted as Redis writes them: a stream's key, then its entries, and only then their
    number. The entry that crosses MAXSIZE is the last, and a reply's first entry always goes in.
    """

    def __init__(self, resp3: bool) -> None:
        self.max_count = INT64_MAX
        self.max_bytes = INT64_MAX
        self._resp3 = resp3
        self._count = 0
        self._bytes = 0
        self._count_at_stream = 0

    def is_spent(self) -> bool:
        return self._count >= self.max_count or (self._count > 0 and self._bytes >= self.max_bytes)

    def most_entries(self) -> int:
        """How many more are worth fetching."""
        return min(self.max_count - self._count, self.max_bytes // _SMALLEST_ENTRY_BYTES + 1)

    def begin_stream(self, key: bytes) -> None:
        pair_bytes = 0 if self._resp3 else number_bytes(2)
        self._bytes += pair_bytes + number_bytes(len(key)) + len(key) + 2
        self._count_at_stream = self._count

    def end_stream(self) -> None:
        self._bytes += number_bytes(self._count - self._count_at_stream)

    def admit(self, entry_bytes: int) -> bool:
        if self.is_spent():
            return False
        self._count += 1
        self._bytes += entry_bytes
        return True

    def admitted(self, entries: list[bytes], extra_bytes: int = 0) -> list[bytes]:
        """As many of the first entries as go in, if each is sent with `extra_bytes` more."""
        count = 0
        while count < len(entries) and self.admit(len(entries[count]) + extra_bytes):
            count += 1
        return entries[:count]


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class ReadRequest:
    def __init__(self, session: Session, words: list[bytes], for_group: bool) -> None:
        self.count = 0
        self.blocks = False
        self.timeout_ms = 0
        self.group_name = b""
        self.consumer_name = b""
        self.tracks_deliveries = True
        self.keys: list[bytes] = []
        self.id_words: list[bytes] = []
        self.min_idle_ms = NO_CLAIM
        self.caps: ReplyCaps | None = None
        self._read(session, words, for_group)

    def limit(self, available: int) -> int:
        """The most entries to fetch from the next stream."""
        limit = self.count or available
        return limit if self.caps is None else min(limit, self.caps.most_entries())

    def _read(self, session: Session, words: list[bytes], for_group: bool) -> None:
        has_group = False
        options = OptionCursor(words)
        while not options.accept(b"STREAMS", 1):
            if options.accept(b"COUNT"):
                self.count = max(options.integer(), 0)
            elif options.accept(b"BLOCK"):
                if session.context == IN_SCRIPT and not session.has(_BLOCK_IN_SCRIPTS):
                    name = "xreadgroup" if for_group else "xread"
                    raise ReplyError(
                        f"ERR {name} command is not allowed with BLOCK option from scripts"
                    )
                self.blocks = True
                self.timeout_ms = to_wait_ms(options.word(), session.db.keyspace.now_ms)
            elif options.accept(b"GROUP", 2):
                _check_group_option("GROUP", for_group)
                has_group = True
                self.group_name = options.word()
                self.consumer_name = options.word()
            elif options.accept(b"NOACK"):
                _check_group_option("NOACK", for_group)
                self.tracks_deliveries = False
            elif session.has(_CLAIM) and options.accept(b"CLAIM", 1):
                _check_group_option("CLAIM", for_group)
                self.min_idle_ms = options.integer(
                    "ERR min-idle-time is not an integer or out of range"
                )
                if self.min_idle_ms < 0:
                    raise ReplyError("ERR min-idle-time must be a positive integer")
            elif session.has(_CAPS) and options.accept(b"MAXCOUNT", 1):
                self._own_caps(session).max_count = _read_cap(options, "MAXCOUNT")
            elif session.has(_CAPS) and options.accept(b"MAXSIZE", 1):
                self._own_caps(session).max_bytes = _read_cap(options, "MAXSIZE")
            else:
                raise ReplyError(SYNTAX)
        self._read_streams(session, options.rest(), for_group)
        if for_group and not has_group:
            raise ReplyError("ERR Missing GROUP option for XREADGROUP")
        if self.caps is not None and self.caps.max_count < self.count:
            raise ReplyError("ERR MAXCOUNT must be greater than or equal to COUNT")

    def _own_caps(self, session: Session) -> ReplyCaps:
        if self.caps is None:
            self.caps = ReplyCaps(session.resp3)
        return self.caps

    def _read_streams(self, session: Session, words: list[bytes], for_group: bool) -> None:
        if len(words) % 2:
            signs = " or '$'" if session.instance.release.is_valkey else ", '+', or '$'"
            name, ids = ("xreadgroup", " or '>'") if for_group else ("xread", signs)
            raise ReplyError(
                f"ERR Unbalanced '{name}' list of streams: "
                f"for each stream key an ID{ids} must be specified."
            )
        self.keys = words[: len(words) // 2]
        self.id_words = words[len(words) // 2 :]


def _read_cap(options: OptionCursor, name: str) -> int:
    cap = options.integer()
    if cap <= 0:
        raise ReplyError(f"ERR {name} must be a positive integer")
    return cap


def _check_group_option(option: str, for_group: bool) -> None:
    if not for_group:
        raise ReplyError(
            f"ERR The {option} option is only supported by XREADGROUP. You called XREAD instead."
        )


def key_uses(args: list[bytes]) -> list[tuple[int, str]]:
    """A group, a consumer or a key may itself be named STREAMS, so the options must be walked."""
    position = 1
    while position < len(args) and keyword(args[position]) in _OPTION_WORDS:
        position += _OPTION_WORDS[keyword(args[position])]
    left = len(args) - position - 1
    if left <= 0 or left % 2 or keyword(args[position]) != b"STREAMS":
        return []
    return [(position + 1 + index, "read") for index in range(left // 2)]
