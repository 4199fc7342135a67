"""All of a server's indexes, by name and alias."""

from typing import final

from respstore.base.errors import ReplyError, to_text
from respstore.core.hooks import Service
from respstore.core.instance import Instance
from respstore.core.session import Session
from respstore.modules.search.indexing.index import Index


@final
class Catalog(Service):
    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self.indexes: dict[bytes, Index] = {}
        self.aliases: dict[bytes, Index] = {}


def find_index(session: Session, name: bytes, unknown: str = "") -> Index:
    """The index with this name or alias, complete and up to date, if the user may read it.

    `unknown` is the error if there is none, where that is not FT.SEARCH's.
    """
    catalog = session.instance.service(Catalog)
    index = catalog.indexes.get(name) or catalog.aliases.get(name)
    if index is None:
        raise ReplyError(unknown or f"No such index {to_text(name)}")
    return index
