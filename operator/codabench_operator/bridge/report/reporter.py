"""Carries out what `decide` says, whenever a Submission changes or a check is due."""

import asyncio
import logging
import math
import random
import time
from dataclasses import dataclass
from datetime import timedelta
from typing import assert_never

from codabench_operator.api import names
from codabench_operator.api.base import now
from codabench_operator.api.policy import Output, Permission
from codabench_operator.api.queues import Queue
from codabench_operator.api.settings import Settings
from codabench_operator.api.status import Phase
from codabench_operator.bridge import codabench, manifests, metrics
from codabench_operator.bridge.codabench import CallFailed, Codabench, Declined, NotSent, Remote, State
from codabench_operator.bridge.intake.celery_control import worker_name
from codabench_operator.bridge.message import Address
from codabench_operator.bridge.progress import STOPPED, TASKS, ScoresState, StopCause
from codabench_operator.bridge.rate_limit import Lane
from codabench_operator.bridge.report import decide, status_text
from codabench_operator.bridge.report.decide import (
    Close,
    PostScores,
    Read,
    Settle,
    Situation,
    Stop,
    Tell,
    Wait,
)
from codabench_operator.bridge.report.report_state import Case, Superseded, unconfirmed
from codabench_operator.bridge.report.tracker import Docket
from codabench_operator.kube.client import Kube
from codabench_operator.kube.events import post_event
from codabench_operator.service.logs import without_urls
from codabench_operator.service.workqueue import WorkQueue, waiting_on_server

log = logging.getLogger(__name__)

SCORING_GRACE = timedelta(seconds=20)
SCORES_GRACE = timedelta(seconds=codabench.REQUEST_SECONDS + 10)
SETTLE = timedelta(seconds=2)
MAX_SCORE_ERRORS = 10
MAX_BACKOFF = 30.0
MAX_SERVER_ERROR_BACKOFF = 3600.0  # each HTTP 500 costs Codabench's operators an error report
FAILURES_BEFORE_EVENT = 5
FRESH_SECONDS = 5.0  # a reply this young counts as the check before a start
# Codabench revokes first and saves `Cancelled` after. A read in between would save the old status over it.
REVOKE_SECONDS = 1.0

_STOPS = {
    StopCause.REVOKED: "The submission was cancelled on Codabench.",
    StopCause.ENDED: "The submission has ended on Codabench, or was deleted there.",
    StopCause.TAKEN: "Another worker on the queue took the scoring message.",
}


@dataclass
class _Pace:
    """When to call Codabench about one case. A restart forgets it, and so checks every case."""

    not_before: float = 0
    heard: float = -math.inf
    phase: Phase = Phase.PENDING
    failures: int = 0
    server_errors: int = 0
    ticket: tuple[Lane, asyncio.Future[None]] | None = None  # its place in the rate limiter's line

    def drop_ticket(self) -> None:
        if self.ticket:
            self.ticket[1].cancel()
        self.ticket = None

    def back_off(self, error: CallFailed) -> float:
        """Counts a failed call, and returns the seconds until the next."""
        is_server_error = isinstance(error, Declined) and error.status == 500
        self.failures += 1
        self.server_errors = self.server_errors + 1 if is_server_error else 0
        if is_server_error:
            return min(0.25 * 2.0 ** min(self.server_errors, 20), MAX_SERVER_ERROR_BACKOFF)
        return min(0.25 * 2.0 ** min(self.failures, 20), MAX_BACKOFF)


class Reporter:
    def __init__(self, kube: Kube, api: Codabench, docket: Docket, settings: Settings) -> None:
        self._kube = kube
        self._api = api
        self._docket = docket
        self._settings = settings
        self._paces: dict[str, _Pace] = {}
        self._work = WorkQueue("reports", self._reconcile)
        docket.subscribe(self._work.add)

    async def run(self) -> None:
        await self._work.run(64)

    async def revoke(self, queue: str, task_ids: list[str]) -> None:
        """With participant groups, a revoke can come on another of the release's queues than its task did."""
        cases = [
            case
            for name in self._settings.queues
            for case in self._docket.of_queue(name)
            if any(case.submission.metadata.annotations.get(key) in task_ids for key in TASKS.values())
        ]
        for case in cases:
            self._check_soon(case)
            await self._stop(case, StopCause.REVOKED)
        if not cases:  # Codabench often loses a task's id, and then revokes "None"
            self.check_all(queue)

    def check_all(self, queue: str) -> None:
        for case in self._docket.of_queue(queue):
            self._check_soon(case)

    def _check_soon(self, case: Case) -> None:
        pace = self._paces.setdefault(case.name, _Pace())
        pace.heard, pace.not_before = -math.inf, time.monotonic() + REVOKE_SECONDS
        self._work.add(case.name)

    async def _reconcile(self, name: str) -> float | None:
        if not (case := self._docket.cases.get(name)):
            self._paces.pop(name, _Pace()).drop_ticket()
            return None
        pace = self._paces.setdefault(name, _Pace())
        try:
            return await self._advance(case, pace)
        except Superseded:
            delay = random.uniform(0.5, 2)  # or two bridges would interrupt each other for ever
        except CallFailed as error:
            metrics.REPORT_ERRORS.labels(case.queue).inc()
            delay = pace.back_off(error)
            log.warning("A call to Codabench failed (%s). Trying again in %g s", error, delay)
            if pace.failures == FAILURES_BEFORE_EVENT and case.submission.status.start_time:
                message = f"Calls to Codabench keep failing ({error}). They will be tried again."
                await self._event(case, "ReportFailing", without_urls(message), warning=True)
        pace.not_before = time.monotonic() + delay
        return delay

    async def _advance(self, case: Case, pace: _Pace) -> float | None:
        address, remote = await case.find_address(), None
        has_token = has_called = False
        while True:
            if (early := pace.not_before - time.monotonic()) > 0:
                return early
            worker = worker_name(case.queue)
            at = Situation(
                case.submission, case.progress, remote, self._settings, worker, now(), pace.server_errors
            )
            step, polling, wake_in = decide.decide(at), False, None
            if isinstance(step, Wait):
                wake_in = (step.until - now()).total_seconds() if step.until else None
                check_in = self._next_check(case, pace)
                if check_in > 0 or remote:
                    pace.failures = pace.server_errors = 0
                    pace.drop_ticket()
                    delay = check_in if wake_in is None else min(check_in, wake_in)
                    return None if delay == math.inf else delay
                step, polling = Read(), pace.heard > -math.inf
            if isinstance(step, Stop | Settle | Close):
                await self._note(case, step)
                remote = None
            elif not address and case.submission.metadata.deletion_timestamp:
                await self._note(case, Close(gave_up=True))
            elif not address:
                return MAX_BACKOFF  # its message is still unacknowledged, and will bring the Secret
            elif has_token:
                remote = await self._call(case, pace, address, step) or remote
                has_token, has_called = False, True
            elif has_called:
                remote, has_token = await self._follow_up(address, remote), True
            elif not (has_token := self._take_token(case, pace, address, polling=polling)):
                return wake_in  # by then there may be something more urgent to send than a poll

    def _take_token(self, case: Case, pace: _Pace, address: Address, *, polling: bool) -> bool:
        """Whether the rate limit lets a call go now. If not, the case is looked at again when it does."""
        lane = decide.lane(case.submission, polling=polling)
        if not pace.ticket or (pace.ticket[0] is not lane and not pace.ticket[1].done()):
            pace.drop_ticket()
            pace.ticket = lane, self._api.limiter(address).request(lane)
            if not pace.ticket[1].done():
                pace.ticket[1].add_done_callback(lambda _: self._work.add(case.name))
        if granted := pace.ticket[1].done():
            pace.ticket = None
        return granted

    async def _follow_up(self, address: Address, remote: Remote | None) -> Remote | None:
        """Waits for the token of a further call. Returns the last reply, unless that has gone stale."""
        began = time.monotonic()
        async with waiting_on_server():
            await self._api.limiter(address).request(Lane.FOLLOW_UP)
        is_paused = (
            time.monotonic() - began > FRESH_SECONDS + 1 / self._settings.limits.codabench_calls_per_second
        )
        return None if is_paused else remote

    def _next_check(self, case: Case, pace: _Pace) -> float:
        submission = case.submission
        if case.progress.closed or decide.has_ended(submission):
            return math.inf
        phase, age = submission.status.phase, time.monotonic() - pace.heard
        starts, pace.phase = phase is not pace.phase and phase in (Phase.INGESTING, Phase.SCORING), phase
        if starts and age > FRESH_SECONDS:
            pace.heard = -math.inf
            return 0
        usual = (self._settings.queues.get(case.queue) or Queue()).status_check_seconds
        return decide.check_interval(submission, usual, now()) - age

    async def _call(
        self, case: Case, pace: _Pace, address: Address, step: Read | Tell | PostScores
    ) -> Remote | None:
        heard, pace.heard = pace.heard, time.monotonic()
        try:
            async with waiting_on_server():
                match step:
                    case Read():
                        return await self._read(case, address)
                    case Tell():
                        return await self._tell(case, address, step)
                    case PostScores():
                        await self._post_scores(case, address, step.scores)
                        return None
                assert_never(step)
        except Exception:
            pace.heard = min(heard, pace.heard)
            raise

    async def _note(self, case: Case, step: Stop | Settle | Close) -> None:
        match step:
            case Stop(cause):
                await self._stop(case, cause)
            case Settle(until):
                case.progress.settled, case.progress.resume_time = True, until or now() + SETTLE
            case Close(gave_up):
                if gave_up:
                    await self._event(case, "NotReported", "Gave up on telling Codabench.", warning=True)
                if case.submission.status.scores and case.permission(Output.SCORES) is not Permission.SEND:
                    case.withhold(Output.SCORES)
                case.progress.closed = True
        self._docket.save_soon(case.name)

    async def _stop(self, case: Case, cause: StopCause) -> None:
        await case.patch(manifests.stop_patch(STOPPED, cause))
        await self._event(case, cause, _STOPS[cause], warning=cause is StopCause.TAKEN)

    async def _event(self, case: Case, reason: str, message: str, *, warning: bool) -> None:
        log.log(logging.WARNING if warning else logging.INFO, "%s: %s", case.name, message)
        about = case.submission.reference
        await post_event(self._kube, about, reason, message, component="bridge", warning=warning)

    async def _read(self, case: Case, address: Address) -> Remote:
        body = codabench.form(address)
        async with case.sending(unconfirmed(address, Output.STATUS, "check", body)):
            remote = await self._api.update(address, body)
        if remote.state == State.SCORING and case.progress.ask_again_time:
            case.progress.scoring_asked = True
        return remote

    async def _tell(self, case: Case, address: Address, step: Tell) -> Remote | None:
        progress, md5 = case.progress, case.submission.status.gateway.submission_md5
        fields = {"status": step.state.value, "status_details": step.text.words}
        if md5 and not progress.md5_told:
            fields["md5"] = md5
        if step.text.remark:
            await case.patch({"metadata": {"annotations": {names.REMARK_ANNOTATION: step.text.remark}}})
        if step.text.shortened:
            case.withhold(Output.MESSAGE_DETAIL)
        if step.state is State.SCORING:
            progress.ask_again_time = now() + SCORING_GRACE
        progress.finishing |= step.state is State.FINISHED
        body = codabench.form(address, **fields)
        entry = unconfirmed(address, Output.STATUS, step.state, body)
        try:
            async with case.sending(entry):
                remote = await self._update_status(address, step.state, body)
        except (NotSent, Declined) as error:
            had_no_effect = not isinstance(error, Declined) or error.status != 500
            if step.state is State.SCORING and had_no_effect:
                case.progress.ask_again_time = None
            raise
        if remote is None:
            case.progress.lacks_review_status = True
            entry.why = "It arrived, but this Codabench has no such status."
            return None
        if remote.state not in (step.state, State.GONE):
            raise CallFailed("the reply shows another status")
        log.info("Told Codabench: %s", step.state)
        progress = case.progress
        progress.told = step.state
        progress.review_told = step.text.words == status_text.IN_REVIEW
        progress.md5_told |= "md5" in fields
        progress.scoring_asked |= step.state is State.SCORING
        if step.state is State.RUNNING:
            progress.running = step.stage
        return remote

    async def _update_status(self, address: Address, state: State, body: bytes) -> Remote | None:
        """Returns None if the server turns out to be too old to know the status for a review."""
        try:
            return await self._api.update(address, body)
        except Declined as error:
            if state is State.IN_REVIEW and error.status == 400:
                return None
            raise

    async def _post_scores(self, case: Case, address: Address, scores: dict[str, float]) -> None:
        """After a crash or a lost reply, nobody posts again before `repost_time` and a fresh read."""
        body = codabench.scores_body(address, scores)
        case.progress.repost_time = now() + SCORES_GRACE
        try:
            async with case.sending(unconfirmed(address, Output.SCORES, "scores", body)):
                await self._api.post_scores(address, body)
        except NotSent:
            case.progress.repost_time = None
            raise
        except Declined as error:
            case.progress.repost_time = None
            case.progress.score_errors += error.status == 500
            if error.status in (400, 413) or case.progress.score_errors >= MAX_SCORE_ERRORS:
                case.progress.scores = ScoresState.REFUSED
            raise
        except CallFailed:
            case.progress.repost_time = now() + SCORES_GRACE
            raise
        log.info("Posted the scores")
        case.progress.scores, case.progress.settled = ScoresState.ACCEPTED, True
        case.progress.resume_time = now() + SETTLE
