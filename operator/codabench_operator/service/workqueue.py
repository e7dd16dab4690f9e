"""Runs one handler per key at a time, however often the key is added."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from prometheus_client import Counter

from codabench_operator.service.logs import current_submission

log = logging.getLogger(__name__)

ERRORS = Counter("codabench_reconcile_errors", "Reconciles that raised and will be tried again.", ["queue"])
MAX_BACKOFF = 30.0

Handler = Callable[[str], Awaitable[float | None]]
"""Returns the seconds after which it wants to see the key again, if it does."""


class WorkQueue:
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
        await asyncio.gather(*(self._work() for _ in range(workers)))

    async def _work(self) -> None:
        while True:
            key = await self._ready.get()
            self._waiting.discard(key)
            self._active.add(key)
            if timer := self._timers.pop(key, None):
                timer.cancel()
            delay = await self._handle(key)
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
