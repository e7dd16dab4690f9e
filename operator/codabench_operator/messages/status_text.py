"""The text that a participant reads beside a status.

Codabench shows it even in a phase that hides output, so it quotes nothing that a program wrote. Quotes go in
the footer of the uploaded stderr.
"""

import re
from dataclasses import dataclass, replace

from codabench_operator.admin_api.activity import MAX_PLACE
from codabench_operator.api.policy import Output, Permission
from codabench_operator.api.submission import SitePolicies, Submission
from codabench_operator.protocol import Stage
from codabench_operator.reasons import Reason, Wait, quoted

MAX_LENGTH = 8000

IN_REVIEW = "Scored. The result is waiting for a review by the host of the compute worker."
HAS_TURN = "The submission has its turn, and is being prepared."
ERASED = "The host of the compute worker has erased this submission's data, so it has no result."
SEE_THE_LOG = "The end of the stderr log has more."
LOGS_WITHHELD = "The host of the compute worker has not released the logs, which have more."
LOGS_HELD = "The logs have more. They appear here if the host of the compute worker releases them."
NO_SCORE_MAY_LEAVE = (
    "The host's policy lets none of the scoring program's keys leave. Please tell the organizer."
)
SCORES_REFUSED = "The run succeeded, but Codabench refused its scores. Please tell the organizer."
SHARED_QUEUE = (
    "Another worker shares this queue and made the predictions without uploading them. The organizer should "
    "leave one worker on the queue, or turn prediction upload on."
)


@dataclass(frozen=True)
class Text:
    """A status text, with what the receipt and the log's footer need to know about it."""

    words: str = ""
    shortened: bool = False
    """Details were left out, and the policy keeps them out of the uploaded stderr too."""
    remark: str = ""
    """What to add to the footer of the uploaded stderr."""


def worker(stage: Stage, name: str) -> Text:
    """Returns the text from which Codabench parses the worker's name."""
    return Text(f"{stage}_hostname-{name}")


def names_a_scorer(details: str) -> bool:
    return details.startswith(worker(Stage.SCORING, "").words)


def is_waiting(submission: Submission) -> bool:
    """Whether the run has yet to get a turn, or has one and finds every node full."""
    status = submission.status
    return not status.start_time or (status.reason == Wait.NODES_BUSY and not status.node)


def waiting(submission: Submission, place: int | None) -> str:
    """Says why a run has yet to start, if it is paused or waits for a turn or a node."""
    status = submission.status
    if status.reason == Wait.PAUSED:
        return _sanitize(status.public_message or "")
    if status.reason == Wait.NODES_BUSY:
        return "The compute worker is busy. This submission is among the next to get a machine."
    if status.reason != Wait.QUEUED or not place:
        return ""
    where = f"number {place} in line" if place <= MAX_PLACE else f"behind {MAX_PLACE:,} others"
    return f"The compute worker is busy. This submission is {where}."


def refusal(reason: str) -> Text:
    return with_remark(_sanitize(f"The compute worker could not use Codabench's request: {reason}."))


def stopped_by_host(submission: Submission) -> Text:
    cancellation = submission.spec.cancellation
    why = cancellation.message if cancellation and cancellation.message else "Please submit again."
    return with_remark(_sanitize(f"The host of the compute worker stopped this run. {why}"))


def with_remark(words: str) -> Text:
    """Builds the text for a bridge-side failure. The log repeats it, as Codabench may show only the log."""
    return Text(words, remark=words)


def no_column(submission: Submission, site: SitePolicies) -> Text:
    words = "None of the scoring program's keys is a leaderboard column. Please tell the organizer."
    posted = submission.outgoing_scores(submission.status.scores or {}, site)
    keys = ", ".join(quoted(key) for key in list(posted)[:20])
    text = _with_log_hint(submission, site, words, has_more=True)
    return text if text.shortened else replace(text, remark=f"{words} Its keys are {keys}.")


def failure(submission: Submission, site: SitePolicies) -> Text:
    status = submission.status
    words = status.public_message or f"The run failed: {status.reason}."
    has_more = status.message not in (None, words)
    if status.reason == Reason.PREDICTIONS_LOST and submission.spec.predictions and "worker" not in words:
        words = f"{words} {SHARED_QUEUE}"
    if status.open_failure and submission.permission(Output.OPEN_LOG, site) is Permission.SEND:
        return Text(_sanitize(f"{words} {SEE_THE_LOG}"))
    return _with_log_hint(submission, site, words, has_more=has_more)


def notes(submission: Submission, site: SitePolicies) -> Text:
    remarks = submission.status.notes
    sentences = [note.message for note in remarks]
    if (review := submission.spec.review) and review.withhold:
        sentences.append(f"The host of the compute worker has withheld: {', '.join(review.withhold)}.")
    words = " ".join(sentences)
    return _with_log_hint(submission, site, words, has_more=any(note.detail for note in remarks))


def _with_log_hint(submission: Submission, site: SitePolicies, words: str, *, has_more: bool) -> Text:
    if not has_more:
        return Text(_sanitize(words))
    if submission.permission(Output.MESSAGE_DETAIL, site) is Permission.SEND:
        return Text(_sanitize(f"{words} {SEE_THE_LOG}"))
    may_follow = submission.permission(Output.LOG, site) is Permission.HOLD and submission.has_held_files
    return Text(_sanitize(f"{words} {LOGS_HELD if may_follow else LOGS_WITHHELD}"), shortened=not may_follow)


def _sanitize(text: str) -> str:
    """Removes NULs, which Codabench refuses, and anything that it would parse as a worker's name."""
    text = re.sub("[\x00\ud800-\udfff]", "\ufffd", text)
    text = re.sub("(ingestion|scoring)_(?=hostname)", r"\1 ", text)
    return text if len(text) <= MAX_LENGTH else text[: MAX_LENGTH - 3] + "..."
