"""Where words lie in a document, relative to each other.

Each function takes, for each clause, the ascending positions at which it matched. None is empty.
The slop is how many other words lie between the first and the last.
"""

import math

from mypy_extensions import i64


def are_in_order(clauses: list[list[int]], slop: i64, is_phrase: bool) -> bool:
    """Except in a phrase, one word may count for two clauses in a row, as it does in Redis."""
    step: i64 = 1 if is_phrase else 0
    count: i64 = len(clauses)
    cursors = [0] * count
    for first in clauses[0]:
        last: i64 = first
        for clause in range(1, count):
            positions = clauses[clause]
            cursor: i64 = cursors[clause]
            while positions[cursor] < last + step:
                cursor += 1
                if cursor == len(positions):
                    return False
            cursors[clause] = cursor
            last = positions[cursor]
        if last - first - (count - 1) <= slop:
            return True
    return False


def are_near(clauses: list[list[int]], slop: i64) -> bool:
    """In any order. One word alone does not count for all of the clauses."""
    count: i64 = len(clauses)
    cursors = [0] * count
    highest: i64 = max([positions[0] for positions in clauses])
    while True:
        behind: i64 = 0
        lowest: i64 = clauses[0][cursors[0]]
        for clause in range(1, count):
            position: i64 = clauses[clause][cursors[clause]]
            if position < lowest:
                behind, lowest = clause, position
        if lowest == highest:
            behind = _soonest_again(clauses, cursors)
        elif highest - lowest - (count - 1) <= slop:
            return True
        cursors[behind] += 1
        if cursors[behind] == len(clauses[behind]):
            return False
        highest = max(highest, i64(clauses[behind][cursors[behind]]))


def _soonest_again(clauses: list[list[int]], cursors: list[int]) -> int:
    """The clause whose next position is the lowest, or the first if none has another."""
    following = [
        (positions[cursors[clause] + 1], clause)
        for clause, positions in enumerate(clauses)
        if cursors[clause] + 1 < len(positions)
    ]
    return min(following)[1] if following else 0


def spread(clauses: list[list[int]]) -> int:
    """What the older scorers divide by, from the gap between each clause and the next."""
    squares = 0
    for place in range(1, len(clauses)):
        squares += _least_gap(clauses[place - 1], clauses[place]) ** 2
    return math.isqrt(squares)


def _least_gap(left: list[int], right: list[int]) -> int:
    gap = abs(left[0] - right[0])
    on_left = on_right = 0
    while gap > 1 and on_left < len(left) and on_right < len(right):
        gap = min(gap, abs(left[on_left] - right[on_right]))
        if right[on_right] > left[on_left]:
            on_left += 1
        else:
            on_right += 1
    return gap
