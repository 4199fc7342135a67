"""The lines of an export: a header, one for each entry, and an end. Readers raise ValueError."""

import base64
import re
from collections.abc import Collection
from typing import Any, Final, NamedTuple

from respstore.base.errors import ReplyError, to_bytes, to_text
from respstore.base.limits import REQUEST_ID_BYTES
from respstore.base.numbers import INT64_MAX, parse_int
from respstore.keyspace.notes import LABEL_BYTES
from respstore.keyspace.policy import Policy
from respstore.transfer import strict_json

VERSION: Final = 1
END: Final = '{"end":true}'

_HEADER_FIELDS: Final = ("respstore_export", "store", "store_base64", "policy")
_VALUE_FIELDS: Final = ("json", "text", "base64", "dump")
_ENTRY_FIELDS: Final = frozenset(
    ("key", "key_base64", "type", "ttl", "expires_at_ms", "watermark")
    + ("request_id", "request_id_base64", "label", "label_base64", *_VALUE_FIELDS)
)
# Whose TTL an entry has, and the option of OS.IMPORT that says the same.
_TTL_OPTIONS: Final = {"own": b"PXAT", "store": b"STOREPXAT", "none": b"NOTTL"}
_TTL_OWNERS: Final = {option: owner for owner, option in _TTL_OPTIONS.items()}
# Bytes with these in them are not meant to be read, and each would take six characters in JSON.
_CONTROL: Final = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")


class Header(NamedTuple):
    name: bytes
    policy: Policy


class ExportedEntry(NamedTuple):
    key: bytes
    data: bytes
    # What the line says that its DUMP payload holds, or None if `data` is the string itself.
    dump_type: str | None
    # For OS.IMPORT.
    options: list[bytes]


def write_header(header: Header) -> str:
    words = header.policy.words()
    policy = {
        to_text(field): _policy_value(field, word)
        for field, word in zip(words[::2], words[1::2], strict=True)
    }
    fields = {"respstore_export": VERSION, **_named("store", header.name), "policy": policy}
    # An alias may hold any bytes. The backslash form of one that is not UTF-8 is a JSON escape.
    return strict_json.spell(fields).encode(errors="backslashreplace").decode()


def _policy_value(field: bytes, word: bytes) -> object:
    number = None if field == b"alias" else parse_int(word)
    return to_text(word) if number is None else number


def write_entry(words: list[bytes], store_has_ttl: bool) -> str:
    """`words` is an entry as OS.EXPORT gives it."""
    kind, key, data, *rest = words
    fields = _named("key", key)
    options = iter(rest)
    if rest[0] == b"DUMP":
        next(options)
        fields |= {"type": kind.decode(), "dump": _base64(data)}
    else:
        fields |= _string_value(data)
    for option in options:
        if option == b"WATERMARK":
            fields["watermark"] = True
        elif option == b"ID":
            fields |= _named("request_id", next(options))
        elif option == b"LABEL":
            fields |= _named("label", next(options))
        elif option != b"NOTTL":
            fields |= {"ttl": _TTL_OWNERS[option], "expires_at_ms": int(next(options))}
        elif store_has_ttl and b"WATERMARK" not in rest[:2]:
            fields["ttl"] = "none"
    return strict_json.spell(fields)


def _string_value(data: bytes) -> dict[str, object]:
    """In the most readable form that gives the very same bytes back."""
    text = _readable(data)
    if text is None:
        return {"base64": _base64(data)}
    try:
        value = strict_json.parse(text)
        strict_json.check_depth(value)
    except ValueError:
        return {"text": text}
    return {"json": value} if strict_json.spell(value) == text else {"text": text}


def _named(name: str, data: bytes) -> dict[str, object]:
    text = _readable(data)
    return {f"{name}_base64": _base64(data)} if text is None else {name: text}


def _readable(data: bytes) -> str | None:
    try:
        return None if _CONTROL.search(data) else data.decode()
    except UnicodeDecodeError:
        return None


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def read_fields(line: str) -> dict[str, Any]:
    try:
        line.encode()
    except UnicodeEncodeError:
        raise ValueError("it is not UTF-8, so save the file in that encoding") from None
    try:
        fields = strict_json.parse(line)
    except ValueError as error:
        raise ValueError(f"it cannot be read as JSON: {error}") from None
    if not isinstance(fields, dict):
        raise ValueError("it is not a JSON object")
    return fields


def is_end(fields: dict[str, Any]) -> bool:
    return len(fields) == 1 and fields.get("end") is True


def read_header(fields: dict[str, Any]) -> Header:
    if "respstore_export" not in fields:
        raise ValueError('it is not the header of an export, which has "respstore_export"')
    if fields["respstore_export"] != VERSION:
        raise ValueError(f'"respstore_export" is not {VERSION}, the format that this release reads')
    _check_names(fields, _HEADER_FIELDS)
    name = _read_named(fields, "store")
    if name is None:
        raise ValueError('it has no "store"')
    policy = fields.get("policy", {})
    if not isinstance(policy, dict):
        raise ValueError('"policy" must be an object')
    words = [word for pair in policy.items() for word in map(_policy_word, pair)]
    try:
        return Header(name, Policy(words))
    except ReplyError as error:
        raise ValueError(error.message.removeprefix("ERR ")) from None


def _policy_word(value: object) -> bytes:
    if isinstance(value, bool):
        return b"yes" if value else b"no"
    if not isinstance(value, str | int | None):
        raise ValueError('each field of "policy" must be a word or a whole number')
    return b"none" if value is None else to_bytes(str(value))


def read_entry(fields: dict[str, Any]) -> ExportedEntry:
    _check_names(fields, _ENTRY_FIELDS)
    key = _read_named(fields, "key")
    if key is None:
        raise ValueError('it has no "key"')
    forms = [name for name in _VALUE_FIELDS if name in fields]
    if len(forms) != 1:
        raise ValueError('it must have exactly one of "json", "text", "base64" and "dump"')
    kind = fields.get("type", "string")
    is_dump = forms[0] == "dump"
    if not isinstance(kind, str) or (kind != "string" and not is_dump):
        raise ValueError('"type" must be "string", or else the type of the value in "dump"')
    options = [b"DUMP"] * is_dump + _read_ttl(fields) + _read_note(fields)
    return ExportedEntry(key, _read_value(fields, forms[0]), kind if is_dump else None, options)


def _read_value(fields: dict[str, Any], form: str) -> bytes:
    if form == "json":
        strict_json.check_depth(fields[form])
        # A lone surrogate has no UTF-8 form, and its backslash form is also its JSON escape.
        return strict_json.spell(fields[form]).encode(errors="backslashreplace")
    return _read_text(fields, form) if form == "text" else _read_base64(fields, form)


def _read_ttl(fields: dict[str, Any]) -> list[bytes]:
    deadline_ms = fields.get("expires_at_ms")
    owner = fields.get("ttl", "store" if deadline_ms is None else "own")
    if not isinstance(owner, str) or owner not in _TTL_OPTIONS:
        raise ValueError('"ttl" must be "own", "store" or "none"')
    if deadline_ms is None:
        if owner == "own":
            raise ValueError('"ttl":"own" needs "expires_at_ms"')
        return [b"NOTTL"] if owner == "none" else []
    if type(deadline_ms) is not int or not 0 < deadline_ms <= INT64_MAX:
        raise ValueError('"expires_at_ms" must be a whole number of milliseconds since 1970')
    if owner == "none":
        raise ValueError('"ttl":"none" cannot have "expires_at_ms"')
    if owner == "store" and fields.get("watermark") is True:
        raise ValueError("a watermark cannot have the store's TTL")
    return [_TTL_OPTIONS[owner], b"%d" % deadline_ms]


def _read_note(fields: dict[str, Any]) -> list[bytes]:
    is_mark = fields.get("watermark", False)
    if not isinstance(is_mark, bool):
        raise ValueError('"watermark" must be true or false')
    request_id = _read_named(fields, "request_id")
    if label := _read_named(fields, "label"):
        if is_mark or request_id is not None:
            raise ValueError('an entry with a "label" cannot be a watermark or have a "request_id"')
        if len(label) > LABEL_BYTES:
            raise ValueError(f'"label" must have at most {LABEL_BYTES} bytes')
        return [b"LABEL", label]
    if request_id is None:
        return [b"WATERMARK"] * is_mark
    if is_mark:
        raise ValueError('a watermark cannot have a "request_id"')
    if not 0 < len(request_id) <= REQUEST_ID_BYTES:
        raise ValueError(f'"request_id" must have 1 to {REQUEST_ID_BYTES} bytes')
    return [b"ID", request_id]


def _check_names(fields: dict[str, Any], known: Collection[str]) -> None:
    for name in fields:
        if name not in known:
            raise ValueError(f"it has the unknown field {name[:40]!r}")


def _read_named(fields: dict[str, Any], name: str) -> bytes | None:
    encoded = f"{name}_base64"
    if encoded not in fields:
        return _read_text(fields, name) if name in fields else None
    if name in fields:
        raise ValueError(f'it has both "{name}" and "{encoded}"')
    return _read_base64(fields, encoded)


def _read_text(fields: dict[str, Any], name: str) -> bytes:
    text = fields[name]
    if not isinstance(text, str):
        raise ValueError(f'"{name}" must be a string, in quotes')
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise ValueError(f'"{name}" holds half of a surrogate pair') from None


def _read_base64(fields: dict[str, Any], name: str) -> bytes:
    text = _read_text(fields, name)
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        raise ValueError(f'"{name}" is not base64') from None
