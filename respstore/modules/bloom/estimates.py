"""What a t-digest can say about its numbers. Each function compresses it first.

Half of a centroid's weight is taken to lie on each side of its mean, evenly up to the neighbour's.
A centroid of weight 1 is an exact number, as are the least and the greatest. The order of the
arithmetic is RedisBloom's, so that the last digits agree.
"""

import math

from mypy_extensions import i64

from respstore.modules.bloom.digest import Digest


def _divide(dividend: float, divisor: float) -> float:
    """As hardware divides, where Python would raise."""
    return dividend * math.inf if divisor == 0.0 else dividend / divisor


def _blend(low: float, low_share: float, high: float, high_share: float) -> float:
    if low > high:
        return _blend(high, high_share, low, low_share)
    mean = _divide(low * low_share + high * high_share, low_share + high_share)
    return max(low, mean) if mean < high else high


def number_at(digest: Digest, fraction: float) -> float:
    """The number that this fraction of all the numbers lie below."""
    digest.compress()
    means, weights, last = digest.means, digest.weights, digest.used - 1
    if last <= 0:
        return means[0] if last == 0 else math.nan
    total = float(digest.weight)
    rank = fraction * total
    first_half, last_half = float(weights[0]) / 2, float(weights[last]) / 2
    if rank < 1:
        return digest.least
    if rank < first_half:
        return digest.least + (rank - 1) / (first_half - 1) * (means[0] - digest.least)
    if rank > total - 1:
        return digest.greatest
    if weights[last] > 1 and total - rank <= last_half:
        share = _divide(total - rank - 1, last_half - 1)
        return digest.greatest - share * (digest.greatest - means[last])
    passed = first_half
    for index in range(last):
        gap = (float(weights[index]) + float(weights[index + 1])) / 2
        if passed + gap > rank:
            return _between(digest, index, rank - passed, passed + gap - rank)
        passed += gap
    return digest.greatest


def _between(digest: Digest, index: i64, past_left: float, short_of_right: float) -> float:
    left, right = digest.means[index], digest.means[index + 1]
    if digest.weights[index] == 1:
        if past_left < 0.5:
            return left
        past_left -= 0.5
    if digest.weights[index + 1] == 1:
        if short_of_right <= 0.5:
            return right
        short_of_right -= 0.5
    return _blend(left, short_of_right, right, past_left)


def fraction_below(digest: Digest, number: float) -> float:
    """Numbers that equal this one count as half."""
    digest.compress()
    means, weights, last = digest.means, digest.weights, digest.used - 1
    if last < 0:
        return math.nan
    if not digest.least <= number <= digest.greatest:
        return 0.0 if number < digest.least else 1.0
    if last == 0:
        return 0.5
    total = float(digest.weight)
    if number < means[0]:
        return _in_tail(number - digest.least, means[0] - digest.least, weights[0]) / total
    if number > means[last]:
        reach = digest.greatest - means[last]
        return 1 - _in_tail(digest.greatest - number, reach, weights[last]) / total
    passed = 0.0
    for index in range(last):
        if means[index] == number:
            return (passed + _weight_of_run(digest, index) / 2) / total
        if number < means[index + 1]:
            left, right = float(weights[index]), float(weights[index + 1])
            exact_left, exact_right = 0.5 if left == 1 else 0.0, 0.5 if right == 1 else 0.0
            spread = (left + right) / 2 - exact_left - exact_right
            part = _divide(spread * (number - means[index]), means[index + 1] - means[index])
            return (passed + left / 2 + exact_left + (part if spread else 0.0)) / total
        passed += float(weights[index])
    return 1 - 0.5 / total


def _in_tail(distance: float, reach: float, weight: i64) -> float:
    """The weight within `distance` of an end, whose nearest centroid is `reach` from it."""
    return 0.5 if distance == 0.0 else 1 + distance / reach * (float(weight) / 2 - 1)


def _weight_of_run(digest: Digest, start: i64) -> float:
    """Of the centroids from this one on that have its mean."""
    weight, index = 0.0, start
    while index < digest.used and digest.means[index] == digest.means[start]:
        weight += float(digest.weights[index])
        index += 1
    return weight


def trimmed_mean(digest: Digest, low: float, high: float) -> float:
    """The mean of the numbers between two quantiles."""
    digest.compress()
    if digest.used <= 1:
        return digest.means[0] if digest.used else math.nan
    start = float(math.floor(float(digest.weight) * low))
    end = float(math.ceil(float(digest.weight) * high))
    passed = total = counted = 0.0
    for index in range(digest.used):
        weight = float(digest.weights[index])
        share = min(max(0.0, end - passed), weight - min(max(0.0, start - passed), weight))
        total += digest.means[index] * share
        counted += share
        passed += weight
        if passed >= end:
            break
    return _divide(total, counted)
