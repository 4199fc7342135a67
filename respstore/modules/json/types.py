"""The declaration of the JSON type."""

from typing import Final

from respstore.modules.json.rdb import TYPE_NAME, document_parts, read_document
from respstore.modules.json.text import printed
from respstore.modules.json.value import JsonValue
from respstore.values.codecs import codes
from respstore.values.types.value_type import ValueType
from respstore.values.types.view import Document, View

JSON: Final = ValueType(
    name=TYPE_NAME,
    classes=[JsonValue],
    acl_category="json",
    module_name=TYPE_NAME,
    read=read_document,
    rdb_code=lambda value: codes.MODULE,
    parts=document_parts,
    content=lambda value: [printed(value.root)],
    redis_encoding=lambda value, config: "raw",
    may_be_empty=True,
    view=View(
        title="JSON",
        document=Document(read="JSON.GET {key}", write="JSON.SET {key} $ {value}"),
        actions=(
            ("Set a path", "JSON.SET {key} {path} {json}"),
            ("Delete a path", "JSON.DEL {key} {path}"),
        ),
    ),
)
TYPES: Final = [JSON]
