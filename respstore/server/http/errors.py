"""Failures as HTTP answers, and the status that each of the server's error codes stands for."""

from typing import Final

from respstore.base.errors import ReplyError

_STATUS_OF_CODE: Final = {
    "NOAUTH": 401,
    "WRONGPASS": 401,
    "NOPERM": 403,
    "OS:KEY_NOT_FOUND": 404,
    "OS:KEY_ALREADY_EXISTS": 409,
    "OS:STORE_EXISTS": 409,
    "OS:CONFLICT": 409,
    "OS:LOCK_LOST": 409,
    "BUSYKEY": 409,
    "WRONGTYPE": 409,
    "OS:VALUE_TOO_LARGE": 413,
    "MOVED": 421,
    "ASK": 421,
    "OS:LOCKED": 423,
    "OS:STORE_NOT_AVAILABLE": 503,
    "OS:OUTCOME_UNKNOWN": 503,
    "BUSY": 503,
    "CLUSTERDOWN": 503,
    "LOADING": 503,
    "MASTERDOWN": 503,
    "MISCONF": 503,
    "NOREPLICAS": 503,
    "READONLY": 503,
    "TRYAGAIN": 503,
    "OOM": 507,
}
# One code covers several causes, which only the end of its message tells apart.
_STATUS_OF_UNAVAILABLE_STORE: Final = {
    "' is not defined": 404,
    "' was dropped": 404,
    " operations a second": 429,
}


class HttpError(Exception):
    """Raise it in a route to answer with this status. `code` is for programs to test."""

    def __init__(
        self, status: int, message: str, code: str = "", headers: dict[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.message = message
        self.code = code
        self.headers = headers or {}


def is_missing_store(error: ReplyError) -> bool:
    return error.message.startswith("OS:STORE_NOT_AVAILABLE") and from_reply(error).status == 404


def from_reply(error: ReplyError) -> HttpError:
    code, _, message = error.message.partition(" ")
    status = _STATUS_OF_CODE.get(code, 400)
    if code == "OS:STORE_NOT_AVAILABLE":
        for ending, particular in _STATUS_OF_UNAVAILABLE_STORE.items():
            if message.endswith(ending):
                status = particular
    return HttpError(status, message, code, {"Retry-After": "1"} if status == 429 else None)
