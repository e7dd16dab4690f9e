"""The gateway's reconciler, which records each Submission in the archive and uploads its logs and outputs."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress

from codabench_operator.admin_api.audit import Record, RecordType
from codabench_operator.api.base import now
from codabench_operator.api.policy import Output
from codabench_operator.api.reports import Delivery
from codabench_operator.api.status import Status
from codabench_operator.api.submission import Submission
from codabench_operator.gateway.archive.files import read_submission, sync
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.outputs.uploads import Artifact, Artifacts
from codabench_operator.gateway.remote.egress import parse_url
from codabench_operator.gateway.remote.transfer_errors import TransferError
from codabench_operator.gateway.remote.url_expiry import expiry
from codabench_operator.gateway.status_writer import AttemptSuperseded
from codabench_operator.messages import footer
from codabench_operator.protocol import CLOSED_STAGES, Stage
from codabench_operator.service.workqueue import waiting_on_server

log = logging.getLogger(__name__)

MAX_PAUSE = 60
RECORD_AGAIN_SECONDS = 10
# The status may lag behind the receipt by this many seconds, so that several changes share one write.
SOON, LATER = 0.3, 10.0


class ArchiveReconciler:
    """Reconciles one Submission at a time with the archive and with its upload destinations."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._retry_at: dict[tuple[str, Stage], float] = {}
        self._receipt_due: dict[str, float] = {}  # by uid, while the status lacks some of the receipt
        self._recorded: dict[str, object] = {}  # by uid, for unfinished Submissions
        self._reviewed: set[str] = set()  # by uid, while the audit log has a verdict that the record lacks
        self._deleted: dict[str, list[Submission]] = {}  # by name, until their last state is recorded

    async def reconcile(self, name: str) -> float | None:
        for deleted in self._deleted.pop(name, ()):
            if not await self._record_deleted(deleted):
                self.deleted(deleted)
        delay = await self._reconcile_live(name)
        if name in self._deleted:
            return min(delay or RECORD_AGAIN_SECONDS, RECORD_AGAIN_SECONDS)
        return delay

    async def _reconcile_live(self, name: str) -> float | None:
        context = self._context
        submission = context.store.get(name)
        if not submission or not submission.status.archive_path:
            return None
        recorded = await self._record(submission)
        artifacts = await Artifacts.of(context, submission)
        with suppress(AttemptSuperseded):
            await self._write_url_expiry(artifacts)
            due = [stage for stage in Stage if submission.delivery_due(stage, context.settings)]
            delays = await self._upload(artifacts, due)
            is_done = recorded and submission.status.settled and not (due or delays)
            if is_done and not submission.status.gateway.archived:
                await self._finalize(artifacts)
            if not recorded:
                delays.append(RECORD_AGAIN_SECONDS)
            receipt_due_in = self._receipt_due_in(artifacts)
            if receipt_due_in == 0:
                await context.status_writer.write(submission)
            elif receipt_due_in is not None:
                delays.append(receipt_due_in)
            return min(delays, default=None)
        return None

    def _receipt_due_in(self, artifacts: Artifacts) -> float | None:
        """Returns the seconds until the status must be given the new rows, or None if it is up to date."""
        submission, clock = artifacts.submission, time.monotonic()
        status, rows = submission.status, artifacts.receipt.rows(submission)
        due = self._receipt_due.pop(submission.metadata.uid, clock + LATER)
        changed = [row for row in rows if row not in status.receipt]
        if not changed and len(rows) == len(status.receipt):
            return None
        # The status is where the bridge learns of a new page.
        has_page = any(row.output is Output.DETAILED_RESULTS for row in changed)
        if has_page or (status.phase.final and not submission.unreported):
            due = min(due, clock + SOON)
        if due > clock:
            self._receipt_due[submission.metadata.uid] = due
        return max(due - clock, 0)

    def deleted(self, submission: Submission) -> None:
        self._deleted.setdefault(submission.name, []).append(submission)

    async def _record_deleted(self, submission: Submission) -> bool:
        for stage in Stage:
            self._retry_at.pop((submission.metadata.uid, stage), None)
        self._receipt_due.pop(submission.metadata.uid, None)
        if not submission.status.phase.final:
            submission = submission.as_deleted()
            submission.status.completion_time = now()
        recorded = await self._record(submission)
        self._context.index.note_folder(submission.archive_path)
        return recorded

    async def _record(self, submission: Submission) -> bool:
        """Archives each new phase, attempt or verdict, and every change after the end. Returns success."""
        status, uid = submission.status, submission.metadata.uid
        step = status.phase, submission.spec.approval, [current.attempt for current in status.stages.values()]
        try:
            if self._recorded.pop(uid, None) != step:
                await self._audit_review(submission)
                await self._context.archive.record(submission)
        except OSError as error:
            log.error("Could not record the Submission in the archive: %s", error)
            return False
        self._reviewed.discard(uid)
        if not status.phase.final:
            self._recorded[uid] = step
        return True

    async def _audit_review(self, submission: Submission) -> None:
        """Adds a verdict to the audit log, unless the run's record shows that it has been added."""
        archive, review = self._context.archive, submission.spec.review
        if not submission.spec.approval:
            return
        with suppress(FileNotFoundError, ValueError):
            if (await asyncio.to_thread(read_submission, archive.folder(submission))).spec.approval:
                return
        if submission.metadata.uid not in self._reviewed:
            record = Record.about(submission, RecordType.REVIEW, now())
            if review:
                record.comment, record.withheld = review.comment, review.withhold
            await self._context.journal.append(record)
            self._reviewed.add(submission.metadata.uid)

    async def _write_url_expiry(self, artifacts: Artifacts) -> None:
        """Writes to the status when the first upload URL expires, so that a reviewer knows the deadline."""
        context, submission = self._context, artifacts.submission
        status = submission.status
        is_scored = not status.phase.final and status.result(Stage.SCORING)
        if status.gateway.urls_expire_time or not (is_scored or submission.has_held_files):
            return
        if not submission.policy(context.settings).require_approval:
            return
        times = []
        for stage in CLOSED_STAGES:
            for artifact in artifacts.of_stage(stage):
                with suppress(TransferError):  # its delivery will say what is wrong
                    if destination := await artifact.destination():
                        times.append(expiry(parse_url(destination)))
        if first := min(filter(None, times), default=None):

            def change(status: Status) -> None:
                status.gateway.urls_expire_time = first

            await context.status_writer.write(submission, change)

    async def _upload(self, artifacts: Artifacts, due: list[Stage]) -> list[float]:
        """Uploads what is due, and returns the retry delay in seconds of each part that needs a retry."""
        submission, settings = artifacts.submission, self._context.settings
        status = submission.status
        delays = [await self._deliver(artifacts, stage) for stage in due]
        stage, name = footer.log(submission)
        # The footer follows the stage's own uploads, so that the log's last version is the one that has it.
        if footer.is_due(submission, settings) and (stage not in status.stages or status.delivery(stage)):
            delays.append(await self._deliver_footer(artifacts.outgoing_log(stage, name)))
        return [delay for delay in delays if delay is not None]

    async def _deliver(self, artifacts: Artifacts, stage: Stage) -> float | None:
        submission = artifacts.submission
        footer_stage, footer_log = footer.log(submission)

        def conclude(status: Status, errors: list[str]) -> None:
            if status.logs_saved(stage) == submission.status.logs_saved(stage):  # else more logs have arrived
                attempt = submission.status.stages[stage].attempt
                status.gateway.deliveries[stage] = Delivery(attempt=attempt, error=" ".join(errors) or None)
                if not errors and footer_stage is stage and footer_log in artifacts.log_names(stage):
                    status.gateway.footer_sha256 = footer.sha256(submission)

        return await self._attempt_uploads(submission, stage, artifacts.of_stage(stage), conclude)

    async def _deliver_footer(self, artifact: Artifact) -> float | None:
        def conclude(status: Status, _: list[str]) -> None:  # the receipt has the errors
            status.gateway.footer_sha256 = footer.sha256(artifact.submission)

        return await self._attempt_uploads(artifact.submission, artifact.stage, [artifact], conclude)

    async def _attempt_uploads(
        self,
        submission: Submission,
        stage: Stage,
        due: list[Artifact],
        conclude: Callable[[Status, list[str]], None],
    ) -> float | None:
        """Uploads the artifacts. Returns a retry delay, or else writes the outcome with `conclude`."""
        key = submission.metadata.uid, stage
        if (remaining := self._retry_at.get(key, 0) - time.monotonic()) > 0:
            return remaining
        async with waiting_on_server():
            outcomes = await asyncio.gather(*map(_delivery_error, due))
        failed = [(artifact, error) for artifact, error in zip(due, outcomes, strict=True) if error]
        errors = [f"Could not upload {artifact.name}: {error}" for artifact, error in failed]
        if delay := max((self._retry_delay(artifact, error) for artifact, error in failed), default=0):
            self._retry_at[key] = time.monotonic() + delay
            log.warning("%s Trying again in %.0f s.", errors[0], delay)
            return delay
        self._retry_at.pop(key, None)
        await self._context.status_writer.write(submission, lambda status: conclude(status, errors))
        return None

    def _retry_delay(self, artifact: Artifact, error: TransferError) -> float:
        """Returns the seconds until a failed upload is retried, or 0 to give up."""
        # The receipt has the first failure, so a restart of the gateway does not move the deadline.
        failing = (now() - (artifact.failing_since or now())).total_seconds()
        if not error.transient or failing + error.retry_after >= self._context.settings.timeouts.upload:
            return 0
        return max(min(failing / 2, MAX_PAUSE), error.retry_after, 0.5)

    async def _finalize(self, artifacts: Artifacts) -> None:
        context, submission = self._context, artifacts.submission
        for stage in submission.status.stages:
            await artifacts.withhold_logs(stage, final=True)
            for name in submission.outputs(stage):
                artifact = artifacts.output(name)
                if artifact.path.exists() and not artifact.latest:
                    await artifact.withhold(*await artifact.measure())
        await asyncio.to_thread(sync, *context.archive.folder(submission).rglob("*"))

        def change(status: Status) -> None:
            status.gateway.archived = True

        await context.status_writer.write(submission, change)


async def _delivery_error(artifact: Artifact) -> TransferError | None:
    try:
        await artifact.deliver()
    except TransferError as error:
        return error
    return None
