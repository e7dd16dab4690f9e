"""The text that a participant reads beside a status.

Codabench shows it even in a phase that hides output, so it quotes nothing that a program wrote. Quotes go in
the footer of the uploaded stderr.
"""

import re
from dataclasses import dataclass, replace

from codabench_operator.api.policy import Output, Permission
from codabench_operator.api.submission import SitePolicies, Submission
from codabench_operator.protocol import Stage
from codabench_operator.reasons import Reason, quoted

MAX_LENGTH = 8000

IN_REVIEW = "Scored. The result is waiting for a review by the host of the compute worker."
REJECTED = "The results were rejected by a reviewer."
NOT_REVIEWED = "The run was scored, but the host of the compute worker did not review its result in time."
ERASED = "The host of the compute worker has erased this submission's data, so it has no result."
SEE_THE_LOG = "The end of the stderr log has more."
LOGS_WITHHELD = "The host of the compute worker has not released the logs, which have more."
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
    keys = ", ".join(quoted(key) for key in list(submission.status.scores or ())[:20])
    text = _with_log_hint(submission, site, words, has_more=True)
    return replace(text, remark=f"{words} Its keys are {keys}.")


def failure(submission: Submission, site: SitePolicies) -> Text:
    status = submission.status
    words = status.public_message or f"The run failed: {status.reason}."
    has_more = status.message not in (None, words)
    if status.reason == Reason.PREDICTIONS_LOST and submission.spec.predictions and "worker" not in words:
        words = f"{words} {SHARED_QUEUE}"
    return _with_log_hint(submission, site, words, has_more=has_more)


def notes(submission: Submission, site: SitePolicies) -> Text:
    remarks = submission.status.notes
    words = " ".join(note.message for note in remarks)
    return _with_log_hint(submission, site, words, has_more=any(note.detail for note in remarks))


def _with_log_hint(submission: Submission, site: SitePolicies, words: str, *, has_more: bool) -> Text:
    if not has_more:
        return Text(_sanitize(words))
    if submission.permission(Output.MESSAGE_DETAIL, site) is Permission.SEND:
        return Text(_sanitize(f"{words} {SEE_THE_LOG}"))
    return Text(_sanitize(f"{words} {LOGS_WITHHELD}"), shortened=True)


def _sanitize(text: str) -> str:
    """Removes NULs, which Codabench refuses, and anything that it would parse as a worker's name."""
    text = re.sub("[\x00\ud800-\udfff]", "\ufffd", text)
    text = re.sub("(ingestion|scoring)_(?=hostname)", r"\1 ", text)
    return text if len(text) <= MAX_LENGTH else text[: MAX_LENGTH - 3] + "..."
