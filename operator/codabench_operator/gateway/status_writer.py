"""Writes the gateway's part of a Submission's status. The write also triggers the controller's reconcile."""

from collections.abc import Callable

from codabench_operator.api.reports import Report
from codabench_operator.api.status import Status
from codabench_operator.api.submission import Submission
from codabench_operator.gateway.audit.journal import Journal
from codabench_operator.kube.client import SUBMISSIONS, Conflict, Kube, NotFound, merge_patch
from codabench_operator.kube.store import SubmissionStore
from codabench_operator.protocol import Stage


class AttemptSuperseded(Exception):
    """The Submission was deleted, or the attempt is over or belongs to another pod."""


class StatusWriter:
    """Patches a status under an optimistic lock, and retries on a conflict."""

    def __init__(self, kube: Kube, store: SubmissionStore, journal: Journal) -> None:
        self._kube, self._store, self._journal = kube, store, journal

    async def write(self, submission: Submission, change: Callable[[Status], None] = lambda _: None) -> None:
        """Applies `change` to the newest status, along with the receipt."""
        receipt = await self._journal.receipt(submission.archive_path)
        name, current = submission.name, self._store.get(submission.name)
        while current and current.metadata.uid == submission.metadata.uid:
            before = current.status.dump()
            change(current.status)
            current.status.receipt = receipt.rows(current)
            if not (patch := merge_patch(before, current.status.dump())):
                return
            body = {"metadata": {"resourceVersion": current.metadata.resource_version}, "status": patch}
            try:
                self._store.put(await self._kube.patch(SUBMISSIONS, name, body, subresource="status"))
                return
            except (Conflict, NotFound):
                current = await self._store.refresh(self._kube, name)
        raise AttemptSuperseded


def report_of(status: Status, stage: Stage, attempt: int) -> Report:
    """Returns the attempt's report, adding an empty one to the status if there is none."""
    current = status.stages.get(stage)
    if not current or current.attempt != attempt:
        raise AttemptSuperseded
    report = status.report(stage) or Report(attempt=attempt)
    status.gateway.reports[stage] = report
    return report
