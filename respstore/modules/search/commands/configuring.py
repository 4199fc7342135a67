"""FT.CONFIG, which knows the search directives by older names."""

from typing import Final

from respstore.base.errors import ReplyError, to_bytes, to_text
from respstore.base.numbers import parse_int
from respstore.base.words import keyword
from respstore.config import ConfigError
from respstore.config.changes import change
from respstore.config.directive import IMMUTABLE, Directive
from respstore.config.settings import BY_NAME, DIRECTIVES
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import READ
from respstore.modules.search import SINCE
from respstore.modules.search.arguments import (
    NO_ARGUMENT,
    NOT_CONVERTIBLE,
    OUT_OF_BOUNDS,
)
from respstore.resp.replies import OK, NestedMap, Reply, Status

family: Final = Family("search", since=SINCE)

_RUN_TOGETHER: Final = (
    b"MINPREFIX MINSTEMLEN MAXDOCTABLESIZE MAXSEARCHRESULTS MAXAGGREGATERESULTS "
    b"MAXPREFIXEXPANSIONS GCSCANSIZE NOGC".split()
)
# For these, FT.CONFIG spells the highest value as -1 and shows it as "unlimited".
_UNLIMITED: Final = dict.fromkeys([b"MAXSEARCHRESULTS", b"MAXAGGREGATERESULTS"], "2147483648")


def _option_name(directive: Directive) -> bytes:
    name = directive.name.removeprefix("search-").replace("-", "_").upper().encode()
    joined = name.replace(b"_", b"")
    return joined if joined in _RUN_TOGETHER else name


_OPTIONS: Final = {
    _option_name(each): each for each in DIRECTIVES if each.name.startswith("search-")
} | {b"MAXEXPANSIONS": BY_NAME["search-max-prefix-expansions"]}


@family.command(
    "FT.CONFIG (GET|SET) option [value]",
    READ,
    "Read or change a search directive.",
    categories="admin -read",
)
def configure(session: Session, action: bytes, option: bytes, values: list[bytes]) -> Reply:
    name = keyword(option)
    if keyword(action) == b"SET":
        return _set(session, name, values)
    if keyword(action) == b"HELP":
        raise ReplyError("FT.CONFIG HELP is unsupported")
    if keyword(action) != b"GET":
        return Status("No such configuration action")
    flat: list[Reply] = []
    for each in _OPTIONS:
        if name in (each, b"*"):
            value = session.instance.config.show(_OPTIONS[each])
            shown = {"yes": "true", "no": "false", _UNLIMITED.get(each): "unlimited"}
            flat += [Status(each.decode()), to_bytes(shown.get(value, value))]
    return NestedMap(flat)


def _set(session: Session, name: bytes, values: list[bytes]) -> Reply:
    directive = _OPTIONS.get(name)
    if directive is None:
        raise ReplyError("Invalid option")
    if directive.access == IMMUTABLE:
        raise ReplyError("Not modifiable at runtime")
    if not values:
        raise ReplyError(NO_ARGUMENT)
    text = to_text(values[0])
    is_number = parse_int(values[0]) is not None
    if name in _UNLIMITED and is_number and text.startswith("-"):
        text = _UNLIMITED[name]
    text = {"true": "yes", "false": "no"}.get(text.lower(), text)
    instance = session.instance
    try:
        change(instance.config, instance.release, [(directive.name, text)], instance.configure)
    except ConfigError:
        if name == b"ON_TIMEOUT":
            raise ReplyError("Invalid ON_TIMEOUT value") from None
        if name == b"DEFAULT_DIALECT" and values[0].isdigit():
            raise ReplyError("Default dialect version cannot be higher than 4") from None
        if name == b"MINSTEMLEN" and values[0] == b"1":
            raise ReplyError("Minimum stem length cannot be lower than 2") from None
        if is_number:
            raise ReplyError(OUT_OF_BOUNDS) from None
        raise ReplyError(NOT_CONVERTIBLE) from None
    return OK if len(values) == 1 else Status("EXCESSARGS")
