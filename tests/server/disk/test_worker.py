import threading

from respstore.server.disk import worker
from tests.server.disk.fake_disk import FakeLoop


def test_only_jobs_that_have_been_short_leave_the_thread(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(worker, "perf_counter", lambda: now[0])
    loop = FakeLoop()
    loop.call_soon_threadsafe = loop.call_soon
    subject = worker.Worker(loop)
    ran_here, outcomes = [], []

    def run(seconds):
        def job():
            now[0] += seconds
            ran_here.append(threading.current_thread().name != "respstore-disk")

        subject.run_or_submit(job, outcomes.append)
        subject.drain()
        return ran_here[-1]

    assert not any(run(0.005) for _ in range(20))
    assert [run(0.00005) for _ in range(20)][-10:] == [True] * 10
    assert [run(0.02) for _ in range(3)] == [True, False, False]
    subject.close()
    assert outcomes == [None] * 43
