"""What is true of the command that is running, and of nothing after it."""

from typing import final

from respstore.keyspace.journal import Journal


@final
class Execution:
    """A keyspace has one of these, which every command uses in turn, so none allocates its own.

    A client's command runs between `begin` and `end`. One that a transaction or a script calls has
    an `end` of its own and no `begin`. A long script calls `suspend`, lets other clients' commands
    run, and calls `resume`.
    """

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.changed_data = False
        # The command has put its own effects in the journal, which replace its request there.
        self.recorded_effects = False
        # Whether a lookup counts as a use of the key, for LRU and LFU. See CLIENT NO-TOUCH.
        self.touching = True
        # The batch of the log that must be synced before the reply leaves, or 0. It lasts for all
        # the requests of one read, because each reply stands behind those before it anyway.
        self.needed_batch = 0
        # The command comes from the log, a snapshot or a primary. See `Keyspace.set_replaying`.
        self.replaying = False
        # The command runs inside another client's long script. So it must not close the journal's
        # unit, move the time, evict or wake anyone.
        self.interrupted = False
        self._suspended = (False, False, True, 0)

    def begin(self, touching: bool) -> None:
        self.touching = touching

    def end(self) -> bool:
        """True if the command changed data, and its request is what the journal needs."""
        is_own_effect = self.changed_data and not self.recorded_effects
        self.changed_data = self.recorded_effects = False
        return is_own_effect

    def end_work(self) -> None:
        """Leave nothing of a read, a tick or a replayed unit for the next to inherit."""
        self.end()
        self.needed_batch = 0
        self._journal.end_unit()

    def suspend(self) -> None:
        self._suspended = self.changed_data, self.recorded_effects, self.touching, self.needed_batch
        self.end()
        self.interrupted = True

    def resume(self) -> None:
        self.changed_data, self.recorded_effects, self.touching, self.needed_batch = self._suspended
        self.interrupted = False
