"""A document in memory: dicts, lists, strings, numbers, booleans and None, each called a node.

No container is in two places, so a change to one never shows in another. An integer fits in 64
bits, signed or unsigned, and a float is finite.
"""

import math
from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from respstore.base.numbers import INT64_MIN
from respstore.values.footprint import DICT_ENTRY, EMPTY_DICT, EMPTY_LIST, FLOAT, SLOT, STRING

# How many containers may enclose one another. It is the most that RedisJSON's parser accepts.
MOST_DEPTH: Final = 127
LARGEST_INTEGER: Final = (1 << 64) - 1

_NUMBER_PAYLOAD: Final = 8
# A `str` has a longer header than a `bytes`, and a dict's first table has room for five members.
_TEXT: Final = STRING + 16
_OBJECT: Final = EMPTY_DICT + 64


def utf8_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


@final
@mypyc_attr(acyclic=True)
class Size:
    """Totals over nodes. They depend on the content alone, so that they can be kept by addition.

    The payload is the UTF-8 bytes of strings and names, 8 for a number, and 1 more for each node.
    """

    def __init__(self) -> None:
        self.nodes: i64 = 0
        self.payload: i64 = 0
        self.memory: i64 = 0
        # Whether a number was counted that a document cannot hold.
        self.has_unfit_number = False

    def count(self, node: object) -> i64:
        """Add a node and all that is in it. Returns how deep its containers go."""
        self.nodes += 1
        self.payload += 1
        self.memory += SLOT
        deepest: i64 = 0
        if isinstance(node, str):
            length: i64 = utf8_length(node)
            self.payload += length
            self.memory += _TEXT + length
        elif isinstance(node, dict):
            self.memory += _OBJECT
            for name, member in node.items():
                self.count_name(name, 1)
                deepest = max(deepest, self.count(member))
            return deepest + 1
        elif isinstance(node, list):
            self.memory += EMPTY_LIST
            for element in node:
                deepest = max(deepest, self.count(element))
            return deepest + 1
        elif node is not None and not isinstance(node, bool):
            self.payload += _NUMBER_PAYLOAD
            self.memory += FLOAT
            if isinstance(node, float):
                if math.isinf(node):
                    self.has_unfit_number = True
            elif isinstance(node, int) and not INT64_MIN <= node <= LARGEST_INTEGER:
                self.has_unfit_number = True
        return 0

    def count_name(self, name: str, times: i64) -> None:
        length: i64 = utf8_length(name)
        self.payload += times * length
        self.memory += times * (DICT_ENTRY + length)

    def add(self, other: "Size", times: i64) -> None:
        self.nodes += times * other.nodes
        self.payload += times * other.payload
        self.memory += times * other.memory


def size_of(node: object) -> Size:
    size = Size()
    size.count(node)
    return size


def copy_of(node: object) -> object:
    if isinstance(node, dict):
        return {name: copy_of(member) for name, member in node.items()}
    if isinstance(node, list):
        return [copy_of(element) for element in node]
    return node


def is_number(node: object) -> bool:
    return isinstance(node, (int, float)) and not isinstance(node, bool)


def are_same(left: object, right: object) -> bool:
    """Unlike `==`, this tells 1 from 1.0 and from true. The order of members does not count."""
    if type(left) is not type(right):
        return False
    if isinstance(left, dict) and isinstance(right, dict):
        return len(left) == len(right) and all(
            name in right and are_same(member, right[name]) for name, member in left.items()
        )
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(
            are_same(element, right[index]) for index, element in enumerate(left)
        )
    return left == right


def type_name(node: object) -> bytes:
    if isinstance(node, str):
        return b"string"
    if isinstance(node, bool):
        return b"boolean"
    if isinstance(node, int):
        return b"integer"
    if isinstance(node, float):
        return b"number"
    if isinstance(node, dict):
        return b"object"
    return b"null" if node is None else b"array"
