"""The further files that Mule XML names: other XML that it imports, and its property files."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Final

from respstore.mule.document import CORE, MULE, SPRING_BEANS, Element, read_elements
from respstore.mule.properties import SECURE, Layer, Resolver, Unresolved, read_properties
from respstore.mule.source import Problem

MAX_NAMED_FILES: Final = 1000

_SPRING_CONTEXT: Final = "http://www.springframework.org/schema/context"
_MULE4_PROPERTIES: Final = {
    (CORE, "configuration-properties"): "",
    (f"{MULE}/secure-properties", "config"): SECURE,
}
_MULE3_PROPERTIES: Final = (
    (_SPRING_CONTEXT, "property-placeholder"),
    (f"{MULE}/secure-property-placeholder", "config"),
)
_IMPORTS: Final = {(CORE, "import"): "file", (SPRING_BEANS, "import"): "resource"}
# Where a project keeps what Mule finds by name, before and after it is built.
_CLASS_PATH: Final = ("", "resources", "classes", "app", "mule", "src/main/resources")
_PROJECT_MARKS: Final = ("pom.xml", "mule-artifact.json", "mule-project.xml")
_MOST_FOLDERS_UP: Final = 6
_PLACEHOLDER: Final = re.compile(r"\$\{[^${}]*\}")


@dataclass
class Project:
    elements: list[Element] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    resolver: Resolver = field(default_factory=lambda: Resolver([]))


def read_project(xml_paths: list[str], property_paths: list[str]) -> Project:
    project = Project()
    given = Layer()
    try:
        for path in property_paths:
            given.values |= read_properties(path)
    except Problem as problem:
        # Any value might have been replaced by that file's, so no store can be trusted.
        project.problems.append(problem)
        return project
    paths = list(xml_paths)
    seen: set[str] = set()
    while paths:
        for path in paths:
            if os.path.realpath(path) not in seen:
                seen.add(os.path.realpath(path))
                try:
                    project.elements += read_elements(path)
                except Problem as problem:
                    project.problems.append(problem)
        project.resolver = _PropertyFiles(project.elements, given, property_paths).resolver()
        paths = [path for path in _imports(project, seen) if os.path.realpath(path) not in seen]
        if len(seen) > MAX_NAMED_FILES + len(xml_paths):
            project.problems.append(Problem(project.elements[-1].place, "too many imports"))
            break
    return project


def _imports(project: Project, seen: set[str]) -> list[str]:
    """The paths of the imported files. The project's notes then name those that are missing."""
    project.notes = []
    names_seen = {os.path.basename(path) for path in seen}
    paths = []
    for element in project.elements:
        if name := element.attributes.get(_IMPORTS.get(element.kind, "")):
            try:
                name = project.resolver.resolve(name)
                paths.append(_locate(name, element))
            except Unresolved as reason:
                if os.path.basename(_without_scheme(name)) not in names_seen:
                    project.notes.append(element.remark(f"of {name!r} is not read: {reason}"))
    return paths


def _without_scheme(name: str) -> str:
    return re.sub(r"^(classpath\*?|file):", "", name)


def _locate(name: str, element: Element) -> str:
    """The file of this name on the class path of the project that the element's file lies in."""
    name = _without_scheme(name)
    for folder in Path(element.place.path).absolute().parents[:_MOST_FOLDERS_UP]:
        for root in _CLASS_PATH:
            if os.path.isfile(path := folder / root / name.lstrip("/")):
                return str(path)
        if any(os.path.exists(folder / mark) for mark in _PROJECT_MARKS):
            break
    if os.path.isabs(name) and os.path.isfile(name):
        return name
    raise Unresolved("the file is not found")


class _PropertyFiles:
    """Stacks the sources of properties in Mule's order, in which the first with a value wins.

    The files on the command line stand for deployment properties and come first. The files that
    the XML names follow, and `global-property` elements come last.
    """

    def __init__(self, elements: list[Element], given: Layer, given_paths: list[str]) -> None:
        self._elements = elements
        self._given = given
        self._given_names = [os.path.basename(path) for path in given_paths]
        self._named: dict[tuple[str, str], Layer] = {}
        self._globals = Layer()
        for element in elements:
            attributes = element.attributes
            if element.kind == (CORE, "global-property") and {"name", "value"} <= attributes.keys():
                self._globals.values[attributes["name"]] = attributes["value"]

    def resolver(self) -> Resolver:
        for element in self._elements:
            if element.kind in _MULE4_PROPERTIES:
                prefix = _MULE4_PROPERTIES[element.kind]
                self._add(element, element.attributes.get("file", ""), prefix)
            elif element.kind in _MULE3_PROPERTIES:
                # Within one of Spring's lists it is the last file that wins.
                for name in reversed(element.attributes.get("location", "").split(",")):
                    self._add(element, name.strip(), None)
        return Resolver([self._given, *self._named.values(), self._globals])

    def _add(self, element: Element, name: str, prefix: str | None) -> None:
        if not name or (name, prefix or "") in self._named:
            return
        if len(self._named) > MAX_NAMED_FILES:
            return
        layer = Layer(prefix=prefix)
        try:
            if len(self._named) == MAX_NAMED_FILES:
                raise Unresolved("there are too many property files")
            if (path := self._path_of(name, element)) is not None:
                layer.values = read_properties(path)
        except (Unresolved, Problem) as reason:
            if element.attributes.get("ignore-resource-not-found") != "true" or "${" in name:
                layer.gap = f"{name!r} ({element.place}), which cannot be read: {reason}"
        if prefix is None:
            # Only Mule 4 has a documented order between a file and a `global-property`.
            shared = layer.values.keys() & self._globals.values.keys()
            layer.disputed = {
                key for key in shared if layer.values[key].strip() != self._globals.values[key]
            }
        self._named[name, prefix or ""] = layer

    def _path_of(self, name: str, element: Element) -> str | None:
        """None if a file on the command line stands for it, as prod.yaml does for ${env}.yaml."""
        with suppress(Unresolved):
            name = Resolver([self._given]).resolve(name)
        pattern = os.path.basename(_PLACEHOLDER.sub("*", _without_scheme(name)))
        if any(fnmatchcase(given, pattern) for given in self._given_names):
            return None
        readable = [layer for layer in self._named.values() if layer.gap is None]
        return _locate(Resolver([self._given, *readable, self._globals]).resolve(name), element)
