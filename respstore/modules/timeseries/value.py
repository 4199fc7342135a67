"""A time series: its samples, its settings and its compaction rules."""

from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from respstore.modules.timeseries.aggregators import Aggregator, bucket_of
from respstore.modules.timeseries.gorilla import SAMPLE_BYTES
from respstore.modules.timeseries.labels import Labels, index_in
from respstore.modules.timeseries.samples import BLOCK_SAMPLES, Samples
from respstore.values.base import Indexed
from respstore.values.footprint import DICT_ENTRY, EMPTY_LIST, OBJECT, SLOT, STRING

# What to do with a second sample at one time. The numbers are those of the RDB form, where a
# series from an old release may have no policy, and then follows `ts-duplicate-policy`.
NO_POLICY: Final = 0
BLOCK: Final = 1
KEEP_LAST: Final = 2
KEEP_FIRST: Final = 3
KEEP_MIN: Final = 4
KEEP_MAX: Final = 5
ADD_UP: Final = 6
POLICY_NAMES: Final = dict(enumerate(b"block last first min max sum".split(), BLOCK))
POLICIES: Final = {name: policy for policy, name in POLICY_NAMES.items()}

NO_BUCKET: Final = -1

# A pair of strings, and the key's place in the label index.
_LABEL_BYTES: Final[int] = EMPTY_LIST + SLOT + 2 * STRING + 2 * DICT_ENTRY
_RULE_BYTES: Final[int] = 4 * OBJECT + STRING + DICT_ENTRY


@final
@mypyc_attr(acyclic=True)
class Rule:
    """Writes one sample to another series for each bucket, once a later bucket has begun."""

    def __init__(self, kind: int, duration: int, alignment: int) -> None:
        self.duration = duration
        self.alignment = alignment
        # The bucket that is being filled, and its samples so far.
        self.open_bucket = NO_BUCKET
        self.aggregator = Aggregator(kind)

    def bucket_of(self, stamp: int) -> int:
        return bucket_of(stamp, self.duration, self.alignment)

    def copy(self) -> "Rule":
        twin = Rule(self.aggregator.kind, self.duration, self.alignment)
        twin.open_bucket = self.open_bucket
        twin.aggregator = self.aggregator.copy()
        return twin


@final
@mypyc_attr(acyclic=True)
class Series(Indexed):
    """A rule holds only while its two series name each other. `compaction.py` checks that."""

    def __init__(self, is_compressed: bool) -> None:
        # RedisTimeSeries needs a series' own key in its RDB form.
        self.key = b""
        self.samples = Samples(is_compressed)
        self.retention_ms = 0
        self.chunk_bytes = 0
        self.policy = NO_POLICY
        self.ignored_ms = 0
        self.ignored_change = 0.0
        self.labels: Labels = []
        self._label_bytes = 0
        # The key of the series that a rule fills this one from, and this one's rules by their keys.
        self.source: bytes | None = None
        self.rules: dict[bytes, Rule] = {}

    def set_labels(self, labels: Labels) -> None:
        self.labels = labels
        self._label_bytes = label_bytes(labels)

    def oldest_retained(self) -> i64:
        """Samples before this time are hidden, until `trim` removes them."""
        if self.retention_ms == 0:
            return 0
        return max(int(self.samples.last_stamp) - self.retention_ms, 0)

    def trim(self) -> None:
        """Remove hidden samples, a block's worth at a time.

        When and how many depends on the samples alone, and not on how they lie in blocks, so that
        a replica keeps the same ones.
        """
        samples = self.samples
        if self.retention_ms and samples.count % BLOCK_SAMPLES == 0:
            count = samples.count_before(self.oldest_retained()) // BLOCK_SAMPLES * BLOCK_SAMPLES
            if count:
                samples.remove(0, samples.stamp_at(count) - 1)

    def size(self) -> int:
        return self.samples.count - self.samples.count_before(self.oldest_retained())

    def detached(self) -> "Series":
        twin = Series(False)
        twin.key, twin.samples = self.key, self.samples.copy()
        twin.retention_ms, twin.chunk_bytes = self.retention_ms, self.chunk_bytes
        twin.ignored_ms, twin.ignored_change = self.ignored_ms, self.ignored_change
        twin.policy = self.policy
        twin.set_labels(self.labels)
        return twin

    def copy(self) -> "Series":
        twin = self.detached()
        twin.source = self.source
        twin.rules = {key: rule.copy() for key, rule in self.rules.items()}
        return twin

    def payload_bytes(self) -> int:
        """Hidden samples do not count, or a series with a retention could fill a quota for good."""
        return SAMPLE_BYTES * self.size() + self._label_bytes

    def memory_bytes(self) -> int:
        labels_bytes = EMPTY_LIST + _LABEL_BYTES * len(self.labels) + self._label_bytes
        rules_bytes = EMPTY_LIST + _RULE_BYTES * len(self.rules)
        return 2 * OBJECT + self.samples.memory_bytes() + labels_bytes + rules_bytes

    def containers(self) -> list[object]:
        return [self.samples.blocks]

    def enter(self, indexes: dict[type, object], key: bytes) -> None:
        self.key = key
        # A payload can be restored under the key of a series that it names.
        self.rules.pop(key, None)
        if self.source == key:
            self.source = None
        index_in(indexes).add(key, self.labels)

    def leave(self, indexes: dict[type, object]) -> None:
        index_in(indexes).remove(self.key, self.labels)


def label_bytes(labels: Labels) -> int:
    return sum([len(name) + len(value) for name, value in labels])
