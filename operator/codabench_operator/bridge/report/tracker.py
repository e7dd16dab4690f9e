"""Tracks the Submissions that are still being reported."""

import logging
import time
from collections.abc import Callable

from codabench_operator.api.submission import Site
from codabench_operator.bridge import metrics
from codabench_operator.bridge.gateway_client import GatewayClient, GatewayError
from codabench_operator.bridge.progress import ID_LABEL
from codabench_operator.bridge.report.decide import end_is_unreported
from codabench_operator.bridge.report.report_state import ProgressConflict, ReportState
from codabench_operator.kube.client import Kube
from codabench_operator.kube.store import SubmissionStore
from codabench_operator.service.workqueue import WorkQueue

log = logging.getLogger(__name__)

GATHER_SECONDS = 1.0  # Receipt entries go to the gateway in batches.
# What follows a send is saved with the next one, or after this long. Losing it is like losing the reply.
SAVE_SECONDS = 20.0
RETRY_SECONDS = 3.0


class ReportTracker:
    """Keeps a `ReportState` for each unreported Submission, until the gateway has all its receipt entries."""

    def __init__(self, kube: Kube, gateway: GatewayClient, site: Site) -> None:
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
                submission, self._kube, self.gateway, self.store, self._site, self.save_soon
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
        try:
            delivered = await self._deliver(report)
            can_wait = delivered and not (report.progress.closed or report.is_saved)
            if can_wait and (remaining := unsaved_since + SAVE_SECONDS - time.monotonic()) > 0:
                self._unsaved_since[name] = unsaved_since
                return remaining
            await report.save()
        except ProgressConflict:
            self.notify(name)
            return GATHER_SECONDS
        if report.progress.closed and not report.progress.outbox and self.reports.get(name) is report:
            del self.reports[name]
            self.notify(name)
        return None if delivered else RETRY_SECONDS

    async def _deliver(self, report: ReportState) -> bool:
        if entries := await report.final_entries():
            try:
                await self.gateway.record(report.name, entries)
            except GatewayError as error:
                if not (report.deleted and error.status == 404):
                    log.warning("Keeping %d receipt entries: %s", len(entries), error)
                    return False
                for entry in entries:
                    log.info("Receipt entry of a deleted Submission: %s", entry.model_dump_json())
            report.progress.outbox = [entry for entry in report.progress.outbox if entry not in entries]
        return True
