"""Members with scores, in two arrays side by side, so that searching scores touches no object."""

from librt.vecs import append, extend, pop, vec
from mypy_extensions import i64, mypyc_attr


@mypyc_attr(acyclic=True)
class Scored:
    """No score is NaN. The order is by score, and then by member."""

    def __init__(self, members: list[bytes], scores: vec[float]) -> None:
        self.members = members
        self.scores = scores

    def append(self, member: bytes, score: float) -> None:
        self.members.append(member)
        self.scores = append(self.scores, score)

    def extend(self, other: "Scored", start: i64, stop: i64) -> None:
        members = self.members
        scores = self.scores
        for index in range(start, stop):
            members.append(other.members[index])
            scores = append(scores, other.scores[index])
        self.scores = scores

    def insert_at(self, index: i64, member: bytes, score: float) -> None:
        self.members.insert(index, member)
        scores = append(self.scores, score)
        for position in range(len(scores) - 1, index, -1):
            scores[position] = scores[position - 1]
        scores[index] = score
        self.scores = scores

    def pop_at(self, index: i64) -> bytes:
        self.scores = pop(self.scores, index)[0]
        return self.members.pop(index)

    def delete(self, start: i64, stop: i64) -> None:
        if stop - start == 1:
            self.pop_at(start)
        else:
            del self.members[start:stop]
            self.scores = extend(self.scores[:start], self.scores[stop:])

    def reverse(self) -> None:
        self.members.reverse()
        scores = self.scores
        last = len(scores) - 1
        for index in range(len(scores) // 2):
            scores[index], scores[last - index] = scores[last - index], scores[index]

    def is_in_order(self) -> bool:
        scores = self.scores
        for index in range(1, len(scores)):
            if scores[index - 1] > scores[index] or (
                scores[index - 1] == scores[index] and self.members[index - 1] > self.members[index]
            ):
                return False
        return True

    def in_order(self) -> "Scored":
        """Itself if it is in order already."""
        if self.is_in_order():
            return self
        ordered = no_members(len(self.scores))
        for index in sorted_positions(self.scores, self.members):
            ordered.append(self.members[index], self.scores[index])
        return ordered

    def search(self, score: float, member: bytes | None, inclusive: bool) -> i64:
        """How many, being in order, are below this point or at it too. None: by scores alone."""
        scores = self.scores
        low: i64 = 0
        high = len(scores)
        while low < high:
            middle = (low + high) >> 1
            if scores[middle] != score:
                counted = scores[middle] < score
            else:
                counted = (
                    inclusive
                    if member is None
                    else precedes(self.members[middle], member, inclusive)
                )
            if counted:
                low = middle + 1
            else:
                high = middle
        return low


@mypyc_attr(acyclic=True)
class Visitor:
    """Looks at members where they are stored, a stretch at a time."""

    def visit(self, scored: Scored, start: i64, stop: i64) -> bool:
        """False to see no more."""
        raise NotImplementedError


def no_members(capacity: i64 = 0) -> Scored:
    return Scored([], vec[float](capacity=capacity))


def precedes(member: bytes, other: bytes, or_equals: bool) -> bool:
    return member <= other if or_equals else member < other


def positions(size: i64) -> vec[i64]:
    numbers = vec[i64]([0] * size)
    for position in range(size):
        numbers[position] = position
    return numbers


def sorted_positions(scores: vec[float], members: list[bytes] | None) -> vec[i64]:
    """The positions in order of score, by merging. Ties go by member, or else stay as they are."""
    size = len(scores)
    order = positions(size)
    merged = vec[i64]([0] * size)
    width: i64 = 1
    while width < size:
        position: i64 = 0
        while position < size:
            left = position
            right = middle = min(position + width, size)
            stop = min(middle + width, size)
            while position < stop:
                if left == middle or right == stop:
                    takes_left = right == stop
                else:
                    first = order[left]
                    second = order[right]
                    takes_left = scores[first] <= scores[second]
                    if members is not None and scores[first] == scores[second]:
                        takes_left = members[first] <= members[second]
                if takes_left:
                    merged[position] = order[left]
                    left += 1
                else:
                    merged[position] = order[right]
                    right += 1
                position += 1
        order, merged = merged, order
        width *= 2
    return order
