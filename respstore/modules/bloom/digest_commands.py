"""Commands on t-digests."""

import math
from typing import Final

from respstore.base.errors import WRONG_TYPE, ReplyError, wrong_arity
from respstore.base.numbers import INT64_MAX, to_float
from respstore.commands.arguments.quota import check_replacement
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import GROWS, READ, WRITE
from respstore.modules.bloom import SINCE, estimates, handling
from respstore.modules.bloom.digest import Digest, capacity_for
from respstore.modules.bloom.handling import IN_FAST, NOT_IN_FAST
from respstore.modules.bloom.limits import MOST_COMPRESSION
from respstore.resp.replies import OK, Reply, labelled

digests: Final = Family("tdigest", "tdigest", since=SINCE)

_DEFAULT_COMPRESSION: Final = 100
# What RedisBloom spends beside the centroids, which TDIGEST.INFO counts in the memory.
_DIGEST_BYTES: Final = 80
_ERROR: Final = "ERR T-Digest: "
_OVERFLOW: Final = _ERROR + "overflow detected"
_WRONG_KEYWORD: Final = _ERROR + "wrong keyword"
_CUTS: Final = _ERROR + "low_cut_percentile "
_RANK_WHEN_EMPTY: Final = -2


def _existing(found: object) -> Digest:
    if isinstance(found, Digest):
        return found
    raise handling.mismatch(found, _ERROR + "key does not exist")


def _to_positive(word: bytes, name: str) -> int:
    unreadable = f"{_ERROR}error parsing {name}"
    too_low = f"{_ERROR}{name} needs to be a positive integer"
    return handling.to_bounded(word, 1, INT64_MAX, unreadable, too_low)


def _new_digest(compression: int, refusal: str) -> Digest:
    if compression > MOST_COMPRESSION:
        raise ReplyError(_ERROR + refusal)
    return Digest(compression)


def _store(session: Session, key: bytes, value: Digest, found: object) -> Reply:
    check_replacement(session.db, key, value)
    if found is None:
        session.db.add(key, value)
    else:
        session.db.replace(key, value)
    handling.changed(session.db, key)
    return OK


@digests.command(
    "TDIGEST.CREATE key:insert [COMPRESSION compression:int]",
    WRITE | GROWS,
    "Create a t-digest.",
    categories=IN_FAST,
)
def create(session: Session, key: bytes, words: list[bytes]) -> Reply:
    if len(words) not in (0, 2):
        raise wrong_arity("tdigest.create")
    found = session.db.write(key)
    if found is not None:
        raise ReplyError(_ERROR + "key already exists" if isinstance(found, Digest) else WRONG_TYPE)
    if words and handling.position_of(b"COMPRESSION", words) < 0:
        raise ReplyError(_WRONG_KEYWORD)
    compression = _to_positive(words[1], "compression parameter") if words else _DEFAULT_COMPRESSION
    return _store(session, key, _new_digest(compression, "allocation failed"), None)


@digests.command("TDIGEST.RESET key:edit", WRITE | GROWS, "Empty a t-digest.", categories=IN_FAST)
def reset(session: Session, key: bytes) -> Reply:
    value = _existing(session.db.write(key))
    return _store(session, key, Digest(value.compression), value)


@digests.command(
    "TDIGEST.ADD key:insert value:float...",
    WRITE | GROWS,
    "Add numbers to a t-digest.",
    categories=NOT_IN_FAST,
)
def add(session: Session, key: bytes, words: list[bytes]) -> Reply:
    value = _existing(session.db.write(key))
    numbers: list[float] = []
    for word in words:
        number = to_float(word, "ERR T-Digest: error parsing val parameter")
        if math.isinf(number):
            raise ReplyError(_ERROR + "val parameter needs to be a finite number")
        numbers.append(number)
    # Where the numbers may not all fit they go to a copy, so that a refusal changes nothing.
    fits = value.size() + len(numbers) <= len(value.means)
    target = value if fits else value.copy()
    if value.weight + len(numbers) > INT64_MAX or not all(target.add(each, 1) for each in numbers):
        raise ReplyError(_OVERFLOW)
    if not fits:
        session.db.replace(key, target)
    handling.changed(session.db, key)
    return OK


@digests.command(
    "TDIGEST.MERGE key:update numkeys:int key:read... [COMPRESSION compression:int] [OVERRIDE]",
    WRITE | GROWS,
    "Merge t-digests into one, which is created if need be.",
    categories=NOT_IN_FAST,
)
def merge(session: Session, key: bytes, numkeys: bytes, words: list[bytes]) -> Reply:
    found = session.db.write(key)
    present = None if found is None else _existing(found)
    count = _to_positive(numkeys, "numkeys")
    options = words[count:]
    position = handling.position_of(b"COMPRESSION", options)
    if count > len(words) or 0 <= position == len(options) - 1:
        raise wrong_arity("tdigest.merge")
    compression = (
        0 if position < 0 else _to_positive(options[position + 1], "compression parameter")
    )
    overrides = handling.position_of(b"OVERRIDE", options) >= 0
    if options and not compression and not overrides:
        raise ReplyError(_WRONG_KEYWORD)
    sources = [_existing(session.db.read(source)) for source in words[:count]]
    if present is not None and not overrides:
        sources.insert(0, present)
        compression = compression or present.compression
    compression = compression or max([source.compression for source in sources])
    value = _new_digest(compression, "allocation of destination digest failed")
    if not all(value.absorb(source) for source in sources):
        raise ReplyError(_OVERFLOW)
    return _store(session, key, value, found)


@digests.command("TDIGEST.MIN key:read", READ, "Get a t-digest's least number.", categories=IN_FAST)
def least(session: Session, key: bytes) -> float:
    value = _existing(session.db.read(key))
    return value.least if value.weight else math.nan


@digests.command(
    "TDIGEST.MAX key:read", READ, "Get a t-digest's greatest number.", categories=IN_FAST
)
def greatest(session: Session, key: bytes) -> float:
    value = _existing(session.db.read(key))
    return value.greatest if value.weight else math.nan


@digests.command(
    "TDIGEST.QUANTILE key:read quantile:float...",
    READ,
    "Estimate the numbers that given fractions of a t-digest lie below.",
    categories=IN_FAST,
)
def quantile(session: Session, key: bytes, words: list[bytes]) -> Reply:
    value = _existing(session.db.read(key))
    fractions: list[float] = []
    for word in words:
        fraction = to_float(word, "ERR T-Digest: error parsing quantile")
        if not 0.0 <= fraction <= 1.0:
            raise ReplyError(_ERROR + "quantile should be in [0,1]")
        fractions.append(fraction)
    return [estimates.number_at(value, each) for each in fractions]


@digests.command(
    "TDIGEST.CDF key:read value:float...",
    READ,
    "Estimate the fractions of a t-digest that lie below given numbers.",
    categories=IN_FAST,
)
def cumulative(session: Session, key: bytes, words: list[bytes]) -> Reply:
    value = _existing(session.db.read(key))
    numbers = [to_float(word, "ERR T-Digest: error parsing cdf") for word in words]
    return [estimates.fraction_below(value, number) for number in numbers]


@digests.command(
    "TDIGEST.TRIMMED_MEAN key:read low_cut_quantile:float high_cut_quantile:float",
    READ,
    "Estimate the mean of a t-digest's numbers between two quantiles.",
    categories=NOT_IN_FAST,
)
def trimmed_mean(session: Session, key: bytes, low_cut: bytes, high_cut: bytes) -> float:
    value = _existing(session.db.read(key))
    low = to_float(low_cut, _ERROR + "error parsing low_cut_percentile")
    high = to_float(high_cut, _ERROR + "error parsing high_cut_percentile")
    if not (0.0 <= low <= 1.0 and 0.0 <= high <= 1.0):
        raise ReplyError(_CUTS + "and high_cut_percentile should be in [0,1]")
    if low >= high:
        raise ReplyError(_CUTS + "should be lower than high_cut_percentile")
    return estimates.trimmed_mean(value, low, high)


def _rank_of(value: Digest, number: float, from_top: bool) -> int:
    if not value.weight:
        return _RANK_WHEN_EMPTY
    if not value.least <= number <= value.greatest:
        return value.weight if (number < value.least) == from_top else -1
    below = estimates.fraction_below(value, number) * float(value.weight)
    if not math.isfinite(below):
        return 0
    whole = int(below)
    # A half is rounded toward the end that ranks are counted from.
    if from_top:
        return max(0, value.weight - whole - (1 if below - whole >= 0.5 else 0))
    return min(value.weight, whole + (1 if below - whole > 0.5 else 0))


def _ranks(session: Session, key: bytes, words: list[bytes], from_top: bool) -> Reply:
    value = _existing(session.db.read(key))
    numbers = [to_float(word, "ERR T-Digest: error parsing value") for word in words]
    return [_rank_of(value, number, from_top) for number in numbers]


@digests.command(
    "TDIGEST.RANK key:read value:float...",
    READ,
    "Estimate how many of a t-digest's numbers lie below each given one.",
    categories=IN_FAST,
)
def rank(session: Session, key: bytes, words: list[bytes]) -> Reply:
    return _ranks(session, key, words, False)


@digests.command(
    "TDIGEST.REVRANK key:read value:float...",
    READ,
    "Estimate how many of a t-digest's numbers lie above each given one.",
    categories=IN_FAST,
)
def reverse_rank(session: Session, key: bytes, words: list[bytes]) -> Reply:
    return _ranks(session, key, words, True)


def _number_with_rank(value: Digest, place: int, from_top: bool) -> float:
    if not value.weight:
        return math.nan
    if place == 0:
        return value.greatest if from_top else value.least
    if place >= value.weight:
        return -math.inf if from_top else math.inf
    below = value.weight - place - 1 if from_top else place
    return estimates.number_at(value, float(below) / float(value.weight))


def _numbers(session: Session, key: bytes, words: list[bytes], from_top: bool) -> Reply:
    value = _existing(session.db.read(key))
    unreadable, negative = _ERROR + "error parsing rank", _ERROR + "rank needs to be non negative"
    places = [handling.to_bounded(word, 0, INT64_MAX, unreadable, negative) for word in words]
    return [_number_with_rank(value, place, from_top) for place in places]


@digests.command(
    "TDIGEST.BYRANK key:read rank:int...",
    READ,
    "Estimate a t-digest's numbers at given ranks, counted from the least.",
    categories=IN_FAST,
)
def by_rank(session: Session, key: bytes, words: list[bytes]) -> Reply:
    return _numbers(session, key, words, False)


@digests.command(
    "TDIGEST.BYREVRANK key:read reverse_rank:int...",
    READ,
    "Estimate a t-digest's numbers at given ranks, counted from the greatest.",
    categories=IN_FAST,
)
def by_reverse_rank(session: Session, key: bytes, words: list[bytes]) -> Reply:
    return _numbers(session, key, words, True)


@digests.command("TDIGEST.INFO key:peek", READ, "Describe a t-digest.", categories=IN_FAST)
def info(session: Session, key: bytes) -> Reply:
    value = _existing(session.db.read(key))
    return labelled(
        {
            "Compression": value.compression,
            "Capacity": capacity_for(value.compression),
            "Merged nodes": int(value.merged),
            "Unmerged nodes": int(value.used - value.merged),
            "Merged weight": value.merged_weight,
            "Unmerged weight": value.weight - value.merged_weight,
            "Observations": value.weight,
            "Total compressions": value.compressions,
            "Memory usage": _DIGEST_BYTES + value.payload_bytes(),
        }
    )
