"""The reconcile loop that reports Submissions to Codabench."""

import asyncio
import logging
import math
import random
import socket
import time
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from typing import assert_never
from weakref import WeakValueDictionary

from codabench_operator.api.base import now
from codabench_operator.api.names import STOPPED_ANNOTATION
from codabench_operator.api.policy import Output, Permission
from codabench_operator.api.status import Phase
from codabench_operator.bridge import manifests, metrics
from codabench_operator.bridge.codabench import CallFailed, Codabench, Declined, RemoteSubmission
from codabench_operator.bridge.message import Address
from codabench_operator.bridge.progress import TASKS, StopCause
from codabench_operator.bridge.rate_limit import Lane, Tickets
from codabench_operator.bridge.report import calls, decide
from codabench_operator.bridge.report.line import LineWatch
from codabench_operator.bridge.report.report_state import ProgressConflict, ReportState
from codabench_operator.bridge.report.revokes import REVOKE_SECONDS, TRUST_SECONDS, Revokes
from codabench_operator.bridge.report.tracker import ReportTracker
from codabench_operator.config.settings import Settings
from codabench_operator.kube.client import Kube
from codabench_operator.kube.events import post_event
from codabench_operator.messages import status_text
from codabench_operator.service.logs import without_urls
from codabench_operator.service.workqueue import WorkQueue, waiting_on_server

log = logging.getLogger(__name__)

MAX_BACKOFF = 30.0
MAX_SERVER_ERROR_BACKOFF = 3600.0  # each HTTP 500 costs Codabench's operators an error report
FAILURES_BEFORE_EVENT = 5
FRESH_SECONDS = 5.0  # A reply goes stale if the write that follows it waits this long for its token.

_STOP_MESSAGES = {
    StopCause.REVOKED: "The submission was cancelled on Codabench.",
    StopCause.ENDED: "The submission has ended on Codabench, or was deleted there.",
    StopCause.TAKEN: "Another worker on the queue took the scoring message.",
}


def worker_name(queue: str) -> str:
    return f"{queue}.{socket.gethostname()}"[:150]


@dataclass
class _Schedule:
    """The timing of the calls about one report. A restart loses it, and so checks every report."""

    not_before: float = 0
    last_call: float = -math.inf
    phase: Phase = Phase.PENDING
    told_cause: str | None = None  # The status had this message when the wait was last explained.
    failures: int = 0
    server_errors: int = 0

    def back_off(self, error: CallFailed) -> float:
        """Counts a failed call, and returns the seconds until the next."""
        self.failures += 1
        if isinstance(error, Declined) and error.status == 500:
            self.server_errors += 1
            return min(0.25 * 2.0 ** min(self.server_errors, 20), MAX_SERVER_ERROR_BACKOFF)
        self.server_errors = 0
        return min(0.25 * 2.0 ** min(self.failures, 20), MAX_BACKOFF)


class Reporter:
    """Runs the steps that `decide` returns, whenever a Submission changes or a poll is due."""

    def __init__(self, kube: Kube, api: Codabench, tracker: ReportTracker, settings: Settings) -> None:
        self._kube = kube
        self._api = api
        self._tracker = tracker
        self._settings = settings
        self._schedules: dict[str, _Schedule] = {}
        self._work = WorkQueue("reports", self._reconcile)
        self._tickets = Tickets(self._work.add)
        self._leaderboards: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()
        self.revokes = Revokes()
        self.line = LineWatch(self._work.add)
        tracker.subscribe(self._work.add)

    async def run(self) -> None:
        await self._work.run(64)

    async def revoke(self, queue: str, task_ids: list[str]) -> None:
        """Cancels the tasks' Submissions. With participant groups, a revoke can come on any queue."""
        self.revokes.doubt()
        reports = [
            report
            for name in self._settings.queues
            for report in self._tracker.of_queue(name)
            if any(report.submission.metadata.annotations.get(key) in task_ids for key in TASKS.values())
        ]
        for report in reports:
            self._check_soon(report)
            await self._stop(report, StopCause.REVOKED)
        if not reports:  # Codabench often loses a task's id, and then revokes "None"
            self.check_all(queue)

    def check_all(self, queue: str) -> None:
        self.revokes.doubt()
        for report in self._tracker.of_queue(queue):
            self._check_soon(report)

    def _check_soon(self, report: ReportState) -> None:
        schedule = self._schedules.setdefault(report.name, _Schedule())
        schedule.last_call = -math.inf
        schedule.not_before = time.monotonic() + REVOKE_SECONDS
        self._work.add(report.name)

    async def _reconcile(self, name: str) -> float | None:
        if not (report := self._tracker.reports.get(name)):
            self._schedules.pop(name, None)
            self._tickets.drop(name)
            return None
        schedule = self._schedules.setdefault(name, _Schedule())
        try:
            return await self._advance(report, schedule)
        except ProgressConflict:
            delay = random.uniform(0.5, 2)  # without jitter, two bridges could conflict forever
        except CallFailed as error:
            metrics.REPORT_ERRORS.labels(report.queue).inc()
            delay = schedule.back_off(error)
            log.warning("A call to Codabench failed (%s). Trying again in %g s", error, delay)
            if schedule.failures == FAILURES_BEFORE_EVENT and report.submission.status.start_time:
                message = f"Calls to Codabench keep failing ({error}). They will be tried again."
                await self._event(report, "ReportFailing", without_urls(message), warning=True)
        schedule.not_before = time.monotonic() + delay
        return delay

    async def _advance(self, report: ReportState, schedule: _Schedule) -> float | None:
        address = await report.find_address()
        remote = None
        has_token = has_called = False
        while True:
            if (remaining := schedule.not_before - time.monotonic()) > 0:
                return remaining
            situation = decide.Situation(
                submission=report.submission,
                progress=report.progress,
                remote=remote,
                site=self._settings,
                worker=worker_name(report.queue),
                now=now(),
                server_errors=schedule.server_errors,
                open_reports=len(self._tracker.reports),
            )
            step = decide.decide(situation)
            needs_read = isinstance(step, decide.ReadStatus) and address and not has_token
            if needs_read and (remote := await self._standing_reply(report)):
                continue
            polling, wake_in = False, None
            if isinstance(step, decide.Idle):
                wake_in = (step.until - now()).total_seconds() if step.until else None
                check_in = self._next_check(report, schedule)
                if check_in > 0 or remote:
                    schedule.failures = schedule.server_errors = 0
                    self._tickets.drop(report.name)
                    delay = check_in if wake_in is None else min(check_in, wake_in)
                    return None if delay == math.inf else delay
                step = decide.ReadStatus()
                polling = True
            if isinstance(step, decide.Stop | decide.Pause | decide.Close):
                await self._apply(report, step)
                remote = None
            elif not address and report.submission.metadata.deletion_timestamp:
                await self._apply(report, decide.Close(gave_up=True))
            elif not address:
                return MAX_BACKOFF  # its message is still unacknowledged, and will bring the Secret
            elif has_token:
                report.reply = None
                remote = report.reply = await self._call(report, schedule, address, step, polling=polling)
                has_token, has_called = False, True
                if remote and remote.phase is not None and not report.submission.codabench_phase:
                    await report.patch({"metadata": {"labels": manifests.phase_label(remote)}})
            elif has_called:
                remote = await self._follow_up(address, remote)
                has_token = True
            elif self._take_token(report, schedule, address, polling=polling):
                has_token = True
            else:
                return wake_in  # by then a call more urgent than a poll may be due

    def _take_token(
        self, report: ReportState, schedule: _Schedule, address: Address, *, polling: bool
    ) -> bool:
        """Whether the rate limit allows a call now. If not, the report is requeued when it does."""
        lane = decide.lane(report.submission, polling=polling, prompted=schedule.last_call == -math.inf)
        return self._tickets.take(report.name, self._api.limiter(address), lane)

    async def _standing_reply(self, report: ReportState) -> RemoteSubmission | None:
        """Returns the latest reply, if it can serve as the read before a write."""
        if not (reply := report.reply):
            return None
        async with waiting_on_server():
            holds = await self.revokes.still_holds(report.queue, reply)
        return report.reply if holds else None

    async def _follow_up(self, address: Address, remote: RemoteSubmission | None) -> RemoteSubmission | None:
        """Waits for the token of a further call. Returns the last reply, unless that has gone stale."""
        began = time.monotonic()
        async with waiting_on_server():
            await self._api.limiter(address).request(Lane.FOLLOW_UP)
        max_age = FRESH_SECONDS + 1 / self._api.limiter(address).pace.rate
        return None if time.monotonic() - began > max_age else remote

    def _next_check(self, report: ReportState, schedule: _Schedule) -> float:
        submission = report.submission
        if report.progress.closed or decide.has_ended(submission):
            return math.inf
        if report.reply and not self.revokes.came_after(report.reply):  # It may be the intake's.
            schedule.last_call = max(schedule.last_call, report.reply.asked)
        phase, age = submission.status.phase, time.monotonic() - schedule.last_call
        starts = phase is not schedule.phase and phase in (Phase.INGESTING, Phase.SCORING)
        schedule.phase = phase
        if starts and age > TRUST_SECONDS:
            schedule.last_call, report.reply = -math.inf, None
            return 0
        # A new place waits for the next poll. A new cause brings that poll forward.
        cause = submission.status.public_message
        is_new = not report.told_wait or schedule.told_cause != cause
        if is_new and status_text.is_waiting(submission) and self._untold_wait(report):
            return 0
        usual = self._settings.queue(report.queue).status_check_seconds
        return decide.check_interval(submission, usual, now()) - age

    def _untold_wait(self, report: ReportState) -> str:
        if now() < decide.preparing_time(report.submission):
            return ""
        words = status_text.waiting(report.submission, self.line.place(report.name))
        if not status_text.is_waiting(report.submission):
            words = status_text.HAS_TURN if report.told_wait else ""
        return "" if words == report.told_wait else words

    async def _call(
        self,
        report: ReportState,
        schedule: _Schedule,
        address: Address,
        step: decide.Call,
        *,
        polling: bool,
    ) -> RemoteSubmission | None:
        last_call, schedule.last_call = schedule.last_call, time.monotonic()
        try:
            async with waiting_on_server(), self._leaderboard_lock(report, address, step):
                match step:
                    case decide.ReadStatus() if polling and (words := self._untold_wait(report)):
                        cause = report.submission.status.public_message
                        remote = await calls.tell_wait(self._api, report, address, words)
                        schedule.told_cause = cause
                        self._tracker.notify(report.name)
                        return remote
                    case decide.ReadStatus():
                        return await calls.read_status(self._api, report, address)
                    case decide.SendStatus():
                        return await calls.send_status(
                            self._api, report, address, step, may_append=not schedule.server_errors
                        )
                    case decide.PostScores():
                        scores = await calls.all_scores(self._tracker.gateway, report, step)
                        await calls.post_scores(self._api, report, address, scores)
                        return None
                    case decide.ProbeScores():
                        await calls.probe_scores(self._api, report, address)
                        return None
                assert_never(step)
        except Exception:
            schedule.last_call = min(last_call, schedule.last_call)
            raise
        finally:
            metrics.CALL_RATE.labels(report.queue).set(self._api.limiter(address).pace.rate)

    def _leaderboard_lock(
        self, report: ReportState, address: Address, step: decide.Call
    ) -> AbstractAsyncContextManager[None]:
        """Has the calls that affect one participant's place on the leaderboard go one at a time."""
        if not decide.affects_leaderboard(step, report.progress):
            return nullcontext()
        return self._leaderboards.setdefault((address.api, report.submission.participant), asyncio.Lock())

    async def _apply(self, report: ReportState, step: decide.Stop | decide.Pause | decide.Close) -> None:
        match step:
            case decide.Stop(cause):
                await self._stop(report, cause)
            case decide.Pause(until):
                report.progress.settled = True
                report.progress.resume_time = until or now() + calls.FINAL_PAUSE
            case decide.Close(gave_up):
                if gave_up:
                    await self._event(report, "NotReported", "Gave up on telling Codabench.", warning=True)
                withheld = report.permission(Output.SCORES) is not Permission.SEND
                if withheld and report.submission.status.scores:
                    report.withhold(Output.SCORES)
                report.close()
        self._tracker.save_soon(report.name)

    async def _stop(self, report: ReportState, cause: StopCause) -> None:
        await report.patch(manifests.stop_patch(STOPPED_ANNOTATION, cause))
        await self._event(report, cause, _STOP_MESSAGES[cause], warning=cause is StopCause.TAKEN)

    async def _event(self, report: ReportState, reason: str, message: str, *, warning: bool) -> None:
        log.log(logging.WARNING if warning else logging.INFO, "%s: %s", report.name, message)
        about = report.submission.reference
        await post_event(self._kube, about, reason, message, component="bridge", warning=warning)
