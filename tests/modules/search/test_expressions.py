"""The parser of APPLY and FILTER, on its own. test_aggregate.py holds it to the real module."""

import math
import random

import pytest

from respstore.base.errors import ReplyError
from respstore.modules.search.expression.functions import FUNCTIONS
from respstore.modules.search.expression.parser import parse_expression
from respstore.modules.search.expression.values import Row

VALUES = {b"n": 7.0, b"s": b"Hello", b"nothing": None, b"tags": [b"a", b"b"], b"empty": []}
OPERANDS = [
    *"0 1 -1 0.5 -2.5 3 1e308 -1e308 1e17 inf -inf (0/0) NULL @n @s @nothing @tags @empty".split(),
    *["@absent", "''", "'12'", "'%s%'", "'%F %T %j %b %p %z'", "'1,2'", "'1e999,2'", "'é'"],
]
OPERATORS = "+ - * / % ^ == != < <= > >= && ||".split()


def evaluate(text):
    return parse_expression(text.encode()).root.evaluate(Row(VALUES))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2 ^ 3 ^ 2", 512),
        ("(2 ^ 3) ^ 2", 64),
        ("!@n == 8", 1),
        ("1 || @absent", 1),
        ("case(exists(@absent), @absent, 'none')", b"none"),
        ("-1 / 0", -math.inf),
        (r"'it\'s'", b"it's"),
        ("parsetime('2 Mar 21 07:05 pm!', '%e %b %y %I:%M %p')", 1614711900),
        (" || ".join(["@n == 1"] * 4000), 0),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_expression_has_its_value(text, expected):
    assert evaluate(text) == expected


def test_arithmetic_binds_as_in_python():
    chance = random.Random(1)
    for _ in range(300):
        words = [str(chance.randint(1, 9))]
        for _ in range(chance.randint(1, 6)):
            words += [chance.choice("+-*/"), str(chance.randint(1, 9))]
        assert evaluate(" ".join(words)) == eval(" ".join(words))


@pytest.mark.parametrize("text", ["(" * 9000, "!" * 9000, "abs(" * 9000, "2^" * 9000])
def test_deep_nesting_is_refused(text):
    with pytest.raises(ReplyError, match="nested more than 100 deep"):
        evaluate(text)


def test_a_long_expression_is_refused():
    with pytest.raises(ReplyError, match="longer than 65536 bytes"):
        evaluate("1 + " * 20000 + "1")


def test_a_filter_that_fails_accepts_nothing():
    expression = parse_expression(b"@age > 18 && @age < @limit")
    assert expression.properties == [b"age", b"limit"]
    assert expression.accepts({b"age": b"20", b"limit": 30.0})
    assert not expression.accepts({b"age": b"20"})
    assert not expression.accepts({b"age": b"old", b"limit": 30.0})


def test_any_text_gives_a_value_or_an_error_reply():
    chance = random.Random(2)
    pieces = [*OPERANDS, *OPERATORS, *FUNCTIONS, *"((()),,!'\"\\@$ \n\0"]
    values = 0
    for _ in range(12000):
        name, function = chance.choice(list(FUNCTIONS.items()))
        count = chance.randint(function.fewest, min(function.most, 4))
        text = chance.choice(
            [
                "".join(chance.choices(pieces, k=chance.randint(0, 7))),
                f"{name}({', '.join(chance.choices(OPERANDS, k=count))})",
                f" {chance.choice(OPERATORS)} ".join(chance.choices(OPERANDS, k=2)),
            ]
        )
        try:
            value = evaluate(text)
        except ReplyError:
            continue
        assert isinstance(value, float | bytes | list | None), text
        values += 1
    assert values > 3000
