"""The work queue's order, its bound on workers, its wake-ups and its back-off after errors."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from codabench_operator.service.workqueue import MAX_BACKOFF, WorkQueue, waiting_on_server
from tests.unit.tables import table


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


class Timer:
    """A wake-up that goes off only when the test says so."""

    def __init__(self, delay, callback, *args):
        self.delay, self.cancelled, self.fire = delay, False, lambda: callback(*args)

    def cancel(self):
        self.cancelled = True


@pytest.fixture
async def timers(monkeypatch):
    """The wake-ups that have been set, in order."""
    timers = []

    def call_later(*args):
        timers.append(Timer(*args))
        return timers[-1]

    monkeypatch.setattr(asyncio.get_running_loop(), "call_later", call_later)
    return timers


async def settle():
    """Lets the event loop run everything that is ready. No handler here waits for the clock."""
    for _ in range(100):
        await asyncio.sleep(0)


def answering(*answers):
    """A handler that gives these answers in turn and raises those that are errors, and its list of calls."""
    calls = []

    async def handle(key):
        calls.append(key)
        answer = answers[len(calls) - 1] if len(calls) <= len(answers) else None
        if isinstance(answer, Exception):
            raise answer
        return answer

    return handle, calls


@table(
    ("before", "meanwhile", "handled"),
    {
        "keys come in order": ("cab", "", "cab"),
        "a key that waits is not added twice": ("abab", "", "ab"),
        "nor is one that waits for a worker": ("ab", "b", "ab"),
        "a key that is added while it is handled comes once more": ("a", "aaa", "aa"),
        "it then goes behind the others": ("ab", "ac", "abca"),
    },
)
async def test_keys_are_handled_in_order_and_repeats_are_merged(before, meanwhile, handled):
    calls, go_on = [], asyncio.Event()

    async def handle(key):
        calls.append(key)
        await go_on.wait()

    async with running(handle, workers=1) as queue:
        for keys in (before, meanwhile):
            for key in keys:
                queue.add(key)
            await settle()
        go_on.set()
        await settle()
    assert "".join(calls) == handled


@table(
    ("answers", "delays"),
    {
        "no wish": ([None], []),
        "a delay": ([90], [90]),
        "at once": ([0], [0]),
        "a moment that has passed": ([-5], [0]),
        "errors double the pause": ([OSError()] * 3, [0.2, 0.4, 0.8]),
        "a success resets it": ([OSError(), OSError(), 90, OSError()], [0.2, 0.4, 90, 0.2]),
        "it has a ceiling": (
            [OSError()] * 12,
            [0.2, 0.4, 0.8, 1.6, 3.2, 6.4, 12.8, 25.6, *[MAX_BACKOFF] * 4],
        ),
    },
)
async def test_a_key_comes_again_when_its_handler_asks_or_fails(timers, answers, delays):
    handle, calls = answering(*answers)
    async with running(handle, workers=1) as queue:
        queue.add("a")
        await settle()
        for timer in timers:  # The list grows as each wake-up sets the next.
            timer.fire()
            await settle()
    assert ([timer.delay for timer in timers], len(calls)) == (delays, len(delays) + 1)


async def test_a_key_that_comes_early_loses_its_old_wake_up(timers):
    handle, _ = answering(90, 30)
    async with running(handle, workers=1) as queue:
        for _ in range(2):
            queue.add("a")
            await settle()
    assert [timer.delay for timer in timers if not timer.cancelled] == [30]


async def test_an_error_neither_holds_up_other_keys_nor_lengthens_their_pause(timers):
    handle, calls = answering(OSError(), OSError(), None)
    async with running(handle, workers=1) as queue:
        for key in "abc":
            queue.add(key)
        await settle()
    assert (calls, [timer.delay for timer in timers]) == (list("abc"), [0.2, 0.2])


async def test_an_error_while_waiting_on_a_server_leaves_the_number_of_workers_as_it_was(timers):
    calls = []

    async def handle(key):
        calls.append(key)
        if key == "a":
            async with waiting_on_server():
                raise OSError
        await asyncio.Event().wait()

    async with running(handle, workers=1) as queue:
        for key in "abc":
            queue.add(key)
            await settle()
    assert calls == list("ab")
