"""Copies part of a string without making an object of it."""

from typing import Final

from librt.strings import BytesWriter, read_i64_le, write_i64_le
from mypy_extensions import i64

from respstore.base.numbers import IS_INTERPRETED

_WORD_BYTES: Final = 8
_MOST_BYTES_BY_WORDS: Final = 64


def write_slice(out: BytesWriter, data: bytes, start: i64, stop: i64) -> None:
    if IS_INTERPRETED or stop - start > _MOST_BYTES_BY_WORDS or stop < _WORD_BYTES:
        out.write(data[start:stop])
        return
    while stop - start >= _WORD_BYTES:
        write_i64_le(out, read_i64_le(data, start))
        start += _WORD_BYTES
    if start < stop:
        # The word that ends at `stop`, because one that begins at `start` may pass the data's end.
        spare = _WORD_BYTES - (stop - start)
        write_i64_le(out, read_i64_le(data, stop - _WORD_BYTES) >> 8 * spare)
        out.truncate(i64(len(out)) - spare)
