"""If-Match and If-None-Match.

Each function is given the ETag of what the request names, or None if that does not exist.
"""

from typing import Final

from respstore.server.http.call import Call
from respstore.server.http.errors import HttpError

# Stands for the ETag of a store or a partition. They have none, so only `*` matches one.
UNTAGGED: Final = "*"


def are_given(call: Call) -> bool:
    return "If-Match" in call.request.headers or "If-None-Match" in call.request.headers


def are_met(call: Call, tag: str | None) -> bool:
    return meets_if_match(call, tag) and meets_if_none_match(call, tag)


def require(call: Call, tag: str | None, subject: str) -> None:
    if not are_met(call, tag):
        raise failed(subject)


def meets_if_match(call: Call, tag: str | None) -> bool:
    return "If-Match" not in call.request.headers or _is_among(tag, _listed(call, "If-Match"))


def meets_if_none_match(call: Call, tag: str | None) -> bool:
    return not _is_among(tag, [each.removeprefix("W/") for each in _listed(call, "If-None-Match")])


def failed(subject: str) -> HttpError:
    return HttpError(412, f"the {subject} is not as If-Match or If-None-Match requires")


def _listed(call: Call, header: str) -> list[str]:
    return [tag.strip() for tag in ",".join(call.request.headers.getall(header, [])).split(",")]


def _is_among(tag: str | None, listed: list[str]) -> bool:
    # Some clients drop a tag's quotes.
    return tag is not None and not {"*", tag, tag.strip('"')}.isdisjoint(listed)
