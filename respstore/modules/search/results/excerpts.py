"""HIGHLIGHT and SUMMARIZE: marks the words that matched, and cuts out the passages around them."""

import re
from typing import Final, final

from respstore.modules.search.text.words import SEPARATORS

# Matches that are further apart than this many words are in different passages.
_WIDEST_GAP: Final = 8
# SUMMARIZE's LEN is in words, which Redis takes to be this many bytes each.
_WORD_BYTES: Final = 6
_SPACES: Final = re.compile(rb"\s+")


@final
class Markup:
    def __init__(self) -> None:
        self.opening = b"<b>"
        self.closing = b"</b>"


@final
class Summary:
    def __init__(self) -> None:
        self.words = 20
        self.fragments = 3
        self.separator = b"... "


@final
class Occurrence:
    """A word that matched: its number among the text's words, its bytes, and the query's term."""

    def __init__(self, number: int, start: int, end: int, term: bytes, rarity: float) -> None:
        self.number = number
        self.start = start
        self.end = end
        self.term = term
        self.rarity = rarity


def excerpt(
    text: bytes, found: list[Occurrence], markup: Markup | None, summary: Summary | None
) -> bytes:
    if not found:
        return _beginning(text, summary) if summary is not None and markup is None else text
    if summary is None:
        return _marked(text, 0, len(text), found, markup)
    passages = _best_passages(found, summary.fragments)
    parts: list[bytes] = []
    for place, passage in enumerate(passages):
        lowest = passages[place - 1][-1].end if place else 0
        highest = passages[place + 1][0].start if place + 1 < len(passages) else len(text) - 1
        start, end = _with_context(text, passage, lowest, highest, summary.words)
        parts.append(_SPACES.sub(b" ", _marked(text, start, end, passage, markup)))
        parts.append(summary.separator)
    return b"".join(parts)


def _marked(
    text: bytes, start: int, end: int, found: list[Occurrence], markup: Markup | None
) -> bytes:
    parts: list[bytes] = []
    if markup is not None:
        for word in found:
            parts.append(text[start : word.start])
            parts += [markup.opening, text[word.start : word.end], markup.closing]
            start = word.end
    parts.append(text[start:end])
    return b"".join(parts)


def _best_passages(found: list[Occurrence], most: int) -> list[list[Occurrence]]:
    """Those with the rarest terms, in the order of the text."""
    passages = [[found[0]]]
    for word in found[1:]:
        if word.number - passages[-1][-1].number > _WIDEST_GAP:
            passages.append([])
        passages[-1].append(word)
    ranked = sorted([(-_worth(passage), place) for place, passage in enumerate(passages)])
    return [passages[place] for place in sorted([place for _, place in ranked[:most]])]


def _worth(passage: list[Occurrence]) -> float:
    return sum({word.term: word.rarity for word in passage}.values(), 0.0)


def _with_context(
    text: bytes, passage: list[Occurrence], lowest: int, highest: int, words: int
) -> tuple[int, int]:
    """A passage's bytes, widened by whole words but not past `lowest` and `highest`."""
    start, end = passage[0].start, passage[-1].end
    words -= passage[-1].number - passage[0].number + 1 - len(passage)
    if words <= 0:
        return start, end
    reach = words // 2 * _WORD_BYTES
    first, last = max(start - reach, lowest), min(end + reach, highest)
    # The outermost word on each side may have been cut, so it is dropped even where it was not.
    for is_separator in (False, True):
        while first < start and (text[first] in SEPARATORS) == is_separator:
            first += 1
        while last > end and (text[last] in SEPARATORS) == is_separator:
            last -= 1
    return first, last + 1


def _beginning(text: bytes, summary: Summary) -> bytes:
    """The summary of a text without a match, which ends at its last separator."""
    head = _SPACES.sub(b" ", text[: (summary.words * summary.fragments + 1) * _WORD_BYTES])
    end = len(head)
    while end > 1 and head[end - 1] not in SEPARATORS:
        end -= 1
    return head[:end].rstrip()
