"""The names of labels, child objects and folders. Child names are fixed, so creating one is idempotent."""

import hashlib
from datetime import datetime

from codabench_operator.protocol import Stage

GROUP = "codabench.org"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
KIND = "Submission"
PLURAL = "submissions"

HOSTNAME_LABEL = "kubernetes.io/hostname"
ARCHITECTURE_LABEL = "kubernetes.io/arch"
SUBMISSION_LABEL = f"{GROUP}/submission"
EXCLUSIVE_LABEL = f"{GROUP}/exclusive"
STAGE_LABEL = f"{GROUP}/stage"
ATTEMPT_LABEL = f"{GROUP}/attempt"
NETWORK_LABEL = f"{GROUP}/network"
QUEUE_LABEL = f"{GROUP}/queue"
PARTICIPANT_LABEL = f"{GROUP}/participant"
ID_LABEL = f"{GROUP}/id"  # Codabench gave the submission this id.
PHASE_LABEL = f"{GROUP}/phase"  # Codabench gave the competition's phase this id.
COMPETITION_LABEL = f"{GROUP}/competition"
UID_LABEL = f"{GROUP}/submission-uid"
UNREPORTED_ANNOTATION = f"{GROUP}/unreported"
REMARK_ANNOTATION = f"{GROUP}/remark"  # The bridge adds this text to the uploaded stderr's footer.
SITE_ANNOTATION = f"{GROUP}/site"  # The Codabench server on this host sent the Submission.
STOPPED_ANNOTATION = f"{GROUP}/stopped"  # The bridge cancelled the Submission for this cause.
ERASED_ANNOTATION = f"{GROUP}/erased"  # `erase` sets this before it deletes the Submission.
FILE_ANNOTATION = f"{GROUP}/file"  # Codabench stores the participant's zip under this name.
REFUSAL_ANNOTATION = f"{GROUP}/refusal"  # The bridge could not use the message for this reason.
RERUN_ANNOTATION = f"{GROUP}/rerun-of"  # A copy names its original's folder in the archive.
RESCORE_ANNOTATION = f"{GROUP}/rescore-of"
TASK_ANNOTATION = f"{GROUP}/task"  # The plugin made the run for this task of a bundle.
HISTORY_ANNOTATION = f"{GROUP}/history"  # A claim of the site's has its `ClaimHistory` here.
FINALIZER = f"{GROUP}/save-logs"  # The finalizer also waits for the report to Codabench.
INSTALL_SECRET = "codabench-install"  # `install` keeps the site's passwords here.

# A mesh's proxy could not reach its control plane, and would make a closed network look open.
MESH_LABELS = {"sidecar.istio.io/inject": "false", "istio.io/dataplane-mode": "none"}
MESH_ANNOTATIONS = {"linkerd.io/inject": "disabled"}

MAX_LENGTH = 63  # A Job's name becomes a label value, which can be no longer.


def child(submission: str, suffix: str, number: int = 1) -> str:
    suffix = f"-{suffix}" if number == 1 else f"-{suffix}-{number}"
    if len(submission) + len(suffix) <= MAX_LENGTH and "." not in submission:
        return submission + suffix
    suffix = f"-{hashlib.sha256(submission.encode()).hexdigest()[:8]}{suffix}"
    return submission.replace(".", "-")[: MAX_LENGTH - len(suffix)] + suffix


def job(submission: str, stage: Stage, attempt: int) -> str:
    return child(submission, stage, attempt)


def saver(submission: str) -> str:
    return child(submission, "save")


def workspace(submission: str, number: int) -> str:
    return child(submission, "workspace", number)


def tokens(submission: str, uid: str) -> str:
    """Names the token Secret. The name has the uid, since the controller cannot read a Secret's owner."""
    return child(submission, f"tokens-{uid[:8]}")


def archive_path(submission: str, created: datetime, uid: str) -> str:
    """Returns a path that sorts by age and is unique even if the Submission's name is reused."""
    return f"submissions/{submission}/{created:%Y%m%dT%H%M%SZ}-{uid[:8]}"
