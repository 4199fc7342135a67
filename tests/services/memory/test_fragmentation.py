"""How much of `maxmemory` is held back, for a process whose size the test decides."""

from itertools import chain, cycle

import pytest

from respstore.services.memory.fragmentation import Fragmentation

MB = 1 << 20
LIMIT = 64 * MB


class Process:
    def __init__(self, entry_sizes=(100, 200), objects=(0,)):
        self.size = 0
        self.fragmentation = Fragmentation(
            cycle((LIMIT // size, LIMIT) for size in entry_sizes).__next__,
            lambda: self.size,
            lambda: None,
            chain([0], cycle(objects)).__next__,
        )
        self.fragmentation.set_limit(LIMIT)

    def write(self, megabytes, growth=0):
        for _ in range(megabytes):
            self.size += growth * MB
            self.fragmentation.count_write(MB)
        return self.fragmentation.held_back_bytes


@pytest.mark.parametrize("size", [LIMIT, 10 * LIMIT])
def test_a_process_that_does_not_grow_keeps_the_whole_limit(size):
    server = Process()
    server.size = size
    server.fragmentation.set_limit(LIMIT)
    assert server.write(1) == server.write(100) == 0


def test_growth_that_is_not_from_a_change_in_the_data_holds_nothing_back():
    server = Process(entry_sizes=(100, 103), objects=range(0, 1_000_000, 1000))
    server.size = LIMIT
    assert server.write(200, growth=1) == 0


def test_entries_that_are_a_little_larger_have_changed_shape():
    server = Process(entry_sizes=range(100, 110))
    server.size = LIMIT
    assert server.write(30, growth=1) > 0


def test_entries_of_one_size_that_are_made_of_ever_fewer_objects_have_changed_shape():
    server = Process(entry_sizes=(100,), objects=range(500_000, 0, -10_000))
    server.size = LIMIT
    assert server.write(30, growth=1) > 0


def test_growth_holds_back_a_bounded_share_until_it_stops():
    server = Process()
    server.size = LIMIT
    assert server.write(19, growth=1) == 0
    assert server.write(30, growth=1) == LIMIT * 66 // 100
    assert server.write(50) == 0


def test_handing_back_stops_where_the_process_would_grow_again():
    server = Process()
    server.size = LIMIT
    server.write(30, growth=1)
    before = server.write(10)
    server.write(1, growth=1)
    assert server.write(100) == before + MB
    server.size = LIMIT // 2
    assert server.write(1) == 0


def test_room_under_the_bound_is_handed_back_once():
    server = Process()
    server.size = LIMIT
    before = server.write(30, growth=1)
    server.size = LIMIT * 130 // 100 - 5 * MB
    for _ in range(10):
        server.fragmentation.look(unused_bytes=before - server.fragmentation.held_back_bytes)
    assert server.fragmentation.held_back_bytes == before - 5 * MB


def test_growth_counts_though_a_tick_saw_it_first():
    server = Process()
    server.size = LIMIT
    server.write(19, growth=1)
    server.size += 2 * MB
    server.fragmentation.look()
    assert server.write(1) > 0
