"""CONFIG."""

from typing import Final

from respstore.base.errors import SYNTAX, ReplyError, to_text
from respstore.base.glob import Glob
from respstore.config import ConfigError
from respstore.config.changes import change
from respstore.config.settings import BY_NAME
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import ADMIN, ANY_TIME, NO_SCRIPT
from respstore.core.spec.tips import ON_ALL_NODES
from respstore.resp.replies import OK, Reply
from respstore.services.access.control import AccessControl

_FLAGS: Final = ADMIN | NO_SCRIPT | ANY_TIME
_BY_WORD: Final = {name.encode(): directive for name, directive in BY_NAME.items()}
_LISTED: Final = sorted([word for word, directive in _BY_WORD.items() if not directive.hidden])

settings = Family("server", since="2.0")
settings.container("CONFIG", "Read and change the server's settings.")


@settings.command(
    "CONFIG|GET parameter:pattern...",
    _FLAGS,
    "Give the directives that match, with their values.",
    extras_since="7.0",
)
def get(session: Session, patterns: list[bytes]) -> Reply:
    config = session.instance.config
    release = session.instance.release
    show = config.show
    shown: set[bytes] = set()
    found: dict[bytes, str] = {}
    for pattern in patterns:
        name = pattern.lower()
        is_name = name in _BY_WORD
        for word in [name] if is_name else Glob(name).select(_LISTED):
            directive = _BY_WORD[word]
            if word not in shown and directive.is_offered(word.decode(), release):
                shown.add(word)
                # Redis repeats a name as it was spelled.
                found[pattern if is_name else word] = show(directive)
    # Valkey promises this order, and Redis none. One pattern's names are in it already.
    return found if len(patterns) == 1 else dict(sorted(found.items()))


def _secret_values(args: list[bytes]) -> list[int]:
    named = [(at, _BY_WORD.get(args[at].lower())) for at in range(2, len(args))]
    return [at + 1 for at, directive in named if directive is not None and directive.secret]


@settings.command(
    "CONFIG|SET (parameter value)...",
    _FLAGS,
    "Change directives: all of them or, if one fails, none.",
    extras_since="7.0",
    tips=ON_ALL_NODES,
    secrets=_secret_values,
)
def set_(session: Session, words: list[bytes]) -> Reply:
    if len(words) % 2:
        raise ReplyError(SYNTAX)
    pairs = [(to_text(words[at]), to_text(words[at + 1])) for at in range(0, len(words), 2)]
    instance = session.instance
    try:
        change(instance.config, instance.release, pairs, instance.configure)
    except ConfigError as error:
        raise ReplyError(f"ERR {error}") from None
    return OK


@settings.command(
    "CONFIG|RESETSTAT", _FLAGS, "Set the counters that INFO shows to zero.", tips=ON_ALL_NODES
)
def resetstat(session: Session) -> Reply:
    session.instance.reset_stats()
    return OK


@settings.command(
    "CONFIG|REWRITE",
    _FLAGS,
    "Save the running settings in the config file.",
    since="2.8",
    tips=ON_ALL_NODES,
)
def rewrite_(session: Session) -> Reply:
    from respstore.config.rewrite import rewrite

    instance = session.instance
    instance.config.users = instance.service(AccessControl).config_lines()
    try:
        rewrite(instance.config)
    except ConfigError as error:
        raise ReplyError(f"ERR {error}") from None
    instance.host.log("notice", "CONFIG REWRITE saved the running settings")
    return OK
