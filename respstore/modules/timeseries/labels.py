"""Finding series by their labels. A label is a name and a value."""

from typing import Final, TypeAlias, final

from respstore.base.errors import ReplyError

Labels: TypeAlias = list[tuple[bytes, bytes]]

_UNREADABLE: Final = "ERR TSDB: failed parsing labels"


@final
class Filter:
    """Passes series whose label has one of the values or, if `values` is None, any value."""

    def __init__(self, name: bytes, values: set[bytes] | None, is_negated: bool) -> None:
        self.name = name
        self.values = values
        self.is_negated = is_negated

    def names_values(self) -> bool:
        return self.values is not None and not self.is_negated

    def passes(self, labels: Labels) -> bool:
        for name, value in labels:
            if name == self.name and (self.values is None or value in self.values):
                return not self.is_negated
        return self.is_negated


def parse_filters(words: list[bytes]) -> list[Filter]:
    filters = [_parse_filter(word) for word in words]
    if not any(each.names_values() for each in filters):
        raise ReplyError("ERR TSDB: please provide at least one matcher")
    return filters


def _parse_filter(word: bytes) -> Filter:
    name, equals, text = word.partition(b"=")
    is_negated = name.endswith(b"!")
    name = name.removesuffix(b"!")
    if not equals or not name:
        raise ReplyError(_UNREADABLE)
    text = text.lstrip(b"=")
    if not text:
        # `name=` asks that the label be absent, and `name!=` that it be present.
        return Filter(name, None, not is_negated)
    if not text.startswith(b"("):
        return Filter(name, {text}, is_negated)
    values = set() if text == b"()" else set(text[1:-1].split(b","))
    if not text.endswith(b")") or b"" in values:
        raise ReplyError(_UNREADABLE)
    return Filter(name, values, is_negated)


@final
class LabelIndex:
    """The keys of one table's series, by the name and then the value of each label."""

    def __init__(self) -> None:
        self.keys: dict[bytes, dict[bytes, set[bytes]]] = {}

    def add(self, key: bytes, labels: Labels) -> None:
        for name, value in labels:
            self.keys.setdefault(name, {}).setdefault(value, set()).add(key)

    def remove(self, key: bytes, labels: Labels) -> None:
        for name, value in set(labels):
            by_value = self.keys[name]
            by_value[value].remove(key)
            if not by_value[value]:
                del by_value[value]
            if not by_value:
                del self.keys[name]

    def candidates(self, filters: list[Filter]) -> set[bytes]:
        """The keys that pass whichever filter passes the fewest, of those that name values."""
        fewest: list[set[bytes]] = []
        least_count = -1
        for each in filters:
            if each.names_values():
                by_value = self.keys.get(each.name, {})
                found = [by_value[value] for value in each.values or () if value in by_value]
                count = sum([len(keys) for keys in found])
                if least_count < 0 or count < least_count:
                    fewest, least_count = found, count
        return set().union(*fewest)


def index_in(indexes: dict[type, object]) -> LabelIndex:
    """`indexes` is a key table's."""
    index = indexes.get(LabelIndex)
    if not isinstance(index, LabelIndex):
        index = indexes[LabelIndex] = LabelIndex()
    return index
