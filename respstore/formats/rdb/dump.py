"""The payloads of DUMP and FUNCTION DUMP: RDB records, then the RDB version and a checksum."""

from typing import Final

from librt.strings import BytesWriter, read_u16_le, read_u64_le, write_u16_le, write_u64_le
from mypy_extensions import u64

from respstore.base.errors import ReplyError
from respstore.formats.rdb.value_reader import read_value
from respstore.formats.rdb.value_writer import type_code, write_value
from respstore.values.codecs import codes
from respstore.values.codecs.encoding import DamagedError, Reader, crc64, write_string
from respstore.values.types.registry import is_hollow

_VERSION_BYTES: Final = 2
_CHECKSUM_BYTES: Final = 8
_BAD_FORMAT: Final = "ERR Bad data format"
_BAD_SEAL: Final = "ERR DUMP payload version or checksum are wrong"


def dump_value(value: object, compress: bool = True, for_valkey: bool = False) -> bytes:
    """The payload has the oldest version that holds the value."""
    out = BytesWriter()
    code = type_code(value, for_valkey)
    out.append(code)
    write_value(out, value, compress, for_valkey)
    return _seal(out, codes.first_version(code))


def load_value(payload: bytes, expansion_limit_bytes: int = 1 << 60) -> object:
    """Raises ReplyError, also if compressed strings would expand past the limit."""
    reader = _unseal(payload)
    reader.expansion_left_bytes = expansion_limit_bytes
    try:
        value = read_value(reader, reader.byte())
    except DamagedError:
        raise ReplyError(_BAD_FORMAT) from None
    if is_hollow(value):
        raise ReplyError(_BAD_FORMAT)
    return value


def dump_functions(sources: list[bytes]) -> bytes:
    out = BytesWriter()
    for source in sources:
        out.append(codes.FUNCTION)
        write_string(out, source, True)
    return _seal(out, codes.VERSION_WITH_FUNCTIONS)


def load_functions(payload: bytes) -> list[bytes]:
    """The source of each library. Raises ReplyError."""
    reader = _unseal(payload)
    sources: list[bytes] = []
    while reader.remaining():
        code = reader.byte()
        if code == codes.FUNCTION_PREVIEW:
            raise ReplyError("ERR Pre-GA function format not supported")
        if code != codes.FUNCTION:
            raise ReplyError("ERR given type is not a function")
        try:
            sources.append(reader.string())
        except DamagedError:
            raise ReplyError("ERR Failed loading library payload") from None
    return sources


def _seal(out: BytesWriter, version: int) -> bytes:
    write_u16_le(out, version)
    write_u64_le(out, u64(crc64(out.getvalue())))
    return out.getvalue()


def _unseal(payload: bytes) -> Reader:
    body = payload[:-_CHECKSUM_BYTES]
    if len(body) < _VERSION_BYTES:
        raise ReplyError(_BAD_SEAL)
    version = int(read_u16_le(body, len(body) - _VERSION_BYTES))
    checksum = read_u64_le(payload, len(body))
    # Redis 8.6 takes zero to mean that there is no checksum, and 8.10 sends its replicas such.
    is_unchecked = checksum == 0
    if not codes.is_readable(version) or not (is_unchecked or checksum == u64(crc64(body))):
        raise ReplyError(_BAD_SEAL)
    reader = Reader(body[:-_VERSION_BYTES])
    reader.is_valkey = version == codes.VALKEY_VERSION
    return reader
