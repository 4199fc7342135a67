"""What the families of list commands share."""

from respstore.base.errors import WRONG_TYPE, ReplyError
from respstore.commands.arguments.collections import (
    recount_change,
)
from respstore.keyspace.events import LIST
from respstore.keyspace.partition import Partition
from respstore.values.list import ListValue


def as_list(value: object) -> ListValue | None:
    if value is None or isinstance(value, ListValue):
        return value
    raise ReplyError(WRONG_TYPE)


def push_onto(
    db: Partition, key: bytes, value: ListValue | None, elements: list[bytes], left: bool
) -> int:
    if value is None:
        first_elements = elements.copy()
        if left:
            first_elements.reverse()
        value = ListValue(first_elements)
        db.add(key, value)
    else:
        for element in elements:
            value.push(element, left)
    db.changed(key, LIST, b"lpush" if left else b"rpush")
    recount_change(db, len(elements))
    return value.size()


def report_pop(db: Partition, key: bytes, value: ListValue, left: bool, count: int) -> None:
    db.shrunk(key, value, LIST, b"lpop" if left else b"rpop")
    recount_change(db, count)
