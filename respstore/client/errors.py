"""An exception class for each OS:* error code."""

from typing import ClassVar, Final


class ObjectStoreError(Exception):
    """The base of every error below. `code` is the first word of the server's reply."""

    code: ClassVar[str] = ""


class InvalidKey(ObjectStoreError, ValueError):
    """The key is empty or blank, or breaks the limits of a v2 store."""

    code = "OS:INVALID_KEY"


class NullValue(ObjectStoreError, ValueError):
    """The value to store is None."""

    code = "OS:NULL_VALUE"


class KeyAlreadyExists(ObjectStoreError):
    """`fail_if_present` found the key."""

    code = "OS:KEY_ALREADY_EXISTS"


class KeyNotFound(ObjectStoreError, KeyError):
    """The store has no such key."""

    code = "OS:KEY_NOT_FOUND"
    __str__ = Exception.__str__  # KeyError's own would put the message in quotes


class Conflict(ObjectStoreError):
    """A compare-and-set found another value. `update` answers it by trying again."""

    code = "OS:CONFLICT"


class ValueTooLarge(ObjectStoreError):
    """The encoded value is over the store's `max-value-size`."""

    code = "OS:VALUE_TOO_LARGE"


class StoreExists(ObjectStoreError):
    """The server has the store with another policy."""

    code = "OS:STORE_EXISTS"


class Locked(ObjectStoreError):
    """The wait for another holder's lock ran out."""

    code = "OS:LOCKED"


class LockLost(ObjectStoreError):
    """The lock ended while its holder still counted on it."""

    code = "OS:LOCK_LOST"


class StoreNotAvailable(ObjectStoreError):
    """The server is away, or the store is unknown, over its rate limit or unable to save."""

    code = "OS:STORE_NOT_AVAILABLE"


class OutcomeUnknown(StoreNotAvailable):
    """A write may have taken effect, or may yet: the connection or the disk failed under it.

    After any other StoreNotAvailable, nothing was changed.
    """

    code = "OS:OUTCOME_UNKNOWN"


class NotReplicated(OutcomeUnknown):
    """Too few replicas confirmed a write or a lock in time, so a failover may undo it."""


class PolicyConflictWarning(UserWarning):
    """The server has the store with another policy, and the server's was kept."""


_CODED: Final[list[type[ObjectStoreError]]] = [*ObjectStoreError.__subclasses__(), OutcomeUnknown]
ERRORS_BY_CODE: Final = {error.code: error for error in _CODED}
