"""Spell checking, and the dictionaries that add words to it or excuse them."""

from typing import Final

from respstore.base.errors import ReplyError, to_text
from respstore.base.numbers import parse_int
from respstore.commands.arguments.options import OptionCursor
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import GROWS, NEEDS_ALL_KEYS, READ, WRITE
from respstore.modules.search import SINCE
from respstore.modules.search.indexing.catalog import Catalog, find_index, name_bytes, no_such_index
from respstore.modules.search.indexing.index import Index
from respstore.modules.search.indexing.words import OrderedWords
from respstore.modules.search.query.binding import is_in_fields
from respstore.modules.search.query.execution import Query
from respstore.modules.search.query.limits import QueryTimer
from respstore.modules.search.query.options import QueryOptions
from respstore.modules.search.query.patterns import resembling
from respstore.modules.search.suggestions.value import folded
from respstore.resp.replies import MapReply, Reply, SetReply, Status

spelling: Final = Family("search", since=SINCE)

_FARTHEST: Final = 4
_LONGEST_WORD: Final = 255


def _memory_bytes(words: set[bytes]) -> int:
    return sum([name_bytes(word) for word in words])


@spelling.command("FT.DICTADD dictionary word...", WRITE | GROWS, "Add words to a dictionary.")
def add_words(session: Session, name: bytes, words: list[bytes]) -> int:
    catalog = session.instance.service(Catalog)
    known = catalog.dictionaries.get(name, set())
    # The module passes over a word that is empty or too long.
    added = {word for word in words if 0 < len(to_text(word)) <= _LONGEST_WORD} - known
    if added:
        catalog.dictionaries.setdefault(name, known).update(added)
        catalog.dictionaries_changed(_memory_bytes(added))
        catalog.record([b"FT.DICTADD", name, *words])
    return len(added)


@spelling.command("FT.DICTDEL dictionary word...", WRITE, "Delete words from a dictionary.")
def delete_words(session: Session, name: bytes, words: list[bytes]) -> int:
    catalog = session.instance.service(Catalog)
    known = catalog.dictionaries.get(name, set())
    deleted = known.intersection(words)
    if deleted:
        known -= deleted
        if not known:
            del catalog.dictionaries[name]
        catalog.dictionaries_changed(-_memory_bytes(deleted))
        catalog.record([b"FT.DICTDEL", name, *words])
    return len(deleted)


@spelling.command("FT.DICTDUMP dictionary", READ, "List the words of a dictionary.")
def list_words(session: Session, name: bytes) -> Reply:
    return SetReply(sorted(session.instance.service(Catalog).dictionaries.get(name, set())))


@spelling.command(
    "FT.SPELLCHECK index query [DISTANCE distance:int] [TERMS (INCLUDE|EXCLUDE) dictionary]... "
    "[DIALECT dialect:int]",
    READ | NEEDS_ALL_KEYS,
    "Suggest corrections for the words of a query that the index does not have.",
)
def check_spelling(session: Session, name: bytes, text: bytes, arguments: list[bytes]) -> Reply:
    index = find_index(session, name, no_such_index(name))
    options = QueryOptions(session.instance.config)
    options.verbatim, options.drops_stop_words = True, False
    distance = 1
    dictionaries: dict[bytes, list[set[bytes]]] = {b"INCLUDE": [], b"EXCLUDE": []}
    words = OptionCursor(arguments, 0, "DISTANCE arg is given but no DISTANCE comes after")
    while words.more():
        if words.accept(b"DISTANCE"):
            distance = parse_int(words.word()) or 0
            if not 1 <= distance <= _FARTHEST:
                wanted = f"distance must be a natural number between 1 to {_FARTHEST}"
                raise ReplyError(f"bad distance given, {wanted}")
        elif words.accept(b"TERMS"):
            _read_dictionary(session, words, dictionaries)
        elif words.peek() == b"FULLSCOREINFO":
            raise ReplyError("FULLSCOREINFO, which joins a cluster's results, is unsupported")
        elif not options.read_common(words):
            # The module passes over what it does not know, and clients rely on that.
            words.word()
    query = Query(session, index, text, options)
    included = _by_lower_case(dictionaries[b"INCLUDE"], query.timer)
    excluded = _by_lower_case(dictionaries[b"EXCLUDE"], query.timer)
    vocabulary = OrderedWords()
    for word in included:
        query.timer.spend(1)
        vocabulary.add(word)
    found: list[Reply] = []
    for term, fields in query.words():
        if index.terms.hits(term) or term in excluded:
            continue
        candidates = set(resembling(index.terms.words, term, distance, query.timer))
        for word in resembling(vocabulary, term, distance, query.timer) if included else []:
            candidates.update(included[word])
        scored = _scored(index, sorted(candidates), fields, query.timer)
        if session.reads_resp3():
            found += [term, [{word: score} for score, word in scored]]
        else:
            found.append([Status("TERM"), term, [[score, word] for score, word in scored]])
    return {Status("results"): MapReply(found)} if session.reads_resp3() else found


def _read_dictionary(
    session: Session, words: OptionCursor, dictionaries: dict[bytes, list[set[bytes]]]
) -> None:
    if not words.more(2):
        raise ReplyError("TERM arg is given but no TERM params comes after")
    use, name = words.keyword(), words.word()
    if use not in dictionaries:
        raise ReplyError("bad format, exlude/include operation was not given")
    dictionary = session.instance.service(Catalog).dictionaries.get(name)
    if dictionary is None:
        raise ReplyError(f"Dict does not exist: {to_text(name)}")
    dictionaries[use].append(dictionary)


def _by_lower_case(dictionaries: list[set[bytes]], timer: QueryTimer) -> dict[bytes, list[bytes]]:
    """A dictionary keeps the case of its words, and a query's words are in lower case."""
    spellings: dict[bytes, list[bytes]] = {}
    for dictionary in dictionaries:
        for word in dictionary:
            timer.spend(1)
            spellings.setdefault(folded(word), []).append(word)
    return spellings


def _scored(
    index: Index, words: list[bytes], fields: int, timer: QueryTimer
) -> list[tuple[float, bytes]]:
    """A score is the share of documents with the word. One only in other fields is left out."""
    scored: list[tuple[float, bytes]] = []
    for word in words:
        hits = index.terms.hits(word)
        timer.spend(1 + len(hits) // 16)
        if not hits or is_in_fields(hits, fields):
            scored.append((len(hits) / max(len(index.documents), 1), word))
    return sorted(scored, key=lambda pair: -pair[0])
