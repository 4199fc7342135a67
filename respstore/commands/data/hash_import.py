"""HIMPORT, with which a client names some fields once and then sends each hash as values alone."""

from typing import Final

from respstore.base.errors import ReplyError
from respstore.commands.arguments.collections import as_hash, store_result
from respstore.core.fieldsets import Fieldsets
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import GROWS, WRITE
from respstore.keyspace.events import HASH
from respstore.keyspace.notifications import notify_fields
from respstore.resp.replies import OK, Reply
from respstore.values.hash import HashValue

family: Final = Family("hash")
family.container("HIMPORT", "Write many hashes that have the same fields.", since="8.10")


@family.command(
    "HIMPORT|PREPARE fieldset field...", GROWS, "Name a list of fields for this client."
)
def prepare(session: Session, name: bytes, fields: list[bytes]) -> Reply:
    if session.fieldsets is None:
        session.fieldsets = Fieldsets()
    session.fieldsets.prepare(name, fields, session.instance.max_request_bytes)
    return OK


@family.command(
    "HIMPORT|SET key:overwrite fieldset value...",
    WRITE | GROWS,
    "Replace a hash with a value for each field of a fieldset.",
)
def set_(session: Session, key: bytes, name: bytes, values: list[bytes]) -> Reply:
    db = session.db
    existed = as_hash(db.write(key)) is not None
    fieldset = None if session.fieldsets is None else session.fieldsets.by_name.get(name)
    if fieldset is None:
        raise ReplyError("ERR no such fieldset")
    if len(values) != len(fieldset.fields):
        raise ReplyError("ERR value count does not match fieldset field count")
    value = HashValue()
    effect = [b"HSET", key]
    for position in fieldset.order:
        value.put(fieldset.fields[position], values[position])
        effect.append(fieldset.fields[position])
        effect.append(values[position])
    store_result(db, key, value, HASH, b"hset")
    notify_fields(db, key, b"hset", fieldset.fields)
    # The journal's readers do not have the fieldset.
    if existed:
        session.record([b"DEL", key])
    session.record(effect)
    return OK


@family.command("HIMPORT|DISCARD fieldset", 0, "Forget a fieldset.")
def discard(session: Session, name: bytes) -> bool:
    return session.fieldsets is not None and session.fieldsets.discard(name)


@family.command("HIMPORT|DISCARDALL", 0, "Forget all this client's fieldsets.")
def discard_all(session: Session) -> int:
    fieldsets, session.fieldsets = session.fieldsets, None
    return 0 if fieldsets is None else len(fieldsets.by_name)
