"""Redis's glob patterns, matched without backtracking.

A pattern is a row of stretches with stars between them. The first and last stretch are anchored,
and each one between is taken at its leftmost place, which is never a worse choice than a later one.
So one pass over the subject decides.
"""

from typing import Final, final

from librt.strings import BytesWriter

from respstore.base.errors import ReplyError
from respstore.base.limits import GLOB_STARS, GLOB_WILD_STRETCH

_ANY: Final = (1 << 256) - 1
_ONLY: Final = [1 << byte for byte in range(256)]


@final
class _Stretch:
    """A fixed number of bytes, each one either a literal or a member of a set."""

    def __init__(self, text: bytes, sets: dict[int, int]) -> None:
        self.text = text
        self.sets = sets
        self.is_literal = not sets
        self._places: dict[int, int] = {}

    def begins(self, subject: bytes) -> bool:
        return subject.startswith(self.text) if self.is_literal else self._is_at(subject, 0)

    def ends(self, subject: bytes) -> bool:
        if self.is_literal:
            return subject.endswith(self.text)
        return self._is_at(subject, len(subject) - len(self.text))

    def _is_at(self, subject: bytes, start: int) -> bool:
        for place in range(len(self.text)):
            if not self._accepts(place, subject[start + place]):
                return False
        return True

    def find(self, subject: bytes, start: int, end: int) -> int:
        if self.is_literal:
            return subject.find(self.text, start, end)
        # Bit n of `alive` says that the last n + 1 bytes match the stretch's first n + 1.
        alive = 0
        last = len(self.text) - 1
        for position in range(start, end):
            alive = (alive << 1 | 1) & self._places_accepting(subject[position])
            if alive >> last:
                return position - last
        return -1

    def _accepts(self, place: int, byte: int) -> bool:
        members = self.sets.get(place)
        return self.text[place] == byte if members is None else members & _ONLY[byte] != 0

    def _places_accepting(self, byte: int) -> int:
        places = self._places.get(byte)
        if places is None:
            places = 0
            for place in range(len(self.text)):
                if self._accepts(place, byte):
                    places |= 1 << place
            self._places[byte] = places
        return places


@final
class Glob:
    """A parsed pattern. Raises ReplyError if it is past the limit on wildcards between stars."""

    def __init__(self, pattern: bytes, ignore_case: bool = False) -> None:
        self.pattern = pattern
        self._ignore_case = ignore_case
        stretches = _parse(pattern.lower() if ignore_case else pattern)
        self._first = stretches[0]
        self._between = stretches[1:-1]
        self._last = stretches[-1] if len(stretches) > 1 else None
        self._least_bytes = 0
        for stretch in stretches:
            self._least_bytes += len(stretch.text)
        # Only the first and the last stretch can be empty.
        self._hopeless = len(self._between) + int(len(stretches[-1].text) > 0) > GLOB_STARS
        for stretch in self._between:
            if not stretch.is_literal and len(stretch.text) > GLOB_WILD_STRETCH:
                raise ReplyError(
                    f"ERR pattern has over {GLOB_WILD_STRETCH} characters with ? or [ between stars"
                )

    def prefix(self) -> bytes:
        """What every match starts with, which may be nothing."""
        return self._first.text if self._first.is_literal and not self._ignore_case else b""

    def matches(self, subject: bytes) -> bool:
        """As in Redis, only the empty pattern matches the empty subject."""
        if self._hopeless or len(subject) < self._least_bytes:
            return False
        if not subject:
            return not self.pattern
        if self._ignore_case:
            subject = subject.lower()
        if not self._first.begins(subject):
            return False
        last = self._last
        if last is None:
            return len(subject) == self._least_bytes
        start = len(self._first.text)
        end = len(subject) - len(last.text)
        if not last.ends(subject):
            return False
        for stretch in self._between:
            start = stretch.find(subject, start, end)
            if start < 0:
                return False
            start += len(stretch.text)
        return True

    def select(self, subjects: list[bytes]) -> list[bytes]:
        """The matching subjects, where `*` takes them all, as KEYS and the SCANs have it."""
        if self.pattern == b"*":
            return subjects
        return [subject for subject in subjects if self.matches(subject)]


def _parse(pattern: bytes) -> list[_Stretch]:
    stretches: list[_Stretch] = []
    text = BytesWriter()
    sets: dict[int, int] = {}
    position = 0
    while position < len(pattern) and len(stretches) <= GLOB_STARS + 1:
        byte = pattern[position]
        position += 1
        if byte == ord("*"):
            if len(text) or not stretches:
                stretches.append(_Stretch(text.getvalue(), sets))
                text.truncate(0)
                sets = {}
            continue
        if byte == ord("?"):
            sets[len(text)] = _ANY
        elif byte == ord("["):
            members, position = _parse_set(pattern, position)
            sets[len(text)] = members
        elif byte == ord("\\") and position < len(pattern):
            byte = pattern[position]
            position += 1
        text.append(byte)
    stretches.append(_Stretch(text.getvalue(), sets))
    return stretches


def _parse_set(pattern: bytes, position: int) -> tuple[int, int]:
    """The bytes that a `[...]` accepts, as bits, and the position after it."""
    negated = pattern.startswith(b"^", position)
    if negated:
        position += 1
    members = 0
    while position < len(pattern) and pattern[position] != ord("]"):
        left = len(pattern) - position
        if pattern[position] == ord("\\") and left >= 2:
            members |= _ONLY[pattern[position + 1]]
            position += 2
        elif left >= 3 and pattern[position + 1] == ord("-"):
            low = min(pattern[position], pattern[position + 2])
            high = max(pattern[position], pattern[position + 2])
            members |= 2 * _ONLY[high] - _ONLY[low]
            position += 3
        else:
            members |= _ONLY[pattern[position]]
            position += 1
    return (members ^ _ANY if negated else members), position + 1
