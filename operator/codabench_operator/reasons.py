"""The reasons and faults that a status reports, the exceptions that carry them, and message helpers."""

import unicodedata
from enum import StrEnum

# With no memory left, CPython can lose the MemoryError on its way up the stack, and then raises SystemError.
OUT_OF_MEMORY = (MemoryError, SystemError)

NOT_ISOLATED = (
    "The pod can reach a port of the gateway that its NetworkPolicy forbids, so no program was started. The "
    "cluster needs a network plugin that enforces NetworkPolicy, and no rule that opens other pods."
)


class Fault(StrEnum):
    """The party that is responsible for a failure."""

    PARTICIPANT = "Participant"
    ORGANIZER = "Organizer"
    CLUSTER = "Cluster"


class Reason(StrEnum):
    """The reason why a Submission ended. The values are public, in `status.reason`, Events and metrics."""

    SUCCEEDED = "Succeeded"
    CANCELLED = "Cancelled"
    OPEN_AT_BACKUP = "OpenAtBackup"
    REJECTED = "Rejected"
    BLOCKED = "Blocked"

    INVALID_ARCHIVE = "InvalidArchive"
    INVALID_METADATA = "InvalidMetadata"
    INVALID_SCORES = "InvalidScores"
    INVALID_SPEC = "InvalidSpec"
    NOT_ALLOWED = "NotAllowed"
    DATASET_REFUSED = "DatasetRefused"
    PROGRAM_NOT_STARTED = "ProgramNotStarted"
    SETUP_FAILED = "SetupFailed"
    REHEARSAL_FAILED = "RehearsalFailed"
    INGESTION_FAILED = "IngestionFailed"
    SCORING_FAILED = "ScoringFailed"
    TIME_LIMIT_EXCEEDED = "TimeLimitExceeded"
    OUT_OF_MEMORY = "OutOfMemory"
    DISK_LIMIT_EXCEEDED = "DiskLimitExceeded"
    TOO_MANY_PROCESSES = "TooManyProcesses"

    IMAGE_PULL_FAILED = "ImagePullFailed"
    DOWNLOAD_FAILED = "DownloadFailed"
    UPLOAD_FAILED = "UploadFailed"
    PREDICTIONS_LOST = "PredictionsLost"
    NETWORK_NOT_ISOLATED = "NetworkNotIsolated"
    UNSCHEDULABLE = "Unschedulable"
    QUOTA_EXCEEDED = "QuotaExceeded"
    ADMISSION_REFUSED = "AdmissionRefused"
    STORAGE_UNAVAILABLE = "StorageUnavailable"
    POD_LOST = "PodLost"
    NODE_LOST = "NodeLost"
    WAIT_EXPIRED = "WaitExpired"
    INTERNAL_ERROR = "InternalError"


class Wait(StrEnum):
    """The `status.reason` of an unfinished Submission. Some waits show the `Reason` they would fail with."""

    QUEUED = "Queued"
    PAUSED = "Paused"
    SUSPENDED = "Suspended"
    STARTING = "Starting"
    NODES_BUSY = "NodesBusy"
    DATA_CHANGING = "DataChanging"
    VOLUME_IN_USE = "VolumeInUse"
    NODE_NOT_READY = "NodeNotReady"
    NODE_CORDONED = "NodeCordoned"
    GATEWAY_NOT_READY = "GatewayNotReady"
    ARCHIVE_FULL = "ArchiveFull"
    STORE_UNAVAILABLE = "StoreUnavailable"
    PULLING_IMAGE = "PullingImage"
    PREPARING = "Preparing"
    SETTING_UP = "SettingUp"
    REHEARSING = "Rehearsing"
    RUNNING = "Running"
    COLLECTING = "Collecting"
    UPLOADING = "Uploading"
    RETRYING = "Retrying"
    AWAITING_SCORING = "AwaitingScoring"
    AWAITING_APPROVAL = "AwaitingApproval"
    UNREADABLE = "Unreadable"


class Problem(Exception):
    """The base class of errors and notes for users, which have a public and a private part.

    `message` may leave the cluster under any policy, so it quotes nothing that a program wrote and no name or
    content of a file in anyone's archive. Such quotes go in `detail`, a further sentence or two, which leaves
    only where logs may.
    """

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(f"{message} {detail}".strip())
        self.message = message
        self.detail = detail


class Note(Problem):
    """A remark that does not stop the run."""


class Forgiven(Note):
    """A mistake that is passed over here, and that Codabench's own worker fails on. Only `check` shows it."""

    def __init__(self, message: str, detail: str = "", *, column: str | None = None) -> None:
        super().__init__(message, detail)
        self.column = column  # The mistake matters only if the leaderboard has a column with this key.


class FailureHint(Note):
    """A likely cause, which is shown only if the Submission fails. `fault` says who would be at fault."""

    def __init__(
        self, message: str, detail: str = "", *, fault: Fault | None = None, decisive: bool = False
    ) -> None:
        super().__init__(message, detail)
        self.fault = fault
        self.decisive = decisive


class Failure(Problem):
    """An error that ends a run. Code that cannot know whose file it read leaves `fault` to its caller."""

    def __init__(self, reason: Reason, message: str, detail: str = "", *, fault: Fault | None = None) -> None:
        super().__init__(message, detail)
        self.reason = reason
        self.fault = fault


def volume_full(when: str) -> Failure:
    """Returns the failure for a volume that has no room left, although the allowance may not be used up."""
    message = (
        f"The disk filled up {when}. Free some space on the node, or raise workspaceSize or "
        "workspace.headroomPercent."
    )
    return Failure(Reason.DISK_LIMIT_EXCEEDED, message, fault=Fault.CLUSTER)


def quoted(text: str, limit: int = 120) -> str:
    """Shortens and quotes untrusted text, and escapes anything that a terminal would act on."""
    return repr(text if len(text) <= limit else text[:limit] + "...")


def character_text(character: str) -> str:
    """Names a character that may be invisible, such as `U+00A0 NO-BREAK SPACE`."""
    return f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()


def size_text(size: float) -> str:
    for unit in ("bytes", "KiB", "MiB", "GiB"):
        if size < 1024:
            return f"{round(size, 2):g} {unit}"
        size /= 1024
    return f"{round(size, 2):g} TiB"


def duration_text(seconds: float) -> str:
    for size, unit in ((24 * 3600, "days"), (3600, "hours"), (60, "minutes")):
        if seconds >= 2 * size:
            return f"{round(seconds / size, 1):g} {unit}"
    return f"{seconds:g} s"
