"""Chooses what `maxmemory` removes.

Like Redis, it approximates: it draws a few keys at random, and keeps the best of earlier draws for
the next time. A persistent named store and a locked key are never evicted.
"""

from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from respstore.store.memory import Ledger
from respstore.store.partition import Partition

_POOL_KEYS: Final = 16


@final
@mypyc_attr(free_list_len=1)
class _Candidate:
    """By the time it is used, the row may be free or another key's. It is then ranked anew."""

    def __init__(self, db: Partition, row: i64, rank: int) -> None:
        self.db = db
        self.row = row
        self.rank = rank


@final
class Evictor:
    def __init__(self, ledger: Ledger, policy: str, samples: int) -> None:
        """The policy is any of Redis's but `noeviction`."""
        self._ledger = ledger
        self._keyspace = ledger.keyspace
        self._only_volatile = policy.startswith("volatile-")
        self._is_random = policy.endswith("-random")
        self._by_deadline = policy.endswith("-ttl")
        self._samples = 1 if self._is_random else samples
        # The best is last.
        self._pool: list[_Candidate] = []

    def evict_one(self) -> bool:
        """False if nothing may be removed. The ledger must have been read since the last write."""
        total: i64 = 0
        for db in self._ledger.accounts:
            total += self._candidate_count(db)
        if not total:
            return False
        for _ in range(self._samples):
            self._draw(self._keyspace.random.randrange(total))
        while self._pool:
            best = self._pool.pop()
            if self._may_evict(best.db, best.row) and self._rank(best.db, best.row) <= best.rank:
                best.db.evict(best.db.data.key_at(best.row))
                return True
        return self._evict_any()

    def _candidate_count(self, db: Partition) -> i64:
        if (db.store is not None and db.persistent) or db.store_lock is not None:
            return 0
        return db.data.deadlines.count if self._only_volatile else db.data.count

    def _may_evict(self, db: Partition, row: i64) -> bool:
        if not db.data.is_live(row) or not self._candidate_count(db):
            return False
        if self._only_volatile and db.data.deadlines.timer(row) is None:
            return False
        return not db.locks or db.data.key_at(row) not in db.locks

    def _draw(self, ticket: i64) -> None:
        """From a partition in proportion to its candidates, so that each has the same chance."""
        for db in self._ledger.accounts:
            count = self._candidate_count(db)
            if ticket < count:
                if self._only_volatile:
                    self._offer(db, i64(db.data.deadlines.nth(ticket).row))
                else:
                    self._offer(db, db.data.random_row(self._keyspace.random))
                return
            ticket -= count

    def _offer(self, db: Partition, row: i64) -> None:
        pool = self._pool
        rank = self._rank(db, row)
        place = 0
        while place < len(pool) and pool[place].rank > rank:
            place += 1
        if place or len(pool) < _POOL_KEYS:
            pool.insert(place, _Candidate(db, row, rank))
            if len(pool) > _POOL_KEYS:
                pool.pop(0)

    def _evict_any(self) -> bool:
        """All that was drawn is locked."""
        for db in self._ledger.accounts:
            if self._candidate_count(db):
                for row in range(db.data.rows):
                    if self._may_evict(db, row):
                        db.evict(db.data.key_at(row))
                        return True
        return False

    def _rank(self, db: Partition, row: i64) -> int:
        """The lowest goes first."""
        if self._is_random:
            return 0
        if self._by_deadline:
            return db.data.deadlines.deadline_ms(row)
        rule = self._keyspace.frequency_rule
        if rule is None:
            return db.data.usage.used_ms(row)
        return db.data.usage.frequency(row, self._keyspace.now_ms, rule)
