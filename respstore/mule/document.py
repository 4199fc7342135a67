"""A Mule XML file as a flat list of elements that know their line and their surroundings."""

from dataclasses import dataclass, field
from typing import Final
from xml.parsers import expat

from respstore.mule.source import Place, Problem, read_file

MULE: Final = "http://www.mulesoft.org/schema/mule"
CORE: Final = f"{MULE}/core"
SPRING_BEANS: Final = "http://www.springframework.org/schema/beans"
_SPRING_SHORTHAND: Final = "http://www.springframework.org/schema/p "


@dataclass(frozen=True, eq=False)
class Element:
    namespace: str
    tag: str
    attributes: dict[str, str]  # those with no namespace, so not doc:name
    place: Place
    parent: "Element | None"
    owner: "Element | None"  # the nearest ancestor with a name: a strategy, or a flow
    shorthand_properties: dict[str, str]  # Spring's p:name="value"
    children: "list[Element]" = field(default_factory=list)
    text: list[str] = field(default_factory=list)  # kept only for Spring's <value>

    @property
    def kind(self) -> tuple[str, str]:
        return self.namespace, self.tag

    def remark(self, message: str) -> str:
        return f"{self.place}: note: <{self.tag}> {message}"


def read_elements(path: str) -> list[Element]:
    parser = expat.ParserCreate(namespace_separator=" ")
    elements: list[Element] = []
    unclosed: list[Element] = []

    def start(name: str, attributes: dict[str, str]) -> None:
        namespace, _, tag = name.rpartition(" ")
        plain = {key: value for key, value in attributes.items() if " " not in key}
        parent = unclosed[-1] if unclosed else None
        # The name of a Spring property is that of a setting, and would make a poor one for a store.
        is_owner = parent is not None and "name" in parent.attributes and parent.tag != "property"
        owner = parent if parent is None or is_owner else parent.owner
        place = Place(path, parser.CurrentLineNumber)
        shorthand = {
            key.removeprefix(_SPRING_SHORTHAND): value
            for key, value in attributes.items()
            if key.startswith(_SPRING_SHORTHAND)
        }
        element = Element(namespace, tag, plain, place, parent, owner, shorthand)
        if parent is not None:
            parent.children.append(element)
        elements.append(element)
        unclosed.append(element)

    def characters(text: str) -> None:
        if unclosed[-1].tag == "value":
            unclosed[-1].text.append(text)

    def doctype(name: str, system_id: str | None, public_id: str | None, has_subset: bool) -> None:
        # Entities can be declared nowhere else, so none can read a file or blow up in size.
        if system_id or has_subset:
            place = Place(path, parser.CurrentLineNumber)
            raise Problem(place, "a DOCTYPE with entities or a DTD is not accepted: remove it")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda name: unclosed.pop()
    parser.CharacterDataHandler = characters
    parser.StartDoctypeDeclHandler = doctype
    try:
        parser.Parse(read_file(path), True)
    except expat.ExpatError as error:
        reason = expat.errors.messages[error.code]
        raise Problem(Place(path, error.lineno), f"not well-formed XML: {reason}") from None
    except (LookupError, ValueError) as error:
        raise Problem(Place(path, 1), f"cannot read its encoding ({error}): use UTF-8") from None
    return elements
