"""The lists of field names that one client, or one run of a script, has prepared for HIMPORT."""

from typing import final

from respstore.base.errors import ReplyError
from respstore.values.base import total_length
from respstore.values.footprint import DICT_ENTRY, EMPTY_LIST, NUMBER, OBJECT, SLOT, STRING


@final
class Fieldset:
    def __init__(self, name: bytes, fields: list[bytes]) -> None:
        if len(set(fields)) < len(fields):
            raise ReplyError("ERR duplicate field name in fieldset")
        self.fields = fields
        # The positions of the fields in the order that Redis lists them: shortest first.
        self.order = sorted(range(len(fields)), key=lambda at: (len(fields[at]), fields[at]))
        self.memory_bytes = DICT_ENTRY + OBJECT + 2 * EMPTY_LIST + STRING + len(name)
        self.memory_bytes += total_length(fields) + (STRING + 2 * SLOT + NUMBER) * len(fields)


@final
class Fieldsets:
    def __init__(self) -> None:
        self.by_name: dict[bytes, Fieldset] = {}
        self.memory_bytes = 0

    def prepare(self, name: bytes, fields: list[bytes], limit_bytes: int) -> None:
        fieldset = Fieldset(name, fields)
        replaced = self.by_name.get(name)
        added_bytes = fieldset.memory_bytes - (0 if replaced is None else replaced.memory_bytes)
        if self.memory_bytes + added_bytes > limit_bytes:
            raise ReplyError("ERR this client's fieldsets would exceed client-query-buffer-limit")
        self.by_name[name] = fieldset
        self.memory_bytes += added_bytes

    def discard(self, name: bytes) -> bool:
        fieldset = self.by_name.pop(name, None)
        if fieldset is not None:
            self.memory_bytes -= fieldset.memory_bytes
        return fieldset is not None
