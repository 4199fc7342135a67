"""Shares a saturated server between readers and writers whose replies wait for a sync.

Such writers send nothing more until their batch is committed. So keeping a batch open for a few
more turns of the loop gives those turns to readers, and makes for fewer syncs. A batch is never
kept open on a loop that has little else to do, nor for writes that are few among the reads.
"""

from respstore.store.keyspace import Keyspace

_READS_PER_WRITE = 5
# A turn with less than a read for this many of the batch's writes has no crowd of readers in it.
_WRITES_PER_READ_IN_A_QUIET_TURN = 4


class Gathering:
    def __init__(self, keyspace: Keyspace) -> None:
        self._keyspace = keyspace
        self.restart()

    def restart(self) -> None:
        """A batch was closed."""
        self._first_write = self._keyspace.stats.changes
        self._first_read = self._first_read_of_turn = self._reads()

    def goes_on(self) -> bool:
        """Whether the open batch should wait for another turn. Ask once in each."""
        reads = self._reads()
        in_turn = reads - self._first_read_of_turn
        self._first_read_of_turn = reads
        writes = self._keyspace.stats.changes - self._first_write
        return (
            0 < writes <= in_turn * _WRITES_PER_READ_IN_A_QUIET_TURN
            and reads - self._first_read < writes * _READS_PER_WRITE
        )

    def _reads(self) -> int:
        return self._keyspace.stats.hits + self._keyspace.stats.misses
