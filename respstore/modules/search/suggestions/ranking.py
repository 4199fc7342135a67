"""Finds and scores the completions of a prefix, as RediSearch does."""

import math
from typing import Final

from respstore.base.errors import to_bytes, to_text
from respstore.base.float32 import single
from respstore.modules.search.lowest import Lowest
from respstore.modules.search.suggestions.value import Suggestion, Suggestions, folded

_WHOLE_MATCH_SCORE: Final = 2.0**31
_TYPO_FACTOR: Final = math.exp(-2)


def _one_edit_away(value: Suggestions, letters: str) -> set[str]:
    """The prefixes worth trying: only letters that some text has are put in or swapped in."""
    prefixes: set[str] = set()
    for place in range(len(letters)):
        head, tail = letters[:place], letters[place + 1 :]
        prefixes.add(head + tail)
        # At the last place, dropping the letter already finds all that the other edits would.
        for letter in value.letters_after(to_bytes(head)) if tail else []:
            prefixes.add(head + letter + tail)
            prefixes.add(head + letter + letters[place:])
    return prefixes


def best_completions(
    value: Suggestions, prefix: bytes, is_fuzzy: bool, most: int
) -> list[tuple[float, Suggestion]]:
    """The best come first. A score falls with the length left to type, and with a typo."""
    letters = to_text(folded(prefix))
    found = value.starting_with(to_bytes(letters))
    exact_count = len(found)
    if is_fuzzy:
        for variant in sorted(_one_edit_away(value, letters)):
            found += value.starting_with(to_bytes(variant))
        found = list(dict.fromkeys(found))
    # The module takes a text for the whole prefix if their lengths and first halves agree.
    half = to_bytes(letters[: (len(letters) + 1) // 2])
    best = Lowest(most)
    letter_count, prefix_bytes = len(letters), len(prefix)
    for place, suggestion in enumerate(found):
        is_whole = suggestion.length == letter_count and suggestion.text.startswith(half)
        score = _WHOLE_MATCH_SCORE if is_whole else suggestion.score
        if place >= exact_count:
            score = single(score * _TYPO_FACTOR)
        best.offer(-score / math.sqrt(1.0 + abs(suggestion.length - prefix_bytes)), place)
    return [(single(-negated), found[place]) for negated, place in best.in_order()]
