"""What the two readers that come before a run's first pod share: that of placeholders and that of entries."""

from codabench_operator.api.base import now
from codabench_operator.api.reports import Cause
from codabench_operator.api.submission import Submission
from codabench_operator.gateway.remote.transfer_errors import TransferError
from codabench_operator.reasons import Failure

SHORTEST_PAUSE, LONGEST_PAUSE = 0.05, 10


def cause_of(error: TransferError | Failure, what: str) -> Cause:
    if isinstance(error, Failure):
        return Cause(reason=error.reason, message=error.message, detail=error.detail, fault=error.fault)
    message = f"Could not download {what}: {error}"
    return Cause(reason=error.reason, message=message, fault=error.fault, passing=error.transient)


def retry_delay(submission: Submission) -> float:
    """A new Submission often lacks its Secret for a moment, so the pauses begin short."""
    age = (now() - submission.metadata.creation_timestamp).total_seconds()
    return min(max(age / 10, SHORTEST_PAUSE), LONGEST_PAUSE)
