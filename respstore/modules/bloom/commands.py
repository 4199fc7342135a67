"""The module's five families of commands, gathered where `Module` looks for them."""

from respstore.modules.bloom.bloom_commands import bloom_filters
from respstore.modules.bloom.count_min_commands import count_min_sketches
from respstore.modules.bloom.cuckoo_commands import cuckoo_filters
from respstore.modules.bloom.digest_commands import digests
from respstore.modules.bloom.top_k_commands import top_lists

__all__ = ["bloom_filters", "count_min_sketches", "cuckoo_filters", "digests", "top_lists"]
