"""Commands that treat a string as an array of bits."""

from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from respstore.base.errors import SYNTAX, ReplyError
from respstore.base.numbers import (
    INT64_MAX,
    INT64_MIN,
    UINT64_MAX,
    fits_int64,
    parse_int,
    to_int,
    to_int_between,
)
from respstore.base.releases import Since
from respstore.base.words import keyword
from respstore.commands.arguments.collections import is_first_of, recount_change
from respstore.commands.arguments.options import OptionCursor
from respstore.commands.arguments.strings import as_buffer, make_editable
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import FAST, GROWS, READ, WRITE
from respstore.keyspace.events import STRING
from respstore.keyspace.partition import Partition
from respstore.resp.replies import Reply
from respstore.values import bits

family: Final = Family("bitmap", since="2.2")

_BAD_OFFSET: Final = "ERR bit offset is not an integer or out of range"
_FIELD_GET: Final = "GET encoding offset:int"
_OPERATIONS: Final = {b"AND": bits.AND, b"OR": bits.OR, b"XOR": bits.XOR, b"NOT": bits.NOT}
_SET_OPERATORS: Final = (b"DIFF", b"DIFF1", b"ANDOR", b"ONE")
_UNITS: Final = Since("7.0")
_OPTIONAL_END: Final = Since("valkey-8.0")
_HAS_SET_OPERATORS: Final = Since("8.2")

# The steps of BITFIELD, and what it does on overflow.
_GET: Final = 0
_SET: Final = 1
_INCRBY: Final = 2
_OVERFLOW: Final = 3
_UNKNOWN: Final = 4
_WRAP: Final = 0
_SATURATE: Final = 1
_FAIL: Final = 2
_OVERFLOWS: Final = {b"WRAP": _WRAP, b"SAT": _SATURATE, b"FAIL": _FAIL}
# Keeps every offset inside a machine word, whatever `proto-max-bulk-len` allows.
_OFFSET_LIMIT: Final = 1 << 61


def _checked_offset(db: Partition, offset: int) -> int:
    keyspace = db.keyspace
    is_beyond = offset >> 3 >= keyspace.max_string_bytes and not keyspace.execution.replaying
    if is_beyond or not 0 <= offset < _OFFSET_LIMIT:
        raise ReplyError(_BAD_OFFSET)
    return offset


def _grown(db: Partition, key: bytes, value: bytes | bytearray | None, stop_bit: int) -> bytearray:
    """What `db.write(key)` returned, editable, and padded with zeros up to `stop_bit`."""
    size = (stop_bit + 7) >> 3
    if value is None:
        db.check_quota(size)
        # Allocated before the key is made, so that running out of memory leaves nothing behind.
        data = bytearray(size)
        db.add(key, data)
        return data
    data = make_editable(db, key, value)
    if size > len(data):
        db.check_quota(size)
        data.extend(bytes(size - len(data)))
    return data


@family.command("GETBIT key:read offset:int", READ | FAST, "Get one bit of a string.")
def getbit(session: Session, key: bytes, offset: bytes) -> int:
    position = _checked_offset(session.db, to_int(offset, _BAD_OFFSET))
    value = as_buffer(session.db.read(key))
    return 0 if value is None else int(bits.get_bit(value, position))


@family.command("SETBIT key:update offset:int value:int", WRITE | GROWS, "Set one bit of a string.")
def setbit(session: Session, key: bytes, offset: bytes, bit: bytes) -> int:
    db = session.db
    position = _checked_offset(db, to_int(offset, _BAD_OFFSET))
    wanted = to_int_between(bit, 0, 1, "ERR bit is not an integer or out of range")
    value = as_buffer(db.write(key))
    grows = value is None or position >> 3 >= len(value)
    data = _grown(db, key, value, position + 1)
    previous = bits.get_bit(data, position)
    if previous != wanted:
        bits.flip_bit(data, position)
    if previous != wanted or grows:
        db.changed(key, STRING, b"setbit")
    return previous


def _to_bit_span(first: int, last: int, in_bytes: bool, size_bytes: int) -> tuple[int, int]:
    """Inclusive indexes as a start and a stop in bits. One before the string means its start."""
    unit_bits = 8 if in_bytes else 1
    size = size_bytes * 8 // unit_bits
    start = max(first + size, 0) if first < 0 else first
    stop = min((max(last + size, 0) if last < 0 else last) + 1, size)
    return min(start, size) * unit_bits, stop * unit_bits


def _longest_range(session: Session) -> int:
    """In words: a start, an end and, in later releases, a unit."""
    return 3 if session.has(_UNITS) else 2


@family.command(
    "BITCOUNT key:read [start:int end:int [BYTE|BIT]]",
    READ,
    "Count a string's set bits.",
    since="2.6",
)
def bitcount(session: Session, key: bytes, words: list[bytes]) -> int:
    lacks_end = len(words) == 1 and not session.has(_OPTIONAL_END)
    if lacks_end or len(words) > _longest_range(session):
        raise ReplyError(SYNTAX)
    first = to_int(words[0]) if words else 0
    last = to_int(words[1]) if len(words) > 1 else -1
    in_bytes = len(words) < 3 or is_first_of(words[2], b"BYTE", b"BIT")
    value = as_buffer(session.db.read(key))
    if value is None or last < first < 0:
        return 0
    start, stop = _to_bit_span(first, last, in_bytes, len(value))
    return bits.count_bits(value, start, stop)


@family.command(
    "BITPOS key:read bit:int [start:int [end:int [BYTE|BIT]]]",
    READ,
    "Find a string's first set or clear bit.",
    since="2.8.7",
)
def bitpos(session: Session, key: bytes, bit: bytes, words: list[bytes]) -> int:
    wanted = to_int(bit)
    if wanted != 0 and wanted != 1:
        raise ReplyError("ERR The bit argument must be 1 or 0.")
    if len(words) > _longest_range(session):
        raise ReplyError(SYNTAX)
    first = to_int(words[0]) if words else 0
    in_bytes = len(words) < 3 or is_first_of(words[2], b"BYTE", b"BIT")
    has_end = len(words) > 1
    last = to_int(words[1]) if has_end else -1
    value = as_buffer(session.db.read(key))
    if value is None:
        return -1 if wanted else 0
    start, stop = _to_bit_span(first, last, in_bytes, len(value))
    if start >= stop:
        return -1
    position: int = bits.find_bit(value, wanted, start, stop)
    # With no end given, the string counts as followed by zeros.
    return stop if position < 0 and not wanted and not has_end else position


def _combine(operation: int, one: bytes | bytearray, other: bytes | bytearray) -> bytes:
    if len(one) > len(other):
        one, other = other, one
    return bits.combine(operation, one, other)


def _combine_all(operation: int, sources: list[bytes | bytearray]) -> bytes:
    if len(sources) == 1:
        return bits.combine(bits.NOT if operation == bits.NOT else bits.OR, sources[0], sources[0])
    if len(sources) > 2:
        # From the shortest up, each step costs no more than the source that it takes in.
        sources.sort(key=len)
    result = _combine(operation, sources[0], sources[1])
    for source in sources[2:]:
        result = bits.combine(operation, result, source)
    return result


def _in_exactly_one(sources: list[bytes | bytearray]) -> bytes:
    if len(sources) <= 2:
        return _combine_all(bits.XOR, sources)
    sources.sort(key=len)
    in_any, in_several = bytes(sources[0]), b""
    for source in sources[1:]:
        in_several = bits.combine(bits.OR, in_several, bits.combine(bits.AND, in_any, source))
        in_any = bits.combine(bits.OR, in_any, source)
    return bits.combine(bits.XOR, in_several, in_any)


def _first_against_rest(operator: bytes, sources: list[bytes | bytearray]) -> bytes:
    """DIFF keeps bits that only the first has, DIFF1 those that it lacks, ANDOR those shared."""
    first = sources[0]
    rest = sources[1] if len(sources) == 2 else _combine_all(bits.OR, sources[1:])
    shared = _combine(bits.AND, first, rest)
    if operator == b"ANDOR":
        return shared
    return _combine(bits.XOR, first if operator == b"DIFF" else rest, shared)


@family.command(
    "BITOP (AND|OR|XOR|NOT|DIFF|DIFF1|ANDOR|ONE) destkey:overwrite key:read...",
    WRITE | GROWS,
    "Combine strings bit by bit and store the result.",
    since="2.6",
)
def bitop(session: Session, operator: bytes, destination: bytes, keys: list[bytes]) -> int:
    operator = keyword(operator)
    operation = _OPERATIONS.get(operator)
    if operation is None:
        if operator not in _SET_OPERATORS or not session.has(_HAS_SET_OPERATORS):
            raise ReplyError(SYNTAX)
        if operator != b"ONE" and len(keys) < 2:
            raise ReplyError(
                f"ERR BITOP {operator.decode()} must be called with at least two source keys."
            )
    elif operation == bits.NOT and len(keys) > 1:
        raise ReplyError("ERR BITOP NOT must be called with a single source key.")
    db = session.db
    sources = [as_buffer(db.read(key)) or b"" for key in keys]
    if operation is not None:
        result = _combine_all(operation, sources)
    elif operator == b"ONE":
        result = _in_exactly_one(sources)
    else:
        result = _first_against_rest(operator, sources)
    if result:
        db.check_quota(len(result))
        db.put(destination, result)
        db.changed(destination, STRING, b"set")
    elif not db.delete(destination):
        return 0
    if operation is None:
        # A replica may be older than the operator.
        session.record([b"SET", destination, result] if result else [b"DEL", destination])
    return len(result)


@final
@mypyc_attr(acyclic=True)
class _FieldStep:
    """One GET, SET or INCRBY of BITFIELD."""

    def __init__(self, db: Partition, action: int, overflow: int, operands: OptionCursor) -> None:
        encoding = operands.word()
        signed = encoding.startswith(b"i")
        widest = 64 if signed else 63 if encoding.startswith(b"u") else 0
        width = parse_int(encoding[1:])
        if width is None or not 1 <= width <= widest:
            raise ReplyError(
                "ERR Invalid bitfield type. Use something like i16 u8. "
                "Note that u64 is not supported but i64 is."
            )
        offset = operands.word()
        if offset.startswith(b"#"):
            start = _checked_offset(db, to_int(offset[1:], _BAD_OFFSET) * width)
        else:
            start = _checked_offset(db, to_int(offset, _BAD_OFFSET))
        highest = i64(INT64_MAX) >> (widest - width)
        self.writes = action != _GET
        self.stop = start + width
        self._start = start
        self._action = action
        self._overflow = overflow
        self._operand = 0 if action == _GET else operands.integer()
        self._highest: i64 = highest
        self._lowest: i64 = ~highest if signed else i64(0)
        self.changed_data = False

    def read(self, data: bytes | bytearray) -> int:
        return self._wrapped(bits.read_bits(data, self._start, self.stop))

    def apply(self, data: bytearray) -> int | None:
        previous = self.read(data)
        if not self.writes:
            return previous
        is_set = self._action == _SET
        number = self._operand if is_set else previous + self._operand
        if not fits_int64(number) or not self._lowest <= i64(number) <= self._highest:
            if self._overflow == _FAIL:
                return None
            if self._overflow == _WRAP:
                number = self._wrapped((number - INT64_MIN & UINT64_MAX) + INT64_MIN)
            # Redis reads a negative value to SET in an unsigned field as a huge one.
            elif number > 0 or (is_set and self._lowest == 0):
                number = self._highest
            else:
                number = self._lowest
        if number != previous:
            bits.write_bits(data, self._start, self.stop, number)
            self.changed_data = True
        return previous if is_set else number

    def _wrapped(self, number: i64) -> i64:
        """The number that the field holds if it is given the low bits of this one."""
        is_negative = self._lowest < 0 and number >> (self.stop - self._start - 1) & 1 == 1
        return number | self._lowest if is_negative else number & self._highest


def _to_action(word: bytes) -> int:
    name = keyword(word)
    if name == b"GET":
        return _GET
    if name == b"SET":
        return _SET
    return _INCRBY if name == b"INCRBY" else _OVERFLOW if name == b"OVERFLOW" else _UNKNOWN


def _operand_count(action: int) -> int:
    return 1 if action == _OVERFLOW else 2 if action == _GET else 3


def _to_steps(db: Partition, words: list[bytes]) -> list[_FieldStep]:
    steps: list[_FieldStep] = []
    overflow = _WRAP
    cursor = OptionCursor(words)
    while cursor.more():
        action = _to_action(cursor.word())
        if action == _UNKNOWN or not cursor.more(_operand_count(action)):
            raise ReplyError(SYNTAX)
        if action == _OVERFLOW:
            overflow = _OVERFLOWS.get(cursor.keyword(), _UNKNOWN)
            if overflow == _UNKNOWN:
                raise ReplyError("ERR Invalid OVERFLOW type specified")
        else:
            steps.append(_FieldStep(db, action, overflow, cursor))
    return steps


def _last_written_bit(steps: list[_FieldStep]) -> int:
    """Counted from one, so zero if no step writes."""
    stop = 0
    for step in steps:
        if step.writes:
            stop = max(stop, step.stop)
    return stop


def _read_fields(db: Partition, key: bytes, steps: list[_FieldStep]) -> list[int]:
    value = as_buffer(db.read(key))
    return [0 if value is None else step.read(value) for step in steps]


def _bitfield_key(args: list[bytes]) -> list[tuple[int, str]]:
    """The key is only read if every step is a whole GET or OVERFLOW."""
    position = 2
    while position < len(args) and _to_action(args[position]) in (_GET, _OVERFLOW):
        position += 1 + _operand_count(_to_action(args[position]))
    return [(1, "read" if position == len(args) else "update")]


@family.command(
    f"BITFIELD key:set [{_FIELD_GET}|[OVERFLOW (WRAP|SAT|FAIL)] "
    "(SET encoding offset:int value:int|INCRBY encoding offset:int increment:int)]...",
    WRITE | GROWS,
    "Get, set and add to integers of any width inside a string.",
    since="3.2",
    find_keys=_bitfield_key,
)
def bitfield(session: Session, key: bytes, words: list[bytes]) -> Reply:
    db = session.db
    steps = _to_steps(db, words)
    stop = _last_written_bit(steps)
    if stop == 0:
        return _read_fields(db, key, steps)
    value = as_buffer(db.write(key))
    grows = value is None or stop > len(value) * 8
    data = _grown(db, key, value, stop)
    replies: list[int | None] = []
    changes = 0
    for step in steps:
        reply = step.apply(data)
        replies.append(reply)
        if step.changed_data or (grows and step.writes and reply is not None):
            changes += 1
    if grows or changes:
        # Writes that all FAIL still pad the string. Redis sends no event for that.
        db.changed(key, STRING, b"setbit" if changes else b"")
        recount_change(db, max(changes, 1))
    return replies


@family.command(
    f"BITFIELD_RO key:read [{_FIELD_GET}]...",
    READ | FAST,
    "Get integers of any width from inside a string.",
    since="6.0",
)
def bitfield_ro(session: Session, key: bytes, words: list[bytes]) -> list[int]:
    steps = _to_steps(session.db, words)
    if _last_written_bit(steps):
        raise ReplyError("ERR BITFIELD_RO only supports the GET subcommand")
    return _read_fields(session.db, key, steps)
