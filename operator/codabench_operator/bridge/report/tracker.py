"""Tracks the Submissions that are still being reported."""

import logging
import time
from collections.abc import Callable

from codabench_operator.api.names import ID_LABEL
from codabench_operator.api.submission import SitePolicies
from codabench_operator.bridge import metrics
from codabench_operator.bridge.gateway_client import GatewayClient, GatewayError
from codabench_operator.bridge.report.decide import end_is_unreported
from codabench_operator.bridge.report.report_state import ProgressConflict, ReportState
from codabench_operator.kube.client import Kube
from codabench_operator.kube.store import SubmissionStore
from codabench_operator.service.workqueue import WorkQueue

log = logging.getLogger(__name__)

GATHER_SECONDS = 1.0  # A call's outcome goes to the gateway with the next call's entry, or after this long.
# What follows a send is saved with the next one, or after this long. Losing it is like losing the reply.
SAVE_SECONDS = 20.0
RETRY_SECONDS = 3.0


class ReportTracker:
    """Keeps a `ReportState` for each unreported Submission, until the gateway has all its receipt entries."""

    def __init__(self, kube: Kube, gateway: GatewayClient, site: SitePolicies) -> None:
        self.reports: dict[str, ReportState] = {}
        self.store = SubmissionStore(self._changed, selector=ID_LABEL)
        self._kube = kube
        self.gateway = gateway
        self._site = site
        self._listeners: list[Callable[[str], None]] = []
        self._receipts = WorkQueue("receipts", self._flush)
        self._due: dict[str, float] = {}
        self._unsaved_since: dict[str, float] = {}
        metrics.UNREPORTED.set_function(
            lambda: sum(end_is_unreported(it.submission, it.progress) for it in self.reports.values())
        )

    def subscribe(self, listener: Callable[[str], None]) -> None:
        """Registers a listener for the name of each report that is opened, changed or removed."""
        self._listeners.append(listener)

    def notify(self, name: str) -> None:
        for listener in self._listeners:
            listener(name)

    def of_queue(self, queue: str) -> list[ReportState]:
        return [
            report for report in self.reports.values() if report.queue == queue and not report.progress.closed
        ]

    def save_soon(self, name: str) -> None:
        self._due.setdefault(name, time.monotonic() + GATHER_SECONDS)
        self._receipts.add(name)

    async def watch(self) -> None:
        await self.store.watch(self._kube)

    async def flush_receipts(self) -> None:
        await self._receipts.run(8)

    def _changed(self, name: str) -> None:
        submission, report = self.store.get(name), self.reports.get(name)
        if submission and report and report.submission.metadata.uid == submission.metadata.uid:
            report.observe(submission)
        elif submission and submission.unreported:
            self.reports[name] = ReportState(
                submission,
                self._kube,
                self.gateway,
                store=self.store,
                site=self._site,
                on_change=self.save_soon,
            )
            self.save_soon(name)
        elif report and name not in self.store:
            report.mark_deleted()
        if name in self.reports:
            self.notify(name)

    async def _flush(self, name: str) -> float | None:
        if (remaining := self._due.get(name, 0) - time.monotonic()) > 0:
            return remaining
        self._due.pop(name, None)
        unsaved_since = self._unsaved_since.pop(name, time.monotonic())
        if not (report := self.reports.get(name)):
            return None
        await report.find_address()
        is_closed, is_recorded = report.progress.closed, await self._record(report)
        can_wait = is_recorded and not (is_closed or report.is_saved)
        if can_wait and (remaining := unsaved_since + SAVE_SECONDS - time.monotonic()) > 0:
            self._unsaved_since[name] = unsaved_since
            return remaining
        try:
            await report.save()
        except ProgressConflict:
            self.notify(name)
            return GATHER_SECONDS
        if is_closed and is_recorded:
            await report.mark_reported()
            if self.reports.get(name) is report:
                del self.reports[name]
                self.notify(name)
        return None if is_recorded else RETRY_SECONDS

    async def _record(self, report: ReportState) -> bool:
        try:
            await report.record()
        except GatewayError as error:
            log.warning("The outcomes of some calls are not on record yet: %s", error)
            return report.deleted and error.status == 404
        return True
