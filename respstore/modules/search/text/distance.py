"""How many edits lie between two words: insertions, deletions and replacements of a letter."""

from mypy_extensions import i64


def within_distance(word: str, other: str, most: i64) -> bool:
    """Whether the Levenshtein distance is at most `most`, which is small."""
    return _rests_are_within(word, 0, other, 0, most)


def _rests_are_within(word: str, start: i64, other: str, other_start: i64, most: i64) -> bool:
    left: i64 = len(word) - start
    other_left: i64 = len(other) - other_start
    if left - other_left > most or other_left - left > most:
        return False
    while left > 0 and other_left > 0 and ord(word[start]) == ord(other[other_start]):
        start += 1
        other_start += 1
        left -= 1
        other_left -= 1
    if left == 0 or other_left == 0:
        return True
    return most > 0 and (
        _rests_are_within(word, start + 1, other, other_start + 1, most - 1)
        or _rests_are_within(word, start + 1, other, other_start, most - 1)
        or _rests_are_within(word, start, other, other_start + 1, most - 1)
    )
