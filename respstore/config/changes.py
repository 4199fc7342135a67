"""Changing settings while the server runs: all of a request takes effect, or none of it."""

from collections.abc import Callable

from respstore.base.releases import Release
from respstore.config.directive import IMMUTABLE, PROTECTED, ConfigError, Directive
from respstore.config.settings import BY_NAME, Config


def change(
    config: Config,
    release: Release,
    pairs: list[tuple[str, str]],
    apply: Callable[[list[str]], None],
) -> None:
    """Set every directive, then `apply` those that changed. Errors have CONFIG SET's wording.

    If `apply` raises ConfigError, the old values come back and are applied again.
    """
    directives = _directives_of(pairs, release)
    before: dict[Directive, object] = {}
    after: dict[Directive, object] = {}
    for index, directive in enumerate(directives):
        spelling, text = pairs[index]
        present = getattr(config, directive.attribute)
        value = _parse(config, release, directive, spelling, text)
        # Naming the same file again is how a renewed certificate is loaded. Asking again for
        # the log must wait for it, if it is still starting.
        if value != present or directive.access == PROTECTED or directive.name == "appendonly":
            before[directive], after[directive] = present, value
    if after:
        names = [directive.name for directive in after]
        given: set[str] = config.given
        newly_given = [name for name in names if name not in given]
        for name in newly_given:
            given.add(name)
        _take(config, after)
        try:
            apply(names)
        except ConfigError as error:
            given.difference_update(newly_given)
            _take(config, before)
            apply(names)
            # Where the message names none of them, Redis's "possibly related" covers the guess.
            named = [name for name in names if name in str(error)]
            raise _refusal((named or names)[0], str(error)) from None
    for directive in directives:
        config.given.add(directive.name)


def _directives_of(pairs: list[tuple[str, str]], release: Release) -> list[Directive]:
    directives: list[Directive] = []
    for spelling, _ in pairs:
        name = spelling.lower()
        directive = BY_NAME.get(name)
        if directive is None or not directive.is_offered(name, release):
            raise ConfigError(
                f"Unknown option or number of arguments for CONFIG SET - '{spelling}'"
            )
        if directive.access == IMMUTABLE:
            raise _refusal(spelling, IMMUTABLE)
        if directive in directives:
            raise _refusal(spelling, "duplicate parameter")
        directives.append(directive)
    return directives


def _parse(
    config: Config, release: Release, directive: Directive, spelling: str, text: str
) -> object:
    if directive.access == PROTECTED and text != config.show(directive):
        raise _refusal(spelling, PROTECTED)
    words = text.split() if directive.kind.takes_many_words else [text]
    try:
        return directive.kind.in_release(release).parse(words, getattr(config, directive.attribute))
    except ValueError as error:
        raise _refusal(spelling.lower(), str(error)) from None


def _take(config: Config, values: dict[Directive, object]) -> None:
    for directive, value in values.items():
        setattr(config, directive.attribute, value)


def _refusal(name: str, reason: str) -> ConfigError:
    return ConfigError(f"CONFIG SET failed (possibly related to argument '{name}') - {reason}")
