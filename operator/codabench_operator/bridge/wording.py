"""The text that a participant reads beside a status."""

import re
from dataclasses import dataclass

from codabench_operator.api.policy import Output, Permission, Policy
from codabench_operator.api.submission import Submission
from codabench_operator.protocol import Stage
from codabench_operator.reasons import Reason, quoted

MAX_LENGTH = 8000

IN_REVIEW = "Scored. The result is waiting for a review by the host of the compute worker."
STOPPED_BY_HOST = "The host of the compute worker stopped this run. Please submit again."
SCORES_REFUSED = "The run succeeded, but Codabench refused its scores. Please tell the organizer."
SHARED_QUEUE = (
    "Another worker shares this queue and made the predictions without uploading them. The organizer should "
    "leave one worker on the queue, or turn prediction upload on."
)


@dataclass(frozen=True)
class Text:
    words: str = ""
    output: Output = Output.STATUS
    """What the receipt calls a request that carries these words."""
    shortened: bool = False
    """The policy kept a part back."""


def worker(stage: Stage, name: str) -> Text:
    """Codabench takes the worker's name from a text of this form."""
    return Text(f"{stage}_hostname-{name}")


def names_a_scorer(details: str) -> bool:
    return details.startswith(worker(Stage.SCORING, "").words)


def refusal(reason: str) -> Text:
    return Text(_inert(f"The compute worker could not use Codabench's request: {reason}."))


def no_column(scores: dict[str, float]) -> Text:
    keys = ", ".join(quoted(key) for key in list(scores)[:20])
    words = f"None of the scoring program's keys ({keys}) is a leaderboard column. Please tell the organizer."
    return Text(_inert(words), Output.SCORES)


def failure(submission: Submission, site: Policy) -> Text:
    status = submission.status
    public = status.public_message or f"The run failed: {status.reason}."
    full = status.message or public
    if status.reason == Reason.PREDICTIONS_LOST and submission.spec.predictions and "worker" not in public:
        public, full = f"{public} {SHARED_QUEUE}", f"{full} {SHARED_QUEUE}"
    return _permitted(submission, site, public, full)


def notes(submission: Submission, site: Policy) -> Text:
    remarks = submission.status.notes
    public, full = " ".join(note.message for note in remarks), " ".join(note.full for note in remarks)
    return _permitted(submission, site, public, full)


def _permitted(submission: Submission, site: Policy, public: str, full: str) -> Text:
    if full == public:
        return Text(_inert(public))
    if submission.permission(Output.MESSAGE_DETAIL, site) is Permission.SEND:
        return Text(_inert(full), Output.MESSAGE_DETAIL)
    return Text(_inert(public), shortened=True)


def _inert(text: str) -> str:
    """Codabench refuses NULs, and looks for a worker's name anywhere in the text."""
    text = re.sub("[\x00\ud800-\udfff]", "\ufffd", text)
    text = re.sub("(ingestion|scoring)_(?=hostname)", r"\1 ", text)
    return text if len(text) <= MAX_LENGTH else text[: MAX_LENGTH - 3] + "..."
