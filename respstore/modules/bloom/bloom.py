"""A Bloom filter, which may say that it holds an item that it does not, but never the reverse.

It is a chain of layers. When the last holds as many items as it was made for, a larger one with
half its error rate follows, so that the rates add up to no more than the one that was asked for.
"""

import math
from typing import Final, final

from mypy_extensions import i64, u64

from respstore.modules.bloom.limits import MOST_BYTES, MOST_LOADED_COUNT
from respstore.values.base import Value
from respstore.values.footprint import EMPTY_LIST, OBJECT
from respstore.values.murmur import FACTOR_64, LOW_64_BITS, murmur32, murmur64

# The bits of `options`. Only filters from RedisBloom's first releases lack the first two.
EXACT_SIZE: Final = 1
WIDE_HASH: Final = 4
NONSCALING: Final = 8

# What `add` returns.
PRESENT: Final = 0
ADDED: Final = 1
FULL: Final = 2
CANNOT_GROW: Final = 3

_NARROW_SEED: Final[u64] = 0x9747B28C
# RedisBloom sizes its layers with these 15 digits, so more of them would give other sizes.
_LOG_2: Final = 0.693147180559945
_LOG_2_SQUARED: Final = 0.480453013918201
# The smallest error rate that a double can hold needs fewer.
_MOST_BITS_PER_ITEM: Final = 1600.0


@final
class Layer:
    """`bits` is empty until `allocate`, so that the size can be checked first.

    If `exponent` is not 0, only the first `2 ** exponent` bits are used.
    """

    def __init__(
        self, capacity: int, error_rate: float, bits_per_item: float, byte_count: int, exponent: int
    ) -> None:
        self.capacity = capacity
        self.error_rate = error_rate
        self.bits_per_item = bits_per_item
        self.byte_count = byte_count
        self.exponent = exponent
        self.count = 0
        self.bits = bytearray()
        self._probes: i64 = 0
        self._modulus: u64 = 1

    def probes(self) -> int:
        """How many bits stand for an item."""
        return math.ceil(_LOG_2 * self.bits_per_item)

    def is_possible(self, bit_count: int, probes: int) -> bool:
        """For a layer that was read, with the two figures that are saved though they follow."""
        return (
            0.0 < self.error_rate < 1.0
            and 0.0 < self.bits_per_item < _MOST_BITS_PER_ITEM
            and probes == self.probes()
            and self.exponent < 64
            and 1 << self.exponent <= bit_count == 8 * self.byte_count
            and 0 < self.capacity < MOST_LOADED_COUNT
            and self.count < MOST_LOADED_COUNT
        )

    def adopt(self, bits: bytearray) -> None:
        self.bits = bits
        self._probes = self.probes()
        self._modulus = u64(1 << self.exponent if self.exponent else 8 * self.byte_count)

    def allocate(self) -> None:
        self.adopt(bytearray(self.byte_count))

    def copy(self) -> "Layer":
        twin = Layer(
            self.capacity, self.error_rate, self.bits_per_item, self.byte_count, self.exponent
        )
        twin.count = self.count
        twin.adopt(self.bits.copy())
        return twin

    def holds(self, hashed: u64, step: u64) -> bool:
        for _ in range(self._probes):
            position = i64(hashed % self._modulus)
            if not i64(self.bits[position >> 3]) >> (position & 7) & 1:
                return False
            hashed = hashed + step & LOW_64_BITS
        return True

    def add(self, hashed: u64, step: u64) -> None:
        for _ in range(self._probes):
            position = i64(hashed % self._modulus)
            self.bits[position >> 3] = i64(self.bits[position >> 3]) | 1 << (position & 7)
            hashed = hashed + step & LOW_64_BITS
        self.count += 1


def plan_layer(capacity: int, error_rate: float, options: int) -> Layer:
    bits_per_item = -math.log(error_rate) / _LOG_2_SQUARED
    needed_bits = capacity * bits_per_item
    bit_count, exponent = max(1, int(needed_bits)), 0
    if not options & EXACT_SIZE:
        exponent = bit_count.bit_length()
        bit_count = 1 << exponent
        capacity += int(int(bit_count - needed_bits) / bits_per_item)
    return Layer(capacity, error_rate, bits_per_item, (bit_count + 63) // 64 * 8, exponent)


@final
class BloomFilter(Value):
    def __init__(self, options: int, expansion: int, layers: list[Layer]) -> None:
        self.options = options
        self.expansion = expansion
        self.layers = layers
        self.count = sum([layer.count for layer in layers])
        self._byte_count = sum([layer.byte_count for layer in layers])

    def size(self) -> int:
        return self.count

    def copy(self) -> "BloomFilter":
        return BloomFilter(self.options, self.expansion, [layer.copy() for layer in self.layers])

    def payload_bytes(self) -> int:
        return self._byte_count

    def memory_bytes(self) -> int:
        return OBJECT + EMPTY_LIST + 3 * OBJECT * len(self.layers) + self._byte_count

    def tables(self) -> list[bytearray]:
        return [layer.bits for layer in self.layers]

    def may_grow(self, item_count: int) -> bool:
        last = self.layers[-1]
        return last.count + item_count > last.capacity and not self.options & NONSCALING

    def holds(self, item: bytes) -> bool:
        hashed, step = self._hash(item)
        return self._holds(hashed, step)

    def add(self, item: bytes) -> int:
        hashed, step = self._hash(item)
        if self._holds(hashed, step):
            return PRESENT
        if self.layers[-1].count >= self.layers[-1].capacity:
            if self.options & NONSCALING:
                return FULL
            if not self._grow():
                return CANNOT_GROW
        self.layers[-1].add(hashed, step)
        self.count += 1
        return ADDED

    def _hash(self, item: bytes) -> tuple[u64, u64]:
        if self.options & WIDE_HASH:
            hashed = murmur64(item, FACTOR_64)
            return hashed, murmur64(item, hashed)
        hashed = murmur32(item, _NARROW_SEED)
        return hashed, murmur32(item, hashed)

    def _holds(self, hashed: u64, step: u64) -> bool:
        return any(layer.holds(hashed, step) for layer in self.layers)

    def _grow(self) -> bool:
        last = self.layers[-1]
        if last.error_rate / 2 == 0.0 or self.expansion == 0:
            return False
        layer = plan_layer(last.capacity * self.expansion, last.error_rate / 2, self.options)
        if self._byte_count + layer.byte_count > MOST_BYTES:
            return False
        layer.allocate()
        self.layers.append(layer)
        self._byte_count += layer.byte_count
        return True
