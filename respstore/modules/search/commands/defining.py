"""The commands that create, change and drop indexes, with their aliases and synonyms.

Those whose names begin `FT._` do nothing where the plain command would complain that its work is
already done. A Redis primary sends them to its replicas.
"""

from typing import Final

from respstore.base.errors import ReplyError, wrong_arity
from respstore.base.words import keyword
from respstore.commands.arguments.options import OptionCursor, expect_words
from respstore.core.hooks import Target
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import GROWS, NEEDS_ALL_KEYS, WRITE
from respstore.keyspace.partition import Partition
from respstore.modules.search import SINCE
from respstore.modules.search.declaration import read_definition, read_fields
from respstore.modules.search.indexing.catalog import Catalog, check_permission, known_index
from respstore.modules.search.indexing.index import Index
from respstore.modules.search.text.words import lower
from respstore.resp.replies import OK, Reply

family: Final = Family("search", since=SINCE)

_DEFINES: Final = WRITE | GROWS | NEEDS_ALL_KEYS
_CREATION: Final = "index [option ...] SCHEMA field type [attribute ...]"
_ALTERATION: Final = "index [SKIPINITIALSCAN] SCHEMA ADD field type [attribute ...]"


def _catalog(session: Session) -> Catalog:
    return session.instance.service(Catalog)


def _scan(session: Session, index: Index) -> None:
    catalog = _catalog(session)
    # What a primary or the log says was done must be done here too, whatever memory it takes.
    catalog.start_scan(index, not session.instance.keyspace.execution.replaying)
    catalog.scan_for()


@family.command(f"FT.CREATE {_CREATION}", _DEFINES, "Create an index on hashes or JSON.", arity=-2)
def create(session: Session, name: bytes, words: list[bytes]) -> Reply:
    expect_words("FT.CREATE", words, 3)
    catalog = _catalog(session)
    if session.db is not catalog.db:
        raise ReplyError("Cannot create index on db != 0")
    if name in catalog.indexes:
        raise ReplyError("Index already exists")
    definition = read_definition(name, words)
    # A temporary index deletes its documents, and the size of any index tells of what they hold.
    check_permission(session, definition, definition.idle_limit_ms != 0)
    index = catalog.create(definition)
    catalog.record([b"FT.CREATE", name, *words])
    if not index.definition.skips_initial_scan:
        _scan(session, index)
    return OK


@family.command(f"FT._CREATEIFNX {_CREATION}", _DEFINES, "Create an index if it is new.", arity=-2)
def create_if_new(session: Session, name: bytes, words: list[bytes]) -> Reply:
    return OK if name in _catalog(session).indexes else create(session, name, words)


@family.command(f"FT.ALTER {_ALTERATION}", _DEFINES, "Add fields to an index.", arity=-2)
def alter(session: Session, name: bytes, words: list[bytes]) -> Reply:
    return _alter(session, name, words, False)


@family.command(f"FT._ALTERIFNX {_ALTERATION}", _DEFINES, "Add fields if they are new.", arity=-2)
def alter_if_new(session: Session, name: bytes, words: list[bytes]) -> Reply:
    return _alter(session, name, words, True)


def _alter(session: Session, name: bytes, words: list[bytes], only_if_new: bool) -> Reply:
    index = known_index(session, name)
    expect_words("FT.ALTER", words, 3)
    cursor = OptionCursor(words)
    scans = not cursor.accept(b"SKIPINITIALSCAN")
    if not cursor.accept(b"SCHEMA"):
        raise ReplyError("ALTER must be followed by SCHEMA")
    if not cursor.accept(b"ADD"):
        raise ReplyError("Unknown action passed to ALTER SCHEMA")
    if not cursor.more():
        raise ReplyError("No fields provided")
    if only_if_new and words[cursor.position] in index.definition.by_name:
        return OK
    catalog = _catalog(session)
    catalog.add_fields(index, read_fields(index.definition, cursor))
    catalog.record([b"FT.ALTER", index.definition.name, *words])
    if scans:
        _scan(session, index)
    return OK


def _with_dd(db: Partition, args: list[bytes]) -> list[Target]:
    """Deleting an index's documents waits for locks as a flush of their database does."""
    return [(db.keyspace.database(0), None)] if keyword(args[-1]) == b"DD" else []


def _unless_kept(db: Partition, args: list[bytes]) -> list[Target]:
    return [] if args[-1].upper().endswith(b"KEEPDOCS") else [(db.keyspace.database(0), None)]


@family.command(
    "FT.DROPINDEX index [DD]",
    WRITE | NEEDS_ALL_KEYS,
    "Drop an index. DD also deletes its documents.",
    categories="dangerous",
    reaches=_with_dd,
)
def drop_index(session: Session, name: bytes, words: list[bytes]) -> Reply:
    return _drop(session, name, words, False)


@family.command(
    "FT.DROP index [KEEPDOCS]",
    WRITE | NEEDS_ALL_KEYS,
    "Drop an index and delete its documents.",
    categories="dangerous",
    reaches=_unless_kept,
)
def drop(session: Session, name: bytes, words: list[bytes]) -> Reply:
    return _drop(session, name, words, True)


@family.command(
    "FT._DROPINDEXIFX index [DD]",
    WRITE | NEEDS_ALL_KEYS,
    "As FT.DROPINDEX, if the index exists.",
    categories="dangerous",
    reaches=_with_dd,
)
def drop_index_if_any(session: Session, name: bytes, words: list[bytes]) -> Reply:
    return OK if _catalog(session).named(name) is None else drop_index(session, name, words)


@family.command(
    "FT._DROPIFX index [KEEPDOCS]",
    WRITE | NEEDS_ALL_KEYS,
    "As FT.DROP, if the index exists.",
    categories="dangerous",
    reaches=_unless_kept,
)
def drop_if_any(session: Session, name: bytes, words: list[bytes]) -> Reply:
    return OK if _catalog(session).named(name) is None else drop(session, name, words)


def _drop(session: Session, name: bytes, words: list[bytes], with_keys: bool) -> Reply:
    index = known_index(session, name)
    if len(words) > 1:
        raise wrong_arity("FT.DROP" if with_keys else "FT.DROPINDEX")
    option = keyword(words[0]) if words else b""
    if words and option not in (b"_FORCEKEEPDOCS", b"KEEPDOCS" if with_keys else b"DD"):
        raise ReplyError("Unknown argument")
    with_keys = option == b"DD" or (with_keys and not option)
    # In replay, the keys of a temporary index go by effects of their own.
    if index.definition.idle_limit_ms and not session.instance.keyspace.execution.replaying:
        with_keys = True
    check_permission(session, index.definition, with_keys)
    _catalog(session).drop_and_record(index, with_keys)
    return OK


@family.command("FT.ALIASADD alias index", _DEFINES, "Give an index another name.")
def add_alias(session: Session, alias: bytes, name: bytes) -> Reply:
    return _point_alias(session, b"FT.ALIASADD", alias, name)


@family.command("FT._ALIASADDIFNX alias index", _DEFINES, "Add an alias if it is new.")
def add_alias_if_new(session: Session, alias: bytes, name: bytes) -> Reply:
    index = _catalog(session).aliases.get(alias)
    is_done = index is not None and index.definition.name == name
    return OK if is_done else add_alias(session, alias, name)


@family.command("FT.ALIASUPDATE alias index", _DEFINES, "Add an alias, or move it to an index.")
def update_alias(session: Session, alias: bytes, name: bytes) -> Reply:
    catalog = _catalog(session)
    known_index(session, name)
    if alias in catalog.indexes:
        raise ReplyError("Alias does not belong to provided spec")
    if alias in catalog.aliases:
        known_index(session, alias)
    return _point_alias(session, b"FT.ALIASUPDATE", alias, name)


def _point_alias(session: Session, command: bytes, alias: bytes, name: bytes) -> Reply:
    index = known_index(session, name)
    catalog = _catalog(session)
    if name not in catalog.indexes:
        raise ReplyError("Unknown index name (or name is an alias itself)")
    if alias in catalog.indexes:
        raise ReplyError("Alias conflicts with an existing index name")
    if alias in catalog.aliases and command == b"FT.ALIASADD":
        raise ReplyError("Alias already exists")
    catalog.set_alias(alias, index)
    catalog.record([command, alias, name])
    return OK


@family.command("FT.ALIASDEL alias", WRITE, "Remove an alias.")
def remove_alias(session: Session, alias: bytes) -> Reply:
    catalog = _catalog(session)
    if catalog.named(alias) is None:
        raise ReplyError("Alias does not exist")
    known_index(session, alias)
    if alias not in catalog.aliases:
        raise ReplyError("Alias does not belong to provided spec")
    catalog.set_alias(alias, None)
    catalog.record([b"FT.ALIASDEL", alias])
    return OK


@family.command("FT._ALIASDELIFX alias", WRITE, "Remove an alias if it exists.")
def remove_alias_if_any(session: Session, alias: bytes) -> Reply:
    return OK if _catalog(session).named(alias) is None else remove_alias(session, alias)


@family.command(
    "FT.SYNUPDATE index group [SKIPINITIALSCAN] term...",
    _DEFINES,
    "Add words to a group of synonyms.",
)
def add_synonyms(session: Session, name: bytes, group: bytes, words: list[bytes]) -> Reply:
    index = known_index(session, name)
    scans = keyword(words[0]) != b"SKIPINITIALSCAN"
    catalog = _catalog(session)
    catalog.add_synonyms(index, group, [lower(word) for word in (words if scans else words[1:])])
    catalog.record([b"FT.SYNUPDATE", index.definition.name, group, *words])
    if scans:
        _scan(session, index)
    return OK
