"""The orders in which watermarks compare."""

import base64
import json
import re
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation
from typing import Any, Final

from respstore.base.errors import ReplyError, to_bytes
from respstore.base.limits import WATERMARK_BYTES
from respstore.base.numbers import DECIMAL

ORDERS: Final = [b"NUMBER", b"TIME", b"TEXT", b"TUPLE"]

_FRACTION: Final = re.compile(r"[.,]\d{6}(\d+)")
# The order for each tag of the Python client's JSON, `{"$type": tag, "value": text}`.
_TAGGED_ORDERS: Final = {
    "datetime": b"TIME",
    "date": b"TIME",
    "decimal": b"NUMBER",
    "uuid": b"TEXT",
    "bytes": b"TEXT",
}


def is_later(value: bytes, stored: bytes | None, order: bytes) -> bool:
    """Raises ReplyError if either does not parse."""
    if order == b"TUPLE":
        return _is_later_tuple(value, stored)
    place = _place(value, order, "value")
    if stored is None:
        return True
    if order != b"TEXT" and stored[:1] in (b'"', b"{"):
        # An operator set it with the Python client's `store()`.
        stored = _item(_json(stored), "stored value")[1]
    return bool(place > _place(stored, order, "stored value"))


def _is_later_tuple(value: bytes, stored: bytes | None) -> bool:
    orders, places = _tuple(value, "value")
    if stored is None:
        return True
    stored_orders, stored_places = _tuple(stored, "stored value")
    if orders != stored_orders:
        raise ReplyError("ERR value and stored value differ in the number or the types of items")
    return places > stored_places


def _tuple(text: bytes, what: str) -> tuple[list[bytes], list[Any]]:
    """The order of each item, and its place in that order."""
    array = _json(text)
    if not isinstance(array, list) or not array:
        raise ReplyError(f"ERR {what} is not a JSON array with items")
    items = [_item(each, what) for each in array]
    return [order for order, _ in items], [_place(word, order, what) for order, word in items]


def _json(text: bytes) -> object:
    """None if it is not JSON. Numbers are left as their text, in bytes, and so stay exact."""
    try:
        if len(text) <= WATERMARK_BYTES:
            return json.loads(text.decode(), parse_int=to_bytes, parse_float=to_bytes)
    except (ValueError, RecursionError):
        pass
    return None


def _item(item: object, what: str) -> tuple[bytes, bytes]:
    """The order and the text of a JSON value."""
    try:
        if isinstance(item, bytes):
            return b"NUMBER", item
        if isinstance(item, str):
            return b"TEXT", to_bytes(item)
        if isinstance(item, dict):
            tag, text = item.get("$type"), item.get("value")
            if isinstance(tag, str) and tag in _TAGGED_ORDERS and isinstance(text, str):
                word = base64.b64decode(text) if tag == "bytes" else to_bytes(text)
                return _TAGGED_ORDERS[tag], word
    except ValueError:
        pass
    raise ReplyError(f"ERR {what} holds something other than a number, a text or a time")


def _place(text: bytes, order: bytes, what: str) -> Any:
    if order == b"TEXT":
        return text
    return _instant(text, what) if order == b"TIME" else _number(text, what)


def _number(text: bytes, what: str) -> Decimal:
    try:
        if len(text) <= WATERMARK_BYTES and DECIMAL.fullmatch(text):
            return Decimal(text.decode())
    except InvalidOperation:
        pass
    raise ReplyError(f"ERR {what} is not a decimal number")


def _instant(text: bytes, what: str) -> tuple[datetime, str]:
    """The instant, and the digits past microseconds that datetime drops."""
    try:
        if len(text) <= WATERMARK_BYTES:
            spelled = text.decode().upper()
            instant = datetime.fromisoformat(spelled)
            finer = _FRACTION.search(spelled)
            return (
                instant if instant.tzinfo else instant.replace(tzinfo=UTC),
                finer.group(1).rstrip("0") if finer else "",
            )
    except ValueError:
        pass
    raise ReplyError(f"ERR {what} is not an ISO 8601 date or time")
