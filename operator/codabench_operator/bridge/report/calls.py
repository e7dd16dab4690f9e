"""The reporter's calls to Codabench. Each updates the progress before and after it sends."""

import logging
from datetime import timedelta

from codabench_operator.api import names
from codabench_operator.api.base import now
from codabench_operator.api.policy import Output, Permission
from codabench_operator.bridge import codabench
from codabench_operator.bridge.codabench import (
    CallFailed,
    Codabench,
    Declined,
    NotSent,
    RemoteSubmission,
    State,
)
from codabench_operator.bridge.gateway_client import GatewayClient, GatewayError
from codabench_operator.bridge.message import Address
from codabench_operator.bridge.progress import ScoresState
from codabench_operator.bridge.report.decide import PostScores, SendStatus
from codabench_operator.bridge.report.report_state import ReportState, pending
from codabench_operator.messages import footer, status_text
from codabench_operator.protocol import Stage

log = logging.getLogger(__name__)

SCORING_GRACE = timedelta(seconds=20)
SCORES_GRACE = timedelta(seconds=codabench.REQUEST_SECONDS + 10)
FINAL_PAUSE = timedelta(seconds=2)
MAX_SCORE_ERRORS = 10


async def read_status(api: Codabench, report: ReportState, address: Address) -> RemoteSubmission:
    report.unsaved_polls += 1
    try:
        remote = await api.update(address, codabench.form(address))
    except NotSent:
        report.unsaved_polls = max(report.unsaved_polls - 1, 0)
        raise
    if remote.state == State.SCORING and report.progress.ask_again_time:
        report.progress.scoring_asked = True
    return remote


async def tell_wait(api: Codabench, report: ReportState, address: Address, words: str) -> RemoteSubmission:
    """Polls the status, and sets its text in the same call. A repeat does no harm, so it has no lock."""
    body = codabench.form(address, status_details=words)
    entry = pending(address, Output.STATUS, "waiting", body)
    entry.text = words
    async with report.sending(entry, locked=False):
        remote = await api.update(address, body)
    report.told_wait = words
    return remote


async def send_status(
    api: Codabench, report: ReportState, address: Address, step: SendStatus, *, may_append: bool
) -> RemoteSubmission | None:
    progress, md5 = report.progress, report.submission.status.gateway.submission_md5
    fields = {"status": step.state.value, "status_details": step.text.words}
    if md5 and not progress.md5_told:
        fields["md5"] = md5
    explains_end = step.state in (State.FINISHED, State.FAILED) and step.text.words and not step.stage
    if may_append and explains_end:
        fields |= _append_to_log(report, step.text.words)
    if step.text.remark:
        await report.patch({"metadata": {"annotations": {names.REMARK_ANNOTATION: step.text.remark}}})
    if step.text.shortened:
        report.withhold(Output.MESSAGE_DETAIL)
    if step.state is State.SCORING:
        progress.ask_again_time = now() + SCORING_GRACE
    progress.finishing |= step.state is State.FINISHED
    body = codabench.form(address, **fields)
    entry = pending(address, Output.STATUS, step.state, body)
    entry.text = step.text.words
    try:
        async with report.sending(entry):
            remote = await _update_status(api, address, step.state, body)
    except (NotSent, Declined) as error:
        had_no_effect = not isinstance(error, Declined) or error.status != 500
        if step.state is State.SCORING and had_no_effect:
            report.progress.ask_again_time = None
        raise
    if remote is None:
        report.progress.lacks_review_status = True
        return None
    if remote.state not in (step.state, State.GONE):
        raise CallFailed("the reply shows another status")
    log.info("Told Codabench: %s", step.state)
    progress = report.progress
    progress.told, report.told_wait = step.state, ""
    progress.review_told = step.text.words == status_text.IN_REVIEW
    # The task that `Scoring` starts on Codabench often saves the row as it was before.
    progress.md5_told |= "md5" in fields and step.state is not State.SCORING
    progress.scoring_asked |= step.state is State.SCORING
    if step.state is State.RUNNING:
        progress.running = step.stage
    return remote


def _append_to_log(report: ReportState, words: str) -> dict[str, str]:
    """Returns the fields that make Codabench add the status text to a log, if no footer will be uploaded.

    With several tasks, Codabench shows the logs alone. It appends only for two kinds of failure, and stores
    nothing of the kind. It answers HTTP 500 if a repeated `Scoring` has given it two logs of one name.
    """
    stage, name = footer.log(report.submission)
    has_destinations = report.submission.stage_spec(stage).destinations_from is not None
    if has_destinations and report.permission(Output.LOG, name) is Permission.SEND:
        return {}
    if report.submission.has_held_files:  # Appending moves the log, so a later upload would never be seen.
        return {}
    return {
        "type": "Execution_Time_Limit_Exceeded",
        "error_message": f"{footer.HEADING}\n{words}\n",
        "is_scoring": str(has_destinations and stage is Stage.SCORING),
    }


async def _update_status(
    api: Codabench, address: Address, state: State, body: bytes
) -> RemoteSubmission | None:
    """Returns None if the server is too old to know the status `Awaiting validation`."""
    try:
        return await api.update(address, body)
    except Declined as error:
        if state is State.IN_REVIEW and error.status == 400:
            return None
        raise


async def all_scores(gateway: GatewayClient, report: ReportState, step: PostScores) -> dict[str, float]:
    """Returns the scores to post. Where the status has only some of them, the archive has the rest."""
    if not report.submission.status.score_count:
        return step.scores
    try:
        scores = await gateway.scores(report.name)
    except GatewayError as error:
        if error.status != 404:
            raise NotSent(str(error)) from None
        log.warning("The archive has lost the scores, so only those in the status are posted")
        return step.scores
    return {key: value for key, value in scores.items() if key not in step.stored_keys}


async def post_scores(
    api: Codabench, report: ReportState, address: Address, scores: dict[str, float]
) -> None:
    """Posts the scores. After a crash or a lost reply, a retry needs `repost_time` and a new read."""
    body = codabench.scores_body(address, scores)
    report.progress.repost_time = now() + SCORES_GRACE
    try:
        async with report.sending(pending(address, Output.SCORES, "scores", body)):
            had_scores = await api.post_scores(address, body)
    except NotSent:
        report.progress.repost_time = None
        raise
    except Declined as error:
        report.progress.repost_time = None
        if error.status == 500:
            report.progress.score_errors += 1
        if error.status in (400, 413) or report.progress.score_errors >= MAX_SCORE_ERRORS:
            report.progress.scores = ScoresState.REFUSED
        raise
    except CallFailed:
        report.progress.repost_time = now() + SCORES_GRACE
        raise
    log.info("Posted the scores")
    if report.has_score_rules:
        report.withhold(Output.SCORES, "other keys and digits")
    report.progress.scores = ScoresState.STORED if had_scores else ScoresState.ACCEPTED
    report.progress.settled, report.progress.resume_time = True, now() + FINAL_PAUSE


async def probe_scores(api: Codabench, report: ReportState, address: Address) -> None:
    """Posts no score at all, which a server refuses if it has some. A repeat does no harm."""
    body = codabench.scores_body(address, {})
    async with report.sending(pending(address, Output.STATUS, "check for scores", body), locked=False):
        has_scores = await api.post_scores(address, body)
    report.progress.scores = ScoresState.STORED if has_scores else ScoresState.UNMATCHED
