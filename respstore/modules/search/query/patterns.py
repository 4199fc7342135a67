"""Finds the words of an index that a prefix, suffix, infix, wildcard or fuzzy term stands for."""

import re
from typing import Final

from respstore.base.errors import ReplyError, to_bytes, to_text
from respstore.modules.search.indexing.words import OrderedWords, first_place
from respstore.modules.search.query.limits import LONGEST_PATTERN, QueryTimer
from respstore.modules.search.text.distance import EditAutomaton

_ESCAPE: Final = re.compile(r"\\(.)", re.DOTALL)
_LITERAL_START: Final = re.compile(r"[^*?]*")


def check_length(kind: str, text: bytes) -> None:
    if len(text) > LONGEST_PATTERN and len(to_text(text)) > LONGEST_PATTERN:
        raise ReplyError(
            f"{kind} query string is too long. Maximum allowed length is {LONGEST_PATTERN}"
        )


def ending_with(words: OrderedWords, text: bytes, timer: QueryTimer) -> list[bytes]:
    found: list[bytes] = []
    for run in words.runs:
        timer.spend(len(run))
        found.extend([word for word in run if word.endswith(text)])
    return found


def containing(words: OrderedWords, text: bytes, timer: QueryTimer) -> list[bytes]:
    found: list[bytes] = []
    for run in words.runs:
        timer.spend(len(run))
        # Most runs have no such word, which one search of them all shows.
        if text in b"".join(run):
            found.extend([word for word in run if text in word])
    return found


def fitting(words: OrderedWords, pattern: bytes, timer: QueryTimer) -> list[bytes]:
    """`?` is any one character and `*` any number. As in Redis, a backslash does not quote them."""
    text = _ESCAPE.sub(r"\1", to_text(pattern))
    first, *rest = [".".join(map(re.escape, part.split("?"))) for part in text.split("*")]
    # Each stretch between two stars is taken at its first place and never tried at another, which
    # is never a worse choice and keeps the search from backtracking.
    middle = "".join([f"(?>.*?{stretch})" for stretch in rest[:-1]])
    fits = re.compile(first + middle + (f".*{rest[-1]}" if rest else ""), re.DOTALL).fullmatch
    prefix = to_bytes(_LITERAL_START.findall(text)[0])
    found: list[bytes] = []
    for run in [words.with_prefix(prefix, 1 << 62)] if prefix else words.runs:
        for word in run:
            timer.spend(len(word))
            if fits(to_text(word)):
                found.append(word)
    return found


def resembling(words: OrderedWords, text: bytes, edits: int, timer: QueryTimer) -> list[bytes]:
    """Words in order share their beginnings, so all with a hopeless beginning are skipped."""
    automaton = EditAutomaton(text, edits)
    found: list[bytes] = []
    hopeful = b""
    number = 0
    while number < len(words.runs):
        run = words.runs[number]
        place = first_place(run, hopeful, 0)
        while place < len(run):
            word = run[place]
            timer.spend(len(word))
            place += 1
            if not automaton.read(word):
                hopeful = automaton.next_hopeful(word)
                place = first_place(run, hopeful, place)
            # Redis also takes a word that is one letter past a match, if it is not hopeless.
            elif automaton.matches(0) or automaton.matches(1):
                found.append(word)
        number = max(number + 1, words.run_of(hopeful))
    return found
