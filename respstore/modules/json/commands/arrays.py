"""JSON commands on arrays."""

from typing import Any, Final

from respstore.base.errors import ReplyError, wrong_arity
from respstore.base.numbers import parse_int, to_int
from respstore.base.words import keyword
from respstore.core.session import Session
from respstore.core.spec.flags import GROWS, READ, WRITE
from respstore.modules.json.commands.access import (
    NO_PATH,
    ROOT,
    as_document,
    changed,
    check_additions,
    check_format_allowed,
    deepest_first,
    document_to_change,
    expanded,
    is_given_as_text,
    json_family,
    path_in,
    reply_format,
    wrong_kind,
)
from respstore.modules.json.path import Path
from respstore.modules.json.path_parser import is_legacy
from respstore.modules.json.selection import Match
from respstore.modules.json.text import parse, printed
from respstore.modules.json.tree import are_same
from respstore.resp.replies import Reply

family: Final = json_family()

_NOT_INTEGER: Final = "Couldn't parse as integer"


def _arrays_among(matches: list[Match], path: Path) -> list[Match]:
    arrays = [match for match in matches if isinstance(match.node, list)]
    if path.is_legacy and not arrays:
        raise ReplyError(f"{NO_PATH} or not an array")
    return arrays


def _elements(match: Match) -> list[object]:
    assert isinstance(match.node, list)
    return match.node


def _reply(path: Path, matches: list[Match], results: dict[Match, Reply]) -> Reply:
    """A legacy path gets the result for the array that RedisJSON changes last."""
    if path.is_legacy:
        return results[max(results, key=_turn)]
    return [results.get(each) for each in matches]


def _turn(match: Match) -> list[tuple[int, Any]]:
    """RedisJSON goes by name upward and by index downward, and does a container after its parts."""
    steps = [(0, -key if isinstance(key, int) else key) for key in match.route()]
    return [*steps, (1, 0)]


def _nearest_index(index: int, length: int) -> int:
    return max(index + length if index < 0 else min(index, length - 1), 0)


@family.command(
    "JSON.ARRAPPEND key:update path json...", WRITE | GROWS, "Add to the end of arrays."
)
def arrappend(session: Session, key: bytes, word: bytes, texts: list[bytes]) -> Reply:
    additions = [parse(text) for text in texts]
    document = document_to_change(session, key)
    path = path_in(word)
    matches = document.select(path)
    arrays = _arrays_among(matches, path)
    check_additions(session, document, arrays, additions)
    results: dict[Match, Reply] = {}
    for match in arrays:
        elements = _elements(match)
        document.insert(elements, len(elements), additions)
        results[match] = len(elements)
    if arrays:
        changed(session, key, b"json.arrappend")
    return results[arrays[-1]] if path.is_legacy else _reply(path, matches, results)


@family.command(
    "JSON.ARRINSERT key:update path index:int json...",
    WRITE | GROWS,
    "Insert into arrays, before an index.",
)
def arrinsert(session: Session, key: bytes, word: bytes, at: bytes, texts: list[bytes]) -> Reply:
    index = to_int(at, _NOT_INTEGER)
    additions = [parse(text) for text in texts]
    document = document_to_change(session, key)
    path = path_in(word)
    matches = document.select(path)
    arrays = deepest_first(_arrays_among(matches, path))
    if any([abs(index) > len(_elements(match)) for match in arrays]):
        raise ReplyError("ERR index out of bounds")
    check_additions(session, document, arrays, additions)
    results: dict[Match, Reply] = {}
    for match in arrays:
        elements = _elements(match)
        document.insert(elements, index + len(elements) if index < 0 else index, additions)
        results[match] = len(elements)
    if arrays:
        changed(session, key, b"json.arrinsert")
    return _reply(path, matches, results)


@family.command(
    "JSON.ARRPOP key:update [FORMAT (STRINGS|EXPAND1|EXPAND)] [path [index:int]]",
    WRITE,
    "Take an element out of arrays.",
)
def arrpop(session: Session, key: bytes, words: list[bytes]) -> Reply:
    form = b"STRINGS"
    if len(words) > 1 and keyword(words[0]) == b"FORMAT":
        form = reply_format("json.arrpop", words, 1, b"STRINGS")
        check_format_allowed(session)
        words = words[2:]
        # The format does not change the effect, and the journal is replayed in RESP2.
        effect = [b"JSON.ARRPOP", key, *words]
    else:
        effect = []
    # RedisJSON takes an index that is no integer as the default.
    index = parse_int(words[1]) if len(words) > 1 else None
    word = words[0] if words else ROOT
    if is_legacy(word) and form != b"STRINGS":
        raise ReplyError("Legacy paths are supported only with FORMAT STRINGS")
    document = document_to_change(session, key)
    path = path_in(word)
    matches = document.select(path)
    results: dict[Match, Reply] = {}
    size = document.size()
    for match in deepest_first(_arrays_among(matches, path)):
        elements = _elements(match)
        results[match] = None
        if elements:
            position = _nearest_index(-1 if index is None else index, len(elements))
            node = elements[position]
            is_text = is_given_as_text(node, form)
            results[match] = printed(node) if is_text else expanded(node)
            document.cut(elements, position, position + 1)
    if document.size() < size:
        if effect:
            session.record(effect)
        changed(session, key, b"json.arrpop")
    return _reply(path, matches, results)


@family.command(
    "JSON.ARRTRIM key:update path start:int stop:int",
    WRITE,
    "Keep only a range of arrays' elements.",
)
def arrtrim(session: Session, key: bytes, word: bytes, first: bytes, last: bytes) -> Reply:
    start, stop = to_int(first, _NOT_INTEGER), to_int(last, _NOT_INTEGER)
    document = document_to_change(session, key)
    path = path_in(word)
    matches = document.select(path)
    results: dict[Match, Reply] = {}
    for match in deepest_first(_arrays_among(matches, path)):
        elements = _elements(match)
        length = len(elements)
        document.cut(elements, min(_nearest_index(stop, length) + 1, length), length)
        dropped = max(start + length, 0) if start < 0 else start
        document.cut(elements, 0, min(dropped, len(elements)))
        results[match] = len(elements)
    if results:
        changed(session, key, b"json.arrtrim")
    return _reply(path, matches, results)


@family.command(
    "JSON.ARRINDEX key:read path json [start:int [stop:int]]",
    READ,
    "Find a value in arrays.",
)
def arrindex(session: Session, key: bytes, word: bytes, text: bytes, bounds: list[bytes]) -> Reply:
    start = to_int(bounds[0], _NOT_INTEGER) if bounds else 0
    stop = to_int(bounds[1], _NOT_INTEGER) if len(bounds) > 1 else 0
    if len(bounds) > 2:
        raise wrong_arity("json.arrindex")
    wanted = parse(text, "ERR ").node
    document = as_document(session.db.read(key))
    if document is None:
        raise ReplyError(NO_PATH)
    path = path_in(word)
    matches = document.select(path)
    if path.is_legacy:
        if not matches:
            raise ReplyError(NO_PATH)
        if not isinstance(matches[0].node, list):
            raise wrong_kind("array")
        return _index_of(wanted, _elements(matches[0]), start, stop)
    # A path can match one array many times, and it is searched once.
    arrays = {id(match.node): _elements(match) for match in _arrays_among(matches, path)}
    found = {identity: _index_of(wanted, each, start, stop) for identity, each in arrays.items()}
    return [found.get(id(match.node)) for match in matches]


def _index_of(wanted: object, elements: list[object], start: int, stop: int) -> int:
    """`stop` is not included, and 0 stands for the end."""
    length = len(elements)
    end = min(stop, length) if stop > 0 else stop + length
    for index in range(_nearest_index(start, length), end):
        if are_same(elements[index], wanted):
            return index
    return -1
