"""What an instance holds besides its fields counts, in an argument and in a result."""

import dataclasses
from collections import namedtuple
from typing import Any

import pydantic
import pytest

from tests.support.processes import wait_until


@dataclasses.dataclass
class WithClassDefault:
    id: int
    tenant = None


class HasSlot:
    __slots__ = ("tenant",)


@dataclasses.dataclass(slots=True)
class WithInheritedSlot(HasSlot):
    id: int


class Row(namedtuple("Row", "id")):
    pass


class Envelope(pydantic.BaseModel):
    content: Any


@dataclasses.dataclass
class Query(dict):
    id: int


@dataclasses.dataclass
class Refusal(Exception):
    id: int


class Mapped(pydantic.BaseModel):
    """Like an ORM's models, each instance is given something that is no field."""

    id: int

    def model_post_init(self, context):
        self.__dict__["_tracker"] = object()


def of_tenant(kind, tenant):
    made = kind(1)
    made.tenant = tenant
    return made


KINDS = [WithClassDefault, WithInheritedSlot, Row]


@pytest.mark.parametrize("kind", KINDS)
def test_in_an_argument(store, kind):
    tenant_of = store.cached(lambda item: item.tenant)
    assert [tenant_of(of_tenant(kind, each)) for each in "aba"] == ["a", "b", "a"]
    assert tenant_of.cache_info().hits == 1


@pytest.mark.parametrize("kind", KINDS)
def test_in_a_result(store, kind):
    bare = store.cached(lambda: of_tenant(kind, "a"))
    wrapped = store.cached(lambda: Envelope(content=of_tenant(kind, "a")))
    for _ in range(2):
        assert (bare().tenant, wrapped().content.tenant) == ("a", "a")
    assert (bare.cache_info().hits, wrapped.cache_info().hits) == (1, 1)


@pytest.mark.parametrize("kind", [Query, Refusal])
def test_a_dataclass_that_is_also_a_built_in_is_not_taken_for_its_fields(store, kind):
    with pytest.raises(TypeError, match="no stable encoding"):
        store.cached(repr)(kind(1))
    make = store.cached(lambda: kind(1))
    assert (make(), make(), make.cache_info().hits) == (kind(1), kind(1), 0)


def test_a_local_hit_of_an_orm_model_is_as_whole_as_any_other(store):
    load = store.cached(lambda: Mapped(id=1), local=True)
    wait_until(lambda: load() and load.cache_info().local_hits)
    assert "_tracker" in vars(load())
