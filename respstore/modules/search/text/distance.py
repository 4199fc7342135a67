"""How many edits lie between two words: insertions, deletions and replacements of a letter."""

from typing import Final, final

from librt.strings import BytesWriter
from librt.vecs import append, vec
from mypy_extensions import i64

from respstore.base.errors import to_bytes, to_text
from respstore.base.slices import write_slice

# A letter is held as a number: its UTF-8 bytes from the top of 32 bits down, so that letters
# compare as their bytes do.
_NO_LETTER: Final = -1
_AFTER_ALL_LETTERS: Final = 0xFF << 24


def _letter_at(word: bytes, offset: i64) -> tuple[i64, i64]:
    """The letter, and where it ends. A byte that is not UTF-8 is a letter by itself."""
    first: i64 = word[offset]
    if first < 0x80:
        return first << 24, offset + 1
    spelled = to_bytes(to_text(word[offset : offset + 4])[0])
    return int.from_bytes(spelled.ljust(4, b"\0")), offset + len(spelled)


def _is_stray(letter: i64) -> bool:
    return letter >> 31 == 1 and letter & 0xFFFFFF == 0


@final
class EditAutomaton:
    """Compares many words with one, and does not repeat its work on a beginning that they share.

    The state after n letters has one number for each count of edits. Bit b of it says that those
    letters are within that many edits of the target's first `n - edits + b` letters.
    """

    def __init__(self, target: bytes, edits: i64) -> None:
        self._edits = edits
        # With room on both sides, so that `_target[n + b]` is the letter that bit b would match.
        letters = vec[i64]([_NO_LETTER] * edits)
        offset: i64 = 0
        while offset < len(target):
            letter, offset = _letter_at(target, offset)
            letters = append(letters, letter)
        self._length = len(letters) - edits
        for _ in range(2 * edits + 1):
            letters = append(letters, _NO_LETTER)
        self._target = letters
        deepest = self._length + edits + 1
        # The last word's letters, and the states before the first and after each, end to end.
        self._letters = vec[i64]([0] * deepest)
        self._states = vec[i64]([0] * ((deepest + 1) * (edits + 1)))
        for count in range(edits + 1):
            self._states[count] = (2 << min(count, self._length)) - 1 << edits
        # How many of those letters could still begin a match, and how many bytes they take.
        self._depth: i64 = 0
        self._offset: i64 = 0
        self._has_strays = False

    def read(self, word: bytes) -> bool:
        """Whether all of the word could still begin a match."""
        depth: i64 = 0
        offset: i64 = 0
        known, letters, size = self._depth, self._letters, len(word)
        while offset < size:
            letter: i64 = word[offset]
            letter <<= 24
            end = offset + 1
            if letter >> 31:
                letter, end = _letter_at(word, offset)
                self._has_strays = self._has_strays or _is_stray(letter)
            if depth >= known or letter != letters[depth]:
                known = 0
                if not self._step(depth, letter):
                    break
            depth += 1
            offset = end
        self._depth = depth
        self._offset = offset
        return offset == len(word)

    def _step(self, depth: i64, letter: i64) -> bool:
        """Work out the state after one more letter. False if no match is left."""
        states, target, edits = self._states, self._target, self._edits
        self._letters[depth] = letter
        # Later bits would stand for more letters than the target has.
        width = min(2 * edits + 1, self._length + edits - depth)
        equal: i64 = 0
        for bit in range(width):
            if target[depth + bit] == letter:
                equal |= 1 << bit
        fewer: i64 = 0
        state: i64 = 0
        for place in range(depth * (edits + 1), (depth + 1) * (edits + 1)):
            before = states[place]
            state = (before & equal | fewer | fewer >> 1 | state << 1) & (1 << width) - 1
            states[place + edits + 1] = state
            fewer = before
        return state != 0

    def matches(self, letters_left_out: i64) -> bool:
        """Whether the word just read, without this many of its last letters, is a match."""
        depth = self._depth - letters_left_out
        bit = self._length + self._edits - depth
        return depth >= 0 and bit <= 2 * self._edits and self._loosest(depth) >> bit & 1 == 1

    def next_hopeful(self, word: bytes) -> bytes:
        """The word just read was hopeless, and so is every later one that is before the result.

        A letter is only hopeless once every edit is spent, so the next must be the target's own.
        """
        depth = self._depth
        hopeless = self._letters[depth]
        # A byte that is not UTF-8 may begin a letter of the next word, so nothing is skipped by it.
        if self._has_strays:
            for place in range(max(depth - 3, 0), depth + 1):
                if _is_stray(self._letters[place]):
                    return word
        state = self._loosest(depth)
        least: i64 = _AFTER_ALL_LETTERS
        for bit in range(2 * self._edits + 1):
            if state >> bit & 1 and hopeless < self._target[depth + bit] < least:
                least = self._target[depth + bit]
        out = BytesWriter()
        write_slice(out, word, 0, self._offset)
        while least:
            out.append(int(least >> 24))
            least = least << 8 & 0xFFFFFFFF
        return out.getvalue()

    def _loosest(self, depth: i64) -> i64:
        return self._states[depth * (self._edits + 1) + self._edits]
