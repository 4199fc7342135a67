"""When and how often each key was used, for OBJECT and for eviction."""

from typing import Final, final

from librt.random import Random
from mypy_extensions import i64

from respstore.keyspace.column import Column

NEW_KEY_FREQUENCY: Final = 5
_MAX_FREQUENCY: Final = 255
_FREQUENCY_BITS: Final = 8


@final
class FrequencyRule:
    """Redis's logarithmic counter, which decays while a key lies idle."""

    def __init__(self, log_factor: int, decay_minutes: int, random: Random) -> None:
        self.log_factor = log_factor
        self.decay_ms = decay_minutes * 60_000
        self.random = random


@final
class Usage(Column):
    """A cell is the time of the last use, above the frequency."""

    def record(self, row: i64, used_ms: i64, frequency: i64) -> None:
        self.set(row, used_ms << _FREQUENCY_BITS | frequency)

    def touch(self, row: i64, now_ms: i64, rule: FrequencyRule | None) -> None:
        frequency: i64 = NEW_KEY_FREQUENCY
        if rule is not None:
            frequency = self.frequency(row, now_ms, rule)
            odds: int = max(int(frequency) - NEW_KEY_FREQUENCY, 0) * rule.log_factor + 1
            if frequency < _MAX_FREQUENCY and rule.random.random() * odds < 1:
                frequency += 1
        self.set(row, now_ms << _FREQUENCY_BITS | frequency)

    def used_ms(self, row: i64) -> i64:
        return self.get(row) >> _FREQUENCY_BITS

    def idle_ms(self, row: i64, now_ms: i64) -> int:
        return max(int(now_ms - self.used_ms(row)), 0)

    def frequency(self, row: i64, now_ms: i64, rule: FrequencyRule) -> int:
        decay = self.idle_ms(row, now_ms) // rule.decay_ms if rule.decay_ms else 0
        return max(int(self.get(row) & _MAX_FREQUENCY) - decay, 0)
