import decimal
import math
import random

from respstore.base.numbers import (
    add_wide_floats,
    digit_count,
    format_float,
    format_int,
    parse_float,
    parse_int,
    parse_wide_float,
)


def decimal_texts(count):
    chance = random.Random(3)
    for _ in range(count):
        whole = chance.randrange(10 ** chance.randrange(1, 19))
        fraction = "".join(chance.choices("0001234569", k=chance.randrange(18)))
        exponent = chance.choice(["", "", "", f"e{chance.randrange(-25, 25)}"])
        yield f"{chance.choice(['', '-'])}{whole}.{fraction}{exponent}"


def test_integers_read_back():
    chance = random.Random(4)
    for _ in range(5000):
        value = chance.choice([1, -1]) * chance.getrandbits(chance.randrange(1, 64))
        assert format_int(value) == str(value).encode()
        assert parse_int(format_int(value)) == value


def test_integers_around_each_power_of_ten_are_spelled_and_counted():
    for value in [10**exponent + step for exponent in range(19) for step in (-1, 0, 1)]:
        assert format_int(value) == str(value).encode()
        assert digit_count(value) == len(str(value))


def test_doubles_read_as_python_reads_them_and_read_back():
    for text in decimal_texts(20_000):
        assert parse_float(text.encode()) == float(text), text
        assert float(format_float(float(text))) == float(text), text


def test_doubles_get_the_same_shortest_digits_as_in_python():
    chance = random.Random(5)
    for _ in range(20_000):
        value = math.ldexp(
            chance.getrandbits(chance.choice([1, 8, 24, 44, 53])) | 1, chance.randrange(-66, 0)
        )
        assert decimal.Decimal(format_float(value).decode()) == decimal.Decimal(repr(value)), value


def test_wide_sums_are_exact():
    texts = [text for text in decimal_texts(10_000) if "e" not in text and len(text) < 20]
    with decimal.localcontext(prec=60):
        for left, right in zip(texts, reversed(texts), strict=True):
            exact = decimal.Decimal(left) + decimal.Decimal(right)
            total = add_wide_floats(
                parse_wide_float(left.encode()), parse_wide_float(right.encode())
            )
            assert total.decode() == f"{exact.normalize():f}", (left, right)


def test_doubles_are_spelled_as_redis_spells_them(same_as_redis):
    short = [f"{float(text):.12g}" for text in decimal_texts(300)]
    same_as_redis([f"ZINCRBY z {text} {number}" for number, text in enumerate(short)])
