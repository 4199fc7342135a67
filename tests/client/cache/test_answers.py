"""A hit equals the miss in value and type, or the answer is not cached."""

import dataclasses
import enum
import io
import itertools
import math
import pickle
import random
import tempfile
import uuid
from collections import Counter, OrderedDict, defaultdict, deque
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypedDict, TypeVar
from zoneinfo import ZoneInfo

import msgpack
import pydantic
import pytest

from respstore.client import ObjectStore
from respstore.client.cache.answers import Answers

T = TypeVar("T")


class Size(enum.IntEnum):
    SMALL = 1


class Corner(enum.Enum):
    TOP = (0, 1)


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Pair(NamedTuple):
    size: Size
    tags: frozenset[str]


@dataclasses.dataclass(frozen=True)
class Part:
    image: bytes
    size: Size = Size.SMALL
    pair: Pair | None = None


@dataclasses.dataclass
class Box(Generic[T]):
    content: T


class Product(pydantic.BaseModel):
    name: str = pydantic.Field(alias="Name")
    id: uuid.UUID = pydantic.Field(default_factory=uuid.uuid4)
    page: pydantic.HttpUrl | None = None
    parts: list[Part] = []
    related: list["Product"] = []
    extra: Any = None


class Special(Product):
    discount: int = 0


class Order(TypedDict):
    product: Product


class Shouting(pydantic.BaseModel):
    text: str

    @pydantic.field_validator("text")
    @classmethod
    def shout(cls, text):
        return text + "!"


@dataclasses.dataclass(slots=True)
class Price:
    amount: float
    part: Part


class Text(str):
    pass


PART = Part(b"\xff\0", pair=Pair(Size.SMALL, frozenset("a")))
PRODUCT = Product(
    Name="a", page="https://example.com/a", parts=[PART], related=[Product(Name="b")], extra=(1,)
)
LEAVES = [
    *(None, True, 1, 1.0, -0.0, math.inf, math.nan, "", "\0é\ud800", "$type", b"", b"\0\xff", 2j),
    *(date(2026, 1, 1), datetime(2026, 1, 1), datetime(2026, 1, 1, tzinfo=UTC), time(1, 2)),
    datetime(2026, 10, 25, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin")),
    *(timedelta(1, 2, 3), Decimal("1.10"), Fraction(1, 3), Path("a/b"), uuid.UUID(int=1)),
    *(range(3), Size.SMALL, Corner.TOP, Access.READ | Access.WRITE, PART, IPv4Address("10.0.0.1")),
]
_names = itertools.count()


def returning(store, value, annotation=None, name=None, **options):
    def answer():
        return value() if callable(value) else value

    answer.__annotations__ = {} if annotation is None else {"return": annotation}
    return store.cached(answer, name=name or f"answer{next(_names)}", **options)


def random_value(chance, depth):
    if not depth or chance.random() < 0.3:
        return chance.choice([*LEAVES, bytearray(b"a"), PRODUCT, {chance.choice(LEAVES)}])
    items = [random_value(chance, depth - 1) for _ in range(chance.randrange(4))]
    pairs = [(chance.choice([*LEAVES, "a", "b", "value"]), item) for item in items]
    return chance.choice(
        [items, tuple(items), deque(items, 5), dict(pairs), OrderedDict(pairs)]
        + [defaultdict(list, pairs), Counter("hello")]
    )


def test_values_come_back_exactly():
    answers, chance = Answers(random_value, None), random.Random(1)
    for _ in range(500):
        value = random_value(chance, 3)
        data = answers.dumps(value)
        copy = answers.loads(data)
        assert repr(copy) == repr(answers.copier(data, copy)()) == repr(value)


@pytest.mark.parametrize(
    ("value", "annotation"),
    [
        (PRODUCT, Product),
        ([PRODUCT, None], "list[Product | None]"),
        ({"product": PRODUCT}, Order),
        (Box(PART), Box[Part]),
        ({Size.SMALL: {Corner.TOP}}, dict[Size, set[Corner]]),
        (PART.pair, Pair),
        (Shouting(text="a"), Shouting),
        ([Price(amount=1, part=PART)], list[Price]),
        (Product(Name="a", parts=[PART], extra=Size.SMALL), Product),
        (Product(Name="a", related=[Special(Name="b")]), Product | Special),
    ],
)
def test_another_process_reads_the_classes_that_are_annotated(store, value, annotation):
    returning(store, value, annotation, "f")()
    reader = returning(store, value, annotation, "f")
    assert (repr(reader()), reader.cache_info().hits) == (repr(value), 1)


def test_an_entry_whose_class_has_other_fields_is_a_miss(store):
    for fields in (["a"], ["a", "b"], ["b"]):
        row = dataclasses.make_dataclass("Row", [(name, float, 0) for name in fields])
        assert returning(store, row, row, "f")() == row()


def test_a_quick_copy_shares_nothing_that_can_change():
    answers = Answers(random_value, None)
    data = answers.dumps({"products": [PRODUCT], "box": Box({1})})
    first = answers.loads(data)
    copy = answers.copier(data, first)
    for each in (first, copy()):
        each["products"][0].related[0].name = "changed"
        each["products"][0].related[0].extra = 1
        each["products"][0].parts.clear()
        each["box"].content.clear()
    assert repr(copy()) == repr(answers.loads(data))
    assert copy()["products"][0].related[0].model_fields_set == {"name"}


def test_a_model_keeps_which_fields_were_set(store):
    cached = returning(store, PRODUCT, Product)
    assert cached().model_dump(exclude_unset=True) == cached().model_dump(exclude_unset=True)
    assert (cached(), cached.cache_info().hits) == (PRODUCT, 2)


def test_a_class_that_is_not_annotated_is_read_once_the_function_has_returned_it(store):
    special = Special(Name="a")
    returning(store, special, Product, "f")()
    reader = returning(store, special, Product, "f")
    assert [reader(), reader()] == [special] * 2
    assert (reader.cache_info().misses, reader.cache_info().hits) == (1, 1)


@pytest.mark.parametrize(
    "value",
    [object(), Text("a"), [Text("a")], defaultdict(lambda: 1), Box(pydantic.SecretStr("a"))],
)
def test_what_would_not_read_back_as_it_is_goes_uncached(store, caplog, value):
    cached = returning(store, value)
    assert cached() is cached() is value
    assert (cached.cache_info().errors, store.info()["entries"]) == (2, 0)
    assert caplog.text.count("runs uncached: cannot store") == 1


def test_a_codec_is_held_to_the_same(url):
    for codec, value, hits in [(msgpack, [1], 1), (msgpack, (1,), 0), (pickle, Text("a"), 1)]:
        with ObjectStore(url, codec=codec) as store:
            cached = returning(store, value)
            assert type(cached()) is type(cached()) is type(value)
            assert cached.cache_info().hits == hits


@pytest.mark.parametrize(
    "damage",
    [
        *(b"", b"\xff", b"[1", b"[" * 100_000, b"\x00\xffcache1", pickle.dumps(1)),
        b'{"$type":"object","value":["Popen@subprocess",[{},[]]]}',
        b'{"$type":"attached","value":[0,9]}\0a',
        ["not a string"],
    ],
    ids=range(9),
)
def test_an_entry_that_does_not_decode_is_a_miss_and_is_replaced(url, plain, damage):
    with ObjectStore(url, "bound", db=1) as store:
        cached = returning(store, [1], name="f", key=lambda: "k")
        write = ("RPUSH", "f:k", *damage) if isinstance(damage, list) else ("SET", "f:k", damage)
        plain.pipeline().select(1).execute_command(*write).execute()
        assert cached() == cached() == [1]
        assert (cached.cache_info().misses, cached.cache_info().hits) == (1, 1)


@pytest.mark.parametrize("make", [bytes, io.BytesIO, lambda data: {"body": data}])
def test_bytes_are_stored_as_they_are(store, make):
    data = random.Random(1).randbytes(100_000)
    returning(store, make(data))()
    [stored] = store.retrieve_all().values()
    assert data in stored and len(stored) < len(data) + 200


@pytest.mark.parametrize("local", [False, True])
@pytest.mark.parametrize(
    ("make", "content"),
    [
        (io.BytesIO, b"\xffab\r\nc"),
        (io.StringIO, "éab\r\nc"),
        (tempfile.TemporaryFile, b"\xffab"),
        (tempfile.SpooledTemporaryFile, b"\xffab"),
        (lambda: tempfile.TemporaryFile("w+", encoding="utf-8"), "éab\nc"),  # noqa: SIM115
    ],
)
def test_each_hit_is_a_fresh_stream_at_the_same_position(store, make, content, local):
    original = make()
    original.write(content)
    original.seek(0)
    original.read(1)
    cached = returning(store, lambda: original, local=local)
    for _ in range(4):
        with cached() as stream:
            assert stream.read() == content[1:]
            stream.seek(0)
            assert stream.read() == content
    assert cached.cache_info().misses == 1
