"""Chooses what `maxmemory` removes.

Like Redis, it approximates: it draws a few keys at random, and keeps the best of earlier draws for
the next time. It draws only from the ledger's candidates, so its cost does not depend on how many
partitions there are or on how many keys must stay.

Among many keys, most of an eviction's time is spent waiting for memory. So there it draws for
several evictions at once, and reads their keys ahead, which lets the waits overlap.
"""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from respstore.keyspace.key_table import KeyTable
from respstore.keyspace.memory import Ledger
from respstore.keyspace.row_index import NO_ROW

_POOL_KEYS: Final = 24
_EVICTIONS_IN_BATCH: Final = 8
_FEWEST_KEYS_FOR_BATCHES: Final = 5000
_ROW_BITS: Final = 32
_ROW_MASK: Final = (1 << 32) - 1


@final
class Evictor:
    def __init__(self, ledger: Ledger, policy: str, samples: int) -> None:
        """The policy is any of Redis's but `noeviction`."""
        self._ledger = ledger
        self._keyspace = ledger.keyspace
        self._is_random = policy.endswith("-random")
        self._by_deadline = policy.endswith("-ttl")
        self._samples: i64 = 1 if self._is_random else samples
        # The pool, with the best last. A pick is an account's number above a row. By the time that
        # it is used, either may be free or stand for something else, so it is then judged again.
        self._picks = vec[i64]([0] * _POOL_KEYS)
        self._ranks = vec[i64]([0] * _POOL_KEYS)
        self._pooled: i64 = 0
        # It only keeps the reads that warm the processor's cache from being optimised away.
        self._seen: i64 = 0
        # One round's draws.
        self._numbers = vec[i64]([0] * (self._samples * _EVICTIONS_IN_BATCH))
        self._rows = vec[i64]([0] * (self._samples * _EVICTIONS_IN_BATCH))
        # How many more evictions the last round drew for.
        self._evictions_left: i64 = 0

    def evict_one(self) -> bool:
        """False if nothing may be removed. The ledger must have been read since the last write."""
        while self._ledger.lottery.total:
            if not self._evictions_left or not self._pooled:
                self._draw()
            self._evictions_left -= 1
            while self._pooled:
                self._pooled -= 1
                if self._evict(self._picks[self._pooled], self._ranks[self._pooled]):
                    return True
        return False

    def _draw(self) -> None:
        """Each step waits for memory, so it is a loop of its own, in which the waits overlap."""
        lottery = self._ledger.lottery
        random = self._keyspace.random
        numbers = self._numbers
        rows = self._rows
        is_batch = lottery.total >= _FEWEST_KEYS_FOR_BATCHES
        self._evictions_left = _EVICTIONS_IN_BATCH if is_batch else 1
        draws = self._samples * self._evictions_left
        for sample in range(draws):
            number, place = lottery.find(random.randrange(lottery.total))
            numbers[sample] = number
            rows[sample] = place
        start: i64 = 0
        while start < draws:
            stop = start + 1
            while stop < draws and numbers[stop] == numbers[start]:
                stop += 1
            self._draw_from(numbers[start], start, stop)
            start = stop
        if is_batch:
            self._read_ahead(numbers[0])

    def _read_ahead(self, number: i64) -> None:
        """Warm the processor's cache for those of the next keys to go that are this account's."""
        account = self._ledger.numbered[number]
        assert account is not None
        table = account.db.data
        rows = vec[i64]([NO_ROW] * _EVICTIONS_IN_BATCH)
        for place in range(min(self._pooled, self._evictions_left)):
            pick = self._picks[self._pooled - 1 - place]
            if pick >> _ROW_BITS == number and pick & _ROW_MASK < table.rows:
                rows[place] = pick & _ROW_MASK
        self._seen = table.prefetch_rows(rows, True)

    def _draw_from(self, number: i64, start: i64, stop: i64) -> None:
        """Take the draws that fell to one account from places among its candidates to the pool."""
        account = self._ledger.numbered[number]
        assert account is not None
        table = account.db.data
        assert table.sizes is not None
        sizes = table.sizes
        usage = table.usage
        rows = self._rows
        random = self._keyspace.random
        # Where every key is a candidate, drawing a row outright saves a wait for memory.
        is_outright = sizes.candidate_count == table.count
        for sample in range(start, stop):
            rows[sample] = (
                random.randrange(table.rows) if is_outright else sizes.candidate(rows[sample])
            )
        self._seen = usage.prefetch(rows[start:stop])
        for sample in range(start, stop):
            row = rows[sample]
            # A free row has no usage.
            if not usage.get(row):
                row = sizes.candidate(random.randrange(sizes.candidate_count))
            self._offer(number << _ROW_BITS | row, self._rank(table, row))

    def _offer(self, pick: i64, rank: i64) -> None:
        picks = self._picks
        ranks = self._ranks
        place = self._pooled
        if place < _POOL_KEYS:
            self._pooled += 1
            while place > 0 and ranks[place - 1] < rank:
                picks[place] = picks[place - 1]
                ranks[place] = ranks[place - 1]
                place -= 1
        elif rank < ranks[0]:
            # The worst makes way.
            place = 0
            while place + 1 < _POOL_KEYS and ranks[place + 1] > rank:
                picks[place] = picks[place + 1]
                ranks[place] = ranks[place + 1]
                place += 1
        else:
            return
        picks[place] = pick
        ranks[place] = rank

    def _evict(self, pick: i64, rank: i64) -> bool:
        """Unless the pick has stopped being a candidate, or has been used since it was ranked."""
        account = self._ledger.numbered[pick >> _ROW_BITS]
        if account is None or not account.tickets:
            return False
        table = account.db.data
        row = pick & _ROW_MASK
        if table.sizes is None or not table.sizes.is_candidate(row):
            return False
        if self._rank(table, row) > rank:
            return False
        account.db.evict(table.key_at(row))
        return True

    def _rank(self, table: KeyTable, row: i64) -> i64:
        """The lowest goes first."""
        if self._is_random:
            return 0
        if self._by_deadline:
            return table.deadlines.deadline_ms(row)
        rule = self._keyspace.frequency_rule
        if rule is None:
            return table.usage.used_ms(row)
        return table.usage.frequency(row, self._keyspace.now_ms, rule)
