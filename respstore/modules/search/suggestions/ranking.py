"""Finds and scores the completions of a prefix, as RediSearch does."""

import heapq
import math
from typing import Final

from respstore.base.errors import to_bytes, to_text
from respstore.base.float32 import single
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
    factors = dict.fromkeys(value.starting_with(to_bytes(letters)), 1.0)
    for variant in sorted(_one_edit_away(value, letters)) if is_fuzzy else []:
        for suggestion in value.starting_with(to_bytes(variant)):
            factors.setdefault(suggestion, _TYPO_FACTOR)
    # The module takes a text for the whole prefix if their lengths and first halves agree.
    half = letters[: (len(letters) + 1) // 2]
    suggestions = list(factors)
    scores: list[float] = []
    for suggestion, factor in factors.items():
        text = to_text(suggestion.text)
        is_whole = len(text) == len(letters) and text.startswith(half)
        score = single((_WHOLE_MATCH_SCORE if is_whole else suggestion.score) * factor)
        scores.append(single(score / math.sqrt(1 + abs(len(text) - len(prefix)))))
    places = heapq.nlargest(most, range(len(scores)), key=scores.__getitem__)
    return [(scores[place], suggestions[place]) for place in places]
