"""The tips that many commands share. COMMAND INFO gives them to cluster clients and proxies."""

from typing import Final

VARIES: Final = "nondeterministic_output"
ANY_ORDER: Final = "nondeterministic_output_order"

ON_ALL_NODES: Final = "request_policy:all_nodes response_policy:all_succeeded"
ON_ALL_SHARDS: Final = "request_policy:all_shards response_policy:all_succeeded"
ON_ANY_SHARD: Final = "request_policy:all_shards response_policy:one_succeeded"

NODE_REPORT: Final = "nondeterministic_output request_policy:all_nodes response_policy:special"
SHARD_REPORT: Final = "nondeterministic_output request_policy:all_shards response_policy:special"
