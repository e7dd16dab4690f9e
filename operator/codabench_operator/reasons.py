"""Why a Submission ended, and whose fault it was."""

from enum import StrEnum


class Fault(StrEnum):
    PARTICIPANT = "Participant"
    ORGANIZER = "Organizer"
    CLUSTER = "Cluster"


class Reason(StrEnum):
    """The values are public: they appear in `status.reason`, in Events and in metrics."""

    SUCCEEDED = "Succeeded"
    CANCELLED = "Cancelled"
    REJECTED = "Rejected"

    INVALID_ARCHIVE = "InvalidArchive"
    INVALID_METADATA = "InvalidMetadata"
    INVALID_SCORES = "InvalidScores"
    INVALID_SPEC = "InvalidSpec"
    NOT_ALLOWED = "NotAllowed"
    PROGRAM_NOT_STARTED = "ProgramNotStarted"
    INGESTION_FAILED = "IngestionFailed"
    SCORING_FAILED = "ScoringFailed"
    TIME_LIMIT_EXCEEDED = "TimeLimitExceeded"
    OUT_OF_MEMORY = "OutOfMemory"
    DISK_LIMIT_EXCEEDED = "DiskLimitExceeded"

    IMAGE_PULL_FAILED = "ImagePullFailed"
    DOWNLOAD_FAILED = "DownloadFailed"
    UPLOAD_FAILED = "UploadFailed"
    PREDICTIONS_LOST = "PredictionsLost"
    NETWORK_NOT_ISOLATED = "NetworkNotIsolated"
    UNSCHEDULABLE = "Unschedulable"
    QUOTA_EXCEEDED = "QuotaExceeded"
    ADMISSION_REFUSED = "AdmissionRefused"
    STORAGE_UNAVAILABLE = "StorageUnavailable"
    ARCHIVE_FULL = "ArchiveFull"
    POD_LOST = "PodLost"
    NODE_LOST = "NodeLost"
    WAIT_EXPIRED = "WaitExpired"
    INTERNAL_ERROR = "InternalError"


class Problem(Exception):
    """Something to tell a person, in two parts.

    `message` may leave the cluster under any policy, so it quotes nothing that a program wrote and no name
    or content of a file in anyone's archive. Such quotes go in `detail`, a further sentence or two, which
    leaves only where logs may.
    """

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(f"{message} {detail}".strip())
        self.message = message
        self.detail = detail


class Note(Problem):
    """A remark that does not stop the run."""


class Failure(Problem):
    """The end of a run. Code that cannot know whose file it was reading leaves `fault` to its caller."""

    def __init__(self, reason: Reason, message: str, detail: str = "", *, fault: Fault | None = None) -> None:
        super().__init__(message, detail)
        self.reason = reason
        self.fault = fault


def quoted(text: str, limit: int = 120) -> str:
    """Someone else's text, shortened, in quotes and with nothing that a terminal would act on."""
    return repr(text if len(text) <= limit else text[:limit] + "...")
