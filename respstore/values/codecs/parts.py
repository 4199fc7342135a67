"""The parts that a value is cut into, which make its RDB encoding when written in order.

A part stays as it is when its value changes. Taking one is much quicker than writing it: it copies
references, or it is a `Later` that reads through a frozen view and so copies nothing yet.
"""

from collections.abc import Iterator
from typing import Final, final

from librt.strings import BytesWriter, write_f64_le, write_i64_le
from mypy_extensions import i64

from respstore.base.frozen import Frozen
from respstore.values.codecs.encoding import write_length, write_string
from respstore.values.scored import Scored

PART_ELEMENTS: Final = 1024
PART_BYTES: Final = 64 * 1024


class Part:
    """As it stands it writes nothing, and marks a place where taking parts can pause."""

    def write_until(self, out: BytesWriter, size: i64, compress: bool) -> bool:
        """Write on until `out` has about this size, or stop sooner. True once all is written."""
        return True


@final
class Later(Part):
    """Stands for parts that are made only when their turn comes, after the value may have changed.

    A `ValueWriter` puts those in its place.
    """

    def __init__(self, parts: Iterator[Part]) -> None:
        self.parts = parts


@final
class Hold(Part):
    """Hands a view to the `ValueWriter`, which releases it in the end.

    Yield it as soon as the view is made, and not from within a `Later`.
    """

    def __init__(self, view: Frozen) -> None:
        self.view = view


@final
class EncodedPart(Part):
    def __init__(self, data: bytes) -> None:
        self._data = data

    def write_until(self, out: BytesWriter, size: i64, compress: bool) -> bool:
        out.write(self._data)
        return True


def encoded_length(length: int) -> Part:
    out = BytesWriter()
    write_length(out, length)
    return EncodedPart(out.getvalue())


@final
class Strings(Part):
    def __init__(self, strings: list[bytes]) -> None:
        self._strings = strings
        self._position: i64 = 0

    def write_until(self, out: BytesWriter, size: i64, compress: bool) -> bool:
        while self._position < len(self._strings) and len(out) < size:
            write_string(out, self._strings[self._position], compress)
            self._position += 1
        return self._position == len(self._strings)


@final
class Fields(Part):
    """A hash with TTLs has, for each field, either one of Redis's `ttls` or one of Valkey's
    `deadlines`. The former is 0 for none, else 1 + how far past the earliest deadline it lies.
    """

    def __init__(
        self, names: list[bytes], values: list[bytes], ttls: list[int], deadlines: list[int]
    ) -> None:
        self._names = names
        self._values = values
        self._ttls = ttls
        self._deadlines = deadlines
        self._position: i64 = 0

    def write_until(self, out: BytesWriter, size: i64, compress: bool) -> bool:
        while self._position < len(self._names) and len(out) < size:
            if self._ttls:
                write_length(out, self._ttls[self._position])
            write_string(out, self._names[self._position], compress)
            write_string(out, self._values[self._position], compress)
            if self._deadlines:
                write_i64_le(out, self._deadlines[self._position])
            self._position += 1
        return self._position == len(self._names)


@final
class ScoredMembers(Part):
    def __init__(self, scored: Scored) -> None:
        self._scored = scored
        self._position: i64 = 0

    def write_until(self, out: BytesWriter, size: i64, compress: bool) -> bool:
        scored = self._scored
        while self._position < len(scored.members) and len(out) < size:
            write_string(out, scored.members[self._position], compress)
            write_f64_le(out, scored.scores[self._position])
            self._position += 1
        return self._position == len(scored.members)
