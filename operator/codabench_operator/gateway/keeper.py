"""Follows each Submission: records it in the archive, and delivers what its stages left there."""

import asyncio
import logging
import time
from contextlib import suppress
from functools import partial

from codabench_operator.api.base import now
from codabench_operator.api.policy import Output, Permission
from codabench_operator.api.status import Delivery, Outcome, Phase, ReceiptEntry, Status
from codabench_operator.api.submission import Submission
from codabench_operator.gateway.archive import NoRoom, sync
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.egress import TransferError
from codabench_operator.gateway.ledger import Superseded
from codabench_operator.gateway.uploads import OUTPUTS, Parcel, log_parcels, output_parcel
from codabench_operator.protocol import Stage
from codabench_operator.reasons import Reason

log = logging.getLogger(__name__)

MAX_PAUSE = 60


class Keeper:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._troubles: dict[tuple[str, Stage], tuple[float, float]] = {}  # since, and the next try
        self._recorded: dict[str, tuple[Phase, list[int]]] = {}  # of those that have not ended

    async def reconcile(self, name: str) -> float | None:
        context = self._context
        submission = context.store.get(name)
        if not submission or not submission.status.archive_path:
            return None
        self._record(submission)
        with suppress(Superseded):
            due = [stage for stage in Stage if submission.delivery_due(stage, context.settings.policy)]
            pauses = [pause for stage in due if (pause := await self._deliver(submission, stage)) is not None]
            if not due and submission.status.settled and not submission.status.gateway.archived:
                await self._close(submission)
            if (lag := context.receipts.due_in(submission)) == 0:
                await context.ledger.write(submission)
            return min([*pauses, lag] if lag else pauses, default=None)
        return None

    def deleted(self, submission: Submission) -> None:
        for stage in Stage:
            self._troubles.pop((submission.metadata.uid, stage), None)
        if not submission.status.phase.final:
            status = submission.status
            status.phase, status.reason, status.completion_time = Phase.CANCELLED, Reason.CANCELLED, now()
            status.message = status.public_message = "The Submission was deleted."
        self._record(submission)

    def _record(self, submission: Submission) -> None:
        """Each new phase or attempt, and from the end on, every change."""
        status, uid = submission.status, submission.metadata.uid
        step = status.phase, [current.attempt for current in status.stages.values()]
        try:
            if self._recorded.pop(uid, None) != step:
                self._context.archive.record(submission)
        except (NoRoom, OSError) as error:
            log.error("Could not record the Submission in the archive: %s", error)
        else:
            if not status.phase.final:
                self._recorded[uid] = step

    async def _deliver(self, submission: Submission, stage: Stage) -> float | None:
        """Returns the seconds until the next try, if it takes one."""
        context, key, clock = self._context, (submission.metadata.uid, stage), time.monotonic()
        since, next_try = self._troubles.get(key, (clock, clock))
        if next_try > clock:
            return next_try - clock
        parcels = log_parcels(context, submission, stage)
        parcels += [output_parcel(context, submission, name) for name in OUTPUTS[stage]]
        errors = [error for error in await asyncio.gather(*map(_send, parcels)) if error]
        if any(error.passing for error in errors) and clock - since < context.settings.timeouts.upload:
            pause = min(max((clock - since) / 2, 0.5), MAX_PAUSE)
            self._troubles[key] = since, time.monotonic() + pause
            log.warning("%s Trying again in %.0f s.", errors[0], pause)
            return pause
        self._troubles.pop(key, None)
        delivery = Delivery(
            attempt=submission.status.stages[stage].attempt, error=str(errors[0]) if errors else None
        )
        await context.ledger.write(
            submission, lambda status: status.gateway.deliveries.update({stage: delivery})
        )
        return None

    async def _close(self, submission: Submission) -> None:
        context = self._context
        for stage in submission.status.stages:
            await record_withheld_logs(context, submission, stage, final=True)
            for parcel in map(partial(output_parcel, context, submission), OUTPUTS[stage]):
                if parcel.path.exists() and not parcel.latest:
                    parcel.withhold(*await parcel.measure())
        await asyncio.to_thread(sync, context.archive.folder(submission))

        def change(status: Status) -> None:
            status.gateway.archived = True

        await context.ledger.write(submission, change)


async def _send(parcel: Parcel) -> TransferError | None:
    try:
        destination = await parcel.destination()
        if not destination or parcel.permission is not Permission.SEND:
            return None
        if parcel.output is not Output.LOG and not parcel.path.exists():
            if parcel.latest and parcel.latest.outcome is not Outcome.SENT:
                raise TransferError(parcel.latest.why)
            return None
        size, sha256 = await parcel.measure()
        if not parcel.was(Outcome.SENT, sha256):
            await parcel.send(destination, parcel.blocks(size), size, sha256)
        if parcel.output is not Output.LOG:
            parcel.context.archive.discard(parcel.path)
    except TransferError as error:
        return TransferError(f"Could not upload {parcel.name}: {error}", passing=error.passing)
    return None


async def record_withheld_logs(
    context: Context, submission: Submission, stage: Stage, *, final: bool
) -> None:
    """Before the end, only the logs that are sure never to leave."""
    addressed = submission.stage_spec(stage).destinations_from
    parcels = log_parcels(context, submission, stage)
    for parcel in parcels:
        if not parcel.latest and (final or not addressed or parcel.permission is Permission.WITHHOLD):
            parcel.withhold(*await parcel.measure())
    mirrored = submission.permission(Output.POD_LOG, context.settings.policy) is Permission.SEND
    if parcels and not mirrored and not context.receipts.latest(submission, (Output.POD_LOG, "", stage)):
        entry = ReceiptEntry(
            output=Output.POD_LOG,
            stage=stage,
            outcome=Outcome.WITHHELD,
            time=now(),
            why="The policy forbids it.",
        )
        context.receipts.add(submission, entry)
