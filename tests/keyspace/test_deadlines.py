"""The deadlines of a table's rows."""

from respstore.keyspace.deadlines import NO_DEADLINE, Deadlines


def test_the_first_deadline_in_a_large_table_makes_room_for_few_rows():
    deadlines = Deadlines(0)
    deadlines.set(9_999_999, 500, 0, False)
    assert sum(map(len, deadlines.containers())) < 100_000
    deadlines.move(9_999_999, 70_000)
    deadlines.trim(70_001)
    found = [deadlines.deadline_ms(row) for row in (69_999, 70_000, 9_999_999)]
    assert found == [NO_DEADLINE, 500, NO_DEADLINE]
