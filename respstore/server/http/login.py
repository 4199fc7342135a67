"""Logging in. A client id and secret are an ACL user and its password, and buy a bearer token.

There are no cookies, because a browser would add those to requests that other sites' pages make.
"""

import secrets
from base64 import b64decode
from collections import deque
from contextlib import suppress
from typing import Any, Final, NamedTuple
from urllib.parse import parse_qsl, unquote_to_bytes

from aiohttp import web

from respstore.base.errors import to_bytes, to_text
from respstore.core.hooks import Service
from respstore.core.instance import Instance
from respstore.server.http import limits
from respstore.server.http.answers import empty_answer, json_answer
from respstore.server.http.call import Call, json_object
from respstore.server.http.errors import HttpError
from respstore.server.http.routing import Routes
from respstore.services.access.control import AccessControl
from respstore.services.access.users import DEFAULT_USER, User, hash_password

routes = Routes()

TOKEN_PATH: Final = "/accounts/api/v2/oauth2/token"
_FORM: Final = "application/x-www-form-urlencoded"


class _Grant(NamedTuple):
    # Any change to a user replaces this object, which is how a token learns of the change.
    user: User
    ends_ms: int


class Tokens(Service):
    """They are kept in memory only, so a restart ends them."""

    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self._access = instance.service(AccessControl)
        self._grants: dict[str, _Grant] = {}
        # Oldest first. Each user has a limit of its own, so that none can push out another's.
        self._by_user: dict[bytes, deque[str]] = {}

    def issue(self, user: User) -> str:
        if user.name not in self._by_user:
            self._forget_deleted_users()
        tokens = self._by_user.setdefault(user.name, deque())
        while tokens and (len(tokens) >= limits.TOKENS_PER_USER or not self.user_of(tokens[0])):
            self.revoke(tokens.popleft())
        token = secrets.token_urlsafe(32)
        tokens.append(token)
        ends_ms = self.instance.clock.monotonic_ms() + limits.TOKEN_SECONDS * 1000
        self._grants[token] = _Grant(user, ends_ms)
        return token

    def user_of(self, token: str) -> User | None:
        grant = self._grants.get(token)
        if grant is None:
            return None
        is_unchanged = self._access.users.get(grant.user.name) is grant.user
        if is_unchanged and self.instance.clock.monotonic_ms() < grant.ends_ms:
            return grant.user
        self.revoke(token)
        return None

    def revoke(self, token: str) -> None:
        self._grants.pop(token, None)

    def _forget_deleted_users(self) -> None:
        for name in self._by_user.keys() - self._access.users.keys():
            for token in self._by_user.pop(name):
                self.revoke(token)


async def log_in(call: Call) -> None:
    """Make the call's session that of whoever the request's Authorization header names."""
    scheme, credentials = _authorization(call)
    if scheme == "bearer":
        user = call.instance.service(Tokens).user_of(credentials)
        if user is None:
            message = "the token is unknown or has expired, or its user has been changed"
            raise HttpError(401, message, "INVALID_TOKEN")
        call.session.user = user.name
        call.session.set_authenticated(True)
    elif scheme == "basic":
        await _check_password(call, *_basic_credentials(credentials))
    elif scheme:
        raise HttpError(401, "the Authorization header must be Bearer or Basic", "NOAUTH")
    elif not call.session.authenticated:
        message = f"a login is needed: send a bearer token from POST {TOKEN_PATH}"
        raise HttpError(401, message, "NOAUTH")


@routes.on("POST", TOKEN_PATH, "/accounts/oauth2/token", public=True)
async def client_credentials(call: Call) -> web.Response:
    fields = await _login_fields(call)
    if fields.get("grant_type") != "client_credentials":
        raise HttpError(400, "grant_type must be client_credentials", "unsupported_grant_type")
    scheme, credentials = _authorization(call)
    if scheme == "basic" and "client_secret" not in fields:
        name, password = _basic_credentials(credentials)
        # OAuth 2 has the two form-encoded before they are joined, which `curl -u` does not do.
        user = call.instance.service(AccessControl).users.get(name or DEFAULT_USER)
        if user is None or not user.accepts(hash_password(password)):
            name, password = (
                unquote_to_bytes(each.replace(b"+", b" ")) for each in (name, password)
            )
        return await _grant(call, name, password)
    return await _grant(call, _text(fields, "client_id"), _text(fields, "client_secret"))


@routes.on("POST", "/accounts/login", "/accounts/api/login", public=True)
async def user_login(call: Call) -> web.Response:
    fields = await _login_fields(call)
    return await _grant(call, _text(fields, "username"), _text(fields, "password"))


@routes.on("POST", "/accounts/api/logout")
async def log_out(call: Call) -> web.Response:
    call.instance.service(Tokens).revoke(_authorization(call)[1])
    return empty_answer()


async def _grant(call: Call, name: bytes, password: bytes) -> web.Response:
    token = call.instance.service(Tokens).issue(await _check_password(call, name, password))
    return json_answer(
        {"access_token": token, "token_type": "bearer", "expires_in": limits.TOKEN_SECONDS}
    )


async def _check_password(call: Call, name: bytes, password: bytes) -> User:
    name = name or DEFAULT_USER
    access = call.instance.service(AccessControl)
    # It is read first, so that a change made while AUTH's reply is on its way ends the token.
    user = access.users.get(name)
    await call.run(b"AUTH", name, password)
    if user is None:
        raise HttpError(401, "the user was changed during the login", "WRONGPASS")
    return user


def _authorization(call: Call) -> tuple[str, str]:
    scheme, _, credentials = call.request.headers.get("Authorization", "").partition(" ")
    return scheme.lower(), credentials.strip()


def _basic_credentials(encoded: str) -> tuple[bytes, bytes]:
    try:
        name, _, password = b64decode(encoded, validate=True).partition(b":")
    except ValueError:
        raise HttpError(401, "the Basic credentials are not base64", "NOAUTH") from None
    return name, password


async def _login_fields(call: Call) -> dict[str, Any]:
    # `curl -d` calls its body a form even if it is JSON.
    body = await call.body(limits.SMALL_BODY_BYTES)
    if call.request.content_type == _FORM and not body.lstrip().startswith(b"{"):
        return dict(parse_qsl(to_text(body), keep_blank_values=True, errors="surrogateescape"))
    return json_object(body)


def _text(fields: dict[str, Any], name: str) -> bytes:
    value = fields.get(name)
    if isinstance(value, str):
        with suppress(UnicodeEncodeError):
            return to_bytes(value)
    raise HttpError(400, f"the body needs {name}, as text")
