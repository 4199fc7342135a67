"""A column of numbers, which grows a piece at a time."""

import random

from respstore.keyspace.column import Column


def test_a_column_of_many_rows_keeps_its_numbers_in_small_pieces():
    chance = random.Random(2)
    column, twin = Column(10_000_000), Column(0)
    model = {chance.randrange(10_000_000): number for number in range(1, 200)}
    for row, number in model.items():
        column.set(row, number)
    assert max(map(len, column.containers())) < 100_000
    column.copy_numbers_to(twin)
    for rows in (5_000_001, 1 << 20, 1000):
        column.trim(rows)
        assert all(column.get(row) == number for row, number in model.items() if row < rows)
    assert all(twin.get(row) == number for row, number in model.items())
    assert not any(twin.get(row + 1) for row in model if row + 1 not in model)
