"""The longest common subsequence of two strings."""

from typing import Final, final

from librt.strings import BytesWriter
from librt.vecs import vec
from mypy_extensions import i64

from respstore.base.errors import SYNTAX, ReplyError
from respstore.commands.arguments.options import OptionCursor
from respstore.commands.arguments.strings import as_string
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import READ
from respstore.core.spec.keys import KeySpec
from respstore.resp.replies import MapReply, Reply
from respstore.values.base import Value

lcs_family = Family("string", since="7.0")

# Few enough that a sum of two words fits a signed machine word.
_WORD_BITS: Final = 62
_WORD_MASK: Final = (1 << _WORD_BITS) - 1


@final
class _Options:
    def __init__(self, words: list[bytes]) -> None:
        self.length_only = False
        self.indexes = False
        self.with_sizes = False
        self.shortest_run = 0
        options = OptionCursor(words)
        while options.more():
            if options.accept(b"LEN"):
                self.length_only = True
            elif options.accept(b"IDX"):
                self.indexes = True
            elif options.accept(b"WITHMATCHLEN"):
                self.with_sizes = True
            elif options.accept(b"MINMATCHLEN"):
                self.shortest_run = options.integer()
            else:
                raise ReplyError(SYNTAX)
        if self.length_only and self.indexes:
            raise ReplyError("ERR If you want both the length and indexes, please just use IDX.")


@lcs_family.command(
    "LCS key1:read key2:read [LEN] [IDX] [MINMATCHLEN min-match-len:int] [WITHMATCHLEN]",
    READ,
    "Find the longest common subsequence of two strings.",
    key_specs=[KeySpec("read", 1, last=1)],
)
def lcs(session: Session, first_key: bytes, second_key: bytes, words: list[bytes]) -> Reply:
    first_value = session.db.read(first_key)
    second_value = session.db.read(second_key)
    if isinstance(first_value, Value) or isinstance(second_value, Value):
        raise ReplyError("ERR The specified keys must contain string values")
    first = as_string(first_value) or b""
    second = as_string(second_value) or b""
    options = _Options(words)
    if (len(first) + 1) * (len(second) + 1) * 4 > session.db.keyspace.max_string_bytes:
        raise ReplyError(
            "ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len"
        )
    runs = _common_runs(first, second)
    common = BytesWriter()
    for start, _, size in reversed(runs):
        common.write(first[start : start + size])
    if not options.indexes:
        return len(common) if options.length_only else common.getvalue()
    matches: list[list[Reply]] = []
    for start, other_start, size in runs:
        if size >= options.shortest_run:
            matches.append([[start, start + size - 1], [other_start, other_start + size - 1]])
            if options.with_sizes:
                matches[-1].append(size)
    return MapReply([b"matches", matches, b"len", len(common)])


def _common_runs(first: bytes, second: bytes) -> list[tuple[int, int, int]]:
    """The subsequence as (start in first, start in second, size), last run first."""
    row_words: i64 = (len(second) + _WORD_BITS - 1) // _WORD_BITS
    table = _table(first, second, row_words)
    runs: list[tuple[int, int, int]] = []
    i: i64 = len(first) - 1
    j: i64 = len(second) - 1
    while i >= 0 and j >= 0:
        size: i64 = 0
        while size <= i and size <= j and first[i - size] == second[j - size]:
            size += 1
        if size:
            i -= size
            j -= size
            runs.append((i + 1, j + 1, size))
        elif table[i * row_words + j // _WORD_BITS] >> j % _WORD_BITS & 1:
            j -= 1
        else:
            i -= 1
    return runs


def _table(first: bytes, second: bytes, row_words: i64) -> vec[i64]:
    """The classic table, with a row of bits for each byte of `first`.

    Bit j is 1 if taking byte j of `second` into account adds nothing to the length.
    """
    # Each byte that `first` has gets a row of the places where `second` has it. The rest share one.
    row_of_byte = vec[i64]([0] * 256)
    end = row_words
    for i in range(i64(len(first))):
        if row_of_byte[first[i]] == 0:
            row_of_byte[first[i]] = end
            end += row_words
    places = vec[i64]([0] * end)
    for j in range(i64(len(second))):
        places[row_of_byte[second[j]] + j // _WORD_BITS] |= 1 << j % _WORD_BITS

    table = vec[i64]([0] * (len(first) * row_words))
    for i in range(i64(len(first))):
        row = row_of_byte[first[i]]
        carry: i64 = 0
        for word in range(row_words):
            above = table[(i - 1) * row_words + word] if i else i64(_WORD_MASK)
            matched = above & places[row + word]
            total = above + matched + carry
            carry = total >> _WORD_BITS
            table[i * row_words + word] = (total | above - matched) & _WORD_MASK
    return table
