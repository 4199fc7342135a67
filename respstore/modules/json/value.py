"""A JSON document, and the edits that keep its running size.

An edit measures only what it puts in and what it takes out, never the whole document.
"""

from typing import Any, Final, final

from mypy_extensions import mypyc_attr

from respstore.modules.json.path import Path
from respstore.modules.json.selection import Match, select
from respstore.modules.json.text import Parsed
from respstore.modules.json.tree import Size, copy_of, size_of
from respstore.values.base import Value
from respstore.values.footprint import OBJECT

# RedisJSON moves an object's last member into the place of one that is removed. A dict must be
# rebuilt to do that, so it is done only where that costs little: in an object of up to this many
# members, or one that loses a good share of them.
MOST_REORDERED_MEMBERS: Final = 1024
_REORDERED_PER_REMOVAL: Final = 64
# Past this many removals from one array, one pass over it is quicker than a shift for each.
_MOST_SHIFTS: Final = 64
_LARGE_CONTAINER: Final = 128
_MOST_SEARCHED_CONTAINERS: Final = 256


@final
@mypyc_attr(acyclic=True)
class JsonValue(Value):
    def __init__(self, root: object, size: Size) -> None:
        self.root = root
        self.totals = Size()
        self.totals.add(size, 1)

    def size(self) -> int:
        return int(self.totals.nodes)

    def copy(self) -> "JsonValue":
        return JsonValue(copy_of(self.root), self.totals)

    def payload_bytes(self) -> int:
        return int(self.totals.payload)

    def memory_bytes(self) -> int:
        return 2 * OBJECT + int(self.totals.memory)

    def containers(self) -> list[object]:
        """The large containers near the root. Finding every one would be as slow as freeing it."""
        large: list[object] = []
        nodes: list[object] = [self.root]
        for node in nodes:
            if isinstance(node, (dict, list)):
                if len(node) > _LARGE_CONTAINER:
                    large.append(node)
                elif len(nodes) < _MOST_SEARCHED_CONTAINERS:
                    children = node.values() if isinstance(node, dict) else node
                    nodes.extend([each for each in children if isinstance(each, (dict, list))])
        return large

    def select(self, path: Path) -> list[Match]:
        return select(self.root, self.totals, path)

    def current(self, match: Match) -> object:
        """What is at a match's place, which an edit through an equal match may have replaced."""
        if match.parent is None:
            return self.root
        container: Any = match.parent.node
        return container[match.key]

    def replace(self, match: Match, node: object, size: Size) -> None:
        self._discount(self.current(match))
        self.totals.add(size, 1)
        self.overwrite(match, node)

    def overwrite(self, match: Match, node: object) -> None:
        """As `replace`, for a node of the same size: a number for a number, for instance."""
        if match.parent is None:
            self.root = node
        else:
            container: Any = match.parent.node
            container[match.key] = node

    def put_member(self, members: dict[str, object], name: str, node: object, size: Size) -> None:
        if name in members:
            self._discount(members[name])
        else:
            self.totals.count_name(name, 1)
        self.totals.add(size, 1)
        members[name] = node

    def insert(self, elements: list[object], index: int, additions: list[Parsed]) -> None:
        elements[index:index] = [each.take() for each in additions]
        for each in additions:
            self.totals.add(each.size, 1)

    def cut(self, elements: list[object], start: int, stop: int) -> None:
        for index in range(start, stop):
            self._discount(elements[index])
        del elements[start:stop]

    def remove_elements(self, elements: list[object], indexes: list[int]) -> int:
        """As in RedisJSON, an index that is given twice also takes the element that moves there."""
        length = len(elements)
        if len(indexes) <= _MOST_SHIFTS:
            for index in sorted(indexes, reverse=True):
                self.cut(elements, index, min(index + 1, len(elements)))
        else:
            doomed = set(indexes)
            for index in doomed:
                self._discount(elements[index])
            elements[:] = [each for index, each in enumerate(elements) if index not in doomed]
        return length - len(elements)

    def remove_members(self, members: dict[str, object], names: list[str]) -> None:
        """Each name must be there, and be given once."""
        most_reordered = max(MOST_REORDERED_MEMBERS, _REORDERED_PER_REMOVAL * len(names))
        order = _order_without(members, names) if len(members) <= most_reordered else []
        for name in names:
            self.totals.count_name(name, -1)
            self._discount(members.pop(name))
        for name in order:
            members[name] = members.pop(name)

    def merge(self, match: Match, patch: object) -> None:
        """Apply a merge patch, as RFC 7396 defines it. No part of the patch is kept."""
        node = self.current(match)
        if isinstance(node, dict) and isinstance(patch, dict):
            self._merge_members(node, patch)
        else:
            merged = _without_nulls(patch)
            self.replace(match, merged, size_of(merged))

    def _merge_members(self, members: dict[str, object], patch: dict[str, object]) -> None:
        for name, change in patch.items():
            member = members.get(name)
            if isinstance(member, dict) and isinstance(change, dict):
                self._merge_members(member, change)
            elif change is not None:
                merged = _without_nulls(change)
                self.put_member(members, name, merged, size_of(merged))
            elif name in members:
                self.remove_members(members, [name])

    def _discount(self, node: object) -> None:
        self.totals.add(size_of(node), -1)


def merge_growth(node: object, patch: object) -> int:
    """By how much `JsonValue.merge` would change the payload."""
    if not isinstance(node, dict) or not isinstance(patch, dict):
        return int(size_of(_without_nulls(patch)).payload - size_of(node).payload)
    growth = 0
    for name, change in patch.items():
        if name not in node:
            growth += 0 if change is None else member_payload(name, _without_nulls(change))
        elif change is None:
            growth -= member_payload(name, node[name])
        else:
            growth += merge_growth(node[name], change)
    return growth


def member_payload(name: str, node: object) -> int:
    size = size_of(node)
    size.count_name(name, 1)
    return int(size.payload)


def _without_nulls(patch: object) -> object:
    if isinstance(patch, dict):
        return {name: _without_nulls(each) for name, each in patch.items() if each is not None}
    return copy_of(patch)


def _order_without(members: dict[str, object], names: list[str]) -> list[str]:
    order = list(members)
    places = {name: index for index, name in enumerate(order)}
    for name in names:
        last = order.pop()
        if last != name:
            order[places[name]] = last
            places[last] = places[name]
    return order
