"""TS.INFO.

It counts chunks as RedisTimeSeries would have filled them, had the samples come in order of time.
Our own blocks do not follow CHUNK_SIZE, which could otherwise make one write or read very slow.
"""

import struct
from typing import Final

from respstore.base.float32 import single
from respstore.core.session import Session
from respstore.core.spec.flags import READ
from respstore.modules.timeseries.aggregators import NAMES
from respstore.modules.timeseries.commands.access import IN_FAST, arity_error, existing, family
from respstore.modules.timeseries.commands.replies import labels_reply
from respstore.modules.timeseries.compaction import destination_of, source_of
from respstore.modules.timeseries.gorilla import SAMPLE_BYTES, Encoder
from respstore.modules.timeseries.samples import BLOCK_SAMPLES
from respstore.modules.timeseries.value import POLICY_NAMES, Series
from respstore.resp.replies import Reply, Status, labelled

series_info: Final = family()


def _chunks(series: Series) -> list[list[int]]:
    """The first time, the last time and the number of samples of each chunk."""
    chunks: list[list[int]] = []
    encoder = Encoder(0, 0)
    for block in series.samples.blocks:
        for stamp, word in struct.iter_unpack("<qq", block.plain()):
            if not chunks:
                fits = False
            elif series.samples.is_compressed():
                encoder.add(stamp, word)
                fits = encoder.bit_count <= 8 * series.chunk_bytes
            else:
                fits = chunks[-1][2] < series.chunk_bytes // SAMPLE_BYTES
            if fits:
                chunks[-1][1:] = stamp, chunks[-1][2] + 1
            else:
                chunks.append([stamp, stamp, 1])
                encoder = Encoder(stamp, word)
    return chunks or [[-1, -1, 0]]


def _chunk_count(series: Series) -> int:
    """Exact unless that would mean compressing a long series again."""
    samples = series.samples
    if not samples.is_compressed():
        return max(-(-samples.count // max(series.chunk_bytes // SAMPLE_BYTES, 1)), 1)
    if samples.count <= BLOCK_SAMPLES:
        return len(_chunks(series))
    last = samples.blocks[-1]
    size = samples.data_bytes - len(last.data) + len(last.compressed().data)
    return -(-size // series.chunk_bytes)


def _rules(session: Session, series: Series) -> Reply:
    rules: dict[bytes, list[Reply]] = {
        key: [rule.duration, Status(NAMES[rule.aggregator.kind].decode().upper()), rule.alignment]
        for key, rule in series.rules.items()
        if destination_of(session.db, series, key) is not None
    }
    return rules if session.reads_resp3() else [[key, *rule] for key, rule in rules.items()]


def _chunk_facts(first: int, last: int, count: int, size: int) -> Reply:
    return labelled(
        {
            "startTimestamp": first,
            "endTimestamp": last,
            "samples": count,
            "size": size,
            "bytesPerSample": single(size / count) if count else 0.0,
        }
    )


@series_info.command(
    "TS.INFO key:read [DEBUG]", READ, "Describe a time series.", categories=IN_FAST
)
def info(session: Session, key: bytes, words: list[bytes]) -> Reply:
    if len(words) > 1:
        raise arity_error(session)
    series = existing(session.db.read(key))
    samples = series.samples
    count = series.size()
    chunks = _chunks(series) if words and words[0].upper() == b"DEBUG" else []
    facts: dict[str, Reply] = {
        "totalSamples": count,
        "memoryUsage": series.memory_bytes(),
        "firstTimestamp": samples.stamp_at(samples.count - count) if count else 0,
        "lastTimestamp": samples.last_stamp,
        "retentionTime": series.retention_ms,
        "chunkCount": len(chunks) or _chunk_count(series),
        "chunkSize": series.chunk_bytes,
        "chunkType": Status("compressed" if samples.is_compressed() else "uncompressed"),
        "duplicatePolicy": Status(POLICY_NAMES[series.policy].decode()) if series.policy else None,
        "labels": labels_reply(series.labels),
        "sourceKey": None if source_of(session.db, series) is None else series.source,
        "rules": _rules(session, series),
        "ignoreMaxTimeDiff": series.ignored_ms,
        "ignoreMaxValDiff": series.ignored_change,
    }
    if chunks:
        facts["keySelfName"] = key
        facts["Chunks"] = [
            _chunk_facts(first, last, size, series.chunk_bytes) for first, last, size in chunks
        ]
    return labelled(facts)
