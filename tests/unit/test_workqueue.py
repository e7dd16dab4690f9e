"""The work queue's bound on workers, and the way around it for a handler that waits on a server."""

import asyncio
from contextlib import asynccontextmanager

from codabench_operator.service.workqueue import WorkQueue, waiting_on_server


@asynccontextmanager
async def running(handler, workers):
    queue = WorkQueue("test", handler)
    task = asyncio.create_task(queue.run(workers))
    yield queue
    task.cancel()
    await asyncio.wait([task])


async def test_handlers_that_wait_on_a_server_hold_no_worker():
    healthy = asyncio.Event()

    async def handle(key):
        async with waiting_on_server():
            healthy.set() if key == "healthy" else await asyncio.Event().wait()

    async with running(handle, workers=2) as queue:
        for key in (*map(str, range(200)), "healthy"):
            queue.add(key)
        assert await healthy.wait()


async def test_no_more_handlers_work_than_there_are_workers_and_one_key_has_one_at_a_time():
    active, seen, done = [], [], asyncio.Queue()

    async def handle(key):
        active.append(key)
        seen.append(list(active))
        if len(seen) == 1:
            queue.add(key)
        await asyncio.sleep(0)
        active.remove(key)
        done.put_nowait(key)

    async with running(handle, workers=2) as queue:
        for key in "abcdb":
            queue.add(key)
        assert sorted([await done.get() for _ in range(5)]) == list("aabcd")
    assert max(map(len, seen)) == 2
    assert all(len(set(keys)) == len(keys) for keys in seen)
