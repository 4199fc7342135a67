import random
import re

import pytest

from respstore.base.errors import ReplyError
from respstore.formats.rdb.dump import dump_value, load_value
from respstore.modules.array.regex import compile_regex
from respstore.modules.array.value import LAST_INDEX, SLICE_ELEMENTS, ArrayValue
from tests.support.processes import release_process
from tests.support.wire import Connection, Error


def test_indexes_and_ranges(same_as):
    same_as(
        "8.8",
        f"""
        ARSET a 0 x y z
        ARMSET a 2 zz 9 far {LAST_INDEX} last
        ARSET a {LAST_INDEX} one two
        ARSET a -1 x
        ARMSET a 1 x 2
        ARMGET a 0 +2 3
        ARGETRANGE a 10 0
        ARGETRANGE a 0 1000000
        ARGETRANGE missing 0 1
        ARSCAN a {LAST_INDEX} 0 LIMIT 2
        ARINFO a FULL
        ARLEN a
        ARCOUNT a
        TYPE a
        OBJECT ENCODING a
        ARDEL a 1 1 4
        ARDELRANGE a {LAST_INDEX} 5 0 0
        ARLEN a
        ARDEL a 2
        EXISTS a
        """,
    )


def test_the_cursor_and_rings(same_as):
    same_as(
        "8.8",
        f"""
        ARINSERT a x y
        ARSEEK a {LAST_INDEX}
        ARINSERT a x y
        ARINSERT a z
        ARNEXT a
        ARSEEK missing 0
        ARRING r 3 a b c d
        ARLASTITEMS r 9
        ARRING r 5 e
        ARGETRANGE r 0 4
        ARRING r 2 f
        ARLASTITEMS r 2 REV
        ARRING r 0 g
        ARMSET gaps 0 a 2 c 5 f
        ARLASTITEMS gaps 5
        ARRING gaps 3 z
        ARSCAN gaps 0 9
        """,
    )


def test_searches_and_sums(same_as):
    same_as(
        "8.8",
        r"""
        ARSET a 0 Apple 12 1.5 "" pineapple -5 1e3 0.1 007 inf
        ARGREP a - + MATCH apple
        ARGREP a + - MATCH apple NOCASE WITHVALUES LIMIT 1
        ARGREP a - + GLOB 1* RE [.e] AND
        ARGREP a 1 8 EXACT "" RE ^-?[[:digit:]]+$
        ARGREP a - + RE (
        ARGREP a - + RE "(a)\\1"
        ARGREP a - + RE ""
        ARGREP a - + RE "\\1"
        ARGREP a - + LIMIT 1
        AROP a 0 8 SUM
        AROP a 0 9 SUM
        AROP a 9 0 MIN
        AROP a 0 9 XOR
        AROP a 0 0 MAX
        AROP a 0 99 USED
        AROP a 0 99 MATCH 12
        AROP a 0 99 MEAN
        """,
    )


def test_payloads_pass_to_and_from_redis(rig, tmp_path):
    elements = ["x", "12", "-1.5", "3.0", "-0.0", "", "007", "long" * 20, 2**60]
    ours = rig.connect()
    with release_process("8.8", tmp_path) as server, Connection(server.port) as redis:
        redis("ARINSERT", "a", *elements)
        ours("RESTORE", "a", 0, redis("DUMP a"))
        redis("RESTORE", "back", 0, ours("DUMP a"))
        assert ours("ARSCAN a 0 99") == redis("ARSCAN a 0 99") == redis("ARSCAN back 0 99")
        assert ours("ARNEXT a") == redis("ARNEXT back") == len(elements)


@pytest.mark.parametrize("spacing", [1, 3, 2**48])
def test_it_behaves_as_a_dict_across_slices(spacing):
    chance, value, model = random.Random(spacing), ArrayValue(), {}
    size = 3 * SLICE_ELEMENTS
    for number in [*range(size // 3, size), *chance.sample(range(size), size // 2)]:
        index = number * spacing
        assert value.put(index, b"%d" % number) == (index not in model)
        model[index] = b"%d" % number
    assert len(value.slices) > 2
    for _ in range(15):
        low = chance.randrange(size) * spacing
        high = low + chance.choice([0, 50, SLICE_ELEMENTS]) * spacing
        inside = sorted(index for index in model if low <= index <= high)
        assert [index for run, _ in value.runs(high, low, 100) for index in run] == inside[::-1]
        assert value.with_gaps(low, low + 5000) == [model.get(low + n) for n in range(5001)]
        assert value.get(low) == model.get(low)
        assert value.remove_range(low, high) == len([model.pop(index) for index in inside])
        assert value.length() == max(model, default=-1) + 1
    twin = load_value(dump_value(value))
    runs = twin.runs(0, LAST_INDEX, 1000)
    assert {index: each for run in runs for index, each in zip(*run, strict=True)} == model
    assert twin.payload_bytes() == value.payload_bytes() == sum(map(len, model.values()))


def random_pattern(chance, depth):
    if depth == 0:
        return chance.choice(["a", "b", "B", ".", "[^a]", "[a-c]", r"\d", r"\w", "^", "$"])
    parts = [random_pattern(chance, chance.randrange(depth)) for _ in range(chance.randint(1, 3))]
    repetition = chance.choice(["", "", "*", "+", "?", "{2}", "{1,2}", "{2,}", "*?"])
    return "(" + chance.choice(["", "|"]).join(parts) + ")" + repetition


def test_regular_expressions_agree_with_pythons():
    chance = random.Random(3)
    for _ in range(300):
        pattern, ignores_case = random_pattern(chance, 2).encode(), chance.random() < 0.3
        ours, pythons = (
            compile_regex(pattern, ignores_case),
            re.compile(pattern, re.I * ignores_case),
        )
        for _ in range(8):
            subject = bytes(chance.choices(b"abAB1 ", k=chance.randrange(6)))
            assert ours.occurs_in(subject) == bool(pythons.search(subject)), (pattern, subject)


def test_any_pattern_compiles_or_is_refused():
    chance, outcomes = random.Random(4), set()
    for _ in range(3000):
        pattern = bytes(chance.choices(b"a1x()[]{}^$|*+?\\-:,.QEi", k=chance.randint(1, 8)))
        try:
            outcomes.add(compile_regex(pattern, False).occurs_in(b"a1"))
        except ReplyError:
            outcomes.add(None)
    assert outcomes == {True, False, None}


def test_patterns_that_would_take_for_ever_are_answered_or_refused(rig):
    client = rig.connect()
    client("ARSET", "a", 0, "a" * 5000 + "!")
    assert client("ARGREP", "a", "-", "+", "RE", "^(a+)+$") == []
    for pattern in ["((a{255}){255}){255}", "(((){255}){255}){255}", "(" * 999 + ")" * 999]:
        assert isinstance(client("ARGREP", "a", "-", "+", "RE", pattern), Error)
