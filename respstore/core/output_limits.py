"""The limits on clients' output, as machine numbers that a reply can be checked against cheaply."""

from typing import Final, final

from mypy_extensions import i64

from respstore.base.limits import REPLY_BYTES
from respstore.config import Config

NO_LIMIT: Final = 1 << 60
# As in Redis, a reply up to this size is sent whatever the limit.
UNCOUNTED_OUTPUT_BYTES: Final = 16 * 1024
# So that a limit meant as a percentage and typed as bytes does not lock everyone out.
_LEAST_FOR_ALL_CLIENTS_BYTES: Final = 128 * 1024
_AROUND_A_STRING_BYTES: Final = 1024


@final
class OutputLimits:
    def __init__(self) -> None:
        # The hard limits of `client-output-buffer-limit`.
        self.normal_bytes: i64 = NO_LIMIT
        self.pubsub_bytes: i64 = NO_LIMIT
        # `maxmemory-clients`.
        self.all_clients_bytes: i64 = NO_LIMIT
        self.evicted_clients = 0
        # How much more output may be made before all clients' buffers must be counted again.
        self.uncounted_bytes: i64 = NO_LIMIT
        self.longest_reply_bytes: i64 = REPLY_BYTES

    def configure(self, config: Config) -> None:
        by_class = config.client_output_buffer_limit
        self.normal_bytes = _at_least(by_class["normal"][0], UNCOUNTED_OUTPUT_BYTES)
        self.pubsub_bytes = _at_least(by_class["pubsub"][0], UNCOUNTED_OUTPUT_BYTES)
        # A negative setting is a percentage of `maxmemory`.
        setting = config.maxmemory_clients
        for_all = setting if setting >= 0 else config.maxmemory * -setting // 100
        self.all_clients_bytes = _at_least(for_all, _LEAST_FOR_ALL_CLIENTS_BYTES)
        self.uncounted_bytes = 0 if for_all else NO_LIMIT
        # Any string that can be stored can also be read.
        longest_string = config.proto_max_bulk_len + _AROUND_A_STRING_BYTES
        self.longest_reply_bytes = _at_least(longest_string, REPLY_BYTES)


def _at_least(setting: int, least: int) -> int:
    """Zero means no limit."""
    return min(max(setting, least), NO_LIMIT) if setting else NO_LIMIT
