"""Keeps runs from starting while the store that has their sources is down.

Nothing is asked while all is well. Once a download has failed in a way that may pass, each run that has yet
to fetch its sources tries its own, so that one bad URL or one server holds back no other.
"""

import asyncio
import math
import time
from collections.abc import Callable

from codabench_operator.api.base import now
from codabench_operator.api.reports import Outage
from codabench_operator.api.sources import Source
from codabench_operator.api.status import Status
from codabench_operator.api.submission import Submission
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.remote.transfer_errors import TransferError
from codabench_operator.gateway.status_writer import AttemptSuperseded
from codabench_operator.service.workqueue import waiting_on_server

SUSPICION_SECONDS = 30
SHORTEST_PAUSE = 2
SECRET_SECONDS = 0.2
PROBES_PER_SECOND = 5  # All waiting runs share the rate.


class Outages:
    """Writes `status.gateway.outage`, on which the controller acts."""

    def __init__(self, context: Context, wake: Callable[[str], None]) -> None:
        self._context, self._wake = context, wake
        self._suspected_at = -math.inf
        self._waiting: set[str] = set()
        self._probed_at: dict[str, float] = {}

    def suspect(self, name: str) -> None:
        """Notes that a download of this Submission has failed."""
        self._wake(name)
        if name not in self._waiting:
            self._probed_at.pop(name, None)
        if time.monotonic() > self._suspected_at + SUSPICION_SECONDS:
            self._suspected_at = time.monotonic()
            self._probed_at = {name: self._probed_at[name] for name in self._waiting & self._probed_at.keys()}
            for other in self._context.store.by_name:
                self._wake(other)

    async def reconcile(self, name: str) -> float | None:
        submission = self._context.store.get(name)
        outage = submission.status.gateway.outage if submission else None
        is_down = outage is not None and not outage.end_time
        if not submission or submission.status.phase.final:
            self._waiting.discard(name)
            self._probed_at.pop(name, None)
            return None
        if is_down:
            pause = max(SHORTEST_PAUSE, len(self._waiting) / PROBES_PER_SECOND)
            if (left := self._probed_at.get(name, -math.inf) + pause - time.monotonic()) > 0:
                return left
        elif not self.is_in_doubt(name):
            return None
        try:
            await self._probe(submission)
        except TransferError:  # A new Submission lacks its Secret for a moment.
            return SECRET_SECONDS
        except AttemptSuperseded:
            return None
        return SHORTEST_PAUSE if name in self._waiting else None

    def is_in_doubt(self, name: str) -> bool:
        """Whether some store may be down, and this Submission's has yet to be tried."""
        is_suspicious = bool(self._waiting) or time.monotonic() < self._suspected_at + SUSPICION_SECONDS
        return is_suspicious and name not in self._probed_at

    async def _probe(self, submission: Submission) -> None:
        async with waiting_on_server():
            errors = await asyncio.gather(
                *(self._error(submission, it) for it in submission.downloads_ahead())
            )
        error = next(filter(None, errors), None)

        def change(status: Status) -> None:
            if error:
                status.gateway.outage = Outage(message=error)
            elif status.gateway.outage and not status.gateway.outage.end_time:
                status.gateway.outage.end_time = now()

        await self._context.status_writer.write(submission, change)
        self._probed_at[submission.name] = time.monotonic()
        if error:
            self._waiting.add(submission.name)
        else:
            self._waiting.discard(submission.name)

    async def _error(self, submission: Submission, source: Source) -> str | None:
        """Returns why the store does not serve the source now. The download reports any lasting error."""
        url = None
        try:
            url = await self._context.secrets.source_url(submission, source)
            async with self._context.egress.get(url, {"Range": "bytes=0-0"}):
                return None
        except TransferError as error:
            if error.transient and not url:
                raise
            return str(error) if error.transient else None
