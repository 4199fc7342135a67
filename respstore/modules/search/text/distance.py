"""How many edits lie between two words: insertions, deletions and replacements of a letter."""

from typing import final

from mypy_extensions import i64

from respstore.base.errors import to_bytes


@final
class EditAutomaton:
    """Compares many words with one, and does not repeat its work on a beginning that they share.

    A state has one number for each count of edits. Bit n of it says that the letters read so far
    are within that many edits of the target's first n letters.
    """

    def __init__(self, target: str, edits: int) -> None:
        self._edits: i64 = edits
        self._length = len(target)
        self._all_bits = (2 << len(target)) - 1
        self._bits_by_letter: dict[str, int] = {}
        for place, letter in enumerate(target):
            self._bits_by_letter[letter] = self._bits_by_letter.get(letter, 0) | 2 << place
        self._letters_in_order = sorted(
            [(to_bytes(letter), bits) for letter, bits in self._bits_by_letter.items()]
        )
        # The states before the last word's first letter and after each one, end to end.
        self._states = [(2 << count) - 1 & self._all_bits for count in range(edits + 1)]
        self._word = ""

    def read(self, word: str) -> int:
        """How many of the word's first letters could still begin a match."""
        states, width = self._states, self._edits + 1
        length: i64 = 0
        known: i64 = min(len(word), len(states) // width - 1)
        while length < known and ord(word[length]) == ord(self._word[length]):
            length += 1
        del states[(length + 1) * width :]
        self._word = word
        while length < len(word):
            bits = self._bits_by_letter.get(word[length], 0)
            fewer = state = 0
            for count in range(width):
                before = states[length * width + count]
                state = (before << 1 & bits | fewer | (fewer | state) << 1) & self._all_bits
                states.append(state)
                fewer = before
            if not state:
                del states[(length + 1) * width :]
                break
            length += 1
        return length

    def next_hopeful(self, length: int, hopeless: bytes) -> bytes:
        """The first letter after a hopeless one that may follow that many letters, or 0xFF.

        A letter is only hopeless once every edit is spent, so the next must be the target's own.
        """
        places = self._states[(length + 1) * (self._edits + 1) - 1] << 1
        for letter, bits in self._letters_in_order:
            if bits & places and letter > hopeless:
                return letter
        return b"\xff"

    def matches_at(self, length: int) -> bool:
        """Whether that many of the letters just read are a match."""
        return self._states[(length + 1) * (self._edits + 1) - 1] >> self._length != 0
