"""The declaration of the vector set type."""

from typing import Final

from respstore.modules.vector_set.rdb import TYPE_NAME, read_vector_set, vector_set_parts
from respstore.modules.vector_set.value import VectorSetValue
from respstore.values.codecs import codes
from respstore.values.types.value_type import ValueType
from respstore.values.types.view import Table, View


def _content(value: VectorSetValue) -> list[bytes]:
    words = [b"%d %d %d" % (value.dimensions, value.quantization, value.links), value.projection]
    for name, packed in sorted(value.entries.items()):
        words += [name, packed, value.attributes.get(name) or b""]
    return words


VECTOR_SET: Final = ValueType(
    name="vectorset",
    classes=[VectorSetValue],
    acl_category="",
    module_name=TYPE_NAME,
    read=read_vector_set,
    rdb_code=lambda value: codes.MODULE,
    parts=vector_set_parts,
    content=_content,
    redis_encoding=lambda value, config: "raw",
    may_be_empty=False,
    copyable=False,
    view=View(
        table=Table(
            row_name="element",
            columns=("element",),
            page="VRANDMEMBER {key} {count}",
            exists="VISMEMBER {key} {element}",
            cells=(("attributes", "VGETATTR {key} {element}"), ("vector", "VEMB {key} {element}")),
            add="VADD {key} VALUES {dimensions} {vector...} {element}",
            edit="VSETATTR {key} {element} {attributes}",
            remove="VREM {key} {element}",
        ),
        facts="VINFO {key}",
    ),
)
TYPES: Final = [VECTOR_SET]
