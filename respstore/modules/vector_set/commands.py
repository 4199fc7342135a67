"""Commands on vector sets.

Redis has them from a module, which counts each command's arguments itself. So a wrong count is an
error when the command runs, not when MULTI queues it, and every handler gets all its words.
"""

from bisect import bisect_left, bisect_right
from typing import Final, final

from librt.strings import BytesWriter, write_f32_le

from respstore.base.errors import WRONG_TYPE, ReplyError
from respstore.base.float32 import single
from respstore.base.numbers import INT64_MAX, parse_float, parse_int, to_int, to_int_between
from respstore.base.releases import Since
from respstore.base.words import keyword
from respstore.commands.arguments.collections import pick_names
from respstore.commands.arguments.options import OptionCursor, expect_words
from respstore.commands.arguments.quota import check_growth
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import FAST, GROWS, READ, WRITE
from respstore.keyspace.events import MODULE
from respstore.keyspace.partition import Partition
from respstore.modules.vector_set import vectors
from respstore.modules.vector_set.filter import Filter
from respstore.modules.vector_set.types import VECTOR_SET
from respstore.modules.vector_set.value import (
    DEFAULT_LINKS,
    FEWEST_LINKS,
    MOST_LINKS,
    VectorSetValue,
)
from respstore.resp.replies import FALSE, NULL_ARRAY, TRUE, Reply, Status, labelled

family: Final = Family("vector-set", VECTOR_SET.acl_category, since="8.0")

# VSIM got WITHATTRIBS, more syntax in filters, a limit on EF, and an EPSILON in units of the score.
_LATER_SEARCH: Final = Since("8.2")

_MOST_DIMENSIONS: Final = 65_536
_MOST_PROJECTION_CELLS: Final = 1 << 22
_MOST_EFFORT: Final = 1_000_000
_DEFAULT_COUNT: Final = 10
_BAD_SEARCH: Final = "ERR syntax error in VSIM command"
_BAD_VECTOR: Final = "ERR invalid vector specification"
_QUANTIZATIONS: Final = {b"NOQUANT": vectors.FLOAT32, b"Q8": vectors.INT8, b"BIN": vectors.BINARY}
_QUANTIZATION_NAMES: Final = {
    vectors.FLOAT32: Status("f32"),
    vectors.INT8: Status("int8"),
    vectors.BINARY: Status("bin"),
}


def _as_vector_set(value: object) -> VectorSetValue | None:
    if value is None or isinstance(value, VectorSetValue):
        return value
    raise ReplyError(WRONG_TYPE)


def _changed(db: Partition, key: bytes) -> None:
    """Redis sends no keyspace event for a change to a vector set."""
    db.changed(key, MODULE, b"")


def _read_vector(words: list[bytes], start: int) -> tuple[bytes, int]:
    """The coordinates in `FP32 blob` or `VALUES n value...`, and where the next word stands."""
    if start + 2 > len(words):
        raise ReplyError(_BAD_VECTOR)
    form, given = keyword(words[start]), words[start + 1]
    if form == b"FP32" and given and len(given) % 4 == 0:
        _check_dimensions(len(given) // 4)
        return given, start + 2
    count = parse_int(given)
    if form != b"VALUES" or count is None or not 0 < count <= len(words) - start - 2:
        raise ReplyError(_BAD_VECTOR)
    _check_dimensions(count)
    coordinates = BytesWriter()
    for word in words[start + 2 : start + 2 + count]:
        coordinate = parse_float(word)
        if coordinate is None:
            raise ReplyError(_BAD_VECTOR)
        write_f32_le(coordinates, coordinate)
    return coordinates.getvalue(), start + 2 + count


def _check_dimensions(count: int) -> None:
    if count > _MOST_DIMENSIONS:
        raise ReplyError(f"ERR a vector may have at most {_MOST_DIMENSIONS} dimensions")


def _dimension_mismatch(given: int, value: VectorSetValue) -> ReplyError:
    return ReplyError(f"ERR Vector dimension mismatch - got {given} but set has {value.dimensions}")


def _projection_mismatch(given: int, value: VectorSetValue) -> ReplyError:
    return ReplyError(
        f"ERR Input dimension mismatch for projection - got {given} "
        f"but projection expects {value.input_dimensions()}"
    )


@final
class _Addition:
    """VADD's arguments."""

    def __init__(self, words: list[bytes]) -> None:
        self.reduced = 0
        if keyword(words[1]) == b"REDUCE":
            self.reduced = to_int_between(words[2], 1, INT64_MAX, _BAD_VECTOR)
        coordinates, position = _read_vector(words, 3 if self.reduced else 1)
        expect_words("VADD", words, position + 1)
        self.coordinates = coordinates
        self.element = words[position]
        self.quantization = vectors.INT8
        self.links = DEFAULT_LINKS
        self.attributes: bytes | None = None
        options = OptionCursor(words, position + 1, "ERR invalid option after element")
        while options.more():
            if options.peek() in _QUANTIZATIONS:
                self.quantization = _QUANTIZATIONS[options.keyword()]
            elif options.accept(b"SETATTR"):
                self.attributes = options.word()
            elif options.accept(b"M"):
                word = options.word()
                self.links = to_int_between(word, FEWEST_LINKS, MOST_LINKS, "ERR invalid M")
            elif options.accept(b"EF"):
                to_int_between(options.word(), 1, _MOST_EFFORT, "ERR invalid EF")
            elif not options.accept(b"CAS"):
                options.finish()

    def new_set(self) -> VectorSetValue:
        given = len(self.coordinates) // 4
        _check_dimensions(self.reduced)
        if given * self.reduced > _MOST_PROJECTION_CELLS:
            raise ReplyError(
                f"ERR REDUCE's input dimensions times its output dimensions may be at most "
                f"{_MOST_PROJECTION_CELLS}"
            )
        projection = vectors.projection_matrix(given, self.reduced) if self.reduced else b""
        return VectorSetValue(self.reduced or given, self.quantization, self.links, projection)

    def check_fits(self, value: VectorSetValue) -> None:
        given = len(self.coordinates) // 4
        if self.quantization != value.quantization:
            raise ReplyError("ERR asked quantization mismatch with existing vector set")
        if self.links != value.links:
            raise ReplyError("ERR asked M value mismatch with existing vector set")
        if self.reduced and not value.projection and given == value.dimensions:
            raise ReplyError("ERR cannot add projection to existing set without projection")
        if (self.reduced or given) != value.dimensions:
            raise _dimension_mismatch(given, value)
        if bool(self.reduced) != bool(value.projection):
            raise _dimension_mismatch(given, value)
        if self.reduced and given != value.input_dimensions():
            raise _projection_mismatch(given, value)


def _attribute_growth(value: VectorSetValue, element: bytes, text: bytes) -> int:
    return len(text) - len(value.attributes.get(element) or b"")


@family.command(
    "VADD key:update [REDUCE dimensions:int] (FP32 blob|VALUES count:int value:float...) element "
    "[CAS] [NOQUANT|Q8|BIN] [EF effort:int] [SETATTR attributes] [M links:int]",
    WRITE | GROWS,
    "Add an element to a vector set, or replace its vector.",
    arity=-1,
)
def vadd(session: Session, words: list[bytes]) -> Reply:
    expect_words("VADD", words, 4)
    key = words[0]
    addition = _Addition(words)
    present = _as_vector_set(session.db.write(key))
    if present is not None:
        addition.check_fits(present)
    value = addition.new_set() if present is None else present
    coordinates = addition.coordinates
    if value.projection:
        coordinates = vectors.project(coordinates, value.projection)
    packed = vectors.pack(coordinates, value.quantization)
    added_bytes = 0 if value.has(addition.element) else len(addition.element) + len(packed)
    if addition.attributes is not None:
        added_bytes += _attribute_growth(value, addition.element, addition.attributes)
    check_growth(session.db, value, added_bytes)
    if present is None:
        session.db.add(key, value)
    is_new = value.put(addition.element, packed)
    if addition.attributes is not None:
        value.set_attributes(addition.element, addition.attributes)
    _changed(session.db, key)
    return TRUE if is_new else FALSE


@final
class _Search:
    """VSIM's options. Those that trade accuracy for time are checked and not needed."""

    def __init__(self, words: list[bytes], is_later_release: bool) -> None:
        self.with_scores = False
        self.with_attributes = False
        self.count = _DEFAULT_COUNT
        self.farthest = 2.0
        self.condition: Filter | None = None
        options = OptionCursor(words, error=_BAD_SEARCH)
        while options.more():
            option = options.keyword()
            if option == b"WITHSCORES":
                self.with_scores = True
            elif option == b"COUNT":
                self.count = to_int_between(options.word(), 1, INT64_MAX, "ERR invalid COUNT")
            elif option in (b"EF", b"FILTER-EF"):
                most = _MOST_EFFORT if is_later_release and option == b"EF" else INT64_MAX
                to_int_between(options.word(), 1, most, f"ERR invalid {option.decode()}")
            elif option == b"EPSILON":
                # Distances run from 0 to 2, and scores from 1 to 0.
                scale = 2.0 if is_later_release else 1.0
                self.farthest = scale * (parse_float(options.word()) or 0.0)
                if self.farthest <= 0:
                    raise ReplyError("ERR invalid EPSILON")
            elif option == b"WITHATTRIBS" and is_later_release:
                self.with_attributes = True
            elif option == b"FILTER":
                self.condition = Filter(options.word(), is_later_release)
            elif option not in (b"TRUTH", b"NOTHREAD"):
                raise ReplyError(_BAD_SEARCH)


def _read_query(words: list[bytes], value: VectorSetValue) -> tuple[bytes, int]:
    """The packed vector that VSIM starts from, and where its options begin."""
    if keyword(words[1]) == b"ELE":
        packed = value.entries.get(words[2])
        if packed is None:
            raise ReplyError("ERR element not found in set")
        coordinates, position = vectors.unpack(packed, value.quantization, value.dimensions), 3
    else:
        coordinates, position = _read_vector(words, 1)
    given = len(coordinates) // 4
    if given != value.dimensions:
        if not value.projection:
            raise _dimension_mismatch(given, value)
        if given != value.input_dimensions():
            raise _projection_mismatch(given, value)
        coordinates = vectors.project(coordinates, value.projection)
    return vectors.pack(coordinates, value.quantization), position


def _score(distance: float) -> float:
    return 1.0 - distance / 2.0


@family.command(
    "VSIM key:read (ELE element|FP32 blob|VALUES count:int value:float...) [WITHSCORES] "
    "[WITHATTRIBS] [COUNT count:int] [EPSILON distance:float] [EF effort:int] [FILTER expression] "
    "[FILTER-EF effort:int] [TRUTH] [NOTHREAD]",
    READ,
    "Find the elements most similar to a vector, missing none.",
    arity=-1,
)
def vsim(session: Session, words: list[bytes]) -> Reply:
    expect_words("VSIM", words, 3)
    value = _as_vector_set(session.db.read(words[0]))
    if value is None:
        return []
    query, position = _read_query(words, value)
    search = _Search(words[position:], session.has(_LATER_SEARCH))
    # A search leaves behind what it has read of the attributes.
    session.db.reconsider(words[0])
    found = value.nearest(query, search.count, search.condition)
    farthest = single(search.farthest)
    near = [pair for pair in found if not pair[0] > farthest]
    if search.with_attributes:
        attributes = value.attributes
        if not search.with_scores:
            return {name: attributes.get(name) for _, name in near}
        if session.resp3:
            return {name: [_score(distance), attributes.get(name)] for distance, name in near}
        flat: list[Reply] = []
        for distance, name in near:
            flat += [name, _score(distance), attributes.get(name)]
        return flat
    if search.with_scores:
        return {name: _score(distance) for distance, name in near}
    return [name for _, name in near]


@family.command(
    "VLINKS key:read element [WITHSCORES]",
    READ | FAST,
    "Give an element's nearest neighbours, as the one layer of a graph.",
    arity=-1,
)
def vlinks(session: Session, words: list[bytes]) -> Reply:
    with_scores = len(words) == 3 and keyword(words[2]) == b"WITHSCORES"
    expect_words("VLINKS", words, 2, 3 if with_scores else 2)
    value = _as_vector_set(session.db.read(words[0]))
    if value is None or words[1] not in value.entries:
        return None
    session.db.reconsider(words[0])
    others, packed = value.neighbours(words[1]), value.entries[words[1]]
    if not with_scores:
        return [others]
    return [{other: _score(value.distance_to(packed, other)) for other in others}]


@family.command("VREM key:trim element", WRITE, "Remove an element from a vector set.", arity=-1)
def vrem(session: Session, words: list[bytes]) -> Reply:
    expect_words("VREM", words, 2, 2)
    key, element = words
    value = _as_vector_set(session.db.write(key))
    if value is None or not value.remove(element):
        return FALSE
    if value.size() == 0:
        session.db.remove(key)
    _changed(session.db, key)
    return TRUE


@family.command("VCARD key:peek", READ | FAST, "Count a vector set's elements.", arity=-1)
def vcard(session: Session, words: list[bytes]) -> int:
    expect_words("VCARD", words, 1, 1)
    value = _as_vector_set(session.db.read(words[0]))
    return 0 if value is None else value.size()


@family.command("VDIM key:peek", READ | FAST, "Give a vector set's dimensions.", arity=-1)
def vdim(session: Session, words: list[bytes]) -> int:
    expect_words("VDIM", words, 1, 1)
    value = _as_vector_set(session.db.read(words[0]))
    if value is None:
        raise ReplyError("ERR key does not exist")
    return value.dimensions


@family.command(
    "VISMEMBER key:peek element", READ, "Tell whether a vector set has an element.", arity=-1
)
def vismember(session: Session, words: list[bytes]) -> Reply:
    expect_words("VISMEMBER", words, 2, 2)
    value = _as_vector_set(session.db.read(words[0]))
    return TRUE if value is not None and words[1] in value.entries else FALSE


@family.command("VEMB key:read element [RAW]", READ | FAST, "Get an element's vector.", arity=-1)
def vemb(session: Session, words: list[bytes]) -> Reply:
    expect_words("VEMB", words, 2)
    if any([keyword(word) != b"RAW" for word in words[2:]]):
        raise ReplyError("ERR invalid option")
    value = _as_vector_set(session.db.read(words[0]))
    if value is None or words[1] not in value.entries:
        return None
    packed = value.entries[words[1]]
    if len(words) == 2:
        return vectors.read_floats(vectors.unpack(packed, value.quantization, value.dimensions))
    name = _QUANTIZATION_NAMES[value.quantization]
    reply: list[Reply] = [name, packed[: -vectors.TRAILER_BYTES], vectors.length_of(packed)]
    return [*reply, vectors.range_of(packed)] if value.quantization == vectors.INT8 else reply


@family.command("VGETATTR key:read element", READ | FAST, "Get an element's attributes.", arity=-1)
def vgetattr(session: Session, words: list[bytes]) -> bytes | None:
    expect_words("VGETATTR", words, 2, 2)
    value = _as_vector_set(session.db.read(words[0]))
    return None if value is None else value.attributes.get(words[1])


@family.command(
    "VSETATTR key:edit element attributes",
    WRITE | FAST,
    "Set an element's attributes, or with an empty string remove them.",
    arity=-1,
)
def vsetattr(session: Session, words: list[bytes]) -> Reply:
    expect_words("VSETATTR", words, 3, 3)
    key, element, text = words
    value = _as_vector_set(session.db.write(key))
    if value is None or element not in value.entries:
        return FALSE
    check_growth(session.db, value, _attribute_growth(value, element, text))
    value.set_attributes(element, text)
    _changed(session.db, key)
    return TRUE


@family.command("VINFO key:peek", READ | FAST, "Describe a vector set.", arity=-1)
def vinfo(session: Session, words: list[bytes]) -> Reply:
    expect_words("VINFO", words, 1, 1)
    value = _as_vector_set(session.db.read(words[0]))
    if value is None:
        return NULL_ARRAY
    fields: dict[str, Reply] = {
        "quant-type": _QUANTIZATION_NAMES[value.quantization],
        "hnsw-m": value.links,
        "vector-dim": value.dimensions,
        "projection-input-dim": value.input_dimensions(),
        "size": value.size(),
        "max-level": 0,
        "attributes-count": len(value.attributes),
        "vset-uid": value.serial_number,
        "hnsw-max-node-uid": value.vectors_stored,
    }
    return labelled(fields)


@family.command(
    "VRANDMEMBER key:read [count:int]", READ, "Pick elements of a vector set at random.", arity=-1
)
def vrandmember(session: Session, words: list[bytes]) -> Reply:
    expect_words("VRANDMEMBER", words, 1, 2)
    count = to_int(words[1], "ERR COUNT value is not an integer") if len(words) == 2 else None
    if count == 0:
        return []
    value = _as_vector_set(session.db.read(words[0]))
    random = session.db.keyspace.random
    if count is None:
        return None if value is None else value.pick(random)
    return [] if value is None else pick_names(session, value, count)


def _check_name_bound(word: bytes, which: str) -> None:
    if word not in (b"-", b"+") and (len(word) < 2 or word[:1] not in (b"[", b"(")):
        raise ReplyError(f"ERR invalid {which} range format")


@family.command(
    "VRANGE key:read start end [count:int]",
    READ,
    "List the elements of a vector set whose names are in a range.",
    since="8.4",
)
def vrange(session: Session, key: bytes, first: bytes, last: bytes, words: list[bytes]) -> Reply:
    expect_words("VRANGE", words, 0, 1)
    count = to_int(words[0], "ERR invalid COUNT value") if words else -1
    _check_name_bound(first, "start")
    _check_name_bound(last, "end")
    if first == b"+" or last == b"-":
        raise ReplyError("ERR '-' can only be used as first argument, '+' only as second")
    value = _as_vector_set(session.db.read(key))
    if value is None:
        return []
    session.db.reconsider(key)
    names = value.sorted_names()
    start = (bisect_right if first[:1] == b"(" else bisect_left)(names, first[1:])
    stop = len(names)
    if last != b"+":
        stop = (bisect_left if last[:1] == b"(" else bisect_right)(names, last[1:])
    return names[start : stop if count < 0 else min(stop, start + count)]
