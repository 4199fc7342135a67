"""The wait of BLPOP and its kin."""

from typing import final

from respstore.keyspace.partition import Partition
from respstore.keyspace.waiters import EXHAUSTED, FOREVER, RUN, SKIP, Wait
from respstore.resp.replies import NULL_ARRAY
from respstore.values.base import Value
from respstore.values.types.registry import type_name


@final
class KeyWait(Wait):
    """Wait until one of the keys holds a value of this type. A timeout of 0 means for ever.

    With `wake_when_gone`, a key that is deleted or changes type also runs the command again.
    With `least_size`, a value of fewer elements does not.
    """

    def __init__(
        self,
        db: Partition,
        keys: list[bytes],
        wanted_type: str,
        timeout_ms: int,
        wake_when_gone: bool = False,
        least_size: int = 0,
    ) -> None:
        super().__init__("keys", [(db, key) for key in keys], timeout_ms or FOREVER, NULL_ARRAY)
        self.db = db
        self.keys = keys
        self.wanted_type = wanted_type
        self.wake_when_gone = wake_when_gone
        self.least_size = least_size

    def verdict(self, topic: object) -> int:
        if self.wake_when_gone or self.db.retired:
            return RUN
        assert isinstance(topic, tuple)
        value = self.db.find(topic[1])
        if value is None:
            return EXHAUSTED
        if isinstance(value, Value) and value.size() < self.least_size:
            return SKIP
        return RUN if type_name(value) == self.wanted_type else SKIP
