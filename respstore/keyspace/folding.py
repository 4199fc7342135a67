"""Folds the small collections that have not been written to lately, to save memory.

A write unfolds its collection, which then stays so for a while, so that the keys in constant use
pay nothing. A read of a folded one gets a value of its own, which lasts for that command.
`values/folded.py` says what folding is.
"""

from typing import TYPE_CHECKING, Final, final

from librt.vecs import append, vec
from mypy_extensions import i64

if TYPE_CHECKING:
    from respstore.keyspace.partition import Partition

# Between this many small collections and twice as many are left unfolded. More would fall out of
# the processor's cache before their turn, which makes folding slower.
_GENERATION_ROWS: Final = 128
# Folding again costs a tenth of a write, and in a table of this size could save only 2 MB.
_MOST_KEYS_LEFT_UNFOLDED: Final = 20_000


@final
class _Generation:
    def __init__(self) -> None:
        self.partitions: list[Partition] = []
        self.rows = vec[i64]()


@final
class Folding:
    """A row may hold another key by its turn. That is harmless, as any key may be folded."""

    def __init__(self) -> None:
        self.is_due = False
        self._newer = _Generation()
        self._older = _Generation()

    def was_unfolded(self, db: "Partition", row: i64) -> None:
        if db.data.count > _MOST_KEYS_LEFT_UNFOLDED:
            self.fold_later(db, row)

    def fold_later(self, db: "Partition", row: i64) -> None:
        newer = self._newer
        newer.rows = append(newer.rows, row)
        newer.partitions.append(db)
        self.is_due = len(newer.partitions) >= _GENERATION_ROWS

    def fold_older(self) -> None:
        """Call it between commands, because a handler would go on changing a value it had lost."""
        try:
            older = self._older
            self._older, self._newer = self._newer, _Generation()
            self.is_due = False
            for place in range(len(older.partitions)):
                db = older.partitions[place]
                key = db.data.fold(older.rows[place])
                if key is not None:
                    db.reconsider(key)
        except MemoryError:
            pass  # The values stay unfolded, which is as correct.
