"""FT.SEARCH, and the commands that show how a query is read and run."""

from typing import Final

from respstore.base.errors import ReplyError, to_text, wrong_arity
from respstore.base.numbers import to_count
from respstore.commands.arguments.options import OptionCursor
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import NEEDS_ALL_KEYS, READ
from respstore.modules.search import SINCE
from respstore.modules.search.aggregation.aggregate import Aggregation, read_request
from respstore.modules.search.aggregation.cursors import Cursors
from respstore.modules.search.indexing.catalog import find_index, no_such_index
from respstore.modules.search.indexing.index import Index
from respstore.modules.search.query.execution import Query
from respstore.modules.search.results.profile import Profile
from respstore.modules.search.results.request import SearchRequest
from respstore.modules.search.results.search import Search
from respstore.resp.replies import Reply, Status

family: Final = Family("search", since=SINCE)


@family.command(
    "FT.SEARCH index query [option ...]",
    READ | NEEDS_ALL_KEYS,
    "Find the documents that match a query, and give a page of them.",
    arity=-1,
)
def search(session: Session, words: list[bytes]) -> Reply:
    if len(words) < 2:
        raise wrong_arity("FT.SEARCH")
    index = find_index(session, words[0])
    return Search(session, index, SearchRequest(session.instance.config, words[1:])).reply()


@family.command(
    "FT.EXPLAIN index query [option ...]", READ, "Show how a query is understood.", arity=-1
)
def explain(session: Session, words: list[bytes]) -> bytes:
    index = _index_of(session, words, 2)
    request = SearchRequest(session.instance.config, words[1:])
    return Query(session, index, request.text, request.options).explain()


@family.command(
    "FT.EXPLAINCLI index query [option ...]",
    READ,
    "Show how a query is understood, as an array of lines.",
    arity=-1,
)
def explain_in_lines(session: Session, words: list[bytes]) -> Reply:
    text = to_text(explain(session, words)).replace("\r", " ")
    return [Status(line) for line in text.split("\n")]


@family.command(
    "FT.PROFILE index (SEARCH|AGGREGATE) [LIMITED] QUERY query [option ...]",
    READ | NEEDS_ALL_KEYS,
    "Run a search or an aggregation, and show what each clause of its query costs.",
    arity=-1,
)
def profile(session: Session, words: list[bytes]) -> Reply:
    index = _index_of(session, words, 4)
    cursor = OptionCursor(words, 1)
    kind = cursor.keyword()
    if kind not in (b"SEARCH", b"AGGREGATE"):
        raise ReplyError("No `SEARCH` or `AGGREGATE` provided")
    account = Profile(session, cursor.accept(b"LIMITED"))
    if not cursor.accept(b"QUERY"):
        raise ReplyError("The QUERY keyword is expected")
    if not cursor.more():
        raise ReplyError("No query string provided")
    config = session.instance.config
    run: Search | Aggregation
    if kind == b"SEARCH":
        run = Search(session, index, SearchRequest(config, cursor.rest()))
        query = run.query
    else:
        request = read_request(session, cursor.rest())
        if request.plan.has_cursor:
            raise ReplyError("FT.PROFILE does not support cursor")
        run = Aggregation(session, index, request, session.instance.service(Cursors).room_bytes())
        query = run.run.query
    account.end_stage()
    query.matches_in_time()
    account.end_stage()
    if isinstance(run, Search):
        results = run.reply()
    else:
        results = run.reply(session, config.search_max_aggregate_results)
    account.end_stage()
    return account.reply(query, results)


@family.command(
    "_FT.DEBUG FT.SEARCH index query [option ...] TIMEOUT_AFTER_N matches:int "
    "DEBUG_PARAMS_COUNT count:int",
    READ | NEEDS_ALL_KEYS,
    "Run a search that times out after some matches, to test how a client takes that.",
    arity=-1,
)
def debug(session: Session, words: list[bytes]) -> Reply:
    keywords = [word.upper() for word in words[:1] + words[3:][-4::2] + words[-1:]]
    if len(words) < 7 or keywords != [
        b"FT.SEARCH",
        b"TIMEOUT_AFTER_N",
        b"DEBUG_PARAMS_COUNT",
        b"2",
    ]:
        raise ReplyError("_FT.DEBUG is unsupported, except for FT.SEARCH with TIMEOUT_AFTER_N")
    count = to_count(words[-3], "Invalid TIMEOUT_AFTER_N count")
    index = find_index(session, words[1])
    run = Search(session, index, SearchRequest(session.instance.config, words[2:-4]))
    matches = run.query.matches()
    if len(matches) >= count:
        run.query.timer.cut_short()
    return run.reply_with(matches[:count])


def _index_of(session: Session, words: list[bytes], least_words: int) -> Index:
    if len(words) < least_words:
        raise wrong_arity(to_text(session.request[0].upper()))
    return find_index(session, words[0], no_such_index(words[0]))
