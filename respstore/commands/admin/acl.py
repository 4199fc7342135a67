"""The ACL command. `respstore.services.access` holds the users and enforces their rules."""

import os
from typing import Final

from respstore.base.errors import ReplyError, to_text, wrong_arity
from respstore.base.numbers import to_int
from respstore.base.releases import Since
from respstore.commands.arguments.subcommands import optional_word
from respstore.config import ConfigError
from respstore.config.acl_file import write_acl_file
from respstore.core.session import Session
from respstore.core.spec.command import Family, secret_from
from respstore.core.spec.flags import ADMIN, ANY_TIME, NO_SCRIPT
from respstore.core.spec.tips import ON_ALL_NODES
from respstore.resp.replies import OK, Reply, SetReply
from respstore.services.access.checks import find_denial
from respstore.services.access.control import AccessControl
from respstore.services.access.selectors import BAD_SYNTAX, UNKNOWN_NAME, RuleError, Selector
from respstore.services.access.users import DEFAULT_USER, check_user_name, join_selectors
from respstore.services.monitoring.catalogue import Catalogue

acl = Family("server", since="6.0")
acl.container("ACL", "Manage users and what they may do.")
acl.services.append(AccessControl)

_OPEN: Final = NO_SCRIPT | ANY_TIME
_SELECTORS = Since("7.0")
_FORBIDS_SUBCOMMANDS = Since("7.0")
_ADMINISTERS: Final = _OPEN | ADMIN
_MOST_PASSWORD_BITS: Final = 4096


@acl.command(
    "ACL|SETUSER username [rule...]",
    _ADMINISTERS,
    "Create a user, or apply rules to one.",
    tips=ON_ALL_NODES,
    secrets=secret_from(2),
)
def acl_setuser(session: Session, name: bytes, words: list[bytes]) -> Reply:
    try:
        check_user_name(name)
        rules = join_selectors(words)
    except RuleError as error:
        place = f" starting at '{to_text(error.rule)}'." if error.rule else ""
        raise ReplyError(f"ERR {error}{place}") from None
    try:
        _check_release_has(session, rules)
        _access(session).set_user(name, rules)
    except RuleError as error:
        raise ReplyError(
            f"ERR Error in ACL SETUSER modifier '{to_text(error.rule)}': {error}"
        ) from None
    return OK


@acl.command(
    "ACL|DELUSER username...",
    _ADMINISTERS,
    "Delete users and close their connections.",
    tips=ON_ALL_NODES,
    secrets=secret_from(2),
)
def acl_deluser(session: Session, names: list[bytes]) -> int:
    if DEFAULT_USER in names:
        raise ReplyError("ERR The 'default' user cannot be removed")
    return _access(session).delete_users(names)


@acl.command("ACL|GETUSER username", _ADMINISTERS, "Give a user's rules.", secrets=secret_from(2))
def acl_getuser(session: Session, name: bytes) -> Reply:
    user = _access(session).users.get(name)
    if user is None:
        return None
    return {
        "flags": SetReply(user.flags()),
        "passwords": list(user.password_hashes),
        **_describe(user.selectors[0]),
        "selectors": [_describe(selector) for selector in user.selectors[1:]],
    }


@acl.command("ACL|LIST", _ADMINISTERS, "Give every user's rules, as an ACL file has them.")
def acl_list(session: Session) -> list[bytes]:
    return _access(session).listing()


@acl.command("ACL|USERS", _ADMINISTERS, "List the users.")
def acl_users(session: Session) -> list[bytes]:
    return sorted(_access(session).users)


@acl.command("ACL|WHOAMI", _OPEN, "Give this connection's user.")
def acl_whoami(session: Session) -> bytes:
    return session.user


@acl.command("ACL|CAT [category]", _OPEN, "List the categories, or the commands in one.")
def acl_cat(session: Session, words: list[bytes]) -> Reply:
    word = optional_word(session, words)
    names_by_category = session.instance.service(Catalogue).names_by_category
    if word is None:
        # Programs compare this list with the release's own, so it leaves out the category that
        # respstore adds. That one can still be asked about and used in rules.
        return [name for name in names_by_category if name != b"objectstore"]
    if word.lower() not in names_by_category:
        raise ReplyError(f"ERR Unknown category '{to_text(word[:128])}'")
    return names_by_category[word.lower()]


@acl.command("ACL|GENPASS [bits:int]", _OPEN, "Make a random password.")
def acl_genpass(session: Session, words: list[bytes]) -> str:
    word = optional_word(session, words)
    bits = 256 if word is None else to_int(word)
    if not 0 < bits <= _MOST_PASSWORD_BITS:
        raise ReplyError(
            "ERR ACL GENPASS argument must be the number of bits for the output password, "
            f"a positive number up to {_MOST_PASSWORD_BITS}"
        )
    digits = (bits + 3) // 4
    return os.urandom(digits).hex()[:digits]


@acl.command("ACL|LOG [count:int|RESET]", _ADMINISTERS, "List or clear recent refusals.")
def acl_log(session: Session, words: list[bytes]) -> Reply:
    word = optional_word(session, words)
    log = session.instance.service(AccessControl).log
    if word is not None and word.upper() == b"RESET":
        log.clear()
        return OK
    count = 10 if word is None else max(to_int(word), 0)
    return log.newest(count, session.instance.keyspace.now_ms)


@acl.command(
    "ACL|DRYRUN username command [arg...]",
    _ADMINISTERS,
    "Say whether a user could run a command on this connection's database.",
    since="7.0",
    secrets=secret_from(4),
)
def acl_dryrun(session: Session, name: bytes, command_name: bytes, words: list[bytes]) -> Reply:
    user = _access(session).users.get(name)
    if user is None:
        raise ReplyError(f"ERR User '{to_text(name)}' not found")
    args = [command_name, *words]
    command = session.instance.caller.find(args)
    if command is None:
        raise ReplyError(f"ERR Command '{to_text(command_name)}' not found")
    if not command.signature().fits(len(args)):
        raise wrong_arity(command.name)
    denial = find_denial(user, session.db, command, args)
    return OK if denial is None else denial.explained(name)


@acl.command("ACL|LOAD", _ADMINISTERS, "Replace all users with those in the ACL file.")
def acl_load(session: Session) -> Reply:
    _require_file(session)
    try:
        _access(session).load_file()
    except ConfigError as error:
        raise ReplyError(
            f"ERR {error}. WARNING: ACL errors detected, "
            "no change to the previously active ACL rules was performed"
        ) from None
    return OK


@acl.command("ACL|SAVE", _ADMINISTERS, "Write all users to the ACL file.", tips=ON_ALL_NODES)
def acl_save(session: Session) -> Reply:
    _require_file(session)
    try:
        write_acl_file(session.instance.config, _access(session).listing())
    except ConfigError as error:
        session.instance.host.log("warning", str(error))
        raise ReplyError(
            "ERR There was an error trying to save the ACLs. "
            "Please check the server logs for more information"
        ) from None
    return OK


def _access(session: Session) -> AccessControl:
    return session.instance.service(AccessControl)


def _require_file(session: Session) -> None:
    if not session.instance.config.aclfile:
        raise ReplyError(
            "ERR This Redis instance is not configured to use an ACL file. You may want to specify "
            "users via the ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have "
            "a Redis configuration file set) in order to store users in the Redis configuration."
        )


def _check_release_has(session: Session, rules: list[bytes]) -> None:
    """Refuse rules that the release answered as would not know. Rules in files are not limited."""
    for rule in rules:
        complaint = ""
        if not session.has(_SELECTORS) and (
            rule.startswith((b"(", b"%")) or rule.lower() == b"clearselectors"
        ):
            complaint = BAD_SYNTAX
        for word in rule[1:-1].split() if rule.startswith(b"(") else [rule]:
            if word.startswith((b"+", b"-")) and _is_from_another_release(session, word.lower()):
                complaint = complaint or UNKNOWN_NAME
        if complaint:
            error = RuleError(complaint)
            error.rule = rule
            raise error


def _describe(selector: Selector) -> dict[str, bytes]:
    fields = {
        "commands": selector.command_rules(),
        "keys": selector.key_rules(),
        "channels": selector.channel_rules(),
    }
    # Left out where there are none, for clients that read the reply by position.
    if selector.stores:
        fields["stores"] = selector.store_rules()
    return {name: b" ".join(rules) for name, rules in fields.items()}


def _is_from_another_release(session: Session, word: bytes) -> bool:
    """`word` allows or forbids a command, a subcommand or a category."""
    table, name = session.instance.table, word[1:]
    if name.startswith(b"@"):
        owners = [each for each in table.modules if to_text(name[1:]) in each.categories]
        return any(not session.has(each.since) for each in owners)
    if word.startswith(b"-") and b"|" in name and not session.has(_FORBIDS_SUBCOMMANDS):
        return True
    command = table.find_named(name) or table.find_named(name.split(b"|")[0])
    return command is not None and not session.has(command.since)
