"""A work queue in the style of client-go's, for asyncio."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar

from prometheus_client import Counter

from codabench_operator.service.logs import current_submission

log = logging.getLogger(__name__)

ERRORS = Counter("codabench_reconcile_errors", "Errors in a service's own work queue.", ["queue"])
MAX_BACKOFF = 30.0

Handler = Callable[[str], Awaitable[float | None]]
"""A handler returns the seconds after which to requeue the key, or None."""

_workers: ContextVar[asyncio.Semaphore] = ContextVar("workers")


@asynccontextmanager
async def waiting_on_server() -> AsyncIterator[None]:
    """Frees the handler's worker during the block, so that a slow server does not delay other keys."""
    workers = _workers.get()
    workers.release()
    try:
        yield
    finally:
        await workers.acquire()


class WorkQueue:
    """A queue that merges repeated keys, runs one handler per key at a time, and retries with backoff."""

    def __init__(self, name: str, handler: Handler) -> None:
        self._handler = handler
        self._errors = ERRORS.labels(name)
        self._ready: asyncio.Queue[str] = asyncio.Queue()
        self._waiting: set[str] = set()
        self._active: set[str] = set()
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._failures: dict[str, int] = {}

    def add(self, key: str) -> None:
        if key not in self._waiting:
            self._waiting.add(key)
            if key not in self._active:
                self._ready.put_nowait(key)

    async def run(self, workers: int) -> None:
        free = asyncio.Semaphore(workers)
        async with asyncio.TaskGroup() as tasks:
            while True:
                key = await self._ready.get()
                await free.acquire()
                tasks.create_task(self._work(key, free))

    async def _work(self, key: str, workers: asyncio.Semaphore) -> None:
        _workers.set(workers)
        self._waiting.discard(key)
        self._active.add(key)
        if timer := self._timers.pop(key, None):
            timer.cancel()
        try:
            delay = await self._handle(key)
        finally:
            workers.release()
        self._active.discard(key)
        if key in self._waiting:
            self._ready.put_nowait(key)
        elif delay is not None:
            self._timers[key] = asyncio.get_running_loop().call_later(max(delay, 0), self.add, key)

    async def _handle(self, key: str) -> float | None:
        current_submission.set(key)
        try:
            delay = await self._handler(key)
        except Exception:
            log.exception("Reconcile failed, and will be tried again")
            self._errors.inc()
            self._failures[key] = failures = min(self._failures.get(key, 0) + 1, 10)
            return min(0.1 * 2.0**failures, MAX_BACKOFF)
        self._failures.pop(key, None)
        return delay
