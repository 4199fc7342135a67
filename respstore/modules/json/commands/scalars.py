"""JSON commands that change numbers, strings and booleans in place."""

import math
from typing import Any, Final

from respstore.base.errors import ReplyError
from respstore.base.numbers import INT64_MIN, fits_int64
from respstore.commands.arguments.quota import check_growth
from respstore.core.session import Session
from respstore.core.spec.flags import GROWS, WRITE
from respstore.modules.json.commands.access import (
    NO_PATH,
    ROOT,
    changed,
    check_copies,
    document_to_change,
    failed_part_way,
    json_family,
    path_in,
    scalar_reply,
    wrong_kind,
)
from respstore.modules.json.precision import SINGLE
from respstore.modules.json.selection import Match
from respstore.modules.json.text import decoded, parse, printed
from respstore.modules.json.tree import LARGEST_INTEGER, is_number, size_of, utf8_length
from respstore.resp.replies import Reply

family: Final = json_family()

_ADD: Final = b"json.numincrby"
_MULTIPLY: Final = b"json.nummultby"
_RAISE: Final = b"json.numpowby"
_SAMPLE: Final = 64
_OVERFLOW: Final = "ERR numeric overflow"


@family.command("JSON.NUMINCRBY key:update path number", WRITE, "Add to numbers.")
def numincrby(session: Session, key: bytes, word: bytes, text: bytes) -> Reply:
    return _calculate(session, _ADD, key, word, text)


@family.command("JSON.NUMMULTBY key:update path number", WRITE, "Multiply numbers.")
def nummultby(session: Session, key: bytes, word: bytes, text: bytes) -> Reply:
    return _calculate(session, _MULTIPLY, key, word, text)


@family.command("JSON.NUMPOWBY key:update path number", WRITE, "Raise numbers to a power.")
def numpowby(session: Session, key: bytes, word: bytes, text: bytes) -> Reply:
    return _calculate(session, _RAISE, key, word, text)


def _calculate(session: Session, name: bytes, key: bytes, word: bytes, text: bytes) -> Reply:
    decoded(text)
    document = document_to_change(session, key)
    path = path_in(word)
    results: list[object] = []
    done: list[Match] = []
    operand: object = None
    last: object = None
    for match in document.select(path):
        if not is_number(match.node):
            results.append(None)
            continue
        if operand is None:
            operand = parse(text, "ERR ").node
            if not is_number(operand):
                raise ReplyError("bad input number")
        try:
            last = _result(name, match, document.current(match), operand)
        except ReplyError:
            failed_part_way(session, name, key, done, [text])
            raise
        document.overwrite(match, last)
        results.append(last)
        done.append(match)
    if done:
        changed(session, key, name)
    if session.reads_resp3():
        return [scalar_reply(result) for result in results]
    if path.is_legacy and not done:
        raise ReplyError(f"{NO_PATH} or does not contains a number")
    return printed(last if path.is_legacy else results)


def _result(name: bytes, match: Match, left: Any, right: Any) -> object:
    """Two signed 64-bit integers give another, and any other pair gives a float.

    In an array of integers, which RedisJSON packs, they may also be unsigned.
    """
    if isinstance(left, int) and isinstance(right, int):
        exact = _integer_result(name, left, right)
        is_signed = fits_int64(left) and fits_int64(right)
        if is_signed and fits_int64(exact):
            return exact
        is_packed = len(_packed_start(match, int)) > 0
        if is_packed and INT64_MIN <= exact <= LARGEST_INTEGER:
            return exact
        if is_signed or is_packed:
            raise ReplyError(_OVERFLOW)
    first, second = float(left), float(right)
    if name == _RAISE:
        try:
            result = math.pow(first, second)
        except (ValueError, OverflowError):
            result = math.nan
    else:
        result = first + second if name == _ADD else first * second
    if not math.isfinite(result):
        # RedisJSON has the other wording only for an array that it packs as 64-bit floats.
        is_wide = not all([SINGLE.holds(each) for each in _packed_start(match, float)])
        raise ReplyError(_OVERFLOW if is_wide else "ERR result is not a number")
    return result


def _integer_result(name: bytes, left: int, right: int) -> int:
    """A power that is a fraction or huge is given as a number that fits nowhere."""
    if name != _RAISE:
        return left + right if name == _ADD else left * right
    if 0 <= right < (65 if abs(left) > 1 else 1 << 32):
        return int(left**right)
    return LARGEST_INTEGER + 1


def _packed_start(match: Match, kind: type) -> list[Any]:
    """The start of the match's array, if that has only this kind of number, or else nothing."""
    array = None if match.parent is None else match.parent.node
    start = array[:_SAMPLE] if isinstance(array, list) else []
    return start if all([type(each) is kind for each in start]) else []


@family.command("JSON.TOGGLE key:update path", WRITE, "Negate booleans.")
def toggle(session: Session, key: bytes, word: bytes) -> Reply:
    document = document_to_change(session, key)
    path = path_in(word)
    results: list[Reply] = []
    last = b""
    for match in document.select(path):
        node = document.current(match)
        if isinstance(node, bool):
            document.overwrite(match, not node)
            results.append(0 if node else 1)
            last = b"false" if node else b"true"
        else:
            results.append(None)
    if last:
        changed(session, key, b"json.toggle")
    elif path.is_legacy:
        raise ReplyError(f"{NO_PATH} or not a bool")
    return last if path.is_legacy else results


@family.command(
    "JSON.STRAPPEND key:update [path] json-string",
    WRITE | GROWS,
    "Add to the end of strings.",
)
def strappend(session: Session, key: bytes, words: list[bytes]) -> Reply:
    word, text = (ROOT, words[0]) if len(words) == 1 else (words[0], words[1])
    decoded(text)
    document = document_to_change(session, key)
    path = path_in(word)
    matches = document.select(path)
    count = len([match for match in matches if isinstance(match.node, str)])
    if not count:
        if path.is_legacy:
            raise ReplyError(f"{NO_PATH} or not a string")
        return [None] * len(matches)
    tail = parse(text, "ERR ").node
    if not isinstance(tail, str):
        raise wrong_kind("string")
    check_copies(count, utf8_length(tail))
    check_growth(session.db, document, count * utf8_length(tail))
    lengths: list[Reply] = []
    last = 0
    for match in matches:
        node = document.current(match)
        if isinstance(node, str):
            longer = node + tail
            document.replace(match, longer, size_of(longer))
            last = utf8_length(longer)
        lengths.append(last if isinstance(node, str) else None)
    changed(session, key, b"json.strappend")
    return last if path.is_legacy else lengths
