"""What the client's tests run in other processes. Each takes the server's URL and a pipe."""

import asyncio
import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import redis

from respstore.client import AsyncObjectStore, LockLost, ObjectStore

STORE = "s"
TIMEOUT_S = 60


class Workers:
    def __init__(self, url):
        self._url = url
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(["respstore.client"])
        self._started = []

    def start(self, job, *arguments):
        """A process, with `.report()` giving the next thing that the job reported."""
        ours, theirs = self._context.Pipe()
        process = self._context.Process(target=job, args=(self._url, theirs, *arguments))
        process.start()
        theirs.close()
        self._started.append(process)

        def report():
            assert ours.poll(TIMEOUT_S), "the worker said nothing"
            return ours.recv()

        process.report, process.tell = report, ours.send
        return process

    def close(self):
        for process in self._started:
            process.kill()
            process.join()


def increment(url, pipe, times):
    store = ObjectStore(url, STORE)
    pipe.recv()
    for _ in range(times):
        with store.lock("n") as held:
            held.store("n", held.retrieve("n", default=0) + 1)
    pipe.send("done")


def hold_lock_then_write(url, pipe, lease):
    try:
        with ObjectStore(url, STORE).lock("k", lease=lease) as held:
            pipe.send("holding")
            pipe.recv()
            held.store("k", "late")
    except LockLost:
        pipe.send("lost")
    else:
        pipe.send("wrote")


def hold_lock_and_fork(url, pipe):
    with ObjectStore(url, STORE).lock("k", lease=3600):
        if os.fork() == 0:
            pipe.send("forked")
            pipe.recv()
            os._exit(0)
        threading.Event().wait()


def use_store_across_fork(url, pipe):
    store = ObjectStore(url, STORE)

    def count(key):
        for number in range(200):
            store.store(key, number)
            assert store.retrieve(key) == number

    with store.lock("k") as held:
        store.contains("leaves an idle connection")
        child = os.fork()
        if child:
            count("parent")
            pipe.send(os.waitpid(child, 0)[1])
            held.store("k", "still held")
    if not child:
        count("child")
        os._exit(0)
    pipe.send("done")


def answer(url):
    """Counts its runs, and returns what the test pushes to the list `answers`."""
    with redis.Redis.from_url(url) as client:
        client.rpush("runs", os.getpid())
        return client.blpop("answers")[1].decode()


def call_from_threads(url, pipe, count):
    cached = ObjectStore(url, STORE).cached(answer)
    with ThreadPoolExecutor(count) as pool:
        pipe.send(list(pool.map(cached, [url] * count)))


def call_from_tasks(url, pipe, count):
    async def in_a_thread(url):
        return await asyncio.to_thread(answer, url)

    async def main():
        name = f"answer@{__name__}"
        cached = AsyncObjectStore(url, STORE).cached(in_a_thread, name=name)
        pipe.send(await asyncio.gather(*(cached(url) for _ in range(count))))

    asyncio.run(main())


def sync_rows(url, pipe, rows):
    """Reports each row after the mark, and waits to be told to go on."""
    with ObjectStore(url, STORE).watermark("rows", default=0) as mark:
        for row in [row for row in rows if row > mark.value]:
            mark.advance(row)
            pipe.send(row)
            pipe.recv()
    pipe.send("done")


def handle_message(url, pipe):
    with ObjectStore(url, STORE).once("message") as first:
        pipe.send(first)
        pipe.recv()
    pipe.send("done")
