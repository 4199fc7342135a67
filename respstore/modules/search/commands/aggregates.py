"""FT.AGGREGATE and its cursors."""

from typing import Final

from respstore.base.errors import ReplyError, to_text
from respstore.base.numbers import to_int
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import NEEDS_ALL_KEYS, READ
from respstore.modules.search import SINCE
from respstore.modules.search.aggregation.aggregate import Aggregation, read_request
from respstore.modules.search.aggregation.cursors import Cursors
from respstore.modules.search.indexing.catalog import find_index, no_such_index
from respstore.resp.replies import OK, Reply

aggregates: Final = Family("search", since=SINCE)


@aggregates.command(
    "FT.AGGREGATE index query [option]...",
    READ | NEEDS_ALL_KEYS,
    "Load, compute, filter, group and sort the documents that match a query.",
)
def aggregate(session: Session, name: bytes, text: bytes, words: list[bytes]) -> Reply:
    index = find_index(session, name)
    request = read_request(session, [text, *words])
    cursors = session.instance.service(Cursors)
    aggregation = Aggregation(session, index, request, cursors.room_bytes())
    if request.plan.has_cursor:
        return cursors.read(session, cursors.add(session, aggregation))
    return aggregation.reply(session, session.instance.config.search_max_aggregate_results)


@aggregates.command(
    "FT.CURSOR (READ|DEL|GC) index cursor:int [COUNT count:int]",
    READ,
    "Read the next rows of an aggregation, or close its cursor.",
)
def cursor_command(
    session: Session, action: bytes, name: bytes, word: bytes, words: list[bytes]
) -> Reply:
    index = find_index(session, name, no_such_index(name))
    number = to_int(word, "Bad cursor ID")
    cursors = session.instance.service(Cursors)
    cursor = cursors.find(session, index, number)
    if action.upper() == b"GC":
        return cursors.collect()
    if action.upper() == b"DEL":
        if cursor is None:
            raise ReplyError("Cursor does not exist")
        cursors.close(cursor)
        return OK
    if action.upper() != b"READ":
        raise ReplyError("Unknown subcommand")
    count = 0
    if len(words) > 1:
        if words[0].upper() != b"COUNT":
            raise ReplyError(f"Unknown argument `{to_text(words[0])}`")
        count = to_int(words[1], f"Bad value for COUNT: `{to_text(words[1])}`")
    if cursor is None:
        raise ReplyError(f"Cursor not found, id: {number}")
    if count > 0:
        cursor.aggregation.request.plan.rows_per_read = count
    cursor.aggregation.resume(session)
    return cursors.read(session, cursor)
