"""JSON commands that read: whole nodes, or a fact about each."""

from typing import Final

from respstore.base.errors import ReplyError, is_utf8, wrong_arity
from respstore.base.words import keyword
from respstore.core.session import Session
from respstore.core.spec.flags import READ
from respstore.core.spec.keys import KeySpec
from respstore.modules.json.commands.access import (
    NO_KEY,
    NO_PATH,
    ROOT,
    as_document,
    check_format_allowed,
    check_reply_for,
    expanded,
    is_given_as_text,
    json_family,
    path_in,
    reply_format,
    scalar_reply,
    wrong_kind,
)
from respstore.modules.json.path_parser import is_legacy
from respstore.modules.json.selection import Match, Search
from respstore.modules.json.text import Layout, decoded, printed
from respstore.modules.json.tree import size_of, type_name, utf8_length
from respstore.modules.json.value import JsonValue
from respstore.resp.replies import Reply, Status

family: Final = json_family()

_ARRAY_MARK: Final = Status("[")
_OBJECT_MARK: Final = Status("{")
_TRUE: Final = Status("true")
_FALSE: Final = Status("false")
_NOT_OBJECT: Final = f"{NO_PATH} or not an object"
_DEBUG_HELP: Final = (
    b"MEMORY <key> [path] - reports memory usage",
    b"HELP                - this message",
)


def _answer(session: Session, matches: list[Match], is_single: bool) -> object:
    if not is_single:
        check_reply_for(session, matches)
        return [match.node for match in matches]
    if not matches:
        raise ReplyError(NO_PATH)
    return matches[0].node


@family.command(
    "JSON.GET key:read [INDENT indent] [NEWLINE newline] [SPACE space] "
    "[FORMAT (STRING|EXPAND1|EXPAND)] [path...]",
    READ,
    "Give the JSON at one or more paths.",
)
def get(session: Session, key: bytes, words: list[bytes]) -> Reply:
    paths: list[bytes] = []
    layout: Layout | None = None
    form = b"STRING"
    position = 0
    # RedisJSON stops reading at a word that is not UTF-8.
    while position < len(words) and is_utf8(words[position]):
        option = keyword(words[position])
        position += 1
        if option == b"FORMAT":
            # RedisJSON refuses it in RESP2 only before the first path, and ignores it after.
            if not paths:
                check_format_allowed(session)
            form = reply_format("json.get", words, position, b"STRING")
            position += 1
        elif option in (b"INDENT", b"NEWLINE", b"SPACE"):
            if position == len(words):
                raise wrong_arity("json.get")
            layout = layout or Layout()
            layout.separators[option] = words[position]
            position += 1
        elif option != b"NOESCAPE":
            paths.append(words[position - 1])
    document = as_document(session.db.read(key))
    if document is None:
        return None
    if form != b"STRING" and session.reads_resp3():
        return [
            [
                _text_of(session, each.node, layout)
                if is_given_as_text(each.node, form)
                else expanded(each.node)
                for each in matches
            ]
            for _, matches in _select_each(session, document, paths or [ROOT], False)
        ]
    answer: object
    if len(paths) > 1:
        is_single = all([is_legacy(word) for word in paths])
        found = _select_each(session, document, paths, True)
        answer = {word.decode(): _answer(session, each, is_single) for word, each in found}
    else:
        path = path_in(paths[0] if paths else ROOT)
        answer = _answer(session, document.select(path), path.is_legacy)
    return _text_of(session, answer, layout)


def _text_of(session: Session, node: object, layout: Layout | None) -> bytes:
    if layout is None:
        return printed(node)
    return layout.printed(node, lambda size: session.check_reply_size(size))


def _select_each(
    session: Session, document: JsonValue, words: list[bytes], skips_invalid: bool
) -> list[tuple[bytes, list[Match]]]:
    """The paths share one budget of steps, and their matches one limit on the reply."""
    search = Search(document.root, document.totals)
    found: list[tuple[bytes, list[Match]]] = []
    for word in words:
        try:
            path = path_in(word)
        except ReplyError:
            if skips_invalid:
                continue
            raise
        found.append((word, search.matches(path)))
    check_reply_for(session, [match for _, matches in found for match in matches])
    return found


@family.command("JSON.MGET key:read... path", READ, "Give the JSON at a path in each key.")
def mget(session: Session, words: list[bytes]) -> Reply:
    decoded(words[-1])
    documents = [session.db.read(key) for key in words[:-1]]
    replies: list[Reply] = [None] * len(documents)
    try:
        path = path_in(words[-1])
    except ReplyError:
        return replies
    size = 0
    for index, document in enumerate(documents):
        if isinstance(document, JsonValue):
            matches = document.select(path)
            if matches or not path.is_legacy:
                text = printed(_answer(session, matches, path.is_legacy))
                size += len(text)
                session.check_reply_size(size)
                replies[index] = text
    return replies


@family.command("JSON.TYPE key:read [path]", READ, "Name the type at a path.")
def type_(session: Session, key: bytes, words: list[bytes]) -> Reply:
    word = words[0] if words else ROOT
    document = as_document(session.db.read(key))
    reply: Reply = None
    if document is not None and not is_legacy(word):
        reply = [type_name(match.node) for match in document.select(path_in(word))]
    elif document is not None:
        matches = _matches_if_valid(document, word)
        reply = type_name(matches[0].node) if matches else None
    return [reply] if session.reads_resp3() else reply


def _matches_if_valid(document: JsonValue | None, word: bytes) -> list[Match]:
    """Some commands answer a malformed legacy path as one that matches nothing."""
    try:
        return [] if document is None else document.select(path_in(word))
    except ReplyError:
        return []


def _matches(session: Session, key: bytes, word: bytes, no_key: str) -> list[Match] | None:
    """A missing key gives None for a legacy path, and the error `no_key` for any other."""
    document = as_document(session.db.read(key))
    if document is None and not is_legacy(word):
        raise ReplyError(no_key)
    return None if document is None else document.select(path_in(word))


def _lengths(matches: list[Match], kind: type) -> list[Reply]:
    lengths: list[Reply] = []
    for match in matches:
        node = match.node
        if type(node) is not kind:
            lengths.append(None)
        elif isinstance(node, str):
            lengths.append(utf8_length(node))
        elif isinstance(node, (dict, list)):
            lengths.append(len(node))
    return lengths


def _first(replies: list[Reply], misfit: ReplyError) -> Reply:
    if not replies:
        raise ReplyError(NO_PATH)
    if replies[0] is None:
        raise misfit
    return replies[0]


@family.command("JSON.STRLEN key:read [path]", READ, "Count a string's bytes.")
def strlen(session: Session, key: bytes, words: list[bytes]) -> Reply:
    word = words[0] if words else ROOT
    matches = _matches(session, key, word, NO_KEY)
    if matches is None:
        return None
    lengths = _lengths(matches, str)
    return _first(lengths, wrong_kind("string")) if is_legacy(word) else lengths


@family.command("JSON.ARRLEN key:read [path]", READ, "Count an array's elements.")
def arrlen(session: Session, key: bytes, words: list[bytes]) -> Reply:
    word = words[0] if words else ROOT
    matches = _matches(session, key, word, NO_KEY)
    if matches is None:
        return None
    lengths = _lengths(matches, list)
    return _first(lengths, ReplyError(f"{NO_PATH} or not an array")) if is_legacy(word) else lengths


@family.command("JSON.OBJLEN key:read [path]", READ, "Count an object's members.")
def objlen(session: Session, key: bytes, words: list[bytes]) -> Reply:
    word = words[0] if words else ROOT
    if not is_legacy(word):
        return _lengths(_matches(session, key, word, _NOT_OBJECT) or [], dict)
    lengths = _lengths(_matches_if_valid(as_document(session.db.read(key)), word), dict)
    return _first(lengths, wrong_kind("object")) if lengths else None


@family.command("JSON.OBJKEYS key:read [path]", READ, "Name an object's members.")
def objkeys(session: Session, key: bytes, words: list[bytes]) -> Reply:
    word = words[0] if words else ROOT
    if is_legacy(word):
        matches = _matches_if_valid(as_document(session.db.read(key)), word)[:1]
    else:
        matches = _matches(session, key, word, NO_KEY) or []
    names: list[Reply] = []
    size = 0
    for match in matches:
        node = match.node
        encoded = [name.encode() for name in node] if isinstance(node, dict) else None
        size += sum([len(name) + 1 for name in encoded or []])
        session.check_reply_size(size)
        names.append(encoded)
    if not is_legacy(word):
        return names
    return _first(names, ReplyError(_NOT_OBJECT)) if names else None


@family.command("JSON.RESP key:read [path]", READ, "Give the JSON at a path as nested arrays.")
def resp(session: Session, key: bytes, words: list[bytes]) -> Reply:
    document = as_document(session.db.read(key))
    if document is None:
        return None
    path = path_in(words[0] if words else ROOT)
    matches = document.select(path)
    if path.is_legacy:
        return _as_arrays(_answer(session, matches, True))
    check_reply_for(session, matches)
    return [_as_arrays(match.node) for match in matches]


def _as_arrays(node: object) -> Reply:
    if isinstance(node, bool):
        return _TRUE if node else _FALSE
    if isinstance(node, list):
        return [_ARRAY_MARK, *[_as_arrays(element) for element in node]]
    if not isinstance(node, dict):
        return scalar_reply(node)
    flat: list[Reply] = [_OBJECT_MARK]
    for name, member in node.items():
        flat += [name.encode(), _as_arrays(member)]
    return flat


@family.command(
    "JSON.DEBUG (MEMORY key:read [path]|HELP)",
    READ,
    "Give the memory that the JSON at a path takes.",
    key_specs=[KeySpec("read", 1, keyword=b"MEMORY")],
)
def debug(session: Session, words: list[bytes]) -> Reply:
    if keyword(words[0]) == b"HELP":
        return list(_DEBUG_HELP)
    if keyword(words[0]) != b"MEMORY":
        raise ReplyError("ERR unknown subcommand - try `JSON.DEBUG HELP`")
    if len(words) < 2:
        raise wrong_arity("json.debug")
    word = words[2] if len(words) > 2 else ROOT
    document = as_document(session.db.read(words[1]))
    if document is None:
        return 0 if is_legacy(word) else []
    matches = document.select(path_in(word))
    if is_legacy(word):
        return int(size_of(_answer(session, matches, True)).memory)
    check_reply_for(session, matches)
    return [int(size_of(match.node).memory) for match in matches]
