"""The commands that tell what indexes there are and what they hold."""

import math
from typing import Final

from respstore.base.errors import ReplyError, to_text
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import NEEDS_ALL_KEYS, READ
from respstore.modules.search import SINCE
from respstore.modules.search.indexing.catalog import (
    Catalog,
    find_index,
    known_index,
    no_such_index,
)
from respstore.modules.search.indexing.index import Failures, Index
from respstore.modules.search.indexing.schema import (
    GEOSHAPE,
    SVS,
    TAG,
    TEXT,
    Definition,
    Field,
    VectorOptions,
)
from respstore.modules.search.indexing.text_writer import POSTING_BYTES
from respstore.resp.replies import Reply, SetReply, Status, labelled

family: Final = Family("search", since=SINCE)

_MB: Final = 1 << 20
# These describe parts of Redis's index that have no counterpart here, and are always 0.
_ABSENT_SIZES: Final = ("sortable_values_size_mb", "key_table_size_mb")
_COLLECTOR_FIGURES: Final = (
    "bytes_collected total_ms_run total_cycles average_cycle_time_ms last_run_time_ms "
    "gc_numeric_trees_missed gc_blocks_denied".split()
)


def _simple(text: bytes | str) -> Reply:
    """A simple string, unless the text has a line break, which that cannot carry."""
    text = to_text(text) if isinstance(text, bytes) else text
    return text if "\r" in text or "\n" in text else Status(text)


@family.command("FT._LIST", READ, "List the indexes.", categories="admin -read")
def list_indexes(session: Session) -> Reply:
    session.instance.keyspace.durability.saw_everything()
    return SetReply([_simple(name) for name in session.instance.service(Catalog).indexes])


@family.command(
    "FT.TAGVALS index field",
    READ | NEEDS_ALL_KEYS,
    "List the tags of a TAG field.",
    categories="dangerous",
)
def tag_values(session: Session, name: bytes, field_name: bytes) -> Reply:
    index = find_index(session, name, no_such_index(name))
    if field_name not in index.definition.by_name:
        raise ReplyError("No such field")
    if field_name not in index.tags:
        raise ReplyError("Not a tag field")
    return SetReply(index.tags[field_name].words.all())


@family.command(
    "FT.ALIASLIST index", READ, "List an index's aliases.", since="8.10-full", categories="-read"
)
def list_aliases(session: Session, name: bytes) -> Reply:
    catalog = session.instance.service(Catalog)
    if name not in catalog.indexes:
        raise ReplyError(f"SEARCH_INDEX_NOT_FOUND Index not found: {to_text(name)}")
    index = known_index(session, name)
    return SetReply([alias for alias, target in catalog.aliases.items() if target is index])


@family.command("FT.SYNDUMP index", READ, "List each synonym with its groups.", categories="-read")
def dump_synonyms(session: Session, name: bytes) -> Reply:
    return {word: groups.copy() for word, groups in known_index(session, name).synonyms.items()}


@family.command("FT.INFO index", READ, "Describe an index.", categories="-read")
def info(session: Session, name: bytes) -> Reply:
    index = known_index(session, name)
    definition = index.definition
    catalog = session.instance.service(Catalog)
    scan = catalog.scans.get(index)
    cursors = sum([each.cursor_count for each in catalog.indexes.values()])
    entries: dict[str, Reply] = {
        "index_name": _simple(definition.name),
        "index_options": _options(definition),
        "index_definition": labelled(_rule(definition)),
        "attributes": [_attribute(field, session.resp3) for field in definition.fields],
        **_sizes(index),
        "hash_indexing_failures": index.failures.count,
        "total_indexing_time": 0.0,
        "indexing": int(scan is not None),
        "percent_indexed": min(scan.seen_keys / (len(index.db.data) + 1), 0.99) if scan else 1.0,
        "number_of_uses": index.uses,
        "cleaning": 0,
        "gc_stats": labelled(dict.fromkeys(_COLLECTOR_FIGURES, 0.0)),
        "cursor_stats": labelled(
            {
                "global_idle": cursors,
                "global_total": cursors,
                "index_capacity": session.instance.config.search_index_cursor_limit,
                "index_total": index.cursor_count,
            }
        ),
    }
    if definition.stop_words is not None:
        entries["stopwords_list"] = sorted(definition.stop_words)
    dialects = {f"dialect_{each}": int(index.dialect_uses[each] > 0) for each in (1, 2, 3, 4)}
    entries["dialect_stats"] = labelled({**dialects})
    status = Status("OOM failure" if catalog.is_resting(index) else "OK")
    entries["Index Errors"] = labelled(
        _errors(index.failures) | {"background indexing status": status}
    )
    entries["field statistics"] = [_statistics(index, field) for field in definition.fields]
    return labelled(entries)


def _set_flags(flags: dict[str, bool]) -> list[Reply]:
    return [Status(name) for name, is_set in flags.items() if is_set]


def _options(definition: Definition) -> Reply:
    return _set_flags(
        {
            "NOFREQS": not definition.keeps_frequencies,
            "NOFIELDS": not definition.keeps_fields,
            "NOOFFSETS": not definition.keeps_positions,
            "NOHL": not definition.highlights,
            "MAXTEXTFIELDS": definition.is_wide,
        }
    )


def _rule(definition: Definition) -> dict[str, Reply]:
    entries: dict[str, Reply] = {
        "key_type": b"JSON" if definition.on_json else b"HASH",
        "prefixes": [_simple(prefix) for prefix in definition.prefixes],
        "filter": definition.filter,
        "default_language": None if definition.language == "english" else definition.language,
        "language_field": definition.language_field,
        "default_score": definition.score or None,
        "score_field": definition.score_field,
        "payload_field": definition.payload_field,
        "indexes_all": "true" if definition.indexes_all else "false",
    }
    return {
        name: _simple(value) if isinstance(value, (bytes, str)) else value
        for name, value in entries.items()
        if value is not None
    }


def _names(field: Field) -> dict[str, Reply]:
    return {"identifier": _simple(field.identifier), "attribute": _simple(field.name)}


def _attribute(field: Field, resp3: bool) -> Reply:
    entries = _names(field) | {"type": Status(field.kind)}
    if field.kind == TEXT:
        entries["WEIGHT"] = field.weight
    elif field.kind == TAG:
        entries["SEPARATOR"] = _simple(field.separator)
    elif field.kind == GEOSHAPE:
        entries["coord_system"] = Status("FLAT" if field.is_flat else "SPHERICAL")
    elif field.vector is not None:
        entries |= _vector_options(field.vector)
    flags = _set_flags(
        {
            "CASESENSITIVE": field.case_sensitive,
            "SORTABLE": field.sortable,
            "UNF": not field.normalizes,
            "NOSTEM": not field.stems,
            "NOINDEX": not field.indexed,
            "WITHSUFFIXTRIE": field.has_suffix_trie,
            "INDEXEMPTY": field.indexes_empty,
            "INDEXMISSING": field.indexes_missing,
        }
    )
    return labelled(entries | {"flags": flags}) if resp3 else labelled(entries).flat + flags


def _vector_options(options: VectorOptions) -> dict[str, Reply]:
    tuning = options.tuning
    entries: dict[str, Reply] = {
        "algorithm": Status(options.algorithm),
        "data_type": Status(options.element_type),
        "dim": options.dimensions,
        "distance_metric": Status(options.metric),
    }
    if options.algorithm == "HNSW":
        entries |= {"M": tuning["M"], "ef_construction": tuning["EF_CONSTRUCTION"]}
    elif options.algorithm == SVS:
        compression = str(tuning["COMPRESSION"])
        entries["graph_max_degree"] = tuning["GRAPH_MAX_DEGREE"]
        entries["construction_window_size"] = tuning["CONSTRUCTION_WINDOW_SIZE"]
        entries["compression"] = Status(compression)
        if compression != "NO_COMPRESSION":
            entries["training_threshold"] = tuning["TRAINING_THRESHOLD"]
        if compression.startswith("LeanVec"):
            entries["reduced_dim"] = tuning["REDUCE"]
    return entries


def _ratio(total: int, count: int) -> float:
    return total / count if count else math.nan


def _sizes(index: Index) -> dict[str, Reply]:
    records = index.record_count
    inverted = records * POSTING_BYTES
    vectors = sum([each.count * each.row_bytes() for each in index.vectors.values()])
    shapes = sum([each.memory_bytes for each in index.shapes.values()])
    tags = sum([each.memory_bytes for each in index.tags.values()])
    rest = index.memory_bytes() - inverted - vectors - shapes - tags - index.terms.memory_bytes
    return {
        "num_docs": len(index.documents),
        "max_doc_id": index.last_id,
        "num_terms": index.terms.size(),
        "num_records": records,
        "inverted_sz_mb": inverted / _MB,
        "vector_index_sz_mb": vectors / _MB,
        "total_inverted_index_blocks": 0,
        "offset_vectors_sz_mb": 0.0,
        "doc_table_size_mb": rest / _MB,
        **dict.fromkeys(_ABSENT_SIZES, 0.0),
        "tag_overhead_sz_mb": tags / _MB,
        "text_overhead_sz_mb": index.terms.memory_bytes / _MB,
        "total_index_memory_sz_mb": index.memory_bytes() / _MB,
        "geoshapes_sz_mb": shapes / _MB,
        "records_per_doc_avg": _ratio(records, len(index.documents)),
        "bytes_per_record_avg": _ratio(inverted, records),
        "offsets_per_term_avg": _ratio(0, records),
        "offset_bits_per_record_avg": math.nan,
    }


def _errors(failures: Failures) -> dict[str, Reply]:
    return {
        "indexing failures": failures.count,
        "last indexing error": _simple(failures.last_error),
        "last indexing error key": failures.last_key,
    }


def _statistics(index: Index, field: Field) -> Reply:
    entries = _names(field) | {"Index Errors": labelled(_errors(index.field_failures[field.name]))}
    vectors = index.vectors.get(field.name)
    if vectors is not None:
        entries |= {"memory": vectors.count * vectors.row_bytes(), "marked_deleted": 0}
    return labelled(entries)
