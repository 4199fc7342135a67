"""Turns reply values into RESP2 or RESP3 bytes."""

from typing import Final

from librt.strings import BytesWriter, write_i16_le, write_i32_le
from mypy_extensions import i64

from respstore.base.errors import REPLY_TOO_LARGE, ReplyError, to_bytes
from respstore.base.limits import REPLY_BYTES
from respstore.base.numbers import digit_count, format_float, write_digits
from respstore.resp.encoded import ARRAY, MAP, Encoded
from respstore.resp.replies import (
    BigNumber,
    Constant,
    Decimals,
    MapReply,
    NestedMap,
    Pairs,
    Push,
    Replies,
    Reply,
    Scores,
    SetReply,
    Status,
    Verbatim,
)

# CR and LF as one little-endian number, which takes one store.
_LINE_END: Final = 0x0A0D


def write_header(out: BytesWriter, marker: i64, number: i64) -> None:
    """A line such as `$12`, for a number that is not negative."""
    # Compiled, `int` narrows as well as `i32` would. Interpreted, it takes a fifth of the time.
    if number < 10:
        write_i32_le(out, int(marker | 48 + number << 8 | _LINE_END << 16))
        return
    out.append(int(marker))
    if number < 100:
        write_i32_le(out, int(48 + number // 10 | 48 + number % 10 << 8 | _LINE_END << 16))
    else:
        write_digits(out, number)
        write_i16_le(out, _LINE_END)


def write_bulk(out: BytesWriter, data: bytes) -> None:
    write_header(out, ord("$"), len(data))
    out.write(data)
    write_i16_le(out, _LINE_END)


def write_request(out: BytesWriter, args: list[bytes]) -> None:
    write_header(out, ord("*"), len(args))
    for arg in args:
        write_bulk(out, arg)


def encode_request(args: list[bytes]) -> bytes:
    out = BytesWriter()
    write_request(out, args)
    return out.getvalue()


def shared_push(items: list[bytes]) -> Push:
    """A push for many receivers, encoded once."""
    out = BytesWriter()
    for item in items:
        write_bulk(out, item)
    push = Push(list(items))
    push.encoded_items = out.getvalue()
    return push


def write_reply(out: BytesWriter, reply: Reply, resp3: bool) -> None:
    write_reply_within(out, reply, resp3, len(out) + REPLY_BYTES)


def write_reply_within(out: BytesWriter, reply: Reply, resp3: bool, limit: i64) -> None:
    """Raises ReplyError, leaving part of the reply behind, rather than grow `out` past `limit`.

    A short request can name one large value many times over, so the limit is checked before each
    string is copied. Headers and numbers may overstep it by a few bytes.
    """
    if isinstance(reply, bytes):
        _check_room(out, len(reply), limit)
        write_bulk(out, reply)
    elif isinstance(reply, Status):
        _check_room(out, len(reply.wire), limit)
        out.write(reply.wire)
    elif isinstance(reply, int):
        if 0 <= reply < 1 << 60:
            write_header(out, ord(":"), reply)
        elif -(1 << 60) < reply < 0:
            out.append(ord(":"))
            write_header(out, ord("-"), -reply)
        else:
            out.write(b":%d\r\n" % reply)
    elif reply is None:
        out.write(b"_\r\n" if resp3 else b"$-1\r\n")
    elif isinstance(reply, list):
        _write_items(out, ord("*"), len(reply), reply, resp3, limit)
    elif isinstance(reply, float):
        _write_float(out, reply, resp3)
    elif isinstance(reply, Encoded):
        _check_room(out, len(reply.wire), limit)
        count = reply.count // 2 if resp3 and reply.marker == MAP else reply.count
        write_header(out, reply.marker if resp3 else i64(ARRAY), count)
        out.write(reply.wire)
    elif isinstance(reply, Constant):
        out.write(reply.resp3 if resp3 else reply.resp2)
    elif isinstance(reply, str):
        write_reply_within(out, to_bytes(reply), resp3, limit)
    elif isinstance(reply, ReplyError):
        line = reply.message.replace("\r", " ").replace("\n", " ")
        out.write(b"-" + to_bytes(line) + b"\r\n")
    else:
        _write_rarer_reply(out, reply, resp3, limit)


def _write_rarer_reply(out: BytesWriter, reply: Reply, resp3: bool, limit: i64) -> None:
    if isinstance(reply, MapReply):
        _write_map(out, reply.flat, resp3, limit)
    elif isinstance(reply, SetReply):
        _write_items(
            out, ord("~") if resp3 else ord("*"), len(reply.items), reply.items, resp3, limit
        )
    elif isinstance(reply, Push):
        if reply.encoded_items is None:
            _write_items(
                out, ord(">") if resp3 else ord("*"), len(reply.items), reply.items, resp3, limit
            )
        else:
            write_header(out, ord(">") if resp3 else ord("*"), len(reply.items))
            _check_room(out, len(reply.encoded_items), limit)
            out.write(reply.encoded_items)
    elif isinstance(reply, Scores):
        _write_scores(out, reply, resp3, limit)
    elif isinstance(reply, Pairs):
        if resp3:
            _write_pairs(out, reply.flat, resp3, limit)
        else:
            write_reply_within(out, reply.flat, resp3, limit)
    elif isinstance(reply, NestedMap):
        if resp3:
            _write_map(out, reply.flat, resp3, limit)
        else:
            _write_pairs(out, reply.flat, resp3, limit)
    elif isinstance(reply, tuple):
        write_reply_within(out, list(reply), resp3, limit)
    elif isinstance(reply, dict):
        write_header(out, ord("%") if resp3 else ord("*"), len(reply) * (1 if resp3 else 2))
        for key, item in reply.items():
            write_reply_within(out, key, resp3, limit)
            write_reply_within(out, item, resp3, limit)
    elif isinstance(reply, bytearray):
        _check_room(out, len(reply), limit)
        write_bulk(out, bytes(reply))
    elif isinstance(reply, Replies):
        for each in reply.replies:
            write_reply_within(out, each, resp3, limit)
    elif isinstance(reply, Verbatim):
        if resp3:
            write_header(out, ord("="), len(reply.text) + 4)
            out.write(reply.kind + b":" + reply.text + b"\r\n")
        else:
            write_bulk(out, reply.text)
    elif isinstance(reply, BigNumber):
        _write_number(out, ord("("), reply.digits, resp3)
    elif isinstance(reply, Decimals):
        _write_number(out, ord(","), reply.digits, resp3)
    else:
        raise TypeError(f"not a reply: {reply!r}")


def _write_items(
    out: BytesWriter, marker: i64, count: i64, items: list[Reply], resp3: bool, limit: i64
) -> None:
    write_header(out, marker, count)
    for item in items:
        if isinstance(item, bytes) and len(out) + len(item) <= limit:
            write_bulk(out, item)
        else:
            _check_room(out, 0, limit)
            write_reply_within(out, item, resp3, limit)


def _check_room(out: BytesWriter, size: i64, limit: i64) -> None:
    if len(out) + size > limit:
        raise ReplyError(REPLY_TOO_LARGE)


def _write_map(out: BytesWriter, flat: list[Reply], resp3: bool, limit: i64) -> None:
    if resp3:
        _write_items(out, ord("%"), len(flat) // 2, flat, resp3, limit)
    else:
        _write_items(out, ord("*"), len(flat), flat, resp3, limit)


def _write_pairs(out: BytesWriter, flat: list[Reply], resp3: bool, limit: i64) -> None:
    write_header(out, ord("*"), len(flat) // 2)
    for index in range(0, len(flat), 2):
        write_header(out, ord("*"), 2)
        write_reply_within(out, flat[index], resp3, limit)
        write_reply_within(out, flat[index + 1], resp3, limit)


def _write_scores(out: BytesWriter, reply: Scores, resp3: bool, limit: i64) -> None:
    write_header(out, ord("*"), len(reply.members) * (1 if resp3 else 2))
    for index, member in enumerate(reply.members):
        _check_room(out, len(member), limit)
        if resp3:
            write_header(out, ord("*"), 2)
        write_bulk(out, member)
        _write_float(out, reply.scores[index], resp3)


def _write_float(out: BytesWriter, number: float, resp3: bool) -> None:
    # Most scores are whole, and those need no string of their own.
    whole = i64(number) if 0 < number < 1e18 else i64(-1)
    if whole < 0 or float(whole) != number:
        _write_number(out, ord(","), format_float(number), resp3)
    elif resp3:
        write_header(out, ord(","), whole)
    else:
        write_header(out, ord("$"), digit_count(whole))
        write_digits(out, whole)
        write_i16_le(out, _LINE_END)


def _write_number(out: BytesWriter, marker: int, digits: bytes, resp3: bool) -> None:
    if resp3:
        out.append(marker)
        out.write(digits)
        write_i16_le(out, _LINE_END)
    else:
        write_bulk(out, digits)
