"""A counted B+ tree of members in score order: searches, ranks and edits all take O(log n).

A leaf holds its members. An inner node holds separators: separator i is above all of `children[i]`
and at or below all of `children[i + 1]`. A separator may outlive its member. Every leaf is at the
same depth. A node may be too wide or too narrow just after an edit, until its parent mends it.
"""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr

from respstore.values.scored import Scored, Visitor

_WIDEST: Final = 64
_NARROWEST: Final = 16
_BUILT_WIDTH: Final = 48


@final
@mypyc_attr(acyclic=True)
class ScoreTree(Scored):
    def __init__(
        self, members: list[bytes], scores: vec[float], children: "list[ScoreTree] | None"
    ) -> None:
        size = len(scores) if children is None else _total_size(children)
        super().__init__(members, scores)
        self.children = children
        self.size: i64 = size

    def copy(self) -> "ScoreTree":
        children = self.children
        copies = None if children is None else [child.copy() for child in children]
        return ScoreTree(self.members.copy(), self.scores[:], copies)

    def add_leaf_lists(self, found: list[object]) -> None:
        """Append each list of leaves that is below this node."""
        children = self.children
        if children is None:
            return
        if children[0].children is None:
            found.append(children)
        else:
            for child in children:
                child.add_leaf_lists(found)

    def balanced_root(self) -> "ScoreTree":
        """The node to use as the root after an edit of this one."""
        if len(self.scores) > _WIDEST:
            root = ScoreTree([], vec[float](), [self])
            root._split_child(0)
            return root
        children = self.children
        if children is not None and len(children) == 1:
            return children[0].balanced_root()
        return self

    def insert(self, member: bytes, score: float) -> None:
        self.size += 1
        index = self.search(score, member, True)
        children = self.children
        if children is None:
            self.insert_at(index, member, score)
            return
        child = children[index]
        child.insert(member, score)
        if len(child.scores) > _WIDEST:
            self._split_child(index)

    def remove(self, member: bytes, score: float) -> bytes:
        """Remove a member that has this score. Returns the tree's own copy of it."""
        self.size -= 1
        index = self.search(score, member, True)
        children = self.children
        if children is None:
            return self.pop_at(index - 1)
        member = children[index].remove(member, score)
        self._mend_child(index)
        return member

    def remove_ranks(self, start: i64, stop: i64) -> None:
        """Remove the ranks from `start` to before `stop`. At least one member must remain."""
        self.size -= stop - start
        children = self.children
        if children is None:
            self.delete(start, stop)
            return
        index, before = _child_at(children, start, self.size + stop - start)
        start -= before
        stop -= before
        first = index
        while stop > 0:
            size = children[index].size
            if start == 0 and stop >= size:
                children.pop(index)
                self.pop_at(index - 1 if index else index)
            else:
                children[index].remove_ranks(start, min(stop, size))
                index += 1
            start = 0
            stop -= size
        while index > first:
            index -= 1
            self._mend_child(index)

    def count_up_to(self, score: float, member: bytes | None, inclusive: bool) -> i64:
        """As `search`, over the whole tree."""
        index = self.search(score, member, inclusive)
        children = self.children
        if children is None:
            return index
        count = children[index].count_up_to(score, member, inclusive)
        if index * 2 < len(children):
            for before in range(index):
                count += children[before].size
            return count
        for after in range(index, len(children)):
            count -= children[after].size
        return count + self.size

    def collect(self, start: i64, stop: i64, found: Scored) -> None:
        """Append the members ranked from `start` to before `stop`."""
        children = self.children
        if children is None:
            found.extend(self, start, stop)
            return
        index, before = _child_at(children, start, self.size)
        while before < stop:
            size = children[index].size
            children[index].collect(max(start, before) - before, min(stop - before, size), found)
            before += size
            index += 1

    def visit(self, low: float, high: float, visitor: Visitor) -> bool:
        """Show the visitor the scores from `low` to below `high`. False once it has had enough."""
        index = self.search(low, None, False)
        stop = index
        while stop < len(self.scores) and self.scores[stop] < high:
            stop += 1
        children = self.children
        if children is None:
            return visitor.visit(self, index, stop)
        while index <= stop and children[index].visit(low, high, visitor):
            index += 1
        return index > stop

    def lowest_score(self) -> float:
        children = self.children
        return self.scores[0] if children is None else children[0].lowest_score()

    def _split_child(self, index: i64) -> None:
        children = self.children
        assert children is not None
        left = children[index]
        middle = len(left.scores) // 2
        self.insert_at(index, left.members[middle], left.scores[middle])
        below = left.children
        if below is None:
            right = ScoreTree(left.members[middle:], left.scores[middle:], None)
        else:
            after = middle + 1
            right = ScoreTree(left.members[after:], left.scores[after:], below[after:])
            left.children = below[:after]
        left.members = left.members[:middle]
        left.scores = left.scores[:middle]
        left.size -= right.size
        children.insert(index + 1, right)

    def _mend_child(self, index: i64) -> None:
        """Merge a child that has grown narrow with its neighbour."""
        children = self.children
        assert children is not None
        if len(children) == 1 or len(children[index].scores) >= _NARROWEST:
            return
        if index == len(children) - 1:
            index -= 1
        left = children[index]
        right = children.pop(index + 1)
        if left.children is not None and right.children is not None:
            left.extend(self, index, index + 1)
            left.children.extend(right.children)
        self.pop_at(index)
        left.extend(right, 0, len(right.scores))
        left.size += right.size
        if len(left.scores) > _WIDEST:
            self._split_child(index)


def _child_at(children: list[ScoreTree], rank: i64, total: i64) -> tuple[i64, i64]:
    """The index of the child that has a rank, sought from the nearer end, and its first rank."""
    index: i64 = 0
    before: i64 = 0
    if rank * 2 > total:
        index = len(children)
        before = total
        while before > rank:
            index -= 1
            before -= children[index].size
    else:
        while rank >= before + (size := children[index].size):
            before += size
            index += 1
    return index, before


def _total_size(nodes: list[ScoreTree]) -> i64:
    total: i64 = 0
    for node in nodes:
        total += node.size
    return total


def tree_of(ordered: Scored) -> ScoreTree:
    size = len(ordered.scores)
    capacity: i64 = _BUILT_WIDTH
    while capacity < size:
        capacity *= _BUILT_WIDTH
    return _built(ordered, 0, size, capacity)


def _built(ordered: Scored, start: i64, stop: i64, capacity: i64) -> ScoreTree:
    """A tree of some of the members, as deep as one that holds `capacity` of them."""
    if capacity == _BUILT_WIDTH:
        return ScoreTree(ordered.members[start:stop], ordered.scores[start:stop], None)
    capacity //= _BUILT_WIDTH
    count = (stop - start + capacity - 1) // capacity
    node = ScoreTree([], vec[float](), None)
    children: list[ScoreTree] = []
    for left in range(count, 0, -1):
        end = start + (stop - start) // left
        if children:
            node.extend(ordered, start, start + 1)
        children.append(_built(ordered, start, end, capacity))
        start = end
    return ScoreTree(node.members, node.scores, children)
