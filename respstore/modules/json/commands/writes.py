"""JSON commands that put whole nodes into a document, or take them out."""

from typing import Final, final

from respstore.base.errors import SYNTAX, ReplyError, wrong_arity
from respstore.base.releases import Since
from respstore.base.words import keyword
from respstore.commands.arguments.quota import check_growth, has_quota
from respstore.core.session import Session
from respstore.core.spec.flags import GROWS, WRITE
from respstore.modules.json.commands.access import (
    DEPTH_ERROR,
    NO_PATH,
    ROOT,
    as_document,
    changed,
    check_copies,
    deepest_first,
    document_to_change,
    failed_part_way,
    is_too_deep,
    json_family,
    open_to_write,
    path_in,
)
from respstore.modules.json.path import Path
from respstore.modules.json.precision import PRECISIONS, parse_rounded
from respstore.modules.json.selection import Match
from respstore.modules.json.text import Parsed, parse
from respstore.modules.json.tree import is_number, size_of, utf8_length
from respstore.modules.json.value import JsonValue, merge_growth
from respstore.resp.replies import OK, Reply

family: Final = json_family()

_FPHA: Final = Since("8.8")
_ONLY_AT_ROOT: Final = "ERR new objects must be created at the root"
_BELOW_ROOT: Final = path_in(b"$.*")


def _outermost(matches: list[Match]) -> list[Match]:
    """Without those that lie inside another, and so would go with it."""
    if len(matches) < 2:
        return matches
    containers = {id(match.node) for match in matches if isinstance(match.node, (dict, list))}
    return [match for match in matches if not match.is_inside(containers)]


def _distinct(matches: list[Match]) -> list[Match]:
    if len(matches) < 2:
        return matches
    places = {(id(each.parent.node if each.parent else None), each.key): each for each in matches}
    return list(places.values())


@final
class _Assignment:
    """Where one value is to go. Making one checks it, and changes nothing.

    It replaces the nodes of `targets`, or, if `new_name` is set, becomes a new member of each.
    With no `document` it makes the key.
    """

    def __init__(
        self, key: bytes, document: JsonValue | None, path: Path, value: Parsed, condition: bytes
    ) -> None:
        self.key = key
        self.document = document
        self.value = value
        self.is_root = path.is_root
        self.is_too_deep = False
        self.new_name: str | None = None
        self.targets: list[Match] = []
        if document is None:
            if condition != b"XX":
                if not path.is_root:
                    raise ReplyError(_ONLY_AT_ROOT)
                self.targets = [Match(None, None, None)]
            return
        matches = document.select(path)
        if matches and condition != b"NX":
            self.targets = _distinct(_outermost(matches))
        elif condition != b"XX" and not path.is_static:
            raise ReplyError("Err wrong static path")
        elif condition != b"XX" and not matches:
            if path.steps[-1].indexes:
                raise ReplyError("ERR array index out of range")
            self.new_name = path.steps[-1].names[0]
            parents = document.select(Path(path.steps[:-1], False))
            self.targets = [each for each in parents if isinstance(each.node, dict)]
        for target in self.targets:
            if is_too_deep(int(target.depth) + (0 if self.new_name is None else 1), value):
                self.is_too_deep = True
        check_copies(len(self.targets), int(value.size.memory))

    def added_bytes(self) -> int:
        name_bytes = utf8_length(self.new_name or "")
        return len(self.targets) * (name_bytes + int(self.value.size.payload))

    def replaced_bytes(self) -> int:
        if self.document is None or self.new_name is not None:
            return 0
        if self.is_root:
            return self.document.payload_bytes()
        return sum([int(size_of(target.node).payload) for target in self.targets])

    def run(self, session: Session, event: bytes) -> Reply:
        """As a whole command, which answers null if it sets nothing."""
        if not self.targets or self.is_too_deep:
            return None
        if has_quota(session.db):
            check_growth(session.db, self.document, self.added_bytes() - self.replaced_bytes())
        self.apply(session, event)
        return OK

    def find_targets_again(self, document: JsonValue | None) -> None:
        """After other assignments to the key. A place that they took away is left out."""
        self.document = document
        if document is not None:
            places = [_at_same_place(document.root, target) for target in self.targets]
            self.targets = [each for each in places if each is not None]

    def apply(self, session: Session, event: bytes) -> None:
        document, value = self.document, self.value
        if document is None:
            session.db.add(self.key, JsonValue(value.node, value.size))
        elif self.is_root:
            session.db.replace(self.key, JsonValue(value.node, value.size))
        else:
            for target in self.targets:
                if self.new_name is None:
                    document.replace(target, value.take(), value.size)
                elif isinstance(target.node, dict):
                    document.put_member(target.node, self.new_name, value.take(), value.size)
        changed(session, self.key, event)


def _at_same_place(root: object, match: Match) -> Match | None:
    if match.parent is None:
        return Match(root, None, None)
    parent = _at_same_place(root, match.parent)
    node, key = None if parent is None else parent.node, match.key
    if isinstance(node, dict) and key in node:
        return Match(node[key], parent, key)
    if isinstance(node, list) and isinstance(key, int) and key < len(node):
        return Match(node[key], parent, key)
    return None


def _path_into(document: JsonValue | None, word: bytes) -> Path:
    """Without a document it only matters whether the path is the root, so it is not checked."""
    if document is None and word not in (b"$", ROOT):
        return _BELOW_ROOT
    return path_in(word)


def _check_input_format(word: bytes) -> None:
    if keyword(word) not in (b"JSON", b"STRING"):
        raise ReplyError("ERR wrong format")


@family.command(
    "JSON.SET key:update path json [NX|XX] [FPHA (FP16|BF16|FP32|FP64)]",
    WRITE | GROWS,
    "Set the JSON at a path.",
)
def set_(session: Session, key: bytes, word: bytes, text: bytes, options: list[bytes]) -> Reply:
    condition = precision = b""
    position = 0
    while position < len(options):
        option = keyword(options[position])
        position += 1
        if option in (b"NX", b"XX") and not condition:
            condition = option
            continue
        if option != b"FORMAT" and not (option == b"FPHA" and session.has(_FPHA)):
            raise ReplyError(SYNTAX)
        if position == len(options):
            raise wrong_arity("json.set")
        if option == b"FORMAT":
            _check_input_format(options[position])
        else:
            precision = keyword(options[position])
            if precision not in PRECISIONS:
                raise ReplyError("ERR invalid FPHA type")
        position += 1
    document = open_to_write(session, key)
    value = parse_rounded(text, PRECISIONS[precision]) if precision else parse(text)
    path = _path_into(document, word)
    return _Assignment(key, document, path, value, condition).run(session, b"json.set")


@family.command(
    "JSON.MSET (key:update path json)...",
    WRITE | GROWS,
    "Set the JSON at several paths, in one key or many.",
)
def mset(session: Session, words: list[bytes]) -> Reply:
    if len(words) % 3:
        raise wrong_arity("json.mset")
    db = session.db
    assignments: list[_Assignment] = []
    for position in range(0, len(words), 3):
        key, word, text = words[position : position + 3]
        document = open_to_write(session, key)
        path = _path_into(document, word)
        assignments.append(_Assignment(key, document, path, parse(text), b""))
        if assignments[-1].is_too_deep:
            raise ReplyError(DEPTH_ERROR)
    if has_quota(db):
        _check_quotas(session, assignments)
    written: set[bytes] = set()
    for assignment in assignments:
        if assignment.key in written:
            assignment.find_targets_again(as_document(db.find(assignment.key)))
        if assignment.targets:
            assignment.apply(session, b"json.mset")
            written.add(assignment.key)
    return OK


def _check_quotas(session: Session, assignments: list[_Assignment]) -> None:
    """Paths into one key may overlap, so only the first is credited with what it replaces."""
    growth: dict[bytes, int] = {}
    for each in assignments:
        if each.key not in growth:
            growth[each.key] = -each.replaced_bytes()
        growth[each.key] += each.added_bytes()
    for each in assignments:
        check_growth(session.db, each.document, growth[each.key])


@family.command(
    "JSON.MERGE key:update path json [FORMAT JSON]",
    WRITE | GROWS,
    "Merge a patch into the JSON at a path.",
)
def merge(session: Session, key: bytes, word: bytes, text: bytes, options: list[bytes]) -> Reply:
    for position in range(0, len(options), 2):
        if keyword(options[position]) != b"FORMAT":
            raise ReplyError(SYNTAX)
        if position + 1 == len(options):
            raise wrong_arity("json.merge")
        _check_input_format(options[position + 1])
    document = open_to_write(session, key)
    patch, path = parse(text), _path_into(document, word)
    matches = [] if document is None else _distinct(document.select(path))
    if document is None or not matches:
        return _Assignment(key, document, path, patch, b"").run(session, b"json.merge")
    matches = deepest_first(matches)
    if is_too_deep(int(matches[0].depth), patch):
        return None
    check_copies(len(matches), int(patch.size.memory))
    if has_quota(session.db):
        growths = [merge_growth(match.node, patch.node) for match in matches]
        # Matches that enclose each other would each be credited with the same removal.
        is_nested = len(_outermost(matches)) < len(matches)
        growth = len(matches) * int(patch.size.payload) if is_nested else sum(growths)
        check_growth(session.db, document, growth)
    for match in matches:
        document.merge(match, patch.node)
    changed(session, key, b"json.merge")
    return OK


@family.command("JSON.DEL key:pop [path]", WRITE, "Delete the JSON at a path.")
@family.command("JSON.FORGET key:pop [path]", WRITE, "The same as JSON.DEL.")
def delete(session: Session, key: bytes, words: list[bytes]) -> int:
    document = open_to_write(session, key)
    if document is None:
        return 0
    path = path_in(words[0] if words else ROOT)
    count = 1 if path.is_root else _remove(document, _outermost(document.select(path)))
    if count:
        # RedisJSON drops a key whose root a deletion leaves empty.
        if path.is_root or not document.root:
            session.db.remove(key)
        changed(session, key, b"json.del")
    return count


def _remove(document: JsonValue, matches: list[Match]) -> int:
    by_container: dict[int, list[Match]] = {}
    for match in matches:
        assert match.parent is not None
        by_container.setdefault(id(match.parent.node), []).append(match)
    count = 0
    for siblings in by_container.values():
        parent = siblings[0].parent
        assert parent is not None
        keys = [match.key for match in siblings]
        if isinstance(parent.node, dict):
            names = sorted({key for key in keys if isinstance(key, str)})
            document.remove_members(parent.node, names)
            count += len(names)
        elif isinstance(parent.node, list):
            indexes = [key for key in keys if isinstance(key, int)]
            count += document.remove_elements(parent.node, indexes)
    return count


@family.command("JSON.CLEAR key:update [path]", WRITE, "Empty containers and zero numbers.")
def clear(session: Session, key: bytes, words: list[bytes]) -> int:
    if len(words) > 1:
        raise wrong_arity("json.clear")
    document = document_to_change(session, key)
    done: list[Match] = []
    emptied: set[int] = set()
    for match in document.select(path_in(words[0] if words else ROOT)):
        node = match.node
        if node and (is_number(node) or isinstance(node, (dict, list))):
            if emptied and match.is_inside(emptied):
                failed_part_way(session, b"json.clear", key, done, [])
                raise ReplyError(NO_PATH)
            empty: object = 0
            if not is_number(node):
                empty = {} if isinstance(node, dict) else []
                emptied.add(id(node))
            document.replace(match, empty, size_of(empty))
            done.append(match)
    if done:
        changed(session, key, b"json.clear")
    return len(done)
