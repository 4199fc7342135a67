"""What the JSON commands share: finding a document, reading a path, and checking a write."""

from typing import Final

from respstore.base.errors import ReplyError, wrong_arity
from respstore.base.numbers import fits_int64
from respstore.base.words import keyword
from respstore.commands.arguments.quota import check_growth
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.keyspace.events import MODULE
from respstore.modules.json import SINCE
from respstore.modules.json.path import Path
from respstore.modules.json.path_parser import parse_path
from respstore.modules.json.selection import Match
from respstore.modules.json.text import TOO_DEEP, Parsed
from respstore.modules.json.tree import MOST_DEPTH, size_of
from respstore.modules.json.types import JSON
from respstore.modules.json.value import JsonValue
from respstore.resp.replies import FALSE, TRUE, Reply

ROOT: Final = b"."
NO_KEY: Final = "ERR could not perform this operation on a key that doesn't exist"
DEPTH_ERROR: Final = f"ERR {TOO_DEEP}"
NO_PATH: Final = "ERR Path does not exist"
# The memory that one command may add by putting a value in more than one place.
MOST_COPIED_BYTES: Final = 512 << 20

_MOST_KEPT_PATHS: Final = 1024
_LONGEST_KEPT_PATH: Final = 256
_KEPT_PATHS: Final[dict[bytes, Path]] = {}


def json_family() -> Family:
    return Family("json", JSON.acl_category, since=SINCE)


def path_in(word: bytes) -> Path:
    path = _KEPT_PATHS.get(word)
    if path is None:
        path = parse_path(word)
        if len(word) <= _LONGEST_KEPT_PATH:
            if len(_KEPT_PATHS) >= _MOST_KEPT_PATHS:
                _KEPT_PATHS.clear()
            _KEPT_PATHS[word] = path
    return path


def as_document(value: object) -> JsonValue | None:
    if value is None or isinstance(value, JsonValue):
        return value
    raise ReplyError("Existing key has wrong Redis type")


def open_to_write(session: Session, key: bytes) -> JsonValue | None:
    """In Redis a module's write breaks a WATCH on its key even if it then changes nothing."""
    document = as_document(session.db.write(key))
    if document is not None:
        session.db.break_watches(key)
    return document


def document_to_change(session: Session, key: bytes) -> JsonValue:
    document = open_to_write(session, key)
    if document is None:
        raise ReplyError(NO_KEY)
    return document


def wrong_kind(expected: str) -> ReplyError:
    return ReplyError(f"WRONGTYPE wrong type of path value - expected {expected}")


def is_too_deep(depth: int, addition: Parsed) -> bool:
    """For a node that this many containers are to enclose."""
    return addition.depth > 0 and depth + addition.depth > MOST_DEPTH


def check_copies(count: int, memory_bytes: int) -> None:
    if (count - 1) * memory_bytes > MOST_COPIED_BYTES:
        raise ReplyError("ERR the path matches too many places for a value of this size")


def check_additions(
    session: Session, document: JsonValue, targets: list[Match], additions: list[Parsed]
) -> None:
    """For nodes that are to go inside each of the targets."""
    if not targets:
        return
    deepest = max([int(target.depth) for target in targets])
    payload_bytes = memory_bytes = 0
    for addition in additions:
        if is_too_deep(deepest + 1, addition):
            raise ReplyError(DEPTH_ERROR)
        payload_bytes += int(addition.size.payload)
        memory_bytes += int(addition.size.memory)
    check_copies(len(targets), memory_bytes)
    check_growth(session.db, document, len(targets) * payload_bytes)


def deepest_first(matches: list[Match]) -> list[Match]:
    """In this order, no edit moves or removes a node that a later edit is to change."""
    return sorted(matches, key=lambda match: -int(match.depth)) if len(matches) > 1 else matches


def changed(session: Session, key: bytes, event: bytes) -> None:
    session.db.changed(key, MODULE, event)


def failed_part_way(
    session: Session, name: bytes, key: bytes, done: list[Match], rest: list[bytes]
) -> None:
    """RedisJSON keeps what a command did to earlier matches when it fails on a later one.

    A request that fails cannot be replayed, so the journal gets one for each match that was done.
    """
    for match in done:
        steps = [_spelled_step(each) for each in match.route()]
        session.record([name.upper(), key, "".join(["$", *steps]).encode(), *rest])
    if done:
        changed(session, key, name)


def _spelled_step(key: object) -> str:
    if isinstance(key, str):
        return '["' + key.replace("\\", "\\\\").replace('"', '\\"') + '"]'
    return f"[{key}]"


def check_reply_for(session: Session, matches: list[Match]) -> None:
    """Containers can be matched again and enclose each other, and so add up past the document."""
    if len(matches) > 1:
        total = 0
        measured: dict[int, int] = {}
        for match in matches:
            node = match.node
            if isinstance(node, (dict, list)):
                if id(node) not in measured:
                    measured[id(node)] = int(size_of(node).payload)
                total += measured[id(node)]
                session.check_reply_size(total)


def reply_format(name: str, words: list[bytes], position: int, text: bytes) -> bytes:
    """The word after FORMAT. `text` is the command's own name for plain JSON text."""
    if position >= len(words):
        raise wrong_arity(name)
    chosen = keyword(words[position])
    if chosen not in (text, b"EXPAND1", b"EXPAND"):
        raise ReplyError("ERR wrong reply format")
    return chosen


def check_format_allowed(session: Session) -> None:
    if not session.reads_resp3():
        raise ReplyError("ERR FORMAT argument is not supported on RESP2")


def is_given_as_text(node: object, form: bytes) -> bool:
    return isinstance(node, (str, dict, list)) if form == b"EXPAND1" else form != b"EXPAND"


def expanded(node: object) -> Reply:
    """A node in RESP3's own types."""
    if isinstance(node, bool):
        return TRUE if node else FALSE
    if isinstance(node, dict):
        return {name: expanded(member) for name, member in node.items()}
    if isinstance(node, list):
        return [expanded(element) for element in node]
    return scalar_reply(node)


def scalar_reply(node: object) -> Reply:
    """A string, a number or null. RESP has no integer past 63 bits, so that becomes a double."""
    if isinstance(node, str):
        return node.encode()
    if isinstance(node, int):
        return node if fits_int64(node) else float(node)
    return node if isinstance(node, float) else None
