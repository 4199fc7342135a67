"""Knows which replies must wait for the disk, so that none reveals a write a crash could undo.

The log is synced in numbered batches. Each batch that is not yet durable remembers the keys it
wrote. A command that writes, or that looks at such a key, or at the keyspace as a whole, depends on
that batch, and its reply is held until the batch is durable. Other replies go out at once.

Keys are remembered without their partition, which can only hold a reply that was safe to send.

While the disk fails, the writes of the batches that are not durable are "in doubt", and waiting for
them could take for ever. So nothing that is only looked at makes a reply wait then. The disk's gate
refuses a command that names a key in doubt, and listings and counts show memory as it is.
"""

from typing import final

from respstore.keyspace.execution import Execution


@final
class _Batch:
    def __init__(self, number: int) -> None:
        self.number = number
        self.covers_everything = False
        self.covers_definitions = False
        # Keys go into the set only when a reader asks, so a load of writes alone never builds it.
        self.newest_keys: list[bytes] = []
        self._keys: set[bytes] = set()

    def covers(self, key: bytes) -> bool:
        if self.newest_keys:
            self._keys.update(self.newest_keys)
            self.newest_keys = []
        return self.covers_everything or key in self._keys


@final
class Durability:
    def __init__(self, execution: Execution) -> None:
        self._execution = execution
        # True while there is a log. Otherwise nothing is remembered and nothing is held.
        self.strict = False
        # Why the disk refuses writes, while it does.
        self.failure: str | None = None
        self.durable_batch = 0
        # The newest batch with a write that is not durable, or 0.
        self.unsynced_batch = 0
        # The newest batch that is to be synced at once, whatever `appendfsync` says.
        self.urgent_batch = 0
        self._open = _Batch(1)
        self._sealed: list[_Batch] = []

    def open_batch(self) -> int:
        """The number that the effects now in the journal will be sealed under."""
        return self._open.number

    def wrote(self, key: bytes) -> None:
        self._open.newest_keys.append(key)
        self._execution.needed_batch = self.unsynced_batch = self._open.number

    def wrote_everything(self) -> None:
        if self.strict:
            self._open.covers_everything = True
            self.wrote_definitions()

    def wrote_definitions(self) -> None:
        """Which stores there are depends on the open batch. No key does, for that reason alone."""
        self._open.covers_definitions = True
        self._execution.needed_batch = self.unsynced_batch = self._open.number

    def saw(self, key: bytes) -> None:
        if self._open.covers(key):
            self._execution.needed_batch = self._open.number
            return
        for batch in self._sealed:
            if batch.number > self._execution.needed_batch and batch.covers(key):
                self._execution.needed_batch = batch.number

    def is_in_doubt(self, key: bytes) -> bool:
        """Whether the key has a write that a failing disk has not taken."""
        if self.failure is None:
            return False
        return self._open.covers(key) or any([batch.covers(key) for batch in self._sealed])

    def saw_definitions(self) -> None:
        if self.failure is not None:
            return
        if self._open.covers_definitions:
            self._execution.needed_batch = self._open.number
        for batch in self._sealed:
            if batch.covers_definitions and batch.number > self._execution.needed_batch:
                self._execution.needed_batch = batch.number

    def saw_everything(self) -> None:
        if self.failure is None:
            self._execution.needed_batch = max(self._execution.needed_batch, self.unsynced_batch)

    def seal(self) -> int:
        """Close the open batch, as its effects are taken from the journal. Returns its number."""
        sealed = self._open
        self._sealed.append(sealed)
        self._open = _Batch(sealed.number + 1)
        return sealed.number

    def confirm(self, number: int) -> None:
        """This batch and all before it are on the disk."""
        self.durable_batch = max(self.durable_batch, number)
        self._sealed = [batch for batch in self._sealed if batch.number > number]
        if self.unsynced_batch <= number:
            self.unsynced_batch = 0
