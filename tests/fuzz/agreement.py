"""Whether two replies agree. Their bytes must, except in what Redis does not promise."""

import re

from tests.fuzz.generator import COMMANDS
from tests.support.wire import split_replies

# The two servers run a request at slightly different times.
_CLOCK_SLACK_MS = 60_000
_SCRIPT_DIGEST = re.compile(rb"script: [0-9a-f]{40},")


def replies_agree(request, expected, actual):
    # Valkey 9.1 leaves the script's digest out of an error.
    if expected in (actual, _SCRIPT_DIGEST.sub(b"script:", actual)):
        return True
    if expected[:1] != actual[:1] or expected[:1] == b"-":
        return False
    if request[0] == b"EVAL":
        request = request[3:]
    if request[0].startswith((b"Z", b"BZ")):
        expected, actual = _without_negative_zero(expected), _without_negative_zero(actual)
    rule = _rule_for([word.upper() for word in request])
    return expected == actual or (rule is not None and rule(_tree(expected), _tree(actual)))


def values_agree(expected, actual):
    """For parsed data, in which only Unix times may differ."""
    if type(expected) is not type(actual):
        return False
    if isinstance(expected, dict):
        return values_agree(sorted(expected.items()), sorted(actual.items()))
    if isinstance(expected, (list, tuple)):
        return len(expected) == len(actual) and all(map(values_agree, expected, actual))
    if isinstance(expected, int) and expected > 10**12:
        return abs(expected - actual) < _CLOCK_SLACK_MS
    return expected == actual


def items_of(raw):
    """The replies inside an aggregate one."""
    return split_replies(raw.partition(b"\r\n")[2])


def _without_negative_zero(raw):
    """Redis keeps the sign of a zero score in only one of its two encodings."""
    return raw.replace(b",-0\r\n", b",0\r\n").replace(b"$2\r\n-0\r\n", b"$1\r\n0\r\n")


def _tree(raw):
    """A scalar's bytes, or a list of an aggregate's header and its items."""
    if raw[:1] not in b"*~%":
        return raw
    return [raw.partition(b"\r\n")[0], *map(_tree, items_of(raw))]


def _rule_for(request):
    name = request[0].decode().lower()
    if name == "zscan" and b"NOSCORES" in request:
        return _same_page
    if name in _RULES:
        return _RULES[name]
    if name in COMMANDS and "nondeterministic_output_order" in COMMANDS[name].tips:
        return _same_items
    return None


def _same_items(expected, actual):
    return sorted(expected, key=repr) == sorted(actual, key=repr)


def _same_pairs(expected, actual):
    return _same_items(*[zip(tree[1::2], tree[2::2], strict=True) for tree in (expected, actual)])


def _same_shape(expected, actual):
    if isinstance(expected, list):
        return expected[0] == actual[0] and all(map(_same_shape, expected[1:], actual[1:]))
    return expected[:1] == actual[:1] and (expected == b"$-1\r\n") == (actual == b"$-1\r\n")


def _same_page(expected, actual):
    """Where a scan stops is free, so only two that ended at once can be compared."""
    ended = expected[1] == actual[1] == b"$1\r\n0\r\n"
    return not ended or _same_items(expected[2], actual[2])


def _same_scored_page(expected, actual):
    """In one encoding, Redis's ZSCAN writes a score with more digits than it needs."""
    for page in (expected[2], actual[2]):
        page[2::2] = [float(score.split()[-1]) for score in page[2::2]]
    return _same_page(expected, actual)


def _close_times(expected, actual):
    if expected == actual:
        return True
    if isinstance(expected, list):
        return expected[0] == actual[0] and all(map(_close_times, expected[1:], actual[1:]))
    if not expected[:1] == actual[:1] == b":":
        return False
    times = int(expected[1:]), int(actual[1:])
    return min(times) >= 0 and abs(times[0] - times[1]) < _CLOCK_SLACK_MS


def _same_but_for_idle_times(expected, actual):
    """XPENDING's rows are an id, a consumer, an idle time and a count."""
    return _close_times(expected, actual) and all(
        isinstance(ours, list) and len(ours) == 5 and ours[4] == theirs[4]
        for theirs, ours in zip(expected[1:], actual[1:], strict=True)
    )


def _same_but_for_claimed_idle_times(expected, actual):
    """A claimed entry is an id, its fields, an idle time and a count. Nothing else has integers."""
    if not (isinstance(expected, list) and isinstance(actual, list)):
        return expected == actual
    if expected[0] == actual[0] == b"*4" and expected[3][:1] == b":":
        return (
            _close_times(expected[3], actual[3])
            and expected[:3] + expected[4:] == actual[:3] + actual[4:]
        )
    return expected[0] == actual[0] and all(
        map(_same_but_for_claimed_idle_times, expected[1:], actual[1:])
    )


def _same_stream_info(expected, actual, label=b""):
    if isinstance(expected, list):
        if expected[0] != actual[0]:
            return False
        if label == b"pending":
            return _close_times(expected, actual)
        labels = [item.split()[-1] if isinstance(item, bytes) else b"" for item in expected]
        return all(map(_same_stream_info, expected[1:], actual[1:], labels))
    if label in (b"idle", b"inactive", b"seen-time", b"active-time"):
        return _close_times(expected, actual)
    return expected == actual or label.startswith(b"radix-tree")


_RULES = {
    name: rule
    for names, rule in {
        "spop srandmember hrandfield zrandmember randomkey dump": _same_shape,
        "scan sscan hscan": _same_page,
        "zscan": _same_scored_page,
        "hgetall": _same_pairs,
        "ttl pttl expiretime pexpiretime httl hpttl hexpiretime hpexpiretime": _close_times,
        "xpending": _same_but_for_idle_times,
        "xreadgroup": _same_but_for_claimed_idle_times,
        "xinfo": _same_stream_info,
    }.items()
    for name in names.split()
}
