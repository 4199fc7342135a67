"""The commands that Redis has deprecated and its clients still send."""

from typing import Final

from respstore.base.errors import ReplyError, wrong_arity
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import NEEDS_ALL_KEYS, READ, WRITE
from respstore.modules.search import SINCE
from respstore.modules.search.indexing.catalog import find_index, known_index, no_such_index
from respstore.modules.search.indexing.index import Index
from respstore.modules.search.indexing.stored import stored_value
from respstore.resp.replies import Reply
from respstore.values.hash import HashValue

family: Final = Family("search", since=SINCE)


def _fields(index: Index, key: bytes) -> Reply:
    """Without those that give the document's language, score and payload."""
    if key not in index.by_key:
        return None
    value = stored_value(index, key)
    if not isinstance(value, HashValue):
        return []
    hidden = index.definition.hidden_fields()
    return value.with_values([name for name in value.names() if name not in hidden])


@family.command("FT.GET index document", READ | NEEDS_ALL_KEYS, "Give an indexed hash.")
def get(session: Session, name: bytes, key: bytes) -> Reply:
    return _fields(find_index(session, name, no_such_index(name)), key)


@family.command("FT.MGET index document...", READ | NEEDS_ALL_KEYS, "Give indexed hashes.")
def get_several(session: Session, name: bytes, keys: list[bytes]) -> Reply:
    index = find_index(session, name, no_such_index(name))
    return [_fields(index, key) for key in keys]


@family.command(
    "FT.DEL index key:remove [DD]", WRITE | NEEDS_ALL_KEYS, "Delete a key, as DEL does."
)
def delete(session: Session, name: bytes, key: bytes, ignored: list[bytes]) -> int:
    known_index(session, name)
    if len(ignored) > 1:
        raise wrong_arity("FT.DEL")
    if not session.db.delete(key):
        return 0
    session.db.record_instead([b"DEL", key])
    return 1


@family.command("FT.ADD [argument ...]", READ, "Unsupported. Use HSET.")
def add(session: Session, ignored: list[bytes]) -> Reply:
    raise ReplyError("FT.ADD is unsupported. Write the document with HSET")


@family.command("FT.SYNADD [argument ...]", READ, "Unsupported, as in Redis. Use FT.SYNUPDATE.")
def add_synonyms(session: Session, ignored: list[bytes]) -> Reply:
    raise ReplyError("No longer supported, use FT.SYNUPDATE")
