"""Commands that create a series, change its settings, and give it compaction rules."""

from typing import Final

from respstore.commands.arguments.quota import check_growth
from respstore.core.session import Session
from respstore.core.spec.flags import FAST, GROWS, WRITE
from respstore.keyspace.events import MODULE
from respstore.modules.timeseries.commands.access import (
    IN_FAST,
    NOT_IN_FAST,
    Options,
    arity_error,
    existing,
    family,
    refusal,
    to_stamp,
)
from respstore.modules.timeseries.commands.creation import create, link, series_from
from respstore.modules.timeseries.commands.ranges import read_aggregation
from respstore.modules.timeseries.compaction import destination_of, drop_lapsed_rules, source_of
from respstore.modules.timeseries.value import Rule, label_bytes
from respstore.resp.replies import OK, Reply

series_definitions: Final = family()

_SETTINGS: Final = (
    "[RETENTION retention:int] [CHUNK_SIZE chunk-size:int] [DUPLICATE_POLICY policy]"
    " [IGNORE time-diff:int value-diff:float] [LABELS (label label-value)...]"
)
NEW_SETTINGS: Final = f"[ENCODING encoding] {_SETTINGS}"


@series_definitions.command(
    f"TS.CREATE key:insert {NEW_SETTINGS}",
    WRITE | GROWS,
    "Create a time series.",
    categories=IN_FAST,
)
def create_series(session: Session, key: bytes, words: list[bytes]) -> Reply:
    series = series_from(session, Options(words))
    if session.db.write(key) is not None:
        raise refusal("key already exists")
    check_growth(session.db, None, series.payload_bytes())
    create(session, key, series)
    session.db.changed(key, MODULE, b"ts.create")
    return OK


@series_definitions.command(
    f"TS.ALTER key:edit {_SETTINGS}",
    WRITE | GROWS,
    "Change the settings or the labels of a time series.",
    categories=NOT_IN_FAST,
)
def alter(session: Session, key: bytes, words: list[bytes]) -> Reply:
    db = session.db
    options = Options(words)
    wanted = series_from(session, options)
    series = existing(db.write(key))
    if options.has(b"LABELS"):
        check_growth(db, series, label_bytes(wanted.labels) - label_bytes(series.labels))
        series.leave(db.data.indexes)
        series.set_labels(wanted.labels)
        series.enter(db.data.indexes, key)
    if options.has(b"RETENTION"):
        series.retention_ms = wanted.retention_ms
    if options.has(b"CHUNK_SIZE"):
        series.chunk_bytes = wanted.chunk_bytes
    if options.has(b"DUPLICATE_POLICY"):
        series.policy = wanted.policy
    if options.has(b"IGNORE"):
        series.ignored_ms, series.ignored_change = wanted.ignored_ms, wanted.ignored_change
    db.changed(key, MODULE, b"ts.alter")
    return OK


@series_definitions.command(
    "TS.CREATERULE source:edit destination:edit AGGREGATION aggregator duration:int"
    " [alignment:int]",
    WRITE | FAST,
    "Have a time series fill another with one sample for each span of time.",
    categories=NOT_IN_FAST,
)
def create_rule(
    session: Session,
    key: bytes,
    filled_key: bytes,
    word: bytes,
    name: bytes,
    span: bytes,
    rest: list[bytes],
) -> Reply:
    db = session.db
    options = Options([word, name, span, *rest])
    if len(rest) > 1 or not options.has(b"AGGREGATION"):
        raise arity_error(session)
    kinds, duration = read_aggregation(session, options)
    alignment = 0
    if rest:
        last_word = options.after(b"AGGREGATION", 3) or b""
        alignment = to_stamp(last_word, "Couldn't parse alignTimestamp")
    if len(kinds) != 1:
        raise refusal("CREATERULE requires exactly one aggregation type")
    if key == filled_key:
        raise refusal("the source key and destination key should be different")
    source = existing(db.write(key))
    if source_of(db, source) is not None:
        raise refusal("the source key already has a source rule")
    filled = existing(db.write(filled_key))
    if any(destination_of(db, filled, each) is not None for each in filled.rules):
        raise refusal("the destination key already has a dst rule")
    if source_of(db, filled) is not None:
        raise refusal("the destination key already has a src rule")
    drop_lapsed_rules(db, source)
    source.source = None
    filled.rules.clear()
    link(source, filled, Rule(kinds[0], duration, alignment))
    db.changed(key, MODULE, b"ts.createrule:src")
    db.changed(filled_key, MODULE, b"ts.createrule:dest")
    return OK


@series_definitions.command(
    "TS.DELETERULE source:edit destination:edit",
    WRITE,
    "Stop a time series from filling another.",
    categories=IN_FAST,
)
def delete_rule(session: Session, key: bytes, filled_key: bytes) -> Reply:
    db = session.db
    source = existing(db.write(key))
    if filled_key not in source.rules or destination_of(db, source, filled_key) is None:
        raise refusal("compaction rule does not exist")
    existing(db.write(filled_key)).source = None
    del source.rules[filled_key]
    db.changed(key, MODULE, b"ts.deleterule:src")
    db.changed(filled_key, MODULE, b"ts.deleterule:dest")
    return OK
