"""Relays program output to the participant's browser. Best effort: the complete logs go to the storage."""

import codecs
import json
import logging
import time
from dataclasses import dataclass, field

from codabench_operator.api.policy import Output, Permission
from codabench_operator.api.receipt import Outcome
from codabench_operator.api.spec import Dialect
from codabench_operator.api.status import Phase, StageState
from codabench_operator.api.submission import Submission
from codabench_operator.bridge.codabench import CallFailed, Codabench, LiveView
from codabench_operator.bridge.gateway_client import GatewayClient, GatewayError
from codabench_operator.bridge.message import Address
from codabench_operator.bridge.progress import DIALECT
from codabench_operator.bridge.rate_limit import Lane, Tickets
from codabench_operator.bridge.report.report_state import ProgressConflict, ReportState, pending
from codabench_operator.bridge.report.tracker import ReportTracker
from codabench_operator.messages import status_text
from codabench_operator.protocol import STREAMS, TITLES
from codabench_operator.service.workqueue import WorkQueue, waiting_on_server

log = logging.getLogger(__name__)

# Codabench spends several queries on each frame, and keeps them all in memory until the end.
BATCH_SECONDS = 1.0
RETRY_SECONDS = 10.0
IDLE_SECONDS = 10.0  # An unused websocket is closed before the server expects the answer to a ping.
FRAME_BYTES = 32 * 1024
TOTAL_BYTES = 2 * 1024 * 1024

FULL = "\n[The live log ends here. The rest will be in the log files.]\n"
PAGE_UPDATED = json.dumps({"kind": "detailed_result_update"})

_KINDS: dict[str, dict[str | None, str]] = {
    Dialect.OLDER: {**dict.fromkeys(TITLES, "program"), "ingestion": "ingestion"},
    Dialect.NEWER: {**dict.fromkeys(TITLES, "ingestion_program"), "scoring": "scoring_program"},
}


@dataclass
class _Batch:
    """The websocket frames to send next, and the progress to store when they are sent."""

    offsets: dict[str, int]
    relayed_bytes: int
    pages: int
    frames: list[str] = field(default_factory=list)


def excerpt(data: bytes, skipped: int) -> tuple[str, int]:
    """Returns the text to show and the bytes consumed. A split character is left for the next call."""
    text, used = codecs.utf_8_decode(data, "replace", False)
    if skipped:
        text = f"\n[{skipped} bytes skipped]\n{text}"
    return text, used


def pages_uploaded(submission: Submission) -> int:
    rows = submission.status.receipt
    return sum(
        row.count for row in rows if (row.output, row.outcome) == (Output.DETAILED_RESULTS, Outcome.SENT)
    )


class LiveLog:
    """Polls the gateway for new log output, and sends it in batches to Codabench's websocket."""

    def __init__(self, api: Codabench, gateway: GatewayClient, tracker: ReportTracker) -> None:
        self._api = api
        self._gateway = gateway
        self._tracker = tracker
        self._pauses: dict[str, tuple[float, object]] = {}
        self._views: dict[str, tuple[LiveView, float]] = {}  # A view comes with the time of its last use.
        self._work = WorkQueue("live-log", self._reconcile)
        # A run may start long before a backlog's notices have all gone out, so none is waited for.
        self._tickets = Tickets(self._work.add)
        tracker.subscribe(self._work.add)

    async def run(self) -> None:
        await self._work.run(16)

    async def _reconcile(self, name: str) -> float | None:
        delay = await self._relay(name)
        if name not in self._views:
            return delay
        if time.monotonic() - self._views[name][1] < IDLE_SECONDS:
            return min(delay or IDLE_SECONDS, BATCH_SECONDS)
        await self._close(name)
        return delay

    async def _relay(self, name: str) -> float | None:
        report = self._tracker.reports.get(name)
        if not report or report.progress.closed or report.deleted:
            self._pauses.pop(name, None)
            self._tickets.drop(name)
            return None
        status = report.submission.status
        started = [stage.state for stage in status.stages.values() if stage.start_time]
        if not status_text.is_waiting(report.submission) or report.told_wait in ("", report.shown_wait):
            self._tickets.drop(name)
        elif report.address and self._tickets.take(
            name, self._api.limiter(report.address), Lane.BACKLOG_POLL
        ):
            await self._show_wait(report, report.address)
        if not started or report.submission.spec.cancelled:
            return None
        address = await report.find_address()  # After a restart, nothing may have loaded it yet.
        if not address or report.progress.closed:
            return None
        permission = report.permission(Output.LIVE_LOG)
        if permission is not Permission.SEND:
            if permission is Permission.WITHHOLD:
                report.withhold(Output.LIVE_LOG)
            return None
        # A change of state ends the pause, or `Finished` might overtake a stage's final output.
        state = (started, pages_uploaded(report.submission))
        until, paused_state = self._pauses.get(name, (0, None))
        remaining = until - time.monotonic()
        if remaining > 0 and paused_state in (state, None):
            return remaining
        try:
            batch = await self._collect(report)
            if batch.frames:
                async with waiting_on_server():
                    await self._send(report, address, batch)
        except (CallFailed, GatewayError, ProgressConflict) as error:
            log.info("The live log is interrupted: %r", error)
            await self._close(name)
            pause = BATCH_SECONDS if isinstance(error, GatewayError) else RETRY_SECONDS
            self._pauses[name] = time.monotonic() + pause, None
            return pause
        self._pauses[name] = time.monotonic() + BATCH_SECONDS, state
        return BATCH_SECONDS if StageState.RUNNING in started else None

    async def _show_wait(self, report: ReportState, address: Address) -> None:
        """Repeats the status text in the live view, since v1.25 shows that text only beside `Failed`."""
        words = report.shown_wait = report.told_wait
        kind = _KINDS[report.submission.metadata.annotations.get(DIALECT, Dialect.OLDER)]["scoring"]
        frame = json.dumps({"kind": kind, "message": f"{words}\n"})
        entry = pending(address, Output.STATUS, "waiting, in the live view", frame.encode())
        entry.text = words
        try:
            async with waiting_on_server(), report.sending(entry, locked=False):
                await (await self._open_view(report, address)).send([frame])
        except (CallFailed, ProgressConflict) as error:
            log.info("The live view could not be told of the wait: %r", error)
        await self._close(report.name)

    async def _collect(self, report: ReportState) -> _Batch:
        submission, progress = report.submission, report.progress
        batch = _Batch(dict(progress.offsets), progress.relayed_bytes, pages_uploaded(submission))
        if batch.pages > progress.pages_announced:
            batch.frames.append(PAGE_UPDATED)
        # Codabench drops its copy at `Finished`, and would keep later output for ever.
        if submission.status.phase is Phase.SUCCEEDED or batch.relayed_bytes >= TOTAL_BYTES:
            return batch
        kinds = _KINDS[submission.metadata.annotations.get(DIALECT, Dialect.OLDER)]
        for file in await self._gateway.logs(report.name):
            offset = batch.offsets.get(file.path, 0)
            if file.program not in kinds or file.stream not in STREAMS or file.size <= offset:
                continue
            start = max(offset, file.size - FRAME_BYTES)
            data = await self._gateway.read(report.name, file.path, start, FRAME_BYTES)
            text, used = excerpt(data, start - offset)
            batch.offsets[file.path] = start + used
            batch.relayed_bytes += used
            is_full = batch.relayed_bytes >= TOTAL_BYTES
            if text:
                frame = {"kind": kinds[file.program], "message": text + FULL if is_full else text}
                batch.frames.append(json.dumps(frame))
            if is_full:
                break
        return batch

    async def _send(self, report: ReportState, address: Address, batch: _Batch) -> None:
        was_finishing = report.progress.finishing
        await self._api.limiter(address).request(Lane.LIVE_LOG)
        if report.progress.closed or report.progress.finishing != was_finishing:
            return  # the final status overtook the batch
        view = await self._open_view(report, address)
        if not report.progress.has_live_log:
            await report.announce(report.live_log_entry(address))
            report.progress.has_live_log = True
            await report.save()
        if report.progress.closed or report.permission(Output.LIVE_LOG) is not Permission.SEND:
            return
        # The position is saved a little later, so some frames may be repeated after a crash.
        progress = report.progress
        progress.offsets, progress.relayed_bytes = batch.offsets, batch.relayed_bytes
        progress.pages_announced = batch.pages
        self._tracker.save_soon(report.name)
        await view.send(batch.frames)

    async def _open_view(self, report: ReportState, address: Address) -> LiveView:
        """A batch is not sent again, so it must not go to a websocket that the server has closed."""
        view, _ = self._views.pop(report.name, (None, 0))
        if view and not await view.is_open():
            await view.close()
            view = None
        view = view or await self._api.live_view(address, report.submission.participant)
        self._views[report.name] = view, time.monotonic()
        return view

    async def _close(self, name: str) -> None:
        if name in self._views:
            view, _ = self._views.pop(name)
            async with waiting_on_server():
                await view.close()
