"""The gateway's reconciler, which records each Submission in the archive and uploads its logs and outputs."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress

from codabench_operator.api import footer
from codabench_operator.api.audit import Record, RecordType
from codabench_operator.api.base import now
from codabench_operator.api.policy import Output, Permission
from codabench_operator.api.receipt import Outcome, ReceiptEntry
from codabench_operator.api.reports import Delivery
from codabench_operator.api.status import Phase, Status
from codabench_operator.api.submission import Submission
from codabench_operator.gateway.archive import NoRoom, sync
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.egress import parse_url
from codabench_operator.gateway.status_writer import AttemptSuperseded
from codabench_operator.gateway.transfer_errors import TransferError
from codabench_operator.gateway.uploads import (
    OUTPUTS,
    Artifact,
    archived_log,
    artifacts,
    log_names,
    outgoing_log,
    output_artifact,
)
from codabench_operator.gateway.url_expiry import expiry
from codabench_operator.protocol import Stage
from codabench_operator.reasons import Reason
from codabench_operator.service.workqueue import waiting_on_server

log = logging.getLogger(__name__)

MAX_PAUSE = 60
RECORD_AGAIN_SECONDS = 10


class ArchiveReconciler:
    """Reconciles one Submission at a time with the archive and with its upload destinations."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._retry_at: dict[tuple[str, Stage], float] = {}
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
        with suppress(AttemptSuperseded):
            await self._write_url_expiry(submission)
            due = [stage for stage in Stage if submission.delivery_due(stage, context.settings)]
            delays = await self._upload(submission, due)
            if not due and not delays and submission.status.settled:
                context.overflow.discard_run(submission)
                if recorded and not submission.status.gateway.archived:
                    await self._finalize(submission)
            if not recorded:
                delays.append(RECORD_AGAIN_SECONDS)
            receipt_due_in = context.receipts.due_in(submission)
            if receipt_due_in == 0:
                await context.status_writer.write(submission)
            elif receipt_due_in is not None:
                delays.append(receipt_due_in)
            return min(delays, default=None)
        return None

    def deleted(self, submission: Submission) -> None:
        self._deleted.setdefault(submission.name, []).append(submission)

    async def _record_deleted(self, submission: Submission) -> bool:
        for stage in Stage:
            self._retry_at.pop((submission.metadata.uid, stage), None)
        self._context.overflow.discard_run(submission)
        if not submission.status.phase.final:
            status = submission.status
            status.phase, status.reason, status.completion_time = Phase.CANCELLED, Reason.CANCELLED, now()
            status.message = status.public_message = "The Submission was deleted."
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
        except (NoRoom, OSError) as error:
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
            if (await asyncio.to_thread(archive.read_record, archive.folder(submission)))["spec"].get(
                "approval"
            ):
                return
        if submission.metadata.uid not in self._reviewed:
            record = Record.about(submission, RecordType.REVIEW, now())
            record.comment = review.comment if review else None
            self._context.audit.append(record)
            self._reviewed.add(submission.metadata.uid)

    async def _write_url_expiry(self, submission: Submission) -> None:
        """Writes to the status when the first upload URL expires, so that a reviewer knows the deadline."""
        context, status = self._context, submission.status
        if status.phase.final or status.gateway.urls_expire_time or not status.result(Stage.SCORING):
            return
        if not submission.policy(context.settings).require_approval:
            return
        times = []
        for stage in Stage:
            for artifact in artifacts(context, submission, stage):
                with suppress(TransferError):  # its delivery will say what is wrong
                    if destination := await artifact.destination():
                        times.append(expiry(parse_url(destination)))
        if first := min(filter(None, times), default=None):

            def change(status: Status) -> None:
                status.gateway.urls_expire_time = first

            await context.status_writer.write(submission, change)

    async def _upload(self, submission: Submission, due: list[Stage]) -> list[float]:
        """Uploads what is due, and returns the retry delay in seconds of each part that needs a retry."""
        status, settings = submission.status, self._context.settings
        delays = [await self._deliver(submission, stage) for stage in due]
        stage, name = footer.log(submission)
        # The footer follows the stage's own uploads, so that the log's last version is the one that has it.
        if footer.is_due(submission, settings) and (stage not in status.stages or status.delivery(stage)):
            delays.append(await self._deliver_footer(submission, stage, name))
        return [delay for delay in delays if delay is not None]

    async def _deliver(self, submission: Submission, stage: Stage) -> float | None:
        def conclude(status: Status, errors: list[str]) -> None:
            if status.logs_saved(stage) == submission.status.logs_saved(stage):  # else more logs have arrived
                attempt = submission.status.stages[stage].attempt
                status.gateway.deliveries[stage] = Delivery(attempt=attempt, error=" ".join(errors) or None)

        return await self._attempt_uploads(
            submission, stage, artifacts(self._context, submission, stage), conclude
        )

    async def _deliver_footer(self, submission: Submission, stage: Stage, name: str) -> float | None:
        def conclude(status: Status, _: list[str]) -> None:  # the receipt has the errors
            status.gateway.footer_sha256 = footer.sha256(submission)

        artifact = outgoing_log(self._context, submission, stage, name)
        return await self._attempt_uploads(submission, stage, [artifact], conclude)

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

    async def _finalize(self, submission: Submission) -> None:
        context = self._context
        for stage in submission.status.stages:
            await record_withheld_logs(context, submission, stage, final=True)
            for name in OUTPUTS[stage]:
                artifact = output_artifact(context, submission, name)
                if artifact.path.exists() and not artifact.latest:
                    artifact.withhold(*await artifact.measure())
        await asyncio.to_thread(context.audit.sync)
        await asyncio.to_thread(sync, context.archive.folder(submission))

        def change(status: Status) -> None:
            status.gateway.archived = True

        await context.status_writer.write(submission, change)


async def _delivery_error(artifact: Artifact) -> TransferError | None:
    try:
        await artifact.deliver()
    except TransferError as error:
        return error
    return None


async def record_withheld_logs(
    context: Context, submission: Submission, stage: Stage, *, final: bool
) -> None:
    """Adds unsent logs to the receipt as withheld. Unless `final`, it skips those that may yet be sent."""
    has_destinations = submission.stage_spec(stage).destinations_from
    logs = [archived_log(context, submission, stage, name) for name in log_names(submission, stage)]
    for artifact in logs:
        never_sent = final or not has_destinations or artifact.permission is Permission.WITHHOLD
        if never_sent and not artifact.latest:
            artifact.withhold(*await artifact.measure())
    mirrored = submission.permission(Output.POD_LOG, context.settings) is Permission.SEND
    if logs and not mirrored and not context.receipts.latest(submission, (Output.POD_LOG, "", stage)):
        entry = ReceiptEntry(
            output=Output.POD_LOG,
            stage=stage,
            outcome=Outcome.WITHHELD,
            time=now(),
            why="The policy forbids it.",
        )
        context.receipts.add(submission, entry)
