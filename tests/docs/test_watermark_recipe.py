"""The watermark recipe, as the docs give it, on SQLite with ties, late commits and crashes."""

import contextlib
import random
from collections import Counter

import pytest

from respstore import ObjectStoreError
from tests.docs.pages import blocks
from tests.support.stores import orders_database


class CrashError(Exception):
    pass


class Shop:
    """Orders whose transactions commit up to five minutes after their timestamps."""

    def __init__(self, chance):
        self.database = orders_database()
        self.placed = 0
        self._chance = chance
        self._now_s = 1_800_000_000
        self._uncommitted = []

    def place(self, count, longest_delay_s):
        for _ in range(count):
            self.placed += 1
            delay_s = self._chance.choice([0, 0, self._chance.randint(0, longest_delay_s)])
            self._uncommitted.append((self._now_s + delay_s, (self.placed, self._now_s)))
        self.wait(0)

    def wait(self, seconds):
        self._now_s += seconds
        due = [row for commit_s, row in self._uncommitted if commit_s <= self._now_s]
        self._uncommitted = [each for each in self._uncommitted if each[0] > self._now_s]
        self.database.executemany("INSERT INTO orders VALUES (?, ?, 1)", due)


def recipe(client, shop, handle):
    [code] = [text for _, text in blocks("recipes.md", "python") if "def sync_orders" in text]
    names = {"url": client, "database": shop.database, "handle": handle}
    exec("from datetime import timedelta\nfrom respstore import ObjectStore\n" + code, names)
    return names["sync_orders"]


def test_ties_beyond_a_batch_are_all_handled_once(server):
    shop, handled = Shop(random.Random(0)), []
    sync_orders = recipe(server.client(), shop, lambda row: handled.append(row["id"]))
    for _ in range(4):
        shop.place(250, 0)
        shop.wait(1)
    sync_orders()
    sync_orders()
    assert handled == list(range(1, 1001))


def test_timestamps_may_have_fractions_of_a_second(server):
    shop, handled = Shop(random.Random(0)), []
    sync_orders = recipe(server.client(), shop, lambda row: handled.append(row["id"]))
    for _ in range(3):
        shop.wait(0.25)
        shop.place(150, 0)
        sync_orders()
    assert handled == list(range(1, 451))


@pytest.mark.parametrize("seed", range(3))
def test_every_row_is_handled_despite_late_commits_slow_runs_and_crashes(server, seed):
    chance = random.Random(seed)
    shop, handled, interrupted = Shop(chance), Counter(), Counter()

    def handle(row):
        luck = chance.random() if is_stormy else 1
        if luck < 0.01:
            raise CrashError
        handled[row["id"]] += 1
        if luck < 0.02:
            # The worker dies after the work, or stalls until its locks have ended.
            interrupted[row["id"]] += 1
            if chance.random() < 0.5:
                raise CrashError
            server.clock.advance(31)
        elif luck < 0.1:
            shop.wait(chance.choice([1, 400]))
            shop.place(5, 300)

    sync_orders = recipe(server.client(), shop, handle)
    is_stormy = True
    for _ in range(10):
        shop.place(chance.choice([3, 120]), 300)
        shop.wait(chance.choice([0, 1, 200]))
        with contextlib.suppress(CrashError, ObjectStoreError):
            sync_orders()
    is_stormy = False
    shop.wait(300)
    sync_orders()
    assert interrupted and sorted(handled) == list(range(1, shop.placed + 1))
    assert all(count <= 1 + interrupted[order] for order, count in handled.items())
