"""Property files, and the `${...}` placeholders that refer to them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Final

import yaml

from respstore.mule.source import Place, Problem, read_file

MAX_PROPERTIES: Final = 200_000
MAX_NESTING: Final = 32
MAX_VALUE_CHARS: Final = 4096
SECURE: Final = "secure::"

_ENTRY: Final = re.compile(r"((?:[^\\=:\s]|\\.)*+)\s*+[=:]?\s*+(.*)", re.DOTALL)
_ESCAPE: Final = re.compile(r"\\(u[0-9a-fA-F]{4}(?:\\u[0-9a-fA-F]{4})*|.)")
_CONTROLS: Final = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}
_BRACKET: Final = re.compile(r"(\$\{|\})")


class Unresolved(Exception):
    """A placeholder has no usable value."""


def read_properties(path: str) -> dict[str, str]:
    content = read_file(path)
    is_yaml = path.lower().endswith((".yaml", ".yml"))
    return _from_yaml(path, content) if is_yaml else _from_java(path, content)


def _from_java(path: str, content: bytes) -> dict[str, str]:
    if b"\0" in content:
        raise Problem(Place(path), "not UTF-8 text (is it UTF-16?): save it as UTF-8")
    properties = {}
    for line in _logical_lines(content.decode("utf-8-sig", "surrogateescape")):
        if entry := _ENTRY.match(line):
            properties[_ESCAPE.sub(_unescape, entry[1])] = _ESCAPE.sub(_unescape, entry[2])
    return properties


def _logical_lines(text: str) -> Iterator[str]:
    pieces: list[str] = []
    for physical in [*re.split(r"\r\n?|\n", text), ""]:
        line = physical.lstrip()
        if not pieces and (not line or line[0] in "#!"):
            continue
        if (len(line) - len(line.rstrip("\\"))) % 2:
            pieces.append(line[:-1])
        else:
            yield "".join([*pieces, line])
            pieces.clear()


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    if code[0] == "u" and len(code) > 1:  # UTF-16 units, of which a character may take two
        return bytes.fromhex(code.replace("\\", "").replace("u", "")).decode("utf-16-be", "replace")
    return _CONTROLS.get(code, code)


def _from_yaml(path: str, content: bytes) -> dict[str, str]:
    """Nested keys joined by dots. Nodes are read, not built, so every value stays as written."""
    try:
        documents = list(yaml.compose_all(content, yaml.BaseLoader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise Problem(Place(path, line), f"not valid YAML: {error.problem}") from None
    except yaml.YAMLError as error:
        reason = str(error).splitlines()[0]
        raise Problem(Place(path), f"not UTF-8 text ({reason}): save it as UTF-8") from None
    except RecursionError:
        raise Problem(Place(path), "nested too deeply") from None

    properties: dict[str, str] = {}
    visits = 0

    def visit(node: yaml.Node, keys: tuple[str, ...], depth: int) -> None:
        nonlocal visits
        visits += 1  # aliases let a few lines stand for any number of entries
        if visits > MAX_PROPERTIES or depth > MAX_NESTING or sum(map(len, keys)) > MAX_VALUE_CHARS:
            place = Place(path, node.start_mark.line + 1)
            raise Problem(place, "too many properties, or nested too deeply")
        if isinstance(node, yaml.ScalarNode):
            if node.style is None and ":\N{NO-BREAK SPACE}" in node.value:
                place = Place(path, node.start_mark.line + 1)
                raise Problem(place, "a no-break space follows a colon: use a plain space")
            properties[".".join(keys)] = node.value
        elif isinstance(node, yaml.MappingNode):
            # Merged entries come first, so that the mapping's own replace them.
            for key, value in sorted(node.value, key=lambda pair: pair[0].value != "<<"):
                if key.value == "<<":
                    merged = value.value if isinstance(value, yaml.SequenceNode) else [value]
                    for source in reversed(merged):
                        visit(source, keys, depth + 1)
                elif isinstance(key, yaml.ScalarNode):
                    visit(value, (*keys, key.value), depth + 1)

    for document in documents:
        visit(document, (), 0)
    return properties


@dataclass
class Layer:
    """One source of properties."""

    values: dict[str, str] = field(default_factory=dict)
    # The placeholders that it answers: SECURE ones, plain ones ("") or all (None).
    prefix: str | None = None
    # For a file that could not be read, its name and the reason.
    gap: str | None = None
    # Properties to which a `global-property` of unknown rank gives another value.
    disputed: set[str] = field(default_factory=set)


class Resolver:
    def __init__(self, layers: list[Layer]) -> None:
        """Of several layers that have a property, the first wins."""
        self._layers = layers
        self._resolved: dict[str, str] = {}

    def resolve(self, text: str, within: tuple[str, ...] = ()) -> str:
        """Replace each `${name}`. Names and values may hold placeholders too."""
        levels = [""]  # the text so far, then that of each placeholder still open
        for piece in _BRACKET.split(text):
            if piece == "${":
                levels.append("")
                continue
            if piece == "}" and len(levels) > 1:
                piece = self._value_of(levels.pop().strip(), within)
            levels[-1] += piece
            if len(levels[-1]) > MAX_VALUE_CHARS:
                raise Unresolved(f"it grows past {MAX_VALUE_CHARS} characters")
        if len(levels) > 1:
            raise Unresolved("a ${ is never closed")
        return levels[0]

    def _value_of(self, placeholder: str, within: tuple[str, ...]) -> str:
        name = placeholder
        value = self._look_up(name)
        _, colon, default = name.removeprefix(SECURE).partition(":")
        if value is None and colon and not default.startswith(":"):
            name = name.removesuffix(colon + default)
            value = self._look_up(name)
            if value is None:
                return default
        if value is None:
            raise Unresolved(f"no value for ${{{placeholder}}}: give one with --properties")
        if name in within or len(within) > MAX_NESTING:
            raise Unresolved(f"${{{name}}} refers to itself, or through too many others")
        if name not in self._resolved:
            value = value.strip()
            if value.startswith("!["):
                raise Unresolved(f"${{{placeholder}}} is encrypted: give its plain value")
            self._resolved[name] = self.resolve(value, (*within, name))
        return self._resolved[name]

    def _look_up(self, name: str) -> str | None:
        """A file that could not be read hides the layers below it, as it might override them."""
        key = name.removeprefix(SECURE)
        for layer in self._layers:
            if layer.prefix in (None, name.removesuffix(key)):
                # A name with a default after its colon is tried again without that.
                if layer.gap is not None and ":" not in key:
                    raise Unresolved(
                        f"${{{name}}} may be set in {layer.gap}; give that file with --properties"
                    )
                if key in layer.disputed:
                    raise Unresolved(
                        f"${{{name}}} differs between a file and a global-property: "
                        "give its value with --properties"
                    )
                if (value := layer.values.get(name, layer.values.get(key))) is not None:
                    return value
        return None
