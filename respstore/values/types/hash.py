"""The hash type."""

from collections.abc import Iterator
from typing import Final, final

from librt.strings import BytesWriter, write_i64_le
from mypy_extensions import i64

from respstore.base.numbers import parse_int
from respstore.base.sharded_dict import FrozenDict, ShardedDict
from respstore.base.wheel import NEVER, Timer
from respstore.config import Config
from respstore.values.codecs import codes
from respstore.values.codecs.encoding import DamagedError, Reader
from respstore.values.codecs.filling import Filling
from respstore.values.codecs.packed import read_listpack, read_ziplist, read_zipmap
from respstore.values.codecs.parts import (
    EncodedPart,
    Fields,
    Hold,
    Later,
    Part,
    Strings,
    encoded_length,
)
from respstore.values.hash import HashValue
from respstore.values.live_fields import LiveFields
from respstore.values.types.collections import (
    MOST_AT_ONCE,
    PartMaker,
    check_no_repeat,
    dict_parts,
    in_runs,
    longest,
    whole_groups,
)
from respstore.values.types.value_type import ValueType
from respstore.values.types.view import Table, View

_LATEST_FIELD_DEADLINE_MS: Final = (1 << 48) - 1
_VALKEY_NO_DEADLINE: Final = -1


def _read(reader: Reader, code: int) -> object:
    if code == codes.HASH:
        count = reader.count()
        value = _hash(reader.strings(2 * min(count, MOST_AT_ONCE)))
        if count <= MOST_AT_ONCE:
            return value
        return Filling(value, _add_fields(reader, value, count - MOST_AT_ONCE))
    if code == codes.HASH_LISTPACK:
        return _hash(read_listpack(reader.string()))
    if code == codes.HASH_ZIPLIST:
        return _hash(read_ziplist(reader.string()))
    if code == codes.HASH_ZIPMAP:
        return _hash(read_zipmap(reader.string()))
    if code >= codes.HASH_LISTPACK_WITH_TEMPLATE:
        return _read_with_template(reader, code)
    if code == codes.VALKEY_HASH_WITH_TTLS and reader.is_valkey:
        value = HashValue()
        return Filling(value, _add_valkey_fields(reader, value))
    has_earliest = code in (codes.HASH_WITH_TTLS, codes.HASH_LISTPACK_WITH_TTLS)
    earliest_ms = reader.int64() if has_earliest else 1
    if code in (codes.HASH_LISTPACK_WITH_TTLS, codes.HASH_LISTPACK_WITH_TTLS_PREVIEW):
        return _packed_hash_with_ttls(read_listpack(reader.string()))
    value = HashValue()
    return Filling(value, _add_fields_with_ttls(reader, value, earliest_ms))


def _add_fields(reader: Reader, value: HashValue, count: i64) -> Iterator[None]:
    for _ in range(count):
        field = reader.string()
        _add_field(value, field, reader.string(), 0)
        yield


def _hash(flat: list[bytes]) -> HashValue:
    whole_groups(flat, 2)
    value = HashValue()
    value.fill(flat)
    check_no_repeat(value, flat, 2, "a hash has a field twice")
    return value


def _add_fields_with_ttls(reader: Reader, value: HashValue, earliest_ms: int) -> Iterator[None]:
    for _ in range(reader.count()):
        distance = reader.number()
        field = reader.string()
        _add_field(value, field, reader.string(), earliest_ms + distance - 1 if distance else 0)
        yield


def _add_valkey_fields(reader: Reader, value: HashValue) -> Iterator[None]:
    for _ in range(reader.count()):
        field = reader.string()
        text = reader.string()
        deadline_ms = reader.int64()
        # Valkey allows later deadlines than Redis does. Redis's latest is in the year 10889.
        deadline_ms = min(deadline_ms or 1, _LATEST_FIELD_DEADLINE_MS)
        _add_field(value, field, text, 0 if deadline_ms == _VALKEY_NO_DEADLINE else deadline_ms)
        yield


def _read_with_template(reader: Reader, code: int) -> Filling:
    """A listpack of values begins with the template's id, even where nothing needs it."""
    packed: list[bytes] | None = None
    if code == codes.HASH_BY_TEMPLATE_ID:
        names = _template(reader, reader.number())
    elif code == codes.HASH_LISTPACK_BY_TEMPLATE_ID:
        packed = read_listpack(reader.string())
        names = _template(reader, parse_int(packed[0]) if packed else None)
    else:
        names = _own_template(reader)
        if code == codes.HASH_LISTPACK_WITH_TEMPLATE:
            packed = read_listpack(reader.string())
    if packed is not None and len(packed) != len(names) + 1:
        raise DamagedError("a hash has not as many values as its template has fields")
    value = HashValue()
    return Filling(value, _add_template_fields(reader, value, names, packed))


def _template(reader: Reader, template_id: int | None) -> list[bytes]:
    if template_id is None or template_id not in reader.hash_templates:
        raise DamagedError("a hash refers to a template that is not there")
    return reader.hash_templates[template_id]


def _own_template(reader: Reader) -> list[bytes]:
    layout = reader.number()
    if layout > 1:
        raise DamagedError("a hash's template has an unknown layout")
    return reader.strings(reader.count()) if layout else read_listpack(reader.string())


def _add_template_fields(
    reader: Reader, value: HashValue, names: list[bytes], packed: list[bytes] | None
) -> Iterator[None]:
    for index, name in enumerate(names):
        _add_field(value, name, reader.string() if packed is None else packed[index + 1], 0)
        yield


def _packed_hash_with_ttls(flat: list[bytes]) -> HashValue:
    value = HashValue()
    for index in range(0, whole_groups(flat, 3), 3):
        deadline_ms = parse_int(flat[index + 2])
        _add_field(value, flat[index], flat[index + 1], -1 if deadline_ms is None else deadline_ms)
    return value


def _add_field(value: HashValue, field: bytes, text: bytes, deadline_ms: int) -> None:
    if not value.put(field, text):
        raise DamagedError("a hash has a field twice")
    if not 0 <= deadline_ms <= _LATEST_FIELD_DEADLINE_MS:
        raise DamagedError("a hash field has an impossible deadline")
    if deadline_ms:
        # With no clock here, the timer is filed coarsely. The wheel refines it when first asked.
        value.expire_at(field, deadline_ms, 0)


def _rdb_code(value: HashValue) -> int:
    return codes.HASH_WITH_TTLS if value.has_deadlines() else codes.HASH


@final
class _FieldWriting:
    """Makes a hash's parts, with the deadlines that its fields had when this was made."""

    def __init__(self, timers: ShardedDict[bytes, Timer], for_valkey: bool) -> None:
        self.timers = FrozenDict(timers)
        self._for_valkey = for_valkey
        self._unseen_timers = len(timers)
        self._earliest_ms = _LATEST_FIELD_DEADLINE_MS

    def look_for_earliest(self, fields: list[bytes], timers: list[Timer]) -> Part:
        """Redis's form opens with the earliest deadline, which is the part for the last timers."""
        for timer in timers:
            self._earliest_ms = min(self._earliest_ms, timer.deadline_ms)
        self._unseen_timers -= len(timers)
        if self._unseen_timers:
            return Part()
        head = BytesWriter()
        write_i64_le(head, self._earliest_ms)
        return EncodedPart(head.getvalue())

    def fields_part(self, fields: list[bytes], texts: list[bytes]) -> Part:
        numbers = [self._number_for(self.timers.get(field)) for field in fields]
        if self._for_valkey:
            return Fields(fields, texts, [], numbers)
        return Fields(fields, texts, numbers, [])

    def _number_for(self, timer: Timer | None) -> int:
        if self._for_valkey:
            return _VALKEY_NO_DEADLINE if timer is None else timer.deadline_ms
        return 0 if timer is None else timer.deadline_ms - self._earliest_ms + 1


def hash_parts(value: HashValue, for_valkey: bool = False) -> Iterator[Part]:
    """`for_valkey` chooses Valkey 9's form, if the hash has TTLs."""
    make_part: PartMaker = _plain_fields_part
    if value.has_deadlines():
        if isinstance(value, LiveFields):
            value = value.copy()
        writing = _FieldWriting(value.timers(), for_valkey)
        yield Hold(writing.timers)
        make_part = writing.fields_part
        if not for_valkey and value.has_deadlines():
            yield from dict_parts(value.timers(), writing.look_for_earliest)
        elif not for_valkey:
            yield writing.look_for_earliest([], [])
    yield encoded_length(value.size())
    if value.is_packed():
        yield Later(in_runs(value.names(), value.values(), make_part))
    else:
        yield from dict_parts(value.entries, make_part)


def _plain_fields_part(fields: list[bytes], texts: list[bytes]) -> Part:
    return Fields(fields, texts, [], [])


def _packed_part(value: HashValue) -> Part:
    return Strings(value.flat())


def _content(value: HashValue) -> list[bytes]:
    words: list[bytes] = []
    for field, text in sorted(zip(value.names(), value.values(), strict=True)):
        words += [field, text, b"%d" % (value.deadline_ms(field) != NEVER)]
    return words


def _redis_encoding(value: HashValue, config: Config) -> str:
    is_few = value.size() <= config.hash_max_listpack_entries
    if is_few and longest(value.flat()) <= config.hash_max_listpack_value:
        return "listpackex" if value.has_deadlines() else "listpack"
    return "hashtable"


HASH: Final = ValueType(
    name="hash",
    classes=[HashValue, LiveFields],
    acl_category="hash",
    rdb_codes=(
        codes.HASH,
        codes.HASH_ZIPMAP,
        codes.HASH_ZIPLIST,
        codes.HASH_LISTPACK,
        codes.HASH_WITH_TTLS,
        codes.HASH_WITH_TTLS_PREVIEW,
        codes.HASH_LISTPACK_WITH_TTLS,
        codes.HASH_LISTPACK_WITH_TTLS_PREVIEW,
        codes.HASH_WITH_TEMPLATE,
        codes.HASH_BY_TEMPLATE_ID,
        codes.HASH_LISTPACK_WITH_TEMPLATE,
        codes.HASH_LISTPACK_BY_TEMPLATE_ID,
    ),
    read=_read,
    rdb_code=_rdb_code,
    parts=hash_parts,
    packed_part=_packed_part,
    content=_content,
    redis_encoding=_redis_encoding,
    may_be_empty=False,
    view=View(
        table=Table(
            row_name="field",
            columns=("field", "value"),
            page="HSCAN {key} {cursor} MATCH {pattern} COUNT {count}",
            exists="HEXISTS {key} {field}",
            cells=(("value", "HGET {key} {field}"),),
            add="HSET {key} {field} {value}",
            edit="HSETEX {key} KEEPTTL FIELDS 1 {field} {value}",
            old_edit="HSET {key} {field} {value}",
            remove="HDEL {key} {field}",
        )
    ),
)
