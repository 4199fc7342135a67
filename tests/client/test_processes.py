"""What the client promises across processes, shown with real ones."""

import os
import signal

import pytest

from tests.client import workers as jobs
from tests.support.processes import wait_until
from tests.support.stores import wait_for_blocked
from tests.support.systems import needs_unix

pytestmark = needs_unix


@pytest.fixture
def workers(url, store):
    workers = jobs.Workers(url)
    yield workers
    workers.close()


def test_eight_processes_lose_no_update(workers, store):
    processes = [workers.start(jobs.increment, 25) for _ in range(8)]
    for process in processes:
        process.tell("go")
    assert [process.report() for process in processes] == ["done"] * 8
    assert store.retrieve("n") == 200


def test_a_holder_that_stalls_past_its_lease_cannot_write(server, workers, store):
    holder = workers.start(jobs.hold_lock_then_write, 30)
    assert holder.report() == "holding"
    os.kill(holder.pid, signal.SIGSTOP)
    server.clock.advance(31)
    with store.lock("k", wait=0) as held:
        held.store("k", "next")
    os.kill(holder.pid, signal.SIGCONT)
    holder.tell("go on")
    assert holder.report() == "lost"
    assert store.retrieve("k") == "next"


def test_a_killed_holders_lock_passes_on_at_once(server, workers, plain):
    server.clock.freeze()  # so no lease can end
    holder = workers.start(jobs.hold_lock_then_write, 3600)
    assert holder.report() == "holding"
    waiter = workers.start(jobs.hold_lock_then_write, 3600)
    wait_for_blocked(plain, 1)
    holder.kill()
    assert waiter.report() == "holding"


def test_a_forked_child_does_not_keep_its_dead_parents_lock(workers, store):
    holder = workers.start(jobs.hold_lock_and_fork)
    assert holder.report() == "forked"
    holder.kill()
    try:
        with store.lock("k", wait=jobs.TIMEOUT_S) as held:
            assert not held.contains("k")
    finally:
        holder.tell("exit")


def test_a_forked_child_shares_no_connection_and_leaves_its_parents_lock_alone(workers, store):
    parent = workers.start(jobs.use_store_across_fork)
    assert (parent.report(), parent.report()) == (0, "done")
    assert store.retrieve_all() == {"parent": 199, "child": 199, "k": "still held"}


def test_a_hundred_callers_of_a_cold_function_run_it_once(server, workers, plain):
    server.clock.freeze()
    kinds = [jobs.call_from_threads, jobs.call_from_tasks] * 2
    processes = [workers.start(job, 25) for job in kinds]
    wait_for_blocked(plain, 5)  # each process's waiters, and the one that runs it for its answer
    plain.rpush("answers", "42")
    assert [process.report() for process in processes] == [["42"] * 25] * 4
    assert plain.llen("runs") == 1


def test_if_the_filler_dies_exactly_one_other_takes_over(server, workers, plain):
    server.clock.freeze()
    filler = workers.start(jobs.call_from_threads, 1)
    wait_for_blocked(plain, 1)
    others = [workers.start(job, 5) for job in (jobs.call_from_threads, jobs.call_from_tasks)]
    wait_for_blocked(plain, 3)
    filler.kill()
    filler.join()
    wait_until(lambda: plain.llen("runs") == 2)
    wait_for_blocked(plain, 3)
    plain.rpush("answers", "42")
    assert [process.report() for process in others] == [["42"] * 5] * 2
    assert plain.llen("runs") == 2


@pytest.mark.parametrize("everything", [False, True])
def test_an_invalidation_is_not_undone_by_a_slow_fill_elsewhere(
    url, workers, store, plain, everything
):
    filler = workers.start(jobs.call_from_threads, 1)
    wait_for_blocked(plain, 1)
    cached = store.cached(jobs.answer)
    if everything:
        cached.invalidate_all()
    else:
        cached.invalidate(url)
    plain.rpush("answers", "stale")
    assert filler.report() == ["stale"]
    plain.rpush("answers", "fresh")
    assert cached(url) == "fresh"


def rows_handled(job):
    rows = []
    while (row := job.report()) != "done":
        rows.append(row)
        job.tell("go on")
    return rows


def test_a_sync_job_killed_mid_batch_reads_the_same_window_again(workers, store):
    assert rows_handled(workers.start(jobs.sync_rows, [1, 2])) == [1, 2]
    killed = workers.start(jobs.sync_rows, [1, 2, 3, 4, 5])
    assert killed.report() == 3
    killed.tell("go on")
    assert killed.report() == 4
    killed.kill()
    assert rows_handled(workers.start(jobs.sync_rows, [1, 2, 3, 4, 5])) == [3, 4, 5]
    assert store.read_watermark("rows", default=0) == 5


def test_overlapping_runs_take_turns_and_readers_do_not_wait(workers, store, plain):
    first = workers.start(jobs.sync_rows, [1, 2])
    assert first.report() == 1
    second = workers.start(jobs.sync_rows, [1, 2, 3])
    wait_for_blocked(plain, 1)
    assert store.read_watermark("rows", default=0) == 0
    first.tell("go on")
    assert rows_handled(first) == [2]
    assert rows_handled(second) == [3]


def test_once_handles_a_message_again_after_a_crash_and_never_after_a_success(workers, plain):
    crashing = workers.start(jobs.handle_message)
    assert crashing.report() is True
    retry = workers.start(jobs.handle_message)
    wait_for_blocked(plain, 1)
    crashing.kill()
    assert retry.report() is True
    duplicate = workers.start(jobs.handle_message)
    wait_for_blocked(plain, 1)
    retry.tell("succeed")
    assert duplicate.report() is False
