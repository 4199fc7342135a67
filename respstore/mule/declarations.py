"""Finds the elements that declare a store, in each form that Mule 3 and Mule 4 have for it.

An element that uses a store without declaring one gets a note, so that no store goes unmentioned.
"""

from dataclasses import dataclass
from typing import Final

from respstore.mule.document import CORE, MULE, SPRING_BEANS, Element

_ENTERPRISE: Final = f"{MULE}/ee/core"
_CONNECTOR: Final = f"{MULE}/os"
_MULE3_CONNECTOR: Final = f"{MULE}/objectstore"
_RUNTIME: Final = (CORE, _ENTERPRISE)


@dataclass(frozen=True)
class Form:
    """One way to declare a store, and what Mule assumes where the declaration is silent."""

    persistent: bool
    # Whether a `persistent` attribute can say otherwise.
    has_choice: bool = True
    # Mule 3 counts in milliseconds, and takes -1 for no limit.
    is_mule3: bool = True
    max_entries: int | None = None
    interval_ms: int | None = None
    # Mule ignores all of the store's limits unless it has these attributes.
    limits_need: tuple[str, ...] = ()


_ALL_LIMITS: Final = ("maxEntries", "entryTtl", "expirationInterval")
_MULE4: Final = Form(True, is_mule3=False)
_IN_MEMORY: Final = Form(False, has_choice=False, max_entries=4000, interval_ms=1000)
_TEXT_FILE: Final = Form(True, max_entries=4000, interval_ms=1000)
_MANAGED: Final = Form(False, limits_need=("maxEntries",))
_PARTITION: Final = Form(False, limits_need=_ALL_LIMITS)
_TRANSIENT: Final = Form(False, has_choice=False)
_PERSISTENT: Final = Form(True, has_choice=False)

_INLINE_FORMS: Final = {
    "in-memory-store": _IN_MEMORY,
    "simple-text-file-store": _TEXT_FILE,
    "managed-store": _MANAGED,
}
# Mule's own classes, as a Spring bean or a `custom-object-store` names them.
_CLASS_FORMS: Final = {
    "InMemoryObjectStore": _IN_MEMORY,
    "TextFileObjectStore": _TEXT_FILE,
    "ManagedObjectStore": _MANAGED,
    "SimpleMemoryObjectStore": _TRANSIENT,
    "PartitionedInMemoryObjectStore": _TRANSIENT,
    "PartitionedPersistentObjectStore": _PERSISTENT,
    "QueuePersistenceObjectStore": _PERSISTENT,
}
_STORE_TAGS: Final = (*_INLINE_FORMS, "private-object-store", "custom-object-store")
_BUILT_IN_TRANSIENT: Final = ("_defaultInMemoryObjectStore", "_defaultTransientUserObjectStore")
_BUILT_IN_PERSISTENT: Final = (
    "_defaultUserObjectStore",
    "_defaultObjectStore",
    "_defaultPersistentObjectStore",
)
_USES_DEFAULT: Final = "uses Mule's default store: use the store `default`, which needs no line"
_OPERATIONS: Final = "store retrieve contains remove clear retrieve-all retrieve-all-keys".split()
_DEDUPLICATORS: Final = (
    "idempotent-message-filter",
    "idempotent-message-validator",
    "idempotent-receiver-router",
    "idempotent-secure-hash-message-filter",
    "idempotent-secure-hash-receiver-router",
)


@dataclass(frozen=True)
class Declaration:
    element: Element
    # None for a store that has no equivalent here.
    form: Form | None
    attributes: dict[str, str]
    # The attributes that may name the store, best first.
    naming: tuple[str, ...] = ()
    # The element whose name the store takes if it has none.
    namesake: Element | None = None


def declaration_in(element: Element) -> Declaration | None:
    namespace, tag, attributes = element.namespace, element.tag, element.attributes
    in_strategy = element.parent is not None and _is_strategy(element.parent)
    # A strategy's store is known by the strategy, whatever label it carries itself.
    naming = ("alias", "storename") if in_strategy else ("alias", "storename", "name")
    if (namespace, tag) == (_CONNECTOR, "object-store"):
        namesake = element.owner if in_strategy else None
        return Declaration(element, _MULE4, attributes, ("name", "alias"), namesake)
    if (namespace, tag) == (_CONNECTOR, "private-object-store"):
        return Declaration(element, _MULE4, attributes, naming, element.owner)
    if (namespace, tag) == (_MULE3_CONNECTOR, "config"):
        return _connector_store(element)
    if (namespace, tag) in ((SPRING_BEANS, "bean"), (CORE, "object")):
        return _bean_store(element)
    if _is_strategy(element) and not _has_store(element) and _own_settings(element):
        form = _MANAGED if len(_own_settings(element).keys() - {"persistent"}) == 3 else None
        return Declaration(element, form, _own_settings(element), (), element)
    if namespace in (*_RUNTIME, _CONNECTOR):
        if tag in _INLINE_FORMS:
            return Declaration(element, _INLINE_FORMS[tag], attributes, naming, element.owner)
        if tag == "custom-object-store":
            settings = _bean_properties(element)
            return Declaration(element, _form_of_class(element), settings, naming, element.owner)
        if in_strategy and tag.endswith("-store") and tag != "spring-object-store":
            return Declaration(element, None, {})
    # Mule 2's namespaces, and fragments that have none, leave the units of time in doubt.
    if tag in _STORE_TAGS and (not namespace or "mule" in namespace):
        return Declaration(element, None, {})
    return None


def note_on(element: Element, declared_names: set[str]) -> str | None:
    """What the printed lines do not say about this element's use of a store."""
    namespace, tag, attributes = element.namespace, element.tag, element.attributes
    if namespace == _CONNECTOR and tag.endswith("object-store") and "config-ref" in attributes:
        return (
            f"has config-ref {attributes['config-ref']!r}, which says where Mule keeps its entries "
            "and is not imported: a client's URL takes its place"
        )
    reference = _reference_in(element)
    if reference in _BUILT_IN_PERSISTENT:
        return _USES_DEFAULT
    if reference in _BUILT_IN_TRANSIENT and declaration_in(element) is None:
        return "uses Mule's default store in memory: declare one with `persistent no`"
    if reference is not None:
        is_known = reference in declared_names or reference in _BUILT_IN_TRANSIENT
        if is_known:
            return _note_on_overridden(element, reference)
        return f"uses the store {reference!r}, which no file here declares"
    if _has_store(element) or declaration_in(element) is not None:
        return None
    if _is_strategy(element) or (
        (namespace, tag) == (_ENTERPRISE, "cache") and "cachingStrategy-ref" not in attributes
    ):
        return "caches in memory, in no declared store: declare one with `persistent no` and limits"
    if namespace == CORE and tag in _DEDUPLICATORS:
        return (
            "keeps ids in memory for five minutes, in no declared store: "
            "declare one with `persistent no entry-ttl 300`"
        )
    is_operation = namespace == _CONNECTOR and tag in _OPERATIONS
    if is_operation or (namespace, tag) in ((CORE, "watermark"), (_MULE3_CONNECTOR, "config")):
        return _USES_DEFAULT
    return None


def _note_on_overridden(element: Element, reference: str) -> str | None:
    if element.kind != (_MULE3_CONNECTOR, "config"):
        return None
    unused = [
        name for name in ("partition", "persistent", *_ALL_LIMITS) if name in element.attributes
    ]
    return f"uses the store {reference!r}, in place of its {', '.join(unused)}" if unused else None


def store_names(elements: list[Element]) -> set[str]:
    """All that an element may call a store of these files."""
    names: set[str] = set()
    for element in elements:
        if element.kind == (_MULE3_CONNECTOR, "config") or declaration_in(element) is not None:
            names.update(filter(None, map(element.attributes.get, ("name", "id", "alias"))))
            # Spring lets `name` hold several.
            names.update(element.attributes.get("name", "").replace(",", " ").split())
    return names


def _is_strategy(element: Element) -> bool:
    is_caching = element.tag in ("object-store-caching-strategy", "http-caching-strategy")
    return is_caching and element.namespace == _ENTERPRISE


def _has_store(element: Element) -> bool:
    has_child = any(child.tag.endswith("-store") for child in element.children)
    return has_child or _reference_in(element) is not None


def _own_settings(strategy: Element) -> dict[str, str]:
    """Late versions of Mule 3 let a strategy carry its store's attributes."""
    wanted = ("persistent", "maxentries", "entryttl", "expirationinterval")
    return {name: value for name, value in strategy.attributes.items() if name.lower() in wanted}


def _reference_in(element: Element) -> str | None:
    if not element.namespace.startswith(MULE):
        return None
    if element.tag in ("spring-object-store", "object-store") and "ref" in element.attributes:
        return element.attributes["ref"]
    if element.namespace == _MULE3_CONNECTOR and "config-ref" in element.attributes:
        return element.attributes["config-ref"]
    for name, value in element.attributes.items():
        if name.lower().replace("-", "").removesuffix("ref").endswith("objectstore"):
            return value or None
    return None


def _connector_store(config: Element) -> Declaration | None:
    """A reference overrides the other attributes. With no partition, it is the default store."""
    if _reference_in(config) in _BUILT_IN_TRANSIENT:
        return Declaration(config, _TRANSIENT, {}, (), config)
    if _has_store(config) or not config.attributes.get("partition"):
        return None
    return Declaration(config, _PARTITION, config.attributes, ("partition",))


def _bean_store(bean: Element) -> Declaration | None:
    form = _form_of_class(bean)
    if form is None and not bean.attributes.get("class", "").endswith("ObjectStore"):
        return None
    settings = _bean_properties(bean)
    if name := bean.attributes.get("id") or bean.attributes.get("name"):
        settings["alias"] = name
    return Declaration(bean, form, settings, ("storename", "alias", "name"), bean.owner)


def _form_of_class(element: Element) -> Form | None:
    package, _, name = element.attributes.get("class", "").rpartition(".")
    return _CLASS_FORMS.get(name) if package.startswith("org.mule.") else None


def _bean_properties(bean: Element) -> dict[str, str]:
    settings = dict(bean.shorthand_properties)
    for child in bean.children:
        if child.tag in ("property", "constructor-arg"):
            name = child.attributes.get("name") or child.attributes.get("key") or child.tag
            inner_text = "".join(text for each in child.children for text in each.text)
            settings[name] = child.attributes.get("value", inner_text)
    return settings
