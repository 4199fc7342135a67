"""The settings of a series, as commands give them, and making a series that has them."""

from typing import Final

from respstore.base.errors import ReplyError, to_bytes
from respstore.base.numbers import format_float, format_int, parse_float
from respstore.commands.arguments.quota import check_growth
from respstore.config.compaction import parse_compaction_policy
from respstore.core.session import Session
from respstore.keyspace.events import MODULE
from respstore.modules.timeseries.aggregators import BY_NAME, NAMES
from respstore.modules.timeseries.commands.access import Options, arity_error, refusal
from respstore.modules.timeseries.gorilla import SAMPLE_BYTES
from respstore.modules.timeseries.labels import Labels
from respstore.modules.timeseries.value import POLICIES, POLICY_NAMES, Rule, Series
from respstore.services.cluster.slots import key_slot

_LEAST_CHUNK_BYTES: Final = 48
_MOST_CHUNK_BYTES: Final = 1 << 20


def default_policy(session: Session) -> int:
    return POLICIES[to_bytes(session.instance.config.ts_duplicate_policy)]


def read_policy(options: Options, name: bytes, default: int) -> int:
    if not options.has(name):
        return default
    word = options.after(name)
    if word is None:
        raise refusal("Couldn't parse DUPLICATE_POLICY")
    if word.lower() not in POLICIES:
        raise refusal("Unknown DUPLICATE_POLICY")
    return POLICIES[word.lower()]


def series_from(session: Session, options: Options) -> Series:
    """An empty series with these options, and the `ts-` directives for the rest."""
    config = session.instance.config
    labels = _read_labels(options)
    retention_ms = _read_retention(options, config.ts_retention_policy)
    chunk_bytes = _read_chunk_size(options, config.ts_chunk_size_bytes)
    series = Series(_read_encoding(session, options) == b"COMPRESSED")
    series.set_labels(labels)
    series.retention_ms, series.chunk_bytes = retention_ms, chunk_bytes
    series.policy = read_policy(options, b"DUPLICATE_POLICY", default_policy(session))
    series.ignored_ms = config.ts_ignore_max_time_diff
    series.ignored_change = config.ts_ignore_max_val_diff
    if options.has(b"IGNORE"):
        ignored_ms = options.integer(b"IGNORE")
        ignored_change = parse_float(options.after(b"IGNORE", 2) or b"")
        if ignored_ms is None or ignored_change is None:
            raise refusal("Couldn't parse IGNORE")
        if ignored_ms < 0 or ignored_change < 0:
            raise refusal("IGNORE arguments cannot be negative")
        series.ignored_ms, series.ignored_change = ignored_ms, ignored_change
    return series


def _read_labels(options: Options) -> Labels:
    if not options.has(b"LABELS"):
        return []
    words = options.words[options.place(b"LABELS") + 1 :]
    labels = list(zip(words[::2], words[1::2], strict=False))
    for name, value in labels:
        # A filter could not name such a value.
        if not name or not value or value.translate(None, b"(),") != value:
            raise refusal("Couldn't parse LABELS")
    return labels


def _read_retention(options: Options, default: int) -> int:
    retention_ms = options.integer(b"RETENTION") if options.has(b"RETENTION") else default
    if retention_ms is None:
        raise refusal("Couldn't parse RETENTION")
    if retention_ms < 0:
        raise ReplyError("TSDB: Couldn't parse RETENTION")
    return retention_ms


def _read_chunk_size(options: Options, default: int) -> int:
    size = options.integer(b"CHUNK_SIZE") if options.has(b"CHUNK_SIZE") else default
    if size is None:
        raise refusal("Couldn't parse CHUNK_SIZE")
    if size % 8 or not _LEAST_CHUNK_BYTES <= size <= _MOST_CHUNK_BYTES:
        limits = f"[{_LEAST_CHUNK_BYTES} .. {_MOST_CHUNK_BYTES}]"
        raise refusal(f"CHUNK_SIZE value must be a multiple of 8 in the range {limits}")
    return size


def _read_encoding(session: Session, options: Options) -> bytes:
    names = (b"COMPRESSED", b"UNCOMPRESSED")
    if options.has(b"ENCODING"):
        word = options.after(b"ENCODING")
        if word is None:
            raise arity_error(session)
        if word.upper() not in names:
            raise refusal("unknown ENCODING parameter")
        return word.upper()
    for name in reversed(names):
        if options.has(name):
            return name
    return to_bytes(session.instance.config.ts_encoding).upper()


def create(session: Session, key: bytes, series: Series) -> None:
    """The effect spells out each setting, as a replica or a later start may have other defaults."""
    session.db.add(key, series)
    if session.is_journalled():
        encoding = b"COMPRESSED" if series.samples.is_compressed() else b"UNCOMPRESSED"
        effect = [b"TS.CREATE", key, b"RETENTION", format_int(series.retention_ms)]
        effect += [b"ENCODING", encoding, b"CHUNK_SIZE", format_int(series.chunk_bytes)]
        effect += [b"DUPLICATE_POLICY", POLICY_NAMES[series.policy]]
        effect += [b"IGNORE", format_int(series.ignored_ms), format_float(series.ignored_change)]
        session.record([*effect, b"LABELS", *[word for label in series.labels for word in label]])


def create_for_sample(session: Session, key: bytes, options: Options) -> Series:
    """For a write to an absent key. Only such a series gets the rules of `ts-compaction-policy`."""
    db = session.db
    config = session.instance.config
    series = series_from(session, options)
    check_growth(db, series, SAMPLE_BYTES)
    create(session, key, series)
    for aggregator, duration, retention_ms, alignment in parse_compaction_policy(
        config.ts_compaction_policy
    ):
        kind = BY_NAME[to_bytes(aggregator)]
        name, bucket = NAMES[kind].upper(), format_int(duration)
        filled_key = b"_".join([key, name, bucket] + [format_int(alignment)] * (alignment > 0))
        is_elsewhere = config.cluster_enabled and key_slot(filled_key) != key_slot(key)
        if is_elsewhere or db.write(filled_key) is not None:
            continue
        filled = series_from(session, Options([]))
        filled.retention_ms, filled.ignored_ms, filled.ignored_change = retention_ms, 0, 0.0
        filled.set_labels([*series.labels, (b"aggregation", name), (b"time_bucket", bucket)])
        create(session, filled_key, filled)
        link(series, filled, Rule(kind, duration, alignment))
        db.changed(filled_key, MODULE, b"")
        rule = [b"AGGREGATION", name, bucket, format_int(alignment)]
        session.record([b"TS.CREATERULE", key, filled_key, *rule])
    return series


def link(source: Series, destination: Series, rule: Rule) -> None:
    source.rules[destination.key] = rule
    destination.source = source.key
