"""The labels of a Submission's children."""

from codabench_operator.api import names
from codabench_operator.api.submission import Submission
from codabench_operator.config.settings import Settings
from codabench_operator.protocol import Stage

# A Submission's Jobs inherit these of its labels.
INHERITED_LABELS = ("kueue.x-k8s.io/queue-name", "kueue.x-k8s.io/priority-class", names.QUEUE_LABEL)


def child_labels(submission: Submission) -> dict[str, str]:
    return {
        "app.kubernetes.io/managed-by": "codabench-operator",
        names.SUBMISSION_LABEL: submission.name,
        names.UID_LABEL: submission.metadata.uid,
    }


def job_labels(submission: Submission, stage: Stage, settings: Settings) -> dict[str, str]:
    """Returns the labels of a stage's Jobs, by which NetworkPolicies select their pods."""
    inherited = {key: value for key, value in submission.metadata.labels.items() if key in INHERITED_LABELS}
    network = {names.NETWORK_LABEL: settings.network_mode(submission, stage).value}
    return settings.runs.labels | inherited | network | child_labels(submission)
