import pytest

from tests.support.rig import WAITING


def test_pushes_and_pops(same_as_redis):
    same_as_redis("""
        LPUSHX q a
        LPUSH q c b a
        RPUSH q d e ""
        RPUSHX q f
        LPUSHX q z
        LRANGE q 0 -1
        LPOP q
        RPOP q
        LPOP q 0
        RPOP q 2
        LPOP q 100
        EXISTS q
        LPOP q
        LPOP q 0
        RPOP q 3
        SET text x
        LPUSH text a
        LPOP text -1
        RPOP text x
        LPOP text 1 2
        LPOP text 0
    """)


def test_indexes_and_ranges(same_as_redis):
    edges = ["-9223372036854775808", "-6", "-5", "-1", "0", "2", "4", "5", "9223372036854775807"]
    steps = ["RPUSH q a b c d e"]
    steps += [f"LINDEX q {index}" for index in edges]
    steps += [f"LRANGE q {first} {last}" for first in edges[::2] for last in edges]
    same_as_redis(steps)


def test_edits(same_as_redis):
    same_as_redis("""
        RPUSH q a b a c a b
        LSET q -1 z
        LSET q 6 z
        LSET q x z
        LSET absent x z
        LINDEX absent x
        LRANGE absent x 1
        LINSERT q BEFORE a first
        LINSERT q after z last
        LINSERT q AFTER nothing x
        LINSERT absent AFTER a x
        LINSERT absent BESIDE a x
        LREM q -1 a
        LRANGE q 0 -1
        LREM q 0 a
        LREM q 1 nothing
        LREM q -9223372036854775808 a
        LTRIM q 1 -2
        LRANGE q 0 -1
        LTRIM q 2 1
        EXISTS q
        LTRIM q 0 x
        LLEN q
    """)


def test_lpos(same_as_redis):
    same_as_redis("""
        RPUSH q a b a c a b
        LPOS q a
        LPOS q a RANK 2
        LPOS q a RANK -1 COUNT 0
        LPOS q a RANK -2 COUNT 1
        LPOS q a RANK 4
        LPOS q a RANK 9223372036854775807 COUNT 9223372036854775807
        LPOS q a COUNT 0 MAXLEN 3
        LPOS q c RANK -1 MAXLEN 2
        LPOS absent a COUNT 1
        LPOS absent a RANK 0
        LPOS q a RANK -9223372036854775808
        LPOS q a COUNT -1
        LPOS q a MAXLEN x
        LPOS q a RANK
    """)


def test_moves(same_as_redis):
    same_as_redis("""
        RPUSH q a b c
        SET text x
        LMOVE q q LEFT RIGHT
        LMOVE q text LEFT LEFT
        LMOVE absent text LEFT LEFT
        LMOVE q r UP LEFT
        RPOPLPUSH q r
        BRPOPLPUSH q r 0
        BLMOVE q r right right 0
        LRANGE r 0 -1
        EXISTS q
        RPUSH lone x
        EXPIREAT lone 4102444800
        RPOPLPUSH lone lone
        EXPIRETIME lone
        BLMOVE q r UP LEFT soon
        BLMOVE q r LEFT LEFT soon
    """)


def test_pops_from_several_lists(same_as_redis):
    same_as_redis("""
        RPUSH q a b c d e
        SET text x
        BLPOP absent q text 0
        BRPOP absent text q 0
        BRPOP text -1
        LMPOP 2 absent q RIGHT COUNT 2
        BLMPOP 0 1 q left
        LMPOP 1 q LEFT COUNT 9
        LMPOP 1 q LEFT
        LMPOP 0 q LEFT
        LMPOP 2 q LEFT
        LMPOP 1 q LEFT COUNT 0
        LMPOP 1 q LEFT COUNT 1 COUNT 1
        BLMPOP soon 1 q UP
        BLMPOP soon 1 q LEFT
    """)


def test_nulls_of_a_timeout_and_of_a_transaction(same_as_redis):
    requests = ["BLPOP q {}", "BLMOVE q r LEFT LEFT {}", "BRPOPLPUSH q r {}", "BLMPOP {} 1 q LEFT"]
    timed = [request.format("0.001") for request in requests]
    same_as_redis([*timed, "MULTI", *[request.format(0) for request in requests], "EXEC"])


def test_waiters_are_served_in_order_of_arrival(rig):
    first, second, third, producer = (rig.connect() for _ in range(4))
    assert first("BRPOP other q 0") is WAITING
    assert second("BLMPOP 0 1 q LEFT COUNT 5") is WAITING
    assert third("BLPOP q 0") is WAITING
    assert producer("RPUSH q a b c") == 3
    assert first.read() == [b"q", b"c"]
    assert second.read() == [b"q", [b"a", b"b"]]
    assert third.read() is WAITING


def test_a_woken_move_wakes_the_waiter_on_its_destination(rig):
    mover, worker, producer = (rig.connect() for _ in range(3))
    worker("BLPOP active 0")
    mover("BLMOVE queued active RIGHT LEFT 0")
    producer("LPUSH queued job")
    assert (mover.read(), worker.read()) == (b"job", [b"active", b"job"])
    assert producer("DBSIZE") == 0


def test_a_woken_move_to_another_type_loses_nothing(rig):
    mover, producer = rig.connect(), rig.connect()
    mover("BRPOPLPUSH queued text 0")
    producer("SET text x")
    producer("LPUSH queued job")
    assert mover.read().startswith("WRONGTYPE")
    assert producer("LRANGE queued 0 -1") == [b"job"]


@pytest.mark.parametrize("steps", [["SET q x"], ["MULTI", "LPUSH q a", "LPOP q", "EXEC"]])
def test_a_waiter_keeps_its_deadline_when_nothing_is_left_for_it(rig, steps):
    waiter, other = rig.connect(), rig.connect()
    waiter("BLPOP q 10")
    rig.advance(9000)
    for step in steps:
        other(step)
    assert waiter.read() is WAITING
    rig.advance(1001)
    assert waiter.read() is None
